"""The trainer that `CRF(verbose=True)` prints through, as in sklearn-crfsuite."""

from typing import Any

from crfcore.compat.pycrfsuite import Trainer

__all__ = ["LinePerIterationTrainer"]

# A part of the line, by the log entry that it needs.
_PARTS = {
    "num": "Iter {num:<3} time={time:<5.2f} loss={loss:<8.2f}",
    "active_features": "active={active_features:<5}",
    "avg_precision": "precision={avg_precision:.3f}  recall={avg_recall:.3f}  F1={avg_f1:.3f} ",
    "item_accuracy": "Acc(item/seq)={item_accuracy_float:.3f} {instance_accuracy_float:.3f} ",
    "entity_f1": "entity_F1={entity_f1:.3f} ",
    "feature_norm": "feature_norm={feature_norm:.2f}",
}


class LinePerIterationTrainer(Trainer):
    """Prints a line for each iteration, and at the end each label's scores on the development set."""

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        print(
            " ".join(part.format(**info) for key, part in _PARTS.items() if key in info).rstrip(), flush=True
        )

    def on_optimization_end(self, log: str) -> None:
        last = self.logparser.last_iteration
        scores = {str(label): score for label, score in last["scores"].items()} if last else {}
        if scores:
            width = max(map(len, ["Label", *scores]))
            head = f"{'Label':{width}}  Precision  Recall     F1  Support"
            rows = [
                f"{label:{width}}  {s.precision:9.3f}  {s.recall:6.3f}  {s.f1:5.3f}  {s.ref:7}"
                for label, s in sorted(scores.items())
            ]
            print("=" * len(head), head, *rows, "-" * len(head), sep="\n")
        super().on_optimization_end(log)
