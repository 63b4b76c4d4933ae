"""Word clusters, such as Brown's: a word that training never saw is like the others of its cluster."""

from typing import ClassVar, Self

import numpy as np

from crfcore._arrays import Ints
from crfcore._state import Arrays, Values
from crfcore._unicode import fold, lower
from crfcore.features.columns import Columns
from crfcore.features.knowledge.cells import cells_of, find_words
from crfcore.features.knowledge.source import Source
from crfcore.features.knowledge.tables import WordClusters
from crfcore.features.knowledge.words import checked_numbers, checked_table, checksum, first_places, numbered
from crfcore.features.strings import StringTable

PREFIXES = (6, 10)  # bits of a path that name a coarser cluster


class Clusters(Source):
    """Word i has the cells texts[rows[i]]. The last row is for words that are not listed."""

    kind = "clusters"
    # The word's cluster and two coarser ones; those of its forms in lower and title case; and how much more
    # common the second of these forms is.
    columns = ("cluster", "coarse", "medium", "lower", "title", "ratio")
    features: ClassVar = {"cluster": 2, "coarse": 1, "medium": 1, "lower": 1, "title": 0, "shape/ratio": 0}

    def __init__(self, words: StringTable, rows: Ints, texts: StringTable, origin: str) -> None:
        self.words = words
        self.rows = rows
        self.texts = texts
        self.origin = origin

    @classmethod
    def of(cls, given: WordClusters) -> Self:
        """A word that comes twice keeps its first cluster."""
        folded = list(map(fold, given.words))
        lowered = list(map(lower, folded))
        words, numbers = numbered(folded)
        listed = first_places(numbers)
        lower_forms = words.ids(lowered, add=True)[listed]  # so that any casing finds the word's other forms
        is_title = np.array([a != b and a[1:] == b[1:] for a, b in zip(folded, lowered, strict=True)], bool)
        titles = np.flatnonzero(is_title[listed])

        # By word, with one more place, -1, that stands for none.
        size = len(words) + 1
        names, cluster_numbers = numbered(["", *given.clusters])
        path_of = np.zeros(size, np.int32)
        path_of[: len(listed)] = cluster_numbers[1:][listed]
        count = np.zeros(size)
        count[: len(listed)] = np.array(given.counts, np.float64)[listed]
        as_lower = np.arange(size)
        as_lower[: len(listed)] = lower_forms
        as_title = np.full(size, -1)
        as_title[lower_forms[titles]] = titles
        as_title = as_title[as_lower]

        texts = StringTable()
        paths = [names[number] for number in range(len(names))]
        if "".join(paths).strip("01"):  # they are names, and have no prefixes
            levels = [paths] + [[""] * len(paths)] * len(PREFIXES)
        else:
            levels = [[_spelt(path[:n_bits]) for path in paths] for n_bits in (None, *PREFIXES)]
        cluster, *prefixes = [texts.ids(level, add=True)[path_of] for level in levels]
        rarest = count[count > 0].min(initial=np.inf) if count.any() else 1
        ratio = np.rint(np.log((count[as_title] + rarest / 2) / (count[as_lower] + rarest / 2))).astype(int)
        ratio_texts = texts.ids(map(str, range(ratio.min(), ratio.max() + 1)), add=True)
        ratios = np.where(count[as_title] + count[as_lower] > 0, ratio_texts[ratio - ratio.min()], 0)
        rows = np.column_stack([cluster, *prefixes, cluster[as_lower], cluster[as_title], ratios])
        rows = rows.astype(np.int32)
        return cls(words, rows, texts, checksum(words.pack(), rows))

    def cells(self, tokens: Columns, training: bool) -> Columns:
        return cells_of(tokens, self.rows.take(find_words(tokens, self.words), axis=0), self.texts)

    def state(self) -> tuple[Values, Arrays]:
        arrays = {"words": self.words.pack(), "rows": self.rows, "texts": self.texts.pack()}
        return {"origin": self.origin}, arrays

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        words = checked_table(arrays, "words")
        texts = checked_table(arrays, "texts")
        rows = checked_numbers(arrays, "rows", len(texts), len(words) + 1, len(cls.columns))
        return cls(words, rows, texts, str(values["origin"]))


def _spelt(path: str) -> str:
    """In hexadecimal after a leading 1, since short cells are looked up sooner."""
    return path and f"{int('1' + path, 2):x}"
