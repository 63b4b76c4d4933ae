"""The record of a training run."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

from crfcore._state import Values

Entry = dict[str, Any]  # the record of one pass


class LabelScore(NamedTuple):
    """One label on the development set: the tokens that are right, predicted and gold, and the ratios."""

    match: int
    model: int
    ref: int
    precision: float
    recall: float
    f1: float


@dataclass
class TrainingLog:
    """`iterations` has a dict for each pass, with `num`, `loss`, `time` and what the trainer adds."""

    iterations: list[Entry] = field(default_factory=list)
    stop_reason: str | None = None
    objective: float | None = None  # at the weights that were kept
    best_iteration: int | None = None  # with early stopping
    n_partial_tokens: int = 0
    unlabelled_weight: float | None = None  # that an HMM gave them
    featgen_num_features: int | None = None
    featgen_seconds: float | None = None
    training_seconds: float | None = None
    storing_seconds: float | None = None

    @property
    def last_iteration(self) -> Entry | None:
        return self.iterations[-1] if self.iterations else None

    @property
    def losses(self) -> list[float]:
        return [iteration["loss"] for iteration in self.iterations]

    def to_json(self) -> Values:
        """What a model file keeps. Times stay out, so that equal runs give equal files."""
        names = [field.name for field in fields(TrainingLog) if not field.name.endswith("_seconds")]
        saved = {name: getattr(self, name) for name in names}
        saved["iterations"] = [
            {key: value for key, value in entry.items() if key != "time" and isinstance(value, int | float)}
            for entry in self.iterations
        ]
        return saved

    @classmethod
    def from_json(cls, saved: Values) -> Self:
        log = cls(**saved)
        log.iterations = [dict(entry) for entry in log.iterations]
        return log

    def __repr__(self) -> str:
        return f"<TrainingLog: {len(self.iterations)} iterations, stopped by {self.stop_reason}>"
