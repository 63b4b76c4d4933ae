"""The vector kernels, in the build that this processor runs best."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

try:
    from crfcore._kernels.cpu import supported
except ModuleNotFoundError as error:
    raise ImportError(
        f"the source folder {os.path.dirname(__path__[0])} is not built for this Python: "
        "run `pip install -e .` in its checkout"
    ) from error

AVAILABLE = supported()
BACKEND = os.environ.get("CRFCORE_BACKEND") or AVAILABLE[0]
if BACKEND not in AVAILABLE:
    raise ImportError(f"CRFCORE_BACKEND is {BACKEND!r}, but this processor runs {' or '.join(AVAILABLE)}")

if TYPE_CHECKING:  # all builds have one interface
    from crfcore._kernels import interface as float32
    from crfcore._kernels import interface as float64
else:
    float32 = import_module(f"{__name__}.{BACKEND}_float32")
    float64 = import_module(f"{__name__}.{BACKEND}_float64")

__all__ = ["AVAILABLE", "BACKEND", "float32", "float64"]
