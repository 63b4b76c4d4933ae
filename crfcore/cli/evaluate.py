"""``crfcore eval``"""

import json
import os
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import repeat, zip_longest

from crfcore.analysis.summary import Summary, Tally, Tokens, conclusions, tables
from crfcore.cli import arguments
from crfcore.cli.console import counted, show, table
from crfcore.cli.data import labels_of, read_for
from crfcore.cli.parts import Part, from_columns, from_model
from crfcore.cli.scores import Totals, are_plain
from crfcore.cli.streams import check_output
from crfcore.io.corpus import Corpus, Sequences, input_of
from crfcore.io.text import STANDARD_STREAM, name_of, write_text
from crfcore.metrics.matching import spans_of
from crfcore.schemes import Span
from crfcore.schemes.detection import best_fitting, detect


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s [options] MODEL [MODEL] DATA\n       %(prog)s [options] PREDICTIONS"
    add("first", metavar="MODEL", help="a model; or, alone, columns that end in gold and predicted labels")
    add(
        "second", metavar="MODEL", nargs="?", help="a second model, to test whether it differs from the first"
    )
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
    parts = _parts(args)
    part, other = next(parts)
    strict = _strict_scheme(part.gold, part.predicted) if args.strict else None
    plain = are_plain(part.gold, part.predicted)
    train = None if args.train is None else _training_data(part, args)
    totals, tally = Totals(plain=plain, strict=strict), Tally(scheme=strict, plain=plain, train=train)
    _count(part, other, totals, tally)
    if args.html:
        write_text(args.html, [_page(part, other, totals, train, args.data or args.first)], "utf-8")
    for part, other in parts:
        _count(part, other, totals, tally)
    if args.json:
        show(json.dumps({**totals.scores(), **tally.summary()}, ensure_ascii=False, indent=2) + "\n")
    else:
        show(_as_text(totals, tally.summary()))


def _parts(args: Namespace) -> Iterator[tuple[Part, Sequences | None]]:
    """Those of the first model, each with the predictions of the second."""
    if args.data is None:
        if args.threshold is not None:
            raise ValueError("--threshold needs a model; name one before the data")
        yield from zip(from_columns(args.first, args), repeat(None))
        return
    if args.second and (
        args.data == STANDARD_STREAM or (os.path.exists(args.data) and not os.path.isfile(args.data))
    ):
        raise ValueError(f"each of two models reads the data, so it must be a file, not {name_of(args.data)}")
    parts = from_model(
        args.first, args.data, args, for_page=bool(args.html), with_tokens=bool(args.html or args.train)
    )
    if args.second is None:
        yield from zip(parts, repeat(None))
        return
    others = from_model(args.second, args.data, args, for_page=False, with_tokens=False)
    for part, other in zip_longest(parts, others, fillvalue=Part([])):
        if other.gold != part.gold:
            raise ValueError(
                f"{args.first} and {args.second} read other tokens or labels from {args.data}, "
                "so they cannot be compared"
            )
        yield part, other.predicted


def _count(part: Part, other: Sequences | None, totals: Totals, tally: Tally) -> None:
    place = f"counting from sequence {totals.n_sequences}: " if totals.n_sequences else ""
    with warnings.catch_warnings(record=True, action="always") as remarks:
        totals.add(part.gold, part.predicted)
    for remark in remarks:
        warnings.warn(f"{place}{remark.message}", stacklevel=1)
    with warnings.catch_warnings(action="ignore"):  # the same ones
        tally.add(part.gold, part.predicted, part.tokens, other)


def _page(
    whole: Part, other: Sequences | None, totals: Totals, train: tuple[Tokens, Sequences] | None, path: str
) -> str:
    from crfcore.report import html_report

    has_spans = whole.spans and not totals.plain
    with warnings.catch_warnings(action="ignore"):  # those that counting has given
        return html_report(
            whole.tokens,
            whole.gold,
            _with_probabilities(whole, totals.strict) if has_spans else whole.predicted,
            scheme=totals.strict,
            title=name_of(path),
            candidates=None if totals.plain else whole.candidates or None,
            train=train,
            y_other=other,
        )


def _training_data(part: Part, args: Namespace) -> tuple[Tokens, Sequences]:
    like = Corpus(part.tokens, part.gold)
    corpus = read_for(input_of(like), labels_of(like), args.train, args)
    return corpus.X, corpus.y


def _strict_scheme(gold: Sequences, predicted: Sequences) -> str | None:
    """The scheme of the gold labels. Where several fit them equally well, the predictions decide."""
    fitting, theirs = best_fitting(gold), detect(predicted)
    return theirs if theirs in fitting or not fitting else fitting[0]


def _with_probabilities(part: Part, strict: str | None) -> list[list[Span]]:
    """The entities that are scored, each as the model gave it."""
    scored = spans_of(part.predicted, "y_pred", strict, None)
    given = ({span: span for span in spans} for spans in part.spans)
    return [[own.get(span, span) for span in spans] for spans, own in zip(scored, given, strict=True)]


def _as_text(totals: Totals, summary: Summary) -> str:
    result, strict = totals.scores(), totals.strict
    parts = [(totals.labels if totals.plain else totals.entities).to_text(4)]
    for title, rows in tables(summary):
        parts.append(f"{title}\n{table(rows, '<' + '>' * (len(rows[0]) - 1))}")
    lines = [
        *conclusions(summary),
        f"{counted(result['sequences'], 'sequence')}, {counted(result['tokens'], 'token')}; token accuracy "
        f"{result['token_accuracy']:.4f}, sequence accuracy {result['sequence_accuracy']:.4f}",
    ]
    if "entities" in result:
        lines.append(f"entity F1 {result['f1']:.4f}{f' (strict, {strict})' if strict else ''}")
    return "\n".join([*parts, *lines]) + "\n"
