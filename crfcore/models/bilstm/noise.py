"""What keeps the network from learning its training set by heart."""

import numpy as np

from crfcore._arrays import Ints, offsets_of, spread
from crfcore.models.bilstm.vocabulary import UNKNOWN, Inputs, Text
from crfcore.schemes import Grammar

# The shares of tokens and bigrams that are hidden however frequent they are.
HIDDEN_TOKENS, HIDDEN_BIGRAMS = 0.1, 0.45
HIDDEN_CELLS = 0.2  # of the columns that outside knowledge adds


class Unknowns:
    """Hides ids, and rare ones most often, so that the network learns what to do with unknown tokens."""

    def __init__(self, text: Text, random: np.random.Generator) -> None:
        self.token_rates = HIDDEN_TOKENS + 0.5 / (0.5 + np.bincount(text.ids[text.types]))
        self.random = random

    def __call__(self, inputs: Inputs) -> Inputs:
        ids = self._hide(inputs.ids, self.token_rates[inputs.ids])
        bigrams = None if inputs.bigrams is None else self._hide(inputs.bigrams, HIDDEN_BIGRAMS)
        cells = None if inputs.cells is None else self._hide(inputs.cells, HIDDEN_CELLS)
        return inputs._replace(ids=ids, bigrams=bigrams, cells=cells)

    def _hide(self, ids: Ints, rates: np.ndarray | float) -> Ints:
        return np.where(self.random.random(ids.shape) < rates, UNKNOWN, ids)


class EntitySwap:
    """Replaces entities by others of their type, so that the network must rely on context as well.

    Only entities with the same first and last tags are exchanged, which keeps the tags of any scheme valid.
    """

    def __init__(self, grammar: Grammar, labels: Ints, offsets: Ints) -> None:
        starts, ends, _ = grammar.spans(labels, offsets)
        # The text is cut into pieces: entities, and what lies between them.
        self.cuts = np.unique(np.concatenate([offsets, starts, ends]))
        self.first_pieces = self.cuts.searchsorted(offsets)
        keys = labels[starts] * len(grammar.labels) + labels[ends - 1]
        order = np.argsort(keys, kind="stable")
        self.entities = self.cuts.searchsorted(starts[order])
        self.peers = [keys[order].searchsorted(keys[order], side) for side in ("left", "right")]

    def __call__(self, rate: float, random: np.random.Generator) -> tuple[Ints, Ints]:
        """A new text: the place of each of its tokens in the old one, and its offsets."""
        pieces = np.arange(len(self.cuts) - 1)
        chosen = random.random(len(self.entities)) < rate
        first, last = self.peers
        pieces[self.entities[chosen]] = self.entities[random.integers(first[chosen], last[chosen])]
        sizes = np.diff(self.cuts)[pieces]
        return spread(self.cuts[pieces], sizes), offsets_of(sizes)[self.first_pieces]
