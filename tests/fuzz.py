"""Fuzzing of the model files and the corpus readers: a damaged file may only raise ValueError.

    python tests/fuzz.py [TARGET ...] [--runs 2000] [--seed 0]

Each run mutates a valid file. It finds most on the sanitizer build that docs/contributing.md describes.
"""

import argparse
import contextlib
import json
import random
import struct
import tempfile
import warnings
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import crfcore
from crfcore import CRF, HMM, Template, load
from crfcore.features.inputs import Row
from crfcore.io import crfsuite_model, formats, model_file
from crfcore.io.corpus import Options

DICTS = [{"a": "x", "n": 2}, {"b": True, "n": -1}, {"a": "y"}]
VECTORS = [{"v": np.array([1.0, n]), "a": "x"} for n in range(3)]
ROWS = [("a", "N"), ("b", "V"), ("c", "N")]
NUMBERS = [Row(["a", 0.5]), Row(["b", np.nan]), Row(["c", 2.0])]
WORDS, TAGS = ["Ann", "Lee", "runs"], ["B-X", "I-X", "O"]
INPUTS = [DICTS, VECTORS, ROWS, NUMBERS, WORDS, "张三跑", np.eye(3), [0, 1, 2], []]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    2**31 - 1,
    2**40,
    10**30,
    0.5,
    "",
    "\0",
    "words",
    [],
    [[]],
    {},
    [{}],
]
ODD_BYTES = [struct.pack("<I", n) for n in (0, 1, 2**31 - 1, 2**32 - 1)] + [struct.pack("<d", 1e308)]
ODD_BYTES += [
    text.encode() for text in [*'\n\t ,;|/#"[]:\\.-0\ufeff\u3000🎉', "\n\n", "B-X", "1e999", "-DOCSTART-"]
]

SPAN = {"start": 2, "end": 5, "text": "Ann", "labels": ["X"]}
RECORDS = [
    {"tokens": WORDS, "tags": TAGS, "features": [["a", 0.5]] * 3},
    {"text": "🎉 Ann runs", "label": [[3, 6, "X"]]},
    {"text": "张三跑", "label": {"X": {"张三": [[0, 1]]}}},
    {"text": "a b", "tokens": [{"start": 0, "end": 1}, {"start": 2, "end": 3}], "spans": [[0, 1, "X"]]},
    {"tokens": WORDS, "entities": [{"start": 0, "end": 2, "type": "X"}]},
    [{"data": {"text": "a Ann"}, "annotations": [{"result": [{"value": SPAN}]}]}],
    {"rasa_nlu_data": {"common_examples": [{"text": "a Ann", "entities": [SPAN]}]}},
]
TEXTS = [
    ("conll", "# id 1\nword pos tag\nAnn N B-X\nLee N I-X\n\n# N O\n"),
    ("conll", "1\tAnn\t0.5\tB-X\tO\n2\tNew York\t1.5\tO\tO\n"),
    ("conll", "-DOCSTART- -X- O\nAnn -X- _ B-Full name\nran -X- _ O\n"),
    ("conllu", "# text = a\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\ta\tX\tx\t_\t0\troot\t_\t_\n"),
    ("csv", 'Title\nsentence_id,word,tag\n1,Ann,B-X\n,",",O\n2,ran,O\n'),
    ("csv", "x;y;label\n0,5;1;a\n;2,5;b\n\n1,5;3;a\n"),
    ("tagged", "19980101-01-001-001/m [苏州/ns 大学/n]nt 开学/v\na/b\n"),
    ("segmented", "我们 在 看书\n他 来\n"),
    ("crfsuite", "@weight:2\nB\tw\\:a\tn:1.5e3\r\n\\:\tb\\\\:-2\n\nO\t中"),
    ("brat", "T1\tX 0 3\tAnn\nT2\tY 4 7;8 12\tLee runs\nR1\tOf Arg1:T1 Arg2:T2\n"),
]


def mutated_bytes(data, rng, keep_size=False):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start, source = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(ODD_BYTES), rng.randbytes(1), data[source : source + 8], b""])
        data[start : start + (len(piece) if keep_size else rng.choice([0, 0, 1, 4]))] = piece
    return bytes(data)


def mutated_json(value, rng):
    """With one value changed or left out: random bytes seldom leave JSON valid."""
    node = root = [json.loads(json.dumps(value))]
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not node[key] or not isinstance(node[key], dict | list) or rng.random() < 0.15:
            break
        node = node[key]
    if node is not root and rng.random() < 0.15:
        del node[key]
    else:
        node[key] = rng.choice(ODD_VALUES)
    return json.dumps(root[0]).encode()


@contextlib.contextmanager
def refusals():
    """A failed bounds check is a fault, even where a reader has turned it into a ValueError."""
    try:
        yield
    except ValueError as error:
        if "Out of bounds on buffer access" in str(error):
            raise


def open_and_predict(path):
    estimator = None
    with refusals():
        estimator = load(path)
    if estimator is None:
        return
    for sequence in INPUTS:
        with refusals():
            assert len(estimator.predict_single(sequence)) == len(sequence)
            estimator.predict_proba([sequence, sequence])
            estimator.predict_nbest([sequence], 2)
            estimator.predict_spans([sequence])
    model_file.from_bytes(model_file.to_bytes(model_file.read_model(path)))


def saved(estimator, sequence, method="save"):
    with tempfile.TemporaryDirectory() as folder:
        getattr(estimator.fit([sequence], [TAGS]), method)(Path(folder, "model"))
        return Path(folder, "model").read_bytes()


@cache
def crfsuite_files():
    files = [saved(CRF(c1=c1), DICTS, "save_crfsuite") for c1 in (0, 0.5, 9)]
    return [*files, crfsuite_model.to_bytes(crfsuite_model.empty_model())]


@cache
def crfcore_files():
    template = Template("U0:%x[0,0]/%x[-1,1]\nB\nB1:%x[0,1]")
    pairs = [(CRF(max_iterations=1), sequence) for sequence in INPUTS[:7] if sequence is not ROWS]
    pairs += [(CRF(max_iterations=1, template=template, scheme="BIO"), ROWS)]
    pairs += [(CRF(max_iterations=1, edge_features=["a"]), DICTS)]
    pairs += [(HMM(), WORDS), (HMM(), ROWS), (HMM(), [0, 1, 2]), (HMM(), np.eye(3))]
    pairs += [
        (HMM(covariance_type="full", n_mix=2, max_iterations=1, tol=0), np.eye(3)),
        (HMM(emissions="poisson"), np.eye(3)),
    ]
    return [saved(*pair) for pair in pairs]


@cache
def bilstm_files():
    return [saved(crfcore.BiLSTMCRF(embedding_size=2, hidden_size=2, max_epochs=1), WORDS)]


def fuzz_crfsuite(path, rng):
    path.write_bytes(mutated_bytes(rng.choice(crfsuite_files()), rng, keep_size=True))
    open_and_predict(path)


def fuzz_crfcore(path, rng, files=crfcore_files):
    """The sizes and the checksum are made right, so that the damage gets behind them."""
    data, start = rng.choice(files()), model_file.PREAMBLE.size
    end = start + model_file.PREAMBLE.unpack_from(data)[-1]
    header, arrays = data[start:end], data[end + -end % 8 :]
    if rng.random() < 0.6:
        header = mutated_json(json.loads(header), rng)
    else:
        arrays = mutated_bytes(arrays, rng, keep_size=True)
    body = header + bytes(-len(header) % 8) + arrays
    checked = struct.pack("<QQ", start + len(body), len(header)) + body
    path.write_bytes(model_file.MAGIC + struct.pack("<II", model_file.VERSION, zlib.crc32(checked)) + checked)
    open_and_predict(path)


def fuzz_bilstm(path, rng):
    fuzz_crfcore(path, rng, bilstm_files)


def fuzz_corpora(path, rng):
    if rng.random() < 0.4:
        format, record = "jsonl", rng.choice(RECORDS)
        path.write_bytes(mutated_json(record, rng) + (b"\n" + json.dumps(record).encode()) * rng.randrange(2))
    else:
        format, text = rng.choice([*TEXTS, ("jsonl", json.dumps(rng.choice(RECORDS), indent=1))])
        path.write_bytes(mutated_bytes(text.encode(), rng))
    if format == "brat":
        path.with_suffix(".txt").write_text("Ann Lee\nruns\n")
        path.with_suffix(".ann").write_bytes(path.read_bytes())
        path = path.with_suffix(".ann")
    with refusals():
        corpus = formats.read(path, rng.choice([format, format, None]), Options())[1]
        assert list(map(len, corpus.X)) == list(map(len, corpus.y))
    with refusals():
        options = Options(labelled=False, n_columns=rng.choice([1, 2]), known_labels=TAGS, block_bytes=16)
        for corpus in formats.scan(path, format, options)[1]:
            assert len(corpus.X) == len(corpus.lines)


TARGETS = {"corpora": fuzz_corpora, "crfsuite": fuzz_crfsuite, "crfcore": fuzz_crfcore, "bilstm": fuzz_bilstm}


def fuzz(target, seeds):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for seed in seeds:
            try:
                TARGETS[target](Path(folder, "input"), random.Random(seed))
            except Exception as error:
                error.add_note(f"to repeat: python tests/fuzz.py {target} --seed {seed} --runs 1")
                raise


def main():
    usual = [name for name in TARGETS if name != "bilstm" or find_spec("torch")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=usual, metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for target in args.targets:
        fuzz(target, range(args.seed, args.seed + args.runs))
        print(f"{target}: no fault in {args.runs:,} runs")


if __name__ == "__main__":
    main()
