"""The formats by name, and which one a file is in."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePath

from crfcore.io import conll, conllu, crfsuite_data, csv_table, jsonl, running_text, segmented
from crfcore.io.corpus import Corpus, Options, whole
from crfcore.io.text import StrPath, name_of

SCANNERS = {
    "conll": conll.scan,
    "conllu": conllu.scan,
    "jsonl": jsonl.scan,
    "csv": csv_table.scan,
    "segmented": segmented.scan,
    "crfsuite": crfsuite_data.scan,
    "text": running_text.scan,
}

_EXTENSIONS = {
    "conll": "conll conll2000 conll2003 tsv iob iob1 iob2 bio bioes iobes bilou bmes bmeos",
    "conllu": "conllu",
    "jsonl": "jsonl ndjson json",
    "csv": "csv",
    "segmented": "seg",
    "crfsuite": "crfsuite",
}
_JSON = re.compile(r'[\s\[]*+(?:\{\s*"[^"\n]*"\s*:|(?<=\[)"[^\n]*",\s*\{)')
_CONLLU_ROW = re.compile(r"^1(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}$", re.MULTILINE)


def format_by_extension(path: StrPath) -> str | None:
    extension = PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix[1:]
    return next((name for name, known in _EXTENSIONS.items() if extension in known.split()), None)


def scan(path: StrPath, format: str | None, options: Options) -> tuple[str, Iterator[Corpus]]:
    """The format of a file, and its corpora.

    Without a known extension, an unlabelled file is raw text, and a labelled one goes by its start.
    """
    blocks = iter(options.blocks(path))
    if format is None:
        format = format_by_extension(path) or ("conll" if options.labelled else "text")
        if format == "conll":
            first = next(blocks, (1, "\n"))
            blocks = chain([first], blocks)
            if _JSON.match(first[1]):
                format = "jsonl"
            elif _CONLLU_ROW.search(first[1], 0, 10_000):
                format = "conllu"
            elif options.sentence_column is not None or csv_table.has_header(first[1]):
                format = "csv"
    return format, SCANNERS[format](name_of(path), blocks, options)


def read(path: StrPath, format: str | None, options: Options) -> tuple[str, Corpus]:
    """The format of a labelled file, and all of it."""
    format, corpora = scan(path, format, options)
    return format, whole(path, corpora)
