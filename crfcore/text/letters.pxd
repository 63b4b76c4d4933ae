# The classes of characters that tokenizers go by. Saved models depend on them.

from libc.stdint cimport uint32_t

from crfcore._unicode.characters cimport ALPHA, DECIMAL, DIGIT, NUMERIC, SIGN, SPACE, classes_of, fold_code


cdef inline uint32_t normal_code(uint32_t code) noexcept nogil:
    # Folded, with one apostrophe, and with a space for a byte order mark or a space of no width.
    if code == 0x2019:
        return 39
    return 32 if code == 0xFEFF or code == 0x200B else fold_code(code)


cdef inline bint is_space(uint32_t code) noexcept nogil:
    return classes_of(code) & SPACE != 0


cdef inline bint is_line_break(uint32_t code) noexcept nogil:
    # As str.splitlines has them.
    if (code - 31U < 0x85 - 31) | (code > 0x2029):
        return False
    return 10 <= code <= 13 or 0x1C <= code <= 0x1E or code == 0x85 or 0x2028 <= code <= 0x2029


cdef inline bint is_digit(uint32_t code) noexcept nogil:
    return classes_of(code) & DECIMAL != 0


cdef inline bint is_alphanumeric(uint32_t code) noexcept nogil:
    # Or an underscore, as \w has it.
    return classes_of(code) & (ALPHA | DIGIT | NUMERIC) or code == 95


cdef inline bint is_ascii_letter(uint32_t code) noexcept nogil:
    return 97 <= code | 32 <= 122


cdef inline bint is_letter(uint32_t code) noexcept nogil:
    # What words are made of: digits and combining marks too.
    return not classes_of(code) & (SPACE | SIGN)


cdef inline bint is_plain_letter(uint32_t code) noexcept nogil:
    # The same for version-1 models, which knew only the commoner signs.
    if code < 0xA1:
        return is_letter(code) or code == 95
    if code < 0x100:
        return code > 0xB1 and code not in (0xB4, 0xB6, 0xB7, 0xB8, 0xBB, 0xBF, 0xD7, 0xF7) or code == 0xAA
    return not (
        is_space(code)
        or code in (0x60C, 0x61B, 0x61F, 0x964, 0x965)
        or 0x2010 <= code <= 0x2027 or 0x2030 <= code <= 0x205E
        or 0x20A0 <= code <= 0x20CF or 0x2190 <= code <= 0x2BFF
        or 0x3001 <= code <= 0x3004 or 0x3008 <= code <= 0x301F
        or 0xFF01 <= code <= 0xFF0F or 0xFF1A <= code <= 0xFF20
        or 0xFF3B <= code <= 0xFF40 or 0xFF5B <= code <= 0xFF65
        or 0x1F000 <= code <= 0x1FAFF
    )


cdef inline bint is_unspaced(uint32_t code) noexcept nogil:
    # Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
    return code >= 0xE00 and (
        0x3400 <= code <= 0x9FFF or code <= 0xEFF or 0x1000 <= code <= 0x109F or 0x1780 <= code <= 0x17FF
        or 0x3040 <= code <= 0x30FF or 0xF900 <= code <= 0xFAFF or 0x20000 <= code <= 0x3FFFF
    )


cdef inline bint is_within_word(uint32_t before, uint32_t after) noexcept nogil:
    return is_letter(before) and is_letter(after) and not is_unspaced(before) and not is_unspaced(after)
