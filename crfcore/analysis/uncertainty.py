"""How much F1 depends on the choice of test sequences. Sequences are independent; their entities are not."""

from collections import Counter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.metrics.alignment import Sequences
from crfcore.metrics.matching import Matching, match_any

N_SWAPS = 9999
#: An interval from fewer sequences reflects their number, not the model, so reports leave it out.
FEWEST_SEQUENCES = 10
#: How many sequences have each outcome: for each model in turn, its right entities and those of both sides.
Outcomes = Counter[tuple[int, ...]]


class Interval(NamedTuple):
    f1: float
    low: float
    high: float


class Difference(NamedTuple):
    """The first model's F1 less the second's, an interval for that, and the two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def f1_interval(
    y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None, level: float = 0.95
) -> Interval:
    """Micro-averaged F1, and an interval that holds the F1 on all such data with probability `level`.

    F1 is 2J / (1 + J), where J is the share of right entities among those of either side. J gets Agresti and
    Coull's interval, with as many independent trials as would give it the variance that it has over the
    sequences. So, unlike a bootstrap's, the interval does not vanish on a small test set with no errors.
    """
    return interval_of(outcomes_of(match_any(y_true, y_pred, scheme)), level)


def interval_of(outcomes: Outcomes, level: float = 0.95, model: int = 0) -> Interval:
    counts, sizes = _as_arrays(outcomes, model + 1)
    correct, both = counts[model]
    either = both - correct
    quantile = _quantile(level, int(sizes @ (either > 0)))
    n_correct, n_either = int(sizes @ correct), int(sizes @ either)
    if not n_either:
        return Interval(0.0, 0.0, 1.0)
    share = n_correct / n_either
    spread = sizes @ (correct - share * either) ** 2
    if spread > 0:
        n_trials = min(share * (1 - share) * n_either**2 / spread, n_either)
    else:  # nothing shows how errors cluster, so assume the worst: a sequence is all right or all wrong
        n_trials = n_either**2 / int(sizes @ either**2)
    centre = (share * n_trials + quantile**2 / 2) / (n_trials + quantile**2)
    half = quantile * np.sqrt(centre * (1 - centre) / (n_trials + quantile**2))
    low, high = max(centre - half, 0), min(centre + half, 1)
    f1 = float(_f1(sizes @ correct, sizes @ both))
    return Interval(f1, float(min(f1, 2 * low / (1 + low))), float(max(f1, 2 * high / (1 + high))))


def paired_test(
    y_true: Sequences,
    y_first: Sequences,
    y_second: Sequences,
    *,
    scheme: str | None = None,
    level: float = 0.95,
) -> Difference:
    """Whether two models' F1 on the same sequences differ by more than chance.

    The p-value is that of approximate randomisation: the share of random swaps of the two models' answers,
    sequence by sequence, that leave a difference at least as large. The same input gives the same p-value.

    The result has the `difference`, first less second, its interval from `low` to `high`, and the `p_value`.
    """
    gold = list(y_true)
    return difference_of(outcomes_of(*(match_any(gold, y, scheme) for y in (y_first, y_second))), level)


def difference_of(outcomes: Outcomes, level: float = 0.95) -> Difference:
    (first, second), sizes = _as_arrays(outcomes, 2)
    totals = first @ sizes, second @ sizes
    difference = float(_f1(*totals[0]) - _f1(*totals[1]))
    quantile = _quantile(level, int(sizes @ (first != second).any(axis=0)))
    half = quantile * float(np.sqrt(sizes @ (_influence(first, sizes) - _influence(second, sizes)) ** 2))

    # Sequences that a swap changes alike are drawn together, so the cost does not grow with their number.
    changes, group = np.unique((second - first).T, axis=0, return_inverse=True)
    rng = np.random.default_rng(0)
    moved = np.zeros((2, N_SWAPS), np.int64)
    for change, size in zip(changes, np.bincount(group.ravel(), sizes), strict=True):
        moved += change[:, None] * rng.binomial(int(size), 0.5, N_SWAPS)
    swapped = _f1(*(totals[0][:, None] + moved)) - _f1(*(totals[1][:, None] - moved))
    n_as_large = int(np.count_nonzero(abs(swapped) >= abs(difference) - 1e-12))
    p_value = (1 + n_as_large) / (1 + N_SWAPS)
    return Difference(difference, max(difference - half, -1.0), min(difference + half, 1.0), p_value)


def outcomes_of(*matchings: Matching) -> Outcomes:
    """Each matching is one model's, on the same sequences."""
    columns = []
    for true, pred, _, offsets in matchings:
        correct, gold, predicted = (
            np.diff(np.searchsorted(starts, offsets))
            for starts in (true.starts[true.matched], true.starts, pred.starts)
        )
        columns += [correct.tolist(), (gold + predicted).tolist()]
    return Counter(zip(*columns, strict=True))


def _as_arrays(outcomes: Outcomes, n_models: int) -> tuple[Ints, Ints]:
    """The first models' counts by (model, right or both, outcome), and the sequences with each outcome."""
    merged: Outcomes = Counter()
    for outcome, size in outcomes.items():
        merged[outcome[: 2 * n_models]] += size
    rows = sorted(merged)
    counts = np.array(rows, np.int64).T.reshape(n_models, 2, len(rows))
    return counts, np.array([merged[row] for row in rows], np.int64)


def _f1(correct: Ints, both: Ints) -> Floats:
    return 2 * correct / np.maximum(both, 1)


def _influence(counts: Ints, sizes: Ints) -> Floats:
    """To first order, what a sequence with each outcome adds to F1."""
    (correct, both), (n_correct, n_both) = counts, counts @ sizes
    return (2 * correct - _f1(n_correct, n_both) * both) / max(n_both, 1)


def _quantile(level: float, n: int) -> float:
    """How many standard errors the interval spans on each side, if n sequences gave the standard error.

    It is Student's t by its expansion about the normal, with Bessel's correction.
    """
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    z, freedom = NormalDist().inv_cdf((1 + level) / 2), max(n - 1, 1)
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t * (1 + 1 / freedom) ** 0.5
