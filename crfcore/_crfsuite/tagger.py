"""python-crfsuite's tagger, over the models that the estimators use."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from crfcore._arrays import Floats
from crfcore._crfsuite.dump import ParsedDump
from crfcore._crfsuite.items import spelled_out
from crfcore.features.inputs import Attributes, WrongInput
from crfcore.features.sequences import as_sequence
from crfcore.io import crfsuite_model, model_file
from crfcore.io.atomic import replace_atomically
from crfcore.models.base import Chunk, Model
from crfcore.models.crf.model import CRFModel
from crfcore.models.labels import Label
from crfcore.models.log import TrainingLog


class _Opened:
    """A model, and the sequences that were last set on it. Opening or closing swaps the whole."""

    def __init__(self, model: Model, header: crfsuite_model.Header | None = None) -> None:
        self.model, self.header = model, header
        self.ids: dict[Label, int] = {label: number for number, label in enumerate(model.labels)}
        self.latest: _Sequence | None = None
        self.in_thread = threading.local()

    def set(self, xseq: Any) -> list[Label]:
        """Make a sequence the current one, and return its best labels."""
        try:
            labels, score = self._decode(xseq)
        except BaseException:
            self.latest = self.in_thread.sequence = None  # later answers must not be about an earlier one
            raise
        self.latest = self.in_thread.sequence = _Sequence(score)
        return labels

    def _decode(self, xseq: Any) -> tuple[list[Label], Callable[[], Chunk]]:
        if not self.ids:
            raise ValueError("the model has no labels: it was trained on no data")
        if type(xseq) is not list and not isinstance(xseq, str):
            xseq = as_sequence(xseq, 0)  # it may have to be read twice
        try:
            return self.model.decode(xseq)
        except WrongInput:
            if not isinstance(self.model.input, Attributes):
                raise
        return self.model.decode(spelled_out(xseq))

    def current(self) -> "_Sequence | None":
        return getattr(self.in_thread, "sequence", self.latest)

    def id_of(self, label: Label) -> int:
        number = self.ids.get(label.decode() if isinstance(label, bytes) else label)
        if number is None:
            raise RuntimeError(f"the model has no label {label!r}")
        return number


class _Sequence:
    """A sequence that is scored when first needed, and what has been worked out for it so far."""

    marginals: Floats | None = None
    log_z: float | None = None

    def __init__(self, score: Callable[[], Chunk]) -> None:
        self._score = score

    @cached_property
    def chunk(self) -> Chunk:
        return self._score()


class Tagger:
    """Labels sequences with a model from a CRFsuite file, or from one that `save` wrote.

    Threads can share a tagger: each has its own current sequence. One that has set none sees the latest.
    """

    _opened: _Opened | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        """An open tagger on a model in memory."""
        tagger = cls()
        tagger._opened = _Opened(model)
        return tagger

    def open(self, name: str | os.PathLike[str]) -> closing[Self]:
        """Read a model file. The result is a context manager that yields this tagger and then closes it."""
        return self._read(Path(name).read_bytes(), os.fspath(name))

    def open_inmemory(self, value: bytes) -> closing[Self]:
        """As `open`, from the bytes of a file."""
        return self._read(value if isinstance(value, bytes) else bytes(memoryview(value)), "the model")

    def _read(self, data: bytes, source: str) -> closing[Self]:
        if crfsuite_model.recognises(data):
            self._opened = _Opened(crfsuite_model.from_bytes(data, source), crfsuite_model.header_of(data))
        else:
            self._opened = _Opened(model_file.from_bytes(data, source).model)
        return closing(self)

    def close(self) -> None:
        """Let go of the model."""
        self._opened = None

    def _require_open(self, error: type[Exception] = ValueError) -> _Opened:
        opened = self._opened
        if opened is None:
            raise error("the tagger is not opened: call open(path) first")
        return opened

    def labels(self) -> list[Label]:
        """The model's labels."""
        return list(self._require_open().model.labels)

    def set(self, xseq: Iterable[Any]) -> None:
        """Make `xseq` the sequence that `tag()`, `probability` and `marginal` are about."""
        self._require_open().set(xseq)

    def tag(self, xseq: Iterable[Any] | None = None) -> list[Label]:
        """The best labels of `xseq`, which becomes the current sequence; or of the current one."""
        opened = self._require_open()
        if xseq is not None:
            return opened.set(xseq)
        sequence = opened.current()
        return [] if sequence is None else opened.model.best_labels(sequence.chunk)

    def _current(self) -> tuple[_Opened, _Sequence]:
        opened = self._require_open()
        sequence = opened.current()
        if sequence is None:
            raise ValueError("no sequence is set: call set(xseq) or tag(xseq) first")
        return opened, sequence

    def probability(self, yseq: Iterable[Label]) -> float:
        """P(yseq | the current sequence). On a long sequence it rounds to 0: see `log_probability`."""
        return math.exp(self.log_probability(yseq))

    def log_probability(self, yseq: Iterable[Label]) -> float:
        """The log of `probability`, which does not underflow."""
        opened, sequence = self._current()
        batch, labels = sequence.chunk.batch, list(yseq)
        if len(labels) != len(batch.emissions):
            raise ValueError(
                f"the numbers of items and labels differ: |x| = {len(batch.emissions)}, |y| = {len(labels)}"
            )
        path = opened.model.inner.path(np.fromiter(map(opened.id_of, labels), np.int32), batch.offsets)
        if sequence.log_z is None:
            sequence.log_z = float(sequence.chunk.checked(batch.log_partition())[0])
        return min(float(batch.path_scores(path)[0]) - sequence.log_z, 0.0)

    def marginal(self, y: Label, pos: int) -> float:
        """The probability of the label `y` at position `pos` of the current sequence."""
        opened, sequence = self._current()
        if sequence.marginals is None:
            sequence.marginals = sequence.chunk.marginals()
        if not 0 <= pos < len(sequence.marginals):
            raise ValueError(f"position {pos} is outside a sequence of {len(sequence.marginals)} items")
        return sequence.marginals.item(pos, opened.id_of(y))

    def info(self) -> ParsedDump:
        """The header, labels, attributes and weights of the model as a CRFsuite file."""
        opened = self._require_open(RuntimeError)
        header = opened.header or crfsuite_model.header_of(crfsuite_model.to_bytes(opened.model))
        assert isinstance(opened.model, CRFModel)  # no other has such a header
        return ParsedDump.of(opened.model, header)

    def dump(self, filename: str | os.PathLike[str] | None = None) -> None:
        """Write `info()` as text, to a file or to standard output."""
        lines = (line.encode(errors="surrogateescape") for line in self.info().lines())
        if filename is None:
            sys.stdout.writelines(line.decode(errors="backslashreplace") for line in lines)
        else:
            with replace_atomically(filename) as file:
                file.writelines(lines)

    def __getstate__(self) -> dict[str, Any]:
        state, opened = dict(vars(self)), self._opened
        if opened is not None and opened.header:
            state["_opened"] = crfsuite_model.to_bytes(opened.model)
        elif opened is not None:
            state["_opened"] = model_file.to_bytes(model_file.SavedModel(opened.model, {}, TrainingLog()))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state.get("_opened") is not None:
            self._read(state["_opened"], "the pickled model")
