"""Active learning: which sequences teach a model most for the work of labelling them.

A token's doubt is the probability that its likeliest label is wrong. A sequence is worth its tokens' doubt,
divided by its length plus a fixed cost. Sequences are taken greedily, and each lowers the worth of its own
tokens elsewhere, since one lesson on a word serves for its other occurrences.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np

from crfcore._arrays import Floats
from crfcore.annotation.duplicates import Chosen, Keys, keys_of
from crfcore.features.sequences import check_batch
from crfcore.models.base import Chunk
from crfcore.predictor import Predictor

FIXED_COST = 5  # of turning to a sequence, in tokens
SAMPLE = 300
LESSON = 2.0


def suggest(model: Predictor, X: Iterable[Any], n: int, *, labelled: Iterable[Any] = ()) -> list[int]:
    """The indices of the `n` sequences of `X` that are most worth labelling next, best first.

    No two are nearly the same, and none is empty or in `labelled`, so there may be fewer than `n`.

    Parameters
    ----------
    model
        A fitted estimator or a `Tagger`.
    X, labelled : iterable
        What the model predicts on or, for a model of tokens, raw texts.
    """
    if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"n must be an integer of at least 0, not {n!r}")
    return list(islice(ranked(model, X, labelled), n))


def ranked(model: Predictor, X: Iterable[Any], labelled: Iterable[Any] = ()) -> Iterator[int]:
    """All that `suggest` would choose, in order."""
    sequences = _sequences(model, X, "X")
    doubts = model._fitted().map(_doubts, sequences, n_jobs=model.n_jobs)
    # Joined, so that a text is known however it was cut into tokens.
    known = {"".join(keys_of(sequence)) for sequence in _sequences(model, labelled, "labelled")}
    chosen = Chosen([keys_of(sequence) for sequence in sequences[:: 1 + len(sequences) // SAMPLE]])
    unlearnt: dict[str, float] = defaultdict(lambda: 1.0)

    # Worth only falls, so a sequence that still leads when its worth is brought up to date is the best.
    queue = [(-float(d.sum()) / (len(d) + FIXED_COST), index) for index, d in enumerate(doubts) if len(d)]
    heapq.heapify(queue)
    keys: dict[int, Keys] = {}
    while queue:
        _, index = heapq.heappop(queue)
        if index not in keys:
            keys[index] = keys_of(sequences[index])
        tokens = list(zip(keys[index], doubts[index].tolist(), strict=True))
        entry = -sum(doubt * unlearnt[key] for key, doubt in tokens) / (len(tokens) + FIXED_COST), index
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        elif "".join(keys[index]) not in known and chosen.add_if_new(keys[index]):
            for key, doubt in tokens:
                unlearnt[key] *= max(0, 1 - LESSON * doubt)
            yield index


def _sequences(model: Predictor, X: Iterable[Any], name: str) -> list[Any]:
    check_batch(X, name)
    tokenizer = model._fitted().conventions.tokenizer
    if tokenizer is None:
        return list(X)
    return [tokenizer.tokens(sequence) if isinstance(sequence, str) else sequence for sequence in X]


def _doubts(chunk: Chunk) -> list[Floats]:
    doubts = np.maximum(1 - chunk.marginals().max(axis=1), 0)
    return [doubts[start:end] for start, end in pairwise(chunk.batch.offsets.tolist())]
