"""``crfcore audit``"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence

from crfcore._arrays import offsets_of
from crfcore.annotation import Finding, audit
from crfcore.cli import arguments, training
from crfcore.cli.console import counted, say, show, visible
from crfcore.cli.streams import check_output
from crfcore.io.corpus import input_of, tokens_of
from crfcore.io.text import STANDARD_STREAM, name_of, write_text
from crfcore.io.tokens import gaps
from crfcore.report import html_findings

CONTEXT = 30  # characters on either side


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="labelled data, or - for standard input; it is not changed")
    add("-n", type=arguments.positive, metavar="N", help="show only the N likeliest findings")
    add("--json", action="store_true", help="print the findings as JSON")
    add("--html", metavar="FILE", help="also write a page with each finding in its context")
    add("--folds", type=arguments.positive, default=5, metavar="K", help="models to train (default: 5)")
    training.add_settings(parser, "any parameter of the CRF")
    add("--seed", type=int, default=0, metavar="N", help="for shuffling (default: 0)")
    arguments.add_jobs(parser)
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    for output in (STANDARD_STREAM, args.html):
        check_output(output, args.data, *(value for _, value in args.set if isinstance(value, str)))
    corpus, name = training.read_training(args.data, args), name_of(args.data)
    kind = input_of(corpus).name
    estimator = training.make("crf", corpus, None, args, dict(args.set))
    findings = audit(estimator, corpus.X, corpus.y, folds=args.folds)
    say(f"{name}: {counted(len(findings), 'finding')}")
    findings = findings[: args.n]

    # Where the items are features, their labels are all that there is to show.
    sentences = (
        [list(map(str, row)) for row in corpus.y] if kind == "attributes" else list(map(tokens_of, corpus.X))
    )
    separator = "" if kind == "characters" else None
    offsets = offsets_of(map(len, corpus.y)).tolist()

    def line_of(sequence: int, position: int) -> int:
        return (
            corpus.lines[sequence] if corpus.table is None else corpus.line_of(offsets[sequence] + position)
        )

    if args.html:
        page = html_findings(
            sentences, findings, title=name, separator=separator, place=lambda *at: f"line {line_of(*at)}"
        )
        write_text(args.html, [page], "utf-8")
    records = [
        _record(name, finding, sentences[finding.sequence], separator, line_of) for finding in findings
    ]
    show(
        json.dumps(records, ensure_ascii=False, indent=2) + "\n"
        if args.json
        else "".join(map(_line, records))
    )


def _record(
    name: str,
    finding: Finding,
    tokens: Sequence[str],
    separator: str | None,
    line_of: Callable[[int, int], int],
) -> dict[str, object]:
    start, end = finding.start, finding.end
    spaces = gaps(tokens, separator)
    pieces = [space + token for space, token in zip(spaces, tokens, strict=True)]

    def mention(first: int, stop: int) -> str:
        return "".join([tokens[first], *pieces[first + 1 : stop]])

    before = "".join([*pieces[max(start - CONTEXT, 0) : start], spaces[start]])[-CONTEXT:].lstrip()
    after = "".join(pieces[end : end + CONTEXT])[:CONTEXT]
    text = mention(start, end)
    return {
        "file": name,
        "line": line_of(finding.sequence, start),
        "sequence": finding.sequence,
        "start": start,
        "end": end,
        "kind": finding.kind,
        "score": round(finding.score, 4),
        "given": finding.given,
        "given_text": finding.given_bounds and mention(*finding.given_bounds),
        "suggested": finding.suggested,
        "text": text,
        "context": f"{before}[{text}]{after}",
        "other_line": finding.elsewhere and line_of(*finding.elsewhere),
    }


def _line(record: dict[str, object]) -> str:
    given, suggested = ("none" if record[key] is None else record[key] for key in ("given", "suggested"))
    if record["given_text"] not in (None, record["text"]):
        given = f"{given} [{record['given_text']}]".lstrip()
    other = f" (as on line {record['other_line']})" if record["other_line"] else ""
    kind = str(record["kind"]).replace("_", " ")
    line = f"{record['file']}:{record['line']}: {record['score']:.2f} {kind}: {given} -> {suggested}{other}"
    return visible(f"{line}: {record['context']}") + "\n"
