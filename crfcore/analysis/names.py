"""Recall on the names that training had, and on new ones."""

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
    y_train = list(y_train)
    known = set(gold_names(X_train, match_any(y_train, y_train, None), "X_train"))
    matching = match_any(y_true, y_pred, scheme)
    found: dict[str, list[bool]] = {"seen": [], "unseen": []}
    for name, matched in zip(gold_names(X, matching, "X"), matching.true.matched.tolist(), strict=True):
        found["seen" if name in known else "unseen"].append(matched)
    return {key: {"recall": sum(row) / max(len(row), 1), "support": len(row)} for key, row in found.items()}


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
