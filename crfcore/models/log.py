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
    """The record of a training run.

    `iterations` has a dict for each pass, with `num`, `time`, `loss` and what the trainer adds:

    - lbfgs, whose loss is the objective: `feature_norm`, `error_norm` (of the gradient), `active_features`,
      `linesearch_trials` and `linesearch_step`;
    - the other trainers, whose loss is the sum met during the pass: `feature_norm` for CRFsuite's, and
      `learning_rate` for l2sgd and the default recipe;
    - a development set: `scores` by label, `avg_precision`, `avg_recall`, `avg_f1`, `item_accuracy` and
      `instance_accuracy` (fractions, each with a `_float` twin), and for tags `entity_f1`.

    `stop_reason` is the parameter whose rule was met, "precision" at the optimum as nearly as float64 can
    tell, or "line_search", with a warning, short of it. `best_iteration` is the one that early stopping kept,
    and `n_partial_tokens` counts the tokens with no single label.
    """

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
        """The last of `iterations`, or None."""
        return self.iterations[-1] if self.iterations else None

    @property
    def losses(self) -> list[float]:
        """The loss of each iteration."""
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
        """The log that `to_json` described."""
        log = cls(**saved)
        log.iterations = [dict(entry) for entry in log.iterations]
        return log

    def __repr__(self) -> str:
        return f"<TrainingLog: {len(self.iterations)} iterations, stopped by {self.stop_reason}>"
