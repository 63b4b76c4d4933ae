"""Line searches. `evaluate(step)` tries a step, and the one that is accepted is the last one tried."""

import math
from collections.abc import Callable
from typing import NamedTuple

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.9
WALL = 100  # times as steep as the way down to it
METHODS = ("MoreThuente", "Backtracking", "StrongBacktracking")


class Probe(NamedTuple):
    step: float
    value: float
    slope: float
    change: float  # in the value, as the gradient at the start predicts it


Evaluate = Callable[[float], Probe]


def decreases_enough(start: Probe, trial: Probe) -> bool:
    return trial.value <= start.value + SUFFICIENT_DECREASE * min(trial.change, 0)


def armijo(evaluate: Evaluate, start: Probe, trial: Probe, max_trials: int) -> Probe | None:
    """Halve the step until the value falls enough: OWL-QN's search, whose path bends at each orthant."""
    for _ in range(max_trials - 1):
        if decreases_enough(start, trial):
            break
        trial = evaluate(trial.step * (0.5 if trial.value - start.value < -100 * trial.change else 0.1))
    return trial if decreases_enough(start, trial) else None


def wolfe(
    evaluate: Evaluate, start: Probe, trial: Probe, max_trials: int, *, strong: bool, halving: bool
) -> Probe | None:
    """Bracket a step that meets the Wolfe conditions, and narrow the bracket by halving or interpolation."""
    low, high = start, None
    for left in reversed(range(max_trials)):
        if not decreases_enough(start, trial) or trial.value > low.value:
            high = trial
        elif trial.slope < CURVATURE * start.slope:
            low = trial
        elif strong and trial.slope > -CURVATURE * start.slope:
            high = trial
        else:
            return trial
        if not left:
            break
        if high is None:
            trial = evaluate(trial.step * (2.1 if halving else 4))
        elif left == 1 and low is not start:  # settle for the best so far
            trial = evaluate(low.step)
        else:
            share = 0.5 if halving else _corner(low, high) or _cubic_minimum(low, high)
            trial = evaluate(low.step + share * (high.step - low.step))
    return trial if decreases_enough(start, trial) else None


def _corner(low: Probe, high: Probe) -> float | None:
    """How far from `low` to `high` their tangents meet, if the value runs into a wall, as no cubic does."""
    if not 0 < -WALL * low.slope < high.slope:
        return None
    width = high.step - low.step
    if not (bend := (high.slope - low.slope) * width):
        return None
    share = (high.slope * width - (high.value - low.value)) / bend
    return share if 0 < share < 0.3 or 0.8 < share < 1 - 1e-13 else None


def _cubic_minimum(low: Probe, high: Probe) -> float:
    """How far from `low` to `high` the cubic through them is least, kept away from both ends."""
    width = high.step - low.step
    a, b = low.slope * width, high.slope * width
    z = a + b - 3 * (high.value - low.value)
    root = math.sqrt(max(z * z - a * b, 0))
    denominator = b - a + 2 * root
    share = 1 - (b + root - z) / denominator if denominator > 0 else math.nan
    return min(max(share, 0.05), 0.9) if math.isfinite(share) else 0.05
