"""The scores that ``train``, ``eval`` and ``compare`` report."""

from typing import TYPE_CHECKING, Any

from crfcore import metrics
from crfcore.cli.retagging import in_scheme, spelling_in
from crfcore.io.corpus import Corpus, Sequences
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


def scores(gold: Sequences, predicted: Sequences, strict: str | None = None) -> dict[str, Any]:
    """Token scores and, if the labels are tags, entity scores: conlleval's, or strict under a scheme."""
    result: dict[str, Any] = {
        "sequences": len(gold),
        "tokens": sum(map(len, gold)),
        "token_accuracy": metrics.flat_accuracy_score(gold, predicted),
        "sequence_accuracy": metrics.sequence_accuracy_score(gold, predicted),
    }
    if detect([*gold, *predicted]):
        report = metrics.entity_report(gold, predicted, scheme=strict, output_dict=True)
        overall = report["micro avg"]
        result |= {"precision": overall["precision"], "recall": overall["recall"], "f1": overall["f1-score"]}
        result["entities"] = report
    result["labels"] = metrics.token_report(gold, predicted, output_dict=True)
    return result


def score_estimator(estimator: "SequenceLabeller", data: Corpus) -> dict[str, Any]:
    return scores(data.y, comparable(data.y, estimator.predict(data.X).tolist(), estimator.scheme_))


def headline(result: dict[str, Any]) -> float:
    """The one score by which models are ranked."""
    return result.get("f1", result["token_accuracy"])


def summary(result: dict[str, Any]) -> str:
    text = f"token accuracy {result['token_accuracy']:.4f}"
    return f"entity F1 {result['f1']:.4f}, {text}" if "f1" in result else text
