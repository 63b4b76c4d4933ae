"""A template's weights by gram, so that one lookup scores all the tokens whose lines read that gram."""

from libc.stdint cimport int32_t, int64_t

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
