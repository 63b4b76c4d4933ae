"""The CRF's loss as a sum over shards, which threads share out."""

from collections.abc import Callable
from itertools import pairwise
from threading import Lock

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints, partition
from crfcore._threads import Pool
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import kernels_for, pad
from crfcore.lattice.expectation import WeightedSteps
from crfcore.models.crf.curvature import joint_root, shard_roots
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.shard import Point, Shard
from crfcore.optimize.objective import MOST_IN_ROOT

SHARD_SCORES = 500_000  # about how many a shard has: its tables then stay near the core
SMALLEST_SHARD = 2000  # tokens
MAX_LANES = 16
LONGEST_IN_FLOAT32 = 10_000  # tokens; rounding builds up along a sequence
NOISE = 4e-9  # what float32 does to the loss, for each of many tokens
SCATTER = 7e-7  # and for a single one; this part cancels, unless few tokens have most of the weight


class Likelihood:
    """The loss over a dataset.

    Shards are dealt to lanes by the data alone, each lane adds its shards' gradients in order, and the lanes
    are added in order. So the result is the same on any number of threads.
    """

    def __init__(self, data: Dataset, layout: Layout, pool: Pool) -> None:
        rows, n_labels, has_edges = data.rows, layout.n_labels, len(layout.edge.labels) > 0
        n_tokens, lengths = int(rows.offsets[-1]), np.diff(rows.offsets)
        small = n_tokens < SMALLEST_SHARD
        dtype = np.float64 if small or has_edges or lengths.max() > LONGEST_IN_FLOAT32 else np.float32
        self.layout = layout
        self.pool = pool
        self.n_terms = n_tokens
        self.has_root = not has_edges and (rows.dense is None or rows.dense.shape[1] <= MOST_IN_ROOT)
        self.total_weight = data.total_weight
        squares = ((1 if data.weights is None else data.weights**2) * lengths).sum()
        self.noise = float(max(NOISE * self.total_weight, SCATTER * squares**0.5))

        width = kernels_for(dtype).padded(n_labels)
        n_scores = width * (1 + n_labels // 2 * has_edges) + 3 * len(data.dense_ids) * (
            rows.dense is not None
        )
        n_shards = 1 + n_tokens * n_scores // SHARD_SCORES
        # A lane costs a pass over the weights, which should be small beside its share of the work.
        work = len(rows.sparse.ids) + n_tokens * (n_labels * width // 32 + len(data.dense_ids) // 4)
        most = min(
            MAX_LANES,
            n_tokens // SMALLEST_SHARD,
            max(2, work // (2 * layout.size + 1)),
            max(2, 2 * n_shards - 1),
        )
        n_lanes = 1 << max(0, most.bit_length() - 1)
        parts = partition(rows.offsets, -(-n_shards // n_lanes) * n_lanes)
        parts = [(first, last) for first, last in parts if rows.offsets[first] < rows.offsets[last]]
        self.shards = pool.map(lambda part: Shard(data.slice(*part), layout, dtype), parts)
        self._starts = np.array([*(rows.offsets[first] for first, _ in parts), n_tokens])
        size = -(-len(self.shards) // n_lanes)
        self.lanes = [self.shards[first : first + size] for first in range(0, len(parts), size)]
        self.edge_places = layout.edge.padded_steps(n_labels, width)
        self.dense_places = None
        if rows.dense is not None:
            self.dense_places = layout.state.offsets[data.dense_ids, None] + np.arange(n_labels)
        self._allocate(dtype)

    def use_float64(self) -> None:
        for shard in self.shards:
            shard.set_dtype(np.float64)
        self._allocate(np.float64)

    def watch(self, tokens: Ints) -> None:
        """Change to float64, expect huge scores, and keep the `residuals` of these ascending tokens."""
        self.use_float64()
        for shard, (start, end) in zip(self.shards, pairwise(self._starts), strict=True):
            shard.watch(tokens[(start <= tokens) & (tokens < end)] - start)

    @property
    def residuals(self) -> Floats:
        return np.concatenate([shard.residuals for shard in self.shards])

    def _allocate(self, dtype: DTypeLike) -> None:
        self.dtype, self.kernels = dtype, kernels_for(dtype)
        self._total = self._zeros()
        self._spare_gradients: list[Floats] = []
        self._spare_tables: list[Floats] = []

    def _zeros(self) -> Floats:
        vector = self.kernels.empty(1, self.kernels.padded(self.layout.size))[0]
        vector.fill(0)
        return vector

    def _table(self) -> Floats:
        n_rows = max(shard.states.n_rows + shard.design.n_common for shard in self.shards)
        return self.kernels.empty(n_rows, self.shards[0].states.width)

    def _point(self, w: Floats) -> Point:
        state, edge, steps = self.layout.split(w)
        transitions = WeightedSteps(self.layout.n_labels, self.layout.transitions, steps)
        dense = None if self.dense_places is None else pad(state[self.dense_places], self.dtype)
        return Point(state, edge, self.edge_places, transitions, dense)

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        """The loss and its padded gradient, which the next call overwrites."""
        point = self._point(w)
        self._total.fill(0)
        finished: dict[int, Floats] = {}
        n_added, lock = 0, Lock()

        def run(lane: int) -> float:
            nonlocal n_added
            gradient = _take(self._spare_gradients, self._zeros) if lane else self._total
            with np.errstate(invalid="ignore", over="ignore"):  # the line search backs away from overflow
                loss = self._add_lane(self.lanes[lane], point, gradient)
            with lock:
                finished[lane] = gradient
                while n_added in finished:
                    if n_added:
                        self.kernels.drain(self._total, finished[n_added])
                        self._spare_gradients.append(finished[n_added])
                    n_added += 1
            return loss

        return sum(self.pool.map(run, range(len(self.lanes)))), self._total

    def hessian_root(self, w: Floats, effort: int = 1) -> SparseRows:
        """Only where `has_root`."""
        self._spare_gradients, self._spare_tables = [], []  # their memory serves for the sample
        point = self._point(w)
        return joint_root(
            self.shards,
            self.n_terms,
            effort,
            lambda shards, n: shard_roots(shards, point, self.dense_places, n, self.pool),
        )

    def _add_lane(self, shards: list[Shard], point: Point, gradient: Floats) -> float:
        table = _take(self._spare_tables, self._table)
        dense_gradient = None if point.dense is None else np.zeros_like(point.dense)
        loss = sum(shard.add_gradient(point, gradient, dense_gradient, table) for shard in shards)
        if self.dense_places is not None and dense_gradient is not None:
            np.add.at(gradient, self.dense_places, dense_gradient[:, : self.layout.n_labels])
        self._spare_tables.append(table)
        return loss


def _take(spares: list[Floats], make: Callable[[], Floats]) -> Floats:
    try:
        return spares.pop()
    except IndexError:
        return make()
