"""Options that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from typing import Any

from crfcore.io.corpus import Options
from crfcore.io.dialect import CHOICES, NONE, Column
from crfcore.io.formats import FORMATS
from crfcore.schemes import check_scheme
from crfcore.text import KINDS


def add_reading(parser: ArgumentParser, labelled: bool = True) -> None:
    about = "What is not given is taken from the file. A column is a name, or a number that counts from 1."
    add = parser.add_argument_group("reading data", about).add_argument
    formats = [name for name in FORMATS if not labelled or name != "text"]
    add("--format", choices=formats, help="default: by the file's extension")
    add("--encoding", default="utf-8", metavar="NAME", help="such as gb18030 or latin-1 (default: utf-8)")
    add("--token-column", type=column, metavar="COLUMN", help="the column, or JSON key, of the tokens")
    if labelled:
        add("--label-column", type=column, metavar="COLUMN", help="the column, or JSON key, of the labels")
        add("--label-names", type=names, metavar="A,B,...", help="what the labels 0, 1, ... stand for")
    add("--feature-columns", type=columns, metavar="A,B,...", help="further input columns, or 'none'")
    add("--numeric-columns", type=columns, metavar="A,B,...", help="those that hold amounts, or 'none'")
    add("--sentence-column", type=column, metavar="COLUMN", help="the sentence ids of a CSV file, or 'none'")
    add("--tokens", choices=list(KINDS), help="how to split text (default: by the model or the script)")

    add = parser.add_argument_group("the layout of a table").add_argument
    add("--separator", metavar="MARK", help="tab, space or one character")
    add("--width", type=positive, metavar="N", help="the number of columns")
    add("--skip-lines", type=int, metavar="N", help="the lines above the table")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--quoted", action=BooleanOptionalAction, help="whether the cells of CoNLL columns are in quotes")
    add("--spaced-labels", action=BooleanOptionalAction, help="whether an entity type may hold spaces")
    add("--comments", type=words, metavar="A,B,...", help="the words after '# ' that start a comment")

    add = parser.add_argument_group("the layout of JSON", "A key may be a path: data.text").add_argument
    add("--records-key", metavar="KEY", help="where the records are, if they lie within another")
    add("--text-key", metavar="KEY", help="where the text is")
    if labelled:
        add("--span-keys", type=names, metavar="START,END,TYPE[,MENTION]", help="the keys of a span")
        add("--ends", choices=CHOICES["ends"], help="whether a span's end is its last character")
        add("--offsets", choices=CHOICES["offsets"], help="what the offsets of spans count")


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=positive, metavar="N", help="threads (default: all cores)")


def reading_options(args: Namespace, **overrides: Any) -> Options:
    given = {name: value for name, value in vars(args).items() if name in Options.__dataclass_fields__}
    given["for_template"] = bool(
        vars(args).get("template") or dict(vars(args).get("set", ())).get("template")
    )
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


def words(text: str) -> list[str]:
    return [] if text.lower() in (NONE, "") else names(text)


def columns(text: str) -> list[Column]:
    return list(map(column, words(text)))


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def scheme(text: str) -> str:
    try:
        return check_scheme(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
