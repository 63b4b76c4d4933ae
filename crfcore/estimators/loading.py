"""Opening a model file as the estimator that saved it."""

import os
from importlib import import_module
from typing import Any

from crfcore.io.model_file import read_model

# Each kind's estimator, imported only when a file needs it.
ESTIMATORS = {
    "bilstm": "crfcore.estimators.bilstm:BiLSTMCRF",
    "crf": "crfcore.estimators.crf:CRF",
    "hmm": "crfcore.estimators.hmm:HMM",
}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a file written by `save`, or by CRFsuite. A damaged file raises ValueError."""
    saved = read_model(path)
    module, name = ESTIMATORS[saved.model.kind].split(":")
    try:
        return getattr(import_module(module), name)._from_saved(saved)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)} is damaged: {error}") from error
