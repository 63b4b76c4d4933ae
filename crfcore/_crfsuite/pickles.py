"""Pickles name the modules of their classes, so those from release 0.1.0 need the modules of that release."""

import sys

from crfcore._crfsuite import items, tagger, text_log
from crfcore.models import log


def open_old_pickles() -> None:
    """Importing the class of a pickled estimator or tagger calls this, before pickle looks for the rest."""
    sys.modules["crfcore.optimize.log"] = log
    sys.modules["crfcore.compat.pycrfsuite.log"] = text_log
    sys.modules["crfcore.compat.pycrfsuite.items"] = items
    sys.modules["crfcore.compat.pycrfsuite.tagger"] = tagger
