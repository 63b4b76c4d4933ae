"""Walks CRFsuite's items (feature dicts, or lists of names) into sparse rows of attribute ids."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.ref cimport PyObject
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memchr

from crfcore._kernels.simd cimport prefetch
from crfcore.features.buffer cimport Buffer, extend, put_bytes, put_int64, put_str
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
    PENDING = 256  # names that are looked up together


cdef extern from "Python.h":
    ctypedef struct PyDictObject:
        void* ma_keys
    PyObject* PyList_GET_ITEM(object items, Py_ssize_t index)
    bint is_dict "PyDict_CheckExact"(PyObject* item)


cdef inline void prefetch_ahead(object items, Py_ssize_t position) noexcept:
    # The dicts and their values lie all over the heap, and waiting for them is much of the walk.
    cdef PyObject* item = PyList_GET_ITEM(items, position + 1)
    cdef Py_ssize_t line
    prefetch(PyList_GET_ITEM(items, position + 2))
    if is_dict(item):
        for line in range(6):
            prefetch(<char*>(<size_t>(<PyDictObject*>item).ma_keys + 64 * line))


cdef inline bytes to_bytes(const Buffer* buffer):
    return buffer.data[:buffer.size] if buffer.size else b""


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

    def add(self, sequence):
        """Read a sequence of items. An error says which feature; `position` then says which item."""
        self.position = 0
        for item in sequence:
            if type(sequence) is list and self.position + 2 < len(<list>sequence):
                prefetch_ahead(sequence, self.position)
            if type(item) is dict:
                self.add_dict(<dict>item, 0, None)
            elif isinstance(item, (list, tuple, set, frozenset)):
                self.add_names(item, None)
            elif isinstance(item, Mapping):
                self.add_dict(dict(item), 0, None)
            elif isinstance(item, Collection) and not isinstance(item, (str, bytes)):
                self.add_names(item, None)
            else:
                raise TypeError(f"an item must be a feature dict or a list of names, not {item!r:.60}")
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

    # A name is built in place at the end of keys.text. Those inside a container start with its own.

    cdef int add_dict(self, dict item, int depth, bytes prefix) except -1:
        cdef Py_ssize_t start, place = 0
        cdef PyObject* next_key
        cdef PyObject* next_value
        while PyDict_Next(item, &place, &next_key, &next_value):
            key, value = <object>next_key, <object>next_value
            if value is None or (value is False and not self.grow):
                continue
            start = self.start_name(prefix)
            try:
                self.put_text(key)
                if isinstance(value, str):
                    extend(&self.keys.text, 1)[0] = b":"
                    put_str(&self.keys.text, value)
                    self.end_name(start, 1)
                elif value is True or value is False:
                    self.end_name(start, value is True)
                elif type(value) is float or type(value) is int:
                    self.end_name(start, value)
                else:
                    self.add_other(value, depth, start)
            except (TypeError, ValueError, OverflowError) as error:
                if depth > 3:
                    raise
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"feature {key!r:.60}: {error}") from None
        return 0

    cdef int add_other(self, value, int depth, Py_ssize_t start) except -1:
        if isinstance(value, ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, ndarray) or (
            isinstance(value, (list, tuple)) and value and isinstance(value[0], Real)
        ):
            name = self.keys.text.data[start:self.keys.text.size].decode()
            tokens, vectors = self.vectors.get(name) or self.vectors.setdefault(name, ([], []))
            tokens.append(self.n_tokens)
            vectors.append(value)
            self.keys.text.size = start
            return 0
        if isinstance(value, (str, bytes)):
            value = (value,)
        if not isinstance(value, (dict, list, tuple, set, frozenset, Mapping)):
            if not isinstance(value, (Real, Decimal, numpy_bool)):
                raise TypeError(f"a value must be text, a number, a list or a dict, not {value!r:.60}")
            return self.end_name(start, float(value))
        if depth == MAX_DEPTH:
            raise ValueError(f"dicts are nested more than {MAX_DEPTH} deep")
        extend(&self.keys.text, 1)[0] = b":"
        cdef bytes prefix = self.keys.text.data[start:self.keys.text.size]
        self.keys.text.size = start
        if isinstance(value, (list, tuple, set, frozenset)):
            return self.add_names(value, prefix)
        return self.add_dict(value if type(value) is dict else dict(value), depth + 1, prefix)

    cdef int add_names(self, names, bytes prefix) except -1:
        cdef Py_ssize_t start
        if isinstance(names, (set, frozenset)):
            names = sorted(names, key=repr)  # a set's own order changes from one run to the next
        for name in names:
            start = self.start_name(prefix)
            self.put_text(name)
            self.end_name(start, 1)
        return 0

    cdef inline Py_ssize_t start_name(self, bytes prefix) except -1:
        cdef Py_ssize_t start = self.keys.text.size
        if prefix is not None:
            put_bytes(&self.keys.text, prefix, len(prefix))
        return start

    cdef inline int put_text(self, text) except -1:
        if isinstance(text, str):
            return put_str(&self.keys.text, text)
        if isinstance(text, bytes):
            return put_bytes(&self.keys.text, <bytes>text, len(<bytes>text))
        raise TypeError(f"a name must be str or bytes, not {text!r:.60}")

    cdef inline int end_name(self, Py_ssize_t start, double value) except -1:
        if self.grow and memchr(self.keys.text.data + start, 0, self.keys.text.size - start) != NULL:
            raise ValueError("a name or value holds a NUL character")
        if value != 1:
            if not isfinite(value):
                raise ValueError(f"the value is {value}")
            if value == 0 and not self.grow:
                self.keys.text.size = start
                return 0
            self.put_value(value)
        put_int64(&self.keys.ends, self.keys.text.size)
        self.n_entries += 1
        return 0

    cdef int put_value(self, double value) except -1:
        cdef Py_ssize_t k
        if value == 0 and not self.values.size:
            self.fill_ones()
            extend(&self.flags, 1)[0] = False
            return 0
        for k in range(self.values.size // 8, self.n_entries + 1):
            (<double*>extend(&self.values, 8))[0] = self.flags.data[k] if k < self.flags.size else 1
        (<double*>self.values.data)[self.n_entries], self.flags.size = value, 0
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
