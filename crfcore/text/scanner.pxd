cimport cython
from libc.stdint cimport int64_t, uint16_t, uint32_t

from crfcore._trie cimport Trie


cdef struct Tokens:
    # Each array needs room for one more number than the text has characters.
    int64_t* starts
    int64_t* ends
    int64_t* offsets  # of the sequences, in tokens
    Py_ssize_t n_tokens
    Py_ssize_t n_sequences


cdef struct Line:
    const uint32_t* codes  # of the whole text
    Py_ssize_t stop  # no token goes past this: the line's end, or a phrase's bound
    Py_ssize_t end  # of the line, less the spaces there
    bint unspaced  # its words are not divided by spaces


@cython.final
cdef class Scanner:
    cdef bint characters, whitespace
    cdef bint plain, urls, emails, acronyms, final_stops, initials, unspaced, spaces, numbers, latin
    cdef bint has_long_tokens
    cdef const uint16_t[::1] roles  # bits, by code point
    cdef Trie whole, clitics, prefixes, units

    cdef Py_ssize_t read(self, str text, uint32_t* codes) noexcept
    cdef void scan(
        self, const uint32_t* codes, Py_ssize_t size, const int64_t* bounds, bint cut_at_spaces, Tokens* out
    ) noexcept nogil
    cdef const int64_t* scan_line(
        self, Line* line, Py_ssize_t place, const int64_t* bounds, bint cut_at_spaces, Tokens* out
    ) noexcept nogil
    cdef inline Py_ssize_t add_han(self, const Line* line, Py_ssize_t place, Tokens* out) noexcept nogil
    cdef Py_ssize_t token_end(self, const Line* line, Py_ssize_t start, bint* kept) noexcept nogil
    cdef Py_ssize_t whole_end(self, const Line* line, Py_ssize_t start) noexcept nogil
    cdef Py_ssize_t character_end(self, const Line* line, Py_ssize_t start) noexcept nogil
    cdef Py_ssize_t pattern_end(self, const Line* line, Py_ssize_t start) noexcept nogil
    cdef Py_ssize_t word_end(self, const Line* line, Py_ssize_t start) noexcept nogil
    cdef Py_ssize_t signs_end(self, const Line* line, Py_ssize_t start) noexcept nogil
    cdef Py_ssize_t ending_end(self, Trie endings, const Line* line, Py_ssize_t start) noexcept nogil
    cdef bint joins(self, const Line* line, Py_ssize_t start, Py_ssize_t place) noexcept nogil
    cdef inline bint letter_at(self, const Line* line, Py_ssize_t place) noexcept nogil
    cdef inline int roles_of(self, uint32_t code) noexcept nogil
