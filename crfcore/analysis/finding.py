"""What an audit of labels reports."""

from typing import NamedTuple

INCONSISTENT = "inconsistent"


class Finding(NamedTuple):
    """A label that is likely wrong.

    Attributes
    ----------
    sequence, start, end : int
        The tokens of the suggested entity, or of the given one if none is suggested.
    given, suggested : str or None
        Entity types or plain labels; None where there is no entity.
    score : float
        From 0 to 1. It ranks the findings, and is only roughly a probability.
    kind : str
        As of an `Error`, with the suggestion as the gold; "inconsistent" if other sentences are the evidence.
    given_bounds : (start, end) or None
    elsewhere : (sequence, start) or None
        Where the same text has the suggested label.
    """

    sequence: int
    start: int
    end: int
    given: str | None
    suggested: str | None
    score: float
    kind: str
    given_bounds: tuple[int, int] | None
    elsewhere: tuple[int, int] | None = None
