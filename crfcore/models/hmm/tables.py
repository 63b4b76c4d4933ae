"""An HMM's three tables, which hold probabilities or counts."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, firsts
from crfcore.schemes.flat import UNLABELLED

MAX_EMISSIONS = 2**28  # states times symbols
SUM_TOLERANCE = 1e-5  # float32 parameters are within it


class Tables(NamedTuple):
    """`emissions` has a column for each symbol, and a last one for all the symbols that were never seen."""

    start: Floats  # by state
    transitions: Floats  # by (from, to)
    emissions: Floats  # by (state, symbol)

    @classmethod
    def zeros(cls, n_states: int, n_symbols: int) -> "Tables":
        return cls(np.zeros(n_states), np.zeros((n_states, n_states)), np.zeros((n_states, n_symbols + 1)))

    def plus(self, other: "Tables") -> "Tables":
        return Tables(*map(np.add, self, other))

    def normalised(self, fallback: "Tables | None" = None) -> "Tables":
        """Counts as ratios. A row with none is `fallback`'s, or else uniform over the states or symbols."""
        ratios = []
        for number, counts in enumerate(self):
            totals = counts.sum(axis=-1, keepdims=True)
            table = counts / np.where(totals > 0, totals, 1)
            if not totals.all():
                uniform = np.ones(counts.shape[-1])
                if counts is self.emissions:
                    uniform[-1] = 0  # no share for unseen symbols
                other = uniform / uniform.sum() if fallback is None else fallback[number]
                table = np.where(totals > 0, table, other)
            ratios.append(table)
        return Tables(*ratios)

    def log_probability(self, logs: "Tables") -> float:
        """The log-probability of these counts of events, given the logs of the events' probabilities."""
        pairs = zip(self, logs, strict=True)
        return sum(float((counts * np.where(counts > 0, table, 0)).sum()) for counts, table in pairs)

    def logs(self) -> "Tables":
        return Tables(*map(log, self))


def log(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def check_distributions(table: Floats, name: str) -> Floats:
    """`table`, if each row is a probability distribution."""
    valid = (table >= 0) & (table < np.inf)
    if not valid.all():
        place = np.argwhere(~valid)[0].tolist()
        raise ValueError(f"{name}{place} is {table[tuple(place)]}, which is no probability")
    sums = np.atleast_1d(table.sum(axis=-1))
    row = int(np.abs(sums - 1).argmax())
    if abs(sums[row] - 1) > SUM_TOLERANCE:
        raise ValueError(f"{f'row {row} of ' if table.ndim > 1 else ''}{name} sums to {sums[row]:.9g}, not 1")
    return table


def check_size(n_states: int, n_symbols: int) -> None:
    if n_states * n_symbols > MAX_EMISSIONS:
        raise ValueError(
            f"{n_states} states and {n_symbols} symbols make {n_states * n_symbols} emission probabilities; "
            f"the limit is {MAX_EMISSIONS}"
        )


def count(
    symbols: Ints, states: Ints, offsets: Ints, token_weights: Floats | None, n_states: int, n_symbols: int
) -> Tables:
    """How often each start, transition and emission occurs among the tokens that have a label."""

    def tally(keys: Ints, size: int) -> Floats:  # negative keys are left out
        return np.bincount(np.maximum(keys + 1, 0), token_weights, size + 1)[1:].astype(np.float64)

    # Every sequence comes from one more state, whose row of transitions is the start.
    states, previous = states.astype(np.int64), np.roll(states, 1)
    previous[firsts(offsets)] = n_states
    steps = np.where(states == UNLABELLED, -1, previous * n_states + states)
    transitions = tally(steps, (n_states + 1) * n_states).reshape(-1, n_states)
    emissions = tally(states * (n_symbols + 1) + symbols, n_states * (n_symbols + 1))
    return Tables(transitions[-1], transitions[:-1], emissions.reshape(n_states, -1))
