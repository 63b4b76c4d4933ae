"""A batch of lattices: scores in; paths, marginals and log Z out. Every model predicts through this."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from crfcore._arrays import Bools, Floats, Ints, firsts, followers, lasts, offsets_of, owners, spread
from crfcore._kernels import float32, float64

if TYPE_CHECKING:
    from crfcore._kernels.interface import Transitions

MAX_NBEST = 100_000
MAX_RANKED = 2**28  # paths times tokens


def kernels_for(dtype: DTypeLike) -> Any:
    return float32 if dtype == np.float32 else float64


def pad(scores: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """A copy of a (tokens, labels) matrix whose rows are padded as the kernels need."""
    kernels = kernels_for(dtype)
    n_tokens, n_labels = scores.shape
    padded = kernels.empty(n_tokens, kernels.padded(n_labels))
    padded[:, :n_labels] = scores
    padded[:, n_labels:] = 0
    return padded


def prepare(matrices: Floats, dtype: DTypeLike = np.float64) -> "Transitions":
    """An (L, L) matrix of transition scores, or a stack of them, ready for any number of batches."""
    stack = np.asarray(matrices, dtype)
    return kernels_for(dtype).Transitions(stack if stack.ndim == 3 else stack[None])


def ranks_needed(n: int, offsets: Ints, n_labels: int) -> int:
    """`n`, or less if no sequence has that many paths. It refuses more paths than memory could hold."""
    if isinstance(n, bool) or not isinstance(n, int | np.integer) or not 1 <= n <= MAX_NBEST:
        raise ValueError(f"n must be an integer from 1 to {MAX_NBEST}, not {n!r}")
    lengths = np.diff(offsets)
    n = min(int(n), n_labels ** min(int(lengths.max(initial=0)), MAX_NBEST.bit_length()))
    n_tokens = int(lengths.clip(1).sum())
    if n * n_tokens > MAX_RANKED:
        raise ValueError(
            f"{n} paths over {n_tokens} tokens hold {n * n_tokens} labels, and the limit is {MAX_RANKED}: "
            "lower n, or pass fewer sequences at a time"
        )
    return n


class Posteriors(NamedTuple):
    log_z: Floats  # by sequence
    marginals: Floats  # (tokens, labels)
    counts: Floats | None  # expected transitions by (kind, from, to), over all sequences


class Batch:
    """Sequences laid end to end: sequence i has the tokens offsets[i] to offsets[i + 1].

    `emissions` has a padded row for each token, and belongs to the batch. Where `transitions` holds several
    matrices, `kinds` (int32) picks one for the step into each token. A sequence with no path scores -inf.
    """

    __slots__ = ("_kernels", "emissions", "kinds", "offsets", "transitions")

    def __init__(
        self, emissions: Floats, offsets: Ints, transitions: "Transitions", kinds: Ints | None = None
    ) -> None:
        self.emissions, self.offsets, self.transitions, self.kinds = emissions, offsets, transitions, kinds
        self._kernels = float32 if emissions.itemsize == 4 else float64

    @property
    def scores(self) -> Floats:
        """The emissions without their padding."""
        return self.emissions[:, : self.transitions.n_labels]

    def add_ends(self, start: Floats | None, end: Floats | None) -> None:
        """Add scores for starting and ending on each label."""
        if start is not None:
            self.scores[firsts(self.offsets)] += start
        if end is not None:
            self.scores[lasts(self.offsets)] += end

    def restricted(self, allowed: Bools) -> "Batch":
        """This batch with only the labels that a (tokens, labels) mask allows."""
        emissions = pad(np.where(allowed, self.scores, -np.inf), self.emissions.dtype)
        return Batch(emissions, self.offsets, self.transitions, self.kinds)

    def viterbi(self) -> tuple[Ints, Floats]:
        """Each token's best label, and each sequence's best score."""
        return self._kernels.viterbi(self.emissions, self.offsets, self.transitions, self.kinds)

    def nbest(self, n: int) -> tuple[Ints, Floats]:
        """Labels by (rank, token) and scores by (sequence, rank). Ranks with no path score -inf."""
        n = ranks_needed(n, self.offsets, self.transitions.n_labels)
        return self._kernels.nbest(self.emissions, self.offsets, self.transitions, self.kinds, n)

    def log_partition(self) -> Floats:
        return self.forward_backward(None, None, None)

    def posteriors(self, *, counts: bool = False, weights: Floats | None = None) -> Posteriors:
        """`weights` (float64, by sequence) scale the marginals and the counts."""
        n_labels = self.transitions.n_labels
        marginals = self._kernels.empty(*self.emissions.shape)
        pairs = self.no_counts() if counts else None
        log_z = self.forward_backward(weights, marginals, pairs)
        return Posteriors(log_z, marginals[:, :n_labels], None if pairs is None else pairs[..., :n_labels])

    def no_counts(self) -> Floats:
        return np.zeros((self.transitions.n_kinds, self.transitions.n_labels, self.transitions.width))

    def forward_backward(
        self,
        weights: Floats | None,
        marginals: Floats | None,
        counts: Floats | None,
        alpha: Floats | None = None,
    ) -> Floats:
        """`posteriors` into the caller's padded arrays; `counts` is added to. Returns log Z.

        `alpha` is for SpanWalk, in float64.
        """
        log_z = self._kernels.forward_backward(
            self.emissions, self.offsets, self.transitions, self.kinds, weights, marginals, counts, alpha
        )
        if self._kernels is float32 and len(lost := np.flatnonzero(np.isnan(log_z))):
            log_z[lost] = self._redo_in_float64(lost, weights, marginals, counts)
        return log_z

    def _redo_in_float64(
        self,
        sequences: Ints,
        weights: Floats | None,
        marginals: Floats | None,
        counts: Floats | None,
    ) -> Floats:
        """`forward_backward` for the sequences whose scores are too far apart for float32."""
        n_labels = self.transitions.n_labels
        lengths = np.diff(self.offsets)[sequences]
        tokens = spread(self.offsets[sequences], lengths)
        kinds = None if self.kinds is None else self.kinds[tokens]
        part = Batch(pad(self.scores[tokens]), offsets_of(lengths), prepare(self.transitions.matrices), kinds)
        own_weights = None if weights is None else weights[sequences]
        own_marginals = None if marginals is None else np.empty_like(part.emissions)
        own_counts = None if counts is None else part.no_counts()
        log_z = part.forward_backward(own_weights, own_marginals, own_counts)
        if marginals is not None and own_marginals is not None:
            marginals[tokens] = pad(own_marginals[:, :n_labels], marginals.dtype)
        if counts is not None and own_counts is not None:
            counts[..., :n_labels] += own_counts[..., :n_labels]
        return log_z

    def path_scores(self, labels: Ints) -> Floats:
        """Each sequence's score for the given label at each token."""
        terms = self.emissions[np.arange(len(labels)), labels].astype(np.float64)
        steps = followers(self.offsets)
        kinds = 0 if self.kinds is None else self.kinds[steps]
        terms[steps] += self.transitions.matrices[kinds, labels[steps - 1], labels[steps]]
        return np.bincount(owners(self.offsets), terms, len(self.offsets) - 1).astype(np.float64)
