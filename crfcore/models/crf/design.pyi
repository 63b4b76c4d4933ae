from typing import Any

from crfcore._arrays import Floats, Ints

def compile_design(
    starts: Ints,
    ends: Ints,
    ids: Ints,
    values: Floats | None,
    bounds: Ints,
    weight_offsets: Ints,
    labels: Ints,
    width: int,
) -> tuple[Any, ...]: ...
