"""The HMM estimator."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from crfcore._arrays import Floats
from crfcore.estimators.base import SequenceLabeller
from crfcore.estimators.crf import CRF
from crfcore.features.sequences import length_of
from crfcore.features.template import Template
from crfcore.io.phrases import PhraseSource
from crfcore.models.checks import Seed, check_weight_count, generator, sequence_weights
from crfcore.models.hmm import conversion, data
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.columns import CategoricalColumns
from crfcore.models.hmm.covariances import as_matrices
from crfcore.models.hmm.distributions import read_only
from crfcore.models.hmm.emissions import Emissions
from crfcore.models.hmm.gaussian import Gaussians
from crfcore.models.hmm.model import HMMModel, check_not_one_sequence
from crfcore.models.hmm.poisson import Poisson
from crfcore.models.hmm.recipe import HMMRecipe
from crfcore.models.hmm.symbols import Symbol
from crfcore.models.hmm.training import train
from crfcore.models.labelled import Sequences
from crfcore.models.labels import Label
from crfcore.models.log import Entry, TrainingLog
from crfcore.models.passes import Callback, EachPass

T = TypeVar("T")
E = TypeVar("E", bound=Emissions)


class HMM(SequenceLabeller[HMMModel]):
    """A hidden Markov model whose tokens are symbols, real numbers or counts, or rows of them.

    With labels it learns by counting. Without them, or with only some, it learns by Baum-Welch.
    Symbols are strings or 64-bit integers, and columns of them are independent.

    Parameters
    ----------
    n_states : int
        Needed where there are no labels. States that no label names are numbered from 0.
    emissions : {"categorical", "gaussian", "poisson"}
        None takes Gaussian where X holds floats, and categorical otherwise. NaN is a missing value.
    covariance_type : {"spherical", "diag", "tied", "full"}, default "diag"
        "tied" is one matrix for all the states, or with mixtures one for each state.
    n_mix : int, default 1
        Gaussians in each state's mixture.
    smoothing : float, default 1
        Scales the pseudo-counts, which also give unseen symbols their share. 0 is maximum likelihood.
    unlabelled_weight : float
        With partial labels, what a token with no single label counts for: 0 is counting from the labels, and
        1 is plain Baum-Welch. None chooses on held-out labels.
    max_iterations : int, default 500
        Passes of Baum-Welch from each start.
    tol : float, default 1e-6
        Baum-Welch has converged when a pass gains less than this for each token, and no more than the pass
        before. 0 runs every pass.
    n_init : int
        Random starts; the one that ends highest is kept. None is 1, or 4 for mixtures, which need more.
    warm_start : bool
        Start Baum-Welch from the present parameters, once. Those that are 0 stay 0.
    scheme : {"IO", "IOB1", "BIO", "BIOES", "BILOU", "BMES", "BIEO", "IOE", "IOE1", "none"}
        Predict only sequences that are well formed in it. None takes the one that the training labels follow.
    tokens : {"characters", "words", "whitespace"}
        How raw text is split. None learns that from the training tokens.
    phrases : mapping or path
        Texts that `tag` and `segment` always give back whole, with their types.
    n_jobs : int
        Threads. None uses every core that the process may; the model does not depend on it.
    random_state : int
        Seeds the starts, and `sample`.
    verbose : bool
        Print a line for each pass.

    Examples
    --------
    >>> hmm = HMM().fit([["the", "dog", "barked"], ["a", "cat", "purred"]], [["DET", "NOUN", "VERB"]] * 2)
    >>> hmm.predict_single(["the", "cow", "mooed"])
    ['DET', 'NOUN', 'VERB']
    >>> hmm.to_crf().predict_single(["a", "dog"])
    ['DET', 'NOUN']
    """

    def __init__(
        self,
        n_states: int | None = None,
        *,
        emissions: str | None = None,
        covariance_type: str = "diag",
        n_mix: int = 1,
        smoothing: float = 1.0,
        unlabelled_weight: float | None = None,
        max_iterations: int = 500,
        tol: float = 1e-6,
        n_init: int | None = None,
        warm_start: bool = False,
        scheme: str | None = None,
        tokens: str | None = None,
        phrases: PhraseSource | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.n_states = n_states
        self.emissions = emissions
        self.covariance_type = covariance_type
        self.n_mix = n_mix
        self.smoothing = smoothing
        self.unlabelled_weight = unlabelled_weight
        self.max_iterations = max_iterations
        self.tol = tol
        self.n_init = n_init
        self.warm_start = warm_start
        self.scheme = scheme
        self.tokens = tokens
        self.phrases = phrases
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_parameters(
        cls,
        startprob: ArrayLike,
        transmat: ArrayLike,
        emissionprob: ArrayLike | list[ArrayLike] | None = None,
        *,
        symbols: Iterable[Symbol] | None = None,
        means: ArrayLike | None = None,
        covars: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        lambdas: ArrayLike | None = None,
        labels: Iterable[Label] | None = None,
        **params: Any,
    ) -> Self:
        """The HMM with these parameters, in the shapes of the attributes of the same names.

        It takes `emissionprob`, or `lambdas`, or `means` and `covars` (and `weights` for mixtures). `symbols`
        and `labels` count from 0 unless they are given. `params` are the estimator's. Here they default to
        `warm_start=True, smoothing=0, unlabelled_weight=1`, so that `fit` runs plain Baum-Welch from here.
        """
        usual: dict[str, Any] = {"warm_start": True, "smoothing": 0.0, "unlabelled_weight": 1.0}
        emissions: Emissions
        match emissionprob, symbols, means, covars, weights, lambdas:
            case _, _, None, None, None, None if emissionprob is not None:
                emissions = conversion.given_symbols(emissionprob, symbols)
            case None, None, None, None, None, _ if lambdas is not None:
                emissions = conversion.given_rates(lambdas)
            case None, None, _, _, _, None if means is not None and covars is not None:
                emissions = conversion.given_gaussians(means, covars, weights, params.get("covariance_type"))
                usual |= {"covariance_type": emissions.shape.covariance_type, "n_mix": emissions.shape.n_mix}
            case _:
                raise ValueError("give emissionprob, or lambdas, or means and covars, and only one of these")
        model = conversion.given_model(startprob, transmat, emissions, labels)
        hmm = cls(**{"n_states": len(model.labels), "emissions": emissions.kind, **usual, **params})
        return hmm._adopt(model.with_scheme(hmm.scheme), TrainingLog())

    def fit(
        self,
        X: Sequences,
        y: Sequences | None = None,
        *,
        sample_weight: Iterable[float] | None = None,
        callback: Callback | None = None,
    ) -> Self:
        """Train on sequences X and, if given, their labels y. If it fails, the previous model stays.

        In y, None leaves a token unlabelled and a set narrows it to those labels. `callback` is called with
        the log entry of each pass of Baum-Welch.

        A `sample_weight` of 2 counts a sequence twice.
        """
        recipe = HMMRecipe(**{field.name: getattr(self, field.name) for field in fields(HMMRecipe)})
        previous = self._model if self.warm_start else None
        numeric = self.emissions in ("gaussian", "poisson")
        check_not_one_sequence(X, None if previous is None else previous.input, numeric=numeric)
        known = None if previous is None else (previous.labels, previous.input)
        found = data.read(X, y, sample_weight, self.n_states, known, self.tokens)
        observers = [EachPass(_print_pass if self.verbose else None), EachPass(callback)]
        self._adopt(*train(found, recipe, previous, observers))
        if not self.converged_ and self.tol > 0:
            warnings.warn(
                f"Baum-Welch has not converged after {self.n_iter_} iterations; raise max_iterations or tol",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def log_likelihood(self, X: Sequences) -> Floats:
        """log P(x) for each sequence; -inf where the model cannot emit it."""
        return self._fitted().log_likelihood(X, n_jobs=self.n_jobs)

    def score(
        self, X: Sequences, y: Sequences | None = None, sample_weight: Iterable[float] | None = None
    ) -> float:
        """Token accuracy; without y, the total log-likelihood. `sample_weight` goes with the sequences."""
        if y is not None:
            return super().score(X, y, sample_weight)
        scores, weights = self.log_likelihood(X), sequence_weights(sample_weight)
        if weights is None:
            return float(scores.sum())
        check_weight_count(weights, len(scores))
        return float((weights * np.where(weights > 0, scores, 0)).sum())

    def aic(self, X: Sequences) -> float:
        """Akaike's information criterion: 2 (free parameters) - 2 log P(X). Lower is better."""
        return 2 * self._fitted().n_parameters - 2 * self.score(X)

    def bic(self, X: Sequences) -> float:
        """The Bayesian information criterion: (free parameters) log(tokens) - 2 log P(X). Lower is better."""
        sequences = list(X) if iter(X) is X else X
        log_likelihood = self.score(sequences)
        n_tokens = max(1, sum(map(length_of, sequences)))
        return self._fitted().n_parameters * float(np.log(n_tokens)) - 2 * log_likelihood

    def sample(self, lengths: int | Iterable[int], random_state: Seed = None) -> tuple[list[Any], list[Any]]:
        """Draw (X, y) with a sequence for each length; for one integer, one sequence and its labels.

        Only known symbols are drawn; numbers come as an array with a row for each token.
        `random_state` defaults to the estimator's.
        """
        model = self._fitted()
        sizes = np.array(list(lengths) if isinstance(lengths, Iterable) else [lengths])
        if sizes.ndim != 1 or (len(sizes) and (sizes.dtype.kind not in "iu" or sizes.min() < 0)):
            raise ValueError(
                f"lengths must be an integer of at least 0, or a list of them, not {lengths!r:.60}"
            )
        random = generator(self.random_state if random_state is None else random_state)
        X, y = model.sample(sizes.astype(np.int64), random)
        return (X, y) if isinstance(lengths, Iterable) else (X[0], y[0])

    def to_crf(self, **params: Any) -> CRF:
        """The CRF whose weights are this model's log-probabilities. On known symbols the two tag alike.

        `params` are the CRF's. `warm_start` is on, so `fit` trains it further if no probability is 0.
        It needs one symbol a token. Its attributes are such as "U00:dog", and "U01:_B-1" for the start.
        """
        model = conversion.to_crf(self._fitted())
        shared = {"scheme": self.scheme, "n_jobs": self.n_jobs, "warm_start": True}
        return CRF(template=Template(conversion.TEMPLATE), **{**shared, **params})._adopt(
            model, TrainingLog()
        )

    @property
    def startprob_(self) -> Floats | None:
        """P(first state), in the order of `classes_`. Like the other probabilities, it is read-only."""
        return None if self._model is None else self._model.chain.start

    @property
    def transmat_(self) -> Floats | None:
        """P(next state | state), by (state, next state)."""
        return None if self._model is None else self._model.chain.transitions

    @property
    def emissionprob_(self) -> Floats | list[Floats] | None:
        """P(symbol | state), by (state, symbol) in the order of `symbols_`; for several columns, a list.

        Like the attributes of the other kinds of emission, it is None for a model of another kind.
        """
        return self._by_column(
            lambda column: column.probabilities[:, : None if column.expects_unseen else -1]
        )

    @property
    def symbols_(self) -> list[Symbol] | None:
        """The known symbols. Where smoothing gives the unseen ones a share, a last None stands for them."""
        return self._by_column(lambda column: column.alphabet.symbols + [None] * column.expects_unseen)

    def _by_column(self, attribute: Callable[[Categorical], T]) -> T | list[T] | None:
        several = self._emissions(CategoricalColumns)
        if several is not None and len(several.columns) > 1:
            return list(map(attribute, several.columns))
        one = self._emissions(Categorical) if several is None else several.columns[0]
        return None if one is None else attribute(one)

    def _emissions(self, kind: type[E]) -> E | None:
        emissions = None if self._model is None else self._model.emissions
        return emissions if isinstance(emissions, kind) else None

    @property
    def means_(self) -> Floats | None:
        """By (state, column), or for mixtures by (state, component, column)."""
        found = self._emissions(Gaussians)
        if found is None:
            return None
        return found.means if found.shape.n_mix > 1 else found.means[:, 0]

    @property
    def covars_(self) -> Floats | None:
        """A matrix for each state. Mixtures have the shape of their `covariance_type`, as in hmmlearn."""
        found = self._emissions(Gaussians)
        if found is None:
            return None
        if found.shape.n_mix > 1:
            return found.shape.contract(found.covariances)
        return read_only(as_matrices(found.covariances)[:, 0])

    @property
    def weights_(self) -> Floats | None:
        """P(component | state), by (state, component), for mixtures."""
        found = self._emissions(Gaussians)
        return None if found is None or found.shape.n_mix == 1 else found.weights

    @property
    def lambdas_(self) -> Floats | None:
        """The Poisson rates, by (state, column)."""
        found = self._emissions(Poisson)
        return None if found is None else found.rates

    @property
    def unlabelled_weight_(self) -> float | None:
        """The weight that the tokens with no single label were given; None if there were none."""
        return None if self._log is None else self._log.unlabelled_weight

    @property
    def history_(self) -> list[float] | None:
        """Baum-Welch's objective at the start of each pass: the log-likelihood, less smoothing's penalty."""
        return None if self._log is None else [-loss for loss in self._log.losses]

    @property
    def converged_(self) -> bool | None:
        """False where Baum-Welch stopped at `max_iterations`. Counting is exact, so it gives True."""
        reason = None if self._log is None else self._log.stop_reason
        return None if reason is None else reason != "max_iterations"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def _print_pass(entry: Entry) -> None:
    print(f"Start {entry['start']} Iter {entry['num']:<4} objective={-entry['loss']:.4f}", flush=True)
