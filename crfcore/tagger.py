"""A saved model, for prediction alone."""

import os

from crfcore.io.model_file import read_model
from crfcore.models.base import Model
from crfcore.models.labels import Label
from crfcore.predictor import Predictor


class Tagger(Predictor):
    """Predicts with any model that `save` or CRFsuite wrote, and starts sooner than `crfcore.load`.

    It imports neither scikit-learn nor SciPy, nor torch unless the model needs it. Threads can share it.

    Parameters
    ----------
    path : path
    n_jobs : int
        Threads. None uses every core that the process may.
    """

    def __init__(self, path: str | os.PathLike[str], *, n_jobs: int | None = None) -> None:
        self._saved = read_model(path)
        self.n_jobs = n_jobs

    def _fitted(self) -> Model:
        return self._saved.model

    @property
    def classes_(self) -> list[Label]:
        """The labels, in the order of the columns of `predict_proba`."""
        return list(self._fitted().labels)
