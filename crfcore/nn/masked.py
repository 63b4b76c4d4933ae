"""The lattice on padded, masked NumPy arrays: what the operators compute.

Arrays are (batch, position, ...). Masked positions are dropped before the lattice sees them, so what they
hold never matters, and the tokens on either side of a hole are neighbours.
"""

from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, firsts, followers, lasts, offsets_of, owners
from crfcore.lattice.batch import Batch, pad, prepare

# Beside a score of over this size, such as the -1e9 that masks a token, float32 rounds the others away.
LARGE = 1024


class Gradients(NamedTuple):
    emissions: Floats
    transitions: Floats
    start: Floats
    end: Floats


class MaskedBatch:
    """The lattices of the unmasked tokens. Results have the precision of `emissions`.

    The work is done in float64 if `exact` is set or a score is large. In the second case, what all the paths
    of a sequence share is first taken out of its scores and kept in `shared`.
    """

    def __init__(
        self,
        emissions: Floats,
        mask: Bools,
        transitions: Floats,
        start: Floats,
        end: Floats,
        *,
        exact: bool = False,
    ) -> None:
        self.mask, self.dtype, self.n_labels = mask, emissions.dtype, len(start)
        self.offsets = offsets_of(mask.sum(axis=1))
        self.has_padding = self.offsets[-1] < mask.size
        self.shared: Floats | float = 0.0
        emissions = self.flatten(emissions)
        size = np.maximum(_size(emissions), _size(np.concatenate([transitions.ravel(), start, end])))
        self.is_valid = bool(size < np.inf)  # whether no score is NaN or +inf
        is_large = LARGE < size < np.inf
        if is_large:
            emissions, transitions, start, end = self._centre(emissions, transitions, start, end)
        dtype = np.float64 if exact or is_large else self.dtype
        self.batch = Batch(pad(emissions, dtype), self.offsets, prepare(transitions, dtype))
        with np.errstate(invalid="ignore", over="ignore"):
            self.batch.add_ends(start, end)

    def _centre(
        self, emissions: Floats, transitions: Floats, start: Floats, end: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The scores, less the maximum of each token's emissions and of each parameter."""
        by_token = _finite(emissions.max(axis=1))
        by_step, by_start, by_end = (
            _finite(scores.reshape(1, -1).max(axis=1)) for scores in (transitions, start, end)
        )
        lengths = np.diff(self.offsets)
        by_parameters = np.where(lengths > 0, (lengths - 1) * by_step + by_start + by_end, 0)
        self.shared = np.bincount(owners(self.offsets), by_token, len(lengths)).astype(float) + by_parameters
        return emissions - by_token[:, None], transitions - by_step, start - by_start, end - by_end

    def flatten(self, padded: np.ndarray) -> np.ndarray:
        return padded[self.mask] if self.has_padding else padded.reshape(self.mask.size, *padded.shape[2:])

    def unflatten(self, flat: np.ndarray, fill: int = 0) -> np.ndarray:
        shape = self.mask.shape + flat.shape[1:]
        if not self.has_padding:
            return np.ascontiguousarray(flat).reshape(shape)
        padded = np.full(shape, fill, flat.dtype)
        padded[self.mask] = flat
        return padded

    def log_likelihood(
        self, tags: np.ndarray | None, unlabelled: int | None, weights: Floats | None
    ) -> tuple[Floats, Gradients | None]:
        """Each sequence's log-likelihood and, given weights, the gradients of their weighted sum.

        `tags` is an id for each position, or a row of booleans that says which tags it may have. With no
        tags, only the normaliser's term is left: -log Z.
        """
        gold = None if tags is None else self.flatten(tags)
        if gold is not None and gold.ndim == 1:
            gold = self._gold_of(gold, unlabelled)
        return self._likelihood(gold, weights) if self.is_valid else self._not_a_number(gold, weights)

    def _likelihood(self, gold: np.ndarray | None, weights: Floats | None) -> tuple[Floats, Gradients | None]:
        if weights is None:
            if gold is None:
                return -(self.batch.log_partition() + self.shared), None
            score = (
                self.batch.path_scores(gold)
                if gold.ndim == 1
                else self.batch.restricted(gold).log_partition()
            )
            return _difference(score, self.batch.log_partition()), None

        # The gradient is the gold counts less the expected ones. Negated weights give the second term.
        log_z, rows, counts = self.batch.posteriors(counts=True, weights=-weights)
        assert counts is not None
        if gold is None:
            values = -(log_z + self.shared)
        elif gold.ndim == 1:
            values = _difference(self.batch.path_scores(gold), log_z)
            token_weights, steps = weights[owners(self.offsets)], followers(self.offsets)
            rows[np.arange(len(gold)), gold] += token_weights.astype(rows.dtype)
            pairs = gold[steps - 1] * self.n_labels + gold[steps]
            counts += np.bincount(pairs, token_weights[steps], counts.size).reshape(counts.shape)
        else:
            score, gold_rows, gold_counts = self.batch.restricted(gold).posteriors(
                counts=True, weights=weights
            )
            assert gold_counts is not None
            rows += gold_rows
            counts += gold_counts
            values = _difference(score, log_z)
        rows = rows.astype(self.dtype, copy=False)
        start, end = (rows[ends(self.offsets)].sum(axis=0) for ends in (firsts, lasts))
        return values, Gradients(self.unflatten(rows), counts[0].astype(self.dtype), start, end)

    def viterbi(self) -> Ints:
        """The best tag of each unmasked token."""
        self._require_valid()
        labels, scores = self.batch.viterbi()
        _require_paths(scores)
        return labels

    def padded_path(self) -> Ints:
        """The best tag at each position, and -1 where it is masked."""
        return self.unflatten(self.viterbi().astype(np.int64), -1)

    def marginals(self) -> Floats:
        self._require_valid()
        log_z, marginals, _ = self.batch.posteriors()
        _require_paths(log_z)
        return self.unflatten(marginals.astype(self.dtype, copy=False))

    def nbest(self, n: int) -> list[list[tuple[list[int], float]]]:
        """For each sequence, its best paths and their probabilities."""
        self._require_valid()
        paths, scores = self.batch.nbest(n)
        _require_paths(scores[:, 0])
        probabilities = np.exp(np.minimum(scores - self.batch.log_partition()[:, None], 0))
        return [
            list(zip(paths[:found, first:last].tolist(), row[:found].tolist(), strict=True))
            for first, last, found, row in zip(
                self.offsets[:-1],
                self.offsets[1:],
                np.isfinite(scores).sum(axis=1),
                probabilities,
                strict=True,
            )
        ]

    def _gold_of(self, ids: Ints, unlabelled: int | None) -> np.ndarray:
        """The ids, checked; or a set of tags for each token, if some are unlabelled."""
        if unlabelled is not None and (free := ids == unlabelled).any():
            known = self._gold_of(np.where(free, 0, ids), None)
            return (known[:, None] == np.arange(self.n_labels)) | free[:, None]
        if ids.min(initial=0) < 0 or ids.max(initial=0) >= self.n_labels:
            token = int(np.argmax((ids < 0) | (ids >= self.n_labels)))
            raise ValueError(
                f"{self._locate(token)}: tag {ids[token]} is not between 0 and {self.n_labels - 1}; "
                f"mask that position, or pass unlabelled={ids[token]} if it is a token whose tag is unknown"
            )
        return ids

    def _not_a_number(
        self, gold: np.ndarray | None, weights: Floats | None
    ) -> tuple[Floats, Gradients | None]:
        """NaN or +inf in the scores comes out as NaN, which is what a gradient scaler looks for."""
        bad_tokens = self._bad_tokens()
        bad = np.bincount(owners(self.offsets), bad_tokens, len(self.mask)) > 0
        if self.batch.transitions.matrices.max() < np.inf:
            self.batch.scores[bad_tokens] = 0
        else:
            bad[:] = True
            self.batch.transitions = prepare(
                np.zeros((self.n_labels, self.n_labels)), self.batch.emissions.dtype
            )
            self.batch.scores[:] = 0
        values, gradients = self._likelihood(gold, weights)
        values[bad] = np.nan
        if gradients is not None:
            gradients.emissions[self.mask & bad[:, None]] = np.nan
            for gradient in gradients[1:]:
                gradient[:] = np.nan
        return values, gradients

    def _bad_tokens(self) -> Bools:
        return ~(self.batch.scores.max(axis=1) < np.inf)

    def _require_valid(self) -> None:
        if not self.is_valid:
            bad_tokens = np.flatnonzero(self._bad_tokens())
            where = self._locate(bad_tokens[0]) if len(bad_tokens) else "transitions"
            raise ValueError(f"{where}: a score is NaN or +inf")

    def _locate(self, token: int) -> str:
        return "sequence {}, position {}".format(*np.argwhere(self.mask)[token])


def _size(scores: Floats) -> float:
    """The largest magnitude of a score other than -inf, or NaN if there is one."""
    lowest = scores.min(initial=0)
    if lowest == -np.inf:
        lowest = np.where(scores == -np.inf, 0, scores).min()
    return np.maximum(scores.max(initial=0), -lowest)


def _finite(maxima: Floats) -> Floats:
    return np.where(np.isfinite(maxima), maxima, 0).astype(np.float64)


def _difference(score: Floats, log_z: Floats) -> Floats:
    """A sequence with no path at all has likelihood 0."""
    return score - np.where(log_z > -np.inf, log_z, 0)


def _require_paths(scores: Floats) -> None:
    if scores.min(initial=0) == -np.inf:
        raise ValueError(f"sequence {scores.argmin()} has no path: the constraints forbid every one")
