"""Sequences of items, as python-crfsuite reads them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from crfcore.features.attributes import AttributeWalker
from crfcore.features.inputs import Attributes, WrongInput
from crfcore.features.rows import SparseRows
from crfcore.features.sequences import as_sequence
from crfcore.features.strings import StringTable

Item = dict[bytes, float]


class ItemSequence:
    """A copy of a sequence with each item reduced to names and values. It goes wherever a sequence does.

    An item is a feature dict or a list of names. A str is one name for each character.
    """

    def __init__(self, pyseq: Iterable[Any]) -> None:
        names = StringTable()
        self._items = as_items(encode(pyseq, names), unpacked(names))

    def items(self) -> list[dict[str, float]]:
        """A {name: value} dict for each item. The values of a repeated name are added."""
        return [{name.decode(): value for name, value in item.items()} for item in self._items]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<ItemSequence of size {len(self)}>"


def spelled_out(xseq: Iterable[Any], index: int = 0) -> list[Any]:
    """The items, with each str among them as the list of its characters."""
    items = xseq if isinstance(xseq, str) else as_sequence(xseq, index)
    return [list(item) if isinstance(item, str) else item for item in items]


def encode(xseq: Iterable[Any], names: StringTable, index: int = 0) -> SparseRows:
    """A row for each item of the sequence with this index. New names join the table. Values are float64."""
    walker = AttributeWalker(names, True)
    Attributes().read_into(walker, [spelled_out(xseq, index)], index)
    for name, (positions, _) in walker.vectors.items():
        raise WrongInput(
            f"sequence {index}, position {positions[0]}: feature {name!r} is a vector, which crfcore.CRF "
            "takes; here, pass {'0': x0, '1': x1, ...}"
        )
    _, offsets, ids, values = walker.finish()
    return SparseRows(offsets, ids, None if values is None else values.astype(float, copy=False))


def unpacked(names: StringTable) -> list[bytes]:
    return names.pack().tobytes().split(b"\0")


def as_items(rows: SparseRows, names: list[bytes]) -> list[Item]:
    """The inverse of `encode`."""
    keys = [names[number] for number in rows.ids.tolist()]
    values = [1.0] * len(keys) if rows.values is None else rows.values.astype(float).tolist()
    items = []
    for start, end in pairwise(rows.offsets.tolist()):
        item = dict(zip(keys[start:end], values[start:end], strict=True))
        if len(item) < end - start:
            item = dict.fromkeys(item, 0.0)
            for k in range(start, end):
                item[keys[k]] += values[k]
        items.append(item)
    return items
