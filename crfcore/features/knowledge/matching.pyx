"""Finds a dictionary's entries in sequences of tokens, and the likeliest division of each into entries.

An entry matches whole tokens, in any case. Entries and tokens are both read as keys: folded, in lower case,
and with no spaces, but for one between two words that would otherwise run together. So `St. Louis` matches
however a tokenizer cuts it, and `a part` does not match `apart`.
"""

cimport cython
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from crfcore._trie cimport Nodes, Trie, step
from crfcore._unicode.characters cimport CASED, DECIMAL, SPACE, classes_of, fold_code, lower_code
from crfcore.features.buffer cimport Buffer, read_utf8, reserve, write_utf8
from crfcore.features.columns cimport Columns
from crfcore.features.knowledge.cells cimport cell_at, end_cell, new_columns
from crfcore.features.macros cimport write_verbatim
from crfcore.features.strings cimport StringTable, string_at

import numpy as np

cdef enum:
    LEVELS = 256  # an entry's value is type * LEVELS + level, where its count is e ** (level / PER_NAT)
    PER_NAT = 4
    MOST_SPELT = 16  # code points, at an entry's end, in a cell
    MOST_REACH = 5
    FINAL_SIGMA = 0x3C2

N_LEVELS = LEVELS
LEVELS_PER_NAT = PER_NAT


cdef struct Key:
    uint32_t* codes
    Py_ssize_t size
    bint spaced  # whether words are kept apart
    bint at_gap
    bint in_word


cdef inline void append(Key* key, uint32_t code) noexcept nogil:
    # It needs room for two codes.
    cdef int classes = classes_of(code)
    if classes & SPACE:
        key.at_gap = True
        return
    cdef bint is_letter = classes & (CASED | DECIMAL) != 0
    if key.spaced and key.at_gap and key.in_word and is_letter:
        key.codes[key.size] = 32
        key.size += 1
    code = lower_code(code)
    key.codes[key.size] = code + (code == FINAL_SIGMA)
    key.size += 1
    key.at_gap = False
    key.in_word = is_letter


def keys_of(list entries not None, bint spaced):
    cdef Buffer room = Buffer(NULL, 0, 0)
    cdef Key key
    cdef Py_UCS4 code
    cdef str entry
    keys = []
    try:
        for entry in entries:
            key = Key(<uint32_t*>reserve(&room, 4 * len(entry) + 4), 0, spaced, False, False)
            for code in entry:
                append(&key, fold_code(code))
            keys.append(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, key.codes, key.size))
    finally:
        free(room.data)
    return keys


cdef struct Token:
    Py_ssize_t start  # in the sequence's key
    Py_ssize_t end
    int64_t score  # of the best division from here on
    int32_t size  # in tokens, of that division's first part
    int32_t node  # of its entry; 0 for a token that is left over
    int32_t opening  # the sizes of the longest entries that start here, end here, and pass through
    int32_t closing
    int32_t passing


@cython.final
cdef class Matcher:
    """One walk through a batch.

    Each part of a division costs `total`, less its entry's level. A mention is an entry's node in its low
    32 bits, and above them a hash of its sequence, so that it is the same in any batch. The mentions in
    `hidden`, which is sorted, count as absent.
    """

    cdef Columns tokens
    cdef Trie trie
    cdef bint spaced
    cdef int64_t total
    cdef const int64_t[::1] hidden
    cdef int64_t stamp  # the high bits of the present sequence's mentions
    cdef Buffer codes, places
    cdef Py_ssize_t position, n_divided  # in tokens, and in sequences
    cdef const Token* upcoming

    def __init__(self, Columns tokens not None, Trie trie not None, bint spaced, int64_t total, hidden=None):
        self.tokens = tokens
        self.trie = trie
        self.spaced = spaced
        self.total = total
        self.hidden = hidden

    def __dealloc__(self):
        free(self.codes.data)
        free(self.places.data)

    cdef Token* read(self, Py_ssize_t first, Py_ssize_t n) except NULL nogil:
        # The tokens from `first` on as one key, and one more that stands for the end.
        cdef Py_ssize_t t, size
        cdef unsigned int code
        cdef uint32_t stamp = 0
        cdef const char* stop = cell_at(self.tokens, first + n - 1, 0, &size)
        stop += size
        cdef const char* text = cell_at(self.tokens, first, 0, &size)
        cdef Key key = Key(<uint32_t*>reserve(&self.codes, 8 * (stop - text)), 0, self.spaced, False, False)
        cdef Token* tokens = <Token*>reserve(&self.places, (n + 1) * sizeof(Token))
        memset(tokens, 0, (n + 1) * sizeof(Token))
        for t in range(n):
            text = cell_at(self.tokens, first + t, 0, &size)
            stop = text + size
            tokens[t].start = key.size
            while text < stop:
                text = read_utf8(text, &code)
                append(&key, code)
                stamp = 31 * stamp + code
            tokens[t].end = key.size
            tokens[t].start += tokens[t].start < key.size and key.codes[tokens[t].start] == 32
            key.at_gap = True
        self.stamp = <int64_t>(stamp & 0x7FFFFFFF) << 32
        return tokens

    cdef Token* divide(self, Py_ssize_t first, Py_ssize_t n) except NULL nogil:
        # score[i] = max over the entries from token i to before j of level - total + score[j]
        cdef Token* tokens = self.read(first, n)
        cdef const uint32_t* codes = <uint32_t*>self.codes.data
        cdef const Nodes* nodes = &self.trie.nodes
        cdef Py_ssize_t n_hidden = 0 if self.hidden is None else self.hidden.shape[0]
        cdef Py_ssize_t i, j, place
        cdef int32_t node
        cdef int64_t score
        cdef Token* token
        for i in range(n - 1, -1, -1):
            token = tokens + i
            token.score = tokens[i + 1].score - self.total - 1
            token.size = 1
            place = token.start
            node = 0
            for j in range(i, n if token.start < token.end else i):
                if place == tokens[j].end:  # a token of spaces
                    continue
                node = step(nodes, node, codes[place])
                place += 1
                while node and place < tokens[j].end:
                    node = step(nodes, node, codes[place])
                    place += 1
                if not node:
                    break
                if nodes.values[node] < 0:
                    continue
                if n_hidden and holds(&self.hidden[0], n_hidden, self.stamp | node):
                    continue
                token.opening = tokens[j].closing = j + 1 - i
                score = nodes.values[node] % LEVELS - self.total + tokens[j + 1].score
                if score >= token.score:
                    token.score, token.size, token.node = score, j + 1 - i, node
            for j in range(i + 1, i + token.opening - 1):
                tokens[j].passing = max(tokens[j].passing, token.opening)
        return tokens

    cdef const Token* next_part(self) except NULL nogil:
        # The first token of the part that starts at `position`, which moves past it.
        cdef const int64_t* offsets = <int64_t*>self.tokens.offsets.data
        while self.position == offsets[self.n_divided]:
            self.n_divided += 1
            if self.position < offsets[self.n_divided]:
                self.upcoming = self.divide(self.position, offsets[self.n_divided] - self.position)
        cdef const Token* part = self.upcoming
        self.upcoming += part.size
        self.position += part.size
        return part

    def parts(self):
        """For the entries in the divisions, in order: first tokens, numbers of tokens, and mentions."""
        cdef int64_t[:, ::1] found = np.empty((3, self.tokens.n_tokens), np.int64)
        cdef Py_ssize_t count = 0
        cdef const Token* part
        with nogil:
            while self.position < self.tokens.n_tokens:
                found[0, count] = self.position
                part = self.next_part()
                found[1, count] = part.size
                found[2, count] = self.stamp | part.node
                count += part.node != 0
        return tuple(found.base[:, :count])

    def cells(self, StringTable types not None):
        """The columns that `Lexicon` describes. `types` has a name for each type in the trie."""
        cdef Columns cells = new_columns(self.tokens, 3)
        with nogil:
            while self.position < self.tokens.n_tokens:
                self.describe(cells, self.next_part(), types)
        return cells

    cdef int describe(self, Columns cells, const Token* part, StringTable types) except -1 nogil:
        # Writes the rows of one part's tokens.
        cdef Py_ssize_t k, type_size, last = part.size - 1
        cdef char[4 * MOST_SPELT + 16] entry
        cdef char place
        if not part.node:
            end_cell(cells)
            end_cell(cells)
            return write_sizes(cells, part, c"-", c"-")
        cdef int32_t value = self.trie.nodes.values[part.node]
        cdef const char* type_name = string_at(&types.table, value // LEVELS, &type_size)
        cdef const uint32_t* codes = <uint32_t*>self.codes.data
        cdef char* end = entry
        for k in range(max(part.start, part[last].end - MOST_SPELT), part[last].end):
            end = write_utf8(end, codes[k])
        cdef char level = 48 + min(9, value % LEVELS // (2 * PER_NAT))
        for k in range(part.size):
            place = c"S" if last == 0 else c"B" if k == 0 else c"E" if k == last else c"M"
            write_placed(cells, place, type_name, type_size)
            write_placed(cells, place, entry, end - entry)
            write_sizes(cells, part + k, place, level)
        return 0


cdef inline bint holds(const int64_t* ascending, Py_ssize_t n, int64_t number) noexcept nogil:
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        ascending += half if ascending[half] <= number else 0
        n -= half
    return n == 1 and ascending[0] == number


cdef inline int write_placed(Columns cells, char place, const char* text, Py_ssize_t size) except -1 nogil:
    cdef char* out = reserve(&cells.text, size + 2)
    out[0] = place
    out[1] = c"-"
    cells.text.size = write_verbatim(out + 2, text, size) - cells.text.data
    return end_cell(cells)


cdef inline int write_sizes(Columns cells, const Token* token, char place, char level) except -1 nogil:
    cdef char* out = reserve(&cells.text, 5)
    out[0] = 48 + min(token.opening, <int32_t>MOST_REACH)
    out[1] = 48 + min(token.passing, <int32_t>MOST_REACH)
    out[2] = 48 + min(token.closing, <int32_t>MOST_REACH)
    out[3] = place
    out[4] = level
    cells.text.size += 5
    return end_cell(cells)
