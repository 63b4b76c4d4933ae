"""Turns a matrix of grams into sparse rows of attribute ids, in the order of the template's lines."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from crfcore.features.buffer cimport Buffer, put_bytes
from crfcore.features.grams cimport Grams, Line
from crfcore.features.strings cimport StringTable, find, string_at

import numpy as np


@cython.final
cdef class Expander:
    """The attribute that each line makes of each gram. It is out of date once `grams` has grown."""

    def __init__(self, Grams grams not None):
        firsts = grams.firsts()
        patterns = np.array([grams.lines[i].pattern for i in range(grams.n_lines)], np.int64)
        sizes = np.diff(firsts)[patterns]
        starts = np.cumsum(sizes) - sizes - firsts[patterns]
        attributes = np.full(sizes.sum(), -1, np.int32)
        self.grams, self.firsts, self.starts, self.attributes = grams, firsts, starts, attributes
        cdef const int32_t[::1] ids, lines, numbers
        cdef Py_ssize_t k
        ids, lines, numbers = grams.links()
        for k in range(ids.shape[0]):
            self.attributes_of(lines[k])[numbers[k]] = ids[k]

    cdef int32_t* attributes_of(self, Py_ssize_t line) noexcept nogil:
        # By the gram's number within the line's pattern. At -1 there is none.
        return &self.attributes[self.starts[line] + self.firsts[self.grams.lines[line].pattern]] + 1

    def name_new_attributes(
        self, const int32_t[:, ::1] found, const int64_t[::1] offsets, StringTable names not None,
    ):
        """Give ids to the attributes that have none, in order of first use."""
        cdef Py_ssize_t s, row, i, gram, size, lead = self.grams.lead
        cdef const Line* line
        cdef const char* text
        cdef int32_t* id
        cdef Buffer name = Buffer(NULL, 0, 0)
        try:
            with nogil:
                for s in range(offsets.shape[0] - 1):
                    for row in range(offsets[s] + (s + 1) * lead, offsets[s + 1] + (s + 1) * lead):
                        for i in range(self.grams.n_lines):
                            line = self.grams.lines + i
                            gram = found[row - line.lag, line.pattern]
                            id = &self.attributes[self.starts[i] + gram]
                            if id[0] >= 0:
                                continue
                            text = string_at(
                                &self.grams.patterns[line.pattern].grams,
                                gram - self.firsts[line.pattern] - 1, &size,
                            )
                            name.size = 0
                            put_bytes(&name, line.prefix, line.prefix_size)
                            put_bytes(&name, text, size)
                            id[0] = find(&names.table, name.data, name.size, True)
        finally:
            free(name.data)

    def list_attributes(self, const int32_t[:, ::1] found, const int64_t[::1] offsets):
        """(row offsets, ids), without the unknown attributes."""
        cdef Py_ssize_t s, t, i, gram, n = 0, n_tokens = offsets[offsets.shape[0] - 1]
        cdef Py_ssize_t lead = self.grams.lead, n_lines = self.grams.n_lines
        cdef const Line* lines = self.grams.lines
        cdef int64_t[::1] row_offsets = np.zeros(n_tokens + 1, np.int64)
        cdef int32_t[::1] ids = np.empty(n_tokens * n_lines, np.int32)
        with nogil:
            for s in range(offsets.shape[0] - 1):
                for t in range(offsets[s], offsets[s + 1]):
                    for i in range(n_lines):
                        gram = found[t + (s + 1) * lead - lines[i].lag, lines[i].pattern]
                        ids[n] = self.attributes[self.starts[i] + gram]
                        n += ids[n] >= 0
                    row_offsets[t + 1] = n
        return row_offsets.base, ids.base[:n]
