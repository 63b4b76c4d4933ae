"""What hmmlearn's classes share: settable attributes, X with `lengths`, priors and the monitor."""

import logging
import sys
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from crfcore._arrays import Floats, Ints, locate, offsets_of
from crfcore._threads import Pool
from crfcore.lattice.batch import Batch
from crfcore.models.checks import generator
from crfcore.models.hmm.chain import Chain
from crfcore.models.hmm.data import HMMData, no_targets
from crfcore.models.hmm.distributions import check_distributions, normalised
from crfcore.models.hmm.emissions import Emissions
from crfcore.models.hmm.expectation import EStep, shard_ranges
from crfcore.models.hmm.loops import lift_rows
from crfcore.models.limits import check_lengths

T = TypeVar("T")
RandomState = int | np.random.RandomState | None

DECODER_ALGORITHMS = frozenset({"viterbi", "map"})
UNDERFLOW = np.log(np.finfo(np.float64).smallest_subnormal)

logger = logging.getLogger(__name__)


class ConvergenceMonitor:
    """Keeps each pass's log-likelihood in `history`. A subclass may redefine `converged`."""

    _template = "{iter:>10d} {log_prob:>16.8f} {delta:>+16.8f}"

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def __repr__(self) -> str:
        values = vars(self) | {"history": list(self.history)}
        lines = "".join(f"    {name}={values[name]},\n" for name in sorted(values))
        return f"{type(self).__name__}(\n{lines})"

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    def report(self, log_prob: float) -> None:
        gain = log_prob - self.history[-1] if self.history else np.nan
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(self._template.format(iter=self.iter, log_prob=log_prob, delta=gain), file=sys.stderr)
        if gain < -1.5e-8 - 1e-13 * abs(log_prob):
            logger.warning(
                "Model is not converging: pass %d lowered the log-likelihood by %g", self.iter, -gain
            )

    @property
    def converged(self) -> bool:
        """True also when the passes have run out."""
        has_settled = len(self.history) > 1 and self.history[-1] - self.history[-2] < self.tol
        return has_settled or self.iter == self.n_iter


class Scored(NamedTuple):
    """Some sequences, the first of which has the number `first`. `shift` is missing from their scores."""

    batch: Batch
    shift: float
    first: int


class BaseHMM(BaseEstimator):
    """The attributes are the model: each call reads them anew, so they may be set or changed in place."""

    n_components: int
    startprob_prior: ArrayLike
    transmat_prior: ArrayLike
    algorithm: str
    random_state: RandomState
    n_iter: int
    tol: float
    verbose: bool
    params: str
    init_params: str
    implementation: str
    n_features: Any
    startprob_: Floats
    transmat_: Floats

    def _set_up(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])
        self.monitor_ = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)

    # What each class says of its emissions.

    def _emissions(self) -> Emissions:
        """From the attributes, which it checks."""
        raise NotImplementedError

    def _init_emissions(self, X: np.ndarray) -> None:
        raise NotImplementedError

    def _maximise(self, emissions: Any, statistics: Floats) -> None:
        raise NotImplementedError

    def _emission_scalars(self) -> dict[str, int]:
        """The number of free values, by the letters of `params`."""
        raise NotImplementedError

    def _tokens(self, X: np.ndarray, offsets: Ints) -> np.ndarray:
        raise NotImplementedError

    def _check_and_set_n_features(self, X: np.ndarray) -> None:
        expected = getattr(self, "n_features", X.shape[1])
        if X.shape[1] != expected:
            raise ValueError(f"Unexpected number of dimensions: X has {X.shape[1]} columns, not {expected}")
        self.n_features = expected

    # Training.

    def fit(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Self:
        """Give the attributes in `init_params` a start, and run Baum-Welch on those in `params`."""
        X, offsets = _read(X, lengths, self.n_components)
        self._check_and_set_n_features(X)
        tokens = self._tokens(X, offsets)
        self._init(X)
        chain, emissions = self._check()
        if self.implementation == "scaling" and self.n_iter:
            _check_no_underflow(emissions, tokens, offsets)
        data = HMMData([], offsets, list(range(self.n_components)), no_targets(len(tokens)), None)
        self.monitor_._reset()
        with Pool(None) as pool, np.errstate(under="ignore"):
            expectation = EStep(tokens, data, pool)
            for number in range(self.n_iter):
                if number:
                    chain, emissions = Chain.of(self.startprob_, self.transmat_), self._emissions()
                log_likelihood, steps, statistics = expectation(chain, emissions)
                if "s" in self.params:
                    self.startprob_ = most_probable(steps[-1], self.startprob_prior, chain.start)
                if "t" in self.params:
                    self.transmat_ = most_probable(steps[:-1], self.transmat_prior, chain.transitions)
                self._maximise(emissions, statistics)
                self.monitor_.report(log_likelihood)
                if self.monitor_.converged:
                    break
        return self

    def _init(self, X: np.ndarray, lengths: object = None) -> None:
        self._check_and_set_n_features(X)
        random = check_random_state(self.random_state)
        concentrations = np.full(self.n_components, 1 / self.n_components)
        if self._needs_init("s", "startprob_"):
            self.startprob_ = random.dirichlet(concentrations)
        if self._needs_init("t", "transmat_"):
            self.transmat_ = random.dirichlet(concentrations, self.n_components)
        n_free = sum(n for letter, n in self._get_n_fit_scalars_per_param().items() if letter in self.params)
        if n_free > X.size:
            logger.warning(
                "%d free parameters from %d values will give a degenerate solution", n_free, X.size
            )
        self._init_emissions(X)

    def _needs_init(self, letter: str, name: str) -> bool:
        is_set = hasattr(self, name)
        if is_set and letter in self.init_params:
            logger.warning("%s is set, but will be overwritten, since init_params has %r", name, letter)
        return letter in self.init_params or not is_set

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        n = self.n_components
        return {"s": n - 1, "t": n * (n - 1), **self._emission_scalars()}

    def _check(self) -> tuple[Chain, Emissions]:
        if self.implementation not in ("log", "scaling"):
            raise ValueError(f"implementation must be 'log' or 'scaling', not {self.implementation!r}")
        n = self.n_components
        self.startprob_ = check_distributions(self._array("startprob_", n), "startprob_")
        self.transmat_ = check_distributions(self._array("transmat_", n, n), "transmat_")
        return Chain.of(self.startprob_, self.transmat_), self._emissions()

    def _array(self, name: str, *shape: int | None) -> Floats:
        """An attribute, if it has this shape, in which None is any size."""
        array = np.asarray(getattr(self, name), np.float64)
        if array.ndim != len(shape) or any(
            n not in (None, size) for n, size in zip(shape, array.shape, strict=True)
        ):
            raise ValueError(
                f"{name} must have shape {shape}, not {array.shape}".replace("None", "n_features")
            )
        return array

    # Prediction.

    def _map(self, function: Callable[[Scored], T], X: ArrayLike, lengths: ArrayLike | None) -> list[T]:
        check_is_fitted(self, "startprob_")
        chain, emissions = self._check()
        X, offsets = _read(X, lengths, self.n_components)
        self._check_and_set_n_features(X)
        tokens = self._tokens(X, offsets)

        def work(part: tuple[int, int]) -> T:
            bounds = offsets[part[0] : part[1] + 1]
            scores = emissions.score(tokens[bounds[0] : bounds[-1]])
            shift = lift_rows(scores, self.n_components)
            return function(Scored(chain.batch(scores, bounds - bounds[0]), shift, part[0]))

        with Pool(None) as pool:
            return pool.map(work, shard_ranges(offsets, self.n_components))

    def _compute_log_likelihood(self, X: ArrayLike) -> Floats:
        emissions = self._emissions()
        X, offsets = _read(X, None, self.n_components)
        self._check_and_set_n_features(X)
        return emissions.score(self._tokens(X, offsets))[:, : self.n_components]

    def score(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The log-likelihood of all the sequences."""
        return float(sum(self._map(lambda part: part.batch.log_partition().sum() + part.shift, X, lengths)))

    def score_samples(self, X: ArrayLike, lengths: ArrayLike | None = None) -> tuple[float, Floats]:
        """The log-likelihood, and each state's probability at each token."""
        totals, marginals = zip(*self._map(_posteriors, X, lengths), strict=True)
        return sum(totals), np.concatenate(marginals)

    def decode(
        self, X: ArrayLike, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, Ints]:
        """The best path's log-probability and the path; for "map", the sum of the best states' marginals."""
        algorithm = algorithm or self.algorithm
        if algorithm not in DECODER_ALGORITHMS:
            raise ValueError(f"Unknown decoder {algorithm!r}")
        if algorithm == "map":
            marginals = self.predict_proba(X, lengths)
            return float(marginals.max(axis=1).sum()), marginals.argmax(axis=1)
        totals, paths = zip(*self._map(_best_path, X, lengths), strict=True)
        return sum(totals), np.concatenate(paths, dtype=np.int64)

    def predict(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Ints:
        """The states that `decode` gives."""
        return self.decode(X, lengths)[1]

    def predict_proba(self, X: ArrayLike, lengths: ArrayLike | None = None) -> Floats:
        """Each state's probability at each token."""
        return self.score_samples(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None, currstate: int | None = None
    ) -> tuple[np.ndarray, Ints]:
        """One sequence and its states, of which the first is `currstate` if that is given."""
        check_is_fitted(self, "startprob_")
        chain, emissions = self._check()
        if currstate is not None:
            chain = Chain.of(np.eye(self.n_components)[currstate], chain.transitions)
        random = generator(check_random_state(self.random_state if random_state is None else random_state))
        size = max(1, n_samples)
        states = chain.sample(offsets_of([size]), random.random(size))
        tokens = emissions.sample(states, random.random(size), random).reshape(size, -1)
        return tokens.astype(np.result_type(tokens, np.int64), copy=False), states.astype(np.int64)

    def aic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * sum(self._get_n_fit_scalars_per_param().values()) - 2 * self.score(X, lengths)

    def bic(self, X: ArrayLike, lengths: ArrayLike | None = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        n_free = sum(self._get_n_fit_scalars_per_param().values())
        return n_free * np.log(np.shape(X)[0]) - 2 * self.score(X, lengths)

    def get_stationary_distribution(self) -> Floats:
        """The share of time that the chain spends in each state, in the long run."""
        check_is_fitted(self, "transmat_")
        values, vectors = np.linalg.eig(np.transpose(self.transmat_))
        vector = vectors[:, values.real.argmax()].real
        return vector / vector.sum()


def most_probable(counts: Floats, prior: ArrayLike, before: Floats) -> Floats:
    """The mode under a Dirichlet prior. What was 0 stays 0, and a row with no counts stays as it was."""
    return normalised(np.maximum(counts + (np.asarray(prior) - 1), 0) * (before > 0), before)


def _read(X: ArrayLike, lengths: ArrayLike | None, n_states: int) -> tuple[np.ndarray, Ints]:
    matrix = check_array(X, ensure_all_finite=False)
    sizes = np.atleast_1d([len(matrix)] if lengths is None else lengths)
    if sizes.ndim > 1 or sizes.dtype.kind not in "iu" or sizes.sum() != len(matrix) or sizes.min() < 0:
        raise ValueError(f"lengths array {lengths!r:.60} doesn't sum to {len(matrix)} samples")
    offsets = offsets_of(sizes.astype(np.int64))
    check_lengths(offsets, n_states)
    return matrix, offsets


def _best_path(part: Scored) -> tuple[float, Ints]:
    path, scores = part.batch.viterbi()
    return float(scores.sum() + part.shift), path


def _posteriors(part: Scored) -> tuple[float, Floats]:
    log_z, marginals, _ = part.batch.posteriors()
    if log_z.min() == -np.inf:
        raise ValueError(f"sequence {part.first + log_z.argmin()} has probability 0 under the model")
    return float(log_z.sum() + part.shift), marginals


def _check_no_underflow(emissions: Emissions, tokens: np.ndarray, offsets: Ints) -> None:
    """hmmlearn's scaling refuses a start under which a token's density is 0 in float64 in every state."""
    for first, last in shard_ranges(offsets, emissions.n_states):
        scores = emissions.score(tokens[offsets[first] : offsets[last]])
        if scores.min() < UNDERFLOW:
            lost = (scores[:, : emissions.n_states] < UNDERFLOW).all(axis=1)
            if lost.any():
                place = locate(offsets, offsets[first] + lost.argmax())
                raise ValueError(f"{place}: every state's density underflows; use implementation='log'")
