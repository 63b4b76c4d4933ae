"""Line searches. `evaluate(step)` tries a step, and the one that is accepted is the last one tried."""

import math
from collections.abc import Callable
from typing import NamedTuple

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.9
METHODS = ("MoreThuente", "Backtracking", "StrongBacktracking")


class Trial(NamedTuple):
    step: float
    value: float
    slope: float
    change: float  # in the value, as the gradient at the start predicts it


Evaluate = Callable[[float], Trial]


def decreases_enough(start: Trial, trial: Trial) -> bool:
    return trial.value <= start.value + SUFFICIENT_DECREASE * min(trial.change, 0)


def armijo(evaluate: Evaluate, start: Trial, trial: Trial, max_trials: int) -> Trial | None:
    """Halve the step until the value falls enough: OWL-QN's search, whose path bends at each orthant."""
    for _ in range(max_trials - 1):
        if decreases_enough(start, trial):
            break
        trial = evaluate(trial.step * (0.5 if trial.value - start.value < -100 * trial.change else 0.1))
    return trial if decreases_enough(start, trial) else None


def wolfe(evaluate: Evaluate, start: Trial, trial: Trial, max_trials: int, method: str) -> Trial | None:
    """Bracket a step that meets the Wolfe conditions: the strong ones, unless `method` is Backtracking.

    MoreThuente narrows the bracket by cubic interpolation, and the other two by halving.
    """
    low, high = start, None
    for left in reversed(range(max_trials)):
        if not decreases_enough(start, trial):
            high = trial
        elif trial.slope < CURVATURE * start.slope:
            low = trial
        elif trial.slope > -CURVATURE * start.slope and method != "Backtracking":
            high = trial
        else:
            return trial
        if not left:
            break
        if high is None:
            trial = evaluate(trial.step * (4 if method == "MoreThuente" else 2.1))
        else:
            share = _cubic_minimum(low, high) if method == "MoreThuente" else 0.5
            trial = evaluate(low.step + share * (high.step - low.step))
    return trial if decreases_enough(start, trial) else None


def _cubic_minimum(low: Trial, high: Trial) -> float:
    """How far from `low` to `high` the cubic through them is least, kept away from both ends."""
    width = high.step - low.step
    a, b = low.slope * width, high.slope * width
    z = a + b - 3 * (high.value - low.value)
    root = math.sqrt(max(z * z - a * b, 0))
    denominator = b - a + 2 * root
    share = 1 - (b + root - z) / denominator if denominator > 0 else math.nan
    return min(max(share, 0.05), 0.9) if math.isfinite(share) else 0.05
