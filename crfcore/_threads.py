"""A thread pool that lives for one call."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from threading import RLock
from typing import TYPE_CHECKING, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
_blas_lock = RLock()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(n_jobs: int | None) -> int:
    """None is every usable core, capped by OMP_NUM_THREADS; -1 is every one, -2 all but one, and so on."""
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(usable_cores(), int(cap)) if cap.isdecimal() and int(cap) else usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, usable_cores() + 1 + int(n_jobs))


@cache
def _blas() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  # it may bring a BLAS of its own
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For NumPy's linear algebra, whose last bits would otherwise depend on the number of cores."""
    with _blas_lock, _blas().limit(limits=1):
        yield


class Pool:
    """Maps functions over tasks on `n_jobs` threads, the caller's among them. One task runs inline."""

    def __init__(self, n_jobs: int | None) -> None:
        self.n_threads = thread_count(n_jobs)
        self._executor: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown()

    def map(self, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
        """The results in the order of the tasks; where tasks fail, the earliest one's error."""
        n_helpers = min(self.n_threads, len(tasks)) - 1
        if n_helpers <= 0:
            return [function(task) for task in tasks]
        if self._executor is None:
            from concurrent.futures import ThreadPoolExecutor

            self._executor = ThreadPoolExecutor(self.n_threads - 1, thread_name_prefix="crfcore")
        waiting = list(reversed(range(len(tasks))))
        results: dict[int, R] = {}
        errors: dict[int, Exception] = {}

        def work() -> None:
            while not errors:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                try:
                    results[index] = function(tasks[index])
                except Exception as error:
                    errors[index] = error

        helpers = [self._executor.submit(work) for _ in range(n_helpers)]
        try:
            work()
        finally:
            waiting.clear()  # so that an interrupt waits for the running tasks alone
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if errors:
            raise errors[min(errors)]
        return [results[index] for index in range(len(tasks))]
