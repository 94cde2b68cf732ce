"""PyTorch reads what Rushlight writes, and the reverse, and no pickle runs code."""

import argparse
import collections
import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight
from rushlight._core import dtypes
from rushlight._files import archive, budget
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
@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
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
        (lambda x: x.to(torch.complex32), "complex32"),
        (lambda x: torch.quantize_per_tensor(x, 1.0, 0, torch.qint32), "qint32"),
        (lambda x: x.to_sparse_bsc((1, 1)), "sparse"),
        (lambda x: x.to("meta"), "meta"),
        (lambda x: torch.nn.Parameter(x.double().to_sparse_bsr((1, 1))), "sparse"),
    ],
)
def test_other_kinds_of_tensor_are_kept_but_fail_by_name_when_used(make, kind):
    odd = make(torch.ones(2, 3))
    loaded = passed({"odd": odd, "usual": torch.ones(2)}, torch, rushlight)
    assert (loaded["odd"].shape, loaded["usual"].tolist()) == ((2, 3), [1, 1])
    assert str(loaded["odd"].dtype) == str(odd.dtype)
    assert repr(passed(loaded, rushlight, torch)["odd"]) == repr(odd)
    for use in (lambda: loaded["odd"] + 1, lambda: rushlight.save(loaded["odd"][0], io.BytesIO())):
        with pytest.raises(NotImplementedError, match=kind):
            use()


@pytest.mark.parametrize("protocol", [1, 2, 5])
@pytest.mark.parametrize("is_zip", [False, True])
def test_every_protocol_in_both_formats(is_zip, protocol):
    x = torch.arange(12.0)
    saved = {"a": x[2:8].view(2, 3).T, "b": x, "c": torch.nn.Parameter(x.half()), "n": np.ones(2)}
    options = {"_use_new_zipfile_serialization": is_zip, "pickle_protocol": protocol}
    loaded = passed(saved, torch, rushlight, options)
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


# Each tuple holds the one before it twice.
DOUBLING = b")" + b"2\x86" * 60


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ccollections\nOrderedDict\n}X\1\0\0\0aK\1sb.", "sets the state of"),
        (b"cbuiltins\nbytearray\nJ\xff\xff\xff\x7f\x85R.", "cannot be 2147483647"),
        (b"c_codecs\nencode\nX\1\0\0\0aX\3\0\0\0hex\x86R.", "encoding cannot be 'hex'"),
        (b"ctorch\nSize\nNNN\x87R.", "torch.Size: it got 3 arguments"),
        (b"\x8e" + (2**60).to_bytes(8, "little") + b".", "truncated"),
        (b"ccollections\ndeque\nq\0" + b"h\0)Rq\1" + b"0h\0)Rh\1aq\1" * 200 + b".", "limit of 100"),
        (b"(" * 20_000, "nested deeper than 10,000"),
        (b"N" * 20_000, "nested deeper than 10,000"),
        (pickle.dumps({n * (2**61 - 1): 0 for n in range(3000)}, 2), "far more than its size"),
        (b"})" + b"\x85" * 50_000 + b"Ns.", "limit of 100"),
        (b"}" + DOUBLING + b"Ns.", "far more than its size"),
        (b"}]Ns.", "uses a list as a key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_pickles_that_stay_on_the_list_do_no_harm_either(data, message):
    with pytest.raises(RuntimeError, match=message):
        rushlight.load(with_pickle(data))


def test_a_pickle_may_not_spend_a_byte_on_each_object(monkeypatch):
    monkeypatch.setattr(budget, "_FREE_OBJECTS", 300)
    assert len(passed([([], {}) for _ in range(5000)], torch, rushlight)) == 5000
    for filler in (b"]", b"N0"):
        with pytest.raises(RuntimeError, match="far more objects than its size"):
            rushlight.load(with_pickle(filler * 1000))


def test_an_attribute_cannot_hide_a_method_of_plain_data():
    loaded = rushlight.load(with_pickle(b"ccollections\nOrderedDict\n)R}X\5\0\0\0itemsK\1sb."))
    assert (loaded.class_name, loaded.state) == ("collections.OrderedDict", {"items": 1})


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


@ways
def test_long_lists_of_numbers(writer, reader):
    numbers = [*range(-5, 70_000, 7), None, True, 0.5, 2**70, *[False] * 20, "end"]
    assert repr(passed([numbers, numbers[:-1]], writer, reader)) == repr([numbers, numbers[:-1]])


def test_a_state_dict_keeps_its_versions_beside_metadata():
    state = rushlight.nn.BatchNorm1d(1).state_dict()
    loaded = passed(state, rushlight, rushlight, {"metadata": {"a": 1}})
    again = passed(loaded, rushlight, rushlight)
    assert (again.metadata, again._metadata) == ({"a": 1}, state._metadata)


def test_pytorchs_own_tensors_can_be_saved():
    same(passed([torch.arange(3)], rushlight, rushlight), [torch.arange(3)])


@pytest.mark.parametrize("count", [3, 1_000_000])
def test_the_stand_in_unpickles_pytorchs_tensors(count, tmp_path):
    x = torch.arange(float(count))
    labelled, parameter = x.to(torch.uint16), torch.nn.Parameter(x, requires_grad=False)
    labelled.label = parameter.label = "kept"
    things = [x[1:], x.bfloat16(), labelled, parameter, torch.nn.Linear(1, 2).state_dict()]
    things += torch.quantize_per_tensor(x, 0.5, 1, torch.qint8), x.shape, x.dtype, x.device
    for protocol in (2, 5):
        (tmp_path / f"{protocol}.pkl").write_bytes(pickle.dumps(things, protocol))
    done = run_python(f"""
        import pathlib, pickle, rushlight
        rushlight.install_as_torch()
        import torch
        for path in pathlib.Path({str(tmp_path)!r}).glob("*.pkl"):
            things = pickle.loads(path.read_bytes())
            assert things[2].label == things[3].label == "kept"
            torch.save(things, path.with_suffix(".pt"))
    """)
    assert done.returncode == 0, done.stderr
    for protocol in (2, 5):
        assert repr(torch.load(tmp_path / f"{protocol}.pt")) == repr(things)


def test_standing_in_for_pytorch(tmp_path):
    done = run_python(f"""
        import os, rushlight
        os.chdir({str(tmp_path)!r})
        rushlight.install_as_torch()
        import torch
        model = torch.nn.Linear(2, 2)
        torch.save({{"model": model.state_dict(), "version": torch.__version__}}, "a.pth")
        loaded = torch.load("a.pth", map_location=torch.device("cpu"), weights_only=True)
        from torch.serialization import safe_globals
        assert safe_globals is torch.serialization.safe_globals
        print(loaded["model"]["bias"].equal(model.bias), loaded["version"])
    """)
    assert done.stdout.split() == ["True", "2.13.0"], done.stderr
