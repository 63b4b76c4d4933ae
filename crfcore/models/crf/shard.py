"""The CRF's negative log-likelihood and its gradient on one shard of sequences.

    loss = sum over sequences of weight * (log Z - the score of the gold path)
    gradient = expected feature values - their values on the gold path

With partial labels, the gold path gives way to all the paths that agree with the labels.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints, followers, tally
from crfcore.lattice.batch import Batch, kernels_for, prepare
from crfcore.lattice.expectation import Expectation, WeightedSteps
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.design import compile_design
from crfcore.models.crf.layout import Frequencies, Layout
from crfcore.models.limits import check_steps

if TYPE_CHECKING:
    from crfcore._kernels.interface import DesignMatrix

KEPT_EDGE_ENTRIES = 256  # for each token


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
    def __init__(self, data: Dataset, layout: Layout, dtype: DTypeLike) -> None:
        rows, n_labels = data.rows, layout.n_labels
        self.layout = layout
        self.offsets = rows.offsets
        self.labels = data.targets.ids
        self.weights = data.weights
        self.token_weights = None if data.weights is None else np.repeat(data.weights, np.diff(rows.offsets))
        sparse = rows.sparse.simplified()
        self.design = Design(*compile_design(*sparse, *layout.state, kernels_for(dtype).padded(n_labels)))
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
            later = followers(rows.offsets)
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
        scores = self.score(point, table)
        likeliest = None if self.watched is None else scores[self.watched, : self.layout.n_labels].argmax(1)
        if self.expectation is not None:
            gold = self.kernels.gold_score(scores, self.labels, self.token_weights)
            log_z, counts, gold_step_scores = self.expectation(scores, point.transitions)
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
        design = Design(*compile_design(*self._edge_rows, self.layout.edge.offsets, places, size))
        edges: DesignMatrix = self.kernels.DesignMatrix(design)
        if len(design.cells) <= KEPT_EDGE_ENTRIES * len(self.labels):
            self._edges = edges
        return edges
