"""Gold and predicted labels, checked against each other and numbered alike."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Floats, Ints, locate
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
    check_labelled("y_true", true, offsets)
    check_labelled("y_pred", pred, pred_offsets)
    examples = {isinstance(label, str): label for label in index.labels}
    if len(examples) > 1:
        raise ValueError(f"labels mix strings ({examples[True]!r}) and other values ({examples[False]!r})")
    return Aligned(true, pred, offsets, index.labels), pred_offsets


def check_labelled(name: str, ids: Ints, offsets: Ints) -> None:
    if ids.min(initial=0) == UNLABELLED:
        raise ValueError(f"{name} has no single label at {locate(offsets, int(ids.argmin()))}")


def weights_at(positions: Ints, offsets: Ints, sample_weight: ArrayLike | None) -> Floats | None:
    """The weight of the sequence that holds each of these tokens, if there are weights."""
    if sample_weight is None:
        return None
    weights = checked_weights(sample_weight, len(offsets) - 1)
    return weights[np.searchsorted(offsets, positions, side="right") - 1]


def token_weights(offsets: Ints, sample_weight: ArrayLike | None) -> Floats | None:
    """For each token, the weight of its sequence, if there are weights."""
    if sample_weight is None:
        return None
    return np.repeat(checked_weights(sample_weight, len(offsets) - 1), np.diff(offsets))


def checked_weights(sample_weight: ArrayLike, n_sequences: int) -> Floats:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (n_sequences,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_sequences} sequences")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    return weights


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
