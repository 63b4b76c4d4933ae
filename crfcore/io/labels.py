"""Checks that what was read as labels are labels, and the names of numbered ones."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from crfcore.io.corpus import Options
from crfcore.io.table import Table
from crfcore.io.text import excerpt, fault
from crfcore.schemes.grammar import split_tag

CHOOSE_LABELS = "Choose the labels with --label-column (label_column= in Python)"

# Below these sizes, real labels can be all alike or all different.
_FEW_TOKENS = 10
_FEW_LABELS = 30


def check_label_column(
    table: Table, labels: list[str], tokens: list[str], where: str, options: Options
) -> None:
    counts = Counter(labels)
    if "" in counts:
        raise fault(table.name, table.line(labels.index("")), "the label is missing")
    if options.label_column is None:
        check_tags(labels, table.name, table.line)
    if options.predictions or all(label in options.known_labels or split_tag(label) for label in counts):
        return
    problem = None
    if len(labels) >= _FEW_TOKENS and len(counts) == 1:
        problem = "has a single value"
    elif len(labels) >= _FEW_TOKENS and len(counts) == len(labels):
        problem = "has as many values as there are tokens"
    elif options.label_column is None and len(counts) > max(_FEW_LABELS, 0.8 * len(set(tokens))):
        problem = f"has {len(counts)} values for {len(set(tokens))} distinct tokens"
    if problem:
        raise ValueError(f"{table.name}: {where} {problem}, so it does not hold labels. {CHOOSE_LABELS}")


def check_tags(labels: list[Any], name: str, line_of: Callable[[int], int]) -> None:
    """One ``0`` or ``b-PER`` among tags would turn them all into plain labels that mark no entities."""
    counts = Counter(labels)
    strays = [label for label in counts if split_tag(label) is None]
    typed = sum(n for label, n in counts.items() if (tag := split_tag(label)) and tag[1])
    if strays and typed >= 2 * sum(counts[label] for label in strays):
        raise fault(
            name,
            line_of(labels.index(strays[0])),
            f"the label {excerpt(strays[0])} is not a tag like the others (O, B-X, I-X). If it is meant, "
            "name the labels' place with --label-column (label_column= in Python)",
        )
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        if (tag := split_tag(label)) and tag[1]:
            usual = spellings.setdefault(unicodedata.normalize("NFKC", tag[1]).casefold().rstrip("."), tag[1])
            if usual != tag[1]:
                where = f"{name}, line {line_of(labels.index(label))}"
                warnings.warn(f"{where}: {tag[1]!r} and {usual!r} count as two entity types", stacklevel=2)
                return


def named(
    labels: list[Any], names: Sequence[str] | None, name: str, line_of: Callable[[int], int]
) -> list[Any]:
    """Numbered labels by their names. A label that is a name already, and no such number, stays."""
    if names is None:
        return labels
    by_number: dict[Any, str] = {n: n for n in names}
    by_number |= {key: n for i, n in enumerate(names) for key in (i, str(i))}
    try:
        return [by_number[label] for label in labels]
    except KeyError as error:
        label = error.args[0]
        problem = f"the label {excerpt(label)} is not among the {len(names)} label names, which count from 0"
        raise fault(name, line_of(labels.index(label)), problem) from None
