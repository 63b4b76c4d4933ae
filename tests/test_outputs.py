"""Output reaches whoever waits for it, and never harms an input or an older file."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from io import StringIO
from pathlib import Path

import pytest

import crfcore
from crfcore import io
from crfcore.cli import main
from crfcore.compat.pycrfsuite import Trainer
from crfcore.io.atomic import replace_atomically

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell, /dev/fd and signals")
NER = "张 B-PER\n三 I-PER\n在 O\n北 B-LOC\n京 I-LOC\n\n李 B-PER\n四 I-PER\n来 O\n了 O\n\n"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(crfcore.__file__).parents[1])}
CONLLU = (
    "# sent_id = 1\n# text = Vámonos ya\n1-2\tVámonos\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tVamos\tir\tVERB\tv\tMood=Imp\t0\troot\t_\t_\n2\tnos\tyo\tPRON\tp\t_\t1\tobj\t_\t_\n"
    "3\tya\tya\tADV\tr\t_\t1\tadvmod\t_\tSpaceAfter=No\n3.1\tgap\t_\tX\t_\t_\t_\t_\t_\t_\n\n"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "d.conll").write_text(NER * 6, encoding="utf-8")
    assert main(["train", str(folder / "d.conll"), "-o", str(folder / "m")]) == 0
    return (folder / "m").read_bytes()


@pytest.fixture(autouse=True)
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m").write_bytes(model)
    save("d.conll", NER)
    save("b.txt", "李四来了\n")


def save(name, text):
    Path(name).write_bytes(text.encode())


def content(name):
    return Path(name).read_bytes().decode()


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def shell(script):
    script = f'crfcore() {{ "{sys.executable}" -m crfcore "$@"; }}; {script}'
    return subprocess.run(
        script, shell=True, capture_output=True, encoding="utf-8", env=ENVIRONMENT, timeout=60
    )


def run(command):
    assert main(command.split()) == 0


@posix
def test_a_named_descriptor_is_written_where_it_stands():
    os.symlink("/dev/stdout", "link")
    save("log", "earlier\n")
    shell("crfcore tag m b.txt -o /dev/stdout >> log")
    shell("{ echo a; crfcore tag m b.txt -o link; crfcore tag m b.txt -o /dev/fd/3 3>&1; echo z; } > new")
    assert content("log") == "earlier\n1\t0\t2\tPER\t李四\n"
    assert content("new") == "a\n" + "1\t0\t2\tPER\t李四\n" * 2 + "z\n"


@posix
@pytest.mark.parametrize(
    "script",
    [
        "train - -o d.conll < d.conll",
        "train /dev/stdin -o hard < d.conll",
        "train d.conll -o new --set model_filename=soft",
        "tag m b.txt >> b.txt",
        "tag m -o /dev/fd/3 < b.txt 3>> b.txt",
        "tag m b.txt >> m",
        "convert d.conll >> soft",
        "eval m d.conll >> d.conll",
        "eval m - --html d.conll < d.conll",
        "inspect m >> m",
        "compare d.conll d.conll >> d.conll",
        "convert d.conll 2>> d.conll",
    ],
)
def test_an_input_is_never_an_output(script):
    os.link("d.conll", "hard")
    os.symlink("d.conll", "soft")
    before = files()
    result = shell(f"crfcore {script}")
    assert result.returncode == 1 and ("also an input" in result.stderr or "2>>" in script)
    assert files() == before


@posix
@pytest.mark.parametrize(
    "script", ["tag m b.txt >&-", "tag m <&-", "--version >&-", "tag m b.txt -o /dev/fd/7"]
)
def test_a_closed_stream_gives_one_line(script):
    result = shell(f"crfcore {script}")
    assert result.returncode == 1 and result.stderr.endswith("is closed\n") and result.stderr.count("\n") == 1


@posix
def test_messages_do_not_stray_into_the_results():
    assert shell("crfcore convert d.conll 2>&-").stdout == NER


@pytest.mark.parametrize("old", [b"", b"an older and much longer model" * 1000], ids=["empty", "full"])
def test_the_holder_of_a_file_gets_the_bytes(old):
    trainer = Trainer(verbose=False)
    trainer.append([["a"], ["b"]], ["X", "Y"])
    for write in (trainer.train, crfcore.load("m").save, lambda path: io.write_conll(path, [["a"]], [["X"]])):
        write("expected")
        with open("held", "w+b") as file:
            file.write(old)
            file.seek(0)
            write(file.name)
            assert file.read() == Path("expected").read_bytes()


@posix
def test_a_file_that_the_parent_holds_gets_the_bytes():
    with tempfile.NamedTemporaryFile(dir=".") as file:
        for scheme in ("BIO", "IO")[: 1 + (sys.platform == "linux")]:
            command = [sys.executable, "-m", "crfcore", "convert", "d.conll", file.name, "--scheme", scheme]
            subprocess.run(command, env=ENVIRONMENT, check=True, capture_output=True)
            file.seek(0)
            assert file.read().decode() == (NER if scheme == "BIO" else NER.replace("B-", "I-"))


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_whole(monkeypatch, held, error):
    def fail(descriptor):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    before = files()
    with open("m" if held else "b.txt", "r+b"), pytest.raises(type(error)), replace_atomically("m") as file:
        file.write(b"new")
    assert files() == before


@posix
@pytest.mark.parametrize("when", ["stop()", "os.fsync = stop"])
@pytest.mark.parametrize("held", ["", "held = open('m', 'r+b')"])
def test_sigterm_leaves_the_old_file_and_no_draft(when, held):
    script = (
        f"import os, runpy, signal\n{held}\n"
        f"replace_atomically = runpy.run_path({io.atomic.__file__!r})['replace_atomically']\n"
        "def stop(*_): signal.raise_signal(signal.SIGTERM)\n"
        f"with replace_atomically('m') as file: file.write(b'new'); {when}"
    )
    before = files()
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert files() == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.conllu", CONLLU),
        ("a.conll", "-DOCSTART- -X- O\n\n# id = 7\n1 Ann B-X n\n# odd one\n2 Lee I-X m\n\n# the end\n"),
        ("a.tsv", "word\tlemma\ttag\tnote\nNew York\tny\tB-X\t?\n\n"),
        ("a.csv", "\ufeffMy data\r\ndoc_id;sent_id;Word;Tag;who\r\na;s7;Ann;B-X;me\r\na;s7;'=x;O;you\r\n"),
        ("a.jsonl", '{"id": 7, "words": ["Ann"], "ner_tags": ["B-X"], "meta": {"a": [1, "\\ud800"]}}\n'),
    ],
    ids=lambda value: ascii(value)[:10],
)
def test_convert_keeps_what_it_does_not_change(name, text):
    save(name, text)
    run(f"convert {name} b{name}")
    assert content(f"b{name}") == text
    if "B-X" in text:
        run(f"convert {name} b{name} --scheme IO")
        assert content(f"b{name}") == text.replace("B-X", "I-X")


def test_records_keep_their_keys():
    record = {"id": 7, "line": "x", "content": "李四来了", "meta": {"source": "web"}}
    save("a.jsonl", json.dumps(record))
    run("tag m a.jsonl -o b.jsonl")
    run("convert b.jsonl c.jsonl --to doccano")
    tagged, converted = json.loads(content("b.jsonl")), json.loads(content("c.jsonl"))
    assert tagged.items() > record.items() and tagged["entities"][0]["text"] == "李四"
    assert converted.items() > record.items() and converted["label"] == [[0, 2, "PER"]]


def test_tag_keeps_comments_and_columns(capsys):
    save("a.conll", "-DOCSTART- -X-\n\n# id = 7\n李 x\n四 y\n\n# the end\n")
    run("tag m a.conll -o b.conll")
    assert content("b.conll") == "-DOCSTART-\t-X-\tO\n\n# id = 7\n李\tx\tB-PER\n四\ty\tI-PER\n\n# the end\n"
    save("a.csv", "sent_id,word,who\n7,李,me\n7,四,you\n")
    run("tag m a.csv -o b.csv")
    assert content("b.csv") == "\ufeffsent_id,word,who,predicted\r\n7,李,me,B-PER\r\n7,四,you,I-PER\r\n"

    save("a.conllu", CONLLU * 5)
    save("blank.conllu", CONLLU.replace("VERB", "_").replace("PRON", "_").replace("ADV", "_"))
    run("train a.conllu -o pos")
    run("tag pos blank.conllu -o b.conllu")
    assert content("b.conllu") == CONLLU
    run("tag pos a.conllu -o c.conll")
    assert "# text = Vámonos ya\n1-2\tVámonos" in content("c.conll")
    run("eval c.conll")
    assert "15 tokens; token accuracy 1.0000" in capsys.readouterr().out


@pytest.mark.parametrize("to", ["entities", "jsonl", "highlight", "columns"])
def test_a_coprocess_gets_a_reply_to_each_line(to):
    command = [sys.executable, "-m", "crfcore", "tag", "m", "--to", to]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT) as process:
        for line in ["\n", " \n", "了\n"]:
            process.stdin.write(line.encode())
            process.stdin.flush()
            assert process.stdout.readline().endswith(b"\n")
        process.communicate()


def test_text_stays_text():
    tokens, tags = [["=cmd|x", "and", "+A1"]] * 5, [["B-a\tb", "O", "B-@c"]] * 5
    io.write_jsonl("a.jsonl", tokens, tags)
    save("a.txt", "=cmd|x and +A1\n")
    run("train a.jsonl -o n")
    run("tag n a.txt --tokens whitespace -o out")
    assert content("out") == "1\t0\t6\ta\\tb\t'=cmd|x\n1\t11\t14\t'@c\t'+A1\n"
    run("tag n a.txt --tokens whitespace -o out.conll")
    assert [line.count("\t") for line in content("out.conll").splitlines()] == [1, 1, 1, 0]


@pytest.mark.parametrize("option", ["", "--scheme none"])
def test_states_named_b_and_e_are_plain_labels(option):
    save("a.conll", "A B\nK E\nA B\nK E\nD E\nA B\nV B\nL B\n\n" * 3)
    save("a.txt", "AKAKDAVL\n")
    run(f"train a.conll -o n {option}")
    run("tag n a.txt -o out")
    assert content("out") == "A\tB\nK\tE\nA\tB\nK\tE\nD\tE\nA\tB\nV\tB\nL\tB\n\n"


def test_convert_keeps_the_layout_of_words_with_tags():
    text = "19980101-01-001-001/m  [苏州/ns  大学/n]nt  地{de5}/u\n\n你好/l  1/2/m\n"
    save("a.txt", text)
    run("convert a.txt b.txt")
    assert content("b.txt") == text
    save("a.txt", "[Ann|B-X Lee|I-X]np  Ann|O Ann|B-X\n")
    run("convert a.txt b.txt --scheme BIOES")
    assert content("b.txt") == "[Ann|B-X Lee|E-X]np  Ann|O Ann|S-X\n"


def test_convert_keeps_the_work_of_annotators(capsys):
    value = {"start": 0, "end": 3, "text": "Ann", "labels": ["PER"]}
    result = [{"id": "a1", "from_name": "ner", "to_name": "body", "type": "labels", "value": value}]
    work = [{"completed_by": 1, "result": result}, {"completed_by": 2, "lead_time": 3.5, "result": result}]
    tasks = [
        {"id": 1, "data": {"body": "Ann ran"}, "annotations": work},
        {"id": 2, "data": {"body": "Not yet"}, "annotations": []},
    ]
    save("a.json", json.dumps(tasks))
    for option in ("", "--to label-studio"):
        run(f"convert a.json b.json {option}")
        assert json.loads(content("b.json")) == tasks
    assert "left out" not in capsys.readouterr().err
    run("convert a.json b.jsonl")
    record = json.loads(content("b.jsonl"))
    assert record["tags"] == ["B-PER", "O"] and record["source_annotations"] == work

    spans = [{"id": n, "label": "X", "start_offset": 0, "end_offset": 3 + 4 * n} for n in range(2)]
    record = {"text": "Ann ran", "entities": spans, "relations": [{"from_id": 0, "to_id": 1, "type": "in"}]}
    save("c.jsonl", json.dumps(record))
    run("convert c.jsonl d.jsonl --to doccano")
    assert json.loads(content("d.jsonl")) == record


def test_blank_lines_that_divide_a_table_are_kept():
    text = "x,y,label\r\n0.5,1.5,a\r\n0.7,1.2,b\r\n\r\n0.1,0.2,a\r\n"
    save("a.csv", text)
    run("convert a.csv b.csv")
    assert content("b.csv") == "\ufeff" + text
    run("train a.csv -o numbers")
    run("tag numbers a.csv -o c.csv")
    assert list(map(len, io.read_csv("c.csv", label_column="predicted", feature_columns=["x", "y"])[1])) == [
        2,
        1,
    ]


def test_tag_keeps_the_entities_that_a_record_had():
    save("a.jsonl", json.dumps({"text": "李四来了", "entities": [[0, 1, "GOLD"]]}))
    run("tag m a.jsonl -o b.jsonl")
    run("tag m b.jsonl -o c.jsonl")
    record = json.loads(content("c.jsonl"))
    assert record["source_entities"] == [[0, 1, "GOLD"]] and record["entities"][0]["text"] == "李四"


def test_no_entity_of_an_nbest_list_crosses_a_line_break(capsys):
    save("a.jsonl", json.dumps({"text": "在北\n京"}))
    run("tag m a.jsonl --nbest 50")
    lists = json.loads(capsys.readouterr().out)["nbest"]
    assert {entity["text"] for each in lists for entity in each["entities"]} <= {"在", "北", "在北", "京"}


def test_a_model_of_attributes_refuses_text(capsys):
    save("a.crfsuite", "A\tx\nB\ty\n\n" * 3)
    run("train a.crfsuite -o items")
    for name in ("b.txt", "d.conll"):
        assert main(["tag", "items", name]) == 1
        assert "takes attributes, not text" in capsys.readouterr().err
    save("bare.txt", "A\n?\ty\n")
    run("tag items bare.txt")


def test_results_reach_an_output_that_takes_only_text():
    with contextlib.redirect_stdout(StringIO()) as output:
        run("eval m d.conll")
    assert "entity F1" in output.getvalue()
