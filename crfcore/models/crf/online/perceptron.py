"""The averaged structured perceptron (Collins, 2002).

Where the best path is wrong, add the gold path's features to the weights and subtract the best path's. The
model is the mean of the weights over all visits.
"""

from types import ModuleType
from typing import Any

from crfcore.models.crf.online.visits import OnlineTrainer


class AveragedPerceptron(OnlineTrainer):
    def make_learner(self, kernels: ModuleType) -> Any:
        return kernels.PerceptronLearner(self.problem, averaging=True)
