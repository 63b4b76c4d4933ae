"""The CRF's negative log-likelihood and its gradient, as a sum over shards of sequences.

    loss = sum over sequences of weight * (log Z - the score of the gold path)
    gradient = expected feature values - their values on the gold path

With partial labels, the gold path gives way to all the paths that agree with the labels.
"""

from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, followers, partition
from crfcore._threads import Pool
from crfcore.features.rows import Rows
from crfcore.lattice.batch import Batch, kernels_for, pad, prepare
from crfcore.models.crf.design import compile_design
from crfcore.models.crf.parameters import Layout
from crfcore.models.labels import Targets
from crfcore.models.limits import check_steps

if TYPE_CHECKING:
    from crfcore._kernels.interface import Transitions

SHARD_SCORES = 500_000  # about how many a shard has: its tables then stay near the core
SMALLEST_SHARD = 2000  # tokens
MAX_LANES = 16
KEPT_EDGE_ENTRIES = 256  # for each token
LONGEST_IN_FLOAT32 = 10_000  # tokens; rounding builds up along a sequence
NOISE = 4e-9  # what float32 does to the loss, for each token


class Dataset(NamedTuple):
    rows: Rows
    targets: Targets
    weights: Floats | None  # by sequence
    dense_ids: Ints  # the attribute of each dense column

    def slice(self, first: int, last: int) -> "Dataset":
        targets = self.targets.slice(int(self.rows.offsets[first]), int(self.rows.offsets[last]))
        weights = None if self.weights is None else self.weights[first:last]
        return Dataset(self.rows.slice(first, last), targets, weights, self.dense_ids)


class Point(NamedTuple):
    """A weight vector, in the forms that all shards read."""

    state: Floats
    edge: Floats
    edge_places: Ints  # of those weights in a padded transition matrix
    transitions: "Transitions"
    rounded_transitions: Floats
    dense: Floats | None  # (D, padded labels)


class Design(NamedTuple):
    """The lists that the kernels' DesignMatrix runs; its source explains them."""

    width: int
    n_common: int
    n_common_entries: int  # these come first
    indices: Ints
    cells: Ints
    tokens: Ints  # in the order of visit
    n_uses: Ints  # in that order too
    uses: Ints
    entry_values: Floats | None
    use_values: Floats | None

    def with_width(self, width: int) -> "Design":
        if width == self.width:
            return self
        return self._replace(width=width, cells=self.cells // self.width * width + self.cells % self.width)


class Shard:
    def __init__(self, data: Dataset, layout: Layout, dtype: Any) -> None:
        rows, n_labels, width = data.rows, layout.n_labels, kernels_for(dtype).padded(layout.n_labels)
        self.offsets, self.labels, self.weights, self.layout = (
            rows.offsets,
            data.targets.ids,
            data.weights,
            layout,
        )
        self.token_weights = None if data.weights is None else np.repeat(data.weights, np.diff(rows.offsets))
        sparse = rows.sparse.simplified()
        self._design, self._dense = Design(*compile_design(*sparse, *layout.state, width)), rows.dense
        self.set_dtype(dtype)

        self._edges = self.kinds = None
        if len(layout.edge.labels):  # always float64
            has_weights = layout.edge.offsets[sparse.ids + 1] > layout.edge.offsets[sparse.ids]
            distinct, self.kinds = sparse.select(has_weights).distinct()
            check_steps(len(distinct.offsets) - 1, n_labels, rows.offsets)
            self._edge_rows = distinct

        self.allowed = data.targets.mask(n_labels) if data.targets.n_partial else None
        if self.allowed is None:
            later = followers(rows.offsets)
            kinds = 0 if self.kinds is None else self.kinds[later].astype(np.int64)
            steps = (kinds * n_labels + self.labels[later - 1]) * n_labels + self.labels[later]
            steps, inverse = np.unique(steps, return_inverse=True)
            self.gold_steps = steps // n_labels**2, steps // n_labels % n_labels, steps % n_labels
            self.gold_counts = np.bincount(
                inverse, None if self.token_weights is None else self.token_weights[later]
            )

    def set_dtype(self, dtype: Any) -> None:
        self.kernels = kernels_for(dtype)
        self._design = self._design.with_width(self.kernels.padded(self.layout.n_labels))
        self.states = self.kernels.DesignMatrix(self._design)
        self.dense = None if self._dense is None else self._dense.astype(dtype, copy=False)

    def edges(self, places: Ints) -> Any:
        """The design of the edge attributes. A large one is compiled anew in each pass, to bound memory."""
        if self._edges is not None:
            return self._edges
        size = self.layout.n_labels * self.states.width
        design = Design(*compile_design(*self._edge_rows, self.layout.edge.offsets, places, size))
        edges = self.kernels.DesignMatrix(design)
        if len(design.cells) <= KEPT_EDGE_ENTRIES * len(self.labels):
            self._edges = edges
        return edges

    def add_gradient(
        self, point: Point, gradient: Floats, dense_gradient: Floats | None, table: Floats
    ) -> float:
        """Add this shard's gradient, and return its loss. `table` takes the scores, then their gradient."""
        kernels, n_tokens, n_labels = self.kernels, len(self.labels), self.layout.n_labels
        state_gradient, edge_gradient, transition_gradient = self.layout.split(gradient)
        self.states.score(point.state, table)
        if self.dense is not None:
            kernels.multiply_add(table[:n_tokens], self.dense, point.dense)
        transitions, step_scores = point.transitions, point.rounded_transitions
        if self.kinds is not None:
            edges = self.edges(point.edge_places)
            edge_table = kernels.empty(edges.n_rows, edges.width)
            edges.score(point.edge, edge_table)
            step_scores = edge_table[: edges.n_tokens].reshape(edges.n_tokens, n_labels, -1)
            step_scores[..., :n_labels] += transitions.matrices
            transitions = prepare(step_scores[..., :n_labels], gradient.dtype)

        batch = Batch(table[:n_tokens], self.offsets, transitions, self.kinds)
        counts = batch.no_counts()
        if self.allowed is None:
            gold = kernels.gold_score(table, self.labels, self.token_weights)
            gold += (step_scores[self.gold_steps] * self.gold_counts).sum()
            counts[self.gold_steps] = -self.gold_counts
            log_z = batch.forward_backward(self.weights, table, counts)
            kernels.subtract_gold(table, self.labels, self.token_weights)
        else:
            agreeing = batch.restricted(self.allowed)
            gold, log_z = 0, -agreeing.forward_backward(self.weights, agreeing.emissions, counts)
            np.negative(counts, out=counts)
            log_z += batch.forward_backward(self.weights, table, counts)
            table[:n_tokens] -= agreeing.emissions

        self.states.add_gradient(table, state_gradient)
        if self.dense is not None:
            kernels.multiply_add(dense_gradient, self.dense.T, table[:n_tokens])
        if self.kinds is not None:
            step_scores[:] = counts
            edges.add_gradient(edge_table, edge_gradient)
        transition_gradient += counts[..., :n_labels].sum(0).reshape(-1)[self.layout.transitions]
        return float((log_z if self.weights is None else log_z * self.weights).sum() - gold)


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
        self.layout, self.pool = layout, pool
        self.noise = NOISE * float(n_tokens if data.weights is None else (data.weights * lengths).sum())

        width = kernels_for(dtype).padded(n_labels)
        n_shards = 1 + n_tokens * width * (1 + n_labels // 2 * has_edges) // SHARD_SCORES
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
        size = -(-len(self.shards) // n_lanes)
        self.lanes = [self.shards[first : first + size] for first in range(0, len(self.shards), size)]
        self.edge_places = layout.edge.padded_steps(n_labels, width)
        self.dense_places = None
        if rows.dense is not None:
            self.dense_places = layout.state.offsets[data.dense_ids, None] + np.arange(n_labels)
        self._allocate(dtype)

    def use_float64(self) -> None:
        for shard in self.shards:
            shard.set_dtype(np.float64)
        self._allocate(np.float64)

    def _allocate(self, dtype: Any) -> None:
        self.dtype, self.kernels = dtype, kernels_for(dtype)
        self._total = self._zeros()
        self._spare_gradients: list[Floats] = []
        self._spare_tables: list[Floats] = []

    def _zeros(self) -> Floats:
        vector = self.kernels.empty(1, self.kernels.padded(self.layout.size))[0]
        vector.fill(0)
        return vector

    def _table(self) -> Floats:
        n_rows = max(shard.states.n_rows for shard in self.shards)
        return self.kernels.empty(n_rows, self.shards[0].states.width)

    def __call__(self, w: Floats) -> tuple[float, Floats]:
        """The loss and its padded gradient, which the next call overwrites."""
        state, edge, _ = self.layout.split(w)
        transitions = prepare(self.layout.transition_matrix(w), self.dtype)
        dense = None if self.dense_places is None else pad(state[self.dense_places], self.dtype)
        point = Point(state, edge, self.edge_places, transitions, transitions.rounded_scores()[None], dense)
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
