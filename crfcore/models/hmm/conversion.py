"""An HMM from given probabilities, and the CRF that equals an HMM."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crfcore._arrays import Floats
from crfcore.features.inputs import Tokens
from crfcore.features.strings import StringTable
from crfcore.features.template import Template
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.models.conventions import OPEN, Conventions
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.parameters import Layout, Pairs
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.symbols import Symbol, alphabet_of
from crfcore.models.hmm.tables import Tables, check_distributions
from crfcore.models.hmm.unseen import Unseen
from crfcore.models.labels import Label, LabelEncoder
from crfcore.text import Tokenizer

# The place before the first token reads as _B-1. A token may be that text, but no token has that shape.
TEMPLATE = "U00:%x[0,0]\nU01:%shape[-1,0]\nB\n"
FIRST_TOKEN = "U01:_B-1"


def from_parameters(
    startprob: Any,
    transmat: Any,
    emissionprob: Any,
    symbols: Iterable[Symbol] | None,
    labels: Iterable[Label] | None,
) -> HMMModel:
    """Symbols and labels count from 0 unless given. A last symbol of None stands for all other symbols."""
    start = _distributions(startprob, "startprob", 1)
    transitions = _distributions(transmat, "transmat", 2)
    emissions = _distributions(emissionprob, "emissionprob", 2)
    n_states = len(start)
    if transitions.shape != (n_states, n_states) or len(emissions) != n_states:
        raise ValueError(
            f"startprob has {n_states} states, so transmat must have the shape ({n_states}, {n_states}) and "
            f"emissionprob ({n_states}, symbols); they have {transitions.shape} and {emissions.shape}"
        )
    symbols = _in_order(symbols, "symbols", emissions.shape[1])
    if len(symbols) != emissions.shape[1]:
        raise ValueError(f"there are {len(symbols)} symbols for {emissions.shape[1]} columns of emissionprob")
    if symbols[-1] is None:
        symbols.pop()
    else:
        emissions = np.hstack([emissions, np.zeros((n_states, 1))])
    encoder = LabelEncoder()
    targets = encoder.targets([_in_order(labels, "labels", n_states)], "labels")
    if not np.array_equal(targets.ids, np.arange(n_states)):
        raise ValueError(f"labels must be {n_states} different strings or integers, one for each state")
    tables = Tables(start, transitions, emissions)
    model = HMMModel(encoder.labels, alphabet_of(symbols), tables, Unseen.formless(n_states))
    if isinstance(model.input, Tokens):
        return model.following(Conventions(tokenizer=Tokenizer.plain(model.input.name)), None)
    return model


def _in_order(given: Iterable[Any] | None, name: str, n: int) -> list[Any]:
    if isinstance(given, Mapping | set | frozenset):
        raise ValueError(
            f"{name} must be a list in the order of the probabilities, not a {type(given).__name__}"
        )
    return list(range(n) if given is None else given)


def _distributions(values: Any, name: str, ndim: int) -> Floats:
    try:
        table = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if table.ndim != ndim or not table.size:
        raise ValueError(f"{name} must be a {ndim}-dimensional array, but has the shape {table.shape}")
    sums = check_distributions(table, name).sum(axis=-1, keepdims=True)
    return table / np.where(np.abs(sums - 1) < 1e-12, 1, sums)  # what is already exact stays as given


def to_crf(hmm: HMMModel) -> CRFModel:
    """The CRF whose weights are the HMM's log-probabilities. It has no weights for unseen symbols."""
    names = [*(f"U00:{symbol}" for symbol in hmm.alphabet.symbols), FIRST_TOKEN]
    table = StringTable()
    table.ids(names, add=True)
    n_labels, logs = len(hmm.labels), hmm.tables.logs()
    state = Pairs.from_keys(np.arange(len(names) * n_labels), len(names), n_labels)
    edge = Pairs.from_keys(np.arange(0), len(names), n_labels**2)
    layout = Layout(n_labels, state, edge, np.arange(n_labels**2))
    weights = np.concatenate([logs.emissions[:, :-1].T.ravel(), logs.start, logs.transitions.ravel()])
    input = hmm.input if isinstance(hmm.input, Tokens) else Tokens()  # integers read as their digits
    extractor = TemplateExtractor(input, table, Template(TEMPLATE))
    return (
        CRFModel(hmm.labels, extractor, layout, weights)
        .following(hmm.conventions, hmm.scheme or OPEN)
        .pruned()
    )
