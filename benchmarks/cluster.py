"""What an iteration costs on a Dask cluster, and from how many tokens a cluster pays.

CRFCORE_CORPORA=... python benchmarks/cluster.py [--workers 2] [--copies 1 4] [--workload chunk]

The workers are processes on this machine with one thread each, and listen on 127.0.0.1 only. The bag holds
copies of a workload, so the model's size stays the same as the data grows.
"""

import argparse
import statistics
from functools import partial

import dask.bag as db
from dask.distributed import Client, LocalCluster
from workloads import WORKLOADS, read_rows, to_dicts

from crfcore import CRF, distributed

ITERATIONS = 15


def featured(name, pair):
    return to_dicts(name, pair[0]), pair[1]


def seconds(crf):
    """The median time of an evaluation, with the optimiser's own work."""
    return statistics.median(e["time"] / e["linesearch_trials"] for e in crf.training_log_.iterations)


def measure(name, pairs, n_partitions):
    """Seconds on one local thread, seconds on the cluster, and the number of weights."""
    X, y = (to_dicts(name, rows) for rows, _ in pairs), [labels for _, labels in pairs]
    local = CRF(max_iterations=ITERATIONS, n_jobs=1).fit(X, y)
    bag = db.from_sequence(pairs, npartitions=n_partitions).map(partial(featured, name))
    spread = distributed.fit(CRF(max_iterations=ITERATIONS, n_jobs=1), bag)
    return seconds(local), seconds(spread), local.training_log_.featgen_num_features


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--workload", choices=WORKLOADS, default="chunk")
    args = parser.parse_args()
    corpus = list(zip(*read_rows(args.workload, "train"), strict=True))
    cluster = LocalCluster(
        n_workers=args.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    print("| Tokens | Weights | MB each way, a worker | One thread, ms | Cluster, ms | Overhead, ms |")
    print("|---" * 6 + "|")
    with cluster, Client(cluster):
        for pairs in [corpus[: args.workers], *(corpus * n for n in args.copies)]:
            local, spread, n_weights = measure(args.workload, pairs, args.workers)
            n_tokens, overhead = sum(len(labels) for _, labels in pairs), spread - local / args.workers
            print(
                f"| {n_tokens} | {n_weights} | {4e-6 * n_weights:.2f} | {1000 * local:.1f} "
                f"| {1000 * spread:.1f} | {1000 * overhead:.1f} |",
                flush=True,
            )
    print(f"\nOne thread takes {1e9 * local / n_tokens:.0f} ns a token.")
    if args.workers > 1:
        even = overhead / (local / n_tokens * (1 - 1 / args.workers))
        print(f"With this model, {args.workers} such workers beat one from about {even:,.0f} tokens.")


if __name__ == "__main__":
    main()
