"""An initial inverse Hessian for L-BFGS that knows how the stiffest weights act on each other.

Frequent features overlap: a bias is the sum of all words, and a word the sum of its bigrams. The loss is
steep where such weights move together and nearly flat where they cancel, which no scale for each weight can
express. So for the weights with the most curvature, the initial inverse Hessian is the whole matrix

    (I + H / tau)^-1

where H is a sample of their Hessian, and tau is about the largest curvature among all the other weights.
"""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints
from crfcore._kernels import float32, float64
from crfcore.features.rows import SparseRows

COUPLING = 5  # an eigenvalue is about this many times a diagonal entry
STIFFEST = 1e4  # H / tau stays below it, so that float32 vectors can follow it
MOST_WEIGHTS = 1536
MOST_IN_FLOAT64 = 256  # weights; more try float32 first
MOST_PRODUCTS = 32  # to form H, for each of its entries


class Preconditioner(NamedTuple):
    places: Ints  # of its weights, ascending
    tau: float
    scale: Floats  # for each weight of the model; the matrix is for w / scale
    factor: "float32.Cholesky"

    def correction(self, x: Floats) -> Floats:
        """(the matrix - I) times each row of x, which has a column for each place."""
        largest = float(np.abs(x).max(initial=0)) or 1.0
        return self.factor.solve(x / largest).astype(np.float64) * largest - x


class Hessian(NamedTuple):
    """A root of H / tau, with a column for each place."""

    root: SparseRows
    places: Ints
    tau: float
    scale: Floats

    @classmethod
    def of(
        cls,
        root: SparseRows,
        scale: Floats,
        c2: float,
        size: int,
        exact: SparseRows | None = None,
        bold: Bools | None = None,
    ) -> "Hessian | None":
        """For at most `size` weights, where the Hessian is about root' root + exact' exact.

        The weights that `bold` marks get a larger scale where their own curvature is far below tau.
        """
        size = min(size, MOST_WEIGHTS)
        squares = _squares(root, scale)
        diagonal: Floats = np.zeros(len(scale))
        diagonal += np.bincount(root.ids, squares, len(scale))
        if exact is not None:
            diagonal += np.bincount(exact.ids, _squares(exact, scale), len(scale))
        if not 0 < diagonal.max(initial=0) < np.inf:
            return None
        ranked = np.sort(diagonal[diagonal > 0])
        largest_left = ranked[-size - 1] if len(ranked) > size else 0
        places = np.flatnonzero(diagonal > largest_left).astype(np.int64)
        tau = max(COUPLING * (largest_left + 2 * c2), diagonal.max() / STIFFEST)
        if bold is not None and len(root.ids):
            unseen = float(np.median(squares))  # the sample would miss a curvature under this
            boosts = np.sqrt(tau / (COUPLING * (diagonal + 2 * c2 + unseen))).clip(1)
            scale = np.where(bold, scale * boosts, scale)
        root = _at_places(root, places, scale, tau)
        sizes = np.diff(root.offsets)
        stride = 1 + int((sizes**2).sum()) // (2 * MOST_PRODUCTS * size**2)
        if stride > 1:
            root = root.select(np.repeat(np.arange(len(sizes)) % stride == 0, sizes))
            root = root._replace(values=_values(root) * np.sqrt(stride))
        return cls(root, places, tau, scale)

    def preconditioner(self, exact: SparseRows | None = None) -> Preconditioner | None:
        """None if not even float64 can factorise the matrix."""
        offsets, ids, values = self.root.offsets, self.root.ids, _values(self.root)
        if exact is not None:
            more = _at_places(exact, self.places, self.scale, self.tau)
            offsets = np.concatenate([offsets[:-1], offsets[-1] + more.offsets])
            ids, values = np.append(ids, more.ids), np.append(values, _values(more))
        for kernels in (float32, float64) if len(self.places) > MOST_IN_FLOAT64 else (float64,):
            factor = kernels.Cholesky(offsets, ids, values, len(self.places))
            if factor.sound:
                return Preconditioner(self.places, self.tau, self.scale, factor)
        return None


def _values(root: SparseRows) -> Floats:
    assert root.values is not None
    return root.values


def _squares(root: SparseRows, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return (_values(root) * scale[root.ids]) ** 2


def _at_places(root: SparseRows, places: Ints, scale: Floats, tau: float) -> SparseRows:
    columns = np.full(len(scale), -1, np.int32)
    columns[places] = np.arange(len(places))
    ids = columns[root.ids]
    root = root._replace(ids=ids).select(ids >= 0)
    return root._replace(values=_values(root) * (scale[places] / np.sqrt(tau))[root.ids])
