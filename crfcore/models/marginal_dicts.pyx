"""Marginals as one dict for each token, which is what sklearn-crfsuite returns."""

from cpython.dict cimport PyDict_Copy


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
