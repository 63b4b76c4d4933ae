"""Training on a cluster: the steps of local training that touch the data, as sums over partitions."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from crfcore._arrays import Bools, Floats
from crfcore._threads import Pool
from crfcore.distributed import partitions
from crfcore.distributed.cluster import ClusterLikelihood, Partitions, send
from crfcore.distributed.partitions import Census
from crfcore.models.crf.parameters import Counts, Layout
from crfcore.models.crf.scaling import scales
from crfcore.models.crf.training import Trainer, Training, quasi_newton
from crfcore.schemes.detection import MAX_ILL_FORMED


class ClusterTraining(Training):
    """The dataset in its TrainingData is a Partitions."""

    def _check_labels(self, data: Any) -> int:
        spread: Partitions = data.dataset
        if self.scheme is not None:
            bad, totals, messages = zip(*spread.map(partitions.check_entities, self.scheme), strict=True)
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
        state, edge, transitions, squares = _total(spread.map(partitions.count, send(spread.client, is_edge)))
        if not len(squares.keys):
            return (state, edge, transitions), None
        return (state, edge, transitions), squares.at(spread.extractor.dense_ids)

    def _without_zeros(self, dataset: Any) -> Any:
        return dataset  # each shard drops its own

    def _trainer(self, dataset: Any, layout: Layout, w: Floats, frequencies: Floats, pool: Pool) -> Trainer:
        loss = ClusterLikelihood(dataset, layout)
        return quasi_newton(loss, w, scales(frequencies, loss.value_sizes()), self.settings, pool)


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
        keys, frequencies = map(np.concatenate, zip(*counts, strict=True))
        keys, inverse = np.unique(keys, return_inverse=True)
        return Counts(keys, np.bincount(inverse, frequencies, len(keys)).astype(np.float64, copy=False))

    return Census(*map(add, zip(*censuses, strict=True)))
