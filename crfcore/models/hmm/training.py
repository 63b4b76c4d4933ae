"""Training an HMM: by counting where every token has a label, and by Baum-Welch otherwise."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from crfcore._arrays import Floats
from crfcore._threads import Pool, thread_count
from crfcore.models.base import Sequences
from crfcore.models.hmm.baum_welch import BaumWelch, Expectation
from crfcore.models.hmm.data import TrainingData, read
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.parameters import Tables, count
from crfcore.models.hmm.smoothing import pseudo_counts, state_shares
from crfcore.models.hmm.unseen import FormTree, Unseen
from crfcore.models.labels import MAX_LABELS
from crfcore.optimize.log import TrainingLog
from crfcore.schemes import check_gold, check_scheme

Callback = Callable[[dict[str, Any]], object]


@dataclass
class Training:
    """The fields up to `random_state` are the parameters of `crfcore.HMM`."""

    n_states: int | None
    smoothing: float
    max_iterations: int
    tol: float
    n_init: int
    scheme: str | None
    n_jobs: int | None
    random_state: Any
    previous: HMMModel | None = None
    on_iteration: Callback | None = None

    def __post_init__(self) -> None:
        if self.n_states is not None:
            _check_count("n_states", self.n_states, MAX_LABELS)
        _check_count("max_iterations", self.max_iterations)
        _check_count("n_init", self.n_init)
        if not isinstance(self.smoothing, Real) or not 0 <= self.smoothing <= 1e100:
            raise ValueError(f"smoothing must be a finite number of at least 0, not {self.smoothing!r}")
        if not isinstance(self.tol, Real) or math.isnan(self.tol):
            raise ValueError(f"tol must be a number, not {self.tol!r}")
        self.scheme = None if self.scheme is None else check_scheme(self.scheme)
        thread_count(self.n_jobs)

    def run(
        self, X: Sequences, y: Sequences | None = None, sample_weight: Any = None
    ) -> tuple[HMMModel, TrainingLog]:
        started = time.perf_counter()
        data = read(X, y, sample_weight, self.n_states, self.previous)
        shape = len(data.labels), len(data.alphabet)
        labelled, log = Tables.zeros(*shape), TrainingLog(n_partial_tokens=len(data.symbols))
        if data.targets is not None:
            check_gold(data.targets.ids, data.offsets, data.labels, self.scheme)
            labelled = count(data.symbols, data.targets.ids, data.offsets, data.weights, *shape)
            log.n_partial_tokens = data.targets.n_partial
        frequencies, tree = data.frequencies(), FormTree.of(data.alphabet)

        def guess(counts: Tables) -> Floats:
            return tree.guesses(counts.emissions[:, :-1], frequencies, state_shares(counts))

        guesses = guess(labelled)
        pseudo = pseudo_counts(labelled, frequencies, guesses[tree.paths[-1]])
        prior = Tables(*(self.smoothing * table for table in pseudo))
        if data.is_labelled:
            tables, log.stop_reason = labelled.plus(prior).normalised(), "counted"
        else:
            starts = self._starts(data, labelled.plus(pseudo), frequencies)
            best = self._best_run(data, starts, prior, self.tol * frequencies.sum(), log)
            tables, guesses = best.tables, guess(best.counts)
        expects_unseen = tables.emissions[:, -1].any()
        unseen = tree.unseen(guesses, frequencies) if expects_unseen else Unseen.formless(len(data.labels))
        log.training_seconds = time.perf_counter() - started
        return HMMModel(data.labels, data.alphabet, tables, unseen).with_scheme(self.scheme), log

    def _best_run(
        self, data: TrainingData, starts: Iterator[Tables], prior: Tables, tolerance: float, log: TrainingLog
    ) -> BaumWelch:
        """Run Baum-Welch from each start, and put the best run's passes in the log."""
        best = None
        with Pool(self.n_jobs) as pool:
            expectation = Expectation(data, pool)
            for start, tables in enumerate(starts, 1):
                run = BaumWelch(expectation, tables, prior, self.max_iterations, tolerance)
                entries, before = [], time.perf_counter()
                for number, entry in enumerate(run, 1):
                    entries.append(
                        {"num": number, "start": start, **entry, "time": time.perf_counter() - before}
                    )
                    if self.on_iteration is not None:
                        self.on_iteration(entries[-1])
                    before = time.perf_counter()
                if best is None or run.objective > best.objective:
                    best, log.iterations = run, entries
        assert best is not None
        log.stop_reason = "converged" if best.converged else "max_iterations"
        return best

    def _starts(self, data: TrainingData, smoothed: Tables, frequencies: Floats) -> Iterator[Tables]:
        """`smoothed` has the labelled tokens' counts and pseudo-counts, none of them 0."""
        if data.previous is not None:
            yield _continued(data.previous, data)
            return
        random = generator(self.random_state)
        named = np.zeros(len(data.labels), bool)
        if data.targets is not None:
            named[data.targets.ids[data.targets.ids >= 0]] = True
        # States that no label pins down must start unlike each other, or they would stay alike for ever.
        start, transitions, emissions = smoothed.normalised()
        emissions[~named, :-1] = frequencies / frequencies.sum() * (1 - emissions[~named, -1:])
        for number in range(self.n_init):
            shaken = np.flatnonzero(~named | (number > 0))
            tables = Tables(start.copy(), transitions.copy(), emissions.copy())
            tables.transitions[shaken] *= random.uniform(0.9, 1.1, (len(shaken), len(start)))
            tables.emissions[shaken, :-1] *= random.exponential(size=(len(shaken), len(frequencies))) + 1e-3
            tables.emissions[:, -1] *= self.smoothing > 0
            yield tables.normalised()


def _continued(model: HMMModel, data: TrainingData) -> Tables:
    """A model's probabilities over the data's alphabet. New symbols start out as its unseen ones."""
    new = data.alphabet.symbols[len(model.alphabet) :]
    if not new:
        return model.tables
    known, share = np.hsplit(model.tables.emissions, [-1])
    guessed = model.unseen.probabilities[:, model.unseen.forms([new], np.arange(len(new)))]
    guessed = guessed / np.maximum(guessed.sum(axis=1, keepdims=True), 1)
    return model.tables._replace(emissions=np.hstack([known, share * guessed, share])).normalised()


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state must be None, an integer of at least 0 or a NumPy generator, not {random_state!r}"
        ) from None


def _check_count(name: str, value: Any, limit: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= limit:
        bounds = "of at least 1" if limit == math.inf else f"from 1 to {limit}"
        raise ValueError(f"{name} must be an integer {bounds}, not {value!r}")
