"""Builds a pattern's text at each position of a batch, and looks it up. grams.pyx explains the terms."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from crfcore.features.buffer cimport extend, put_int64, reserve
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport Macro, write_boundary, write_cell, write_tail
from crfcore.features.strings cimport Table, find, find_all, make_room, release, string_at

cdef enum:
    MAX_ROW = 8
    PENDING = 256  # keys that are looked up together
    MANY_TOKENS = 256  # from here on, it pays to treat each distinct cell once


@cython.final
cdef class PatternSearch:
    """The scratch memory for one batch. With `grow`, new grams join their patterns."""

    def __cinit__(self, Columns columns not None, bint grow):
        self.columns, self.grow, self.column = columns, grow, -1
        reserve(&self.keys.text, 0)
        reserve(&self.found, 0)

    def __dealloc__(self):
        free(self.keys.text.data)
        free(self.keys.ends.data)
        free(self.found.data)
        free(self.cell_numbers.data)
        release(&self.cells)

    cdef const int32_t* run(self, Pattern* pattern) except NULL nogil:
        # The gram, or -1, at each position that the lines read, for each sequence that is not empty.
        cdef Py_ssize_t t, start = 0
        cdef int32_t* found
        self.found.size = 0
        if pattern.n_macros == 0:
            put_int64(&self.keys.ends, 0)
            self.look_up(&pattern.grams)
            reserve(&self.found, 4 * self.columns.n_tokens)
            found = <int32_t*>self.found.data
            for t in range(1, self.columns.n_tokens):
                found[t] = found[0]
        elif pattern.shares_cell and self.columns.n_tokens >= MANY_TOKENS:
            start = self.by_cell(pattern)
        else:
            self.by_position(pattern)
        return <int32_t*>self.found.data + start

    cdef int by_position(self, Pattern* pattern) except -1 nogil:
        cdef const int64_t* offsets = <int64_t*>self.columns.offsets.data
        cdef Py_ssize_t s, t
        self.room = self.room_for(pattern)
        for s in range(self.columns.n_sequences):
            if offsets[s] < offsets[s + 1]:
                for t in range(pattern.least_shift, offsets[s + 1] - offsets[s] + pattern.most_shift):
                    self.write_gram(pattern, s, t)
        return self.look_up(&pattern.grams)

    cdef inline int write_gram(self, Pattern* pattern, Py_ssize_t s, Py_ssize_t t) except -1 nogil:
        cdef const int64_t* offsets = <int64_t*>self.columns.offsets.data
        cdef const int64_t* bounds = <int64_t*>self.columns.bounds.data
        cdef const int64_t* cell
        cdef const Macro* macro
        cdef Py_ssize_t m, row, length = offsets[s + 1] - offsets[s]
        cdef Py_ssize_t n_columns = max(1, self.columns.n_columns)
        cdef char* out = reserve(&self.keys.text, self.room)
        for m in range(pattern.n_macros):
            macro = pattern.macros + m
            row = t + macro.row
            if 0 <= row < length:
                cell = bounds + (offsets[s] + row) * n_columns + macro.column
                out = write_cell(out, macro, self.columns.text.data + cell[0], cell[1] - cell[0])
            else:
                out = write_boundary(out, row if row < 0 else row - length + 1)
            out = write_tail(out, macro)
        return self.end_key(out, &pattern.grams)

    cdef Py_ssize_t by_cell(self, Pattern* pattern) except -1 nogil:
        # Finds the grams of the boundaries and of the distinct cells. Returns where the positions' follow.
        cdef const int64_t* offsets = <int64_t*>self.columns.offsets.data
        cdef Py_ssize_t k, s, t, size, length, spread = pattern.most_shift - pattern.least_shift
        cdef Py_ssize_t room = self.room_for(pattern)
        cdef const char* text
        cdef char* end
        if self.column != pattern.macros.column:
            self.number_cells(pattern.macros.column)
        for k in range(-MAX_ROW, MAX_ROW + 1 + self.cells.size):
            end = reserve(&self.keys.text, room)
            if k <= MAX_ROW:
                end = write_boundary(end, k)
            else:
                text = string_at(&self.cells, k - MAX_ROW - 1, &size)
                end = write_cell(end, pattern.macros, text, size)
            self.end_key(write_tail(end, pattern.macros), &pattern.grams)
        self.look_up(&pattern.grams)

        cdef Py_ssize_t n_positions = self.columns.n_tokens + spread * self.columns.n_sequences
        cdef int32_t* out = <int32_t*>reserve(&self.found, 4 * n_positions)
        cdef const int32_t* grams = <int32_t*>self.found.data + MAX_ROW  # boundary k is at k
        cdef const int32_t* cells
        for s in range(self.columns.n_sequences):
            length, cells = offsets[s + 1] - offsets[s], <int32_t*>self.cell_numbers.data + offsets[s]
            if not length:
                continue
            for t in range(pattern.least_shift, length + pattern.most_shift):
                out[0] = grams[t if t < 0 else t - length + 1 if t >= length else MAX_ROW + 1 + cells[t]]
                out += 1
        return self.found.size // 4

    cdef int number_cells(self, Py_ssize_t column) except -1 nogil:
        cdef Py_ssize_t t, n_columns = max(1, self.columns.n_columns)
        cdef const int64_t* cell = <int64_t*>self.columns.bounds.data + column
        cdef int32_t* numbers = <int32_t*>reserve(&self.cell_numbers, 4 * self.columns.n_tokens)
        release(&self.cells)
        make_room(&self.cells, min(self.columns.n_tokens // 2, 4000))
        self.column = column
        for t in range(self.columns.n_tokens):
            numbers[t] = find(&self.cells, self.columns.text.data + cell[0], cell[1] - cell[0], True)
            cell += n_columns
        return 0

    cdef Py_ssize_t room_for(self, const Pattern* pattern) noexcept nogil:
        # The most bytes that a gram can have.
        cdef Py_ssize_t m, room = 0
        for m in range(pattern.n_macros):
            room += 2 * self.columns.most_bytes + 4 + pattern.macros[m].tail_size
        return room

    cdef inline int end_key(self, const char* end, Table* table) except -1 nogil:
        self.keys.text.size = end - self.keys.text.data
        put_int64(&self.keys.ends, self.keys.text.size)
        return self.look_up(table) if self.keys.ends.size == 8 * PENDING else 0

    cdef int look_up(self, Table* table) except -1 nogil:
        # Adds the grams of the waiting keys to `found`.
        return find_all(table, &self.keys, <int32_t*>extend(&self.found, self.keys.ends.size // 2), self.grow)
