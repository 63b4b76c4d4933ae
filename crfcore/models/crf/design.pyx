"""Compiles sparse rows into the flat lists that the kernels' DesignMatrix runs."""

from libc.stdint cimport UINT16_MAX, int32_t, int64_t, uint16_t

import numpy as np

cdef enum:
    WINDOW = 512  # tokens; within a window they are visited by their number of uses, so branches predict


def compile_design(
    const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values,
    const int64_t[::1] weight_offsets, const int32_t[::1] labels, Py_ssize_t width,
):
    """The fields of a Design.

    Attribute a has the weights numbered weight_offsets[a] to weight_offsets[a + 1], each for the column that
    `labels` gives.
    """
    cdef Py_ssize_t n_tokens = offsets.shape[0] - 1, n_common = 0, n_uses = 0, t, k, a, n, count, size, index
    cdef Py_ssize_t[2] n_entries = [0, 0]  # of rare attributes, and of common ones
    cdef double row_cost = 1 + width / 20.0  # where an entry costs 1
    cdef int32_t[::1] row_of = np.zeros(weight_offsets.shape[0], np.int32)  # minus the count, if it is rare
    cdef int32_t[::1] uses_of = np.zeros(n_tokens, np.int32)
    cdef bint common, valued = values is not None
    with nogil:
        for k in range(ids.shape[0]):
            row_of[ids[k]] -= 1
        for t in range(n_tokens):
            for k in range(offsets[t], offsets[t + 1]):
                a = ids[k]
                count, size = -row_of[a], weight_offsets[a + 1] - weight_offsets[a]
                if count > 0:
                    common = count * size > size + (count + 2) * row_cost and n_common <= UINT16_MAX
                    n_entries[common] += size
                    if common:
                        row_of[a] = n_common
                        n_common += 1
                        n_uses += count
                uses_of[t] += row_of[a] >= 0
    if (n_tokens + n_common) * width >= 2**31:
        raise ValueError(
            f"a sequence is too long to train on: its tokens times the labels must be under {2**31}",
        )

    windows = np.arange(n_tokens) // WINDOW
    cdef int32_t[::1] tokens = np.lexsort((uses_of, windows)).astype(np.int32)
    cdef int32_t[::1] indices = np.empty(n_entries[0] + n_entries[1], np.int32)
    cdef int32_t[::1] cells = np.empty(indices.shape[0], np.int32)
    cdef uint16_t[::1] uses = np.empty(n_uses, np.uint16)
    cdef double[::1] entry_values = np.empty(indices.shape[0] * valued)
    cdef double[::1] use_values = np.empty(n_uses * valued)
    cdef Py_ssize_t[2] filled = [n_entries[1], 0]
    cdef Py_ssize_t row, n_listed = 0
    with nogil:
        for t in range(n_tokens):
            for k in range(offsets[t], offsets[t + 1]):
                a = ids[k]
                common = row_of[a] >= 0
                if common and row_of[a] != n_listed:
                    continue
                row = n_tokens + n_listed if common else t
                n_listed += common
                for index in range(weight_offsets[a], weight_offsets[a + 1]):
                    n = filled[common]
                    filled[common] += 1
                    indices[n], cells[n] = index, row * width + labels[index]
                    if valued:
                        entry_values[n] = 1 if common else values[k]
        n = 0
        for index in range(n_tokens):
            t = tokens[index]
            for k in range(offsets[t], offsets[t + 1]):
                if row_of[ids[k]] >= 0:
                    uses[n] = row_of[ids[k]]
                    if valued:
                        use_values[n] = values[k]
                    n += 1
    return (
        width, n_common, n_entries[1], indices.base, cells.base, tokens.base, uses_of.base[tokens.base],
        uses.base, entry_values.base if valued else None, use_values.base if valued else None,
    )
