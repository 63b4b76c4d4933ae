"""Fast sequence labelling: an HMM, a linear-chain CRF and a BiLSTM-CRF on one lattice."""

from typing import TYPE_CHECKING

from crfcore._lazy import lazy_names

if TYPE_CHECKING:
    from crfcore.estimators.bilstm import BiLSTMCRF as BiLSTMCRF  # not in __all__: it needs torch
    from crfcore.estimators.crf import CRF
    from crfcore.estimators.hmm import HMM
    from crfcore.estimators.loading import load
    from crfcore.features.template import Template
    from crfcore.models.tagging import Entity
    from crfcore.tagger import Tagger

__version__ = "0.2.0"
__all__ = ["CRF", "HMM", "Entity", "Tagger", "Template", "backend", "load"]

# Names and submodules load on first use: scikit-learn and torch take seconds to import.
_HOMES = {
    "BiLSTMCRF": "estimators.bilstm",
    "CRF": "estimators.crf",
    "Entity": "models.tagging",
    "HMM": "estimators.hmm",
    "Tagger": "tagger",
    "Template": "features.template",
    "load": "estimators.loading",
}
_SUBMODULES = [
    "analysis",
    "annotation",
    "compat",
    "distributed",
    "estimator",
    "io",
    "lattice",
    "metrics",
    "nn",
    "plot",
    "report",
    "schemes",
    "scorers",
    "trainer",
    "utils",
]


def backend() -> str:
    """The build of the kernels that is in use: "avx512", "avx2" or "baseline"."""
    from crfcore._kernels import BACKEND

    return BACKEND


__getattr__ = lazy_names(__name__, _HOMES | {name: name for name in _SUBMODULES})


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
