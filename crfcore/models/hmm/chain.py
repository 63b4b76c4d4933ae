"""An HMM's Markov chain: how its states start and follow each other."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, firsts
from crfcore._cached import Cached
from crfcore.lattice.batch import Batch, prepare
from crfcore.models.hmm.distributions import cumulative, log, normalised, read_only, seen_once
from crfcore.models.hmm.loops import walk
from crfcore.schemes.flat import UNLABELLED

if TYPE_CHECKING:
    from crfcore._kernels.interface import Transitions

LEAST_PER_ROW = 0.1  # pseudo-counts; chosen on the development sets of Resume and AfriBooms


class Chain(Cached):
    """`table` has a row for each state, and a last one for the start, as if that were one more state."""

    def __init__(self, table: Floats) -> None:
        self.table = read_only(table)
        self.logs = log(table)

    @classmethod
    def of(cls, start: Floats, transitions: Floats) -> "Chain":
        return cls(np.vstack([transitions, start]))

    @property
    def start(self) -> Floats:
        return self.table[-1]

    @property
    def transitions(self) -> Floats:
        return self.table[:-1]

    @property
    def n_parameters(self) -> int:
        return self.table.size - len(self.table)

    @cached_property
    def _prepared(self) -> "Transitions":
        return prepare(self.logs[:-1])

    def batch(self, scores: Floats, offsets: Ints) -> Batch:
        batch = Batch(scores, offsets, self._prepared)
        batch.add_ends(self.logs[-1], None)
        return batch

    def sample(self, offsets: Ints, uniforms: Floats) -> Ints:
        return walk(cumulative(self.table), offsets, uniforms)


def count_steps(states: Ints, offsets: Ints, token_weights: Floats | None, n_states: int) -> Floats:
    """How often each entry of a chain's table occurs among the tokens that have a label."""
    previous = np.roll(states, 1).astype(np.int64)
    previous[firsts(offsets)] = n_states
    keys = np.where(states == UNLABELLED, -1, previous * n_states + states)
    counts = np.bincount(np.maximum(keys + 1, 0), token_weights, (n_states + 1) * n_states + 1)
    return counts[1:].reshape(-1, n_states).astype(np.float64)


def state_shares(totals: Floats) -> Floats:
    """Each state's share of the counted tokens, after one more is spread over all of them."""
    return normalised(totals + 1 / len(totals))


def pseudo_steps(steps: Floats, totals: Floats) -> Floats:
    """Pseudo-counts after Good and Turing: what was never seen is about as frequent as what was seen once."""
    return (seen_once(steps).sum(axis=1, keepdims=True) + LEAST_PER_ROW) * state_shares(totals)


def first_chain(smoothed: Floats, free: Bools, stickiness: float) -> Chain:
    """Where Baum-Welch starts: the labels' own steps, and for `free` states even ones that favour staying."""
    n_states = len(free)
    table = np.where(free, 1 / n_states, normalised(smoothed))
    table[:-1][free] = (1 - stickiness) / n_states + stickiness * np.eye(n_states)[free]
    return Chain(normalised(table))
