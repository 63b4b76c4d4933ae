cimport cython
from libc.stdint cimport int32_t

from crfcore.features.columns cimport Columns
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
    cdef Py_ssize_t n_lines, n_readings
    cdef readonly Py_ssize_t n_patterns, lead
    cdef Py_ssize_t reach  # the farthest row that a line reads
    cdef object known  # for each name that a line can give: its id, the line, and the gram in its pattern

    cdef int add_pattern(self, tuple macros, Py_ssize_t shift, dict readings) except -1
    cdef Py_ssize_t n_rows(self, Columns columns) noexcept
    cdef int fill(self, int32_t* grams, Columns columns, bint grow) except -1
    cdef object learn(self, StringTable names, list prefixes)
