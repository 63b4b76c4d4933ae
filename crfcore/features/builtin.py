"""The built-in features, as templates. A model keeps the text that it was trained with."""

from collections.abc import Iterable

BIAS = "Ubias"  # the attribute that every token has

# What suits these features under CRFsuite's algorithms, on development splits.
TRAINING_DEFAULTS = {"c1": 0.0, "c2": 0.1, "delta": 1e-3, "all_possible_transitions": True}


def _ngrams(function: str, n: int, first: int, last: int, column: int = 0) -> list[str]:
    """Each run of n cells between the rows `first` and `last`."""
    return [_joined(function, range(row, row + n), column) for row in range(first, last - n + 2)]


def _joined(function: str, rows: Iterable[int], column: int = 0) -> str:
    return "/".join(f"%{function}[{row},{column}]" for row in rows)


CHARACTERS = [
    *_ngrams("x", 1, -2, 2),
    *_ngrams("x", 2, -2, 2),
    *_ngrams("shape", 1, 0, 0),
    *_ngrams("shape", 3, -1, 1),
    # Listed again, an attribute has the value 2 and so learns faster. Segmentation gains from it.
    *_ngrams("x", 2, -1, 1),
]

WORDS = [
    *_ngrams("lower", 1, -2, 2),
    *_ngrams("lower", 2, -1, 1),
    *_ngrams("shape", 1, -1, 1),
    *_ngrams("shape", 2, -1, 1),
    *_ngrams("shape", 3, -1, 1),
    "".join(f"%class[{row},0]" for row in range(-2, 3)),
    *_ngrams("suffix3", 1, -1, 1),
    *(f"%prefix{size}[0,0]" for size in (1, 2, 3, 4)),
    *(f"%suffix{size}[0,0]" for size in (1, 2, 4, 5)),
    "%length[0,0]",
    "%shape[0,0]/%length[0,0]",
    "%lower[-1,0]/%shape[0,0]",
    "%shape[0,0]/%lower[1,0]",
    *(f"%prefix{size}[0,0]" for size in (5, 6)),
    "%lower[0,0]",  # again
]


def _further(column: int) -> list[str]:
    windows = [body for n in (1, 2, 3) for body in _ngrams("x", n, -2, 2, column)]
    return [*windows, f"%lower[0,0]/%x[0,{column}]"]


def template_text(n_columns: int, *, characters: bool) -> str:
    bodies = [*(CHARACTERS if characters else WORDS), *(b for c in range(1, n_columns) for b in _further(c))]
    numbers = {body: number for number, body in enumerate(dict.fromkeys(bodies))}
    return "".join([f"{BIAS}\n", *(f"U{numbers[body]:02}:{body}\n" for body in bodies), "B\n"])
