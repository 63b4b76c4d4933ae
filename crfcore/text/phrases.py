"""A user's dictionary, whose entries come back exactly as they are wherever a text holds them."""

from collections.abc import Mapping

import numpy as np

from crfcore._arrays import Ints
from crfcore._trie import Trie
from crfcore.text.matching import all_matches, normal, without_overlaps


class Phrases:
    """Entries and their types, with "" or None for no type.

    Case counts. Full-width forms match the usual ones, and a space matches any run of spaces in a line.
    """

    def __init__(self, entries: Mapping[str, str | None]) -> None:
        numbers: dict[str, int] = {}
        texts, values = [], []
        self.untyped: str | None = None  # an entry that has no type
        for entry, type_name in entries.items():
            if not isinstance(entry, str) or not isinstance(type_name, str | None):
                raise TypeError(f"phrases maps a str to a str, not {entry!r:.60} to {type_name!r:.60}")
            text = " ".join(normal(entry).split())
            if not text:
                raise ValueError(f"a phrase must hold more than spaces, and {entry!r:.60} does not")
            if not type_name:
                self.untyped = entry
            texts.append(text)
            values.append(numbers.setdefault(type_name or "", len(numbers)))
        self.type_names = list(numbers)
        self.trie = Trie(texts, values)

    def entries(self) -> dict[str, str]:
        texts, types = self.trie.items()
        return dict(zip(texts, [self.type_names[number] for number in types.tolist()], strict=True))

    def find(self, text: str, whole_words: bool) -> Ints:
        """A row (start, end, type) for each match, in order. The longest are taken first, then the leftmost.

        With `whole_words`, no match begins or ends between two letters, unless their script has no spaces.
        """
        matches = all_matches(self.trie, text, whole_words)
        starts, ends, _ = np.ascontiguousarray(matches.T)
        order = np.argsort(starts - ends, kind="stable").astype(np.int64)
        return matches[without_overlaps(starts, ends, order)]
