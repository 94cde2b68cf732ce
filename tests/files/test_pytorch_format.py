"""PyTorch reads what Rushlight writes, and the reverse, and no pickle runs code."""

import argparse
import collections
import io
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from rushlight._core import dtypes
from rushlight._files import archive, errors
from support import from_torch, run_python, same, their_dtype

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's deprecations.


def passed(thing, writer, reader, writing=None, **reading):
    writer.save(thing, file := io.BytesIO(), **writing or {})
    return reader.load(io.BytesIO(file.getvalue()), **reading)


def rezipped(thing, change, compression=zipfile.ZIP_STORED):
    torch.save(thing, file := io.BytesIO())
    with (
        zipfile.ZipFile(file) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w", compression) as new,
    ):
        for name in old.namelist():
            if (contents := change(name.partition("/")[2], old.read(name))) is not None:
                new.writestr(name, contents)
    return io.BytesIO(out.getvalue())


def with_pickle(data):
    return rezipped(None, lambda name, contents: data if name == "data.pkl" else contents)


WAYS = [(torch, rushlight), (rushlight, torch), (rushlight, rushlight)]
ways = pytest.mark.parametrize(("writer", "reader"), WAYS, ids=["theirs", "ours", "own"])


@pytest.mark.parametrize("name", dtypes.BY_NAME)
def test_types(name):
    theirs = [(torch.rand(shape) * 99).to(their_dtype(dtypes.named(name))) for shape in ((), 0, 5)]
    same(passed(theirs, torch, rushlight), theirs, exact=True)
    ours = [from_torch(tensor) for tensor in theirs]
    same(ours, passed(ours, rushlight, torch, weights_only=True), exact=True)


@ways
@pytest.mark.parametrize("copies", [1, 100_000])
def test_offsets_strides_and_sharing(writer, reader, copies):
    base = writer.arange(10, 22).repeat(copies)
    whole, view, again = passed([base, base[4:10].view(2, 3).T, base], writer, reader)
    assert view.tolist() == [[14, 17], [15, 18], [16, 19]]
    assert (view.stride(), view.storage_offset()) == ((1, 3), 4)
    view.zero_()
    assert whole[:12].tolist() == [10, 11, 12, 13, 0, 0, 0, 0, 0, 0, 20, 21]
    assert again is whole


@pytest.mark.parametrize("reader", [torch, rushlight])
def test_what_pytorch_could_not_save_itself(reader):
    x = rushlight.ones(4)
    floats, bits, backwards = passed(
        [x, x.view(rushlight.int32), x.cumsum(0)[::-1]], rushlight, reader
    )
    bits[0] = 0
    assert (floats.tolist(), backwards.tolist()) == ([0, 1, 1, 1], [4, 3, 2, 1])


def plain_data(library):
    loop = [1]
    loop.append(loop)
    return {
        "numbers": [0, -1, 255, 2**31, -(2**70), 1.5, float("inf"), True, None, 1 + 2j],
        "text": ("", "é\n\ud800", b"", b"\x00\xff", bytearray(b"ab")),
        (1, "key"): {3: {4, (5,)}, 2.5: set(), None: ((), [], {})},
        "counts": collections.Counter("aab"),
        "ordered": collections.OrderedDict(b=1, a=2),
        "torch": [library.Size([2, 3]), library.bfloat16, library.uint16, library.qint8],
        "places": [library.device("cuda", 1), library.device("cpu"), library.strided],
        "loop": loop,
    }


@ways
def test_plain_data(writer, reader):
    loaded = passed(plain_data(writer), writer, reader, weights_only=True)
    assert repr(loaded) == repr(plain_data(reader))
    assert loaded["loop"][1] is loaded["loop"]


@ways
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_what_checkpoints_also_hold(writer, reader, protocol):
    things = [
        np.arange(6, dtype=">i2").reshape(2, 3).T,
        np.arange(6.0)[::2],
        np.zeros((0, 2), np.complex64),
        np.array(["a", "bcd"]),
        [np.float32(0.1), np.float64(2), np.bool_(True), np.str_("x"), np.str_(""), np.dtype("u2")],
        argparse.Namespace(rate=0.1, folder=Path("a/b")),
        collections.defaultdict(list, loss=[1.0]),
        collections.deque([1, 2], maxlen=5),
        [frozenset([1]), range(1, 9, 2), slice(None, 3)],
    ]
    loaded = passed(things, writer, reader, {"pickle_protocol": protocol}, weights_only=False)
    loaded[0] = loaded[0].astype(">i2")  # NumPy's own unpickling swaps the bytes.
    assert repr(loaded) == repr(things)
    assert loaded[1].flags.writeable


@ways
def test_state_dicts_and_parameters(writer, reader):
    def model(library):
        return library.nn.Sequential(library.nn.Linear(2, 3), library.nn.BatchNorm1d(3))

    original, labelled = model(writer), writer.ones(2)
    state, frozen = original.state_dict(), writer.nn.Parameter(writer.ones(2), False)
    state._metadata = collections.OrderedDict({"": {"version": 1}})
    labelled.label = frozen.label = "kept"
    saved = [state, original[0].weight, frozen, labelled]
    state, weight, frozen, labelled = passed(saved, writer, reader, weights_only=True)
    assert type(state) is collections.OrderedDict and state._metadata == {"": {"version": 1}}
    (copy := model(reader)).load_state_dict(state)
    assert copy[0].weight.tolist() == weight.tolist() == original[0].weight.tolist()
    assert type(weight) is type(frozen) is reader.nn.Parameter
    assert (weight.requires_grad, frozen.requires_grad) == (True, False)
    assert labelled.label == frozen.label == "kept"


@ways
def test_pytorchs_quantized_tensors(writer, reader):
    x = writer.linspace(-3, 3, 24).view(2, 3, 4)
    scales, points = writer.tensor([0.1, 0.2, 0.3], dtype=writer.float64), writer.tensor([1, 2, 3])
    whole = writer.quantize_per_tensor(x, 0.1, -5, writer.qint8)
    saved = [whole, whole[1].t(), writer.quantize_per_channel(x, scales, points, 1, writer.quint8)]
    loaded = passed(saved, writer, reader, weights_only=True)
    for before, after in zip(saved, loaded, strict=True):
        assert after.int_repr().tolist() == before.int_repr().tolist()
        assert str(after.dtype) == str(before.dtype)
    assert (loaded[1].q_scale(), loaded[1].q_zero_point()) == (0.1, -5)
    assert loaded[2].q_per_channel_scales().tolist() == [0.1, 0.2, 0.3]
    assert loaded[2].q_per_channel_zero_points().tolist() == [1, 2, 3]
    assert loaded[2].q_per_channel_axis() == 1


def test_pytorch_sees_other_schemes_as_their_parts():
    q = rushlight.quantize(rushlight.ones(2, 32), "q8_0")
    seen = passed({"q": q}, rushlight, torch, weights_only=True)["q"]
    assert (seen["scheme"], seen["shape"], seen["blocks"].shape) == ("q8_0", [2, 32], (68,))
    assert passed({"q": seen}, torch, rushlight)["q"]["blocks"].tolist() == seen["blocks"].tolist()


def test_marks_gradients_and_storages():
    z = torch.tensor([1 + 2j, 3 - 4j])
    things = [z.conj(), z.conj().imag, z.conj()[:1].expand(3), torch.ones(2, requires_grad=True)]
    for thing in things:
        same(passed(thing, torch, rushlight), thing.detach(), exact=True)
    for writer, reader in WAYS:
        assert passed(writer.arange(3).storage(), writer, reader).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda x: x.to(torch.float8_e4m3fn), "float8_e4m3fn"),
        (lambda x: x.to(torch.complex32), "complex32"),
        (lambda x: torch.quantize_per_tensor(x, 1.0, 0, torch.qint32), "qint32"),
        (lambda x: x.to_sparse(), "sparse"),
        (lambda x: x.to("meta"), "meta"),
        (lambda x: torch.nn.Parameter(x.to(torch.float8_e5m2)), "float8_e5m2"),
    ],
)
def test_other_kinds_of_tensor_fail_by_name_when_used(make, kind):
    loaded = passed({"odd": make(torch.ones(2, 3)), "usual": torch.ones(2)}, torch, rushlight)
    assert (loaded["odd"].shape, loaded["usual"].tolist()) == ((2, 3), [1, 1])
    for use in (lambda: loaded["odd"] + 1, lambda: rushlight.save(loaded, io.BytesIO())):
        with pytest.raises(NotImplementedError, match=kind):
            use()


def test_the_format_from_before_zip():
    x = torch.arange(12.0)
    saved = {"a": x[2:8].view(2, 3).T, "b": x, "c": torch.nn.Parameter(x.half()), "n": np.ones(2)}
    loaded = passed(saved, torch, rushlight, {"_use_new_zipfile_serialization": False})
    same([loaded[key] for key in "abc"], [saved[key].detach() for key in "abc"], exact=True)
    loaded["a"].zero_()
    assert loaded["b"].sum() == 39


def test_files_from_a_gpu_load_to_the_cpu():
    def from_gpu():
        cpu, cuda = b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:1"
        return rezipped(torch.arange(3), lambda name, contents: contents.replace(cpu, cuda))

    seen = []
    for rule in (None, "cpu", {"cuda:1": "cpu"}, lambda storage, tag: seen.append(tag) or storage):
        loaded = rushlight.load(from_gpu(), map_location=rule)
        assert (loaded.device.type, loaded.tolist()) == ("cpu", [0, 1, 2])
    assert seen == ["cuda:1"]


def test_big_endian_compressed_and_unchecksummed_archives():
    def swap(name, contents):
        if name.startswith("data/"):
            return np.frombuffer(contents, "u4").byteswap().tobytes()
        return b"big" if name == "byteorder" else contents

    saved = [torch.rand(5), torch.rand(3, dtype=torch.complex64)]
    same(rushlight.load(rezipped(saved, swap)), saved, exact=True)
    same(rushlight.load(rezipped(saved, swap, zipfile.ZIP_DEFLATED)), saved, exact=True)
    torch.serialization.set_crc32_options(False)
    try:
        same(passed(saved, torch, rushlight), saved, exact=True)
    finally:
        torch.serialization.set_crc32_options(True)


@pytest.mark.parametrize("is_zip64", [False, True])
def test_pytorch_can_map_our_files(is_zip64, tmp_path, monkeypatch):
    if is_zip64:
        monkeypatch.setattr(archive, "_SMALLEST_ZIP64", 0)
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    saved = [rushlight.ones(3, dtype=rushlight.int8), rushlight.rand(1001), rushlight.arange(7)]
    rushlight.save(saved, tmp_path / "a.bin", pickle_module=pickle, pickle_protocol=4)
    theirs = torch.load(tmp_path / "a.bin", mmap=True)
    same(saved, theirs, exact=True)
    same(rushlight.load(tmp_path / "a.bin", "cpu", pickle, mmap=True), theirs, exact=True)
    assert [tensor.data_ptr() % 64 for tensor in theirs] == [0, 0, 0]


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("weights_only", [None, True, False])
def test_a_pickle_never_runs_code(weights_only, tmp_path):
    path, thing = tmp_path / "a.pt", MakesFolder(str(tmp_path / "ran"))
    writers = [
        lambda: torch.save({"a": thing}, path),
        lambda: torch.save(thing, path, pickle_protocol=4, _use_new_zipfile_serialization=False),
        lambda: path.write_bytes(pickle.dumps(thing)),
    ]
    for write in writers:
        write()
        with pytest.raises(pickle.UnpicklingError, match=r"a\.pt: .*posix\.mkdir.*allow-list"):
            rushlight.load(path, weights_only=weights_only, pickle_module=pickle)
    assert not (tmp_path / "ran").exists()


# Each tuple holds the one before it twice.
DOUBLING = b")" + b"2\x86" * 60


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ccollections\nOrderedDict\n}X\1\0\0\0aK\1sb.", "sets the state of"),
        (b"ccollections\nOrderedDict\n)R}X\5\0\0\0itemsK\1sb.", "reserved attribute 'items'"),
        (b"ccollections\nOrderedDict\n.", "OrderedDict itself"),
        (b"ctorch\nFloatStorage\nJ\xff\xff\xff\x7f\x85R.", "calls torch.FloatStorage"),
        (b"cbuiltins\nbytearray\nJ\xff\xff\xff\x7f\x85R.", "cannot be 2147483647"),
        (b"c_codecs\nencode\nX\1\0\0\0aX\3\0\0\0hex\x86R.", "encoding cannot be 'hex'"),
        (b"ctorch\nSize\nNNN\x87R.", "torch.Size: it got 3 arguments"),
        (b"(iposix\ngetcwd\n.", "INST for 'posix getcwd' is not on the allow-list"),
        (pickle.dumps(np.array([None]), 2), "only numbers and strings"),
        (b"\x8e" + (2**60).to_bytes(8, "little") + b".", "truncated"),
        (b"]" * 200 + b"a" * 199 + b".", "limit of 100"),
        (b"})" + b"\x85" * 50_000 + b"Ns.", "limit of 100"),
        (b"}" + DOUBLING + b"Ns.", "far more than its size"),
        (b"}]Ns.", "uses a list as a key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_pickles_that_stay_on_the_list_do_no_harm_either(data, message):
    with pytest.raises(RuntimeError, match=message):
        rushlight.load(with_pickle(data))


def test_views_cannot_multiply_a_storage_without_bound():
    z = torch.ones(1 << 17, dtype=torch.complex64)
    with pytest.raises(RuntimeError, match="copies far more than the file's size"):
        passed([z.conj() for _ in range(100)], torch, rushlight)


def test_a_large_memo_index_allocates_nothing():
    assert rushlight.load(with_pickle(b"K\7r\xff\xff\xff\xff.")) == 7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda name, data: None if name == "data/0" else data, "lacks the storage"),
        (lambda name, data: data[:-1] if name == "data/0" else data, "24 bytes, but has only 23"),
        (lambda name, data: data.replace(b"K\2K\3\x86", b"K\3K\3\x86"), "outside its storage"),
    ],
)
def test_inconsistent_archives(change, message):
    with pytest.raises(RuntimeError, match=message):
        rushlight.load(rezipped(torch.ones(2, 3), change))


def nested(depth):
    return [nested(depth - 1)] if depth else 0


class Image(rushlight.Tensor):
    pass


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        ({"model": [rushlight.nn.Linear(1, 1)]}, r"obj\['model'\]\[0\] is a Linear.*state_dict"),
        ({"f": print}, "builtin_function_or_method, which load could not open"),
        (collections.namedtuple("Pair", "a b")(1, 2), r"save tuple\(it\)"),
        (collections.defaultdict(lambda: 1), r"save dict\(it\)"),
        (np.array([None]), "NumPy's type object"),
        (rushlight.ones(1).as_subclass(Image), "as_subclass"),
        (nested(101), "limit of 100"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_save_refuses_what_load_could_not_open(thing, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rushlight.save(thing, file := io.BytesIO())
    assert file.getvalue() == b""


def test_long_arrays_do_not_count_towards_the_pickles_limit(monkeypatch):
    monkeypatch.setattr(errors, "MOST_HEADER_BYTES", 5000)
    assert passed(np.ones(10_000), rushlight, rushlight).sum() == 10_000
    for writer in (torch, rushlight):
        with pytest.raises(ValueError, match=r"the pickle.* over the limit of 5,000"):
            passed([0.5] * 1000, writer, rushlight)


def test_the_deepest_nesting_that_is_saved_loads():
    assert passed(nested(100), rushlight, rushlight) == nested(100)


def test_standing_in_for_pytorch(tmp_path):
    done = run_python(f"""
        import os, rushlight
        os.chdir({str(tmp_path)!r})
        rushlight.install_as_torch()
        import torch
        model = torch.nn.Linear(2, 2)
        torch.save({{"model": model.state_dict(), "version": torch.__version__}}, "a.pth")
        loaded = torch.load("a.pth", map_location=torch.device("cpu"), weights_only=True)
        print(loaded["model"]["bias"].equal(model.bias), loaded["version"])
    """)
    assert done.stdout.split() == ["True", "2.13.0"], done.stderr
