"""Training an HMM: by counting where every token has a label, and by Baum-Welch otherwise."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from crfcore._arrays import Floats
from crfcore._threads import Pool, thread_count
from crfcore.models import checks
from crfcore.models.conventions import Conventions, checked_scheme
from crfcore.models.hmm.baum_welch import BaumWelch, Expectation
from crfcore.models.hmm.data import TrainingData
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.smoothing import pseudo_counts, state_shares
from crfcore.models.hmm.starts import continued, random_starts
from crfcore.models.hmm.tables import Tables
from crfcore.models.hmm.unseen import FormTree, Unseen
from crfcore.models.labels import MAX_LABELS
from crfcore.models.limits import check_lengths
from crfcore.models.log import TrainingLog
from crfcore.models.passes import Observer, run_passes
from crfcore.schemes import check_gold
from crfcore.schemes.flat import UNLABELLED


@dataclass
class HMMRecipe:
    """The parameters of `crfcore.HMM`."""

    n_states: int | None
    smoothing: float
    max_iterations: int
    tol: float
    n_init: int
    scheme: str | None
    n_jobs: int | None
    random_state: checks.Seed

    def __post_init__(self) -> None:
        if self.n_states is not None:
            checks.whole("n_states", self.n_states, most=MAX_LABELS)
        checks.whole("max_iterations", self.max_iterations)
        checks.whole("n_init", self.n_init)
        checks.number("smoothing", self.smoothing, most=checks.MAX_WEIGHT)
        if self.tol not in (math.inf, -math.inf):
            checks.number("tol", self.tol, least=-math.inf)
        self.scheme = checked_scheme(self.scheme)
        thread_count(self.n_jobs)  # checked here, since counting opens no pool


def train(
    data: TrainingData, recipe: HMMRecipe, observers: Sequence[Observer]
) -> tuple[HMMModel, TrainingLog]:
    started = time.perf_counter()
    ids = np.full(len(data.symbols), UNLABELLED) if data.targets is None else data.targets.ids
    conventions = Conventions.learn(
        data.labels, ids, data.offsets, recipe.scheme, data.tokenizer, constrain=data.is_labelled
    )
    check_gold(ids, data.offsets, data.labels, conventions.scheme_for(recipe.scheme))
    labelled = data.counts(ids)
    frequencies, tree = data.frequencies(), FormTree.of(data.alphabet)

    def guess(counts: Tables) -> Floats:
        return tree.guesses(counts.emissions[:, :-1], frequencies, state_shares(counts))

    guesses = guess(labelled)
    pseudo = pseudo_counts(labelled, frequencies, guesses[tree.paths[-1]])
    prior = Tables(*(recipe.smoothing * table for table in pseudo))
    if data.is_labelled:
        tables, log = labelled.plus(prior).normalised(), TrainingLog(stop_reason="counted")
    else:
        check_lengths(data.offsets, len(data.labels))
        starts = _starts(data, recipe, labelled.plus(pseudo), frequencies)
        best, log = _best_run(data, recipe, starts, prior, observers)
        tables, guesses = best.tables, guess(best.counts)
    expects_unseen = tables.emissions[:, -1].any()
    unseen = tree.unseen(guesses, frequencies) if expects_unseen else Unseen.formless(len(data.labels))
    log.n_partial_tokens = int(np.count_nonzero(ids == UNLABELLED))
    log.training_seconds = time.perf_counter() - started
    return HMMModel(data.labels, data.alphabet, tables, unseen).following(conventions, recipe.scheme), log


def _best_run(
    data: TrainingData,
    recipe: HMMRecipe,
    starts: Iterable[Tables],
    prior: Tables,
    observers: Sequence[Observer],
) -> tuple[BaumWelch, TrainingLog]:
    """Run Baum-Welch from each start."""
    tolerance = recipe.tol * data.frequencies().sum()

    def run(number: int, tables: Tables) -> tuple[BaumWelch, TrainingLog]:
        learner = BaumWelch(expectation, tables, prior, recipe.max_iterations, tolerance, number)
        log = TrainingLog()
        return run_passes(learner, lambda: learner, log, observers), log

    with Pool(recipe.n_jobs) as pool:
        expectation = Expectation(data, pool)
        runs = (run(number, tables) for number, tables in enumerate(starts, 1))
        return min(runs, key=lambda ended: ended[0].value)


def _starts(data: TrainingData, recipe: HMMRecipe, smoothed: Tables, frequencies: Floats) -> Iterable[Tables]:
    if data.previous is not None:
        return [continued(data.previous, data)]
    if not recipe.smoothing:
        smoothed.emissions[:, -1] = 0  # no share for unseen symbols
    starts = random_starts(data, smoothed, frequencies, checks.generator(recipe.random_state))
    return islice(starts, recipe.n_init)
