"""Scoring by window and the compiled decoder, against the plain scores of the same weights."""

import random
from itertools import pairwise

import numpy as np
import pytest

from crfcore import CRF, Tagger, Template
from crfcore.models.crf.model import CRFModel
from crfcore.models.crf.row_table import GRID
from crfcore.models.crf.scoring import RowScorer
from crfcore.models.tagging import TextModel
from crfcore.schemes import from_spans

CHARACTERS = list("ab/_Z1é北京，。Ａ𠀀")
WORDS = ["a", "The", "a/b", "_B-1", "1,200", ".", "É", "北京市", "sevenab", "eightabc", "ninelette", "x" * 40]
MACROS = ["x", "x", "x", "lower", "shape", "class", "length", "prefix2", "suffix3"]


def random_template(rng, n_columns=1):
    lines = []
    for number in range(rng.randint(1, 8)):
        rows = rng.choice([[-8, *range(-2, 3), 0, 5], [-1, 0, 1], [rng.randint(-2, 2)]])
        macros = [f"%{rng.choice(MACROS)}[{rng.choice(rows)},{rng.randrange(n_columns)}]" for _ in range(70)]
        size = rng.choice([1, 1, 1, 2, 2, 3, 4, 9, 20, 70])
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
    assert model._scorer.table.is_single
    sequences = [[], *model.tokenizer.split(texts).sequences()]
    plain = RowScorer(model.extractor, model.layout, model.weights).score(sequences, 0).emissions
    n_states = len(model.states)
    assert np.array_equal(model.scores(sequences, 0).emissions[:, :n_states], plain[:, :n_states])

    check_decoder(model, texts)


def check_decoder(model, texts):
    sequences = [[], *model.tokenizer.split(texts).sequences()]
    labels = model.predict(sequences, allowed=[None] * len(sequences))  # by way of an array of scores
    assert model.predict(sequences) == list(map(model.predict_single, sequences)) == labels

    quick, general = TextModel(model), TextModel(model)
    general._decoder = None
    expected = general.tag(texts, probabilities=False)
    assert quick._decoder.entities(texts, False) == expected
    assert [quick._decoder.entities([text], False)[0] for text in texts] == expected
    assert quick.tag(texts * 3, probabilities=False, n_jobs=2) == expected * 3
    document = ["\n".join(texts * 3)]
    assert quick._decoder.entities(document, False) == general.tag(document, probabilities=False)
    assert [quick.segment_single(text) for text in texts] == quick.segment(texts) == general.segment(texts)

    for weighed in (quick._decoder.entities(texts, True), list(map(quick.tag_single, texts))):
        for row, plain in zip(weighed, general.tag(texts), strict=True):
            assert [entity[:4] for entity in row] == [entity[:4] for entity in plain]
            found = [entity.probability for entity in row]
            assert found == pytest.approx([entity.probability for entity in plain], abs=1e-9)


def reweighted(model, weights):
    changed = CRFModel(model.labels, model.extractor, model.layout, weights, model.inner)
    return changed.following(model.conventions, model.scheme)


@pytest.mark.parametrize("seed", range(12))
def test_weights_off_the_grid_are_decoded_too(seed):
    model, texts = grid_model(seed, 1)
    scale = [0.3, 3, 500][seed % 3]  # the last needs log space
    model = reweighted(model, np.random.default_rng(seed).normal(0, scale, model.layout.size))
    assert not model._scorer.table.is_single
    check_decoder(model, texts)


@pytest.mark.parametrize("seed", range(20))
def test_scores_of_column_rows_do_not_depend_on_what_was_scored_before(seed):
    rng = random.Random(seed)
    cells = [*WORDS, *CHARACTERS, "", "/", "_B+1", *map(str, range(rng.choice([0, 5000])))]

    def sequences(count):
        return [[rng.choices(cells, k=3) for _ in range(rng.choice([0, 1, 2, 30]))] for _ in range(count)]

    X = [[["a", "b", "c"]], *sequences(40)]
    y = [rng.choices("ABCDE", k=len(rows)) for rows in X]
    trained = CRF(template=random_template(rng, 3), max_iterations=1).fit(X, y)._fitted()
    weights = np.random.default_rng(seed).normal(size=trained.layout.size)
    model, n_states = reweighted(trained, weights), len(trained.states)
    batch = X + sequences(40)
    first = model.scores(batch, 0).emissions[:, :n_states]
    plain = RowScorer(model.extractor, model.layout, weights).score(batch, 0).emissions
    np.testing.assert_allclose(first, plain[:, :n_states], atol=1e-12)
    model.scores(sequences(2000), 0)
    assert np.array_equal(model.scores(batch, 0).emissions[:, :n_states], first)


@pytest.mark.parametrize("name", ["lexicon", "clusters"])
def test_the_decoder_reads_outside_knowledge(name):
    X, y = (
        [["Nina", "Park", "left", "Oslo"], ["he", "left"]] * 9,
        [["B-PER", "I-PER", "O", "B-LOC"], ["O", "O"]] * 9,
    )
    model = CRF(**{name: {"Oslo": "0110", "Lima": "0110", "Nina": "10", "left": "11"}}).fit(X, y)._fitted()
    check_decoder(model, ["Nina left Lima.", "", "he left Ｏslo\nPark " * 900])


def test_weights_too_large_for_float32_or_for_any_sum_are_not_scored_so():
    model, texts = grid_model(0, 5)
    sequences = model.tokenizer.split(texts).sequences()
    for change, by_window in [
        (GRID / 2, True),
        (1e-30, True),
        (2**16, True),
        (1e308, False),
        (-np.inf, False),
    ]:
        weights = np.zeros(model.layout.size)
        weights[0] = change
        changed = reweighted(model, weights)
        assert not changed._scorer.table.is_single if by_window else changed.decoder is None
        plain = RowScorer(model.extractor, model.layout, weights).score(sequences, 0).emissions
        assert np.array_equal(changed.scores(sequences, 0).emissions[:, 0], plain[:, 0])


def test_endless_new_words_do_not_fill_the_memory():
    psutil = pytest.importorskip("psutil")
    model = CRF(n_jobs=1).fit([["Nina", "left", "Oslo"]] * 9, [["B-PER", "O", "B-LOC"]] * 9)
    sizes = []
    for batch in range(12):
        model.tag([f"Nina{batch}x{number} left" for number in range(60_000)], probabilities=False)
        sizes.append(psutil.Process().memory_info().rss)
    assert max(sizes) - sizes[0] < 120e6  # all the words' windows would take over 200 MB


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
