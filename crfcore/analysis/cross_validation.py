"""Predictions for labelled data, each from a model that was trained without it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from crfcore._arrays import Ints
from crfcore.analysis.uncertainty import f1_interval
from crfcore.io.corpus import Corpus, input_of
from crfcore.metrics.alignment import Sequences
from crfcore.models.tokens import by_character
from crfcore.schemes import check_gold
from crfcore.schemes.flat import LabelIds, as_rows

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

T = TypeVar("T")


class CrossValidation(NamedTuple):
    """F1 over all the held-out predictions, with its `f1_interval`. For plain labels F1 is token accuracy."""

    f1: float
    low: float
    high: float
    folds: list[float]  # the F1 of each
    predictions: list[list[Any]]


def cross_validate(
    estimator: "BaseEstimator", X: Sequences, y: Sequences, folds: int = 5, **fit_params: object
) -> CrossValidation:
    """Train a copy of `estimator` for each fold, and score it on that fold.

    A fold is a run of consecutive sequences, so a document's names seldom help to find themselves.
    `fit_params`, such as `sample_weight`, go to each `fit`.

    The result has `f1`, its interval from `low` to `high`, the F1 of the `folds`, and the `predictions`.
    """
    sequences, labels = paired(X, y, folds)
    if getattr(estimator, "tokens", None) == "characters":  # `fit` would split words, but `predict` does not
        corpus = Corpus(list(map(list, sequences)))
        if any(corpus.X) and input_of(corpus).name == "words":
            sequences, labels = by_character(sequences, labels)
    fold_of = np.arange(len(labels)) * folds // len(labels)
    predictions = out_of_fold(
        estimator, sequences, labels, fold_of, lambda fitted, own: fitted.predict(own), **fit_params
    )
    predictions = list(map(list, predictions))
    bounds = np.searchsorted(fold_of, np.arange(folds + 1)).tolist()
    scores = [f1_interval(labels[a:b], predictions[a:b]).f1 for a, b in pairwise(bounds)]
    return CrossValidation(*f1_interval(labels, predictions), scores, predictions)


def paired(X: Sequences, y: Sequences, folds: int) -> tuple[list[Any], list[Any]]:
    """X and y as lists that are long enough for the folds."""
    sequences, labels = list(X), as_rows(y, "y")
    if len(sequences) != len(labels):
        raise ValueError(f"X has {len(sequences)} sequences, but y has {len(labels)}")
    if isinstance(folds, bool) or not isinstance(folds, int | np.integer) or not 2 <= folds <= len(labels):
        raise ValueError(f"folds must be an integer from 2 to the {len(labels)} sequences, not {folds!r}")
    return sequences, labels


def out_of_fold(
    estimator: "BaseEstimator",
    X: list[Any],
    y: list[Any],
    fold_of: Ints,
    function: Callable[[Any, list[Any]], Sequence[T]],
    **fit_params: object,
) -> list[T]:
    """For each sequence, its entry in `function(fitted, X)`, with an estimator fitted to the other folds.

    Sequences are left out by being emptied, so that errors give the caller's numbers.
    """
    from sklearn.base import clone

    def only(rows: list[Any], kept: Iterable[bool]) -> list[Any]:
        return [row if keep else row[:0] for row, keep in zip(rows, kept, strict=True)]

    results: dict[int, T] = {}
    for fold in np.unique(fold_of):
        held = fold_of == fold
        copy = clone(estimator)
        if "model_filename" in copy.get_params():  # which `fit` would overwrite
            copy.set_params(model_filename=None)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* ill-formed in scheme")  # said once, of all the data, below
            copy.fit(only(X, ~held), only(y, ~held), **fit_params)
        found = function(copy, only(X, held))
        results |= {n: found[n] for n in np.flatnonzero(held).tolist()}
    index = LabelIds()
    ids, offsets = index.encode(y)
    check_gold(ids, offsets, index.labels, getattr(copy, "scheme_", None))
    return [results[n] for n in range(len(X))]
