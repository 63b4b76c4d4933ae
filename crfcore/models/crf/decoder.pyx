"""Best paths under a template's weights, with no array of scores in between."""

cimport cython

from crfcore.features.columns cimport Columns
from crfcore.models.crf.row_cache cimport RowCache, borrow, give_back
from crfcore.models.crf.row_table cimport RowTable
from crfcore.models.results cimport label_lists

import numpy as np

from crfcore._kernels import float32, float64
from crfcore.lattice.batch import pad, prepare
from crfcore.models.crf.row_table import GRID

FEW_LABELS = 4  # for which float64 is as quick


@cython.final
cdef class Decoder:
    """`bare` is the model's bare lattice. Where all is on the grid, float32 finds the same paths sooner."""

    def __init__(self, RowTable table not None, bare):
        self.table, self.bare = table, bare
        self.double_paths = float64.RowLattice(bare.transitions, bare.emissions).best_paths
        matrix = bare.transitions.matrices[0]
        steps = np.concatenate([matrix, bare.scores]) / GRID
        steps = steps[steps > -np.inf]
        self.longest_single = -1
        if table.is_single and table.n_labels > FEW_LABELS and (steps == np.rint(steps)).all():
            single = float32.RowLattice(prepare(matrix, np.float32), pad(bare.scores, np.float32))
            self.single_paths = single.best_paths
            self.longest_single = int(2**24 // (table.largest / GRID + np.abs(steps).max(initial=1))) - 2

    cdef bint find_paths(self, RowCache cache) except -1:
        # For what the cache has read. Returns whether each sequence has a best path.
        cdef Py_ssize_t s, longest = 0
        for s in range(cache.sums.n_sequences):
            longest = max(longest, cache.sums.offsets[s + 1] - cache.sums.offsets[s])
        return (self.single_paths if longest <= self.longest_single else self.double_paths)(cache.capsule)

    def labels(self, Columns columns not None, list names not None):
        """The names of the best states, in a list for each sequence; None if a sequence has no path."""
        cdef RowCache cache = borrow(self.table)
        cache.read(columns)
        if not self.find_paths(cache):
            return None
        rows = label_lists(names, cache.sums.path, cache.sums.offsets, cache.sums.n_sequences)
        give_back(self.table, cache)
        return rows
