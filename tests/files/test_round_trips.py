"""Every format gives back what it was given."""

import copy
import gzip
import io
import math
import pickle
import sys
import tempfile
from functools import partial

import numpy as np
import pytest
import torch

import rushlight
from rushlight._core import dtypes
from rushlight._files import sink, source
from rushlight._kernel.quantized.schemes import BLOCK_SCHEMES
from rushlight._ops.quantized.packed import from_blocks
from support import from_torch, same, their_dtype, to_torch

NAMED = ["pt", "safetensors", "npz", "gguf", "safetensors.index.json"]
FLOAT8 = {dtype._name for dtype in dtypes.FLOAT8}
LACKS = {
    "npy": FLOAT8,
    "npz": FLOAT8,
    "safetensors": {"complex128"},
    "gguf": {"bool", "uint8", "uint16", "uint32", "uint64", "complex64", "complex128"} | FLOAT8,
}
SCHEMES = [*BLOCK_SCHEMES, "int8", "qint8", "quint8", "qint8 by row", "quint8 by column"]


@pytest.fixture(params=["read", "mapped"])
def either_size(request, monkeypatch):
    """Run a test again as if its files and tensors were large."""
    if request.param == "mapped":
        monkeypatch.setattr(source, "SMALLEST_MAPPED", 1)
        monkeypatch.setattr(rushlight, "load", partial(rushlight.load, mmap=True))
        monkeypatch.setattr(sink, "_PIECE", 48)


def through(path, tensors, **keywords):
    rushlight.save(tensors, path, **keywords)
    return rushlight.load(path)


@pytest.mark.parametrize("extension", ["pt", "safetensors", "npz", "gguf", "npy"])
@pytest.mark.parametrize("name", dtypes.BY_NAME)
def test_types_and_shapes(name, extension, tmp_path, either_size):
    path, dtype = tmp_path / f"a.{extension}", their_dtype(dtypes.named(name))
    shapes = [(), (0,), (3, 0, 2), (1,), (2, 3, 5)]
    theirs = {str(shape): (torch.rand(shape) * 100).int().to(dtype) for shape in shapes}
    ours = {key: from_torch(tensor) for key, tensor in theirs.items()}
    if name in LACKS.get(extension, ()):
        what = "" if extension.startswith("np") else r"'\(\)', which is "
        with pytest.raises(TypeError, match=f"cannot hold {what}torch.{name}"):
            rushlight.save(ours["()"] if extension == "npy" else ours, path)
        assert list(tmp_path.iterdir()) == []
        return
    if extension == "npy":
        loaded = {key: through(path, tensor) for key, tensor in ours.items()}
    else:
        loaded = through(path, ours)
    assert list(loaded) == list(ours)
    same(list(loaded.values()), list(theirs.values()), exact=True)


@pytest.mark.parametrize("extension", [*NAMED, "npy"])
@pytest.mark.parametrize("copies", [1, 200_000])
def test_saving_writes_values_not_memory_order(extension, copies, tmp_path):
    x = rushlight.tensor([[1, 2, 3], [4, 5, 6]]).repeat(1, copies)
    views = [x.T, rushlight.tensor([7]).expand(3 * copies), x[::-1, ::-2], (x * 2)[1:, 1:]]
    for view in views:
        path = tmp_path / f"a.{extension}"
        loaded = through(path, view) if extension == "npy" else through(path, {"k": view})["k"]
        same(loaded, to_torch(view), exact=True)


def quantized(scheme, shape=(4, 512)):
    x, name = rushlight.randn(shape), scheme.split()[0]
    if scheme in ("int8", "q8_0", "q4_0"):
        return rushlight.quantize(x, scheme)
    if scheme in BLOCK_SCHEMES:
        layout = BLOCK_SCHEMES[scheme]
        count = math.prod(shape) // layout.block * layout.block_bytes
        # No half made of bytes under 64 is infinite.
        return from_blocks(scheme, rushlight.randint(64, (count,), dtype=rushlight.uint8), shape)
    if scheme == name:
        return rushlight.quantize_per_tensor(x, 0.1, 7, getattr(rushlight, name))
    axis = int(scheme.endswith("column"))
    scales = rushlight.rand(shape[axis], dtype=rushlight.float64) + 0.01
    points = rushlight.randint(100, (shape[axis],))
    return rushlight.quantize_per_channel(x, scales, points, axis, getattr(rushlight, name))


@pytest.mark.parametrize("extension", NAMED)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_quantized_tensors_and_their_views(scheme, extension, tmp_path):
    q, everything = quantized(scheme), rushlight.arange(2048).view(4, 512)
    views = {
        "whole": lambda x: x,
        "rows": lambda x: x[1:3],
        "blocks": lambda x: x[::-2, 256:],
        "across": lambda x: x[:, 30:34].T,
        "flat": lambda x: x.view(-1)[700:1100],
        "backwards": lambda x: x[2, ::-1],
        "one": lambda x: x[3, 5],
        "none": lambda x: x[2:2],
        "expanded": lambda x: x[1].expand(3, 512),
    }
    loaded = through(tmp_path / f"a.{extension}", {key: f(q) for key, f in views.items()})
    assert list(loaded) == list(views)
    values = to_torch(q.dequantize()).view(-1)
    for key, view in views.items():
        assert (loaded[key].scheme, loaded[key].dtype) == (q.scheme, q.dtype), key
        assert torch.equal(
            to_torch(loaded[key].dequantize()), values[to_torch(view(everything))]
        ), key
    assert loaded["whole"].nbytes == q.nbytes
    if "by" in scheme:
        assert loaded["whole"].q_per_channel_axis() == q.q_per_channel_axis()
        assert loaded["whole"].q_per_channel_scales().equal(q.q_per_channel_scales())


@pytest.mark.parametrize("extension", NAMED)
@pytest.mark.parametrize("scheme", ["int8", "q8_0", "qint8"])
def test_empty_quantized_tensors(scheme, extension, tmp_path):
    tensors = {str(shape): quantized(scheme, shape) for shape in [(0, 32), (3, 0)]}
    loaded = through(tmp_path / f"a.{extension}", tensors)
    assert [(q.scheme, q.shape) for q in loaded.values()] == [(scheme, (0, 32)), (scheme, (3, 0))]


@pytest.mark.parametrize("scheme", ["int8", "q8_0", "qint8"])
def test_quantized_views_still_alias_in_pytorchs_format(scheme, tmp_path, either_size):
    q = quantized(scheme)
    whole, row = through(tmp_path / "a.pt", [q, q[1]])
    row.zero_()
    assert whole.abs().sum(1).eq(0).tolist() == [False, True, False, False]
    assert rushlight.load(tmp_path / "a.pt")[0].equal(q)


@pytest.mark.parametrize("scheme", ["int8", "q8_0", "qint8"])
def test_a_slice_does_not_drag_its_whole_storage_along(scheme, tmp_path):
    q = quantized(scheme, (64, 512))
    rushlight.save({"row": q[5], "piece": q[6, 3:9]}, tmp_path / "a.safetensors")
    assert (tmp_path / "a.safetensors").stat().st_size < q.nbytes / 8


METADATA = {
    "text": "héllo",
    "count": 3,
    "rate": 0.5,
    "flag": True,
    "small": np.uint8(4),
    "exact": np.float64(0.1),
    "words": ["a", "", "\udcff"],
    "stray": "\udcfe",
    "wide": [np.int64(1), np.int64(-2)],
}


@pytest.mark.parametrize("extension", NAMED)
@pytest.mark.parametrize("extra", [{}, {"long": ["token"] * 20_000}])
def test_metadata_keeps_its_types_and_follows_the_tensors(extension, extra, tmp_path):
    metadata = METADATA | extra
    first = through(tmp_path / f"a.{extension}", {"x": rushlight.ones(2)}, metadata=metadata)
    second = through(tmp_path / "b.gguf", first.copy())
    assert list(second) == ["x"]
    assert {k: repr(v) for k, v in second.metadata.items()} == {
        k: repr(v) for k, v in metadata.items()
    }
    assert through(tmp_path / "c.gguf", first, metadata={}).metadata == {}


class Pipe:
    """Can neither seek nor tell."""

    def __init__(self):
        self.contents = io.BytesIO()

    def write(self, data):
        self.contents.write(data)


@pytest.mark.parametrize("format", ["pt", "safetensors", "npz", "gguf"])
def test_file_objects(format, tmp_path):
    tensors, path = {"x": rushlight.arange(5)}, tmp_path / f"a.{format}"
    rushlight.save(tensors, pipe := Pipe(), format=format)
    with path.open("wb") as file:
        rushlight.save(tensors, f=file)
    assert path.read_bytes() == pipe.contents.getvalue()
    with path.open("rb") as file:
        assert rushlight.load(f=file)["x"].tolist() == [0, 1, 2, 3, 4]
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        rushlight.save(tensors, file, format=format)
    with gzip.open(tmp_path / "a.gz") as file:
        assert rushlight.load(file)["x"].tolist() == [0, 1, 2, 3, 4]
    with tempfile.SpooledTemporaryFile() as file:
        file.write(b"before")
        rushlight.save(tensors, file, format=format)
        file.seek(6)
        assert rushlight.load(file)["x"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("extension", ["pt", "SafeTensors", "npz", "gguf"])
def test_contents_decide_and_names_do_not(extension, tmp_path):
    rushlight.save({"é/x": np.arange(3)}, bytes(tmp_path / f"a.{extension}"))
    (tmp_path / f"a.{extension}").rename(tmp_path / "a.npy")
    assert rushlight.load(str(tmp_path / "a.npy"))["é/x"].tolist() == [0, 1, 2]
    assert through(tmp_path / f"b.{extension}", {}) == {}


@pytest.mark.parametrize("extension", NAMED)
def test_map_location(extension, tmp_path):
    path, seen = tmp_path / f"a.{extension}", []
    q = quantized("int8")
    rushlight.save({"x": rushlight.arange(3), "q": q}, path)
    rules = ["cpu", rushlight.device("cpu"), {"cuda:0": "cpu"}, lambda s, _: s.clone()]
    rules += lambda s, _: s.cpu(), lambda s, _: s.to(device="cpu")
    for rule in (*rules, lambda storage, location: seen.append(location)):
        loaded = rushlight.load(path, rule, weights_only=True)
        assert loaded["x"].tolist() == [0, 1, 2]
        assert loaded["q"].scheme == "int8" and loaded["q"].equal(q)
    assert set(seen) == {"cpu"}
    with pytest.raises(RuntimeError, match="mps"):
        rushlight.load(path, "mps")


ONE = rushlight.ones(32)


@pytest.mark.parametrize(
    ("thing", "name", "keywords", "message"),
    [
        (ONE, "a.safetensors", {}, "holds a dict from names to tensors, not a Tensor"),
        ({"a": {"b": ONE}}, "a.gguf", {}, r"obj\['a'\] is a dict, but .gguf needs a tensor"),
        ({1: ONE}, "a.npz", {}, "needs strings as names"),
        ({"\udc80": ONE}, "a.safetensors", {}, "cannot hold the name .* lone surrogate"),
        ({"\udc80": ONE}, "a.safetensors.index.json", {}, "cannot hold the name"),
        ({"\udc80": ONE}, "a.npz", {}, "cannot hold the name"),
        ({"\ud800": ONE}, "a.gguf", {}, "cannot hold the name"),
        pytest.param(
            *({"a": ONE}, "c:a.safetensors.index.json", {}, "cannot list a shard called"),
            marks=pytest.mark.skipif(sys.platform == "win32", reason="there it names a drive"),
        ),
        ({"a": np.array(["b"])}, "a.npz", {}, r"obj\['a'\] is of NumPy's type <U1"),
        ({"a": torch.ones(1)}, "a.npz", {}, "is a torch.Tensor, .* rushlight.from_dlpack"),
        ({"a": ONE}, "a.npy", {}, "obj is a dict"),
        ({"__metadata__": ONE}, "a.safetensors", {}, "keeps the name"),
        (ONE, "a.npy", {"metadata": {"a": "b"}}, "cannot hold metadata"),
        (ONE, "a.pt", {"metadata": {"a": "b"}}, "only a dict can have metadata"),
        ({}, "a.gguf", {"metadata": {"a": [1, "b"]}}, "metadata 'a': .* not int and str"),
        ({}, "a.gguf", {"metadata": {"a": 2**64}}, "at most 64 bits"),
        ({}, "a.gguf", {"metadata": {"general.alignment": 48}}, "not a power of two"),
        ({}, "a.gguf", {"metadata": {"general.alignment": np.uint64(32)}}, "an int or a uint32"),
        ({}, "a.gguf", {"metadata": {"general.alignment": np.int32(32)}}, "an int or a uint32"),
        ({}, "a.gguf", {"metadata": {"general.alignment": True}}, "an int or a uint32"),
        ({}, "a.gguf", {"metadata": {"": 1}}, "key has from 1 to 65,535 bytes"),
        ({}, "a.gguf", {"metadata": {"k" * 65_536: 1}}, "key has from 1 to 65,535 bytes"),
        ({}, "a.gguf", {"metadata": {"a": [[1], [2]]}}, "lists within lists"),
        ({}, "a.gguf", {"metadata": {"a": np.ones((2, 2))}}, "lists within lists"),
        ({"a" * 64: ONE}, "a.gguf", {}, "limit is 63 bytes"),
        ({"é" * 32: ONE}, "a.gguf", {}, "limit is 63 bytes"),
        ({"a\0b": ONE}, "a.gguf", {}, "none of them zero"),
        ({"a" * 57: rushlight.quantize(ONE, "int8")}, "a.gguf", {}, r"a\.scales'.* 63 bytes"),
        ({"a": ONE.view(2, 2, 2, 2, 2)}, "a.gguf", {}, "5 dimensions; ggml's limit is 4"),
        ({"a": ONE, "a.npy": ONE}, "a.npz", {}, "NumPy would take the name"),
        ({}, "a.npz", {"metadata": {"a": None}}, "not NoneType"),
        ({}, "a", {"format": "onnx"}, "'onnx' is not one of"),
        ({}, "a.safetensors", {"max_shard_size": 9}, "need a path that ends in"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(thing, name, keywords, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        rushlight.save(thing, tmp_path / name, **keywords)
    assert list(tmp_path.iterdir()) == []


def test_what_is_just_within_ggmls_limits(tmp_path):
    tensors, metadata = {"a" * 63: ONE.view(2, 2, 2, 4)}, {"general.alignment": np.uint32(64)}
    assert through(tmp_path / "a.gguf", tensors, metadata=metadata)["a" * 63].shape == (2, 2, 2, 4)


@pytest.mark.parametrize("extension", ["pt", "safetensors", "npz"])
def test_lists_within_lists_in_other_formats(extension, tmp_path):
    metadata = {"nested": [[1, 2], ["x"]]}
    assert through(tmp_path / f"a.{extension}", {}, metadata=metadata).metadata == metadata


def test_quantized_tensors_are_never_lost_silently(tmp_path):
    q = rushlight.quantize(ONE, "int8")
    with pytest.raises(TypeError, match="cannot hold a quantized tensor"):
        rushlight.save(q, tmp_path / "a.npy")
    with pytest.raises(ValueError, match=r"needs the name 'q\.scales'"):
        rushlight.save({"q": q, "q.scales": ONE}, tmp_path / "a.safetensors")


def test_an_open_file_at_its_end_and_bare_contents_get_advice():
    rushlight.save(ONE, file := io.BytesIO())
    with pytest.raises(RuntimeError, match=r"<BytesIO>: the file is at its end.*seek\(0\)"):
        rushlight.load(file)
    with pytest.raises(ValueError, match=r"load: these bytes are not a path.*BytesIO"):
        rushlight.load(file.getvalue())


def test_naming_the_format_still_gives_shards(tmp_path):
    path = tmp_path / "a.safetensors.index.json"
    rushlight.save({"a": ONE, "b": ONE}, path, format="safetensors", max_shard_size=ONE.nbytes)
    assert len(list(tmp_path.iterdir())) == 3 and list(rushlight.load(path)) == ["a", "b"]


@pytest.mark.parametrize("extension", ["pt", "safetensors", "npz", "gguf"])
def test_text_that_is_not_unicode_survives_where_it_can(extension, tmp_path):
    name, metadata = "\udc80" if extension in ("pt", "gguf") else "a", {"\udc81": "", "b": "\udc82"}
    rushlight.save({name: ONE}, path := tmp_path / f"a.{extension}", metadata=metadata)
    assert (list(rushlight.load(path)), rushlight.load(path).metadata) == ([name], metadata)


def test_shards_may_have_any_kind_of_space_in_their_names(tmp_path):
    rushlight.save({"a": ONE}, path := tmp_path / "my\u3000model.safetensors.index.json")
    assert rushlight.load(path)["a"].equal(ONE)


def test_named_tensors_are_pickled_and_copied_with_their_metadata(tmp_path):
    rushlight.save({"a": ONE}, path := tmp_path / "a.npz", metadata={"layers": 2})
    loaded = rushlight.load(path)
    stream = pickle.dumps(loaded)
    assert b"rushlight._" not in stream
    for twin in (pickle.loads(stream), copy.deepcopy(loaded), copy.copy(loaded)):
        assert (type(twin), twin.metadata) == (type(loaded), {"layers": 2}) and twin["a"].equal(ONE)


def test_a_gzipped_file_gets_advice_that_works(tmp_path):
    with gzip.open(path := tmp_path / "a.pt.gz", "wb") as file:
        rushlight.save(ONE, file)
    with pytest.raises(ValueError, match=r"load gzip.open\(path\)"):
        rushlight.load(path)
    with gzip.open(path) as file:
        assert rushlight.load(file).equal(ONE)


@pytest.mark.parametrize("extension", ["pt", "safetensors", "npz", "gguf"])
def test_a_half_in_the_metadata_becomes_a_float(extension, tmp_path):
    rushlight.save({}, path := tmp_path / f"a.{extension}", metadata={"rate": np.float16(0.5)})
    assert rushlight.load(path).metadata == {"rate": 0.5}
