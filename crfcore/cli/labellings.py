"""A tagger's results for one batch of a file, in the form that an output shows."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from crfcore.io.corpus import Corpus, texts_of, tokens_of
from crfcore.io.rewriting import on_one_line
from crfcore.io.tokens import starts_in
from crfcore.models.labels import Label
from crfcore.models.tagging import Entity
from crfcore.schemes import Span, to_spans
from crfcore.tagger import Tagger

_LINE = re.compile(r"\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")  # less the spaces at its ends


class Labelling(NamedTuple):
    #: Labels, entities or words, as was asked.
    items: Sequence[Any]
    #: Of the whole labelling, in an n-best list.
    probability: float | None = None


Shown = Literal["labels", "entities", "words"]
Results = list[list[Labelling]]  # for each sequence or text, the best labelling or the n best


class Request(NamedTuple):
    shows: Shown
    #: Whether the model's labels are tags. If not, each token is an entity.
    has_tags: bool
    probabilities: bool
    threshold: float | None
    nbest: int | None
    #: As in crf_test: 1 adds to each label its marginal probability, and 2 also those of all labels.
    marginals: int


def labellings(tagger: Tagger, corpus: Corpus, request: Request) -> Results:
    """Where labels are shown for raw text, its tokens become the corpus's sequences."""
    if corpus.raw and not (request.nbest or request.marginals):
        return [[Labelling(items)] for items in _of_texts(tagger, corpus, request)]
    if corpus.raw:  # a probability is that of a whole line
        corpus.X = [tagger.tokenizer.tokens(text.strip()) for text in corpus.X]
    if request.shows == "labels":
        return _labels(tagger, corpus.X, request)
    results = _spans(tagger, corpus.X, request)
    texts = texts_of(corpus) if has_tokens(corpus) else [None] * len(corpus.X)
    show = _words if request.shows == "words" else entities_in
    return [
        [Labelling(list(show(text, items, spans)), probability) for spans, probability in candidates]
        for text, items, candidates in zip(texts, corpus.X, results, strict=True)
    ]


def has_tokens(corpus: Corpus) -> bool:
    firsts = [items[0] for items in corpus.X[:1] if len(items)]
    return all(
        isinstance(item, str) or (not isinstance(item, dict) and isinstance(item[0], str)) for item in firsts
    )


def _of_texts(tagger: Tagger, corpus: Corpus, request: Request) -> Sequence[Sequence[Any]]:
    texts: list[str] = corpus.X
    if request.shows == "words":
        return tagger.segment(texts)
    if request.shows == "entities":
        return tagger.tag(texts, threshold=request.threshold, probabilities=request.probabilities)
    if not request.has_tags:
        tagged = tagger.tag(texts, probabilities=False)
        corpus.X = [[token.text for token in tokens] for tokens in tagged]
        return [[token.label for token in tokens] for tokens in tagged]
    split = tagger.tokenizer.split(texts)
    tokens = split.tokens()
    labels = [label for row in tagger.predict(split.sequences()) for label in row]
    bounds = list(pairwise(np.searchsorted(split.starts, split.text_starts).tolist()))
    corpus.X = [tokens[start:end] for start, end in bounds]
    return [labels[start:end] for start, end in bounds]


def _labels(tagger: Tagger, X: list[Any], request: Request) -> Results:
    if not (request.nbest or request.marginals):
        return [[Labelling(path)] for path in tagger.predict(X)]
    ranked = tagger.predict_nbest(X, request.nbest or 1)
    if not request.marginals:
        return [[Labelling(path, probability) for path, probability in paths] for paths in ranked]
    labels = tagger.classes_
    return [
        [Labelling(_with_marginals(path, table.tolist(), labels, request.marginals), p) for path, p in paths]
        for paths, table in zip(ranked, tagger.predict_proba(X), strict=True)
    ]


def _with_marginals(path: list[Label], rows: list[list[float]], labels: list[Label], level: int) -> list[str]:
    """For each token, cells such as ``B/0.992465``, divided by tabs."""
    names = on_one_line(list(map(str, labels)))
    column = {label: n for n, label in enumerate(labels)}
    others = sorted(range(len(labels)), key=names.__getitem__) if level == 2 else []
    return [
        "\t".join(f"{names[n]}/{row[n]:.6f}" for n in [column[label], *others])
        for label, row in zip(path, rows, strict=True)
    ]


def _spans(tagger: Tagger, X: list[Any], request: Request) -> Results:
    """Labellings whose items are spans of tokens."""
    if request.nbest:
        read = to_spans if request.has_tags else each_token
        return [[Labelling(read(path), p) for path, p in paths] for paths in _labels(tagger, X, request)]
    if request.has_tags or request.threshold is not None:
        return [[Labelling(spans)] for spans in tagger.predict_spans(X, threshold=request.threshold)]
    paths = tagger.predict(X)
    if not request.probabilities:
        return [[Labelling(each_token(path))] for path in paths]
    column = {label: n for n, label in enumerate(tagger.classes_)}
    return [
        [Labelling([Span(t, t + 1, label, marginals.item(t, column[label])) for t, label in enumerate(path)])]
        for path, marginals in zip(paths, tagger.predict_proba(X), strict=True)
    ]


def each_token(path: Sequence[Any]) -> list[Span]:
    return [Span(t, t + 1, label) for t, label in enumerate(path)]


def _words(text: str | None, items: Sequence[Any], spans: Sequence[Span]) -> Iterator[str]:
    tokens = tokens_of(items)
    for span in spans:
        yield from "".join(tokens[span.start : span.end]).split()


def entities_in(text: str | None, items: Sequence[Any], spans: Sequence[Span]) -> Iterator[Entity]:
    """With offsets into the text, and within its lines; with no text, the offsets count items."""
    if text is None:
        yield from (Entity(span.start, span.end, span.label, "", span.probability) for span in spans)
        return
    tokens = tokens_of(items)
    starts = starts_in(text, tokens) if spans else []
    for first, stop, label, probability in spans:
        end = starts[stop - 1] + len(tokens[stop - 1])
        for line in _LINE.finditer(text, starts[first], end):
            yield Entity(line.start(), line.end(), label, line[0], probability)
