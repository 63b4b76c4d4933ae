"""L-BFGS on seeded random problems, beside SciPy's optimum and CRFsuite's time: python benchmarks/optimum.py

A convex problem passes if `fit` ends within 1e-4 of the lowest value that SciPy or CRFsuite finds from zero
weights, and if, where CRFsuite takes over a second of CPU, `fit` takes at most a third of that. Where SciPy
does not come to rest, it also goes on from crfcore's weights, which can only make the test harder.

Where CRFsuite gives up, at over twice the optimum, the times are shown apart and not judged. Partial labels
are not convex: there SciPy starts from crfcore's weights alone, and may gain 1e-3.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from random_problems import Objective, draw, minimum
from tables import print_table

from crfcore import CRF

TOLERANCE = 1e-4  # of the optimum, or of 1 if that is less
SPEED_UP = 3


def timed_fit(crf, X, y, **arguments):
    started = time.process_time()
    crf.fit(X, y, **arguments)
    return time.process_time() - started


def fit(problem):
    """The estimator, and the CPU seconds of its last `fit`."""
    X, y = problem.inputs()
    crf = CRF(**problem.parameters, n_jobs=1, warm_start=problem.warm)
    if problem.warm:
        crf.set_params(c1=0.05, c2=3).fit(X, y, sample_weight=problem.weights)
        crf.set_params(**problem.parameters)
    return crf, timed_fit(crf, X, y, sample_weight=problem.weights)


def n_calls(objective, effort):
    """As many evaluations as take about `effort` seconds."""
    cost = objective.gold.size / 40 + objective.size * (0.4 if objective.c1 else 0.1) + 300  # microseconds
    return max(int(150 * effort), int(1e6 * effort / cost))


def run_peer(problem, known, enough):
    """Time CRFsuite. It is cut short once it has taken `enough` seconds, since it can only take longer."""
    from sklearn_crfsuite import CRF as Peer

    while known.get("peer cut short", True) and known.get("peer seconds", 0) < enough:
        limit = known["peer limit"] = 4 * known.get("peer limit", 60)
        peer = Peer(**problem.parameters, max_iterations=limit, min_freq=-1e300)
        known["peer seconds"] = timed_fit(peer, *problem.inputs("dicts"))
        known["peer cut short"] = len(peer.training_log_.iterations) >= limit
        known["peer value"] = (peer.training_log_.last_iteration or {}).get("loss", np.inf)


def compare(problem, known, effort, peer=True):
    """How far above the optimum `fit` ends, and more. `known` keeps what other runs need not do again."""
    crf, seconds = fit(problem)
    objective = Objective(problem)
    w = objective.weights_of(crf)
    value = objective(w)
    if problem.hidden.any():
        lowest = minimum(objective, w, n_calls(objective, effort / 4))[0]
    else:
        if "scipy" not in known:
            known["scipy"], known["rested"] = minimum(objective, 0 * w, n_calls(objective, effort))
        if "continued" not in known and (not known["rested"] or value < known["scipy"] * (1 - TOLERANCE)):
            known["continued"] = minimum(objective, w, n_calls(objective, effort / 4))[0]
        if peer and problem.weights is None and not problem.warm:
            run_peer(problem, known, max(1, 1.5 * SPEED_UP * seconds))
        lowest = min(known["scipy"], known.get("continued", np.inf))
        if not problem.values:  # CRFsuite's sums are not exact enough for the others
            lowest = min(lowest, known.get("peer value", np.inf))
    return {
        "excess": (value - lowest) / max(1, lowest),
        "misreported": abs(crf.objective_ - value) / max(1, value),
        "speed-up": known["peer seconds"] / seconds if known.get("peer seconds", 0) > 1 else None,
        "peer gave up": known.get("peer value", 0) > 2 * max(1, lowest) and not known["peer cut short"],
        "convex": not problem.hidden.any(),
        "reference from zero": known.get("scipy", np.inf) <= lowest + TOLERANCE * max(1, lowest),
        "seconds": seconds,
        "iterations": crf.n_iter_,
        "stop": crf.training_log_.stop_reason,
    }


def faults(result):
    checks = {
        "short of the optimum": not result["excess"] <= TOLERANCE * (1 if result["convex"] else 10),
        "objective_ is wrong": not result["misreported"] <= TOLERANCE / 10,
        "slow": (result["speed-up"] or SPEED_UP) < SPEED_UP and not result["peer gave up"],
        "failed search": result["stop"] == "line_search",
    }
    return [name for name, failed in checks.items() if failed]


def summary(title, results):
    ratios = [result["speed-up"] for result in results if result["speed-up"] and not result["peer gave up"]]
    apart = [result["speed-up"] for result in results if result["speed-up"] and result["peer gave up"]]
    return [
        title,
        len(results),
        sum(bool(faults(result)) for result in results),
        f"{max(result['excess'] for result in results):.1e}",
        sum(result["reference from zero"] for result in results),
        len(ratios),
        f"{min(ratios):.1f}x / {statistics.median(ratios):.1f}x" if ratios else "",
        ", ".join(f"{ratio:.1f}x" for ratio in apart),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(300))
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keeps the optima and CRFsuite's times")
    parser.add_argument("--effort", type=float, default=2, help="about the seconds that SciPy gets for each")
    parser.add_argument("--verbose", action="store_true", help="print a line for the problems that pass too")
    arguments = parser.parse_args()
    groups = {}
    for seed in arguments.seeds:
        problem = draw(seed)
        path = arguments.cache and arguments.cache / f"{seed}.json"
        known = json.loads(path.read_text()) if path and path.exists() else {}
        if known.get("problem") != str(problem):
            known = {"problem": str(problem)}
        result = compare(problem, known, arguments.effort)
        if path:
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(known))
        if faults(result) or arguments.verbose:
            figures = ", ".join(
                f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in result.items()
            )
            print(f"{seed}: {', '.join(faults(result)) or 'passed'} ({figures}): {problem}", flush=True)
        group = "partial labels" if problem.hidden.any() else problem.values or "indicators alone"
        groups.setdefault(group, []).append(result)
    everything = [result for results in groups.values() for result in results]
    print_table(
        [
            "Problems",
            "Number",
            "Failed",
            "Worst excess",
            "Solved by SciPy alone",
            "Timed",
            "Least / median speed-up",
            "Where CRFsuite gave up",
        ],
        [summary(*group) for group in [*sorted(groups.items()), ("all", everything)]],
    )
    return any(map(faults, everything))


if __name__ == "__main__":
    sys.exit(main())
