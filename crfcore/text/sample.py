"""Training tokens, in a form that makes it quick to count tokens of a shape and runs of them."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from crfcore._arrays import Bools, Ints
from crfcore._unicode import lower
from crfcore.text.counting import number_tokens, outline
from crfcore.text.matching import normal


class Sample:
    """Training tokens as a scanner would see them. `ids` has a 0, which is "", around each sequence."""

    def __init__(self, sequences: Iterable[Iterable[object]]) -> None:
        spellings, spelled = number_tokens(sequences)
        self.tokens, merged = renumbered([normal(spelling) for spelling in spellings])
        self.ids = merged[spelled]
        self.counts = np.bincount(self.ids, minlength=len(self.tokens))
        self.counts[0] = 0
        self.lengths = np.array([len(token) for token in self.tokens])
        self.outlines, self.outline_ids = renumbered([outline(token) for token in self.tokens])

    def having(self, pattern: str) -> Bools:
        """For each distinct token, whether its outline is of this form."""
        form = re.compile(pattern)
        return np.array([bool(form.fullmatch(text)) for text in self.outlines])[self.outline_ids]

    def count(self, *forms: Bools) -> int:
        """How often tokens of these forms follow one another."""
        return len(self.places(*forms))

    def places(self, *forms: Bools) -> Ints:
        places = np.flatnonzero(forms[0][self.ids[: len(self.ids) + 1 - len(forms)]])
        for distance, form in enumerate(forms[1:], 1):
            places = places[form[self.ids[places + distance]]]
        return places

    def counted(self, ids: Ints) -> Counter[str]:
        """How often each of these tokens comes among them, in lower case."""
        counter: Counter[str] = Counter()
        for number, count in zip(*np.unique(ids, return_counts=True), strict=True):
            counter[lower(self.tokens[number])] += int(count)
        return counter

    def of_form(self, form: Bools) -> Counter[str]:
        return self.counted(self.ids[form[self.ids]])

    def only(self, *tokens: str) -> Bools:
        return np.array([token in tokens for token in self.tokens])


def renumbered(strings: list[str]) -> tuple[list[str], Ints]:
    """The distinct strings, of which "" is the first, and each string's number."""
    distinct, ids = number_tokens([strings])
    return distinct, ids[1 : len(strings) + 1]
