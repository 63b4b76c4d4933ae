"""``crfcore tag``"""

import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from crfcore._threads import thread_count
from crfcore.cli import arguments, outputs
from crfcore.cli.console import visible
from crfcore.cli.data import check_format, options_for
from crfcore.cli.labellings import Request, Results, Shown, labellings
from crfcore.cli.pipeline import one_ahead, streaming_interpreter
from crfcore.cli.streams import check_output, sender_waits
from crfcore.io import formats
from crfcore.io.corpus import Corpus
from crfcore.io.segmented import is_segmentation
from crfcore.io.splitting import as_taken_by
from crfcore.io.text import BLOCK_BYTES, STANDARD_STREAM, name_of, write_text
from crfcore.models.labels import Label
from crfcore.schemes import marks_entities
from crfcore.tagger import Tagger

OUTPUTS = ("entities", "words", "columns", "jsonl", "highlight", "conllu", "csv")
_OWN_FORMATS = ("conllu", "csv")
_SHOWS: dict[str, Shown] = {
    "entities": "entities",
    "jsonl": "entities",
    "highlight": "entities",
    "words": "words",
}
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
    add("--threshold", type=float, metavar="P", help="the entities that are at least so likely")
    add("--phrases", metavar="FILE", help="texts that always come back whole, with their types")
    add("--lexicon", metavar="FILE", help="names to teach the model, for this run")
    add("--encoder", metavar="FOLDER", help="a copy of the model's encoder")
    arguments.add_jobs(parser)
    arguments.add_reading(parser, labelled=False)


def run(args: Namespace) -> None:
    check_output(args.output, args.model, args.data, args.phrases, args.lexicon)
    tagger = Tagger(
        args.model, tokens=args.tokens, phrases=args.phrases, encoder=args.encoder, n_jobs=args.jobs
    )
    if args.lexicon:
        tagger.add_entries(args.lexicon)
    model = tagger.model
    kind, name = model.input.name, name_of(args.data)
    # Longer n-best lists get smaller batches, so that their results fit in memory.
    block_bytes = args.nbest and max(1024, BLOCK_BYTES // args.nbest)
    options = arguments.reading_options(
        args,
        labelled=False,
        block_bytes=block_bytes,
        input_names=model.conventions.columns,
        **options_for(model.input, model.labels, args.tokens),
    )
    format, corpora = formats.scan(
        args.data, args.format or ("crfsuite" if kind == "attributes" else None), options
    )
    check_format(model.input, format)

    terminal = args.output == STANDARD_STREAM and sys.stdout.isatty()
    has_tags = marks_entities(model.labels, model.scheme or model.inner.scheme)
    to = args.to or _default_output(args, format, model.labels, has_tags, terminal)
    if kind not in ("words", "characters", "columns") and to not in ("columns", "jsonl", "csv"):
        raise ValueError(f"--to {to} needs tokens, and {args.model} takes {kind}; use columns or jsonl")
    if to == "words" and not (has_tags and is_segmentation(model.labels)):
        raise ValueError(f"--to words needs a segmentation model, and {args.model} is not one")
    request = _request(args, format, to, has_tags)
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

    def batches() -> Iterator[Corpus]:
        filled = (corpus for corpus in corpora if corpus.X or corpus.table is not None)
        for number, corpus in enumerate(as_taken_by(model.input, filled, name)):
            if to in _OWN_FORMATS and corpus.table is None:
                raise ValueError(
                    f"{args.model} labels characters, and the rows of {name} are words, so {to} has no "
                    "place for the labels; use --to entities, columns or jsonl"
                )
            if number == 0:
                _check_text(name, corpus, model.labels, format)
                _check_phrases(args, corpus, request, is_saved=tagger.phrases is not None)
            yield corpus

    def predict(corpus: Corpus) -> tuple[Corpus, Results]:
        try:
            return corpus, labellings(tagger, corpus, request) if corpus.X else []
        except ValueError as error:
            raise ValueError(f"{name}, counting from line {corpus.lines[0]}: {error}") from None

    def reply(corpus: Corpus, results: Results) -> str:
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


def _request(args: Namespace, format: str, to: str, has_tags: bool) -> Request:
    if to in _OWN_FORMATS and (to != format or args.nbest):
        raise ValueError(f"{to} is written only from {to} and without --nbest; use --to columns or jsonl")
    if args.marginals and to != "columns":
        raise ValueError("-v adds to the output columns; jsonl has probabilities without it")
    shows = _SHOWS.get(to, "labels")
    if args.threshold is not None and (shows != "entities" or args.nbest):
        raise ValueError(
            "--threshold chooses entities: use --to entities, jsonl or highlight, and no --nbest"
        )
    return Request(shows, has_tags, to == "jsonl", args.threshold, args.nbest, args.marginals)


def _default_output(args: Namespace, format: str, labels: list[Label], has_tags: bool, terminal: bool) -> str:
    path = args.output
    if args.marginals:
        return "columns"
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
    if args.threshold is not None:
        return "highlight" if terminal else "entities"
    if format not in ("text", "segmented"):
        return "columns"
    if has_tags and is_segmentation(labels):
        return "words"
    if terminal:
        return "highlight"
    return "entities" if has_tags else "columns"


def _check_text(name: str, corpus: Corpus, labels: list[Label], format: str) -> None:
    """Refuse, or point out, text that can be tagged, but only to give nonsense."""
    known = set(map(str, labels))
    if format == "crfsuite":
        items = list(zip(chain.from_iterable(corpus.X), chain.from_iterable(corpus.y), strict=True))
        if 2 * sum(not item and first not in known for item, first in items) > len(items):
            raise ValueError(
                f"this model takes attributes, not text: a line of {name} must hold a label, which is "
                "ignored, and then attributes, divided by tabs. To tag raw text, train on tokens"
            )
    lines = [fields for text in (corpus.texts or ())[:200] if (fields := text.split())]
    shapes = {
        "conll": sum(len(fields) > 1 and fields[-1] in known for fields in lines),
        "tagged": sum("/" in fields[-1] and fields[-1].rpartition("/")[2] in known for fields in lines),
    }
    for other, count in shapes.items():
        if format == "text" and 2 * count > max(len(lines), 2):
            looks = "columns" if other == "conll" else "words with tags"
            warnings.warn(
                f"{name} was read as raw text, but looks like {looks}; add --format {other}", stacklevel=1
            )


def _check_phrases(args: Namespace, corpus: Corpus, request: Request, is_saved: bool) -> None:
    """Phrases act where `tag` and `segment` do, and must not be dropped in silence elsewhere."""
    as_tags = request.shows == "labels" and request.has_tags
    if corpus.raw and not (as_tags or request.nbest or request.marginals):
        return
    problem = (
        "phrases act on raw text, without --nbest or -v, and give entities or words, not columns of tags"
    )
    if args.phrases:
        raise ValueError(problem)
    if is_saved:
        warnings.warn(f"the model's phrases are not used: {problem}", stacklevel=1)
