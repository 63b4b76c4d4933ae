"""Where and how torch computes: the device, its threads, and subnormal numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

from crfcore._torch import require_torch

require_torch()

import torch  # noqa: E402

Device = str | int | torch.device


def checked_device(device: Device) -> torch.device:
    try:
        probe = torch.ones(1, device=device)
        probe.item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(f"device {device!r} cannot be used: {str(error).splitlines()[0]}") from None
    return probe.device


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if n_threads != before:  # setting it empties torch's caches
        torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        if n_threads != before:
            torch.set_num_threads(before)


@contextmanager
def no_subnormals() -> Iterator[None]:
    """Adam's averages for rare tokens decay into subnormal numbers, which many processors are slow on."""
    before = bool(torch.tensor(2e-38, dtype=torch.float32) / 4 == 0)  # torch has no way to ask
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)
