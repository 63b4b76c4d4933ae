"""Poisson emissions: each state has a rate for each column of counts."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore._kernels import float64 as kernels
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.inputs import Input, Matrices
from crfcore.lattice.batch import pad
from crfcore.models.hmm.clusters import divide
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.distributions import log, read_only
from crfcore.models.hmm.emissions import Sums, check_size
from crfcore.models.hmm.numeric import MAX_COUNT, NumericEmissions, NumericTrainer

PSEUDO_EVENTS = 0.1  # that each state is taken to have seen in each column, at that column's overall rate
START_SHARE = 0.01  # of the overall rate, under which no rate starts


class Poisson(NumericEmissions):
    kind = "poisson"
    takes_counts = True

    def __init__(self, rates: Floats) -> None:
        self.n_states, n_columns = rates.shape
        self.input = Matrices(n_columns)
        self.rates = read_only(rates)

    @cached_property
    def _padded(self) -> tuple[Floats, Floats]:
        return pad(self.rates.T), pad(log(self.rates.T))

    def score(self, tokens: Floats) -> Floats:
        return kernels.poisson_scores(tokens, *self._padded)

    def no_statistics(self) -> Floats:
        """By (state, column): the weight of the tokens that have a count, and the sum of their counts."""
        return np.zeros((2, *self.rates.shape))

    def accumulate(self, tokens: Floats, marginals: Floats) -> Sums:
        moments = kernels.diagonal_moments(tokens, np.zeros_like(self._padded[0]), marginals)
        return Sums(moments[:2, :, : self.n_states].swapaxes(1, 2))

    def sample(self, states: Ints, uniforms: Floats, random: "np.random.Generator") -> Ints:
        return random.poisson(self.rates[states])

    @property
    def n_parameters(self) -> int:
        return self.rates.size

    def state(self) -> tuple[Values, Arrays]:
        return {}, {"rates": self.rates}

    @classmethod
    def from_state(cls, input: Input, n_states: int, values: Values, arrays: Arrays) -> Self:
        if not isinstance(input, Matrices) or not input.n_columns:
            raise ValueError(f"a Poisson HMM does not take {input.name}")
        return cls(
            check_rates(checked_array(arrays, "rates", np.float64, n_states, input.n_columns), "rates")
        )


def check_rates(rates: Floats, name: str) -> Floats:
    if not ((rates >= 0) & (rates <= 2 * MAX_COUNT)).all():
        raise ValueError(f"{name} must be numbers from 0 to 2^53")
    return rates


class PoissonTrainer(NumericTrainer[Poisson]):
    """Smoothing is a gamma prior whose mode is the column's overall rate."""

    def __init__(self, data: HMMData, smoothing: float, input: Matrices, previous: Poisson | None) -> None:
        check_size(len(data.labels), input.n_columns, "columns")
        super().__init__(data, smoothing, input, previous, counts=True)
        weights = data.token_weights()
        marginals = pad(np.ones((len(self.tokens), 1)) if weights is None else weights[:, None])
        counts, sums = Poisson(np.ones((1, input.n_columns))).accumulate(self.tokens, marginals).values
        self._overall = (sums + 1) / (counts + 1)
        self._events = PSEUDO_EVENTS * smoothing * (1 if previous is None else previous.rates > 0)

    def for_part(self, data: HMMData, smoothing: float) -> Self:
        return type(self)(data, smoothing, self.input, None)

    def counted(self) -> Poisson:
        overall = Poisson(self._overall.repeat(len(self._data.labels), axis=0))
        return self.maximise(overall, self._labelled_statistics(overall))

    def starts(self, random: "np.random.Generator") -> Iterator[Poisson]:
        if self._previous is not None:
            yield self._previous
            return
        for number in count():
            rates = divide(self.tokens, self._data, 1, number, random).means(len(self._data.labels), 1)[:, 0]
            yield Poisson(np.maximum(rates, START_SHARE * np.minimum(self._overall, 1)))

    def maximise(self, emissions: Poisson, statistics: Floats) -> Poisson:
        counts = statistics[0] + self._events / self._overall
        sums = statistics[1] + self._events
        return Poisson(np.divide(sums, counts, out=emissions.rates.copy(), where=counts > 0))

    def log_prior(self, emissions: Poisson) -> float:
        ratios = np.where(emissions.rates > 0, emissions.rates / self._overall, 1)
        return float((self._events * (np.log(ratios) - ratios + 1)).sum())
