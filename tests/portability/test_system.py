"""What leans on the operating system: features, threads, files, processes and the command."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rushlight
from rushlight._backends import disk_cache
from rushlight._backends.cpu import jit, launch
from rushlight._backends.cpu.machine import host
from rushlight._cli import main
from rushlight.utils.data import DataLoader, TensorDataset

FORMATS = ["pt", "safetensors", "npz", "gguf", "safetensors.index.json"]
short = pytest.mark.short


@short
@pytest.mark.parametrize("scheme", ["q8_0", "q4_0"])
def test_integer_products_use_what_the_processor_has(scheme, monkeypatch):
    """Nothing here supplies a feature: on Arm, /proc/cpuinfo says what to expect."""
    sources, key_for = [], disk_cache.key_for
    monkeypatch.setattr(
        disk_cache, "key_for", lambda *parts: sources.append(parts[0]) or key_for(*parts)
    )
    launch._cached_kernel.cache_clear()
    weight = rushlight.quantize(rushlight.tensor(drawn(64, 256)), scheme)
    x = rushlight.tensor(drawn(1, 256))
    exact = x.numpy() @ weight.dequantize().numpy().T
    ours = rushlight.nn.functional.quantized_linear(x, weight).numpy()
    assert np.linalg.norm(ours - exact) < 0.01 * np.linalg.norm(exact)
    if host().is_arm and sys.platform == "linux":
        has_dot = "asimddp" in Path("/proc/cpuinfo").read_text()
        assert any("neon.sdot" in source for source in sources) == has_dot


def drawn(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@short
def test_several_threads_share_the_pool(request):
    request.addfinalizer(partial(rushlight.set_num_threads, rushlight.get_num_threads()))
    rushlight.set_num_threads(3)
    with ThreadPoolExecutor(3) as pool:
        totals = pool.map(lambda n: rushlight.arange(10**6).mul(n).sum().item(), range(2, 8))
        assert list(totals) == [n * 499_999_500_000 for n in range(2, 8)]


@short
@pytest.mark.parametrize("format", FORMATS)
def test_a_file_is_replaced_while_it_is_mapped(format, tmp_path):
    path, array = tmp_path / f"é.{format}", drawn(1100, 1000)
    rushlight.save({"x": rushlight.tensor(array)}, path)
    mapped, files = rushlight.load(path, mmap=True)["x"], len(os.listdir(tmp_path))
    mapped[0] = 0
    assert np.array_equal(rushlight.load(path)["x"].numpy(), array)
    rushlight.save({"x": mapped[:2]}, path)
    array[0] = 0
    assert np.array_equal(mapped.numpy(), array)
    assert np.array_equal(rushlight.load(path)["x"].numpy(), array[:2])
    assert len(os.listdir(tmp_path)) == files


@short
@pytest.mark.parametrize("format", FORMATS)
def test_a_file_is_converted_in_place(format, tmp_path):
    path = str(tmp_path / f"a.{format}")
    rushlight.save({"x": rushlight.arange(5)}, path)
    files = len(os.listdir(tmp_path))
    main(["convert", path, path])
    assert rushlight.load(path)["x"].tolist() == [0, 1, 2, 3, 4]
    assert len(os.listdir(tmp_path)) == files


@short
def test_loader_workers():
    array = drawn(24, 20_000)  # Batches this large go through shared memory.
    # Windows and macOS start workers this way, and QEMU aborts if a fork starts threads.
    options = {"num_workers": 2, "multiprocessing_context": "spawn", "timeout": 300}
    loader = DataLoader(TensorDataset(rushlight.tensor(array)), 4, **options)
    assert np.array_equal(np.concatenate([batch.numpy() for (batch,) in loader]), array)


def test_a_script_shares_a_tensor_with_its_children(tmp_path):
    (script := tmp_path / "script.py").write_text("""if True:
        import torch

        def add(rank, x):
            x[rank] += rank + 1

        if __name__ == "__main__":
            x = torch.zeros(2).share_memory_()
            torch.multiprocessing.spawn(add, (x,), nprocs=2)
            print(torch.Tensor.__module__.partition(".")[0], x)
    """)
    command = [sys.executable, "-m", "rushlight", "run", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "rushlight tensor([1., 2.])\n", done.stderr


@short
def test_kernels_are_kept_between_runs():
    source = "define i64 @answer() { ret i64 42 }"
    jit.Library(source, host(), ["answer"])
    assert not jit.Library(source, host(), ["answer"]).was_compiled


def test_a_network_learns():
    rushlight.manual_seed(0)
    x = rushlight.randn(512, 40)
    labels, layers = x[:, :4].argmax(1), rushlight.nn
    model = layers.Sequential(layers.Linear(40, 64), layers.ReLU(), layers.Linear(64, 4))
    optimizer = rushlight.optim.AdamW(model.parameters(), lr=0.02)
    for _ in range(30):
        optimizer.zero_grad()
        layers.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
    assert (model(x).argmax(1) == labels).float().mean() > 0.95
