"""From a file to its corpora: propose a dialect, parse by it, and check what comes out."""

import gc
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from pathlib import PurePath

from crfcore.io import (
    brat,
    columns,
    conll,
    conllu,
    crfsuite_data,
    csv_table,
    json_records,
    jsonl,
    running_text,
    segmented,
    tagged,
)
from crfcore.io.checks import check_segmentation, settle_labels
from crfcore.io.corpus import Blocks, Corpus, Options
from crfcore.io.json_records import Records, as_records, dig
from crfcore.io.proposal import propose
from crfcore.io.proposal.keys import may_hold_spans, propose_records_key
from crfcore.io.proposal.layout import SAMPLE_CHARACTERS
from crfcore.io.text import Block, StrPath, fault, name_of, read_blocks

_TABLES = {"conll": conll.tables, "conllu": conllu.tables, "csv": csv_table.tables, "tagged": tagged.tables}
_CORPORA = {"segmented": segmented.scan, "crfsuite": crfsuite_data.scan, "text": running_text.scan}
FORMATS = (*_TABLES, "jsonl", "brat", *_CORPORA)

_EXTENSIONS = {
    "conll": "conll conll2000 conll2003 tsv iob iob1 iob2 bio bioes iobes bilou bmes bmeos",
    "conllu": "conllu",
    "jsonl": "jsonl ndjson json",
    "csv": "csv",
    "segmented": "seg",
    "crfsuite": "crfsuite",
    "brat": "ann",
}
_JOINED_CHARACTERS = 1 << 16
_SEQUENCE_END = re.compile(r"\S[ \t]*\n[ \t]*\n")


def format_by_extension(path: StrPath) -> str | None:
    extension = PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix[1:]
    return next((name for name, known in _EXTENSIONS.items() if extension in known.split()), None)


def read(path: StrPath, format: str | None, given: Options) -> tuple[str, Corpus]:
    """The format of a labelled file, and all of it."""
    collecting = gc.isenabled()
    gc.disable()  # reading makes many lists and no cycles
    try:
        format, corpora = scan(path, format, given)
        corpus = next(corpora, Corpus())
    finally:
        if collecting:
            gc.enable()
    if not any(corpus.X):
        raise ValueError(f"{name_of(path)}: no labelled tokens in this file")
    return format, corpus


def scan(path: StrPath, format: str | None, given: Options) -> tuple[str, Iterator[Corpus]]:
    """The format of a file, and its corpora. With no known extension, an unlabelled file is raw text."""
    name = name_of(path)
    if format is None:
        format = format_by_extension(path) or (None if given.labelled else "text")
        if format is None and brat.documents(path):
            format = "brat"
        elif format == "conll":  # such names are given to other tables too
            format = None
    options = replace(given, format=format)
    # Each line of these gets an answer, so they must be the lines that their sender counts.
    keep_cr = not options.labelled and format in ("text", "segmented", "jsonl")
    blocks = read_blocks(path, options.encoding, options.stream_limit, options.block_bytes, keep_cr=keep_cr)
    if options.labelled and options.streamed:
        blocks = _joined(blocks)
    head, sample = [], ""
    if format in (None, *_TABLES) or (format == "segmented" and options.labelled):
        for block in blocks:
            head.append(block)
            sample += block[1]
            # A pipe may hold no more than one sequence until that has been answered.
            answerable = not options.labelled and (format == "tagged" or _SEQUENCE_END.search(sample))
            if answerable or (options.stream_limit and len(sample) > SAMPLE_CHARACTERS):
                break
        options = propose(name, sample, options)
    return str(options.format), _checked(name, _corpora(path, chain(head, blocks), options), given)


def _joined(blocks: Iterator[Block]) -> Iterator[Block]:
    """A pipe may give a few lines at a time, which would be a poor sample."""
    for number, first in blocks:
        pieces, size = [first], len(first)
        while size < _JOINED_CHARACTERS and (block := next(blocks, None)):
            pieces.append(block[1])
            size += len(block[1])
        yield number, "".join(pieces)


def _corpora(path: StrPath, blocks: Blocks, options: Options) -> Iterator[tuple[Corpus, Options]]:
    """The first part of a file settles the dialect for the rest."""
    name, format = name_of(path), str(options.format)
    if format in _CORPORA:
        yield from zip(_CORPORA[format](name, blocks, options), repeat(options))
        return
    if format in _TABLES:
        for number, table in enumerate(_TABLES[format](name, blocks, options)):
            options = options if number else propose(name, table, options)
            yield columns.select(table, options), options
        return
    batches: Iterator[Records] = filter(None, json_records.batches(name, blocks, options))
    if format == "brat":
        batches = filter(None, [brat.records(path, options.encoding)])
        options = replace(options, label_column="entities", ends="exclusive", offsets="code-points")
    first = next(batches, None)
    if first is None:
        return
    if options.records_key is None:
        options = replace(options, records_key=propose_records_key(first))
    if key := options.records_key:
        first, batches = _within(name, first, key), (_within(name, batch, key) for batch in batches)
    if options.labelled and may_hold_spans(first):  # any record may be the one that shows what offsets count
        first += chain.from_iterable(batches)
    options = propose(name, first, options)
    for batch in chain([first], batches):
        yield jsonl.select(name, batch, options), options


def _within(name: str, outer: Records, key: str) -> Records:
    records = as_records(name, outer[0][0], dig([record for _, record in outer], key) or [])
    if not records:
        raise fault(name, outer[0][0], f"there are no records under {key!r}")
    return records


def _checked(name: str, corpora: Iterator[tuple[Corpus, Options]], given: Options) -> Iterator[Corpus]:
    for number, (corpus, options) in enumerate(corpora):
        if number == 0:
            check_segmentation(name, corpus, options)
        corpus.dialect = options
        if given.labelled:
            settle_labels(name, corpus, given, is_sample=number == 0)
        yield corpus
