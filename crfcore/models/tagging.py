"""From raw text to entities or words, for any model of tokens."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import NamedTuple, TypeVar, cast

import numpy as np

from crfcore._arrays import Ints, offsets_of, partition, spread
from crfcore._threads import Pool
from crfcore.features.inputs import Tokens, WrongInput
from crfcore.features.text_tokens import TextTokens
from crfcore.models.base import Chunk, Model
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.text_decoder import TextDecoder
from crfcore.models.fixed_spans import UNKNOWN, FixedSpans
from crfcore.models.labels import Label
from crfcore.models.limits import check_lengths
from crfcore.models.pieces import as_entities, as_words, without_spaces
from crfcore.models.spans import Spans, check_threshold, entity_spans, joined, token_spans
from crfcore.schemes.detection import marks_entities
from crfcore.text import Phrases, Split, Tokenizer

T = TypeVar("T")
DECODED_BLOCK = 1 << 15  # characters in a thread's task
BLOCK = 1 << 20  # characters that are split at a time, unless one text has more


class Entity(NamedTuple):
    """A labelled piece of raw text.

    `start` and `end` count the code points of the text as it was given, and `text` is `text[start:end]`.
    `probability` is the total over all labellings that hold exactly these bounds and this `label`.
    """

    start: int
    end: int
    label: Label
    text: str
    probability: float | None


class TextModel:
    """A model with the tokenizer and the phrases that are in force. `tokens` overrides the model's kind."""

    def __init__(self, model: Model, tokens: str | None = None, phrases: Phrases | None = None) -> None:
        self.model = model
        self.tokens = tokens
        self.phrases = phrases
        self.tokenizer = _tokenizer_of(model, tokens)
        has_tags = marks_entities(model.labels, model.scheme or model.inner.scheme) or model.labels == ["O"]
        self.grammar = model.grammar if has_tags else None
        own_names = model.states if self.grammar is None else self.grammar.type_names
        characters = self.tokenizer.kind == "characters"
        #: Whether the model puts each token in a word, which may have a type if tokens are characters.
        self.segments = self.grammar is not None and "O" not in model.labels
        self.segments &= characters or own_names == [""]
        self._at_spaces = self.segments and characters  # a space always divides such words
        by_text: dict[str, Label] = {str(name): name for name in own_names}  # a phrase's "3" is the label 3
        phrase_names = [by_text.get(name, name) for name in phrases.type_names] if phrases else []
        self._type_names: list[Label] = [*own_names, *phrase_names]
        self._n_own_types = len(own_names)

    def tag(
        self,
        texts: Iterable[str],
        threshold: float | None = None,
        probabilities: bool = True,
        n_jobs: int | None = None,
    ) -> list[list[Entity]]:
        check_threshold(threshold)
        needs_types = not self.segments and "" not in self._type_names[: self._n_own_types]
        if needs_types and self.phrases is not None and self.phrases.untyped is not None:
            raise ValueError(f"the phrase {self.phrases.untyped!r:.60} has no type to be tagged with")

        def entities(split: Split) -> list[list[Entity]]:
            spans = self._spans(split, threshold, probabilities, n_jobs, divide=False)
            return as_entities(split.text, split.text_starts, *spans, self._type_names, Entity)

        decoder = self._decoder if threshold is None else None
        decode = None if decoder is None else partial(decoder.entities, probabilities=probabilities)
        return self._map(texts, entities, decode, n_jobs)

    def tag_single(
        self, text: str, threshold: float | None = None, probabilities: bool = True, n_jobs: int | None = None
    ) -> list[Entity]:
        """On one sentence, the steps of `tag` before the decoder would take a good part of the time."""
        decoder = self._decoder if threshold is None else None
        found = decoder and decoder.entities([text], probabilities)
        return (found or self.tag([text], threshold, probabilities, n_jobs))[0]

    def segment(self, texts: Iterable[str], n_jobs: int | None = None) -> list[list[str]]:
        def words(split: Split) -> list[list[str]]:
            if self.segments:
                spans = self._spans(split, None, False, n_jobs, divide=True)
            else:
                spans = self._tokens(split)
            return as_words(split.text, split.text_starts, spans.starts, spans.ends)

        decoder = self._decoder if self.segments else None
        return self._map(texts, words, decoder.words if decoder else None, n_jobs)

    def segment_single(self, text: str, n_jobs: int | None = None) -> list[str]:
        decoder = self._decoder if self.segments else None
        return ((decoder and decoder.words([text])) or self.segment([text], n_jobs))[0]

    def _map(
        self,
        texts: Iterable[str],
        from_split: Callable[[Split], list[T]],
        decode: Callable[[list[str]], list[T] | None] | None,
        n_jobs: int | None,
    ) -> list[T]:
        """The results for each text, a block at a time: by `decode` where it can answer."""
        listed = _listed(texts)
        offsets = offsets_of(map(len, listed))
        parts = partition(offsets, 1 + int(offsets[-1]) // (BLOCK if decode is None else DECODED_BLOCK))
        blocks = [listed[first:last] for first, last in parts]
        with Pool(n_jobs) as pool:
            answers = [None] * len(blocks) if decode is None else pool.map(decode, blocks)
        results: list[T] = []
        for block, answer in zip(blocks, answers, strict=True):
            if answer is None:
                first = len(results)
                answer = from_split(self.tokenizer.split(block, self.phrases, self._at_spaces, first))
            results += answer
        return results

    def _spans(
        self, split: Split, threshold: float | None, probabilities: bool, n_jobs: int | None, *, divide: bool
    ) -> Spans:
        """What the model finds and the phrases, in characters. With `divide`, a space ends a span."""

        def find(part: tuple[int, int]) -> Spans:
            return self._find(split.part(*part), part[0], threshold, probabilities)

        check_lengths(split.offsets, len(self.model.states))
        parts = partition(split.offsets, 1 + len(split.starts) // self.model.chunk_tokens)
        with Pool(n_jobs) as pool:
            spans = joined(pool.map(find, parts), probabilities)
        if self.tokenizer.has_spaces:
            starts, ends, origins = without_spaces(split.text, spans.starts, spans.ends, divide)
            spans = spans.take(origins)._replace(starts=starts, ends=ends)
        return self._with_phrases(spans, split)

    def _find(self, split: Split, first: int, threshold: float | None, probabilities: bool) -> Spans:
        tokens = TextTokens(split.text, split.starts, split.ends, split.offsets)
        batch = self.model.batch(self.model.scores(cast(list[list[str]], tokens), first))
        starts, ends = split.starts, split.ends
        if len(split.phrases):
            firsts, stops = _tokens_of_phrases(split)
            batch, free = self._fixed.rest(batch, firsts, stops, self._own_types[split.phrases[:, 2]])
            starts, ends = starts[free], ends[free]
            if not len(free):
                return joined([], probabilities)
        chunk = Chunk([], first, batch, self.model.inner)
        if self.grammar is None:
            spans = token_spans(chunk, threshold, probabilities)
        else:
            spans = entity_spans(chunk, self.grammar, threshold, probabilities)
        return spans._replace(starts=starts[spans.starts], ends=ends[spans.ends - 1])

    def _tokens(self, split: Split) -> Spans:
        """The tokens, with each phrase as one."""
        starts, ends = split.starts, split.ends
        if len(split.phrases):
            firsts, stops = _tokens_of_phrases(split)
            free = np.delete(np.arange(len(starts)), spread(firsts, stops - firsts))
            starts, ends = starts[free], ends[free]
        return self._with_phrases(Spans(starts, ends, np.zeros(len(starts), np.int64), None), split)

    def _with_phrases(self, spans: Spans, split: Split) -> Spans:
        if not len(split.phrases):
            return spans
        starts, ends, types = split.phrases.T
        phrases = Spans(starts, ends, self._n_own_types + types, np.ones(len(starts)))
        both = joined([spans, phrases], spans.probabilities is not None)
        return both.take(np.argsort(both.starts, kind="stable"))

    @cached_property
    def _decoder(self) -> "TextDecoder[Entity] | None":
        model = self.model
        if self.phrases is not None or self.tokenizer.is_plain or not isinstance(model, CRFModel):
            return None
        if model.decoder is None:
            return None
        n_states = len(model.states)
        types = np.arange(n_states) if self.grammar is None else self.grammar.types
        joins = np.zeros((n_states, n_states), bool) if self.grammar is None else self.grammar.joins
        scanner = self.tokenizer.scanner
        return TextDecoder(scanner, self._at_spaces, model, types, joins, self._type_names, Entity)

    @cached_property
    def _fixed(self) -> FixedSpans:
        return FixedSpans(self.model, self.grammar)

    @cached_property
    def _own_types(self) -> Ints:
        """For each type of phrase, the model's type of that name, or else its untyped spans."""
        names = self._type_names[: self._n_own_types]
        numbers = {str(name): number for number, name in enumerate(names)}
        otherwise = numbers.get("", UNKNOWN)
        return np.array([numbers.get(str(name), otherwise) for name in self._type_names[len(names) :]])


def _tokenizer_of(model: Model, tokens: str | None) -> Tokenizer:
    tokenizer = model.tokenizer
    if tokenizer is None or not isinstance(model.input, Tokens) or model.input.n_columns:
        raise model.input.refusal("raw text needs a model that was trained on plain tokens")
    if tokens is None:
        return tokenizer
    other = tokenizer.as_kind(tokens)
    if (other.kind == "characters") != (tokenizer.kind == "characters"):
        raise ValueError(f"this model takes {model.input.name}, so tokens={tokens!r} needs a new one")
    return other


def _listed(texts: Iterable[str]) -> list[str]:
    if type(texts) is not list and (
        isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable) or hasattr(texts, "columns")
    ):
        raise WrongInput(f"expected a str, or an iterable of them, not a {type(texts).__name__}")
    listed = list(texts)
    for number, text in enumerate(listed) if set(map(type, listed)) != {str} else ():
        if not isinstance(text, str):
            raise WrongInput(
                f"text {number} is a {type(text).__name__}, not a str; `predict_spans` takes lists of tokens"
            )
    return listed


def _tokens_of_phrases(split: Split) -> tuple[Ints, Ints]:
    """Each phrase's first token, and the one after its last."""
    firsts, stops = np.searchsorted(split.starts, split.phrases[:, :2].T)
    return firsts, stops
