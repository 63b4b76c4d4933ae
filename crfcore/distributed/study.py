"""The default recipe on a cluster: each partition takes a pass from the same weights, and they are mixed.

Where n partitions change a weight, it moves by 2 - 1 / n times the mean of their changes, each counting by
its sum of squared gradients. A longer stride would diverge where each partition reaches the optimum.
Those sums are averaged too, or the steps would shrink as if a weight had come n times as far.
"""

import math
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of
from crfcore._threads import Pool
from crfcore.distributed.driver import Partitions, send
from crfcore.distributed.worker import Numbering, Part, PartSummary
from crfcore.models.crf.calibration import Trial
from crfcore.models.crf.study import Learned, LocalStudy, Study, Syllabus


class State(NamedTuple):
    """All that a partition needs beside its data, so that Dask can repeat its work."""

    syllabus: Syllabus
    n_tokens: int
    seed: int
    main: Learned
    pilot: Learned


class ClusterStudy(Study):
    def __init__(self, data: Partitions, syllabus: Syllabus, random: np.random.Generator) -> None:
        self._data = data
        self._random = random
        n_states = len(syllabus.states)
        steps = np.zeros((n_states, 2, n_states), np.float32)
        nothing = Learned(np.empty(0, np.int64), steps[:0], steps)
        n_tokens = sum(summary.n_tokens for summary in data.summaries.values())
        self._state = State(syllabus, n_tokens, 0, nothing, nothing)
        self.n_steps = math.ceil(np.mean(list(data.map(_count_steps, send(data.client, self._state)))))

    def resume(self, learned: Learned) -> None:
        self._state = self._state._replace(main=learned)

    def take_pass(self, first_rate: float, last_rate: float) -> float:
        state = self._state._replace(seed=int(self._random.integers(2**63)))
        n_attributes = len(self._data.extractor.names)
        main, pilot, total = Mixture(state.main, n_attributes), Mixture(state.pilot, n_attributes), 0.0
        results = self._data.map(_take_pass, send(self._data.client, state), first_rate, last_rate)
        for loss, main_change, pilot_change in results:
            total += loss
            main.add(main_change)
            pilot.add(pilot_change)
        self._state = state._replace(main=main.result(), pilot=pilot.result())
        return total

    def learned(self) -> Learned:
        return self._state.main._replace(rows=self._state.main.rows.copy())

    def trial(self) -> Trial | None:
        trials = [trial for trial in self._data.map(_trial, send(self._data.client, self._state)) if trial]
        if not trials:
            return None
        return Trial(
            emissions=np.concatenate([trial.emissions for trial in trials]),
            transitions=trials[0].transitions,
            offsets=offsets_of(np.concatenate([np.diff(trial.offsets) for trial in trials])),
            gold=np.concatenate([trial.gold for trial in trials]),
            weights=np.concatenate([trial.weights for trial in trials]),
        )


class Mixture:
    """Adds up changes, whose rows hold that of the weights times that of the squares, and the latter."""

    def __init__(self, start: Learned, n_attributes: int) -> None:
        self._start = start
        self._n_partitions = 0
        self._n_changes = np.zeros(n_attributes, np.float32)
        self._rows = np.zeros((n_attributes, *start.rows.shape[1:]), np.float32)
        self._transitions = np.zeros_like(start.transitions)

    def add(self, change: Learned) -> None:
        self._n_partitions += 1
        self._n_changes[change.attributes] += 1
        self._rows[change.attributes] += change.rows
        self._transitions += change.transitions

    def result(self) -> Learned:
        start = self._start
        attributes = np.union1d(start.attributes, np.flatnonzero(self._n_changes))
        n_changes = self._n_changes[attributes, None].clip(1)
        rows = _mean(self._rows[attributes], n_changes)
        rows[:, 0] *= 2 - 1 / n_changes
        rows[attributes.searchsorted(start.attributes)] += start.rows
        return Learned(attributes, rows, start.transitions + _mean(self._transitions, self._n_partitions))


def _mean(totals: Floats, n_changes: Floats | int) -> Floats:
    np.divide(totals[:, 0], totals[:, 1], out=totals[:, 0], where=totals[:, 1] > 0)
    totals[:, 1] /= n_changes
    return totals


# What follows runs on the workers.


def _study(
    parts: list[Part], numbering: Numbering, expected: PartSummary, state: State
) -> tuple[LocalStudy, Ints]:
    """The partition's study at these weights, and the bag's id of each of its attributes."""
    data, ids = parts[0].join(numbering, expected)
    random = np.random.default_rng([state.seed, expected.n_entries])
    study = LocalStudy(data, len(ids), state.syllabus, random, Pool(1), state.n_tokens)
    for descent, learned in (study.main, state.main), (study.pilot, state.pilot):
        own = np.flatnonzero(np.isin(ids, learned.attributes, kind="table"))
        descent.resume(
            learned._replace(attributes=own, rows=learned.rows[learned.attributes.searchsorted(ids[own])])
        )
    return study, ids


def _count_steps(parts: list[Part], numbering: Numbering, expected: PartSummary, state: State) -> int:
    return _study(parts, numbering, expected, state)[0].n_steps


def _trial(parts: list[Part], numbering: Numbering, expected: PartSummary, state: State) -> Trial | None:
    return _study(parts, numbering, expected, state)[0].trial()


def _take_pass(
    parts: list[Part], numbering: Numbering, expected: PartSummary, state: State, *rates: float
) -> tuple[float, Learned, Learned]:
    study, ids = _study(parts, numbering, expected, state)
    main, pilot = study.main.learned(), study.pilot.learned()
    loss = study.take_pass(*rates)
    return loss, _change(main, study.main.learned(), ids), _change(pilot, study.pilot.learned(), ids)


def _change(before: Learned, after: Learned, ids: Ints) -> Learned:
    """As Mixture takes it, for the attributes that took a step."""
    rows = after.rows
    rows[after.attributes.searchsorted(before.attributes)] -= before.rows
    transitions = after.transitions - before.transitions
    for change in rows, transitions:
        change[:, 0] *= change[:, 1]
    moved = rows[:, 1].any(axis=1)
    return Learned(ids[after.attributes[moved]], rows[moved], transitions)
