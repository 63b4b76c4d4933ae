"""Which weights a CRF has, and where each lies in the vector that is trained."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, followers, offsets_of, owners, spread, tally
from crfcore.features.rows import Rows, SparseRows
from crfcore.features.sparse import count_pairs, kept_offsets
from crfcore.schemes.flat import UNLABELLED

MAX_WEIGHTS = 2**29  # training takes about 100 bytes for each


class Pairs(NamedTuple):
    """Attribute a has a weight for each of labels[offsets[a]:offsets[a + 1]], which ascend.

    For an attribute of transitions, the "label" of the step from i to j is i * L + j.
    """

    offsets: Ints
    labels: Ints

    @classmethod
    def from_keys(cls, keys: Ints, n_attributes: int, n_labels: int) -> "Pairs":
        """From ascending keys, each attribute * n_labels + label."""
        sizes = np.bincount(keys // n_labels, minlength=n_attributes)
        return cls(offsets_of(sizes), (keys % n_labels).astype(np.int32))

    @classmethod
    def checked(cls, sizes: Ints, labels: Ints, n_attributes: int, n_labels: int) -> "Pairs":
        """From each attribute's number of labels, where neither array can be trusted."""
        if len(sizes) != n_attributes or sizes.min(initial=0) < 0 or sizes.sum(dtype=np.int64) != len(labels):
            raise ValueError("the weights do not match the attributes")
        pairs = cls(offsets_of(sizes), labels)
        ascends = np.ones(len(labels) + 1, bool)
        ascends[1:-1] = labels[1:] > labels[:-1]
        ascends[pairs.offsets] = True
        if labels.min(initial=0) < 0 or labels.max(initial=-1) >= n_labels or not ascends.all():
            raise ValueError("a weight is for a label that does not exist, or occurs twice")
        return pairs

    def keys(self, n_labels: int) -> Ints:
        return owners(self.offsets) * n_labels + self.labels

    def select(self, keep: Bools) -> "Pairs":
        return Pairs(kept_offsets(self.offsets, keep.view(np.uint8)), self.labels[keep])

    def padded_steps(self, n_labels: int, width: int) -> Ints:
        """For transitions: each weight's place in an L x width matrix."""
        return self.labels // n_labels * width + self.labels % n_labels


class Layout(NamedTuple):
    """The vector holds the state weights, then those of edge attributes, then plain transitions."""

    n_labels: int
    state: Pairs
    edge: Pairs
    transitions: Ints  # ascending i * L + j

    @property
    def size(self) -> int:
        return len(self.state.labels) + len(self.edge.labels) + len(self.transitions)

    def split(self, w: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the three parts."""
        n_state, n_edge = len(self.state.labels), len(self.edge.labels)
        return w[:n_state], w[n_state : n_state + n_edge], w[n_state + n_edge : self.size]

    def transition_matrix(self, w: Floats) -> Floats:
        matrix = np.zeros((self.n_labels, self.n_labels), w.dtype)
        matrix.reshape(-1)[self.transitions] = self.split(w)[2]
        return matrix

    def keys(self, n_attributes: int, n_labels: int) -> Ints:
        """An ascending number for each weight that stays the same as attributes and labels are added."""
        size = n_labels * n_labels

        def steps(labels: Ints) -> Ints:
            return labels.astype(np.int64) // self.n_labels * n_labels + labels % self.n_labels

        edge = (n_attributes + owners(self.edge.offsets)) * size + steps(self.edge.labels)
        return np.concatenate(
            [self.state.keys(n_labels), edge, 2 * n_attributes * size + steps(self.transitions)]
        )

    def merged(self, twins: Ints) -> "tuple[Layout, Ints]":
        """The layout in which attribute a shares the state weights of twins[a], and each weight's place."""
        sizes = np.diff(self.state.offsets)
        stays = twins == np.arange(len(twins))
        state = Pairs(offsets_of(sizes * stays), self.state.labels[np.repeat(stays, sizes)])
        layout = self._replace(state=state)
        places = spread(state.offsets[twins], sizes)
        return layout, np.concatenate([places, np.arange(len(state.labels), layout.size)])

    def frequencies(self, counts: "tuple[Frequencies, Frequencies, Frequencies]") -> Floats:
        """How often each weight's feature is on the gold paths."""
        keys = self.state.keys(self.n_labels), self.edge.keys(self.n_labels**2), self.transitions
        return np.concatenate([count.at(key) for count, key in zip(counts, keys, strict=True)])

    @classmethod
    def from_keys(cls, keys: Ints, n_attributes: int, n_labels: int) -> "Layout":
        size = n_labels * n_labels
        state, edge, transitions = np.split(
            keys, np.searchsorted(keys, [n_attributes * size, 2 * n_attributes * size])
        )
        return cls(
            n_labels,
            Pairs.from_keys(state, n_attributes, n_labels),
            Pairs.from_keys(edge - n_attributes * size, n_attributes, size),
            transitions % size,
        )


class Frequencies(NamedTuple):
    """The frequency of each (attribute, label) in some data, keyed as Pairs are. Those of shards add up."""

    keys: Ints
    frequencies: Floats

    @classmethod
    def of(
        cls, rows: SparseRows, n_attributes: int, labels: Ints, n_labels: int, weights: Floats | None
    ) -> "Frequencies":
        attributes, pair_labels, frequencies = count_pairs(*rows, n_attributes, labels, weights)
        keys = attributes.astype(np.int64) * n_labels + pair_labels
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], frequencies[order])

    def at(self, keys: Ints) -> Floats:
        """The frequencies of ascending keys; 0 for those never seen."""
        if np.array_equal(keys, self.keys):
            return self.frequencies
        places = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[places] == keys, np.append(self.frequencies, 0)[places], 0)


def count_features(
    rows: Rows, labels: Ints, n_labels: int, is_edge: Bools, weights: Floats | None
) -> tuple[Frequencies, Frequencies, Frequencies]:
    """Those of states, edge attributes and plain transitions. `weights` go with the sequences."""
    n_attributes, size = len(is_edge), n_labels * n_labels
    token_weights = None if weights is None else np.repeat(weights, np.diff(rows.offsets))
    later = followers(rows.offsets)
    later = later[(labels[later] != UNLABELLED) & (labels[later - 1] != UNLABELLED)]
    steps = np.full(len(labels), UNLABELLED, np.int32)
    steps[later] = labels[later - 1] * n_labels + labels[later]
    edge = Frequencies(np.empty(0, np.int64), np.empty(0))
    if is_edge.any():
        edge = Frequencies.of(
            rows.sparse.select(is_edge[rows.sparse.ids]), n_attributes, steps, size, token_weights
        )
    state = Frequencies.of(rows.sparse, n_attributes, labels, n_labels, token_weights)
    return (
        state,
        edge,
        Frequencies(*tally(steps[later], None if token_weights is None else token_weights[later])),
    )


class Selection(NamedTuple):
    """CRFsuite's rules for which (attribute, label) pairs get a weight."""

    min_freq: float = 0
    all_possible_states: bool = False
    all_possible_transitions: bool = False

    def layout(
        self,
        counts: tuple[Frequencies, Frequencies, Frequencies],
        n_labels: int,
        is_state: Bools,
        dense: Ints,
        plain: bool,
    ) -> Layout:
        """Attributes in `dense` get every label. Without `plain`, there are no plain transitions."""
        n_attributes, size = len(is_state), n_labels * n_labels
        state, edge, transitions = (c.keys[c.frequencies >= self.min_freq] for c in counts)
        state = state[is_state[state // n_labels]]
        full_states = np.union1d(state // n_labels, dense) if self.all_possible_states else dense
        full_edges = np.unique(edge // size) if self.all_possible_transitions else edge[:0]
        _check_size(max(len(state), len(full_states) * n_labels) + max(len(edge), len(full_edges) * size))
        if self.all_possible_states:
            state = _every_label(full_states, n_labels)
        elif len(dense):
            state = np.union1d(state, _every_label(dense, n_labels))
        if self.all_possible_transitions:
            edge, transitions = _every_label(full_edges, size), np.arange(size)
        pairs = Pairs.from_keys(state, n_attributes, n_labels), Pairs.from_keys(edge, n_attributes, size)
        return Layout(n_labels, *pairs, transitions if plain else transitions[:0])


def _check_size(n_weights: int) -> None:
    if n_weights > MAX_WEIGHTS:
        raise ValueError(
            f"the model would have {n_weights} weights, and the limit is {MAX_WEIGHTS}: "
            "raise min_freq, or turn off all_possible_states and all_possible_transitions"
        )


def _every_label(attributes: Ints, n_labels: int) -> Ints:
    return (attributes.astype(np.int64)[:, None] * n_labels + np.arange(n_labels)).ravel()
