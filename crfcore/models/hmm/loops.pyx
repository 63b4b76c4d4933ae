"""The HMM's loops over tokens that NumPy has no quick form of. They trust their callers for index ranges."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def sum_rows(const double[:, ::1] rows, const int32_t[::1] groups, Py_ssize_t n_groups):
    """sums[g] = the sum of the rows t with groups[t] = g."""
    cdef Py_ssize_t t, j, width = rows.shape[1]
    cdef double[:, ::1] sums = np.zeros((n_groups, width))
    cdef const double* row
    cdef double* total
    with nogil:
        for t in range(groups.shape[0]):
            row, total = &rows[t, 0], &sums[groups[t], 0]
            for j in range(width):
                total[j] += row[j]
    return sums.base


cdef inline int32_t pick(const double* cumulative, Py_ssize_t n, double uniform) noexcept nogil:
    # The first outcome whose cumulative probability is over `uniform`.
    cdef Py_ssize_t middle, low = 0, high = n - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] > uniform:
            high = middle
        else:
            low = middle + 1
    return low


def walk(
    const double[::1] start, const double[:, ::1] transitions, const double[:, ::1] emissions,
    const int64_t[::1] offsets, const double[:, ::1] uniforms,
):
    """Each token's state and symbol, from cumulative probabilities and two uniform numbers a token."""
    cdef int32_t[::1] states = np.empty(uniforms.shape[0], np.int32)
    cdef int32_t[::1] symbols = np.empty(uniforms.shape[0], np.int32)
    cdef const double* row
    cdef Py_ssize_t s, t
    with nogil:
        for s in range(offsets.shape[0] - 1):
            row = &start[0]
            for t in range(offsets[s], offsets[s + 1]):
                states[t] = pick(row, start.shape[0], uniforms[t, 0])
                symbols[t] = pick(&emissions[states[t], 0], emissions.shape[1], uniforms[t, 1])
                row = &transitions[states[t], 0]
    return states.base, symbols.base
