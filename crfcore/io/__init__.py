"""Corpus files. Each reader returns ``(X, y)`` as plain lists and raises ``ValueError`` on a bad file.

A path that ends in ``.gz`` is gzipped, and ``"-"`` is standard input or output.
"""

from crfcore.io.conll import read_conll, write_conll
from crfcore.io.conllu import read_conllu, write_conllu
from crfcore.io.crfsuite_data import read_crfsuite, write_crfsuite
from crfcore.io.csv_table import read_csv, write_csv
from crfcore.io.jsonl import read_jsonl, write_jsonl
from crfcore.io.segmented import read_segmented, write_segmented
from crfcore.io.vectors import read_vectors

__all__ = [
    "read_conll",
    "read_conllu",
    "read_crfsuite",
    "read_csv",
    "read_jsonl",
    "read_segmented",
    "read_vectors",
    "write_conll",
    "write_conllu",
    "write_crfsuite",
    "write_csv",
    "write_jsonl",
    "write_segmented",
]
