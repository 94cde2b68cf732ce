"""Tensors on `dask.distributed`, with real worker processes."""

import os
import re
import signal
import subprocess
import sys
import time

import cloudpickle
import dask.array as da
import numpy as np
import pytest
import safetensors.numpy
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, wait

import rushlight
from pages import ROOT, run_page
from rushlight._backends.cpu.memory import buffer_pool
from rushlight.interop import from_dask, open_dask, to_dask

# The workers cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

LIMIT = 400 << 20
CORES = rushlight.get_num_threads()


def cluster_of(workers, threads, **options):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address=None,
        **options,
    )


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with (
        cluster_of(2, 1, memory_limit=LIMIT, local_directory=folder) as cluster,
        Client(cluster) as client,
    ):
        yield client


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def threads_of(client):
    return sorted(client.run(lambda: rushlight.get_num_threads()).values())


def test_chunks_stay_tensors_between_workers(client):
    x = rushlight.randn(600, 400, dtype=rushlight.float64)
    array = to_dask(x, (200, 150)).persist()
    for found, expected in [
        (da.exp(array * 2 + 1), (x * 2 + 1).exp()),
        ((array - array.mean(axis=0)).std(axis=1, ddof=1), (x - x.mean(0)).std(1)),
        (array.argmax(axis=0), x.argmax(0)),
        (array.max(), x.max()),
        (
            da.concatenate([array[::-3], array[[5, 599, 0]]]),
            rushlight.cat([x[::-3], x[[5, -1, 0]]]),
        ),
        (array.T @ array, x.T @ x),
    ]:
        rushlight.testing.assert_close(found.compute(), expected)


def test_a_chain_fuses_on_a_chunk_that_has_travelled(client):
    def kernels(chunk):
        before = rushlight.stats()["kernels_run"]
        rushlight.evaluate((chunk * 2 + 1).tanh())
        return rushlight.stats()["kernels_run"] - before

    x = rushlight.rand(100_000)
    assert client.submit(kernels, x).result() == 1
    assert client.submit(kernels, client.scatter(x)).result() == 1


def test_a_small_view_travels_alone_and_quantized_weights_stay_quantized(client):
    view = rushlight.rand(1_000_000)[:10]
    assert client.submit(lambda x: x.untyped_storage().nbytes(), view).result() == 40
    weights = rushlight.quantize(rushlight.randn(8, 64), "q4_0")
    back = client.submit(lambda w: w.T, client.scatter(weights, broadcast=True)).result()
    assert (back.scheme, back.tolist()) == ("q4_0", weights.T.tolist())


def test_workers_read_their_own_chunks_of_a_file(client, tmp_path):
    data = np.random.default_rng(0).integers(0, 9, (1000, 300))
    np.save(tmp_path / "data.npy", data)
    safetensors.numpy.save_file({"data": data}, tmp_path / "data.safetensors")
    for file, name in [("data.npy", None), ("data.safetensors", "data")]:
        array = open_dask(tmp_path / file, name, (300, 200))
        assert len(cloudpickle.dumps(array)) < data.nbytes / 100
        assert from_dask(array.sum(axis=0)).tolist() == data.sum(axis=0).tolist()


def test_more_than_fits_is_spilled_and_the_memory_comes_back(client):
    workers = set(client.nthreads())
    counts = to_dask(rushlight.arange(120.0), 1)[:, None]
    array = counts.map_blocks(lambda n: n + rushlight.zeros(2 << 20), chunks=(1, 2 << 20)).persist()
    wait(array)
    assert array.nbytes > 2 * LIMIT
    assert all(client.run(lambda dask_worker: len(dask_worker.data.slow)).values())
    assert from_dask(array.mean(axis=1)).tolist() == list(range(120))
    del array

    def pooled():
        from rushlight._backends.cpu.memory import buffer_pool

        return buffer_pool.live_bytes + buffer_pool.idle_bytes

    eventually(lambda: max(client.run(pooled).values()) < LIMIT / 8)
    assert set(client.nthreads()) == workers


def test_a_job_outlives_a_killed_worker(client, tmp_path):
    started, released = tmp_path / "started", tmp_path / "released"

    def doubled(chunk):
        if chunk[0, 0] >= 20:
            started.touch()
            while not released.exists():
                time.sleep(0.01)
        return chunk * 2

    x = rushlight.arange(40)[:, None].expand(-1, 20_000)
    array = to_dask(x, (2, -1))
    total = client.compute(array.map_blocks(doubled, meta=array._meta).sum(axis=0))
    eventually(started.exists)
    victim = next(address for address, tasks in client.processing().items() if tasks)
    os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)
    eventually(lambda: victim not in client.nthreads())
    assert not total.done()
    released.touch()
    assert total.result(120).equal(2 * x.sum(0))
    client.wait_for_workers(2)
    assert threads_of(client) == [1, 1]


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_share_the_cores_when_tasks_make_their_own_tensors(workers):
    with cluster_of(workers, CORES) as cluster, Client(cluster) as client:
        assert client.submit(lambda: rushlight.ones(100_000).sum().item()).result() == 100_000
        eventually(lambda: threads_of(client) == [max(CORES // workers, 1)] * workers)
    assert rushlight.get_num_threads() == CORES


def test_a_worker_that_imports_the_users_script_first_is_limited_too(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import distributed, rushlight\n"
        "if __name__ == '__main__':\n"
        "    options = dict(n_workers=1, threads_per_worker=1, dashboard_address=None)\n"
        "    with distributed.Client(host='127.0.0.1', **options) as client:\n"
        "        print(client.submit(rushlight.get_num_threads).result())\n"
    )
    for chosen, expected in [("", "1\n"), ("3", "3\n")]:
        environment = os.environ | {"RUSHLIGHT_NUM_THREADS": chosen}
        printed = subprocess.check_output([sys.executable, script], env=environment, text=True)
        assert printed == expected


def test_workers_in_the_users_own_process_leave_its_threads_alone(monkeypatch):
    monkeypatch.setattr(buffer_pool, "most_idle_bytes", buffer_pool.most_idle_bytes)
    with cluster_of(2, 1, processes=False, protocol="tcp://") as cluster, Client(cluster):
        assert from_dask(to_dask(rushlight.arange(6), 2).sum()) == 15
    assert rushlight.get_num_threads() == CORES


def test_kmeans_finds_the_centres_of_more_points_than_fit():
    command = [sys.executable, ROOT / "examples/kmeans_dask.py"]
    printed = subprocess.check_output(command, text=True, timeout=600)
    data, memory = map(parse_bytes, re.findall(r"[\d.]+ [MG]iB", printed))
    assert data > memory
    assert float(printed.split()[-1]) < 0.02


def test_the_manuals_page(tmp_path):
    run_page(ROOT / "docs/dask.md", tmp_path)
