import io
import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")

import matplotlib.pyplot as plt  # noqa: E402
from matplotlib import font_manager  # noqa: E402

from crfcore import plot  # noqa: E402


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def tagger(*classes):
    """A model whose marginal of label j at token t is (t + 1) * (j + 1) / 100."""

    def predict_proba(X):
        return [np.outer(np.arange(len(x)) + 1, np.arange(len(classes)) + 1) / 100 for x in X]

    return SimpleNamespace(classes_=list(classes), predict_proba=predict_proba)


def drawn(ax):
    """The cells, row names and column names, after rendering with no warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    ticks = ([tick.get_text() for tick in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    return ax.images[0].get_array().tolist(), *ticks


def test_crf_transitions_run_from_rows_to_columns():
    model = SimpleNamespace(
        classes_=["I-X", "B-X", "O"], transition_features_={("B-X", "I-X"): 2, ("O", "I-X"): -3}
    )
    order = ["O", "B-X", "I-X"]
    assert drawn(plot.transitions(model)) == ([[0, 0, -3], [0, 0, 2], [0, 0, 0]], order, order)
    assert drawn(plot.transitions(model, labels=["I-X", "O"]))[0] == [[0, 0], [-3, 0]]


def test_hmm_transitions_on_given_axes():
    model = SimpleNamespace(classes_=np.array([1, 0]), transmat_=np.array([[0.9, 0.1], [0.3, 0.7]]))
    _, ax = plt.subplots()
    assert plot.transitions(model, ax=ax) is ax
    assert drawn(ax) == ([[0.7, 0.3], [0.1, 0.9]], ["0", "1"], ["0", "1"])


@pytest.mark.parametrize(
    ("losses", "scale"), [([900, 50, 9], "log"), ([5, 0], "linear"), ([-1, -2], "linear")]
)
def test_training_curve(losses, scale):
    log = SimpleNamespace(iterations=[{"num": n, "loss": loss} for n, loss in enumerate(losses, 1)])
    ax = plot.training_curve(SimpleNamespace(training_log_=log))
    assert ax.lines[0].get_xydata().tolist() == [[n, loss] for n, loss in enumerate(losses, 1)]
    assert ax.get_yscale() == scale


def test_confusion_matrix_has_gold_in_rows():
    gold, pred = [["a", "a"], ["a", "a"]], [["a", "b"], ["b", "b"]]
    assert drawn(plot.confusion_matrix(gold, pred)) == ([[1, 3], [0, 0]], ["a", "b"], ["a", "b"])
    assert drawn(plot.confusion_matrix(gold, pred, normalize=True))[0] == [[0.25, 0.75], [0, 0]]


@pytest.mark.parametrize(
    ("sequence", "tokens", "columns"),
    [
        ("xy", None, ["x", "y"]),
        ([["the", "DT"], ["dog", "NN"]], None, ["the", "dog"]),
        ([{"w": 1}, {"w": 2}], None, ["0", "1"]),
        ([{"w": 1}, {"w": 2}], ["a\n", "b" * 99], ["a\\n", "b" * 29 + "…"]),
    ],
)
def test_marginals(sequence, tokens, columns):
    ax = plot.marginals(tagger("b", "a"), sequence, tokens=tokens)
    assert drawn(ax) == ([[0.02, 0.04], [0.01, 0.02]], ["a", "b"], columns)


def test_dollar_signs_are_not_mathematics():
    texts = ["$\\nonsense{$", "$x^$"]
    assert drawn(plot.marginals(tagger(*texts), texts))[1:] == (texts, texts)


def test_chinese_uses_a_font_installed_after_matplotlib(monkeypatch):
    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("no Noto CJK font is installed")
    bundled = [font for font in font_manager.fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", bundled)
    plot._installed_fonts.cache_clear()
    families = list(plt.rcParams["font.family"])
    try:
        assert drawn(plot.marginals(tagger("人名"), "张三"))[1:] == (["人名"], ["张", "三"])
    finally:
        plot._installed_fonts.cache_clear()
    assert plt.rcParams["font.family"] == families


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.transitions(SimpleNamespace(classes_=None)), "not fitted"),
        (lambda: plot.transitions(tagger("a")), "no transitions"),
        (lambda: plot.training_curve(SimpleNamespace(training_log_=None)), "no training iterations"),
        (lambda: plot.marginals(tagger("a"), "x", labels=["b"]), "no label 'b'"),
        (lambda: plot.marginals(tagger("a"), "x", tokens="xy"), "2 tokens"),
        (lambda: plot.marginals(tagger("a"), "x" * 501), "at most 500"),
        (lambda: plot.confusion_matrix([], []), "nothing to plot"),
    ],
)
def test_bad_input_opens_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not plt.get_fignums()


def test_missing_matplotlib_says_how_to_install_it():
    code = "import sys; sys.modules['matplotlib'] = None; import crfcore.plot"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install matplotlib" in result.stderr
