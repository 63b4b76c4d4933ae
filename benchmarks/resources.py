"""Makes the dictionary, cluster and vector files of the accuracy benchmark from public packages (all MIT).

    pip install --no-deps --target packages jieba spacy-lookups-data
    micromamba create -p packages/vectors -c conda-forge --no-deps spacy-model-en_core_web_md
    python benchmarks/resources.py packages resources

It needs msgpack, and imports none of those packages. The vectors take 1.3 GB.
"""

import argparse
import gzip
import json
import math
import shutil
import struct
from pathlib import Path

import msgpack
import numpy as np

CORPUS_TOKENS = 3e9  # turns probabilities into counts; only their ratios matter


def find(packages, pattern):
    found = sorted(packages.rglob(pattern))
    if not found:
        raise SystemExit(f"{packages} holds no {pattern}: see the commands at the top of {__file__}")
    return found[0]


def read_table(packages, name):
    return json.loads(gzip.decompress(find(packages, f"en_lexeme_{name}.json.gz").read_bytes()))


def fits_on_a_line(word):
    return word.split() == [word] and "\0" not in word


def cluster_lines(clusters, log_probabilities):
    """spaCy holds a Brown cluster as an integer whose lowest bit is the path's first; 0 is none."""
    for word, cluster in clusters.items():
        if cluster and fits_on_a_line(word):
            bits = f"{cluster:b}"[::-1].ljust(4, "0")
            yield f"{bits}\t{word}\t{round(CORPUS_TOKENS * math.exp(log_probabilities[word]))}\n"


def spacy_key(word):
    """MurmurHash64A with the seed 1."""
    data, factor, mask = word.encode(), 0xC6A4A7935BD1E995, 2**64 - 1
    whole = len(data) // 8 * 8
    key = (1 ^ len(data) * factor) & mask
    for (block,) in struct.iter_unpack("<Q", data[:whole]):
        block = block * factor & mask
        block = (block ^ block >> 47) * factor & mask
        key = (key ^ block) * factor & mask
    if data[whole:]:
        key = (key ^ int.from_bytes(data[whole:], "little")) * factor & mask
    key = (key ^ key >> 47) * factor & mask
    return key ^ key >> 47


def vector_lines(folder, frequent):
    """spaCy's table is pruned: many words share a vector."""
    rows = msgpack.unpackb((folder / "key2row").read_bytes(), strict_map_key=False)
    texts = [" ".join(f"{x:.3g}" for x in vector) for vector in np.load(folder / "vectors").tolist()]
    words = dict.fromkeys([*frequent, *json.loads((folder / "strings.json").read_bytes())])
    for word in filter(fits_on_a_line, words):
        if (row := rows.get(spacy_key(word))) is not None:
            yield f"{word} {texts[row]}\n"


def write(path, lines):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("packages", type=Path, help="a folder that holds the packages")
    parser.add_argument("resources", type=Path, help="the folder to write to")
    arguments = parser.parse_args()
    packages, resources = arguments.packages, arguments.resources
    resources.mkdir(parents=True, exist_ok=True)

    shutil.copyfile(find(packages, "jieba/dict.txt"), resources / "zh.lexicon.txt")
    log_probabilities = read_table(packages, "prob")  # the most frequent words come first
    write(resources / "en.clusters.txt", cluster_lines(read_table(packages, "cluster"), log_probabilities))
    vocabulary = find(packages, "en_core_web_md-*/vocab")
    write(resources / "en.vectors.txt", vector_lines(vocabulary, log_probabilities))


if __name__ == "__main__":
    main()
