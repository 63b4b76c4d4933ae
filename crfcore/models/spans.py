"""The entities of a chunk's lattices: those of the best path, or those that reach a threshold."""

from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints
from crfcore.lattice.spans import LEAST_THRESHOLD, SpanPosteriors
from crfcore.schemes import Grammar
from crfcore.text.matching import without_overlaps

if TYPE_CHECKING:
    from crfcore.models.base import Chunk


class Spans(NamedTuple):
    """In order, and without overlaps."""

    starts: Ints
    ends: Ints
    types: Ints
    probabilities: Floats | None

    def take(self, numbers: Ints) -> "Spans":
        probabilities = None if self.probabilities is None else self.probabilities[numbers]
        return Spans(self.starts[numbers], self.ends[numbers], self.types[numbers], probabilities)


def check_threshold(threshold: object) -> None:
    if threshold is None:
        return
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise ValueError(f"threshold must be a probability from 0 to 1, not {threshold!r}")


def entity_spans(chunk: "Chunk", grammar: Grammar, threshold: float | None, probabilities: bool) -> Spans:
    """With a threshold, the likeliest entities are taken first, so a higher one gives some of the same."""
    if threshold is None:
        starts, ends, types = grammar.spans(chunk.best_path(), chunk.batch.offsets)
        if not probabilities:
            return Spans(starts, ends, types, None)
        posteriors = SpanPosteriors(chunk.batch, grammar.types, grammar.joins)
        return Spans(starts, ends, types, posteriors.probabilities(starts, ends, types))
    posteriors = SpanPosteriors(chunk.batch, grammar.types, grammar.joins)
    chunk.checked(posteriors.log_z)
    starts, ends, types, found = posteriors.reaching(threshold)
    order = np.argsort(-found, kind="stable").astype(np.int64)
    return Spans(starts, ends, types, found if probabilities else None).take(
        without_overlaps(starts, ends, order)
    )


def token_spans(chunk: "Chunk", threshold: float | None, probabilities: bool) -> Spans:
    """For plain labels, where each token is a span whose type is its label."""
    tokens = np.arange(chunk.batch.offsets[-1])
    if threshold is None:
        path = chunk.best_path()
        return Spans(tokens, tokens + 1, path, chunk.marginals()[tokens, path] if probabilities else None)
    marginals = chunk.marginals()
    labels = marginals.argmax(axis=1)
    found = marginals[tokens, labels]
    spans = Spans(tokens, tokens + 1, labels, found if probabilities else None)
    return spans.take(np.flatnonzero(found >= max(threshold, LEAST_THRESHOLD)))


def joined(parts: list[Spans], probabilities: bool) -> Spans:
    none = np.zeros(0, np.int64)
    found = [part.probabilities for part in parts if part.probabilities is not None]
    return Spans(
        np.concatenate([none, *(part.starts for part in parts)]),
        np.concatenate([none, *(part.ends for part in parts)]),
        np.concatenate([none, *(part.types for part in parts)]),
        np.concatenate([np.zeros(0), *found]) if probabilities else None,
    )
