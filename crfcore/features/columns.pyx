"""Copies tokens or column rows out of Python objects, so that templates can expand without the GIL."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove

from crfcore._kernels.simd cimport prefetch
from crfcore._unicode.characters cimport fold_code
from crfcore.features.buffer cimport (
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_KIND,
    PyUnicode_READ,
    extend,
    put_int64,
    put_str,
    read_utf8,
    reserve,
    write_utf8,
)

from numbers import Integral

from numpy import frombuffer, int64, ndarray

cdef enum:
    AHEAD = 2  # sequences


cdef inline bint has_nul(const char* text, Py_ssize_t size) noexcept:
    # memchr without the call, a word at a time, as a Buffer allows.
    cdef uint64_t word, found = 0, ones = 0x0101010101010101ULL
    cdef Py_ssize_t i = 0
    while i < size:
        memcpy(&word, text + i, 8)
        found |= ((word - ones) & ~word & ones * 128) << 8 * max(i + 8 - size, 0)
        i += 8
    return found != 0


cdef inline int fold_end(Buffer* text, Py_ssize_t start, Py_ssize_t length) except -1:
    # Folds the last `length` characters, which begin at `start`. They can grow, so it writes past them.
    cdef char* folded = reserve(text, 4 * length)
    cdef char* out = folded
    cdef const char* source = text.data + start
    cdef unsigned int code
    cdef bint changed = False
    for _ in range(length):
        source = read_utf8(source, &code)
        changed |= fold_code(code) != code
        out = write_utf8(out, fold_code(code))
    if changed:
        memmove(text.data + start, folded, out - folded)
        text.size = start + (out - folded)
    return 0


cdef inline void prefetch_items(object items) noexcept:
    # The items and their cells lie all over the heap.
    cdef Py_ssize_t t
    for t in range(min(len(<list>items), 256) if type(items) is list else 0):
        prefetch(PyList_GET_ITEM(items, t))
        prefetch(<char*>PyList_GET_ITEM(items, t) + 48)


cdef inline void prefetch_cells(list items, Py_ssize_t n_columns) noexcept:
    cdef Py_ssize_t t, c
    for t in range(min(len(items), 256)):
        item = items[t]
        if type(item) is tuple or type(item) is list:
            for c in range(min(PySequence_Fast_GET_SIZE(item), n_columns)):
                prefetch(PySequence_Fast_GET_ITEM(item, c))
                prefetch(<char*>PySequence_Fast_GET_ITEM(item, c) + 48)


def of_single_characters(list sequences not None):
    """The numbers of the lists and tuples whose items are all strings of one character."""
    cdef Py_ssize_t number
    found = []
    for number in range(len(sequences)):
        sequence = sequences[number]
        if type(sequence) is list or type(sequence) is tuple:
            for token in sequence:
                if type(token) is not str or PyUnicode_GET_LENGTH(token) != 1:
                    break
            else:
                found.append(number)
    return found


@cython.final
cdef class Columns:
    """The text of one batch. A token that is longer than `limit`, unless that is 0, is refused.

    With `fold`, full-width forms and other compatibility variants in column 0 are made plain. `coming` has
    the sequences that will be added, where they are known, so that they can be fetched ahead.
    """

    def __cinit__(self, Py_ssize_t n_columns, Py_ssize_t limit=0, bint fold=False, list coming=None):
        self.n_columns, self.limit, self.fold = n_columns, limit, fold
        self.coming = coming
        put_int64(&self.bounds, 0)
        put_int64(&self.offsets, 0)

    def __dealloc__(self):
        free(self.text.data)
        free(self.bounds.data)
        free(self.offsets.data)

    def add(self, sequence):
        """Read a sequence. After an error, `position` says which item."""
        cdef Py_ssize_t c
        self.position = 0
        if self.coming is not None and self.n_sequences + AHEAD < len(self.coming):
            prefetch_items(self.coming[self.n_sequences + AHEAD])
        if type(sequence) is list and self.n_columns:
            prefetch_cells(sequence, self.n_columns)
        for item in sequence:
            if self.n_columns == 0:
                self.add_cell(item, True)
            elif type(item) is tuple and len(<tuple>item) == self.n_columns:
                for c in range(self.n_columns):
                    self.add_cell((<tuple>item)[c], c == 0)
            elif not isinstance(item, (list, tuple, ndarray)) or len(item) != self.n_columns:
                raise TypeError(f"an item must be a row of {self.n_columns} columns, not {item!r:.60}")
            else:
                for c in range(self.n_columns):
                    self.add_cell(item[c], c == 0)
            self.position += 1
            self.n_tokens += 1
        put_int64(&self.offsets, self.n_tokens)
        self.n_sequences += 1

    def add_text(
        self, str text not None, const int64_t[::1] starts, const int64_t[::1] ends,
        const int64_t[::1] offsets,
    ):
        """Read sequences of plain tokens that a tokenizer found in a text, and so has checked."""
        cdef Py_ssize_t s, t, i, first = offsets[0], n_sequences = offsets.shape[0] - 1
        cdef Py_ssize_t n_tokens = offsets[n_sequences] - first, most_bytes = self.most_bytes
        if n_tokens == 0:
            return
        if self.n_columns > 1:
            raise ValueError(f"raw text does not have {self.n_columns} columns")
        cdef int kind = PyUnicode_KIND(text)
        cdef void* data = PyUnicode_DATA(text)
        cdef char* out = reserve(&self.text, 4 * (ends[first + n_tokens - 1] - starts[first]))
        cdef const char* origin = self.text.data
        cdef int64_t* bounds = <int64_t*>extend(&self.bounds, 8 * n_tokens)
        cdef unsigned int code
        cdef bint fold = self.fold
        for t in range(n_tokens):
            for i in range(starts[first + t], ends[first + t]):
                code = PyUnicode_READ(kind, data, i)
                out = write_utf8(out, fold_code(code) if fold else code)
            bounds[t] = out - origin
            most_bytes = max(most_bytes, bounds[t] - bounds[t - 1])
        for s in range(n_sequences):
            put_int64(&self.offsets, self.n_tokens + offsets[s + 1] - first)
        self.text.size = out - origin
        self.most_bytes = most_bytes
        self.n_tokens += n_tokens
        self.n_sequences += n_sequences

    def sequence_offsets(self):
        return frombuffer(bytearray(self.offsets.data[:self.offsets.size]), int64)

    cdef inline int add_cell(self, object cell, bint first) except -1:
        if not isinstance(cell, str):
            if not isinstance(cell, Integral):
                raise TypeError(f"a {'cell' if self.n_columns else 'token'} must be a str, not {cell!r:.60}")
            cell = str(int(cell))
        cdef Py_ssize_t start = self.text.size, length = PyUnicode_GET_LENGTH(cell)
        put_str(&self.text, cell)
        if first and self.fold and self.text.size - start > length:
            fold_end(&self.text, start, length)
        if has_nul(self.text.data + start, self.text.size - start):
            raise ValueError(f"{cell!a:.60} holds a NUL character")
        self.most_bytes = max(self.most_bytes, self.text.size - start)
        if first:
            if 0 < self.limit < length:
                raise TypeError(f"{cell!r:.60} is not one character")
            self.longest = max(self.longest, length)
            self.n_long += length != 1
        return put_int64(&self.bounds, self.text.size)
