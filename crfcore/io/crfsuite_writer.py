"""Feature dicts written as CRFsuite's text data."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from crfcore.io.text import StrPath, excerpt, write_text
from crfcore.io.writable import paired, unwritable

_UNWRITABLE = re.compile(r"[\t\n\r\0]")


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
