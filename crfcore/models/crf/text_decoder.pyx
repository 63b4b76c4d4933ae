"""From texts to the words or entities of their best paths, with no array and no object for a token.

It joins the parts that models/tagging.py also uses. Where it cannot answer it gives None, and that module
then answers or says what is wrong.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free, malloc

from crfcore._kernels.row_sums cimport TokenSpans, capsule_of_spans
from crfcore.models.crf.decoder cimport Decoder
from crfcore.models.crf.row_cache cimport RowCache, borrow, give_back
from crfcore.models.pieces cimport TextSpans, entity_lists, word_lists
from crfcore.models.results cimport PyGC_Disable, PyGC_Enable
from crfcore.text.letters cimport is_space
from crfcore.text.scanner cimport Scanner, Tokens

import numpy as np

from crfcore._kernels import float64 as kernels
from crfcore.features.text_tokens import TextTokens
from crfcore.models.limits import MAX_SCORES

cdef enum:
    CHUNK = 2048  # tokens that are scored at a time, so that all that is made of them stays in the cache


cdef struct Found:
    # Spans, with room for one more than there are tokens.
    int64_t* starts
    int64_t* ends
    int64_t* types
    double* probabilities  # NULL where they are not wanted
    Py_ssize_t size


@cython.final
cdef class TextDecoder:
    """State j has the type names[types[j]], or none for -1, and joins state i's span where joins[i, j]."""

    cdef Scanner scanner
    cdef Decoder decoder
    cdef bint at_spaces, fold
    cdef object read  # gives the columns of TextTokens, where outside knowledge adds some; else None
    cdef object weigh_spans
    cdef Py_ssize_t longest
    cdef list names
    cdef type entity
    cdef const int32_t[::1] types
    cdef const unsigned char[:, ::1] joins

    def __init__(self, scanner, at_spaces, model, types, joins, names, entity):
        self.scanner, self.at_spaces = scanner, at_spaces
        self.decoder, self.fold = model.decoder, model.input.fold
        self.read = model.extractor.read if model.knowledge.sources else None
        bare, rules = self.decoder.bare, kernels.SpanRules(types, joins)
        self.weigh_spans = kernels.RowLattice(bare.transitions, bare.emissions, rules).weigh_spans
        self.longest = MAX_SCORES // len(types)
        self.types, self.joins = types.astype(np.int32), joins.astype(np.uint8)
        self.names, self.entity = names, entity

    def words(self, list texts not None):
        return self.decode(texts, False, False)

    def entities(self, list texts not None, bint probabilities):
        return self.decode(texts, True, probabilities)

    cdef list decode(self, list texts, bint as_entities, bint probabilities):
        cdef str text = texts[0] if len(texts) == 1 and type(texts[0]) is str else "\n".join(texts)
        cdef Py_ssize_t i, room = len(text) + 2
        cdef int64_t* memory = <int64_t*>malloc((7 * room + len(texts) + 1) * sizeof(int64_t))
        if memory == NULL:
            raise MemoryError
        cdef Tokens tokens = Tokens(memory, memory + room, memory + 2 * room, 0, 0)
        cdef Found found = Found(memory + 3 * room, memory + 4 * room, memory + 5 * room, NULL, 0)
        cdef uint32_t* codes = <uint32_t*>found.starts  # done with before there are any spans
        cdef int64_t* text_starts = memory + 7 * room
        cdef int64_t no_bounds = room
        cdef TextSpans spans
        cdef bint was_collecting = False
        if probabilities:
            found.probabilities = <double*>(memory + 6 * room)
        try:
            if self.scanner.read(text, codes) >= 0:
                return None
            self.scanner.scan(codes, len(text), &no_bounds, self.at_spaces, &tokens)
            if not self.find_spans(text, &tokens, &found):
                return None
            if self.scanner.spaces and not self.at_spaces:
                trim(text, &found)
            text_starts[0] = 0
            for i in range(len(texts)):
                text_starts[i + 1] = text_starts[i] + len(texts[i]) + 1
            spans = TextSpans(text_starts, len(texts), found.starts, found.ends, found.size)
            was_collecting = PyGC_Disable()  # the lists hold no cycles, and would set it off for nothing
            if as_entities:
                return entity_lists(text, &spans, found.types, found.probabilities, self.names, self.entity)
            return word_lists(text, &spans)
        finally:
            if was_collecting:
                PyGC_Enable()
            free(memory)

    cdef bint find_spans(self, str text, const Tokens* tokens, Found* found) except -1:
        # Returns whether each sequence has a best path.
        cdef int64_t[CHUNK + 1] offsets  # no sequence is empty
        cdef Py_ssize_t s, last, first = 0
        while first < tokens.n_sequences:
            last = first + 1
            while last < tokens.n_sequences and tokens.offsets[last + 1] - tokens.offsets[first] <= CHUNK:
                last += 1
            for s in range(first, last + 1):
                offsets[s - first] = tokens.offsets[s] - tokens.offsets[first]
            s = tokens.offsets[first]
            if not self.add_spans(text, tokens.starts + s, tokens.ends + s, offsets, last - first, found):
                return False
            first = last
            PyErr_CheckSignals()
        return True

    cdef bint add_spans(
        self, str text, const int64_t* starts, const int64_t* ends, const int64_t* offsets,
        Py_ssize_t n_sequences, Found* found,
    ) except -1:
        cdef Py_ssize_t k, n_tokens = offsets[n_sequences], n_before = found.size
        if n_tokens > self.longest:
            return False
        cdef RowCache cache = borrow(self.decoder.table)
        if self.read is None:
            cache.read_text(text, self.fold, starts, ends, offsets, n_sequences)
        else:
            arrays = copied(starts, n_tokens), copied(ends, n_tokens), copied(offsets, n_sequences + 1)
            columns = self.read(TextTokens(text, *arrays), 0).columns
            cache.read(columns)
        if not self.decoder.find_paths(cache):
            return False
        self.join_tokens(cache.sums.path, offsets, n_sequences, found)
        cdef TokenSpans own
        if found.probabilities != NULL and found.size > n_before:
            own = TokenSpans(
                found.starts + n_before, found.ends + n_before, found.types + n_before,
                found.probabilities + n_before, found.size - n_before,
            )
            self.weigh_spans(cache.capsule, capsule_of_spans(&own))
        give_back(self.decoder.table, cache)
        for k in range(n_before, found.size):
            found.starts[k], found.ends[k] = starts[found.starts[k]], ends[found.ends[k] - 1]
        return True

    cdef void join_tokens(
        self, const int32_t* path, const int64_t* offsets, Py_ssize_t n_sequences, Found* found
    ) noexcept:
        # Adds the spans of the paths, in tokens. Where they end cannot be predicted, so it has no branch.
        cdef const int32_t* types = &self.types[0]
        cdef const unsigned char* joins = &self.joins[0, 0]
        cdef Py_ssize_t s, t, stop, start, n_states = self.types.shape[0]
        cdef Found own = found[0]
        cdef bint closes
        for s in range(n_sequences):
            start, stop = offsets[s], offsets[s + 1]
            for t in range(start, stop):
                own.starts[own.size], own.ends[own.size], own.types[own.size] = start, t + 1, types[path[t]]
                closes = (t + 1 == stop) | (not joins[path[t] * n_states + path[min(t + 1, stop - 1)]])
                own.size += closes & (types[path[t]] >= 0)
                start = max(start, (t + 1) * closes)
        found.size = own.size


cdef object copied(const int64_t* numbers, Py_ssize_t size):
    return np.frombuffer((<const char*>numbers)[:size * sizeof(int64_t)], np.int64)


cdef void trim(str text, Found* found) noexcept:
    # Takes the spaces off the spans' ends, and drops those that have nothing else.
    cdef Py_ssize_t k, start, end, n = 0
    for k in range(found.size):
        start, end = found.starts[k], found.ends[k]
        while start < end and is_space(<Py_UCS4>text[start]):
            start += 1
        while start < end and is_space(<Py_UCS4>text[end - 1]):
            end -= 1
        found.starts[n], found.ends[n], found.types[n] = start, end, found.types[k]
        if found.probabilities != NULL:
            found.probabilities[n] = found.probabilities[k]
        n += start < end
    found.size = n
