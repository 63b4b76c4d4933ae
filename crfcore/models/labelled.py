"""The one reader of X with its y."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, zip_longest
from typing import Any

from crfcore.features.inputs import Input
from crfcore.features.sequences import as_sequence, check_batch, length_of
from crfcore.models.checks import check_weight_count, sequence_weights

Sequences = Iterable[Any]
NO_LABELS: Sequences = iter(())  # as y, where there are none
_END = object()


class Labelled:
    """Iterating yields the sequences of X, and adds the matching rows of y to `label_rows`.

    Both are read once, in step, so feature dicts from a generator are never all in memory. A sequence of
    weight 0 comes out empty: it leaves no feature or label behind, and the others keep their numbers.
    """

    def __init__(
        self,
        X: Sequences,
        y: Sequences,
        input: Input | None = None,
        sample_weight: Iterable[float] | None = None,
        names: tuple[str, str] = ("X", "y"),
    ) -> None:
        check_batch(X, names[0], input)
        self.weights = sequence_weights(sample_weight)
        self.label_rows: list[list[Any]] = []
        self._input, self._names = input, names
        self._sequences = self._alone(X) if y is NO_LABELS else self._paired(X, y)
        if self.weights is not None:
            self._sequences = self._weighted(self._sequences, self.weights.tolist())

    def __iter__(self) -> Iterator[Any]:
        return self._sequences

    def peek(self) -> Any:
        """The first sequence that is not empty. Iterating still yields it."""
        head = []
        for sequence in self._sequences:
            head.append(sequence)
            if length_of(sequence):
                self._sequences = chain(head, self._sequences)
                return sequence
        if self.weights is not None and head and not self.weights.any():
            raise ValueError("there is nothing to train on: every sample_weight is 0")
        raise ValueError("there is nothing to train on: X has no sequences, or only empty ones")

    def _alone(self, X: Sequences) -> Iterator[Any]:
        return (as_sequence(sequence, index, self._input) for index, sequence in enumerate(X))

    def _paired(self, X: Sequences, y: Sequences) -> Iterator[Any]:
        x_name, y_name = self._names
        check_batch(y, y_name)
        for index, (sequence, given) in enumerate(zip_longest(X, y, fillvalue=_END)):
            if type(sequence) is type(given) is list and len(sequence) == len(given):  # the usual case
                self.label_rows.append(given)
                yield sequence
                continue
            if sequence is _END or given is _END:
                short, long = (x_name, y_name) if sequence is _END else (y_name, x_name)
                raise ValueError(f"{short} has {index} sequences, but {long} has more")
            sequence = as_sequence(sequence, index, self._input)
            labels = given if type(given) is list else _as_row(given, f"{y_name}[{index}]")
            if length_of(sequence) != len(labels):
                problem = f"sequence {index} has {length_of(sequence)} items in {x_name}"
                problem += f", but {len(labels)} in {y_name}"
                if isinstance(given, str):
                    problem += ": a level of nesting is missing"
                if isinstance(sequence, str):
                    problem += " (a str counts as its characters; split it into words)"
                raise ValueError(problem)
            self.label_rows.append(labels)
            yield sequence

    def _weighted(self, sequences: Iterator[Any], weights: list[float]) -> Iterator[Any]:
        n_read = 0
        for sequence in sequences:
            if n_read < len(weights) and not weights[n_read]:
                sequence = []
                if self.label_rows:
                    self.label_rows[-1] = []
            n_read += 1
            yield sequence
        check_weight_count(self.weights, n_read)


def _as_row(labels: Any, name: str) -> list[Any]:
    if isinstance(labels, Mapping | set | frozenset) or not isinstance(labels, Iterable):
        raise ValueError(f"{name} is {labels!r:.60}, not a sequence: a level of nesting is missing")
    return list(labels)
