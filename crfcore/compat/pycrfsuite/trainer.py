"""python-crfsuite's trainers, over the training that `crfcore.CRF` runs."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import index
from typing import Any, Self

from crfcore._crfsuite.names import TRAINER_NAMES
from crfcore._crfsuite.narrator import Narrator
from crfcore.compat.pycrfsuite.help import HELP
from crfcore.compat.pycrfsuite.instances import Instances
from crfcore.models.checks import Seed
from crfcore.models.crf import settings
from crfcore.models.crf.recipe import Recipe
from crfcore.models.log import Entry


class BaseTrainer:
    """Collects sequences, trains a CRF on them, and writes it as a CRFsuite model file.

    `algorithm` is "lbfgs", "l2sgd", "ap", "pa" or "arow". `n_jobs` and `random_state` are as in `CRF`.
    """

    verbose: bool = False
    n_jobs: int | None = None
    random_state: Seed = 0
    logparser: Any = None  # a TextLog, once training has begun
    _algorithm = "lbfgs"
    _given: settings.Settings
    _instances: Instances

    def __new__(cls, *args: object, **kwargs: object) -> Self:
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
        random_state: Seed = 0,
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
        """The value of a parameter."""
        own = self._own_name(name)
        return self._given.get(own, settings.DEFAULTS[self._algorithm][own])

    def set(self, name: str, value: Any) -> None:
        """Change a parameter."""
        own = self._own_name(name)
        self._given[own] = settings.check_value(self._algorithm, own, value)

    def get_params(self) -> dict[str, Any]:
        """All the parameters of the selected algorithm."""
        return {name: self.get(name) for name in self.params()}

    def set_params(self, params: Mapping[str, Any]) -> None:
        """Change several parameters."""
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
        data = instances.training_data(~held) if instances.has_tokens(~held) else None
        dev = instances.holdout(held) if instances.has_tokens(held) else None
        recipe, narrator = self.watch(Recipe(n_jobs=self.n_jobs, random_state=self.random_state), holdout)
        narrator.train(data, recipe, dev, path=model or None)

    @property
    def only_watches(self) -> bool:
        """Whether it has crfcore's own `append` and `train`, so that `CRF.fit` need not go through them."""
        return type(self).append is BaseTrainer.append and type(self).train is BaseTrainer.train

    def watch(self, recipe: Recipe, group: int) -> tuple[Recipe, Narrator]:
        """The recipe with this trainer's algorithm and parameters, and an observer that calls its hooks."""
        narrator = _Relay(self, group)
        self.logparser = narrator.log
        return replace(recipe, algorithm=self._algorithm, given=self._given), narrator


class _Relay(Narrator):
    def __init__(self, trainer: BaseTrainer, group: int) -> None:
        super().__init__(group)
        self._trainer = trainer

    def tell(self, fragments: list[str], event: str) -> None:
        super().tell(fragments, event)
        for fragment in fragments:
            self._trainer.message(fragment)


class Trainer(BaseTrainer):
    """A trainer that, if `verbose`, calls a hook with the text of each event. The hooks print it.

    `logparser` has the figures, whether verbose or not.
    """

    def message(self, message: str) -> None:
        """Receives each fragment of the log, and calls a hook at the end of an event."""
        log = self.logparser
        event = log.feed(message)
        if self.verbose and event is not None:
            more = {"featgen_progress": [log.featgen_percent], "iteration": [log.last_iteration]}
            getattr(self, f"on_{event}")(log.last_log, *more.get(event, ()))

    def on_start(self, log: str) -> None:
        """Training begins."""
        print(log, end="")

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """More features have been made."""
        print(log, end="")

    def on_featgen_end(self, log: str) -> None:
        """All features have been made."""
        print(log, end="")

    def on_prepared(self, log: str) -> None:
        """The algorithm is about to start."""
        print(log, end="")

    def on_prepare_error(self, log: str) -> None:
        """The algorithm could not start."""
        print(log, end="")

    def on_iteration(self, log: str, info: Entry) -> None:
        """An iteration has ended, with the figures `info`."""
        print(log, end="")

    def on_optimization_end(self, log: str) -> None:
        """The last iteration has ended."""
        print(log, end="")

    def on_end(self, log: str) -> None:
        """The model has been stored."""
        print(log, end="")
