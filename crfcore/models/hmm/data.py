"""Training data for an HMM: its sequences as given, and their labels as arrays."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, firsts, offsets_of, owners, spread
from crfcore.features.inputs import Input, Tokens
from crfcore.features.sequences import as_sequence, is_matrix, length_of
from crfcore.models.labelled import NO_LABELS, Labelled, Sequences
from crfcore.models.labels import Label, LabelEncoder, Targets
from crfcore.models.tokens import read_tokens
from crfcore.schemes.flat import UNLABELLED


class HMMData(NamedTuple):
    sequences: list[Any]
    offsets: Ints
    labels: list[Label]
    targets: Targets
    weights: Floats | None  # by sequence
    input: Tokens | None = None  # where the tokens are strings

    @property
    def is_labelled(self) -> bool:
        return not self.targets.n_partial

    def token_weights(self) -> Floats | None:
        return None if self.weights is None else np.repeat(self.weights, np.diff(self.offsets))

    def state_totals(self) -> Floats:
        """The weight of the tokens that have each label."""
        totals = np.bincount(self.targets.ids + 1, self.token_weights(), len(self.labels) + 1)
        return totals[1:].astype(np.float64)

    def has_information(self) -> Bools:
        """Which tokens have a label, or a set that rules some label out."""
        sizes = np.bincount(self.targets.choices[:, 0], minlength=len(self.targets.ids))
        return (self.targets.ids != UNLABELLED) | ((sizes > 0) & (sizes < len(self.labels)))

    def names_every_state(self) -> bool:
        named = self.state_totals() > 0
        named[self.targets.choices[:, 1]] = True
        return bool(named.all())

    def without_labels(self, tokens: Bools) -> "HMMData":
        ids, choices = self.targets
        hidden = Targets(np.where(tokens, UNLABELLED, ids), choices[~tokens[choices[:, 0]]])
        return self._replace(targets=hidden)

    def only(self, sequences: Ints) -> "HMMData":
        """Some of the sequences, which must be in order."""
        return self._parts(sequences, self.offsets[sequences], np.diff(self.offsets)[sequences])

    def labelled_runs(self) -> "HMMData":
        """Each run of labelled tokens as a sequence."""
        labelled = self.targets.ids != UNLABELLED
        opens = labelled & ~np.roll(labelled, 1)
        opens[firsts(self.offsets)] = labelled[firsts(self.offsets)]
        starts = np.flatnonzero(opens)
        lengths = np.bincount(np.cumsum(opens)[labelled] - 1)
        return self._parts(owners(self.offsets)[starts], starts, lengths)

    def _parts(self, sequences: Ints, starts: Ints, lengths: Ints) -> "HMMData":
        positions = starts - self.offsets[sequences]
        bounds = zip(sequences.tolist(), positions.tolist(), (positions + lengths).tolist(), strict=True)
        parts = [self.sequences[index][start:end] for index, start, end in bounds]
        weights = None if self.weights is None else self.weights[sequences]
        targets = _targets_of(self.targets, spread(starts, lengths))
        return HMMData(parts, offsets_of(lengths), self.labels, targets, weights, self.input)


def _targets_of(targets: Targets, tokens: Ints) -> Targets:
    places = np.full(len(targets.ids), -1)
    places[tokens] = np.arange(len(tokens))
    choices = np.column_stack([places[targets.choices[:, 0]], targets.choices[:, 1]])
    return Targets(targets.ids[tokens], choices[choices[:, 0] >= 0])


def no_targets(n_tokens: int) -> Targets:
    return Targets(np.full(n_tokens, UNLABELLED, np.int32), np.empty((0, 2), np.int64))


def read(
    X: Sequences,
    y: Sequences | None,
    sample_weight: Iterable[float] | None,
    n_states: int | None,
    previous: tuple[list[Label], Input] | None,
    tokens: str | None,
) -> HMMData:
    """`previous` has the states and input of a warm start, which counts only if some token has no label."""
    labelled = Labelled(X, NO_LABELS if y is None else y, sample_weight=sample_weight)
    first = labelled.peek()
    sequences = list(labelled)
    rows = labelled.label_rows
    strings = None
    if not is_matrix(first) and isinstance(first[0], str):
        strings, sequences, rows = read_tokens(Tokens(), sequences, rows, tokens)
    offsets = offsets_of(map(length_of, sequences))
    if y is None and len(sequences) > 1 and (np.diff(offsets) == 1).all():
        raise ValueError(
            "each sequence in X has one token, which leaves no transitions to learn: "
            "X must be a list of whole sequences, such as [[0, 1, 0], [2, 1]]"
        )
    encoder = LabelEncoder()
    targets = no_targets(int(offsets[-1])) if y is None else encoder.targets(rows)
    if previous is None or not targets.n_partial:
        labels = _states(encoder.labels, n_states, not targets.n_partial)
    else:
        labels, input = previous
        if n_states not in (None, len(labels)):
            raise ValueError(f"n_states is {n_states}, but warm_start begins from {len(labels)} states")
        if encoder.labels:
            targets = LabelEncoder(labels, grow=False).targets(rows)
        sequences = [as_sequence(sequence, index, input) for index, sequence in enumerate(sequences)]
    return HMMData(sequences, offsets, labels, targets, labelled.weights, strings)


def _states(labels: list[Label], n_states: int | None, is_labelled: bool) -> list[Label]:
    """The labels of y, and then the lowest free integers for the states that y does not name."""
    if n_states is None:
        if not labels:
            raise ValueError("to learn without labels, give the number of states, as in HMM(n_states=2)")
        return labels
    if n_states < len(labels) or (is_labelled and n_states > len(labels)):
        raise ValueError(f"n_states is {n_states}, but y has {len(labels)} labels; leave n_states out")
    taken = set(labels)
    return [*labels, *(n for n in range(n_states) if n not in taken)][:n_states]
