"""The online trainers beside CRFsuite's: whole fits on one thread, and token accuracy on the test split.

CRFCORE_CORPORA=... python benchmarks/online.py [--passes 10] [--workloads chunk pos] [--algorithms ap]
"""

import argparse

import sklearn_crfsuite
from tables import quickest
from workloads import WORKLOADS, load

import crfcore

ALGORITHMS = ["l2sgd", "ap", "pa", "arow"]


def measure(crf, train, test):
    """The seconds of a fit, the median seconds of a pass, and the accuracy in percent."""
    seconds = quickest(crf.fit, *train, repeats=1)
    passes = sorted(entry["time"] for entry in crf.training_log_.iterations)
    return seconds, passes[len(passes) // 2], 100 * crf.score(*test)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--passes", type=int, default=10)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["chunk", "pos"])
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    args = parser.parse_args()
    print("| Workload | Trainer | Fit, s | CRFsuite | Ratio | Pass, ms | CRFsuite | Accuracy | CRFsuite |")
    print("|---" * 9 + "|")
    for name in args.workloads:
        data = load(name), load(name, "test")
        for algorithm in args.algorithms:
            ours = measure(crfcore.CRF(algorithm, max_iterations=args.passes, n_jobs=1), *data)
            peer = measure(sklearn_crfsuite.CRF(algorithm, max_iterations=args.passes), *data)
            print(
                f"| {name} | {algorithm} | {ours[0]:.2f} | {peer[0]:.2f} | {peer[0] / ours[0]:.1f}x "
                f"| {1000 * ours[1]:.0f} | {1000 * peer[1]:.0f} | {ours[2]:.2f} | {peer[2]:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
