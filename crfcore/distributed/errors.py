"""Errors about a bag."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask.bag import Bag

from crfcore.features.inputs import WrongInput


def check_bag(bag: Any, contents: str) -> None:
    if not isinstance(bag, Bag):
        raise TypeError(f"expected a dask.bag.Bag of {contents}, not a {type(bag).__name__}")


@contextmanager
def in_partition(index: int) -> Iterator[None]:
    """Say in errors which partition it is; their sequence numbers count from its start."""
    try:
        yield
    except (TypeError, ValueError) as error:
        problem = str(error) or type(error).__name__  # a UnicodeError comes from a worker without its text
        raise WrongInput(f"partition {index} of the bag: {problem}") from error
