"""Options that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from crfcore.io.corpus import Column, Options
from crfcore.io.formats import SCANNERS
from crfcore.io.tokens import SPLITTERS
from crfcore.schemes import check_scheme


def add_reading(parser: ArgumentParser, labelled: bool = True) -> None:
    group = parser.add_argument_group("reading data", "A column is a name, or a number that counts from 1.")
    add = group.add_argument
    formats = [name for name in SCANNERS if not labelled or name != "text"]
    add("--format", choices=formats, help="default: by the file's extension")
    add("--encoding", default="utf-8", metavar="NAME", help="such as gb18030 or latin-1 (default: utf-8)")
    add("--token-column", type=column, metavar="COLUMN", help="the column, or JSON key, of the tokens")
    if labelled:
        add("--label-column", type=column, metavar="COLUMN", help="the column, or JSON key, of the labels")
        add("--label-names", type=names, metavar="A,B,...", help="what the labels 0, 1, ... stand for")
    add("--feature-columns", type=columns, metavar="A,B,...", help="further input columns, or 'none'")
    add("--sentence-column", type=column, metavar="COLUMN", help="the sentence ids of a CSV file")
    add("--tokens", choices=list(SPLITTERS), help="how to split text (default: by the model or the script)")


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=positive, metavar="N", help="threads (default: all cores)")


def reading_options(args: Namespace, **overrides: Any) -> Options:
    given = {name: value for name, value in vars(args).items() if name in Options.__dataclass_fields__}
    return Options(**given | overrides)


def column(text: str) -> Column:
    """A name, or a number as the readers count: from 0, with -1 for the last."""
    if not re.fullmatch(r"-?\d+", text.strip()):
        return text
    if int(text) == 0:
        raise ArgumentTypeError("columns count from 1")
    return int(text) - (int(text) > 0)


def names(text: str) -> list[str]:
    """A list as typed, or as pasted from Python or JSON."""
    items = [item.strip().strip("'\"") for item in re.split("[,，]", text.strip().strip("[]"))]
    if not all(items):
        raise ArgumentTypeError(f"{text!r} has an empty item")
    return items


def columns(text: str) -> list[Column]:
    return [] if text.lower() in ("none", "") else [column(name) for name in names(text)]


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def scheme(text: str) -> str:
    try:
        return check_scheme(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
