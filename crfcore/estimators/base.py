"""What every estimator shares: prediction, scoring, saving and pickling."""

import inspect
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from crfcore._arrays import Floats
from crfcore.io.model_file import SavedModel, from_bytes, to_bytes, write_model
from crfcore.metrics import flat_accuracy_score
from crfcore.models.base import Allowed, Model, Sequences
from crfcore.models.labels import Label, labelled_only
from crfcore.optimize.log import TrainingLog
from crfcore.schemes import Span


class SequenceLabeller(BaseEstimator):
    """One sample is one sequence. A subclass's `fit` ends with `_adopt`.

    In every prediction method, `allowed` has for each sequence None, or for each token None, a label or a set
    of labels. Under `allowed` or `scheme`, probabilities are normalised over the legal paths.
    """

    scheme: str | None
    n_jobs: int | None

    # Parameters that belong to a run or a machine, so that a model file leaves them out.
    _unsaved: ClassVar[frozenset[str]] = frozenset({"n_jobs", "verbose"})
    _model: Any = None
    _log: TrainingLog | None = None

    def _adopt(self, model: Model, log: TrainingLog) -> Self:
        self._model, self._log = model, log
        return self

    def _current(self) -> Any:
        """The model under the present `scheme`, or None before `fit`."""
        if self._model is not None and self._model.scheme != self.scheme:
            model = self._model.with_scheme(self.scheme)
            if model.scheme not in (None, self._model.scheme):
                model.grammar.check_has_entities()
            self._model = model
        return self._model

    def _fitted(self) -> Any:
        model = self._current()
        if model is None:
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted yet: call fit, or crfcore.load a model"
            )
        return model

    @property
    def classes_(self) -> list[Label] | None:
        """The labels, in order of first appearance. Like the other fitted attributes, None before `fit`."""
        model = self._current()
        return model and list(model.labels)

    @property
    def training_log_(self) -> TrainingLog | None:
        return self._log

    @property
    def n_iter_(self) -> int | None:
        return None if self._log is None else len(self._log.iterations)

    def predict(self, X: Sequences, *, allowed: Allowed = None) -> np.ndarray:
        """The best labels, as an object array: of lists, or two-dimensional if all have one length."""
        return _object_array(self._fitted().predict(X, allowed=allowed, n_jobs=self.n_jobs))

    def predict_single(self, xseq: Any, *, allowed: Allowed = None) -> list[Label]:
        """The best labels of one sequence."""
        return self._fitted().predict_single(xseq, allowed=allowed)

    def predict_marginals(self, X: Sequences, *, allowed: Allowed = None) -> np.ndarray:
        """A {label: probability} dict for each token, in an array shaped as by `predict`."""
        return _object_array(self._fitted().predict_marginals(X, allowed=allowed, n_jobs=self.n_jobs))

    def predict_marginals_single(self, xseq: Any, *, allowed: Allowed = None) -> list[dict[Label, float]]:
        """A {label: probability} dict for each token of one sequence."""
        return self._fitted().predict_marginals_single(xseq, allowed=allowed)

    def predict_proba(self, X: Sequences, *, allowed: Allowed = None) -> list[Floats]:
        """A (tokens, labels) array of marginals for each sequence; its columns are `classes_`."""
        return self._fitted().predict_proba(X, allowed=allowed, n_jobs=self.n_jobs)

    def predict_nbest(
        self, X: Sequences, n: int, *, allowed: Allowed = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence its `n` best (labels, probability) pairs; fewer if fewer are legal."""
        return self._fitted().predict_nbest(X, n, allowed=allowed, n_jobs=self.n_jobs)

    def predict_spans(self, X: Sequences, *, allowed: Allowed = None) -> list[list[Span]]:
        """The entities of each best labelling, each with the probability of exactly its bounds and type."""
        return self._fitted().predict_spans(X, allowed=allowed, n_jobs=self.n_jobs)

    def log_probability(self, X: Sequences, y: Sequences, *, allowed: Allowed = None) -> Floats:
        """log P(y | x) for each sequence; -inf where y is illegal."""
        return self._fitted().log_probability(X, y, allowed=allowed, n_jobs=self.n_jobs)

    def score(self, X: Sequences, y: Sequences, sample_weight: Any = None) -> float:
        """Accuracy on the tokens that have one label in y. `sample_weight` has a weight for each sequence."""
        predicted = self._fitted().predict(X, n_jobs=self.n_jobs)
        return flat_accuracy_score(*labelled_only(y, predicted), sample_weight=sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `crfcore.load` opens. An old file is replaced atomically."""
        write_model(path, self._saved(self._fitted()))

    def _saved(self, model: Model) -> SavedModel:
        params = {
            n: self._to_json(v) for n, v in self.get_params(deep=False).items() if n not in self._unsaved
        }
        return SavedModel(model, params, self._log or TrainingLog())

    def _to_json(self, value: Any) -> Any:
        """A parameter as a JSON value; None for an object such as a random generator."""
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list | tuple | set | frozenset):
            return [self._to_json(v) for v in (value if isinstance(value, list | tuple) else sorted(value))]
        return value if isinstance(value, str | int | float) else None

    @classmethod
    def _from_saved(cls, saved: SavedModel) -> Self:
        params = {name: saved.params[name] for name in cls._get_param_names() if name in saved.params}
        return cls(**{**params, "scheme": saved.model.scheme})._adopt(saved.model, saved.log)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self._model is not None:
            state["_model"] = to_bytes(self._saved(self._model))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self)).parameters.values()
        self.__dict__.update({p.name: p.default for p in parameters if p.default is not p.empty}, **state)
        if self._model is not None:
            self._model = from_bytes(self._model, "the pickled model").model

    def __sklearn_is_fitted__(self) -> bool:
        return self._current() is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags


def dev_pair(X_dev: Any, y_dev: Any) -> tuple[Iterable[Any], Iterable[Any]] | None:
    if (X_dev is None) != (y_dev is None):
        raise ValueError("Pass both X_dev and y_dev to use the holdout data")
    return None if X_dev is None else (X_dev, y_dev)


def _object_array(rows: list[list[Any]]) -> np.ndarray:
    if len(set(map(len, rows))) == 1:
        return np.array(rows, object)
    return np.fromiter(rows, object, len(rows))
