"""L-BFGS, and OWL-QN where c1 > 0, for F(w) = loss(w) + c1 |w| + c2 |w|^2."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from crfcore._arrays import Floats
from crfcore._threads import Pool
from crfcore.lattice.batch import kernels_for
from crfcore.optimize.history import History
from crfcore.optimize.line_search import Trial, armijo, wolfe
from crfcore.optimize.preconditioner import Preconditioner

GROWTH = 2.5  # a first trial is at most this many times as long as the step before
FINEST = 1e-3  # the least progress that float32 gradients show, as a share of the noise in the loss
FLOAT32_RANGE = 1e15  # the squares of numbers up to this size, and down to its inverse, are safe in float32
FEWEST_PRECONDITIONED = 5  # iterations; fewer would not repay the preconditioner
BLOCKS_FOR_A_THREAD = 8  # fewer are not worth a hand-off


class Loss(Protocol):
    dtype: Any
    noise: float  # about how far rounding can move the loss

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        """The loss, and its gradient padded to whole vectors. `w` may be padded too."""

    def use_float64(self) -> None: ...


class Settings(NamedTuple):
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
    def among(cls, parameters: Mapping[str, Any]) -> "Settings":
        return cls(*(parameters[name] for name in cls._fields))


class LBFGS:
    """Iterating runs the optimiser, and yields each iteration's log entry. `scale` has a factor for each
    weight: its square shapes the initial inverse Hessian. After `n_plain` iterations, `precondition` may give
    a better one for the weights then reached, and the history starts again.

    A float32 loss is changed to float64 as soon as its rounding could matter.
    """

    value: float
    _norm: float
    _gradient_norm: float
    _reach: float
    _sums: Floats

    def __init__(
        self,
        loss: Loss,
        w: Floats,
        scale: Floats,
        settings: Settings,
        pool: Pool,
        precondition: Callable[[Floats], Preconditioner | None] | None = None,
        n_plain: int = 0,
    ) -> None:
        self.loss, self.settings, self.pool, self.size = loss, settings, pool, len(w)
        self.stop_reason: str | None = None
        self._scale = scale.astype(np.float32) if scale.min(initial=1) > 1 / FLOAT32_RANGE else scale
        self._initial = w
        too_late = 0 < settings.max_iterations < n_plain + FEWEST_PRECONDITIONED
        self._precondition, self._n_plain = None if too_late else precondition, n_plain
        self._preconditioner: Preconditioner | None = None

    @property
    def w(self) -> Floats:
        """The current weights; the next iteration overwrites them."""
        return np.asarray(self._vectors.w)[: self.size]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._start(self._initial, 0)  # only now, so that it reuses the memory that the caller has freed
        del self._initial
        values, may_foresee = [self.value], self.loss.dtype == np.float32 and not self.settings.c1
        while (reason := self._reason_to_stop(values)) is None:
            if self._precondition is not None and len(values) > self._n_plain:
                self._start(self.w.copy(), len(values) - 1)
            self._n_trials, trial = 0, None
            if self._precise_enough(values):
                promise = self._aim()
                if may_foresee and self._foresees_delta(promise, values):
                    reason = "delta"
                    break
                trial = self._search(promise)
            if trial is None:
                if self.loss.dtype == np.float32:
                    self.loss.use_float64()
                elif not self._history.order:
                    reason = self._stalled(values)
                    break
                self._start(self.w.copy(), len(values) - 1)
                continue
            self._accept(trial)
            values.append(trial.value)
            yield {
                "loss": trial.value,
                "feature_norm": self._norm,
                "error_norm": self._gradient_norm,
                "active_features": int(self._sums[self._column.ACTIVE]),
                "linesearch_trials": self._n_trials,
                "linesearch_step": trial.step,
            }
        self.stop_reason = reason

    def _reason_to_stop(self, values: list[float]) -> str | None:
        settings, k = self.settings, len(values) - 1
        if self._gradient_norm <= settings.epsilon * max(1, self._norm):
            return "epsilon"
        if 0 < settings.period <= k and values[k - settings.period] - values[k] < settings.delta * values[k]:
            return "delta"
        return "max_iterations" if 0 < settings.max_iterations <= k else None

    def _precise_enough(self, values: list[float]) -> bool:
        if self.loss.dtype == np.float64:
            return True
        progress = values[-11] - values[-1] if len(values) > 10 else math.inf
        return self.loss.noise < min(1e-6 * self.value, progress / FINEST)

    def _foresees_delta(self, promise: float, values: list[float]) -> bool:
        """Whether a period of steps ten times as good as the next one promises would still end training.

        So must a period of steps like the last, since the promise can dip for a single step.
        """
        if len(self._history.order) < 3 or not promise > 0:
            return False
        fall = max(10 * promise, values[-2] - values[-1])
        return 0 < self.settings.period * fall < self.settings.delta * self.value

    def _stalled(self, values: list[float]) -> str:
        """Why not even the steepest descent finds a lower value."""
        flat = self._gradient_norm**2 < 1e-9 * max(1, self.value) * max(1, self.settings.c2)
        settled = len(values) > 10 and values[-4] - values[-1] < 1e-11 * self.value
        return "precision" if flat or settled else "line_search"

    def _start(self, w: Floats, n_done: int) -> None:
        """Evaluate `w`, and begin with no history."""
        kernels, settings = kernels_for(self.loss.dtype), self.settings
        self._vectors: Any = None  # free the old ones first
        if self._precondition is not None and n_done >= self._n_plain:
            self._preconditioner = self._precondition(w.astype(self.loss.dtype, copy=False))
            self._precondition = None
        if self._preconditioner is not None:
            self._scale = self._preconditioner.scale
        self._column, self._n_trials = kernels.Sum, 0
        self._history = History(settings.num_memories, self._preconditioner)
        self._vectors = kernels.QuasiNewtonVectors(
            w, self._scale, self._history.n_slots, settings.c1, settings.c2
        )
        n_blocks = self._vectors.n_blocks
        n = max(1, min(self.pool.n_threads, n_blocks // BLOCKS_FOR_A_THREAD))
        self._ranges = [(n_blocks * i // n, n_blocks * (i + 1) // n) for i in range(n)]
        trial = self._try(0)
        in_range = FLOAT32_RANGE**-2 < self._sums[self._column.GRADIENT_SQUARES] < FLOAT32_RANGE**2
        if self.loss.dtype == np.float32 and not (in_range and math.isfinite(trial.value)):
            self.loss.use_float64()
            return self._start(w, n_done)
        self._accept(trial)
        if not math.isfinite(self.value + self._gradient_norm):
            raise ValueError("the loss overflows: feature values or sample weights are too large")

    def _aim(self) -> float:
        """Choose a direction, and return its promise: the fall that the slope predicts for a full step."""
        vectors, history = self._vectors, self._history

        def aim(first_gamma: float = 1) -> None:
            direction = history.two_loop(first_gamma)

            def full_step(first: int, last: int) -> None:
                vectors.combine(first, last, *direction, history.places)
                vectors.step(first, last, 1)

            self._run(full_step)

        if history.order:
            aim()
        elif self._preconditioner is not None:
            aim(1 / self._preconditioner.tau)
        else:  # a first step of length 1 or less
            aim(gamma := 1 / (self._gradient_norm * float(self._scale.max()) ** 2))
            scaled_length = math.sqrt(gamma * abs(self._sums[self._column.SLOPE]))
            if 0 < scaled_length < 1e-3:  # huge feature values filled the norm
                aim(gamma * 0.1 / scaled_length)
        return -float(self._sums[self._column.SLOPE])

    def _search(self, promise: float) -> Trial | None:
        settings, start = self.settings, Trial(0, self.value, -promise, 0)
        if not promise > (FINEST * self.loss.noise if self.loss.dtype == np.float32 else 0):
            return None
        # Where the loss is nearly linear, the model proposes a huge step, and the search would be long.
        length = math.sqrt(self._sums[self._column.STEP_SQUARES])
        first = self._try(self._reach / length) if length > self._reach else self._measure(1.0)
        if settings.c1:
            trial = armijo(self._try, start, first, settings.max_linesearch)
        else:
            trial = wolfe(self._try, start, first, settings.max_linesearch, settings.linesearch)
        return trial if trial is not None and trial.value < self.value else None

    def _run(self, function: Callable[[int, int], None]) -> None:
        """Run a kernel over all blocks, and add up their sums."""
        self.pool.map(lambda blocks: function(*blocks), self._ranges)
        with np.errstate(invalid="ignore"):
            self._sums = np.asarray(self._vectors.sums).sum(0)

    def _try(self, size: float) -> Trial:
        self._run(lambda first, last: self._vectors.step(first, last, size))
        return self._measure(size)

    def _measure(self, size: float) -> Trial:
        vectors, history, column, settings = self._vectors, self._history, self._column, self.settings
        loss, gradient = self.loss(np.asarray(vectors.trial))
        self._run(lambda first, last: vectors.measure(first, last, gradient, history.spare, history.n_used))
        self._n_trials += 1
        sums = self._sums[: column.PRODUCTS].tolist()
        value = loss + settings.c1 * sums[column.ABSOLUTES] + settings.c2 * sums[column.SQUARES]
        value = value if math.isfinite(value) else math.inf
        if size and self.loss.dtype == np.float32:
            # A change that rounding could hide is known better from the slopes at both ends of the step,
            # by the trapezoid rule: v . s + y . s / 2.
            change = sums[column.CHANGE] + self._sums[column.PRODUCTS + 4 * history.spare] / 2
            if max(abs(change), abs(value - self.value)) < 10 * self.loss.noise:
                value = self.value + float(change)
        return Trial(size, value, sums[column.TRIAL_SLOPE], sums[column.CHANGE])

    def _accept(self, trial: Trial) -> None:
        self._vectors.accept()
        history = self._history
        history.update(
            self._sums[self._column.PRODUCTS :], self._vectors.gather(history.places, history.spare)
        )
        self.value = trial.value
        self._norm = math.sqrt(self._sums[self._column.SQUARES])
        self._gradient_norm = math.sqrt(self._sums[self._column.GRADIENT_SQUARES])
        self._reach = GROWTH * math.sqrt(self._sums[self._column.STEP_SQUARES]) or math.inf
