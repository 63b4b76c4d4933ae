"""Raw text: how well and how fast `tag` and `segment` read it, on one thread.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/text.py [accuracy] [speed] [start] [--before FOLDER]

Models have the defaults. The peers are rjieba and litsea, which is trained on the same sentences. FOLDER is a
built checkout of commit 317ff59, whose command's route from text to entities is timed too. A time is that of
a whole call, with the making and freeing of its results, on the development and test sentences. A model
remembers the words that it has met, so "at first sight" times one that has met only the first sentence.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from tables import print_table

import crfcore
from crfcore.schemes import to_spans

FILES = {
    "english": "uner_en_ewt/en_ewt-ud-{}.iob2.gz",
    "words": "uner_zh_gsdsimp/zh_gsdsimp-ud-{}.iob2.gz",
    "resume": "resume/{}.char.bmes.gz",
}
FULL_WIDTH = {code: code + 0xFEE0 for code in range(128) if chr(code).isalnum()}
HALF_WIDTH = {wide: code for code, wide in FULL_WIDTH.items()}
ROUNDS = 15


def read(name, split):
    """Tokens, tags and raw texts. The tokens of `words` are characters, tagged by their place in a word."""
    X, y, texts = [], [], []
    path = Path(os.environ["CRFCORE_CORPORA"]) / FILES[name].format(split)
    for block in gzip.decompress(path.read_bytes()).decode().strip("\n").split("\n\n"):
        lines = block.split("\n")
        if name == "resume":
            tokens, tags = zip(*(line.split(" ") for line in lines), strict=True)
        else:
            rows = [line.split("\t")[1:3] for line in lines if not line.startswith("#")]
            tokens, tags = zip(*rows, strict=True)
        if name == "words":
            tags = "".join("S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E" for word in tokens)
            tokens = "".join(tokens)
        X.append(list(tokens))
        y.append(list(tags))
        raw = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
        texts.append(raw[0] if name == "english" else "".join(tokens))
    return X, y, texts


def timed_texts(name):
    return read(name, "dev")[2] + read(name, "test")[2]


def model_path(folder, name, **params):
    """Trains the model if the folder lacks it."""
    path = Path(folder) / f"{name}{'.before' if params else ''}.model"
    if not path.exists():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of Resume's few ill-formed entities
            crfcore.CRF(n_jobs=1, **params).fit(*read(name, "train")[:2]).save(path)
    return path


def places(text, tokens):
    """Each token's (start, end). One that the text spells otherwise is empty, and so matches nothing."""
    bounds, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start >= 0:
            end = start + len(token)
        bounds.append((end if start < 0 else start, end))
    return bounds


def f1(gold, found):
    n_right = sum(len(set(first) & set(second)) for first, second in zip(gold, found, strict=True))
    return f"{200 * n_right / (sum(map(len, gold)) + sum(map(len, found))):.2f}"


def accuracy(folder, split):
    rows = []
    for name in FILES:
        tagger = crfcore.Tagger(model_path(folder, name), n_jobs=1)
        X, y, texts = read(name, split)
        tokens = list(map(places, texts, X))
        gold = [
            [(bounds[span.start][0], bounds[span.end - 1][1], span.label) for span in to_spans(tags)]
            for bounds, tags in zip(tokens, y, strict=True)
        ]
        on_tokens = [[(s.start, s.end, s.label) for s in spans] for spans in tagger.predict_spans(X)]
        by_line = tagger.tag(texts)
        widths = [tagger.tag(text.translate(table) for text in texts) for table in (HALF_WIDTH, FULL_WIDTH)]
        document = [entity[2:] for entity in tagger.tag("\n".join(texts))]
        rows.append(
            [
                name,
                f1(tokens, list(map(places, texts, tagger.segment(texts)))) if name == "english" else "",
                f1([[(s.start, s.end, s.label) for s in to_spans(tags)] for tags in y], on_tokens),
                *(f1(gold, [[e[:3] for e in row] for row in found]) for found in (by_line, *widths)),
                "yes" if document == [entity[2:] for row in by_line for entity in row] else "no",
            ]
        )
    header = ["Model", "Token F1", "Span F1, gold tokens", "Raw text", "Half width", "Full width"]
    print_table([*header, "A document gives the entities of its lines"], rows)


def seconds(calls):
    """Each call's least CPU time. They take turns, so that a slow spell of the machine meets all."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(ROUNDS):
        for name, call in calls.items():
            started = time.process_time()
            call()
            best[name] = min(best[name], time.process_time() - started)
    return best


def trained_litsea(folder):
    import litsea

    corpus, features, model = (Path(folder) / f"litsea.{name}" for name in ("txt", "features", "model"))
    if not model.exists():
        _, y, texts = read("words", "train")
        lines = (
            " ".join(text[span.start : span.end] for span in to_spans(tags))
            for text, tags in zip(texts, y, strict=True)
        )
        corpus.write_text("\n".join(lines), "utf-8")
        litsea.Extractor(litsea.Language.CHINESE).extract(corpus, features)
        litsea.Trainer(0.01, 200, features).train(model)
    return litsea.Segmenter.open(litsea.Language.CHINESE, model)


def calls_of(name, folder):
    """crfcore's calls on a corpus, and the peers'."""
    import rjieba

    tagger, texts = crfcore.Tagger(model_path(folder, name), n_jobs=1), timed_texts(name)
    if name == "words":
        calls = {
            "segment": lambda: tagger.segment(texts),
            "segment, one at a time": lambda: [tagger.segment(text) for text in texts],
        }
    else:
        calls = {
            "tag without probabilities": lambda: tagger.tag(texts, probabilities=False),
            "tag": lambda: tagger.tag(texts),
            "tag, one at a time": lambda: [tagger.tag(text) for text in texts],
        }
    if name == "english":
        return calls, {}
    litsea = trained_litsea(folder)
    return calls, {
        "rjieba": lambda: [rjieba.cut(text) for text in texts],
        "litsea": lambda: litsea.segment_batch(texts),
    }


def at_first_sight(name, folder):
    method, texts = "segment" if name == "words" else "tag", timed_texts(name)
    least = float("inf")
    for _ in range(5):
        call = getattr(crfcore.Tagger(model_path(folder, name), n_jobs=1), method)
        call(texts[0])
        started = time.process_time()
        call(texts)
        least = min(least, time.process_time() - started)
    return {f"{method}, at first sight": least}


def speed(folder, before):
    rows = []
    for name in ("words", "resume", "english"):
        calls, peers = calls_of(name, folder)
        times = at_first_sight(name, folder) | seconds(calls | peers)
        old = json.loads(run(before, __file__, "--models", folder, "--time-before", name)) if before else {}
        size = sum(map(len, timed_texts(name))) / 1e6
        quickest_peer = min((times[peer] for peer in peers), default=None)
        for call, taken in times.items():
            ratios = [
                None if call in peers else quickest_peer,
                old.get(call.removesuffix(", at first sight")),
            ]
            cells = ["" if other is None else f"{other / taken:.2f}x" for other in ratios]
            rows.append([name, call, f"{size / taken:.1f}", *cells])
    print_table(["Text", "Call", "Million characters a second", "To the faster peer", "To FOLDER"], rows)


def time_before(folder, name):
    """Runs under an earlier release, and does what its command did."""
    from crfcore.cli.labellings import in_characters
    from crfcore.features.builtin import TRAINING_DEFAULTS
    from crfcore.io.model_file import read_model
    from crfcore.io.tokens import split_words

    scheme = "BIO" if name == "english" else "BMES"
    model = read_model(model_path(folder, name, scheme=scheme, **TRAINING_DEFAULTS)).model

    def tag(texts, probabilities):
        X = list(map(split_words, texts)) if name == "english" else texts
        found = model.predict_spans(X, n_jobs=1, probabilities=probabilities)
        if name == "words":
            return [[text[s.start : s.end] for s in spans] for text, spans in zip(X, found, strict=True)]
        return [list(row) for row in map(in_characters, texts, X, found)]

    texts = timed_texts(name)
    if name == "words":
        calls = {"segment": lambda: tag(texts, False)}
    else:
        calls = {"tag without probabilities": lambda: tag(texts, False), "tag": lambda: tag(texts, True)}
    print(json.dumps(seconds(calls)))


def run(checkout, *arguments):
    """Python's output, with crfcore from a checkout. Its bytecode is cached, as pip would have it."""
    environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-P", *map(str, arguments)]
    if arguments[0] == __file__:
        command.remove("-P")  # it needs the modules beside it
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def start(folder, before):
    """A new process's first answer. Its peak memory is as Linux counts it."""
    here = Path(crfcore.__file__).parents[1]
    report = "; import time; print(time.process_time(), open('/proc/self/status').read().split('VmHWM:')[1])"
    programs = [("import numpy", here, "import numpy", None)]
    for name in FILES:
        text = read(name, "dev")[2][0]
        path = model_path(folder, name)
        code = f"import crfcore; crfcore.Tagger({str(path)!r}).tag({text!r})"
        programs.append((name, here, code, path))
        if before:
            path = path.with_suffix(".before.model")
            if not path.exists():
                run(before, __file__, "--models", folder, "--time-before", name)
            tokens = text.split() if name == "english" else text
            code = f"import crfcore; crfcore.load({str(path)!r}).predict_spans([{tokens!r}])"
            programs.append((f"{name}, FOLDER", before, code, path))
    rows = []
    for name, checkout, code, path in programs:
        outputs = [run(checkout, "-c", code + report).split() for _ in range(5 if checkout == here else 2)]
        taken = min(float(output[0]) for output in outputs)
        size = "" if path is None else f"{path.stat().st_size / 1e6:.1f}"
        rows.append([name, f"{taken:.3f}", f"{int(outputs[0][1]) / 1e3:.0f}", size])
    print_table(["Process", "CPU seconds", "Peak MB", "File MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["accuracy", "speed", "start"])
    parser.add_argument("--split", default="test", help="for accuracy: dev or test")
    parser.add_argument("--before", metavar="FOLDER")
    parser.add_argument("--models", metavar="FOLDER", help="keeps the trained models for the next run")
    parser.add_argument("--time-before", help=argparse.SUPPRESS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.models or scratch
        if args.time_before:
            time_before(folder, args.time_before)
            return
        if "accuracy" in args.tables:
            accuracy(folder, args.split)
        if "speed" in args.tables:
            speed(folder, args.before)
        if "start" in args.tables:
            start(folder, args.before)


if __name__ == "__main__":
    main()
