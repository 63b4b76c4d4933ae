"""``crfcore convert``"""

import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

from crfcore import io
from crfcore.cli import arguments
from crfcore.cli.data import input_of, read_labelled
from crfcore.cli.retagging import change_scheme
from crfcore.io.corpus import tokens_of
from crfcore.io.formats import format_by_extension
from crfcore.io.segmented import is_segmentation, tags_of
from crfcore.io.text import STANDARD_STREAM
from crfcore.io.tokens import joined
from crfcore.schemes import SCHEMES

WRITERS: dict[str, Any] = {
    "conll": io.write_conll,
    "conllu": io.write_conllu,
    "jsonl": io.write_jsonl,
    "doccano": io.write_jsonl,
    "csv": io.write_csv,
    "segmented": io.write_segmented,
    "crfsuite": io.write_crfsuite,
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="labelled data, or - for standard input")
    add("target", metavar="OUTPUT", nargs="?", help="default: standard output")
    add("-o", "--output", metavar="OUTPUT", help="the same")
    add("--to", choices=list(WRITERS), help="default: by the extension of OUTPUT, else the format of DATA")
    add("--scheme", type=arguments.scheme, help=f"rewrite the tags as {', '.join(SCHEMES)}")
    arguments.add_reading(parser)


def run(args: Namespace) -> None:
    if args.target and args.output:
        raise ValueError("OUTPUT is given twice")
    output = args.target or args.output or STANDARD_STREAM
    arguments.check_output(output, args.data)
    source, corpus = read_labelled(args.data, args)
    target = args.to or format_by_extension(output) or source
    if (input_of(corpus).kind == "attributes") != (target == "crfsuite"):
        raise ValueError(
            f"crfsuite data holds attributes and other formats hold tokens: {source} cannot become {target}"
        )
    if args.scheme:
        change_scheme(corpus, args.scheme)

    extra: dict[str, Any] = {}
    X, y = corpus.X, corpus.y
    if target == "doccano":
        extra["texts"] = corpus.texts or [joined(tokens_of(items)) for items in X]
    elif target != "jsonl" and not all(X):
        warnings.warn(f"left out {sum(not items for items in X)} empty sequence(s)", stacklevel=1)
        X, y = list(filter(None, X)), list(filter(None, y))
    if target == "crfsuite":
        extra["sample_weight"] = corpus.weights
    elif target == "conllu" and source == "conllu":
        extra = {"label_column": corpus.label_column, "feature_columns": args.feature_columns or ()}
    elif target == "segmented" and not is_segmentation({label for labels in y for label in labels}):
        if input_of(corpus).kind == "characters":
            raise ValueError("segmented text needs words, or characters with the tags B, M, E and S")
        sentences = [" ".join(tokens_of(items)).split() for items in X]
        X, y = [list("".join(words)) for words in sentences], list(map(tags_of, sentences))
    WRITERS[target](output, X, y, **extra)
