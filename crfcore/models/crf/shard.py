"""The CRF's negative log-likelihood and its gradient on one shard of sequences.

    loss = sum over sequences of weight * (log Z - the score of the gold path)
    gradient = expected feature values - their values on the gold path

With partial labels, the gold path gives way to all the paths that agree with the labels.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, followers, tally
from crfcore.lattice.batch import Batch, kernels_for, prepare
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.design import compile_design
from crfcore.models.crf.parameters import Layout
from crfcore.models.limits import check_steps

if TYPE_CHECKING:
    from crfcore._kernels.interface import SparseTransitions, Transitions

KEPT_EDGE_ENTRIES = 256  # for each token
SMALL_LATTICE = 2**22  # scores


class Point(NamedTuple):
    """A weight vector, in the forms that all shards read."""

    state: Floats
    edge: Floats
    edge_places: Ints  # of those weights in a padded transition matrix
    transitions: "Transitions"
    rounded_scores: Floats  # of those transitions
    sparse: "tuple[SparseTransitions, Floats] | None"  # the same two, where that kernel can take them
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
        self.offsets, self.labels, self.weights = rows.offsets, data.targets.ids, data.weights
        self.layout = layout
        self.token_weights = None if data.weights is None else np.repeat(data.weights, np.diff(rows.offsets))
        sparse = rows.sparse.simplified()
        self.design, self._dense = Design(*compile_design(*sparse, *layout.state, width)), rows.dense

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
            seen, self.gold_counts = tally(
                steps, None if self.token_weights is None else self.token_weights[later]
            )
            self.gold_steps = seen // n_labels**2, seen // n_labels % n_labels, seen % n_labels
        self.set_dtype(dtype)

    def set_dtype(self, dtype: Any) -> None:
        self.kernels = kernels_for(dtype)
        self.design = self.design.with_width(self.kernels.padded(self.layout.n_labels))
        with np.errstate(over="ignore"):  # the optimiser then changes to float64
            self.states = self.kernels.DesignMatrix(self.design)
            self.dense = None if self._dense is None else self._dense.astype(dtype, copy=False)
        self.order = self._order_for_sparse_kernel()

    def _order_for_sparse_kernel(self) -> Ints | None:
        """The sequences from the longest down; None where the general kernel is needed, or does better."""
        if self.kinds is not None or self.allowed is not None:
            return None
        lengths, width = np.diff(self.offsets), self.states.width
        n_rows = int(lengths.max()) * self.kernels.abreast  # of its lattice, however many lanes are idle
        if n_rows > 2 * len(self.labels) and n_rows * width > SMALL_LATTICE:
            return None
        order = np.argsort(-lengths, kind="stable").astype(np.int64, copy=False)
        n_padded = int(lengths[order[:: self.kernels.abreast]].sum()) * self.kernels.abreast
        sparse_cost = n_padded * (2.3 * len(self.layout.transitions) + 13 * width)  # measured, in products
        return order if sparse_cost < len(self.labels) * (self.layout.n_labels + 20) * width else None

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
        transitions, step_scores = point.transitions, point.rounded_scores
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
            counts[self.gold_steps] = -self.gold_counts
            if self.order is not None and point.sparse is not None:
                sparse, step_scores = point.sparse
                log_z = sparse.forward_backward(table, self.offsets, self.order, self.weights, counts)
            else:
                log_z = batch.forward_backward(self.weights, table, counts)
            gold += (step_scores[self.gold_steps] * self.gold_counts).sum()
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
