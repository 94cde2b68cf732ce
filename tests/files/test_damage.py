"""A bad file gets an error that names it and the cause."""

import importlib.util
import io
import json
import os
import random
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import rushlight
from rushlight._cli import main
from rushlight._files import buffers, filling, headers

_spec = importlib.util.spec_from_file_location(
    "fuzz_files", Path(__file__).parents[2] / "tools" / "fuzz_files.py"
)
fuzzing = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(fuzzing)


def test_seeded_mutations():
    chance, seeds = random.Random(0), fuzzing.seeds()
    assert [seed[:1] for seed in seeds if not fuzzing.check(seed)] == [b"{", b"{"]  # The indexes.
    outcomes = [fuzzing.check(fuzzing.mutate(seed, chance)) for seed in seeds for _ in range(100)]
    assert set(outcomes) == {True, False}


@pytest.mark.parametrize("format", ["pt", "safetensors", "npy", "npz", "gguf"])
def test_every_truncation(format):
    x = rushlight.arange(8.0)
    rushlight.save(x if format == "npy" else {"x": x}, file := io.BytesIO(), format=format)
    for size in range(file.tell()):
        with pytest.raises(RuntimeError, match=r"<BytesIO>: .*(truncated|empty)"):
            rushlight.load(io.BytesIO(file.getvalue()[:size]))


def safetensors(header, size=8):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(size)


def entry(shape=(2,), offsets=(0, 8)):
    return {"dtype": "F32", "shape": shape, "data_offsets": offsets}


def npy(shape, descr="<f4"):
    text = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text + bytes(8)


def gguf(tensors=(), pairs=(), counts=None):
    def string(text):
        return struct.pack("<Q", len(text)) + text

    data = b"GGUF" + struct.pack("<IQQ", 3, *counts or (len(tensors), len(pairs)))
    data += b"".join(string(key) + value for key, value in pairs)
    for name, sizes, code, offset in tensors:
        data += string(name) + struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, code, offset)
    return data + bytes(-len(data) % 32 + 64)


def zipped(contents, compression=zipfile.ZIP_STORED, claim=None, name="a.npy"):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        archive.writestr(name, contents)
        archive.filelist[0].file_size = claim or len(contents)
    return file.getvalue()


CASES = [
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    (b"<!DOCTYPE html><html>", "not a safetensors.*DOCTYPE"),
    (b"\x80\2K\1.", "a pickle, but not one of PyTorch's"),
    (b"```json\n{}", "not a safetensors.*json"),
    (b'{"model_type": "llama"}', "no weight_map"),
    (b"\xff" * 8 + b"{}", "header needs 18,446,744,073,709,551,615 bytes"),
    (safetensors(b'{"a":' + b"[" * 100_000), "nested deeper"),
    (safetensors(b'{"a": 1, "a": 2}'), "'a' appears twice"),
    (safetensors({"a": entry((3,))}), "takes 12 bytes, but its data_offsets span 8"),
    (safetensors({"a": entry((2**40,), (0, 2**42))}), "'a': .*the file has only"),
    (safetensors({"a": entry((-2,))}), "size in the shape is -2"),
    (safetensors({"a": entry([2] + [1] * 64)}), "65 dimensions are more than the limit of 64"),
    (safetensors({"a": entry((0, 2**62, 2**62), (0, 0))}, 0), "more elements than"),
    (safetensors({"a": entry(), "b": entry()}), "'b' overlaps"),
    (safetensors({"a": entry(offsets=(4, 12))}, 12), "gap"),
    (safetensors({"a": entry()}, 9), "8 bytes, but 9 follow"),
    (npy((10**12,)), r"shape \[1000000000000\] needs 4,000,000,000,000 bytes"),
    (npy((-1,)), "size in the shape is -1"),
    (npy((2,), "<U1"), "<U1, which a tensor cannot hold"),
    (b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 10,000"),
    (zipped(npy((10**9,))), "should have 4,000,000,0.. bytes"),
    (zipped(npy((10**9,)), zipfile.ZIP_DEFLATED, 2**33), "claims 8,589,934,592 bytes"),
    (zipped(npy((100,)), zipfile.ZIP_DEFLATED, 500), "ends early"),
    (zipped(npy((2,))).replace(bytes(8) + b"PK", b"\1" * 8 + b"PK"), "checksum"),
    (zipped(b"", name="notes.txt"), "neither PyTorch's nor NumPy's"),
    (b"GGUF\1\0\0\0", "version 1 is not supported"),
    (gguf(counts=(2**60, 0)), "a header of 1,152,921,504,606,846,976 tensors"),
    (gguf(pairs=[(b"k", struct.pack("<IQ", 8, 2**50))]), "metadata 'k': .*a string needs"),
    (gguf(pairs=[(b"k", struct.pack("<IIQ", 9, 8, 2**50))]), "a list of .* strings needs"),
    (gguf(pairs=[(b"k", b"\x09\0\0\0" + struct.pack("<IQ", 9, 1) * 5000)]), "limit of 100"),
    (gguf(pairs=[(b"k", struct.pack("<I", 77))]), "value type 77 is unknown"),
    (gguf(pairs=[(b"general.alignment", struct.pack("<II", 4, 0))]), "not a power of two"),
    (gguf([(b"a", [1] * 65, 0, 0)]), "limit of 64"),
    (gguf([(b"a", [2**40], 0, 0)]), "tensor 'a': .*the file has only"),
    (gguf([(b"a", [2**40], 10, 0)]), "tensor 'a': .*the file has only"),
    (gguf([(b"a", [33], 8, 0)]), "blocks of 32"),
    (gguf([(b"a", [1], 0, 4)]), "not a multiple of 32"),
    (gguf([(b"a", [9], 0, 0), (b"b", [1], 0, 32)]), "'b': it overlaps"),
    (gguf([(b"a", [1], 0, 0), (b"a", [1], 0, 32)]), "appears twice"),
]


@pytest.mark.parametrize(("contents", "cause"), CASES, ids=[cause for _, cause in CASES])
def test_the_error_names_the_file_and_the_cause(contents, cause, tmp_path):
    (tmp_path / "weights").write_bytes(contents)
    with pytest.raises(RuntimeError, match=f"weights: .*{cause}"):
        rushlight.load(tmp_path / "weights")


@pytest.mark.parametrize(
    "start",
    [(2 * 10**8).to_bytes(8, "little") + b"{", gguf(pairs=[(b"k", struct.pack("<IQ", 8, 10**8))])],
    ids=["safetensors", "gguf"],
)
def test_a_header_past_the_limit_is_not_read(start, tmp_path):
    with (tmp_path / "a").open("wb") as file:
        file.write(start)
        file.truncate(3 * 10**8)
    with pytest.raises(RuntimeError, match="over the limit of 100,000,000"):
        rushlight.load(tmp_path / "a")


@pytest.mark.parametrize("length", [0x280, 0x7B, 0x4B50, 0x7B20])
def test_a_headers_length_may_look_like_another_format(length):
    header = json.dumps({"a": entry()}).encode().ljust(length)
    assert rushlight.load(io.BytesIO(safetensors(header)))["a"].tolist() == [0, 0]


def flipped(path, at):
    contents = bytearray(path.read_bytes())
    contents[at] ^= 0x40
    path.write_bytes(contents)


@pytest.mark.parametrize("count", [1000, 2_500_000])
@pytest.mark.parametrize("place", [0.4, 0.7])
@pytest.mark.parametrize("kind", ["pt", "npz", "numpy", "compressed"])
def test_a_changed_byte_is_noticed(kind, place, count, tmp_path):
    path, array = tmp_path / "a.npz", np.random.default_rng(0).random(count, np.float32)
    if kind in ("pt", "npz"):
        rushlight.save({"x": rushlight.tensor(array)}, path, format=kind)
    else:
        (np.savez if kind == "numpy" else np.savez_compressed)(path, x=array)
    np.testing.assert_array_equal(rushlight.load(path)["x"], array)
    flipped(path, int(path.stat().st_size * place))
    for file in (path, io.BytesIO(path.read_bytes())):
        with pytest.raises(RuntimeError, match="damaged"):
            rushlight.load(file)
    with pytest.raises(SystemExit, match="damaged"):
        main(["convert", "-q", str(path), str(tmp_path / "b.safetensors")])
    assert list(tmp_path.iterdir()) == [path]


def test_a_changed_header_or_pickle_is_noticed(tmp_path):
    for name, old, new in (("a.npz", b"<f4", b"<i4"), ("a.pt", b"weight", b"height")):
        rushlight.save({"weight": rushlight.ones(2_000_000)}, path := tmp_path / name)
        path.write_bytes(path.read_bytes().replace(old, new))
        with pytest.raises(RuntimeError, match="checksum"):
            rushlight.load(path)


def test_sums_of_parts_join():
    data = random.Random(0).randbytes(100_000)
    for at in (0, 1, 77, 65_536, 100_000):
        sums = zlib.crc32(data[:at]), zlib.crc32(data[at:])
        assert filling.joined_sum(*sums, len(data) - at) == zlib.crc32(data)


def test_a_pickle_that_inflates_vastly_is_not_inflated():
    contents = zipped(b"N0" * 20_000_000 + b"N.", zipfile.ZIP_DEFLATED, name="a/data.pkl")
    with pytest.raises(RuntimeError, match="to 40,000,002, over the limit of 3,"):
        rushlight.load(io.BytesIO(contents))


VAST = {
    "safetensors": lambda n: safetensors(b'{"a":[' + b"{}," * n + b"0]}"),
    "strings": lambda n: safetensors(b'{"a":[' + b'"",' * n + b"0]}"),
    "index": lambda n: b'{"weight_map":[' + b"[]," * n + b"0]}",
    "gguf": lambda n: gguf(pairs=[(b"k", struct.pack("<IIQ", 9, 0, n) + bytes(n))]),
    "record": lambda n: zipped(b'{"a":[' + b"0," * n + b"0]}", name="rushlight.record"),
}


@pytest.mark.parametrize("kind", VAST)
def test_a_header_of_very_many_values_is_not_parsed(kind):
    with pytest.raises(RuntimeError, match="more values than the limit of 3,"):
        rushlight.load(io.BytesIO(VAST[kind](4_000_000)))


@pytest.mark.parametrize("format", ["safetensors", "gguf", "npz", "pt"])
def test_save_keeps_to_the_limit_on_values_which_text_does_not_count_towards(format, monkeypatch):
    monkeypatch.setattr(headers, "FREE_VALUES", 100)
    rushlight.save({}, file := io.BytesIO(), format=format, metadata={"a": '[",' * 1000})
    assert rushlight.load(io.BytesIO(file.getvalue())).metadata == {"a": '[",' * 1000}
    with pytest.raises(ValueError, match="save: the header would be over the limit"):
        rushlight.save({}, io.BytesIO(), format=format, metadata={"a": [1] * 1000})


def test_a_file_of_very_many_tensors_opens_if_there_is_the_memory(monkeypatch):
    rushlight.save(
        {str(n): rushlight.ones(1) for n in range(100)}, file := io.BytesIO(), format="safetensors"
    )
    monkeypatch.setattr(headers, "FREE_VALUES", 100)
    assert len(rushlight.load(io.BytesIO(file.getvalue()))) == 100
    monkeypatch.setattr(headers, "memory_ceiling", lambda: 100_000)
    with pytest.raises(RuntimeError, match="more values than the limit"):
        rushlight.load(io.BytesIO(file.getvalue()))


def test_a_file_that_could_never_fit_is_not_read(tmp_path, monkeypatch):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (10**9,))
    monkeypatch.setattr(buffers, "memory_ceiling", lambda: 10**8)
    with pytest.raises(MemoryError, match=r"a\.npy: its tensors take 1,000,000,000 .*mmap=True"):
        rushlight.load(tmp_path / "a.npy")


def test_what_is_not_a_file(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(1))
    with pytest.raises(FileNotFoundError, match="absent"):
        rushlight.load(tmp_path / "absent")
    with pytest.raises(IsADirectoryError if os.name == "posix" else PermissionError):
        rushlight.load(tmp_path)
    with pytest.raises(TypeError, match="a path or an open file, not int"):
        rushlight.load(3)
    with (tmp_path / "a.npy").open() as file, pytest.raises(TypeError, match="mode 'rb'"):
        rushlight.load(file)
