"""A dictionary as a source: each token is told of the entries that cover it."""

import copy
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from crfcore._arrays import Ints
from crfcore._state import Arrays, Values
from crfcore._trie import MAX_LENGTH, Trie
from crfcore.features.columns import Columns
from crfcore.features.knowledge.matching import LEVELS_PER_NAT, N_LEVELS, Matcher, keys_of
from crfcore.features.knowledge.source import Source
from crfcore.features.knowledge.tables import Entries
from crfcore.features.knowledge.words import checked_table, checksum
from crfcore.features.strings import StringTable

MAX_TYPES = 100_000
ADDED_RARITY = 9  # an added entry with no count has the probability e ** -9, as a fairly common word has
NEARBY = 0.05  # the share of the training text within which an entry's matches count as one mention
MOST_HIDDEN = 0.9


class Lexicon(Source):
    """A sequence is divided into entries and left-over tokens, in the way that the counts make likeliest.

    `total` is the level of the sum of the counts, and `spaced` says that tokens are words.
    """

    kind = "lexicon"
    # The token's place in its entry (B, M, E or S) with: the entry's type; its count and type; the entry; and
    # its last character. Then the sizes of the longest entries that start at, pass and end at the token.
    columns = ("type", "count", "entry", "ending", "reach")
    features: ClassVar = {"type": 2, "count": 1, "entry": 1, "ending": 0, "reach": 1}
    features_of_words: ClassVar = {"shape/type": 0}

    def __init__(self, trie: Trie, types: StringTable, total: int, spaced: bool, origin: str) -> None:
        self.trie = trie
        self.types = types
        self.total = total
        self.spaced = spaced
        self.origin = origin
        self._hidden: Ints | None = None

    @classmethod
    def of(cls, entries: Entries, spaced: bool) -> Self:
        """An entry that comes twice, in any case, keeps the type with the highest count, or the first."""
        counts = np.maximum(np.array(entries.counts, np.float64), 1)
        types = StringTable()
        values = _values(entries, _levels(counts), types)
        order = np.argsort(-counts, kind="stable")[::-1]
        keys = np.array(_keys(entries, spaced), object)[order].tolist()
        trie = Trie(keys, values[order])
        total = int(_levels(np.array(max(2.0, counts.sum()))))
        return cls(trie, types, total, spaced, checksum(*trie.arrays("").values()))

    def with_entries(self, entries: Entries) -> Self:
        """These entries take the place of any that are spelt the same."""
        counts = np.array(entries.counts, np.float64)
        levels = np.where(
            counts > 0, _levels(np.maximum(counts, 1)), max(0, self.total - ADDED_RARITY * LEVELS_PER_NAT)
        )
        types = StringTable(self.types.pack())
        keys, values = self.trie.items()
        trie = Trie(keys + _keys(entries, self.spaced), np.append(values, _values(entries, levels, types)))
        return type(self)(trie, types, self.total, self.spaced, self.origin)

    @cached_property
    def type_names(self) -> list[str]:
        return [self.types[number] for number in range(len(self.types))]

    def find(self, tokens: Columns) -> tuple[Ints, Ints, Ints]:
        """The first token, the number of tokens and the type of each entry in the division."""
        starts, sizes, nodes = Matcher(tokens, self.trie, self.spaced, self.total).parts()
        return starts, sizes, self._node_values[nodes] // N_LEVELS

    def for_training(self, tokens: Columns) -> Self:
        """Hide some of the entries that the training text mentions only once.

        A dictionary that was drawn from that text knows all of its names and no others, so a learner would
        trust it too far. One from elsewhere has far more entries that the text lacks than that it mentions
        once. For each type, the share of the second kind among both is the share that is hidden.
        """
        starts, _, nodes = Matcher(tokens, self.trie, self.spaced, self.total).parts()
        seen, firsts = np.unique(nodes, return_index=True)
        lasts = len(nodes) - 1 - np.unique(nodes[::-1], return_index=True)[1]
        is_once = starts[lasts] - starts[firsts] <= NEARBY * tokens.n_tokens
        types = self._node_values // N_LEVELS

        def by_type(numbers: Ints) -> Ints:
            return np.bincount(numbers, minlength=len(self.types))

        n_once = by_type(types[seen[is_once]])
        n_never = by_type(types[types >= 0]) - by_type(types[seen])
        shares = MOST_HIDDEN * n_once / np.maximum(1, n_once + n_never)
        draws = np.random.default_rng(0).random(len(seen))
        lexicon = copy.copy(self)
        lexicon._hidden = np.zeros(len(types), np.uint8)
        lexicon._hidden[seen] = is_once & (draws < shares[types[seen]])
        return lexicon

    @property
    def _node_values(self) -> Ints:
        return self.trie.arrays("trie")["trie_values"]

    def cells(self, tokens: Columns, training: bool) -> Columns:
        hidden = self._hidden if training else None
        return Matcher(tokens, self.trie, self.spaced, self.total, hidden).cells(self.types)

    def state(self) -> tuple[Values, Arrays]:
        values = {"total": self.total, "spaced": self.spaced, "origin": self.origin}
        return values, self.trie.arrays("trie") | {"types": self.types.pack()}

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        types = checked_table(arrays, "types")
        trie = Trie.from_arrays(arrays, "trie", len(types) * N_LEVELS)
        total = values["total"]
        if type(total) is not int or not 0 <= total < N_LEVELS:
            raise ValueError(f"a dictionary cannot have the total {total!r}")
        return cls(trie, types, total, bool(values["spaced"]), str(values["origin"]))


def _levels(counts: np.ndarray) -> Ints:
    return np.minimum(np.rint(LEVELS_PER_NAT * np.log(counts)), N_LEVELS - 1).astype(np.int32)


def _values(entries: Entries, levels: Ints, types: StringTable) -> Ints:
    numbers = types.ids(entries.types, add=True)
    if len(types) > MAX_TYPES:
        raise ValueError(f"the lexicon has {len(types):,} types; the limit is {MAX_TYPES:,}")
    return numbers * N_LEVELS + levels


def _keys(entries: Entries, spaced: bool) -> list[str]:
    keys = keys_of(entries.texts, spaced)
    if not all(keys) or max(map(len, keys), default=0) > MAX_LENGTH:
        text = next(
            text for text, key in zip(entries.texts, keys, strict=True) if not 0 < len(key) <= MAX_LENGTH
        )
        raise ValueError(
            f"a lexicon's entry has 1 to {MAX_LENGTH} characters beside spaces, unlike {text!r:.60}"
        )
    return keys
