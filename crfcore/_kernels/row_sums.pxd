# What row_sums.pyx is given. Arrays would cost as much as a sentence does, so these travel in capsules.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int32_t, int64_t


cdef struct RowTerm:
    # A token's addend starts at rows[places[cell] + offset], where `places` is its own row of that matrix.
    int64_t cell
    int64_t offset


cdef struct RowSums:
    const void* rows  # each followed by a vector of finite numbers
    bint is_single  # whether they are float32 rather than float64
    Py_ssize_t n_labels
    const RowTerm* terms
    Py_ssize_t n_terms
    const int32_t* places  # a row for each token, and for `reach` positions before and after each sequence
    Py_ssize_t n_slots  # in such a row
    Py_ssize_t reach
    const int64_t* offsets  # of the sequences
    Py_ssize_t n_sequences
    int32_t* path  # room for each token's label


cdef struct TokenSpans:
    # In order, and counted through all the sequences.
    const int64_t* starts
    const int64_t* ends
    const int64_t* types
    double* probabilities
    Py_ssize_t n_spans


cdef inline object capsule_of_sums(RowSums* sums):
    return PyCapsule_New(sums, "RowSums", NULL)


cdef inline RowSums* row_sums_in(object capsule) except NULL:
    return <RowSums*>PyCapsule_GetPointer(capsule, "RowSums")


cdef inline object capsule_of_spans(TokenSpans* spans):
    return PyCapsule_New(spans, "TokenSpans", NULL)


cdef inline TokenSpans* token_spans_in(object capsule) except NULL:
    return <TokenSpans*>PyCapsule_GetPointer(capsule, "TokenSpans")
