from libc.stdint cimport int32_t, int64_t


cdef extern from "Python.h":
    bint PyGC_Disable()
    bint PyGC_Enable()


cdef list label_lists(list labels, const int32_t* path, const int64_t* offsets, Py_ssize_t n_sequences)
