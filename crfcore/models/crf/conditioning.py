"""Finds the real-valued features that need whitening, and their outliers, from a sample of the tokens."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, spread
from crfcore._threads import one_blas_thread
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.layout import Layout
from crfcore.models.crf.scaling import Survey
from crfcore.optimize.whitening import inverse_factor, triangle_of

MOST_DENSE = 2048  # features that are looked at
MOST_SPARSE = 256
MOST_ORDINARY = 64  # of those, with no large values
FEW = 64  # features; among so few, an outlier may also lie in a combination of them
N_SAMPLED = 3000  # tokens, or 4 for each feature
N_RARE = 50  # the tokens of a rare feature that are sampled
NEVER_THREADED = 8000  # numbers; BLAS keeps so few on one thread, and merely finding it takes 10 ms
FAR = 30  # times a feature's typical size
LEVERAGE = 3  # an outlier has this many times the curvature of all other tokens, in some direction
INFLATED = 30  # a feature's mean square, over what is left once the others have explained what they can


class Plan(NamedTuple):
    """Which attributes to sample, and how. An id may be -1."""

    attributes: Ints
    typical: Floats  # sizes, and at least 1
    rates: Floats  # the share of each one's tokens
    rate: float  # and of all


class TokenSample(NamedTuple):
    tokens: Ints
    values: Floats  # (tokens, attributes)
    boosts: Floats  # how many tokens each stands for
    weights: Floats  # of their sequences

    @classmethod
    def of(cls, data: Dataset, n_attributes: int, plan: Plan) -> "TokenSample":
        """Tokens at random, and all of those with the farthest values. The data must be `simplified`."""
        (offsets, ids, values), dense = data.rows.sparse, data.rows.dense
        n_tokens = len(offsets) - 1
        column_of = np.full(n_attributes + 1, -1, np.int32)
        column_of[plan.attributes] = np.arange(len(plan.attributes))
        rates, distances = np.full(n_tokens, plan.rate), np.zeros(n_tokens)
        if values is not None:
            valued = np.flatnonzero(values != 1)
            valued = valued[column_of[ids[valued]] >= 0]
            columns = column_of[ids[valued]]
            sizes = np.abs(values[valued]) / plan.typical[columns]
            rare, far = plan.rates[columns] > plan.rate, sizes > FAR
            np.maximum.at(
                rates, np.searchsorted(offsets, valued[rare], "right") - 1, plan.rates[columns[rare]]
            )
            np.maximum.at(distances, np.searchsorted(offsets, valued[far], "right") - 1, sizes[far])
        dense_columns = column_of[data.dense_ids]
        if dense is not None:
            factors = np.where(dense_columns >= 0, 1 / plan.typical[dense_columns], 0).astype(dense.dtype)
            for start in range(0, n_tokens, 1024):
                some = slice(start, start + 1024)
                distances[some] = np.maximum(distances[some], np.abs(dense[some] * factors).max(1))
        farthest = np.flatnonzero(distances > FAR)
        rates[farthest[np.argsort(-distances[farthest], kind="stable")[: 1 + int(plan.rate * n_tokens)]]] = 1

        chosen = np.flatnonzero(np.random.default_rng(0).random(n_tokens) < rates)
        counts = np.diff(offsets)[chosen]
        entries, rows = spread(offsets[chosen], counts), np.repeat(np.arange(len(chosen)), counts)
        kept = column_of[ids[entries]] >= 0
        entries, rows = entries[kept], rows[kept]
        matrix = np.zeros((len(chosen), len(plan.attributes)))
        np.add.at(matrix, (rows, column_of[ids[entries]]), 1.0 if values is None else values[entries])
        if dense is not None:
            matrix[:, dense_columns[dense_columns >= 0]] += dense[np.ix_(chosen, dense_columns >= 0)]
        sequences = np.searchsorted(data.rows.offsets, chosen, side="right") - 1
        weights = np.ones(len(chosen)) if data.weights is None else data.weights[sequences]
        return cls(chosen, matrix, 1 / rates[chosen].clip(0, 1), weights)

    @classmethod
    def joined(cls, samples: Sequence["TokenSample"]) -> "TokenSample":
        return cls(*map(np.concatenate, zip(*samples, strict=True)))


class HardFeatures(NamedTuple):
    places: Ints  # as in a Block
    factor: Floats
    outliers: TokenSample
    inflation: float  # the largest


def examine(
    survey: Survey,
    layout: Layout,
    n_tokens: int,
    ridge: float,
    every_dense: bool,
    draw: Callable[[Plan], TokenSample],
) -> HardFeatures | None:
    """None where scaling is enough. With `every_dense`, dense features are whitened even so, for speed."""
    chosen = _candidates(survey, layout)
    is_real = survey.n_real[chosen] > 0
    if not is_real.any():
        return None
    typical = np.maximum(survey.typical_sizes[chosen], 1)
    rate = min(1, max(N_SAMPLED, 4 * len(chosen)) / n_tokens)
    sample = draw(Plan(survey.attributes[chosen], typical, N_RARE / survey.counts[chosen].clip(1), rate))
    if not np.abs(sample.values).max(initial=0) < 1e140:
        return None
    places = _places(survey.attributes[chosen], layout)
    is_dense = survey.n_dense[chosen] > 0
    if places.shape[1] > layout.n_labels:  # the last feature is 1 everywhere, and has the plain transitions
        sample = sample._replace(values=np.pad(sample.values, [(0, 0), (0, 1)], constant_values=1))
        typical, is_real, is_dense = (
            np.append(typical, 1),
            np.append(is_real, False),
            np.append(is_dense, False),
        )
    weights = sample.boosts * sample.weights
    rows = sample.values * np.sqrt(weights / weights.sum())[:, None]
    with one_blas_thread() if rows.size + rows.shape[1] ** 2 > NEVER_THREADED else nullcontext():
        is_outlier = _outliers(sample, typical)
        factor = triangle_of(rows[~is_outlier])
        matrix, inverse = inverse_factor(factor, ridge)
        inflation = np.square(np.hypot.reduce(matrix, axis=1) * np.hypot.reduce(inverse, axis=0))
    is_hard = inflation > INFLATED
    is_hard |= (np.abs(sample.values[is_outlier]) > FAR * typical).any(0)
    if every_dense:
        is_hard |= is_real & is_dense
    if not (is_hard & is_real).any():
        return None
    is_hard[len(chosen) :] = True
    outliers = TokenSample(
        sample.tokens[is_outlier],
        sample.values[np.ix_(is_outlier, is_hard)],
        sample.boosts[is_outlier],
        sample.weights[is_outlier],
    )
    return HardFeatures(places[is_hard], factor[:, is_hard], outliers, float(inflation[is_hard].max()))


def _candidates(survey: Survey, layout: Layout) -> Ints:
    """Numbers in the survey: the largest real-valued features, and indicators that may cancel an offset."""
    n_weights = np.diff(layout.state.offsets)[survey.attributes]
    ranked = np.argsort(-survey.squares, kind="stable")
    ranked = ranked[(n_weights + np.diff(layout.edge.offsets)[survey.attributes])[ranked] > 0]
    is_real, is_dense = survey.n_real[ranked] > 0, survey.n_dense[ranked] > 0
    dense = ranked[is_real & is_dense][:MOST_DENSE]
    sparse = ranked[is_real & ~is_dense][:MOST_SPARSE]
    sparse = sparse[(np.arange(len(sparse)) < MOST_ORDINARY) | (survey.sizes[sparse] > 10)]
    real = np.concatenate([dense, sparse])
    has_offset = (survey.typical_sizes[real] > 0.9 * survey.sizes[real]) | (survey.sizes[real] > FAR)
    others = np.concatenate([sparse, ranked[~is_real][: 32 * has_offset.any()]])
    if len(dense) > MOST_SPARSE:  # each set of labels would need a large matrix of its own
        others = others[n_weights[others] == layout.n_labels]
    return np.concatenate([dense, others])


def _outliers(sample: TokenSample, typical: Floats) -> Bools:
    """Suspects are measured against the other tokens alone, so that they cannot hide each other."""
    rows = sample.values * np.sqrt(sample.boosts)[:, None]
    is_suspect = (np.abs(sample.values) / typical).max(1) > FAR

    def leverages(tokens: Bools | slice) -> Floats:
        # A feature that only suspects have is not new to the others: it is there at its typical size.
        others = rows[~is_suspect]
        floor = np.where(
            2 * np.count_nonzero(others, axis=0) <= np.count_nonzero(rows, axis=0), 10 * typical, 1
        )
        matrix = inverse_factor(np.vstack([others, np.diag(floor)]), 0)[0]
        return np.square(sample.values[tokens] @ matrix).sum(1)

    if rows.shape[1] <= min(FEW, len(rows) // 10):
        is_suspect[np.argsort(-leverages(slice(None)), kind="stable")[: len(rows) // 10]] = True
    is_outlier = is_suspect.copy()
    if is_suspect.any():
        is_outlier[is_suspect] = leverages(is_suspect) > LEVERAGE
    return is_outlier


def _places(attributes: Ints, layout: Layout) -> Ints:
    """Of the attributes' weights: by label, and then by transition for those that score transitions.

    In that case, a last row has the plain transitions.
    """
    tables = []
    for pairs, first in ((layout.state, 0), (layout.edge, len(layout.state.labels))):
        sizes = np.diff(pairs.offsets)[attributes]
        own = spread(pairs.offsets[attributes], sizes)
        classes = np.arange(layout.n_labels) if pairs is layout.state else np.unique(pairs.labels[own])
        table = np.full((len(attributes), len(classes)), -1)
        table[np.repeat(np.arange(len(attributes)), sizes), np.searchsorted(classes, pairs.labels[own])] = (
            first + own
        )
        tables.append(table)
    places = np.hstack(tables)
    if len(classes):
        steps = np.full(layout.n_labels**2, -1)
        steps[layout.transitions] = np.arange(layout.size - len(layout.transitions), layout.size)
        places = np.vstack([places, np.append(np.full(layout.n_labels, -1), steps[classes])])
    return places
