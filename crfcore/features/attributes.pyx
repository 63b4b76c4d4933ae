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
    put_bytes,
    put_int64,
    put_str,
    reserve,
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
    PENDING = 1024  # names that are looked up together


cdef extern from "Python.h":
    ctypedef struct PyDictObject:
        void* ma_keys
    PyObject* PyList_GET_ITEM(object items, Py_ssize_t index)
    bint is_dict "PyDict_CheckExact"(PyObject* item)


cdef void prefetch_items(list items, Py_ssize_t first) noexcept:
    # The dicts and their values lie all over the heap, and waiting for them is much of the walk. So the
    # next few dicts are fetched together, then their tables, and then their values.
    cdef Py_ssize_t t, line, place, last = min(first + AHEAD, len(items))
    cdef PyObject* item
    cdef PyObject* value
    for t in range(first, last):
        prefetch(PyList_GET_ITEM(items, t))
    for t in range(first, last):
        item = PyList_GET_ITEM(items, t)
        if is_dict(item):
            for line in range(5):
                prefetch(<char*>(<size_t>(<PyDictObject*>item).ma_keys + 64 * line))
    for t in range(first, last):
        item, place = PyList_GET_ITEM(items, t), 0
        while is_dict(item) and PyDict_Next(<object>item, &place, NULL, &value):
            prefetch(value)
            prefetch(<char*>value + TEXT_OFFSET)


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
    cdef Py_ssize_t n_tokens, n_entries
    cdef Buffer offsets, row_offsets, ids
    cdef Buffer flags  # for each entry up to the last 0, whether it is 1; until another value comes
    cdef Buffer values  # after that: doubles, up to the last one that is not 1
    cdef Keys keys
    cdef Buffer prefix  # the keys of the containers that the walk is in, each with a colon

    def __init__(self, StringTable names not None, bint grow):
        self.names, self.grow, self.vectors = names, grow, {}
        put_int64(&self.offsets, 0)
        put_int64(&self.row_offsets, 0)

    def __dealloc__(self):
        free(self.offsets.data)
        free(self.row_offsets.data)
        free(self.ids.data)
        free(self.values.data)
        free(self.flags.data)
        free(self.keys.text.data)
        free(self.keys.ends.data)
        free(self.prefix.data)

    def add(self, sequence):
        """Read a sequence of items. An error says which feature; `position` then says which item."""
        cdef Py_ssize_t start
        self.position = self.prefix.size = 0
        for item in sequence:
            start = self.keys.text.size
            if type(sequence) is list and self.position % AHEAD == 0:
                prefetch_items(<list>sequence, self.position)
            if type(item) is dict:
                self.add_dict(item, 0)
            elif isinstance(item, (list, tuple, set, frozenset)):
                self.add_names(item)
            elif isinstance(item, Mapping):
                self.add_dict(dict(item), 0)
            elif isinstance(item, Collection) and not isinstance(item, (str, bytes)):
                self.add_names(item)
            else:
                raise TypeError(f"an item must be a feature dict or a list of names, not {item!r:.60}")
            if self.grow:
                self.check_names(start)
            put_int64(&self.row_offsets, self.n_entries)
            self.position += 1
            self.n_tokens += 1
            if self.keys.ends.size >= PENDING * 8:
                self.look_up()
        put_int64(&self.offsets, self.n_tokens)

    def finish(self):
        """(sequence offsets, row offsets, ids, values). Values are None if all are 1, and bool if 0 or 1."""
        self.complete()
        return (
            to_array(&self.offsets, INT64), to_array(&self.row_offsets, INT64), to_array(&self.ids, INT32),
            to_array(&self.values, FLOAT64) if self.values.size
            else to_array(&self.flags, BOOL) if self.flags.size else None,
        )

    def packed(self):
        """In place of `finish`, without `grow`: (row offsets, ids, values or nothing) as bytes."""
        self.complete()
        return to_bytes(&self.row_offsets), to_bytes(&self.ids), to_bytes(&self.values)

    cdef int complete(self) except -1:
        self.look_up()
        if self.values.size or self.flags.size:
            self.fill_ones()
        if not self.grow:
            self.drop_unknown()
        return 0

    # A name is built in place at the end of keys.text. Those inside a container start with the prefix.

    cdef int add_dict(self, item, int depth) except -1:
        cdef Py_ssize_t place = 0, left = len(<dict>item)
        cdef PyObject* next_key
        cdef PyObject* next_value
        cdef char* out
        key = None
        try:
            while left and PyDict_Next(item, &place, &next_key, &next_value):
                left -= 1
                key, value = <object>next_key, <object>next_value
                if isinstance(value, str):
                    out = self.write_name(key, 1 + 4 * PyUnicode_GET_LENGTH(value))
                    out[0] = b":"
                    self.end_name(write_str(out + 1, value))
                elif value is True:
                    self.end_name(self.write_name(key, 0))
                elif value is False:
                    if self.grow:
                        self.add_number(key, 0)
                elif type(value) is float or type(value) is int:
                    self.add_number(key, value)
                elif type(value) is dict or starts_with_str(value):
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
        if isinstance(value, ndarray) or (
            isinstance(value, (list, tuple)) and value and isinstance(value[0], Real)
        ):
            end = self.write_name(key, 0)
            name = self.keys.text.data[self.keys.text.size:end - self.keys.text.data].decode()
            tokens, vectors = self.vectors.get(name) or self.vectors.setdefault(name, ([], []))
            tokens.append(self.n_tokens)
            vectors.append(value)
            return 0
        if isinstance(value, (list, tuple, set, frozenset)):
            return self.add_container(key, value, depth)
        if isinstance(value, (float, numpy_bool, Real, Decimal)):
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
            self.end_name(self.write_name(name, 0))
        return 0

    cdef inline int add_number(self, key, double value) except -1:
        cdef char* end = self.write_name(key, 0)
        if value != 1:
            if not isfinite(value):
                raise ValueError(f"the value is {value}")
            if value == 0 and not self.grow:
                return 0
            self.put_value(value)
        return self.end_name(end)

    cdef inline char* write_name(self, key, Py_ssize_t extra) except NULL:
        # Writes the prefix and the key, with room for `extra` bytes more. Only `end_name` keeps them.
        cdef Py_ssize_t length, outer = self.prefix.size
        if isinstance(key, str):
            length = 4 * PyUnicode_GET_LENGTH(key)
        else:
            length = len(checked_bytes(key))
        cdef char* out = reserve(&self.keys.text, outer + length + extra)
        if outer > SLACK:
            memcpy(out, self.prefix.data, outer)
        elif outer:
            memcpy(out, self.prefix.data, SLACK)  # a fixed size needs no call
        if isinstance(key, str):
            return write_str(out + outer, key)
        memcpy(out + outer, <char*><bytes>key, length)
        return out + outer + length

    cdef inline int end_name(self, const char* end) except -1:
        self.keys.text.size = end - self.keys.text.data
        self.n_entries += 1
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

    cdef int put_value(self, double value) except -1:
        cdef Py_ssize_t k, first = self.values.size // 8
        if value == 0 and not first:
            self.fill_ones()
            extend(&self.flags, 1)[0] = False
            return 0
        extend(&self.values, 8 * (self.n_entries + 1 - first))
        cdef double* values = <double*>self.values.data
        for k in range(first, self.n_entries):
            values[k] = self.flags.data[k] if k < self.flags.size else 1
        values[self.n_entries], self.flags.size = value, 0
        return 0

    cdef int fill_ones(self) except -1:
        if self.values.size:
            while self.values.size < 8 * self.n_entries:
                (<double*>extend(&self.values, 8))[0] = 1
        else:
            while self.flags.size < self.n_entries:
                extend(&self.flags, 1)[0] = True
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
