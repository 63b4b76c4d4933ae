"""Training an HMM: by counting where every token has a label, and by Baum-Welch otherwise."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from crfcore._arrays import Floats
from crfcore._threads import Pool
from crfcore.features.inputs import Input, Tokens
from crfcore.models import checks
from crfcore.models.conventions import Conventions
from crfcore.models.hmm.baum_welch import BaumWelch, Setup
from crfcore.models.hmm.chain import Chain, count_steps, first_chain, pseudo_steps
from crfcore.models.hmm.data import HMMData
from crfcore.models.hmm.distributions import Dirichlet
from crfcore.models.hmm.emissions import EmissionTrainer
from crfcore.models.hmm.expectation import EStep
from crfcore.models.hmm.held_out import choose_weight
from crfcore.models.hmm.kinds import trainer_for, warm_trainer
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.recipe import HMMRecipe
from crfcore.models.limits import check_lengths
from crfcore.models.log import TrainingLog
from crfcore.models.passes import Observer, run_passes
from crfcore.models.tokens import learn_tokenizer
from crfcore.schemes import check_gold
from crfcore.schemes.flat import UNLABELLED

TRIAL_TOLERANCE = 1e-5  # for each token
INNER_STARTS = 50  # scattered labels show few starts, so those that open a run count for this many at most


def train(
    data: HMMData, recipe: HMMRecipe, previous: HMMModel | None, observers: Sequence[Observer]
) -> tuple[HMMModel, TrainingLog]:
    """`previous` is a warm start, which counting has no use for."""
    started = time.perf_counter()
    previous = None if data.is_labelled else previous
    trainer = (
        trainer_for(data, recipe) if previous is None else warm_trainer(data, recipe, previous.emissions)
    )
    conventions = _conventions(
        data, trainer.input, recipe, None if previous is None else previous.conventions
    )
    if not data.is_labelled:
        check_lengths(data.offsets, len(data.labels))
    with Pool(recipe.n_jobs) as pool:
        training = HMMTraining(data, trainer, recipe, pool, None if previous is None else previous.chain)
        weight = training.unlabelled_weight()
        model, log = training.best_model(weight, observers)
    log.unlabelled_weight = None if data.is_labelled else weight
    log.n_partial_tokens = data.targets.n_partial
    log.training_seconds = time.perf_counter() - started
    return model.following(conventions, recipe.scheme), log


def _conventions(data: HMMData, input: Input, recipe: HMMRecipe, previous: Conventions | None) -> Conventions:
    tokenizer = learn_tokenizer(input, data.sequences, recipe.tokens) if isinstance(input, Tokens) else None
    ids = data.targets.ids
    are_named = data.names_every_state() or (previous is not None and previous.usual_scheme is not None)
    conventions = Conventions.learn(
        data.labels, ids, data.offsets, recipe.scheme, tokenizer, constrain=are_named, previous=previous
    )
    check_gold(ids, data.offsets, data.labels, conventions.scheme_for(recipe.scheme))
    return conventions


class HMMTraining:
    """One body of data, with the emissions' trainer and the chain's prior for it."""

    def __init__(
        self,
        data: HMMData,
        trainer: EmissionTrainer,
        recipe: HMMRecipe,
        pool: Pool,
        previous: Chain | None = None,
    ) -> None:
        self._data = data
        self._trainer = trainer
        self._recipe = recipe
        self._pool = pool
        self._previous = previous
        self._totals: Floats = np.zeros(len(data.labels))
        self._steps: Floats = np.zeros((len(data.labels) + 1, len(data.labels)))
        if data.targets.ids.max() != UNLABELLED:
            self._totals = data.state_totals()
            self._steps = count_steps(data.targets.ids, data.offsets, data.token_weights(), len(data.labels))
        self._pseudo_steps = pseudo_steps(self._steps, self._totals)

    def unlabelled_weight(self) -> float:
        given = self._recipe.unlabelled_weight
        if self._data.is_labelled or not self._totals.any():
            return 1.0
        if given is not None:
            return given
        return choose_weight(self._data, self._trainer.tokens, self._trial, self._recipe.n_jobs)

    def best_model(self, weight: float, observers: Sequence[Observer]) -> tuple[HMMModel, TrainingLog]:
        if not weight:
            return self._from_labels_alone(observers)
        emissions = self._trainer.counted() if self._data.is_labelled else None
        if emissions is not None:
            chain = self._counted_chain(self._pseudo_steps)
            return HMMModel(self._data.labels, chain, emissions), TrainingLog(stop_reason="counted")
        best: tuple[BaumWelch, TrainingLog] | None = None
        for run in self._runs(weight):
            log = TrainingLog()
            run_passes(run, lambda: None, log, observers)
            if best is None or run.value < best[0].value:
                best = run, log
        assert best is not None
        return HMMModel(self._data.labels, *best[0].parameters()), best[1]

    def _from_labels_alone(self, observers: Sequence[Observer]) -> tuple[HMMModel, TrainingLog]:
        """The emissions know nothing of the other tokens, so a symbol that only they hold is unseen."""
        runs = self._for_part(self._data.labelled_runs(), self._recipe)
        model, log = runs.best_model(1.0, observers)
        inner_starts = np.maximum(runs._steps[-1] - self._steps[-1], 0)
        pseudo_steps = self._pseudo_steps.copy()
        pseudo_steps[-1] += inner_starts / max(1, inner_starts.sum() / INNER_STARTS)
        return HMMModel(model.labels, self._counted_chain(pseudo_steps), model.emissions), log

    def _counted_chain(self, pseudo_steps: Floats) -> Chain:
        return Chain(Dirichlet(self._recipe.smoothing * pseudo_steps).maximise(self._steps))

    def _for_part(self, data: HMMData, recipe: HMMRecipe) -> "HMMTraining":
        return HMMTraining(data, self._trainer.for_part(data, recipe.smoothing), recipe, self._pool)

    def _runs(self, weight: float) -> Iterator[BaumWelch]:
        """Baum-Welch from each start, not yet begun."""
        data, trainer, recipe, chain = self._data, self._trainer, self._recipe, self._previous
        prior = Dirichlet(recipe.smoothing * self._pseudo_steps, None if chain is None else chain.table)
        if chain is None:
            chain = first_chain(self._steps + self._pseudo_steps, self._totals == 0, trainer.stickiness())
        n_tokens = data.offsets[-1] if data.weights is None else (data.weights * np.diff(data.offsets)).sum()
        tolerance = recipe.tol * (weight * n_tokens + (1 - weight) * self._totals.sum())
        expectation = EStep(trainer.tokens, data, self._pool, weight, trainer.condensed)
        setup = Setup(expectation, prior, trainer, recipe.max_iterations, tolerance)
        starts = islice(trainer.starts(checks.generator(recipe.random_state)), recipe.n_init)
        for number, emissions in enumerate(starts, 1):
            yield BaumWelch(setup, chain, emissions, number)

    def _trial(self, data: HMMData, weight: float) -> Iterator[HMMModel]:
        """The model after 2, 4, 8 and so on passes, and at the end.

        It is smoothed, so that the held-out sequences are possible, and it ignores a warm start, which may
        have seen their labels.
        """
        recipe = self._recipe
        tol = max(recipe.tol, TRIAL_TOLERANCE)
        part = self._for_part(data, replace(recipe, smoothing=recipe.smoothing or 1, tol=tol, n_init=1))
        if not weight or data.is_labelled:
            yield part.best_model(weight, ())[0]
            return
        run = next(part._runs(weight))
        for number, _ in enumerate(run, 1):
            if number > 1 and number.bit_count() == 1:
                yield HMMModel(data.labels, *run.parameters())
        yield HMMModel(data.labels, *run.parameters())
