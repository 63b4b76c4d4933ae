"""The entities of the gold and of the prediction, read from tags or spans, with the equal ones paired."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Bools, Floats, Ints, offsets_of, split
from crfcore.metrics.alignment import Aligned, Sequences, align, check_labelled, weights_at
from crfcore.metrics.counts import Counts, choose
from crfcore.metrics.spans import checked_spans, entity_rows, holds_spans
from crfcore.schemes import Grammar, Span, check_scheme
from crfcore.schemes.detection import describe_ill_formed, likely_schemes
from crfcore.schemes.flat import LabelIds
from crfcore.schemes.grammar import split_tag


class Entities(NamedTuple):
    """One side's entities in flat token indices, ordered by start, and whether the other side has each."""

    starts: Ints
    ends: Ints
    types: Ints
    matched: Bools
    probabilities: Floats | None = None  # NaN for a span that has none


class Matching(NamedTuple):
    true: Entities
    pred: Entities
    type_names: list[Any]  # strings, unless they are plain labels
    offsets: Ints  # of the sequences

    def counts(self, labels: Iterable[str] | None = None, sample_weight: ArrayLike | None = None) -> Counts:
        true, pred, names, offsets = self
        if labels is not None:
            labels = choose(names, labels)
            for label in labels:
                tag = split_tag(label)
                if tag and label not in names and tag[1] in names:
                    raise ValueError(
                        f"labels must be entity types such as {tag[1]!r}, not tags such as {label!r}"
                    )
        starts = true.starts, pred.starts, true.starts[true.matched]
        weights = [weights_at(positions, offsets, sample_weight) for positions in starts]
        return Counts(names, true.types, pred.types, true.types[true.matched], labels, weights)

    def sequences(self, positions: Ints) -> Ints:
        """The sequence that holds each of these tokens."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def spans(self, side: Entities, chosen: Ints | slice = slice(None)) -> list[Span]:
        """Some entities of one side, with positions that count from the start of their sequences."""
        shift = self.offsets[self.sequences(side.starts[chosen])]
        labels = [self.type_names[n] for n in side.types[chosen].tolist()]
        fields = [(side.starts[chosen] - shift).tolist(), (side.ends[chosen] - shift).tolist(), labels]
        if side.probabilities is not None:
            fields.append([None if math.isnan(p) else p for p in side.probabilities[chosen].tolist()])
        return list(map(Span, *fields))

    def by_sequence(self, side: Entities) -> list[list[Span]]:
        return split(self.spans(side), np.searchsorted(side.starts, self.offsets))


def match(y_true: Sequences, y_pred: Sequences, scheme: str | None) -> Matching:
    """Each side holds tags, which are read strictly if there is a scheme, or spans."""
    true, pred = entity_rows(y_true, "y_true"), entity_rows(y_pred, "y_pred")
    if not holds_spans(true) and not holds_spans(pred):
        return match_tags(align(true, pred), scheme)
    if len(true) != len(pred):
        raise ValueError(f"y_true has {len(true)} sequences, but y_pred has {len(pred)}")
    if scheme is not None:
        check_scheme(scheme)
    tags = next((rows for rows in (true, pred) if not holds_spans(rows)), None)
    lengths = None if tags is None else list(map(len, tags))
    return match_spans(spans_of(true, "y_true", scheme, lengths), spans_of(pred, "y_pred", scheme, lengths))


def match_any(y_true: Sequences, y_pred: Sequences, scheme: str | None) -> Matching:
    """As `match`, but labels may also be plain."""
    true, pred = entity_rows(y_true, "y_true"), entity_rows(y_pred, "y_pred")
    if scheme is not None or holds_spans(true) or holds_spans(pred):
        return match(true, pred, scheme)
    aligned = align(true, pred)
    return match_tokens(aligned) if are_plain(aligned) else match_tags(aligned, None)


def are_plain(aligned: Aligned) -> bool:
    return aligned.labels != ["O"] and not likely_schemes(aligned.true, aligned.offsets, aligned.labels)


def match_tokens(aligned: Aligned) -> Matching:
    """Each token is an entity, and its label is the type."""
    names = sorted(aligned.labels)
    rank = {label: n for n, label in enumerate(names)}
    types = np.array([rank[label] for label in aligned.labels], np.int32)
    starts, right = np.arange(len(aligned.true)), aligned.true == aligned.pred
    true, pred = (Entities(starts, starts + 1, types[ids], right) for ids in (aligned.true, aligned.pred))
    return Matching(true, pred, names, aligned.offsets)


def match_tags(aligned: Aligned, scheme: str | None) -> Matching:
    grammar = Grammar(aligned.labels, scheme)
    true = _read_tags(grammar, aligned.true, aligned.offsets, is_gold=True)
    pred = _read_tags(grammar, aligned.pred, aligned.offsets, is_gold=False)

    # The entities of one side do not overlap, so a gold entity can only equal the one that starts with it.
    starting_at = np.full(len(aligned.pred), -1, np.int32)
    starting_at[pred[0]] = np.arange(len(pred[0]), dtype=np.int32)
    partner = starting_at.take(true[0])
    found, right = partner >= 0, np.zeros(len(pred[0]), np.bool_)
    if found.any():
        found &= (pred[1].take(partner) == true[1]) & (pred[2].take(partner) == true[2])
        right[partner[found]] = True
    return Matching(Entities(*true, found), Entities(*pred, right), grammar.type_names, aligned.offsets)


def match_spans(true: list[list[Span]], pred: list[list[Span]]) -> Matching:
    """Each sequence's spans are distinct and in order. It is taken to end where the last of them does."""
    both = [gold + predicted for gold, predicted in zip(true, pred, strict=True)]
    offsets = offsets_of(max((span.end for span in spans), default=0) for spans in both)
    names = sorted({span.label for spans in both for span in spans})
    number = {name: n for n, name in enumerate(names)}

    def entities(own: list[list[Span]], other: list[list[Span]]) -> Entities:
        rows = [
            (offset + span.start, offset + span.end, number[span.label], span in others)
            for offset, spans, others in zip(offsets[:-1].tolist(), own, map(set, other), strict=True)
            for span in spans
        ]
        starts, ends, types, matched = np.array(rows, np.int64).reshape(-1, 4).T
        probabilities = np.array([span.probability for spans in own for span in spans], np.float64)
        return Entities(starts, ends, types, matched > 0, probabilities)

    return Matching(entities(true, pred), entities(pred, true), names, offsets)


def spans_of(rows: list[Any], name: str, scheme: str | None, lengths: list[int] | None) -> list[list[Span]]:
    """The spans of sequences that hold tags, or spans that must then lie within `lengths`."""
    if holds_spans(rows):
        return [
            checked_spans(row, f"{name}, sequence {n}", None if lengths is None else lengths[n])
            for n, row in enumerate(rows)
        ]
    index = LabelIds()
    ids, offsets = index.encode(rows, name)
    check_labelled(name, ids, offsets)
    grammar = Grammar(index.labels, scheme)
    starts, ends, types = _read_tags(grammar, ids, offsets, is_gold=name != "y_pred")
    found = Entities(starts, ends, types, np.ones(len(starts), np.bool_))
    return Matching(found, found, grammar.type_names, offsets).by_sequence(found)


def _read_tags(grammar: Grammar, ids: Ints, offsets: Ints, *, is_gold: bool) -> tuple[Ints, Ints, Ints]:
    if grammar.scheme is None:
        return grammar.spans(ids, offsets)
    if is_gold:
        _, message = describe_ill_formed(grammar, ids, offsets)
        if message:
            warnings.warn(f"{message}. Strict scores leave them out; with no scheme they count", stacklevel=5)
    return grammar.strict_spans(ids, offsets)
