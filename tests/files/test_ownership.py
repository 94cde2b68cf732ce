"""A loaded tensor owns its data. With `mmap=True` it does not, but what is made from it does."""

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
extensions = pytest.mark.parametrize("extension", EXTENSIONS)
counts = pytest.mark.parametrize("count", [3, COUNT])


def saved(folder, extension="safetensors", count=COUNT):
    tensors = {"k": rushlight.ones(count), "next": rushlight.zeros(3)}
    rushlight.save(tensors, path := folder / f"a.{extension}")
    return path


def is_mapped(path):
    gc.collect()
    with open("/proc/self/maps") as maps:
        return str(path) in maps.read()


def spoil(path):
    """Overwrite a file in place, which a mapping would show."""
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))


@counts
@pytest.mark.parametrize("extension", [*EXTENSIONS, "safetensors.index.json"])
def test_what_happens_to_the_file_does_not_matter(extension, count, tmp_path):
    loaded = rushlight.load(saved(tmp_path, extension, count))
    for path in tmp_path.iterdir():
        spoil(path)
    assert loaded["k"].sum() == count


@counts
@extensions
def test_saving_to_the_file_once_it_is_open_for_writing(extension, count, tmp_path):
    loaded = rushlight.load(path := saved(tmp_path, extension, count))
    before = path.read_bytes()
    with path.open("wb") as file:
        rushlight.save(loaded, file)
    assert path.read_bytes() == before


@extensions
def test_loaded_tensors_fuse_and_grow(extension, tmp_path):
    loaded = rushlight.load(saved(tmp_path, extension))
    with counting() as grown:
        assert (loaded["k"] * 2 + 1).sum() == 3 * COUNT
    assert grown["kernels_run"] == 1
    loaded["k"].resize_(COUNT + 3)[COUNT:] = 9
    assert (loaded["k"].sum(), loaded["next"].sum()) == (COUNT + 27, 0)


@on_linux
def test_the_peak_is_the_data_and_each_tensor_is_freed_alone(tmp_path):
    """Large tensors, middling ones and compressed ones each get their memory in their own way."""
    for name, count in {"a.pt": 1, "b.pt": 40, "c.safetensors": 400, "d.gguf": 8}.items():
        x = np.ones(20_000_000 // count + 1, np.float32)
        rushlight.save({str(n): rushlight.tensor(x) for n in range(count)}, tmp_path / name)
    np.savez_compressed(tmp_path / "e.npz", *[np.ones(10_000_000, np.float32)] * 2)
    done = run_python(f"""
        import gc, pathlib, re, rushlight
        from rushlight._files import converting  # It imports every format.
        def resident(field):
            return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
        gc.disable()
        for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
            pathlib.Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
            before, loaded = resident("VmRSS"), rushlight.load(path)
            peak = resident("VmHWM") - before
            for name in list(loaded)[::2]:
                del loaded[name]
            held = resident("VmRSS") - before
            assert peak < 88 and held < 46, (path, peak, held)  # In MB, of 80 and 40.
            assert all(x.numpy().min() == 1 and x.data_ptr() % 64 == 0 for x in loaded.values())
            del loaded
    """)
    assert done.returncode == 0, done.stderr


@on_linux
@extensions
def test_a_mapping_ends_with_its_tensors(extension, tmp_path):
    path, before = saved(tmp_path, extension), len(os.listdir("/proc/self/fd"))
    with counting() as grown:
        loaded = rushlight.load(path, mmap=True)["k"]
    assert is_mapped(path) and grown["bytes_allocated"] == 0
    array = loaded.numpy()
    del loaded
    assert is_mapped(path) and array.sum() == COUNT
    del array
    read = rushlight.load(path)
    assert not is_mapped(path) and read["k"].sum() == COUNT
    assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such limit")
def test_mappings_do_not_use_up_the_descriptors(tmp_path):
    done = run_python(f"""
        import resource, rushlight
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))
        loaded = [rushlight.load({str(saved(tmp_path))!r}, mmap=True)["k"] for _ in range(30)]
        print(sum(int(each[-1]) for each in loaded))
    """)
    assert done.stdout == "30\n", done.stderr


@extensions
def test_what_is_made_from_a_mapped_tensor_does_not_depend_on_the_file(extension, tmp_path):
    mapped = rushlight.load(path := saved(tmp_path, extension), mmap=True)["k"]
    model = rushlight.nn.LayerNorm(COUNT, bias=False)
    model.load_state_dict({"weight": mapped})
    made = [mapped.clone(), rushlight.empty(COUNT).copy_(mapped), model.weight, mapped * 1]
    made += mapped.double(), pickle.loads(pickle.dumps(mapped))
    spoil(path)
    assert [each.sum() for each in made] == [COUNT] * 6


@extensions
def test_writes_to_a_mapped_tensor_stay_private(extension, tmp_path):
    loaded = rushlight.load(path := saved(tmp_path, extension), mmap=True)
    earlier = loaded["k"] + 1
    loaded["k"][5:] = 3
    assert (earlier.max(), loaded["k"][5], loaded["next"].sum()) == (2, 3, 0)
    assert rushlight.load(path)["k"].max() == 1


@pytest.mark.parametrize("scheme", [None, "q8_0"])
def test_capture_works_with_mapped_weights(scheme, tmp_path):
    weight = rushlight.randn(4096, 1024)
    weight = rushlight.quantize(weight, scheme) if scheme else weight
    rushlight.save({"w": weight}, tmp_path / "a.gguf")
    mapped = rushlight.load(tmp_path / "a.gguf", mmap=True)["w"]
    step = rushlight.capture(lambda x: (mapped @ x).relu())
    for x in rushlight.randn(3, 1024):
        assert step(x).equal((weight @ x).relu())


@counts
@extensions
def test_saving_over_a_mapped_file(extension, count, tmp_path):
    old = rushlight.load(path := saved(tmp_path, extension, count), mmap=True)
    rushlight.save({"first": old["k"] + 1} | old, path)
    with path.open("r+b") as file:
        rushlight.save(new := dict(reversed(rushlight.load(path, mmap=True).items())), file)
        file.truncate()
    for each in (new, rushlight.load(path)):
        assert (each["k"].sum(), each["first"].sum()) == (count, 2 * count)
    assert old["k"].sum() == count


@pytest.mark.skipif(os.name != "posix", reason="Windows refuses to truncate it")
def test_truncating_a_mapped_file_to_save_gives_an_error_and_no_crash(tmp_path):
    done = run_python(f"""
        import rushlight
        path = {str(saved(tmp_path))!r}
        old = rushlight.load(path, mmap=True)["k"]
        with open(path, "wb") as file:
            rushlight.save({{"k": rushlight.arange(2)}}, file)
        print(rushlight.load(path))
        print(old.sum())
    """)
    assert (done.returncode, done.stdout) == (1, "{'k': tensor([0, 1])}\n")
    assert "truncated while this tensor was mapped" in done.stderr


@pytest.mark.parametrize("mmap", [False, True])
def test_unaligned_big_endian_and_odd_bool_data(mmap, tmp_path):
    values = np.arange(COUNT, dtype=np.float64)
    mask = values.astype(np.int64).astype(np.uint8).view(bool)
    np.savez(tmp_path / "a.npz", odd=values, big=values.astype(">f8"), mask=mask)
    loaded = rushlight.load(tmp_path / "a.npz", mmap=mmap)
    assert loaded.pop("mask").sum() == np.count_nonzero(mask)
    for tensor in loaded.values():
        np.testing.assert_array_equal(tensor + 1, values + 1)


def test_offsets_past_four_gigabytes(tmp_path):
    array = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (2**32 + 5,))
    array[-1] = 7
    del array
    assert rushlight.load(tmp_path / "a.npy", mmap=True)[-2:].tolist() == [0, 7]


@counts
def test_a_slice_of_a_storage_shares_its_memory(count):
    x = rushlight.zeros(count + 5, dtype=rushlight.uint8)
    part = x.untyped_storage()[1:-4]
    y = rushlight.asarray(part, dtype=rushlight.uint8)
    earlier = y + 0
    x += 1
    y[0] = 7
    assert (len(part), y.storage_offset(), earlier.sum(), y.sum()) == (count, 0, 0, count + 6)
    assert x[:3].tolist() == [1, 7, 1]
    with pytest.raises(RuntimeError, match="a step of 1"):
        part[::2]


@pytest.mark.parametrize("second", [slice(0, 1), slice(0, 5)])
def test_slices_of_a_files_storage_fuse_once_nothing_else_reaches_them(second, tmp_path):
    (path := tmp_path / "a").write_bytes(bytes(1 + 4 * COUNT))
    whole = rushlight.UntypedStorage.from_file(path, nbytes=1 + 4 * COUNT)
    x, other = rushlight.asarray(whole[1:]).view(rushlight.int32), whole[second]
    whole[-4] = 1
    del whole
    earlier = x + 0
    other.fill_(255)
    assert (earlier.sum(), x[0]) == (1, -1 if second.stop > 1 else 0)
    with counting() as grown:
        (x * 2 + 1).sum().item()
    assert (grown["kernels_run"] == 1) == (second.stop == 1)
