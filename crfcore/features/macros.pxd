# What a template's macros write: a cell, its lower case, shape, class, length or affix, or a boundary mark.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from crfcore._unicode.characters cimport ALPHA, DIGIT, LOWER_CASE, NUMERIC, UPPER_CASE, classes_of, lower_code
from crfcore.features.buffer cimport read_utf8, write_utf8

cdef enum Function:
    VERBATIM, LOWER, SHAPE, CLASS, LENGTH, PREFIX, SUFFIX

cdef enum:
    LONGEST = 12  # the most that LENGTH writes


cdef struct Macro:
    Function function
    Py_ssize_t size  # of a prefix or suffix
    Py_ssize_t row
    Py_ssize_t column
    const char* tail  # the literal text after it
    Py_ssize_t tail_size


cdef inline uint32_t class_of(uint32_t code) noexcept nogil:
    # Saved models depend on these classes: a change needs a new macro.
    if code < 128:
        return 88 if 65 <= code <= 90 else 120 if 97 <= code <= 122 else 100 if 48 <= code <= 57 else code
    cdef int classes = classes_of(code)
    if classes & DIGIT:
        return 100  # d
    if classes & NUMERIC:
        return 110  # n, as in 三 and 万
    if not classes & ALPHA:
        return code
    if 0x3040 <= code < 0x3100:
        return 104 if code < 0x30A0 else 107  # h for hiragana, k for katakana
    return 88 if classes & UPPER_CASE else 120 if classes & LOWER_CASE else 99  # X, x, c


# These write to a place in a Buffer and return the end. Text is copied by whole words, as Buffers allow.

cdef inline char* write_verbatim(char* out, const char* text, Py_ssize_t size) noexcept nogil:
    memcpy(out, text, 16)
    if size > 16:
        memcpy(out, text, size)
    return out + size


cdef inline bint write_lower_ascii(char* out, const char* text, Py_ssize_t size) noexcept nogil:
    # Returns False if the text is not ASCII.
    cdef uint64_t word, seen = 0, ones = 0x0101010101010101ULL
    cdef Py_ssize_t i = 0
    while i < size:
        memcpy(&word, text + i, 8)
        seen |= word << 8 * max(i + 8 - size, 0)
        word |= ((word + ones * (128 - 65)) & ~(word + ones * (127 - 90)) & ones * 128) >> 2  # A to Z
        memcpy(out + i, &word, 8)
        i += 8
    return not seen & ones * 128


cdef inline char* write_class(char* out, const char* text, Py_ssize_t size) noexcept nogil:
    cdef unsigned int code
    if not size:
        return out
    read_utf8(text, &code)
    return write_utf8(out, class_of(code))


cdef inline char* write_length(char* out, const char* text, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i = 0, n = 0
    while i < size and n < LONGEST:
        n += text[i] & 0xC0 != 0x80  # not a character's later byte
        i += 1
    if n >= 10:
        out[0] = 49
        out += 1
    out[0] = 48 + n % 10
    return out + 1


cdef inline char* write_cell(char* out, const Macro* macro, const char* text, Py_ssize_t size) noexcept nogil:
    # It needs room for twice the size, since a lower-case letter can take more bytes, and at least one.
    if macro.function == VERBATIM:
        return write_verbatim(out, text, size)
    if macro.function == CLASS:
        return write_class(out, text, size)
    if macro.function == LENGTH:
        return write_length(out, text, size)
    cdef const char* stop = text + size
    cdef Py_ssize_t found = 0, n = min(size, macro.size) if macro.function >= PREFIX else size
    cdef unsigned int code, previous = 0
    if macro.function != SHAPE and write_lower_ascii(out, stop - n if macro.function == SUFFIX else text, n):
        return out + n
    if macro.function == SUFFIX:
        text = stop
        while found < n and stop - text < size:
            text -= 1
            found += text[0] & 0xC0 != 0x80  # not a character's later byte
    while n and text < stop:
        text = read_utf8(text, &code)
        n -= 1
        code = class_of(code) if macro.function == SHAPE else lower_code(code)
        if code != previous or macro.function != SHAPE:
            out = write_utf8(out, code)
        previous = code
    return out


cdef inline char* write_boundary(char* out, Py_ssize_t distance) noexcept nogil:
    # _B-k for k places before the first token, _B+k for k places after the last; k is at most 8.
    memcpy(out, b"_B-" if distance < 0 else b"_B+", 3)
    out[3] = 48 + (-distance if distance < 0 else distance)
    return out + 4


cdef inline char* write_tail(char* out, const Macro* macro) noexcept nogil:
    out[0] = macro.tail[0]  # an empty one has its NUL
    if macro.tail_size > 1:
        memcpy(out, macro.tail, macro.tail_size)
    return out + macro.tail_size
