"""An HMM from given parameters, and the CRF that equals an HMM."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crfcore._arrays import Floats
from crfcore.features.inputs import Tokens
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.conventions import OPEN, Conventions
from crfcore.models.crf.layout import Layout, Pairs
from crfcore.models.crf.model import CRFModel
from crfcore.models.hmm.categorical import Categorical
from crfcore.models.hmm.chain import Chain
from crfcore.models.hmm.columns import CategoricalColumns
from crfcore.models.hmm.covariances import Shape, as_matrices, check_covariances, check_type
from crfcore.models.hmm.distributions import check_distributions
from crfcore.models.hmm.emissions import Emissions
from crfcore.models.hmm.gaussian import Gaussians, check_means
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.poisson import Poisson, check_rates
from crfcore.models.hmm.symbols import Symbol, alphabet_of
from crfcore.models.labels import Label, LabelEncoder
from crfcore.text import Tokenizer

# The place before the first token reads as _B-1. A token may be that text, but no token has that shape.
TEMPLATE = "U00:%x[0,0]\nU01:%shape[-1,0]\nB\n"
FIRST_TOKEN = "U01:_B-1"


def given_model(
    startprob: ArrayLike, transmat: ArrayLike, emissions: Emissions, labels: Iterable[Label] | None
) -> HMMModel:
    """Labels count from 0 unless given."""
    start = _distributions(startprob, "startprob", 1)
    transitions = _distributions(transmat, "transmat", 2)
    n_states = len(start)
    if transitions.shape != (n_states, n_states) or emissions.n_states != n_states:
        raise ValueError(
            f"startprob has {n_states} states, so transmat must have the shape ({n_states}, {n_states}) and "
            f"the emissions {n_states} rows; they have {transitions.shape} and {emissions.n_states}"
        )
    encoder = LabelEncoder()
    targets = encoder.targets([_in_order(labels, "labels", n_states)], "labels")
    if not np.array_equal(targets.ids, np.arange(n_states)):
        raise ValueError(f"labels must be {n_states} different strings or integers, one for each state")
    model = HMMModel(encoder.labels, Chain.of(start, transitions), emissions)
    if isinstance(model.input, Tokens) and not model.input.n_columns:
        return model.following(Conventions(tokenizer=Tokenizer.plain(model.input.name)), None)
    return model


def given_symbols(emissionprob: Any, symbols: Iterable[Any] | None) -> Categorical | CategoricalColumns:
    """One matrix of probabilities, or a list of them with a list of symbols for each."""
    if _depth(emissionprob) < 3:
        return _given_column(emissionprob, symbols)
    alphabets = [None] * len(emissionprob) if symbols is None else list(symbols)
    if len(alphabets) != len(emissionprob):
        raise ValueError(
            f"symbols must have a list for each of the {len(emissionprob)} matrices of emissionprob"
        )
    columns = list(map(_given_column, emissionprob, alphabets))
    if len({column.n_states for column in columns}) > 1:
        raise ValueError("each matrix of emissionprob must have a row for each state")
    return CategoricalColumns(columns)


def _depth(nested: Any) -> int:
    is_nested = isinstance(nested, list | tuple) or (isinstance(nested, np.ndarray) and nested.ndim)
    return 1 + _depth(nested[0]) if is_nested and len(nested) else 0


def _given_column(emissionprob: ArrayLike, given: Iterable[Symbol] | None) -> Categorical:
    """Symbols count from 0 unless given. A last symbol of None stands for all other symbols."""
    table = _distributions(emissionprob, "emissionprob", 2)
    symbols = _in_order(given, "symbols", table.shape[1])
    if len(symbols) != table.shape[1]:
        raise ValueError(f"there are {len(symbols)} symbols for {table.shape[1]} columns of emissionprob")
    if symbols[-1] is None:
        symbols.pop()
    else:
        table = np.hstack([table, np.zeros((len(table), 1))])
    return Categorical(alphabet_of(symbols), table)


def given_gaussians(
    means: ArrayLike, covars: ArrayLike, weights: ArrayLike | None, covariance_type: str | None
) -> Gaussians:
    """In hmmlearn's shapes. With no type, it is "full" if each component has a matrix, and else "diag"."""
    centres = check_means(_numbers(means, "means", 2 if weights is None else 3), "means")
    shares = np.ones((len(centres), 1)) if weights is None else _distributions(weights, "weights", 2)
    if weights is not None and shares.shape != centres.shape[:2]:
        raise ValueError(f"weights must have the shape {centres.shape[:2]}, as means has {centres.shape}")
    spreads = _numbers(covars, "covars", None)
    one_each = (*centres.shape, centres.shape[-1])
    if covariance_type is None:
        covariance_type = "full" if spreads.shape == one_each else "diag"
    shape = Shape(check_type(covariance_type), len(shares), shares.shape[1], centres.shape[-1])
    if spreads.shape == one_each:  # as `covars_` has them
        matrices = spreads.reshape(*shape[1:], -1)
        spreads = shape.contract(matrices if shape.has_matrices else matrices.diagonal(0, 2, 3))
        if not np.allclose(as_matrices(shape.expand(spreads)), matrices, atol=0, equal_nan=True):
            raise ValueError(f"covars are not of the type {covariance_type!r}")
    if spreads.squeeze().shape != tuple(n for n in shape.compact if n > 1):
        raise ValueError(
            f"{covariance_type!r} covars must have the shape {shape.compact}, not {spreads.shape}"
        )
    covariances = check_covariances(shape.expand(spreads), "covars")
    return Gaussians(covariance_type, shares, centres.reshape(shape[1:]), covariances)


def given_rates(lambdas: ArrayLike) -> Poisson:
    return Poisson(check_rates(_numbers(lambdas, "lambdas", 2), "lambdas"))


def _in_order(given: Iterable[Any] | None, name: str, n: int) -> list[Any]:
    if isinstance(given, Mapping | set | frozenset):
        raise ValueError(
            f"{name} must be a list in the order of the probabilities, not a {type(given).__name__}"
        )
    return list(range(n) if given is None else given)


def _numbers(values: ArrayLike, name: str, ndim: int | None) -> Floats:
    try:
        table = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if ndim is not None and (table.ndim != ndim or not table.size):
        raise ValueError(f"{name} must be a {ndim}-dimensional array, but has the shape {table.shape}")
    return table


def _distributions(values: ArrayLike, name: str, ndim: int) -> Floats:
    table = _numbers(values, name, ndim)
    sums = check_distributions(table, name).sum(axis=-1, keepdims=True)
    return table / np.where(np.abs(sums - 1) < 1e-12, 1, sums)  # what is already exact stays as given


def to_crf(hmm: HMMModel) -> CRFModel:
    """The CRF whose weights are the HMM's log-probabilities. It has no weights for unseen symbols."""
    emissions = hmm.emissions
    if not isinstance(emissions, Categorical):
        raise ValueError("to_crf needs an HMM whose token is one symbol")
    names = [*(f"U00:{symbol}" for symbol in emissions.alphabet.symbols), FIRST_TOKEN]
    table = StringTable()
    table.ids(names, add=True)
    n_labels = len(hmm.labels)
    state = Pairs.from_keys(np.arange(len(names) * n_labels), len(names), n_labels)
    edge = Pairs.from_keys(np.arange(0), len(names), n_labels**2)
    layout = Layout(n_labels, state, edge, np.arange(n_labels**2))
    weights = np.concatenate([emissions.logs[:, :-1].T.ravel(), hmm.chain.logs[-1], hmm.transitions.ravel()])
    input = hmm.input if isinstance(hmm.input, Tokens) else Tokens()  # integers read as their digits
    extractor = TemplateExtractor(input, table, Template(TEMPLATE))
    model = CRFModel(hmm.labels, extractor, layout, weights)
    return model.following(hmm.conventions, hmm.scheme or OPEN).pruned()
