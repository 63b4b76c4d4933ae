"""A template's weights, with what is needed to turn them into the windows that windows.py describes."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free

from crfcore._kernels.row_sums cimport RowTerm
from crfcore._kernels.simd cimport prefetch
from crfcore.features.expansion cimport Expander

import numpy as np

from crfcore.models.crf.windows import Windows

GRID = 2**-8  # sums of weights that are its multiples are exact, even in float32


@cython.final
cdef class RowTable:
    """Attribute a has weights[offsets[a]:offsets[a + 1]] for the same slice of labels."""

    def __init__(self, Expander expander not None, offsets, labels, weights, Py_ssize_t n_labels):
        self.expander, self.grams = expander, expander.grams
        self.offsets, self.labels, self.weights = offsets, labels, weights
        self.n_labels = n_labels
        self.row_size = (n_labels + 3) // 4 * 4 if n_labels <= 4 else (n_labels + 7) // 8 * 8
        self.arrays, self.idle = [], []
        self.measure()

        plan = Windows(self.grams)
        self.n_slots, self.reach = plan.n_slots, plan.reach
        self.n_cells, self.n_joined, self.n_terms = len(plan.cells), len(plan.joined), len(plan.terms)
        self.widest = self.row_size * max(plan.sizes, default=0)
        self.terms = <const RowTerm*>self.kept(
            [(shift * plan.n_slots + slot, row * self.row_size) for (slot, shift), row in plan.terms.items()]
        )
        self.first_lines = <const int64_t*>self.kept(np.cumsum([0, *map(len, plan.lines)]))
        self.lines = <const Pair*>self.kept([pair for pairs in plan.lines for pair in pairs])
        self.windows = <Window*>calloc(self.n_cells + self.n_joined + 1, sizeof(Window))
        if self.windows == NULL:
            raise MemoryError
        windows = plan.cells + [(slot, pattern, [], parts) for slot, pattern, parts in plan.joined]
        for number, (slot, source, patterns, parts) in enumerate(windows):
            self.windows[<Py_ssize_t>number] = Window(
                slot=slot, size=plan.sizes[slot] * self.row_size, source=source,
                patterns=<const int64_t*>self.kept(patterns), n_patterns=len(patterns),
                parts=<const Pair*>self.kept(parts), n_parts=len(parts),
            )

    def __dealloc__(self):
        free(self.windows)

    cdef const void* kept(self, numbers) except NULL:
        cdef const int64_t[::1] array = np.append(np.array(numbers, np.int64), 0)
        self.arrays.append(array)
        return &array[0]

    cdef void measure(self) noexcept:
        cdef Py_ssize_t k
        cdef double size, largest = 0, scale = 1 / GRID
        cdef bint on_grid = True
        for k in range(self.labels.shape[0]):
            size = fabs(self.weights[k]) * scale
            largest = max(largest, size) if size < INFINITY else INFINITY
            on_grid &= size == <int32_t>min(size, 1 << 24) if size < INFINITY else False
        self.largest = largest / scale * self.grams.n_lines
        self.is_single = on_grid and self.largest * scale < 1 << 24

    cdef void add_grams(
        self, void* rows, const int32_t* places, Py_ssize_t pattern, const int32_t* grams, Py_ssize_t n
    ) noexcept nogil:
        # Adds the weights of up to BURST grams to the windows at these places; -1 is no gram. It goes in
        # stages, so that the cache misses of each overlap.
        cdef int32_t[BURST] attributes, starts
        cdef const int32_t* of_line
        cdef const int64_t* offsets = &self.offsets[0]
        cdef const int32_t* labels = &self.labels[0]
        cdef const double* weights = &self.weights[0]
        cdef Py_ssize_t line, i, k, n_known
        for line in range(self.first_lines[pattern], self.first_lines[pattern + 1]):
            of_line = self.expander.attributes_of(self.lines[line].first)
            n_known = 0
            for i in range(n):
                attributes[n_known] = of_line[grams[i]]
                starts[n_known] = places[i] + self.lines[line].second * self.row_size
                n_known += attributes[n_known] >= 0
            for i in range(n_known):
                prefetch(labels + offsets[attributes[i]])
                prefetch(weights + offsets[attributes[i]])
            for i in range(n_known):
                for k in range(offsets[attributes[i]], offsets[attributes[i] + 1]):
                    if self.is_single:
                        (<float*>rows)[starts[i] + labels[k]] += <float>weights[k]
                    else:
                        (<double*>rows)[starts[i] + labels[k]] += weights[k]
