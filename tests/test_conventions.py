"""What a model learns of its data beside the weights, and the shape of what it predicts."""

import pickle
import subprocess
import sys

import pytest
from saved_models import NEW_WORDS, TAGS, WORDS, dicts, rows
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from crfcore import CRF, HMM, Tagger, load
from crfcore.features.inputs import Row
from crfcore.schemes import convert

DICTS = [dicts(words) for words in WORDS]


@pytest.mark.parametrize(("written", "other"), [("BIO", "IOB1"), ("IOB1", "BIO"), ("IO", "BIO")])
@pytest.mark.parametrize(("estimator", "X"), [(CRF, WORDS), (CRF, DICTS), (HMM, WORDS)])
def test_a_model_knows_the_scheme_of_its_labels(estimator, X, written, other, tmp_path):
    y = [convert(tags, "BIO", written) for tags in [*TAGS, ["B-PER", "B-PER", "O", "O", "O"]]]
    estimator().fit([*X, X[0]], y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert len(model.set_params(scheme=written).predict(X)) == len(X)
    with pytest.raises(ValueError, match=written):
        model.set_params(scheme=other).predict(X)


def test_only_the_built_in_features_keep_to_a_scheme_unasked():
    assert (CRF().fit(WORDS, TAGS).scheme_, HMM().fit(WORDS, TAGS).scheme_) == ("BIO", "BIO")
    assert CRF().fit(DICTS, TAGS).scheme_ is None
    assert CRF(scheme="none").fit(WORDS, TAGS).scheme_ is None
    assert CRF().fit(WORDS, [tags[::-1] for tags in TAGS]).scheme_ is None  # they follow none


def test_rows_from_a_reader_are_columns_and_other_lists_are_names():
    names = [rows(words) for words in WORDS]
    assert "Ann" in CRF().fit(names, TAGS).attributes_
    assert "Ubias" in CRF().fit([list(map(Row, sequence)) for sequence in names], TAGS).attributes_


@pytest.mark.parametrize("estimator", [CRF, HMM])
def test_words_can_be_learned_by_character(estimator):
    model = estimator(tokens="characters").fit([["张三", "在", "北京"]] * 5, [["B-PER", "O", "B-LOC"]] * 5)
    assert model.predict_single("张三在北京") == ["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]
    with pytest.raises(ValueError, match="plain labels on words"):
        model.fit([["张三", "在"]], [["name", "verb"]])


@pytest.mark.parametrize("estimator", [CRF, HMM])
@pytest.mark.parametrize("X", [[], [[]], WORDS[:1], [WORDS[0], WORDS[2]], WORDS])
def test_one_entry_a_sequence_whatever_the_lengths(estimator, X):
    model = estimator().fit(WORDS, TAGS)
    for predicted in (model.predict(X), model.predict_marginals(X)):
        assert predicted.shape == (len(X),)
        assert [(type(row), len(row)) for row in predicted] == [(list, len(words)) for words in X]


def test_leave_one_out():
    predicted = cross_val_predict(CRF(), DICTS, TAGS, cv=LeaveOneOut())
    assert list(map(len, predicted)) == list(map(len, TAGS))


@pytest.mark.parametrize("estimator", [CRF, HMM])
@pytest.mark.parametrize("name", ["max_iterations", "n_jobs"])
def test_the_models_refuse_alike(estimator, name):
    with pytest.raises(ValueError, match=name):
        estimator(**{name: True if name == "max_iterations" else "many"}).fit(WORDS, TAGS)


@pytest.mark.parametrize("estimator", [CRF, HMM])
def test_a_tagger_answers_as_the_estimator_with_no_scikit_learn(estimator, tmp_path):
    model = estimator().fit(WORDS, TAGS)
    model.save(tmp_path / "m")
    tagger = pickle.loads(pickle.dumps(Tagger(tmp_path / "m")))
    assert tagger.classes_ == model.classes_
    assert tagger.predict_nbest(NEW_WORDS, 3) == model.predict_nbest(NEW_WORDS, 3)
    program = """if True:
        import sys, crfcore
        crfcore.Tagger(sys.argv[1]).predict_spans([["Ann"]])
        print(sorted({"sklearn", "scipy", "torch"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "m"], text=True).strip() == "[]"


@pytest.mark.parametrize("estimator", [CRF, HMM])
def test_a_model_of_words_refuses_the_characters_of_a_text(estimator):
    model = estimator().fit(WORDS, TAGS)
    with pytest.raises(ValueError, match=r"sequence 1 is the characters.*takes words"):
        model.predict([WORDS[0], list("John lives here")])
    with pytest.raises(ValueError, match="takes words"):
        model.predict_single(tuple("in Oslo"))
    assert len(model.predict([["a", "b", "c"], ["a", " ", "b"], ["I", " ", "am"], []])) == 4


def test_the_stand_in_gives_the_probabilities_of_a_default_model():
    crf = CRF().fit(WORDS, TAGS)
    crf.tagger_.set(WORDS[0])
    assert crf.tagger_.log_probability(TAGS[0]) == pytest.approx(crf.log_probability(WORDS[:1], TAGS[:1])[0])


@pytest.mark.parametrize("scheme", ["BIO", "IOB1"])
@pytest.mark.parametrize("params", [{}, {"c2": 0.1}])
def test_a_warm_start_on_labels_that_fit_several_schemes_keeps_its_own(scheme, params):
    y = [convert(tags, "BIO", scheme) for tags in [*TAGS, ["B-PER", "B-PER", "O", "O", "O"]]]
    crf = CRF(warm_start=True, **params).fit([*WORDS, WORDS[0]], y)
    assert crf.fit([["it", "rains"]], [["O", "O"]]).scheme_ == scheme


def test_a_warm_start_without_labels_keeps_the_scheme():
    assert HMM(warm_start=True, tol=1).fit(WORDS, TAGS).fit(WORDS).scheme_ == "BIO"


def test_partial_labels_that_hide_what_precedes_each_entity_are_bio():
    crf = CRF().fit([["we", "met", "Ann", "Lee", "today"]] * 5, [["O", None, "B-PER", "I-PER", "O"]] * 5)
    assert crf.scheme_ == "BIO"
    assert crf.predict_single(["Ann", "Lee", "today"]) == ["B-PER", "I-PER", "O"]


@pytest.mark.parametrize("X", [WORDS, [list(map(Row, rows(words))) for words in WORDS]])
def test_a_development_set_and_a_warm_start_are_split_into_characters_like_the_training_words(X):
    crf = CRF(tokens="characters", warm_start=True).fit(X, TAGS, X, TAGS)
    assert crf.training_log_.iterations[-1]["entity_f1"] == 1
    text = "".join(WORDS[0])
    before = crf.tag(text, probabilities=False)
    assert before
    assert crf.fit(X, TAGS).tag(text, probabilities=False) == before


@pytest.mark.parametrize("estimator", [CRF, HMM])
def test_a_model_that_saw_no_entity_finds_none(estimator):
    model = estimator().fit(WORDS, [["O"] * len(words) for words in WORDS])
    assert model.tag("Ann left") == model.tag("Ann left", probabilities=False) == []
    assert model.tag("Ann left", threshold=0.1) == []
    assert [entity.text for entity in model.set_params(phrases={"Ann": "PER"}).tag("Ann left")] == ["Ann"]


def test_phrases_and_entries_name_integer_labels_as_text():
    crf = CRF(phrases={"Zed": "1"}).fit(WORDS, [[int(tag != "O") for tag in tags] for tags in TAGS])
    assert crf.tag("Zed")[0].label == 1
    with pytest.raises(ValueError, match="has no type"):
        crf.add_entries({"Qux": 1})


def test_explanations_hold_the_bonus_of_an_added_name():
    crf = CRF().fit(WORDS, TAGS).add_entries({"Zed Qux": "PER"})
    words = ["Zed", "Qux"]
    y = [["B-PER", "I-PER"], ["O", "O"]]
    named, plain = (crf.explain(words, None, allowed=tags) for tags in y)
    odds = crf.log_probability([words] * 2, y)
    gap = sum(token.score for token in named) - sum(token.score for token in plain)
    assert gap == pytest.approx(odds[0] - odds[1])
    assert dict(named[0].contributions)["(added entry)"] > 0
    assert crf.explain([]) == []
