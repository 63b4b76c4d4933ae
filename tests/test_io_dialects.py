"""The files of annotation tools and published corpora, and the advice that errors give."""

import ast
import json
import math
import random
import re
import shlex
from pathlib import Path

import pytest

from crfcore import CRF, io, load
from crfcore.cli import main
from crfcore.io.corpus import tokens_of
from crfcore.schemes import to_spans


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
    Path(name).write_bytes(text.encode())
    return name


def mentions(data):
    return [
        ("".join(tokens_of(items)[span.start : span.end]), span.label)
        for items, tags in zip(*data, strict=True)
        for span in to_spans(tags)
    ]


def task(text, *annotations, key="text"):
    def result(spans):
        values = [{"start": s, "end": e, "text": text[s:e], "labels": [label]} for s, e, label in spans]
        others = [{"type": "choices", "value": {"choices": ["fine"]}}, {"type": "relation", "from_id": "a"}]
        return [*others, *({"type": "labels", "value": value} for value in values)]

    done = [{"result": result(spans or []), "was_cancelled": spans is None} for spans in annotations]
    return {"id": 1, "annotations": done, "predictions": [], "data": {key: text}}


MIRA = "Mira moved to Oslo."
BOTH = [("Mira", "PER"), ("Oslo", "LOC")]
SPANS = [{"start": 0, "end": 4, "label": "PER"}, {"start": 14, "end": 18, "label": "LOC"}]
WORDS = ["Mira", "moved", "to", "Oslo", "."]
TAGS = ["B-PER", "O", "O", "B-LOC", "O"]
RASA = {
    "text": "fly me to NYC",
    "entities": [{"start": 10, "end": 13, "value": "New York", "entity": "city"}],
}
EXPORTS = {
    "cmeee": (
        {"text": "孩子发热", "entities": [{"start_idx": 2, "end_idx": 3, "type": "s", "entity": "发热"}]},
        [("发热", "s")],
    ),
    "cmeee 2": (
        {"text": "孩子发热", "entities": [{"start_idx": 2, "end_idx": 4, "type": "s", "entity": "发热"}]},
        [("发热", "s")],
    ),
    "ccks": (
        {"originalText": "因胃炎入院", "entities": [{"label_type": "病", "start_pos": 1, "end_pos": 3}]},
        [("胃炎", "病")],
    ),
    "label studio": ([task(MIRA, [(0, 4, "PER"), (14, 18, "LOC")])], BOTH),
    "label studio, another key": ([task(MIRA, None, [(0, 4, "PER")], key="ner")], BOTH[:1]),
    "label studio, minimal": (
        [{"text": MIRA, "label": [{"start": 0, "end": 4, "text": "Mira", "labels": ["PER"]}]}],
        BOTH[:1],
    ),
    "rasa": ({"rasa_nlu_data": {"common_examples": [RASA, RASA]}}, [("NYC", "city")] * 2),
    "prodigy": (
        {"text": MIRA, "spans": [SPANS[0] | {"answer": "reject"}, SPANS[1]], "answer": "accept"},
        BOTH[1:],
    ),
    "spacy's span groups": ({"text": MIRA, "spans": {"sc": SPANS}}, BOTH),
    "spacy 2": (
        [{"paragraphs": [{"sentences": [{"tokens": [{"orth": "Mira", "ner": "U-PER"}]}]}]}],
        BOTH[:1],
    ),
    "prodigy, with tokens in some records": (
        [
            {"text": "Mira", "tokens": [SPANS[0] | {"text": "Mira"}], "spans": SPANS[:1]},
            {"text": MIRA, "spans": SPANS},
        ],
        [BOTH[0], *BOTH],
    ),
    "prodigy, word pieces": (
        {
            "text": "Mira",
            "tokens": [
                {"text": "[CLS]", "start": 0, "end": 0},
                {"text": "mi", "start": 0, "end": 2},
                {"text": "##ra", "start": 2, "end": 4},
            ],
            "spans": SPANS[:1],
        },
        BOTH[:1],
    ),
    "inclusive ends by any key that holds the mention": (
        {"text": "因胃炎入院", "entities": [{"type": "病", "start": 1, "end": 2, "name": "胃炎"}]},
        [("胃炎", "病")],
    ),
    "a tag for each character": ({"text": "在北京", "labels": ["O", "B-L", "I-L"]}, [("北京", "L")]),
    "offsets in tokens": ({"tokens": WORDS, "entities": [[0, 1, "PER"], [3, 4, "LOC"]]}, BOTH),
    "offsets in characters, beside tokens": ({"text": MIRA, "tokens": WORDS, "entities": SPANS}, BOTH),
    "utf-16 by a mention": (
        {"text": "🎉李明在", "label": [{"start": 2, "end": 4, "label": "P", "text": "李明"}]},
        [("李明", "P")],
    ),
    "utf-16 by the end": (
        {"text": "🎉李明在杭州", "label": [[2, 4, "P"], [5, 7, "L"]]},
        [("李明", "P"), ("杭州", "L")],
    ),
    "utf-16 by words": ({"text": "🎉 Mira moved", "label": [[3, 7, "PER"]]}, BOTH[:1]),
    "code points by words": ({"text": "🎉 Mira moved", "label": [[2, 6, "PER"]]}, BOTH[:1]),
    "utf-16 by recurrence": (
        [{"text": "李明来了", "label": [[0, 2, "P"]]}, {"text": "🎉李明在杭州", "label": [[2, 4, "P"]]}],
        [("李明", "P")] * 2,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("indent", [None, 2])
def test_exports(name, indent):
    content, expected = EXPORTS[name]
    assert mentions(io.read_jsonl(save("a.json", json.dumps(content, indent=indent)))) == expected


def test_unfinished_tasks_are_not_examples():
    tasks = [task(MIRA), task(MIRA, None), task(MIRA, [(0, 4, "X")], [(0, 4, "PER")]), task(MIRA, [])]
    with pytest.warns(UserWarning, match=r"2 task.*left out \(record 1, 2\); 1 task.*several"):
        assert io.read_jsonl(save("a.json", json.dumps(tasks)))[1] == [["B-PER", *"OOOO"], ["O"] * 5]


@pytest.mark.parametrize("with_text", [True, False])
def test_a_records_own_tokens_are_kept(with_text):
    tokens = [{"start": 0, "end": 3}, {"start": 4, "end": 9}]
    tokens = (
        [token | {"text": "C++ rocks"[token["start"] : token["end"]]} for token in tokens]
        if with_text
        else tokens
    )
    save(
        "a.jsonl", [{"text": "C++ rocks", "tokens": tokens, "spans": [{"start": 0, "end": 3, "label": "X"}]}]
    )
    assert io.read_jsonl("a.jsonl") == ([["C++", "rocks"]], [["B-X", "O"]])
    assert len(io.read_jsonl("a.jsonl", tokens="characters")[0][0]) == 9


@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
def test_what_is_written_for_a_tool_reads_back(tool):
    data = [list("🎉李明在杭州了")], [["O", "B-P", "I-P", "O", "B-L", "I-L", "O"]]
    io.write_jsonl("a.json", *data, texts=["🎉李明在杭州了"], tool=tool)
    written = json.loads(Path("a.json").read_text(encoding="utf-8"))
    if tool == "doccano":
        assert written["label"] == [[2, 4, "P"], [5, 7, "L"]]
    else:
        value = {"start": 1, "end": 3, "text": "李明", "labels": ["P"]}
        assert written[0]["annotations"][0]["result"][0] == {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": value,
        }
    assert io.read_jsonl("a.json") == data


def test_a_rejected_record_needs_nothing_else():
    records = [
        {"tokens": ["a"], "tags": ["B-X"]},
        {"tokens": ["b"], "tags": ["O"], "answer": "reject"},
        {"answer": "ignore"},
    ]
    with pytest.warns(UserWarning, match="2 record.*rejected"):
        assert io.read_jsonl(save("a.jsonl", records)) == ([["a"]], [["B-X"]])


def test_treebank_sentences_run_over_lines():
    text = "=====\n\n[ Mira/NNP Holt/NNP ]\nran/VBD \n[ home/NN ]\n./. \n\n[ She/PRP ]\nsat/VBD\n"
    assert io.read_tagged(save("a.pos", text))[0] == [["Mira", "Holt", "ran", "home", "."], ["She", "sat"]]
    assert main(["convert", "a.pos", "b.pos"]) == 0 and Path("b.pos").read_text(encoding="utf-8") == text


def test_brat():
    Path("docs").mkdir()
    save("docs/a.txt", "Mira moved.\r\n\r\nShe is in New\r\nYork now.\r\n")
    save(
        "docs/a.ann",
        "T1\tPER 0 4\tMira\r\nT2\tLOC 25 28;30 34\tNew York\r\nR1\tIn Arg1:T1 Arg2:T2\r\n#1\tNote T1\tok\r\n",
    )
    expected = [("Mira", "PER"), ("NewYork", "LOC")]
    assert mentions(io.read_brat("docs/a.ann")) == mentions(io.read_brat("docs")) == expected
    assert len(io.read_brat("docs/a.txt")[0]) == 2
    assert main(["convert", "docs/a.txt", "a.conll"]) == 0 and mentions(io.read_conll("a.conll")) == expected
    assert main(["convert", "docs", "docs/a.txt"]) == 1
    save("docs/a.ann", "T1\tPER 0 4\tMira\nT2\tPER 1 5\tMira\n")
    with pytest.raises(ValueError, match=r"a\.ann, line 2: the offsets give 'ira '"):
        io.read_brat("docs")


def test_words_with_tags():
    save(
        "a.txt",
        "19980101-01-001-001/m  [苏州/ns  大学/n]nt  1/2/m\n\n你好/l\n[/w [[甲/n 乙/n]nz 丙/n]/nt ]/w\n",
    )
    words = [["苏州", "大学", "1/2"], ["你好"], ["[", "甲", "乙", "丙", "]"]]
    assert io.read_tagged("a.txt") == (words, [["ns", "n", "m"], ["l"], ["w", "n", "n", "n", "w"]])
    assert io.read_tagged("a.txt", label_column="compound")[0] == words
    assert mentions(io.read_tagged("a.txt", label_column="compound")) == [
        ("苏州大学", "nt"),
        ("甲乙丙", "nt"),
    ]
    assert io.read_tagged(save("b", "Mira|NNP|B-PER ran|VBD|O\n")) == (
        [[["Mira", "NNP"], ["ran", "VBD"]]],
        [["B-PER", "O"]],
    )
    even = "李明/nr 在/p 杭州/ns\n他/r 很/d 忙/a\n"
    assert main(["convert", save("c.txt", even), "d.txt"]) == 0
    assert Path("d.txt").read_text(encoding="utf-8") == even
    with pytest.raises(ValueError, match="read_tagged"):
        io.read_conll("c.txt")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("-DOCSTART- -X- O\nMira -X- _ B-PER\nran -X- _ O\n", ([["Mira", "ran"]], [["B-PER", "O"]])),
        (
            "Mira -X- _ B-Full name\nHolt -X- _ I-Full name\nran -X- _ O\n",
            ([["Mira", "Holt", "ran"]], [["B-Full name", "I-Full name", "O"]]),
        ),
        (
            "# id 7f\tdomain=en\na _ _ B-X\n\n# id 91\tdomain=en\n# _ _ O\n",
            ([["a"], ["#"]], [["B-X"], ["O"]]),
        ),
        ("#\tnews.org\t[2009]\n1\ta\tB-X\n2\t#\tO\n", ([["a", "#"]], [["B-X", "O"]])),
        ("a x 1 N\nb x 2 V\n\nc x 1 N\nd x 1 V\ne x 1 N\n".replace(" N", " B-N").replace(" V", " O"), None),
    ],
    ids=["placeholders", "spaced type", "comments", "numbered", "constant"],
)
def test_columns(content, expected):
    data = io.read_conll(save("a", content))
    assert data == expected or (expected is None and data[0][0] == [["a", "1"], ["b", "2"]])


NESTED = "1\tMira\tB-PER\tO\n2\tin\tO\tO\n3\tEms\tB-LOC\tO\n\n1\tSV\tB-ORG\tO\n2\tBonn\tI-ORG\tB-LOC\n"


def test_nested_tags_are_not_features(capsys):
    assert io.read_conll(save("a.tsv", NESTED), label_column=3)[0][1] == ["SV", "Bonn"]
    for column in "34":
        assert main(["train", save("a.tsv", (NESTED + "\n") * 5), "-o", "m", "--label-column", column]) == 0
        assert main(["eval", "m", "a.tsv"]) == 0
        assert "entity F1 1.0000" in capsys.readouterr().out


@pytest.mark.parametrize(
    "content",
    [
        "x,y,label\n0.5,-1e-3,a\n,2,b\n\n1.5,NaN,a\n",
        "time;x;y;state\n1;0,5;-0,001;a\n2;;2;b\n;;;\n3;1,5;NA;a\n",
        "label,seq_id,x,y\na,1,0.5,-.001\nb,1,,2\na,2,1.5,\n",
        "subject,x,y,label\ns1,0.5,-0.001,a\ns1,,2.0,b\ns2,1.5,,a\n",
        "when,x,y,label\n2020-01-01 10:00,0.5,-.001,a\n2020-01-01 10:01,,2,b\n\n2020-01-02 9:00,1.5,,a\n",
        "id,x,y,label\n7,0.5,-.001,a\n9,,2,b\n\n12,1.5,,a\n",
        "0.5,-0.001,a\n,2.0,b\n\n1.5,,a\n",
    ],
    ids=range(7),
)
def test_numbers(content):
    X, y = io.read_csv(save("a.csv", content))
    shown = [[[None if math.isnan(cell) else cell for cell in row] for row in rows] for rows in X]
    assert (shown, y) == ([[[0.5, -0.001], [None, 2.0]], [[1.5, None]]], [["a", "b"], ["a"]])


@pytest.mark.parametrize("cell", ["inf", "#DIV/0!", "(0.25)", "−0.25", '"1,250.25"', "０．５"])
def test_an_odd_number_does_not_turn_its_column_into_words(cell):
    with pytest.raises(ValueError, match=r"line 3: .* is not a plain number"):
        io.read_csv(save("a.csv", f"x,label\n0.5,a\n{cell},b\n1.5,a\n2.5,b\n"))


def test_numbers_beside_words_and_without_labels():
    save("a", "Mira 0110 0.5 B-X\nran 7 1 O\n")
    assert io.read_conll("a")[0] == [[["Mira", "0110", 0.5], ["ran", "7", 1.0]]]
    assert io.read_conll("a", numeric_columns=[])[0] == [[["Mira", "0110", "0.5"], ["ran", "7", "1"]]]
    assert io.read_csv(save("b", "count\n3\n0\n"), label_column="none") == ([[[3.0], [0.0]]], [])
    X, _ = io.read_csv(save("c", "x,y\n0.5,1\n,\n2,3\n\n4,5\n"), label_column="none")
    assert list(map(len, X)) == [3, 1] and all(map(math.isnan, X[0][1]))


def test_a_template_counts_columns_as_crfpp_does(capsys):
    save("a.conll", "1 a x B-X\n2 b x O\n\n1 b x O\n2 a x B-X\n\n" * 3)
    assert main(["train", "a.conll", "-o", "m", "--template", save("t", "U0:%x[0,1]/%x[0,2]\n")]) == 0
    assert main(["inspect", "m"]) == main(["eval", "m", "a.conll"]) == main(["tag", "m", "a.conll"]) == 0
    out = capsys.readouterr().out
    assert "U0:a/x" in out and "entity F1 1.0000" in out and "2\ta\tx\tB-X\tB-X" in out


def test_marginals_as_crf_test_gives_them(capsys):
    assert main(["train", save("a.conll", "a B\nb I\nc O\n\n" * 3), "-o", "m"]) == 0
    assert main(["tag", "m", save("b.conll", "a\nc\n"), "-v2"]) == main(["tag", "m", "b.conll", "-v1"]) == 0
    lines = capsys.readouterr().out.split("\n")
    crf = load("m")
    (path, probability), marginals = (
        crf.predict_nbest([["a", "c"]], 1)[0][0],
        crf.predict_marginals_single(["a", "c"]),
    )
    cells = [f"{label}/{marginals[0][label]:.6f}" for label in [path[0], *"BIO"]]
    assert lines[0] == lines[4] == f"# {probability:.6f}"
    assert (lines[1], lines[5]) == ("\t".join(["a", *cells]), f"a\t{cells[0]}")


ADVISED = {
    "two tag columns": ("conll", NESTED),
    "a stray label": ("conll", "a B-X\nb B-X\nc 0\n"),
    "a stray label in json": ("jsonl", [{"tokens": ["a", "b", "c"], "tags": ["B-X", "B-X", "0"]}]),
    "a stray label among attributes": ("crfsuite", "B-X\ta\nB-X\tb\n0\tc\n"),
    "a stray label after a word": ("tagged", "a/B-X b/B-X c/0\n"),
    "one spaced type": ("conll", "a O\nb O\nc B-Full name\n"),
    "no sentence ids": ("csv", "1,Ann,B-PER\n1,ran,O\n"),
    "no labels": ("csv", "x,y\n0.5,1.5\n1.5,2.5\n"),
    "a stray number": ("conll", "".join(f"w{n} 0.{n} B-X\n" for n in range(20)) + "w ten O\n"),
    "another text key": ("jsonl", [{"id": 1, "body": MIRA, "entities": SPANS}]),
    "another span key": ("jsonl", [{"text": MIRA, "marks": SPANS}]),
    "other keys everywhere": (
        "jsonl",
        [{"docs": [{"body": MIRA, "marks": [{"from": 0, "to": 4, "kind": "PER"}]}]}],
    ),
    "tags and entities": ("jsonl", [{"text": MIRA, "tokens": WORDS, "tags": TAGS, "entities": SPANS}]),
    "a group of spans": ("jsonl", [{"text": MIRA, "spans": {"ruler": SPANS}}]),
    "an answer of yes or no": ("jsonl", [{"text": MIRA, "spans": SPANS[:1], "_view_id": "ner"}]),
    "two texts in a task": ("jsonl", [task(MIRA, [(0, 4, "PER")]) | {"data": {"body": MIRA, "from": "web"}}]),
    "inclusive ends in tokens": ("jsonl", [{"tokens": WORDS, "ner": [[0, 0, "PER"]]}]),
    "blank lines in place of ids": ("csv", "word,tag\nAnn,B-PER\n\nran,O\n"),
    "an unknown unit": ("jsonl", [{"text": "🎉李明在杭州工作了。", "label": [[2, 4, "PER"], [5, 7, "LOC"]]}]),
    "inclusive ends": ("jsonl", [{"text": "在沪工作", "label": [[1, 1, "LOC"]]}]),
    "a wrong mention": ("jsonl", [{"text": MIRA, "spans": [SPANS[0] | {"text": "Mia"}]}]),
    "other tokens": ("jsonl", [{"text": MIRA, "tokens": ["mira"], "spans": SPANS}]),
}


@pytest.mark.parametrize("name", ADVISED)
def test_advice_works_when_it_is_followed(name, capsys):
    format, content = ADVISED[name]
    command, keywords = ["convert", save("a", content), "--format", format], {}
    for _ in range(5):
        capsys.readouterr()
        if main(command) == 0:
            break
        message = capsys.readouterr().err.splitlines()[-1]
        advice = re.findall(r"(--[a-z-]+(?: \S+)?) \((\w+)=(.+?)\)", message)
        assert advice, message
        for typed, keyword, value in advice if ") and --" in message else advice[-1:]:
            command += shlex.split(typed)
            keywords[keyword] = ast.literal_eval(value)
    assert keywords and main(command) == 0
    assert getattr(io, f"read_{format}")("a", **keywords)[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "张三在北京大学"), ("a.seg", "张三在北京大学"), ("a.jsonl", [{"text": "张三在北京大学"}])],
)
def test_unsegmented_text_is_pointed_out_in_every_format(name, content, capsys):
    assert main(["train", save("d.conll", "张三 B-PER\n在 O\n北京 B-LOC\n\n" * 3), "-o", "m"]) == 0
    assert main(["tag", "m", save(name, content)]) == 0
    assert "no spaces between them" in capsys.readouterr().err


def readings(seed, with_words):
    """Two states that a tiny column and a huge one tell apart only together."""
    rng, lines = random.Random(seed), ["seq_id,word,x,y,label" if with_words else "seq_id,x,y,label"]
    for n in range(600):
        x, y, word = (
            rng.gauss(0, 1),
            rng.gauss(0, 1),
            rng.choice(["up", "same", "same"]) if with_words else "",
        )
        label = "high" if x > y or word == "up" else "low"
        cells = [n // 20, *[word] * with_words, x * 1e-4, "" if n % 100 == 0 else 1e6 + y * 1e3, label]
        lines.append(",".join(map(str, cells)))
    return save(f"{seed}.csv", "\n".join(lines))


@pytest.mark.parametrize("with_words", [False, True])
def test_numbers_are_real_valued_features(with_words, capsys):
    train, test = readings(0, with_words), readings(1, with_words)
    assert main(["train", train, "-o", "m"]) == main(["eval", "m", test, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["token_accuracy"] > 0.95
    assert Path("m").stat().st_size < 50_000
    X, _ = io.read_csv(test)
    expected = CRF().fit(*io.read_csv(train)).predict(X).tolist()
    assert main(["tag", "m", test, "-o", "out.csv"]) == 0
    assert io.read_csv("out.csv", label_column="predicted")[1] == expected
    with pytest.raises(ValueError, match=r"sequence 0, position 1 is \['a'\].*a number"):
        load("m").predict([[X[0][0], ["a"]]])


def with_columns(path, order, names=None):
    rows = [line.split(",") for line in Path(path).read_text(encoding="utf-8").split("\n")]
    places = [rows[0].index(name) for name in order.split(",")]
    lines = [",".join(row[place] for place in places) for row in rows]
    return save("other.csv", "\n".join([names or lines[0], *lines[1:]]))


@pytest.mark.parametrize(
    ("with_words", "options"),
    [(False, []), (True, []), (False, ["--model", "hmm"]), (False, ["--feature-columns", "y,x"])],
)
def test_a_model_finds_its_columns_by_name(with_words, options, capsys):
    def output(*command):
        capsys.readouterr()
        assert main(command) == 0
        return capsys.readouterr().out

    def predictions(path):
        return [line.split("\t")[-1] for line in output("tag", "m", path).splitlines()]

    data, word = readings(0, with_words), ",word" * with_words
    output("train", data, "-o", "m", *options)
    other = with_columns(data, f"label,y,seq_id,x{word}")
    assert output("eval", "m", other, "--json") == output("eval", "m", data, "--json")
    assert predictions(with_columns(data, f"seq_id,y,x{word}")) == predictions(data)
    renamed = with_columns(data, f"seq_id,y,x{word}", f"seq_id,b,a{word}")
    assert main(["tag", "m", renamed]) == 1
    assert "trained on the columns" in capsys.readouterr().err
    chosen = "b,a" if "y,x" in options else "a,b"
    assert output("tag", "m", renamed, "--feature-columns", chosen).split()[-1] == predictions(data)[-2]


def test_a_model_knows_its_header_in_a_file_with_no_labels(capsys):
    a, b = "a\tN\tx\tB-X\n", "b\tV\ty\tO\n"
    save("a.tsv", "word\tpos\tchunk\tlabel\n" + f"{a}{b}\n{b}{a}\n" * 4)
    assert main(["train", "a.tsv", "-o", "m"]) == 0
    assert main(["tag", "m", save("b.tsv", "chunk\tword\tpos\ny\tb\tV\nx\ta\tN\n")]) == 0
    assert capsys.readouterr().out == "chunk\tword\tpos\tpredicted\ny\tb\tV\tO\nx\ta\tN\tB-X\n\n"


def test_json_values_may_follow_one_another():
    records = [{"text": MIRA, "spans": SPANS}, {"text": "Mira", "spans": SPANS[:1]}]
    for between, indent in [("\n", 2), ("", 2), (" ", None)]:
        text = between.join(json.dumps(record, indent=indent) for record in records)
        assert mentions(io.read_jsonl(save("a.json", text))) == [*BOTH, BOTH[0]]
    with pytest.raises(ValueError, match="line 5: the offsets 0 to 9 are outside"):
        io.read_jsonl(
            save("a.json", '{\n"text": "a",\n"label": []\n}\n{\n"text": "b", "label": [[0, 9, "X"]]}')
        )
