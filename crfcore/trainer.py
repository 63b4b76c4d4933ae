"""As ``sklearn_crfsuite.trainer``."""

from crfcore._crfsuite import text_log
from crfcore.compat.pycrfsuite import Trainer
from crfcore.models.log import Entry

__all__ = ["LinePerIterationTrainer"]


class LinePerIterationTrainer(Trainer):
    """Prints a line for each iteration, and at the end each label's scores on the development set."""

    def on_iteration(self, log: str, info: Entry) -> None:
        print(text_log.one_line(info), end="", flush=True)

    def on_optimization_end(self, log: str) -> None:
        print(text_log.label_scores(self.logparser), end="")
        super().on_optimization_end(log)
