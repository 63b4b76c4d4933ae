"""L-BFGS, and OWL-QN where c1 > 0, for F(w) = loss(w) + c1 |w| + c2 |w|^2.

Three things make it quicker, and each gives way when it misfires: float32 to float64, a preconditioner to a
new one or to none, and a foreseen stop to more iterations.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from crfcore._arrays import Floats
from crfcore._kernels import float64
from crfcore._threads import Pool
from crfcore.lattice.batch import kernels_for
from crfcore.optimize.history import History
from crfcore.optimize.line_search import Probe, armijo, wolfe
from crfcore.optimize.objective import Objective
from crfcore.optimize.preconditioner import Preconditioner
from crfcore.optimize.stopping import Controls, Progress

if TYPE_CHECKING:
    from crfcore._kernels.interface import QuasiNewtonVectors

Sum = float64.Sum

GROWTH = 2.5  # a first trial is at most this many times as long as the step before
FINEST = 1e-3  # the least progress that float32 gradients show, as a share of the noise in the loss
MOST_TRIALS_IN_FLOAT32 = 8  # a longer search is a sign of more noise than was expected
FLOAT32_RANGE = 1e15  # the squares of numbers up to this size, and down to its inverse, are safe in float32
FEWEST_PRECONDITIONED = 5  # iterations; fewer would not repay the preconditioner
FIRST_RENEWAL = 100  # iterations; the preconditioner is made anew then, and each time that they have doubled
BLOCKS_FOR_A_THREAD = 8  # fewer are not worth a hand-off


class LBFGS:
    """Iterating runs the optimiser from `w`, and yields each iteration's log entry.

    The first `n_plain` iterations go without a preconditioner.
    """

    value: float  # F
    _course: list[float]  # F less the objective's rounding, since the latest start
    _norm: float
    _gradient_norm: float
    _reach: float
    _sums: Floats
    _vectors: "QuasiNewtonVectors"

    def __init__(self, objective: Objective, w: Floats, settings: Controls, pool: Pool, n_plain: int) -> None:
        self.objective = objective
        self.settings = settings
        self.pool = pool
        self.stop_reason: str | None = None
        self._resting: Floats | None = w  # the weights before and after the run
        self._preconditioner: Preconditioner | None = None
        self._next_renewal = n_plain
        self._doubted_at = 0

    @property
    def w(self) -> Floats:
        """The current weights; the next iteration overwrites them."""
        return self.objective.weights(np.asarray(self._vectors.w)) if self._resting is None else self._resting

    @property
    def _is_float32(self) -> bool:
        return bool(self.objective.loss.dtype == np.float32)

    def __iter__(self) -> Iterator[dict[str, float]]:
        loss = self.objective.loss
        x = self.objective.coordinates(self.w, math.inf, doubt=False)
        self._resting = None
        self._start(x, 0)  # only now, so that it reuses the memory that the caller has freed
        del x
        progress = self._progress = Progress(self.settings, self.value, loss.total_weight / loss.n_terms)
        reason = self._reason_to_stop()
        while reason is None:
            if self._is_renewal_due(progress.n_done) or self.objective.is_stale(
                len(self._course) - 1, self._gain
            ):
                self._restart()
            outcome = self._step()
            if isinstance(outcome, str):
                reason = outcome
                break
            progress.values.append(self.value)
            yield self._entry(outcome)
            reason = self._reason_to_stop()
        allowance = self.settings.delta * self.value
        self._resting, self.value = self.objective.finish(self.w, self.value, allowance)
        self.stop_reason = reason

    def _entry(self, trial: Probe) -> dict[str, float]:
        norm, n_active = self._norm, int(self._sums[Sum.ACTIVE])
        if not self.objective.is_direct:
            w = self.w
            norm, n_active = math.sqrt(np.square(w, dtype=np.float64).sum()), int(np.count_nonzero(w))
        return {
            "loss": self.value,
            "feature_norm": norm,
            "error_norm": self._gradient_norm,
            "active_features": n_active,
            "linesearch_trials": self._n_trials,
            "linesearch_step": trial.step,
        }

    # Stopping, and what to do instead

    @property
    def _gain(self) -> float:
        """Of the last ten iterations, if there have been so many since the latest start."""
        return self._course[-11] - self._course[-1] if len(self._course) > 10 else math.inf

    def _reason_to_stop(self) -> str | None:
        progress, settings = self._progress, self.settings
        if self.objective.is_direct:
            progress.raise_floor(self._gradient_norm**2)
        reason = progress.proposal(self._norm, self._gradient_norm)
        share = max(settings.delta, settings.epsilon) if reason == "epsilon" else settings.delta
        if reason is not None and self._is_near(share):
            return reason
        if progress.is_out_of_iterations:
            return "max_iterations"
        patience = max(20, progress.n_done // 4)
        if reason is not None and self.objective.is_sharp and progress.n_done >= self._doubted_at + patience:
            self._doubt()
        return None

    def _is_near(self, share: float) -> bool:
        steepness = self.objective.steepness(self._vectors.slopes())
        return self.objective.is_sharp and self._progress.is_near(steepness, share)

    def _doubt(self) -> None:
        """Progress is slow, yet the optimum is not near: renew the preconditioner, or go without it."""
        n_done = self._progress.n_done
        gained = self._progress.fall(n_done - self._doubted_at)
        self._doubted_at = n_done
        little = 0.1 * self.settings.delta * self.value
        is_stuck = self._progress.fall(10) < 0.1 * little  # whatever the last renewal gained at first
        if self._preconditioner is not None and (gained < little or is_stuck):
            self._preconditioner = None
        else:
            self._next_renewal = min(self._next_renewal, n_done)
        self._restart(doubt=True)

    def _step(self) -> Probe | str:
        """Take a step, by ever plainer means; or give the reason to take no more."""
        n_doubts = 0
        while True:
            if self._is_precise_enough():
                self._n_trials = 0
                promise = self._aim()
                if self._foresees_delta(promise):
                    return "delta"
                if (trial := self._search(promise)) is not None:
                    self._accept(trial)
                    return trial
            if self._is_float32:
                self.objective.loss.use_float64()
            elif self._history.order:
                pass
            elif self._preconditioner is not None:
                self._preconditioner = None
            elif self.objective.has_walls and n_doubts < (1 if self.objective.is_sharp else 20):
                n_doubts += 1
            else:
                return self._reason_for_stall()
            self._restart(doubt=n_doubts > 0, stuck=n_doubts > 0)

    def _is_precise_enough(self) -> bool:
        if not self._is_float32:
            return True
        was_baffled = self._n_trials > MOST_TRIALS_IN_FLOAT32 and len(self._course) > 2
        return not was_baffled and self.objective.noise < min(
            1e-6 * self.value, self._progress.fall(10) / FINEST
        )

    def _foresees_delta(self, promise: float) -> bool:
        if self.settings.c1 or not self._is_float32 or len(self._history.order) < 3:
            return False
        return self._progress.foresees_delta(promise) and self._is_near(self.settings.delta)

    def _reason_for_stall(self) -> str:
        """Why not even the steepest descent finds a lower value."""
        self._try(0)
        steepness = self.objective.steepness(self._vectors.slopes())
        curvature = max(self._progress.unit, self.settings.c2)
        is_flat = steepness.ordinary < 1e-5 * max(self._progress.unit, self.value) * curvature
        return "precision" if is_flat or self._progress.fall(3) < 1e-11 * self.value else "line_search"

    # Starting

    def _is_renewal_due(self, n_done: int) -> bool:
        too_late = 0 < self.settings.max_iterations < n_done + FEWEST_PRECONDITIONED
        return self.objective.has_root and n_done >= self._next_renewal and not too_late

    def _restart(self, doubt: bool = False, stuck: bool = False) -> None:
        x = self.objective.coordinates(self.w.copy(), 0 if stuck else self._gain, doubt)
        self._start(x, self._progress.n_done)

    def _start(self, x: Floats, n_done: int) -> None:
        """Evaluate `x`, and begin with no history."""
        objective, settings = self.objective, self.settings
        vars(self).pop("_vectors", None)  # free the old ones first
        if self._is_renewal_due(n_done):
            self._preconditioner = objective.preconditioner(x, effort=max(1, n_done // 12))
            self._next_renewal = max(FIRST_RENEWAL, 2 * n_done)
        elif self._preconditioner is not None:
            self._preconditioner = objective.adapted(self._preconditioner)
        scale = objective.scale if self._preconditioner is None else self._preconditioner.scale
        if (
            self._is_float32
            and not 1 / FLOAT32_RANGE < scale.min(initial=1) <= scale.max(initial=1) < FLOAT32_RANGE
        ):
            objective.loss.use_float64()
        self._course = []
        self._n_trials = 0
        self._history = History(settings.num_memories, self._preconditioner)
        self._vectors = kernels_for(objective.loss.dtype).QuasiNewtonVectors(
            x, scale, objective.copies, self._history.n_slots, settings.c1, settings.c2, objective.size
        )
        n_blocks = self._vectors.n_blocks
        n = max(1, min(self.pool.n_threads, n_blocks // BLOCKS_FOR_A_THREAD))
        self._ranges = [(n_blocks * i // n, n_blocks * (i + 1) // n) for i in range(n)]
        trial = self._try(0)
        in_range = FLOAT32_RANGE**-2 < self._sums[Sum.GRADIENT_SQUARES] < FLOAT32_RANGE**2
        if self._is_float32 and not (in_range and math.isfinite(trial.value)):
            objective.loss.use_float64()
            return self._start(x, n_done)
        self._accept(trial)
        if not math.isfinite(self.value + self._gradient_norm):
            raise ValueError("the loss overflows: feature values or sample weights are too large")

    # A step

    def _aim(self) -> float:
        """Choose a direction, and return its promise: the fall that the slope predicts for a full step."""
        if self._history.order:
            return self._combine(1)
        if self._preconditioner is not None:
            return self._combine(1 / self._preconditioner.tau)
        if not self._gradient_norm:
            return 0
        largest = float((self.objective.scale / np.sqrt(self.objective.copies)).max())
        gamma = 1 / (self._gradient_norm * largest**2)
        promise = self._combine(gamma)
        scaled_length = math.sqrt(gamma * abs(promise))  # 1 or less
        if 0 < scaled_length < 1e-3:  # huge feature values filled the norm
            return self._combine(gamma * 0.1 / scaled_length)
        return promise

    def _combine(self, first_gamma: float) -> float:
        coefficients, gamma, rest = self._history.two_loop(first_gamma)

        def full_step(first: int, last: int) -> None:
            self._vectors.combine(first, last, coefficients, gamma, rest, self._history.places)
            self._vectors.step(first, last, 1)

        self._run(full_step)
        return -float(self._sums[Sum.SLOPE])

    def _search(self, promise: float) -> Probe | None:
        settings = self.settings
        if (
            not (FINEST * self.objective.noise if self._is_float32 else 1e-16 * self.value)
            < promise
            < math.inf
        ):
            return None
        # Where the loss is nearly linear, the model proposes a huge step, and the search would be long.
        length = math.sqrt(self._sums[Sum.STEP_SQUARES])
        size = min(self._reach / length if length else 1, 100 * self.value / promise)
        start = Probe(0, self._course[-1], -promise, 0)
        first = self._try(size) if size < 1 else self._measure(1.0)
        if self.objective.has_walls:
            trial = wolfe(
                self._try, start, first, max(settings.max_linesearch, 40), strong=False, halving=False
            )
        elif settings.c1:
            trial = armijo(self._try, start, first, settings.max_linesearch)
        else:
            strong = settings.linesearch != "Backtracking"
            halving = settings.linesearch != "MoreThuente"
            trial = wolfe(self._try, start, first, settings.max_linesearch, strong=strong, halving=halving)
        return trial if trial is not None and trial.value < start.value else None

    def _run(self, function: Callable[[int, int], None]) -> None:
        """Run a kernel over all blocks, and add up their sums."""
        self.pool.map(lambda blocks: function(*blocks), self._ranges)
        with np.errstate(invalid="ignore"):
            self._sums = np.asarray(self._vectors.sums).sum(0)

    def _try(self, size: float) -> Probe:
        self._run(lambda first, last: self._vectors.step(first, last, size))
        return self._measure(size)

    def _measure(self, size: float) -> Probe:
        vectors, history, settings = self._vectors, self._history, self.settings
        loss, gradient = self.objective(np.asarray(vectors.trial))
        self._run(lambda first, last: vectors.measure(first, last, gradient, history.spare, history.n_used))
        self._n_trials += 1
        sums = self._sums[: Sum.PRODUCTS].tolist()
        value = loss + settings.c1 * sums[Sum.ABSOLUTES] + settings.c2 * sums[Sum.SQUARES]
        value = value if math.isfinite(value) else math.inf
        if size and self._is_float32:
            # A change that rounding could hide is known better from the slopes at both ends of the step,
            # by the trapezoid rule: v . s + y . s / 2.
            change = sums[Sum.CHANGE] + self._sums[Sum.PRODUCTS + 4 * history.spare] / 2
            if max(abs(change), abs(value - self._course[-1])) < 10 * self.objective.noise:
                value = self._course[-1] + float(change)
        return Probe(size, value, sums[Sum.TRIAL_SLOPE], sums[Sum.CHANGE])

    def _accept(self, trial: Probe) -> None:
        history = self._history
        self._vectors.accept()
        history.update(self._sums[Sum.PRODUCTS :], self._vectors.gather(history.places, history.spare))
        self._course.append(trial.value)
        self.value = trial.value + self.objective.rounding
        self._norm = math.sqrt(self._sums[Sum.SQUARES])
        self._gradient_norm = math.sqrt(self._sums[Sum.GRADIENT_SQUARES])
        self._reach = GROWTH * math.sqrt(self._sums[Sum.STEP_SQUARES]) or math.inf
