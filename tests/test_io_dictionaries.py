import gzip

import pytest

from crfcore.io.dictionaries import read_clusters, read_dictionary


def written(tmp_path, text):
    path = tmp_path / "words.txt"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "北京 34 ns\n云计算 5\n凯特琳 nz\n台中",
            [("北京", 34, "ns"), ("云计算", 5, ""), ("凯特琳", 0, "nz"), ("台中", 0, "")],
        ),
        ("aspirin Chemical\nflu Disease\n", [("aspirin", 0, "Chemical"), ("flu", 0, "Disease")]),
        (
            "New York\t9\tLOC\nAda L\tFull name\nLos Angeles\n",
            [("New York", 9, "LOC"), ("Ada L", 0, "Full name"), ("Los Angeles", 0, "")],
        ),
        ("a\t\tX\nb\t3\t\nc\t\nd\t3rd\n", [("a", 0, "X"), ("b", 3, ""), ("c", 0, ""), ("d", 0, "3rd")]),
        (
            "New York\nParis\nRio de Janeiro\n",
            [("New York", 0, ""), ("Paris", 0, ""), ("Rio de Janeiro", 0, "")],
        ),
    ],
)
def test_forms_of_a_dictionary(tmp_path, text, rows):
    assert list(zip(*read_dictionary(written(tmp_path, text)), strict=True)) == rows
    untidy = "\ufeff\r\n" + text.replace("\n", "\r\n \r\n")
    assert list(zip(*read_dictionary(written(tmp_path, untidy)), strict=True)) == rows


def test_a_gzipped_dictionary(tmp_path):
    path = tmp_path / "words.txt.gz"
    path.write_bytes(gzip.compress("北京 34 ns\n".encode()))
    assert read_dictionary(path) == (["北京"], [34], ["ns"])


def test_forms_of_clusters(tmp_path):
    assert read_clusters(written(tmp_path, "010\tthe\t7\n\n11\ta b\t2")) == (
        ["the", "a b"],
        ["010", "11"],
        [7, 2],
    )
    assert read_clusters(written(tmp_path, "\ufeffthe\t17\r\n10\tx\r\n")) == (
        ["the", "10"],
        ["17", "x"],
        [0, 0],
    )


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_dictionary, "Paris LOC\n\nNew York LOC\n", "line 3: .* by tabs"),
        (read_dictionary, "a\t1\tX\nb\tmany\tX\n", "line 2: expected an entry"),
        (read_dictionary, "\n \n", "is empty"),
        (read_clusters, "01\ta\t1\n01\tb\n", "line 2: expected bits"),
        (read_clusters, "the 17\n", "line 1: expected word TAB cluster"),
    ],
)
def test_faults_name_the_line(tmp_path, read, text, message):
    with pytest.raises(ValueError, match=f"words.txt.*{message}"):
        read(written(tmp_path, text))
