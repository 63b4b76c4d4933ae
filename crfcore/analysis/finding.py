"""What an audit of labels reports."""

from typing import NamedTuple

INCONSISTENT = "inconsistent"


class Finding(NamedTuple):
    """A label that is likely wrong. `start` and `end` are those of the suggested entity, if there is one."""

    sequence: int
    start: int
    end: int
    given: str | None  # an entity type or a plain label; None where there is no entity
    suggested: str | None
    score: float  # from 0 to 1; the higher, the likelier that the given label is wrong
    kind: str  # as of an `Error`, with the suggestion as the gold; or "inconsistent"
    given_bounds: tuple[int, int] | None
    elsewhere: tuple[int, int] | None = (
        None  # a sequence and start where the same text has the suggested label
    )
