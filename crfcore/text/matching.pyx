"""Finds a dictionary's entries in a text."""

from cpython.mem cimport PyMem_Free
from cpython.unicode cimport (
    PyUnicode_4BYTE_KIND,
    PyUnicode_AsUCS4Copy,
    PyUnicode_DATA,
    PyUnicode_FromKindAndData,
    PyUnicode_KIND,
    PyUnicode_READ,
)
from libc.stdint cimport int32_t, int64_t, uint32_t

from crfcore._trie cimport Trie, step
from crfcore.text.letters cimport is_line_break, is_space, is_within_word, normal_code

import numpy as np


def normal(str text not None):
    """The text as it is scanned and matched."""
    if text.isascii():
        return text
    cdef Py_UCS4* codes = PyUnicode_AsUCS4Copy(text)
    cdef Py_ssize_t i
    try:
        for i in range(len(text)):
            codes[i] = normal_code(codes[i])
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, codes, len(text))
    finally:
        PyMem_Free(codes)


def all_matches(Trie entries not None, str text not None, bint whole_words):
    """A row (start, end, value) for each match, where any run of spaces within a line counts as one."""
    cdef int kind = PyUnicode_KIND(text)
    cdef void* data = PyUnicode_DATA(text)
    cdef Py_ssize_t start, end, n = 0, size = len(text)
    cdef int64_t[:, ::1] found = np.empty((64, 3), np.int64)
    cdef int32_t node
    cdef uint32_t code
    for start in range(size):
        if whole_words and splits_word(kind, data, size, start):
            continue
        node = step(&entries.nodes, 0, code_at(kind, data, start))
        end = start + 1
        while node:
            if entries.nodes.values[node] >= 0 and not (whole_words and splits_word(kind, data, size, end)):
                if n == found.shape[0]:
                    found = np.concatenate([found, found])
                found[n, 0], found[n, 1], found[n, 2] = start, end, entries.nodes.values[node]
                n += 1
            if end == size:
                break
            code = code_at(kind, data, end)
            node = step(&entries.nodes, node, code)
            end += 1
            while node and code == 32 and end < size and code_at(kind, data, end) == 32:
                end += 1
    return np.asarray(found)[:n]


cdef inline uint32_t code_at(int kind, void* data, Py_ssize_t place) noexcept:
    cdef uint32_t code = normal_code(PyUnicode_READ(kind, data, place))
    return 32 if is_space(code) and not is_line_break(code) else code


cdef inline bint splits_word(int kind, void* data, Py_ssize_t size, Py_ssize_t place) noexcept:
    return 0 < place < size and is_within_word(code_at(kind, data, place - 1), code_at(kind, data, place))


def without_overlaps(const int64_t[::1] starts, const int64_t[::1] ends, const int64_t[::1] order):
    """Takes spans in the given order, each if it overlaps none taken before. Returns those, left to right."""
    cdef unsigned char[::1] used = np.zeros(np.max(ends, initial=0), np.uint8)
    cdef unsigned char[::1] taken = np.zeros(starts.shape[0], np.uint8)
    cdef Py_ssize_t i, k, place
    for i in range(order.shape[0]):
        k = order[i]
        place = starts[k]
        while place < ends[k] and not used[place]:
            place += 1
        if place == ends[k]:
            used[starts[k]:ends[k]] = 1
            taken[k] = 1
    numbers = np.flatnonzero(taken)
    return numbers[np.argsort(np.asarray(starts)[numbers])]
