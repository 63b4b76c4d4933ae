from html.parser import HTMLParser

import numpy as np
import pytest

from crfcore.report import highlight, html_report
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
    assert not {"script", "link", "img"} & (page.tags | highlighted.tags)


def test_empty_page():
    assert errors([], [], [])[1:] == ([], [])


def test_sentences_must_match_the_labels():
    with pytest.raises(ValueError, match="sequence 0 has length 8 in X, but 2 in y_true"):
        html_report(["New York"], [["B-X", "I-X"]], [["O", "O"]])
    with pytest.raises(TypeError, match="position 0 holds a dict"):
        html_report([[{"word": "a"}]], [["O"]], [["O"]])
