"""Chunked arrays stay lazy, here and on a cluster of two processes."""

import os
import signal
import threading
import time

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import noise
import recognition
import tropical
from recognition import eroded, lattice, operators, rnn, template, two_stage
from tropical.runtime import threads

MEMORY_LIMIT = 800e6  # bytes for each worker

RECALLS = {
    "lattice": lambda x: (lattice.recall, lattice.learn(x)),
    "eroded": lambda x: (eroded.recall, eroded.learn(x, 1)),
    "two_stage": lambda x: (two_stage.recall, two_stage.learn(x, 1)),
    "template": lambda x: (template.recall, template.learn(x)),
    "scans": lambda x: (recognition.recall, recognition.learn(x, x.pattern)),
}


def lazily(function, *arguments):
    """Call `function`, and fail if it computes anything."""

    def refuse(*arguments, **options):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=refuse):
        return function(*arguments)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=MEMORY_LIMIT, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("semiring", ["max-plus", "min-max"])
@pytest.mark.parametrize("dtype", ["float64", "uint8"])
@pytest.mark.parametrize("chunks", [{"i": 4}, {"k": 7}, {"day": 1, "i": 4, "k": (0, 9, 11)}])
def test_dot(semiring, dtype, chunks):
    rng = np.random.default_rng(0)
    a = xr.DataArray(rng.integers(0, 256, (2, 9, 20)).astype(dtype), {"k": range(20)}, ("day", "i", "k"))
    b = xr.DataArray(rng.integers(0, 256, (20, 2, 5)).astype(dtype), {"k": rng.permutation(20)}, ("k", "day", "j"))
    expected = tropical.dot(a, b, "k", semiring)
    for other in b, b.chunk(k=6, j=2):
        result = lazily(tropical.dot, a.chunk(chunks), other, "k", semiring)
        assert result.dtype == result.compute().dtype == expected.dtype
        xr.testing.assert_identical(result.compute(), expected)


@pytest.mark.parametrize("function", [noise.distance_transform, noise.signed_distance, lambda x: noise.erode(x, 2)])
@pytest.mark.parametrize("chunks", [{"pattern": 5}, {"pattern": 5, "y": 20, "x": 30}])
def test_transforms(letters, function, chunks):
    xr.testing.assert_identical(lazily(function, letters.chunk(chunks)).compute(), function(letters))
    xr.testing.assert_identical(lazily(function, letters[0].chunk(y=9)).compute(), function(letters[0]))


@pytest.mark.parametrize("model", RECALLS)
def test_recall(letters, model):
    recall, memory = RECALLS[model](letters)
    for chunked in letters.chunk(pattern=5), letters.chunk(pattern=5, y=20), letters.chunk(pattern=7).data:
        result = lazily(recall, memory, chunked)
        assert result.chunks
        xr.testing.assert_identical(result.compute(), recall(memory, chunked.compute()))
    xr.testing.assert_identical(recall(memory, letters[3].chunk(x=9)), recall(memory, letters[3]))


def test_recall_of_colours_and_of_tables():
    figures = rnn.figures()
    table = xr.DataArray(np.random.default_rng(0).random((4, 30)), {"column": list("abcd")}, ("column", "object"))
    model = operators.learn(table.T, np.arange(30) % 3)
    for recall, memory, inputs in (rnn.recall, rnn.learn(figures), figures), (operators.recall, model, table[::-1]):
        result = lazily(recall, memory, inputs.chunk(3))
        assert result.chunks
        xr.testing.assert_identical(result.compute(), recall(memory, inputs))


def test_mistakes_are_refused_before_anything_is_computed(letters):
    with pytest.raises(ValueError, match="equally many"):
        lazily(template.recall, template.learn(letters), letters[:, :9].chunk())
    with pytest.raises(TypeError, match=r"noise\.binarize"):
        lazily(noise.erode, letters.chunk() * 1.0, 1)


def test_tasks_use_one_thread_each(letters, monkeypatch):
    def refuse():
        raise AssertionError("a task asked for every core")

    memory, stack = template.learn(letters), xr.DataArray(np.tile(letters, (400, 1, 1)), dims=letters.dims).chunk()
    monkeypatch.setattr(threads, "available_cores", refuse)
    rows = stack.rename(y="k").astype("f4")
    dask.compute(
        template.recall(memory, stack), noise.signed_distance(stack), tropical.dot(rows, rows[0].rename(x="j"), "k")
    )


def test_the_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [each for process in processes if process.is_running() for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_cluster_gives_the_same_numbers(client, letters):
    assert recognition.experiment(trials=2000, rng=3, client=client).identical(
        recognition.experiment(trials=2000, rng=3)
    )
    tau = noise.signed_distance(letters.chunk(pattern=5))
    result = tropical.dot(tau.chunk(x=20), tau.rename(y="row"), "x").compute(scheduler=client)
    xr.testing.assert_equal(result, tropical.dot(tau.compute(), tau.compute().rename(y="row"), "x"))


def test_recall_over_more_than_the_workers_can_hold(client, letters):
    def copies(block_id):
        return np.tile(letters.values[block_id[0] % 12], (10_000, 1, 1))

    stack = xr.DataArray(da.map_blocks(copies, chunks=((10_000,) * 84, 50, 50), meta=letters.values[:0]))
    assert stack.nbytes > 2.5 * MEMORY_LIMIT
    winner = template.recall(template.learn(letters), stack).winner.compute(scheduler=client)
    assert (winner.values.reshape(7, 12, -1) == np.arange(12)[:, None]).all()


def test_losing_a_worker_changes_nothing(client):
    pids, killed = client.run(os.getpid), []

    def kill_a_busy_worker():
        for _ in range(6000):
            if busy := [address for address, tasks in client.processing().items() if tasks]:
                os.kill(pids[busy[0]], signal.SIGKILL)
                killed.append(busy[0])
                return
            time.sleep(0.01)

    arguments = {"trials": 20_000, "rng": 5, "depths": [1]}
    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    result = recognition.experiment(**arguments, client=client)
    killer.join()
    assert killed
    assert killed[0] not in client.run(os.getpid)
    assert result.identical(recognition.experiment(**arguments))
