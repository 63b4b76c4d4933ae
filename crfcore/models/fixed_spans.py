"""Lattices in which some spans are known to be entities.

Known labels cut a chain in two. So the spans are taken out, and the steps into and out of each one are added
to its neighbours' scores. That needs no label for the span's inside, and no path through it.
"""

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, spread
from crfcore.lattice.batch import Batch, pad
from crfcore.models.base import Model
from crfcore.schemes import Grammar

UNKNOWN = -1  # a type or a state that the model lacks
NEVER = -1e4  # the score of a step that the model rules out, where the labelling has to go on


class FixedSpans:
    """`grammar` is the model's, or None for plain labels, where a type is a state."""

    def __init__(self, model: Model, grammar: Grammar | None) -> None:
        n_states = len(model.states)
        bare = model.bare_lattice()
        self.can_start, self.can_end = bare.scores > -np.inf
        self.joins = np.zeros((n_states, n_states), bool) if grammar is None else grammar.joins
        # By type, and then for an unknown one: the states of a span's only, first and last token.
        if grammar is None:
            self.states = np.tile(np.append(np.arange(n_states), UNKNOWN), (3, 1))
            return
        legal = self.joins & (bare.transitions.matrices[0] > -np.inf)
        goes_on, follows = legal.any(axis=1), legal.any(axis=0)
        outside = _best(grammar.types < 0, np.zeros(n_states))
        self.states = np.full((3, len(grammar.type_names) + 1), outside)
        fitting = [self.can_start & self.can_end, self.can_start & goes_on, self.can_end & follows]
        ambiguity = [2 * follows + goes_on, follows, goes_on]  # so S comes before B, and B and E before I
        for place in range(3):
            for number in range(len(grammar.type_names)):
                state = _best(fitting[place] & (grammar.types == number), ambiguity[place])
                self.states[place, number] = outside if state == UNKNOWN else state

    def rest(self, batch: Batch, starts: Ints, ends: Ints, types: Ints) -> tuple[Batch, Ints]:
        """The lattices of the other tokens, given these spans; and which tokens those are."""
        is_free = np.ones(len(batch.emissions) + 1, bool)
        is_free[spread(starts, ends - starts)] = False
        is_first = np.zeros(len(is_free), bool)
        is_first[batch.offsets] = True
        single = ends - starts == 1
        firsts = self.states[np.where(single, 0, 1), types]
        lasts = self.states[np.where(single, 0, 2), types]
        matrices = batch.transitions.matrices
        kinds = np.zeros(len(is_free), np.int32) if batch.kinds is None else batch.kinds

        scores = batch.scores.copy()
        led = is_free[starts - 1] & ~is_first[starts]
        steps = matrices[kinds[starts[led]], :, firsts[led]]
        scores[starts[led] - 1] += _parting(steps, firsts[led], self.joins.T, self.can_end)
        followed = is_free[ends] & ~is_first[ends]
        steps = matrices[kinds[ends[followed]], lasts[followed]]
        scores[ends[followed]] += _parting(steps, lasts[followed], self.joins, self.can_start)

        tokens = np.flatnonzero(is_free[:-1])
        offsets = np.union1d(np.searchsorted(tokens, batch.offsets), np.searchsorted(tokens, starts))
        kinds_left = None if batch.kinds is None else batch.kinds[tokens]
        return Batch(pad(scores[tokens]), offsets.astype(np.int64), batch.transitions, kinds_left), tokens


def _best(fitting: Bools, cost: np.ndarray) -> int:
    states = np.flatnonzero(fitting)
    return int(states[cost[states].argmin()]) if len(states) else UNKNOWN


def _parting(steps: Floats, states: Ints, joins: Bools, legal: Bools) -> Floats:
    """The scores of a span's neighbours, which must not join it. `legal` serves where it has no state."""
    unknown = (states == UNKNOWN)[:, None]
    scores = np.where(unknown, np.where(legal, 0, -np.inf), np.where(joins[states], -np.inf, steps))
    return np.maximum(scores, NEVER)
