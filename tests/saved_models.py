"""Small models of each kind, kept in tests/data/ as each format version wrote them.

Run this file to add the folder of a new version. An existing folder is never written again.
"""

import json
from pathlib import Path

from crfcore import CRF, HMM, Template

DATA = Path(__file__).parent / "data"
TEXT = "Bo Lee doesn't live in Ｎｅｗ Oslo. 三个人在南京"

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
    knowing = CRF(
        lexicon={"Ann Lee": "person", "Oslo": "city", "Åsa": "person"},
        clusters={"Ann": "010", "Bo": "011", "in": "1"},
        vectors={"ann": [1, 0], "bo": [0.9, 0.2], "oslo": [0, 1], "in": [-1, -1]},
        phrases={"live in": "VERB"},
    )
    characters = ["张三在北京", "北京人有3个"], ["BESBE", "BMESSS"]
    numbers = [[[0.1, 1.0], [0.3, 1.4], [2.2, 0.2], [2.0, -0.3], [0.2, 0.7], [2.5, 0.1]]], ["aabbab"]
    return {
        "crf-dicts": (CRF(c2=0.1).fit(map(dicts, WORDS), TAGS), [*map(dicts, NEW_WORDS)]),
        "crf-template": (
            CRF(c2=0.1, template=template, scheme="BIO").fit(map(rows, WORDS), TAGS),
            [*map(rows, NEW_WORDS)],
        ),
        "crf-characters": (CRF().fit(*characters), ["三个人在南京"]),
        "crf-knowledge": (knowing.fit(WORDS, TAGS).add_entries({"New Oslo": "LOC"}), NEW_WORDS),
        "hmm": (HMM(scheme="BIO").fit(WORDS, TAGS), NEW_WORDS),
        "hmm-gaussian": (HMM(covariance_type="full").fit(*numbers), [[[1.1, 0.6], [1.3, 0.5]]]),
        "bilstm": (bilstm.fit(WORDS, TAGS), NEW_WORDS),
    }


if __name__ == "__main__":
    from crfcore.io.model_file import VERSION

    models, folder = fitted(), DATA / f"version-{VERSION}"
    folder.mkdir()
    for name, (model, X) in models.items():
        model.save(folder / f"{name}.model")
        expected = {
            "X": X,
            "classes": model.classes_,
            "labels": model.predict(X).tolist(),
            "marginals": [matrix.round(12).tolist() for matrix in model.predict_proba(X)],
        }
        if isinstance(X[0][0], str):
            expected["entities"] = [entity[:4] for entity in model.tag(TEXT)]
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
