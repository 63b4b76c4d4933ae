"""What dictionaries tell of single characters: some are typical of surnames, or of foreign places."""

from typing import Self

import numpy as np

from crfcore._arrays import Ints
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.matching import N_LEVELS
from crfcore.features.knowledge.vectors import Vectors
from crfcore.features.knowledge.words import numbered

MOST_TYPES = 16
FEWEST_CHARACTERS = 3000  # in the entries of a type; with fewer, the shares only repeat those entries
FEWEST_USES = 3  # of a character
SMOOTHING = 3  # uses that are added to each character's


class Profiles(Vectors):
    """For each of the largest types, the root of the share of a character's uses that are in its entries."""

    kind = "profiles"

    @classmethod
    def of(cls, lexicons: list[Lexicon]) -> Self | None:
        """None unless the dictionaries have two large types to compare."""
        uses = [_uses(lexicon) for lexicon in lexicons]
        large = [
            codes[types == number]
            for codes, types in uses
            for number in np.flatnonzero(np.bincount(types) >= FEWEST_CHARACTERS)
        ]
        if len(large) < 2:
            return None
        large.sort(key=len, reverse=True)
        totals = np.bincount(np.concatenate([codes for codes, _ in uses]))
        listed = np.flatnonzero(totals >= FEWEST_USES)
        counts = [np.bincount(codes, minlength=len(totals))[listed] for codes in large[:MOST_TYPES]]
        shares = np.column_stack(counts) / (totals[listed, None] + SMOOTHING)
        table = np.pad(np.sqrt(shares), [(0, 1), (0, 0)]).astype(np.float16)
        characters, _ = numbered(map(chr, listed.tolist()))
        return cls(characters, np.arange(len(table), dtype=np.int32), table, len(counts), False, "")


def _uses(lexicon: Lexicon) -> tuple[Ints, Ints]:
    """Each character of each entry, and that entry's type."""
    keys, values = lexicon.trie.items()
    codes = np.frombuffer("".join(keys).encode("utf-32-le"), "<i4")
    return codes, np.repeat(values // N_LEVELS, list(map(len, keys)))
