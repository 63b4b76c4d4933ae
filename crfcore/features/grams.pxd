cimport cython
from libc.stdint cimport int32_t

from crfcore.features.patterns cimport Pattern
from crfcore.features.strings cimport StringTable


cdef struct Line:
    const char* prefix
    Py_ssize_t prefix_size
    Py_ssize_t pattern
    Py_ssize_t lag  # its place in the span of its pattern's grams


@cython.final
cdef class Grams:
    cdef list literals  # owns the bytes that the structs point into
    cdef Line* lines
    cdef Pattern* patterns
    cdef Py_ssize_t n_lines
    cdef readonly Py_ssize_t n_patterns, lead
    cdef readonly list macros  # of each pattern
    cdef readonly list places  # (pattern, shift) of each line
    cdef object known  # for each name that a line can give: its id, the line, and the gram in its pattern

    cdef int add_pattern(self, tuple macros, Py_ssize_t shift) except -1
    cdef object learn(self, StringTable names, list prefixes)
