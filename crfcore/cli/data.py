"""Labelled data as the commands take it in."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from crfcore.cli.arguments import reading_options
from crfcore.cli.console import say
from crfcore.features.inputs import Input, Matrices, Tokens
from crfcore.features.number_extractor import Measurements
from crfcore.io import formats
from crfcore.io.corpus import Corpus, input_of
from crfcore.io.splitting import can_be_split, split_into_characters
from crfcore.io.text import name_of
from crfcore.models.labels import Label
from crfcore.schemes.grammar import split_tag
from crfcore.text import Tokenizer


def read_labelled(path: str, args: Namespace, **overrides: Any) -> tuple[str, Corpus]:
    """Read a file, say what was taken from it, and return its format and content."""
    return next(_labelled(path, args, **overrides))


def _labelled(path: str, args: Namespace, **overrides: Any) -> Iterator[tuple[str, Corpus]]:
    """All of a file or, if it is streamed, its batches. The first settles how the others are taken."""
    options, name = reading_options(args, **overrides), name_of(path)
    if options.streamed:
        format, batches = formats.scan(path, args.format, options)
        corpora: Iterator[Corpus] = (corpus for corpus in batches if any(corpus.X))
    else:
        format, whole = formats.read(path, args.format, options)
        corpora = iter([whole])
    for number, corpus in enumerate(corpora):
        if number == 0:
            say(f"{name}: {corpus.taken} ({corpus.dialect.as_options()})")
        if number == 0 and options.tokens == "characters" and can_be_split(corpus):
            for later in corpora:  # the new tags follow the scheme of the whole file
                corpus.X += later.X
                corpus.y += later.y
                corpus.lines += later.lines
                corpus.texts = corpus.records = None  # which are those of the first batch alone
            split_into_characters(corpus, name)
            say(f"{name}: the tokens were split into characters")
        yield format, corpus


def read_for(
    input: Input,
    labels: list[Label],
    path: str,
    args: Namespace,
    tokenizer: Tokenizer | None = None,
    names: Sequence[str] = (),
) -> Corpus:
    """Labelled data for a model that has this input and these labels. `names` are those of its columns."""
    (corpus,) = batches_for(input, labels, path, args, tokenizer, names, streamed=False)
    return corpus


def batches_for(
    input: Input,
    labels: list[Label],
    path: str,
    args: Namespace,
    tokenizer: Tokenizer | None,
    names: Sequence[str],
    streamed: bool = True,
) -> Iterator[Corpus]:
    """`read_for`, a part of the file at a time."""
    if input.name == "attributes" and args.format is None:
        args = Namespace(**vars(args) | {"format": "crfsuite"})
    options = options_for(input, labels, args.tokens, tokenizer)
    # A numbered label is an integer in JSON and a string in columns; the model's spelling holds.
    spelled = {str(label): label for label in labels}
    unseen = str if isinstance(labels[0], str) else _as_number
    respelled: dict[Label, Label] = {}
    for format, corpus in _labelled(path, args, streamed=streamed, input_names=names, **options):
        check_format(input, format)
        is_sample = not respelled and sum(map(len, corpus.X)) >= 100
        if is_sample and input.name == "words" and input_of(corpus).name == "characters":
            warnings.warn(f"the model takes words, but {name_of(path)} has characters", stacklevel=1)
        respelled |= {label: spelled.get(str(label), unseen(label)) for label in labels_of(corpus)}
        corpus.y = [[respelled[label] for label in row] for row in corpus.y]
        yield corpus
    theirs = list(respelled.values())
    if not theirs:
        raise ValueError(f"{name_of(path)}: no labelled tokens in this file")
    if _meanings(theirs).isdisjoint(_meanings(labels)):
        raise ValueError(
            f"{name_of(path)} has labels such as {theirs[0]!r}, and the model only others, such as "
            f"{labels[0]!r}; choose them with --label-column, or name numbers with --label-names"
        )
    check_types(name_of(path), theirs, labels, "the model's")


def check_types(name: str, gold: Iterable[Label], others: Iterable[Label], whose: str) -> None:
    """Point out entity types that are named so differently that every score must be 0."""
    own, other = ({tag[1] for tag in map(split_tag, labels) if tag and tag[1]} for labels in (gold, others))
    if own and other and own.isdisjoint(other):
        listed = [", ".join(sorted(types)[:6]) + ", ..." * (len(types) > 6) for types in (own, other)]
        warnings.warn(
            f"no entity type of {name} ({listed[0]}) is one of {whose} ({listed[1]}), so no entity can "
            "match; give the types the same names",
            stacklevel=1,
        )


def _as_number(label: Label) -> Label:
    return int(label) if str(label).removeprefix("-").isdecimal() else label


def _meanings(labels: list[Label]) -> set[Label]:
    """Plain labels, and the types of tags."""
    return {tag[1] if (tag := split_tag(label)) and label != "O" else label for label in labels}


def labels_of(corpus: Corpus) -> list[Label]:
    return list(dict.fromkeys(chain.from_iterable(corpus.y)))


def options_for(
    input: Input, labels: list[Label], tokens: str | None, tokenizer: Tokenizer | None = None
) -> dict[str, Any]:
    """The reading options that give data as a model takes it."""
    known = [str(label) for label in labels]
    if isinstance(input, Measurements | Matrices):
        numeric = input.numeric if isinstance(input, Measurements) else range(input.n_columns)
        return {"n_columns": input.n_columns, "numeric_inputs": numeric, "known_labels": known}
    if input.name == "symbols":
        raise ValueError("this model takes integer symbols, not text, so it can only be used from Python")
    if tokens is not None and (tokens == "characters") != (input.name == "characters"):
        raise ValueError(f"this model takes {input.name}, so --tokens {tokens} does not apply")
    own_template = {"for_template": True} if isinstance(input, Tokens) and not input.fold else {}
    return own_template | {
        "tokens": "characters" if input.name == "characters" else tokens or "words",
        "tokenizer": None if tokens else tokenizer,
        "n_columns": max(1, input.n_columns) if isinstance(input, Tokens) else 1,
        "known_labels": known,
    }


def check_format(input: Input, format: str) -> None:
    if (input.name == "attributes") != (format == "crfsuite"):
        raise ValueError(f"this model takes {input.name}, which the format {format} does not hold")
    if isinstance(input, Measurements | Matrices) and format in ("text", "segmented"):
        raise ValueError("this model takes columns of numbers, not text; add --format csv or --format conll")
    if isinstance(input, Tokens) and input.n_columns > 1 and format in ("text", "segmented"):
        raise ValueError(
            f"this model takes {input.n_columns} columns, not text: if the data has them, add --format "
            "conll; to tag raw text, train with --feature-columns none"
        )
