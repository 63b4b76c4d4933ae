"""Tagging a bag, a partition at a time."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any
from uuid import uuid4

import dask.bag
import numpy as np
from dask.bag import Bag

from crfcore.distributed.errors import check_bag, in_partition
from crfcore.estimators.base import SequenceLabeller

METHODS = ("predict", "predict_marginals", "predict_proba", "predict_nbest", "predict_spans")


def predict(estimator: SequenceLabeller, bag: Bag, method: str = "predict", *, n: int | None = None) -> Bag:
    """A lazy bag with the result of a prediction method for each sequence of a bag, in order.

    It uses the model as it is now, on any Dask scheduler. `method` may also be "predict_marginals",
    "predict_proba", "predict_spans", or "predict_nbest" with `n`.
    """
    if not isinstance(estimator, SequenceLabeller):
        raise TypeError(f"the first argument must be a fitted crfcore estimator, not {estimator!r:.60}")
    check_bag(bag, "sequences")
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if (n is None) == (method == "predict_nbest"):
        raise ValueError('method="predict_nbest" needs n, and no other method takes it')
    estimator._fitted()
    snapshot = copy.copy(estimator).set_params(n_jobs=1)  # Dask's threads each take a partition
    return bag.map_partitions(
        partial(_predict, method, () if n is None else (n,)),
        dask.bag.range(bag.npartitions, npartitions=bag.npartitions),
        dask.delayed(snapshot, name=f"crfcore-model-{uuid4().hex}", traverse=False),
    )


def _predict(
    method: str, arguments: tuple[int, ...], sequences: Iterable[Any], index: Iterable[int], estimator: Any
) -> list[Any]:
    with in_partition(*index):
        results = getattr(estimator, method)(list(sequences), *arguments)
    return results.tolist() if isinstance(results, np.ndarray) else results
