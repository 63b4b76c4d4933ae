"""Dictionaries, clusters and vectors: what the sources say, and what the estimators make of it."""

import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import crfcore
from crfcore import CRF, Tagger, Template
from crfcore.features.inputs import Tokens
from crfcore.features.knowledge.cells import number_cells
from crfcore.features.knowledge.clusters import Clusters
from crfcore.features.knowledge.lexicon import Lexicon
from crfcore.features.knowledge.matching import LEVELS_PER_NAT
from crfcore.features.knowledge.profiles import Profiles
from crfcore.features.knowledge.source import Entities
from crfcore.features.knowledge.tables import Entries, WordClusters
from crfcore.features.strings import StringTable
from crfcore.io import read_conll
from crfcore.io.model_file import from_bytes, to_bytes
from crfcore.metrics import entity_f1_score, entity_recall_score
from crfcore.models.tokens import by_character
from crfcore.schemes import to_spans

RANDOM = np.random.default_rng(0)
WORDS = list(dict.fromkeys("".join(RANDOM.choice(list("abcdefghij"), 7)) for _ in range(6000)))
KINDS = {word: ("PER", "LOC", "", "")[number % 4] for number, word in enumerate(WORDS)}


def corpus(words):
    """Spelling and context say nothing of the labels, and no word comes twice."""
    words = RANDOM.permutation(words).tolist()
    X = [words[start : start + 6] for start in range(0, len(words), 6)]
    return X, [[f"B-{KINDS[word]}" if KINDS[word] else "O" for word in row] for row in X]


X, Y = corpus(WORDS[:900])
X_TEST, Y_TEST = corpus(WORDS[900:1200])
CENTRES = {kind: RANDOM.normal(size=24) for kind in ("PER", "LOC", "")}
GIVEN = {
    "lexicon": {word: kind.lower() for word, kind in KINDS.items() if kind},
    "clusters": {word: {"PER": "010", "LOC": "011", "": "1"}[kind] for word, kind in KINDS.items()},
    "vectors": {word: CENTRES[KINDS[word]] + RANDOM.normal(0, 0.3, 24) for word in WORDS[:1200]},
}
LINES = {
    "lexicon": lambda word, kind: f"{word} 3 {kind}\n",
    "clusters": lambda word, bits: f"{bits}\t{word}\t3\n",
    "vectors": lambda word, vector: f"{word} {' '.join(map(str, vector))}\n",
}


def write(tmp_path, name):
    path = tmp_path / f"{name}.txt"
    path.write_text("".join(itertools.starmap(LINES[name], GIVEN[name].items())))
    return path


def f1(model):
    return entity_f1_score(Y_TEST, model.predict(X_TEST))


def assert_same(one, other, X=X_TEST):
    np.testing.assert_array_equal(
        np.concatenate(one.predict_proba(X)), np.concatenate(other.predict_proba(X))
    )


def cells(source, sequence, column):
    columns = source.cells(Tokens(fold=True).read([[], sequence]), False)
    table = StringTable()
    return [table[n] for n in number_cells(columns, source.columns.index(column), table, True)]


def lexicon_of(texts, spaced=True):
    return Lexicon.of(Entries(texts, [0] * len(texts), ["T"] * len(texts)), spaced)


@pytest.mark.parametrize(
    ("entry", "tokens", "places"),
    [
        ("New York", "in NEW york city", ".BE."),
        ("St. Louis", "St . Louis", "BME"),
        ("St . Louis", "St. Louis", "BE"),
        ("a part", "apart", "."),
        ("apart", "a part", ".."),
        ("York", "Yorkshire", "."),
        ("ＩＢＭ", "ibm ＩＢＭ", "SS"),
        ("ΟΔΟΣ", "οδος", "S"),
        ("北京大学", "北京 大学 生", "BE."),
    ],
)
def test_entries_match_whole_words(entry, tokens, places):
    assert "".join(cell[:1] or "." for cell in cells(lexicon_of([entry]), tokens.split(), "type")) == places


def test_spaces_among_characters_are_passed_over():
    lexicon = lexicon_of(["A 股"], spaced=False)
    assert cells(lexicon, list(" a股 A 股 "), "type") == ["", "B-T", "E-T", "", "B-T", "M-T", "E-T", ""]


@pytest.mark.parametrize("seed", range(30))
def test_the_division_is_the_likeliest_of_all(seed):
    random = np.random.default_rng(seed)
    letters = list("a北𠀀")
    levels = {
        "".join(random.choice(letters, random.integers(1, 5))): int(random.integers(8, 60)) for _ in range(14)
    }
    counts = [round(math.exp(level / LEVELS_PER_NAT)) for level in levels.values()]
    lexicon = Lexicon.of(Entries(list(levels), counts, [""] * len(levels)), False)
    text = "".join(random.choice(letters, 9))

    def best(rest):
        options = [levels[entry] + best(rest[len(entry) :]) for entry in levels if rest.startswith(entry)]
        return max([*options, best(rest[1:]) - 1]) - lexicon.total if rest else 0

    starts, sizes, _, _ = lexicon.find(Tokens().read([list(text)]))
    score = sum(
        levels[text[start : start + size]] - lexicon.total for start, size in zip(starts, sizes, strict=True)
    )
    assert score - (len(text) - sizes.sum()) * (lexicon.total + 1) == best(text)

    matches = [(i, j) for i in range(9) for j in range(i, 9) if text[i : j + 1] in levels]
    reach = [
        "".join(
            str(max((j + 1 - i for i, j in matches if (i == t, i < t < j, j == t)[k]), default=0))
            for k in range(3)
        )
        for t in range(9)
    ]
    assert [cell[:3] for cell in cells(lexicon, list(text), "sizes")] == reach


def test_clusters_of_a_word_and_of_its_other_cases():
    clusters = Clusters.of(
        WordClusters(["Bill", "bill", "Ｏslo"], ["0101010111", "11", "011"], [10, 1000, 10])
    )
    tokens = ["Bill", "BILL", "oslo", "Oslo", "other"]
    assert cells(clusters, tokens, "cluster") == ["557", "7", "", "b", ""]  # in hexadecimal, after a 1
    assert cells(clusters, tokens, "coarse")[0] == "55"
    assert cells(clusters, tokens, "lower") == ["7", "7", "", "", ""]
    assert cells(clusters, tokens, "title") == ["557", "557", "b", "b", ""]
    assert cells(clusters, tokens, "ratio") == ["-4", "-4", "1", "1", ""]


def test_without_knowledge_the_problem_cannot_be_learned():
    assert f1(CRF().fit(X, Y)) < 0.5


@pytest.mark.parametrize("template", [None, Template("U0:%x[0,0]\nU1\nB1:%shape[0,0]\nB")])
@pytest.mark.parametrize("names", [["lexicon"], ["clusters"], ["vectors"], list(GIVEN)])
def test_knowledge_reaches_unseen_words_and_is_saved(tmp_path, names, template):
    paths = {name: write(tmp_path, name) for name in names}
    crf = CRF(template=template, **paths).fit(X, Y)
    assert f1(crf) > 0.95
    crf.save(tmp_path / "model")
    for path in paths.values():
        path.unlink()
    assert str(tmp_path).encode() not in (tmp_path / "model").read_bytes()
    for other in (
        crfcore.load(tmp_path / "model"),
        Tagger(tmp_path / "model"),
        pickle.loads(pickle.dumps(crf)),
    ):
        assert_same(crf, other)
    wide = ["".join(chr(ord(letter) + 0xFEE0) for letter in word) for word in X_TEST[0]]
    assert crf.predict([[], wide])[1] == crf.predict_single(X_TEST[0]) == Y_TEST[0]
    assert [entity.text for entity in crf.tag(" ".join(X_TEST[1]))] == [w for w in X_TEST[1] if KINDS[w]]
    assert len(crf.explain(X_TEST[0])) == 6


def test_mappings_sets_and_lists_of_dictionaries():
    sets = [{word for word in WORDS if KINDS[word] == kind} for kind in ("PER", "LOC")]
    assert f1(CRF(lexicon=sets).fit(X, Y)) > 0.95
    assert_same(CRF(**GIVEN, n_jobs=1).fit(X, Y), CRF(**GIVEN, n_jobs=3).fit(X, Y))


def test_knowledge_goes_beside_columns():
    def rows(X):
        return [[(word, "x") for word in row] for row in X]

    crf = CRF(template=Template.default(2), lexicon=GIVEN["lexicon"]).fit(rows(X), Y)
    assert entity_f1_score(Y_TEST, crf.predict(rows(X_TEST))) > 0.95


@pytest.fixture(scope="module")
def gsd(corpora):
    """Its training and development splits by character, and the names in each with their types."""
    splits = []
    for split in ("train", "dev"):
        X, y = by_character(
            *read_conll(
                corpora / f"uner_zh_gsdsimp/zh_gsdsimp-ud-{split}.iob2.gz", label_column=2, feature_columns=[]
            )
        )
        spans = [(row, span) for row, tags in zip(X, y, strict=True) for span in to_spans(tags)]
        splits.append((X, y, {"".join(row[span.start : span.end]): span.label for row, span in spans}))
    return splits


def test_a_dictionary_of_the_training_names_does_no_harm_and_new_names_help(gsd):
    (X, y, known), (X_dev, y_dev, names) = gsd
    crf = CRF(lexicon=known).fit(X, y)
    before = crf.predict(X_dev)
    assert entity_f1_score(y_dev, before) >= entity_f1_score(y_dev, CRF().fit(X, y).predict(X_dev))
    after = crf.add_entries({name: names[name] for name in names.keys() - known.keys()}).predict(X_dev)
    assert entity_recall_score(y_dev, after) > entity_recall_score(y_dev, before) + 0.2


def test_the_products_of_vectors_score_as_the_vectors_do(monkeypatch):
    reduced = CRF(vectors=GIVEN["vectors"]).fit(X, Y)
    monkeypatch.setattr("crfcore.estimators.crf.with_vector_products", lambda model: model)
    whole = CRF(vectors=GIVEN["vectors"]).fit(X, Y)
    assert reduced._model.knowledge.sources[0].table.shape[1] == 3 * len(reduced._model.states) < 24
    sequences = [*X_TEST, [], ["unknown"], X_TEST[0][:1]]
    probabilities = [np.concatenate(crf.predict_proba(sequences)) for crf in (reduced, whole)]
    np.testing.assert_allclose(*probabilities, atol=5e-3)


def spelt_with(letters, n_entries, seed):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list(letters), 3)) for _ in range(n_entries)]


LETTERS = {
    kind: [chr(0x4E00 + first + k) for k in range(300)]
    for kind, first in [("nr", 0), ("ns", 290), ("n", 580)]
}
LARGE_LEXICON = {entry: kind for kind in LETTERS for entry in spelt_with(LETTERS[kind], 2000, 0)}


def spelt_corpus(part):
    """The names are in no dictionary, and each part of the characters has its own."""
    tags = {"nr": ["B-PER", "I-PER", "I-PER"], "ns": ["B-LOC", "I-LOC", "I-LOC"], "n": ["O"] * 3}
    pairs = [(name, tags[kind]) for kind in LETTERS for name in spelt_with(LETTERS[kind][part], 150, 1)]
    return [f"在{name}。" for name, _ in pairs], [["O", *row, "O"] for _, row in pairs]


def test_profiles_are_the_shares_of_a_characters_uses():
    entries = Entries(
        [*LARGE_LEXICON, "一一"], [0] * (len(LARGE_LEXICON) + 1), [*LARGE_LEXICON.values(), "x"]
    )
    profiles = Profiles.of([Lexicon.of(entries, False)])
    for character in "一", LETTERS["ns"][0], LETTERS["n"][-1]:
        uses = [
            sum(e.count(character) for e, own in LARGE_LEXICON.items() if own == kind) for kind in LETTERS
        ]
        total = "".join(entries.texts).count(character)
        row = profiles.table[profiles.words.ids([character])[0]]
        assert sorted(row) == pytest.approx(sorted(np.sqrt(np.divide(uses, total + 3))), abs=1e-3)
    assert Profiles.of([lexicon_of(list(LARGE_LEXICON), spaced=False)]) is None


@pytest.mark.parametrize("params", [{}, {"c2": 0.1}])
def test_a_dictionary_tells_of_characters_that_training_never_saw(params, monkeypatch, tmp_path):
    (X, y), (X_new, y_new) = spelt_corpus(slice(10, 150)), spelt_corpus(slice(150, 290))
    crf = CRF(lexicon=LARGE_LEXICON, **params).fit(X, y)
    assert entity_f1_score(y_new, crf.predict(X_new)) > 0.9
    assert not crf._model.knowledge.width
    crf.save(tmp_path / "model")
    loaded = crfcore.load(tmp_path / "model")
    assert_same(crf, loaded, X_new)
    assert_same(crf, clone(loaded).fit(X, y), X_new)
    loaded.set_params(warm_start=True, c2=None).fit(X, y)  # a penalty would wipe out what X lacks
    assert entity_f1_score(y_new, loaded.predict(X_new)) > 0.9

    monkeypatch.setattr("crfcore.estimators.crf.with_vector_products", lambda model: model)
    CRF(lexicon=LARGE_LEXICON, **params).fit(X, y).save(tmp_path / "whole")
    whole = crfcore.load(tmp_path / "whole")
    assert whole._model.knowledge.width
    probabilities = [np.concatenate(model.predict_proba([*X_new, "", "a一"])) for model in (crf, whole)]
    np.testing.assert_allclose(*probabilities, atol=5e-3)


def test_entries_drawn_from_the_training_text_are_mostly_hidden_in_training():
    tokens = Tokens().read(X)

    def share_shown(entries, n_entities):
        starts = np.arange(n_entities)
        lexicon = lexicon_of(entries).for_training(tokens, Entities(starts, starts + 1, 0 * starts, ["PER"]))
        table = StringTable(b"S-T\0")
        shown = [number_cells(lexicon.cells(tokens, training), 0, table, False) for training in (False, True)]
        assert (shown[0] == 0).all() or not len(lexicon.trie)
        return (shown[1] == 0).mean()

    assert share_shown(WORDS[:900], 0) == share_shown(WORDS[:900], 900) == 0
    assert share_shown(WORDS, 0) == 1
    assert 0.5 < share_shown(WORDS, 900) < 0.6  # it has every entity, so they may have been merged into it


@pytest.mark.parametrize("spelt", [str, str.lower], ids=["entity types", "the dictionary's types"])
def test_added_entries_are_found_and_saved(tmp_path, spelt):
    new = {word: spelt(KINDS[word]) for row in X_TEST for word in row if KINDS[word]}
    crf = CRF(lexicon={word: kind for word, kind in GIVEN["lexicon"].items() if word not in new}).fit(X, Y)
    crf.save(tmp_path / "before")
    assert f1(crf) < 0.3
    assert crf.add_entries(new) is crf
    assert f1(crf) > 0.9
    crf.save(tmp_path / "after")
    assert_same(crf, Tagger(tmp_path / "after"))
    assert_same(crf, Tagger(tmp_path / "before").add_entries(new))
    assert f1(crf.set_params(warm_start=True, max_iterations=1).fit(X, Y)) > 0.9
    with pytest.raises(ValueError, match=r"'x' has the type 'ORG'.*LOC, PER"):
        crf.add_entries({"x": "ORG"})


def test_a_dictionarys_type_stands_for_the_entities_that_it_matched(tmp_path):
    lexicon = {word: kind.lower() or "noun" for word, kind in KINDS.items()}
    CRF(lexicon=lexicon).fit(X, Y).save(tmp_path / "model")
    knowledge = crfcore.load(tmp_path / "model").add_entries({"x": "per", "z": "noun"})._model.knowledge
    assert knowledge.sources[0].entity_types == {"per": "PER", "loc": "LOC"}
    assert (knowledge.added.trie.items()[0], knowledge.added.type_names) == (["x"], ["PER"])


def test_added_entries_need_no_lexicon_and_no_type():
    X = [list(text) for text in ("张三在北京", "李四去上海", "他在看书", "她去买菜")] * 3
    y = [["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]] * 2 + [["O"] * 4] * 2
    crf = CRF().fit(X, y * 3)
    assert ("乌鲁木齐", "LOC") not in [(entity.text, entity.label) for entity in crf.tag("他在乌鲁木齐看书")]
    assert [entity.text for entity in crf.add_entries(["乌鲁木齐"]).tag("他在乌鲁木齐看书")] == ["乌鲁木齐"]


@pytest.mark.parametrize("name", GIVEN)
def test_warm_starts_clones_and_searches(tmp_path, name):
    crf = CRF(**{name: GIVEN[name]}, warm_start=True).fit(X[:100], Y[:100])
    crf.save(tmp_path / "model")
    assert f1(crf.fit(X[100:], Y[100:])) > 0.9
    loaded = crfcore.load(tmp_path / "model")
    assert f1(loaded.fit(X[100:], Y[100:])) > 0.9
    if name == "vectors":
        with pytest.raises(ValueError, match="set vectors to their file"):
            clone(loaded).fit(X, Y)
    else:
        assert f1(clone(loaded).fit(X, Y)) > 0.95
    with pytest.raises(ValueError, match=f"warm_start needs the {name}"):
        crf.set_params(**{name: dict(list(GIVEN[name].items())[1:])}).fit(X, Y)
    search = GridSearchCV(CRF(), {name: [None, GIVEN[name]]}, cv=2).fit(X, Y)
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"lexicon": ["Paris", "Rome"]}, FileNotFoundError, "as a set"),
        ({"lexicon": 3}, ValueError, "must be a path"),
        ({"lexicon": {"a", 3}}, ValueError, "expected a str"),
        ({"lexicon": {" "}}, ValueError, "1 to 1000 characters"),
        ({"clusters": {"other": 1}}, ValueError, "no cluster for any"),
        ({"clusters": ["a"]}, ValueError, "clusters must be"),
        ({"vectors": {WORDS[0]: [1, 2], "b": [1]}}, ValueError, "'b' is not a row of 2"),
        ({"vectors": {WORDS[0]: [math.nan]}}, ValueError, "finite"),
        ({"vectors": {"other": [1]}}, ValueError, "no vector for any"),
        ({"encoder_layer": 3}, ValueError, "needs an encoder"),
    ],
)
def test_bad_knowledge_is_refused(params, error, message):
    with pytest.raises(error, match=message):
        CRF(**params).fit(X, Y)


def test_feature_dicts_take_no_knowledge():
    with pytest.raises(ValueError, match="lexicon needs tokens"):
        CRF(lexicon={"a"}).fit([[{"w": "a"}]], [["O"]])
    with pytest.raises(ValueError, match="trained on tokens"):
        CRF().fit([[{"w": "a"}]], [["O"]]).add_entries({"a"})


def test_damaged_tables_are_refused(monkeypatch):
    crf = CRF(**GIVEN).fit(X[:20], Y[:20])
    saved = crf._saved(crf._model)
    values, arrays = saved.model.state()
    for name, array in arrays.items():
        if name.startswith("knowledge") and array.dtype.kind in "iu":
            for damaged in (array[:-1], np.full_like(array, np.iinfo(array.dtype).max)):
                monkeypatch.setattr(saved.model, "state", lambda n=name, d=damaged: (values, arrays | {n: d}))
                with pytest.raises(ValueError, match="damaged"):
                    from_bytes(to_bytes(saved))


def test_a_tagger_with_knowledge_imports_no_torch(tmp_path):
    CRF(**GIVEN).fit(X[:20], Y[:20]).save(tmp_path / "model")
    code = f"import crfcore, sys; crfcore.Tagger({str(tmp_path / 'model')!r}).tag('a b')\n"
    subprocess.run(
        [sys.executable, "-c", code + "assert not {'torch', 'scipy'} & set(sys.modules)"], check=True
    )


@pytest.mark.parametrize("name", GIVEN)
def test_a_bilstm_reads_knowledge(tmp_path, name):
    pytest.importorskip("torch")
    small = {"embedding_size": 8, "hidden_size": 8, "dropout": 0.1, "learning_rate": 0.03, "max_epochs": 3}
    assert f1(crfcore.BiLSTMCRF(**{name: GIVEN[name]}, crf=False, **small).fit(X, Y)) > 0.85
    network = crfcore.BiLSTMCRF(**{name: GIVEN[name]}, **small | {"max_epochs": 1}).fit(X, Y)
    assert f1(network) > 0.9
    before = network.predict_proba([["unknown"]])[0][0, network.classes_.index("B-PER")]
    network.add_entries({"unknown": "PER"}).save(tmp_path / "model")
    assert network.predict_proba([["unknown"]])[0][0, network.classes_.index("B-PER")] > before
    assert_same(network, Tagger(tmp_path / "model"), [*X_TEST, ["unknown"]])


def test_a_cluster_trains_with_knowledge():
    distributed, bags = pytest.importorskip("distributed"), pytest.importorskip("dask.bag")
    from crfcore.distributed import fit

    with distributed.Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None):
        crf = fit(CRF(**GIVEN, c2=0.1), bags.from_sequence(list(zip(X, Y, strict=True)), npartitions=3))
    local = CRF(**GIVEN, c2=0.1).fit(X, Y)
    assert f1(crf) > 0.95
    assert crf.objective_ == pytest.approx(local.objective_, rel=0.01)
