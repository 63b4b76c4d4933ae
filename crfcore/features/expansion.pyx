"""Expands templates into sparse rows of attribute ids.

Lines that differ only in their prefix and by a shift of rows, as `U00:%x[-1,0]` and `U01:%x[0,0]` do, share a
pattern. A pattern's text (a gram) is built and looked up once for each position, and the gram's record holds
the attribute id for each of those lines. So a window of five words costs one lookup.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from crfcore._kernels.simd cimport prefetch
from crfcore.features.buffer cimport Buffer, extend, put_bytes, put_int64, read_utf8, reserve, write_utf8
from crfcore.features.columns cimport Columns
from crfcore.features.strings cimport Keys, StringTable, Table, find, find_all, release, string_at, to_array

import numpy as np

cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)

cdef extern from "Python.h" nogil:  # lookups in constant tables
    uint32_t Py_UNICODE_TOLOWER(uint32_t code)
    bint Py_UNICODE_ISUPPER(uint32_t code)
    bint Py_UNICODE_ISLOWER(uint32_t code)
    bint Py_UNICODE_ISDIGIT(uint32_t code)
    bint Py_UNICODE_ISNUMERIC(uint32_t code)
    bint Py_UNICODE_ISALPHA(uint32_t code)

cdef enum Function:
    VERBATIM, LOWER, SHAPE, PREFIX, SUFFIX

cdef dict FUNCTIONS = {"x": VERBATIM, "lower": LOWER, "shape": SHAPE, "prefix": PREFIX, "suffix": SUFFIX}

cdef enum:
    STRETCH = 1024  # tokens that are expanded at a time
    MAX_ROW = 8
    SPAN = STRETCH + 2 * MAX_ROW  # the grams of one pattern that they can read
    MANY_TOKENS = 256  # from here on, it pays to find the grams of each distinct cell once


cdef struct Macro:
    Function function
    Py_ssize_t size  # of a prefix or suffix
    Py_ssize_t row
    Py_ssize_t column
    const char* tail  # the literal text after it
    Py_ssize_t tail_size


cdef struct Pattern:
    Macro* macros
    Py_ssize_t n_macros
    Py_ssize_t n_lines
    Py_ssize_t least_shift
    Py_ssize_t most_shift
    Table grams
    Buffer attributes  # int32 by (gram, slot); -1 where there is none


cdef struct Line:
    const char* prefix
    Py_ssize_t prefix_size
    Pattern* pattern
    Py_ssize_t first_gram  # where the gram for a stretch's first token lies in the scratch
    Py_ssize_t slot  # its number among the lines of its pattern


cdef inline uint32_t class_of(uint32_t code) noexcept nogil:
    # Saved models depend on these classes: a change needs a new macro.
    if code < 128:
        return 88 if 65 <= code <= 90 else 120 if 97 <= code <= 122 else 100 if 48 <= code <= 57 else code
    if Py_UNICODE_ISDIGIT(code):
        return 100  # d
    if Py_UNICODE_ISNUMERIC(code):
        return 110  # n, as in 三 and 万
    if not Py_UNICODE_ISALPHA(code):
        return code
    if 0x3040 <= code < 0x3100:
        return 104 if code < 0x30A0 else 107  # h for hiragana, k for katakana
    return 88 if Py_UNICODE_ISUPPER(code) else 120 if Py_UNICODE_ISLOWER(code) else 99  # X, x, c


cdef inline bint copy_cell(char* out, const char* text, Py_ssize_t size, bint lower) noexcept nogil:
    # Copies eight bytes at a time, as Buffers allow. Returns False if it was to lower more than ASCII.
    cdef uint64_t word, seen = 0, ones = 0x0101010101010101ULL
    cdef Py_ssize_t i = 0
    while i < size:
        memcpy(&word, text + i, 8)
        if lower:
            seen |= word << 8 * max(i + 8 - size, 0)
            word |= ((word + ones * (128 - 65)) & ~(word + ones * (127 - 90)) & ones * 128) >> 2  # A to Z
        memcpy(out + i, &word, 8)
        i += 8
    return not seen & ones * 128


cdef inline int put_cell(Buffer* out, const Macro* macro, const char* text, Py_ssize_t size) except -1 nogil:
    cdef char* end = reserve(out, 2 * size)  # a lower-case letter can take more bytes
    cdef const char* stop = text + size
    cdef Py_ssize_t found = 0, n = min(size, macro.size) if macro.function >= PREFIX else size
    cdef unsigned int code, previous = 0
    if macro.function != SHAPE and copy_cell(
        end, stop - n if macro.function == SUFFIX else text, n, macro.function != VERBATIM,
    ):
        out.size += n
        return 0
    if macro.function == SUFFIX:
        text = stop
        while found < n and stop - text < size:
            text -= 1
            found += text[0] & 0xC0 != 0x80  # not a character's later byte
    while n and text < stop:
        text = read_utf8(text, &code)
        n -= 1
        code = class_of(code) if macro.function == SHAPE else Py_UNICODE_TOLOWER(code)
        if code != previous or macro.function != SHAPE:
            end = write_utf8(end, code)
        previous = code
    out.size = end - out.data
    return 0


cdef inline int put_boundary(Buffer* out, Py_ssize_t distance) except -1 nogil:
    # _B-k for k places before the first token, _B+k for k places after the last.
    cdef Py_ssize_t k = -distance if distance < 0 else distance
    put_bytes(out, b"_B-" if distance < 0 else b"_B+", 3)
    extend(out, 1)[0] = 48 + k % 10  # a position that a line really reads has k <= 8
    return 0


@cython.final
@cython.internal
cdef class Scratch:
    cdef Keys keys
    cdef Buffer grams, row_offsets, ids, offsets
    cdef Table cells
    cdef Buffer cell_numbers  # int32 by (column, token)
    cdef Buffer memo  # int32: for some patterns, the grams of the boundaries and then of the cells
    cdef Buffer memo_starts  # int64 by pattern: where its boundary 0 is in the memo, or 0 for none

    def __dealloc__(self):
        free(self.keys.text.data)
        free(self.keys.ends.data)
        free(self.grams.data)
        free(self.row_offsets.data)
        free(self.ids.data)
        free(self.offsets.data)
        free(self.cell_numbers.data)
        free(self.memo.data)
        free(self.memo_starts.data)
        release(&self.cells)


@cython.final
cdef class Expander:
    """A template, indexed against a table of attribute names. `lines` are the template's parsed lines."""

    cdef StringTable names
    cdef list literals  # owns the bytes that the structs point into
    cdef Line* lines
    cdef Pattern* patterns
    cdef Py_ssize_t n_lines, n_patterns

    def __init__(self, lines, StringTable names not None):
        cdef Py_ssize_t i
        cdef Pattern* pattern
        self.names, self.literals, self.n_lines = names, [], len(lines)
        self.lines = <Line*>allocate(len(lines), sizeof(Line))
        self.patterns = <Pattern*>allocate(len(lines), sizeof(Pattern))
        numbers = {}
        for i, line in enumerate(lines):
            shift = line.macros[0].row if line.macros else 0
            macros = tuple([macro._replace(row=macro.row - shift) for macro in line.macros])
            if macros not in numbers:
                numbers[macros] = self.n_patterns
                self.add_pattern(macros, shift)
            pattern = self.patterns + <Py_ssize_t>numbers[macros]
            pattern.least_shift = min(pattern.least_shift, shift)
            pattern.most_shift = max(pattern.most_shift, shift)
            self.literals.append(line.prefix.encode())
            prefix = self.literals[len(self.literals) - 1]
            self.lines[i] = Line(prefix, len(prefix), pattern, shift, pattern.n_lines)
            pattern.n_lines += 1
        for i in range(self.n_lines):
            pattern = self.lines[i].pattern
            self.lines[i].first_gram += (pattern - self.patterns) * SPAN - pattern.least_shift
            memset(reserve(&pattern.attributes, 4 * pattern.n_lines), 0xFF, 4 * pattern.n_lines)
        with nogil:
            self.index_names()

    def __dealloc__(self):
        cdef Py_ssize_t p
        for p in range(self.n_patterns):
            free(self.patterns[p].macros)
            free(self.patterns[p].attributes.data)
            release(&self.patterns[p].grams)
        free(self.patterns)
        free(self.lines)

    cdef int add_pattern(self, tuple macros, Py_ssize_t shift) except -1:
        cdef Pattern* pattern = self.patterns + self.n_patterns
        cdef Py_ssize_t m
        pattern.macros = <Macro*>allocate(len(macros), sizeof(Macro))
        self.n_patterns += 1
        pattern.n_macros, pattern.least_shift, pattern.most_shift = len(macros), shift, shift
        for m, macro in enumerate(macros):
            tail = macro.tail.encode()
            self.literals.append(tail)
            pattern.macros[m] = Macro(
                FUNCTIONS[macro.function], macro.size, macro.row, macro.column, tail, len(tail),
            )
        return 0

    cdef int index_names(self) except -1 nogil:
        # Files each attribute under every line that could produce it.
        cdef Py_ssize_t id, i, gram, size
        cdef const char* name
        cdef Line* line
        cdef Pattern* pattern
        for id in range(self.names.table.size):
            name = string_at(&self.names.table, id, &size)
            for i in range(self.n_lines):
                line = self.lines + i
                if starts_with(name, size, line.prefix, line.prefix_size):
                    pattern = line.pattern
                    gram = find(&pattern.grams, name + line.prefix_size, size - line.prefix_size, True)
                    cover_grams(pattern)
                    (<int32_t*>pattern.attributes.data)[gram * pattern.n_lines + line.slot] = id
        return 0

    def expand(self, Columns columns not None, bint grow):
        """(sequence offsets, row offsets, ids). With `grow`, new names join the table."""
        cdef Scratch work = Scratch()
        cdef const int64_t* offsets = <int64_t*>columns.offsets.data
        cdef Py_ssize_t s, column, first, last, length
        with nogil:
            put_bytes(&work.offsets, columns.offsets.data, columns.offsets.size)
            put_int64(&work.row_offsets, 0)
            reserve(&work.ids, 4 * columns.n_tokens * self.n_lines)
            reserve(&work.grams, self.n_patterns * SPAN * 4)
            reserve(&work.keys.text, 0)
            memset(reserve(&work.memo_starts, 8 * self.n_patterns), 0, 8 * self.n_patterns)
            if columns.n_tokens >= MANY_TOKENS:
                reserve(&work.cell_numbers, 4 * max(1, columns.n_columns) * columns.n_tokens)
                for column in range(max(1, columns.n_columns)):
                    self.remember_cells(columns, column, grow, work)
            for s in range(columns.offsets.size // 8 - 1):
                first, length = 0, offsets[s + 1] - offsets[s]
                while first < length:
                    last = min(first + STRETCH, length)
                    self.find_grams(columns, offsets[s], length, first, last, grow, work)
                    if grow:
                        self.name_new_attributes(last - first, work)
                    self.list_attributes(last - first, work)
                    first = last
        return to_array(&work.offsets, INT64), to_array(&work.row_offsets, INT64), to_array(&work.ids, INT32)

    cdef int remember_cells(
        self, Columns columns, Py_ssize_t column, bint grow, Scratch work,
    ) except -1 nogil:
        # For the patterns that read one cell of this column, finds the gram of each distinct cell once.
        cdef Py_ssize_t p, t, size, n_readers = 0, n_columns = max(1, columns.n_columns)
        cdef const int64_t* cell = <int64_t*>columns.bounds.data + column
        cdef const char* text
        cdef Pattern* pattern
        for p in range(self.n_patterns):
            n_readers += self.patterns[p].n_macros == 1 and self.patterns[p].macros.column == column
        if n_readers < 3:
            return 0
        cdef int32_t* numbers = <int32_t*>work.cell_numbers.data + column * columns.n_tokens
        for t in range(columns.n_tokens):
            numbers[t] = find(&work.cells, columns.text.data + cell[0], cell[1] - cell[0], True)
            cell += n_columns
        for p in range(self.n_patterns):
            pattern = self.patterns + p
            if pattern.n_macros == 1 and pattern.macros.column == column:
                for t in range(-MAX_ROW, MAX_ROW + 1 + work.cells.size):
                    if t <= MAX_ROW:
                        put_boundary(&work.keys.text, t)
                    else:
                        text = string_at(&work.cells, t - MAX_ROW - 1, &size)
                        put_cell(&work.keys.text, pattern.macros, text, size)
                    put_bytes(&work.keys.text, pattern.macros.tail, pattern.macros.tail_size)
                    put_int64(&work.keys.ends, work.keys.text.size)
                (<int64_t*>work.memo_starts.data)[p] = work.memo.size // 4 + MAX_ROW
                look_up(pattern, &work.keys, <int32_t*>extend(&work.memo, work.keys.ends.size // 2), grow)
        return 0

    cdef int find_grams(
        self, Columns columns, Py_ssize_t start, Py_ssize_t length, Py_ssize_t first, Py_ssize_t last,
        bint grow, Scratch work,
    ) except -1 nogil:
        # For tokens `first` to `last` of the sequence at `start`: each gram that a line reads.
        cdef const char* text = columns.text.data
        cdef const int64_t* cell
        cdef const int32_t* memo
        cdef const int32_t* numbers
        cdef Py_ssize_t p, t, m, row, low, high, n_columns = max(1, columns.n_columns)
        cdef Pattern* pattern
        cdef const Macro* macro
        cdef int32_t* grams
        for p in range(self.n_patterns):
            pattern, grams = self.patterns + p, <int32_t*>work.grams.data + p * SPAN
            low, high = first + pattern.least_shift, last + pattern.most_shift
            if (<int64_t*>work.memo_starts.data)[p]:
                memo = <int32_t*>work.memo.data + (<int64_t*>work.memo_starts.data)[p]
                numbers = <int32_t*>work.cell_numbers.data + pattern.macros.column * columns.n_tokens + start
                for t in range(low, high):
                    row = t if t < 0 else t - length + 1 if t >= length else MAX_ROW + 1 + numbers[t]
                    grams[t - low] = memo[row]
            elif pattern.n_macros == 0:
                put_int64(&work.keys.ends, 0)
                look_up(pattern, &work.keys, grams, grow)
                for t in range(1, high - low):
                    grams[t] = grams[0]
            else:
                for t in range(low, high):
                    for m in range(pattern.n_macros):
                        macro = pattern.macros + m
                        row = t + macro.row
                        if 0 <= row < length:
                            cell = <int64_t*>columns.bounds.data + (start + row) * n_columns + macro.column
                            put_cell(&work.keys.text, macro, text + cell[0], cell[1] - cell[0])
                        else:
                            put_boundary(&work.keys.text, row if row < 0 else row - length + 1)
                        if macro.tail_size == 1:
                            extend(&work.keys.text, 1)[0] = macro.tail[0]
                        elif macro.tail_size:
                            put_bytes(&work.keys.text, macro.tail, macro.tail_size)
                    put_int64(&work.keys.ends, work.keys.text.size)
                look_up(pattern, &work.keys, grams, grow)
        return 0

    cdef int name_new_attributes(self, Py_ssize_t n_tokens, Scratch work) except -1 nogil:
        cdef Py_ssize_t t, i, gram, size
        cdef const char* text
        cdef int32_t* id
        cdef Line* line
        for t in range(n_tokens):
            for i in range(self.n_lines):
                line = self.lines + i
                gram = (<int32_t*>work.grams.data)[line.first_gram + t]
                id = <int32_t*>line.pattern.attributes.data + gram * line.pattern.n_lines + line.slot
                if id[0] < 0:
                    text = string_at(&line.pattern.grams, gram, &size)
                    put_bytes(&work.keys.text, line.prefix, line.prefix_size)
                    put_bytes(&work.keys.text, text, size)
                    id[0] = find(&self.names.table, work.keys.text.data, work.keys.text.size, True)
                    work.keys.text.size = 0
        return 0

    cdef int list_attributes(self, Py_ssize_t n_tokens, Scratch work) except -1 nogil:
        cdef int32_t* ids = <int32_t*>work.ids.data
        cdef int64_t* ends = <int64_t*>extend(&work.row_offsets, 8 * n_tokens)
        cdef const int32_t* grams = <int32_t*>work.grams.data
        cdef const Line* lines = self.lines
        cdef const Pattern* pattern
        cdef Py_ssize_t t, i, record, n_lines = self.n_lines, n = work.ids.size // 4
        cdef int32_t gram, id
        for t in range(n_tokens):
            for i in range(n_lines):  # with no branch: an unknown gram reads the first record, and is dropped
                pattern, gram = lines[i].pattern, grams[lines[i].first_gram + t]
                record = (gram & ~(gram >> 31)) * pattern.n_lines
                id = (<int32_t*>pattern.attributes.data)[record + lines[i].slot]
                ids[n] = id
                n += (id | gram) >= 0
            ends[t] = n
        work.ids.size = 4 * n
        return 0


cdef int look_up(Pattern* pattern, Keys* keys, int32_t* grams, bint grow) except -1 nogil:
    cdef Py_ssize_t k, n = keys.ends.size // 8
    find_all(&pattern.grams, keys, grams, grow)
    if grow:
        cover_grams(pattern)
    for k in range(n):
        prefetch(<char*>(<size_t>pattern.attributes.data + 4 * grams[k] * pattern.n_lines))
    return 0


cdef void* allocate(Py_ssize_t n, Py_ssize_t size) except NULL:
    cdef void* memory = calloc(n + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline bint starts_with(
    const char* text, Py_ssize_t size, const char* prefix, Py_ssize_t n,
) noexcept nogil:
    while 0 < n <= size and text[n - 1] == prefix[n - 1]:  # lines differ most at the ends of their prefixes
        n -= 1
    return n == 0


cdef inline int cover_grams(Pattern* pattern) except -1 nogil:
    # Gives each new gram a record with no attributes.
    cdef Py_ssize_t missing = 4 * pattern.grams.size * pattern.n_lines - pattern.attributes.size
    memset(extend(&pattern.attributes, missing), 0xFF, missing)
    return 0
