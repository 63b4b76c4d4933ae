import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

from crfcore.analysis.finding import Finding
from crfcore.report import highlight, html_findings, html_report
from crfcore.schemes import Span

MARKUP = "</title><script>a&amp;b</script>\"'"


class Page(HTMLParser):
    """The tags of some HTML, and the pieces of its text, each with its element's tag and class."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts, self.open = set(), [], []
        self.feed(markup)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag != "meta":
            self.open.append((tag, dict(attributes).get("class")))

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, text):
        if self.open:
            self.texts.append((*self.open[-1], text))

    def text_of(self, *tags, css_class=None):
        return [text for tag, c, text in self.texts if tag in tags and css_class in (None, c)]


def errors(*args, **kwargs):
    """The page, and its missed and wrong marks after the legend."""
    page = Page(html_report(*args, **kwargs))
    return page, page.text_of("mark", css_class="missed")[1:], page.text_of("mark", css_class="wrong")[1:]


@pytest.mark.parametrize(
    ("tokens", "pieces"),
    [
        ("张三在北京", ["张三", "在", "北京"]),
        (list("张三在北京"), ["张三", "在", "北京"]),
        (["Al", "B", "in", "New", "York"], ["Al B", " in ", "New York"]),
        ([[word, "x"] for word in ["Al", "B", "in", "New", "York"]], ["Al B", " in ", "New York"]),
    ],
)
def test_highlight(tokens, pieces):
    markup = highlight(tokens, [(3, 5, "LOC"), Span(0, 2, "PER", 0.984)])
    page = Page(markup._repr_html_())
    assert page.text_of("div", "mark") == pieces
    assert page.text_of("small") == ["PER 0.98", "LOC"]


def test_highlight_refuses_spans_that_do_not_fit():
    with pytest.raises(ValueError, match="outside the 2 tokens"):
        highlight(["New", "York"], [(0, 8, "LOC")])
    with pytest.raises(ValueError, match="overlap"):
        highlight("abc", [(0, 2, "X"), (1, 3, "X")])


def test_page_shows_each_wrong_entity_in_its_sentence():
    X = ["好", "", "张三在北京"]
    gold = [["O"], [], ["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]]
    pred = [["O"], [], ["B-PER", "I-PER", "B-LOC", "I-LOC", "O"]]
    page, missed, wrong = errors(X, gold, pred)
    assert (missed, wrong, page.text_of("a")) == (["北京"], ["在北"], ["#3"])
    assert page.text_of("mark", css_class="right")[1:] == ["张三", "张三"]
    assert page.text_of("td")[8:12] == ["0.5000", "0.5000", "0.5000", "2"]


def test_a_scheme_makes_the_page_strict():
    args = ["ab"], [["B-X", "I-X"]], np.array([["I-X", "I-X"]], object)
    assert errors(*args)[0].text_of("a") == []
    assert errors(*args, scheme="BIO")[1:] == (["ab"], [])


@pytest.mark.parametrize("labels", [("DT", "NN", "VB"), (0, 1, 2)])
def test_plain_labels_show_wrong_tokens(labels):
    a, b, c = labels
    page, missed, wrong = errors([["the", "dog"]], [[a, b]], [[a, c]])
    assert missed == wrong == ["dog"]
    assert page.text_of("small") == [str(b), str(c)]
    assert "Token scores" in page.text_of("h2")


@pytest.mark.parametrize("prefix", ["", "B-"])
def test_users_text_stays_text(prefix):
    options = {"title": MARKUP, "separator": MARKUP}
    page, missed, _ = errors([[MARKUP, MARKUP]], [[prefix + MARKUP, "O"]], [["O", "O"]], **options)
    assert missed == page.text_of("title") == page.text_of("h1") == page.text_of("small")[:1] == [MARKUP]
    assert MARKUP in page.text_of("th")
    highlighted = Page(highlight(MARKUP, [(0, len(MARKUP), MARKUP)]))
    assert highlighted.text_of("mark", "small") == [MARKUP, MARKUP]
    finding = Finding(0, 0, 1, MARKUP, MARKUP, 0.5, "wrong_bounds", (0, 2), (0, 0))
    audit = Page(html_findings([[MARKUP, "x"]], [finding], place=lambda *_: MARKUP, **options))
    assert audit.text_of("small") == [MARKUP] * 2 and audit.text_of("a") == [MARKUP]
    assert MARKUP in page.text_of("option") and MARKUP in audit.text_of("option")
    assert (
        page.text_of("script") == audit.text_of("script") == Page(html_report([], [], [])).text_of("script")
    )
    assert "script" not in highlighted.tags and not {"link", "img"} & (page.tags | highlighted.tags)


def test_empty_page():
    assert errors([], [], [])[1:] == ([], [])


def test_sentences_must_match_the_labels():
    with pytest.raises(ValueError, match="sequence 0 has length 8 in X, but 2 in y_true"):
        html_report(["New York"], [["B-X", "I-X"]], [["O", "O"]])
    with pytest.raises(TypeError, match="position 0 holds a dict"):
        html_report([[{"word": "a"}]], [["O"]], [["O"]])


def test_page_has_the_analysis_and_the_best_threshold():
    X, gold = ["abcd"] * 2, [["B-X", "O", "B-Y", "O"]] * 2
    found = [[Span(0, 1, "X", 0.9), Span(1, 2, "X", 0.2), Span(2, 3, "Y", 0.347)]] * 2
    best = [row[:1] for row in found]
    page = Page(html_report(X, gold, best, candidates=found, train=(["a"], [["B-X"]]), y_other=found))
    headings = " ".join(page.text_of("h2"))
    for part in ("Errors", "Types", "Partial matches", "unseen", "F1 is best at 0.34", "with errors: 2"):
        assert part in headings
    assert "threshold 0.34: precision 1.0000, recall 1.0000, F1 1.0000" in page.text_of("title")
    assert "the first less the second is -0.1333" in " ".join(page.text_of("p"))


def test_spans_must_fit_the_page():
    with pytest.raises(ValueError, match=r"sequence 0 cannot be shown: .* outside the 2 tokens"):
        html_report([["New", "York"]], [[(0, 8, "LOC")]], [[]])


@pytest.fixture(scope="module")
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_page(offline=True)
        browser.close()


def visit(tab, folder, markup):
    (folder / "page.html").write_text(markup, encoding="utf-8")
    tab.goto((folder / "page.html").as_uri())


def listed(tab, **choices):
    for name, text in choices.items():
        tab.select_option(f"#{name}", label=text)
    return tab.locator("section > a").all_text_contents()


def test_a_browser_filters_and_orders_errors(tab, tmp_path):
    trap = "<img src=x onerror=\"document.title='run'\"></script>"
    gold = [[(0, 1, "X"), (1, 2, trap)], [(0, 1, trap)], [], [(0, 1, "X")]]
    pred = [[Span(1, 2, "X", 0.7)], [], [Span(0, 2, "X", 0.8)], []]
    found = [[Span(0, 1, "X", 0.4), *pred[0]], [], pred[2], [Span(0, 2, "Y", 0.35)]]
    visit(tab, tmp_path, html_report([[trap, "b"]] * 4, gold, pred, candidates=found))
    assert listed(tab) == ["#1", "#2", "#3", "#4"]
    assert listed(tab, order="most probable first") == ["#3", "#1", "#4", "#2"]
    assert listed(tab, order="least probable first") == ["#2", "#4", "#1", "#3"]
    assert listed(tab, kind="missed") == ["#2", "#4", "#1"]
    assert listed(tab, type=trap) == ["#2"]  # both filters must fit one error
    assert listed(tab, kind="all") == ["#2", "#1"]
    assert tab.title() == "Evaluation" and not tab.locator("img").count()


def test_a_browser_shows_a_long_list_in_batches(tab, tmp_path):
    findings = [Finding(n, 0, 1, None, "X", n / 700, "missed", None) for n in reversed(range(700))]
    visit(tab, tmp_path, html_findings(["ab"] * 700, findings))
    assert listed(tab)[:2] == ["#700", "#699"] and tab.text_content("#shown") == "200 of 700 shown"
    tab.click("#more")
    assert len(listed(tab)) == 400 and listed(tab, order="as in the data")[0] == "#1"
    tab.goto("about:blank")
    tab.goto((tmp_path / "page.html").as_uri() + "#s650")
    assert tab.is_visible("#s650") and not tab.is_visible("#more")
