"""The kinds of model. Each is imported only when it is needed: torch and scikit-learn take seconds."""

from importlib import import_module
from typing import NamedTuple

from crfcore.models.base import Model


class Kind(NamedTuple):
    model: str  # the class in the package of this kind's name
    estimator: str  # the public name


KINDS = {
    "bilstm": Kind("BiLSTMModel", "BiLSTMCRF"),
    "crf": Kind("CRFModel", "CRF"),
    "hmm": Kind("HMMModel", "HMM"),
}


def model_class(kind: str) -> type[Model]:
    name = KINDS[kind].model
    return getattr(import_module(f"crfcore.models.{kind}.model"), name)
