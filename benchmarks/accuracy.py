"""Entity F1 of `crfcore train` with one option, and what it costs.

    CRFCORE_CORPORA=FOLDER python benchmarks/accuracy.py [--rows ROW ...] [--tasks TASK ...] [--split dev]

Training time is that of the whole command. Tagging is `predict` on the split that is scored. The calibration
error is the mean gap between the predicted entities' probability and precision, over BINS of probability.

The rows `knowledge` and `clusters` read the folder CRFCORE_RESOURCES, which resources.py makes. The row
`encoder` takes some 20 minutes on one core. With CRFCORE_ENCODINGS=FILE, later runs reuse its vectors
from that file, and its times are then left out.
"""

import argparse
import gzip
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from command_line import measure
from tables import print_table, quickest

import crfcore
from crfcore import metrics, schemes

BINS = [0, 0.5, 0.7, 0.9, 0.99, 1]
SPLITS = ("train", "dev", "test")
Sentence = list[list[str]]  # each row ends with its label


def by_character(sentence: Sentence) -> Sentence:
    return [
        [character, tag if tag == "O" or place == 0 else f"I{tag[1:]}"]
        for word, tag in sentence
        for place, character in enumerate(word)
    ]


def segmented(sentence: Sentence) -> Sentence:
    rows = []
    for word, _ in sentence:
        tags = "S" if len(word) == 1 else "B" + "M" * (len(word) - 2) + "E"
        rows += map(list, zip(word, tags, strict=True))
    return rows


class Task(NamedTuple):
    title: str
    language: str
    pattern: str
    splits: tuple[str, str | None, str]  # with no development split, the last eighth of training stands in
    columns: tuple[int, ...]
    convert: Callable[[Sentence], Sentence] = list


GSD = "uner_zh_gsdsimp/zh_gsdsimp-ud-{}.iob2.gz"
WNUT = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
TASKS = {
    "resume": Task("Resume", "zh", "resume/{}.char.bmes.gz", SPLITS, (0, 1)),
    "gsd": Task("GSD by character", "zh", GSD, SPLITS, (1, 2), by_character),
    "words": Task("GSD words", "zh", GSD, SPLITS, (1, 2), segmented),
    "wnut": Task("WNUT-17", "en", "wnut17/{}.gz", WNUT, (0, 1)),
    "ewt": Task("UNER-EWT", "en", "uner_en_ewt/en_ewt-ud-{}.iob2.gz", SPLITS, (1, 2)),
    "bc5cdr": Task("BC5CDR", "en", "bc5cdr/{}.tsv.gz", ("train", "devel", "test"), (0, 1)),
    "conll2000": Task("CoNLL-2000", "en", "conll2000/{}.txt.gz", ("train", None, "test"), (0, 1, 2)),
}

# The options of `crfcore train` by language. A row skips the tasks in other languages.
LBFGS = ["--set", "algorithm=lbfgs"]
RESOURCES = Path(os.environ.get("CRFCORE_RESOURCES", "resources"))
CLUSTERS = ["--clusters", RESOURCES / "en.clusters.txt"]
ROWS: dict[str, dict[str, list[object]]] = {
    "default": {"zh": [], "en": []},
    "lbfgs": {"zh": LBFGS, "en": LBFGS},
    "knowledge": {
        "zh": ["--lexicon", RESOURCES / "zh.lexicon.txt"],
        "en": [*CLUSTERS, "--vectors", RESOURCES / "en.vectors.txt"],
    },
    "clusters": {"en": CLUSTERS},
    "encoder": {
        "zh": ["--encoder", "google-bert/bert-base-chinese"],
        "en": ["--encoder", "FacebookAI/roberta-base"],
    },
}


def read(task: Task, split: str) -> list[Sentence]:
    path = Path(os.environ["CRFCORE_CORPORA"]) / task.pattern.format(split)
    has_comments = ".iob2" in path.suffixes
    sentences: list[Sentence] = [[]]
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            if not line.strip():
                sentences.append([])
            elif not (has_comments and line.startswith("#")):
                cells = line.rstrip("\n").split("\t" if "\t" in line else " ")
                sentences[-1].append([cells[column] for column in task.columns])
    return [task.convert(sentence) for sentence in sentences if sentence]


def training_and_scored(task: Task, split: str) -> tuple[list[Sentence], list[Sentence]]:
    training = read(task, task.splits[0])
    name = task.splits[SPLITS.index(split)]
    if name is None:
        n_kept = len(training) - len(training) // 8
        return training[:n_kept], training[n_kept:]
    return training, read(task, name)


def calibration_error(found: list[list[schemes.Span]], y: list[list[str]]) -> float:
    stated, is_right = [], []
    for spans, labels in zip(found, y, strict=True):
        gold = {(span.start, span.end, span.label) for span in schemes.to_spans(labels)}
        stated += [span.probability for span in spans]
        is_right += [(span.start, span.end, span.label) in gold for span in spans]
    gaps = np.bincount(np.digitize(stated, BINS[1:-1]), np.subtract(stated, is_right))
    return np.abs(gaps).sum() / len(stated)


def run(task: Task, options: list[object], split: str, folder: Path) -> dict[str, str]:
    """The figures of one task, by the title of their table."""
    training, scored = training_and_scored(task, split)
    data, path = folder / "train.conll", folder / "model"
    blocks = ("".join("\t".join(row) + "\n" for row in sentence) + "\n" for sentence in training)
    data.write_text("".join(blocks), "utf-8")
    usage = measure("train", data, "-o", path, *options)

    model = crfcore.load(path)
    X = [[row[0] if len(row) == 2 else row[:-1] for row in sentence] for sentence in scored]
    y = [[row[-1] for row in sentence] for sentence in scored]
    found = model.predict_spans(X)
    predicted = []
    has_encoder = "--encoder" in options
    seconds = quickest(lambda: predicted.append(model.predict(X)), repeats=1 if has_encoder else 5)
    figures = {
        f"Entity F1 ({split})": f"{100 * metrics.entity_f1_score(y, predicted[0]):.2f}",
        "Calibration error": f"{calibration_error(found, y):.3f}",
        "File, MB": f"{path.stat().st_size / 1e6:.1f}",
    }
    if has_encoder and os.environ.get("CRFCORE_ENCODINGS"):
        return figures
    return figures | {
        "Training, s": f"{usage.seconds:.1f}",
        "Training, CPU s": f"{usage.cpu_seconds:.1f}",
        "Training, peak MB": f"{usage.megabytes:.0f}",
        "Tagging, 1000 tokens/s": f"{sum(map(len, X)) / seconds / 1000:,.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--split", choices=SPLITS[1:], default="test")
    args = parser.parse_args()
    tasks = [TASKS[name] for name in args.tasks]
    if {"knowledge", "clusters"} & set(args.rows) and not RESOURCES.is_dir():
        parser.error("set CRFCORE_RESOURCES to the folder that resources.py makes, or choose other --rows")
    results: dict[str, dict[tuple[str, Task], str]] = defaultdict(dict)
    with tempfile.TemporaryDirectory() as folder:
        for row, task in product(args.rows, tasks):
            if task.language in ROWS[row]:
                for title, figure in run(task, ROWS[row][task.language], args.split, Path(folder)).items():
                    results[title][row, task] = figure
    for title, figures in results.items():
        rows = [[row, *(figures.get((row, task), "") for task in tasks)] for row in args.rows]
        print_table([title, *(task.title for task in tasks)], rows)


if __name__ == "__main__":
    main()
