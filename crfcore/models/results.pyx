"""Predictions as sklearn-crfsuite returns them: lists of labels, and dicts of marginals."""

from cpython.dict cimport PyDict_Copy
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t

cdef enum:
    MOST_SHARED_KEYS = 30  # CPython's limit


def as_lists(list labels, const int32_t[::1] path, const int64_t[::1] offsets):
    return label_lists(labels, &path[0], &offsets[0], offsets.shape[0] - 1)


cdef list label_lists(list labels, const int32_t* path, const int64_t* offsets, Py_ssize_t n_sequences):
    cdef Py_ssize_t s, t
    cdef list row, rows = []
    cdef bint was_collecting = PyGC_Disable()  # the lists hold no cycles, and would set it off for nothing
    try:
        for s in range(n_sequences):
            row = PyList_New(offsets[s + 1] - offsets[s])
            for t in range(offsets[s + 1] - offsets[s]):
                label = labels[path[offsets[s] + t]]
                Py_INCREF(label)
                PyList_SET_ITEM(row, t, label)
            rows.append(row)
    finally:
        if was_collecting:
            PyGC_Enable()
    return rows


def blank_dict(list labels):
    """A dict of the labels whose copies need no hashing and never grow.

    Where it can be, it is an object's `__dict__`. CPython lets the copies of one share their keys, so that
    they are half the size and twice as quick to make and to free. They behave as any dict does.
    """
    if len(labels) >= MOST_SHARED_KEYS or not all([type(label) is str for label in labels]):
        return dict.fromkeys(labels, 0.0)
    kind = type("Marginals", (), {})
    blank = vars(kind())
    for label in labels:
        blank[label] = 0.0
    for _ in range(MOST_SHARED_KEYS):  # each new object lessens the spare room that a copy gets
        kind()
    return blank


def as_dicts(dict blank, const double[:, :] marginals, const int64_t[::1] offsets):
    """For each sequence, a copy of `blank` for each token, with its row of the marginals as the values."""
    cdef list dicts, sequences = [], labels = list(blank)
    cdef dict row
    cdef Py_ssize_t s, t, j
    if marginals.shape[1] != len(labels):
        raise ValueError("marginals must have a column for each label")
    cdef bint was_collecting = PyGC_Disable()  # so many dicts would set it off again and again, for nothing
    try:
        for s in range(offsets.shape[0] - 1):
            dicts = [None] * (offsets[s + 1] - offsets[s])
            for t in range(len(dicts)):
                row = PyDict_Copy(blank)
                for j in range(marginals.shape[1]):
                    row[labels[j]] = marginals[offsets[s] + t, j]
                dicts[t] = row
            sequences.append(dicts)
    finally:
        if was_collecting:
            PyGC_Enable()
    return sequences
