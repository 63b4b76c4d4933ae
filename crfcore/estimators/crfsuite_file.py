"""The CRFsuite model file that goes with an estimator: `model_filename`, `modelfile` and `tagger_`."""

import os
import tempfile
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from crfcore._crfsuite.tagger import Tagger
from crfcore.estimators.base import SequenceLabeller
from crfcore.io import crfsuite_model, model_file
from crfcore.io.atomic import replace_atomically
from crfcore.models.crf.model import CRFModel
from crfcore.models.log import TrainingLog


class ModelFile:
    """A model as a CRFsuite file. With no `path`, a temporary one is written when `name` is first read."""

    def __init__(self, model: CRFModel | None, path: str | None, keep_tempfiles: bool = False) -> None:
        self.model, self.path, self.keep_tempfiles = model, path, keep_tempfiles

    @cached_property
    def name(self) -> str | None:
        if self.path is not None or self.model is None:
            return self.path
        data = crfsuite_model.to_bytes(self.model)
        descriptor, name = tempfile.mkstemp(".crfsuite", "model")
        if not self.keep_tempfiles:
            weakref.finalize(self, _remove, name, os.getpid())
        with open(descriptor, "wb") as file:
            file.write(data)
        return name

    @cached_property
    def tagger(self) -> Tagger | None:
        return None if self.model is None else Tagger.of(self.model)

    @cached_property
    def size(self) -> int | None:
        return None if self.model is None else len(crfsuite_model.to_bytes(self.model))


def _remove(name: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's file alone
        Path(name).unlink(missing_ok=True)


class CRFsuiteFileLabeller(SequenceLabeller[CRFModel]):
    """An estimator that, until it is fitted, predicts from the file `model_filename`."""

    model_filename: str | os.PathLike[str] | None
    keep_tempfiles: bool

    _file: ModelFile | None = None
    _borrowed_from: str | None = None  # the file that the model came from, if not from `fit`

    @property
    def _path(self) -> str | None:
        return os.fspath(self.model_filename) if self.model_filename else None

    def _adopt(self, model: CRFModel, log: TrainingLog, path: str | None = None) -> Self:
        """`path` is a file that holds this model."""
        self._file, self._borrowed_from = ModelFile(model, path, self.keep_tempfiles), None
        return super()._adopt(model, log)

    def _current(self) -> CRFModel | None:
        if self._borrowed_from is not None and self._borrowed_from != self._path:
            self._model = self._log = self._file = self._borrowed_from = None
        if self._model is None and (path := self._path) is not None and os.path.exists(path):
            data = Path(path).read_bytes()
            if data.startswith(model_file.MAGIC):
                raise ValueError(f"model_filename takes a CRFsuite file; open {path} with crfcore.load")
            self._adopt(model_file.from_crfsuite(data, path), TrainingLog(), path)
            self._borrowed_from = path
        return super()._current()

    def _fitted(self) -> CRFModel:
        if (model := self._current()) is not None:
            return model
        if self.model_filename:
            os.stat(self.model_filename)  # a missing file is an OSError, as in sklearn-crfsuite
        return super()._fitted()

    def _own_model(self) -> CRFModel | None:
        """The model, unless it is only borrowed: clones share `model_filename`, but not their data."""
        return self._model if self._borrowed_from is None else None

    @property
    def modelfile(self) -> ModelFile:
        """Its `name` is the path of a CRFsuite file with the model: `model_filename`, or a temporary one."""
        model, file = self._current(), self._file
        if model is None:
            return ModelFile(None, self._path)
        if file is None or file.model is not model:
            file = self._file = ModelFile(model, None)
        file.keep_tempfiles = self.keep_tempfiles
        return file

    @property
    def tagger_(self) -> Tagger | None:
        """An open `crfcore.compat.pycrfsuite.Tagger` on the model."""
        return self.modelfile.tagger

    @property
    def size_(self) -> int | None:
        """The bytes in the model's CRFsuite file or, if it can have none, in the one that `save` writes."""
        try:
            return self.modelfile.size
        except crfsuite_model.Unwritable:
            return len(model_file.to_bytes(self._saved(self._fitted())))

    def save_crfsuite(self, path: str | os.PathLike[str]) -> None:
        """Write a file that CRFsuite opens, or raise ValueError if that would lose anything."""
        data = crfsuite_model.to_bytes(self._fitted())
        with replace_atomically(path) as file:
            file.write(data)

    def __sklearn_is_fitted__(self) -> bool:
        with suppress(ValueError, OSError):  # `model_filename` may be an empty file that waits for `fit`
            return super().__sklearn_is_fitted__()
        return False

    def __getstate__(self) -> dict[str, object]:
        self.__sklearn_is_fitted__()  # so that the pickle holds the model in `model_filename`
        return {name: value for name, value in super().__getstate__().items() if name != "_file"}
