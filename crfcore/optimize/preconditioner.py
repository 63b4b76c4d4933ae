"""An initial inverse Hessian for L-BFGS that knows how the stiffest weights act on each other.

Frequent features overlap: a bias is the sum of all words, and a word the sum of its bigrams. The loss is
steep where such weights move together and nearly flat where they cancel, which no scale for each weight can
express. So for the weights with the most curvature, the initial inverse Hessian is the whole matrix

    (I + H / tau)^-1

where H is a sample of their Hessian, and tau is about the largest curvature among all the other weights.
"""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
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

    @classmethod
    def of(
        cls, root: SparseRows, scale: Floats, c2: float, size: int, exact: SparseRows | None = None
    ) -> "Preconditioner | None":
        """For at most `size` weights, where the Hessian is about root' root + exact' exact.

        The rows of `root` are a sample, which may be thinned.
        """
        n_sampled = len(root.offsets) - 1
        if exact is not None:
            offsets = np.concatenate([root.offsets[:-1], root.offsets[-1] + exact.offsets])
            root = SparseRows(offsets, np.append(root.ids, exact.ids), np.append(root.values, exact.values))
        size = min(size, MOST_WEIGHTS)
        values = root.values * scale[root.ids]
        with np.errstate(over="ignore"):
            diagonal = np.bincount(root.ids, values**2)
        if not 0 < diagonal.max(initial=0) < np.inf:
            return None
        ranked = np.sort(diagonal[diagonal > 0])
        largest_left = ranked[-size - 1] if len(ranked) > size else 0
        places = np.flatnonzero(diagonal > largest_left)
        tau = max(COUPLING * (largest_left + 2 * c2), diagonal.max() / STIFFEST)
        columns = np.full(len(scale), -1, np.int32)
        columns[places] = np.arange(len(places))
        ids = columns[root.ids]
        root = SparseRows(root.offsets, ids, values / np.sqrt(tau)).select(ids >= 0)
        sizes = np.diff(root.offsets)
        stride = 1 + int((sizes[:n_sampled] ** 2).sum()) // (2 * MOST_PRODUCTS * size**2)
        if stride > 1:
            factors = np.ones(len(sizes))
            factors[:n_sampled] = (np.arange(n_sampled) % stride == 0) * np.sqrt(stride)
            factors = np.repeat(factors, sizes)
            root = root._replace(values=root.values * factors).select(factors > 0)
        for kernels in (float32, float64) if len(places) > MOST_IN_FLOAT64 else (float64,):
            factor = kernels.Cholesky(root.offsets, root.ids, root.values, len(places))
            if factor.sound:
                return cls(places.astype(np.int64), tau, scale, factor)
        return None

    def correction(self, x: Floats) -> Floats:
        """(the matrix - I) times each row of x, which has a column for each place."""
        largest = float(np.abs(x).max(initial=0)) or 1.0
        return self.factor.solve(x / largest).astype(np.float64) * largest - x
