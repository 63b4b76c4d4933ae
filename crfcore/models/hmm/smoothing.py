"""Smoothing, as pseudo-counts that are added to the counts before they become ratios.

Their sizes follow Good and Turing: what was never seen is about as frequent as what was seen once. They come
from the labelled tokens and the symbols' frequencies alone, so they are a fixed Dirichlet prior, under which
Baum-Welch still never lowers its objective.
"""

import numpy as np

from crfcore._arrays import Bools, Floats
from crfcore.models.hmm.tables import Tables

# These were chosen on the development sets of Resume and AfriBooms.
LEAST_PER_ROW = 0.1  # of the start and of the transitions
NEW_STATE_WEIGHT = 2.0
NEW_STATE_RATE = 0.3  # where no labels show it


def state_shares(counts: Tables) -> Floats:
    """Each state's share of the counted tokens, after one more is spread over all of them."""
    totals = counts.emissions.sum(axis=1) + 1 / len(counts.start)
    return totals / totals.sum()


def pseudo_counts(labelled: Tables, frequencies: Floats, guesses: Floats) -> Tables:
    """The pseudo-counts at `smoothing=1`. `guesses` has P(state | the symbol's form) by (symbol, state)."""
    shares, counts = state_shares(labelled), labelled.emissions[:, :-1]
    start, transitions = (
        (_once(table).sum(axis=-1, keepdims=True) + LEAST_PER_ROW) * shares for table in labelled[:2]
    )
    emissions = np.empty_like(labelled.emissions)

    # A known symbol turns up in a new state the more often, the more states it has had.
    n_states, repeated = np.count_nonzero(counts, axis=0), counts.sum(axis=0) > 1
    n_new = np.count_nonzero(_once(counts) & repeated)
    rate = (NEW_STATE_WEIGHT * n_new + NEW_STATE_RATE) / (n_states[repeated].sum() + 1)
    np.multiply(guesses.T, rate * np.maximum(n_states, 1), out=emissions[:, :-1])

    # Unseen symbols come from the states of the symbols that were seen once.
    single = np.flatnonzero(_once(frequencies))
    by_state = counts[:, single].sum(axis=1) + shares
    emissions[:, -1] = (frequencies[single].sum() + 1) * by_state / by_state.sum()
    return Tables(start, transitions, emissions)


def _once(counts: Floats) -> Bools:
    return (counts > 0) & (counts <= 1)
