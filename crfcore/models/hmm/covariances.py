"""The four types of covariance: their shapes, their checks, and how they are kept from being singular."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats

COVARIANCE_TYPES = ("spherical", "diag", "tied", "full")
LEAST_VARIANCE = 1e-250  # its inverse, and any product with it that is finite in truth, must be a number
LEAST_EIGENVALUE = 1e-11  # of a correlation matrix, so that rounding leaves it positive definite
FLOOR = 1e-8  # the least variance, as a share of a column's usual spread
SAMPLE = 1024  # tokens from which a column's spread is judged


def check_type(covariance_type: object) -> str:
    if not isinstance(covariance_type, str) or covariance_type not in COVARIANCE_TYPES:
        raise ValueError(f"covariance_type must be one of {COVARIANCE_TYPES}, not {covariance_type!r}")
    return covariance_type


class Shape(NamedTuple):
    """As in hmmlearn, "tied" is one matrix for all the states, or with mixtures one for each state."""

    covariance_type: str
    n_states: int
    n_mix: int
    n_columns: int

    @property
    def has_matrices(self) -> bool:
        return self.covariance_type in ("tied", "full")

    @property
    def expanded(self) -> tuple[int, ...]:
        """The shape of the covariances where each component has its own."""
        return (self.n_states, self.n_mix, *[self.n_columns] * (1 + self.has_matrices))

    @property
    def shared_axes(self) -> tuple[int, ...]:
        """Those along which the expanded covariances are all equal."""
        if self.covariance_type == "tied":
            return (0, 1) if self.n_mix == 1 else (1,)
        return (2,) if self.covariance_type == "spherical" else ()

    @property
    def distinct(self) -> tuple[int, ...]:
        """`expanded`, with a length of 1 along the shared axes."""
        return tuple(1 if axis in self.shared_axes else n for axis, n in enumerate(self.expanded))

    @property
    def compact(self) -> tuple[int, ...]:
        """The shape that users write: with no shared axes, and none for a single component."""
        dropped = self.shared_axes + (1,) * (self.n_mix == 1)
        return tuple(n for axis, n in enumerate(self.expanded) if axis not in dropped)

    @property
    def n_parameters(self) -> int:
        size = int(np.prod(self.distinct))
        return size // self.n_columns * (self.n_columns + 1) // 2 if self.has_matrices else size

    def expand(self, covariances: Floats) -> Floats:
        return np.ascontiguousarray(np.broadcast_to(covariances.reshape(self.distinct), self.expanded))

    def contract(self, expanded: Floats) -> Floats:
        return expanded[tuple(map(slice, self.distinct))].reshape(self.compact)


def as_matrices(expanded: Floats) -> Floats:
    return expanded if expanded.ndim == 4 else expanded[..., None] * np.eye(expanded.shape[-1])


def factorise(matrices: Floats) -> tuple[Floats, Floats]:
    """The standard deviations, and the Cholesky factors of the correlations, which no scale can upset."""
    scales = np.sqrt(matrices.diagonal(0, -2, -1))
    return scales, np.linalg.cholesky(matrices / scales[..., :, None] / scales[..., None, :])


def check_covariances(expanded: Floats, name: str) -> Floats:
    variances = expanded.diagonal(0, 2, 3) if expanded.ndim == 4 else expanded
    if not (np.isfinite(expanded).all() and (variances >= LEAST_VARIANCE).all()):
        raise ValueError(f"{name} must be finite, and every variance positive")
    if expanded.ndim == 4:
        scales = np.sqrt(variances)
        asymmetry = np.abs(expanded - expanded.swapaxes(2, 3)) / scales[..., :, None] / scales[..., None, :]
        if asymmetry.max() > 1e-5 or not is_positive_definite(expanded):
            raise ValueError(f"{name} must be symmetric and positive definite")
    return expanded


def is_positive_definite(matrices: Floats) -> bool:
    try:
        return bool((matrices.diagonal(0, -2, -1) > 0).all() and np.isfinite(factorise(matrices)[1]).all())
    except np.linalg.LinAlgError:
        return False


def floored(covariances: Floats, floors: Floats) -> Floats:
    """From the likeliest covariances, the likeliest with at least these variances in every direction."""
    if covariances.ndim == 3:
        return np.maximum(covariances, floors if covariances.shape[2] == len(floors) else floors.min())
    floors = np.maximum(floors, LEAST_EIGENVALUE * covariances.diagonal(0, 2, 3))
    if is_positive_definite(covariances - as_matrices(floors)):
        return covariances
    units = np.sqrt(floors)[..., :, None] * np.sqrt(floors)[..., None, :]
    values, vectors = np.linalg.eigh(covariances / units)
    deficit = (vectors * np.maximum(1 - values, 0)[..., None, :]) @ vectors.swapaxes(2, 3)
    return covariances + (deficit + deficit.swapaxes(2, 3)) / 2 * units


def variance_floors(tokens: Floats, *, rounding: bool) -> Floats:
    """Each column's least variance. With `rounding`, it is at least that of rounding to the values' grid.

    A floor, unlike a prior, leaves ordinary estimates alone, and a constant column then favours no state.
    """
    floors = np.ones(tokens.shape[1])
    samples = np.sort(np.ascontiguousarray(tokens[:: 1 + len(tokens) // SAMPLE].T))
    for column, sample in enumerate(samples):
        distinct = _distinct(sample)
        if len(distinct) < 2:
            distinct = _distinct(np.sort(tokens[:, column]))
        if len(distinct) >= 2:
            # The usual distance between near values ignores outliers, and the gaps between clusters.
            lag = 1 + len(distinct) // 100
            gaps = np.sort(distinct[lag:] - distinct[:-lag])
            floors[column] = FLOOR * (gaps[(len(gaps) - 1) // 2] * len(distinct) / lag / 3) ** 2
            if rounding and 2 * len(distinct) <= np.count_nonzero(~np.isnan(sample)):
                floors[column] = max(floors[column], np.diff(distinct).min() ** 2 / 12)
        if len(distinct):
            floors[column] = max(floors[column], (4 * np.spacing(distinct[len(distinct) // 2])) ** 2)
    return np.maximum(floors, 2 * LEAST_VARIANCE)


def _distinct(ascending: Floats) -> Floats:
    """It leaves out NaN, which sorts last."""
    return ascending[ascending > np.concatenate([[-np.inf], ascending[:-1]])]
