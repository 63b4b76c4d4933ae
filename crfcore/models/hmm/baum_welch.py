"""Baum-Welch: expectation-maximisation for an HMM, whatever it emits.

    E: forward-backward gives the expected count of each step, and the emissions' expected statistics
    M: each step's probability becomes (its count + its pseudo-count) / the total of its row,
       and the emissions' trainer maximises theirs

Neither step lowers the objective, which is log P(x, the labels that are given) + the log of the prior.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crfcore.models.hmm.chain import Chain
from crfcore.models.hmm.distributions import Dirichlet
from crfcore.models.hmm.emissions import Emissions, EmissionTrainer
from crfcore.models.hmm.expectation import EStep
from crfcore.models.log import Entry


class Setup(NamedTuple):
    """What the runs from all the starting points share."""

    expectation: EStep
    chain_prior: Dirichlet
    trainer: EmissionTrainer
    max_iterations: int
    tolerance: float


class BaumWelch:
    """Iterating runs it, and yields for each pass the scores of the parameters that the pass started from.

    It has converged when a pass gains less than the tolerance, and no more than the pass before: near a
    saddle point the gains are small too, but they grow. Probabilities that start at 0 stay 0.
    `value` is minus the objective, and `start` numbers the run in the log.
    """

    def __init__(self, setup: Setup, chain: Chain, emissions: Emissions, start: int) -> None:
        self._setup = setup
        self._chain = chain
        self._emissions = emissions
        self._start = start
        self.value = np.inf
        self.stop_reason: str | None = None

    def __iter__(self) -> Iterator[Entry]:
        expectation, chain_prior, trainer, max_iterations, tolerance = self._setup
        last_gain = np.inf
        for _ in range(max_iterations):
            log_likelihood, steps, self._statistics = expectation(self._chain, self._emissions)
            log_prior = chain_prior.log_density(self._chain.logs) + trainer.log_prior(self._emissions)
            self._chain = Chain(chain_prior.maximise(steps, self._chain.table))
            self._emissions = trainer.maximise(self._emissions, self._statistics)
            objective = log_likelihood + log_prior
            gain = abs(objective + self.value)
            self.value = -objective
            settled = gain <= 1e-13 * abs(objective) or gain <= last_gain < np.inf
            yield {"start": self._start, "loss": self.value, "log_likelihood": log_likelihood}
            if gain < tolerance and settled:
                self.stop_reason = "converged"
                return
            last_gain = gain
        self.stop_reason = "max_iterations"

    def parameters(self) -> tuple[Chain, Emissions]:
        """Those of the latest pass, ready for prediction."""
        return self._chain, self._setup.trainer.finished(self._emissions, self._statistics)
