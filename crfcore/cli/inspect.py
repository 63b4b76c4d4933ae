"""``crfcore inspect``"""

import os
import re
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from heapq import nlargest

import numpy as np

from crfcore.cli import arguments
from crfcore.cli.console import counted, show, table
from crfcore.cli.streams import check_output
from crfcore.features.template_extractor import TemplateExtractor
from crfcore.io.model_file import SavedModel, read_model
from crfcore.io.text import STANDARD_STREAM
from crfcore.models.base import Model
from crfcore.models.crf.model import CRFModel
from crfcore.models.hmm.covariances import as_matrices
from crfcore.models.hmm.gaussian import Gaussians
from crfcore.models.hmm.model import HMMModel
from crfcore.models.hmm.poisson import Poisson
from crfcore.models.labels import Label

_TEMPLATE_LINE = re.compile(r"^([UB][^%:\n]*:)(\S+)", re.MULTILINE)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("--top", type=arguments.positive, default=10, metavar="N", help="rows in each list (default: 10)")
    add("--label", help="show only the weights of this label")
    add("--template", action="store_true", help="print only the model's feature templates")


def run(args: Namespace) -> None:
    check_output(STANDARD_STREAM, args.model)
    saved = read_model(args.model)
    model = saved.model
    if args.template:
        if not _template(model):
            raise ValueError(f"{args.model} has no templates")
        show(_template(model))
        return
    labels = [label for label in model.labels if args.label in (None, str(label))]
    if not labels:
        raise ValueError(
            f"{args.model} has no label {args.label!r}; it has {', '.join(map(str, model.labels))}"
        )
    show(table(list(_facts(args.model, saved)), "<<"))
    for title, rows, align in _lists(model, labels, args.top):
        if rows:
            show(f"\n{title}\n{table(rows, align)}")


def _template(model: Model) -> str:
    extractor = model.extractor if isinstance(model, CRFModel) else None
    return extractor.template.text if isinstance(extractor, TemplateExtractor) else ""


def _facts(path: str, saved: SavedModel) -> Iterator[list[str]]:
    model = saved.model
    kind, n_columns = model.input.name, getattr(model.input, "n_columns", 0)
    yield ["model", model.kind]
    yield ["input", f"{kind} ({n_columns})" if n_columns else kind]
    yield ["scheme", model.scheme or "none"]
    yield ["labels", f"{len(model.labels)}: {' '.join(sorted(map(str, model.labels)))}"]
    if model.tokenizer is not None:
        yield ["raw text", f"tokens={model.tokenizer.kind}"]
    if model.knowledge.sources:
        yield ["knowledge", ", ".join(source.kind for source in model.knowledge.sources)]
    if isinstance(model, CRFModel):
        yield ["attributes", f"{len(model.attributes):,}"]
        yield ["weights", f"{len(model.weights):,}"]
    else:
        numbers = sum(array.size for array in model.state()[1].values() if array.dtype.kind == "f")
        yield ["weights", f"{numbers:,}"]
    yield ["file size", f"{os.path.getsize(path):,} bytes"]
    if saved.log.iterations:
        reason = saved.log.stop_reason
        why = reason if reason == "converged" else f"stopped by {reason}"
        if reason == "max_iterations" and saved.params.get(reason) is None:
            why = "the default number"
        yield ["training", f"{counted(len(saved.log.iterations), 'iteration')}, {why}"]
    for name, value in sorted(saved.params.items()):
        if name == "phrases" and value is not None:
            yield [name, f"{len(value):,}"]
        elif value is not None and name not in ("scheme", "template", "tokens"):
            yield [name, str(value)]


def _emissions(model: HMMModel, labels: list[Label]) -> list[list[str]]:
    """Under a row of headings, the parameters of each state for each column. Symbols have no such table."""
    emissions = model.emissions
    if isinstance(emissions, Poisson):
        values = {"rate": emissions.rates[:, None]}
    elif isinstance(emissions, Gaussians):
        values = {"mean": emissions.means, "variance": as_matrices(emissions.covariances).diagonal(0, 2, 3)}
        if emissions.shape.n_mix > 1:
            values["component's weight"] = np.broadcast_to(
                emissions.weights[..., None], emissions.means.shape
            )
    else:
        return []
    rows, names = [["state", "column", *values]], model.conventions.columns
    for state, component, column in np.ndindex(next(iter(values.values())).shape):
        if model.labels[state] in labels:
            numbers = [f"{array[state, component, column]:.6g}" for array in values.values()]
            rows.append([str(model.labels[state]), names[column] if names else str(column + 1), *numbers])
    return rows


def _lists(model: Model, labels: list[Label], top: int) -> Iterator[tuple[str, list[list[str]], str]]:
    if isinstance(model, CRFModel):
        model = model.merged()
    weights, style, unit = model.transitions, "+.3f", "weight"
    listed = weights != 0
    if isinstance(model, HMMModel):
        if rows := _emissions(model, labels):
            yield "Emissions", rows, "<<".ljust(len(rows[0]), ">")
        weights, style, unit = np.exp(weights), ".4f", "probability"
        listed[:] = True
    steps = [
        (float(weights[i, j]), str(source), str(target))
        for i, j in np.argwhere(listed).tolist()
        for source, target in [(model.labels[i], model.labels[j])]
        if len(labels) > 1 or labels[0] in (source, target)
    ]
    steps.sort(key=lambda step: -step[0])
    for title, chosen in ("Likeliest", steps[:top]), ("Least likely", steps[top:][::-1][:top]):
        yield (
            f"{title} transitions, by {unit}",
            [[format(w, style), source, "->", target] for w, source, target in chosen],
            "><<<",
        )
    if not isinstance(model, CRFModel):
        return

    meanings = dict(_TEMPLATE_LINE.findall(_template(model)))

    def row(weight: float, label: object, attribute: str) -> list[str]:
        return [f"{weight:+.3f}", str(label), attribute, meanings.get(attribute.partition(":")[0] + ":", "")]

    by_sign = defaultdict(list)
    wanted = set(labels)
    for (attribute, label), weight in model.state_features.items():
        if label in wanted:
            by_sign[weight > 0].append((weight, label, attribute))
    for (attribute, source, target), weight in model.edge_features.items():
        if source in wanted or target in wanted:
            by_sign[weight > 0].append((weight, f"{source} -> {target}", attribute))
    for title, sign in (
        ("Strongest features for a label", True),
        ("Strongest features against a label", False),
    ):
        yield title, [row(*entry) for entry in nlargest(top, by_sign[sign], key=lambda e: abs(e[0]))], "><<<"
