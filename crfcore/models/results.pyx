"""Predictions as sklearn-crfsuite returns them: lists of labels, and dicts of marginals."""

from cpython.dict cimport PyDict_Copy
from libc.stdint cimport int32_t, int64_t


def as_lists(list labels, const int32_t[::1] path, const int64_t[::1] offsets):
    cdef Py_ssize_t s, t
    cdef list row, rows = []
    for s in range(offsets.shape[0] - 1):
        row = [None] * (offsets[s + 1] - offsets[s])  # so that it never grows
        for t in range(len(row)):
            row[t] = labels[path[offsets[s] + t]]
        rows.append(row)
    return rows


def as_dicts(list labels, const double[:, :] marginals):
    cdef dict row, blank = dict.fromkeys(labels, 0.0)  # a copy of it needs no hashing and never grows
    cdef list rows = []
    cdef Py_ssize_t t, j
    if marginals.shape[1] != len(labels):
        raise ValueError("marginals must have a column for each label")
    for t in range(marginals.shape[0]):
        row = PyDict_Copy(blank)
        for j in range(marginals.shape[1]):
            row[labels[j]] = marginals[t, j]
        rows.append(row)
    return rows
