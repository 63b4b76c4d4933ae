"""A template's weights as 16-bit integers, where training has left them on a grid."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Floats, Ints, offsets_of
from crfcore.features.grams import Grams
from crfcore.lattice.batch import Batch, kernels_for, pad, prepare
from crfcore.models.crf.gram_weights import spread_on_grid
from crfcore.models.crf.layout import Layout
from crfcore.models.limits import MAX_SCORES

if TYPE_CHECKING:
    from crfcore._kernels.interface import GridTable
    from crfcore.models.crf.text_decoder import Path

GRID = 2**-8
MOST_CELLS = 2**25  # or 16 for each weight: beyond that, rows are so empty that a sparse table is better
SPARE = 64  # numbers after the last row, since a vector can reach past it


class GridWeights(NamedTuple):
    """A row of multiples of GRID for each gram and line of its pattern, as _kernels/grid.pyx takes them."""

    grams: Grams
    rows: Ints
    lines: Ints
    n_states: int
    largest: float  # of the rows' numbers, in magnitude

    @classmethod
    def of(cls, grams: Grams, layout: Layout, weights: Floats) -> Self | None:
        """None where the weights are not on the grid, or would take too much room."""
        row_size = layout.n_labels
        # Lines that differ only in their prefix share their rows.
        places, merged = np.unique(grams.places() @ [grams.lead + 1, 1], return_inverse=True)
        patterns, lags = np.divmod(places, grams.lead + 1)
        strides = np.bincount(patterns) * row_size
        firsts = grams.firsts()
        starts = offsets_of(np.diff(firsts) * strides)
        if starts[-1] > max(MOST_CELLS, 16 * len(weights)) or not len(places):
            return None
        ranks = np.arange(len(places)) - np.searchsorted(patterns, patterns)
        origins = (starts[:-1] - firsts[:-1] * strides)[patterns] + ranks * row_size
        ids, lines, numbers, _ = grams.links()
        row_starts = origins[merged][lines] + strides[patterns][merged][lines] * numbers
        spread = spread_on_grid(ids, row_starts, starts[-1] + SPARE, *layout.state, weights, GRID)
        if spread is None:
            return None
        rows, largest = spread
        table = np.column_stack([patterns - lags * grams.n_patterns, origins, strides[patterns]])
        return cls(grams, rows, table.astype(np.int64), row_size, largest)

    def table(self, dtype: DTypeLike) -> "GridTable":
        n_patterns, lead = self.grams.n_patterns, self.grams.lead
        at_once = int(32767 // max(self.largest, 1))
        table = kernels_for(dtype).GridTable
        return table(self.rows, self.lines, at_once, n_patterns, lead, self.n_states, GRID)

    def paths(self, bare: Batch) -> list["Path"]:
        """How to find best paths under a model's bare lattice. float32 is exact up to 2^24 units."""
        matrix = bare.transitions.matrices[0]
        steps = np.concatenate([matrix, bare.scores]) / GRID
        steps = steps[steps > -np.inf]
        limits: dict[type, int] = {}
        if self.n_states > 4 and (steps == np.rint(steps)).all():
            largest_step = np.abs(steps).max(initial=1)
            limits[np.float32] = int(2**24 // (self.largest * len(self.lines) + largest_step)) - 2
        limits[np.float64] = MAX_SCORES // self.n_states
        return [
            (limit, self.table(dtype).best_path, prepare(matrix, dtype), pad(bare.scores, dtype).tobytes())
            for dtype, limit in limits.items()
        ]
