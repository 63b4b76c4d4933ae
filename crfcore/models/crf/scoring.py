"""From sequences to a CRF's scores. A model chooses its scorer once."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crfcore._arrays import Floats
from crfcore._kernels import float64 as kernels
from crfcore.features.attributes import AttributeWalker
from crfcore.features.extractor import Extractor
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.base import Scores
from crfcore.models.crf.gram_weights import gather_by_gram
from crfcore.models.crf.parameters import Layout
from crfcore.models.labels import Label
from crfcore.models.limits import check_steps

if TYPE_CHECKING:
    from crfcore._kernels.interface import Transitions, WeightTable

SHORT = 100  # tokens; decoding in one call holds the GIL


class RowScorer:
    """Scores the rows of any extractor."""

    def __init__(self, extractor: Extractor, layout: Layout, weights: Floats) -> None:
        self.extractor = extractor
        self._layout = layout
        self._width = kernels.padded(layout.n_labels)
        state_weights, self._edge_weights, _ = layout.split(weights)
        self._states = kernels.WeightTable(*layout.state, state_weights, self._width)

    def score(self, sequences: list[Any], first: int) -> Scores:
        return self.score_rows(self.extractor.encode(sequences, first))

    def score_rows(self, rows: Rows) -> Scores:
        emissions = self._states.score(*rows.sparse)
        if rows.dense is not None:
            kernels.multiply_add(emissions, rows.dense, self._dense_weights)
        if not len(self._edge_weights):
            return Scores(emissions, rows.offsets)
        n_labels, edge_offsets = self._layout.n_labels, self._layout.edge.offsets
        has_weights = edge_offsets[rows.sparse.ids + 1] > edge_offsets[rows.sparse.ids]
        distinct, kinds = rows.sparse.select(has_weights).distinct()
        check_steps(len(distinct.offsets) - 1, n_labels, rows.offsets)
        matrices = self._edges.score(*distinct).reshape(-1, n_labels, self._width)
        return Scores(emissions, rows.offsets, matrices[..., :n_labels], kinds)

    def decode_short(
        self, items: list[Any], transitions: "Transitions", labels: list[Label]
    ) -> tuple[list[Label], Callable[[], Scores]] | None:
        """The best labels of a short list of feature dicts, with no arrays made, and a way to get its scores.

        None where it cannot tell; the general methods then do, or say what is wrong.
        """
        walker = AttributeWalker(self.extractor.names, False)
        try:
            walker.add(items)
        except (TypeError, ValueError):
            return None
        offsets, ids, values = walker.packed()
        best = kernels.label_sentence(self._states, transitions, labels, offsets, ids, values)
        if best is None or walker.vectors:
            return None

        def scores() -> Scores:
            row_offsets = np.frombuffer(offsets, np.int64)
            sparse = SparseRows(
                row_offsets, np.frombuffer(ids, np.int32), np.frombuffer(values) if values else None
            )
            return self.score_rows(Rows(np.array([0, len(row_offsets) - 1], np.int64), sparse))

        return best, scores

    @cached_property
    def _edges(self) -> "WeightTable":
        edge, n_labels = self._layout.edge, self._layout.n_labels
        cells = edge.padded_steps(n_labels, self._width)
        return kernels.WeightTable(edge.offsets, cells, self._edge_weights, n_labels * self._width)

    @cached_property
    def _dense_weights(self) -> Floats:
        ids = self.extractor.dense_ids
        offsets = np.append(0, np.cumsum(ids >= 0)).astype(np.int64)
        return self._states.score(offsets, ids[ids >= 0], None)


class GramScorer:
    """Scores a template without edge attributes by gram: one look-up serves a whole window of tokens."""

    def __init__(self, extractor: TemplateExtractor, layout: Layout, weights: Floats) -> None:
        self._input, self._grams = extractor.input, extractor.grams
        width, spans = kernels.padded(layout.n_labels), self._grams.spans()
        ids, _, numbers, lags = self._grams.links()
        gathered = gather_by_gram(ids, numbers, lags * width, len(spans), *layout.state, weights)
        self._table = kernels.WeightTable(*gathered, width, spans)

    def score(self, sequences: list[Any], first: int) -> Scores:
        columns = self._input.read(sequences, first)
        offsets = columns.sequence_offsets()
        found = self._grams.find(columns, False)
        return Scores(self._table.score_spans(offsets, self._grams.lead, found), offsets)


def scorer_for(extractor: Extractor, layout: Layout, weights: Floats) -> RowScorer | GramScorer:
    if isinstance(extractor, TemplateExtractor) and not len(layout.edge.labels):
        return GramScorer(extractor, layout, weights)
    return RowScorer(extractor, layout, weights)
