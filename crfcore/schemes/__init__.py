"""Tagging schemes: which tag sequences are well formed, and which spans they stand for.

`SCHEMES` has their names. Untyped tags, as in word segmentation, mark spans with the label "".

>>> tags = ["B-PER", "I-PER", "O", "B-LOC"]
>>> detect([tags]), convert(tags, "BIO", "BILOU")
('BIO', ['B-PER', 'L-PER', 'O', 'U-LOC'])
>>> from_spans(to_spans(tags), 4, "BMES")
['B-PER', 'E-PER', 'O', 'S-LOC']
"""

from crfcore.schemes.detection import check_gold, detect, marks_entities
from crfcore.schemes.grammar import SCHEMES, Grammar, check_scheme
from crfcore.schemes.spans import Span, convert, from_spans, to_spans

__all__ = [
    "SCHEMES",
    "Grammar",
    "Span",
    "check_gold",
    "check_scheme",
    "convert",
    "detect",
    "from_spans",
    "marks_entities",
    "to_spans",
]
