import gzip

import numpy as np
import pytest

from crfcore.io import read_vectors

GLOVE = "the 0.5 -1 2e-1\n北京 1 2 3\n"


def read(tmp_path, text, name="vectors.txt", encoding="utf-8", **options):
    data = text.encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return read_vectors(tmp_path / name, encoding, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (GLOVE, {}),
        ("2 3\n" + GLOVE.replace("\n", " \n"), {}),
        ("\ufeff2 3\r\n" + GLOVE.replace("\n", "\r\n\r\n"), {}),
        (GLOVE.replace(" ", "\t").rstrip(), {}),
        (GLOVE.replace(" ", "  "), {}),
        (GLOVE + "the 9 9 9\n", {}),
        (GLOVE, {"name": "vectors.txt.gz"}),
        (GLOVE, {"encoding": "gb18030"}),
    ],
)
def test_each_way_of_saving_gives_the_same_vectors(tmp_path, text, options):
    tokens, matrix = read(tmp_path, text, **options)
    assert tokens == ["the", "北京"] and matrix.dtype == np.float32
    np.testing.assert_allclose(matrix, [[0.5, -1, 0.2], [1, 2, 3]])


def test_tokens_may_be_numbers_or_hold_spaces(tmp_path):
    tokens = ["1990", ". . .", "\u3000", "\u00a0", "at name@example.com", " "]
    found, matrix = read(tmp_path, "".join(f"{token} {i} 1\n" for i, token in enumerate(tokens)))
    assert found == tokens and matrix[:, 0].tolist() == list(range(6))


def test_keep_chooses_the_tokens(tmp_path):
    tokens, matrix = read(tmp_path, GLOVE, keep={"北京"}.__contains__)
    assert tokens == ["北京"] and matrix.tolist() == [[1, 2, 3]]
    assert read(tmp_path, GLOVE, keep=lambda token: False)[1].shape == (0, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no vectors"),
        ("0 300\n", "holds no vectors"),
        ("the\n", "line 1: expected a token and its numbers"),
        (GLOVE + "of 1 2\n", "line 3: expected a token and 3 numbers"),
        (GLOVE + "of 1 2 3 4\n", "line 3: expected a token and 3 numbers"),
        (GLOVE + "of 1 2,5 3\n", "line 3: the vector of 'of'"),
        (GLOVE + "of 1 nan 3\n", "line 3: the vector of 'of': expected 3 finite numbers"),
        (GLOVE + "of 1 1e99 3\n", "line 3: the vector of 'of': expected 3 finite numbers"),
        ("5 3\n" + GLOVE, "cut short: its first line promises 5 vectors, but it has 2"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"vectors.txt.*{message}"):
        read(tmp_path, text)


def test_the_binary_format_is_named(tmp_path):
    (tmp_path / "vectors.bin").write_bytes(b"1 2\nthe " + np.array([1, -0.3], "<f4").tobytes())
    with pytest.raises(ValueError, match="binary format"):
        read_vectors(tmp_path / "vectors.bin")
