"""hmmlearn's four classes. Their starts and M steps follow its priors, on crfcore's E step and lattice."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.utils import check_random_state

from crfcore._arrays import Floats, Ints
from crfcore.compat.hmmlearn.base import BaseHMM, RandomState, most_probable
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.covariances import (
    LEAST_VARIANCE,
    Shape,
    as_matrices,
    check_covariances,
    check_type,
    floored,
    is_positive_definite,
)
from crfcore.models.hmm.distributions import check_distributions, normalised
from crfcore.models.hmm.gaussian import Gaussians, Moments, check_means
from crfcore.models.hmm.numeric import check_numbers
from crfcore.models.hmm.poisson import Poisson, check_rates
from crfcore.models.hmm.symbols import Integers

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "PoissonHMM"]

RESCUE_VARIANCE = 1e-7  # in every direction, for a covariance matrix that has become singular


class CategoricalHMM(BaseHMM):
    """X is a column of integers from 0. Its own attribute is `emissionprob_` (e)."""

    emissionprob_prior: ArrayLike

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: RandomState = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._set_up(locals())

    def _check_and_set_n_features(self, X: np.ndarray) -> None:
        if X.dtype.kind not in "iu" or X.min() < 0:
            raise ValueError("Symbols should be nonnegative integers")
        largest = int(X.max())
        if self.n_features is None:
            self.n_features = largest + 1
        if largest >= self.n_features:
            raise ValueError(
                f"X has the symbol {largest}, but the model's symbols end at {self.n_features - 1}"
            )

    def _tokens(self, X: np.ndarray, offsets: Ints) -> Ints:
        if X.shape[1] > 1 and len(offsets) > 2:
            raise ValueError(f"X must be one column of symbols, not {X.shape[1]}")
        return X.astype(np.int32).ravel()

    def _init_emissions(self, X: np.ndarray) -> None:
        if self._needs_init("e", "emissionprob_"):
            random = check_random_state(self.random_state)
            self.emissionprob_ = normalised(random.rand(self.n_components, self.n_features))

    def _emissions(self) -> Categorical:
        self.emissionprob_ = np.atleast_2d(self.emissionprob_)
        table = check_distributions(
            self._array("emissionprob_", self.n_components, self.n_features), "emissionprob_"
        )
        self.n_features = table.shape[1]
        return Categorical(
            Integers(np.arange(self.n_features)), np.hstack([table, np.zeros((len(table), 1))])
        )

    def _maximise(self, emissions: Categorical, statistics: Floats) -> None:
        if "e" in self.params:
            counts = statistics[:-1, : self.n_components].T + (np.asarray(self.emissionprob_prior) - 1)
            self.emissionprob_ = normalised(np.maximum(counts, 0), self.emissionprob_)

    def _emission_scalars(self) -> dict[str, int]:
        return {"e": self.n_components * (self.n_features - 1)}


class PoissonHMM(BaseHMM):
    """X has a row of counts for each token. Its own attribute is `lambdas_` (l)."""

    lambdas_prior: ArrayLike
    lambdas_weight: ArrayLike

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: RandomState = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        self._set_up(locals())

    def _tokens(self, X: np.ndarray, offsets: Ints) -> Floats:
        return _numbers(X, offsets, counts=True)

    def _init_emissions(self, X: np.ndarray) -> None:
        if self._needs_init("l", "lambdas_"):
            mean, variance = np.nanmean(X), np.nanvar(X)
            size = self.n_components, self.n_features
            random = check_random_state(self.random_state)
            self.lambdas_ = (
                random.gamma(mean**2 / variance, variance / mean, size) if variance else np.full(size, mean)
            )

    def _emissions(self) -> Poisson:
        self.lambdas_ = np.atleast_2d(self.lambdas_)
        rates = self._array("lambdas_", self.n_components, getattr(self, "n_features", None))
        self.n_features = rates.shape[1]
        return Poisson(check_rates(rates, "lambdas_"))

    def _maximise(self, emissions: Poisson, statistics: Floats) -> None:
        if "l" in self.params:
            counts, sums = statistics
            means = _ratio(sums, counts, emissions.rates)
            n_tokens = counts.sum(axis=0)  # the prior is weighed against all of them, not a state's own
            self.lambdas_ = _ratio(
                self.lambdas_prior + n_tokens * means, self.lambdas_weight + n_tokens, means
            )

    def _emission_scalars(self) -> dict[str, int]:
        return {"l": self.n_components * self.n_features}


class _NormalHMM(BaseHMM):
    """What the Gaussian classes share. Arrays here begin with (state, component), as crfcore's do."""

    covariance_type: str
    min_covar: float
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any
    n_mix: int = 1

    def _tokens(self, X: np.ndarray, offsets: Ints) -> Floats:
        return _numbers(X, offsets, counts=False)

    def _shape(self) -> Shape:
        return Shape(check_type(self.covariance_type), self.n_components, self.n_mix, self.n_features)

    def _k_means(self, X: np.ndarray, n_clusters: int) -> KMeans:
        return KMeans(n_clusters, random_state=self.random_state, n_init=10).fit(X)

    def _overall_covariance(self, X: np.ndarray) -> Floats:
        """That of all the tokens, as one component's."""
        matrix = np.atleast_2d(np.cov(X.T)) + self.min_covar * np.eye(self.n_features)
        if self.covariance_type == "spherical":
            return np.full(self.n_features, matrix.mean())
        return matrix.diagonal() if self.covariance_type == "diag" else _rescued(matrix[None, None])[0, 0]

    def _new_means(self, emissions: Gaussians, moments: Moments, prior: Floats, weight: Floats) -> Floats:
        if "m" not in self.params:
            return emissions.means
        pull = moments.sums + weight * (prior - emissions.means)
        return emissions.means + _ratio(pull, moments.counts + weight, 0)


class GaussianHMM(_NormalHMM):
    """X has a row of real numbers for each token. Its own attributes are `means_` (m) and `covars_` (c)."""

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = 1e-2,
        covars_weight: float = 1,
        algorithm: str = "viterbi",
        random_state: RandomState = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        self._set_up(locals())

    @property
    def covars_(self) -> Floats:
        """A matrix for each state. It is set in the shape of `covariance_type`."""
        if self.covariance_type == "full":
            return self._covars_
        n_columns = self.n_features if hasattr(self, "n_features") else np.shape(self.means_)[1]
        return as_matrices(self._expanded(self._covars_, n_columns))[:, 0].copy()

    @covars_.setter
    def covars_(self, covars: ArrayLike) -> None:
        given = np.array(covars, np.float64, ndmin=1)
        is_spherical = self.covariance_type == "spherical"
        check_covariances(
            self._expanded(given, given[:1].size if is_spherical else given.shape[-1]), "covars_"
        )
        self._covars_: Floats = given

    def _expanded(self, covars: Floats, n_columns: int) -> Floats:
        shape = Shape(check_type(self.covariance_type), self.n_components, 1, n_columns)
        if not shape.has_matrices and len(covars) == self.n_components and covars.size:
            rows = covars.reshape(len(covars), 1, -1)  # hmmlearn keeps a row of equal values for "spherical"
            if rows.shape[2] in (1, n_columns) and (covars.ndim == 2 or self.covariance_type == "spherical"):
                return np.broadcast_to(rows, shape.expanded)
        if covars.shape != shape.compact or not covars.size:
            raise ValueError(
                f"{self.covariance_type!r} covars must have shape {shape.compact}, not {covars.shape}"
            )
        return shape.expand(covars)

    def _init_emissions(self, X: np.ndarray) -> None:
        if self._needs_init("m", "means_"):
            self.means_ = self._k_means(_filled(X), self.n_components).cluster_centers_
        if self._needs_init("c", "_covars_"):
            self._keep(np.broadcast_to(self._overall_covariance(_filled(X)), self._shape().expanded))

    def _keep(self, expanded: Floats) -> None:
        self._covars_ = (expanded[0, 0] if self.covariance_type == "tied" else expanded[:, 0]).copy()

    def _emissions(self) -> Gaussians:
        self.means_ = check_means(self._array("means_", self.n_components, None), "means_")
        self.n_features = self.means_.shape[1]
        covariances = _rescued(self._expanded(self._covars_, self.n_features))
        return Gaussians(
            self.covariance_type, np.ones((self.n_components, 1)), self.means_[:, None], covariances
        )

    def _maximise(self, emissions: Gaussians, statistics: Floats) -> None:
        shape = emissions.shape
        moments = emissions.moments(statistics)
        prior = np.broadcast_to(self.means_prior, self.means_.shape)[:, None]
        weight = np.broadcast_to(self.means_weight, self.means_.shape)[:, None]
        means = self._new_means(emissions, moments, prior, weight)
        self.means_ = means[:, 0].copy()
        if "c" not in self.params:
            return
        shifts = means - emissions.means
        cross = _products(shape, shifts, moments.sums) + _products(shape, moments.sums, shifts)
        scatter = moments.squares - cross + _products(shape, moments.counts * shifts, shifts)
        scatter += _products(shape, weight * (means - prior), means - prior)
        extra = np.asarray(self.covars_prior, np.float64)
        if shape.has_matrices:
            scatter = scatter.sum(axis=shape.shared_axes, keepdims=True)[:, 0]
            counts = moments.counts[..., :1, None].sum(axis=shape.shared_axes, keepdims=True)[:, 0]
            counts += max(self.covars_weight - shape.n_columns, 0)
            covariances = _ratio(extra + scatter, counts, emissions.covariances[: len(scatter), 0])
        else:
            counts = np.maximum(moments.counts[:, 0] + max(self.covars_weight - 1, 0), 1e-5)
            covariances = (extra + scatter[:, 0]) / counts
            if self.covariance_type == "spherical":
                covariances[:] = covariances.mean(axis=1, keepdims=True)
        self._keep(_rescued(covariances[:, None]))

    def _emission_scalars(self) -> dict[str, int]:
        return {"m": self.n_components * self.n_features, "c": self._shape().n_parameters}


class GMMHMM(_NormalHMM):
    """Each state has a mixture. Its own attributes are `weights_` (w), `means_` (m) and `covars_` (c)."""

    weights_prior: ArrayLike

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: RandomState = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        self._set_up(locals())

    def _covars_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """That of `covars_`, and the same with a length of 1 on the axis along which values are shared."""
        _, n_states, n_mix, n = self._shape()
        return {
            "spherical": ((n_states, n_mix), (n_states, n_mix, 1)),
            "diag": ((n_states, n_mix, n), (n_states, n_mix, n)),
            "tied": ((n_states, n, n), (n_states, 1, n, n)),
            "full": ((n_states, n_mix, n, n), (n_states, n_mix, n, n)),
        }[self.covariance_type]

    def _init_emissions(self, X: np.ndarray) -> None:
        if self._needs_init("w", "weights_"):
            self.weights_ = np.full((self.n_components, self.n_mix), 1 / self.n_mix)
        if self._needs_init("m", "means_"):
            self.means_ = self._first_means(_filled(X))
        if self._needs_init("c", "covars_"):
            overall = self._overall_covariance(_filled(X))
            self.covars_ = np.full(
                self._covars_shapes()[0], overall[0] if self.covariance_type == "spherical" else overall
            )

    def _first_means(self, X: np.ndarray) -> Floats:
        """Clusters within clusters. One with too few tokens takes random ones."""
        clusters = self._k_means(X, self.n_components).labels_
        means = []
        for state in range(self.n_components):
            members = X[clusters == state]
            if len(members) >= self.n_mix:
                means.append(self._k_means(members, self.n_mix).cluster_centers_)
            else:
                means.append(X[check_random_state(self.random_state).randint(len(X), size=self.n_mix)])
        return np.array(means, np.float64)

    def _emissions(self) -> Gaussians:
        sizes = self.n_components, self.n_mix
        self.weights_ = check_distributions(self._array("weights_", *sizes), "weights_")
        self.means_ = check_means(self._array("means_", *sizes, getattr(self, "n_features", None)), "means_")
        self.n_features = self.means_.shape[2]
        written, distinct = self._covars_shapes()
        self.covars_ = self._array("covars_", *written)
        covariances = _rescued(
            np.broadcast_to(self.covars_.reshape(distinct), self._shape().expanded), strict=True
        )
        return Gaussians(self.covariance_type, self.weights_, self.means_, covariances)

    def _maximise(self, emissions: Gaussians, statistics: Floats) -> None:
        shape = emissions.shape
        moments = emissions.moments(statistics)
        if "w" in self.params:
            self.weights_ = most_probable(moments.totals, self.weights_prior, emissions.weights)
        prior = np.broadcast_to(self.means_prior, self.means_.shape)
        weight = np.broadcast_to(self.means_weight, self.weights_.shape)[..., None]
        self.means_ = self._new_means(emissions, moments, prior, weight).copy()
        if "c" not in self.params:
            return
        # As in hmmlearn, the scatter is about the means that the pass began with.
        scatter = moments.squares + _products(shape, weight * (self.means_ - prior), self.means_ - prior)
        counts = (moments.counts[..., :1, None] if shape.has_matrices else moments.counts) + 1
        written, distinct = self._covars_shapes()
        shared = tuple(axis for axis, n in enumerate(distinct) if n == 1)
        extra_scatter, extra_count = self._covariance_prior()
        scatter = scatter.sum(axis=shared, keepdims=True) + extra_scatter
        counts = counts.sum(axis=shared, keepdims=True) + extra_count
        counts = np.where(counts > 1e-10, counts, 0)  # less is what adding and taking away the prior leaves
        self.covars_ = _rescued(_ratio(scatter, counts, self.covars_.reshape(distinct))).reshape(written)

    def _covariance_prior(self) -> tuple[Floats | float, Floats | float]:
        """What an inverse Wishart or inverse gamma prior adds to the scatter, and to the count."""
        written, distinct = self._covars_shapes()
        n = self.n_features
        if self._shape().has_matrices:
            usual_freedom = -(n + 1 + (self.n_mix if self.covariance_type == "tied" else 1))
            scale = 0 if self.covars_prior is None else self.covars_prior
            freedom = usual_freedom if self.covars_weight is None else self.covars_weight
            freedom = np.broadcast_to(freedom, written[:-2]).reshape(*distinct[:2], 1, 1)
            return np.broadcast_to(scale, written).reshape(distinct).swapaxes(2, 3), freedom + n + 1
        usual_alpha = -1.5 if self.covariance_type == "diag" else -(self.n_mix + 2) / 2
        alpha = np.broadcast_to(usual_alpha if self.covars_prior is None else self.covars_prior, written)
        beta = np.broadcast_to(0 if self.covars_weight is None else self.covars_weight, written)
        return 2 * beta.reshape(distinct), 2 * (alpha.reshape(distinct) + 1)

    def _emission_scalars(self) -> dict[str, int]:
        n = self.n_features
        size = prod(self._covars_shapes()[0])
        n_covars = size // n * (n + 1) // 2 if self._shape().has_matrices else size
        return {"m": self.n_components * self.n_mix * n, "c": n_covars, "w": self.n_mix - 1}


def _numbers(X: np.ndarray, offsets: Ints, *, counts: bool) -> Floats:
    tokens = np.ascontiguousarray(X, np.float64)
    check_numbers(tokens, offsets, 0, counts=counts)
    return tokens


def _filled(X: np.ndarray) -> np.ndarray:
    """For a start, a missing value is its column's mean."""
    return np.where(np.isnan(X), np.nanmean(X, axis=0), X) if np.isnan(X.min()) else X


def _ratio(sums: Floats, counts: Floats, fallback: Floats | float) -> Floats:
    return np.divide(
        sums, counts, out=np.broadcast_to(fallback, sums.shape).astype(np.float64), where=counts > 0
    )


def _products(shape: Shape, left: Floats, right: Floats) -> Floats:
    return left[..., :, None] * right[..., None, :] if shape.has_matrices else left * right


def _rescued(covariances: Floats, *, strict: bool = False) -> Floats:
    """Covariances that can be inverted. With `strict`, one that is worse than singular is an error."""
    if covariances.ndim == 3:
        rescued = np.where(
            covariances < 0 if strict else False, covariances, covariances.clip(LEAST_VARIANCE)
        )
        return check_covariances(rescued, "covars_")
    if not is_positive_definite(covariances):
        if strict:
            check_covariances(covariances + RESCUE_VARIANCE * np.eye(covariances.shape[-1]), "covars_")
        covariances = floored(covariances, np.full(covariances.shape[-1], RESCUE_VARIANCE))
    return covariances
