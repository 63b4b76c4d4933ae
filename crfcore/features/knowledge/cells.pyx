"""From tokens to the numbers of words, and from numbers to the cells of further columns."""

from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from crfcore._unicode.characters cimport lower_code
from crfcore.features.buffer cimport Buffer, put_bytes, put_str, read_utf8, reserve, write_utf8
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport write_lower_ascii, write_verbatim
from crfcore.features.strings cimport StringTable, find, string_at

import numpy as np

from crfcore._unicode import lower

cdef enum:
    DOTTED_I = 0x130  # the two letters whose lower case takes more than a table
    CAPITAL_SIGMA = 0x3A3


cdef Columns new_columns(Columns like, Py_ssize_t n_columns):
    # Columns for the same sequences, whose cells are still to be written, row after row.
    cdef Columns columns = Columns(n_columns)
    columns.n_sequences = like.n_sequences
    columns.n_tokens = like.n_tokens
    columns.offsets.size = 0
    put_bytes(&columns.offsets, like.offsets.data, like.offsets.size)
    reserve(&columns.text, 4 * n_columns * like.n_tokens)
    reserve(&columns.bounds, 8 * n_columns * like.n_tokens)
    return columns


def joined(Columns left not None, Columns right not None):
    """The columns of both, side by side."""
    cdef Py_ssize_t t
    cdef Columns both = new_columns(left, max(1, left.n_columns) + right.n_columns)
    if left.n_tokens != right.n_tokens:
        raise ValueError("the columns differ in length")
    reserve(&both.text, left.text.size + right.text.size)
    both.most_bytes = max(left.most_bytes, right.most_bytes)
    with nogil:
        for t in range(left.n_tokens):
            copy_row(both, left, t)
            copy_row(both, right, t)
    return both


cdef inline void copy_row(Columns target, Columns source, Py_ssize_t token) noexcept nogil:
    # The target has room for it.
    cdef Py_ssize_t c, n_columns = max(1, source.n_columns)
    cdef const int64_t* bounds = <int64_t*>source.bounds.data + token * n_columns
    cdef int64_t* ends = <int64_t*>(target.bounds.data + target.bounds.size)
    for c in range(n_columns):
        ends[c] = target.text.size + bounds[c + 1] - bounds[0]
    target.bounds.size += 8 * n_columns
    memcpy(target.text.data + target.text.size, source.text.data + bounds[0], bounds[n_columns] - bounds[0])
    target.text.size = ends[n_columns - 1]


def cells_of(Columns tokens not None, const int32_t[:, ::1] numbers, StringTable texts not None):
    """Columns whose cells are the texts with these numbers, which the caller has checked."""
    cdef Columns cells = new_columns(tokens, numbers.shape[1])
    cdef Py_ssize_t t, c, size
    cdef const char* text
    with nogil:
        for t in range(numbers.shape[0]):
            for c in range(numbers.shape[1]):
                text = string_at(&texts.table, numbers[t, c], &size)
                write_verbatim(reserve(&cells.text, size), text, size)
                cells.text.size += size
                end_cell(cells)
    return cells


def number_cells(Columns columns not None, Py_ssize_t column, StringTable texts not None, bint add):
    """For each token, the number of its cell in a column; -1 for one that is absent and not to be added."""
    cdef int32_t[::1] numbers = np.empty(columns.n_tokens, np.int32)
    cdef Py_ssize_t t, size
    cdef const char* text
    with nogil:
        for t in range(columns.n_tokens):
            text = cell_at(columns, t, column, &size)
            numbers[t] = find(&texts.table, text, size, add)
    return numbers.base


def find_words(Columns tokens not None, StringTable words not None):
    """For each token, the number of that word, or else of its lower case, or else -1."""
    cdef int32_t[::1] numbers = number_cells(tokens, 0, words, False)
    cdef Py_ssize_t t, size
    cdef const char* text
    cdef Buffer lowered = Buffer(NULL, 0, 0)
    try:
        with nogil:
            for t in range(tokens.n_tokens):
                if numbers[t] < 0:
                    text = cell_at(tokens, t, 0, &size)
                    set_to_lower(&lowered, text, size)
                    numbers[t] = find(&words.table, lowered.data, lowered.size, False)
    finally:
        free(lowered.data)
    return numbers.base


cdef int set_to_lower(Buffer* lowered, const char* text, Py_ssize_t size) except -1 nogil:
    cdef const char* place = text
    cdef unsigned int code
    lowered.size = 0
    cdef char* out = reserve(lowered, 2 * size)
    if write_lower_ascii(out, text, size):
        lowered.size = size
        return 0
    while place < text + size:
        place = read_utf8(place, &code)
        if code == DOTTED_I or code == CAPITAL_SIGMA:
            with gil:
                return put_str(lowered, lower(text[:size].decode()))
        out = write_utf8(out, lower_code(code))
    lowered.size = out - lowered.data
    return 0
