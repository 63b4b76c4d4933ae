"""Stochastic gradient descent on F(w) = loss(w) + c2 |w|^2, with Bottou's calibration of the first rate.

Over N visits a pass, each step bears lambda = 2 c2 / N of the penalty, and step t has the rate
1 / (1 / eta0 + lambda t). The model is that of the pass with the lowest loss.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from crfcore._arrays import Floats
from crfcore.optimize.online import OnlineTrainer, squares


class SGD(OnlineTrainer):
    def make_learner(self, kernels: Any) -> Any:
        return kernels.SGDLearner(self.problem)

    def penalty(self, w: Floats) -> float:
        return float(self.settings["c2"] * squares(w))

    def converged(self, losses: list[float]) -> str | None:
        period, delta = self.settings["period"], self.settings["delta"]
        return (
            "delta"
            if len(losses) > period and losses[-1 - period] - losses[-1] < delta * losses[-1]
            else None
        )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._start(self._calibrate())
        best, lowest = self.w, math.inf
        for entry in super().__iter__():
            if entry["loss"] < lowest:
                best, lowest = self.w, entry["loss"]
            yield {**entry, "learning_rate": self.learner.eta}
        self.w = best

    def _start(self, eta0: float) -> None:
        self.learner.set_weights(self.w)
        self.learner.start(eta0, 2 * self.settings["c2"] / self.problem.unit / len(self.problem.visits))

    def _calibrate(self) -> float:
        """The rate whose pass over a sample has the lowest loss.

        Trials go up from `calibration_eta` for as long as they beat standing still, and then down from it.
        """
        first, factor, n_samples, n_candidates, max_trials = (
            self.settings[f"calibration_{name}"]
            for name in ("eta", "rate", "samples", "candidates", "max_trials")
        )
        sample = self.random.permutation(self.problem.visits)[:n_samples]
        fraction = len(sample) / len(self.problem.visits)
        standing = self.visit(sample, learn=False) + fraction * self.penalty(self.w)
        losses: dict[float, float] = {}
        eta, rising, n_wanted = first, True, n_candidates
        for _ in range(max(1, max_trials - 1)):
            self._start(eta)
            # A trial that is lost already is cut short: wild weights are slow, since they need log space.
            loss = self.visit(sample, learn=True, limit=max(standing, min(losses.values(), default=math.inf)))
            with np.errstate(invalid="ignore", over="ignore"):
                loss += fraction * self.penalty(self.learner.weights())
            losses[eta] = loss if math.isfinite(loss) else math.inf
            n_wanted -= loss < standing
            if rising and not (loss < standing and n_wanted):
                eta, rising, n_wanted = first, False, n_candidates
            eta = eta * factor if rising else eta / factor
            if not n_wanted or not 0 < eta < math.inf:
                break
        return min(losses, key=losses.__getitem__)
