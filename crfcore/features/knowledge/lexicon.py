"""A dictionary as a source: each token is told of the entries that cover it."""

import copy
from collections import Counter
from functools import cached_property
from itertools import compress
from typing import ClassVar, Self

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore._state import Arrays, Values
from crfcore._trie import MAX_LENGTH, Trie
from crfcore.features.columns import Columns
from crfcore.features.knowledge.matching import LEVELS_PER_NAT, N_LEVELS, Matcher, keys_of
from crfcore.features.knowledge.source import Entities, Source
from crfcore.features.knowledge.tables import Entries
from crfcore.features.knowledge.words import checked_table, checksum
from crfcore.features.strings import StringTable

MAX_TYPES = 100_000
NODE_BITS = 2**32 - 1  # of a mention
LEAST_TOTAL = 10_000  # of the counts; with less, a short list would prefer many small entries to a large one
ADDED_RARITY = 9  # an added entry with no count has the probability e ** -9, as a fairly common word has
NEARBY = 0.05  # the share of the training text within which an entry's matches count as one mention
DRAWN = (0.4, 0.95)  # the shares of entries with one mention at which none, and all, count as drawn
FEWEST_DRAWN = 30  # entries, for a whole type to be left out
MERGED_ODDS = 3
LEAST_DRAWN = 0.45  # of merged entities; a complete list from elsewhere looks the same, and must stay of use
NAMING = 0.25  # the share of a type's matches that must be entities of one type, for it to stand for that
DOUBT = 10  # matches that are added to each type's, and are no entities


class Lexicon(Source):
    """A sequence is divided into entries and left-over tokens, in the way that the counts make likeliest.

    `total` is the level of the sum of the counts, and `spaced` says that tokens are words.
    `entity_types` has, for those of its types whose matches were often entities, the type of those.
    """

    kind = "lexicon"
    # The token's place in its entry (B, M, E or S) with the entry's type, and with the entry. Then the sizes
    # of the longest entries that start at, pass and end at the token, its place again, and its entry's count.
    columns = ("type", "entry", "sizes")
    excerpts: ClassVar = {
        "place": ("prefix1", "entry"),
        "ending": ("suffix1", "entry"),
        "reach": ("prefix3", "sizes"),
        "count": ("suffix2", "sizes"),
    }
    features: ClassVar = {"type": 2, "entry": 1, "place/ending": 0, "reach": 1, "count": 1, "type/count": 0}
    features_of_words: ClassVar = {"shape/type": 0}

    def __init__(self, trie: Trie, types: StringTable, total: int, spaced: bool, origin: str) -> None:
        self.trie = trie
        self.types = types
        self.total = total
        self.spaced = spaced
        self.origin = origin
        self.entity_types: dict[str, str] = {}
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
        total = int(_levels(np.array(max(LEAST_TOTAL, counts.sum()))))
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
        return self._holding(trie, types)

    @cached_property
    def type_names(self) -> list[str]:
        return [self.types[number] for number in range(len(self.types))]

    def find(self, tokens: Columns) -> tuple[Ints, Ints, Ints, Ints]:
        """The first token, the number of tokens, the type and the level of each entry in the division."""
        starts, sizes, mentions = Matcher(tokens, self.trie, self.spaced, self.total).parts()
        types, levels = np.divmod(self._node_values[mentions & NODE_BITS], N_LEVELS)
        return starts, sizes, types, levels

    def for_training(self, tokens: Columns, entities: Entities) -> Self:
        """Hide an entry's only mention, if the entry seems to have been drawn from it.

        Such entries cover all the names of the training text and no others, so a learner would trust them too
        far. A list from elsewhere has far more entries that the text lacks than that it mentions once. So the
        share of the second kind among both says how far a group of entries was drawn from the text.
        """
        starts, sizes, mentions = Matcher(tokens, self.trie, self.spaced, self.total).parts()
        values = self._node_values
        is_absent = values >= 0
        is_absent[mentions & NODE_BITS] = False
        n_entities, entity_types = len(entities.starts), {}
        if n_entities:  # only those that are labelled can have been drawn
            entity_at = np.full((2, tokens.n_tokens), -1)  # the end and the type of what starts at a token
            entity_at[:, entities.starts] = entities.ends, entities.types
            labelled = np.where(entity_at[0, starts] == starts + sizes, entity_at[1, starts], -1)
            own_types = values[mentions & NODE_BITS] // N_LEVELS
            entity_types = self._entity_types(own_types, labelled, entities.type_names)
            starts, mentions = starts[labelled >= 0], mentions[labelled >= 0]
        nodes, firsts, numbers = np.unique(mentions & NODE_BITS, return_index=True, return_inverse=True)
        last_starts = np.zeros(len(nodes), np.int64)
        np.maximum.at(last_starts, numbers, starts)
        is_once = last_starts - starts[firsts] <= NEARBY * tokens.n_tokens

        def drawn_shares(groups: Ints) -> Floats:
            own, places = np.unique(groups[nodes], return_inverse=True)
            absent = np.sort(groups[is_absent])
            n_absent = np.searchsorted(absent, own, "right") - np.searchsorted(absent, own)
            n_once = np.bincount(places, is_once, len(own))
            return np.interp(n_once / np.maximum(1, n_once + n_absent), DRAWN, (0, 1))[places]

        shares = drawn_shares(values // N_LEVELS)
        # A type that holds next to nothing but the text's own names has nothing to teach, and only distracts.
        n_drawn = np.bincount(values[nodes[is_once & (shares == 1)]] // N_LEVELS)
        if (n_drawn >= FEWEST_DRAWN).any():
            return self._without(np.flatnonzero(n_drawn >= FEWEST_DRAWN)).for_training(tokens, entities)
        # The entities may have been merged into a larger list. It then has nearly all of the rare ones.
        if n_entities and is_once.sum() > MERGED_ODDS * (n_entities - len(mentions)):
            shares = np.maximum(shares, drawn_shares(values)).clip(min=LEAST_DRAWN)
        shares *= is_once
        lexicon = copy.copy(self)
        lexicon.entity_types = self.entity_types | entity_types
        lexicon._hidden = np.unique(
            mentions[np.random.default_rng(0).random(len(mentions)) < shares[numbers]]
        )
        return lexicon

    def _without(self, types: Ints) -> Self:
        keys, values = self.trie.items()
        keep = ~np.isin(values // N_LEVELS, types)
        trie = Trie(list(compress(keys, keep)), values[keep])
        return self._holding(trie, self.types)

    def _holding(self, trie: Trie, types: StringTable) -> Self:
        lexicon = type(self)(trie, types, self.total, self.spaced, self.origin)
        lexicon.entity_types = self.entity_types
        return lexicon

    def _entity_types(self, types: Ints, labelled: Ints, names: list[str]) -> dict[str, str]:
        """From each match's type, and the type of the entity that it is, or -1."""
        enough = NAMING * (np.bincount(types) + DOUBT)
        counts = Counter(zip(types[labelled >= 0].tolist(), labelled[labelled >= 0].tolist(), strict=True))
        return {
            self.type_names[own]: names[entity]
            for (own, entity), count in reversed(counts.most_common())
            if count >= enough[own]
        }

    def types_in_use(self) -> list[str]:
        values = self._node_values
        return [self.types[number] for number in np.unique(values[values >= 0] // N_LEVELS)]

    @property
    def _node_values(self) -> Ints:
        return self.trie.arrays("trie")["trie_values"]

    def cells(self, tokens: Columns, training: bool) -> Columns:
        hidden = self._hidden if training else None
        return Matcher(tokens, self.trie, self.spaced, self.total, hidden).cells(self.types)

    def state(self) -> tuple[Values, Arrays]:
        values = {"total": self.total, "spaced": self.spaced, "origin": self.origin}
        values["entity_types"] = self.entity_types
        return values, self.trie.arrays("trie") | {"types": self.types.pack()}

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        types = checked_table(arrays, "types")
        trie = Trie.from_arrays(arrays, "trie", len(types) * N_LEVELS)
        total = values["total"]
        if type(total) is not int or not 0 <= total < N_LEVELS:
            raise ValueError(f"a dictionary cannot have the total {total!r}")
        lexicon = cls(trie, types, total, bool(values["spaced"]), str(values["origin"]))
        lexicon.entity_types = {own: str(name) for own, name in dict(values["entity_types"]).items()}
        return lexicon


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
