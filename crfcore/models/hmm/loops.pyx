"""The HMM's loops over tokens that NumPy has no quick form of. They trust their callers for index ranges."""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport INFINITY, fabs, floor
from libc.stdint cimport int32_t, int64_t

import numpy as np


def sum_rows(const double[:, ::1] rows, const int32_t[::1] groups, Py_ssize_t n_groups):
    """sums[g] = the sum of the rows t with groups[t] = g. Negative groups are left out."""
    cdef Py_ssize_t t, j, width = rows.shape[1]
    cdef double[:, ::1] sums = np.zeros((n_groups, width))
    cdef const double* row
    cdef double* total
    with nogil:
        for t in range(groups.shape[0]):
            if groups[t] >= 0:
                row, total = &rows[t, 0], &sums[groups[t], 0]
                for j in range(width):
                    total[j] += row[j]
    return sums.base


def renumber(const int32_t[::1] ids, Py_ssize_t n_ids):
    """The ids that occur, as they first appear, and each id's place among them. Negative ones stay."""
    cdef int32_t[::1] seen = np.zeros(n_ids, np.int32)  # 1 more than the place
    cdef int32_t[::1] distinct = np.empty(ids.shape[0], np.int32)
    cdef int32_t[::1] places = np.empty(ids.shape[0], np.int32)
    cdef Py_ssize_t t
    cdef int32_t n = 0
    with nogil:
        for t in range(ids.shape[0]):
            if ids[t] >= 0 and not seen[ids[t]]:
                distinct[n] = ids[t]
                n += 1
                seen[ids[t]] = n
            places[t] = seen[ids[t]] - 1 if ids[t] >= 0 else ids[t]
    return distinct.base[:n], places.base


def plain_integers(list sequences, Py_ssize_t n_tokens):
    """The tokens of lists of 64-bit ints, end to end; None if the sequences are anything else."""
    cdef int64_t[::1] values = np.empty(n_tokens, np.int64)
    cdef Py_ssize_t t = 0
    cdef int overflow
    for sequence in sequences:
        if type(sequence) is not list:
            return None
        for item in <list>sequence:
            if type(item) is not int or t == n_tokens:
                return None
            values[t] = PyLong_AsLongLongAndOverflow(item, &overflow)
            if overflow:
                return None
            t += 1
    return values.base if t == n_tokens else None


def first_fault(const double[::1] values, double limit, bint counts):
    """The first value whose size is over `limit`, or that is no count where `counts` are due; else -1."""
    cdef Py_ssize_t i, found = -1
    cdef double value
    with nogil:
        for i in range(values.shape[0]):
            value = values[i]
            if fabs(value) > limit or (counts and (value < 0 or value > floor(value))):
                found = i
                break
    return found


def lift_rows(double[:, ::1] scores, Py_ssize_t n_states):
    """Raise each row whose scores are all very low until its highest is 0. Returns the sum of those highest.

    An outlier can score -1e18 in every state, and a path's score could then register no later token.
    """
    cdef Py_ssize_t t, j
    cdef double highest, total = 0, very_low = -1e4
    with nogil:
        for t in range(scores.shape[0]):
            if scores[t, 0] < very_low:
                highest = -INFINITY
                for j in range(n_states):
                    highest = max(highest, scores[t, j])
                if -INFINITY < highest < very_low:
                    total += highest
                    for j in range(n_states):
                        scores[t, j] -= highest
    return total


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


def pick_outcomes(const double[:, ::1] cumulative, const int32_t[::1] rows, const double[:] uniforms):
    """An outcome from each of the given rows of cumulative probabilities."""
    cdef int32_t[::1] outcomes = np.empty(rows.shape[0], np.int32)
    cdef Py_ssize_t t
    with nogil:
        for t in range(rows.shape[0]):
            outcomes[t] = pick(&cumulative[rows[t], 0], cumulative.shape[1], uniforms[t])
    return outcomes.base


def walk(const double[:, ::1] cumulative, const int64_t[::1] offsets, const double[:] uniforms):
    """Each token's state, from the cumulative probabilities of a chain's table."""
    cdef int32_t[::1] states = np.empty(uniforms.shape[0], np.int32)
    cdef Py_ssize_t s, t, state, n_states = cumulative.shape[1]
    with nogil:
        for s in range(offsets.shape[0] - 1):
            state = n_states
            for t in range(offsets[s], offsets[s + 1]):
                state = pick(&cumulative[state, 0], n_states, uniforms[t])
                states[t] = state
    return states.base
