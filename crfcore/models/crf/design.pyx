"""Compiles sparse rows into the flat lists that the kernels' DesignMatrix runs."""

from libc.stdint cimport UINT16_MAX, int32_t, int64_t, uint16_t
from libc.string cimport memset

import numpy as np

cdef enum:
    RARE = -1
    IDLE = -2  # an attribute with no weights
    COPIES = 4  # of the row of an attribute that most tokens have, or each would wait for the last one's sum
    MOST_USES = 63  # a window's tokens are visited by their number of uses, up to this, so branches predict


def compile_design(
    const int64_t[::1] starts, const int64_t[::1] ends, const int32_t[::1] ids, const double[::1] values,
    const int64_t[::1] bounds, const int64_t[::1] weight_offsets, const int32_t[::1] labels, Py_ssize_t width,
):
    """The fields of a Design.

    Token t has the entries starts[t] to ends[t], and each entry has a token. `bounds` divides the tokens into
    windows.

    Attribute a has the weights numbered weight_offsets[a] to weight_offsets[a + 1], each for the column that
    `labels` gives.
    """
    cdef Py_ssize_t n_tokens = starts.shape[0], n_attributes = weight_offsets.shape[0] - 1
    cdef Py_ssize_t i, t, k, a, n, count, size, index
    cdef Py_ssize_t n_present = 0, n_common = 0, n_uses = 0, n_common_entries = 0, n_rare_entries = 0
    cdef double row_cost = 1 + width / 20.0  # where an entry costs 1
    cdef int32_t[::1] row_of = np.zeros(n_attributes, np.int32)  # first a count; then a row, RARE or IDLE
    cdef int32_t[::1] present = np.empty(min(ids.shape[0], n_attributes) + 1, np.int32)
    cdef int32_t[::1] owners = np.empty(UINT16_MAX + 1, np.int32)  # of the common rows
    cdef unsigned char[::1] turns = np.zeros(UINT16_MAX + 1, np.uint8)  # a mask that picks one of the copies
    cdef bint valued = values is not None
    with nogil:
        for k in range(ids.shape[0]):
            present[n_present] = ids[k]
            n_present += row_of[ids[k]] == 0
            row_of[ids[k]] += 1
        for i in range(n_present):
            a = present[i]
            count, size = row_of[a], weight_offsets[a + 1] - weight_offsets[a]
            if count * size > size + (count + 2) * row_cost and n_common <= UINT16_MAX:
                n = COPIES if count > n_tokens // COPIES + 100 and n_common < UINT16_MAX - COPIES else 1
                row_of[a] = n_common
                for k in range(n_common, n_common + n):
                    owners[k], turns[k] = a, n - 1
                n_common += n
                n_common_entries += n * size
                n_uses += count
            else:
                row_of[a] = RARE if size else IDLE
                n_rare_entries += count * size
    if (n_tokens + n_common) * width >= 2**31:
        raise ValueError(
            f"a sequence is too long to train on: its tokens times the labels must be under {2**31}",
        )

    # Whether an attribute is common cannot be predicted. So each is written down as if it belonged in a list,
    # and the list's end moves on only if it does. That needs a spare element.
    cdef int32_t[::1] indices = np.empty(n_common_entries + n_rare_entries, np.int32)
    cdef int32_t[::1] cells = np.empty(indices.shape[0], np.int32)
    cdef double[::1] entry_values = np.ones(indices.shape[0] * valued)
    cdef uint16_t[::1] uses = np.empty(n_uses + 1, np.uint16)
    cdef double[::1] use_values = np.empty((n_uses + 1) * valued)
    cdef int32_t[::1] uses_of = np.empty(n_tokens, np.int32), tokens = np.empty(n_tokens, np.int32)
    cdef int64_t[:, ::1] windows = np.empty((bounds.shape[0], 3), np.int64)
    cdef Py_ssize_t window, first, last, n_rare, n_entries = 0, longest = 0
    for window in range(bounds.shape[0] - 1):
        size = 0
        for t in range(bounds[window], bounds[window + 1]):
            size += ends[t] - starts[t]
        longest = max(longest, size)
    cdef int64_t[:, ::1] rare = np.empty((longest + 1, 2), np.int64)  # a window's entries, with their tokens
    cdef uint16_t row
    with nogil:
        for i in range(n_common):
            for index in range(weight_offsets[owners[i]], weight_offsets[owners[i] + 1]):
                indices[n_entries], cells[n_entries] = index, (n_tokens + i) * width + labels[index]
                n_entries += 1
        n = 0
        windows[0, 0], windows[0, 1], windows[0, 2] = 0, 0, n_entries
        for window in range(bounds.shape[0] - 1):
            first, last, n_rare = bounds[window], bounds[window + 1], 0
            for t in range(first, last):
                count = 0
                for k in range(starts[t], ends[t]):
                    rare[n_rare, 0], rare[n_rare, 1] = k, t
                    n_rare += row_of[ids[k]] == RARE
                    count += row_of[ids[k]] >= 0
                uses_of[t] = count
            for i in range(n_rare):
                k, t = rare[i, 0], rare[i, 1]
                for index in range(weight_offsets[ids[k]], weight_offsets[ids[k] + 1]):
                    indices[n_entries], cells[n_entries] = index, t * width + labels[index]
                    if valued:
                        entry_values[n_entries] = values[k]
                    n_entries += 1
            sort_by_uses(&uses_of[0], first, last, &tokens[0])
            for i in range(first, last):
                for k in range(starts[tokens[i]], ends[tokens[i]]):
                    row = <uint16_t>row_of[ids[k]]
                    uses[n] = row + (i & turns[row])
                    if valued:
                        use_values[n] = values[k]
                    n += row_of[ids[k]] >= 0
            windows[window + 1, 0], windows[window + 1, 1], windows[window + 1, 2] = last, n, n_entries
    return (
        width, n_common, windows.base, indices.base, cells.base, tokens.base, uses_of.base[tokens.base],
        uses.base[:n_uses], entry_values.base if valued else None,
        use_values.base[:n_uses] if valued else None,
    )


cdef void sort_by_uses(
    const int32_t* uses_of, Py_ssize_t first, Py_ssize_t last, int32_t* tokens,
) noexcept nogil:
    # Fills in tokens[first:last] by a counting sort.
    cdef Py_ssize_t[MOST_USES + 2] starts
    cdef Py_ssize_t t, n
    memset(starts, 0, sizeof(starts))
    starts[0] = first
    for t in range(first, last):
        starts[min(uses_of[t], <int32_t>MOST_USES) + 1] += 1
    for n in range(MOST_USES):
        starts[n + 1] += starts[n]
    for t in range(first, last):
        n = min(uses_of[t], <int32_t>MOST_USES)
        tokens[starts[n]] = t
        starts[n] += 1
