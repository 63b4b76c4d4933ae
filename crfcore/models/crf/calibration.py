"""What held-out data says of a model that was trained with a margin.

A bias against `O` sets the balance of precision and recall. Then one factor on all the scores, which changes
no prediction, makes the probabilities of the predicted entities add up to the number that are right.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of
from crfcore.lattice.batch import Batch, pad, prepare
from crfcore.lattice.spans import SpanPosteriors
from crfcore.models.crf.course import outside
from crfcore.models.states import States
from crfcore.schemes import Grammar
from crfcore.schemes.flat import UNLABELLED

BIASES = np.arange(-3.0, 6.0)
SMOOTHING = 1.0  # of F1 over the biases, as a standard deviation
CAUTION = 0.06  # a bias b must gain this times b^2 / sqrt(entities) in F1
USUAL_SCALE = 0.35
MODESTY = 0.96  # on development splits, the model that saw all the data needed this much of the scale
SCALES = 1 / 32, 4.0  # the range that is searched
PRIOR_SPANS = 10  # as how many held-out entities USUAL_SCALE counts
MOST_UNLABELLED = 0.1  # with more, the labelled part says little of precision and recall

Spans = tuple[Ints, Ints, Ints]


class Calibration(NamedTuple):
    bias: float = 0.0
    scale: float = USUAL_SCALE


class Trial(NamedTuple):
    """A model's lattices on sequences that it has not seen."""

    emissions: Floats
    transitions: Floats
    offsets: Ints
    gold: Ints  # each token's label id, or UNLABELLED
    weights: Floats  # by token


def calibrate(states: States, trial: Trial | None, *, biased: bool) -> Calibration:
    if trial is None:
        return Calibration()
    held_out = HeldOut(states, trial.offsets, trial.gold, trial.weights)
    return held_out.calibrate(pad(trial.emissions), trial.transitions.astype(np.float64), biased=biased)


class HeldOut:
    def __init__(self, states: States, offsets: Ints, gold: Ints, weights: Floats) -> None:
        self._states = states
        self._offsets = offsets
        self._gold = gold
        self._weights = weights
        self._is_outside = outside(states)
        self._n_unlabelled = offsets_of((gold == UNLABELLED).astype(np.int64))
        if states.grammar is not None:
            self._grammar = Grammar(states.names, states.scheme)
            self._gold_spans = self._judged(states.grammar.spans(gold, offsets))
            starts, ends, types = self._gold_spans
            self._gold_at = np.full((2, len(gold)), -1)  # the end and the type of what starts at a token
            self._gold_at[:, starts] = ends, types

    def calibrate(self, emissions: Floats, transitions: Floats, *, biased: bool) -> Calibration:
        """From padded float64 emissions, which it changes."""
        bias = 0.0
        is_labelled = self._n_unlabelled[-1] <= MOST_UNLABELLED * len(self._gold)
        if biased and is_labelled and self._is_outside.any():
            bias = self._best_bias(emissions, transitions)
        batch = Batch(emissions, self._offsets, prepare(transitions))
        batch.scores[:, self._is_outside] -= bias
        return Calibration(bias, self._best_scale(batch, transitions))

    def _best_bias(self, emissions: Floats, transitions: Floats) -> float:
        n_gold = self._weights[self._gold_spans[0]].sum()
        if not n_gold:
            return 0.0
        batch = Batch(emissions.copy(), self._offsets, prepare(transitions))
        scores = []
        for change in np.diff(BIASES, prepend=0):
            batch.scores[:, self._is_outside] -= change
            spans, is_right = self._found(batch.viterbi()[0])
            weights = self._weights[spans[0]]
            scores.append(2 * weights[is_right].sum() / (n_gold + weights.sum()))
        finer = np.arange(BIASES[0], BIASES[-1], 0.25)
        kernel = np.exp(-0.5 * ((finer[:, None] - BIASES) / SMOOTHING) ** 2)
        smooth = (kernel * scores).sum(axis=1) / kernel.sum(axis=1)
        return float(finer[np.argmax(smooth - CAUTION * finer**2 / math.sqrt(len(self._gold_spans[0])))])

    def _best_scale(self, batch: Batch, transitions: Floats) -> float:
        path = batch.viterbi()[0]
        spans, is_right = self._found(path)
        n_spans, weights = len(is_right), self._weights[spans[0]]
        if not weights.sum():
            return USUAL_SCALE
        precision = (np.average(is_right, weights=weights) * n_spans + 0.5) / (n_spans + 1)

        def excess(log_scale: float) -> float:
            scale = math.exp(log_scale)
            scaled = Batch(scale * batch.emissions, self._offsets, prepare(scale * transitions))
            if self._states.grammar is None:
                stated = scaled.posteriors().marginals[spans[0], spans[2]]
            else:
                posteriors = SpanPosteriors(scaled, self._grammar.types, self._grammar.joins)
                stated = posteriors.probabilities(*spans)
            return _logit(float(np.average(stated, weights=weights))) - _logit(precision)

        usual = math.log(USUAL_SCALE)
        found = _root(excess, usual, *map(math.log, SCALES))
        return MODESTY * math.exp((n_spans * found + PRIOR_SPANS * usual) / (n_spans + PRIOR_SPANS))

    def _found(self, path: Ints) -> tuple[Spans, Bools]:
        """The entities that can be judged, and which are right. With plain labels, each token is one."""
        if self._states.grammar is None:
            tokens = np.flatnonzero(self._gold != UNLABELLED)
            return (tokens, tokens + 1, path[tokens]), path[tokens] == self._gold[tokens]
        starts, ends, types = spans = self._judged(self._grammar.spans(path, self._offsets))
        return spans, (self._gold_at[0, starts] == ends) & (self._gold_at[1, starts] == types)

    def _judged(self, spans: Spans) -> Spans:
        starts, ends, types = spans
        known = self._n_unlabelled[starts] == self._n_unlabelled[ends]
        return starts[known], ends[known], types[known]


def _logit(probability: float) -> float:
    return math.log((probability + 1e-9) / (1 - probability + 1e-9))


def _root(function: Callable[[float], float], x: float, low: float, high: float) -> float:
    """Where a rising function of slope near 1 is 0, by secants that keep within the bounds."""
    value, slope = function(x), 2.0
    for _ in range(6):
        step = min(max(x - value / slope, low, x - 1), high, x + 1) - x
        if abs(step) < 0.03:
            return x + step
        x += step
        before, value = value, function(x)
        slope = max((value - before) / step, 0.25)
    return x
