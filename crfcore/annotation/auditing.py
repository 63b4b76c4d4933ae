"""Likely wrong labels: those that models trained without them, or the rest of the data, contradict."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crfcore._arrays import Floats
from crfcore.analysis.cross_validation import out_of_fold, paired
from crfcore.analysis.errors import MISSED, SPURIOUS, Error, errors_in
from crfcore.analysis.finding import INCONSISTENT, Finding
from crfcore.annotation.readings import Occurrence, Place, Reading, occurrences
from crfcore.io.tokens import token_texts
from crfcore.metrics.alignment import Sequences, align
from crfcore.metrics.matching import are_plain, match_tags, match_tokens
from crfcore.models.labels import Label
from crfcore.schemes import Span

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


LEAST_PROBABILITY = 1e-6
# The log-odds that a label is wrong. The figures are rounded from a logistic regression on planted errors.
PRIOR = -3.5
BY_MODEL = 0.35  # times the log of how much likelier the model finds the change
BY_DATA = 1.0  # times the log of how much more often the text is labelled that way
IF_REMOVED = -1.5  # models overlook entities far more often than people invent them


class Opinion(NamedTuple):
    """What a model that was trained without a sequence makes of it."""

    labels: Sequence[Label]
    marginals: Floats
    columns: dict[Label, int]

    def log_probability(self, start: int, labels: Sequence[Label]) -> float:
        """Of these labels from `start` on. An entity's tags go together, so it is the least one's."""
        known = [(t, self.columns[label]) for t, label in enumerate(labels, start) if label in self.columns]
        return math.log(min((self.marginals.item(place) for place in known), default=1) + LEAST_PROBABILITY)


class Change(NamedTuple):
    """Other labels for the tokens from `start` on, and how often the data has them for the same text."""

    start: int
    labels: Sequence[Label]
    given: Span | None
    suggested: Span | None
    kind: str
    elsewhere: Sequence[Place] = ()
    n_alike: int = 0  # further places where the text is labelled as here


def audit(estimator: "BaseEstimator", X: Sequences, y: Sequences, *, folds: int = 5) -> list[Finding]:
    """The entities of `y` that are likely missed, mistyped, cut wrongly or spurious, likeliest first.

    A copy of `estimator` is trained for each fold. With plain labels, each token counts as an entity.
    """
    sequences, labels = paired(X, y, folds)
    opinions = out_of_fold(estimator, sequences, labels, np.arange(len(labels)) % folds, _opinions)
    predicted = [opinion.labels for opinion in opinions]
    # Where a token has no label, or a choice of them, there is nothing to contradict.
    given: list[list[Any]] = [
        [
            label if isinstance(label, str | Integral) else guess
            for label, guess in zip(row, guesses, strict=True)
        ]
        for row, guesses in zip(labels, predicted, strict=True)
    ]
    aligned = align(given, predicted)
    plain = are_plain(aligned)
    matching = match_tokens(aligned) if plain else match_tags(aligned, None)
    repeats = occurrences(list(map(_tokens, sequences, map(len, given))), matching.by_sequence(matching.true))
    errors: list[list[Error]] = [[] for _ in given]
    for error in errors_in(matching):
        errors[error.sequence].append(error)

    findings = []
    for n, opinion in enumerate(opinions):
        changes = [_predicted_change(error, opinion.labels, repeats[n]) for error in errors[n]]
        if not plain:
            changes += _consistent_changes(repeats[n].values(), given)
        findings += [_finding(n, change, opinion, given[n]) for change in changes]
    return _without_overlaps(findings)


def _opinions(fitted: Any, X: list[Any]) -> list[Opinion]:
    columns = {label: n for n, label in enumerate(fitted.classes_)}
    return [
        Opinion(labels, marginals.astype(np.float32), columns)
        for labels, marginals in zip(fitted.predict(X), fitted.predict_proba(X), strict=True)
    ]


def _tokens(sequence: Any, length: int) -> Sequence[Hashable]:
    """Features are no text, so each of those items is like no other."""
    try:
        return token_texts(sequence)
    except TypeError:
        return [object() for _ in range(length)]


def _predicted_change(
    error: Error, predicted: Sequence[Label], repeats: dict[tuple[int, int], Occurrence]
) -> Change:
    _, kind, given, suggested = error
    start, end = error.start, max(span.end for span in (given, suggested) if span)
    kind = {MISSED: SPURIOUS, SPURIOUS: MISSED}.get(kind, kind)  # what the model misses, the labels invent
    change = Change(start, predicted[start:end], given, suggested, kind)
    if (start, end) not in repeats:
        return change
    _, _, reading, places = repeats[start, end]
    wanted = () if suggested is None else ((suggested.start - start, suggested.end - start, suggested.label),)
    return change._replace(elsewhere=places.get(wanted, ()), n_alike=len(places[reading]) - 1)


def _consistent_changes(repeats: Iterable[Occurrence], y: list[list[Label]]) -> Iterator[Change]:
    """To the commonest reading of each text, where it has another that is at least as common."""
    for start, end, reading, places in repeats:
        rivals = [other for other in places if other != reading and len(other) <= 1]
        if not rivals:
            continue
        commonest = max(rivals, key=lambda other: len(places[other]))
        if len(places[commonest]) >= len(places[reading]):
            n, there = places[commonest][0]
            given, suggested = (_first_span(entities, start) for entities in (reading, commonest))
            labels = y[n][there : there + end - start]
            yield Change(
                start, labels, given, suggested, INCONSISTENT, places[commonest], len(places[reading]) - 1
            )


def _first_span(reading: Reading, start: int) -> Span | None:
    return next((Span(start + first, start + last, label) for first, last, label in reading), None)


def _finding(n: int, change: Change, opinion: Opinion, labels: list[Label]) -> Finding:
    start, _, given, suggested, kind, elsewhere, n_alike = change
    for_change = opinion.log_probability(start, change.labels)
    for_given = opinion.log_probability(start, labels[start : start + len(change.labels)])
    log_odds = PRIOR + BY_MODEL * (for_change - for_given) + IF_REMOVED * (suggested is None)
    log_odds += BY_DATA * math.log((len(elsewhere) + 0.5) / (n_alike + 0.5))
    score = 1 / (1 + math.exp(-log_odds))
    shown = suggested or given
    assert shown is not None
    return Finding(
        n,
        shown.start,
        shown.end,
        None if given is None else given.label,
        None if suggested is None else suggested.label,
        score,
        kind,
        None if given is None else given[:2],
        elsewhere[0] if elsewhere else None,
    )


def _without_overlaps(findings: list[Finding]) -> list[Finding]:
    """Likeliest first. Of those that concern the same token, only the first stays."""
    kept = []
    taken: set[Place] = set()
    for finding in sorted(findings, key=lambda finding: -finding.score):
        positions = chain(range(finding.start, finding.end), range(*finding.given_bounds or (0, 0)))
        tokens = {(finding.sequence, position) for position in positions}
        if taken.isdisjoint(tokens):
            kept.append(finding)
            taken |= tokens
    return kept
