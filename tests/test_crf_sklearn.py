"""The CRF inside scikit-learn's tools."""

import copy
import pickle

import numpy as np
import pytest
import sklearn
from reference import toy, weights_of
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks, get_tags

from crfcore import CRF, Template, load

X, Y, WEIGHTS, _ = toy("weights", 45)
WORDS = [[item["w"] for item in xseq] for xseq in X]


def take(rows, indices):
    return [rows[i] for i in indices]


def to_dicts(sentences):
    return [[{"w": word} for word in words] for words in sentences]


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_named_checks(check):
    getattr(estimator_checks, check)("CRF", CRF())


def test_tags():
    tags = get_tags(CRF())
    assert (is_classifier(CRF()), tags.input_tags.two_d_array, tags.target_tags.required) == (
        False,
        False,
        True,
    )


@pytest.mark.parametrize("template", [None, Template.default(1), Template("U:%x[0,0]\nB:%x[0,0]")], ids=repr)
def test_clones_and_copies(template, tmp_path):
    crf = CRF(c2=0.5, template=template).fit(WORDS, Y)
    crf.save(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() in pickle.dumps(crf)
    with pytest.raises(NotFittedError):
        clone(crf).predict(WORDS)
    copies = pickle.loads(pickle.dumps(crf)), copy.deepcopy(crf), load(tmp_path / "m")
    for other in (*copies, clone(copies[2]).fit(WORDS, Y)):
        assert other.get_params() == crf.get_params()
        assert other.training_log_.losses == crf.training_log_.losses
        assert other.predict_marginals(WORDS).tolist() == crf.predict_marginals(WORDS).tolist()


def test_cross_validation_is_the_plain_loop():
    folds = [(CRF().fit(take(X, train), take(Y, train)), test) for train, test in KFold(3).split(X)]
    scores = [crf.score(take(X, test), take(Y, test)) for crf, test in folds]
    labels = [row for crf, test in folds for row in crf.predict(take(X, test))]
    assert cross_val_score(CRF(), X, Y, cv=3).tolist() == scores
    assert cross_val_predict(CRF(), X, Y, cv=3).tolist() == labels


@pytest.mark.parametrize("kind", ["weights", "partial", "matrices"])
def test_grid_search(kind):
    X, y, weights, _ = toy(kind, 45)
    search = GridSearchCV(CRF(), {"c1": [1000, 0.1]}, cv=3, error_score="raise")
    search.fit(X, y, sample_weight=weights)
    expected = CRF(c1=0.1).fit(X, y, sample_weight=weights)
    assert weights_of(search.best_estimator_) == weights_of(expected)
    assert np.array_equal(np.vstack(search.predict_proba(X)), np.vstack(expected.predict_proba(X)))


@pytest.mark.parametrize("routing", [False, True])
def test_pipeline(routing):
    expected = CRF().fit(to_dicts(WORDS), Y, sample_weight=WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=routing):
        crf = (
            CRF().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            if routing
            else CRF()
        )
        pipeline = make_pipeline(FunctionTransformer(to_dicts), crf)
        pipeline.fit(WORDS, Y, **{"sample_weight" if routing else "crf__sample_weight": WEIGHTS})
        assert pipeline.predict(WORDS).tolist() == expected.predict(to_dicts(WORDS)).tolist()
        assert pipeline.score(WORDS, Y) == expected.score(to_dicts(WORDS), Y)
        assert pipeline.score(WORDS, Y, sample_weight=WEIGHTS) == expected.score(to_dicts(WORDS), Y, WEIGHTS)
