cimport cython
from libc.stdint cimport int32_t, int64_t

from crfcore.features.grams cimport Grams


@cython.final
cdef class Expander:
    cdef readonly Grams grams
    cdef int64_t[::1] firsts  # by pattern
    cdef int64_t[::1] starts  # line i makes attributes[starts[i] + g] of gram g
    cdef int32_t[::1] attributes  # -1 where there is none

    cdef int32_t* attributes_of(self, Py_ssize_t line) noexcept nogil
