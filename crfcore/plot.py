"""Pictures of a model and of its predictions. They need matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. `labels` picks and orders the labels.
Cells show their values up to 30 rows and columns, and over 500 is a ValueError. Text is never a formula. If
Chinese shows as boxes, install a font that has it, such as Debian's fonts-noto-cjk.

>>> from crfcore import CRF
>>> model = CRF().fit(["张三在北京"], [["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]])
>>> marginals(model, "张三在上海").figure.savefig("marginals.png")
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from crfcore.io.tokens import token_texts
from crfcore.metrics.alignment import Sequences, align
from crfcore.metrics.counts import choose
from crfcore.metrics.text_table import display_width
from crfcore.metrics.tokens import count_confusions
from crfcore.schemes.grammar import split_tag

try:
    import matplotlib.pyplot as plt
    from matplotlib import font_manager
    from matplotlib.axes import Axes
    from matplotlib.colors import Normalize, PowerNorm
    from matplotlib.ft2font import FT2Font
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("crfcore.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["confusion_matrix", "marginals", "training_curve", "transitions"]

MAX_CELLS_A_SIDE = 500
_MAX_ANNOTATED = 30  # rows or columns up to which the cells show their values
_MAX_LABEL_LENGTH = 30


def transitions(model: Any, *, labels: Iterable[Any] | None = None, ax: Axes | None = None) -> Axes:
    """A heat map of a CRF's transition weights, or of an HMM's transition probabilities."""
    classes = _classes(model)
    shown = _shown(classes, labels)
    names = [classes[n] for n in shown]
    if getattr(model, "transmat_", None) is not None:
        values = np.asarray(model.transmat_)[np.ix_(shown, shown)]
        unit, colours, norm = "probability", "Blues", Normalize(0, 1)
    elif getattr(model, "transition_features_", None) is not None:
        weights = model.transition_features_
        values = np.array([[weights.get((a, b), 0.0) for b in names] for a in names])
        limit = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
        unit, colours, norm = "weight", "RdBu", Normalize(-limit, limit)
    else:
        raise ValueError(f"this {type(model).__name__} has no transitions")
    ax = _heat_map(values, names, names, unit, colours, norm, ".1f" if unit == "weight" else ".2f", ax)
    ax.set(title="Transitions", xlabel="to", ylabel="from")
    return ax


def training_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The loss at each iteration of training."""
    iterations = getattr(getattr(model, "training_log_", None), "iterations", None)
    if not iterations:
        raise ValueError(f"this {type(model).__name__} has no training iterations to plot")
    losses = [row["loss"] for row in iterations]
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.plot([row["num"] for row in iterations], losses, marker="." if len(losses) <= 50 else "")
    if 0 < 10 * min(losses) < max(losses):
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(visible=True, alpha=0.3)
    ax.set(title="Training", xlabel="iteration", ylabel="loss")
    return ax


def confusion_matrix(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    labels: Iterable[Any] | None = None,
    normalize: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Tokens by gold and predicted label: counts, or with ``normalize`` shares of each row."""
    aligned = align(y_true, y_pred)
    names = _ordered(aligned.labels, labels)
    counts = count_confusions(aligned, names)
    if normalize:
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax = _heat_map(shares, names, names, "share of the row", "Blues", Normalize(0, 1), ".2f", ax)
    else:
        # One label, usually O, dwarfs the rest; on a linear scale every error would be white.
        norm = PowerNorm(0.3, 0, int(counts.max(initial=1)))
        ax = _heat_map(counts, names, names, "tokens", "Blues", norm, "d", ax)
    ax.set(title="Confusion matrix", xlabel="predicted", ylabel="gold")
    return ax


def marginals(
    model: Any,
    sequence: Sequence[Any],
    *,
    tokens: Sequence[Any] | None = None,
    labels: Iterable[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The probability of each label at each token of one sequence.

    ``tokens`` names the columns. Without it, feature dicts are shown as their positions.
    """
    classes = _classes(model)
    shown = _shown(classes, labels)
    values = np.asarray(model.predict_proba([sequence])[0], np.float64)
    _check_size(len(values), "tokens")
    if tokens is None:
        try:
            tokens = token_texts(sequence)
        except TypeError:
            tokens = range(len(values))
    if len(tokens) != len(values):
        raise ValueError(f"the sequence has {len(values)} items, but there are {len(tokens)} tokens")
    rows = [classes[n] for n in shown]
    ax = _heat_map(values[:, shown].T, rows, list(tokens), "probability", "Blues", Normalize(0, 1), ".2f", ax)
    ax.set(title="Marginals", ylabel="label")
    return ax


def _classes(model: Any) -> list[Any]:
    if getattr(model, "classes_", None) is None:
        raise ValueError(f"this {type(model).__name__} is not fitted")
    return list(model.classes_)


def _ordered(classes: list[Any], labels: Iterable[Any] | None) -> list[Any]:
    """The user's choice of labels, or all: tags by type and place in an entity, plain labels sorted."""
    tags = {label: tag for label in classes if (tag := split_tag(label))}
    ordered = choose(classes, labels)
    _check_size(len(ordered), "labels")
    if labels is None and len(tags) == len(classes):
        ordered.sort(key=lambda label: (tags[label][1], "OBIMELSU".index(tags[label][0])))
    return ordered


def _shown(classes: list[Any], labels: Iterable[Any] | None) -> list[int]:
    """The positions in ``classes`` of the labels to draw."""
    position = {label: n for n, label in enumerate(classes)}
    try:
        return [position[label] for label in _ordered(classes, labels)]
    except KeyError as error:
        raise ValueError(f"the model has no label {error.args[0]!r}") from None


def _check_size(count: int, what: str) -> None:
    if not count:
        raise ValueError(f"there is nothing to plot: no {what}")
    if count > MAX_CELLS_A_SIDE:
        raise ValueError(
            f"a picture holds at most {MAX_CELLS_A_SIDE} {what}, not {count}; choose some of them"
        )


def _heat_map(
    values: np.ndarray,
    rows: Sequence[Any],
    columns: Sequence[Any],
    unit: str,
    colours: str,
    norm: Normalize,
    number_format: str,
    ax: Axes | None,
) -> Axes:
    rows, columns = [_tick(row) for row in rows], [_tick(column) for column in columns]
    row_width, column_width = max(map(display_width, rows)), max(map(display_width, columns))
    annotated = max(values.shape) <= _MAX_ANNOTATED
    upright = column_width <= (4 if annotated else 2)
    if ax is None:
        cell = 0.4 if annotated else 0.2  # inches
        width = cell * len(columns) + 0.08 * row_width + 1.8
        height = (0.3 if annotated else cell) * len(rows) + (0 if upright else 0.08 * column_width) + 1.2
        ax = plt.subplots(figsize=(max(width, 4), max(height, 2.5)), layout="constrained")[1]
    image = ax.imshow(values, cmap=colours, norm=norm, aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax, label=unit, pad=0.02, aspect=max(len(rows), 15))
    if number_format == "d":
        bar.set_ticks([0, *(10**n for n in range(len(str(values.max()))))])

    text: dict[str, Any] = {
        "parse_math": False,
        "usetex": False,
        "fontsize": 9,
        "fontfamily": _font_families(rows + columns),
    }
    ax.set_xticks(range(len(columns)), columns, rotation=0 if upright else 90, **text)
    ax.set_yticks(range(len(rows)), rows, **text)
    ax.grid(visible=False)
    if annotated:
        dark = image.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1] < 0.5
        for (i, j), value in np.ndenumerate(values):
            if float(number := format(value, number_format)):
                colour = "white" if dark[i, j] else "black"
                ax.text(j, i, number, ha="center", va="center", fontsize=7, color=colour)
    return ax


def _tick(label: Any) -> str:
    """One short line, in which control characters are spelled out."""
    text = "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in str(label))
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def _font_families(texts: Iterable[str]) -> list[str]:
    """The user's fonts, then installed ones for the characters that the default font lacks."""
    families = list(plt.rcParams["font.family"])
    missing = set("".join(texts))
    for family in families:
        missing -= _characters(font_manager.findfont(font_manager.FontProperties(family=[family])))
    if missing:
        for family, path in _installed_fonts():
            if found := missing & _characters(path):
                families.append(family)
                missing -= found
                if not missing:
                    break
    return families


@lru_cache(maxsize=8)
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return frozenset()


@lru_cache(maxsize=1)
def _installed_fonts() -> list[tuple[str, str]]:
    """A file for each font family, with the usual Chinese ones first."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts once, on its first run, and so misses any installed later.
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        with suppress(OSError, RuntimeError):  # not a font that it can draw
            manager.addfont(path)

    def rank(font: font_manager.FontEntry) -> tuple[bool, bool, bool, int, str]:
        chinese = re.search(r"CJK|Source Han|Hei|PingFang", font.name)
        sans = "Serif" not in font.name and "Mono" not in font.name
        return not chinese, not sans, not font.name.endswith(" SC"), font.weight != 400, font.name

    files: dict[str, str] = {}
    for font in sorted(manager.ttflist, key=rank):
        if not font.name.replace(" ", "").lstrip(".").startswith("LastResort"):  # a box for every character
            files.setdefault(font.name, font.fname)
    return list(files.items())
