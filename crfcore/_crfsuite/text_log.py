"""The training log as text, in the layout that programs written for CRFsuite search."""

from dataclasses import dataclass, field

from crfcore._crfsuite.names import TRAINER_NAMES
from crfcore.metrics.text_table import aligned_lines
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.settings import Settings
from crfcore.models.log import Entry, TrainingLog

_TITLES = {
    "adagrad": "AdaGrad with a margin and dropout",
    "lbfgs": "L-BFGS optimization",
    "l2sgd": "Stochastic Gradient Descent (SGD)",
    "ap": "Averaged perceptron",
    "pa": "Passive Aggressive",
    "arow": "Adaptive Regularization of Weights (AROW)",
}
FIELDS = {
    "loss": "Loss",
    "feature_norm": "Feature norm",
    "error_norm": "Error norm",
    "active_features": "Active features",
    "linesearch_trials": "Line search trials",
    "linesearch_step": "Line search step",
}
# A part of an iteration's one line, by the log entry that it needs.
_PARTS = {
    "num": "Iter {num:<3} time={time:<5.2f} loss={loss:<8.2f}",
    "active_features": "active={active_features:<5}",
    "avg_precision": "precision={avg_precision:.3f}  recall={avg_recall:.3f}  F1={avg_f1:.3f} ",
    "item_accuracy": "Acc(item/seq)={item_accuracy_float:.3f} {instance_accuracy_float:.3f} ",
    "entity_f1": "entity_F1={entity_f1:.3f} ",
    "feature_norm": "feature_norm={feature_norm:.2f}",
}


@dataclass(repr=False)
class TextLog(TrainingLog):
    """A TrainingLog with its text: `log` has every fragment, and `last_log` the text of the last event."""

    log: list[str] = field(default_factory=list)
    last_log: str = ""
    featgen_percent: int = 0
    _event = ""
    _n_untold = 0

    def add_event(self, event: str, fragments: list[str]) -> None:
        self.log += fragments
        self.last_log = "".join(fragments)
        self._event, self._n_untold = event, len(fragments)

    def feed(self, line: str) -> str | None:
        """For a trainer's `message`: the name of the event that this fragment ends, if any."""
        self._n_untold -= 1
        return None if self._n_untold else self._event


def _line(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{name}: {value:f}\n"
    return f"{name}: {int(value) if isinstance(value, bool) else value}\n"


def _parameters(settings: Settings, of_features: bool) -> list[str]:
    return [
        _line(TRAINER_NAMES[name], value)
        for name, value in settings.items()
        if TRAINER_NAMES[name].startswith("feature.") == of_features
    ]


def start(holdout: int, settings: Settings) -> list[str]:
    group = [f"Holdout group: {holdout + 1}\n", "\n"] if holdout >= 0 else []
    return [*group, "Feature generation\n", "type: CRF1d\n", *_parameters(settings, of_features=True)]


def progress(percent: int) -> list[str]:
    return ["." if percent % 10 else str(percent // 10)]


def features(log: TrainingLog) -> list[str]:
    count = _line("Number of features", log.featgen_num_features)
    return ["\n", count, f"Seconds required: {log.featgen_seconds:.3f}\n"]


def prepared(algorithm: str, settings: Settings) -> list[str]:
    return ["\n", f"{_TITLES[algorithm]}\n", *_parameters(settings, of_features=False), "\n"]


def iteration(algorithm: str, entry: Entry) -> list[str]:
    lines = [f"***** {'Epoch' if algorithm == 'l2sgd' else 'Iteration'} #{entry['num']} *****\n"]
    lines += [_line(title, entry[key]) for key, title in FIELDS.items() if key in entry]
    lines.append(f"Seconds required for this iteration: {entry['time']:.3f}\n")
    if entry["scores"]:
        lines.append("Performance by label (#match, #model, #ref) (precision, recall, F1):\n")
        lines += [
            "    {}: ({}, {}, {}) ({:.4f}, {:.4f}, {:.4f})\n".format(label, *score)
            for label, score in entry["scores"].items()
        ]
        averages = ", ".join(f"{entry[f'avg_{name}']:f}" for name in ("precision", "recall", "f1"))
        lines.append(f"Macro-average precision, recall, F1: ({averages})\n")
        for name in ("item", "instance"):
            share = entry[f"{name}_accuracy"]
            lines.append(
                f"{name.title()} accuracy: {share.numerator} / {share.denominator} ({float(share):.4f})\n"
            )
    return [*lines, "\n"]


def one_line(entry: Entry) -> str:
    return " ".join(part.format(**entry) for key, part in _PARTS.items() if key in entry).rstrip() + "\n"


def label_scores(log: TrainingLog) -> str:
    """A table of the last scores on the development set, if there is one."""
    scores = log.last_iteration["scores"] if log.last_iteration else {}
    rows = sorted(
        [str(label), f"{s.precision:.3f}", f"{s.recall:.3f}", f"{s.f1:.3f}", str(s.ref)]
        for label, s in scores.items()
    )
    header = ["Label", "Precision", "Recall", "F1", "Support"]
    return "".join(aligned_lines([header, *rows], "<>>>>")) if rows else ""


def optimized(log: TrainingLog) -> list[str]:
    seconds = f"Total seconds required for training: {log.training_seconds:.3f}\n"
    return [f"Stopped by {log.stop_reason}\n", seconds, "\n"]


def stored(model: CRFModel, log: TrainingLog) -> list[str]:
    return [
        "Storing the model\n",
        f"Number of active features: {len(model.weights)} ({log.featgen_num_features})\n",
        f"Number of active attributes: {len(model.extractor.names)}\n",
        f"Number of active labels: {len(model.labels)}\n",
        f"Seconds required: {log.storing_seconds:.3f}\n",
        "\n",
    ]
