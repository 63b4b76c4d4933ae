"""Training on a cluster: the steps of local training that touch the data, as sums over partitions."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from dask.bag import Bag
from distributed import Client, get_client

from crfcore._arrays import Bools, Floats, tally
from crfcore._threads import Pool
from crfcore.distributed import worker
from crfcore.distributed.driver import Partitions, send
from crfcore.distributed.errors import check_bag
from crfcore.distributed.likelihood import cluster_lbfgs
from crfcore.distributed.worker import Census
from crfcore.estimators import trainer_classes
from crfcore.estimators.base import dev_pair
from crfcore.estimators.crf import CRF
from crfcore.features.template import Template
from crfcore.models.base import Sequences
from crfcore.models.crf import settings
from crfcore.models.crf.data import TrainingData
from crfcore.models.crf.parameters import Counts, Layout
from crfcore.models.crf.training import Callback, Trainer, Training
from crfcore.schemes.detection import MAX_ILL_FORMED


def fit(
    crf: CRF,
    bag: Bag,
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
    check_bag(bag, "(sequence, labels) pairs")
    dev = dev_pair(X_dev, y_dev)
    training = ClusterTraining(**vars(crf._training(dev, callback)))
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
    if isinstance(X_dev, Bag) or isinstance(y_dev, Bag):
        raise TypeError("X_dev and y_dev are scored in this process: pass lists, not bags")
    client = client or _current_client()

    def read() -> TrainingData:
        spread: Any = Partitions(client, bag, crf.template, training.previous)
        return TrainingData(spread.extractor, spread.labels, spread)

    params = {name: getattr(crf, name) for name in settings.NAMES}
    printer = trainer_classes.create(None, crf.algorithm, params, crf.verbose)
    model = printer._run(training, read, dev, "", -1 if dev is None else 1)
    return crf._adopt(model, printer.logparser)


def _current_client() -> Client:
    try:
        return get_client()
    except ValueError:
        raise ValueError("there is no cluster: create a dask.distributed.Client first") from None


class ClusterTraining(Training):
    """The dataset in its TrainingData is a Partitions."""

    def _check_labels(self, data: Any) -> int:
        spread: Partitions = data.dataset
        if self.scheme is not None:
            bad, totals, messages = zip(*spread.map(worker.check_entities, self.scheme), strict=True)
            if any(bad):
                worst = int(np.argmax(bad))
                message = (
                    f"the bag has {sum(bad)} ill-formed gold entities among {sum(totals)}. "
                    f"In partition {list(spread.parts)[worst]}, {messages[worst]}"
                )
                if sum(bad) > MAX_ILL_FORMED * sum(totals):
                    raise ValueError(f"{message}. Correct the scheme or the labels, or use no scheme")
                warnings.warn(message, stacklevel=2)
        return sum(summary.n_partial for summary in spread.summaries.values())

    def _count(self, data: Any, is_edge: Bools) -> tuple[tuple[Counts, Counts, Counts], Floats | None]:
        spread: Partitions = data.dataset
        state, edge, transitions, squares = _total(spread.map(worker.count, send(spread.client, is_edge)))
        if not len(squares.keys):
            return (state, edge, transitions), None
        return (state, edge, transitions), squares.at(spread.extractor.dense_ids)

    def _without_zeros(self, dataset: Any) -> Any:
        return dataset  # each partition's Likelihood drops its own

    def _trainer(self, dataset: Any, layout: Layout, w: Floats, frequencies: Floats, pool: Pool) -> Trainer:
        return cluster_lbfgs(
            dataset, layout, w, frequencies, self.settings, pool, warm=self.previous is not None
        )


def _total(censuses: Iterable[Census]) -> Census:
    """Their sum. Those that wait to be added never take much more memory than the sum so far."""
    waiting: list[Census] = []
    for census in censuses:
        waiting.append(census)
        if sum(map(_size, waiting)) > 2 * _size(waiting[0]):
            waiting = [_added(waiting)]
    return _added(waiting)


def _size(census: Census) -> int:
    return sum(len(counts.keys) for counts in census)


def _added(censuses: list[Census]) -> Census:
    def add(counts: tuple[Counts, ...]) -> Counts:
        return Counts(*tally(*map(np.concatenate, zip(*counts, strict=True))))

    return Census(*map(add, zip(*censuses, strict=True)))
