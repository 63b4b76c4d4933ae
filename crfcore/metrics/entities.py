"""Scores by entity: a predicted entity is right if the gold has one with the same start, end and type."""

import warnings
from collections.abc import Iterable
from typing import Literal, NamedTuple, overload

import numpy as np

from crfcore._arrays import Bools, Ints
from crfcore.metrics.alignment import Aligned, Sequences, align
from crfcore.metrics.counts import Counts, Report, choose
from crfcore.schemes import Grammar
from crfcore.schemes.detection import describe_ill_formed
from crfcore.schemes.grammar import split_tag


class Entities(NamedTuple):
    """One side's entities in flat token indices, and whether the other side has each of them."""

    starts: Ints
    ends: Ints
    types: Ints
    matched: Bools


class Matching(NamedTuple):
    true: Entities
    pred: Entities
    type_names: list[str]

    def counts(self, labels: Iterable[str] | None = None) -> Counts:
        true, pred, names = self
        if labels is not None:
            labels = choose(names, labels)
            for label in labels:
                tag = split_tag(label)
                if tag and label not in names and tag[1] in names:
                    raise ValueError(
                        f"labels must be entity types such as {tag[1]!r}, not tags such as {label!r}"
                    )
        return Counts(names, true.types, pred.types, true.types[true.matched], labels)


def match_entities(aligned: Aligned, scheme: str | None) -> Matching:
    """Read the entities of both sides, strictly if there is a scheme, and pair the equal ones."""
    grammar = Grammar(aligned.labels, scheme)
    read = grammar.spans if scheme is None else grammar.strict_spans
    true, pred = read(aligned.true, aligned.offsets), read(aligned.pred, aligned.offsets)
    if scheme is not None:
        _, message = describe_ill_formed(grammar, aligned.true, aligned.offsets)
        if message:
            warnings.warn(f"{message}. Strict scores leave them out; with no scheme they count", stacklevel=3)

    # The entities of one side do not overlap, so a gold entity can only equal the one that starts with it.
    starting_at = np.full(len(aligned.pred), -1, np.int32)
    starting_at[pred[0]] = np.arange(len(pred[0]), dtype=np.int32)
    partner = starting_at.take(true[0])
    found, right = partner >= 0, np.zeros(len(pred[0]), np.bool_)
    if found.any():
        found &= (pred[1].take(partner) == true[1]) & (pred[2].take(partner) == true[2])
        right[partner[found]] = True
    return Matching(Entities(*true, found), Entities(*pred, right), grammar.type_names)


def entity_precision_score(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    average: str = "micro",
    labels: Iterable[str] | None = None,
) -> float:
    """The share of predicted entities that are right. The arguments are those of `entity_f1_score`."""
    return match_entities(align(y_true, y_pred), scheme).counts(labels).average(average).precision


def entity_recall_score(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    average: str = "micro",
    labels: Iterable[str] | None = None,
) -> float:
    """The share of gold entities that were found. The arguments are those of `entity_f1_score`."""
    return match_entities(align(y_true, y_pred), scheme).counts(labels).average(average).recall


def entity_f1_score(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    average: str = "micro",
    labels: Iterable[str] | None = None,
) -> float:
    """The harmonic mean of entity precision and recall; 0 if there are no entities.

    Parameters
    ----------
    scheme : str, optional
        With a scheme, only well-formed entities count. Without, tags are read as conlleval reads them.
    average : {"micro", "macro", "weighted"}
        Pool all entities, or average over the types, equally or by their number of gold entities.
    labels : list of str, optional
        The entity types to score, such as ``["PER", "LOC"]``. By default all.
    """
    return match_entities(align(y_true, y_pred), scheme).counts(labels).average(average).f1


@overload
def entity_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = ...,
    labels: Iterable[str] | None = ...,
    digits: int = ...,
    output_dict: Literal[False] = ...,
) -> str: ...
@overload
def entity_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = ...,
    labels: Iterable[str] | None = ...,
    digits: int = ...,
    output_dict: Literal[True],
) -> Report: ...
def entity_report(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    labels: Iterable[str] | None = None,
    digits: int = 4,
    output_dict: bool = False,
) -> str | Report:
    """Precision, recall, F1 and support of each entity type, with averages, as a table or a plain dict."""
    counts = match_entities(align(y_true, y_pred), scheme).counts(labels)
    return counts.to_dict() if output_dict else counts.to_text(digits)
