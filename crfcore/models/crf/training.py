"""Training a CRF: choose the weights, and run an optimizer over them. Every way of training comes here."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, partition
from crfcore._threads import Pool
from crfcore.features.extractor import Extractor
from crfcore.features.inputs import Tokens
from crfcore.models.checks import generator
from crfcore.models.conventions import Conventions
from crfcore.models.crf import adagrad
from crfcore.models.crf.layout import Frequencies, Layout, Selection
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.recipe import Recipe
from crfcore.models.crf.scoring import RowScorer
from crfcore.models.crf.settings import Settings
from crfcore.models.crf.study import Study, Syllabus
from crfcore.models.development import DevelopmentSet, Holdout
from crfcore.models.labels import Label
from crfcore.models.log import Entry, TrainingLog
from crfcore.models.passes import Development, Learner, Observer, run_passes
from crfcore.models.states import States


class Census(NamedTuple):
    counts: tuple[Frequencies, Frequencies, Frequencies]  # of states, edge attributes and plain transitions
    squares: Floats | None  # the sum of the squares in each dense column


class Problem(NamedTuple):
    """What an optimizer is to solve, beside the data."""

    algorithm: str
    settings: Settings
    layout: Layout
    w: Floats  # where to start
    frequencies: Floats  # of each weight's feature


class Optimizer(Learner, Protocol):
    @property
    def w(self) -> Floats: ...


class Run(NamedTuple):
    """A learner that is ready, and a way to get its model as it stands."""

    algorithm: str
    settings: Settings
    n_weights: int
    learner: Learner
    model: Callable[[], CRFModel]


class DataSource(Protocol):
    """Labelled sequences that have been read, in this process or on a cluster."""

    extractor: Extractor
    labels: list[Label]
    n_partial: int  # tokens with no single label

    def conventions(self, recipe: Recipe) -> Conventions:
        """It also checks the labels against the scheme."""

    def some_labels(self) -> tuple[Ints, Ints]:
        """The label ids and the offsets of all sequences, or of a sample."""

    def study(self, syllabus: Syllabus, random: np.random.Generator, pool: Pool) -> Study: ...

    def count(self, is_edge: Bools) -> Census: ...

    def optimizer(self, problem: Problem, recipe: Recipe, pool: Pool) -> Optimizer: ...


def train(
    data: DataSource,
    recipe: Recipe,
    log: TrainingLog,
    dev: Holdout | None = None,
    observers: Sequence[Observer] = (),
) -> CRFModel:
    """The trained model. `log` is filled in as training goes."""
    started = time.perf_counter()
    conventions = data.conventions(recipe)
    development = None if dev is None else _development(data, dev)

    def snapshot(run: Run) -> CRFModel:
        return run.model().following(conventions, recipe.scheme)

    with Pool(recipe.n_jobs) as pool:
        run = _by_default(data, recipe, conventions, pool) or _by_objective(data, recipe, pool)
        log.n_partial_tokens, log.featgen_num_features = data.n_partial, run.n_weights
        log.featgen_seconds = time.perf_counter() - started
        for observer in observers:
            observer.on_start(run.algorithm, run.settings)
            observer.on_features()

        model = run_passes(run.learner, partial(snapshot, run), log, observers, development)
        del run  # its arrays are large
    if log.stop_reason == "line_search":
        warnings.warn(
            f"training stopped after {len(log.iterations)} iterations, short of the optimum, because "
            "the line search failed; raise max_linesearch",
            RuntimeWarning,
            stacklevel=5,
        )
    for observer in observers:
        observer.on_end()
    return model.pruned()


def _by_default(data: DataSource, recipe: Recipe, conventions: Conventions, pool: Pool) -> Run | None:
    """The recipe that aims at F1, if it applies."""
    if recipe.sets_objective or not data.extractor.is_built_in:
        return None
    scheme = conventions.scheme_for(recipe.scheme)
    states = States(data.labels, scheme or next(iter(conventions.schemes), None))
    if not adagrad.suits(states, *data.some_labels()):
        return None
    input = data.extractor.input
    has_characters = isinstance(input, Tokens) and input.characters
    syllabus = Syllabus(states, scheme, adagrad.TUNING_FOR_CHARACTERS if has_characters else adagrad.TUNING)
    study = data.study(syllabus, generator(recipe.random_state), pool)
    learner = adagrad.AdaGrad(study, data.extractor, syllabus, recipe.max_passes)
    if recipe.previous is not None:
        learner.resume(_finite(recipe.previous))
    n_weights = len(data.extractor.names) * len(states)
    return Run("adagrad", {"max_iterations": learner.n_passes}, n_weights, learner, learner.model)


def _by_objective(data: DataSource, recipe: Recipe, pool: Pool) -> Run:
    problem = pose(data, recipe)
    layout = problem.layout
    optimizer = data.optimizer(problem, recipe, pool)

    def model() -> CRFModel:
        return CRFModel(data.labels, data.extractor, layout, optimizer.w.astype(np.float64))

    return Run(problem.algorithm, problem.settings, layout.size, optimizer, model)


def pose(data: DataSource, recipe: Recipe) -> Problem:
    """Choose the settings, which weights there are, and where they start."""
    extractor, n_labels = data.extractor, len(data.labels)
    algorithm, settings = recipe.resolved(built_in=extractor.is_built_in, n_labels=n_labels)
    is_state, is_edge = extractor.roles(recipe.edge_features)
    counts, squares = data.count(is_edge)
    dense = np.unique(extractor.dense_ids) if squares is not None else np.empty(0, np.int32)
    selection = Selection(*(settings[name] for name in Selection._fields))
    layout = selection.layout(counts, n_labels, is_state, dense, extractor.has_transitions)
    w: Floats = np.zeros(layout.size)
    if recipe.previous is not None:
        layout, w = _continued(_finite(recipe.previous).merged(), layout, len(is_state))
    frequencies = layout.frequencies(counts)
    if squares is not None:
        places = layout.state.offsets[extractor.dense_ids, None] + np.arange(n_labels)
        frequencies[places] += squares[:, None] / n_labels
    return Problem(algorithm, settings, layout, w, frequencies)


def _finite(previous: CRFModel) -> CRFModel:
    if not np.isfinite(previous.weights).all():
        raise ValueError("warm_start needs finite weights, but this model forbids some paths outright")
    return previous


def _continued(previous: CRFModel, layout: Layout, n_attributes: int) -> tuple[Layout, Floats]:
    """A layout with the previous model's weights too, and their values in it."""
    shape = n_attributes, layout.n_labels
    old = previous.layout.keys(*shape)
    keys = np.union1d(old, layout.keys(*shape))
    w = np.zeros(len(keys))
    w[np.searchsorted(keys, old)] = previous.weights
    return Layout.from_keys(keys, *shape), w


def _development(data: DataSource, dev: Holdout) -> Development[CRFModel]:
    gold = DevelopmentSet(dev, data.extractor.input, data.labels)
    rows = data.extractor.encode(gold.sequences)

    def score(model: CRFModel) -> Entry:
        scorer = RowScorer(model.extractor, model.layout, model.weights)
        parts = partition(rows.offsets, 1 + int(rows.offsets[-1]) // model.chunk_tokens)
        paths = [model.batch(scorer.score_rows(rows.slice(*part))).viterbi()[0] for part in parts]
        return gold.score(model.inner.owners[np.concatenate(paths)])

    return Development(score, dev.patience)
