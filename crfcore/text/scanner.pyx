"""Cuts text into tokens and sequences by the rules of rules.py.

A function named `*_end` says where a token of its kind that begins at `start` ends, or 0 if none does.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from libc.stdint cimport int32_t, int64_t, uint32_t

from crfcore._trie cimport Trie, step
from crfcore._unicode.characters cimport LOWER_CASE, MARK, UPPER_CASE, classes_of, lower_code
from crfcore.text.letters cimport (
    is_alphanumeric,
    is_ascii_letter,
    is_digit,
    is_letter,
    is_line_break,
    is_plain_letter,
    is_space,
    is_unspaced,
    is_within_word,
    normal_code,
)

import numpy as np

from crfcore.text.rules import ROLES

cdef enum:  # the bits of ROLES
    JOINS = 1  # the first of six
    LEADS = 64  # the first of two
    TRAILS = 256  # the first of two
    REPEATS = 1024
    MIXES = 2048
    ENDS_SENTENCE = 4096

cdef enum:
    ANYWHERE, NOT_LAST, BEFORE_SPACE

cdef enum:
    JOINER = 0x200D  # of emoji


@cython.final
cdef class Scanner:
    def __init__(self, rules):
        self.characters = rules.kind == "characters"
        self.whitespace = rules.kind == "whitespace"
        self.plain = "plain" in rules.switches
        self.urls = "urls" in rules.switches
        self.emails = "emails" in rules.switches
        self.acronyms = "acronyms" in rules.switches
        self.final_stops = "final_stops" in rules.switches
        self.initials = "initials" in rules.switches
        self.unspaced = "unspaced" in rules.switches
        self.spaces = "spaces" in rules.switches
        self.numbers = "numbers" in rules.switches
        self.latin = "latin" in rules.switches
        self.has_long_tokens = not self.characters or self.numbers or self.latin or len(rules.whole) > 0
        roles = np.zeros(max(map(ord, rules.signs), default=0) + 1, np.uint16)
        for sign, names in rules.signs.items():
            roles[ord(sign)] = sum([1 << ROLES.index(name) for name in set(names)])
        self.roles = roles
        self.whole = Trie(list(rules.whole), list(rules.whole.values()))
        self.clitics = Trie(rules.clitics, [0] * len(rules.clitics))
        self.prefixes = Trie(rules.prefixes, [0] * len(rules.prefixes))
        self.units = Trie(rules.units, [0] * len(rules.units))

    def split(self, str text not None, const int64_t[::1] bounds not None, bint cut_at_spaces):
        """(starts, ends, offsets) of the tokens and sequences. `scan` explains the arguments."""
        cdef Py_ssize_t size = len(text)
        cdef uint32_t[::1] codes = np.empty(size + 1, np.uint32)
        cdef Py_ssize_t fault = self.read(text, &codes[0])
        if fault >= 0:
            raise UnicodeTranslateError(text, fault, fault + 1, "not text")
        if not bounds.shape[0] or bounds[bounds.shape[0] - 1] <= size:
            raise ValueError("the last bound must lie past the text")
        arrays = np.empty((3, size + 1), np.int64)
        cdef int64_t[:, ::1] room = arrays
        cdef Tokens out = Tokens(&room[0, 0], &room[1, 0], &room[2, 0], 0, 0)
        with nogil:
            self.scan(&codes[0], size, &bounds[0], cut_at_spaces, &out)
        return arrays[0, :out.n_tokens], arrays[1, :out.n_tokens], arrays[2, :out.n_sequences + 1]

    def tokens(self, str text not None):
        """The tokens of a text that is taken as one line."""
        cdef uint32_t[::1] codes = np.empty(len(text) + 1, np.uint32)
        cdef Line line = Line(&codes[0], len(text), len(text), False)
        cdef Py_ssize_t end, start = 0
        cdef bint kept
        self.read(text, &codes[0])
        while line.end and is_space(codes[line.end - 1]):
            line.end -= 1
        line.unspaced = self.unspaced and lacks_spaces(&line, 0)
        tokens = []
        while start < line.stop:
            end = start + 1
            if not is_space(codes[start]):
                end = self.token_end(&line, start, &kept)
                tokens.append(text[start:end])
            elif self.spaces:
                tokens.append(text[start:end])
            start = end
        return tokens

    def would_cut(self, list tokens not None):
        """The numbers of those tokens that the rules would not leave whole in the middle of a line."""
        text = " x ".join([*tokens, ""])
        cdef uint32_t[::1] codes = np.empty(len(text) + 1, np.uint32)
        cdef Line line = Line(&codes[0], len(text), len(text), self.unspaced)
        cdef Py_ssize_t number, size, start = 0
        cdef bint kept
        self.read(text, &codes[0])
        numbers = []
        for number in range(len(tokens)):
            size = len(tokens[number])
            if size > 1 and self.token_end(&line, start, &kept) < start + size:
                numbers.append(number)
            start += size + 3
        return numbers

    cdef Py_ssize_t read(self, str text, uint32_t* codes) noexcept:
        # Copies the text as the rules see it. Returns the place of a NUL or a lone surrogate, or -1.
        cdef Py_ssize_t i, fault = -1
        cdef int kind = PyUnicode_KIND(text)
        cdef void* data = PyUnicode_DATA(text)
        cdef uint32_t code
        for i in range(len(text)):
            codes[i] = code = PyUnicode_READ(kind, data, i)
            if (code - 1U < 127) | (code - 0x4E00U < 0xA000 - 0x4E00):  # ASCII and Han stay as they are
                continue
            codes[i] = code if self.plain else normal_code(code)
            if (code == 0 or 0xD800 <= code < 0xE000) and fault < 0:
                fault = i
        return fault

    cdef void scan(
        self, const uint32_t* codes, Py_ssize_t size, const int64_t* bounds, bint cut_at_spaces, Tokens* out
    ) noexcept nogil:
        # `bounds` has the start and end of each phrase, in order, and then a number above `size`. No token
        # crosses a bound, and no sequence ends within a phrase. With `cut_at_spaces`, any other gap ends one.
        cdef Py_ssize_t start = 0, stop
        cdef Line line
        line.codes = codes
        out.n_tokens = out.n_sequences = out.offsets[0] = 0
        while start < size:
            if is_space(codes[start]):
                start += 1
                continue
            stop = start
            while stop < size and not is_line_break(codes[stop]):
                stop += 1
            line.end = stop
            while is_space(codes[line.end - 1]):
                line.end -= 1
            line.unspaced = self.unspaced and lacks_spaces(&line, start)
            bounds = self.scan_line(&line, start, bounds, cut_at_spaces, out)
            end_sequence(out)
            start = stop

    cdef const int64_t* scan_line(
        self, Line* line, Py_ssize_t place, const int64_t* bounds, bint cut_at_spaces, Tokens* out
    ) noexcept nogil:
        # Returns the bounds that are left. A sentence ends after its mark and the closing signs next to it.
        cdef const uint32_t* codes = line.codes
        cdef uint32_t code, mark = 0
        cdef Py_ssize_t end, previous_end = place
        cdef bint kept = False, in_phrase = False, in_brackets = False, gap, may_cut
        cdef bint spaces = self.spaces and (self.plain or not cut_at_spaces)
        while place < line.end:
            may_cut = not in_phrase
            while bounds[0] <= place:
                in_phrase = not in_phrase
                may_cut = True
                bounds += 1
            line.stop = min(line.end, bounds[0])
            code = codes[place]
            if is_space(code) and not spaces:
                place += 1
                continue
            gap = place > previous_end
            if gap and cut_at_spaces and may_cut:
                end_sequence(out)
            elif mark and (gap or not (is_closing(code) or self.roles_of(code) & ENDS_SENTENCE)):
                if may_cut and begins_sentence(mark, gap or is_space(code), self.characters, code):
                    end_sequence(out)
                mark = 0
            end = self.token_end(line, place, &kept) if self.has_long_tokens else place + 1
            out.starts[out.n_tokens] = place
            out.ends[out.n_tokens] = end
            out.n_tokens += 1
            if code == 40 or code == 41 or code == 0x300A or code == 0x300B:  # ()《》
                in_brackets = code % 2 == 0
            code = codes[end - 1]
            if self.roles_of(code) & ENDS_SENTENCE and not (kept and is_letter(codes[place])):
                if code == 46 or code == 0x3002 or not in_brackets:
                    mark = code
            place = end
            if not (self.has_long_tokens or mark):
                place = self.add_han(line, place, out)
            previous_end = place
        if in_phrase:  # it ends with the line
            bounds += bounds[0] <= line.end
        return bounds

    cdef inline Py_ssize_t add_han(self, const Line* line, Py_ssize_t place, Tokens* out) noexcept nogil:
        # The common case, in which each character is a token and no rule applies. Returns where it ends.
        cdef int64_t* starts = out.starts + out.n_tokens - place
        cdef int64_t* ends = out.ends + out.n_tokens - place
        cdef Py_ssize_t end = place, stop = line.stop
        while end < stop and 0x4E00 <= line.codes[end] < 0xA000 and not self.roles_of(line.codes[end]):
            starts[end], ends[end] = end, end + 1
            end += 1
        out.n_tokens += end - place
        return end

    cdef Py_ssize_t token_end(self, const Line* line, Py_ssize_t start, bint* kept) noexcept nogil:
        # `kept` tells whether the token is a known one or an abbreviation, which cannot end a sentence.
        cdef const uint32_t* codes = line.codes
        cdef Py_ssize_t end = start + 1, whole_end = self.whole_end(line, start)
        kept[0] = False
        if self.characters:
            end = self.character_end(line, start)
        elif self.whitespace:
            while end < line.stop and not is_space(codes[end]):
                end += 1
            kept[0] = end == start + 2 and classes_of(codes[start]) & UPPER_CASE
        elif line.unspaced and is_unspaced(codes[start]):
            while end < line.stop and classes_of(codes[end]) & MARK:
                end += 1
        else:
            end = bare_word_end(line, start)
            if not end:
                end = self.pattern_end(line, start)
                kept[0] = end > 0
            end = end or self.word_end(line, start) or self.signs_end(line, start)
        if whole_end >= end:
            kept[0] = True
            end = whole_end
        cdef int trails = TRAILS << is_digit(codes[end - 1]) if kept[0] or is_letter(codes[end - 1]) else 0
        while end < line.stop and self.roles_of(codes[end]) & trails:
            end += 1
        return end

    cdef Py_ssize_t whole_end(self, const Line* line, Py_ssize_t start) noexcept nogil:
        # The longest token that is kept whole here.
        cdef const uint32_t* codes = line.codes
        cdef Py_ssize_t end, found = 0
        cdef int32_t where, node = 0
        for end in range(start + 1, line.stop + 1):
            node = step(&self.whole.nodes, node, codes[end - 1])
            if node == 0:
                break
            where = self.whole.nodes.values[node]
            if where < 0 or (end < line.stop and is_within_word(codes[end - 1], codes[end])):
                continue
            if where == ANYWHERE or (end < line.end and (where == NOT_LAST or is_space(codes[end]))):
                found = end
        return found

    cdef Py_ssize_t character_end(self, const Line* line, Py_ssize_t start) noexcept nogil:
        cdef const uint32_t* codes = line.codes
        cdef Py_ssize_t end = start
        while end < line.stop:
            if self.numbers and is_digit(codes[end]):
                end += 1
            elif self.latin and classes_of(codes[end]) & (UPPER_CASE | LOWER_CASE):
                end += 1
            elif end > start and self.letter_at(line, end + 1) and self.joins(line, start, end):
                end += 1
            else:
                break
        return max(end, start + 1)

    cdef Py_ssize_t pattern_end(self, const Line* line, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t end = url_end(line, start) if self.urls else 0
        if not end and self.emails:
            end = email_end(line, start)
        if not end and self.acronyms:
            end = acronym_end(line, start)
            end -= self.final_stops and end == line.end
        if not end and self.initials:
            end = initial_end(line, start)
        if not end and self.plain:
            end = plain_number_end(line, start)
        return end or self.ending_end(self.clitics, line, start)

    cdef Py_ssize_t word_end(self, const Line* line, Py_ssize_t start) noexcept nogil:
        cdef const uint32_t* codes = line.codes
        cdef Py_ssize_t end = start + 1
        if not self.letter_at(line, start):
            if not self.letter_at(line, end):
                return 0
            if not self.roles_of(codes[start]) & LEADS << is_digit(codes[end]):
                return 0
            end += 1
        cdef bint is_number = is_digit(codes[end - 1])
        while end < line.stop and not self.ending_end(self.clitics, line, end):
            if self.letter_at(line, end):
                if is_number and not is_digit(codes[end]):
                    is_number = False
                    if is_digit(codes[end - 1]) and self.ending_end(self.units, line, end):
                        break
            elif not (self.letter_at(line, end + 1) and self.joins(line, start, end)):
                break
            elif self.plain:  # it sees no clitic after a sign
                end += 1
            end += 1
        return end

    cdef Py_ssize_t signs_end(self, const Line* line, Py_ssize_t start) noexcept nogil:
        cdef const uint32_t* codes = line.codes
        cdef Py_ssize_t end = start + 1
        cdef int roles = self.roles_of(codes[start])
        while end < line.stop and (
            roles & REPEATS if codes[end] == codes[start] else roles & self.roles_of(codes[end]) & MIXES
        ):
            end += 1
        if self.plain:
            return end + (end == start + 1 and end < line.stop and is_emoji_modifier(codes[end]))
        if end < line.stop and is_flag_half(codes[start]) and is_flag_half(codes[end]):
            return end + 1
        while end < line.stop and not is_space(codes[end]) and (
            is_emoji_modifier(codes[end]) or codes[end] == JOINER or codes[end - 1] == JOINER
        ):
            end += 1
        return end

    cdef Py_ssize_t ending_end(self, Trie endings, const Line* line, Py_ssize_t start) noexcept nogil:
        # One of the endings, in any case, with no letter after it.
        cdef Py_ssize_t end
        cdef int32_t node = 0
        for end in range(start + 1, line.stop + 1):
            node = step(&endings.nodes, node, lower_code(line.codes[end - 1]))
            if node == 0:
                break
            if endings.nodes.values[node] >= 0 and not self.letter_at(line, end):
                return end
        return 0

    cdef bint joins(self, const Line* line, Py_ssize_t start, Py_ssize_t place) noexcept nogil:
        # Whether the sign at `place` joins the word that began at `start` to the letter after it.
        cdef const uint32_t* codes = line.codes
        cdef uint32_t after = codes[place + 1]
        cdef int context = 2 if is_digit(after) else 0 if classes_of(after) & LOWER_CASE else 1
        if self.characters and is_unspaced(after):
            return False
        if self.roles_of(codes[place]) & JOINS << context + 3 * is_digit(codes[place - 1]):
            return True
        cdef int32_t node = 0
        cdef Py_ssize_t i
        for i in range(start, place + 1):
            node = step(&self.prefixes.nodes, node, lower_code(codes[i]))
            if node == 0:
                return False
        return self.prefixes.nodes.values[node] >= 0

    cdef inline bint letter_at(self, const Line* line, Py_ssize_t place) noexcept nogil:
        if place >= line.stop:
            return False
        if self.plain:
            return is_plain_letter(line.codes[place])
        return is_letter(line.codes[place]) and not (line.unspaced and is_unspaced(line.codes[place]))

    cdef inline int roles_of(self, uint32_t code) noexcept nogil:
        return self.roles[code] if code < self.roles.shape[0] else 0


cdef inline void end_sequence(Tokens* out) noexcept nogil:
    if out.n_tokens > out.offsets[out.n_sequences]:
        out.n_sequences += 1
        out.offsets[out.n_sequences] = out.n_tokens


cdef inline bint begins_sentence(uint32_t mark, bint gap, bint characters, uint32_t code) noexcept nogil:
    # After a sentence's mark. A full stop has other uses, and between words so have ! and ?.
    if mark == 46:
        return gap and not classes_of(code) & LOWER_CASE and not is_digit(code)
    return characters or mark > 127 or (gap and not classes_of(code) & LOWER_CASE)


cdef inline bint is_closing(uint32_t code) noexcept nogil:
    # "')]»”’ and the closing brackets of Chinese and Japanese.
    return code in (34, 39, 41, 93, 0xBB, 0x201D, 0x2019) or (0x3009 <= code <= 0x3011 and code % 2)


cdef inline bint is_emoji_modifier(uint32_t code) noexcept nogil:
    return code == 0xFE0F or 0x1F3FB <= code <= 0x1F3FF


cdef inline bint is_flag_half(uint32_t code) noexcept nogil:
    return 0x1F1E6 <= code <= 0x1F1FF


cdef bint lacks_spaces(const Line* line, Py_ssize_t start) noexcept nogil:
    # A line that has been segmented has a space after about every second character.
    cdef Py_ssize_t i, n_spaces = 0, n_unspaced = 0
    for i in range(start, line.end - 1):
        if is_unspaced(line.codes[i]):
            n_unspaced += 1
            n_spaces += is_space(line.codes[i + 1])
    return 4 * n_spaces < n_unspaced or n_spaces == 0


cdef inline Py_ssize_t bare_word_end(const Line* line, Py_ssize_t start) noexcept nogil:
    # The common case, which no rule cuts or carries on: ASCII letters and then a space.
    cdef Py_ssize_t end = start
    while end < line.stop and is_ascii_letter(line.codes[end]):
        end += 1
    return end if end == line.stop or line.codes[end] == 32 else 0


cdef Py_ssize_t text_end(const Line* line, Py_ssize_t start, const char* text) noexcept nogil:
    while text[0] and start < line.stop and line.codes[start] == <uint32_t>text[0]:
        start += 1
        text += 1
    return 0 if text[0] else start


cdef Py_ssize_t url_end(const Line* line, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t end = 0
    cdef Py_ssize_t place = (
        text_end(line, start, b"http://") or text_end(line, start, b"https://")
        or text_end(line, start, b"www.")
    )
    cdef uint32_t code
    while 0 < place < line.stop:
        code = line.codes[place]
        if is_space(code) or code in (34, 60, 62) or (line.unspaced and is_unspaced(code)):  # "<>
            break
        place += 1
        if is_alphanumeric(code) or code == 47:
            end = place
    return end


cdef Py_ssize_t email_end(const Line* line, Py_ssize_t start) noexcept nogil:
    # A name of up to 64 characters with .+- in it, then @, and at least two parts divided by . or -.
    cdef const uint32_t* codes = line.codes
    cdef Py_ssize_t place = start + 1, end = 0, n_parts = 0
    if not is_alphanumeric(codes[start]):
        return 0
    while place < min(line.stop, start + 64) and (
        is_alphanumeric(codes[place]) or codes[place] in (43, 45, 46)
    ):
        place += 1
    while place + 1 < line.stop and is_alphanumeric(codes[place + 1]) and (
        codes[place] in (45, 46) if n_parts else codes[place] == 64
    ):
        place += 1
        while place < line.stop and is_alphanumeric(codes[place]):
            place += 1
        n_parts += 1
        end = place
    return end if n_parts > 1 else 0


cdef Py_ssize_t acronym_end(const Line* line, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t end = start
    while end + 1 < line.stop and is_ascii_letter(line.codes[end]) and line.codes[end + 1] == 46:
        end += 2
    return end if end >= start + 4 else 0


cdef Py_ssize_t initial_end(const Line* line, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t end = start + 2
    if end > line.stop or end >= line.end or line.codes[start + 1] != 46:
        return 0
    if line.codes[end] == 46 or is_letter(line.codes[end]):
        return 0
    return end if classes_of(line.codes[start]) & UPPER_CASE else 0


cdef Py_ssize_t plain_number_end(const Line* line, Py_ssize_t start) noexcept nogil:
    # Groups of digits with one of ,./: between them.
    cdef Py_ssize_t place = start, end = 0, n_groups = 0
    while place < line.stop and is_digit(line.codes[place]):
        while place < line.stop and is_digit(line.codes[place]):
            place += 1
        n_groups += 1
        end = place
        if place == line.stop or line.codes[place] not in (44, 46, 47, 58):
            break
        place += 1
    return end if n_groups > 1 else 0
