from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def look_up(
    rows: list[Any],
    offsets: NDArray[np.int64],
    known: dict[Any, int],
    number: Callable[[Any], int],
    out: NDArray[np.int32],
) -> None: ...
