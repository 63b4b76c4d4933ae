"""The loops over all training tokens, for learning.py."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_AsUCS4Copy, PyUnicode_FromKindAndData
from libc.stdint cimport int32_t, int64_t, uint32_t

from crfcore._trie cimport Trie, step
from crfcore._unicode.characters cimport LOWER_CASE, MARK, classes_of
from crfcore.text.letters cimport is_digit, is_letter, is_space, is_unspaced

import numpy as np


def number_tokens(sequences):
    """The distinct tokens, and each token's number. Number 0 is "", which stands around each sequence."""
    cdef dict numbers = {"": 0}
    cdef int32_t[::1] ids = np.zeros(1024, np.int32)
    cdef Py_ssize_t n = 1
    cdef PyObject* known
    for sequence in sequences:
        for token in sequence:
            if type(token) is not str:
                token = str(token[0] if isinstance(token, (list, tuple, np.ndarray)) else token)
            known = PyDict_GetItemWithError(numbers, token)
            ids[n] = <object>known if known else numbers.setdefault(token, len(numbers))
            n += 1
            if n + 2 >= ids.shape[0]:
                ids = np.concatenate([ids, np.zeros(n, np.int32)])
        n += ids[n - 1] != 0
    return list(numbers), np.asarray(ids)[:n]


def outline(str token not None):
    """A token's signs, with 0 for each run of digits, c for an unspaced script and a or A for other letters.

    A run of letters counts as a if it begins in lower case. No sign stands more than twice in a row.
    """
    cdef Py_UCS4* codes = PyUnicode_AsUCS4Copy(token)
    cdef Py_ssize_t i, n = 0
    cdef uint32_t code, previous = 0
    try:
        for i in range(len(token)):
            code = codes[i]
            if is_space(code):
                code = 32
            elif is_letter(code):
                if n and classes_of(code) & MARK:
                    continue
                code = class_of_letter(code)
                if code | 32 == previous | 32 and is_letter(previous) and n:
                    continue
            elif n > 1 and code == previous == <uint32_t>codes[n - 2]:
                continue
            codes[n] = previous = code
            n += 1
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, codes, n)
    finally:
        PyMem_Free(codes)


cdef inline uint32_t class_of_letter(uint32_t code) noexcept:
    if is_digit(code):
        return ord("0")
    if is_unspaced(code):
        return ord("c")
    return ord("a") if classes_of(code) & LOWER_CASE else ord("A")


def count_divided(Trie entries not None, Py_ssize_t n_entries, list tokens not None, const int32_t[::1] ids):
    """How often several tokens in a row spell each entry: within a sequence, and at its end."""
    counts = np.zeros((2, n_entries), np.int64)
    cdef int64_t[:, ::1] found = counts
    cdef Py_ssize_t first, last
    cdef int32_t node
    # The node after each distinct token; most have none.
    cdef int32_t[::1] nodes = np.array([walk(entries, 0, token) for token in tokens], np.int32)
    for first in range(ids.shape[0]):
        node = nodes[ids[first]]
        last = first + 1
        while node and ids[last]:
            node = walk(entries, node, tokens[ids[last]])
            last += 1
            if node and entries.nodes.values[node] >= 0:
                found[<int>(ids[last] == 0), entries.nodes.values[node]] += 1
    return counts


cdef int32_t walk(Trie entries, int32_t node, str token) noexcept:
    cdef Py_UCS4 code
    for code in token:
        node = step(&entries.nodes, node, code)
        if node == 0:
            break
    return node
