"""Small helpers; `flatten` is that of ``sklearn_crfsuite.utils``."""

from collections.abc import Iterable
from itertools import chain
from numbers import Number
from typing import Any, TypeVar

T = TypeVar("T")


def flatten(y: Iterable[Iterable[T]]) -> list[T]:
    """The items of all sequences in one list."""
    return list(chain.from_iterable(y))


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
