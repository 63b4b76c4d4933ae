"""python-crfsuite's trainers, over the training that `crfcore.CRF` runs."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from operator import index
from typing import Any, Self

from crfcore.compat.pycrfsuite import log as text
from crfcore.compat.pycrfsuite.instances import Instances
from crfcore.compat.pycrfsuite.log import TextLog
from crfcore.compat.pycrfsuite.parameters import HELP, TRAINER_NAMES
from crfcore.io import crfsuite_model
from crfcore.io.atomic import replace_atomically
from crfcore.models.crf import settings
from crfcore.models.crf.data import TrainingData
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.training import Training
from crfcore.optimize.log import TrainingLog


class BaseTrainer:
    """Collects sequences, trains a CRF on them, and writes it as a CRFsuite model file.

    `algorithm` is "lbfgs", "l2sgd", "ap", "pa" or "arow". `n_jobs` and `random_state` are as in `CRF`.
    """

    verbose: bool = False
    n_jobs: int | None = None
    random_state: Any = 0
    logparser: Any = None  # a TextLog, once training has begun
    _algorithm = "lbfgs"
    _given: dict[str, Any]
    _instances: Instances

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        trainer = super().__new__(cls)  # subclasses of python-crfsuite's need not call __init__
        trainer._given, trainer._instances = {}, Instances()
        return trainer

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        if algorithm is not None:
            self.select(algorithm)
        if params is not None:
            self.set_params(params)
        self.verbose, self.n_jobs, self.random_state = verbose, n_jobs, random_state

    def append(self, xseq: Iterable[Any], yseq: Iterable[str | bytes], group: int = 0) -> None:
        """Add a copy of a sequence and its labels. `train` can hold out one `group`."""
        self._instances.append(xseq, yseq, index(group))

    def clear(self) -> None:
        """Forget all the sequences."""
        self._instances = Instances()

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Choose the algorithm, and reset the parameters."""
        if type != "crf1d":
            raise ValueError(f"type must be 'crf1d', not {type!r}")
        self._algorithm, self._given = settings.check_algorithm(algorithm), {}

    def params(self) -> list[str]:
        """The names of the selected algorithm's parameters."""
        return [TRAINER_NAMES[name] for name in settings.DEFAULTS[self._algorithm]]

    def get(self, name: str) -> Any:
        own = self._own_name(name)
        return self._given.get(own, settings.DEFAULTS[self._algorithm][own])

    def set(self, name: str, value: Any) -> None:
        own = self._own_name(name)
        self._given[own] = settings.check_value(self._algorithm, own, value)

    def get_params(self) -> dict[str, Any]:
        return {name: self.get(name) for name in self.params()}

    def set_params(self, params: Mapping[str, Any]) -> None:
        for name, value in params.items():
            self.set(name, value)

    def help(self, name: str) -> str:
        """What a parameter does."""
        return HELP[self._own_name(name)]

    def _own_name(self, name: str) -> str:
        for own in settings.DEFAULTS[self._algorithm]:
            if TRAINER_NAMES[own] == name:
                return own
        raise ValueError(f"Parameter not found: {name}. {self._algorithm} has {', '.join(self.params())}")

    def message(self, message: str) -> None:
        """Receives each fragment of the log, and prints it if `verbose`. An exception ends `train`."""
        if self.verbose:
            print(message, end="")

    def train(self, model: str | os.PathLike[str], holdout: int = -1) -> None:
        """Train, and write the file `model` unless that is "". Group `holdout` is only scored."""
        instances = self._instances
        held = instances.in_group(index(holdout))
        read = partial(instances.training_data, ~held) if instances.has_tokens(~held) else None
        dev = instances.sequences(held) if instances.has_tokens(held) else None
        training = Training(self._algorithm, {}, n_jobs=self.n_jobs, random_state=self.random_state)
        self._run(training, read, dev, model, holdout)

    def _run(
        self,
        training: Training,
        read: Callable[[], TrainingData] | None,
        dev: tuple[Any, Any] | None,
        path: str | os.PathLike[str],
        holdout: int,
    ) -> CRFModel:
        """Run `training` with this trainer's parameters and hooks. With no `read`, the model is empty."""
        algorithm, chosen = self._algorithm, settings.resolve(self._algorithm, self._given)
        log = self.logparser = TextLog()

        def on_features(begun: TrainingLog) -> None:
            vars(log).update(vars(begun))  # the list of iterations is shared from here on
            for log.featgen_percent in range(0, 101, 2):
                self._tell(text.progress(log.featgen_percent), "on_featgen_progress", log.featgen_percent)
            self._tell(text.features(log), "on_featgen_end")
            self._tell(text.prepared(algorithm, chosen), "on_prepared")

        def on_iteration(entry: dict[str, Any]) -> None:
            self._tell(text.iteration(algorithm, entry), "on_iteration", entry)
            if training.on_iteration is not None:
                training.on_iteration(entry)

        hooked = replace(
            training, algorithm=algorithm, settings=chosen, on_features=on_features, on_iteration=on_iteration
        )
        # The file is opened first, so that a path that cannot be written wastes no training.
        with replace_atomically(path) if path != "" else nullcontext() as file:
            self._tell(text.start(holdout, chosen), "on_start")
            if read is None:
                model = crfsuite_model.empty_model()
                log.stop_reason, log.featgen_num_features = "no_data", 0
                self._tell(["There is nothing to train on, so the model is empty\n"], "on_prepare_error")
            else:
                model, finished = hooked.run(read, dev)
                vars(log).update(vars(finished))
                self._tell(text.optimized(log), "on_optimization_end")
            started = time.perf_counter()
            if file is not None:
                file.write(crfsuite_model.to_bytes(model))
        log.storing_seconds = time.perf_counter() - started
        self._tell(text.stored(model, log), "on_end")
        return model

    def _tell(self, fragments: list[str], hook: str, *arguments: Any) -> None:
        """Log the text of one event, which is for the method named `hook`."""
        for fragment in fragments:
            self.logparser.log.append(fragment)
            self.message(fragment)


class Trainer(BaseTrainer):
    """A trainer that, if `verbose`, calls a hook with the text of each event. The hooks print it.

    `logparser` has the figures, whether verbose or not.
    """

    _fragments_left = 0
    _event: tuple[str, tuple[Any, ...]]

    def _tell(self, fragments: list[str], hook: str, *arguments: Any) -> None:
        self.logparser.last_log = "".join(fragments)
        self._fragments_left, self._event = len(fragments), (hook, arguments)
        super()._tell(fragments, hook)

    def message(self, message: str) -> None:
        """Receives each fragment of the log, and calls a hook at the end of an event."""
        self._fragments_left -= 1
        if self.verbose and not self._fragments_left:
            hook, arguments = self._event
            getattr(self, hook)(self.logparser.last_log, *arguments)

    def on_start(self, log: str) -> None:
        print(log, end="")

    def on_featgen_progress(self, log: str, percent: int) -> None:
        print(log, end="")

    def on_featgen_end(self, log: str) -> None:
        print(log, end="")

    def on_prepared(self, log: str) -> None:
        print(log, end="")

    def on_prepare_error(self, log: str) -> None:
        print(log, end="")

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        print(log, end="")

    def on_optimization_end(self, log: str) -> None:
        print(log, end="")

    def on_end(self, log: str) -> None:
        print(log, end="")
