"""Tables whose rows are probability distributions, and their estimates from counts."""

import numpy as np

from crfcore._arrays import Bools, Floats, Ints
from crfcore._state import Arrays, checked_array
from crfcore.models.hmm.loops import pick_outcomes

SUM_TOLERANCE = 1e-5  # float32 parameters are within it


def log(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def normalised(counts: Floats, fallback: Floats | None = None) -> Floats:
    """Counts as ratios. A row with none is `fallback`'s, or else uniform."""
    totals = counts.sum(axis=-1, keepdims=True)
    table = counts / np.where(totals > 0, totals, 1)
    if totals.all():
        return table
    return np.where(totals > 0, table, 1 / counts.shape[-1] if fallback is None else fallback)


def log_probability(counts: Floats, logs: Floats) -> float:
    """The log-probability of these counts of events, given the logs of the events' probabilities."""
    return float((counts * np.where(counts > 0, logs, 0)).sum())


def seen_once(counts: Floats) -> Bools:
    return (counts > 0) & (counts <= 1)


def cumulative(table: Floats) -> Floats:
    sums = np.ascontiguousarray(table.cumsum(axis=-1))
    return sums / sums[..., -1:]


def draw(table: Floats, rows: Ints, uniforms: Floats) -> Ints:
    """An outcome from each of the given rows."""
    return pick_outcomes(cumulative(table), rows, uniforms)


class Dirichlet:
    """A prior that adds pseudo-counts. What is 0 in `start` gets none, and so stays 0."""

    def __init__(self, pseudo_counts: Floats, start: Floats | None = None) -> None:
        self._counts = pseudo_counts if start is None else pseudo_counts * (start > 0)
        self._peak = log_probability(self._counts, log(normalised(self._counts)))

    def maximise(self, counts: Floats, fallback: Floats | None = None) -> Floats:
        return normalised(counts + self._counts, fallback)

    def log_density(self, logs: Floats) -> float:
        """Relative to its peak, so at most 0."""
        return log_probability(self._counts, logs) - self._peak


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


def saved_distributions(arrays: Arrays, name: str, *shape: int | None) -> Floats:
    return check_distributions(checked_array(arrays, name, np.float64, *shape), name)


def read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view
