"""From texts to the words or entities of their best paths, with no array and no object for a token.

It joins the parts that models/tagging.py also uses. Where it cannot answer it gives None, and that module
then answers or says what is wrong.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free, malloc

from crfcore.features.columns cimport Columns
from crfcore.features.grams cimport Grams
from crfcore.models.pieces cimport TextSpans, entity_lists, word_lists
from crfcore.text.letters cimport is_space
from crfcore.text.scanner cimport Scanner, Tokens

cdef enum:
    CHUNK = 8192  # tokens that are scored at a time, so that all that is made of them stays in the cache


@cython.final
cdef class TextDecoder:
    """`paths` has a row (most tokens in a sequence, GridTable.best_path, transitions, ends), quickest first.

    State j has the type names[types[j]], or none for -1, and continues state i's span where joins[i, j].
    """

    cdef Scanner scanner
    cdef Grams grams
    cdef bint at_spaces, fold
    cdef list paths, names
    cdef type entity
    cdef const int32_t[::1] types
    cdef const unsigned char[:, ::1] joins

    def __init__(self, scanner, at_spaces, fold, grams, paths, types, joins, names, entity):
        self.scanner, self.at_spaces, self.fold = scanner, at_spaces, fold
        self.grams, self.paths = grams, paths
        self.types, self.joins = types, joins
        self.names, self.entity = names, entity

    def words(self, list texts not None):
        return self.decode(texts, False)

    def entities(self, list texts not None):
        return self.decode(texts, True)

    cdef list decode(self, list texts, bint as_entities):
        cdef str text = texts[0] if len(texts) == 1 and type(texts[0]) is str else "\n".join(texts)
        cdef Py_ssize_t i, room = len(text) + 2
        cdef int64_t* memory = <int64_t*>malloc((5 * room + len(texts)) * sizeof(int64_t))
        if memory == NULL:
            raise MemoryError
        cdef Tokens tokens = Tokens(memory, memory + room, memory + 2 * room, 0, 0)
        cdef int64_t* types = memory + 3 * room
        cdef uint32_t* codes = <uint32_t*>types  # done with before there are any types
        cdef int64_t* text_starts = memory + 4 * room
        cdef int64_t no_bounds = room
        cdef TextSpans spans = TextSpans(text_starts, len(texts), tokens.starts, tokens.ends, 0)
        try:
            if self.scanner.read(text, codes) >= 0:
                return None
            self.scanner.scan(codes, len(text), &no_bounds, self.at_spaces, &tokens)
            spans.n_spans = self.find_spans(text, &tokens, types)
            if spans.n_spans < 0:
                return None
            text_starts[0] = 0
            for i in range(len(texts)):
                text_starts[i + 1] = text_starts[i] + len(texts[i]) + 1
            if as_entities:
                return entity_lists(text, &spans, types, NULL, self.names, self.entity)
            return word_lists(text, &spans)
        finally:
            free(memory)

    cdef Py_ssize_t find_spans(self, str text, Tokens* tokens, int64_t* types) except -2:
        # Turns the tokens' starts and ends into those of the spans. Returns how many these are, or -1.
        cdef Py_ssize_t first = 0, last, n_spans = 0
        while first < tokens.n_sequences:
            last = first + 1
            while last < tokens.n_sequences and tokens.offsets[last + 1] - tokens.offsets[first] <= CHUNK:
                last += 1
            path = self.best_path(text, tokens, first, last)
            if path is None:
                return -1
            n_spans = self.join_tokens(<int32_t*><char*>path, tokens, first, last, types, n_spans)
            first = last
            PyErr_CheckSignals()
        if self.scanner.spaces and not self.at_spaces:
            return trim(text, tokens.starts, tokens.ends, types, n_spans)
        return n_spans

    cdef bytes best_path(self, str text, const Tokens* tokens, Py_ssize_t first, Py_ssize_t last):
        cdef Py_ssize_t s, longest = 0
        for s in range(first, last):
            longest = max(longest, tokens.offsets[s + 1] - tokens.offsets[s])
        for way in self.paths:
            if longest <= <Py_ssize_t>way[0]:
                break
        else:
            return None
        _, best_path, transitions, ends = way
        cdef Columns columns = Columns.__new__(Columns, 0, 0, self.fold)
        columns.copy_tokens(text, tokens.starts, tokens.ends, tokens.offsets + first, last - first)
        cdef Py_ssize_t n_cells = self.grams.n_rows(columns) * self.grams.n_patterns
        cdef bytes found = PyBytes_FromStringAndSize(NULL, 4 * n_cells)
        self.grams.fill(<int32_t*><char*>found, columns, False)
        return best_path(transitions, ends, columns.offsets.data[:columns.offsets.size], found)

    cdef Py_ssize_t join_tokens(
        self, const int32_t* path, Tokens* tokens, Py_ssize_t first, Py_ssize_t last, int64_t* types,
        Py_ssize_t n,
    ) noexcept:
        # Adds the spans of some sequences to the n that are there, and returns how many there are then.
        cdef Py_ssize_t s, t
        cdef int32_t kind
        cdef bint opens
        cdef int64_t start = 0
        for s in range(first, last):
            opens = True
            for t in range(tokens.offsets[s], tokens.offsets[s + 1]):
                start = tokens.starts[t] if opens else start
                kind = self.types[path[0]]
                tokens.starts[n], tokens.ends[n], types[n] = start, tokens.ends[t], kind
                opens = t + 1 == tokens.offsets[s + 1] or not self.joins[path[0], path[1]]
                n += opens & (kind >= 0)
                path += 1
        return n


cdef Py_ssize_t trim(str text, int64_t* starts, int64_t* ends, int64_t* types, Py_ssize_t n_spans) noexcept:
    # Takes the spaces off the spans' ends, and returns how many spans are left.
    cdef Py_ssize_t k, start, end, n = 0
    for k in range(n_spans):
        start, end = starts[k], ends[k]
        while start < end and is_space(<Py_UCS4>text[start]):
            start += 1
        while start < end and is_space(<Py_UCS4>text[end - 1]):
            end -= 1
        starts[n], ends[n], types[n] = start, end, types[k]
        n += start < end
    return n
