"""The package's own Unicode table: the same on every Python, and equal to that of Python 3.11."""

import random
import sys
import unicodedata
import zlib

import pytest

from crfcore import CRF, Template
from crfcore._unicode import fold, lower
from crfcore._unicode.make_table import UNICODE_VERSION

EVERY_CHARACTER = "".join(map(chr, range(sys.maxunicode + 1)))
needs_that_unicode = pytest.mark.skipif(
    unicodedata.unidata_version != UNICODE_VERSION, reason=f"needs a Python with Unicode {UNICODE_VERSION}"
)


def checksum(text):
    return zlib.crc32(text.encode("utf-32-le", "surrogatepass"))


def test_the_table_never_changes():
    assert checksum(lower(EVERY_CHARACTER)) == 217014122
    assert checksum(fold(EVERY_CHARACTER)) == 2353050551


@needs_that_unicode
def test_lower_case_is_pythons():
    assert lower(EVERY_CHARACTER) == EVERY_CHARACTER.lower()
    rng = random.Random(0)
    for _ in range(5000):
        text = "".join(rng.choices("ΣΣΣΑa İ.'\u0301\u02b0\u0345ǅ1北", k=rng.randint(1, 6)))
        assert lower(text) == text.lower()


@needs_that_unicode
def test_folding_is_nfkc_where_that_gives_one_character():
    forms = (unicodedata.normalize("NFKC", character) for character in EVERY_CHARACTER)
    expected = "".join(form if len(form) == 1 else chr(code) for code, form in enumerate(forms))
    assert fold(EVERY_CHARACTER) == expected
    assert fold(expected) == expected


def test_folding_keeps_the_length():
    assert fold("ＩＢＭ２０２４，\u3000ｶ①ﬁ…") == "IBM2024, カ1ﬁ…"


def test_shapes_and_lower_case_do_not_follow_a_newer_unicode():
    # Unicode 15.1 made 京 and 两 numeric, and 16.0 gave U+A7CB a lower case.
    tokens = ["京", "两", "三", "٣", "É", "é", "あ", "ア", "。", "\ua7cb"]
    crf = CRF(template=Template("U:%shape[0,0]|%lower[0,0]"), c2=1.0)
    crf.fit([tokens], [list("ababababab")])
    shapes = ["c|京", "c|两", "n|三", "d|٣", "X|é", "x|é", "h|あ", "k|ア", "。|。", "\ua7cb|\ua7cb"]
    assert sorted(crf.attributes_) == sorted(f"U:{shape}" for shape in shapes)
