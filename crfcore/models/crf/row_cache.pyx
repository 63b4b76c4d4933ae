"""The windows of the cells and grams that one thread has met, worked out on first sight.

Text repeats itself, so most tokens cost one look-up for each window of windows.py, however many lines the
template has. A model opens with nothing to build, and its scores do not depend on what was met before.
A cache may take memory in proportion to its model, and is dropped after the batch that makes it take more.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from crfcore._kernels.row_sums cimport capsule_of_sums
from crfcore._kernels.simd cimport prefetch
from crfcore._unicode.characters cimport fold_code
from crfcore.features.buffer cimport extend, put_int64, reserve, write_utf8
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport Macro, write_boundary, write_cell, write_tail, write_verbatim
from crfcore.features.patterns cimport Pattern
from crfcore.features.strings cimport find, find_all, release, string_at
from crfcore.models.crf.row_table cimport BURST, Pair, RowTable, Window

import numpy as np

from crfcore._kernels import float64 as kernels

cdef extern from "Python.h":
    uint32_t PyUnicode_READ(int kind, void* data, Py_ssize_t index) nogil

cdef enum:
    N_CODES = 0x10000  # in the table of characters
    FEWEST_BYTES = 1 << 16  # that a cache may take
    MOST_BYTES = 1 << 25
    FEWEST_PAIRS = 1 << 10  # in the table of recent keys
    MOST_PAIRS = 1 << 17
    FEW_TOKENS = 1000  # until a cache has read so many, it is kept small
    SPARE = 64  # bytes of zeros after the last row, since a vector can reach past it


cdef RowCache borrow(RowTable table):
    try:
        cache = <RowCache>table.idle.pop()
    except IndexError:
        return RowCache(table)
    cache.table = table
    return cache


cdef int give_back(RowTable table, RowCache cache) except -1:
    # Not after an error, which may have left a window half made.
    if cache.n_bytes() <= cache.most_bytes and cache.places.capacity + cache.token.capacity <= MOST_BYTES:
        cache.table = None  # a cycle would keep the memory of a model that is gone
        table.idle.append(cache)
    return 0


def emissions(RowTable table not None, Columns columns not None):
    """A padded float64 row of scores for each token."""
    cdef RowCache cache = borrow(table)
    cache.read(columns)
    scores = kernels.sum_rows(cache.capsule)
    give_back(table, cache)
    return scores


cdef inline Recent* recent_for(Recent* recent, uint64_t n_pairs, int32_t tag, uint64_t key) noexcept nogil:
    # The first of the two entries where a key can be.
    cdef uint64_t scattered = (key + tag * 0xD6E8FEB86659FD93ULL) * 0x9E3779B97F4A7C15ULL >> 32
    return recent + 2 * (scattered * n_pairs >> 32)


cdef inline int32_t recall(const Recent* two, int32_t tag, uint64_t key) noexcept nogil:
    # The key's value, or -1, with no branch.
    cdef int32_t first = two[0].value | ((two[0].key == key) & (two[0].tag == tag)) - 1
    cdef int32_t second = two[1].value | ((two[1].key == key) & (two[1].tag == tag)) - 1
    return first & second


cdef inline void remember(Recent* two, int32_t tag, uint64_t key, int32_t value) noexcept nogil:
    if two[0].key != key or two[0].tag != tag:
        two[1] = two[0]
        two[0] = Recent(key, tag, value)


@cython.final
cdef class RowCache:
    def __cinit__(self, RowTable table not None):
        cdef Py_ssize_t w, size
        cdef const Window* window
        self.table = table
        self.slots = <Slot*>calloc(table.n_slots + 1, sizeof(Slot))
        size = table.offsets.shape[0] * (128 + 2 * table.row_size * (4 if table.is_single else 8))
        self.most_bytes = min(max(size, FEWEST_BYTES), MOST_BYTES)
        self.characters = <int32_t*>calloc(N_CODES, sizeof(int32_t))
        if self.slots == NULL or self.characters == NULL:
            raise MemoryError
        self.n_slots = table.n_slots
        reserve(&self.keys.text, 0)
        self.move_recent(FEWEST_PAIRS)
        self.new_window(table.widest // 16 * 16 + 16)  # zeros, for the grams that the model lacks
        for w in range(table.n_cells, table.n_cells + table.n_joined):
            window = table.windows + w
            size = 4 * table.grams.patterns[window.source].grams.size
            memset(extend(&self.slots[window.slot].numbers, size), 0, size)
        self.sums.is_single, self.sums.n_labels = table.is_single, table.n_labels
        self.sums.terms, self.sums.n_terms = table.terms, table.n_terms
        self.sums.n_slots, self.sums.reach = table.n_slots, table.reach
        self.capsule = capsule_of_sums(&self.sums)

    def __dealloc__(self):
        for slot in range(self.n_slots):
            release(&self.slots[slot].texts)
            free(self.slots[slot].numbers.data)
        free(self.slots)
        free(self.characters)
        free(self.token.data)
        free(self.places.data)
        free(self.keys.text.data)
        free(self.keys.ends.data)

    cdef int read(self, Columns columns) except -1:
        # Makes `sums` describe the scores of these columns, for as long as they live.
        cdef const int64_t* bounds = <int64_t*>columns.bounds.data
        cdef const int64_t* cell
        cdef const Window* window
        cdef Py_ssize_t w, t, n_columns = max(1, columns.n_columns)
        with nogil:
            self.begin(<int64_t*>columns.offsets.data, columns.n_sequences)
            for w in range(self.table.n_cells):
                window = self.table.windows + w
                for t in range(columns.n_tokens):
                    cell = bounds + t * n_columns + window.source
                    self.sums.path[t] = self.number_of(window, columns.text.data + cell[0], cell[1] - cell[0])
                self.add_cells(window)
                self.place_cells(window)
            self.finish()
        return 0

    cdef int read_text(
        self, str text, bint fold, const int64_t* starts, const int64_t* ends, const int64_t* offsets,
        Py_ssize_t n_sequences,
    ) except -1:
        # Likewise for a model of one column, and tokens that a tokenizer found in a text.
        cdef int kind = PyUnicode_KIND(text)
        cdef void* data = PyUnicode_DATA(text)
        cdef Py_ssize_t t, i
        cdef uint32_t code
        cdef int32_t* known
        cdef char* out
        with nogil:
            self.begin(offsets, n_sequences)
            for t in range(offsets[n_sequences] if self.table.n_cells else 0):
                code = PyUnicode_READ(kind, data, starts[t])
                known = self.characters + (code if ends[t] == starts[t] + 1 and code < N_CODES else 0)
                if known[0]:
                    self.sums.path[t] = known[0] - 1
                    continue
                out = reserve(&self.token, 4 * (ends[t] - starts[t]))
                for i in range(starts[t], ends[t]):
                    code = PyUnicode_READ(kind, data, i)
                    out = write_utf8(out, fold_code(code) if fold else code)
                self.sums.path[t] = self.number_of(self.table.windows, self.token.data, out - self.token.data)
                known[0] = self.sums.path[t] + 1
                self.characters[0] = 0
            if self.table.n_cells:
                self.add_cells(self.table.windows)
                self.place_cells(self.table.windows)
            self.finish()
        return 0

    cdef int begin(self, const int64_t* offsets, Py_ssize_t n_sequences) except -1 nogil:
        # Until there is a path, its room holds the numbers of one column's cells.
        self.n_tokens += offsets[n_sequences]
        if self.n_tokens >= FEW_TOKENS > self.n_tokens - offsets[n_sequences]:
            with gil:
                self.move_recent(min(self.table.offsets.shape[0] + FEWEST_PAIRS, MOST_PAIRS))
                self.move_rows(max(self.most_bytes, self.rows.capacity))
        self.n_positions = offsets[n_sequences] + 2 * self.table.reach * n_sequences
        reserve(&self.places, 4 * (self.n_positions * self.n_slots + offsets[n_sequences]))
        self.sums.offsets, self.sums.n_sequences = offsets, n_sequences
        self.sums.places = <int32_t*>self.places.data
        self.sums.path = <int32_t*>self.places.data + self.n_positions * self.n_slots
        return 0

    cdef int finish(self) except -1 nogil:
        cdef Py_ssize_t w
        for w in range(self.table.n_cells, self.table.n_cells + self.table.n_joined):
            self.place_grams(self.table.windows + w)
        self.sums.rows = self.rows.data
        return 0

    cdef void place_cells(self, const Window* window) noexcept nogil:
        cdef const int32_t* known = <int32_t*>self.slots[window.slot].numbers.data
        cdef const int32_t* numbers = self.sums.path
        cdef const int64_t* offsets = self.sums.offsets
        cdef Py_ssize_t s, t, reach = self.table.reach, step = self.n_slots, n_own = 1 + window.n_parts
        cdef int32_t* out = <int32_t*>self.places.data + window.slot
        for s in range(self.sums.n_sequences):
            for t in range(reach):
                out = copy_slots(out, step, known + t * n_own, n_own)
            for t in range(offsets[s], offsets[s + 1]):
                out = copy_slots(out, step, known + numbers[t] * n_own, n_own)
            for t in range(reach, 2 * reach):
                out = copy_slots(out, step, known + t * n_own, n_own)

    cdef inline int number_of(self, const Window* window, const char* text, Py_ssize_t size) except -1 nogil:
        # Of a cell in a Buffer. One of up to eight bytes is its own key, since text holds no NUL.
        cdef uint64_t key
        if size > 8:
            return self.number_cell(window, text, size)
        memcpy(&key, text, 8)
        key &= (1ULL << 4 * size << 4 * size) - 1
        cdef Recent* recent = recent_for(self.recent, self.n_pairs, window.slot + 1, key)
        cdef int32_t number = recall(recent, window.slot + 1, key)
        if number < 0:
            number = self.number_cell(window, text, size)
            remember(recent, window.slot + 1, key, number)
        return number

    cdef int32_t number_cell(self, const Window* window, const char* text, Py_ssize_t size) except -1 nogil:
        return 2 * self.table.reach + find(&self.slots[window.slot].texts, text, size, True)

    cdef int add_cells(self, const Window* window) except -1 nogil:
        # For each new cell, sums the windows of the patterns that read it alone, and numbers its readings.
        cdef int32_t[BURST] places, found
        cdef Slot* slot = self.slots + window.slot
        cdef Py_ssize_t i, k, n, n_own = 1 + window.n_parts, first = slot.numbers.size // (4 * n_own)
        cdef Pattern* pattern
        cdef int32_t* own
        while first < 2 * self.table.reach + slot.texts.size:
            n = min(<Py_ssize_t>BURST, 2 * self.table.reach + slot.texts.size - first)
            own = <int32_t*>extend(&slot.numbers, 4 * n * n_own)
            for i in range(n):
                own[i * n_own] = places[i] = self.new_window(window.size)
            for k in range(window.n_patterns):
                pattern = self.table.grams.patterns + window.patterns[k]
                for i in range(n):
                    self.write_key(&slot.texts, first + i, pattern.macros, pattern.n_macros, True)
                find_all(&pattern.grams, &self.keys, found, False)
                self.table.add_grams(self.rows.data, places, window.patterns[k], found, n)
            for k in range(window.n_parts):
                pattern = self.table.grams.patterns + window.parts[k].first
                for i in range(n):
                    self.write_key(&slot.texts, first + i, pattern.macros + window.parts[k].second, 1, False)
                find_all(&slot[1 + k].texts, &self.keys, found, True)
                for i in range(n):
                    own[i * n_own + 1 + k] = found[i]
            first += n
        return 0

    cdef inline int write_key(
        self, const Table* cells, Py_ssize_t number, const Macro* macros, Py_ssize_t n_macros, bint tails
    ) except -1 nogil:
        # Adds a key: what the macros make of a cell or a boundary.
        cdef Py_ssize_t m, size = 0, reach = self.table.reach
        cdef const char* text = NULL
        if number >= 2 * reach:
            text = string_at(cells, number - 2 * reach, &size)
        cdef char* end
        for m in range(n_macros):
            end = reserve(&self.keys.text, 4 + 2 * size + macros[m].tail_size)
            if text == NULL:
                end = write_boundary(end, number - reach + (number >= reach))
            else:
                end = write_cell(end, macros + m, text, size)
            self.keys.text.size = (write_tail(end, macros + m) if tails else end) - self.keys.text.data
        return put_int64(&self.keys.ends, self.keys.text.size)

    cdef int place_grams(self, const Window* window) except -1 nogil:
        # A gram's key is the numbers of its readings side by side. Where they do not fit, it has none.
        cdef uint64_t[BURST] keys
        cdef Recent* recents[BURST]
        cdef int32_t[BURST] missed, found
        cdef Py_ssize_t m, k, n, n_missed, first = 0, last = self.n_positions
        cdef Py_ssize_t slot = window.slot, step = self.n_slots, bits = 64 // window.n_parts
        cdef int32_t* places
        cdef const int32_t* numbers
        cdef int32_t place, tag = slot + 1
        cdef Py_ssize_t unit = 4 if self.table.is_single else 8
        for m in range(window.n_parts):
            first = max(first, -window.parts[m].first)
            last = min(last, self.n_positions - window.parts[m].first)
            if self.slots[window.parts[m].second].texts.size >> bits:
                tag = -1
        while first < last:
            n = min(<Py_ssize_t>BURST, last - first)
            places = <int32_t*>self.places.data + first * step
            memset(keys, 0, n * sizeof(uint64_t))
            for m in range(window.n_parts):
                numbers = places + window.parts[m].first * step + window.parts[m].second
                for k in range(n):
                    keys[k] = keys[k] << bits | <uint64_t>numbers[k * step]
            for k in range(n):
                recents[k] = recent_for(self.recent, self.n_pairs, tag, keys[k])
                prefetch(recents[k])
            n_missed = 0
            for k in range(n):
                place = places[k * step + slot] = recall(recents[k], tag, keys[k])
                prefetch(self.rows.data + place * unit)
                missed[n_missed] = k
                n_missed += place < 0

            for m in range(n_missed):
                self.write_gram(window, places + missed[m] * step)
            if n_missed:
                self.find_places(window, found, n_missed)
            for m in range(n_missed):
                k = missed[m]
                places[k * step + slot] = found[m]
                if tag > 0:
                    remember(recents[k], tag, keys[k], found[m])
            first += n
        return 0

    cdef int write_gram(self, const Window* window, const int32_t* places) except -1 nogil:
        cdef const Macro* macros = self.table.grams.patterns[window.source].macros
        cdef Py_ssize_t m, number, size
        cdef Pair part
        cdef const char* text
        cdef char* end
        for m in range(window.n_parts):
            part = window.parts[m]
            number = places[part.first * self.n_slots + part.second]
            text = string_at(&self.slots[part.second].texts, number, &size)
            end = write_verbatim(reserve(&self.keys.text, size + macros[m].tail_size), text, size)
            self.keys.text.size = write_tail(end, macros + m) - self.keys.text.data
        return put_int64(&self.keys.ends, self.keys.text.size)

    cdef int find_places(self, const Window* window, int32_t* places, Py_ssize_t n) except -1 nogil:
        # Of the windows of the n grams whose keys are waiting.
        cdef int32_t[BURST] grams
        cdef int32_t* known = <int32_t*>self.slots[window.slot].numbers.data
        cdef Py_ssize_t i
        find_all(&self.table.grams.patterns[window.source].grams, &self.keys, grams, False)
        for i in range(n):
            places[i] = 0 if grams[i] < 0 else known[grams[i]]
            if places[i]:
                grams[i] = -1
            elif grams[i] >= 0:
                places[i] = known[grams[i]] = self.new_window(window.size)
        self.table.add_grams(self.rows.data, places, window.source, grams, n)
        return 0

    cdef int32_t new_window(self, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t unit = 4 if self.table.is_single else 8, place = self.rows.size // unit
        if place + size > INT32_MAX:
            with gil:
                raise MemoryError("a sequence has too many different tokens: split it into shorter ones")
        if self.rows.size + size * unit + SPARE > self.rows.capacity:
            with gil:
                self.move_rows(2 * (self.rows.size + size * unit + SPARE))
        self.rows.size += size * unit
        return place

    cdef int move_rows(self, Py_ssize_t capacity) except -1:
        cdef char* data
        memory = aligned_zeros(capacity, &data)
        if self.rows.size:
            memcpy(data, self.rows.data, self.rows.size)
        self.rows_memory, self.rows = memory, Buffer(data, self.rows.size, capacity)
        return 0

    cdef int move_recent(self, Py_ssize_t n_pairs) except -1:
        self.recent_memory = aligned_zeros(2 * n_pairs * sizeof(Recent), <char**>&self.recent)
        self.n_pairs = n_pairs
        return 0

    cdef Py_ssize_t n_bytes(self) noexcept:
        cdef Py_ssize_t slot, total = self.rows.size + self.keys.text.capacity
        for slot in range(self.n_slots):
            total += self.slots[slot].texts.records.size + 32 * self.slots[slot].texts.size
        return total


cdef object aligned_zeros(Py_ssize_t size, char** data):
    # Returns what owns them. NumPy asks for huge pages, which spare most page faults; those that are never
    # written take no memory.
    cdef unsigned char[::1] memory = np.zeros(size + 64, np.uint8)
    data[0] = <char*>&memory[0] + -<size_t>&memory[0] % 64
    return memory


cdef inline int32_t* copy_slots(
    int32_t* out, Py_ssize_t step, const int32_t* own, Py_ssize_t n_own
) noexcept nogil:
    # Returns the next position's.
    cdef Py_ssize_t k
    out[0] = own[0]
    for k in range(1, min(n_own, 4)):  # with a bound, it is unrolled
        out[k] = own[k]
    if n_own > 4:
        memcpy(out, own, 4 * n_own)
    return out + step
