"""A bidirectional LSTM, with or without a CRF on top."""

from crfcore._torch import require_torch

require_torch()
