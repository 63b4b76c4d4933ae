"""The four benchmark workloads: public corpora as the feature dicts that sklearn-crfsuite's users write."""

import gzip
import os
from pathlib import Path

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

# name: (file pattern, the names of its train and test splits, feature columns, label column, features)
WORKLOADS = {
    "chunk": ("conll2000/{}.txt.gz", ("train", "test"), (0, 1), 2, window_features(CHUNK_WINDOWS)),
    "resume": ("resume/{}.char.bmes.gz", ("train", "test"), (0,), 1, window_features(RESUME_WINDOWS)),
    "pos": ("ud_af_afribooms/af_afribooms-ud-{}.conllu.gz", ("train", "test"), (1,), 4, word_features),
    "wnut": ("wnut17/{}.gz", ("wnut17train.conll", "emerging.test.annotated"), (0,), 1, word_features),
}


def read_rows(name, split):
    """A split ("train" or "test") as sequences of column rows, and their labels."""
    pattern, splits, columns, label, _ = WORKLOADS[name]
    path = Path(os.environ["CRFCORE_CORPORA"]) / pattern.format(splits[("train", "test").index(split)])
    separator = " " if name in ("chunk", "resume") else "\t"
    sentences = [[]]
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            if not line.strip():
                sentences.append([])
            elif not (name == "pos" and line.startswith("#")):
                sentences[-1].append(line.rstrip("\n").split(separator))
    sentences = [rows for rows in sentences if rows]
    X = [[tuple(row[c] for c in columns) for row in rows] for rows in sentences]
    return X, [[row[label] for row in rows] for rows in sentences]


def to_dicts(name, rows):
    """One sequence of column rows as feature dicts."""
    features = WORKLOADS[name][-1]
    items = [features(rows, t) for t in range(len(rows))]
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
