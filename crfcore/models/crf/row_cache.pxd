cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from crfcore._kernels.row_sums cimport RowSums
from crfcore.features.buffer cimport Buffer
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport Macro
from crfcore.features.strings cimport Keys, Table
from crfcore.models.crf.row_table cimport RowTable, Window


cdef struct Recent:
    uint64_t key
    int32_t tag  # the window's slot plus 1, or 0 where there is nothing yet
    int32_t value


cdef struct Slot:
    Table texts  # that have been met: a column's cells, or a reading's texts
    Buffer numbers  # int32. For a cell: its slots, after those of the boundaries. For a gram: its place, or 0


@cython.final
cdef class RowCache:
    cdef RowTable table
    cdef Slot* slots
    cdef Py_ssize_t n_slots, n_tokens, n_positions, most_bytes, n_pairs
    cdef object recent_memory, rows_memory
    cdef Recent* recent
    cdef int32_t* characters  # by code point: the number of that token of raw text plus 1, or 0
    cdef Buffer rows
    cdef Buffer places
    cdef Buffer token
    cdef Keys keys
    cdef RowSums sums
    cdef object capsule  # of the sums

    cdef int read(self, Columns columns) except -1
    cdef int read_text(
        self, str text, bint fold, const int64_t* starts, const int64_t* ends, const int64_t* offsets,
        Py_ssize_t n_sequences,
    ) except -1
    cdef int begin(self, const int64_t* offsets, Py_ssize_t n_sequences) except -1 nogil
    cdef int finish(self) except -1 nogil
    cdef void place_cells(self, const Window* window) noexcept nogil
    cdef inline int number_of(self, const Window* window, const char* text, Py_ssize_t size) except -1 nogil
    cdef int32_t number_cell(self, const Window* window, const char* text, Py_ssize_t size) except -1 nogil
    cdef int add_cells(self, const Window* window) except -1 nogil
    cdef inline int write_key(
        self, const Table* cells, Py_ssize_t number, const Macro* macros, Py_ssize_t n_macros, bint tails
    ) except -1 nogil
    cdef int place_grams(self, const Window* window) except -1 nogil
    cdef int write_gram(self, const Window* window, const int32_t* places) except -1 nogil
    cdef int find_places(self, const Window* window, int32_t* places, Py_ssize_t n) except -1 nogil
    cdef int32_t new_window(self, Py_ssize_t size) except -1 nogil
    cdef int move_rows(self, Py_ssize_t capacity) except -1
    cdef int move_recent(self, Py_ssize_t n_pairs) except -1
    cdef Py_ssize_t n_bytes(self) noexcept


cdef RowCache borrow(RowTable table)
cdef int give_back(RowTable table, RowCache cache) except -1
