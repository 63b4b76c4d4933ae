"""Spans of a text as users get them: strings or entities, in a list for each text.

The texts lie in one str, and text i begins at text_starts[i].
"""

from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int64_t

from crfcore.text.letters cimport is_space

import numpy as np


def as_words(str text, const int64_t[::1] text_starts, const int64_t[::1] starts, const int64_t[::1] ends):
    cdef Py_ssize_t i, k, first = 0, last = 0
    cdef list row, rows = []
    for i in range(text_starts.shape[0] - 1):
        while last < starts.shape[0] and starts[last] < text_starts[i + 1]:
            last += 1
        row = [None] * (last - first)
        for k in range(first, last):
            row[k - first] = PyUnicode_Substring(text, starts[k], ends[k])
        rows.append(row)
        first = last
    return rows


def as_entities(
    str text, const int64_t[::1] text_starts, const int64_t[::1] starts, const int64_t[::1] ends,
    const int64_t[::1] types, const double[::1] probabilities, list names, type entity,
):
    """`entity` is a class of tuples."""
    cdef Py_ssize_t i, origin, k = 0
    cdef list row, rows = []
    new = tuple.__new__
    for i in range(text_starts.shape[0] - 1):
        row = []
        origin = text_starts[i]
        while k < starts.shape[0] and starts[k] < text_starts[i + 1]:
            mention = PyUnicode_Substring(text, starts[k], ends[k])
            probability = None if probabilities is None else probabilities[k]
            fields = starts[k] - origin, ends[k] - origin, names[types[k]], mention, probability
            row.append(new(entity, fields))
            k += 1
        rows.append(row)
    return rows


def without_spaces(str text, const int64_t[::1] starts, const int64_t[::1] ends, bint divide):
    """Spans less the spaces at their ends; with `divide`, their parts between spaces.

    Returns the new starts and ends, and the number of the span that each comes from.
    """
    cdef int64_t[:, ::1] out = np.empty((3, np.sum(ends) - np.sum(starts)), np.int64)
    cdef Py_ssize_t k, place, n = 0
    cdef bint is_open
    for k in range(starts.shape[0]):
        is_open = False
        for place in range(starts[k], ends[k]):
            if is_space(<Py_UCS4>text[place]):
                is_open &= not divide
                continue
            if not is_open:
                out[0, n], out[2, n] = place, k
                is_open = True
                n += 1
            out[1, n - 1] = place + 1
    return tuple(np.asarray(out)[:, :n])
