cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from crfcore.features.buffer cimport Buffer


cdef struct Table:
    # Numbers distinct byte strings in order of arrival. All zeros is an empty table.
    Buffer records  # for each string: its id and length as int32, then its bytes
    Buffer places  # int64: where each id's record starts
    uint64_t* slots  # open addressing: 24 bits of hash, then 40 of a record's place plus 1; 0 is free
    uint64_t mask
    Py_ssize_t size


cdef struct Keys:
    # Strings that wait to be looked up together, so that their cache misses overlap.
    Buffer text
    Buffer ends  # int64


cdef void release(Table* table) noexcept nogil
cdef int make_room(Table* table, Py_ssize_t extra) except -1 nogil
cdef int32_t find(Table* table, const char* key, Py_ssize_t length, bint add) except -2 nogil
cdef int find_all(Table* table, Keys* keys, int32_t* ids, bint add) except -1 nogil
cdef const char* string_at(const Table* table, Py_ssize_t id, Py_ssize_t* length) noexcept nogil
cdef object to_array(Buffer* buffer, object dtype)


@cython.final
cdef class StringTable:
    cdef Table table
