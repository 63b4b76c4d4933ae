"""The CRF beside sklearn-crfsuite on real corpora: python benchmarks/crf.py [--others] [WORKLOAD ...]

Each library trains in a new process, and then they take turns at tagging in a third.
Times are of whole calls, dicts in. With --others, the corpora and the ways of writing features differ:
`fit` gets nested dicts, and tagging gets eight short strings a token and a model from a CRFsuite file.
"""

import argparse
import multiprocessing
import re
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import workloads
from tables import in_turn, print_table

from crfcore import Template, metrics


def resident(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def fit(estimator, X, y):
    """Seconds, and the peak of extra resident memory in MB (on Linux)."""
    linux = Path("/proc/self/clear_refs").exists()
    if linux:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = resident("VmRSS") if linux else 0, time.perf_counter()
    estimator.fit(X, y)
    return time.perf_counter() - started, resident("VmHWM") - before if linux else float("nan")


def measure(name, ours):
    if ours:
        from crfcore import CRF
    else:
        from sklearn_crfsuite import CRF
    one_thread = {"n_jobs": 1} if ours else {}
    (X, y), (X_test, y_test) = workloads.load(name), workloads.load(name, "test")
    results = {}
    for setting, parameters in workloads.SETTINGS.items():
        crf = CRF(**parameters, **one_thread)
        seconds, memory = fit(crf, X, y)
        labels = crf.predict(X_test).tolist()
        score = metrics.flat_accuracy_score if name == "pos" else metrics.entity_f1_score
        results[setting] = result = {
            "seconds": seconds,
            "memory": memory,
            "iterations": len(crf.training_log_.iterations),
            "objective": crf.training_log_.last_iteration["loss"],
            "labels": labels,
            "score": 100 * score(y_test, labels),
        }
        if ours:
            fits = (partial(CRF(**parameters, n_jobs=n_jobs).fit, X, y) for n_jobs in (1, 2))
            result["again"], result["two threads"] = in_turn(*fits)
        if setting == "default":
            results["model"] = crf
    return results


def time_fitted(name, ours, peer):
    rows = workloads.read_rows(name, "test")[0]
    by_template = type(ours)(template=Template(workloads.template(name)), n_jobs=1)
    by_template.fit(*workloads.read_rows(name, "train"))
    return time_calls(ours, peer, by_template, rows, partial(workloads.to_dicts, name))


def time_opened(name):
    """Both libraries open a file that CRFsuite has trained."""
    import sklearn_crfsuite

    from crfcore import CRF

    sentences, y = workloads.read_words(name, "train")
    by_template = CRF(template=Template(workloads.SHORT_TEMPLATE), n_jobs=1).fit(sentences, y)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.crfsuite"
        sklearn_crfsuite.CRF(model_filename=path).fit(list(map(workloads.short_strings, sentences)), y)
        ours = CRF(model_filename=path, n_jobs=1)
        peer = sklearn_crfsuite.CRF(model_filename=path)
        sentences = workloads.read_words(name, "test")[0]
        return time_calls(ours, peer, by_template, sentences, workloads.short_strings)


def time_calls(ours, peer, by_template, sentences, to_dicts):
    """Thousands of tokens a second for each call: ours, and the peer's."""
    X = list(map(to_dicts, sentences))
    calls = {
        "predict": [partial(crf.predict, X) for crf in (ours, peer)],
        "predict_marginals": [partial(crf.predict_marginals, X) for crf in (ours, peer)],
        "predict_single": [lambda crf=crf: list(map(crf.predict_single, X)) for crf in (ours, peer)],
        "tokens to labels": [
            partial(by_template.predict, sentences),
            lambda: peer.predict(list(map(to_dicts, sentences))),
        ],
    }
    seconds = {call: in_turn(*pair, repeats=4, streak=3) for call, pair in calls.items()}
    return [{call: sum(map(len, X)) / 1000 / seconds[call][side] for call in calls} for side in (0, 1)]


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def compare(name):
    ours, peer = in_new_process(measure, name, True), in_new_process(measure, name, False)
    if name in workloads.OTHERS:
        ours["calls"], peer["calls"] = in_new_process(time_opened, name)
    else:
        ours["calls"], peer["calls"] = in_new_process(time_fitted, name, ours["model"], peer["model"])
    return ours, peer


def report(results):
    """A row is (title, a function of our results and the peer's); a ratio's row ends with its mean."""

    def row(title, cell):
        return [title, *(cell(*pair) for pair in results.values()), ""]

    def ratios(title, ratio, digits=1):
        values = [ratio(*pair) for pair in results.values()]
        return [title, *(f"{x:.{digits}f}x" for x in [*values, statistics.geometric_mean(values)])]

    def both(title, key, field, form):
        return row(title, lambda ours, peer: f"{ours[key][field]:{form}} / {peer[key][field]:{form}}")

    def agreement(ours, peer):
        return f"{100 * metrics.flat_accuracy_score(peer['labels'], ours['labels']):.2f}%"

    for s in workloads.SETTINGS:
        print_table(
            [f"`fit`, {s} setting", *results, "geometric mean"],
            [
                ratios("speed, one thread", lambda a, b, s=s: b[s]["seconds"] / a[s]["seconds"]),
                both("seconds, crfcore / CRFsuite", s, "seconds", ".2f"),
                both("iterations", s, "iterations", "d"),
                both("objective", s, "objective", ".2f"),
                both("test F1 (pos: accuracy)", s, "score", ".2f"),
                row("test labels that agree", lambda a, b, s=s: agreement(a[s], b[s])),
                ratios("two threads against one", lambda a, _, s=s: a[s]["again"] / a[s]["two threads"], 2),
                *([both("extra memory, MB", s, "memory", ".0f")] if s == "default" else []),
            ],
        )
    rows = []
    for call in next(iter(results.values()))[0]["calls"]:
        rows.append(ratios(call, lambda a, b, call=call: a["calls"][call] / b["calls"][call]))
        rows.append(both("k tokens/s", "calls", call, ".0f"))
    print_table(["Tagging, one thread", *results, "geometric mean"], rows)


def chart(results, path):
    from matplotlib.figure import Figure

    series = {
        "fit, default": lambda a, b: b["default"]["seconds"] / a["default"]["seconds"],
        "fit, tutorial": lambda a, b: b["tutorial"]["seconds"] / a["tutorial"]["seconds"],
        "predict on dicts": lambda a, b: a["calls"]["predict"] / b["calls"]["predict"],
    }
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.subplots()
    for number, (title, ratio) in enumerate(series.items()):
        places = [i + 0.28 * (number - 1) for i in range(len(results))]
        bars = axes.bar(places, [ratio(*pair) for pair in results.values()], 0.26, label=title)
        axes.bar_label(bars, fmt="%.0fx")
    axes.set_xticks(range(len(results)), results)
    axes.set_title("Speed on one thread, where sklearn-crfsuite is 1x", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(y=0.1)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--others", action="store_true", help=f"run {', '.join(workloads.OTHERS)}")
    parser.add_argument("--chart", metavar="FILE", help="also draw the ratios (needs matplotlib)")
    arguments = parser.parse_args()
    names = arguments.names or (workloads.OTHERS if arguments.others else workloads.WORKLOADS)
    measured = {name: compare(name) for name in names}
    report(measured)
    if arguments.chart:
        chart(measured, arguments.chart)
