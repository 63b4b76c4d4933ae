"""``crfcore train --tune``: the defaults or the penalties, whichever score best on development data."""

import copy
import random

from crfcore.cli.console import say
from crfcore.cli.scores import headline, score_estimator, summary
from crfcore.cli.training import fit
from crfcore.estimators.crf import CRF
from crfcore.features.builtin import TRAINING_DEFAULTS
from crfcore.io.corpus import Corpus

# One is searched and then the other, in small steps, so that each fit starts near its optimum.
GRID = {"c2": (3.0, 1.0, 0.3, 0.1, 0.03, 0.01), "c1": (0.0, 0.01, 0.03, 0.1, 0.3)}
HELD_OUT = 0.1


def tune(crf: CRF, train: Corpus, dev: Corpus | None, fixed: set[str], seed: int) -> CRF:
    """The best fitted CRF. With no ``dev``, some of ``train`` is held out, and joins in again at the end."""
    if fixed >= GRID.keys():
        raise ValueError("--tune has nothing to choose when both c1 and c2 are given")
    part, held_out = (train, dev) if dev is not None else _hold_out(train, seed)
    untuned = copy.deepcopy(crf)
    start = {name: TRAINING_DEFAULTS[name] for name in GRID if getattr(crf, name) is None}
    best, best_score = crf.set_params(warm_start=True, **start), -1.0
    tried = set()
    for name, values in GRID.items():
        crf = copy.deepcopy(best)
        for value in () if name in fixed else (getattr(crf, name), *values):  # a tie keeps the default
            crf.set_params(**{name: value})
            title = f"c1={crf.c1:g} c2={crf.c2:g}"
            if title not in tried:
                tried.add(title)
                if (score := _trial(crf, part, held_out, title)) > best_score:
                    best, best_score = copy.deepcopy(crf), score
    has_recipe = best._fitted().extractor.is_built_in and not untuned._recipe().sets_objective
    if has_recipe and _trial(untuned, part, held_out, "defaults") >= best_score:
        best = untuned
        say("chose the defaults, with no --c1 or --c2")
    else:
        say(f"chose --c1 {best.c1:g} --c2 {best.c2:g}")
    if dev is None:
        fit(best, train, None, "training on all")
    return best.set_params(warm_start=False)


def _trial(crf: CRF, train: Corpus, held_out: Corpus, title: str) -> float:
    fit(crf, train, held_out, title)
    result = score_estimator(crf, held_out)
    say(f"{title}: {summary(result)} ({crf.n_iter_} iterations)")
    return headline(result)


def _hold_out(corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
    order = [number for number, items in enumerate(corpus.X) if items]
    size = int(len(order) * HELD_OUT)
    if not size:
        raise ValueError(f"{len(order)} sequences are too few to hold some out for --tune; give --dev")
    random.Random(seed).shuffle(order)
    say(f"holding out {size:,} sequences, since there is no --dev")

    def subset(numbers: list[int]) -> Corpus:
        weights = None if corpus.weights is None else [corpus.weights[n] for n in numbers]
        return Corpus([corpus.X[n] for n in numbers], [corpus.y[n] for n in numbers], weights=weights)

    return subset(sorted(order[size:])), subset(sorted(order[:size]))
