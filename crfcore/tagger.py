"""A saved model, for prediction alone."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from crfcore.features.knowledge.encoder import Runtime
from crfcore.io.model_file import read_model
from crfcore.io.phrases import PhraseSource
from crfcore.models.base import Model
from crfcore.models.entries import with_entries
from crfcore.models.labels import Label
from crfcore.predictor import Predictor
from crfcore.text import Tokenizer

if TYPE_CHECKING:
    from crfcore.io.resources import Dictionary


class Tagger(Predictor):
    """Predicts with any model that `save` or CRFsuite wrote, and starts sooner than `crfcore.load`.

    It imports neither scikit-learn nor SciPy, nor torch unless the model needs it. Threads can share it.

    Parameters
    ----------
    path : path
    tokens : {"characters", "words", "whitespace"}
        How raw text is split. None leaves it as it was saved.
    phrases : mapping or path
        Texts that always come back whole, with their types. None leaves them as they were saved.
    encoder : str or path
        A folder, or another name, with a copy of the encoder that the model was trained with.
    device : str or torch.device
        Where that encoder runs.
    n_jobs : int
        Threads. None uses every core that the process may.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        tokens: str | None = None,
        phrases: PhraseSource | None = None,
        encoder: str | os.PathLike[str] | None = None,
        device: object = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self._saved = read_model(path)
        model = self._saved.model
        runtime = Runtime(None if encoder is None else os.fspath(encoder), str(device))
        self._model = model.with_knowledge(model.knowledge.running(runtime))
        self.tokens = self._saved.params.get("tokens") if tokens is None else tokens
        self.phrases = self._saved.params.get("phrases") if phrases is None else phrases
        self.n_jobs = n_jobs
        self._phrases()  # a bad file fails now

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_text_model": None}

    def _fitted(self) -> Model:
        return self._model

    def add_entries(self, entries: "Dictionary | Iterable[str]") -> Self:
        """Teach this tagger new names, as `CRF.add_entries` does. The file stays as it is."""
        from crfcore.io.resources import entries_of  # it starts sooner without the readers

        self._model = with_entries(self._model, entries_of(entries))
        return self

    @property
    def model(self) -> Model:
        """The model that predicts. Its own interface is not public."""
        return self._model

    @property
    def tokenizer(self) -> Tokenizer:
        """What splits raw text."""
        return self._for_text().tokenizer

    @property
    def classes_(self) -> list[Label]:
        """The labels, in the order of the columns of `predict_proba`."""
        return list(self._fitted().labels)
