cimport cython
from libc.stdint cimport int32_t

from crfcore.features.buffer cimport Buffer
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport Macro
from crfcore.features.strings cimport Keys, Table


cdef struct Pattern:
    Macro* macros  # their rows count from the first one's
    Py_ssize_t n_macros
    Py_ssize_t least_shift  # of its lines: they read the positions from this to length - 1 + most_shift
    Py_ssize_t most_shift
    bint shares_cell  # it reads one cell, as many other patterns of its column do
    Table grams


@cython.final
cdef class PatternSearch:
    cdef Columns columns
    cdef bint grow
    cdef Py_ssize_t room  # for a gram of the pattern at hand
    cdef Keys keys
    cdef Buffer found  # int32
    cdef Py_ssize_t column  # whose cells are numbered, or -1
    cdef Table cells
    cdef Buffer cell_numbers  # int32 by token

    cdef inline int write_gram(self, Pattern* pattern, Py_ssize_t s, Py_ssize_t t) except -1 nogil
    cdef const int32_t* run(self, Pattern* pattern) except NULL nogil
    cdef int by_position(self, Pattern* pattern) except -1 nogil
    cdef Py_ssize_t by_cell(self, Pattern* pattern) except -1 nogil
    cdef int number_cells(self, Py_ssize_t column) except -1 nogil
    cdef Py_ssize_t room_for(self, const Pattern* pattern) noexcept nogil
    cdef inline int end_key(self, const char* end, Table* table) except -1 nogil
    cdef int look_up(self, Table* table) except -1 nogil
