"""The scores that ``train``, ``eval`` and ``compare`` report."""

from typing import TYPE_CHECKING, Any

from crfcore.cli.retagging import in_scheme, spelling_in
from crfcore.io.corpus import Corpus, Sequences
from crfcore.metrics.alignment import align
from crfcore.metrics.counts import Counts
from crfcore.metrics.matching import match_tags
from crfcore.metrics.tokens import count_tokens, errors_per_sequence
from crfcore.schemes import convert, detect

if TYPE_CHECKING:
    from crfcore.estimators.base import SequenceLabeller


def comparable(gold: Sequences, predicted: Sequences, scheme: str | None) -> Sequences:
    """Predictions that follow ``scheme``, spelled as the gold labels are."""
    theirs = detect(gold)
    if scheme is None or theirs is None:
        return predicted
    spelling = spelling_in(gold)
    if theirs != scheme and in_scheme(gold, scheme) != gold:
        return [convert(tags, None, theirs, spelling) for tags in predicted]
    if spelling != spelling_in(predicted):
        return [convert(tags, None, scheme, spelling) for tags in predicted]
    return predicted


class Totals:
    """Token counts and, unless labels are plain, entity counts: conlleval's, or strict under a scheme."""

    def __init__(self, *, plain: bool, strict: str | None = None) -> None:
        self.plain, self.strict = plain, strict
        self.n_sequences = self.n_right_sequences = 0
        self.labels, self.entities = Counts.none(), Counts.none()

    def add(self, gold: Sequences, predicted: Sequences) -> None:
        aligned = align(gold, predicted)
        self.n_sequences += len(gold)
        self.n_right_sequences += int((errors_per_sequence(aligned) == 0).sum())
        self.labels.add(count_tokens(aligned))
        if not self.plain:
            self.entities.add(match_tags(aligned, self.strict).counts())

    def scores(self) -> dict[str, Any]:
        tokens = self.labels.average("micro")
        result: dict[str, Any] = {
            "sequences": self.n_sequences,
            "tokens": tokens.support,
            "token_accuracy": tokens.recall,
            "sequence_accuracy": self.n_right_sequences / max(self.n_sequences, 1),
        }
        if not self.plain:
            precision, recall, f1, _ = self.entities.average("micro")
            result |= {"precision": precision, "recall": recall, "f1": f1}
            result["entities"] = self.entities.to_dict()
        return result | {"labels": self.labels.to_dict()}


def scores(gold: Sequences, predicted: Sequences) -> dict[str, Any]:
    totals = Totals(plain=are_plain(gold, predicted))
    totals.add(gold, predicted)
    return totals.scores()


def are_plain(gold: Sequences, predicted: Sequences) -> bool:
    return detect([*gold, *predicted]) is None


def score_estimator(estimator: "SequenceLabeller", data: Corpus) -> dict[str, Any]:
    return scores(data.y, comparable(data.y, estimator.predict(data.X).tolist(), estimator.scheme_))


def headline(result: dict[str, Any]) -> float:
    """The one score by which models are ranked."""
    return result.get("f1", result["token_accuracy"])


def summary(result: dict[str, Any]) -> str:
    text = f"token accuracy {result['token_accuracy']:.4f}"
    return f"entity F1 {result['f1']:.4f}, {text}" if "f1" in result else text
