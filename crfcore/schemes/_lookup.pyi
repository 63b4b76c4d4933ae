from collections.abc import Callable
from typing import Any

from crfcore._arrays import Ints

def look_up(
    rows: list[Any],
    offsets: Ints,
    known: dict[Any, int],
    number: Callable[[Any], int],
    out: Ints,
) -> None: ...
