"""A model's results for one batch, and where they lie in the text."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crfcore.io.corpus import tokens_of
from crfcore.io.rewriting import on_one_line
from crfcore.io.tokens import starts_in
from crfcore.schemes import to_spans

#: Start, end, label, and a probability or None.
AnySpan = tuple[int, int, Any, float | None]


class Labelling(NamedTuple):
    """Holds the labels or the spans, whichever was asked for."""

    labels: Sequence[Any]
    #: In tokens. With plain labels, each token is a span.
    spans: Sequence[AnySpan]
    #: Of the whole labelling, in an n-best list.
    probability: float | None = None


class Request(NamedTuple):
    """What to compute."""

    #: Whether the model's labels are tags.
    has_entities: bool
    #: Whether the output shows spans, as all but ``columns`` do.
    spans: bool
    probabilities: bool
    nbest: int | None
    #: As in crf_test: 1 adds to each label its marginal probability, and 2 also those of all labels.
    marginals: int = 0


def labellings(model: Any, X: list[Any], request: Request, n_jobs: int | None) -> list[list[Labelling]]:
    """The best labelling of each sequence, or the n best."""
    if request.marginals:
        ranked = model.predict_nbest(X, request.nbest or 1, n_jobs=n_jobs)
        return [
            [
                Labelling(_with_marginals(path, table.tolist(), model.labels, request.marginals), (), p)
                for path, p in paths
            ]
            for paths, table in zip(ranked, model.predict_proba(X, n_jobs=n_jobs), strict=True)
        ]
    if request.nbest:
        return [
            [Labelling(path, _spans(path, request), probability) for path, probability in candidates]
            for candidates in model.predict_nbest(X, request.nbest, n_jobs=n_jobs)
        ]
    if request.has_entities and request.spans:
        found = model.predict_spans(X, n_jobs=n_jobs, probabilities=request.probabilities)
        return [[Labelling((), spans)] for spans in found]
    paths = model.predict(X, n_jobs=n_jobs)
    if not request.probabilities:
        return [[Labelling(path, _spans(path, request))] for path in paths]
    column = {label: n for n, label in enumerate(model.labels)}
    return [
        [
            Labelling(
                path, [(t, t + 1, label, marginals.item(t, column[label])) for t, label in enumerate(path)]
            )
        ]
        for path, marginals in zip(paths, model.predict_proba(X, n_jobs=n_jobs), strict=True)
    ]


def _with_marginals(path: list[Any], rows: list[list[float]], labels: list[Any], level: int) -> list[str]:
    """For each token, cells such as ``B/0.992465``, divided by tabs."""
    names = on_one_line(list(map(str, labels)))
    column = {label: n for n, label in enumerate(labels)}
    others = sorted(range(len(labels)), key=names.__getitem__) if level == 2 else []
    return [
        "\t".join(f"{names[n]}/{row[n]:.6f}" for n in [column[label], *others])
        for label, row in zip(path, rows, strict=True)
    ]


def _spans(path: list[Any], request: Request) -> Sequence[AnySpan]:
    if not request.spans:
        return ()
    return (
        to_spans(path) if request.has_entities else [(t, t + 1, label, None) for t, label in enumerate(path)]
    )


def in_characters(text: str, items: Sequence[Any], spans: Sequence[AnySpan]) -> Iterator[AnySpan]:
    """The spans with offsets into the text, less any spaces at their ends."""
    if not spans:
        return
    tokens = tokens_of(items)
    starts = range(text.index(items), len(text)) if isinstance(items, str) else starts_in(text, tokens)
    for first, stop, label, probability in spans:
        start, end = starts[first], starts[stop - 1] + len(tokens[stop - 1])
        if start < end and (text[start].isspace() or text[end - 1].isspace()):
            mention = text[start:end]
            start, end = end - len(mention.lstrip()), start + len(mention.rstrip())
        if start < end:
            yield start, end, label, probability
