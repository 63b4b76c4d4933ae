"""The kinds of input that a model can take. Each says what it is, so that it can refuse another."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Protocol

from crfcore._state import Values
from crfcore.features.columns import Columns, of_single_characters
from crfcore.features.text_tokens import TextTokens

MOST_LONG_CHARACTERS = 0.05  # the share of longer tokens: some character corpora keep a number whole


class WrongInput(TypeError, ValueError):
    """Input of the wrong kind. CRFsuite's users catch TypeError, and scikit-learn's catch ValueError."""


class Row(list[str]):
    """A token and its further columns, as the readers give it. A plain list of str is a bag of names."""

    __slots__ = ()


class Reader(Protocol):
    @property
    def position(self) -> int: ...

    def add(self, sequence: Any) -> None: ...


@dataclass(frozen=True)
class Input:
    saved_as: ClassVar[str]

    @property
    def name(self) -> str:
        return self.saved_as

    @property
    def description(self) -> str:
        raise NotImplementedError

    @property
    def takes_str(self) -> bool:
        """Whether a str may stand for a sequence."""
        return False

    def refusal(self, problem: str) -> WrongInput:
        return WrongInput(f"{problem}. This model takes {self.description}")

    def check_tokens(self, sequences: list[Any]) -> None:
        """Refuse sequences that could be scored, but only to give nonsense."""

    def read_into(self, reader: Reader, sequences: Iterable[Any], first: int = 0) -> None:
        """Give a reader each sequence. Errors say where they are, and number the sequences from `first`."""
        for index, sequence in enumerate(sequences, first):
            try:
                reader.add(sequence)
            except TypeError as error:
                raise self.refusal(f"sequence {index}, position {reader.position}: {error}") from None
            except ValueError as error:
                raise ValueError(f"sequence {index}, position {reader.position}: {error}") from None

    def state(self) -> Values:
        return {"kind": self.saved_as, **asdict(self)}

    @staticmethod
    def from_state(values: Values) -> "Input":
        kind = {kind.saved_as: kind for kind in Input.__subclasses__()}[values["kind"]]
        given = {field.name: values[field.name] for field in fields(kind)}
        if not all(isinstance(value, int) and 0 <= value < 2**31 for value in given.values()):
            raise ValueError(f"{values} is no kind of input")
        return kind(**given)


@dataclass(frozen=True)
class Attributes(Input):
    saved_as = "attributes"
    description = "feature dicts: each sequence is a list with a dict, or a list of names, for each token"


@dataclass(frozen=True)
class Symbols(Input):
    saved_as = "symbols"
    description = "symbols: each sequence is a list of integers"


@dataclass(frozen=True)
class Matrices(Input):
    n_columns: int

    saved_as = "matrix"

    @property
    def description(self) -> str:
        row = f"a row of {self.n_columns} numbers for each token"
        return f"matrices: each sequence is an array or sparse matrix with {row}"


class Lengths(NamedTuple):
    """What tells characters from words."""

    n_tokens: int
    n_long: int  # tokens that are not one character
    longest: int

    @classmethod
    def of(cls, columns: Columns) -> "Lengths":
        return cls(columns.n_tokens, columns.n_long, columns.longest)

    @classmethod
    def total(cls, parts: Iterable["Lengths"]) -> "Lengths":
        n_tokens, n_long, longest = zip(*parts, strict=True)
        return cls(sum(n_tokens), sum(n_long), max(longest))


@dataclass(frozen=True)
class Tokens(Input):
    """Words or characters, each alone or as the first cell of a row."""

    characters: bool = False
    n_columns: int = 0  # 0 for plain tokens
    longest: int = 0  # the longest token that is taken, or 0 for any
    fold: bool = False  # whether compatibility variants, such as full-width letters, read as the usual ones

    saved_as = "tokens"

    @property
    def name(self) -> str:
        if self.n_columns:
            return "columns"
        return "characters" if self.characters else "words"

    @property
    def description(self) -> str:
        if self.n_columns:
            return f"column rows: each sequence is a list with a row of {self.n_columns} str for each token"
        if self.characters:
            return (
                "characters: each sequence is a str, or a list of single characters. Join words, as in "
                "''.join(words), or read their file with tokens='characters'"
            )
        return (
            "words: each sequence is a list of str, such as 'John lives here'.split(); `tag` takes raw text"
        )

    @property
    def takes_str(self) -> bool:
        return self.characters and not self.n_columns

    def read(self, sequences: Iterable[Any], first: int = 0) -> Columns:
        columns = Columns(
            self.n_columns, self.longest, self.fold, sequences if type(sequences) is list else None
        )
        if isinstance(sequences, TextTokens):
            columns.add_text(sequences.text, sequences.starts, sequences.ends, sequences.offsets)
        else:
            self.read_into(columns, sequences, first)
        return columns

    def check_tokens(self, sequences: list[Any]) -> None:
        if self.characters or self.n_columns:
            return
        for index in of_single_characters(sequences):
            # No tokenizer that keeps spaces would also part the letters of a word.
            tokens = sequences[index]
            if " " in tokens and any(a.isalpha() and b.isalpha() for a, b in pairwise(tokens)):
                raise self.refusal(f"sequence {index} is the characters of a text, with its spaces")

    def suited_to(self, lengths: Lengths, characters: bool | None = None) -> "Tokens":
        """This input as characters or as words. With None, it is characters if nearly all tokens are."""
        if characters is None:
            characters = lengths.n_long <= MOST_LONG_CHARACTERS * lengths.n_tokens
        only_characters = characters and lengths.longest <= 1 and not self.n_columns
        return Tokens(characters, self.n_columns, int(only_characters), self.fold)
