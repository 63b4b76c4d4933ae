"""Passes of AdaGrad over data in this process.

Two models learn side by side. The main one sees all the data, and is kept. The pilot sees four fifths, and
its mistakes on the rest calibrate the main one.
"""

import math
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of, partition, spread
from crfcore._kernels import float32 as kernels
from crfcore._threads import Pool
from crfcore.models.crf.calibration import Trial
from crfcore.models.crf.course import NOISE_PERIOD, Course, Tuning, cut, make_course
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.online.visits import plan_visits
from crfcore.models.states import States

PIECES_IN_A_STEP = 4  # the kernel's ROWS
BLOCKS = 25  # of consecutive pieces, since neighbours share names; every fifth is held out
PILOT_TOKENS = 400_000  # the most that the pilot sees, with those held out
WORK_FOR_A_CALL = 2**28  # multiplications, or some tens of milliseconds; Ctrl-C lands between calls
FEWEST_CELLS = 2**25  # that the table of weights may have; large data may have more
CELLS_FOR_AN_ENTRY = 3


class Syllabus(NamedTuple):
    """What is to be learned, and how. Steps against `scheme` start unlikely."""

    states: States
    scheme: str | None
    tuning: Tuning


class Learned(NamedTuple):
    """Rows of shape (2, states): the weights, and the sums of their squared gradients."""

    attributes: Ints  # ascending; the others' weights are 0
    rows: Floats
    transitions: Floats  # a row for each state that they leave


class Study(Protocol):
    """The two models and their data, here or on a cluster."""

    n_steps: int  # in a pass

    def resume(self, learned: Learned) -> None:
        """Start the main model from these weights."""

    def take_pass(self, first_rate: float, last_rate: float) -> float:
        """Returns the sum of the main model's losses."""

    def learned(self) -> Learned:
        """The main model as it stands."""

    def trial(self) -> Trial | None:
        """The pilot on the data that is held out, if there is any."""


class Descent:
    """One model, and the pieces that it visits in a pass."""

    def __init__(self, course: Course, visits: Ints, n_attributes: int, dense_ids: Ints) -> None:
        self.course = course
        self.visits = visits
        self.loss = 0.0
        self._n_attributes = n_attributes
        self._dense_ids = dense_ids
        self._n_states = len(course.prior) - 2
        self._allocate(0)

    def _allocate(self, n_more_rows: int) -> None:
        n_cells = max(FEWEST_CELLS, CELLS_FOR_AN_ENTRY * len(self.course.rows.sparse.ids))
        capacity = min(self._n_attributes, n_more_rows + n_cells // self.course.prior.shape[1])
        self.learner = kernels.AdaGradLearner(self.course, self._n_attributes, capacity)
        self._table = self.learner.table[..., : self._n_states]
        self._places = self.learner.places[:, 0]  # of each attribute's row in the table
        self._places[self._dense_ids] = 1 + self._n_states + np.arange(len(self._dense_ids))

    def resume(self, learned: Learned) -> None:
        self._allocate(len(learned.attributes))
        new = learned.attributes[self._places[learned.attributes] == 0]
        self._places[new] = self.learner.n_rows + np.arange(len(new))
        self.learner.n_rows += len(new)
        self._table[self._places[learned.attributes]] = learned.rows
        self._table[1 : 1 + self._n_states] = learned.transitions

    def learned(self, wanted: Ints | None = None) -> Learned:
        """The attributes that are `wanted` get a row even if they have taken no step."""
        is_listed = self._places != 0
        if wanted is not None:
            is_listed[wanted] = True
        attributes = np.flatnonzero(is_listed)
        rows = self.learner.table.take(self._places[attributes], axis=0)[..., : self._n_states]
        return Learned(attributes, rows, self.transitions().copy())

    def transitions(self) -> Floats:
        return self._table[1 : 1 + self._n_states]

    def plan(self, first_rate: float, last_rate: float, n_parts: int, random: np.random.Generator) -> None:
        """Draw the order and the dropout of the next pass, which `take` then runs a part at a time."""
        pieces = random.permutation(self.visits)
        steps = np.arange(len(pieces)) // PIECES_IN_A_STEP
        self._pieces = pieces[np.lexsort((-np.diff(self.course.offsets)[pieces], steps))]
        n_steps = math.ceil(len(pieces) / PIECES_IN_A_STEP)
        self._seeds = random.integers(NOISE_PERIOD, size=n_steps)
        self._rates = np.linspace(first_rate, last_rate, n_steps, endpoint=False)
        self._bounds = np.arange(n_parts + 1) * n_steps // n_parts
        self.loss = 0.0

    def take(self, part: int) -> None:
        first, last = self._bounds[part : part + 2]
        pieces = self._pieces[first * PIECES_IN_A_STEP : last * PIECES_IN_A_STEP]
        self.loss += self.learner.run(pieces, self._seeds[first:last], self._rates[first:last])


class LocalStudy(Study):
    """`n_tokens` is the size of the whole, where `data` is only a part."""

    def __init__(
        self,
        data: Dataset,
        n_attributes: int,
        syllabus: Syllabus,
        random: np.random.Generator,
        pool: Pool,
        n_tokens: int | None = None,
    ) -> None:
        self._random = random
        self._pool = pool
        self._gold = data.targets.ids
        offsets, sequences = cut(data.rows.offsets)
        weights = np.ones(len(sequences)) if data.weights is None else data.weights[sequences]
        weights = weights / weights.max()
        self._weights = weights / weights.mean()  # with no penalty to balance, only their ratios count
        visits, shares, _ = plan_visits(offsets, self._weights)
        course = make_course(data, offsets, shares, *syllabus, random)
        is_seen, self._held_out = _divide(offsets, min(1, PILOT_TOKENS / (n_tokens or len(self._gold))))
        self.main = Descent(course, visits, n_attributes, data.dense_ids)
        self.pilot = Descent(course, visits[is_seen[visits]], n_attributes, data.dense_ids)
        self.n_steps = math.ceil(len(visits) / PIECES_IN_A_STEP)

        width = course.prior.shape[1]
        work_for_tokens = len(self._gold) * (3 * width + 2 * len(data.dense_ids))
        self._n_calls = 1 + width * (work_for_tokens + 20 * len(data.rows.sparse.ids)) // WORK_FOR_A_CALL

    def resume(self, learned: Learned) -> None:
        self.main.resume(learned)

    def take_pass(self, first_rate: float, last_rate: float) -> float:
        descents = [descent for descent in (self.main, self.pilot) if len(descent.visits)]
        for descent in descents:
            descent.plan(first_rate, last_rate, self._n_calls, self._random)
        for part in range(self._n_calls):
            self._pool.map(partial(Descent.take, part=part), descents)
        return self.main.loss

    def learned(self) -> Learned:
        return self.main.learned()

    def trial(self) -> Trial | None:
        if not len(self._held_out):
            return None
        pilot, pieces = self.pilot, self._held_out
        lengths = np.diff(pilot.course.offsets)[pieces]
        transitions = pilot.transitions()[:, 0]
        n_states = len(transitions)
        return Trial(
            emissions=pilot.learner.emissions_of(pieces)[:, :n_states],
            transitions=transitions + pilot.course.prior[:n_states, :n_states],
            offsets=offsets_of(lengths),
            gold=self._gold[spread(pilot.course.offsets[pieces], lengths)],
            weights=np.repeat(self._weights[pieces], lengths),
        )


def _divide(offsets: Ints, share: float) -> tuple[Bools, Ints]:
    """Of this share of the pieces, which the pilot sees and those that are held out. Too few give none."""
    is_seen = np.zeros(len(offsets) - 1, bool)
    is_held = is_seen.copy()
    blocks = partition(offsets, BLOCKS)
    for number, (first, last) in enumerate(blocks if len(blocks) >= 5 else []):
        marks = is_held if number % 5 == 2 else is_seen
        marks[first : first + math.ceil(share * (last - first))] = True
    return is_seen, np.flatnonzero(is_held)
