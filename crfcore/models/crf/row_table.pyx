"""A template's weights, with what is needed to turn them into the windows that windows.py describes."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free

from crfcore._kernels.row_sums cimport RowTerm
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

    cdef void add_gram(self, void* window, Py_ssize_t pattern, int32_t gram) noexcept nogil:
        cdef Py_ssize_t i, k, start
        cdef int32_t attribute
        for i in range(self.first_lines[pattern], self.first_lines[pattern + 1]):
            attribute = self.expander.attributes_of(self.lines[i].first)[gram]
            if attribute < 0:
                continue
            start = self.lines[i].second * self.row_size
            for k in range(self.offsets[attribute], self.offsets[attribute + 1]):
                if self.is_single:
                    (<float*>window)[start + self.labels[k]] += <float>self.weights[k]
                else:
                    (<double*>window)[start + self.labels[k]] += self.weights[k]
