"""CRF++ templates: which attributes a token gets from the column rows around it."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Self

from crfcore.features import builtin

MAX_ROW = 8
MAX_DEFAULT_COLUMNS = 1000
MACRO = re.compile(r"%(?:(x|lower|shape|class|length)|(prefix|suffix)([1-9]))\[(-?[0-9]{1,9}),([0-9]{1,9})\]")


class Macro(NamedTuple):
    function: str
    size: int  # of a prefix or suffix
    row: int
    column: int
    tail: str  # the literal text up to the next macro


class Line(NamedTuple):
    prefix: str  # the literal text before the first macro
    macros: tuple[Macro, ...]
    number: int


class Template:
    """Feature templates in CRF++'s format.

    A `U` line makes an attribute of each token, a `B` line with macros makes one that conditions the
    transition into the token, and a bare `B` turns on plain transitions. `%x[row,column]` is the cell `row`
    places away; `%lower`, `%shape`, `%class`, `%length`, `%prefixN` and `%suffixN` take the same brackets.
    """

    def __init__(self, text: str, *, source: str = "template") -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"Template takes a template's text, not {text!r}; Template.from_file takes a path"
            )
        self.text = text
        self.default_columns: int | None = None
        self._source = source
        numbered = enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), start=1)
        lines = [self._parse(line, number) for number, line in numbered if line.strip()[:1] not in ("", "#")]
        if not lines:
            raise ValueError(f"{source} has no U or B line")
        self.lines = [line for line in lines if line.macros or line.prefix.startswith("U")]
        self.has_transitions = len(self.lines) < len(lines)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], encoding: str = "utf-8") -> Self:
        """The template in a file, such as one written for CRF++."""
        try:
            return cls(Path(path).read_text(encoding), source=os.fspath(path))
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not {encoding} text: {error}") from None

    @classmethod
    def default(cls, n_columns: int = 1, *, characters: bool | None = None) -> Self:
        """The built-in features of the token in column 0, and windows over each further column.

        `characters` says whether the tokens are characters or words. With None, training finds that out.
        """
        if not isinstance(n_columns, int) or not 1 <= n_columns <= MAX_DEFAULT_COLUMNS:
            raise ValueError(
                f"n_columns must be an integer from 1 to {MAX_DEFAULT_COLUMNS}, not {n_columns!r}"
            )
        template = cls(builtin.template_text(n_columns, characters=bool(characters)))
        template.default_columns = n_columns if characters is None else None
        return template

    @property
    def is_default(self) -> bool:
        """Whether these are the built-in features, by name or written out."""
        n_columns = 1 + max((macro.column for line in self.lines for macro in line.macros), default=0)
        if n_columns > MAX_DEFAULT_COLUMNS:
            return False
        return any(self.text == builtin.template_text(n_columns, characters=c) for c in (False, True))

    def suited_to(self, *, characters: bool) -> "Template":
        """This template or, if it is `default` with `characters=None`, the one for such tokens."""
        if self.default_columns is None:
            return self
        return self.default(self.default_columns, characters=characters)

    def check_columns(self, n_columns: int) -> None:
        """Raise ValueError if a line reads a column that rows of this width lack."""
        for line in self.lines:
            for macro in line.macros:
                if macro.column >= n_columns:
                    raise ValueError(
                        f"{self._source}, line {line.number}: it reads column {macro.column}, but the data "
                        f"has {n_columns} (they count from 0, and the label is not one of them)"
                    )

    def _parse(self, text: str, number: int) -> Line:
        def error(column: int, problem: str) -> ValueError:
            return ValueError(f"{self._source}, line {number}, column {column + 1}: {problem}")

        indent = len(text) - len(text.lstrip())
        text = text.rstrip()
        if text[indent] not in "UB":
            raise error(indent, f"a line starts with U, B or #, not as {text[indent:][:40]!r} does")
        if "\0" in text:
            raise error(text.index("\0"), "a NUL character")
        starts = [percent.start() for percent in re.finditer("%", text)]
        macros = []
        for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
            match = MACRO.match(text, start)
            if match is None:
                raise error(start, f"expected a macro such as %x[-1,0], not {text[start:end][:40]!r}")
            plain, affix, size, row, column = match.groups()
            if abs(int(row)) > MAX_ROW:
                raise error(start, f"the row must be from -{MAX_ROW} to {MAX_ROW}, not {row}")
            macros.append(
                Macro(plain or affix, int(size or 0), int(row), int(column), text[match.end() : end])
            )
        return Line(text[indent : starts[0] if starts else None], tuple(macros), number)

    def __reduce__(self) -> tuple[object, ...]:
        return (
            (Template, (self.text,))
            if self.default_columns is None
            else (self.default, (self.default_columns,))
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Template):
            return NotImplemented
        return (self.text, self.default_columns) == (other.text, other.default_columns)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        if self.default_columns is None:
            return f"Template({self.text!r})"
        return f"Template.default({self.default_columns})"
