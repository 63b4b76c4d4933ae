"""A CRF layer for PyTorch."""

from crfcore._torch import require_torch

require_torch()

from crfcore.nn.crf import CRF  # noqa: E402

__all__ = ["CRF"]
