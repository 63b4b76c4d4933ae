"""Learning Gaussian emissions: maximum likelihood, with a floor under the variance in every direction."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from math import prod
from typing import Self

import numpy as np

from crfcore._arrays import Floats
from crfcore.features.inputs import Matrices
from crfcore.models.hmm.clusters import Members, divide
from crfcore.models.hmm.covariances import Shape, as_matrices, floored, variance_floors
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.distributions import Dirichlet, log
from crfcore.models.hmm.emissions import certain, check_size
from crfcore.models.hmm.gaussian import Gaussians, Moments
from crfcore.models.hmm.numeric import NumericTrainer

COMPONENT_COUNT = 0.1  # the pseudo-count of each component of a mixture
EMPTY = 1e-12  # a component with no greater share of the tokens keeps its parameters
START_TOKENS = 3  # a starting covariance is drawn towards that of all the clusters by so many tokens


class GaussianTrainer(NumericTrainer[Gaussians]):
    def __init__(self, data: HMMData, smoothing: float, shape: Shape, previous: Gaussians | None) -> None:
        check_size(shape.n_states, prod(shape.expanded[1:]), "covariances each")
        super().__init__(data, smoothing, Matrices(shape.n_columns), previous, counts=False)
        self._shape = shape
        pseudo_counts = np.full((shape.n_states, shape.n_mix), COMPONENT_COUNT * smoothing)
        self._weight_prior = Dirichlet(pseudo_counts, None if previous is None else previous.weights)

    def for_part(self, data: HMMData, smoothing: float) -> Self:
        return type(self)(data, smoothing, self._shape, None)

    @cached_property
    def _floors(self) -> Floats:
        return variance_floors(self.tokens, rounding=self._smoothing > 0)

    def counted(self) -> Gaussians | None:
        if self._shape.n_mix > 1 or (self._shape.has_matrices and self._has_missing):
            return None
        start = next(self.starts(np.random.default_rng(0)))  # moments about nearby means lose no precision
        return self.maximise(start, self._labelled_statistics(start))

    def starts(self, random: np.random.Generator) -> Iterator[Gaussians]:
        if self._previous is not None:
            yield self._previous
            return
        for number in count():
            yield self._start(divide(self.tokens, self._data, self._shape.n_mix, number, random))

    def _start(self, members: Members) -> Gaussians:
        _, n_states, n_mix, _ = self._shape
        means = members.means(n_states, n_mix)
        deviations = members.tokens - means[members.states, members.components]
        n_values = np.count_nonzero(~np.isnan(deviations), axis=0)
        pooled = np.maximum(np.nansum(deviations**2, axis=0) / n_values.clip(1), self._floors)
        spread = np.broadcast_to(pooled, means.shape)
        spread = as_matrices(spread) if self._shape.has_matrices else spread
        even = np.full((n_states, n_mix), 1 / n_mix)
        guess = Gaussians(self._shape.covariance_type, even, means, spread)
        shares = np.stack([certain(members.states, members.components == m, n_states) for m in range(n_mix)])
        totals, counts, sums, squares = guess.moments(guess.divided_statistics(members.tokens, shares))
        drawn = Moments(totals + START_TOKENS, counts + START_TOKENS, sums, squares + START_TOKENS * spread)
        return self._likeliest(guess, drawn)

    def maximise(self, emissions: Gaussians, statistics: Floats) -> Gaussians:
        return self._likeliest(emissions, emissions.moments(statistics))

    def _likeliest(self, before: Gaussians, moments: Moments) -> Gaussians:
        shape = self._shape
        counts = moments.counts
        least = EMPTY * counts.max()
        shifts = np.divide(moments.sums, counts, out=np.zeros(counts.shape), where=counts > least)
        if shape.has_matrices:
            counts = counts[..., :1, None]
            scatter = moments.squares - counts * (shifts[..., :, None] * shifts[..., None, :])
        else:
            scatter = moments.squares - counts * shifts**2
        scatter = scatter.sum(axis=shape.shared_axes, keepdims=True)
        counts = counts.sum(axis=shape.shared_axes, keepdims=True)
        kept = shape.contract(before.covariances).reshape(shape.distinct)
        covariances = np.divide(scatter, counts, out=kept.copy(), where=counts > least)
        weights = self._weight_prior.maximise(moments.totals, before.weights)
        covariances = shape.expand(floored(covariances, self._floors))
        return Gaussians(shape.covariance_type, weights, before.means + shifts, covariances)

    def log_prior(self, emissions: Gaussians) -> float:
        return self._weight_prior.log_density(log(emissions.weights))
