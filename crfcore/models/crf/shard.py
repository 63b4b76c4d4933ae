"""The CRF's negative log-likelihood and its gradient on one shard of sequences.

    loss = sum over sequences of weight * (log Z - the score of the gold path)
    gradient = expected feature values - their values on the gold path

With partial labels, the gold path gives way to all the paths that agree with the labels.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints, followers, offsets_of, spread, tally
from crfcore.features.rows import SparseRows
from crfcore.lattice.batch import Batch, kernels_for, prepare
from crfcore.lattice.expectation import Expectation, WeightedSteps
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.design import compile_design
from crfcore.models.crf.layout import Frequencies, Layout, Pairs
from crfcore.models.limits import check_steps

if TYPE_CHECKING:
    from crfcore._kernels.interface import DesignMatrix

KEPT_EDGE_ENTRIES = 256  # for each token
WINDOW = 512  # tokens, where the sequences do not set it


class Point(NamedTuple):
    """A weight vector, in the forms that all shards read."""

    state: Floats
    edge: Floats
    edge_places: Ints  # of those weights in a padded transition matrix
    transitions: WeightedSteps
    dense: Floats | None  # (D, padded labels)


class Design(NamedTuple):
    """The lists that the kernels' DesignMatrix runs; its source explains them."""

    width: int
    n_common: int
    windows: Ints  # each one's first token, use and entry; the entries of common rows come before all
    indices: Ints
    cells: Ints
    tokens: Ints  # in the order of visit
    n_uses: Ints  # in that order too
    uses: Ints
    entry_values: Floats | None
    use_values: Floats | None

    @classmethod
    def of(
        cls, rows: SparseRows, pairs: Pairs, width: int, tokens: Ints | slice, bounds: Ints | None = None
    ) -> "Design":
        """For all the rows, in the order of `tokens`. `bounds` divides them into windows."""
        starts, ends = rows.offsets[:-1][tokens], rows.offsets[1:][tokens]
        if bounds is None:
            bounds = np.append(np.arange(0, len(starts), WINDOW, dtype=np.int64), len(starts))
        return cls(*compile_design(starts, ends, rows.ids, rows.values, bounds, *pairs, width))

    def with_width(self, width: int) -> "Design":
        if width == self.width:
            return self
        return self._replace(width=width, cells=self.cells // self.width * width + self.cells % self.width)


class Shard:
    """Where one kernel can do all the work, the sequences are sorted for it, longest first."""

    def __init__(self, data: Dataset, layout: Layout, dtype: DTypeLike) -> None:
        rows, n_labels, kernels = data.rows, layout.n_labels, kernels_for(dtype)
        self.layout = layout
        self.offsets = rows.offsets
        self.weights = data.weights
        self.is_sorted = rows.dense is None and not len(layout.edge.labels) and not data.targets.n_partial
        self._tokens: Ints | slice = slice(None)  # those of `data`, in the order that they have here
        bounds = None
        if self.is_sorted:
            lengths = np.diff(rows.offsets)
            order = np.argsort(-lengths, kind="stable")
            self.offsets = offsets_of(lengths[order])
            self.weights = None if data.weights is None else data.weights[order]
            self._tokens = spread(rows.offsets[order], lengths[order]).astype(np.int32)
            bounds = np.append(self.offsets[: -1 : kernels.window_sequences], self.offsets[-1])
        self.labels = data.targets.ids[self._tokens]
        self.token_weights = None if self.weights is None else np.repeat(self.weights, np.diff(self.offsets))
        sparse = rows.sparse.simplified()
        self.design = Design.of(sparse, layout.state, kernels.padded(n_labels), self._tokens, bounds)
        self._dense = rows.dense
        self.watched: Ints | None = None  # tokens with outliers; unless it is None, scores may be huge
        self.residuals: Floats = np.zeros((0, n_labels))  # the latest gradient by their scores

        self._edges: DesignMatrix | None = None
        self.kinds = None
        if len(layout.edge.labels):  # always float64
            has_weights = layout.edge.offsets[sparse.ids + 1] > layout.edge.offsets[sparse.ids]
            self._edge_rows, self.kinds = sparse.select(has_weights).distinct()
            check_steps(len(self._edge_rows.offsets) - 1, n_labels, rows.offsets)

        self.allowed = data.targets.mask(n_labels) if data.targets.n_partial else None
        if self.allowed is None:
            later = followers(self.offsets)
            kinds = 0 if self.kinds is None else self.kinds[later].astype(np.int64)
            steps = (kinds * n_labels + self.labels[later - 1]) * n_labels + self.labels[later]
            step_weights = None if self.token_weights is None else self.token_weights[later]
            self.gold_steps, self.gold_counts = tally(steps, step_weights)
        self.set_dtype(dtype)

    def set_dtype(self, dtype: DTypeLike) -> None:
        layout = self.layout
        self.kernels = kernels_for(dtype)
        self.design = self.design.with_width(self.kernels.padded(layout.n_labels))
        self.dense = self._dense
        with np.errstate(over="ignore"):  # the optimiser then changes to float64
            self.states = self.kernels.DesignMatrix(self.design)
            if self._dense is not None and dtype == np.float32:  # a float32 block is widened in each pass
                self.dense = self._dense.astype(dtype, copy=False)
        self.expectation = None
        if self.kinds is None and self.allowed is None:
            self.expectation = Expectation(
                self.offsets, self.weights, layout.n_labels, layout.transitions, self.gold_steps, dtype
            )
            self._weighted_gold_counts = Frequencies(self.gold_steps, self.gold_counts).at(layout.transitions)

    def watch(self, tokens: Ints) -> None:
        """Expect huge scores, and keep the `residuals` of these tokens of the data."""
        self.watched = tokens if isinstance(self._tokens, slice) else np.argsort(self._tokens)[tokens]
        self.residuals = np.zeros((len(tokens), self.layout.n_labels))

    def score(self, point: Point, table: Floats) -> Floats:
        """The tokens' scores, which are the first rows of `table`."""
        scores = table[: len(self.labels)]
        self.states.score(point.state, table)
        if self.dense is not None:
            self.kernels.multiply_add(scores, self.dense.astype(table.dtype, copy=False), point.dense)
        if self.watched is not None:  # each row loses its top score, so that huge ones round no sum
            top = self.labels if self.allowed is None else scores[:, : self.layout.n_labels].argmax(1)
            scores -= scores[np.arange(len(scores)), top, None]
        return scores

    def add_gradient(
        self, point: Point, gradient: Floats, dense_gradient: Floats | None, table: Floats
    ) -> float:
        """Add this shard's gradient, and return its loss. `table` takes the scores, then their gradient."""
        state_gradient, edge_gradient, transition_gradient = self.layout.split(gradient)
        expectation = self.expectation
        if (
            expectation
            and self.is_sorted
            and self.watched is None
            and expectation.is_sparse(point.transitions)
        ):
            return self._add_by_window(expectation, point, state_gradient, transition_gradient, table)
        scores = self.score(point, table)
        likeliest = None if self.watched is None else scores[self.watched, : self.layout.n_labels].argmax(1)
        if expectation is not None:
            gold = self.kernels.gold_score(scores, self.labels, self.token_weights)
            log_z, counts, gold_step_scores = expectation(scores, point.transitions)
            self.kernels.subtract_gold(scores, self.labels, self.token_weights)
            loss = self._total(log_z) - gold - float((gold_step_scores * self.gold_counts).sum())
            transition_gradient += counts - self._weighted_gold_counts
        else:
            if self.kinds is None:
                loss, counts = self._differentiate(Batch(scores, self.offsets, point.transitions.general))
            else:
                loss, counts = self._differentiate_with_edges(scores, point, edge_gradient)
            steps = counts[..., : self.layout.n_labels].sum(0).reshape(-1)
            transition_gradient += steps[self.layout.transitions]

        if likeliest is not None:  # an outlier would magnify the rounding of a probability near 1
            scores[self.watched, likeliest] = 0
            scores[self.watched, likeliest] = -scores[self.watched, : self.layout.n_labels].sum(1)
            self.residuals = scores[self.watched, : self.layout.n_labels]
        self.states.add_gradient(table, state_gradient)
        if self.dense is not None:
            self.kernels.multiply_add(dense_gradient, self.dense.astype(table.dtype, copy=False).T, scores)
        return loss

    def _add_by_window(
        self, expectation: Expectation, point: Point, states: Floats, transitions: Floats, table: Floats
    ) -> float:
        """`add_gradient` in one call, given those two parts of the gradient."""
        counts = np.zeros(len(transitions))
        loss: float = self.kernels.add_window_gradients(
            self.states,
            point.transitions.sparse,
            point.state,
            table,
            self.offsets,
            expectation.order,
            self.labels,
            self.weights,
            self.token_weights,
            states,
            counts,
        )
        transitions += counts - self._weighted_gold_counts
        return loss - float((expectation.quoted_sparse(point.transitions) * self.gold_counts).sum())

    def _total(self, log_z: Floats) -> float:
        return float((log_z if self.weights is None else log_z * self.weights).sum())

    def _differentiate(self, batch: Batch) -> tuple[float, Floats]:
        """The loss, and its gradient by the transitions. That by the emissions replaces them."""
        scores, counts = batch.emissions, batch.no_counts()
        if self.allowed is None:
            steps = np.unravel_index(self.gold_steps, batch.transitions.matrices.shape)
            gold = self.kernels.gold_score(scores, self.labels, self.token_weights)
            gold += float((batch.transitions.matrices[steps] * self.gold_counts).sum())
            counts[steps] = -self.gold_counts
            log_z = batch.forward_backward(self.weights, scores, counts)
            self.kernels.subtract_gold(scores, self.labels, self.token_weights)
            return self._total(log_z) - gold, counts
        agreeing = batch.restricted(self.allowed)
        agreeing_log_z = agreeing.forward_backward(self.weights, agreeing.emissions, counts)
        np.negative(counts, out=counts)
        log_z = batch.forward_backward(self.weights, scores, counts)
        scores -= agreeing.emissions
        return self._total(log_z - agreeing_log_z), counts

    def _differentiate_with_edges(
        self, scores: Floats, point: Point, gradient: Floats
    ) -> tuple[float, Floats]:
        """`_differentiate`, which also adds to the edge weights' `gradient`."""
        n_labels = self.layout.n_labels
        edges = self._edge_design(point.edge_places)
        table = self.kernels.empty(edges.n_rows, edges.width)
        edges.score(point.edge, table)
        matrices = table[: edges.n_tokens].reshape(edges.n_tokens, n_labels, -1)
        matrices[..., :n_labels] += point.transitions.general.matrices
        batch = Batch(scores, self.offsets, prepare(matrices[..., :n_labels]), self.kinds)
        loss, counts = self._differentiate(batch)
        matrices[:] = counts
        edges.add_gradient(table, gradient)
        return loss, counts

    def _edge_design(self, places: Ints) -> "DesignMatrix":
        """The design of the edge attributes. A large one is compiled anew in each pass, to bound memory."""
        if self._edges is not None:
            return self._edges
        size = self.layout.n_labels * self.states.width
        design = Design.of(self._edge_rows, Pairs(self.layout.edge.offsets, places), size, slice(None))
        edges: DesignMatrix = self.kernels.DesignMatrix(design)
        if len(design.cells) <= KEPT_EDGE_ENTRIES * len(self.labels):
            self._edges = edges
        return edges
