"""Holds the one copy of the table, and maps whole strings by it."""

from cpython.mem cimport PyMem_Free
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_AsUCS4Copy, PyUnicode_FromKindAndData

cdef extern from "table.h":
    const unsigned short* BLOCK_NUMBERS
    const unsigned short* RECORD_NUMBERS
    const int* RECORDS

block_numbers = BLOCK_NUMBERS
record_numbers = RECORD_NUMBERS
records = <const Record*>RECORDS

cdef enum:
    CAPITAL_SIGMA = 0x3A3
    FINAL_SIGMA = 0x3C2


def fold(str text not None):
    """The text with full-width forms and other compatibility variants made plain, one character for one."""
    if text.isascii():
        return text
    cdef Py_ssize_t i
    cdef Py_UCS4* codes = PyUnicode_AsUCS4Copy(text)
    try:
        for i in range(len(text)):
            codes[i] = fold_code(codes[i])
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, codes, len(text))
    finally:
        PyMem_Free(codes)


def lower(str text not None):
    """What `text.lower()` gives on Python 3.11."""
    if text.isascii():
        return text.lower()
    text = text.replace("\u0130", "i\u0307")  # the only letter whose lower case is longer
    cdef Py_ssize_t i
    cdef Py_UCS4* codes = PyUnicode_AsUCS4Copy(text)
    try:
        for i in range(len(text)):
            if codes[i] == CAPITAL_SIGMA and meets_cased(text, i, -1) and not meets_cased(text, i, 1):
                codes[i] = FINAL_SIGMA
            else:
                codes[i] = lower_code(codes[i])
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, codes, len(text))
    finally:
        PyMem_Free(codes)


cdef bint meets_cased(str text, Py_ssize_t place, Py_ssize_t direction) noexcept:
    # Whether the next character in that direction, those that case ignores aside, is a cased letter.
    cdef int classes
    place += direction
    while 0 <= place < len(text):
        classes = classes_of(<Py_UCS4>text[place])
        if not classes & CASE_IGNORABLE:
            return classes & CASED != 0
        place += direction
    return False
