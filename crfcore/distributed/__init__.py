"""Train a CRF on a Dask bag that is spread over a cluster, and tag a bag."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

try:
    import dask
    import dask.bag
    from distributed import Client, get_client
except ImportError as error:
    raise ModuleNotFoundError(
        'crfcore.distributed needs Dask: pip install "dask[distributed]"', name=error.name
    ) from error

from crfcore.distributed.cluster import Partitions
from crfcore.distributed.partitions import in_partition
from crfcore.distributed.training import ClusterTraining
from crfcore.estimators import trainer_classes
from crfcore.estimators.base import SequenceLabeller, dev_pair
from crfcore.estimators.crf import CRF
from crfcore.features.template import Template
from crfcore.models.base import Sequences
from crfcore.models.crf import settings
from crfcore.models.crf.data import TrainingData
from crfcore.models.crf.training import Callback

__all__ = ["fit", "predict"]

METHODS = ("predict", "predict_marginals", "predict_proba", "predict_nbest", "predict_spans")


def fit(
    crf: CRF,
    bag: dask.bag.Bag,
    X_dev: Sequences | None = None,
    y_dev: Sequences | None = None,
    *,
    callback: Callback | None = None,
    client: Client | None = None,
) -> CRF:
    """Train `crf` by L-BFGS on a bag of (sequence, labels) pairs, and return it.

    The data stays on the workers of `client`, which is by default the current one. The development set and
    `callback` are as in `CRF.fit`, and stay in this process. If training fails, the previous model stays.
    """
    if not isinstance(crf, CRF):
        raise TypeError(f"only a crfcore.CRF can be trained on a cluster, not {crf!r:.60}")
    _check_bag(bag, "(sequence, labels) pairs")
    dev, training = dev_pair(X_dev, y_dev), ClusterTraining(**vars(crf._training()))
    if training.algorithm != "lbfgs":
        raise ValueError(
            f'a cluster needs algorithm="lbfgs": {training.algorithm} takes one sequence at a time'
        )
    for name in ("model_filename", "trainer_cls"):
        if getattr(crf, name):
            raise ValueError(
                f"{name} does not work on a cluster; use `callback`, and save the model afterwards"
            )
    if crf.template is not None and not isinstance(crf.template, Template):
        raise TypeError(f"template must be a Template, not {crf.template!r:.60}")
    if training.patience is not None and dev is None:
        raise ValueError("early_stopping needs X_dev and y_dev")
    if isinstance(X_dev, dask.bag.Bag) or isinstance(y_dev, dask.bag.Bag):
        raise TypeError("X_dev and y_dev are scored in this process: pass lists, not bags")
    training.on_iteration = callback
    client = client or _current_client()

    def read() -> TrainingData:
        spread: Any = Partitions(client, bag, crf.template, training.previous)
        return TrainingData(spread.extractor, spread.labels, spread)

    params = {name: getattr(crf, name) for name in settings.NAMES}
    printer = trainer_classes.create(None, crf.algorithm, params, crf.verbose)
    model = printer._run(training, read, dev, "", -1 if dev is None else 1)
    return crf._adopt(model, printer.logparser)


def predict(
    estimator: SequenceLabeller, bag: dask.bag.Bag, method: str = "predict", *, n: int | None = None
) -> dask.bag.Bag:
    """A lazy bag with the result of a prediction method for each sequence of a bag, in order.

    It uses the model as it is now. `n` goes with `method="predict_nbest"`.
    """
    if not isinstance(estimator, SequenceLabeller):
        raise TypeError(f"the first argument must be a fitted crfcore estimator, not {estimator!r:.60}")
    _check_bag(bag, "sequences")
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


def _check_bag(bag: Any, contents: str) -> None:
    if not isinstance(bag, dask.bag.Bag):
        raise TypeError(f"expected a dask.bag.Bag of {contents}, not a {type(bag).__name__}")


def _current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError("there is no cluster: create a dask.distributed.Client first") from None
