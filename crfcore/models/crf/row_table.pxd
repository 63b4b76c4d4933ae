cimport cython
from libc.stdint cimport int32_t, int64_t

from crfcore._kernels.row_sums cimport RowTerm
from crfcore.features.expansion cimport Expander
from crfcore.features.grams cimport Grams

cdef enum:
    BURST = 128  # look-ups that overlap


cdef struct Pair:
    int64_t first
    int64_t second


cdef struct Window:
    # A Cell or a Joined of windows.py.
    Py_ssize_t slot
    Py_ssize_t size  # in scores
    Py_ssize_t source  # the column, or the pattern
    const int64_t* patterns
    Py_ssize_t n_patterns
    const Pair* parts  # its readings, or its parts
    Py_ssize_t n_parts


@cython.final
cdef class RowTable:
    cdef Expander expander
    cdef Grams grams
    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] labels
    cdef const double[::1] weights
    cdef readonly Py_ssize_t n_labels
    cdef readonly double largest  # bounds the magnitude of a token's scores
    cdef readonly bint is_single  # whether float32 holds those exactly
    cdef Py_ssize_t row_size, n_slots, reach, n_cells, n_joined, n_terms, widest
    cdef Window* windows  # the cells', then the joined patterns'
    cdef const RowTerm* terms
    cdef const int64_t* first_lines  # pattern p has lines[first_lines[p]:first_lines[p + 1]]
    cdef const Pair* lines
    cdef list arrays  # what those point to
    cdef list idle  # caches that no thread is using

    cdef const void* kept(self, numbers) except NULL
    cdef void measure(self) noexcept
    cdef void add_grams(
        self, void* rows, const int32_t* places, Py_ssize_t pattern, const int32_t* grams, Py_ssize_t n
    ) noexcept nogil
