"""Passive-aggressive learning (Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006).

Where the best path is wrong, take the perceptron's step times a tau that puts the gold path a margin ahead:

    PA       tau = loss / |delta|^2
    PA-I     tau = min(c, loss / |delta|^2)
    PA-II    tau = loss / (|delta|^2 + 1 / (2 c))
"""

import math
from types import ModuleType
from typing import Any

from crfcore.models.crf.online.visits import OnlineTrainer


class PassiveAggressive(OnlineTrainer):
    def make_learner(self, kernels: ModuleType) -> Any:
        kind, c = self.settings["pa_type"], self.settings["c"]
        return kernels.PassiveAggressiveLearner(
            self.problem,
            self.settings["averaging"],
            self.settings["error_sensitive"],
            limit=c if kind == 1 else math.inf,
            slack=1 / (2 * c) if kind == 2 else 0,
        )
