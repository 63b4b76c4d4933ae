"""When L-BFGS stops.

CRFsuite's rules see progress, which may be slow far from the optimum. So a rule that is met only proposes a
stop. With c2 > 0, no point is lower than F - |gradient|^2 / (4 c2), and the stop holds if that is within
SLACK times `delta` of F. Where c2 is too small to prove anything, the gradient must be as small as an
ordinary c2 would ask, and the last third of the run must have gained little.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

SLACK = 9
ORDINARY_C2 = 0.25  # where the terms of the loss have the weight 1
HOPELESS = 0.1  # of what `delta` asks for: where a long stretch gains less, no more is to be had


class Controls(NamedTuple):
    c1: float
    c2: float
    num_memories: int
    epsilon: float
    period: int
    delta: float
    max_iterations: int
    linesearch: str
    max_linesearch: int

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> "Controls":
        return cls(*(parameters[name] for name in cls._fields))


class Steepness(NamedTuple):
    """The squared norm of a gradient."""

    raw: float  # by the weights
    ordinary: float  # as it would be if the features' values were ordinary


class Progress:
    """F at the start and after each iteration. `unit` is the mean weight of the loss's terms."""

    def __init__(self, settings: Controls, value: float, unit: float) -> None:
        self.settings = settings
        self.values = [value]
        self.unit = unit
        self.floor = 0.0  # F is known to be nowhere lower

    @property
    def n_done(self) -> int:
        return len(self.values) - 1

    def fall(self, n_iterations: int) -> float:
        """What the latest iterations gained; infinity if there have not been so many."""
        return (
            self.values[-1 - n_iterations] - self.values[-1] if n_iterations <= self.n_done else float("inf")
        )

    @property
    def is_out_of_iterations(self) -> bool:
        return 0 < self.settings.max_iterations <= self.n_done

    def proposal(self, norm: float, gradient_norm: float) -> str | None:
        """The rule that is met, if any."""
        settings = self.settings
        if gradient_norm <= settings.epsilon * max(1, norm):
            return "epsilon"
        if settings.period and self.fall(settings.period) < settings.delta * self.values[-1]:
            return "delta"
        return None

    def foresees_delta(self, promise: float) -> bool:
        """Whether a period of steps ten times as good as the next one promises would still meet `delta`.

        So must a period of steps like the last, since the promise can dip for a single step.
        """
        fall = max(10 * promise, self.fall(1))
        return promise > 0 and 0 < self.settings.period * fall < self.settings.delta * self.values[-1]

    def raise_floor(self, squared_gradient: float) -> None:
        """Given the squared norm of the latest gradient by the weights."""
        if self.settings.c2:
            self.floor = max(self.floor, self.values[-1] - squared_gradient / (4 * self.settings.c2))

    def is_near(self, steepness: Steepness, share: float) -> bool:
        """Whether F is within about SLACK times `share` of the optimum."""
        value = self.values[-1]
        allowed = share * max(value, self.unit)
        self.raise_floor(steepness.raw)
        is_fading = self.n_done >= 20 and 0 <= 4 * self.fall(10) <= min(self.fall(20), 4 * allowed)
        slack = 1 if not self.floor else 3 * SLACK if is_fading else SLACK  # the bound is seldom tight
        if value - self.floor <= slack * allowed:
            return True
        if self.fall(max(self.n_done // 3, 50)) < HOPELESS * allowed:
            return True
        firmness = max(self.settings.c2, ORDINARY_C2 * self.unit)
        if self.n_done < 30 and steepness.ordinary <= 1e-6 * firmness * allowed:  # too short a run to judge
            return True
        is_flat = steepness.ordinary <= 4 * firmness * SLACK * allowed
        return is_flat and self.fall(max(self.n_done // 3, 10)) < 1.5 * allowed
