"""Running text as tokens, and where those tokens lie in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise
from numbers import Number
from operator import add
from typing import Any

from crfcore.text import Tokenizer

#: Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
_has_unspaced = re.compile(f"[{UNSPACED}]").search
_is_unspaced = re.compile(f"[{UNSPACED}\u3000-\u303f\uff00-\uffef]").match  # with their punctuation


@cache
def splitter(kind: str) -> Callable[[str], list[str]]:
    return Tokenizer.plain(kind).tokens


def usual_tokens(texts: Iterable[str]) -> str:
    """``"characters"`` for text that is mostly Chinese or another unspaced script, else ``"words"``."""
    others, n_unspaced = re.subn(f"[{UNSPACED}]", " ", " ".join(texts))
    return "characters" if n_unspaced > len(re.findall(r"[^\W\d_]+", others)) else "words"


def joined(tokens: Sequence[str]) -> str:
    """A text for tokens whose own text is not known."""
    if max(map(len, tokens), default=1) == 1:
        return "".join(tokens)
    text = " ".join(tokens)
    return "".join(map(add, gaps(tokens), tokens)) if _has_unspaced(text) else text


def gaps(tokens: Sequence[str], separator: str | None = None) -> list[str]:
    """What stands before each token in running text: `separator`, or a space where the script has one.

    In Chinese and the like, that is only between the words of other scripts, as in a Latin name.
    """
    if separator is not None or not _has_unspaced("".join(tokens)):
        between = [" " if separator is None else separator] * (len(tokens) - 1)
    else:
        edges = [(before[-1:], after[:1]) for before, after in pairwise(tokens)]
        if usual_tokens(tokens) == "characters":
            between = [" " * all(c.isalnum() and not _is_unspaced(c) for c in edge) for edge in edges]
        else:
            between = [" " * (not all(map(_is_unspaced, edge))) for edge in edges]
    return ["", *between][: len(tokens)]


def starts_in(text: str, tokens: Iterable[str]) -> list[int]:
    """The offset of each token in the text that it was split from."""
    starts, end = [], 0
    for token in tokens:
        starts.append(text.index(token, end))
        end = starts[-1] + len(token)
    return starts


def token_texts(sequence: Iterable[Any]) -> list[str]:
    """What to show for each item of a sequence: the token, or the first column of a row."""
    texts = []
    for position, item in enumerate(sequence):
        token = item[0] if isinstance(item, list | tuple) and item else item
        if not isinstance(token, str | Number):
            raise TypeError(
                f"expected tokens or column rows, but position {position} holds a {type(item).__name__}"
            )
        texts.append(str(token))
    return texts
