"""Smoothing, as pseudo-counts that are added to the counts before they become ratios.

They come from the labelled tokens and the symbols' frequencies alone. So they are a fixed Dirichlet prior, under
which Baum-Welch still never lowers its objective.
"""

import numpy as np

from crfcore._arrays import Floats
from crfcore.models.hmm.parameters import Tables
from crfcore.models.hmm.unseen import FormTree

PER_ROW = 1.0  # of the start and of the transitions
PER_SYMBOL = 0.3


def state_shares(counts: Tables) -> Floats:
    """Each state's share of the counted tokens, after one more is spread over all of them."""
    totals = counts.emissions.sum(axis=1) + 1 / len(counts.start)
    return totals / totals.sum()


def pseudo_counts(labelled: Tables, frequencies: Floats, tree: FormTree, guesses: Floats) -> Tables:
    """The pseudo-counts at `smoothing=1`. `guesses` has P(state | form) for the forms of `tree`."""
    shares = state_shares(labelled)
    emissions = np.empty_like(labelled.emissions)
    np.multiply(guesses[tree.paths[-1]].T, PER_SYMBOL, out=emissions[:, :-1])

    # Good-Turing: new symbols are as frequent as those that were seen once, and come from the same states.
    once = np.flatnonzero(frequencies <= 1)
    by_state = labelled.emissions[:, once].sum(axis=1) + shares
    emissions[:, -1] = (frequencies[once].sum() + 1) * by_state / by_state.sum()
    return Tables(PER_ROW * shares, np.tile(PER_ROW * shares, (len(shares), 1)), emissions)
