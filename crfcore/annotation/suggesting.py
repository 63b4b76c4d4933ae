"""Active learning: which sequences teach a model most for the work of labelling them.

A token's doubt is the probability that its likeliest label is wrong. Its worth is greater still if its word
is common in the pool, and in doubt elsewhere too:

    worth = doubt^1.5 * (occurrences of the word)^0.4 * (their mean doubt)^0.7

A sequence has the worth of its distinct words, divided by its length. Sequences are taken greedily, and each
lowers the worth of its doubtful words elsewhere, since one lesson serves for all their occurrences. The
figures were chosen on development splits.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

import numpy as np

from crfcore._arrays import Floats, Ints, offsets_of, owners
from crfcore.annotation.duplicates import Chosen, keys_of
from crfcore.features.sequences import check_batch, length_of
from crfcore.models.base import Chunk, Model
from crfcore.predictor import Predictor

FIXED_COST = 1  # of turning to a sequence, in tokens
LESSON = 9  # a word loses this share of its worth, times the doubt of the token that is chosen
LEAST_LEFT = 0.02  # of that worth
SAMPLE = 300  # sequences that show how varied the items are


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
    fitted = model._fitted()
    sequences = _sequences(fitted, X, "X")
    doubts = np.concatenate([np.empty(0), *fitted.map(_doubts, sequences, n_jobs=model.n_jobs)])
    known = {_run_together(keys_of(sequence)) for sequence in _sequences(fitted, labelled, "labelled")}
    chosen = Chosen([keys_of(sequence) for sequence in sequences[:: 1 + len(sequences) // SAMPLE]])

    def takes(index: int) -> bool:
        keys = keys_of(sequences[index])
        return _run_together(keys) not in known and chosen.add_if_new(keys)

    words: Ints = np.arange(len(doubts))  # features and numbers are each like no other
    if fitted.input.name in ("words", "characters", "columns"):
        words = _words(sequences, chosen.run if fitted.input.name == "characters" else 1)
    return list(islice(_greedily(doubts, words, offsets_of(map(length_of, sequences)), takes), n))


def _run_together(keys: Iterable[str]) -> str:
    """The same for a text however it was spaced and cut into tokens."""
    return "".join("".join(keys).split())


def _sequences(model: Model, X: Iterable[Any], name: str) -> list[Any]:
    check_batch(X, name)
    tokenizer = model.conventions.tokenizer
    if tokenizer is None:
        return list(X)
    return [tokenizer.tokens(sequence) if isinstance(sequence, str) else sequence for sequence in X]


def _doubts(chunk: Chunk) -> list[Floats]:
    return [np.maximum(1 - chunk.marginals().max(axis=1), 0)]


def _words(sequences: list[Any], length: int) -> Ints:
    """For each token, a number for the run of `length` tokens that starts with it."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    tokens = np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(keys_of, sequences))), np.int64)
    words = tokens
    for shift in range(1, length):
        words = np.unique(words * len(numbers) + np.roll(tokens, -shift), return_inverse=True)[1]
    return words


def _greedily(doubts: Floats, words: Ints, offsets: Ints, takes: Callable[[int], bool]) -> Iterator[int]:
    """The sequences that `takes` accepts, which is asked about each when it has the most worth."""
    occurrences = np.bincount(words)
    of_word = occurrences**0.4 * (np.bincount(words, doubts) / occurrences) ** 0.7  # what is left to learn
    of_token = doubts * np.sqrt(doubts)
    lengths = np.diff(offsets)
    bounds = np.bincount(owners(offsets), of_token * of_word[words], len(lengths)) / (lengths + FIXED_COST)

    # Worth only falls, so a sequence that still leads when its worth is brought up to date is the best.
    queue = [(-bound, index) for index, bound in enumerate(bounds.tolist()) if lengths[index]]
    heapq.heapify(queue)
    while queue:
        _, index = heapq.heappop(queue)
        own = slice(offsets[index], offsets[index + 1])
        worths = (of_token[own] * of_word[words[own]]).tolist()
        most_by_word = dict(sorted(zip(words[own].tolist(), worths, strict=True)))
        entry = -sum(most_by_word.values()) / (len(worths) + FIXED_COST), index
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        elif takes(index):
            np.multiply.at(of_word, words[own], np.maximum(1 - LESSON * doubts[own], LEAST_LEFT))
            yield index
