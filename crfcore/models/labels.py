"""Labels, partial labels and constraints, as ids."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Bools, Ints, locate, offsets_of, split
from crfcore.models.labelled import Labelled
from crfcore.schemes.flat import UNLABELLED, LabelIds

MAX_LABELS = 4096
Label = str | int


class Targets(NamedTuple):
    """Each token's label id, or UNLABELLED. Some unlabelled tokens have a set of labels to choose from."""

    ids: Ints
    choices: Ints  # (token, label id) pairs, by token

    def slice(self, first: int, last: int) -> "Targets":
        """Tokens `first` to `last`."""
        start, end = np.searchsorted(self.choices[:, 0], [first, last])
        return Targets(self.ids[first:last], self.choices[start:end] - np.array([first, 0], np.int64))

    @property
    def n_partial(self) -> int:
        return int(np.count_nonzero(self.ids == UNLABELLED))

    def mask(self, n_labels: int) -> Bools:
        """Which labels each token may have."""
        mask = (self.ids[:, None] == np.arange(n_labels)) | (self.ids == UNLABELLED)[:, None]
        mask[self.choices[:, 0]] = False
        mask[self.choices[:, 0], self.choices[:, 1]] = True
        return mask


class LabelEncoder(LabelIds):
    """Numbers labels as they first appear, after those given. Unless it may `grow`, new ones are errors."""

    def __init__(self, labels: Iterable[Label] = (), *, grow: bool = True) -> None:
        super().__init__()
        self.labels = list(labels)
        self._ids = {label: number for number, label in enumerate(self.labels)}
        self._grow = grow

    def targets(self, rows: list[Any], name: str = "y", first: int = 0) -> Targets:
        """`rows` has for each token a label, a collection of labels, or None."""
        try:
            ids, _ = self.encode(rows, name)
            partial = np.flatnonzero(ids == UNLABELLED).tolist()
            flat = [entry for row in rows for entry in row] if partial else []
            choices = [(t, number) for t in partial for number in self._numbers(flat[t])]
        except (TypeError, ValueError):
            self._find_fault(rows, name, first)
            raise
        if len(self.labels) > MAX_LABELS:
            raise ValueError(f"{name} has {len(self.labels)} different labels; the limit is {MAX_LABELS}")
        targets = Targets(ids, np.array(choices, np.int64).reshape(-1, 2))
        tokens, starts, sizes = np.unique(targets.choices[:, 0], return_index=True, return_counts=True)
        ids[tokens[sizes == 1]] = targets.choices[starts[sizes == 1], 1]  # a set of one label is that label
        return targets

    def _find_fault(self, rows: list[Any], name: str, first: int) -> None:
        for index, row in enumerate(rows, first):
            for position, entry in enumerate(row):
                try:
                    self._numbers(entry)
                except (TypeError, ValueError) as error:
                    raise type(error)(f"{name}, sequence {index}, position {position}: {error}") from None

    def _numbers(self, entry: Any) -> list[int]:
        if entry is None:
            return []
        if not isinstance(entry, set | frozenset | list | tuple):
            return [self._label_number(entry)]
        if not entry:
            raise ValueError("an empty set of labels leaves no path")
        return sorted({self._label_number(label) for label in sorted(entry, key=repr)})

    def _number(self, entry: Any) -> int:
        partial = entry is None or isinstance(entry, set | frozenset | list | tuple)
        return UNLABELLED if partial else self._label_number(entry)

    def _label_number(self, label: Any) -> int:
        label = label.item() if isinstance(label, np.generic) else label
        if isinstance(label, bytes):
            label = label.decode()
        if isinstance(label, float) and np.isnan(label):
            raise ValueError("the label is NaN; an unlabelled token is None")
        if not isinstance(label, str | int):
            raise TypeError(f"a label must be a str or an int, not {label!r:.60}")
        if label not in self._ids:
            if not self._grow:
                raise ValueError(f"the model has no label {label!r}")
            if isinstance(label, str) and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in label):
                raise ValueError(f"the label {label!a} holds a NUL character or a lone surrogate")
        return super()._number(label)


def training_labels(rows: list[Any], known: Iterable[Label] = ()) -> tuple[list[Label], Targets]:
    """The labels that a model of these rows has, which start with the `known` ones, and the rows as ids."""
    encoder = LabelEncoder(known)
    targets = encoder.targets(rows)
    if not encoder.labels:
        raise ValueError("there is nothing to train on: no token in y has a label")
    return encoder.labels, targets


def labelled_only(y: Iterable[Any], predicted: list[list[Label]]) -> list[list[list[Label]]]:
    """The gold and the predicted rows, without the tokens that have no single gold label."""
    labelled = Labelled(predicted, y)
    guesses = [label for row in labelled for label in row]
    rows = labelled.label_rows
    encoder = LabelEncoder()
    ids = encoder.targets(rows).ids
    known = np.flatnonzero(ids != UNLABELLED)
    bounds = np.searchsorted(known, offsets_of(map(len, rows)))
    columns = np.array(encoder.labels, object)[ids[known]], np.array(guesses, object)[known]
    return [split(column.tolist(), bounds) for column in columns]


def require_labelled(targets: Targets, offsets: Ints, reason: str) -> None:
    if targets.n_partial:
        raise ValueError(
            f"y, {locate(offsets, int(targets.ids.argmin()))}: the token has no single label; {reason}"
        )
