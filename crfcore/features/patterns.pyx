"""Builds a pattern's text at each position of a batch, and looks it up. grams.pyx explains the terms."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from crfcore.features.buffer cimport extend, put_int64, reserve
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport VERBATIM, Macro, write_boundary, write_cell, write_tail
from crfcore.features.short_grams cimport SHORT, Probe, ShortGrams, probe_for, short_key, short_number
from crfcore.features.strings cimport Table, find, find_all, make_room, release, string_at

cdef enum:
    MAX_ROW = 8
    BURST = 64  # short keys whose cache misses overlap
    PENDING = 256  # keys that are looked up together
    MANY_TOKENS = 256  # from here on, it pays to treat each distinct cell once


cdef struct Part:
    # A macro's reading from its row on, and its tail.
    const uint64_t* keys
    const unsigned char* sizes
    uint64_t tail
    Py_ssize_t tail_size


cdef inline Part part_of(const Macro* macro, const Reading* reading) noexcept nogil:
    cdef uint64_t tail = 0
    cdef Py_ssize_t i
    for i in range(min(macro.tail_size, SHORT)):
        tail |= <uint64_t><unsigned char>macro.tail[i] << 8 * i
    return Part(reading.keys + macro.row, reading.sizes + macro.row, tail, macro.tail_size)


cdef inline uint64_t boundary_key(Py_ssize_t distance) noexcept nogil:
    cdef char[4] text
    cdef unsigned int key
    write_boundary(text, distance)
    memcpy(&key, text, 4)
    return key


cdef inline bint find_joined(
    ShortGrams table, const Part* parts, Py_ssize_t n_parts, Py_ssize_t place, Py_ssize_t n, int32_t* out,
    Py_ssize_t step, int32_t first,
) noexcept nogil:
    cdef Probe[BURST] probes
    cdef Py_ssize_t t, m, size, burst
    cdef uint64_t key
    cdef int32_t any_long = 0
    while n:
        burst = min(n, BURST)
        for t in range(burst):
            key = size = 0
            for m in range(n_parts):
                key |= parts[m].keys[place + t] << (8 * size & 63)
                size += parts[m].sizes[place + t]
                key |= parts[m].tail << (8 * size & 63)
                size += parts[m].tail_size
            probes[t] = probe_for(&table, key)
            out[t * step] = -<int32_t>(size > SHORT)
            any_long |= out[t * step]
        for t in range(burst):
            out[t * step] |= first + short_number(probes[t])
        out += burst * step
        place += burst
        n -= burst
    return any_long


cdef bint find_short(
    const ShortGrams* table, const Part* parts, Py_ssize_t n_parts, Py_ssize_t place, Py_ssize_t n,
    int32_t* out, Py_ssize_t step, int32_t first,
) noexcept nogil:
    # Writes the numbers of n grams, with -1 for those that are too long; returns whether there are any such.
    cdef Py_ssize_t t
    if n_parts == 0:
        first += short_number(probe_for(table, 0))
        for t in range(n):
            out[t * step] = first
        return False
    if n_parts == 1:
        return find_joined(table[0], parts, 1, place, n, out, step, first)
    if n_parts == 2:
        return find_joined(table[0], parts, 2, place, n, out, step, first)
    if n_parts == 3:
        return find_joined(table[0], parts, 3, place, n, out, step, first)
    return find_joined(table[0], parts, n_parts, place, n, out, step, first)


@cython.final
cdef class PatternSearch:
    """The scratch memory for one batch. With `grow`, new grams join their patterns."""

    def __cinit__(self, Columns columns not None, bint grow, Py_ssize_t reach, Py_ssize_t n_readings):
        self.columns, self.grow, self.column = columns, grow, -1
        self.readings = <Reading*>calloc(n_readings + 1, sizeof(Reading))
        if self.readings == NULL:
            raise MemoryError
        self.reach, self.n_readings = reach, n_readings
        reserve(&self.keys.text, 0)
        reserve(&self.found, 0)

    def __dealloc__(self):
        free(self.keys.text.data)
        free(self.keys.ends.data)
        free(self.found.data)
        free(self.cell_numbers.data)
        free(self.waiting.data)
        release(&self.cells)
        for number in range(self.n_readings):
            free(self.readings[number].keys)
        free(self.readings)

    cdef int find_known(
        self, Pattern* pattern, int32_t* column, Py_ssize_t step, Py_ssize_t lead, int32_t first
    ) except -1 nogil:
        # Fills a pattern's column in the matrix of Grams.find. Short grams are put together as numbers.
        cdef const int64_t* offsets = <int64_t*>self.columns.offsets.data
        cdef Part[MOST_PARTS] parts
        cdef Py_ssize_t m, s, t, k, place, n
        cdef Reading* reading
        cdef int32_t* out
        for m in range(pattern.n_macros):
            reading = self.readings + pattern.readings[m]
            if reading.keys == NULL:
                self.read(pattern.macros + m, reading)
            parts[m] = part_of(pattern.macros + m, reading)
        self.room = self.room_for(pattern)
        self.found.size = self.waiting.size = 0
        for s in range(self.columns.n_sequences):
            if offsets[s] == offsets[s + 1]:
                continue
            n = offsets[s + 1] - offsets[s] + pattern.most_shift - pattern.least_shift
            out = column + (offsets[s + 1] + (s + 1) * lead - n) * step
            place = offsets[s] + (2 * s + 1) * self.reach + pattern.least_shift
            if find_short(&pattern.short_grams, parts, pattern.n_macros, place, n, out, step, first):
                for t in range(n):
                    if out[t * step] < 0:
                        (<int32_t**>extend(&self.waiting, sizeof(int32_t*)))[0] = out + t * step
                        self.write_gram(pattern, s, t + pattern.least_shift)
        self.look_up(&pattern.grams)
        for k in range(self.found.size // 4):
            (<int32_t**>self.waiting.data)[k][0] = first + 1 + (<int32_t*>self.found.data)[k]
        return 0

    cdef int read(self, const Macro* macro, Reading* reading) except -1 nogil:
        cdef const int64_t* offsets = <int64_t*>self.columns.offsets.data
        cdef const int64_t* cell = <int64_t*>self.columns.bounds.data + macro.column
        cdef Py_ssize_t s, t, size, reach = self.reach, n_columns = max(1, self.columns.n_columns)
        cdef Py_ssize_t n_places = self.columns.n_tokens + 2 * reach * self.columns.n_sequences
        cdef char* written = reserve(&self.keys.text, 2 * self.columns.most_bytes)
        cdef const char* text = self.columns.text.data
        cdef uint64_t* keys = <uint64_t*>malloc(9 * n_places + 1)
        if keys == NULL:
            with gil:
                raise MemoryError
        cdef unsigned char* sizes = <unsigned char*>(keys + n_places)
        reading.keys, reading.sizes = keys, sizes
        for s in range(self.columns.n_sequences):
            for t in range(reach):
                keys[t] = boundary_key(t - reach)
                sizes[t] = 4
            keys += reach
            sizes += reach
            for t in range(offsets[s + 1] - offsets[s]):
                size = cell[1] - cell[0]
                if macro.function == VERBATIM:
                    keys[t] = short_key(text + cell[0], size)
                else:
                    size = write_cell(written, macro, text + cell[0], size) - written
                    keys[t] = short_key(written, size)
                sizes[t] = min(size, SHORT + 1)
                cell += n_columns
            keys += offsets[s + 1] - offsets[s]
            sizes += offsets[s + 1] - offsets[s]
            for t in range(reach):
                keys[t] = boundary_key(t + 1)
                sizes[t] = 4
            keys += reach
            sizes += reach
        return 0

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
