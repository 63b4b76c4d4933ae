cimport cython
from libc.stdint cimport int64_t

from crfcore.features.buffer cimport Buffer


@cython.final
cdef class Columns:
    cdef readonly Py_ssize_t n_columns  # 0 for plain tokens, which count as one column
    cdef readonly Py_ssize_t n_sequences, n_tokens, position
    cdef readonly Py_ssize_t longest, n_long  # in column 0: the longest cell, and those not of length 1
    cdef Py_ssize_t limit
    cdef bint fold
    cdef list coming
    cdef Py_ssize_t most_bytes  # in any cell
    cdef Buffer text  # UTF-8, cell after cell
    cdef Buffer bounds  # int64: cell c of token t starts at bounds[t * columns + c]
    cdef Buffer offsets  # int64: of sequences

    cdef inline int add_cell(self, object cell, bint first) except -1
