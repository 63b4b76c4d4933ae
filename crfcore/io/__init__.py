"""Corpus files. Each reader returns ``(X, y)`` as plain lists and raises ``ValueError`` on a bad file.

A path that ends in ``.gz`` is gzipped, and ``"-"`` is standard input or output.
"""

from crfcore.io.crfsuite_writer import write_crfsuite
from crfcore.io.dictionaries import read_clusters, read_dictionary
from crfcore.io.json_writer import write_jsonl
from crfcore.io.readers import (
    read_brat,
    read_conll,
    read_conllu,
    read_crfsuite,
    read_csv,
    read_jsonl,
    read_segmented,
    read_tagged,
)
from crfcore.io.vectors import read_vectors
from crfcore.io.writers import write_conll, write_conllu, write_csv, write_segmented, write_tagged

__all__ = [
    "read_brat",
    "read_clusters",
    "read_conll",
    "read_conllu",
    "read_crfsuite",
    "read_csv",
    "read_dictionary",
    "read_jsonl",
    "read_segmented",
    "read_tagged",
    "read_vectors",
    "write_conll",
    "write_conllu",
    "write_crfsuite",
    "write_csv",
    "write_jsonl",
    "write_segmented",
    "write_tagged",
]
