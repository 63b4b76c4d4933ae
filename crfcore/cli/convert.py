"""``crfcore convert``"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from crfcore import io
from crfcore.cli import arguments
from crfcore.cli.data import input_of, read_labelled
from crfcore.cli.retagging import change_scheme
from crfcore.cli.streams import check_output
from crfcore.io import jsonl, rewriting
from crfcore.io.corpus import Corpus, texts_of, tokens_of
from crfcore.io.formats import format_by_extension
from crfcore.io.segmented import is_segmentation, tags_of
from crfcore.io.text import STANDARD_STREAM, write_text
from crfcore.schemes import SCHEMES

WRITERS: dict[str, Any] = {
    "conll": io.write_conll,
    "conllu": io.write_conllu,
    "csv": io.write_csv,
    "segmented": io.write_segmented,
    "crfsuite": io.write_crfsuite,
}
RECORDS = ("jsonl", "doccano")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="labelled data, or - for standard input")
    add("target", metavar="OUTPUT", nargs="?", help="default: standard output")
    add("-o", "--output", metavar="OUTPUT", help="the same")
    add(
        "--to",
        choices=[*WRITERS, *RECORDS],
        help="default: by the extension of OUTPUT, else the format of DATA",
    )
    add("--scheme", type=arguments.scheme, help=f"rewrite the tags as {', '.join(SCHEMES)}")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    if args.target and args.output:
        raise ValueError("OUTPUT is given twice")
    output = args.target or args.output or STANDARD_STREAM
    check_output(output, args.data)
    source, corpus = read_labelled(args.data, args)
    target = args.to or format_by_extension(output) or source
    if (input_of(corpus).name == "attributes") != (target == "crfsuite"):
        raise ValueError(
            f"crfsuite data holds attributes and other formats hold tokens: {source} cannot become {target}"
        )
    if args.scheme:
        change_scheme(corpus, args.scheme)

    table = corpus.table
    if target in RECORDS:
        write_text(output, _records(corpus, target), "utf-8")
    elif table is not None and target == source and (args.feature_columns is None or source == "conllu"):
        assert corpus.label_column is not None
        rewriting.relabelled(table, corpus.label_column, corpus.y)
        if target == "csv":
            write_text(output, [rewriting.as_csv(table)], "utf-8-sig")
        else:
            write_text(output, rewriting.as_columns(table), "utf-8")
    else:
        _write_anew(output, corpus, target)


def _records(corpus: Corpus, target: str) -> Iterator[str]:
    """Where the source has records, each keeps the keys that the conversion does not replace."""
    texts = texts_of(corpus) if target == "doccano" else None
    for number, record in enumerate(jsonl.to_records(corpus.X, corpus.y, texts)):
        if corpus.records is not None:
            old = dict(corpus.records[number])
            if texts is None and corpus.texts is None:
                record = {corpus.label_key or "tags": record["tags"]}
            else:
                old.pop(corpus.label_key or "", None)
            record = old | record
        yield jsonl.dumps(record) + "\n"


def _write_anew(output: str, corpus: Corpus, target: str) -> None:
    extra: dict[str, Any] = {}
    X, y = corpus.X, corpus.y
    if not all(X):
        warnings.warn(f"left out {sum(not items for items in X)} empty sequence(s)", stacklevel=1)
        X, y = list(filter(None, X)), list(filter(None, y))
    if target == "crfsuite":
        extra["sample_weight"] = corpus.weights
    elif target == "segmented" and not is_segmentation({label for labels in y for label in labels}):
        if input_of(corpus).name == "characters":
            raise ValueError("segmented text needs words, or characters with the tags B, M, E and S")
        sentences = [" ".join(tokens_of(items)).split() for items in X]
        X, y = [list("".join(words)) for words in sentences], list(map(tags_of, sentences))
    WRITERS[target](output, X, y, **extra)
