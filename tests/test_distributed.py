"""Training and tagging on a cluster of worker processes, against the same calls in one process."""

import contextlib
import gc
import os
import time
import uuid

import hard_fits
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from crfcore import CRF, HMM, Template
from crfcore.models.crf import quasi_newton

dask_distributed = pytest.importorskip("distributed")

import dask  # noqa: E402
import dask.bag as db  # noqa: E402

from crfcore import distributed  # noqa: E402

TIGHT = {"epsilon": 1e-7, "delta": 1e-10}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},  # its health routes
        "local_directory": str(tmp_path_factory.mktemp("dask")),
        "silence_logs": 50,
    }
    with (
        # By default the cluster gives up on a lost worker after 15 s, and a busy machine restarts it later.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1 day"}),
        # There, an idle worker may also steal a task and keep a copy of its shard, which spoils their count.
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        dask_distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, processes=True, **options
        ) as cluster,
        dask_distributed.Client(cluster) as client,
    ):
        yield client


def words(n, seed=0):
    """Tagged words. Later sequences bring new words and labels, so partitions number them differently."""
    rng = np.random.default_rng(seed)
    X, y = [], []
    for i in range(n):
        ids = rng.integers(0, 10 + 30 * i // n, rng.integers(1, 9))
        kinds = np.where(rng.random(len(ids)) < 0.1, 0, ids // 8)
        X.append([f"w{k}" for k in ids])
        y.append(["O" if k == 0 else f"B-{k}" for k in kinds])
    return X, y


def dicts(n, seed=0):
    X, y = words(n, seed)
    return [
        [{"word": w, "last": w[-1], "size": len(w) / 3, "first": not t} for t, w in enumerate(x)] for x in X
    ], y


def bag_of(X, y, npartitions=5):
    return db.from_sequence(list(zip(X, y, strict=True)), npartitions=npartitions)


def weights(crf):
    return {**crf.state_features_, **crf.transition_features_, **crf.edge_features_}


def assert_same_optimum(ours, local, X, tolerance=1e-3):
    assert ours.classes_ == local.classes_
    assert ours.training_log_.featgen_num_features == local.training_log_.featgen_num_features
    assert ours.training_log_.n_partial_tokens == local.training_log_.n_partial_tokens
    assert ours.objective_ == pytest.approx(local.objective_, rel=1e-8)
    a, b = weights(ours), weights(local)
    assert max(abs(a.get(key, 0) - b.get(key, 0)) for key in {*a, *b}) < tolerance
    np.testing.assert_allclose(*(np.concatenate(m.predict_proba(X)) for m in (ours, local)), atol=tolerance)


def check(X, y, npartitions=5, **options):
    crf = CRF(**TIGHT, **options)
    local = clone(crf).fit(X, y)
    assert distributed.fit(crf, bag_of(X, y, npartitions)) is crf
    assert_same_optimum(crf, local, X)
    return crf


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"c1": 0.2, "c2": 0.5, "all_possible_transitions": True},
        {"min_freq": 4, "all_possible_states": True, "scheme": "BIO"},
    ],
)
def test_the_optimum_is_that_of_local_training(client, options):
    check(*dicts(60), **options)


def test_float32_partitions_change_to_float64_near_the_optimum(client):
    X, y = dicts(1100)
    assert sum(map(len, X)) > 2 * 2200
    check(X, y, 2, c2=20)


def test_large_values_reach_the_optimum_at_the_default_tolerances(client):
    X, y = dicts(60)
    X = [[{**item, "offset": 1e5 * (t + 1)} for t, item in enumerate(x)] for x in X]
    crf = distributed.fit(CRF(), bag_of(X, y))
    assert crf.objective_ == pytest.approx(CRF(**TIGHT).fit(X, y).objective_, rel=1e-4)


@pytest.mark.parametrize(("case", "c1"), [("one_outlier", 0), ("timestamps", 0.5)])
def test_outliers_and_timestamps_are_whitened_as_in_local_training(client, case, c1):
    X, y, parameters = getattr(hard_fits, case)()
    crf = distributed.fit(CRF(c1=c1, **parameters), bag_of(X, y, 3))
    assert crf.objective_ == pytest.approx(clone(crf).fit(X, y).objective_, rel=1e-4)


def test_partitions_may_be_empty_unlabelled_or_lack_an_edge_feature(client):
    X, y = dicts(25)
    X[:5], y[:5] = [[]] * 5, [[]] * 5
    y[5:10] = [[None] * len(labels) for labels in y[5:10]]
    y[12][0], y[22][0] = {"B-1", "B-2"}, {"O", "B-9"}
    for x in X[20:]:
        x[-1].update({"edge": "yes", b"not text \xff": 1})
    assert check(X, y, edge_features=["edge"], c2=3).edge_features_


def test_words_or_characters_is_decided_by_the_whole_bag(client):
    X, y = words(25)
    X[:5] = [[word[-1] for word in x] for x in X[:5]]
    check(X, y, c2=10)
    X = [[word[-1] for word in x] for x in words(100)[0]]
    X[-1][0] = "1999"
    y = words(100)[1]
    crf = distributed.fit(
        CRF("lbfgs", max_iterations=2), bag_of([*X[:-1], *[[]] * 99, X[-1]], [*y[:-1], *[[]] * 99, y[-1]])
    )
    assert set(crf.attributes_) == set(CRF("lbfgs", max_iterations=2).fit(X, y).attributes_)
    assert len(crf.predict_single("123")) == 3


def test_a_template_on_columns(client):
    X, y = words(30)
    template = Template("U0:%x[0,0]\nU1:%x[-1,1]\nB1:%x[0,1]\nB")
    check([[(word, word[-1]) for word in x] for x in X], y, template=template, c2=3)


@pytest.mark.parametrize("kind", ["vectors", "matrix", "sparse"])
def test_numeric_features(client, kind):
    (X, y), rng = dicts(25), np.random.default_rng(0)
    if kind == "vectors":
        for i, x in enumerate(X[5:]):
            x[0]["u" if i < 7 else "v"] = rng.normal(size=2 if i < 7 else 3)
    else:
        X = [(sparse.csr_array if kind == "sparse" else np.array)(rng.normal(size=(len(x), 3))) for x in X]
    check(X, y, c2=3)


def test_warm_start_and_the_development_set(client, monkeypatch):
    monkeypatch.setattr(quasi_newton, "PLAIN_ITERATIONS_WARM", 1)  # after it, each draws its own sample
    (X, y), dev, seen = dicts(60), dicts(20, seed=1), []
    ours, local = (CRF(warm_start=True, c2=3, **TIGHT).fit(X[:20], y[:20]) for _ in range(2))
    distributed.fit(ours, bag_of(X[30:], y[30:]), *dev, callback=seen.append, client=client)
    assert_same_optimum(ours, local.fit(X[30:], y[30:]), X)
    assert seen[0]["loss"] == pytest.approx(local.training_log_.losses[0])
    assert seen[-1]["item_accuracy_float"] == pytest.approx(ours.score(*dev))
    stopped = distributed.fit(CRF(early_stopping=2), bag_of(X, y), *dev)
    assert stopped.n_iter_ == stopped.training_log_.best_iteration + 2


def test_verbose_prints_each_iteration(client, capsys):
    distributed.fit(CRF(verbose=True, max_iterations=2), bag_of(*dicts(5)))
    assert "Iter 2" in capsys.readouterr().out


def test_the_cluster_listens_on_loopback_only(client):
    psutil = pytest.importorskip("psutil")
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert set(listening) == {"127.0.0.1"}


def held(client, prefix):
    """How many results of a kind each worker has."""
    return [sum(str(key).startswith(prefix) for key in keys) for keys in client.has_what().values()]


def comes_to_be_empty(client):
    gc.collect()
    deadline = time.monotonic() + 30
    while any(held(client, "")) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(held(client, ""))


def test_shards_stay_on_the_workers_until_the_end(client):
    assert comes_to_be_empty(client)  # the shards of earlier fits would be counted too
    seen = []
    distributed.fit(
        CRF(max_iterations=3), bag_of(*dicts(60), 6), callback=lambda _: seen.append(held(client, "Term"))
    )
    assert seen[-1] == seen[-2] and min(seen[-1]) >= 1 and sum(seen[-1]) == 6
    assert comes_to_be_empty(client)


def lose_a_worker(client):
    """End the process of the worker with the most shards, at once. Its nanny starts an empty one."""
    client.wait_for_workers(2, timeout=120)
    has_what = client.has_what()
    worker = max(has_what, key=lambda w: sum(str(key).startswith("Term") for key in has_what[w]))
    with pytest.raises(OSError):
        client.run(os._exit, 1, workers=[worker])


def test_a_worker_may_be_lost_midway(client):
    X, y = dicts(60)
    client.wait_for_workers(2, timeout=120)
    before = set(client.nthreads())
    crf = distributed.fit(
        CRF(**TIGHT), bag_of(X, y), callback=lambda e: e["num"] == 3 and lose_a_worker(client)
    )
    assert len(before - set(client.nthreads())) == 1
    assert_same_optimum(crf, CRF(**TIGHT).fit(X, y), X)


@pytest.mark.parametrize(("step", "n_calls"), [("count", 3), ("evaluate", 7)])
def test_a_worker_may_be_lost_in_the_middle_of_a_task(client, monkeypatch, tmp_path, step, n_calls):
    def dying(*args):
        from crfcore.distributed import terms, worker  # on a worker, where nothing is patched

        (tmp_path / uuid.uuid4().hex).touch()
        if len(list(tmp_path.iterdir())) >= n_calls:
            with contextlib.suppress(FileExistsError):
                (tmp_path / "lost").mkdir()
                os._exit(1)
        return getattr(worker if step == "count" else terms, step)(*args)

    client.wait_for_workers(2, timeout=120)
    monkeypatch.setattr(distributed.worker if step == "count" else distributed.likelihood, step, dying)
    check(*dicts(30), c2=5)
    assert (tmp_path / "lost").exists()


def test_a_bag_that_changes_when_computed_again_is_an_error(client, tmp_path):
    marker = tmp_path / "changed"

    def lose(entry):
        marker.touch()
        lose_a_worker(client)

    client.wait_for_workers(2, timeout=120)
    bag = bag_of(*dicts(20)).map(lambda pair: (pair[0] * 2, pair[1] * 2) if marker.exists() else pair)
    with pytest.raises(ValueError, match="other data when it was computed again"):
        distributed.fit(CRF(), bag, callback=lose)


def test_ill_formed_entities_are_counted_over_the_whole_bag(client):
    X, y = [[{"a": 1}]] * 40, [["B-X"]] * 39 + [["I-X"]]
    with pytest.warns(UserWarning, match="1 ill-formed gold entities among 40. In partition 4, .*sequence 7"):
        distributed.fit(CRF(scheme="BIO", max_iterations=1), bag_of(X, y))
    with pytest.raises(ValueError, match="1 ill-formed gold entities among 5"):
        distributed.fit(CRF(scheme="BIO"), bag_of(X[35:], y[35:]))


GOOD = ([{"a": 1}], ["A"])


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([GOOD, GOOD, GOOD, ([{"a": np.nan}], ["A"])], "partition 1 of the bag: sequence 1, position 0.*'a'"),
        ([GOOD, ([{"a": 1}], ["A", "B"])], "partition 1 of the bag: sequence 0 has 1 items"),
        ([GOOD, (*GOOD, 2.0)], r"partition 1 of the bag: element 0 must be a \(sequence, labels\) pair"),
        ([GOOD, (["word"], ["A"])], "partition 1 .* takes feature dicts"),
        ([([{"v": np.ones(n)}], ["A"]) for n in (2, 3)], "partition 1 .* vector of 2 numbers"),
        ([(np.ones((1, 2)), ["A"]), (sparse.csr_array([[1, 2]]), ["A"])], "sparse matrices"),
        ([([], [])], "nothing to train on"),
        ([([{"a": 1}], [None])], "nothing to train on"),
    ],
)
def test_bad_data_is_located_and_the_old_model_stays(client, pairs, message):
    crf = CRF().fit([GOOD[0]], [["old"]])
    with pytest.raises(ValueError, match=message):
        distributed.fit(crf, db.from_sequence(pairs, npartitions=2))
    assert crf.classes_ == ["old"]


def read_file(path):
    return [(line.split()[:-1], line.split()[-1:]) for line in path.read_text("utf-8").splitlines()]


def test_files_are_read_afresh_while_the_last_error_is_still_held(client, tmp_path):
    """A notebook keeps the last traceback, and with it the results that the workers have for that call."""
    good, bad = tmp_path / "good", tmp_path / "bad"
    good.write_text("one OLD")
    bad.write_text("two words B")
    bag = db.from_sequence([good, bad], npartitions=2).map(read_file).flatten()
    with pytest.raises(ValueError) as held:
        distributed.fit(CRF(), bag)
    good.write_text("one A")
    bad.write_text("two B")
    assert distributed.fit(CRF(), bag).classes_ == ["A", "B"]
    assert str(held.value).startswith("partition 1 of the bag: sequence 0 has 2 items")


def test_a_file_in_another_encoding_is_located(client, tmp_path):
    (tmp_path / "file").write_bytes("张三 PER".encode("gbk"))
    bag = db.from_sequence([tmp_path / "file"]).map(read_file).flatten()
    with pytest.raises(ValueError, match=r"partition 0 of the bag: ('utf-8' codec|UnicodeDecodeError)"):
        distributed.fit(CRF(), bag)


def test_refusals(client):
    bag = db.from_sequence([GOOD])
    for options in (
        {"algorithm": "ap"},
        {"model_filename": "m"},
        {"trainer_cls": object},
        {"early_stopping": 2},
    ):
        with pytest.raises(ValueError, match=next(iter(options))):
            distributed.fit(CRF(**options), bag)
    for arguments, message in [
        ((HMM(), bag), "only a crfcore.CRF"),
        ((CRF(), [GOOD]), "dask.bag.Bag"),
        ((CRF(), bag, bag, bag), "pass lists"),
        ((CRF(template="U:%x[0,0]"), bag), "Template"),
    ]:
        with pytest.raises(TypeError, match=message):
            distributed.fit(*arguments)
    with pytest.raises(NotFittedError):
        distributed.predict(CRF(), bag)
    for options in ({"method": "score"}, {"method": "predict_nbest"}, {"n": 2}):
        with pytest.raises(ValueError, match="method"):
            distributed.predict(CRF(), bag, **options)


@pytest.mark.parametrize("estimator", [CRF(scheme="BIO", max_iterations=5), HMM()])
def test_tagging_a_bag(client, estimator):
    X, y = words(20)
    model = clone(estimator).fit(X, y)
    bag = db.from_sequence([[], *X, X[0]], npartitions=8).filter(len)
    X = [*X, X[0]]
    assert distributed.predict(model, bag, "predict_spans").compute() == model.predict_spans(X)
    assert distributed.predict(model, bag, "predict_nbest", n=2).compute() == model.predict_nbest(X, 2)
    assert (
        distributed.predict(model, bag, "predict_marginals").compute() == model.predict_marginals(X).tolist()
    )
    probabilities = distributed.predict(model, bag, "predict_proba").compute()
    np.testing.assert_array_equal(np.concatenate(probabilities), np.concatenate(model.predict_proba(X)))
    assert distributed.predict(model, bag.filter(lambda x: False)).compute() == []
    lazy, expected = distributed.predict(model, bag), model.predict(X).tolist()
    model.fit([["other"]], [["O"]])
    assert lazy.compute() == expected and model.n_jobs is None


def test_tagging_says_which_partition_is_bad(client):
    bag = db.from_sequence([GOOD[0], ["word"]], npartitions=2)
    with pytest.raises(ValueError, match="partition 1 of the bag: sequence 0, position 0"):
        distributed.predict(CRF().fit([GOOD[0]], [GOOD[1]]), bag).compute()
