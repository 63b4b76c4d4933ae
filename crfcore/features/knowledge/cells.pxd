from crfcore.features.buffer cimport put_int64
from crfcore.features.columns cimport Columns
from libc.stdint cimport int64_t


cdef Columns new_columns(Columns like, Py_ssize_t n_columns)


cdef inline int end_cell(Columns columns) except -1 nogil:
    # The text that has been written since the last cell is the next one.
    cdef int64_t start = (<int64_t*>(columns.bounds.data + columns.bounds.size - 8))[0]
    columns.most_bytes = max(columns.most_bytes, columns.text.size - start)
    return put_int64(&columns.bounds, columns.text.size)


cdef inline const char* cell_at(
    Columns columns, Py_ssize_t token, Py_ssize_t column, Py_ssize_t* size,
) noexcept nogil:
    cdef const int64_t* bounds = <int64_t*>columns.bounds.data + token * max(1, columns.n_columns) + column
    size[0] = bounds[1] - bounds[0]
    return columns.text.data + bounds[0]
