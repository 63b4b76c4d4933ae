"""The benchmark workloads: public corpora as the feature dicts that sklearn-crfsuite's users write."""

import gzip
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SETTINGS = {
    "default": {},
    "tutorial": {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True},
}

# Each entry is a column and the offsets whose values are joined into one feature.
CHUNK_WINDOWS = [
    *((0, (i,)) for i in range(-2, 3)),
    (0, (-1, 0)),
    (0, (0, 1)),
    *((1, tuple(range(i, i + n))) for n in (1, 2, 3) for i in range(-2, 4 - n)),
]
RESUME_WINDOWS = [*((0, tuple(range(i, i + n))) for n in (1, 2) for i in range(-2, 4 - n)), (0, (-1, 1))]


def window_features(windows):
    named = [(f"c{column}{list(offsets)}".replace(" ", ""), column, offsets) for column, offsets in windows]

    def features(rows, t):
        return {
            name: "|".join([rows[t + i][column] for i in offsets])
            for name, column, offsets in named
            if t + offsets[0] >= 0 and t + offsets[-1] < len(rows)
        }

    return features


def word_features(rows, t):
    word = rows[t][0]
    item = {
        "lower": word.lower(),
        "suffix3": word[-3:],
        "suffix2": word[-2:],
        "prefix3": word[:3],
        "upper": word.isupper(),
        "title": word.istitle(),
        "digit": word.isdigit(),
    }
    for offset, names in NEIGHBOURS:
        if 0 <= t + offset < len(rows):
            word = rows[t + offset][0]
            item.update(zip(names, (word.lower(), word[-3:], word.isupper(), word.istitle()), strict=True))
    return item


NEIGHBOURS = [(i, [f"{i:+}:{name}" for name in ("lower", "suffix3", "upper", "title")]) for i in (-1, 1)]


def nested_features(rows, t):
    """Twelve values, of every kind that CRFsuite takes."""

    def neighbour(i):
        if not 0 <= i < len(rows):
            return {"edge": True}
        return {"lower": rows[i][0].lower(), "title": rows[i][0].istitle()}

    word = rows[t][0]
    return {
        "bias": 1.0,
        "word": word,
        "lower": word.lower(),
        "prefix": word[:2],
        "first": word[0],
        "suffixes": [word[-n:] for n in range(1, min(len(word), 3) + 1)],
        "upper": word.isupper(),
        "title": word.istitle(),
        "digit": word.isdigit(),
        "length": len(word) / 10,
        "before": neighbour(t - 1),
        "after": neighbour(t + 1),
    }


def short_strings(words):
    """Eight short strings for each word, in one comprehension. SHORT_TEMPLATE has the same features."""
    padded = ["_", "_", *words, "_", "_"]
    return [
        {"w": w, "l": w.lower(), "p": w[:2], "s": w[-3:], "a": a, "b": b, "c": c, "d": d}
        for a, b, w, c, d in zip(padded, padded[1:], words, padded[3:], padded[4:], strict=False)
    ]


SHORT_TEMPLATE = """\
Uw:%x[0,0]
Ul:%lower[0,0]
Up:%prefix2[0,0]
Us:%suffix3[0,0]
Ua:%x[-2,0]
Ub:%x[-1,0]
Uc:%x[1,0]
Ud:%x[2,0]
B
"""


class Workload(NamedTuple):
    pattern: str
    columns: tuple[int, ...]
    label: int
    features: Callable
    splits: tuple[str, str] = ("train", "test")
    tokens: tuple[float, float] = (math.inf, math.inf)  # the most that are read of each split


WNUT_SPLITS = "wnut17train.conll", "emerging.test.annotated"
WORKLOADS = {
    "chunk": Workload("conll2000/{}.txt.gz", (0, 1), 2, window_features(CHUNK_WINDOWS)),
    "resume": Workload("resume/{}.char.bmes.gz", (0,), 1, window_features(RESUME_WINDOWS)),
    "pos": Workload("ud_af_afribooms/af_afribooms-ud-{}.conllu.gz", (1,), 4, word_features),
    "wnut": Workload("wnut17/{}.gz", (0,), 1, word_features, WNUT_SPLITS),
}
# These are trained on `nested_features`, and tagged by `short_strings`.
OTHERS = {
    "bc5cdr": Workload("bc5cdr/{}.tsv.gz", (0,), 1, nested_features, tokens=(25_000, 25_000)),
    "ewt": Workload("uner_en_ewt/en_ewt-ud-{}.iob2.gz", (1,), 2, nested_features, tokens=(50_000, 25_000)),
    "gsd": Workload("uner_zh_gsdsimp/zh_gsdsimp-ud-{}.iob2.gz", (1,), 2, nested_features),
}


def read_rows(name, split):
    """A split ("train" or "test") as sequences of column rows, and their labels."""
    workload = (WORKLOADS | OTHERS)[name]
    part = ("train", "test").index(split)
    path = Path(os.environ["CRFCORE_CORPORA"]) / workload.pattern.format(workload.splits[part])
    separator = " " if name in ("chunk", "resume") else "\t"
    has_comments = "-ud-" in path.name
    sentences = [[]]
    n_tokens = 0
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            if not line.strip():
                n_tokens += len(sentences[-1])
                if n_tokens >= workload.tokens[part]:
                    break
                sentences.append([])
            elif not (has_comments and line.startswith("#")):
                sentences[-1].append(line.rstrip("\n").split(separator))
    sentences = [rows for rows in sentences if rows]
    X = [[tuple(row[c] for c in workload.columns) for row in rows] for rows in sentences]
    return X, [[row[workload.label] for row in rows] for rows in sentences]


def read_words(name, split):
    X, y = read_rows(name, split)
    return [[row[0] for row in rows] for rows in X], y


def to_dicts(name, rows):
    """One sequence of column rows as feature dicts."""
    features = (WORKLOADS | OTHERS)[name].features
    items = [features(rows, t) for t in range(len(rows))]
    if name in WORKLOADS:
        for item in items:
            item["bias"] = 1.0
        items[0]["BOS"] = items[-1]["EOS"] = True
    return items


def load(name, split="train"):
    X, y = read_rows(name, split)
    return [to_dicts(name, rows) for rows in X], y


def template(name):
    """A template with the features of the workload's dicts; word shapes stand in for the booleans."""
    if name in ("chunk", "resume"):
        windows = CHUNK_WINDOWS if name == "chunk" else RESUME_WINDOWS
        bodies = ["/".join(f"%x[{row},{column}]" for row in rows) for column, rows in windows]
    else:
        bodies = [f"%{macro}[{row},0]" for macro in ("lower", "suffix3", "shape") for row in (-1, 0, 1)]
        bodies += ["%suffix2[0,0]", "%prefix3[0,0]"]
    return "".join(f"U{number}:{body}\n" for number, body in enumerate(bodies)) + "Ubias\nB\n"
