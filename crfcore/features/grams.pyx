"""A template's lines as patterns, and the grams of a batch of sequences.

Lines that differ only in their prefix and by a shift of rows, as `U00:%x[-1,0]` and `U01:%x[0,0]` do, share a
pattern. A pattern's text at one position is a gram, and an attribute is a line's prefix and a gram. So a
window of five words costs one lookup, and that gram gives attributes to a span of five tokens.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free

from crfcore.features.buffer cimport Buffer, put_bytes, put_int64
from crfcore.features.columns cimport Columns
from crfcore.features.macros cimport CLASS, LENGTH, LOWER, PREFIX, SHAPE, SUFFIX, VERBATIM, Macro
from crfcore.features.patterns cimport Pattern, PatternSearch
from crfcore.features.strings cimport Keys, StringTable, find_all, release, string_at

from collections import Counter

import numpy as np

cdef dict FUNCTIONS = {
    "x": VERBATIM,
    "lower": LOWER,
    "shape": SHAPE,
    "class": CLASS,
    "length": LENGTH,
    "prefix": PREFIX,
    "suffix": SUFFIX,
}
cdef object zeros = np.zeros, INT32 = np.dtype(np.int32)


@cython.final
cdef class Grams:
    """The patterns of a template's parsed lines, and the grams in some attribute names.

    Grams are numbered pattern after pattern. A pattern's first number stands for any gram that it lacks.
    """

    def __init__(self, lines, StringTable names not None):
        cdef Py_ssize_t i
        cdef Pattern* pattern
        self.literals, self.n_lines = [], len(lines)
        self.lines = <Line*>allocate(len(lines), sizeof(Line))
        self.patterns = <Pattern*>allocate(len(lines), sizeof(Pattern))
        self.macros, self.places = [], []
        numbers = {}
        for i, line in enumerate(lines):
            shift = line.macros[0].row if line.macros else 0
            macros = tuple([macro._replace(row=macro.row - shift) for macro in line.macros])
            if macros not in numbers:
                numbers[macros] = self.n_patterns
                self.add_pattern(macros, shift)
            self.places.append((numbers[macros], shift))
            prefix = line.prefix.encode()
            self.literals.append(prefix)
            self.lines[i] = Line(prefix, len(prefix), numbers[macros], -shift)
            pattern = self.patterns + self.lines[i].pattern
            pattern.least_shift = min(pattern.least_shift, shift)
            pattern.most_shift = max(pattern.most_shift, shift)
            self.lead = max(self.lead, pattern.most_shift - pattern.least_shift)
        for i in range(self.n_lines):
            self.lines[i].lag += self.patterns[self.lines[i].pattern].most_shift
        readers = Counter([macros[0].column for macros in numbers if len(macros) == 1])
        for macros, i in numbers.items():
            self.patterns[i].shares_cell = len(macros) == 1 and readers[macros[0].column] >= 3
        self.known = self.learn(names, [line.prefix for line in lines])

    def __dealloc__(self):
        cdef Py_ssize_t p
        for p in range(self.n_patterns):
            free(self.patterns[p].macros)
            release(&self.patterns[p].grams)
        free(self.patterns)
        free(self.lines)

    cdef int add_pattern(self, tuple macros, Py_ssize_t shift) except -1:
        cdef Pattern* pattern = self.patterns + self.n_patterns
        cdef Py_ssize_t m
        pattern.macros = <Macro*>allocate(len(macros), sizeof(Macro))
        self.n_patterns += 1
        self.macros.append(macros)
        pattern.n_macros, pattern.least_shift, pattern.most_shift = len(macros), shift, shift
        for m, macro in enumerate(macros):
            tail = macro.tail.encode()
            self.literals.append(tail)
            pattern.macros[m] = Macro(
                FUNCTIONS[macro.function], macro.size, macro.row, macro.column, tail, len(tail),
            )
        return 0

    cdef object learn(self, StringTable names, list prefixes):
        # Files each name under every line that could give it, and returns their (ids, lines, grams).
        cdef Py_ssize_t k, size, done = 0
        cdef const char* name
        cdef const Line* line
        cdef bint last
        cdef Keys keys = Keys(Buffer(NULL, 0, 0), Buffer(NULL, 0, 0))
        matches = names.starting_with(prefixes)
        patterns = [self.lines[k].pattern for k in range(self.n_lines)]
        order = np.argsort(np.array(patterns, np.min_scalar_type(self.n_lines))[matches[:, 1]], kind="stable")
        cdef const int32_t[::1] ids = matches[order, 0], lines = matches[order, 1]
        cdef int32_t[::1] grams = np.empty(len(order), INT32)
        try:
            with nogil:
                for k in range(ids.shape[0]):
                    line, name = self.lines + lines[k], string_at(&names.table, ids[k], &size)
                    put_bytes(&keys.text, name + line.prefix_size, size - line.prefix_size)
                    put_int64(&keys.ends, keys.text.size)
                    last = k + 1 == ids.shape[0] or self.lines[lines[k + 1]].pattern != line.pattern
                    if last or k % 256 == 0:
                        find_all(&self.patterns[line.pattern].grams, &keys, &grams[done], True)
                        done = k + 1
        finally:
            free(keys.text.data)
            free(keys.ends.data)
        return ids.base, lines.base, grams.base

    def firsts(self):
        """Each pattern's first number, and then how many numbers there are."""
        sizes = [self.patterns[p].grams.size + 1 for p in range(self.n_patterns)]
        return np.cumsum([0, *sizes], dtype=np.int64)

    def links(self):
        """For each known attribute and line that can give it: (attribute, line, gram within its pattern)."""
        return self.known

    def find(self, Columns columns not None, bint grow):
        """A matrix of grams with a column for each pattern. With `grow`, new grams get numbers.

        A sequence has `lead` rows, and then one for each token. A gram stands in the first row of its span.
        """
        cdef Py_ssize_t p, first = 0, n_rows = columns.n_tokens + self.lead * columns.n_sequences
        cdef int32_t[:, ::1] grams = zeros((n_rows, self.n_patterns), INT32)
        cdef PatternSearch search = PatternSearch(columns, grow)
        cdef Pattern* pattern
        with nogil:
            for p in range(self.n_patterns):
                pattern = self.patterns + p
                place(search.run(pattern), pattern, columns, &grams[0, p], self.n_patterns, self.lead, first)
                first += pattern.grams.size + 1
        if first > INT32_MAX:
            raise ValueError(f"a template can have at most {INT32_MAX} attributes")
        return grams.base


cdef void place(
    const int32_t* found, const Pattern* pattern, Columns columns, int32_t* column, Py_ssize_t step,
    Py_ssize_t lead, int32_t first,
) noexcept nogil:
    cdef const int64_t* offsets = <int64_t*>columns.offsets.data
    cdef Py_ssize_t s, row, end, spread = pattern.most_shift - pattern.least_shift
    for s in range(columns.n_sequences):
        if offsets[s] < offsets[s + 1]:
            end = offsets[s + 1] + (s + 1) * lead
            for row in range(end - (offsets[s + 1] - offsets[s]) - spread, end):
                column[row * step] = first + 1 + found[0]
                found += 1


cdef void* allocate(Py_ssize_t n, Py_ssize_t size) except NULL:
    cdef void* memory = calloc(n + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory
