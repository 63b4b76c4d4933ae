import json

import pytest

from crfcore.io import read_jsonl, write_jsonl
from crfcore.io.tokens import splitter, starts_in

TEXT = "张三在 北京"
TAGS = ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC"]
TRIPLES = [[0, 2, "PER"], [4, 6, "LOC"]]


@pytest.fixture
def saved(tmp_path):
    def save(*records):
        lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
        (tmp_path / "data.jsonl").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "data.jsonl"

    return save


def objects(start, end, label):
    return [{start: s, end: e, label: kind} for s, e, kind in TRIPLES]


DIALECTS = {
    "hugging face": {"id": "0", "tokens": list(TEXT), "pos_tags": [1] * 6, "ner_tags": TAGS},
    "doccano": {"id": 1, "text": TEXT, "label": TRIPLES, "Comments": []},
    "older doccano": {"data": TEXT, "labels": TRIPLES},
    "doccano relations": {"text": TEXT, "entities": objects("start_offset", "end_offset", "label")},
    "spacy pair": [TEXT, {"entities": TRIPLES}],
    "spacy doc": {"text": TEXT, "ents": objects("start", "end", "label"), "tokens": [{"id": 0}]},
    "prodigy": {"text": TEXT, "spans": objects("start", "end", "label"), "answer": "accept"},
    "cluener": {"text": TEXT, "label": {"PER": {"张三": [[0, 1]]}, "LOC": {"北京": [[4, 5]]}}},
    "typed offsets": {"text": TEXT, "label": [["0", "2", "PER"], [4.0, 6.0, "LOC"]]},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_as_lines_and_as_one_array(saved, dialect):
    record, expected = DIALECTS[dialect], ([list(TEXT)] * 2, [TAGS] * 2)
    assert read_jsonl(saved(record, "", record)) == expected
    assert read_jsonl(saved([record, record])) == expected
    assert read_jsonl(saved(json.dumps([record, record], indent=2))) == expected


def test_numbered_tags(saved):
    path = saved({"tokens": ["Ann", "ran"], "ner_tags": [1, 0], "pos_tags": [7, 8]})
    assert read_jsonl(path)[1] == [[1, 0]]
    assert read_jsonl(path, label_names=["O", "B-PER"])[1] == [["B-PER", "O"]]
    assert read_jsonl(path, label_column="pos_tags")[1] == [[7, 8]]
    with pytest.raises(ValueError, match="line 1: the label 1 is not among the 1 label names"):
        read_jsonl(path, label_names=["O"])


def test_english_becomes_words(saved):
    path = saved({"text": "Ann's in New York.", "label": [[0, 3, "PER"], [8, 17, "LOC"]]})
    assert read_jsonl(path) == (
        [["Ann", "'s", "in", "New", "York", "."]],
        [["B-PER", "O", "O", "B-LOC", "I-LOC", "O"]],
    )
    assert len(read_jsonl(path, tokens="characters")[0][0]) == 18


def test_one_warning_counts_changed_spans(saved):
    path = saved(
        {"text": "Bank of China", "label": [[8, 13, "LOC"], [0, 13, "ORG"], [0, 13, "ORG"]]},
        {"text": "fine", "label": []},
        {"text": "Parisian food", "label": [[0, 5, "LOC"]]},
    )
    with pytest.warns(
        UserWarning, match=r"1 span\(s\) overlapped.*\(line 1\); 1 .*cut.*\(line 3\)"
    ) as caught:
        assert read_jsonl(path)[1] == [["B-ORG", "I-ORG", "I-ORG"], ["O"], ["B-LOC", "O"]]
    assert len(caught) == 1
    assert caught[0].filename == __file__


def test_rejected_and_unannotated_records_are_counted(saved):
    path = saved(DIALECTS["prodigy"], DIALECTS["prodigy"] | {"answer": "reject"}, {"text": "好"})
    with pytest.warns(UserWarning, match=r"rejected.*\(line 2\).*no 'spans'.*\(line 3\)"):
        assert read_jsonl(path)[1] == [TAGS, ["O"]]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"text": "a", ', "not valid JSON"),
        ("[" * 100_000, "nested too deeply|does not end"),
        ("3", "expected a JSON object"),
        ({"text": TEXT, "label": {"PER": {"张三": [[0, 3]]}}}, "give '张三在', not the stored '张三'"),
        ({"text": TEXT, "label": [{"start": 0, "end": 4, "label": "P", "text": "张三"}]}, "not the stored"),
        ({"text": TEXT, "label": [[4, 7, "LOC"]]}, "outside the 6 characters"),
        ({"text": TEXT, "label": [[-2, 6, "LOC"]]}, "outside"),
        ({"text": TEXT, "label": [[0, 1.5, "LOC"]]}, "not a whole number"),
        ({"text": TEXT, "label": [[0, 1, None]]}, "has the label None"),
        ({"text": TEXT, "label": ["positive"]}, "expected a span"),
        ({"text": None, "label": []}, "expected a string"),
        ({"text": "\ud83d", "label": []}, "surrogate"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_bad_spans_name_their_line(saved, record, message):
    with pytest.raises(ValueError, match=f"data.jsonl, line 2: .*({message})"):
        read_jsonl(saved(DIALECTS["doccano"], record))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": ["a", "b"], "ner_tags": ["O"]}, "2 tokens but 1 labels"),
        ({"tokens": ["a"], "ner_tags": [0]}, "not a tag|mixed"),
        ({"tokens": ["a"], "ner_tags": [None]}, "expected a list of labels"),
        ({"tokens": "a", "ner_tags": ["O"]}, "expected a list of strings"),
        ({"tokens": ["a"]}, "expected a list of labels"),
    ],
)
def test_bad_tags_name_their_line(saved, record, message):
    with pytest.raises(ValueError, match=f"line 2: .*({message})"):
        read_jsonl(saved(DIALECTS["hugging face"], record))


def test_unknown_keys_are_listed(saved):
    path = saved({"text": TEXT, "marks": TRIPLES})
    with pytest.raises(ValueError, match=r"\['text', 'marks'\].*--label-column"):
        read_jsonl(path)
    assert read_jsonl(path, label_column="marks")[1] == [TAGS]


def test_writing_spans(tmp_path):
    write_jsonl(tmp_path / "a", [["In", "New", "York"]], [["O", "B-X", "E-X"]], texts=[" In New  York"])
    assert json.loads((tmp_path / "a").read_text()) == {"text": " In New  York", "label": [[4, 13, "X"]]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I don't like Ann's well-known dog.", "I do n't like Ann 's well-known dog ."),
        ('"Mr. O\'Neil paid $3,000.50 (U.S.)..."', '" Mr. O\'Neil paid $ 3,000.50 ( U.S. ) ... "'),
        ("@ann: see https://x.org/a?b=1, #wow a.b@x.org", "@ann : see https://x.org/a?b=1 , #wow a.b@x.org"),
        ("हिन्दी भाषा। cafe\u0301!", "हिन्दी भाषा । cafe\u0301 !"),
        ("我们 在\u3000北京，好", "我们 在 北京 ， 好"),
    ],
)
def test_words(text, words):
    tokens = splitter("words")(text)
    assert tokens == words.split()
    assert [text[s : s + len(t)] for s, t in zip(starts_in(text, tokens), tokens, strict=True)] == tokens


@pytest.mark.parametrize(("text", "start", "end"), [("他住在北京。", 3, 5), ("He is in Oslo now", 9, 13)])
def test_ends_that_look_inclusive_are_a_question_where_no_mention_is_stored(saved, text, start, end):
    expected = read_jsonl(saved(*[{"text": text, "label": [[start, end, "LOC"]]}] * 5))
    path = saved(*[{"text": text, "label": [[start, end - 1, "LOC"]]}] * 5)
    with pytest.raises(ValueError, match=f"'{text[start:end]}' with --ends inclusive"):
        read_jsonl(path)
    assert read_jsonl(path, ends="inclusive") == expected
