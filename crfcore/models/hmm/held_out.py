"""How much to believe the unlabelled tokens, chosen on labels that training does not see.

Baum-Welch raises the likelihood of the tokens. Where they come from an HMM, that improves the labels too. On
text it gives the states other meanings than their labels, and counting alone is better. So each weight is
tried against counting by cross-validation, under the Brier score of the held-out labels: it needs fewer
labels than accuracy to tell two models apart, and unlike log-loss it is not ruled by a few of them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, owners
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.model import HMMModel
from crfcore.schemes.flat import UNLABELLED

# Each weight, and the standard errors by which it must beat counting. A weight of 1 gains or loses much. The
# others mostly change little, so that chance would often favour one of them.
WEIGHTS = {1.0: 0.0, 0.2: 2.0, 0.04: 2.0}
CLEARLY_WORSE = -2.0  # standard errors, at which no more folds are tried
LEAST_BLOCKS = 8  # that give a standard error to go by
N_FOLDS = 5
ENOUGH_TOKENS = 5000  # held out; then no more folds are tried

#: Trains with a weight, and yields the model ever more seldom on the way. With a weight of 0, it counts.
Trial = Callable[[HMMData, float], Iterator[HMMModel]]


class Gain(NamedTuple):
    """Over counting, for each block of held-out tokens."""

    by_block: Floats
    sizes: Floats

    @property
    def total(self) -> float:
        return float(self.by_block.sum())

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.by_block - self.total * self.sizes / self.sizes.sum()))

    @property
    def is_clearly_worse(self) -> bool:
        return len(self.sizes) >= LEAST_BLOCKS and self.total < CLEARLY_WORSE * self.standard_error

    def joined(self, other: "Gain") -> "Gain":
        return Gain(np.append(self.by_block, other.by_block), np.append(self.sizes, other.sizes))


class Fold:
    """The data without some blocks' labels. A sequence that has no others is left out altogether."""

    def __init__(self, data: HMMData, blocks: Ints, held: Bools, n_jobs: int | None) -> None:
        owner = owners(data.offsets)
        tested = np.unique(owner[held])
        rest = data.without_labels(held)
        left_out = np.setdiff1d(tested, owner[rest.has_information()])
        self.training = rest.only(np.setdiff1d(np.arange(len(data.sequences)), left_out))
        self._test = data.only(tested)
        self._held = held[np.isin(owner, tested)]
        self._allowed = self._test.targets.mask(len(data.labels))[self._held]
        self._blocks = np.unique(blocks[held], return_inverse=True)[1]
        weights = data.token_weights()
        self._weights = np.ones(len(self._blocks)) if weights is None else weights[held]
        self._n_jobs = n_jobs
        self._counting: Floats | None = None

    def gain(self, trial: Trial, weight: float) -> Gain:
        if self._counting is None:
            *_, counted = trial(self.training, 0.0)
            self._counting = self._losses(counted)
        before = -np.inf
        for number, model in enumerate(trial(self.training, weight)):
            gain = Gain(self._counting - self._losses(model), self._by_block(self._weights))
            if gain.total < min(0, before) and (number > 1 or gain.is_clearly_worse):  # and getting worse
                break
            before = gain.total
        return gain

    def _losses(self, model: HMMModel) -> Floats:
        """The Brier score by block, where a set of labels counts as one label."""
        marginals = np.vstack(model.predict_proba(self._test.sequences, n_jobs=self._n_jobs))[self._held]
        wrong = np.where(self._allowed, 0, marginals)
        return self._by_block(self._weights * (wrong.sum(axis=1) ** 2 + (wrong**2).sum(axis=1)))

    def _by_block(self, values: Floats) -> Floats:
        return np.bincount(self._blocks, values).astype(np.float64)


def choose_weight(data: HMMData, tokens: np.ndarray, trial: Trial, n_jobs: int | None) -> float:
    """It is 1 where counting is no alternative: where y names too few states, or gives next to no labels."""
    if not data.names_every_state():
        return 1.0
    folds = list(_folds(_without_copies(data, tokens), n_jobs))
    best, most = (0.0 if folds else 1.0), -np.inf
    for weight, margin in WEIGHTS.items() if folds else ():
        gain = folds[0].gain(trial, weight)
        for fold in folds[1:]:
            if gain.is_clearly_worse or (margin and gain.total < 0):
                break
            gain = gain.joined(fold.gain(trial, weight))
        if gain.total >= margin * gain.standard_error and gain.total > most:
            best, most = weight, gain.total
        elif best:
            break
    return best


def _folds(data: HMMData, n_jobs: int | None) -> Iterator[Fold]:
    blocks = _blocks(data)
    n_held = 0
    for number in range(N_FOLDS):
        held = (blocks >= 0) & (blocks % N_FOLDS == number)
        if held.any() and (data.targets.ids[~held] != UNLABELLED).any():
            yield Fold(data, blocks, held, n_jobs)
            n_held += int(held.sum())
        if n_held >= ENOUGH_TOKENS:
            return


def _blocks(data: HMMData) -> Ints:
    """Each token's block, or -1 where y says nothing of it. A block is a sequence, or part of a long one."""
    known = np.flatnonzero(data.has_information())
    owner = owners(data.offsets)[known]
    places = np.arange(len(known)) - np.searchsorted(owner, owner)
    size = max(1, len(known) // (4 * N_FOLDS))
    blocks = np.full(len(data.targets.ids), -1)
    blocks[known] = np.cumsum(places % size == 0) - 1
    return blocks


def _without_copies(data: HMMData, tokens: np.ndarray) -> HMMData:
    """Copies of a labelled sequence as one with their weight, so that none is tested on its own labels."""
    originals = np.arange(len(data.sequences))
    seen: dict[tuple[bytes, ...], int] = {}
    for index in np.unique(owners(data.offsets)[data.has_information()]).tolist():
        start, end = data.offsets[index : index + 2]
        ids, choices = data.targets.slice(start, end)
        originals[index] = seen.setdefault(
            (tokens[start:end].tobytes(), ids.tobytes(), choices.tobytes()), index
        )
    weights = np.bincount(originals, data.weights, len(originals)).astype(np.float64)
    return data._replace(weights=weights).only(np.flatnonzero(weights))
