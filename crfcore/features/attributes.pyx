"""Walks CRFsuite's items (feature dicts, or lists of names) into sparse rows of attribute ids."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.ref cimport PyObject
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memchr, memcpy

from crfcore._kernels.simd cimport prefetch
from crfcore.features.buffer cimport (
    SLACK,
    Buffer,
    PyUnicode_GET_LENGTH,
    extend,
    length_of_str,
    put_bytes,
    put_int64,
    put_str,
    reserve,
    write_borrowed,
    write_str,
)
from crfcore.features.strings cimport Keys, StringTable, find_all, to_array

from collections.abc import Collection, Mapping
from decimal import Decimal
from numbers import Real

import numpy as np

cdef object INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)
cdef object FLOAT64 = np.dtype(np.float64), BOOL = np.dtype(bool)
cdef object ndarray = np.ndarray, numpy_bool = np.bool_

cdef enum:
    MAX_DEPTH = 100  # of dicts within dicts
    AHEAD = 32  # items that are prefetched together
    TEXT_OFFSET = 48  # about where a short string keeps its characters
    FIRST_TEXT = 4096  # bytes; room for the names of most sentences
    PENDING = 1024  # names that are looked up together

cdef enum:  # an entry's value
    ZERO
    ONE
    OTHER


cdef extern from "Python.h":
    """
    #ifdef Py_GIL_DISABLED
    #define FREE_THREADED 1
    #else
    #define FREE_THREADED 0
    #endif
    """
    const bint FREE_THREADED
    ctypedef struct PyDictObject:
        void* ma_keys
    PyObject* Py_True
    PyObject* Py_False
    PyObject* PyList_GET_ITEM(object items, Py_ssize_t index)
    bint is_dict "PyDict_CheckExact"(PyObject* item)
    bint is_float "PyFloat_CheckExact"(PyObject* value)
    bint is_int "PyLong_CheckExact"(PyObject* value)
    bint is_str "PyUnicode_Check"(PyObject* value)
    void hold "Py_INCREF"(PyObject* owned)
    void let_go "Py_DECREF"(PyObject* owned)
    double PyFloat_AS_DOUBLE(PyObject* value)
    long long PyLong_AsLongLongAndOverflow(PyObject* value, int* overflow)


cdef struct Entry:
    PyObject* key
    PyObject* value


cdef void prefetch_items(list items, Py_ssize_t first) noexcept:
    cdef Py_ssize_t t, line, last
    cdef PyObject* item
    with cython.critical_section(items):
        last = min(first + AHEAD, len(items))
        for t in range(first, last):
            prefetch(PyList_GET_ITEM(items, t))
        for t in range(first, last):
            item = PyList_GET_ITEM(items, t)
            if is_dict(item):
                for line in range(5):
                    prefetch(<char*>(<size_t>(<PyDictObject*>item).ma_keys + 64 * line))


cdef inline char* write_prefix(char* out, const Buffer* prefix) noexcept:
    if prefix.size > SLACK:
        memcpy(out, prefix.data, prefix.size)
    elif prefix.size:
        memcpy(out, prefix.data, SLACK)  # a fixed size needs no call
    return out + prefix.size


cdef inline bytes to_bytes(const Buffer* buffer):
    return buffer.data[:buffer.size] if buffer.size else b""


cdef bytes checked_bytes(key):
    if not isinstance(key, bytes):
        raise TypeError(f"a name must be str or bytes, not {key!r:.60}")
    return <bytes>key


cdef inline bint starts_with_str(value) except -1:
    return (type(value) is list or type(value) is tuple) and len(value) > 0 and isinstance(value[0], str)


@cython.final
cdef class AttributeWalker:
    """Collects the rows of one batch.

    With `grow`, new names join the table and zero values stay, since they make weights. Without it, unknown
    names and zero values are left out.
    """

    cdef StringTable names
    cdef bint grow
    cdef readonly Py_ssize_t position  # in the sequence being read
    cdef readonly dict vectors  # name: (the tokens that have it, their vectors)
    cdef Py_ssize_t n_tokens
    cdef Buffer offsets, row_offsets, ids
    cdef Buffer kinds  # a byte for each entry
    cdef Buffer others  # doubles: the values of the kind OTHER
    cdef Buffer values  # doubles: those of all entries, at the end, if there are such others
    cdef Buffer entries  # a stack of those that are taken from their dicts
    cdef Py_ssize_t held  # the size of the part of it that holds references
    cdef Keys keys
    cdef Buffer prefix  # the keys of the containers that the walk is in, each with a colon

    def __init__(self, StringTable names not None, bint grow):
        self.names, self.grow, self.vectors = names, grow, {}
        put_int64(&self.offsets, 0)
        put_int64(&self.row_offsets, 0)
        reserve(&self.keys.text, FIRST_TEXT)

    def __dealloc__(self):
        self.release(0)
        free(self.entries.data)
        free(self.offsets.data)
        free(self.row_offsets.data)
        free(self.ids.data)
        free(self.values.data)
        free(self.kinds.data)
        free(self.others.data)
        free(self.keys.text.data)
        free(self.keys.ends.data)
        free(self.prefix.data)

    def add(self, sequence):
        """Read a sequence of items. An error says which feature; `position` then says which item."""
        self.add_items(sequence if type(sequence) is list else list(sequence))
        put_int64(&self.offsets, self.n_tokens)

    def finish(self):
        """(sequence offsets, row offsets, ids, values). Values are None if all are 1, and bool if 0 or 1."""
        self.complete()
        values = None
        if self.values.size:
            values = to_array(&self.values, FLOAT64)
        elif self.grow and self.kinds.size and memchr(self.kinds.data, ZERO, self.kinds.size) != NULL:
            values = to_array(&self.kinds, BOOL)
        offsets, row_offsets = to_array(&self.offsets, INT64), to_array(&self.row_offsets, INT64)
        return offsets, row_offsets, to_array(&self.ids, INT32), values

    def packed(self, list items):
        """In place of `add` and `finish`, for one sequence and without `grow`; it may be called again.

        (row offsets, ids, values or nothing) as bytes. None if an item is wrong or has a vector.
        """
        self.n_tokens = self.keys.text.size = self.keys.ends.size = 0
        self.ids.size = self.kinds.size = self.others.size = self.values.size = 0
        self.row_offsets.size = 8
        try:
            self.add_items(items)
            is_plain = not self.vectors
        except (TypeError, ValueError):
            is_plain = False
        if not is_plain:
            self.release(0)
            self.vectors.clear()
            return None
        self.complete()
        return to_bytes(&self.row_offsets), to_bytes(&self.ids), to_bytes(&self.values)

    cdef int add_items(self, list items) except -1:
        self.position = self.prefix.size = 0
        self.release(0)  # what an error has left
        while self.position < len(items):
            item = self.item_at(items, self.position)
            if type(item) is dict or self.position % AHEAD == 0:
                prefetch_items(items, self.position)
            if type(item) is dict:
                self.add_dicts(items)
            else:
                self.add_item(item)
        return 0

    cdef int complete(self) except -1:
        self.look_up()
        if self.others.size:
            self.spell_out_values()
        if not self.grow:
            self.drop_unknown()
        return 0

    # A name is built in place at the end of keys.text. Those inside a container start with the prefix.

    cdef int add_dicts(self, list items) except -1:
        # Reads the next few items while they are dicts. Dicts and their values lie all over the heap, so the
        # entries of all are taken first, and the waits overlap.
        cdef Py_ssize_t[AHEAD + 1] bounds
        cdef Py_ssize_t k, start, n = 0
        bounds[0] = 0
        while n < AHEAD and self.position + n < len(items):
            item = self.item_at(items, self.position + n)
            if type(item) is not dict:
                break
            n += 1
            bounds[n] = self.take(item)
        for k in range(n):
            start = self.keys.text.size
            self.add_entries(bounds[k], bounds[k + 1], 0)
            self.end_item(start)
        self.release(0)
        return 0

    @cython.boundscheck(True)
    cdef inline item_at(self, list items, Py_ssize_t position):
        return items[position]

    cdef int add_item(self, item) except -1:
        cdef Py_ssize_t start = self.keys.text.size
        if isinstance(item, (list, tuple, set, frozenset)):
            self.add_names(item)
        elif isinstance(item, Mapping):
            self.add_dict(dict(item), 0)
        elif isinstance(item, Collection) and not isinstance(item, (str, bytes)):
            self.add_names(item)
        else:
            raise TypeError(f"an item must be a feature dict or a list of names, not {item!r:.60}")
        return self.end_item(start)

    cdef inline int end_item(self, Py_ssize_t start) except -1:
        # Its names begin at `start` in keys.text.
        if self.grow:
            self.check_names(start)
        put_int64(&self.row_offsets, self.kinds.size)
        self.position += 1
        self.n_tokens += 1
        return self.look_up() if self.keys.ends.size >= PENDING * 8 else 0

    cdef inline Py_ssize_t take(self, item) except -1:
        # Puts a dict's entries on the stack, and returns its new size.
        cdef Py_ssize_t k, n, position = 0
        cdef Entry* entries
        with cython.critical_section(item):
            n = len(<dict>item)
            entries = <Entry*>extend(&self.entries, n * sizeof(Entry))
            for k in range(n):
                PyDict_Next(item, &position, &entries[k].key, &entries[k].value)
                prefetch(entries[k].value)
                prefetch(<char*>entries[k].value + TEXT_OFFSET)
            if FREE_THREADED:
                self.hold_entries()
        return self.entries.size

    cdef inline void hold_entries(self) noexcept:
        # Borrowed references last only until other code can change their dicts. Under the GIL, that is when
        # the walk itself calls out, which it never does for plain entries.
        cdef Entry* entry = <Entry*>(self.entries.data + self.held)
        cdef Entry* end = <Entry*>(self.entries.data + self.entries.size)
        self.held = self.entries.size
        while entry < end:
            hold(entry.key)
            hold(entry.value)
            entry += 1

    cdef inline void release(self, Py_ssize_t size) noexcept:
        # Cuts the stack back to this size.
        cdef Entry* entry = <Entry*>(self.entries.data + size)
        cdef Entry* end = <Entry*>(self.entries.data + self.held)
        self.entries.size, self.held = size, min(self.held, size)
        while entry < end:
            let_go(entry.key)
            let_go(entry.value)
            entry += 1

    cdef int add_dict(self, item, int depth) except -1:
        cdef Py_ssize_t first = self.entries.size
        self.add_entries(first, self.take(item), depth)
        self.release(first)
        return 0

    cdef int add_entries(self, Py_ssize_t first, Py_ssize_t last, int depth) except -1:
        # Those between two sizes of the stack.
        cdef Entry* entry
        while first < last:
            entry = <Entry*>(self.entries.data + first)
            entry = self.add_plain_entries(entry, <Entry*>(self.entries.data + last))
            first = <char*>entry - self.entries.data
            if first < last:
                self.hold_entries()
                self.add_entry(<object>entry.key, <object>entry.value, depth)
                first += sizeof(Entry)
        return 0

    cdef inline Entry* add_plain_entries(self, Entry* entry, const Entry* end) except NULL:
        # Goes on while a str key has text or a number. Returns where it stopped: at the end, or at
        # an entry that is of another kind, is wrong, or needs more room.
        cdef int64_t* ends = <int64_t*>reserve(&self.keys.ends, 8 * (end - entry))
        cdef char* kinds = reserve(&self.kinds, end - entry)
        cdef Buffer prefix = self.prefix
        cdef char* text = self.keys.text.data
        cdef Py_ssize_t n = 0, size = self.keys.text.size
        cdef Py_ssize_t room = self.keys.text.capacity - prefix.size - SLACK
        cdef PyObject* key
        cdef PyObject* value
        cdef char* out
        cdef double number
        cdef int overflow
        while entry < end and is_str(entry.key):
            key, value = entry.key, entry.value
            if is_str(value):
                if size + 4 * (length_of_str(key) + length_of_str(value)) >= room:
                    break
                out = write_borrowed(write_prefix(text + size, &prefix), key)
                if out == NULL:
                    break
                out[0] = b":"
                out = write_borrowed(out + 1, value)
                if out == NULL:
                    break
                kinds[n] = ONE
            else:
                if value == Py_True or value == Py_False:
                    number = value == Py_True
                elif is_float(value) and isfinite(PyFloat_AS_DOUBLE(value)):
                    number = PyFloat_AS_DOUBLE(value)
                elif is_int(value):
                    number = PyLong_AsLongLongAndOverflow(value, &overflow)
                    if overflow:
                        break
                else:
                    break
                if not self.grow and number == 0:
                    entry += 1
                    continue
                if size + 4 * length_of_str(key) >= room:
                    break
                out = write_borrowed(write_prefix(text + size, &prefix), key)
                if out == NULL:
                    break
                kinds[n] = self.kind_of(number)
            ends[n] = size = out - text
            n += 1
            entry += 1
        self.keys.text.size = size
        self.keys.ends.size += 8 * n
        self.kinds.size += n
        return entry

    cdef int add_entry(self, key, value, int depth) except -1:
        try:
            if type(value) is dict or starts_with_str(value):
                self.add_container(key, value, depth)
            elif value is not None:
                self.add_other(key, value, depth)
        except (TypeError, ValueError, OverflowError) as error:
            if depth > 3:
                raise
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"feature {key!r:.60}: {error}") from None
        return 0

    cdef int add_other(self, key, value, int depth) except -1:
        cdef char* end
        if isinstance(value, ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, (str, bytes)):
            return self.add_container(key, (value,), depth)
        if isinstance(value, (int, float, numpy_bool)):
            return self.add_number(key, float(value))
        if isinstance(value, ndarray) or (
            isinstance(value, (list, tuple)) and value and isinstance(value[0], Real)
        ):
            end = self.write_name(key)
            name = self.keys.text.data[self.keys.text.size:end - self.keys.text.data].decode()
            tokens, vectors = self.vectors.get(name) or self.vectors.setdefault(name, ([], []))
            tokens.append(self.n_tokens)
            vectors.append(value)
            return 0
        if isinstance(value, (list, tuple, set, frozenset)):
            return self.add_container(key, value, depth)
        if isinstance(value, (Real, Decimal)):
            return self.add_number(key, float(value))
        if isinstance(value, Mapping):
            return self.add_container(key, dict(value), depth)
        raise TypeError(f"a value must be text, a number, a list or a dict, not {value!r:.60}")

    cdef int add_container(self, key, container, int depth) except -1:
        cdef Py_ssize_t outer = self.prefix.size
        if depth == MAX_DEPTH and type(container) is dict:
            raise ValueError(f"dicts are nested more than {MAX_DEPTH} deep")
        if isinstance(key, str):
            put_str(&self.prefix, key)
        else:
            name = checked_bytes(key)
            put_bytes(&self.prefix, name, len(name))
        extend(&self.prefix, 1)[0] = b":"
        if type(container) is dict:
            self.add_dict(container, depth + 1)
        else:
            self.add_names(container)
        self.prefix.size = outer
        return 0

    cdef int add_names(self, names) except -1:
        if type(names) is not list and isinstance(names, (set, frozenset)):
            names = sorted(names, key=repr)  # a set's own order changes from one run to the next
        for name in names:
            self.end_name(self.write_name(name), ONE)
        return 0

    cdef inline int add_number(self, key, double value) except -1:
        cdef char* end = self.write_name(key)
        if not isfinite(value):
            raise ValueError(f"the value is {value}")
        if value != 0 or self.grow:
            self.end_name(end, self.kind_of(value))
        return 0

    cdef inline int kind_of(self, double value) except -1:
        # It keeps a value of the kind OTHER.
        if value * (value - 1) == 0:
            return <int>value
        (<double*>extend(&self.others, 8))[0] = value
        return OTHER

    cdef inline char* write_name(self, key) except NULL:
        # Writes the prefix and the key. Only `end_name` keeps them.
        cdef Py_ssize_t length
        if isinstance(key, str):
            length = 4 * PyUnicode_GET_LENGTH(key)
        else:
            length = len(checked_bytes(key))
        cdef char* out = write_prefix(reserve(&self.keys.text, self.prefix.size + length), &self.prefix)
        if isinstance(key, str):
            return write_str(out, key)
        memcpy(out, <char*><bytes>key, length)
        return out + length

    cdef inline int end_name(self, const char* end, int kind) except -1:
        self.keys.text.size = end - self.keys.text.data
        extend(&self.kinds, 1)[0] = kind
        return put_int64(&self.keys.ends, self.keys.text.size)

    cdef int check_names(self, Py_ssize_t start) except -1:
        # Refuses a NUL in the names from `start` on.
        cdef const char* text = self.keys.text.data
        cdef const int64_t* ends = <int64_t*>self.keys.ends.data
        cdef Py_ssize_t k
        if start == self.keys.text.size or memchr(text + start, 0, self.keys.text.size - start) == NULL:
            return 0
        for k in range(self.keys.ends.size // 8):
            name = text[ends[k - 1] if k else 0:ends[k]].decode(errors="replace")
            if "\0" in name:
                raise ValueError(f"feature {name!r:.60}: a name or value holds a NUL character")
        return 0

    cdef int spell_out_values(self) except -1:
        cdef double* values = <double*>extend(&self.values, 8 * self.kinds.size)
        cdef const double* other = <double*>self.others.data
        cdef const char* kinds = self.kinds.data
        cdef double[3] choices = [0, 1, 0]
        cdef Py_ssize_t k
        for k in range(self.kinds.size):
            choices[<int>OTHER] = other[0]
            values[k] = choices[<int>kinds[k]]
            other += kinds[k] == OTHER
        return 0

    cdef int look_up(self) except -1:
        cdef int32_t* ids = <int32_t*>extend(&self.ids, self.keys.ends.size // 2)
        return find_all(&self.names.table, &self.keys, ids, self.grow)

    cdef void drop_unknown(self) noexcept:
        cdef int64_t* row_offsets = <int64_t*>self.row_offsets.data
        cdef int32_t* ids = <int32_t*>self.ids.data
        cdef double* values = <double*>self.values.data
        cdef Py_ssize_t t, k, start = 0, kept = 0
        for t in range(self.n_tokens):
            for k in range(start, row_offsets[t + 1]):
                ids[kept] = ids[k]
                if values != NULL:
                    values[kept] = values[k]
                kept += ids[k] >= 0
            start, row_offsets[t + 1] = row_offsets[t + 1], kept
        self.ids.size = 4 * kept
        self.values.size = 8 * kept if values != NULL else 0
