"""Gold and predicted labels, checked against each other and numbered alike."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import Ints, locate
from crfcore.schemes.flat import UNLABELLED, LabelIds

Sequences = Iterable[Any]


class Aligned(NamedTuple):
    """Flat ids into ``labels``, and the boundaries of the sequences."""

    true: Ints
    pred: Ints
    offsets: Ints
    labels: list[Any]


def align(y_true: Sequences, y_pred: Sequences) -> Aligned:
    """Flatten both sides, which must have one label for each of the same tokens."""
    aligned, pred_offsets = flatten_both(y_true, y_pred)
    check_lengths("y_true", aligned.offsets, "y_pred", pred_offsets)
    return aligned


def flatten_both(y_true: Sequences, y_pred: Sequences) -> tuple[Aligned, Ints]:
    """As many sequences on both sides, of any lengths. The second result is the boundaries in ``pred``."""
    index = LabelIds()
    true, offsets = index.encode(y_true, "y_true")
    pred, pred_offsets = index.encode(y_pred, "y_pred")
    if len(offsets) != len(pred_offsets):
        check_lengths("y_true", offsets, "y_pred", pred_offsets)
    for name, ids, bounds in (("y_true", true, offsets), ("y_pred", pred, pred_offsets)):
        if ids.min(initial=0) == UNLABELLED:
            raise ValueError(f"{name} has no single label at {locate(bounds, int(ids.argmin()))}")
    examples = {isinstance(label, str): label for label in index.labels}
    if len(examples) > 1:
        raise ValueError(f"labels mix strings ({examples[True]!r}) and other values ({examples[False]!r})")
    return Aligned(true, pred, offsets, index.labels), pred_offsets


def check_lengths(name: str, offsets: Ints, other: str, other_offsets: Ints) -> None:
    """Raise ``ValueError`` unless two batches have sequences of the same lengths."""
    if len(offsets) != len(other_offsets):
        raise ValueError(f"{name} has {len(offsets) - 1} sequences, but {other} has {len(other_offsets) - 1}")
    if not np.array_equal(offsets, other_offsets):
        n = int((offsets != other_offsets).argmax()) - 1
        raise ValueError(
            f"sequence {n} has length {offsets[n + 1] - offsets[n]} in {name}, "
            f"but {other_offsets[n + 1] - offsets[n]} in {other}"
        )
