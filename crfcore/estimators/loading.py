"""Opening a model file as the estimator that saved it."""

import os
from typing import Any

import crfcore
from crfcore.io.model_file import read_model
from crfcore.models.registry import KINDS


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a file written by `save`, or by CRFsuite. A damaged file raises ValueError."""
    saved = read_model(path)
    try:
        return getattr(crfcore, KINDS[saved.model.kind].estimator)._from_saved(saved)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)} is damaged: {error}") from error
