"""Stands in for python-crfsuite: `from crfcore.compat import pycrfsuite`.

It does not import scikit-learn. `CRFSUITE_VERSION` is the release that it follows, and `_logparser` and
`_dumpparser` are there too. Taggers and item sequences can be pickled, a tagger without its current sequence.
"""

from crfcore._crfsuite.items import ItemSequence
from crfcore._crfsuite.pickles import open_old_pickles
from crfcore._crfsuite.tagger import Tagger
from crfcore.compat.pycrfsuite import _dumpparser, _logparser  # noqa: F401
from crfcore.compat.pycrfsuite.trainer import BaseTrainer, Trainer

__all__ = ["CRFSUITE_VERSION", "BaseTrainer", "CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]

CRFSUITE_VERSION = "0.12.2"  # the release whose model files and parameters these are

open_old_pickles()


class CRFSuiteError(Exception):
    """For `except` clauses. crfcore itself raises ValueError, TypeError or OSError, with the cause."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code
