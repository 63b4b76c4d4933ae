"""Gaussian emissions: each state has a mixture of one or more normal distributions."""

from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore._kernels import float64 as kernels
from crfcore._state import Arrays, Values, checked_array
from crfcore.features.inputs import Input, Matrices
from crfcore.lattice.batch import pad
from crfcore.models.hmm.covariances import Shape, check_covariances, check_type, factorise
from crfcore.models.hmm.distributions import draw, log, read_only, saved_distributions
from crfcore.models.hmm.emissions import Sums
from crfcore.models.hmm.numeric import MAX_VALUE, NumericEmissions

MIXTURE_CELLS = 2**16  # tokens times states times components that are scored at a time


class Moments(NamedTuple):
    """Weighted sums of the deviations from each component's mean. All begin with (state, component)."""

    totals: Floats  # the weight of the tokens
    counts: Floats  # by column: the weight of those that have a value there, or are given one
    sums: Floats  # by column
    squares: Floats  # in the shape of the covariances


class DiagonalComponent:
    """One component of every state, with its parameters as the kernels take them."""

    def __init__(self, means: Floats, variances: Floats) -> None:
        self._n_states = len(means)
        self._means = pad(means.T)
        self._factors = pad(-0.5 / variances.T)
        self._constants = pad(-0.5 * np.log(2 * np.pi * variances.T))

    def score(self, tokens: Floats) -> Floats:
        return kernels.diagonal_scores(tokens, self._means, self._factors, self._constants)

    def moments(self, tokens: Floats, marginals: Floats) -> Floats:
        """For each state: counts, sums and squares, end to end."""
        moments = kernels.diagonal_moments(tokens, self._means, marginals)
        return moments.reshape(-1, moments.shape[2]).T[: self._n_states]


class FullComponent:
    def __init__(self, means: Floats, covariances: Floats) -> None:
        n_states, n_columns = means.shape
        scales, lower = factorise(covariances)
        factors = np.triu(np.linalg.inv(lower).swapaxes(1, 2)) / scales[:, :, None]
        self._means = np.zeros((n_states, kernels.moments_width(n_columns)))
        self._means[:, :n_columns] = means
        self._factors = np.zeros((n_states, n_columns, self._means.shape[1]))
        self._factors[:, :, :n_columns] = factors
        self._precisions = np.ascontiguousarray(factors @ factors.swapaxes(1, 2))
        self._constants = np.log(factors.diagonal(0, 1, 2) / np.sqrt(2 * np.pi)).sum(axis=1)

    def score(self, tokens: Floats) -> Floats:
        return kernels.full_scores(tokens, self._means, self._factors, self._precisions, self._constants)

    def moments(self, tokens: Floats, marginals: Floats) -> Floats:
        n = tokens.shape[1]
        moments = kernels.full_moments(tokens, self._means, self._precisions, marginals)
        counts = moments[:, n, n, None].repeat(n, axis=1)
        return np.hstack([counts, moments[:, n, :n], moments[:, :n, :n].reshape(len(moments), -1)])


class Gaussians(NumericEmissions):
    """`weights` are by (state, component), and `means` by (state, component, column).

    Each component has its own covariances, even where they are tied: a row of variances for the types
    "spherical" and "diag", and a matrix for "tied" and "full".
    """

    kind = "gaussian"
    takes_counts = False

    def __init__(self, covariance_type: str, weights: Floats, means: Floats, covariances: Floats) -> None:
        self.shape = Shape(covariance_type, *means.shape)
        self.input = Matrices(self.shape.n_columns)
        self.n_states = self.shape.n_states
        self.weights = read_only(weights)
        self.means = read_only(means)
        self.covariances = read_only(covariances)

    @cached_property
    def _components(self) -> list[DiagonalComponent | FullComponent]:
        pairs = zip(self.means.swapaxes(0, 1), self.covariances.swapaxes(0, 1), strict=True)
        if self.shape.has_matrices and self.shape.n_columns > 1:
            return [FullComponent(means, covariances) for means, covariances in pairs]
        return [DiagonalComponent(means, variances.reshape(means.shape)) for means, variances in pairs]

    @cached_property
    def _log_weights(self) -> Floats:
        return pad(log(self.weights).T)

    def _blocks(self, n_tokens: int) -> list[slice]:
        size = max(64, MIXTURE_CELLS // self._log_weights.size)
        return [slice(first, first + size) for first in range(0, n_tokens, size)]

    def _shares(self, tokens: Floats) -> tuple[Floats, Floats]:
        """P(token, component | state) by (component, token, state), in units of exp(the second result)."""
        joint = np.stack([component.score(tokens) for component in self._components])
        joint += self._log_weights[:, None]
        highest = reduce(np.maximum, joint)
        joint -= np.maximum(highest, -np.finfo(np.float64).max)
        np.maximum(joint, -300, out=joint)  # lower shares would be slow subnormal numbers in the end
        return np.exp(joint, out=joint), highest

    def score(self, tokens: Floats) -> Floats:
        if self.shape.n_mix == 1:
            return self._components[0].score(tokens)
        scores = kernels.empty(len(tokens), kernels.padded(self.n_states))
        for block in self._blocks(len(tokens)):
            shares, highest = self._shares(tokens[block])
            scores[block] = highest + np.log(shares.sum(axis=0))
        return scores

    def no_statistics(self) -> Floats:
        """By (state, component): the fields of `Moments`, end to end."""
        size = 1 + 2 * self.shape.n_columns + self.covariances[0, 0].size
        return np.zeros((self.n_states, self.shape.n_mix, size))

    def accumulate(self, tokens: Floats, marginals: Floats) -> Sums:
        if self.shape.n_mix == 1:
            return Sums(self.divided_statistics(tokens, marginals[None]))
        statistics = self.no_statistics()
        for block in self._blocks(len(tokens)):
            shares = self._shares(tokens[block])[0]
            shares *= marginals[block] / shares.sum(axis=0)
            statistics += self.divided_statistics(tokens[block], shares)
        statistics[self.weights == 0] = 0
        return Sums(statistics)

    def divided_statistics(self, tokens: Floats, shares: Floats) -> Floats:
        """The statistics of tokens that are divided by (component, token, padded state)."""
        statistics = self.no_statistics()
        for number, component in enumerate(self._components):
            statistics[:, number, 1:] = component.moments(tokens, shares[number])
        if self.shape.n_mix > 1:
            statistics[:, :, 0] = shares.sum(axis=1).T[: self.n_states]
        return statistics

    def moments(self, statistics: Floats) -> Moments:
        """`totals` are kept only for mixtures."""
        n = self.shape.n_columns
        squares = statistics[..., 1 + 2 * n :].reshape(self.covariances.shape)
        if self.shape.has_matrices:
            squares = np.tril(squares) + np.tril(squares, -1).swapaxes(2, 3)
        return Moments(
            statistics[..., 0], statistics[..., 1 : 1 + n], statistics[..., 1 + n : 1 + 2 * n], squares
        )

    def sample(self, states: Ints, uniforms: Floats, random: "np.random.Generator") -> Floats:
        components = draw(self.weights, states, uniforms)
        noise = random.standard_normal((len(states), self.shape.n_columns))
        if not self.shape.has_matrices:
            return self.means[states, components] + noise * np.sqrt(self.covariances)[states, components]
        scales, lower = factorise(self.covariances)
        for state, component in np.ndindex(self.weights.shape):
            chosen = (states == state) & (components == component)
            noise[chosen] = noise[chosen] @ lower[state, component].T * scales[state, component]
        return self.means[states, components] + noise

    @property
    def n_parameters(self) -> int:
        return self.weights.size - self.n_states + self.means.size + self.shape.n_parameters

    def state(self) -> tuple[Values, Arrays]:
        arrays = {"weights": self.weights, "means": self.means, "covariances": self.covariances}
        return {"covariance_type": self.shape.covariance_type}, arrays

    @classmethod
    def from_state(cls, input: Input, n_states: int, values: Values, arrays: Arrays) -> Self:
        if not isinstance(input, Matrices) or not input.n_columns:
            raise ValueError(f"a Gaussian HMM does not take {input.name}")
        weights = saved_distributions(arrays, "weights", n_states, None)
        shape = Shape(check_type(values["covariance_type"]), n_states, weights.shape[1], input.n_columns)
        means = check_means(checked_array(arrays, "means", np.float64, *shape[1:]), "means")
        covariances = checked_array(arrays, "covariances", np.float64, *shape.expanded)
        return cls(shape.covariance_type, weights, means, check_covariances(covariances, "covariances"))


def check_means(means: Floats, name: str) -> Floats:
    if not (np.abs(means) <= 2 * MAX_VALUE).all():
        raise ValueError(f"{name} must be numbers within ±{MAX_VALUE:g}")
    return means
