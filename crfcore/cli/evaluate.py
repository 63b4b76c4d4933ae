"""``crfcore eval``"""

import json
import os
import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

from crfcore import metrics
from crfcore.analysis.summary import Summary, Tokens, conclusions, summarise, tables
from crfcore.cli import arguments
from crfcore.cli.answers import Answers, from_columns, from_model
from crfcore.cli.console import show, table
from crfcore.cli.data import input_of, labels_of, read_for
from crfcore.cli.scores import scores
from crfcore.cli.streams import check_output
from crfcore.io.corpus import Corpus, Sequences
from crfcore.io.text import STANDARD_STREAM, name_of, write_text
from crfcore.metrics.matching import spans_of
from crfcore.schemes import Span
from crfcore.schemes.detection import best_fitting, detect


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s [options] MODEL [MODEL] DATA\n       %(prog)s [options] PREDICTIONS"
    add("first", metavar="MODEL", help="a model; or, alone, columns that end in gold and predicted labels")
    add("second", metavar="MODEL", nargs="?", help="a second model, to test whether the two differ")
    add("data", metavar="DATA", nargs="?", help="labelled data, or - for standard input")
    add("--strict", action="store_true", help="count only well-formed entities (default: as conlleval)")
    add(
        "--threshold",
        type=float,
        metavar="P",
        help="predict the entities that have at least this probability",
    )
    add("--train", metavar="DATA", help="the training data, for recall on the names that it has and lacks")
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
    if args.data is None:
        args.second, args.data = None, args.second
    for output in (STANDARD_STREAM, args.html):
        check_output(output, args.first, args.second, args.data, args.train)
    answers, other = _answers(args)
    gold, predicted = answers.gold, answers.predicted
    strict = _strict_scheme(gold, predicted) if args.strict else None
    train = None if args.train is None else _training_data(answers, args)
    result = scores(gold, predicted, strict)

    with warnings.catch_warnings(action="ignore"):  # those that scoring has just given
        plain = "entities" not in result
        summary = summarise(
            gold, predicted, scheme=strict, plain=plain, X=answers.tokens, train=train, y_other=other
        )
        if args.html:
            from crfcore.report import html_report

            page = html_report(
                answers.tokens,
                gold,
                _with_probabilities(answers, strict) if answers.spans and not plain else predicted,
                scheme=strict,
                title=name_of(args.data or args.first),
                candidates=None if plain else answers.candidates or None,
                train=train,
                y_other=other,
            )
            write_text(args.html, [page], "utf-8")
        if args.json:
            show(json.dumps({**result, **summary}, ensure_ascii=False, indent=2) + "\n")
        else:
            show(_as_text(answers, strict, result, summary))


def _answers(args: Namespace) -> tuple[Answers, Sequences | None]:
    """Those of the first model, and the predictions of the second."""
    if args.data is None:
        if args.threshold is not None:
            raise ValueError("--threshold needs a model; name one before the data")
        return from_columns(args.first, args), None
    if args.second and (
        args.data == STANDARD_STREAM or (os.path.exists(args.data) and not os.path.isfile(args.data))
    ):
        raise ValueError(f"each of two models reads the data, so it must be a file, not {name_of(args.data)}")
    answers = from_model(
        args.first, args.data, args, for_page=bool(args.html), with_tokens=bool(args.html or args.train)
    )
    if args.second is None:
        return answers, None
    other = from_model(args.second, args.data, args, for_page=False, with_tokens=False)
    if other.gold != answers.gold:
        raise ValueError(
            f"{args.first} and {args.second} read other tokens or labels from {args.data}, "
            "so they cannot be compared"
        )
    return answers, other.predicted


def _training_data(answers: Answers, args: Namespace) -> tuple[Tokens, Sequences]:
    like = Corpus(answers.tokens, answers.gold)
    corpus = read_for(input_of(like), labels_of(like), args.train, args)
    return corpus.X, corpus.y


def _strict_scheme(gold: Sequences, predicted: Sequences) -> str | None:
    """The scheme of the gold labels. Where several fit them equally well, the predictions decide."""
    fitting, theirs = best_fitting(gold), detect(predicted)
    return theirs if theirs in fitting or not fitting else fitting[0]


def _with_probabilities(answers: Answers, strict: str | None) -> list[list[Span]]:
    """The entities that are scored, each as the model gave it."""
    scored = spans_of(answers.predicted, "y_pred", strict, None)
    given = ({span: span for span in spans} for spans in answers.spans)
    return [[own.get(span, span) for span in spans] for spans, own in zip(scored, given, strict=True)]


def _as_text(answers: Answers, strict: str | None, result: dict[str, Any], summary: Summary) -> str:
    if "entities" in result:
        parts = [metrics.entity_report(answers.gold, answers.predicted, scheme=strict)]
    else:
        parts = [metrics.token_report(answers.gold, answers.predicted)]
    for title, rows in tables(summary):
        parts.append(f"{title}\n{table(rows, '<' + '>' * (len(rows[0]) - 1))}")
    lines = [
        *conclusions(summary),
        f"{result['sequences']:,} sequences, {result['tokens']:,} tokens; token accuracy "
        f"{result['token_accuracy']:.4f}, sequence accuracy {result['sequence_accuracy']:.4f}",
    ]
    if "entities" in result:
        lines.append(f"entity F1 {result['f1']:.4f}{f' (strict, {strict})' if strict else ''}")
    return "\n".join([*parts, *lines]) + "\n"
