"""Spans of a text as users get them: strings or entities, in a list for each text."""

from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int64_t, uint32_t

from crfcore.text.letters cimport is_space

import numpy as np

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* item)

# Half of Chinese words are one character. Python shares such strings only up to U+00FF.
cdef list CHARACTERS = [None] * 0x10000


def as_words(str text, const int64_t[::1] text_starts, const int64_t[::1] starts, const int64_t[::1] ends):
    cdef TextSpans spans = TextSpans(&text_starts[0], len(text_starts) - 1, &starts[0], &ends[0], len(starts))
    return word_lists(text, &spans)


def as_entities(
    str text, const int64_t[::1] text_starts, const int64_t[::1] starts, const int64_t[::1] ends,
    const int64_t[::1] types, const double[::1] probabilities, list names, type entity,
):
    """`entity` is a class of tuples."""
    cdef TextSpans spans = TextSpans(&text_starts[0], len(text_starts) - 1, &starts[0], &ends[0], len(starts))
    cdef const double* known = NULL if probabilities is None else <double*>&probabilities[0]
    return entity_lists(text, &spans, &types[0], known, names, entity)


cdef inline Py_ssize_t spans_before(const TextSpans* spans, Py_ssize_t n, int64_t place) noexcept:
    # Counts on from n.
    while n < spans.n_spans and spans.starts[n] < place:
        n += 1
    return n


cdef inline void put(list row, Py_ssize_t place, object item) noexcept:
    Py_INCREF(item)
    PyList_SET_ITEM(row, place, item)


cdef inline object word_at(str text, Py_ssize_t start, Py_ssize_t end):
    cdef uint32_t code = <Py_UCS4>text[start]
    if end > start + 1 or code > 0xFFFF:
        return PyUnicode_Substring(text, start, end)
    word = CHARACTERS[code]
    if word is None:
        word = PyUnicode_Substring(text, start, end)
        CHARACTERS[code] = word
    return word


cdef list word_lists(str text, const TextSpans* spans):
    cdef Py_ssize_t i, k, last, first = 0
    cdef list row, rows = []
    for i in range(spans.n_texts):
        last = spans_before(spans, first, spans.text_starts[i + 1])
        row = PyList_New(last - first)
        for k in range(first, last):
            put(row, k - first, word_at(text, spans.starts[k], spans.ends[k]))
        rows.append(row)
        first = last
    return rows


cdef list entity_lists(
    str text, const TextSpans* spans, const int64_t* types, const double* probabilities, list names,
    type entity,
):
    cdef Py_ssize_t i, k, start, end, origin, last, first = 0
    cdef list row, rows = []
    for i in range(spans.n_texts):
        origin = spans.text_starts[i]
        last = spans_before(spans, first, spans.text_starts[i + 1])
        row = []
        for k in range(first, last):
            start, end = spans.starts[k], spans.ends[k]
            probability = None if probabilities == NULL else probabilities[k]
            fields = start - origin, end - origin, names[types[k]], text[start:end], probability
            row.append(new_tuple(entity, fields))
        rows.append(row)
        first = last
    return rows


cdef inline object new_tuple(type kind, tuple fields):
    # Numbers and strings can be in no cycle. The collector finds that out only for plain tuples.
    arguments = (fields,)
    item = (<PyTypeObject*>tuple).tp_new(kind, <PyObject*>arguments, NULL)
    PyObject_GC_UnTrack(<PyObject*>item)
    return item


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
