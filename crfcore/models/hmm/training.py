"""Training an HMM: by counting where every token has a label, and by Baum-Welch otherwise."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Any

from crfcore._arrays import Floats
from crfcore._threads import Pool, thread_count
from crfcore.models.base import Sequences
from crfcore.models.hmm.baum_welch import BaumWelch, Expectation
from crfcore.models.hmm.data import TrainingData, read
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.parameters import Tables
from crfcore.models.hmm.smoothing import pseudo_counts, state_shares
from crfcore.models.hmm.starts import continued, random_starts
from crfcore.models.hmm.unseen import FormTree, Unseen
from crfcore.models.labels import MAX_LABELS
from crfcore.models.limits import check_lengths
from crfcore.optimize.log import TrainingLog
from crfcore.optimize.seeding import generator
from crfcore.schemes import Grammar, check_gold, check_scheme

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
    previous: HMMModel | None
    on_iteration: Callback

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
        thread_count(self.n_jobs)  # checked here, since counting opens no pool

    def run(self, X: Sequences, y: Sequences | None, sample_weight: Any) -> tuple[HMMModel, TrainingLog]:
        started = time.perf_counter()
        data = read(X, y, sample_weight, self.n_states, self.previous)
        if self.scheme is not None:
            Grammar(data.labels, self.scheme)  # states that are no tags fail now, and not after training
        labelled = Tables.zeros(len(data.labels), len(data.alphabet))
        log = TrainingLog(n_partial_tokens=len(data.symbols))
        if data.targets is not None:
            check_gold(data.targets.ids, data.offsets, data.labels, self.scheme)
            labelled = data.counts(data.targets.ids)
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
            check_lengths(data.offsets, len(data.labels))
            starts = self._starts(data, labelled.plus(pseudo), frequencies)
            best = self._best_run(data, starts, prior, self.tol * frequencies.sum(), log)
            tables, guesses = best.tables, guess(best.counts)
        expects_unseen = tables.emissions[:, -1].any()
        unseen = tree.unseen(guesses, frequencies) if expects_unseen else Unseen.formless(len(data.labels))
        log.training_seconds = time.perf_counter() - started
        return HMMModel(data.labels, data.alphabet, tables, unseen).with_scheme(self.scheme), log

    def _best_run(
        self, data: TrainingData, starts: Iterable[Tables], prior: Tables, tolerance: float, log: TrainingLog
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
                    self.on_iteration(entries[-1])
                    before = time.perf_counter()
                if best is None or run.objective > best.objective:
                    best, log.iterations = run, entries
        assert best is not None
        log.stop_reason = "converged" if best.converged else "max_iterations"
        return best

    def _starts(self, data: TrainingData, smoothed: Tables, frequencies: Floats) -> Iterable[Tables]:
        if data.previous is not None:
            return [continued(data.previous, data)]
        if not self.smoothing:
            smoothed.emissions[:, -1] = 0  # no share for unseen symbols
        return islice(random_starts(data, smoothed, frequencies, generator(self.random_state)), self.n_init)


def _check_count(name: str, value: Any, limit: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= limit:
        bounds = "of at least 1" if limit == math.inf else f"from 1 to {limit}"
        raise ValueError(f"{name} must be an integer {bounds}, not {value!r}")
