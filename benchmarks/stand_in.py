"""The stand-in for python-crfsuite beside python-crfsuite: opening a model, and tagging one sentence a call.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/stand_in.py

Both open the same file, which the stand-in's Trainer writes. The chunk model has about 450k weights.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import pycrfsuite as peer
import workloads
from tables import in_turn, print_table

from crfcore.compat import pycrfsuite as ours

SHORT = 10  # tokens


def filled(module, X, y):
    trainer = module.Trainer(params={"max_iterations": 10}, verbose=False)
    for xseq, yseq in zip(X, y, strict=True):
        trainer.append(xseq, yseq)
    return trainer


def opened(module, path):
    tagger = module.Tagger()
    tagger.open(path)
    return tagger


def marginals(tagger, xseq):
    return [tagger.marginal(label, t) for t, label in enumerate(tagger.tag(xseq))]


def measure(name, path):
    """A cell for each row of the table."""
    X, y = workloads.load(name)
    filled(ours, X, y).train(path)
    whole = workloads.load(name, "test")[0][:400]
    short = [xseq[:SHORT] for xseq in whole]
    taggers = {module: opened(module, path) for module in (ours, peer)}

    def seconds(task, repeats=7):
        return in_turn(partial(task, ours), partial(task, peer), repeats)

    def speed(task, repeats=7):
        own, theirs = seconds(task, repeats)
        return f"{theirs / own:.1f}x"

    assert all(taggers[ours].tag(xseq) == taggers[peer].tag(xseq) for xseq in whole)
    pairs = (zip(*(marginals(tagger, x) for tagger in taggers.values()), strict=True) for x in whole)
    return {
        f"`tag`, up to {SHORT} tokens": speed(lambda m: list(map(taggers[m].tag, short))),
        "`tag`, a whole sentence": speed(lambda m: list(map(taggers[m].tag, whole))),
        "`tag`, and a `marginal` for each token": speed(lambda m: [marginals(taggers[m], x) for x in whole]),
        "`append`": speed(lambda m: filled(m, X, y), repeats=1),
        "`open`, ms": " / ".join(f"{1000 * s:.1f}" for s in seconds(lambda m: opened(m, path))),
        "largest difference in a marginal": f"{max(abs(a - b) for pair in pairs for a, b in pair):.0e}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS), metavar="WORKLOAD")
    names = parser.parse_args().names
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(name, str(Path(folder, name))) for name in names]
    print_table(["", *names], [[title, *(column[title] for column in columns)] for title in columns[0]])
