"""Making and fitting each kind of estimator, for ``train`` and ``compare``."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from ast import literal_eval
from typing import Any

import crfcore
from crfcore import analysis
from crfcore.analysis.uncertainty import FEWEST_SEQUENCES
from crfcore.cli import arguments
from crfcore.cli.console import counted, say, show
from crfcore.cli.data import read_labelled
from crfcore.features.number_extractor import Measurements
from crfcore.io.corpus import Corpus, input_of, tokens_of
from crfcore.io.text import name_of
from crfcore.models.log import Entry
from crfcore.models.registry import KINDS
from crfcore.schemes import detect

MODELS = ("hmm", "crf", "bilstm", "bilstm-crf")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--dev", metavar="DATA", help="development data, in the layout of the training data")
    add("--seed", type=int, default=0, metavar="N", help="for shuffling and initial weights (default: 0)")
    arguments.add_jobs(parser)


def add_settings(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--set", type=setting, action="append", default=[], metavar="NAME=VALUE", help=help)


def setting(text: str) -> tuple[str, Any]:
    """``NAME=VALUE``, where the value is a Python literal or else a string."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not name or not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        parsed = literal_eval(value.capitalize() if value.lower() in ("true", "false", "none") else value)
    except (ValueError, SyntaxError):
        parsed = value
    return name.replace("-", "_"), parsed


def read_training(path: str, args: Namespace, *, labels_optional: bool = False) -> Corpus:
    corpus = read_labelled(path, args, labels_optional=labels_optional)[1]
    n_tokens = sum(map(len, corpus.X))
    size = f"{counted(len(corpus.X), 'sequence')}, {counted(n_tokens, 'token')} ({input_of(corpus).name})"
    if not corpus.y:
        say(f"{size}, no labels")
        return corpus
    labels = {label for row in corpus.y for label in row}
    if len(labels) == 1:
        raise ValueError(
            f"{name_of(path)}: every label is {labels.pop()!r}, so there is nothing to learn; if the labels "
            "are in another column, choose it with --label-column"
        )
    if all(str(label).isdecimal() for label in labels):
        say(f"{name_of(path)}: the labels are numbers, so they mark no entities; --label-names can name them")
    say(f"{size}, {len(labels)} labels ({detect(corpus.y) or 'plain'})")
    return corpus


def for_model(name: str, corpus: Corpus) -> Corpus:
    """The CRF takes anything. The others take tokens, and the HMM also rows that are all numbers."""
    input = input_of(corpus)
    kind = input.name
    if isinstance(input, Measurements) and name != "crf":
        if name == "hmm" and len(input.numeric) == input.n_columns:
            return corpus
        if 0 in input.numeric:
            takes = "tokens, or only numbers" if name == "hmm" else "tokens, not numbers"
            raise ValueError(f"the model {name} takes {takes}; see --token-column and --feature-columns")
    if name == "crf" or kind in ("words", "characters"):
        return corpus
    if kind == "attributes":
        raise ValueError(f"the model {name} takes tokens; attributes are for the model crf")
    return Corpus(list(map(tokens_of, corpus.X)), corpus.y)


def make(name: str, corpus: Corpus, scheme: str | None, args: Namespace, settings: dict[str, Any]) -> Any:
    """An estimator with these settings."""
    estimator = getattr(crfcore, KINDS[name.partition("-")[0]].estimator)()
    if name == "bilstm":
        estimator.crf = False
    have = estimator.get_params(deep=False)
    for key in settings:
        if key not in have:
            raise ValueError(f"the model {name} has no parameter {key}; it has {', '.join(sorted(have))}")
    return estimator.set_params(
        **{"scheme": scheme, "n_jobs": args.jobs, "random_state": args.seed} | settings
    )


def fit(estimator: Any, corpus: Corpus, dev: Corpus | None, title: str) -> None:
    """Fit, with a progress bar on a terminal."""
    from tqdm import tqdm

    with tqdm(desc=title, unit=" passes", leave=False, file=sys.stderr, disable=None) as bar:

        def advance(entry: Entry) -> None:
            bar.total = entry.get("total") or getattr(estimator, "max_iterations", None)
            bar.set_postfix_str(f"loss {entry['loss']:.6g}", refresh=False)
            bar.update()

        estimator.fit(corpus.X, corpus.y or None, callback=advance, **_fit_arguments(estimator, corpus, dev))


def cross_validate(estimator: Any, corpus: Corpus, dev: Corpus | None, folds: int) -> None:
    result = analysis.cross_validate(
        estimator, corpus.X, corpus.y, folds, **_fit_arguments(estimator, corpus, dev)
    )
    score = "entity F1" if detect(corpus.y) else "token accuracy"
    interval = f" (95% interval {result.low:.4f} to {result.high:.4f})" * (len(corpus.X) >= FEWEST_SEQUENCES)
    show(
        f"{folds}-fold cross-validation: {score} {result.f1:.4f}{interval}; "
        f"by fold {', '.join(f'{f1:.4f}' for f1 in result.folds)}\n"
    )


def _fit_arguments(estimator: Any, corpus: Corpus, dev: Corpus | None) -> dict[str, object]:
    """``dev`` is passed on only where it decides when to stop."""
    extra: dict[str, object] = {}
    if dev is not None and getattr(estimator, "early_stopping", False) not in (False, 0):
        extra |= {"X_dev": dev.X, "y_dev": dev.y}
    if corpus.weights is not None:
        extra["sample_weight"] = corpus.weights
    return extra
