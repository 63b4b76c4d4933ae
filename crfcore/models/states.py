"""The columns of a lattice, where a model tells apart more than the user's tags do.

In BIO, `B-PER` is the first token of a longer name or a whole name, and the two look different. So a tag
gets a state for each place in an entity that it can mark. The neighbouring tags settle which one a token is
in, so each labelling is exactly one path, and whatever holds for paths holds for labellings.
"""

from functools import cached_property
from itertools import product

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, followers
from crfcore.models.labels import Label, Targets
from crfcore.schemes import Grammar
from crfcore.schemes.flat import UNLABELLED


class States:
    """With no `scheme`, each label is one state. Labels that are added later leave the numbers as they are.

    Attributes
    ----------
    owners : int[S]
        Each state's label; they ascend.
    is_first, is_last : bool[S]
        Whether a state starts, or ends, an entity.
    """

    def __init__(self, labels: list[Label], scheme: str | None = None) -> None:
        self.labels = labels
        self.scheme = scheme
        self.grammar = None if scheme is None else Grammar(labels, scheme)
        never = np.zeros(len(labels), bool)
        self._splits_first = self._splits_last = always_first = always_last = never
        if (grammar := self.grammar) is not None:
            self._splits_first = grammar.may_follow & grammar.start
            self._splits_last = grammar.may_go_on & grammar.end
            always_first = ~grammar.may_follow & (grammar.types >= 0)
            always_last = ~grammar.may_go_on & (grammar.types >= 0)
        states: list[tuple[int, bool, bool]] = []
        for label in range(len(labels)):
            firsts = (True, False) if self._splits_first[label] else (always_first[label],)
            lasts = (True, False) if self._splits_last[label] else (always_last[label],)
            states += product([label], firsts, lasts)
        table = np.array(states, np.int32).reshape(-1, 3)
        self.owners = table[:, 0].copy()
        self.is_first = table[:, 1] > 0
        self.is_last = table[:, 2] > 0
        self.are_labels = len(states) == len(labels)

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def names(self) -> list[Label]:
        """Each state's label."""
        return [self.labels[owner] for owner in self.owners.tolist()]

    @property
    def start(self) -> Bools:
        return self.is_first | ~self._splits_first[self.owners]

    @property
    def end(self) -> Bools:
        return self.is_last | ~self._splits_last[self.owners]

    @cached_property
    def transitions(self) -> Bools:
        """The steps that agree with what their two labels say of each other."""
        if self.grammar is None:
            return np.ones((len(self), len(self)), bool)
        joins = self.grammar.joins[np.ix_(self.owners, self.owners)]
        leaves = (self.is_last[:, None] != joins) | ~self._splits_last[self.owners, None]
        enters = (self.is_first != joins) | ~self._splits_first[self.owners]
        return leaves & enters

    def by_label(self, columns: Floats) -> Floats:
        """A matrix with the columns of each label's states added up."""
        return columns if self.are_labels else np.add.reduceat(columns, self._lowest, axis=1)

    def path(self, ids: Ints, offsets: Ints) -> Ints:
        """The states of tokens with these labels; UNLABELLED where a missing label leaves that open."""
        if self.are_labels or self.grammar is None:
            return ids
        later = followers(offsets)
        is_joined = np.zeros(len(ids) + 1, bool)  # to the token before
        is_joined[later] = self.grammar.joins[ids[later - 1], ids[later]]
        is_open = np.zeros(len(ids) + 1, bool)
        is_open[later] = (ids[later - 1] == UNLABELLED) | (ids[later] == UNLABELLED)
        by_first, by_last = self._splits_first[ids], self._splits_last[ids]
        path = self._lowest[ids] + (by_first & is_joined[:-1]) * (1 + by_last) + (by_last & is_joined[1:])
        unknown = (ids == UNLABELLED) | (by_first & is_open[:-1]) | (by_last & is_open[1:])
        return np.where(unknown, UNLABELLED, path).astype(np.int32)

    def mask(self, targets: Targets) -> Bools:
        """Which states each token may be in."""
        mask = targets.mask(len(self.labels))
        return mask if self.are_labels else mask[:, self.owners]

    @cached_property
    def _lowest(self) -> Ints:
        """Each label's first state."""
        return np.searchsorted(self.owners, np.arange(len(self.labels)))
