"""CRFsuite's text data: one item a line, its label and then its attributes, divided by tabs."""

import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, overload

from crfcore.io.corpus import MAX_STREAMED, Blocks, Corpus, Options, Sequences, whole
from crfcore.io.text import StrPath, excerpt, fault, name_of, numbered_lines, write_text
from crfcore.io.writable import paired, unwritable

_NAME = re.compile(r"(?:[^\\:]++|\\[:\\]?)*+")
_ESCAPE = re.compile(r"\\([:\\])")
_NUMBER = re.compile(r" *[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)? *", re.ASCII)
_UNWRITABLE = re.compile(r"[\t\n\r\0]")


@overload
def read_crfsuite(
    path: StrPath, *, encoding: str = ..., return_weights: Literal[False] = ...
) -> tuple[Sequences, Sequences]: ...
@overload
def read_crfsuite(
    path: StrPath, *, encoding: str = ..., return_weights: Literal[True]
) -> tuple[Sequences, Sequences, list[float]]: ...
def read_crfsuite(path: StrPath, *, encoding: str = "utf-8", return_weights: bool = False) -> tuple[Any, ...]:
    """Read each item as a dict of attribute values. Repeated attributes add up.

    With ``return_weights``, also return the ``@weight`` of each sequence, to pass as ``sample_weight``.
    """
    options = Options(encoding)
    corpus = whole(path, scan(name_of(path), options.blocks(path), options))
    if return_weights:
        return corpus.X, corpus.y, corpus.weights or [1.0] * len(corpus.X)
    if corpus.weights:
        warnings.warn(f"{name_of(path)} weights its sequences; pass return_weights=True", stacklevel=2)
    return corpus.X, corpus.y


def write_crfsuite(
    path: StrPath,
    X: Iterable[Any],
    y: Iterable[Any],
    *,
    encoding: str = "utf-8",
    sample_weight: Sequence[float] | None = None,
) -> None:
    """Write feature dicts, or lists of attribute names, as `crfcore.CRF` takes them."""
    X = list(X)
    if sample_weight is not None and len(sample_weight) != len(X):
        raise ValueError(f"X has {len(X)} sequences but sample_weight has {len(sample_weight)}")

    def pieces() -> Iterator[str]:
        for number, items, labels in paired(X, y):
            if not labels:
                raise ValueError(f"sequence {number} is empty, which this format cannot hold")
            if sample_weight is not None and sample_weight[number] != 1:
                if not 0 <= sample_weight[number] < math.inf:
                    raise ValueError(f"the weight of sequence {number} is {sample_weight[number]}")
                yield f"@weight:{float(sample_weight[number])!r}\n"
            for position, (item, label) in enumerate(zip(items, labels, strict=True)):
                try:
                    yield _line(item, str(label))
                except (TypeError, ValueError) as error:
                    raise unwritable(number, position, str(error)) from None
            yield "\n"

    write_text(path, pieces(), encoding)


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    corpus = Corpus(taken="labels from the first field; attributes from the others")
    weights: list[float] = []
    items: list[dict[str, float]] = []
    labels: list[str] = []
    weight = 1.0
    start = 0

    def end_sequence() -> None:
        nonlocal items, labels, weight
        if items:
            corpus.X.append(items)
            corpus.y.append(labels)
            corpus.lines.append(start)
            weights.append(weight)
        items, labels, weight = [], [], 1.0

    for block in blocks:
        for number, line in numbered_lines(*block):
            if not line.strip():
                end_sequence()
                continue
            first, *fields = line.removeprefix("\ufeff").split("\t")
            try:
                if first.startswith("@"):
                    weight = _weight(first)
                    continue
                if options.labelled and not first.strip():
                    raise ValueError("the label is missing")
                labels.append(_label(first))
                items.append(_item(fields))
            except ValueError as error:
                raise fault(name, number, str(error)) from None
            start = number if len(items) == 1 else start
        if not options.labelled:
            if len(items) > MAX_STREAMED:
                raise fault(name, start, f"a sequence of more than {MAX_STREAMED:,} items starts here")
            yield corpus
            corpus, weights = Corpus(), []
    end_sequence()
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


def _line(item: Any, label: str) -> str:
    if not label.strip() or label.startswith("@"):
        raise ValueError(f"this format cannot hold the label {label!r}")
    if isinstance(item, str | bytes):
        raise ValueError(f"this format holds attributes, not tokens such as {excerpt(item)}")
    fields = [_escaped(label)]
    for name, value in _attributes(item, ""):
        if not math.isfinite(value):
            raise ValueError(f"the value of {excerpt(name)} is {value}")
        fields.append(_escaped(name) if value == 1 and name else f"{_escaped(name)}:{value!r}")
    return "\t".join(fields) + "\n"


def _attributes(item: Any, prefix: str) -> Iterator[tuple[str, float]]:
    if not isinstance(item, Mapping):
        yield from ((prefix + _text(name), 1.0) for name in item)
        return
    for key, value in item.items():
        name = prefix + _text(key)
        if isinstance(value, str | bytes):
            yield f"{name}:{_text(value)}", 1.0
        elif isinstance(value, Mapping | list | set):
            yield from _attributes(value, f"{name}:")
        elif getattr(value, "ndim", 0):
            raise ValueError(f"this format cannot hold the array under {excerpt(name)}")
        elif value is not None:
            yield name, float(value)


def _text(name: Any) -> str:
    if not isinstance(name, str | bytes):
        raise ValueError(f"the name {excerpt(name)} is not a string")
    return name if isinstance(name, str) else name.decode()


def _escaped(name: str) -> str:
    if _UNWRITABLE.search(name):
        raise ValueError(f"this format cannot hold the tab, line break or NUL in {excerpt(name)}")
    return name.replace("\\", "\\\\").replace(":", "\\:")
