from typing import Any

from crfcore._arrays import Floats, Ints

def compile_design(
    offsets: Ints, ids: Ints, values: Floats | None, weight_offsets: Ints, labels: Ints, width: int
) -> tuple[Any, ...]: ...
