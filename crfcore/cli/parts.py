"""The gold and the predicted labels that ``eval`` scores, a part of the file at a time.

The first part settles the scheme for the others, as the first lines of a file settle its dialect.
"""

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from crfcore.cli import arguments
from crfcore.cli.console import say
from crfcore.cli.data import batches_for, check_types, labels_of
from crfcore.cli.retagging import spelling_in
from crfcore.cli.scores import comparable
from crfcore.io import crfsuite_model, formats
from crfcore.io.checks import settle_labels
from crfcore.io.columns import describe, index_of
from crfcore.io.corpus import Corpus, Sequences, tokens_of
from crfcore.io.model_file import MAGIC, read_model
from crfcore.io.proposal.roles import best_matches
from crfcore.io.table import Table
from crfcore.io.text import name_of
from crfcore.models.base import Model
from crfcore.models.labels import Label
from crfcore.models.spans import check_threshold
from crfcore.schemes import Span, detect, from_spans, marks_entities
from crfcore.schemes.spelling import split_tag

LOWEST_THRESHOLD = 0.02  # of the page's precision-recall curve
PART_TOKENS = 100_000
SAMPLE_TAGS = 1000  # other than O, which the first part needs to show its scheme


@dataclass
class Part:
    gold: Sequences
    predicted: Sequences = field(default_factory=list)
    tokens: list[Sequence[str]] = field(default_factory=list)
    #: The predicted entities with their probabilities, and those that reach the lowest threshold.
    spans: list[list[Span]] = field(default_factory=list)
    candidates: list[list[Span]] = field(default_factory=list)

    def extend(self, other: "Part") -> None:
        for name, rows in vars(other).items():
            getattr(self, name).extend(rows)


def _joined(batches: Iterable[Part], whole: bool) -> Iterator[Part]:
    part, n_tokens, n_tags = Part([]), 0, 0
    for batch in batches:
        part.extend(batch)
        n_tokens += sum(map(len, batch.gold))
        n_tags += sum(len(labels) - labels.count("O") for labels in batch.gold)
        if not whole and n_tokens >= PART_TOKENS and n_tags >= SAMPLE_TAGS:
            yield part
            part, n_tokens = Part([]), 0
    if part.gold:
        yield part


def from_model(
    model_path: str, path: str, args: Namespace, *, for_page: bool, with_tokens: bool
) -> Iterator[Part]:
    """A page shows the whole file, so with ``--html`` that is one part."""
    check_threshold(args.threshold)
    model = read_model(model_path).model
    has_entities = marks_entities(model.labels, model.scheme)
    if with_tokens and model.input.name == "attributes":
        option = "--html" if for_page else "--train"
        raise ValueError(f"{option} needs tokens to show, and {model_path} takes attributes")
    if args.threshold is not None and not has_entities:
        raise ValueError(f"--threshold chooses entities, and {model_path} has plain labels")

    corpora = batches_for(model.input, model.labels, path, args, model.tokenizer, model.conventions.columns)
    batches = (_tagged(model, c, path, args, for_page and has_entities, with_tokens) for c in corpora)
    sample: Sequences = []
    for part in _joined(batches, whole=bool(args.html)):
        sample = sample or part.gold
        if args.threshold is None:
            part.predicted = comparable(sample, part.predicted, model.scheme)
        else:
            scheme, spelling = detect(sample) or "BIO", spelling_in(sample)
            part.predicted = [
                from_spans(spans, len(gold), scheme, spelling)
                for spans, gold in zip(part.spans, part.gold, strict=True)
            ]
        yield part


def _tagged(
    model: Model, corpus: Corpus, path: str, args: Namespace, for_curve: bool, with_tokens: bool
) -> Part:
    part = Part(corpus.y, tokens=list(map(tokens_of, corpus.X)) if with_tokens else [])
    try:
        if args.threshold is None:
            part.predicted = model.predict(corpus.X, n_jobs=args.jobs)
        if args.threshold is not None or for_curve:
            part.spans = model.predict_spans(corpus.X, threshold=args.threshold, n_jobs=args.jobs)
        if for_curve:
            part.candidates = model.predict_spans(corpus.X, threshold=LOWEST_THRESHOLD, n_jobs=args.jobs)
    except ValueError as error:
        place = f"{name_of(path)}, counting sequences from line {corpus.lines[0]}"
        raise ValueError(f"{place}: {error}") from None
    return part


def from_columns(path: str, args: Namespace) -> Iterator[Part]:
    """The gold labels are the column that is most like the predicted one."""
    if _is_model(path):
        raise ValueError(f"{path} is a model; give the labelled data after it")
    return _joined(_batches_of_columns(path, args), whole=bool(args.html))


def _batches_of_columns(path: str, args: Namespace) -> Iterator[Part]:
    name, last = name_of(path), -1 if args.predicted_column is None else args.predicted_column
    options = arguments.reading_options(
        args, label_column=last, feature_columns=(), predictions=True, streamed=True
    )
    given, gold = replace(options, label_column=args.label_column), None
    gold_labels: set[Label] = set()
    predicted_labels: set[Label] = set()
    for corpus in formats.scan(path, args.format, options)[1]:
        if not any(corpus.X):
            continue
        table = corpus.table
        if table is None or corpus.label_column is None:
            raise ValueError(
                f"{name} has no columns of gold and predicted labels; name a model before the data"
            )
        if gold is None:
            gold = _gold_column(table, corpus.label_column, args)
        labelled = replace(corpus, y=table.grouped(table.column(gold)), label_column=gold)
        settle_labels(name, labelled, replace(given, label_names=args.label_names))
        settle_labels(name, corpus, replace(given, label_names=None))
        gold_labels.update(labels_of(labelled))
        predicted_labels.update(labels_of(corpus))
        yield Part(labelled.y, corpus.y, corpus.X if args.html or args.train else [])
    if gold is None:
        raise ValueError(f"{name}: no labelled tokens in this file")
    check_types(name, gold_labels, predicted_labels, "those predicted")


def _gold_column(table: Table, predicted: int, args: Namespace) -> int:
    if args.label_column is not None:
        gold: int | None = index_of(table, args.label_column)
    else:
        others = [index for index in range(table.width) if index != predicted]
        gold = max(best_matches(table, others, set(table.column(predicted)), share=0.05), default=None)
        if gold is None and predicted > 0 and all(map(split_tag, set(table.column(predicted - 1)))):
            gold = predicted - 1
    if gold is None or gold == predicted:
        raise ValueError(
            f"{table.name}: found no gold labels like the predictions in {describe(table, predicted)}; "
            "choose them with --label-column, or name a model before the data"
        )
    say(
        f"{table.name}: gold labels from {describe(table, gold)}; predicted from {describe(table, predicted)}"
    )
    return gold


def _is_model(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)).startswith((MAGIC, crfsuite_model.MAGIC))
