cimport cython

from crfcore.models.crf.row_cache cimport RowCache
from crfcore.models.crf.row_table cimport RowTable


@cython.final
cdef class Decoder:
    cdef RowTable table
    cdef readonly object bare
    cdef object double_paths, single_paths
    cdef Py_ssize_t longest_single  # the tokens in a sequence up to which float32 is exact

    cdef bint find_paths(self, RowCache cache) except -1
