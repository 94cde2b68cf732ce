"""`rushlight inspect` and `rushlight convert`."""

import argparse
import functools
import itertools
import sys

import numpy as np
import pytest
import torch

import rushlight
from rushlight._cli import main
from rushlight._files import converting, listing
from support import run_python

NAMED = ["pt", "safetensors", "npz", "gguf", "safetensors.index.json"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(converting, "_PIECE", 128)


def test_inspect(capsys):
    x = rushlight.ones(20, 32)
    tensors = {"w": rushlight.quantize(x, "q4_0"), "a\x1b": x, "b": x[0, 0].bfloat16()}
    rushlight.save(tensors, "a.gguf", metadata={"name": "tiny", "tokens": ["a"] * 1000})
    main(["inspect", "a.gguf"])
    assert capsys.readouterr().out.splitlines() == [
        "name    'tiny'",
        "tokens  ['a', 'a', 'a', 'a', 'a', 'a', ...] (1,000 items)",
        "",
        "name     type      shape     size",
        "w        q4_0      [20, 32]  360 B",
        "'a\\x1b'  float32   [20, 32]  2.6 kB",
        "b        bfloat16  []        2 B",
        "",
        "3 tensors, 1,281 elements, 2.9 kB",
    ]


def test_inspect_tells_the_scheme_int8_from_the_type(capsys):
    x = rushlight.ones(1, 999_990)
    rushlight.save({"q": rushlight.quantize(x, "int8"), "p": x.char()}, "a.pt")
    main(["inspect", "a.pt"])
    assert capsys.readouterr().out.splitlines()[1:3] == [
        "q     quantized int8  [1, 999990]  1.0 MB",
        "p     int8            [1, 999990]  1.0 MB",
    ]


def test_inspect_describes_numpys_arrays(capsys):
    rushlight.save({"mean": np.ones((2, 3))}, "a.pt")
    main(["inspect", "a.pt"])
    assert capsys.readouterr().out.startswith("mean  ndarray of float64, shape [2, 3]\n")


def test_inspect_shows_only_the_start_of_what_is_vast(capsys):
    vast = ()
    for _ in range(60):
        vast = (vast, vast)
    rushlight.save({"options": argparse.Namespace(rate=0.5, vast=vast)}, "a.pt")
    main(["inspect", "a.pt"])
    assert capsys.readouterr().out.startswith("options  {'rate': 0.5, 'vast': ((...), (...))}\n")


@pytest.mark.parametrize(("first", "second"), list(itertools.product(NAMED, repeat=2)))
def test_convert(first, second):
    x = rushlight.randn(3, 64)
    tensors = {"x": x.T, "n": rushlight.arange(3), "q": rushlight.quantize(x, "int8")}
    rushlight.save(tensors, f"a.{first}", metadata={"layers": 2})
    main(["convert", f"a.{first}", f"a.{second}"])
    loaded = rushlight.load(f"a.{second}")
    assert (list(loaded), loaded.metadata, loaded["q"].scheme) == (
        list(tensors),
        {"layers": 2},
        "int8",
    )
    assert all(loaded[name].equal(tensor) for name, tensor in tensors.items())


@pytest.mark.parametrize("extension", NAMED)
@pytest.mark.parametrize("scheme", ["int8", "q8_0", "q4_0"])
def test_convert_and_quantize(scheme, extension, capsys):
    x = rushlight.randn(5, 64)
    matrices = {"a": x, "tied": x, "b": x.bfloat16()[None], "c": rushlight.quantize(x, "q4_0")}
    others = {"bias": x[0], "steps": x.int(), "none": x[:0]}
    rushlight.save(matrices | others | {"short": x[:, :3]}, "in.pt")
    main(["convert", "in.pt", f"a.{extension}", "--quantize", scheme.upper()])
    loaded, printed = rushlight.load(f"a.{extension}"), capsys.readouterr().err
    for name, tensor in matrices.items():
        expected = tensor if tensor.scheme == scheme else rushlight.quantize(tensor, scheme)
        assert loaded[name].scheme == scheme and loaded[name].equal(expected)
    for name, tensor in others.items():
        assert not loaded[name].is_quantized and loaded[name].equal(tensor)
    assert ("short stays as it is" in printed) == (scheme != "int8")
    assert "100%" in printed


def test_cycles_and_keys_that_are_not_names():
    x = rushlight.ones(1)
    (loop := [{x: {"step": x}, (1, "a"): x}]).append(loop)
    rushlight.save(loop, "a.pt")
    main(["convert", "a.pt", "a.npz"])
    assert list(rushlight.load("a.npz")) == ["0.0.step", "0.(1, 'a')"]


def test_a_checkpoint_is_flattened_and_what_is_left_out_is_named(capsys):
    rushlight.save({"model": {"layers": [rushlight.ones(2)]}, "epoch": 3}, "a.pt")
    main(["convert", "a.pt", "a.safetensors", "--quiet"])
    assert list(rushlight.load("a.safetensors")) == ["model.layers.0"]
    assert capsys.readouterr().err.endswith("more than tensors: epoch\n")
    main(["convert", "a.pt", "one.npy"])
    assert np.load("one.npy").tolist() == [1, 1]
    main(["convert", "one.npy", "b.npz"])
    assert np.load("b.npz")["one"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("inspect absent", "rushlight inspect: absent: No such file"),
        ("inspect text", "rushlight inspect: text: it is not a safetensors"),
        ("inspect vast.pt", "more than the limit of 3,000 entries"),
        ("convert sparse.pt b.npz", "lacks 'sparse', the type of 'model.w'"),
        ("convert a.pt b.npy", "it has 2 tensors, and .npy holds one"),
        ("convert a.pt b.gguf", "GGUF cannot hold 'mask'"),
        ("convert a.pt b.npz --quantize q8_0", "tensor 'w' cannot be quantized"),
    ],
)
def test_errors_are_one_line(words, message, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("These are only words.")
    torch.save({"model": {"w": torch.eye(2).to_sparse()}}, "sparse.pt")
    rushlight.save(functools.reduce(lambda inner, _: [inner] * 2, range(60), []), "vast.pt")
    monkeypatch.setattr(listing, "_MOST_STEPS", 3000)
    rushlight.save({"w": rushlight.ones(1, 32) / 0, "mask": rushlight.ones(1).bool()}, "a.pt")
    with pytest.raises(SystemExit, match=message):
        main(words.split())
    assert list(tmp_path.glob("b.*")) == []


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_convert_holds_one_tensor_at_a_time():
    x = np.ones((1024, 1024), np.float32)
    arrays = {str(number): x for number in range(40)}
    rushlight.save(arrays, "a.safetensors")
    np.savez_compressed("a.npz", **arrays)
    done = run_python("""
        import re, rushlight
        from rushlight._cli import main
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
        rushlight.quantize(rushlight.ones(1024, 1024), "q8_0")
        before = peak()
        main("convert a.safetensors b.pt".split())
        main("convert b.pt b.gguf --quantize q8_0".split())
        main("convert a.npz b.safetensors".split())
        print(peak() - before)
    """)
    assert int(done.stdout) < 50, done.stderr  # In MB, of 160.
