"""Loops over sparse rows that NumPy could only do with several copies of them."""

from libc.math cimport fabs, log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from crfcore.features.buffer cimport Buffer, extend, put_bytes
from crfcore.features.strings cimport StringTable, find, to_array

import numpy as np


def count_pairs(
    const int64_t[::1] offsets, const int32_t[::1] ids, values, Py_ssize_t n_attributes,
    const int32_t[::1] labels, const double[::1] weights,
):
    """Each (attribute, label) that occurs, by label, with its weighted sum of absolute values.

    Returns (attributes, labels, frequencies). Tokens with a negative label are passed over.
    """
    cdef const int64_t[::1] order = np.argsort(labels, kind="stable").astype(np.int64, copy=False)
    cdef int64_t[::1] newest = np.full(n_attributes, -1, np.int64)  # each attribute's latest pair
    cdef Buffer attributes = Buffer(NULL, 0, 0), pair_labels = attributes, frequencies = attributes
    cdef Py_ssize_t i, t, k, pair, n = 0, first_of_label = 0
    cdef double weight
    cdef double* sums = NULL
    cdef const unsigned char[::1] flag_view
    cdef const double[::1] number_view
    cdef const unsigned char* flags = NULL
    cdef const double* numbers = NULL
    if values is not None and values.dtype == bool:
        flag_view = values.view(np.uint8)
        flags = &flag_view[0]
    elif values is not None:
        number_view = values
        numbers = &number_view[0]
    try:
        with nogil:
            for i in range(order.shape[0]):
                t = order[i]
                if labels[t] < 0:
                    continue
                if i and labels[t] != labels[order[i - 1]]:
                    first_of_label = n
                weight = 1 if weights is None else weights[t]
                for k in range(offsets[t], offsets[t + 1]):
                    pair = newest[ids[k]]
                    if pair < first_of_label:
                        newest[ids[k]] = pair = n
                        n += 1
                        (<int32_t*>extend(&attributes, 4))[0] = ids[k]
                        (<int32_t*>extend(&pair_labels, 4))[0] = labels[t]
                        (<double*>extend(&frequencies, 8))[0] = 0
                        sums = <double*>frequencies.data
                    if numbers != NULL:
                        sums[pair] += weight * fabs(numbers[k])
                    else:
                        sums[pair] += weight if flags == NULL else weight * flags[k]
        return (
            to_array(&attributes, np.int32), to_array(&pair_labels, np.int32), to_array(&frequencies, float),
        )
    finally:
        free(attributes.data)
        free(pair_labels.data)
        free(frequencies.data)


def count_values(const double[::1] values):
    """How many are 0, and how many are 1."""
    cdef Py_ssize_t k, n_zeros = 0, n_ones = 0
    with nogil:
        for k in range(values.shape[0]):
            n_zeros += values[k] == 0
            n_ones += values[k] == 1
    return n_zeros, n_ones


def without_zeros(
    const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values, Py_ssize_t size,
):
    """The same rows, of which `size` entries are left."""
    cdef int64_t[::1] new_offsets = np.zeros(offsets.shape[0], np.int64)
    cdef int32_t[::1] kept_ids = np.empty(size + 1, np.int32)
    cdef double[::1] kept_values = np.empty(size + 1)
    cdef Py_ssize_t t, k, n = 0
    with nogil:
        for t in range(offsets.shape[0] - 1):
            for k in range(offsets[t], offsets[t + 1]):
                kept_ids[n] = ids[k]
                kept_values[n] = values[k]
                n += values[k] != 0
            new_offsets[t + 1] = n
    return new_offsets.base, kept_ids.base[:size], kept_values.base[:size]


def sum_values(const int32_t[::1] ids, const double[::1] values, Py_ssize_t n_attributes):
    """By attribute: how many values are 1, how many are not, and the sums of those ones' squares and logs."""
    cdef double[:, ::1] sums = np.zeros((4, n_attributes))
    cdef Py_ssize_t k
    with nogil:
        for k in range(ids.shape[0]):
            if values is None or values[k] == 1:
                sums[0, ids[k]] += 1
            else:
                sums[1, ids[k]] += 1
                sums[2, ids[k]] += values[k] * values[k]
                sums[3, ids[k]] += log(fabs(values[k]))
    return sums.base


def kept_offsets(const int64_t[::1] offsets, const unsigned char[::1] keep):
    """The offsets of the same runs with only the elements that a mask keeps."""
    cdef int64_t[::1] kept = np.zeros(offsets.shape[0], np.int64)
    cdef Py_ssize_t t, k, n = 0
    with nogil:
        for t in range(offsets.shape[0] - 1):
            for k in range(offsets[t], offsets[t + 1]):
                n += keep[k]
            kept[t + 1] = n
    return kept.base


def number_rows(const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values):
    """For each row, a number that it shares with equal rows, counting up in order of first appearance."""
    cdef StringTable seen = StringTable()
    cdef int32_t[::1] numbers = np.empty(offsets.shape[0] - 1, np.int32)
    cdef Buffer row = Buffer(NULL, 0, 0)
    cdef Py_ssize_t t, size
    try:
        with nogil:
            for t in range(numbers.shape[0]):
                row.size, size = 0, offsets[t + 1] - offsets[t]
                put_bytes(&row, <const char*>&ids[offsets[t]], 4 * size)
                if values is not None:
                    put_bytes(&row, <const char*>&values[offsets[t]], 8 * size)
                numbers[t] = find(&seen.table, row.data, row.size, True)
    finally:
        free(row.data)
    return numbers.base
