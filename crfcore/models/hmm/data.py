"""Training data for an HMM: sequences and labels in, arrays out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.features.inputs import Tokens
from crfcore.features.sequences import as_sequence, length_of
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.symbols import Alphabet, read_alphabet, refuse_one_column
from crfcore.models.hmm.tables import Tables, check_size, count
from crfcore.models.labelled import NO_LABELS, Labelled, Sequences
from crfcore.models.labels import Label, LabelEncoder, Targets
from crfcore.models.tokens import learn_tokenizer, read_tokens
from crfcore.text import Tokenizer


class TrainingData(NamedTuple):
    alphabet: Alphabet
    labels: list[Label]
    symbols: Ints  # by token
    offsets: Ints
    targets: Targets | None  # None where no token has a label
    weights: Floats | None  # by sequence
    previous: HMMModel | None  # the model to start from, whose states and symbols come first
    tokenizer: Tokenizer | None

    @property
    def is_labelled(self) -> bool:
        return self.targets is not None and not self.targets.n_partial

    def token_weights(self) -> Floats | None:
        return None if self.weights is None else np.repeat(self.weights, np.diff(self.offsets))

    def frequencies(self) -> Floats:
        return np.bincount(self.symbols, self.token_weights(), len(self.alphabet)).astype(np.float64)

    def counts(self, states: Ints) -> Tables:
        """The starts, transitions and emissions of the tokens whose entry in `states` is not UNLABELLED."""
        shape = len(self.labels), len(self.alphabet)
        return count(self.symbols, states, self.offsets, self.token_weights(), *shape)


def read(
    X: Sequences,
    y: Sequences | None,
    sample_weight: Iterable[float] | None,
    n_states: int | None,
    previous: HMMModel | None,
    tokens: str | None,
) -> TrainingData:
    """Read X and y once. Counting needs no start, so `previous` is dropped where every token has a label."""
    refuse_one_column(X)
    labelled = Labelled(X, NO_LABELS if y is None else y, sample_weight=sample_weight)
    sequences, rows, weights = list(labelled), labelled.label_rows, labelled.weights
    input = None
    first = next(filter(length_of, sequences), None)
    if first is not None and isinstance(first[0], str):
        input, sequences, rows = read_tokens(Tokens(), sequences, rows, tokens)
    encoder = LabelEncoder()
    targets = encoder.targets(rows)
    is_labelled = bool(encoder.labels) and not targets.n_partial
    if previous is None or is_labelled:
        previous, (alphabet, symbols, offsets) = None, read_alphabet(sequences, input)
        labels = _states(encoder.labels, n_states, is_labelled)
    else:
        labels = previous.labels
        if n_states not in (None, len(labels)):
            raise ValueError(f"n_states is {n_states}, but warm_start begins from {len(labels)} states")
        targets = LabelEncoder(labels, grow=False).targets(rows)
        sequences = [as_sequence(s, i, previous.input) for i, s in enumerate(sequences)]
        alphabet, symbols, offsets = previous.alphabet.extended(sequences)
        if not len(symbols):
            raise ValueError("there is nothing to train on: X has no sequences, or only empty ones")
    if y is None and len(sequences) > 1 and (np.diff(offsets) == 1).all():
        raise ValueError(
            "each sequence in X has one symbol, which leaves no transitions to learn: "
            "X must be a list of whole sequences, such as [[0, 1, 0], [2, 1]]"
        )
    check_size(len(labels), len(alphabet))
    tokenizer = (
        learn_tokenizer(alphabet.input, sequences, tokens) if isinstance(alphabet.input, Tokens) else None
    )
    return TrainingData(
        alphabet, labels, symbols, offsets, targets if encoder.labels else None, weights, previous, tokenizer
    )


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
