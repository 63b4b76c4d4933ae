"""The limits of docs/limits.md, and a model in long service: threads, forks and many calls."""

import gc
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from reference import toy

from crfcore import CRF, Template
from crfcore._kernels import float64 as kernels
from crfcore.features.rows import SparseRows
from crfcore.features.sparse import number_rows
from crfcore.models import limits
from crfcore.models.base import Model
from crfcore.models.crf.layout import Frequencies

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap and /proc")

# The process may grow by 600 MB beyond its imports, and each of the refusals below would take gigabytes.
CAPPED = """
import resource, sys
import numpy as np
from scipy import sparse
from crfcore import CRF, HMM, Template, lattice, load

def pages(field):
    with open("/proc/self/statm") as file:
        return int(file.read().split()[field]) * resource.getpagesize()

resource.setrlimit(resource.RLIMIT_AS, (pages(0) + 600 * 2**20, resource.getrlimit(resource.RLIMIT_AS)[1]))

def words(n, distinct=None):
    return [f"w{i % (distinct or n)}" for i in range(n)]

def fit(tokens, n_labels, template="U:%x[0,0]\\nB", length=None, **params):
    labels, length = words(len(tokens), n_labels), length or len(tokens)
    X, y = ([row[i : i + length] for i in range(0, len(row), length)] for row in (tokens, labels))
    return CRF(template=Template(template), max_iterations=1, n_jobs=1, **params).fit(X, y)

def shuffled(n, distinct):
    return np.random.default_rng(0).permutation(words(n, distinct)).tolist()

def nested(depth):
    return {"k": nested(depth - 1) if depth else 1}
"""

REFUSALS = {
    "fit(words(100_000), 100_000)": "100000 different labels; the limit is 4096",
    "CRF().fit([[nested(101)]], ['a'])": "nested more than 100 deep",
    "d = {}; d['d'] = d; CRF().fit([[{}, d]], ['ab'])": "sequence 0, position 1: feature 'd'",
    "fit(words(300_000, 5), 4096)": "sequence 0 has 300000 tokens, and with 4096 labels the limit is 262144",
    "fit(words(300_000, 5), 4096, algorithm='ap')": "the limit is 262144",
    "HMM(1024).fit([[0, 1] * 2**20])": "the limit is 1048576",
    "fit(words(600), 600).predict([['w1'], ['w1'] * 2**21])": "sequence 1 has 2097152 tokens",
    "fit(words(600), 600).predict_single(['w1'] * 2**21)": "sequence 0 has 2097152 tokens",
    "fit(words(200_000), 4000, length=20, all_possible_states=True)": "800000000 weights",
    "fit(words(8000), 300, 'B:%x[0,0]', 20, all_possible_transitions=True)": "the limit is 536870912",
    "fit(words(3000), 300, 'B:%x[0,0]')": "edge features, and with 300 labels the limit is 1491",
    "fit(words(300), 300, 'B0:%x[0,0]\\nB1:%x[1,0]', 20).predict([shuffled(3000, 300)])": "the limit is 1491",
    "fit(words(9), 3).predict_nbest([words(9)], 100_001)": "n must be an integer from 1 to 100000",
    "fit(words(9), 3).predict_nbest([words(20)] * 200, 100_000)": "the limit is 268435456",
    "lattice.nbest(np.zeros((10_000, 2)), np.zeros((2, 2)), 100_000)": "the limit is 268435456",
    "CRF().fit([[{'v': np.ones(2**20)}] + [{}] * 5000], [words(5001, 2)])": "the limit is 4294967296",
    "CRF().fit([sparse.csr_array((1, 2**32))], ['a'])": "4294967296 columns; the limit is 16777216",
    "CRF(num_memories=10**9).fit([[{}]], ['a'])": "from 1 to 1000",
    "Template.default(10**9)": "from 1 to 1000",
    "f = open('large', 'wb'); f.truncate(2**31); f.close(); load('large')": "large is not a model file",
}


def run(code, folder):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    loop = f"""
for statement in {list(REFUSALS)!r}:
    try:
        exec(statement)
        print("accepted")
    except (ValueError, MemoryError) as error:
        print(f"{{type(error).__name__}}: {{error}}")
"""
    return dict(zip(REFUSALS, run(CAPPED + loop, tmp_path_factory.mktemp("cap")).splitlines(), strict=True))


@needs_linux
@pytest.mark.parametrize("statement", REFUSALS)
def test_past_a_limit_is_refused_within_a_memory_cap(refusals, statement):
    assert refusals[statement].startswith("ValueError")
    assert REFUSALS[statement] in refusals[statement]


@needs_linux
def test_large_jobs_within_the_limits_fit_the_cap(tmp_path):
    code = """
print(CRF().fit([[nested(100), {}]], ["ab"]).num_attributes_)
print(fit(words(200_000, 6), 3).score([words(1_000_000, 6)], [words(1_000_000, 3)]))
"""
    assert run(CAPPED + code, tmp_path).split() == ["1", "1.0"]


@needs_linux
def test_cost_follows_the_data(tmp_path):
    code = """
x = sparse.csr_array(([1.0, 2.0], ([0, 1], [5, 2**24 - 1])), shape=(2, 2**24))
crf = CRF(n_jobs=1).fit([x], [["a", "b"]])
print(len(crf.attributes_), crf.predict_single(x))
"""
    assert run(CAPPED + code, tmp_path).split(maxsplit=1) == ["2", "['a', 'b']\n"]


def test_the_limit_on_edge_features_is_for_each_sequence(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEP_SCORES", 50 * 2**2)
    X = [["a", "b"], ["c", "d"], [f"w{i}" for i in range(50)]]
    y = [["p", "q"], ["p", "q"], ["p", "q"] * 25]
    crf = CRF(template=Template("U:%x[0,0]\nB:%x[0,0]"), max_iterations=3).fit(X, y)
    assert crf.predict(X).tolist() == y
    with pytest.raises(ValueError, match="the limit is 50"):
        crf.predict([X[0] + X[1] + X[2]])


def test_the_memory_of_edge_features_does_not_grow_with_the_corpus():
    def peak(n):
        X, y = [[f"w{t}" for t in range(20)]] * n, (np.arange(20 * n).reshape(n, 20) % 100).tolist()
        crf = CRF(template=Template("B:%x[0,0]"), all_possible_transitions=True, max_iterations=1, n_jobs=1)
        tracemalloc.start()
        try:
            crf.fit(X, y)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(80) < 1.2 * peak(20)


@needs_linux
def test_a_fork_after_fit_and_many_predictions(tmp_path):
    code = """
import os
resource.setrlimit(resource.RLIMIT_AS, (resource.getrlimit(resource.RLIMIT_AS)[1],) * 2)
X, y = [words(20)] * 500, [words(20, 3)] * 500
crf = CRF(n_jobs=2, max_iterations=3).fit(X, y)
assert crf.score(X, y) == 1
if not os.fork():
    import signal
    signal.alarm(60)
    again = CRF(n_jobs=2, max_iterations=3).fit(X, y)
    os._exit(crf.score(X, y) != 1 or again.state_features_ != crf.state_features_)
print(os.wait()[1])

items = [{"w": word, "v": np.ones(3), "x": 0.5} for word in words(20)]
dicts = CRF(edge_features=["w"], max_iterations=5).fit([items], y[:1])
sizes = []
for n in (500, 5000):
    for i in range(n):
        assert crf.predict_single([*X[0], f"new{i}"])[:20] == y[0]
        assert dicts.predict_nbest([[*items, {"w": f"new{i}"}]], 2)[0][0][0][:20] == y[0]
    sizes.append(pages(1))
print(sizes[1] - sizes[0])
"""
    status, growth = map(int, run(CAPPED + code, tmp_path).split())
    assert status == 0
    assert growth < 300_000  # 30 bytes a call


def test_predictions_and_errors_keep_no_objects():
    X, y, _, edges = toy("everything")
    crf, xseq = CRF(edge_features=edges).fit(X, y), max(X, key=len)

    def serve(n):
        for _ in range(n):
            crf.predict_marginals([xseq], allowed=[[{"a", "b"}] * len(xseq)])
            with pytest.raises(ValueError, match="nan"):
                crf.predict_single([*xseq, {"x": {"y": np.nan}}])
        gc.collect()
        # CPython's method cache keeps up to 4096 of the name strings that NumPy makes.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = serve(50)
        assert serve(300) - before < 300 * 24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("by_template", [False, True])
def test_many_threads_on_one_model(by_template, monkeypatch):
    monkeypatch.setattr(Model, "chunk_tokens", 30)
    X, y, _, edges = toy("everything", 60)
    params = {"edge_features": edges}
    if by_template:
        X = [[item["w"] for item in xseq] for xseq in X]
        params = {"template": Template("U:%x[0,0]\nU:%x[1,0]\nB:%x[0,0]")}
    shared, alone = (CRF(n_jobs=2, max_iterations=5, **params).fit(X, y) for _ in range(2))
    start = Barrier(8)

    def answers(crf, i):
        return crf.predict(X[i:]).tolist(), crf.predict_marginals(X[i:]).tolist(), crf.predict_nbest(X[i:], 2)

    def work(i):
        start.wait()  # so that they also race to build the model's tables
        return [answers(shared, i) for _ in range(3)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[answers(alone, i)] * 3 for i in range(8)]


@needs_linux
def test_entries_past_two_to_the_31():
    """The 8 GB of ids before these rows are never touched, so they take no memory."""
    ids, start = np.zeros(2**31 + 3, np.int32), 2**31 - 2
    ids[start:] = [0, 1, 2, 0, 1]
    rows = SparseRows(start + np.array([0, 2, 3, 5]), ids, None)
    table = kernels.WeightTable(
        np.arange(4), np.array([0, 1, 0], np.int32), np.array([1.0, 2, 4]), kernels.padded(2)
    )
    assert table.score(*rows)[:, :2].tolist() == [[1, 2], [4, 0], [1, 2]]
    assert number_rows(*rows).tolist() == [0, 1, 0]
    counts = Frequencies.of(rows, 3, np.array([0, 1, 0], np.int32), 2, None)
    assert (counts.keys.tolist(), counts.frequencies.tolist()) == ([0, 2, 5], [2, 2, 1])
    assert [part.tolist() for part in rows.slice(1, 3)[:2]] == [[0, 1, 3], [2, 0, 1]]
