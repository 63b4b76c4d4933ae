"""How a file lays out its data. Parsers follow a dialect strictly, and `proposal` fills in its gaps."""

import re
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, fields

#: A name or a JSON key, or a number that counts from 0.
Column = int | str
#: In place of a column: the file has none.
NONE = "none"
SEPARATORS = {"tab": "\t", "space": " "}
CHOICES = {"ends": ("exclusive", "inclusive"), "offsets": ("code-points", "utf-16", "tokens")}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Each part is a keyword of the readers and an option of the commands. None leaves it open."""

    format: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    width: int | None = None
    skip_lines: int | None = None
    header: bool | None = None
    quoted: bool | None = None
    #: Whether the last column is a tag whose type may hold spaces.
    spaced_labels: bool | None = None
    #: The words that, after ``# `` above a sequence, make a comment of what could be a row.
    comments: Collection[str] | None = None
    token_column: Column | None = None
    label_column: Column | None = None
    feature_columns: Sequence[Column] | None = None
    numeric_columns: Sequence[Column] | None = None
    sentence_column: Column | None = None
    #: The labels that the numbers 0, 1, ... stand for.
    label_names: Sequence[str] | None = None
    #: How running text is split. ``"characters"`` also splits words.
    tokens: str | None = None
    records_key: str | None = None
    text_key: str | None = None
    #: Of a span's start, end and type, and optionally its mention.
    span_keys: Sequence[str] | None = None
    ends: str | None = None
    offsets: str | None = None

    def __post_init__(self) -> None:
        for name in ("feature_columns", "numeric_columns", "label_names", "span_keys"):
            if isinstance(value := getattr(self, name), str | Mapping | Set):
                raise ValueError(f"{name} must be a list, in order, not a {type(value).__name__}")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if self.span_keys is not None and len(self.span_keys) not in (3, 4):
            raise ValueError("span_keys must name the start, the end, the type and optionally the mention")
        if self.separator is not None and len(self.delimiter) != 1:
            raise ValueError(f"separator must be tab, space or one character, not {self.separator!r}")

    @property
    def delimiter(self) -> str:
        return SEPARATORS.get(self.separator or "", self.separator or "")

    def as_options(self) -> str:
        """The options that name this dialect, less the columns, which are better shown with their content."""
        names = [part.name for part in fields(Dialect) if not re.search("column|encoding|names", part.name)]
        return " ".join(option(name, value)[:80] for name in names if (value := getattr(self, name)))


def option(name: str, value: object) -> str:
    """A part of a dialect as it is typed on the command line."""
    if isinstance(value, bool):
        return f"--{'' if value else 'no-'}{name}".replace("_", "-")
    items = value if isinstance(value, list | tuple) else [value]
    typed = [str(item + 1 if isinstance(item, int) and "column" in name else item) for item in items]
    text = ",".join(typed) or NONE
    return f"--{name.replace('_', '-')} {text if set(text).isdisjoint(' ;|*') else repr(text)}"


def advice(name: str, value: object) -> str:
    """The same, for both kinds of user."""
    return f"{option(name, value)} ({name}={value!r})"
