"""The steps of training that touch the data, as sums over a bag's partitions."""

import warnings
from collections.abc import Iterable

import numpy as np

from crfcore._arrays import Bools, Ints, offsets_of, tally
from crfcore._threads import Pool
from crfcore.distributed import worker
from crfcore.distributed.driver import Partitions, send
from crfcore.distributed.likelihood import ClusterLikelihood
from crfcore.distributed.study import ClusterStudy
from crfcore.distributed.worker import PartCensus
from crfcore.features.inputs import Tokens
from crfcore.models.conventions import Conventions
from crfcore.models.crf.layout import Frequencies
from crfcore.models.crf.quasi_newton import quasi_newton
from crfcore.models.crf.recipe import Recipe
from crfcore.models.crf.study import Study, Syllabus
from crfcore.models.crf.training import Census, DataSource, Optimizer, Problem
from crfcore.models.labels import training_labels
from crfcore.models.tokens import learn_tokenizer
from crfcore.schemes.detection import MAX_ILL_FORMED


class ClusterData(DataSource):
    def __init__(self, partitions: Partitions) -> None:
        self._partitions = partitions
        self.extractor = partitions.extractor
        self.labels = partitions.labels
        self.n_partial = sum(summary.n_partial for summary in partitions.summaries.values())
        self._sample = partitions.sample()

    def some_labels(self) -> tuple[Ints, Ints]:
        _, rows = self._sample
        return training_labels(rows, self.labels)[1].ids, offsets_of(map(len, rows))

    def study(self, syllabus: Syllabus, random: np.random.Generator, pool: Pool) -> Study:
        return ClusterStudy(self._partitions, syllabus, random)

    def conventions(self, recipe: Recipe) -> Conventions:
        sequences, _ = self._sample
        input = self.extractor.input
        tokenizer = learn_tokenizer(input, sequences, recipe.tokens) if isinstance(input, Tokens) else None
        ids, offsets = self.some_labels()
        conventions = Conventions.learn(
            self.labels,
            ids,
            offsets,
            recipe.scheme,
            tokenizer,
            constrain=self.extractor.is_built_in,
            previous=None if recipe.previous is None else recipe.previous.conventions,
        )
        if (scheme := conventions.scheme_for(recipe.scheme)) is not None:
            self._check_entities(scheme)
        return conventions

    def _check_entities(self, scheme: str) -> None:
        bad, totals, messages = zip(*self._partitions.map(worker.check_entities, scheme), strict=True)
        if not any(bad):
            return
        worst = int(np.argmax(bad))
        message = (
            f"the bag has {sum(bad)} ill-formed gold entities among {sum(totals)}. "
            f"In partition {list(self._partitions.parts)[worst]}, {messages[worst]}"
        )
        if sum(bad) > MAX_ILL_FORMED * sum(totals):
            raise ValueError(f"{message}. Correct the scheme or the labels, or use no scheme")
        warnings.warn(message, stacklevel=2)

    def count(self, is_edge: Bools) -> Census:
        censuses = self._partitions.map(worker.count, send(self._partitions.client, is_edge))
        state, edge, transitions, squares = _total(censuses)
        return Census(
            (state, edge, transitions), squares.at(self.extractor.dense_ids) if len(squares.keys) else None
        )

    def optimizer(self, problem: Problem, recipe: Recipe, pool: Pool) -> Optimizer:
        _, settings, layout, w, frequencies = problem
        source = ClusterLikelihood(self._partitions, layout)
        return quasi_newton(source, layout, w, frequencies, settings, pool, warm=recipe.previous is not None)


def _total(censuses: Iterable[PartCensus]) -> PartCensus:
    """Their sum. Those that wait to be added never take much more memory than the sum so far."""
    waiting: list[PartCensus] = []
    for census in censuses:
        waiting.append(census)
        if sum(map(_size, waiting)) > 2 * _size(waiting[0]):
            waiting = [_added(waiting)]
    return _added(waiting)


def _size(census: PartCensus) -> int:
    return sum(len(counts.keys) for counts in census)


def _added(censuses: list[PartCensus]) -> PartCensus:
    def add(parts: tuple[Frequencies, ...]) -> Frequencies:
        keys = np.concatenate([part.keys for part in parts])
        frequencies = np.concatenate([part.frequencies for part in parts])
        return Frequencies(*tally(keys, frequencies))

    return PartCensus(*map(add, zip(*censuses, strict=True)))
