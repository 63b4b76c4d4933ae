"""Recall on the names that training had, and on new ones."""

from collections import Counter
from collections.abc import Iterable, Sequence

from crfcore.io.tokens import token_texts
from crfcore.metrics.alignment import Sequences
from crfcore.metrics.counts import Report
from crfcore.metrics.matching import Matching, match_any


def seen_unseen_recall(
    X: Iterable[Sequence[object]],
    y_true: Sequences,
    y_pred: Sequences,
    X_train: Iterable[Sequence[object]],
    y_train: Sequences,
    *,
    scheme: str | None = None,
) -> Report:
    """The recall and the support of the "seen" gold entities, and of the "unseen".

    One is seen if its tokens are those of an entity in the training data, of any type. `X` and `X_train` hold
    strings of characters, lists of tokens, or lists of column rows that start with the token.
    """
    known = known_names(X_train, y_train)
    return recall_report(name_counts(X, match_any(y_true, y_pred, scheme), known))


def known_names(X_train: Iterable[Sequence[object]], y_train: Sequences) -> set[tuple[str, ...]]:
    y_train = list(y_train)
    return set(gold_names(X_train, match_any(y_train, y_train, None), "X_train"))


def name_counts(
    X: Iterable[Sequence[object]], matching: Matching, known: set[tuple[str, ...]]
) -> Counter[tuple[bool, bool]]:
    """The gold entities, by whether they are known and whether they were found."""
    seen = (name in known for name in gold_names(X, matching, "X"))
    return Counter(zip(seen, matching.true.matched.tolist(), strict=True))


def recall_report(counts: Counter[tuple[bool, bool]]) -> Report:
    report: Report = {}
    for key, seen in (("seen", True), ("unseen", False)):
        support = counts[seen, True] + counts[seen, False]
        report[key] = {"recall": counts[seen, True] / max(support, 1), "support": support}
    return report


def gold_names(X: Iterable[Sequence[object]], matching: Matching, name: str) -> list[tuple[str, ...]]:
    """The tokens of each gold entity. `X` is read once, and not kept."""
    spans = matching.by_sequence(matching.true)
    names, n_sequences = [], 0
    for n_sequences, sequence in enumerate(X, 1):
        own = spans[n_sequences - 1] if n_sequences <= len(spans) else []
        tokens = token_texts(sequence) if own else []
        for span in own:
            if span.end > len(tokens):
                raise ValueError(
                    f"sequence {n_sequences - 1} has length {len(tokens)} in {name}, "
                    f"but an entity ends at {span.end}"
                )
            names.append(tuple(tokens[span.start : span.end]))
    if n_sequences != len(spans):
        raise ValueError(f"{name} has {n_sequences} sequences, but its labels have {len(spans)}")
    return names
