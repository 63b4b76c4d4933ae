"""Small models of each kind, kept in tests/data/ as each format version wrote them.

Run this file to add the folder of a new version. An existing folder is never written again.
"""

import json
from pathlib import Path

from crfcore import CRF, HMM, Template

DATA = Path(__file__).parent / "data"
NAMES = ["crf-dicts", "crf-template", "crf-characters", "hmm", "bilstm"]

WORDS = [text.split() for text in ("Ann Lee lives in Oslo", "Bo left New York", "in 1990 Ann met Bo")]
TAGS = [text.split() for text in ("B-PER I-PER O O B-LOC", "B-PER O B-LOC I-LOC", "O O B-PER O B-PER")]
NEW_WORDS = [text.split() for text in ("Bo Lee met Åsa in New Oslo", "2001")]


def dicts(words):
    return [{"w": w, "case": {"title": w.istitle()}, "v": [len(w) / 4, t / 4]} for t, w in enumerate(words)]


def rows(words):
    return [[word, "N" if word.istitle() else "X"] for word in words]


def fitted():
    """Each name's estimator, and new sequences for it."""
    from crfcore import BiLSTMCRF

    template = Template(
        "U0:%x[0,0]\nU1:%lower[-1,0]/%shape[0,0]\nU2:%prefix1[1,0]%suffix2[0,0]\nB3:%x[0,1]\nB"
    )
    bilstm = BiLSTMCRF(embedding_size=4, hidden_size=3, max_epochs=20, early_stopping=False, scheme="BIO")
    return [
        (CRF(c2=0.1).fit(map(dicts, WORDS), TAGS), [*map(dicts, NEW_WORDS)]),
        (CRF(c2=0.1, template=template, scheme="BIO").fit(map(rows, WORDS), TAGS), [*map(rows, NEW_WORDS)]),
        (
            CRF(c2=0.1, scheme="BMES").fit(["张三在北京", "北京人有3个"], ["BESBE", "BMESSS"]),
            ["三个人在南京"],
        ),
        (HMM(scheme="BIO").fit(WORDS, TAGS), NEW_WORDS),
        (bilstm.fit(WORDS, TAGS), NEW_WORDS),
    ]


if __name__ == "__main__":
    from crfcore.io.model_file import VERSION

    models, folder = fitted(), DATA / f"version-{VERSION}"
    folder.mkdir()
    for name, (model, X) in zip(NAMES, models, strict=True):
        model.save(folder / f"{name}.model")
        marginals = [matrix.round(12).tolist() for matrix in model.predict_proba(X)]
        expected = {
            "X": X,
            "classes": model.classes_,
            "labels": model.predict(X).tolist(),
            "marginals": marginals,
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
