"""Label Studio's tasks, which hold the work of each annotator beside the data."""

from typing import Any

from crfcore.io.json_records import dig

UNANNOTATED = "task(s) had no finished annotation and were left out"
SEVERAL = "task(s) had several annotations, of which the ground truth or else the last was read"


def is_task(record: dict[str, Any], key: str | None) -> bool:
    work = dig(record, key)
    return (
        isinstance(record.get("data"), dict)
        and isinstance(work, list)
        and all(isinstance(each, dict) and "result" in each for each in work)
    )


def spans_of(annotations: list[dict[str, Any]]) -> tuple[list[Any] | None, list[str]]:
    """The spans of a task, if it is annotated, and remarks. Choices and relations are not spans."""
    finished = [each for each in annotations if not each.get("was_cancelled") and not each.get("skipped")]
    if not finished:
        return None, [UNANNOTATED]
    chosen = max(reversed(finished), key=lambda annotation: bool(annotation.get("ground_truth")))
    values = dig([chosen], "result.value") or []
    spans = [value for value in values if isinstance(value, dict) and "labels" in value]
    return spans, [SEVERAL] * (len(finished) > 1)
