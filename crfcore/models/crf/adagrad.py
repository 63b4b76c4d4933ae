"""The default way to train the built-in features: AdaGrad with a margin and dropout, then calibration."""

import math
from collections.abc import Iterator

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of, owners
from crfcore.features.builtin import BIAS
from crfcore.features.extractor import Extractor
from crfcore.models.crf.calibration import USUAL_SCALE, calibrate
from crfcore.models.crf.course import Tuning, outside, prior
from crfcore.models.crf.layout import Layout, Pairs
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.row_table import GRID
from crfcore.models.crf.study import Learned, Study, Syllabus
from crfcore.models.log import Entry
from crfcore.models.states import States
from crfcore.schemes.flat import UNLABELLED, boundaries

TUNING = Tuning()
# Hardly any feature of a character carries over to another, so long steps only learn the data by heart.
TUNING_FOR_CHARACTERS = Tuning(rate=0.3, dense_rate=3.6, same_type=0.25, same_edge=0.35)
MOST_STATES = 256  # with more, sparse weights and L-BFGS take less time and memory
LONGEST_RUNS = 12  # the mean number of tokens in a row with one label
FEWEST_PASSES = 8
FEWEST_STEPS = 200  # little data gets more passes
MOST_PASSES = 40
SALIENT = 0.2, 0.8  # no weight under the first is kept, and every weight over the second
FEWEST_PRUNED = 50_000  # weights; a smaller model is not worth it, and may consist of small weights alone
MANY_ATTRIBUTES = 100_000
WORTH_A_NAME = 0.5  # beyond so many, an attribute needs this much in all, since its name takes most room
LARGEST = 127  # so that a weight's multiple of GRID fits 16 bits


def suits(states: States, labels: Ints, offsets: Ints) -> bool:
    """Whether this recipe is better than the likelihood for data with these label ids.

    In long runs of a label, as in regions of DNA, each token is weak evidence and only their exact sum tells.
    A margin for each token spoils that sum. The commonest label is the background, whose runs do not count.
    """
    if len(states) > MOST_STATES:
        return False
    is_counted = (labels != UNLABELLED) & (labels != np.bincount(labels + 1, minlength=2)[1:].argmax())
    known = np.flatnonzero(labels != UNLABELLED)
    starts_run = boundaries(offsets)[:-1]
    starts_run[known[1:]] |= labels[known[1:]] != labels[known[:-1]]
    return bool(is_counted.sum() <= LONGEST_RUNS * (starts_run & is_counted).sum())


def _passes(syllabus: Syllabus, n_steps: int) -> int:
    """Fewer than usual where a pass over the states costs many of L-BFGS's over the labels."""
    states = syllabus.states
    affordable = 18 * (len(states.labels) ** 2 + 3200) // (len(states) ** 2 + 1500)  # fitted to timings
    enough = min(MOST_PASSES, math.ceil(FEWEST_STEPS / n_steps))
    return max(min(syllabus.tuning.passes, affordable), FEWEST_PASSES, enough)


def _salient(weights: Floats, squares: Floats, n_wanted: int) -> Bools:
    """Which weights matter: the large ones, and smaller ones that often took steps. About `n_wanted` do."""
    if np.count_nonzero(weights) < FEWEST_PRUNED:
        return weights != 0
    salience = squares + 1
    np.sqrt(salience, out=salience)
    salience *= weights
    salience *= weights
    least, enough = np.square(SALIENT)
    candidates = salience[salience >= least]
    if len(candidates) > n_wanted:
        least = min(enough, np.partition(candidates, -n_wanted)[-n_wanted])
    is_kept = salience >= least
    totals = salience.sum(axis=1, where=is_kept)
    if len(totals) > MANY_ATTRIBUTES:
        least = min(WORTH_A_NAME**2, np.partition(totals, -MANY_ATTRIBUTES)[-MANY_ATTRIBUTES])
        is_kept[totals < least] = False
    return is_kept


class AdaGrad:
    """Iterating runs it, and yields each pass's log entry. `value` is the sum of that pass's losses."""

    def __init__(self, study: Study, extractor: Extractor, syllabus: Syllabus, limit: int | None) -> None:
        self._study = study
        self._extractor = extractor
        self._syllabus = syllabus
        self._is_warm = False
        self.n_passes = min(limit or MOST_PASSES, _passes(syllabus, study.n_steps))
        self.value = math.nan
        self.stop_reason: str | None = None

    def __iter__(self) -> Iterator[Entry]:
        rates = np.linspace(self._syllabus.tuning.rate, 0, self.n_passes + 1).tolist()
        for number in range(self.n_passes):
            self.value = self._study.take_pass(rates[number], rates[number + 1])
            if not math.isfinite(self.value):
                raise ValueError("the loss overflows: feature values are too large")
            yield {"loss": self.value, "learning_rate": rates[number], "total": self.n_passes}
        self.stop_reason = "max_iterations"

    def model(self) -> CRFModel:
        """The model as it stands: calibrated, pruned, and rounded so that sums of its weights are exact."""
        states, scheme, _ = self._syllabus
        # A warm start brings its own bias, of which the pilot knows nothing.
        bias, scale = calibrate(states, self._study.trial(), biased=not self._is_warm)
        attributes, rows, transitions = self._study.learned()
        weights, squares = rows[:, 0], rows[:, 1]
        is_bias = attributes == self._extractor.names.ids([BIAS])[0]
        weights[is_bias] -= bias * outside(states)
        # Without O, every token's attributes have something to tell.
        n_wanted = int(len(self._extractor.names) * (1 if outside(states).any() else 1.5))
        is_kept = _salient(weights, squares, n_wanted)
        is_kept[is_bias | np.isin(attributes, self._extractor.dense_ids)] = True

        places, columns = np.nonzero(is_kept)
        sizes = np.bincount(attributes[places], minlength=len(self._extractor.names))
        state = Pairs(offsets_of(sizes), columns.astype(np.int32))
        edge = Pairs(np.zeros_like(state.offsets), state.labels[:0])
        layout = Layout(len(states), state, edge, np.flatnonzero(states.transitions))
        steps = transitions[:, 0] + prior(states, scheme)[: len(states)]
        values = scale * np.concatenate([weights[places, columns], steps[states.transitions]], dtype=float)
        values = np.clip(np.rint(values / GRID) * GRID, -LARGEST, LARGEST)
        return CRFModel(states.labels, self._extractor, layout, values, states)

    def resume(self, previous: CRFModel) -> None:
        """Start from a model whose attributes and labels come first among the present ones."""
        states, scheme, _ = self._syllabus
        columns: Ints = np.arange(len(previous.states))
        if previous.inner.scheme != states.scheme:  # each state starts with its label's weights
            previous = previous.merged()
            columns = states.owners[states.owners < len(previous.labels)]
        pairs, n_old = previous.layout.state, len(columns)
        attributes, places = np.unique(owners(pairs.offsets), return_inverse=True)
        old = np.zeros((len(attributes), len(previous.states)), np.float32)
        old[places, pairs.labels] = previous.layout.split(previous.weights)[0]
        rows = np.zeros((len(attributes), 2, len(states)), np.float32)
        rows[:, 0, :n_old] = old[:, columns] / USUAL_SCALE

        steps = previous.layout.transition_matrix(previous.weights)[np.ix_(columns, columns)]
        is_legal = prior(states, scheme)[:n_old, :n_old] == 0  # the others keep the start that they have
        transitions = np.zeros((len(states), 2, len(states)), np.float32)
        transitions[:n_old, 0, :n_old] = is_legal * steps / USUAL_SCALE
        self._study.resume(Learned(attributes, rows, transitions))
        self._is_warm = True
