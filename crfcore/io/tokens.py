"""Running text as tokens, and where those tokens lie in it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from numbers import Number
from typing import Any

#: Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)

# A word is made of whatever is not a space, punctuation or a symbol; \w would cut it at a combining mark.
_LETTER = (
    r"[^\s!-/:-@\[-^`{-~¡-©«-±´¶-¸»¿×÷،؛؟।॥\u2010-\u2027\u2030-\u205e\u20a0-\u20cf\u2190-\u2bff"
    r"\u3001-\u3004\u3008-\u301f！-／：-＠［-｀｛-･\U0001f000-\U0001faff]"
)
_CLITIC = rf"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))(?!{_LETTER})"
_WORD = rf"""
    (?!www\.)[A-Za-z]++(?=\s|\Z)                                # the common case
  | (?:https?://|www\.)[^\s<>"]*[\w/]
  | \w[\w.+-]{{0,63}}@\w+(?:[.-]\w+)+
  | (?:[A-Za-z]\.){{2,}} | (?:Mrs?|Ms|Dr|Prof|St|Jr|Inc|Corp|Co|Ltd)\.(?=\s+\S)
  | \d+(?:[.,:/]\d+)+
  | {_CLITIC}
  | [@\#]?{_LETTER}(?:(?!{_CLITIC})['’&-]?{_LETTER})*+
  | \.{{2,}} | -{{2,}} | ``|'' | \S[\ufe0f\U0001f3fb-\U0001f3ff]?
"""


@cache
def _word_pattern() -> re.Pattern[str]:
    return re.compile(rf"\s*+({_WORD})", re.VERBOSE)


def split_words(text: str) -> list[str]:
    """Words as treebanks have them: punctuation stands alone, and so do ``'s`` and ``n't``."""
    return _word_pattern().findall(text.rstrip())


SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "characters": list,
    "words": split_words,
    "whitespace": str.split,
}


def splitter(tokens: str) -> Callable[[str], list[str]]:
    if tokens not in SPLITTERS:
        raise ValueError(f"tokens must be one of {', '.join(SPLITTERS)}, not {tokens!r}")
    return SPLITTERS[tokens]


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
