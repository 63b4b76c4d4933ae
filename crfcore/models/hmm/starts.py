"""Where Baum-Welch starts. States that start alike stay alike, so those with no labels are shaken."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from crfcore._arrays import Floats, followers
from crfcore.models.hmm.data import TrainingData
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.tables import Tables

NOISE = 0.7  # the standard deviation that is added to the logs of the emission probabilities


def random_starts(
    data: TrainingData, smoothed: Tables, frequencies: Floats, random: np.random.Generator
) -> Iterator[Tables]:
    """Any number of starts. `smoothed` has the labelled tokens' counts and pseudo-counts, none of them 0."""
    n_states = len(data.labels)
    free = np.ones(n_states, bool)
    if data.targets is not None:
        free[data.targets.ids[data.targets.ids >= 0]] = False
    start, transitions, emissions = smoothed.normalised()
    start, transitions = (np.where(free, 1 / n_states, table) for table in (start, transitions))
    shares = frequencies / frequencies.sum()
    stickiness = _stickiness(data, shares)
    transitions[free] = (1 - stickiness) / n_states + stickiness * np.eye(n_states)[free]
    emissions[free, :-1] = shares * (1 - emissions[free, -1:])
    for number in count():
        shaken = np.flatnonzero(free | (number > 0))  # restarts shake the labelled states too
        tables = Tables(start, transitions, emissions.copy())
        tables.emissions[shaken, :-1] *= random.lognormal(0, NOISE, (len(shaken), len(shares)))
        yield tables.normalised()


def _stickiness(data: TrainingData, shares: Floats) -> float:
    """How much to favour staying in a state, from how far symbols repeat beyond chance.

    Starting without it often misses long-lived states, and starting with it misses the alternation in text.
    """
    weights, later = data.token_weights(), followers(data.offsets)
    if not len(later):
        return 0.0
    repeats = data.symbols[later] == data.symbols[later - 1]
    rate, chance = np.average(repeats, weights=None if weights is None else weights[later]), (shares**2).sum()
    return float(min(0.5, 1 - chance / max(rate, chance)))


def continued(model: HMMModel, data: TrainingData) -> Tables:
    """A model's probabilities over the data's alphabet. New symbols start out as its unseen ones."""
    new = data.alphabet.symbols[len(model.alphabet) :]
    if not new:
        return model.tables
    known, share = np.hsplit(model.tables.emissions, [-1])
    guessed = model.unseen.probabilities[:, model.unseen.forms([new], np.arange(len(new)))]
    guessed = guessed / np.maximum(guessed.sum(axis=1, keepdims=True), 1)
    return model.tables._replace(emissions=np.hstack([known, share * guessed, share])).normalised()
