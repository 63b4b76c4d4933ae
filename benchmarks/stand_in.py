"""The stand-in for python-crfsuite beside python-crfsuite: opening a model, and tagging one sentence a call.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/stand_in.py

Both open the same file, which the stand-in's Trainer writes. The chunk model has about 450k weights.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pycrfsuite as peer
import workloads

from crfcore.compat import pycrfsuite as ours

SHORT = 10  # tokens


def least(function, repeats):
    """The least CPU time of several calls."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    return min(seconds)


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


def run(name, path, repeats):
    """Print the times of one workload, and return whether the answers agree."""
    X, y = workloads.load(name)
    filled(ours, X, y).train(path)
    whole = workloads.load(name, "test")[0][:400]
    short = [xseq[:SHORT] for xseq in whole]
    taggers = {module: opened(module, path) for module in (peer, ours)}
    tasks = {
        "append all the sequences": (1, lambda m: filled(m, X, y)),
        "open": (1, lambda m: opened(m, path)),
        "open and tag once": (1, lambda m: opened(m, path).tag(short[0])),
        f"tag up to {SHORT} tokens": (len(short), lambda m: list(map(taggers[m].tag, short))),
        "tag a whole sentence": (len(whole), lambda m: list(map(taggers[m].tag, whole))),
        "tag, and a marginal a token": (len(whole), lambda m: [marginals(taggers[m], x) for x in whole]),
    }
    info = taggers[ours].info()
    print(f"{name}: {len(info.state_features) + len(info.transitions)} weights, {len(info.labels)} labels")
    for task, (calls, function) in tasks.items():
        n = 1 if task.startswith("append") else repeats
        theirs, own = (least(lambda m=m, f=function: f(m), n) / calls for m in (peer, ours))
        print(f"  {task:30}{theirs * 1e3:12.4f}{own * 1e3:12.4f}{theirs / own:8.1f}x")
    same = all(taggers[peer].tag(xseq) == taggers[ours].tag(xseq) for xseq in whole)
    gap = max(
        abs(a - b) for x in whole for a, b in zip(*(marginals(t, x) for t in taggers.values()), strict=True)
    )
    print(f"  the same labels: {same}; marginals differ by at most {gap:.1e}")
    return same and gap < 1e-9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", default=list(workloads.WORKLOADS))
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    print(f"{'milliseconds a call':32}{'peer':>12}{'crfcore':>12}{'ratio':>9}")
    with tempfile.TemporaryDirectory() as folder:
        agreed = [run(name, str(Path(folder, name)), args.repeats) for name in args.workloads]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    raise SystemExit(main())
