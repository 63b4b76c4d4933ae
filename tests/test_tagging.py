"""`tag` and `segment`: raw text in, and entities or words with offsets out."""

import math
import pickle
import random
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest

import crfcore
from crfcore import CRF, HMM, Entity, Tagger, Template
from crfcore.io import read_conll, read_segmented
from crfcore.lattice.batch import Batch, pad, prepare
from crfcore.lattice.spans import SpanPosteriors
from crfcore.models import tagging
from crfcore.schemes import Grammar, Span, from_spans, to_spans

EXAMPLES = Path(__file__).parents[1] / "examples"
SENTENCES = [
    ("John F. Kennedy lives in New York .", "B-PER I-PER I-PER O O B-LOC I-LOC O"),
    ("Mary 's firm , IBM , is in Paris .", "B-PER O O O B-ORG O O O B-LOC O"),
    ("Ann works at Bell Labs in Rome .", "B-PER O O B-ORG I-ORG O B-LOC O"),
    ("Does Bob like the city ?", "O B-PER O O O O"),
] * 5
X = [words.split() for words, _ in SENTENCES]
Y = [tags.split() for _, tags in SENTENCES]
CHINESE = ["张三在北京市工作。", "李四去了海淀区。", "IBM在北京市海淀区。", "他有2024本书。"] * 5
CHINESE_SPANS = [
    [(0, 2, "PER"), (3, 6, "LOC")],
    [(0, 2, "PER"), (4, 7, "LOC")],
    [(0, 3, "ORG"), (4, 10, "LOC")],
    [],
]


def found(entities):
    return [(entity.text, entity.label) for entity in entities]


@pytest.fixture
def english():
    return CRF().fit(X, Y)


@pytest.fixture
def chinese():
    tags = [
        from_spans(spans, len(text), "BIO") for text, spans in zip(CHINESE, CHINESE_SPANS * 5, strict=True)
    ]
    return CRF().fit(CHINESE, tags)


@pytest.fixture
def segmenter():
    return CRF().fit(*read_segmented(EXAMPLES / "words.seg"))


@pytest.mark.parametrize("kind", ["CRF", "HMM", "BiLSTMCRF"])
def test_every_model_tags_a_document_as_it_does_the_tokens_of_its_sentences(kind, tmp_path):
    if kind == "BiLSTMCRF":
        pytest.importorskip("torch")
    model = getattr(crfcore, kind)(**({"max_epochs": 2} if kind == "BiLSTMCRF" else {})).fit(X, Y)
    text = "\ufeff  John F. Kennedy lives in New  York. Mary's firm, IBM, is in Paris."
    text += "\r\n\r\nDoes Bob like the city?"
    expected = [
        (" ".join(X[i][span.start : span.end]), span.label, pytest.approx(span.probability, abs=1e-6))
        for i, spans in zip([0, 1, 3], model.predict_spans([X[0], X[1], X[3]]), strict=True)
        for span in spans
    ]
    entities = model.tag(text)
    assert [
        (" ".join(model.segment(e.text + " x")[:-1]), e.label, e.probability) for e in entities
    ] == expected
    assert all(type(e) is Entity and text[e.start : e.end] == e.text for e in entities)
    assert model.segment(text) == X[0] + X[1] + X[3]
    assert model.tag(text, probabilities=False) == [e._replace(probability=None) for e in entities]
    model.save(tmp_path / "model")
    assert Tagger(tmp_path / "model").tag(text) == entities


def test_several_texts_get_a_list_each(english, monkeypatch):
    texts = ["Ann is in Rome.", "", " \n", "Bob works at IBM", np.str_("Mary")] * 300
    expected = [english.tag(text) for text in texts[:5]] * 300
    assert found(expected[0]) == [("Ann", "PER"), ("Rome", "LOC")]
    assert english.tag(iter(texts)) == english.tag(np.array(texts)) == expected
    assert english.tag([]) == english.segment([]) == english.tag("") == english.segment(" ") == []
    monkeypatch.setattr(tagging, "BLOCK", 1000)
    english._model.chunk_tokens = 50
    assert english.set_params(n_jobs=2).tag(texts) == expected


def test_no_entity_crosses_a_line_break(chinese):
    assert found(chinese.tag("IBM在北京市海淀区。"))[1] == ("北京市海淀区", "LOC")
    for line_break in ("\n", "\r\n", "\r", "\u2028"):
        assert not any(set(line_break) & set(e.text) for e in chinese.tag(f"IBM在北京市{line_break}海淀区。"))


def test_full_width_forms_give_the_same_entities(english, chinese):
    wide = {code: code + 0xFEE0 for code in range(33, 127)}
    for model, text in (
        (english, "Mary's firm, IBM, is in Paris."),
        (chinese, "IBM在北京市，他有2024本书。"),
    ):
        usual = model.tag(text)
        assert usual
        assert model.tag(text.translate(wide)) == [e._replace(text=e.text.translate(wide)) for e in usual]


def test_with_plain_labels_each_token_is_an_entity():
    tokens = ["Lind,", "A.", "Counting", "sheep.", "2001."]
    labels = ["author", "author", "title", "title", "date"]
    model = CRF().fit([tokens] * 3, [labels] * 3)
    entities = model.tag(" ".join(tokens))
    assert found(entities) == list(zip(tokens, labels, strict=True))
    marginals = [
        row[label] for row, label in zip(model.predict_marginals_single(tokens), labels, strict=True)
    ]
    assert [entity.probability for entity in entities] == pytest.approx(marginals)
    weighed = model.tag(" ".join(tokens), threshold=0.5)  # by another route, which rounds otherwise
    assert weighed == [e._replace(probability=pytest.approx(e.probability, rel=1e-12)) for e in entities]
    middle = sorted(entity.probability for entity in weighed)[2]
    assert model.tag(" ".join(tokens), threshold=middle) == [e for e in weighed if e.probability >= middle]
    model.set_params(phrases={"Counting sheep": "book"})
    assert [e.text for e in model.tag(" ".join(tokens))] == ["Lind,", "A.", "Counting sheep", ".", "2001."]


def test_a_segmentation_model_gives_words(segmenter):
    lines = (EXAMPLES / "words.seg").read_text("utf-8").splitlines()
    texts = ["".join(line.split()) for line in lines]
    words = segmenter.segment(texts)
    assert words == [
        [text[span.start : span.end] for span in spans]
        for text, spans in zip(texts, segmenter.predict_spans(texts), strict=True)
    ]
    assert words == [[entity.text for entity in entities] for entities in segmenter.tag(texts)]
    assert segmenter.segment(" ".join(texts[0])) == list(texts[0])


def test_version_1_models_tag_and_keep_spaces_out_of_entities():
    for path in sorted((Path(__file__).parent / "data" / "version-1").glob("[ch]*.model")):
        tagger = Tagger(path)
        if tagger._fitted().tokenizer is not None:
            text = " 张三 在北京 \u3000工作\nJohn's in New York "
            assert "".join(tagger.segment(text)).replace(" ", "").replace("\u3000", "") == "".join(
                text.split()
            )
            assert all(text[e.start : e.end] == e.text == e.text.strip() != "" for e in tagger.tag(text))


def test_tokens_can_change_on_a_fitted_model(english, tmp_path):
    assert english.segment("Rome, too") == ["Rome", ",", "too"]
    english.set_params(tokens="whitespace").save(tmp_path / "model")
    assert english.segment("Rome, too") == Tagger(tmp_path / "model").segment("Rome, too") == ["Rome,", "too"]
    with pytest.raises(ValueError, match="this model takes words"):
        english.set_params(tokens="characters").tag("Rome")


def test_wrong_input_is_refused(english):
    dicts = CRF().fit([[{"w": "a"}, {"w": "b"}]], [["A", "B"]])
    columns = CRF(template=Template("U:%x[0,1]")).fit([[("a", "x"), ("b", "y")]], [["A", "B"]])
    for model, takes in ((dicts, "feature dicts"), (columns, "column rows")):
        with pytest.raises(ValueError, match=f"raw text needs .* takes {takes}"):
            model.tag("a b")
    with pytest.raises(TypeError, match="text 1 is a list"):
        english.tag(["Ann", ["Ann"]])
    for text in (b"Ann", None, {"Ann": 1}):
        with pytest.raises(TypeError, match="expected a str"):
            english.segment(text)
    with pytest.raises(ValueError, match="text 1 holds a NUL"):
        english.tag(["Ann", "\0"], probabilities=False)
    for threshold in (-0.1, 50, math.nan, "0.5", True):
        with pytest.raises(ValueError, match="threshold must be"):
            english.tag("Ann", threshold=threshold)


def noisy_model(scheme, seed, /, **params):
    """Trained on random spans over three letters, so that it is sure of nothing."""
    rng = random.Random(seed)
    texts, tags = [], []
    for _ in range(40):
        cuts = sorted({0, 6, *rng.sample(range(6), 3)})
        spans = [(start, end, rng.choice("PQ")) for start, end in pairwise(cuts) if rng.random() < 0.6]
        texts.append("".join(rng.choices("abc", k=6)))
        tags.append(from_spans(spans, 6, scheme))
    return CRF(**params).fit(texts, tags)


def entity_probabilities(model, text, given=None):
    """By enumeration; with `given`, among the labellings that have that entity."""
    paths = [list(path) for path in product(model.classes_, repeat=len(text))]
    totals, mass = Counter(), 0
    for path, probability in zip(
        paths, np.exp(model.log_probability([text] * len(paths), paths)), strict=True
    ):
        spans = [span[:3] for span in to_spans(path)] if probability else []
        if given is None or given in spans:
            mass += probability
            totals.update(dict.fromkeys(spans, probability))
    return {span: total / mass for span, total in totals.items()}


EDGES = Template("U:%x[0,0]\nB\nB1:%x[0,0]")
MODELS = [("BIO", {}), ("BIO", {"scheme": "none"}), ("BIOES", {}), ("IO", {}), ("BIO", {"template": EDGES})]


@pytest.mark.parametrize(("scheme", "params"), MODELS)
def test_a_threshold_gives_the_likeliest_entities_that_reach_it(scheme, params):
    model = noisy_model(scheme, 0, **params)
    exact = entity_probabilities(model, "abca")
    for threshold in (0, 0.01, 0.1, 0.3, 0.6, 1):
        expected = []
        for span in sorted(exact, key=exact.get, reverse=True):
            if exact[span] >= max(threshold, 1e-9) and all(
                span[1] <= s or e <= span[0] for s, e, _ in expected
            ):
                expected.append(span)
        entities = model.tag(["c", "abca", "b"], threshold=threshold)[1]
        assert [entity[:3] for entity in entities] == sorted(expected)
        assert [e.probability for e in entities] == pytest.approx([exact[e[:3]] for e in entities], abs=1e-9)
        assert model.predict_spans(["abca"], threshold=threshold)[0] == [Span(*e[:3], e[4]) for e in entities]
    assert sum(len(entity.text) for entity in model.tag("abca", threshold=0)) == 4


@pytest.mark.parametrize(("scheme", "params"), [model for model in MODELS if "scheme" not in model[1]][:3])
@pytest.mark.parametrize(("phrase", "start"), [("b", 1), ("bc", 1), ("abc", 0), ("cd", 2)])
def test_the_rest_of_a_sentence_is_conditioned_on_a_phrase(scheme, params, phrase, start):
    model = noisy_model(scheme, 1, **params)
    given = start, start + len(phrase), "Q"
    exact = entity_probabilities(model, "abcd", given)
    for threshold in (None, 0.01):
        entities = model.set_params(phrases={phrase: "Q"}).tag("abcd", threshold=threshold)
        assert given in [entity[:3] for entity in entities]
        assert [e.probability for e in entities] == pytest.approx([exact[e[:3]] for e in entities], abs=1e-9)


def test_span_probabilities_survive_scores_that_need_log_space():
    rng = np.random.default_rng(0)
    grammar = Grammar(["O", "B-P", "I-P", "B-Q", "I-Q"])
    emissions, transitions = rng.normal(size=(9, 5)), rng.normal(size=(5, 5))
    found = []
    for shift in (np.zeros(5), np.array([0, 0, 900, 0, -900])):  # moved from emissions to transitions
        moved = np.vstack([emissions[:1], emissions[1:] - shift])
        batch = Batch(pad(moved), np.array([0, 9], np.int64), prepare(transitions + shift))
        found.append(np.array(SpanPosteriors(batch, grammar.types, grammar.joins).reaching(0.01)))
    assert found[0].shape[1] > 20
    np.testing.assert_allclose(found[1], found[0], atol=1e-9)


def matches(text, phrases):
    taken, spans = set(), []
    for length in range(len(text), 0, -1):
        for start in range(len(text) - length + 1):
            places = set(range(start, start + length))
            if text[start : start + length] in phrases and not places & taken:
                taken |= places
                spans.append((start, start + length, phrases[text[start : start + length]]))
    return spans


@pytest.mark.parametrize(("scheme", "params"), [*MODELS, ("IOB1", {}), ("BMES", {})])
def test_each_match_comes_back_longest_first_whatever_the_model_has(scheme, params):
    rng = random.Random(2)
    model = noisy_model(scheme, 2, **params)
    for _ in range(30):
        entries = ("".join(rng.choices("abc。", k=rng.randint(1, 4))) for _ in range(rng.randint(1, 6)))
        phrases = {entry: rng.choice(["P", "Q", "NEW"]) for entry in entries}
        texts = ["".join(rng.choices("aabbcc。\n", k=rng.randint(0, 15))) for _ in range(10)]
        for text, entities in zip(texts, model.set_params(phrases=phrases).tag(texts), strict=True):
            assert set(matches(text, phrases)) <= {entity[:3] for entity in entities}
            assert all(first.end <= second.start for first, second in pairwise(entities))


def test_phrases_cut_tokens_but_not_words(english):
    english.set_params(phrases={"San Jose": "LOC", "C++": "LANGUAGE", "Rom": "ORG", "Go. Now": "FILM"})
    entities = english.tag("Ann's San\u00a0 Jose-based C++/Java firm saw Go. Now in Rome.")
    assert {("San\u00a0 Jose", "LOC"), ("C++", "LANGUAGE"), ("Go. Now", "FILM"), ("Rome", "LOC")} <= set(
        found(entities)
    )
    assert english.segment("in San Jose, San\nJose") == ["in", "San Jose", ",", "San", "Jose"]
    with pytest.raises(ValueError, match="'Oslo' has no type"):
        english.set_params(phrases={"Oslo": None}).tag("Oslo")
    for phrases, message in (({" ": "X"}, "more than spaces"), ({1: "X"}, "maps a str"), (3, "a mapping")):
        with pytest.raises((TypeError, ValueError), match=message):
            english.set_params(phrases=phrases).tag("Oslo")


def test_a_dictionary_file_is_read_once_and_is_saved_with_the_model(segmenter, tmp_path):
    path = tmp_path / "user.dict"
    path.write_text("\ufeff云计算 5 n\r\n\r\n八一双鹿 3\r\nＡ股\r\n", "utf-8")
    text = "他在八一双鹿研究云计算和A股。"
    words = segmenter.set_params(phrases=path).segment(text)
    assert {"云计算", "八一双鹿", "A股"} <= set(words) and "".join(words) == text
    assert ("云计算", "n") in found(segmenter.tag(text))
    path.write_text("双鹿研\n", "utf-8")
    assert segmenter.segment(text) == words
    segmenter.save(tmp_path / "model")
    copies = [
        pickle.loads(pickle.dumps(segmenter)),
        crfcore.load(tmp_path / "model"),
        Tagger(tmp_path / "model"),
    ]
    assert all(copy.segment(text) == words for copy in copies)
    assert pickle.loads(pickle.dumps(copies[2])).segment(text) == words
    assert "双鹿研" in segmenter.set_params(phrases=path).segment(text)
    assert "双鹿研" in Tagger(tmp_path / "model", phrases=path).segment(text)


def test_a_mapping_may_grow(chinese):
    phrases = {f"词{number}条": "TERM" for number in range(100_000)}
    assert ("词99999条", "TERM") in found(chinese.set_params(phrases=phrases).tag("张三在词99999条工作"))
    phrases["工作"] = "JOB"
    assert ("工作", "JOB") in found(chinese.tag("张三在工作"))


def test_the_example_corpus_is_tagged_as_its_tokens_are():
    model = HMM().fit(*read_conll(EXAMPLES / "ner.train.conll"))
    texts = ["".join(tokens) for tokens in read_conll(EXAMPLES / "ner.test.conll")[0]]
    assert [[e[:3] for e in row] for row in model.tag(texts)] == [
        [span[:3] for span in row] for row in model.predict_spans(texts)
    ]
