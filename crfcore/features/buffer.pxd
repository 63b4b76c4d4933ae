# A block of memory that grows, and text written into it as UTF-8.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport realloc
from libc.string cimport memcpy

cdef extern from "simd.h":  # it makes `inline` binding
    pass

cdef enum:
    SLACK = 32  # spare bytes at the end, so that text can be read a word at a time

cdef struct Buffer:
    char* data
    Py_ssize_t size  # in bytes
    Py_ssize_t capacity


cdef inline char* reserve(Buffer* buffer, Py_ssize_t extra) except NULL nogil:
    # Makes room for `extra` more bytes, and returns where they go.
    cdef char* larger
    cdef Py_ssize_t needed = buffer.size + extra + SLACK
    if needed > buffer.capacity:
        needed = max(needed + needed // 2, <Py_ssize_t>1024)  # malloc is quickest up to this size
        larger = <char*>realloc(buffer.data, needed)
        if larger == NULL:
            with gil:
                raise MemoryError(f"cannot allocate {needed} bytes")
        buffer.data, buffer.capacity = larger, needed
    return buffer.data + buffer.size


cdef inline char* extend(Buffer* buffer, Py_ssize_t extra) except NULL nogil:
    # Adds `extra` uninitialised bytes, and returns where they are.
    cdef char* place = reserve(buffer, extra)
    buffer.size += extra
    return place


cdef inline int put_bytes(Buffer* buffer, const char* source, Py_ssize_t size) except -1 nogil:
    memcpy(extend(buffer, size), source, size)
    return 0


cdef inline int put_int64(Buffer* buffer, int64_t value) except -1 nogil:
    (<int64_t*>extend(buffer, 8))[0] = value
    return 0


cdef inline char* write_utf8(char* out, unsigned int code) noexcept nogil:
    # Writes up to four bytes, and returns their end.
    if code < 0x80:
        out[0] = code
        return out + 1
    if code < 0x800:
        out[0], out[1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
        return out + 2
    if code < 0x10000:
        out[0], out[1], out[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
        return out + 3
    out[0], out[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 0x3F
    out[2], out[3] = 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
    return out + 4


cdef inline const char* read_utf8(const char* text, unsigned int* code) noexcept nogil:
    # Reads one character of valid text, and returns its end.
    cdef unsigned char first = text[0]
    cdef Py_ssize_t i, size = 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)
    code[0] = first if size == 1 else first & 0xFF >> (size + 1)
    for i in range(1, size):
        code[0] = code[0] << 6 | text[i] & 0x3F
    return text + size


cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    unsigned int PyUnicode_READ(int kind, void* data, Py_ssize_t index)
    # The same for a borrowed str, which needs no counting of references.
    bint is_ascii "PyUnicode_IS_COMPACT_ASCII"(PyObject* text)
    int kind_of_str "PyUnicode_KIND"(PyObject* text)
    void* data_of_str "PyUnicode_DATA"(PyObject* text)
    Py_ssize_t length_of_str "PyUnicode_GET_LENGTH"(PyObject* text)


cdef inline char* write_borrowed(char* out, PyObject* text) noexcept:
    # Writes up to four bytes for each character of a str, may spoil eight more, and returns the text's end,
    # or NULL at a lone surrogate. PyUnicode_AsUTF8 would leave a UTF-8 copy in each of the user's strings.
    cdef Py_ssize_t i, length = length_of_str(text), head = min(length, <Py_ssize_t>8)
    cdef const char* data
    cdef uint64_t first, last
    if is_ascii(text):
        # Whole words, with no call, and no branch up to 16 characters. A word ends within the text, so it may
        # start in the object's header.
        data = <const char*>data_of_str(text)
        memcpy(&first, data + head - 8, 8)
        memcpy(&last, data + length - 8, 8)
        first >>= -8 * head & 63
        memcpy(out + length - head, &last, 8)
        memcpy(out, &first, 8)
        if length > 16:
            memcpy(out, data, length)
        return out + length
    data = <const char*>data_of_str(text)
    cdef int kind = kind_of_str(text)
    cdef unsigned int code
    for i in range(length):
        code = PyUnicode_READ(kind, <void*>data, i)
        if 0xD800 <= code < 0xE000:
            return NULL
        out = write_utf8(out, code)
    return out


cdef inline char* write_str(char* out, object text) except NULL:
    out = write_borrowed(out, <PyObject*>text)
    if out == NULL:
        raise ValueError(f"{text!a:.60} holds a lone surrogate, which is not text")
    return out


cdef inline int put_str(Buffer* buffer, object text) except -1:
    cdef char* end = write_str(reserve(buffer, 4 * PyUnicode_GET_LENGTH(text)), text)
    buffer.size = end - buffer.data
    return 0
