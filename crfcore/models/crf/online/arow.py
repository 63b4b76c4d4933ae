"""Adaptive regularisation of weight vectors, or AROW (Crammer, Kulesza and Dredze, 2009).

Each weight has a variance. Where the best path is wrong, a weight moves in proportion to its variance, which
then falls: rare features keep learning fast while common ones settle.
"""

from types import ModuleType
from typing import Any

from crfcore.models.crf.online.visits import OnlineTrainer


class AROW(OnlineTrainer):
    def make_learner(self, kernels: ModuleType) -> Any:
        return kernels.AROWLearner(self.problem, self.settings["variance"], self.settings["gamma"])

    def converged(self, losses: list[float]) -> str | None:
        return "epsilon" if self.mean(losses[-1]) <= self.settings["epsilon"] else None
