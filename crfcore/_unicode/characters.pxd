# What the table says of one code point, which must be at most 0x10FFFF.

from libc.stdint cimport uint32_t

cdef enum:
    # The first seven are the methods of Python 3.11's str.
    ALPHA = 1
    DECIMAL = 2
    DIGIT = 4
    NUMERIC = 8
    UPPER_CASE = 16
    LOWER_CASE = 32
    SPACE = 64
    CASED = 128  # and not CASE_IGNORABLE
    CASE_IGNORABLE = 256
    MARK = 512  # it combines with the character before
    SIGN = 1024  # punctuation or a symbol

cdef struct Record:
    int classes
    int to_lower
    int to_folded

cdef const unsigned short* block_numbers  # for each 128 code points
cdef const unsigned short* record_numbers  # 128 for each block
cdef const Record* records


cdef inline const Record* record_of(uint32_t code) noexcept nogil:
    return records + record_numbers[block_numbers[code >> 7] << 7 | code & 127]


cdef inline int classes_of(uint32_t code) noexcept nogil:
    return record_of(code).classes


cdef inline uint32_t lower_code(uint32_t code) noexcept nogil:
    return code + record_of(code).to_lower


cdef inline uint32_t fold_code(uint32_t code) noexcept nogil:
    # Its compatibility form (NFKC), where that is one character.
    return code + record_of(code).to_folded
