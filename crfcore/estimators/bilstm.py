"""The BiLSTM-CRF estimator."""

import os
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from crfcore._arrays import Floats
from crfcore.estimators.base import SequenceLabeller, dev_pair
from crfcore.io.vectors import read_vectors
from crfcore.models.base import Sequences
from crfcore.models.bilstm.epochs import Settings
from crfcore.models.bilstm.network import MAX_SIZE
from crfcore.models.bilstm.training import Training
from crfcore.optimize.seeding import generator
from crfcore.schemes import check_scheme

PATIENCE = 10


class BiLSTMCRF(SequenceLabeller):
    """A bidirectional LSTM over characters or words, with a CRF on top.

    Parameters
    ----------
    crf : bool
        False gives the plain BiLSTM, which picks each label alone and has no sparse features.
    embedding_size, hidden_size : int
        The size of a token's embedding, and of the LSTM's state in each direction.
    dropout : float
        On the LSTM's input and output.
    entity_swap : float
        The share of entities that each epoch replaces by others of their type.
    sparse_weight : float
        A CRF over the built-in features is trained too, and its scores are added to the network's with this
        weight. 0 gives the textbook BiLSTM-CRF.
    vectors : path
        Pretrained vectors in a word2vec or GloVe text file. They stay fixed, and are saved with the model.
    vectors_encoding : str
    max_epochs : int
        The step size falls to 0 over this many. None is 20, or more for a tiny corpus.
    batch_tokens : int
        The most tokens in a batch, padding included.
    learning_rate : float
    early_stopping : bool or int
        With a development set, stop when its score has not risen for 10 epochs, or for this many, and keep
        the best weights. The score is entity F1 if the labels are tags of a scheme, else token accuracy.
    device : str or torch.device
        Where the network trains and predicts.
    scheme : {"IO", "IOB1", "BIO", "BIOES", "BILOU", "BMES"}
        Predict only sequences that are well formed in it.
    n_jobs : int
        Threads. None uses every core that the process may.
    random_state : int
    verbose : bool
        Print a line for each epoch.
    """

    _unsaved = SequenceLabeller._unsaved | {"device", "vectors", "vectors_encoding"}

    def __init__(
        self,
        *,
        crf: bool = True,
        embedding_size: int = 64,
        hidden_size: int = 64,
        dropout: float = 0.5,
        entity_swap: float = 0.3,
        sparse_weight: float = 1.0,
        vectors: str | os.PathLike[str] | None = None,
        vectors_encoding: str = "utf-8",
        max_epochs: int | None = None,
        batch_tokens: int = 512,
        learning_rate: float = 0.01,
        early_stopping: bool | int = True,
        device: Any = "cpu",
        scheme: str | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.crf = crf
        self.embedding_size = embedding_size
        self.hidden_size = hidden_size
        self.dropout = dropout
        self.entity_swap = entity_swap
        self.sparse_weight = sparse_weight
        self.vectors = vectors
        self.vectors_encoding = vectors_encoding
        self.max_epochs = max_epochs
        self.batch_tokens = batch_tokens
        self.learning_rate = learning_rate
        self.early_stopping = early_stopping
        self.device = device
        self.scheme = scheme
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Sequences,
        y: Sequences,
        X_dev: Sequences | None = None,
        y_dev: Sequences | None = None,
        *,
        callback: Callable[[dict[str, Any]], object] | None = None,
    ) -> Self:
        """Train on sequences of tokens X and their labels y. If it fails, the previous model stays.

        In y, None leaves a token unlabelled and a set narrows it to those labels. The development set is
        scored after each epoch, and `callback` is then called with that epoch's log entry.
        """

        def on_epoch(entry: dict[str, Any]) -> None:
            if self.verbose:
                print(_describe(entry), flush=True)
            if callback is not None:
                callback(entry)

        if not isinstance(self.vectors, str | os.PathLike | None):
            raise ValueError(f"vectors must be the path of a text file, not {self.vectors!r:.60}")
        training = Training(
            self._settings(),
            sparse_weight=self._real("sparse_weight", "from 0 to 100", lambda x: 0 <= x <= 100),
            vectors=None if self.vectors is None else self._read_vectors,
            patience=self._patience(),
            device=self.device,
            scheme=None if self.scheme is None else check_scheme(self.scheme),
            n_jobs=self.n_jobs,
            random=generator(self.random_state),
            on_epoch=on_epoch,
        )
        return self._adopt(*training.run(X, y, dev_pair(X_dev, y_dev)))

    def _settings(self) -> Settings:
        if self.crf not in (True, False):
            raise ValueError(f"crf must be True or False, not {self.crf!r}")
        return Settings(
            crf=bool(self.crf),
            embedding_size=self._count("embedding_size", MAX_SIZE),
            hidden_size=self._count("hidden_size", MAX_SIZE),
            dropout=self._real("dropout", "from 0 to below 1", lambda x: 0 <= x < 1),
            entity_swap=self._real("entity_swap", "from 0 to 1", lambda x: 0 <= x <= 1),
            max_epochs=None if self.max_epochs is None else self._count("max_epochs"),
            batch_tokens=self._count("batch_tokens"),
            learning_rate=self._real("learning_rate", "above 0 and at most 1", lambda x: 0 < x <= 1),
        )

    def _patience(self) -> int | None:
        if not self.early_stopping:
            return None
        return PATIENCE if isinstance(self.early_stopping, bool | np.bool_) else self._count("early_stopping")

    def _count(self, name: str, most: int = 2**31 - 1) -> int:
        value = getattr(self, name)
        if not isinstance(value, Integral) or not 1 <= int(value) <= most:
            raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}")
        return int(value)

    def _real(self, name: str, expected: str, fits: Callable[[float], bool]) -> float:
        value = getattr(self, name)
        if not isinstance(value, Real) or not fits(float(value)):
            raise ValueError(f"{name} must be a number {expected}, not {value!r}")
        return float(value)

    def _read_vectors(self, keep: Callable[[str], bool]) -> tuple[list[str], Floats]:
        assert self.vectors is not None
        return read_vectors(self.vectors, self.vectors_encoding, keep=keep)

    def _fitted(self) -> Any:
        self._model = model = super()._fitted().on(self.device)
        return model


def _describe(entry: dict[str, Any]) -> str:
    names = {"item_accuracy_float": "dev accuracy", "entity_f1": "dev entity F1"}
    scores = "".join(f"  {name} {entry[key]:.4f}" for key, name in names.items() if key in entry)
    return f"epoch {entry['num']}/{entry['total']}  loss {entry['loss']:.2f}{scores}  {entry['time']:.1f} s"
