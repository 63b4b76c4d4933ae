"""Training data and the settings of the default recipe, as the arrays that the AdaGrad kernel reads."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of, owners
from crfcore._kernels import float32 as kernels
from crfcore.features.rows import Rows
from crfcore.models.crf.dataset import Dataset
from crfcore.models.labels import Targets
from crfcore.models.states import States
from crfcore.schemes import Grammar
from crfcore.schemes.flat import UNLABELLED

LONGEST_PIECE = 256  # tokens; longer sequences are cut, so that a pass has enough steps
ILL_FORMED = -15  # the score from which a step against the scheme starts
NOISE_PERIOD = 1 << 16  # as in the kernel


class Tuning(NamedTuple):
    """Chosen on the development splits of thirteen tasks."""

    passes: int = 16
    rate: float = 0.45  # at first; it falls in a straight line to 0
    damping: float = 3.0
    dropout: float = 0.2
    dense_rate: float = 2.4  # times `rate`
    dense_dropout: float = 0.2
    negligible: float = 0.08  # a token takes no step if its state lacks less than this of certainty
    wrong: float = 2.0  # the cost of any wrong state
    missed: float = 3.0  # more, for each start or end of an entity that it lacks
    spurious: float = 1.2  # and for each that it makes up
    plain: float = 3.0  # the whole cost, where no label stands for "no entity"
    same_type: float = 1.0  # how much of a state's gradient goes to the states of its type
    same_edge: float = 0.65  # and to the states that likewise start, or likewise end, an entity


class Course(NamedTuple):
    """Piece i has the tokens offsets[i] to offsets[i + 1]. Matrices have a padded column for each state."""

    rows: Rows
    offsets: Ints
    is_edge: Bools  # whether a sequence starts or ends at an offset
    shares: Floats  # of a step, by piece
    targets: Ints  # each token's row of `allowed` and `costs`: its state, or a later row if that is not known
    allowed: Floats  # 0 or -inf
    costs: Floats
    sharing: Floats | None
    prior: Floats
    keep: Bools  # a period of dropout
    dense_noise: Floats  # likewise, as factors, and then once more for a row's length
    damping: float
    negligible: float
    dense_rate: float


def cut(offsets: Ints) -> tuple[Ints, Ints]:
    """The offsets of the pieces, of which none is empty, and the sequence that each is part of."""
    lengths = np.diff(offsets)
    n_pieces = -(-lengths // LONGEST_PIECE)
    first_pieces = offsets_of(n_pieces)
    sequences = owners(first_pieces)
    places = np.arange(len(sequences)) - first_pieces[sequences]
    starts = offsets[sequences] + places * lengths[sequences] // n_pieces[sequences]
    return np.append(starts, offsets[-1]), sequences


def make_course(
    data: Dataset,
    offsets: Ints,
    shares: Floats,
    states: States,
    scheme: str | None,
    tuning: Tuning,
    random: np.random.Generator,
) -> Course:
    rows = data.rows._replace(sparse=data.rows.sparse.simplified())
    if rows.dense is not None:
        rows = rows._replace(dense=np.ascontiguousarray(rows.dense, np.float16))
    n_dense = 0 if rows.dense is None else rows.dense.shape[1]
    targets, allowed = _targets(data.targets, rows.offsets, states)
    costs = margin(states, tuning)
    open_costs = [costs[row].min(axis=0) for row in allowed[len(states) :]]
    sharing = relatedness(states, tuning)
    dense_noise = (random.random(NOISE_PERIOD) >= tuning.dense_dropout).astype(np.float32)
    return Course(
        rows=rows,
        offsets=offsets,
        is_edge=np.isin(offsets, rows.offsets),
        shares=shares,
        targets=targets,
        allowed=_padded(np.where(allowed, 0, -np.inf)),
        costs=_padded(np.vstack([costs, *open_costs])),
        sharing=None if sharing is None else _padded(sharing),
        prior=_padded(prior(states, scheme), -np.inf),
        keep=random.random(NOISE_PERIOD) >= tuning.dropout,
        dense_noise=np.resize(dense_noise, NOISE_PERIOD + n_dense),
        damping=tuning.damping,
        negligible=tuning.negligible,
        dense_rate=tuning.dense_rate,
    )


def outside(states: States) -> Bools:
    """The states that are in no entity."""
    if states.grammar is None:
        return np.zeros(len(states), bool)
    return states.grammar.types[states.owners] < 0


def margin(states: States, tuning: Tuning) -> Floats:
    """By how much the state of each row should outscore that of each column.

    F1 counts entities, whatever their length, so the cost lies mostly on their first and last tokens.
    """
    is_wrong = 1 - np.eye(len(states))
    if states.grammar is None or not outside(states).any():
        return tuning.plain * is_wrong
    costs = tuning.wrong * is_wrong
    for edge in (states.is_first, states.is_last):
        marks = np.where(edge, states.grammar.types[states.owners], -1)
        costs += (marks[:, None] != marks) * (tuning.missed * edge[:, None] + tuning.spurious * edge)
    return costs


def relatedness(states: States, tuning: Tuning) -> Floats | None:
    """A gradient times this matrix acts as if related states had further weights in common."""
    if states.grammar is None or len(states.grammar.type_names) < 2:
        return None
    types = states.grammar.types[states.owners]
    # The more types there are, the less data each state has.
    same_type = tuning.same_type * np.clip(len(states.grammar.type_names) / 12, 1, 2)
    matrix = np.eye(len(states)) + same_type * ((types[:, None] == types) & (types >= 0))
    for edge in (states.is_first, states.is_last):
        matrix += tuning.same_edge * np.outer(edge, edge)
    return matrix


def _targets(targets: Targets, offsets: Ints, states: States) -> tuple[Ints, Bools]:
    """Each token's row in a table of the states that it may be in, and that table."""
    path = states.path(targets.ids, offsets).copy()
    tables = [np.eye(len(states), dtype=bool)]
    is_open = path == UNLABELLED
    if is_open.any():
        masks = states.mask(targets)[is_open]
        packed = np.ascontiguousarray(np.packbits(masks, axis=1))
        _, examples, numbers = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        path[is_open] = len(states) + numbers
        tables.append(masks[examples])
    return path, np.vstack(tables)


def prior(states: States, scheme: str | None) -> Floats:
    """Scores to add to the transitions from each state; then a row for starting, and one for ending."""
    scores = np.where(np.vstack([states.transitions, states.start, states.end]), 0, -np.inf)
    if scheme is not None:
        grammar = Grammar(states.names, scheme)
        scores += ILL_FORMED * ~np.vstack([grammar.transitions, grammar.start, grammar.end])
    return scores


def _padded(matrix: Floats, filler: float = 0) -> Floats:
    padding = kernels.padded(matrix.shape[1]) - matrix.shape[1]
    return np.pad(matrix.astype(np.float32), ((0, 0), (0, padding)), constant_values=filler)
