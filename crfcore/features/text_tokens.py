"""Sequences of tokens that are still places in a text."""

from collections import UserList
from functools import cached_property

from crfcore._arrays import Ints, split


class TextTokens(UserList[list[str]]):
    """Whatever reads it as a list gets lists of str. `Tokens.read` copies from the text and makes none."""

    def __init__(self, text: str, starts: Ints, ends: Ints, offsets: Ints) -> None:
        self.text = text
        self.starts = starts
        self.ends = ends
        self.offsets = offsets  # of the sequences

    @cached_property
    def data(self) -> list[list[str]]:  # type: ignore[override]
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return split([self.text[start:end] for start, end in bounds], self.offsets)
