"""Running text as tokens, and where those tokens lie in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from numbers import Number
from typing import Any

from crfcore.text import Tokenizer

#: Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)


@cache
def splitter(kind: str) -> Callable[[str], list[str]]:
    return Tokenizer.plain(kind).tokens


def usual_tokens(texts: Iterable[str]) -> str:
    """``"characters"`` for text that is mostly Chinese or another unspaced script, else ``"words"``."""
    others, n_unspaced = re.subn(f"[{UNSPACED}]", " ", " ".join(texts))
    return "characters" if n_unspaced > len(re.findall(r"[^\W\d_]+", others)) else "words"


def joined(tokens: Sequence[str]) -> str:
    """A text for tokens whose own text is not known."""
    return "".join(tokens) if max(map(len, tokens), default=1) == 1 else " ".join(tokens)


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
