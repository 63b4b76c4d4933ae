"""From sequences to a CRF's scores. A model chooses its scorer once."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from crfcore._arrays import Floats, spread
from crfcore._kernels import float64 as kernels
from crfcore.features.attributes import AttributeWalker
from crfcore.features.extractor import Extractor
from crfcore.features.knowledge.knowledge import Reading
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.lattice.batch import pad
from crfcore.models.base import Scores
from crfcore.models.crf import row_cache
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.row_table import RowTable
from crfcore.models.labels import Label
from crfcore.models.limits import check_steps

if TYPE_CHECKING:
    from crfcore._kernels.interface import Transitions, WeightTable

Packed = tuple[bytes, bytes, bytes]  # the sparse rows of one sequence: offsets, ids, and values or nothing

SHORT = 100  # tokens; decoding in one call holds the GIL
MOST_LABELS_BY_WINDOW = 256  # with more, dense rows are so empty that sparse ones are quicker
DENSE_STEP = 1024  # rows of a dense block that are converted to float64 at a time


class RowScorer:
    """Scores the rows of any extractor."""

    def __init__(self, extractor: Extractor, layout: Layout, weights: Floats) -> None:
        self.extractor = extractor
        self._layout = layout
        self._weights = weights
        self._width = kernels.padded(layout.n_labels)
        state_weights, self._edge_weights, _ = layout.split(weights)
        self._states = kernels.WeightTable(*layout.state, state_weights, self._width)
        self._idle_walkers: list[AttributeWalker] = []  # each thread takes one, with the memory that it has

    def score(self, sequences: list[Any], first: int) -> Scores:
        return self.score_rows(self.extractor.encode(sequences, first))

    def score_reading(self, reading: Reading) -> Scores:
        return self.score_rows(cast(TemplateExtractor, self.extractor).rows_of(reading))

    def score_rows(self, rows: Rows) -> Scores:
        emissions = self._states.score(*rows.sparse)
        if rows.dense is not None:
            _add_dense(emissions, rows.dense, self._dense_weights)
        if not len(self._edge_weights):
            return Scores(emissions, rows.offsets)
        n_labels, edge_offsets = self._layout.n_labels, self._layout.edge.offsets
        has_weights = edge_offsets[rows.sparse.ids + 1] > edge_offsets[rows.sparse.ids]
        distinct, kinds = rows.sparse.select(has_weights).distinct()
        check_steps(len(distinct.offsets) - 1, n_labels, rows.offsets)
        matrices = self._edges.score(*distinct).reshape(-1, n_labels, self._width)
        return Scores(emissions, rows.offsets, matrices[..., :n_labels], kinds)

    def decode_short(
        self, items: Any, transitions: "Transitions", labels: list[Label]
    ) -> tuple[list[Label], Packed] | None:
        """The best labels of a short list of feature dicts, with no arrays made, and its rows.

        None where it cannot tell; the general methods then do, or say what is wrong.
        """
        if type(items) is not list or len(items) > SHORT:
            return None
        try:
            walker = self._idle_walkers.pop()
        except IndexError:
            walker = AttributeWalker(self.extractor.names, False)
        rows = walker.packed(items)
        self._idle_walkers.append(walker)
        if rows is None:
            return None
        offsets, ids, values = rows
        best = kernels.label_sentence(self._states, transitions, labels, offsets, ids, values)
        return None if best is None else (best, rows)

    def score_packed(self, rows: Packed) -> Scores:
        offsets, ids, values = rows
        row_offsets = np.frombuffer(offsets, np.int64)
        sparse = SparseRows(
            row_offsets, np.frombuffer(ids, np.int32), np.frombuffer(values) if values else None
        )
        return self.score_rows(Rows(np.array([0, len(row_offsets) - 1], np.int64), sparse))

    @cached_property
    def _edges(self) -> "WeightTable":
        edge, n_labels = self._layout.edge, self._layout.n_labels
        cells = edge.padded_steps(n_labels, self._width)
        return kernels.WeightTable(edge.offsets, cells, self._edge_weights, n_labels * self._width)

    @cached_property
    def _dense_weights(self) -> Floats:
        return _dense_weights(self.extractor, self._layout, self._weights)


class TemplateScorer:
    """Scores a template without edge attributes by window: one look-up serves many lines and tokens."""

    def __init__(self, extractor: TemplateExtractor, layout: Layout, weights: Floats) -> None:
        self._extractor = extractor
        self._dense_weights = _dense_weights(extractor, layout, weights)
        self.table = RowTable(extractor.expander, *layout.state, weights, layout.n_labels)

    def score(self, sequences: list[Any], first: int) -> Scores:
        return self.score_reading(self._extractor.read(sequences, first))

    def score_reading(self, reading: Reading) -> Scores:
        emissions = row_cache.emissions(self.table, reading.columns)
        if reading.dense is not None:
            _add_dense(emissions, reading.dense, self._dense_weights)
        return Scores(emissions, reading.columns.sequence_offsets())


def scorer_for(extractor: Extractor, layout: Layout, weights: Floats) -> RowScorer | TemplateScorer:
    has_windows = isinstance(extractor, TemplateExtractor) and layout.n_labels <= MOST_LABELS_BY_WINDOW
    if has_windows and not len(layout.edge.labels):
        scorer = TemplateScorer(cast(TemplateExtractor, extractor), layout, weights)
        if scorer.table.largest < np.inf:  # else the padding of a row of scores might not be finite
            return scorer
    return RowScorer(extractor, layout, weights)


def _dense_weights(extractor: Extractor, layout: Layout, weights: Floats) -> Floats:
    """A padded row for each dense column."""
    ids, offsets = extractor.dense_ids, layout.state.offsets
    columns = np.flatnonzero(ids >= 0)
    sizes = offsets[ids[columns] + 1] - offsets[ids[columns]]
    places = spread(offsets[ids[columns]], sizes)
    matrix = np.zeros((len(ids), layout.n_labels))
    matrix[np.repeat(columns, sizes), layout.state.labels[places]] = weights[places]
    return pad(matrix)


def _add_dense(emissions: Floats, dense: Floats, weights: Floats) -> None:
    for start in range(0, len(dense), DENSE_STEP):
        part = slice(start, start + DENSE_STEP)
        kernels.multiply_add(emissions[part], dense[part].astype(np.float64, copy=False), weights)
