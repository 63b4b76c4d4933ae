"""The quick routes for weights on the grid, against the plain scores of the same weights."""

import random
from itertools import pairwise

import numpy as np
import pytest

from crfcore import CRF, Tagger, Template
from crfcore.models.crf.grid import GRID, GridWeights
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.scoring import RowScorer
from crfcore.models.tagging import TextModel
from crfcore.schemes import from_spans

CHARACTERS = list("ab/_Z1é北京，。Ａ𠀀")
WORDS = ["a", "The", "a/b", "_B-1", "1,200", ".", "É", "北京市", "sevenab", "eightabc", "ninelette", "x" * 40]
MACROS = ["x", "x", "x", "lower", "shape", "prefix2", "suffix3"]


def random_template(rng):
    lines = []
    for number in range(rng.randint(1, 8)):
        macros = [f"%{rng.choice(MACROS)}[{rng.choice([-8, *range(-2, 3), 0, 5])},0]" for _ in range(9)]
        size = rng.choice([1, 1, 1, 2, 2, 3, 4, 9])
        lines.append(f"U{number % 6}:" + rng.choice(["", "/", "é", "=" * 9]).join(macros[:size]))
    return Template("\n".join([*lines, lines[0], "Ubias", "B"]))


def grid_model(seed, largest):
    """Random weights, of which small ones make many ties."""
    rng = random.Random(seed)
    tokens = rng.choice([CHARACTERS, WORDS])
    scheme, n_types = rng.choice([("BMES", 0), ("BIO", 1), ("BIOES", 3), ("BIO", 18), (None, 3), (None, 50)])
    X = [rng.choices(tokens, k=12) for _ in range(30)]
    X[0][5] = rng.choice(" a")
    y = []
    for _ in X:
        cuts = sorted({0, 12, *rng.sample(range(12), 6)})
        spans = [(*cut, f"T{rng.randrange(n_types)}" if n_types else "") for cut in pairwise(cuts)]
        plain = [f"L{rng.randrange(max(n_types, 1))}" for _ in range(12)]
        y.append(from_spans(spans[::2] if n_types else spans, 12, scheme) if scheme else plain)
    template = rng.choice([None, random_template(rng), random_template(rng)])
    trained = CRF(template=template, scheme=scheme, max_iterations=1).fit(X, y)._fitted()
    weights = np.random.default_rng(seed).integers(-largest, largest + 1, trained.layout.size) * GRID
    model = CRFModel(trained.labels, trained.extractor, trained.layout, weights, trained.inner)
    texts = [
        ("" if tokens is CHARACTERS else " ").join(rng.choices([*tokens, "?", " ", "\n"][:end], k=length))
        for length, end in [(0, 1), (1, 1), (2, 5), (3000, 5), *[(rng.randrange(40), 99) for _ in range(20)]]
    ]
    return model.following(trained.conventions, scheme), texts


@pytest.mark.parametrize("seed", range(24))
def test_scores_and_best_paths_are_exactly_those_of_the_weights(seed):
    model, texts = grid_model(seed, [1, 300, 4000][seed % 3])
    assert model.grid is not None
    sequences = [[], *model.tokenizer.split(texts).sequences()]
    plain = RowScorer(model.extractor, model.layout, model.weights).score(sequences, 0).emissions
    n_states = len(model.states)
    assert np.array_equal(model.scores(sequences, 0).emissions[:, :n_states], plain[:, :n_states])

    quick, general = TextModel(model), TextModel(model)
    general._decoder = None
    expected = general.tag(texts, probabilities=False)
    assert quick._decoder.entities(texts) == expected
    assert [quick._decoder.entities([text])[0] for text in texts] == expected
    assert quick.tag(texts * 3, probabilities=False, n_jobs=2) == expected * 3
    document = ["\n".join(texts * 3)]
    assert quick._decoder.entities(document) == general.tag(document, probabilities=False)
    assert [quick.segment_single(text) for text in texts] == quick.segment(texts) == general.segment(texts)


def test_weights_off_the_grid_or_too_large_for_it_keep_the_general_scorer():
    model, _ = grid_model(0, 5)
    for change in (GRID / 2, 1e-30, 128, 1e300):
        weights = np.zeros(model.layout.size)
        weights[0] = change
        assert GridWeights.of(model.extractor.grams, model.layout, weights) is None


def test_a_default_model_takes_the_quick_route_also_from_its_file(tmp_path):
    crf = CRF().fit(["张三在北京", "李四去上海"] * 9, [["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]] * 18)
    crf.save(tmp_path / "model")
    tagger = Tagger(tmp_path / "model")
    assert np.array_equal(tagger._fitted().weights, crf._fitted().weights)
    assert tagger._for_text()._decoder is not None
    texts = ["李四在北京", "李四在北京\n" * 20_000]
    assert [len(row) for row in tagger.tag(texts, probabilities=False)] == [2, 40_000]
    with pytest.raises(ValueError, match="text 2 holds a lone surrogate at offset 1"):
        tagger.tag([*texts, "在\ud800"], probabilities=False)
