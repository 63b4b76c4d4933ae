"""``crfcore eval``"""

import json
import os
import warnings
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from crfcore import metrics
from crfcore.cli import arguments
from crfcore.cli.console import say, show
from crfcore.cli.data import read_for
from crfcore.cli.scores import comparable, scores
from crfcore.cli.streams import check_output
from crfcore.io import crfsuite_model, formats
from crfcore.io.checks import settle_labels
from crfcore.io.columns import describe, index_of
from crfcore.io.corpus import Corpus, Sequences
from crfcore.io.model_file import MAGIC, read_model
from crfcore.io.proposal.roles import best_matches
from crfcore.io.text import STANDARD_STREAM, name_of, write_text
from crfcore.schemes.detection import best_fitting, detect
from crfcore.schemes.grammar import split_tag


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s [options] MODEL DATA\n       %(prog)s [options] PREDICTIONS"
    add("first", metavar="MODEL", help="a model; or, alone, columns that end in gold and predicted labels")
    add("data", metavar="DATA", nargs="?", help="labelled data, or - for standard input")
    add("--strict", action="store_true", help="count only well-formed entities (default: as conlleval)")
    add("--json", action="store_true", help="print the scores as JSON")
    add("--html", metavar="FILE", help="also write a page with the scores and each error in its sentence")
    add(
        "--predicted-column",
        type=arguments.column,
        metavar="COLUMN",
        help="of PREDICTIONS (default: the last)",
    )
    arguments.add_jobs(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    for output in (STANDARD_STREAM, args.html):
        check_output(output, args.first, args.data)
    if args.data is None:
        corpus, predicted = _read_predictions(args.first, args)
    else:
        model = read_model(args.first).model
        if args.html and model.input.name == "attributes":
            raise ValueError(f"--html needs tokens to show, and {args.first} takes attributes")
        corpus = read_for(model.input, model.labels, args.data, args)
        predicted = comparable(corpus.y, model.predict(corpus.X, n_jobs=args.jobs), model.scheme)
    gold = corpus.y
    strict = _strict_scheme(gold, predicted) if args.strict else None
    result = scores(gold, predicted, strict)

    if args.html:
        from crfcore.report import html_report

        with warnings.catch_warnings(action="ignore"):  # those that scoring has just given
            page = html_report(
                corpus.X, gold, predicted, scheme=strict, title=name_of(args.data or args.first)
            )
        write_text(args.html, [page], "utf-8")
    if args.json:
        show(json.dumps(result, ensure_ascii=False, indent=2) + "\n")
        return
    with warnings.catch_warnings(action="ignore"):
        if "entities" in result:
            report = metrics.entity_report(gold, predicted, scheme=strict)
        else:
            report = metrics.token_report(gold, predicted)
    show(
        f"{report}\n{result['sequences']:,} sequences, {result['tokens']:,} tokens; token accuracy "
        f"{result['token_accuracy']:.4f}, sequence accuracy {result['sequence_accuracy']:.4f}\n"
    )
    if "entities" in result:
        show(f"entity F1 {result['f1']:.4f}{f' (strict, {strict})' if strict else ''}\n")


def _strict_scheme(gold: Sequences, predicted: Sequences) -> str | None:
    """The scheme of the gold labels. Where several fit them equally well, the predictions decide."""
    fitting, theirs = best_fitting(gold), detect(predicted)
    return theirs if theirs in fitting or not fitting else fitting[0]


def _read_predictions(path: str, args: Namespace) -> tuple[Corpus, Sequences]:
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
    return labelled, corpus.y


def _is_model(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)).startswith((MAGIC, crfsuite_model.MAGIC))
