"""Overlaps reading and writing, which hold the GIL, with prediction, whose kernels release it."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def one_ahead(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As ``map``, with each result computed while the one before is used and the next item is made."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as executor:
        running = None
        for item in items:
            previous, running = running, executor.submit(function, item)
            if previous is not None:
                yield previous.result()
        if running is not None:
            yield running.result()


@contextmanager
def streaming_interpreter() -> Iterator[None]:
    """Collect garbage seldom, since batches hold no cycles, and hand the GIL to a waiting thread soon."""
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(1_000_000)
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)
