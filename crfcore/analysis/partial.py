"""Scores that forgive wrong bounds or types: the four measures of SemEval 2013, as nervaluate counts them."""

import math
from itertools import groupby
from operator import itemgetter

import numpy as np

from crfcore._arrays import Bools, Ints
from crfcore.analysis.overlaps import Overlaps, overlaps
from crfcore.metrics.alignment import Sequences
from crfcore.metrics.counts import Report, scores_of
from crfcore.metrics.matching import Matching, match_any

LEAST_OVERLAP = 0.01  # of the gold entity
MEASURES = ("strict", "exact", "partial", "ent_type")


def partial_match_scores(y_true: Sequences, y_pred: Sequences, *, scheme: str | None = None) -> Report:
    """Precision, recall and F1 by four measures, with the counts behind them.

    A predicted entity is correct for "strict" if a gold one has its bounds and type, for "exact" if one has
    its bounds, and for "ent_type" if one of its type overlaps it. "partial" is "exact" with half a point for
    any other overlap.
    """
    return partial_report(partial_counts(match_any(y_true, y_pred, scheme)))


def partial_counts(matching: Matching) -> Ints:
    """For each measure: the gold entities, the predicted, the correct, and the other overlaps."""
    n_true, n_pred = len(matching.true.starts), len(matching.pred.starts)
    pairs = overlaps(matching)
    pairs = pairs.only(pairs.size / (matching.true.ends - matching.true.starts)[pairs.true] >= LEAST_OVERLAP)
    same_bounds = pairs.distance == 0
    rules = [same_bounds & pairs.same_type, same_bounds, same_bounds, pairs.same_type]
    return np.array([(n_true, n_pred, *_assign(pairs, is_right)) for is_right in rules], np.int64)


def partial_report(counts: Ints) -> Report:
    report: Report = {}
    for name, (n_true, n_pred, correct, near) in zip(MEASURES, counts.tolist(), strict=True):
        partial = near if name == "partial" else 0
        precision, recall, f1, _ = scores_of(n_true, n_pred, correct + partial / 2)
        report[name] = {
            "precision": precision,
            "recall": recall,
            "f1-score": f1,
            "correct": correct,
            "incorrect": near - partial,
            "partial": partial,
            "missed": n_true - correct - near,
            "spurious": n_pred - correct - near,
        }
    return report


def _assign(pairs: Overlaps, is_right: Bools) -> tuple[int, int]:
    """How many predicted entities get a gold one that makes them right, and how many get another.

    From left to right, each takes the nearest such one that is still free, or else the first that is free.
    """
    alone = (np.bincount(pairs.true)[pairs.true] == 1) & (np.bincount(pairs.pred)[pairs.pred] == 1)
    correct, near = int((alone & is_right).sum()), int((alone & ~is_right).sum())
    costs = np.where(is_right, pairs.distance, math.inf)
    rivals = zip(
        pairs.pred[~alone].tolist(), costs[~alone].tolist(), pairs.true[~alone].tolist(), strict=True
    )
    taken: set[int] = set()
    for _, choices in groupby(rivals, itemgetter(0)):
        free = [(cost, gold) for _, cost, gold in choices if gold not in taken]
        if free:
            cost, gold = min(free)
            taken.add(gold)
            correct += cost < math.inf
            near += cost == math.inf
    return correct, near
