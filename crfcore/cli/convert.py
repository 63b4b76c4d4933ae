"""``crfcore convert``"""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from crfcore import io
from crfcore.cli import arguments
from crfcore.cli.data import read_labelled
from crfcore.cli.retagging import change_scheme
from crfcore.cli.streams import check_output
from crfcore.io import json_writer, label_studio, rewriting, tagged
from crfcore.io.character_spans import is_wide
from crfcore.io.corpus import Corpus, input_of, texts_of, tokens_of
from crfcore.io.formats import format_by_extension
from crfcore.io.json_records import Record
from crfcore.io.jsonl import holds
from crfcore.io.segmented import is_segmentation, tags_of
from crfcore.io.text import STANDARD_STREAM, write_text
from crfcore.schemes import SCHEMES

WRITERS: dict[str, Any] = {
    "conll": io.write_conll,
    "conllu": io.write_conllu,
    "csv": io.write_csv,
    "segmented": io.write_segmented,
    "tagged": io.write_tagged,
    "crfsuite": io.write_crfsuite,
}
RECORDS = ("jsonl", *json_writer.TOOLS)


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
    with warnings.catch_warnings(record=True) as remarks:
        source, corpus = read_labelled(args.data, args)
    tool = _tool_of(corpus) if source == "jsonl" else None
    target = args.to or format_by_extension(output) or ("conll" if source == "brat" else source)
    if tool == "label-studio" and target == "jsonl" and not (args.to or args.scheme or ".jsonl" in output):
        target = tool
    if target == tool:  # nothing changes, so even what tags cannot hold is kept
        json_writer.write_records(output, corpus.all_records, tool)
        return
    for remark in remarks:
        warnings.warn(remark.message, stacklevel=1)
    if target == "brat":
        raise ValueError("brat's files are only read; choose another format with --to")
    if (input_of(corpus).name == "attributes") != (target == "crfsuite"):
        raise ValueError(
            f"crfsuite data holds attributes and other formats hold tokens: {source} cannot become {target}"
        )
    if args.scheme:
        change_scheme(corpus, args.scheme)

    table = corpus.table
    if target in RECORDS:
        json_writer.write_records(output, _records(corpus, target), target)
    elif table is None or target != source or (args.feature_columns is not None and source != "conllu"):
        _write_anew(output, corpus, target)
    elif target == "tagged" and corpus.label_column == table.width - 2:
        write_text(output, tagged.retagged(table, corpus.y), "utf-8")
    elif target == "tagged":
        _write_anew(output, corpus, target)
    else:
        if corpus.label_column is not None:
            rewriting.relabelled(table, corpus.label_column, corpus.y)
        if target == "csv":
            write_text(output, [rewriting.as_csv(table, corpus.dialect)], "utf-8-sig")
        else:
            write_text(output, rewriting.as_columns(table), "utf-8")


def _tool_of(corpus: Corpus) -> str | None:
    """The tool that imports these records as they are."""
    dialect, records = corpus.dialect, corpus.all_records
    if not dialect.span_keys or dialect.ends != "exclusive" or corpus.records is None:
        return None
    if any(label_studio.is_task(record, corpus.label_key) for record in records):
        return "label-studio"
    wide = any(map(is_wide, corpus.texts or ()))
    if dialect.text_key != "text" or dialect.offsets == "tokens" or (wide and dialect.offsets != "utf-16"):
        return None
    if corpus.label_key == "entities" and dialect.span_keys[0] == "start_offset":
        return "doccano"
    has_triples = corpus.label_key == "label" and all(holds(record.get("label"), list) for record in records)
    return "doccano" if has_triples else None


def _records(corpus: Corpus, target: str) -> Iterator[Record]:
    """Where the source has records, each keeps the keys that the conversion does not replace."""
    texts = None if target == "jsonl" else texts_of(corpus)
    for number, record in enumerate(json_writer.to_records(corpus.X, corpus.y, texts, target)):
        if corpus.records is None:
            yield record
            continue
        old, key = dict(corpus.records[number]), str(corpus.label_key)
        if texts is None and corpus.texts is None and key in old:
            yield old | {key: record["tags"]}
            continue
        for replaced in dict.fromkeys([key.partition(".")[0], "tokens" if texts is None else key]):
            value = old.pop(replaced, None)
            # Objects may say more than the new record does, such as who drew a span.
            if holds(value, dict) and any(
                each.keys() - set(corpus.dialect.span_keys or ()) for each in value
            ):
                old[f"source_{replaced}"] = value
        yield json_writer.merged(old, record)


def _write_anew(output: str, corpus: Corpus, target: str) -> None:
    extra: dict[str, Any] = {}
    X, y = corpus.X, corpus.y
    if not all(X):
        warnings.warn(f"left out {sum(not items for items in X)} empty sequence(s)", stacklevel=1)
        X, y = list(filter(None, X)), list(filter(None, y))
    if target == "tagged" and input_of(corpus).name == "columns":
        extra["separator"] = "|"
    elif target == "crfsuite":
        extra["sample_weight"] = corpus.weights
    elif target == "segmented" and not is_segmentation({label for labels in y for label in labels}):
        if input_of(corpus).name == "characters":
            raise ValueError("segmented text needs words, or characters with the tags B, M, E and S")
        sentences = [" ".join(tokens_of(items)).split() for items in X]
        X, y = [list("".join(words)) for words in sentences], list(map(tags_of, sentences))
    WRITERS[target](output, X, y, **extra)
