"""The gold and the predicted labels that ``eval`` scores: from a model and data, or from one file."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from crfcore.cli import arguments
from crfcore.cli.console import say
from crfcore.cli.data import batches_for
from crfcore.cli.retagging import spelling_in
from crfcore.cli.scores import comparable
from crfcore.io import crfsuite_model, formats
from crfcore.io.checks import settle_labels
from crfcore.io.columns import describe, index_of
from crfcore.io.corpus import Sequences, tokens_of
from crfcore.io.model_file import MAGIC, read_model
from crfcore.io.proposal.roles import best_matches
from crfcore.io.text import name_of
from crfcore.models.spans import check_threshold
from crfcore.schemes import Span, detect, from_spans, marks_entities
from crfcore.schemes.spelling import split_tag

LOWEST_THRESHOLD = 0.02  # of the page's precision-recall curve


@dataclass
class Answers:
    gold: Sequences = field(default_factory=list)
    predicted: Sequences = field(default_factory=list)
    tokens: list[Sequence[str]] = field(default_factory=list)
    #: The predicted entities with their probabilities, and those that reach the lowest threshold.
    spans: list[list[Span]] = field(default_factory=list)
    candidates: list[list[Span]] = field(default_factory=list)


def from_model(model_path: str, path: str, args: Namespace, *, for_page: bool, with_tokens: bool) -> Answers:
    """Of the data, only the labels are kept unless more is asked for."""
    check_threshold(args.threshold)
    model = read_model(model_path).model
    has_entities = marks_entities(model.labels, model.scheme)
    if with_tokens and model.input.name == "attributes":
        option = "--html" if for_page else "--train"
        raise ValueError(f"{option} needs tokens to show, and {model_path} takes attributes")
    if args.threshold is not None and not has_entities:
        raise ValueError(f"--threshold chooses entities, and {model_path} has plain labels")

    answers = Answers()
    for corpus in batches_for(
        model.input, model.labels, path, args, model.tokenizer, model.conventions.columns
    ):
        answers.gold += corpus.y
        if with_tokens:
            answers.tokens += map(tokens_of, corpus.X)
        try:
            if args.threshold is None:
                answers.predicted += model.predict(corpus.X, n_jobs=args.jobs)
            if args.threshold is not None or (for_page and has_entities):
                answers.spans += model.predict_spans(corpus.X, threshold=args.threshold, n_jobs=args.jobs)
            if for_page and has_entities:
                answers.candidates += model.predict_spans(
                    corpus.X, threshold=LOWEST_THRESHOLD, n_jobs=args.jobs
                )
        except ValueError as error:
            raise ValueError(
                f"{name_of(path)}, counting sequences from line {corpus.lines[0]}: {error}"
            ) from None

    if args.threshold is None:
        answers.predicted = comparable(answers.gold, answers.predicted, model.scheme)
    else:
        scheme, spelling = detect(answers.gold) or "BIO", spelling_in(answers.gold)
        answers.predicted = [
            from_spans(spans, len(gold), scheme, spelling)
            for spans, gold in zip(answers.spans, answers.gold, strict=True)
        ]
    return answers


def from_columns(path: str, args: Namespace) -> Answers:
    """The gold labels are the column that is most like the predicted one."""
    name = name_of(path)
    if _is_model(path):
        raise ValueError(f"{path} is a model; give the labelled data after it")
    last = -1 if args.predicted_column is None else args.predicted_column
    options = arguments.reading_options(args, label_column=last, feature_columns=(), predictions=True)
    corpus = formats.read(path, args.format, options)[1]
    table, last = corpus.table, corpus.label_column
    if table is None or last is None:
        raise ValueError(f"{name} has no columns of gold and predicted labels; name a model before the data")
    if args.label_column is not None:
        gold: int | None = index_of(table, args.label_column)
    else:
        others = [index for index in range(table.width) if index != last]
        gold = max(best_matches(table, others, set(table.column(last)), share=0.05), default=None)
        if gold is None and last > 0 and all(map(split_tag, set(table.column(last - 1)))):
            gold = last - 1
    if gold is None or gold == last:
        raise ValueError(
            f"{name}: found no gold labels like the predictions in {describe(table, last)}; choose them with "
            "--label-column, or name a model before the data"
        )
    say(f"{name}: gold labels from {describe(table, gold)}; predicted from {describe(table, last)}")
    labelled = replace(corpus, y=table.grouped(table.column(gold)), label_column=gold)
    for side in (labelled, corpus):
        names = args.label_names if side is labelled else None
        settle_labels(name, side, replace(options, label_column=args.label_column, label_names=names))
    return Answers(labelled.y, corpus.y, corpus.X)


def _is_model(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)).startswith((MAGIC, crfsuite_model.MAGIC))
