"""Large files are mapped privately, and their tensors are like any others."""

import gc
import os
import pickle
import sys

import numpy as np
import pytest

import rushlight
from support import counting, run_python

COUNT = 1_500_000
EXTENSIONS = ["pt", "safetensors", "npz", "gguf"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def saved(folder, extension="safetensors", count=COUNT):
    tensors = {"k": rushlight.ones(count), "next": rushlight.zeros(3)}
    rushlight.save(tensors, path := folder / f"a.{extension}")
    return path


def is_mapped(path):
    gc.collect()
    with open("/proc/self/maps") as maps:
        return str(path) in maps.read()


@on_linux
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_mapping_holds_no_descriptor_and_ends_with_its_tensors(extension, tmp_path):
    path = saved(tmp_path, extension)
    before = len(os.listdir("/proc/self/fd"))
    with counting() as grown:
        loaded = [rushlight.load(path)["k"] for _ in range(20)]
    assert is_mapped(path) and grown["bytes_allocated"] == 0
    assert len(os.listdir("/proc/self/fd")) <= before
    array = loaded[0].numpy()
    del loaded
    assert is_mapped(path) and array.sum() == COUNT
    del array
    read = rushlight.load(path, mmap=False)
    assert not is_mapped(path) and read["k"].sum() == COUNT


@on_linux
def test_results_do_not_live_in_the_file(tmp_path):
    path = saved(tmp_path)
    copy = rushlight.load(path)["k"].clone()
    rushlight.evaluate(copy)
    assert not is_mapped(path) and copy.sum() == COUNT


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_loaded_tensors_fuse_and_writes_stay_private(extension, tmp_path):
    path = saved(tmp_path, extension)
    loaded = rushlight.load(path)
    with counting() as grown:
        assert (loaded["k"] * 2 + 1).sum() == 3 * COUNT
    assert grown["kernels_run"] == 1
    earlier = loaded["k"] + 1
    loaded["k"][5:] = 3
    loaded["k"].resize_(COUNT + 3)[COUNT:] = 9
    assert (earlier.max(), loaded["k"][5], loaded["next"].sum()) == (2, 3, 0)
    assert rushlight.load(path)["k"].max() == 1
    assert pickle.loads(pickle.dumps(rushlight.load(path)))["k"].sum() == COUNT


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("count", [3, COUNT])
def test_saving_over_a_mapped_file(extension, count, tmp_path):
    path = saved(tmp_path, extension, count)
    old = rushlight.load(path)["k"]
    rushlight.save({"k": old + 1}, path)
    assert old.eq(1).all() and rushlight.load(path)["k"].eq(2).all()


def test_saving_in_place_through_an_open_file(tmp_path):
    path = saved(tmp_path)
    old = rushlight.load(path)
    with path.open("r+b") as file:
        rushlight.save({"k": old["k"] + 1, "next": old["next"] + 1}, file)
    assert (old["k"].max(), old["next"].max()) == (1, 0)
    assert rushlight.load(path)["k"].eq(2).all()


def test_opening_a_mapped_file_for_writing_gives_an_error_and_no_crash(tmp_path):
    done = run_python(f"""
        import rushlight
        path = {str(saved(tmp_path))!r}
        old = rushlight.load(path)["k"]
        with open(path, "wb") as file:
            rushlight.save({{"k": rushlight.arange(2)}}, file)
        print(rushlight.load(path))
        print(old.sum())
    """)
    assert (done.returncode, done.stdout) == (1, "{'k': tensor([0, 1])}\n")
    assert "truncated while this tensor was mapped" in done.stderr


def test_unaligned_and_big_endian_data_is_copied_on_first_use(tmp_path):
    values = np.arange(COUNT, dtype=np.float64)
    np.savez(tmp_path / "a.npz", odd=values, big=values.astype(">f8"))
    for tensor in rushlight.load(tmp_path / "a.npz").values():
        assert "memory" not in vars(tensor._storage.value)
        assert tensor.data_ptr() % 8 == 0
        np.testing.assert_array_equal(tensor.numpy(), values)


def test_offsets_past_four_gigabytes(tmp_path):
    array = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (2**32 + 5,))
    array[-1] = 7
    del array
    assert rushlight.load(tmp_path / "a.npy")[-2:].tolist() == [0, 7]
