import gzip

import pytest

from crfcore.io import formats, read_conll, read_conllu, text, write_conll, write_conllu
from crfcore.io.corpus import Options

CLEAN = "张 B-PER\n三 I-PER\n来 O\n\n北 B-LOC\n京 I-LOC\n\n"
X = [["张", "三", "来"], ["北", "京"]]
Y = [["B-PER", "I-PER", "O"], ["B-LOC", "I-LOC"]]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.conll", encoding="utf-8"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return tmp_path / name

    return save


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(" ", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "joined boms": "\ufeff" + CLEAN.replace("北", "\ufeff北"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": "\n\n" + CLEAN.replace("\n\n", "\n\n\n\n"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "trailing tabs": CLEAN.replace(" ", "\t").replace("\n", "\t\n"),
    "aligned": CLEAN.replace(" ", "    "),
    "double tabs": CLEAN.replace(" ", "\t\t"),
    "padded cells": CLEAN.replace(" ", " \t "),
    "indented": "".join("  " + line for line in CLEAN.splitlines(True)),
    "tabs and spaces": CLEAN.replace(" ", "\t", 3),
    "one full-width space": CLEAN.replace("三 ", "三\u3000"),
    "full-width blank line": CLEAN.replace("\n\n", "\n\u3000\n"),
    "document marks": "-DOCSTART- -X- O O\n\n" + CLEAN.replace("\n北", "-DOCSTART- O\n北"),
    "comments": "# newdoc\n# text = 张三来\n#note\n" + CLEAN.replace("三 I", "# a typo here\n三 I"),
    "header": "token label\n" + CLEAN,
    "repeated header": "Word\tTag\n" + CLEAN.replace(" ", "\t").replace("北", "Word\tTag\n北"),
    "label first": "B-PER 张\nI-PER 三\nO 来\n\nB-LOC 北\nI-LOC 京\n",
    "row numbers": "1 张 B-PER x\n2 三 I-PER x\n3 来 O x\n\n1 北 B-LOC x\n2 京 I-LOC x\n",
    "quoted": "".join(
        '"' + line.replace(" ", '"\t"') + '"\n' if line else "\n" for line in CLEAN.split("\n")
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("block_bytes", [1, 7, 1 << 18])
def test_spellings_read_alike(saved, monkeypatch, spelling, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    assert read_conll(saved(SPELLINGS[spelling])) == (X, Y)


@pytest.mark.parametrize("block_bytes", [1, 5, 23, 100])
def test_streaming_keeps_sequences_and_their_lines(saved, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    options = Options(labelled=False, n_columns=1)
    parts = list(formats.scan(saved(CLEAN * 10), "conll", options)[1])
    assert len(parts) > 3
    assert [x for part in parts for x in part.X] == X * 10
    assert [n for part in parts for n in part.lines] == [7 * i + k for i in range(10) for k in (1, 5)]


def test_f1_crlf_and_the_label_colon(saved):
    path = saved("a DT\r\n; :\r\n\r\n: :\r\nb NN\r\n")
    assert read_conll(path) == ([["a", ";"], [":", "b"]], [["DT", ":"], [":", "NN"]])


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_f2_hash_is_a_token_beside_comments(saved, gap):
    path = saved(f"# text = # 1 #go\n#{gap}O\n1{gap}B-N\n#go{gap}O\n\n# text = #go #\n#go{gap}B-T\n#{gap}O\n")
    assert read_conll(path) == ([["#", "1", "#go"], ["#go", "#"]], [["O", "B-N", "O"], ["B-T", "O"]])


def test_f2_comment_with_as_many_fields_as_a_row(saved):
    path = saved("# text = Hi\n# # x O\nHi UH x B-X\n")
    assert read_conll(path) == ([[["#", "#", "x"], ["Hi", "UH", "x"]]], [["O", "B-X"]])
    assert read_conll(saved("# #\n5 CD\n\n# SYM\n")) == ([["#", "5"], ["#"]], [["#", "CD"], ["SYM"]])


@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize("space", [" ", "\u3000", "\xa0", "\u2028", "\x85"])
def test_f3_a_space_is_a_token(saved, gap, space):
    path = saved(f"{space}{gap}O\n张{gap}B-PER\n{space}{gap}I-PER\n三{gap}I-PER\n来{gap}O\n了{gap}O\n")
    assert read_conll(path)[0] == [[space, "张", space, "三", "来", "了"]]


def test_tokens_hold_spaces_between_tabs(saved):
    assert read_conll(saved("New York\tB-LOC\nis\tO\n"))[0] == [["New York", "is"]]


def test_a_token_named_like_a_header_stays(saved):
    assert read_conll(saved("word entity\nof other\nlaw entity\n"))[0] == [["word", "of", "law"]]


def test_choice_of_columns(saved):
    path = saved("EU NNP B-NP B-ORG\nsays VBZ B-VP O\n")
    with pytest.raises(ValueError, match=r"3rd column .* or the 4th .*--label-column 4 \(label_column=3\)"):
        read_conll(path)
    assert read_conll(path, label_column=2) == ([[["EU", "NNP"], ["says", "VBZ"]]], [["B-NP", "B-VP"]])
    assert read_conll(path, label_column=-1, feature_columns=[]) == ([["EU", "says"]], [["B-ORG", "O"]])
    assert read_conll(path, token_column=1, label_column=2)[0] == [["NNP", "VBZ"]]
    with pytest.raises(ValueError, match="no 5th column"):
        read_conll(path, label_column=4)
    with pytest.raises(ValueError, match="both features and labels"):
        read_conll(path, label_column=3, feature_columns=[3])


def test_plain_labels_are_the_last_of_up_to_three(saved):
    assert read_conll(saved("dogs dog N\nran run V\n")) == ([[["dogs", "dog"], ["ran", "run"]]], [["N", "V"]])
    with pytest.raises(ValueError, match="--label-column"):
        read_conll(saved("dogs dog N x\nran run V y\n"))


def test_a_type_in_two_spellings_is_pointed_out(saved):
    with pytest.warns(UserWarning, match="line 8: 'Per' and 'PER' count as two"):
        read_conll(saved(CLEAN + "李 B-Per\n"))


def test_numbered_labels(saved):
    assert read_conll(saved("a 1\nb 0\n"), label_names=["O", "B-X"])[1] == [["B-X", "O"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "去\n", "line 8: 1 column where most lines have 2"),
        (CLEAN + "去 v O\n", "line 8: 3 columns"),
        (CLEAN.replace(" ", "\t") + "New York\n", "line 8: 1 column"),
        (CLEAN.replace(" ", "\t") + "去\t\n", "line 8: 1 column"),
        ("a\tx\tO\nb\tx\tO\n\tx\tO\n", "line 3: the token is missing"),
        (CLEAN + " 去\n", "line 8: 1 column"),
        (CLEAN + "去 O\n#tag\n", "line 9: 1 column"),
        (CLEAN + "去 0\n", "line 8: the label '0' is not a tag"),
        ("My data\n" + CLEAN, "line 1: the label 'data' is not a tag"),
        ("张三来\n北京\n", "expected a token and a label"),
        ("".join(f"w{n} x\n" for n in range(12)), "single value.*--label-column"),
        ("".join(f"w{n % 3} v{n}\n" for n in range(12)), "as many values as there are tokens"),
        ("".join(f"T{n % 5} w{n % 50}\n" for n in range(200)), "50 values for 5 distinct tokens"),
        ("", "no labelled tokens"),
        ("# text = nothing\n\n", "no labelled tokens"),
        (b"a O\n" + CLEAN.encode("gb18030"), "line 2: this is not utf-8 text.*--encoding"),
        ("a O\n".encode("utf-16-le"), "line 1: a NUL.*--encoding"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_bad_files_are_named(saved, content, message):
    with pytest.raises(ValueError, match=f"data.conll.*{message}"):
        read_conll(saved(content))


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("name", ["out.conll", "out.conll.gz"])
def test_encodings_and_gzip(tmp_path, encoding, name):
    write_conll(tmp_path / name, X, Y, encoding=encoding)
    data = (tmp_path / name).read_bytes()
    assert (gzip.decompress(data) if name.endswith("gz") else data).decode(encoding) == SPELLINGS["tabs"]
    assert read_conll(tmp_path / name, encoding=encoding) == (X, Y)


def test_damaged_gzip_and_unknown_encoding(saved):
    with pytest.raises(ValueError, match=r"a\.gz: damaged"):
        read_conll(saved(gzip.compress(CLEAN.encode())[:-9], "a.gz"))
    with pytest.raises(ValueError, match="unknown text encoding 'hex'"):
        read_conll(saved(CLEAN), encoding="hex")


@pytest.mark.parametrize("token", ["a\tb", "a\nb", "", " a", "-DOCSTART-", {"w": "a"}, 3])
def test_a_refused_write_leaves_the_old_file(saved, token):
    path = saved(CLEAN)
    with pytest.raises(ValueError, match="sequence 1, position 1"):
        write_conll(path, [["a"], ["b", token]], [["O"], ["O", "O"]])
    assert read_conll(path) == (X, Y)


CONLLU = """\
# text = Vámonos a 3 000
1-2\tVámonos\t_\t_\t_\t_\t_\t_\t_\t_
1\tVamos\tir\tVERB\tv\t_\t0\troot\t_\t_
2\tnos\tyo\tPRON\tp\t_\t1\tobj\t_\t_
2.1\tgap\t_\tX\t_\t_\t_\t_\t_\t_
3\t3 000\t3 000\tNUM\tn\t_\t1\tobl\t_\t_

1\t#\t#\tSYM\ts\t_\t0\troot\t_\t_
"""


def test_conllu(saved):
    path = saved(CONLLU)
    words = [["Vamos", "nos", "3 000"], ["#"]]
    assert read_conllu(path) == (words, [["VERB", "PRON", "NUM"], ["SYM"]])
    assert read_conllu(path, label_column="XPOS") == (words, [["v", "p", "n"], ["s"]])
    assert read_conllu(path, feature_columns=["lemma"])[0][0][0] == ["Vamos", "ir"]
    assert read_conllu(saved(CONLLU.replace("\n\n", "\n")))[0] == words


def test_conllu_faults(saved):
    with pytest.raises(ValueError, match="line 4: 9 columns"):
        read_conllu(saved(CONLLU.replace("\tyo", "")))
    with pytest.raises(ValueError, match="line 5: expected word number 1, not '2'"):
        read_conllu(saved(CONLLU.replace("2\tnos", "\n2\tnos")))


def test_conllu_round_trip_with_features(tmp_path):
    rows, tags = [[["dogs", "dog"], ["_", "_"]]], [["NNS", "SYM"]]
    write_conllu(tmp_path / "a", rows, tags, label_column="xpos", feature_columns=["lemma"])
    assert read_conllu(tmp_path / "a", feature_columns=["lemma"]) == (rows, tags)
    with pytest.raises(ValueError, match="no place in CoNLL-U"):
        write_conllu(tmp_path / "a", rows, tags)


def test_label_names_that_look_like_numbers(saved):
    assert read_conll(saved("a 0\nb 1\n"), label_names=["1", "0"])[1] == [["1", "0"]]


@pytest.mark.parametrize(
    "keywords",
    [
        {"label_names": "O,B-X"},
        {"label_names": {0: "O", 1: "B-X"}},
        {"label_names": {"O", "B-X"}},
        {"feature_columns": "pos"},
    ],
)
def test_what_is_not_a_list_is_not_read_as_one(saved, keywords):
    with pytest.raises(ValueError, match=f"{next(iter(keywords))} must be a list"):
        read_conll(saved("a 0\nb 1\n"), **keywords)
