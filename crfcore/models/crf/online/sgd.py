"""Stochastic gradient descent on F(w) = loss(w) + c2 |w|^2, with Bottou's calibration of the first rate.

Over N visits a pass, each step bears lambda = 2 c2 / N of the penalty, and step t has the rate
1 / (1 / eta0 + lambda t). The model is that of the pass with the lowest loss.
"""

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.models.crf.online.visits import OnlineTrainer, squares
from crfcore.models.log import Entry

MISSES = 2


class SGD(OnlineTrainer):
    def make_learner(self, kernels: ModuleType) -> Any:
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

    def __iter__(self) -> Iterator[Entry]:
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

        Trials go up from `calibration_eta` while they beat standing still, and then down from it. The loss is
        a valley in the rate, so a direction also ends after MISSES trials in a row that are not the best.
        """
        first, factor = self.settings["calibration_eta"], self.settings["calibration_rate"]
        sample = self.random.permutation(self.problem.visits)[: self.settings["calibration_samples"]]
        standing = self.visit(sample, learn=False) + self._share_of_penalty(self.w, sample)
        best, lowest, n_left = first, math.inf, max(1, self.settings["calibration_max_trials"] - 1)
        for eta, rising in ((first, True), (first / factor, False)):
            n_wanted, n_misses = self.settings["calibration_candidates"], 0
            while n_left and n_wanted and n_misses < MISSES and 0 < eta < math.inf:
                loss = self._trial(eta, sample, limit=min(lowest, 2 * standing))
                n_left, n_misses = n_left - 1, n_misses + 1
                if loss <= lowest:
                    best, lowest, n_misses = eta, loss, 0
                if lowest < standing:
                    n_wanted -= 1
                elif rising:
                    break
                eta = eta * factor if rising else eta / factor
        return best

    def _trial(self, eta: float, sample: Ints, limit: float) -> float:
        """A trial that has lost is cut short: wild weights are slow, since they need log space."""
        self._start(eta)
        loss = self.visit(sample, learn=True, limit=limit)
        with np.errstate(invalid="ignore", over="ignore"):
            loss += self._share_of_penalty(self.learner.weights(), sample)
        return loss if math.isfinite(loss) else math.inf

    def _share_of_penalty(self, w: Floats, sample: Ints) -> float:
        return self.penalty(w) * len(sample) / len(self.problem.visits)
