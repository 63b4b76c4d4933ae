"""Corpus files. Each reader returns ``(X, y)`` as plain lists and raises ``ValueError`` on a bad file.

A path that ends in ``.gz`` is gzipped, and ``"-"`` is standard input or output.

`**dialect` takes the parts of a dialect, such as `encoding` and `label_column`; the others are proposed from
the file. A writer changes its file only when all is written, and refuses what its format cannot hold.
"""

from typing import TYPE_CHECKING

from crfcore._lazy import lazy_names

if TYPE_CHECKING:
    from crfcore.io.crfsuite_writer import write_crfsuite as write_crfsuite
    from crfcore.io.dictionaries import read_clusters as read_clusters
    from crfcore.io.dictionaries import read_dictionary as read_dictionary
    from crfcore.io.json_writer import write_jsonl as write_jsonl
    from crfcore.io.readers import read_brat as read_brat
    from crfcore.io.readers import read_conll as read_conll
    from crfcore.io.readers import read_conllu as read_conllu
    from crfcore.io.readers import read_crfsuite as read_crfsuite
    from crfcore.io.readers import read_csv as read_csv
    from crfcore.io.readers import read_jsonl as read_jsonl
    from crfcore.io.readers import read_segmented as read_segmented
    from crfcore.io.readers import read_tagged as read_tagged
    from crfcore.io.vectors import read_vectors as read_vectors
    from crfcore.io.writers import write_conll as write_conll
    from crfcore.io.writers import write_conllu as write_conllu
    from crfcore.io.writers import write_csv as write_csv
    from crfcore.io.writers import write_segmented as write_segmented
    from crfcore.io.writers import write_tagged as write_tagged

# Opening a model needs none of these.
_HOMES = {
    "write_crfsuite": "crfsuite_writer",
    "read_clusters": "dictionaries",
    "read_dictionary": "dictionaries",
    "write_jsonl": "json_writer",
    "read_brat": "readers",
    "read_conll": "readers",
    "read_conllu": "readers",
    "read_crfsuite": "readers",
    "read_csv": "readers",
    "read_jsonl": "readers",
    "read_segmented": "readers",
    "read_tagged": "readers",
    "read_vectors": "vectors",
    "write_conll": "writers",
    "write_conllu": "writers",
    "write_csv": "writers",
    "write_segmented": "writers",
    "write_tagged": "writers",
}
__all__ = sorted(_HOMES)
__getattr__ = lazy_names(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
