"""The kinds of error: missed, spurious, wrong type and wrong bounds."""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Ints
from crfcore.analysis.overlaps import overlaps
from crfcore.metrics.alignment import Sequences
from crfcore.metrics.matching import Entities, Matching, match_any
from crfcore.schemes import Span

KINDS = MISSED, SPURIOUS, WRONG_TYPE, WRONG_BOUNDS = ("missed", "spurious", "wrong_type", "wrong_bounds")


class Error(NamedTuple):
    """A gold entity that was missed, a predicted one that is spurious, or a pair that disagrees."""

    sequence: int
    kind: str
    gold: Span | None
    predicted: Span | None

    @property
    def start(self) -> int:
        """The first token of either span."""
        return min(span.start for span in (self.gold, self.predicted) if span)


def entity_errors(y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None) -> list[Error]:
    """Every wrong entity of either side, once, in the order of the text.

    A gold and a predicted entity that overlap make one error: "wrong_type" if their bounds are equal, and
    otherwise "wrong_bounds". An entity that is left with no partner is "missed" or "spurious".
    """
    return errors_in(match_any(y_true, y_pred, scheme))


def error_counts(y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None) -> dict[str, int]:
    """How many entities are "correct", and how many `entity_errors` there are of each kind."""
    return counts_in(match_any(y_true, y_pred, scheme))


def counts_in(matching: Matching) -> dict[str, int]:
    kinds = np.bincount(_pair_errors(matching)[2], minlength=len(KINDS)).tolist()
    return {"correct": int(matching.true.matched.sum()), **dict(zip(KINDS, kinds, strict=True))}


def type_confusion_matrix(
    y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None
) -> tuple[Ints, list[str | None]]:
    """Entities by gold type (rows) and predicted type (columns), whatever their bounds; and those types.

    The last type is None: its column has the missed entities, and its row the spurious ones.
    """
    return confusion_in(match_any(y_true, y_pred, scheme))


def confusion_in(matching: Matching) -> tuple[Ints, list[str | None]]:
    true, pred, names, _ = matching
    gold, predicted, _ = _pair_errors(matching)
    counts = np.diag(np.bincount(true.types[true.matched], minlength=len(names) + 1))
    np.add.at(counts, (np.append(true.types, [-1])[gold], np.append(pred.types, [-1])[predicted]), 1)
    return counts, [*names, None]


def errors_in(matching: Matching) -> list[Error]:
    gold, predicted, kinds = _pair_errors(matching)
    none = np.iinfo(np.int64).max
    starts = np.minimum(
        np.append(matching.true.starts, none)[gold], np.append(matching.pred.starts, none)[predicted]
    )
    order = np.argsort(starts, kind="stable")

    def spans(side: Entities, indices: Ints) -> list[Span | None]:
        found = iter(matching.spans(side, indices[indices >= 0]))
        return [next(found) if index >= 0 else None for index in indices.tolist()]

    sequences = matching.sequences(starts[order]).tolist()
    names = [KINDS[kind] for kind in kinds[order].tolist()]
    return list(
        map(
            Error, sequences, names, spans(matching.true, gold[order]), spans(matching.pred, predicted[order])
        )
    )


def _pair_errors(matching: Matching) -> tuple[Ints, Ints, Ints]:
    """For each error, its gold and its predicted entity (-1 for none), and its index in `KINDS`."""
    true_taken, pred_taken = matching.true.matched.copy(), matching.pred.matched.copy()
    pairs = overlaps(matching)
    pairs = pairs.only(~true_taken[pairs.true] & ~pred_taken[pairs.pred])
    # Equal bounds come first, then equal types, then large overlaps.
    pairs = pairs.only(np.lexsort((-pairs.size, ~pairs.same_type, pairs.distance > 0)))
    chosen = np.zeros(len(pairs.true), np.bool_)
    for n, (t, p) in enumerate(zip(pairs.true.tolist(), pairs.pred.tolist(), strict=True)):
        if not true_taken[t] and not pred_taken[p]:
            chosen[n] = true_taken[t] = pred_taken[p] = True
    pairs = pairs.only(chosen)

    missed, spurious = np.flatnonzero(~true_taken), np.flatnonzero(~pred_taken)
    gold = np.concatenate([missed, np.full_like(spurious, -1), pairs.true])
    predicted = np.concatenate([np.full_like(missed, -1), spurious, pairs.pred])
    alone = np.repeat([KINDS.index(MISSED), KINDS.index(SPURIOUS)], [len(missed), len(spurious)])
    paired = np.where(pairs.distance > 0, KINDS.index(WRONG_BOUNDS), KINDS.index(WRONG_TYPE))
    return gold, predicted, np.concatenate([alone, paired])
