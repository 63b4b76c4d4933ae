"""``crfcore tag``"""

import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from crfcore._threads import thread_count
from crfcore.cli import arguments, outputs
from crfcore.cli.console import visible
from crfcore.cli.data import check_format, options_for
from crfcore.cli.labellings import Request, labellings
from crfcore.cli.pipeline import one_ahead, streaming_interpreter
from crfcore.cli.streams import check_output, sender_waits
from crfcore.io import formats
from crfcore.io.corpus import Corpus
from crfcore.io.model_file import read_model
from crfcore.io.segmented import is_segmentation
from crfcore.io.text import BLOCK_BYTES, STANDARD_STREAM, name_of, write_text
from crfcore.io.tokens import splitter
from crfcore.schemes import marks_entities

OUTPUTS = ("entities", "words", "columns", "jsonl", "highlight", "conllu", "csv")
_OWN_FORMATS = ("conllu", "csv")
_BY_EXTENSION = {"conll": "columns", "jsonl": "jsonl", "segmented": "words"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add(
        "data",
        metavar="DATA",
        nargs="?",
        default=STANDARD_STREAM,
        help="default: standard input, as raw text",
    )
    add("-o", "--output", default=STANDARD_STREAM, metavar="FILE", help="default: standard output")
    add("--to", choices=OUTPUTS, help="what to write (default: by the model, the input and the output)")
    add("--nbest", type=arguments.positive, metavar="N", help="the N best labellings, with probabilities")
    add(
        "-v",
        "--marginals",
        type=int,
        choices=(0, 1, 2),
        default=0,
        help="in columns, as crf_test's -v1 and -v2",
    )
    arguments.add_jobs(parser)
    arguments.add_reading(parser, labelled=False)


def run(args: Namespace) -> None:
    check_output(args.output, args.model, args.data)
    model = read_model(args.model).model
    kind, name = model.input.name, name_of(args.data)
    # Longer n-best lists get smaller batches, so that their results fit in memory.
    block_bytes = args.nbest and max(1024, BLOCK_BYTES // args.nbest)
    options = arguments.reading_options(
        args, labelled=False, block_bytes=block_bytes, **options_for(model.input, model.labels, args.tokens)
    )
    format, corpora = formats.scan(
        args.data, args.format or ("crfsuite" if kind == "attributes" else None), options
    )
    check_format(model.input, format)

    terminal = args.output == STANDARD_STREAM and sys.stdout.isatty()
    has_entities = marks_entities(model.labels, model.scheme)
    to = (
        args.to
        or ("columns" if args.marginals else None)
        or _default_output(args.output, format, model.labels, has_entities, terminal)
    )
    if kind == "attributes" and to not in ("columns", "jsonl"):
        raise ValueError(f"--to {to} needs tokens, and {args.model} takes attributes; use columns or jsonl")
    if to == "words" and not (has_entities and is_segmentation(model.labels)):
        raise ValueError(f"--to words needs a segmentation model, and {args.model} is not one")
    if to in _OWN_FORMATS and (to != format or args.nbest):
        raise ValueError(f"{to} is written only from {to} and without --nbest; use --to columns or jsonl")
    if args.marginals and to != "columns":
        raise ValueError("-v adds to the output columns; jsonl has probabilities without it")
    spans = to not in ("columns", *_OWN_FORMATS)
    request = Request(
        has_entities, spans=spans, probabilities=to == "jsonl", nbest=args.nbest, marginals=args.marginals
    )
    render: dict[str, Callable[..., Iterable[str]]] = {
        "entities": outputs.entities,
        "words": outputs.words,
        "columns": partial(outputs.columns, request=request),
        "conllu": outputs.OwnFormat("conllu", model.labels),
        "csv": outputs.OwnFormat("csv", model.labels),
        "jsonl": partial(outputs.jsonl, request=request),
        "highlight": partial(
            outputs.highlight, request=request, colour=terminal and not os.getenv("NO_COLOR")
        ),
    }

    # A string is a sequence of characters already.
    split = str.strip if kind == "characters" else splitter(args.tokens or "words")

    def batches() -> Iterator[Corpus]:
        for number, corpus in enumerate(corpus for corpus in corpora if corpus.X or corpus.table is not None):
            if number == 0 and corpus.texts:
                _check_text(name, corpus, model, format)
            if corpus.raw:
                corpus.X = list(map(split, corpus.X))
            yield corpus

    def predict(corpus: Corpus) -> tuple[Corpus, outputs.Results]:
        try:
            return corpus, labellings(model, corpus.X, request, args.jobs) if corpus.X else []
        except ValueError as error:
            raise ValueError(f"{name}, counting sequences from line {corpus.lines[0]}: {error}") from None

    def reply(corpus: Corpus, results: outputs.Results) -> str:
        """Silence would leave a program that has sent a line waiting for ever."""
        text = "".join(render[to](corpus, results))
        return "\n" * len(corpus.X) if not text and sender_waits(args.data) else text

    # Reading ahead in a pipe would hold back the answer to a line until the next one came.
    ahead = thread_count(args.jobs) > 1 and os.path.isfile(args.data)
    predicted = one_ahead(predict, batches()) if ahead else map(predict, batches())
    pieces: Iterable[str] = (reply(*batch) for batch in predicted)
    if terminal and to != "highlight":
        pieces = (visible(piece, keep_layout=True) for piece in pieces)
    with streaming_interpreter():
        write_text(args.output, pieces, "utf-8", flush=True)


def _default_output(path: str, format: str, labels: list[Any], has_entities: bool, terminal: bool) -> str:
    if promised := formats.format_by_extension(path):
        if promised in _BY_EXTENSION:
            return _BY_EXTENSION[promised]
        if promised == format and promised in _OWN_FORMATS:
            return promised
        warnings.warn(
            f"{path} will not be in the format {promised}, which tag writes only from that format; "
            "write a .conll or .jsonl file, and convert that",
            stacklevel=1,
        )
    if format == "jsonl":
        return "jsonl"
    if format not in ("text", "segmented"):
        return "columns"
    if has_entities and is_segmentation(labels):
        return "words"
    if terminal:
        return "highlight"
    return "entities" if has_entities else "columns"


def _check_text(name: str, corpus: Corpus, model: Any, format: str) -> None:
    """Point out text that can be tagged, but only to give nonsense."""
    lines = [fields for text in (corpus.texts or ())[:200] if (fields := text.split())]
    labelled = sum(len(fields) > 1 and fields[-1] in model.labels for fields in lines)
    if format == "text" and 2 * labelled > max(len(lines), 2):
        warnings.warn(
            f"{name} was read as raw text, but looks like columns; add --format conll", stacklevel=1
        )
