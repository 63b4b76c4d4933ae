"""What `suggest` saves, what `audit` finds, and how long they take.

    CRFCORE_CORPORA=/path/to/corpora python benchmarks/labelling.py [suggest] [audit] [seconds]

suggest: from 2,000 random tokens, eight rounds choose 1,000 more each. The test F1 is set beside that of
random sentences. audit: in one in twenty of the training sentences with entities, one entity is dropped,
retyped or cut short; the table has the share of those among as many top findings.
"""

import argparse
import os
import random
from pathlib import Path
from statistics import mean

from tables import print_table, quickest

from crfcore import CRF
from crfcore.annotation import audit, suggest
from crfcore.io import read_conll
from crfcore.metrics import entity_f1_score
from crfcore.schemes import detect, from_spans, to_spans

# name: (file pattern, the names of its splits, how to read it, the random tokens to match)
CORPORA = {
    "Resume": ("resume/{}.char.bmes.gz", ("train", "dev", "test"), {}, 15_000),
    "BC5CDR": ("bc5cdr/{}.tsv.gz", ("train", "devel", "test"), {}, 20_000),
    "UNER-EWT": (
        "uner_en_ewt/en_ewt-ud-{}.iob2.gz",
        ("train", "dev", "test"),
        {"token_column": 1, "label_column": 2, "feature_columns": []},
        20_000,
    ),
}
SPLITS = ("train", "dev", "test")


def read(name, split):
    pattern, splits, options, _ = CORPORA[name]
    return read_conll(
        Path(os.environ["CRFCORE_CORPORA"]) / pattern.format(splits[SPLITS.index(split)]), **options
    )


def filled(X, chosen, order, n_tokens):
    """`chosen`, and as many more of `order` as keep it within `n_tokens`."""
    chosen, total = list(chosen), sum(len(X[n]) for n in chosen)
    for n in order:
        total += len(X[n])
        if total > n_tokens:
            break
        chosen.append(n)
    return chosen


def fit(X, y, chosen, jobs):
    return CRF(n_jobs=jobs).fit([X[n] for n in chosen], [y[n] for n in chosen])


def shuffled(X, seed):
    return random.Random(seed).sample(range(len(X)), len(X))


def chosen_by_doubt(X, y, seed, jobs):
    chosen = filled(X, [], shuffled(X, seed), 2000)
    for n_tokens in range(3000, 10_001, 1000):
        order = suggest(fit(X, y, chosen, jobs), X, 500, labelled=[X[n] for n in chosen])
        chosen = filled(X, chosen, order, n_tokens)
    return chosen


def suggest_row(name, args):
    (X, y), (X_test, y_test), n_random = read(name, "train"), read(name, args.split), CORPORA[name][-1]

    def f1(choose):
        models = (fit(X, y, choose(seed), args.jobs) for seed in range(args.seeds))
        return f"{100 * mean(entity_f1_score(y_test, model.predict(X_test)) for model in models):.1f}"

    chosen = f1(lambda seed: chosen_by_doubt(X, y, seed, args.jobs))
    same, more = (f1(lambda seed, n=n: filled(X, [], shuffled(X, seed), n)) for n in (10_000, n_random))
    return [name, chosen, same, f"{more} ({n_random:,})"]


def plant(y, seed):
    """Labels with errors, and for each spoiled sentence the entity that it should have."""
    rng, scheme, entities = random.Random(seed), detect(y), list(map(to_spans, y))
    types = sorted({span.label for spans in entities for span in spans})
    having = [n for n, spans in enumerate(entities) if spans]
    spoiled, truths = list(y), {}
    for n in rng.sample(having, len(having) // 20):
        start, end, label, _ = truths[n] = rng.choice(entities[n])
        mistakes = [[], [(start, end, rng.choice([other for other in types if other != label]))]]
        if end - start > 1:
            mistakes.append([(start, end - 1, label)])
        others = [span for span in entities[n] if span != truths[n]]
        spoiled[n] = from_spans(others + rng.choice(mistakes), len(y[n]), scheme)
    return spoiled, truths


def share_found(findings, truths):
    """A finding counts if it overlaps a planted error, and each error counts once."""
    top = [finding for finding in findings[: len(truths)] if finding.sequence in truths]
    found = {f.sequence for f in top if f.start < truths[f.sequence].end and truths[f.sequence].start < f.end}
    return len(found) / len(truths)


def audit_row(name, args):
    X, y = read(name, "train")
    shares = []
    for seed in range(args.seeds):
        spoiled, truths = plant(y, seed)
        shares.append(share_found(audit(CRF(n_jobs=args.jobs), X, spoiled), truths))
    return [name, len(truths), f"{mean(shares):.2f}", ", ".join(f"{share:.2f}" for share in shares)]


def seconds_rows(args):
    rows = []
    for name in args.corpora:
        X, y = read(name, "train")
        rng = random.Random(0)
        pairs = ((rng.choice(X), rng.choice(X)) for _ in range(100_000))  # two halves, so that few are alike
        pool = [first[: len(first) // 2] + second[len(second) // 2 :] for first, second in pairs]
        choosing = quickest(suggest, CRF(n_jobs=args.jobs).fit(X, y), pool, 100, repeats=2)
        auditing = quickest(audit, CRF(n_jobs=args.jobs), X, y, repeats=1)
        rows.append([name, f"{choosing:.1f}", f"{auditing:.1f}"])
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=["suggest", "audit", "seconds"])
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--split", choices=SPLITS[1:], default="test", help="on which suggest is scored")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    if "suggest" in args.tables:
        header = ["", "F1 from 10,000 chosen tokens", "from 10,000 random", "from more random"]
        print_table(header, (suggest_row(name, args) for name in args.corpora))
    if "audit" in args.tables:
        header = ["", "planted errors", "their share of as many top findings", "by seed"]
        print_table(header, (audit_row(name, args) for name in args.corpora))
    if "seconds" in args.tables:
        print_table(["", "suggest over 100,000 sentences, s", "audit, s"], seconds_rows(args))


if __name__ == "__main__":
    main()
