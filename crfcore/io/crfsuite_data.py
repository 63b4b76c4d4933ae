"""CRFsuite's text data: one item a line, its label and then its attributes, divided by tabs."""

import math
import re
import sys
from collections.abc import Iterator

from crfcore.io.corpus import MAX_STREAMED, Blocks, Corpus, Options
from crfcore.io.text import excerpt, fault, numbered_lines

_NAME = re.compile(r"(?:[^\\:]++|\\[:\\]?)*+")
_ESCAPE = re.compile(r"\\([:\\])")
_NUMBER = re.compile(r" *[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)? *", re.ASCII)


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    corpus = Corpus(taken="labels from the first field; attributes from the others")
    weights: list[float] = []
    weight, inside = 1.0, False
    for block in blocks:
        for number, line in numbered_lines(*block):
            first, *fields = line.removeprefix("\ufeff").split("\t")
            try:
                if not line.strip():
                    weight, inside = 1.0, False
                elif first.startswith("@"):
                    weight = _weight(first)
                elif options.labelled and not first.strip():
                    raise ValueError("the label is missing")
                else:
                    if not inside:
                        corpus.X.append([])
                        corpus.y.append([])
                        corpus.lines.append(number)
                        weights.append(weight)
                    corpus.X[-1].append(_item(fields))
                    corpus.y[-1].append(_label(first))
                    inside = True
            except ValueError as error:
                raise fault(name, number, str(error)) from None
            if inside:
                weights[-1] = weight
        if options.stream_limit:
            if inside and len(corpus.X[-1]) > MAX_STREAMED:
                problem = f"a sequence of more than {MAX_STREAMED:,} items starts here"
                raise fault(name, corpus.lines[-1], problem)
            done = len(corpus.X) - inside
            yield Corpus(corpus.X[:done], corpus.y[:done], corpus.lines[:done], taken=corpus.taken)
            del corpus.X[:done], corpus.y[:done], corpus.lines[:done], weights[:done]
    if options.labelled and corpus.X and not any(map(any, corpus.X)):
        raise fault(name, corpus.lines[0], "no item has an attribute; fields must be divided by tabs")
    corpus.weights = weights if any(weight != 1 for weight in weights) else None
    yield corpus


def _split(field: str) -> tuple[str, str | None]:
    """The name and, after the first colon that is not escaped, the value."""
    if "\\" not in field:
        name, colon, value = field.partition(":")
        return name, value if colon else None
    end = _NAME.match(field).end()  # type: ignore[union-attr]
    return _ESCAPE.sub(r"\1", field[:end]), field[end + 1 :] if end < len(field) else None


def _number(value: str | None, field: str) -> float:
    if value is None or not _NUMBER.fullmatch(value) or not math.isfinite(float(value)):
        raise ValueError(f"in {excerpt(field)}, a finite number must follow the colon; in a name, write \\:")
    return float(value)


def _weight(field: str) -> float:
    name, value = _split(field)
    if name != "@weight":
        raise ValueError(f"unknown declaration {excerpt(field)}; the only one is @weight:NUMBER")
    if (weight := _number(value, field)) < 0:
        raise ValueError(f"the weight {weight} is negative")
    return weight


def _label(field: str) -> str:
    """CRFsuite drops whatever follows a colon. This drops only a number, so ``:`` stays a label."""
    name, value = _split(field)
    return name if value is None or (name and _NUMBER.fullmatch(value)) else _ESCAPE.sub(r"\1", field)


def _item(fields: list[str]) -> dict[str, float]:
    item: dict[str, float] = {}
    for field in filter(None, fields):
        name, value = _split(field)
        name = sys.intern(name)
        item[name] = item.get(name, 0.0) + (1.0 if value is None else _number(value, field))
    return item
