"""``crfcore compare``"""

import json
import tempfile
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from crfcore.cli import arguments, training
from crfcore.cli.console import say, show, table
from crfcore.cli.data import labels_of, read_for
from crfcore.cli.retagging import in_scheme
from crfcore.cli.scores import comparable, scores, summary
from crfcore.cli.streams import check_output
from crfcore.io.atomic import terminating_cleanly
from crfcore.io.corpus import Corpus, input_of
from crfcore.io.text import STANDARD_STREAM
from crfcore.predictor import Predictor
from crfcore.schemes import Grammar, detect
from crfcore.schemes.flat import LabelIds

COMPARED_SCHEMES = ("IO", "BIO", "BIOES")
_TIMED_SECONDS = 0.2

# The heading and format of each result.
_COLUMNS = {
    "model": ("model", "{}"),
    "scheme": ("scheme", "{}"),
    "labels": ("labels", "{}"),
    "precision": ("precision", "{:.4f}"),
    "recall": ("recall", "{:.4f}"),
    "f1": ("entity F1", "{:.4f}"),
    "token_accuracy": ("token accuracy", "{:.4f}"),
    "token_f1": ("token F1", "{:.4f}"),
    "free_f1": ("free F1", "{:.4f}"),
    "ill_formed": ("ill-formed", "{:,}"),
    "training_seconds": ("training s", "{:.2f}"),
    "tokens_per_second": ("tokens/s", "{:,.0f}"),
    "model_bytes": ("bytes", "{:,}"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("train", metavar="TRAIN", help="labelled data to learn from")
    add("test", metavar="TEST", help="labelled data to score on")
    add("--models", type=_models, metavar="A,B,...", help=f"default: {','.join(training.MODELS)}")
    add("--schemes", action="store_true", help=f"repeat under each of {', '.join(COMPARED_SCHEMES)}")
    add("--json", action="store_true", help="print the rows as JSON")
    training.add_arguments(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    check_output(STANDARD_STREAM, args.train, args.test, args.dev)
    names = args.models or list(training.MODELS)
    if not args.models and find_spec("torch") is None:
        say("leaving out bilstm and bilstm-crf, which need torch: pip install torch")
        names = ["hmm", "crf"]
    train = training.read_training(args.train, args)
    test = read_for(input_of(train), labels_of(train), args.test, args, names=train.input_names)
    dev = (
        read_for(input_of(train), labels_of(train), args.dev, args, names=train.input_names)
        if args.dev
        else None
    )
    if input_of(train).name == "columns" and names != ["crf"]:
        say("only the CRF takes the features; --feature-columns none gives all models the same input")
    for name in names:  # so that what cannot work fails before the long wait
        training.make(name, training.for_model(name, train), None, args, {})

    rows = []
    for scheme in COMPARED_SCHEMES if args.schemes else [detect(train.y)]:
        data = [train, dev]
        if args.schemes and scheme:
            data = [corpus and replace(corpus, y=in_scheme(corpus.y, scheme)) for corpus in data]
        for name in names:
            parts = [corpus and training.for_model(name, corpus) for corpus in (*data, test)]
            rows.append(_measure(name, scheme, args, *parts))
    if args.json:
        show(json.dumps(rows, indent=2) + "\n")
        return
    keys = [key for key in _COLUMNS if all(row.get(key) is not None for row in rows)]
    lines = [[_COLUMNS[key][1].format(row[key]) for key in keys] for row in rows]
    align = "".join("<" if key in ("model", "scheme") else ">" for key in keys)
    show(table([[_COLUMNS[key][0] for key in keys], *lines], align))


def _measure(
    name: str, scheme: str | None, args: Namespace, train: Any, dev: Any, test: Any
) -> dict[str, Any]:
    title = f"{name}, {scheme}" if scheme else name
    estimator = training.make(name, train, scheme, args, {})
    started = time.perf_counter()
    training.fit(estimator, train, dev, title)
    seconds = time.perf_counter() - started

    # Whatever the scheme, scores are against the test file's own labels, so that IO pays for what it merges.
    result = scores(test.y, comparable(test.y, estimator.predict(test.X).tolist(), scheme))
    say(f"{title}: {summary(result)}")
    row: dict[str, Any] = {"model": name, "scheme": scheme, "labels": len(estimator.classes_)}
    row |= {key: result[key] for key in ("precision", "recall", "f1", "token_accuracy") if key in result}
    row |= {"token_f1": result["labels"]["weighted avg"]["f1-score"], "training_seconds": seconds}
    row["tokens_per_second"] = _speed(estimator, test)
    with terminating_cleanly(), tempfile.TemporaryDirectory() as folder:
        estimator.save(Path(folder, "model"))
        row["model_bytes"] = Path(folder, "model").stat().st_size
    if scheme is not None:
        free = estimator.set_params(scheme="none").predict(test.X).tolist()
        row["free_f1"] = scores(test.y, comparable(test.y, free, scheme)).get("f1")
        row["ill_formed"] = _count_ill_formed(free, scheme)
    return row


def _speed(estimator: Predictor, test: Corpus) -> float:
    started, rounds = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _TIMED_SECONDS:
        estimator.predict(test.X)
        rounds += 1
    return rounds * sum(map(len, test.X)) / seconds


def _count_ill_formed(y: list[list[str]], scheme: str) -> int:
    index = LabelIds()
    ids, offsets = index.encode(y)
    grammar = Grammar(index.labels, scheme)
    starts, ends, _ = grammar.spans(ids, offsets)
    return int((~grammar.well_formed(ids, offsets, starts, ends)).sum())


def _models(text: str) -> list[str]:
    names = arguments.names(text.lower())
    if unknown := [name for name in names if name not in training.MODELS]:
        raise ArgumentTypeError(f"unknown model {unknown[0]!r}: choose from {', '.join(training.MODELS)}")
    return names
