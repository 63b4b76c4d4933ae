"""Training as CRFsuite runs it: told as text, event by event, and ending in a model file."""

import os
import time
from collections.abc import Sequence
from contextlib import nullcontext

from crfcore._crfsuite import text_log as text
from crfcore.io import crfsuite_model
from crfcore.io.atomic import replace_atomically
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.recipe import Recipe
from crfcore.models.crf.settings import Settings
from crfcore.models.crf.training import DataSource, train
from crfcore.models.development import Holdout
from crfcore.models.log import Entry
from crfcore.models.passes import Observer


class Narrator(Observer):
    """Keeps the text of each event in `log`. `group` is the number of the sequences that are held out."""

    def __init__(self, group: int = -1) -> None:
        self.log = text.TextLog()
        self._group = group

    def train(
        self,
        data: DataSource | None,
        recipe: Recipe,
        dev: Holdout | None,
        observers: Sequence[Observer] = (),
        path: str | os.PathLike[str] | None = None,
    ) -> CRFModel:
        """With no `data`, the model is empty."""
        # The file is opened first, so that a path that cannot be written wastes no training.
        with nullcontext() if path is None else replace_atomically(path) as file:
            if data is None:
                model = crfsuite_model.empty_model()
                self.on_start(*recipe.resolved(built_in=False))
                self.log.stop_reason, self.log.featgen_num_features = "no_data", 0
                self.tell(["There is nothing to train on, so the model is empty\n"], "prepare_error")
            else:
                model = train(data, recipe, self.log, dev, [self, *observers])
            started = time.perf_counter()
            if file is not None:
                file.write(crfsuite_model.to_bytes(model))
        self.log.storing_seconds = time.perf_counter() - started
        self.tell(text.stored(model, self.log), "end")
        return model

    def tell(self, fragments: list[str], event: str) -> None:
        """Log the text of one event, under the name that python-crfsuite gives it."""
        self.log.add_event(event, fragments)

    def on_start(self, algorithm: str, settings: Settings) -> None:
        self._algorithm, self._settings = algorithm, settings
        self.tell(text.start(self._group, settings), "start")

    def on_features(self) -> None:
        for percent in range(0, 101, 2):
            self.log.featgen_percent = percent
            self.tell(text.progress(percent), "featgen_progress")
        self.tell(text.features(self.log), "featgen_end")
        self.tell(text.prepared(self._algorithm, self._settings), "prepared")

    def on_pass(self, entry: Entry) -> None:
        self.tell(text.iteration(self._algorithm, entry), "iteration")

    def on_end(self) -> None:
        self.tell(text.optimized(self.log), "optimization_end")


class Printer(Narrator):
    """Prints as sklearn-crfsuite's `verbose` does, with a line for each iteration."""

    def tell(self, fragments: list[str], event: str) -> None:
        super().tell(fragments, event)
        if event == "optimization_end":
            print(text.label_scores(self.log), end="")
        shown = text.one_line(self.log.iterations[-1]) if event == "iteration" else self.log.last_log
        print(shown, end="", flush=True)
