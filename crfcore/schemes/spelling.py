"""How a tag joins its mark to its type: ``B-PER``, ``B_PER``, ``PER-B`` or ``PER_B``."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

#: A mark such as B, which is called the prefix wherever it stands, and a type.
Tag = tuple[str, str]

_PREFIXES = frozenset("BIMELSU")


class Spelling(NamedTuple):
    separator: str = "-"
    type_first: bool = False

    def tag(self, prefix: str, kind: str) -> str:
        if not kind:
            return prefix
        return self.separator.join((kind, prefix) if self.type_first else (prefix, kind))

    def split(self, label: object) -> Tag | None:
        if not isinstance(label, str):
            return None
        if label == "O" or label in _PREFIXES:
            return label, ""
        if self.type_first:
            kind, _, prefix = label.rpartition(self.separator)
        else:
            prefix, _, kind = label.partition(self.separator)
        return (prefix, kind) if kind and prefix in _PREFIXES else None


USUAL = Spelling()
SPELLINGS = (USUAL, Spelling("_"), Spelling("-", True), Spelling("_", True))


def spelling_of(labels: Iterable[object]) -> Spelling:
    """The spelling in which most of these distinct labels are tags; the usual one on a tie."""
    labels = list(labels)
    if all(map(USUAL.split, labels)):
        return USUAL
    return max(SPELLINGS, key=lambda spelling: sum(spelling.split(label) is not None for label in labels))


def split_tag(label: object, first: Spelling = USUAL) -> Tag | None:
    """The prefix and the type of a tag in any spelling, or ``None`` for a plain label."""
    for spelling in (first, *SPELLINGS):
        if tag := spelling.split(label):
            return tag
    return None


def split_tags(labels: Sequence[object]) -> list[Tag | None]:
    """As `split_tag`, but the other labels settle what one such as ``S-B`` means."""
    spelling = spelling_of(labels)
    return [split_tag(label, spelling) for label in labels]
