"""What every estimator shares: its model, saving and pickling."""

import inspect
import os
from typing import ClassVar, Generic, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from crfcore._crfsuite.pickles import open_old_pickles
from crfcore.io.model_file import SavedModel, from_bytes, to_bytes, write_model
from crfcore.models.base import Model
from crfcore.models.labels import Label
from crfcore.models.log import TrainingLog
from crfcore.predictor import Predictor

M = TypeVar("M", bound=Model)

open_old_pickles()


class SequenceLabeller(Predictor, BaseEstimator, Generic[M]):
    """One sample is one sequence. A subclass's `fit` ends with `_adopt`."""

    scheme: str | None

    # Parameters that belong to a run or a machine, so that a model file leaves them out.
    _unsaved: ClassVar[frozenset[str]] = frozenset({"n_jobs", "verbose"})
    _model: M | None = None
    _log: TrainingLog | None = None

    def _adopt(self, model: M, log: TrainingLog) -> Self:
        self._model, self._log = model, log
        return self

    def _current(self) -> M | None:
        """The model under the present `scheme`, or None before `fit`."""
        if self._model is not None:
            self._model = self._model.with_scheme(self.scheme)
        return self._model

    def _fitted(self) -> M:
        model = self._current()
        if model is None:
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted yet: call fit, or crfcore.load a model"
            )
        return model

    @property
    def scheme_(self) -> str | None:
        """The scheme that predictions keep to, if any."""
        model = self._current()
        return None if model is None else model.scheme

    @property
    def classes_(self) -> list[Label] | None:
        """The labels, in order of first appearance. Like the other fitted attributes, None before `fit`."""
        model = self._current()
        return None if model is None else list(model.labels)

    @property
    def training_log_(self) -> TrainingLog | None:
        """The record of each iteration, and why training stopped."""
        return self._log

    @property
    def n_iter_(self) -> int | None:
        """The number of iterations, passes or epochs; 0 after counting, and from a CRFsuite file."""
        return None if self._log is None else len(self._log.iterations)

    def set_params(self, **params: object) -> Self:
        """Change parameters. `scheme`, `phrases`, `n_jobs` and the like act on a fitted model at once."""
        if "phrases" in params:  # the same mapping or file may have changed
            self._compiled = None
        super().set_params(**params)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `crfcore.load` opens. An old file is replaced atomically."""
        write_model(path, self._saved(self._fitted()))

    def _saved(self, model: Model) -> SavedModel:
        params = {
            n: self._to_json(v) for n, v in self.get_params(deep=False).items() if n not in self._unsaved
        }
        if (phrases := self._phrases()) is not None:  # the entries, so that the file needs no other
            params["phrases"] = phrases.entries()
        return SavedModel(model, params, self._log or TrainingLog())

    def _to_json(self, value: object) -> object:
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
        return cls(**params)._adopt(cast(M, saved.model), saved.log)

    def __getstate__(self) -> dict[str, object]:
        saved = None if self._model is None else to_bytes(self._saved(self._model))
        state = dict(vars(self))
        state.pop("_text_model", None)
        if saved is not None:
            state["_model"] = saved
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        for parameter in inspect.signature(type(self)).parameters.values():  # an older pickle may lack some
            if parameter.default is not parameter.empty:
                setattr(self, parameter.name, parameter.default)
        self.__dict__.update(state)
        if isinstance(data := state.get("_model"), bytes):
            self._model = cast(M, from_bytes(data, "the pickled model").model)

    def __sklearn_is_fitted__(self) -> bool:
        return self._current() is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags
