"""A model's way from raw text to sequences of tokens."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from crfcore._arrays import Ints, offsets_of, split
from crfcore.text.phrases import Phrases
from crfcore.text.rules import Rules, check_rules, plain_rules
from crfcore.text.scanner import Scanner

NO_MATCHES = np.empty((0, 3), np.int64)


class Split(NamedTuple):
    """The tokens of some texts. No sequence is empty."""

    text: str  # the texts, with a line break after each but the last
    text_starts: Ints  # where each begins in `text`, and then where a further one would
    starts: Ints  # of each token in `text`
    ends: Ints
    offsets: Ints  # of each sequence, in tokens
    phrases: Ints  # a row (start in `text`, end, type) for each match

    def part(self, first: int, last: int) -> "Split":
        """Only these sequences, and the phrases in them."""
        tokens = slice(self.offsets[first], self.offsets[last])
        starts, ends = self.starts[tokens], self.ends[tokens]
        phrases = self.phrases[slice(*np.searchsorted(self.phrases[:, 0], [starts[0], ends[-1]]))]
        offsets = self.offsets[first : last + 1] - tokens.start
        return Split(self.text, self.text_starts, starts, ends, offsets, phrases)

    def tokens(self) -> list[str]:
        text = self.text
        return [text[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def sequences(self) -> list[list[str]]:
        return split(self.tokens(), self.offsets)


class Tokenizer:
    """Cuts text into tokens, and into sequences at line breaks and perhaps at the ends of sentences."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.kind = rules.kind
        self.has_spaces = "spaces" in rules.switches  # as tokens
        self.is_plain = "plain" in rules.switches
        self.scanner = Scanner(rules)

    @classmethod
    def learn(cls, sequences: Iterable[Iterable[object]], kind: str | None = None) -> Self:
        """The tokenizer that best reproduces these tokens, or the first cells of these rows."""
        from crfcore.text.learning import learn_rules  # prediction starts sooner without it

        return cls(learn_rules(sequences, kind))

    @classmethod
    def plain(cls, kind: str) -> Self:
        """Fixed rules, for version-1 models and for corpora that have no tokens of their own."""
        return cls(plain_rules(kind))

    def as_kind(self, kind: str) -> "Tokenizer":
        """This tokenizer if it is of that kind; else the usual one, with the same ends of sentences."""
        if kind == self.kind:
            return self
        if self.is_plain:
            return self.plain(kind)
        rules = self.learn([], kind).rules
        for sign, roles in self.rules.signs.items():
            if "ends_sentence" in roles:
                rules.signs.setdefault(sign, []).append("ends_sentence")
        return Tokenizer(rules)

    def tokens(self, text: str) -> list[str]:
        """The tokens of a text that is one sequence, whatever it holds."""
        return self.scanner.tokens(text)

    def split(
        self, texts: Sequence[str], phrases: Phrases | None = None, at_spaces: bool = False, first: int = 0
    ) -> Split:
        """Each phrase is whole tokens of one sequence. With `at_spaces`, any other gap ends a sequence.

        Errors number the texts from `first`.
        """
        text = "\n".join(texts)
        text_starts = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        matches = NO_MATCHES if phrases is None else phrases.find(text, self.kind != "characters")
        bounds = np.append(matches[:, :2], len(text) + 1)
        try:
            starts, ends, offsets = self.scanner.split(text, bounds, at_spaces)
        except UnicodeTranslateError as error:
            number = int(np.searchsorted(text_starts, error.start, "right")) - 1
            fault = "a NUL character" if text[error.start] == "\0" else "a lone surrogate"
            raise ValueError(
                f"text {first + number} holds {fault} at offset {error.start - text_starts[number]}"
            ) from None
        return Split(text, text_starts, starts, ends, offsets, matches)

    def state(self) -> dict[str, object]:
        """Values that JSON can hold."""
        return self.rules._asdict()

    @classmethod
    def from_state(cls, values: Mapping[str, object]) -> Self:
        if not isinstance(values, Mapping) or set(values) != set(Rules._fields):
            raise ValueError("the tokenizer lacks a part, or has an unknown one")
        rules = Rules._make(values[name] for name in Rules._fields)
        check_rules(rules)
        return cls(rules)

    def __reduce__(self) -> tuple[object, ...]:
        return Tokenizer, (self.rules,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self.rules == other.rules

    def __repr__(self) -> str:
        return f"<Tokenizer of {self.kind}>"
