"""As ``sklearn_crfsuite.estimator``."""

from crfcore.estimators.crf import CRF

__all__ = ["CRF"]
