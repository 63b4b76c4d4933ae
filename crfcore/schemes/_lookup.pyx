"""The one loop over Python labels.

Labels read from a file are equal strings scattered over the heap, so the time goes to cache misses and
to comparing them. The next sequence is prefetched, and a small cache keyed by a label's own bytes answers
most look-ups before the dict is asked.
"""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from crfcore._kernels.simd cimport prefetch

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text) noexcept

cdef enum:
    SLOT_BITS = 9
    TEXT_OFFSET = 48  # about where a short string keeps its characters, often in the next cache line
    MAX_PACKED = 8


cdef inline uint64_t packed(object label) noexcept:
    """A short ASCII string as a number that no other string has; 0 for anything else."""
    if type(label) is not str or not PyUnicode_IS_COMPACT_ASCII(label):
        return 0
    cdef Py_ssize_t i, length = PyUnicode_GET_LENGTH(label)
    if length > MAX_PACKED:
        return 0
    cdef const unsigned char *text = <const unsigned char *>PyUnicode_DATA(label)
    cdef uint64_t key = 1
    for i in range(length):
        key = key << 7 | text[i]
    return key


cdef inline void prefetch_labels(list labels) noexcept:
    cdef Py_ssize_t t
    for t in range(len(labels)):
        prefetch(PyList_GET_ITEM(labels, t))
        prefetch(<char *>PyList_GET_ITEM(labels, t) + TEXT_OFFSET)


@cython.boundscheck(True)
def look_up(list rows, const int64_t[::1] offsets, dict known, number, int32_t[::1] out):
    """Write the id of every label to ``out``: from ``known``, or else as ``number(label)`` gives it."""
    cdef uint64_t[1 << SLOT_BITS] keys
    cdef int32_t[1 << SLOT_BITS] ids
    cdef uint64_t key, slot
    cdef Py_ssize_t n, t
    cdef list labels
    if offsets.shape[0] != len(rows) + 1 or offsets[len(rows)] != out.shape[0]:
        raise ValueError("offsets do not match the sequences")
    memset(keys, 0, sizeof(keys))
    for n in range(len(rows)):
        labels = rows[n] if type(rows[n]) is list else list(rows[n])
        if offsets[n] + len(labels) != offsets[n + 1]:
            raise ValueError(f"sequence {n} does not have as many labels as its length says")
        if n + 1 < len(rows) and type(rows[n + 1]) is list:
            prefetch_labels(rows[n + 1])
        for t, label in enumerate(labels):
            key = packed(label)
            slot = key * 0x9E3779B97F4A7C15ULL >> (64 - SLOT_BITS)
            if not key or keys[slot] != key:
                found = known.get(label) if isinstance(label, (str, int)) else None
                ids[slot] = number(label) if found is None else found
                keys[slot] = key
            out[offsets[n] + t] = ids[slot]
