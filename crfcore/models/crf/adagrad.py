"""The default way to train the built-in features: AdaGrad with a margin and dropout, then calibration.

Two models learn side by side. One sees all the data, and is kept. The other, the pilot, sees four fifths, and
its mistakes on the rest calibrate the first.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of, owners, partition, spread
from crfcore._kernels import float32 as kernels
from crfcore._threads import Pool
from crfcore.features.builtin import BIAS
from crfcore.features.extractor import Extractor
from crfcore.lattice.batch import pad
from crfcore.models.crf.calibration import USUAL_SCALE, Calibration, HeldOut
from crfcore.models.crf.course import NOISE_PERIOD, Course, Tuning, cut, make_course, outside
from crfcore.models.crf.dataset import Dataset
from crfcore.models.crf.grid import GRID
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.online.visits import plan_visits
from crfcore.models.crf.parameters import Layout, Pairs
from crfcore.models.log import Entry
from crfcore.models.states import States

TUNING = Tuning()
MOST_STATES = 256  # with more, sparse weights and L-BFGS take less time and memory
PIECES_IN_A_STEP = 4  # the kernel's ROWS
FEWEST_STEPS = 200  # little data gets more passes
MOST_PASSES = 40
BLOCKS = 25  # of consecutive pieces, since neighbours share names; every fifth is held out
PILOT_TOKENS = 400_000  # the most that the pilot sees, with those held out
WORK_FOR_A_CALL = 2**28  # multiplications, or some tens of milliseconds; Ctrl-C lands between calls
FEWEST_CELLS = 2**25  # that the table of weights may have; large data may have more
CELLS_FOR_AN_ENTRY = 3
SALIENT = 0.15  # a weight is kept if it is this large, or less where its feature often took steps
LARGEST = 127


class Descent:
    """One model, and the pieces that it visits in a pass."""

    def __init__(self, course: Course, visits: Ints, extractor: Extractor, capacity: int) -> None:
        self.course = course
        self.visits = visits
        self.loss = 0.0
        self.n_states = len(course.prior) - 2
        n_attributes = len(extractor.names)
        self.learner = kernels.AdaGradLearner(course, n_attributes, min(n_attributes, capacity))
        self.rows = self.learner.places[:, 0]  # each attribute's in the table
        self.rows[extractor.dense_ids] = 1 + self.n_states + np.arange(len(extractor.dense_ids))
        self.admit(extractor.names.ids([BIAS]))

    def admit(self, attributes: Ints) -> None:
        """Give a row to those that have none."""
        new = attributes[self.rows[attributes] == 0]
        self.rows[new] = self.learner.n_rows + np.arange(len(new))
        self.learner.n_rows += len(new)

    def plan(self, first_rate: float, last_rate: float, n_calls: int, random: np.random.Generator) -> None:
        """Draw the order and the dropout of the next pass, which `take` then runs a part at a time."""
        pieces = random.permutation(self.visits)
        steps = np.arange(len(pieces)) // PIECES_IN_A_STEP
        self._pieces = pieces[np.lexsort((-np.diff(self.course.offsets)[pieces], steps))]
        n_steps = int(steps[-1]) + 1
        self._seeds = random.integers(NOISE_PERIOD, size=n_steps)
        self._rates = np.linspace(first_rate, last_rate, n_steps, endpoint=False)
        self._bounds = np.arange(n_calls + 1) * n_steps // n_calls
        self.loss = 0.0

    def take(self, part: int) -> None:
        first, last = self._bounds[part : part + 2]
        pieces = self._pieces[first * PIECES_IN_A_STEP : last * PIECES_IN_A_STEP]
        self.loss += self.learner.run(pieces, self._seeds[first:last], self._rates[first:last])

    @property
    def transitions(self) -> Floats:
        n = self.n_states
        return self.learner.table[1 : 1 + n, 0, :n].astype(np.float64) + self.course.prior[:n, :n]


class AdaGrad:
    """Iterating runs it, and yields each pass's log entry. Steps against `scheme` start unlikely."""

    def __init__(
        self,
        data: Dataset,
        extractor: Extractor,
        states: States,
        scheme: str | None,
        max_passes: int | None,
        random: np.random.Generator,
        pool: Pool,
    ) -> None:
        self._extractor = extractor
        self._states = states
        self._random = random
        self._pool = pool
        self._is_warm = False
        self.stop_reason: str | None = None

        offsets, sequences = cut(data.rows.offsets)
        weights = np.ones(len(sequences)) if data.weights is None else data.weights[sequences]
        weights = weights / weights.max()
        weights /= weights.mean()  # with no penalty to balance, only their ratios count
        visits, shares, _ = plan_visits(offsets, weights)
        course = make_course(data, offsets, shares, states, scheme, TUNING, random)
        width = course.prior.shape[1]
        n_cells = max(FEWEST_CELLS, CELLS_FOR_AN_ENTRY * len(data.rows.sparse.ids))
        self._capacity = n_cells // width
        self._main = Descent(course, visits, extractor, self._capacity)
        self._descents = [self._main]
        is_seen, self._held_pieces = _divide(offsets)
        if len(self._held_pieces):
            self._descents.append(Descent(course, visits[is_seen[visits]], extractor, self._capacity))
            lengths = np.diff(offsets)[self._held_pieces]
            gold = data.targets.ids[spread(offsets[self._held_pieces], lengths)]
            token_weights = np.repeat(weights[self._held_pieces], lengths)
            self._held_out = HeldOut(states, offsets_of(lengths), gold, token_weights)

        enough = min(MOST_PASSES, math.ceil(FEWEST_STEPS * PIECES_IN_A_STEP / len(visits)))
        self.n_passes = min(max_passes or MOST_PASSES, max(TUNING.passes, enough))
        n_dense = 0 if data.rows.dense is None else data.rows.dense.shape[1]
        work = width * (int(offsets[-1]) * (3 * width + 2 * n_dense) + 20 * len(data.rows.sparse.ids))
        self._n_calls = 1 + work // WORK_FOR_A_CALL

    def __iter__(self) -> Iterator[Entry]:
        rates = np.linspace(TUNING.rate, 0, self.n_passes + 1)
        for number in range(self.n_passes):
            for descent in self._descents:
                descent.plan(rates[number], rates[number + 1], self._n_calls, self._random)
            for part in range(self._n_calls):
                self._pool.map(partial(Descent.take, part=part), self._descents)
            if not math.isfinite(self.value):
                raise ValueError("the loss overflows: feature values are too large")
            yield {"loss": self.value, "learning_rate": float(rates[number]), "total": self.n_passes}
        self.stop_reason = "max_iterations"

    @property
    def value(self) -> float:
        """The sum of the losses met in the latest pass."""
        return self._main.loss

    def calibration(self) -> Calibration:
        if len(self._descents) == 1:
            return Calibration()
        pilot = self._descents[1]
        emissions = pad(pilot.learner.emissions_of(self._held_pieces)[:, : len(self._states)])
        # A warm start brings its own bias, and the pilot knows nothing of what it brings.
        return self._held_out.calibrate(emissions, pilot.transitions, biased=not self._is_warm)

    def model(self) -> CRFModel:
        """The model as it stands: calibrated, pruned, and rounded so that sums of its weights are exact."""
        bias, scale = self.calibration()
        main, states = self._main, self._states
        bias_id = self._extractor.names.ids([BIAS])[0]
        used = main.learner.table[: main.learner.n_rows, :, : len(states)]
        weights, squares = used[:, 0], used[:, 1]
        is_kept = weights**2 * np.sqrt(1 + squares) >= SALIENT**2
        is_kept[main.rows[np.append(self._extractor.dense_ids, bias_id)]] = True
        attributes = np.flatnonzero(is_kept.any(axis=1)[main.rows])
        places, columns = np.nonzero(is_kept[main.rows[attributes]])
        attributes = attributes[places]
        values = weights[main.rows[attributes], columns].astype(np.float64)
        values[attributes == bias_id] -= bias * outside(states)

        state = Pairs(offsets_of(np.bincount(attributes, minlength=len(main.rows))), columns.astype(np.int32))
        edge = Pairs(np.zeros_like(state.offsets), state.labels[:0])
        layout = Layout(len(states), state, edge, np.flatnonzero(states.transitions))
        values = scale * np.concatenate([values, main.transitions[states.transitions]])
        values = np.clip(np.rint(values / GRID) * GRID, -LARGEST, LARGEST)
        return CRFModel(states.labels, self._extractor, layout, values, states)

    def resume(self, previous: CRFModel) -> None:
        """Start from a model whose attributes and labels come first among the present ones."""
        states = self._states
        if previous.inner.scheme == states.scheme:
            columns = np.arange(len(previous.states))
        else:  # each state starts with its label's weights
            previous = previous.merged()
            columns = states.owners[states.owners < len(previous.labels)]
        pairs, n_old = previous.layout.state, len(columns)
        known = np.flatnonzero(np.diff(pairs.offsets))
        main = Descent(self._main.course, self._main.visits, self._extractor, self._capacity + len(known))
        main.admit(known)
        old = np.zeros((main.learner.n_rows, len(previous.states)), np.float32)
        old[main.rows[owners(pairs.offsets)], pairs.labels] = previous.layout.split(previous.weights)[0]
        weights = main.learner.table[: len(old), 0, :n_old]
        weights[:] = old[:, columns] / USUAL_SCALE
        # A step against the scheme keeps the start that it has anyway.
        steps = previous.layout.transition_matrix(previous.weights)[np.ix_(columns, columns)]
        weights[1 : 1 + n_old] = np.where(main.course.prior[:n_old, :n_old] == 0, steps / USUAL_SCALE, 0)
        self._main = self._descents[0] = main
        self._is_warm = True


def _divide(offsets: Ints) -> tuple[Bools, Ints]:
    """Which pieces the pilot sees, and those that are held out: none, if there are too few."""
    is_seen = np.zeros(len(offsets) - 1, bool)
    is_held = is_seen.copy()
    blocks = partition(offsets, BLOCKS)
    share = min(1, PILOT_TOKENS / offsets[-1])
    for number, (first, last) in enumerate(blocks if len(blocks) >= 5 else []):
        marks = is_held if number % 5 == 2 else is_seen
        marks[first : first + math.ceil(share * (last - first))] = True
    return is_seen, np.flatnonzero(is_held)
