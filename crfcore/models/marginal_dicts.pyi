from typing import Any

from crfcore._arrays import Floats

def as_dicts(labels: list[Any], marginals: Floats) -> list[dict[Any, float]]: ...
