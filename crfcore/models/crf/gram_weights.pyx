"""A template's weights by gram, so that one lookup scores all the tokens whose lines read that gram."""

from libc.stdint cimport int16_t, int32_t, int64_t

import numpy as np


def gather_by_gram(
    const int32_t[:] attributes, const int32_t[::1] grams, const int32_t[::1] first_cells, Py_ssize_t n_grams,
    const int64_t[::1] offsets, const int32_t[::1] labels, const double[::1] weights,
):
    """(offsets, cells, weights) by gram, as a WeightTable takes them, from the same by attribute.

    grams[k] gets the weights of attributes[k], with first_cells[k] added to their labels.
    """
    cdef int64_t[::1] ends = np.zeros(n_grams + 2, np.int64)
    cdef Py_ssize_t k, index, n
    for k in range(grams.shape[0]):
        ends[grams[k] + 2] += offsets[attributes[k] + 1] - offsets[attributes[k]]
    np.cumsum(ends.base, out=ends.base)
    cdef int32_t[::1] cells = np.empty(ends[n_grams + 1], np.int32)
    cdef double[::1] gathered = np.empty(cells.shape[0])
    for k in range(grams.shape[0]):  # ends[g + 1] moves from the start of gram g to its end
        for index in range(offsets[attributes[k]], offsets[attributes[k] + 1]):
            n = ends[grams[k] + 1]
            cells[n], gathered[n] = first_cells[k] + labels[index], weights[index]
            ends[grams[k] + 1] += 1
    return ends.base[:n_grams + 1], cells.base, gathered.base


def spread_on_grid(
    const int32_t[:] attributes, const int64_t[::1] starts, Py_ssize_t size, const int64_t[::1] offsets,
    const int32_t[::1] labels, const double[::1] weights, double unit,
):
    """`size` int16 numbers of units, where the row of attributes[k] is added from starts[k] on.

    Also the largest of them in magnitude. None if one is not a whole number, or does not fit.
    """
    cdef int16_t[::1] rows = np.zeros(size, np.int16)
    cdef Py_ssize_t k, index, cell
    cdef double total, largest = 0, scale = 1 / unit
    for k in range(starts.shape[0]):
        for index in range(offsets[attributes[k]], offsets[attributes[k] + 1]):
            cell = starts[k] + labels[index]
            total = rows[cell] + weights[index] * scale
            if not -32768 < total < 32768 or weights[index] * scale != <int32_t>total - rows[cell]:
                return None
            rows[cell] = <int16_t>total
            largest = max(largest, total, -total)
    return rows.base, largest
