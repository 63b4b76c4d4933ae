"""Matching one partition's attribute names with those of the whole bag."""

from libc.stdint cimport int32_t

from crfcore.features.strings cimport StringTable, find, string_at

import numpy as np


def ids_in(StringTable whole not None, StringTable part not None, bint add):
    """The id in `whole` of each string of `part`; -1 for one that is absent and not to be added."""
    cdef int32_t[::1] ids = np.empty(part.table.size, np.int32)
    cdef Py_ssize_t i, length
    cdef const char* name
    with nogil:
        for i in range(ids.shape[0]):
            name = string_at(&part.table, i, &length)
            ids[i] = find(&whole.table, name, length, add)
    return ids.base
