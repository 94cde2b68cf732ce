"""The formats' own libraries read what Rushlight writes, and the reverse."""

import json
import zipfile

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch

import rushlight
from rushlight._files.gguf import _UNSUPPORTED
from rushlight._kernel.quantized.schemes import BLOCK_SCHEMES
from support import from_torch, run_python, same

TYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 half bfloat16 float double cfloat"
Kind = gguf.GGMLQuantizationType


def test_safetensors(tmp_path):
    theirs = {name: (torch.rand(3, 1) * 99).to(getattr(torch, name)) for name in TYPES.split()}
    theirs |= {"empty": torch.ones(0, 2), "scalar": torch.tensor(2.0)}
    safetensors.torch.save_file(theirs, tmp_path / "a", {"format": "pt", "é": "ü"})
    ours = rushlight.load(tmp_path / "a")
    same([ours[name] for name in theirs], list(theirs.values()), exact=True)
    rushlight.save(ours, tmp_path / "b.safetensors")
    with safetensors.safe_open(tmp_path / "b.safetensors", "pt") as file:
        assert file.metadata() == ours.metadata == {"format": "pt", "é": "ü"}
        same(list(ours.values()), [file.get_tensor(name) for name in ours], exact=True)


def test_the_safetensors_library_works_on_the_stand_in(tmp_path):
    theirs = {"a": torch.tensor([1.5, 2]).bfloat16(), "b": torch.arange(3)}
    safetensors.torch.save_file(theirs, path := tmp_path / "a")
    done = run_python(f"""
        import rushlight
        rushlight.install_as_torch()
        from safetensors.torch import load_file, save_file
        loaded = load_file({str(path)!r})
        loaded["b"].add_(1)
        save_file(loaded, {str(tmp_path / "b")!r})
    """)
    assert done.returncode == 0, done.stderr
    again = safetensors.torch.load_file(tmp_path / "b")
    assert (again["a"].tolist(), again["b"].tolist()) == ([1.5, 2], [1, 2, 3])


@pytest.mark.parametrize("count", [3, 500_000])
@pytest.mark.parametrize("padding", range(4))
def test_the_safetensors_library_reads_unaligned_files_on_the_stand_in(padding, count, tmp_path):
    arrays = {"F16": np.ones(3, "f2"), "I64": np.arange(count), "F32": np.ones(count, "f4")}
    header, at = {}, 0
    for name, array in arrays.items():
        span = [at, at := at + array.nbytes]
        header[name] = {"dtype": name, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + padding)
    contents = b"".join([len(text).to_bytes(8, "little"), text, *arrays.values()])
    (path := tmp_path / "a").write_bytes(contents)
    done = run_python(f"""
        import os, rushlight
        rushlight.install_as_torch()
        from safetensors import safe_open
        with safe_open({str(path)!r}, "pt") as file:
            halves, longs, floats = map(file.get_tensor, {list(arrays)})
            print(halves.tolist(), longs[-1].item(), file.get_slice("F32")[:0].shape[0])
        del file
        os.truncate({str(path)!r}, 0)
        print(int((floats * 2 + 1).sum()))
    """)
    assert done.stdout == f"[1.0, 1.0, 1.0] {count - 1} 0\n{3 * count}\n", done.stderr


def test_safetensors_of_unsupported_types_fail_by_name_when_used(tmp_path):
    odd = torch.ones(3, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file({"odd": odd, "usual": torch.ones(2)}, tmp_path / "a")
    ours = rushlight.load(tmp_path / "a", "cpu")
    assert (str(ours["odd"].dtype), ours["usual"].tolist()) == ("F4", [1, 1])
    with pytest.raises(NotImplementedError, match="tensor 'odd' is of type 'F4'"):
        ours["odd"].float() * 2


def test_other_libraries_see_the_parts_of_quantized_tensors(tmp_path):
    x = rushlight.randn(3, 64)
    saved = {"rows": rushlight.quantize(x, "int8"), "blocks": rushlight.quantize(x, "q4_0")}
    for extension in ("safetensors", "npz", "gguf"):
        rushlight.save(saved, tmp_path / f"a.{extension}")
    in_gguf = {tensor.name: tensor.data for tensor in gguf.GGUFReader(tmp_path / "a.gguf").tensors}
    in_gguf["blocks.blocks"] = in_gguf.pop("blocks")
    in_safetensors = safetensors.torch.load_file(tmp_path / "a.safetensors")
    for seen in (in_gguf, in_safetensors, np.load(tmp_path / "a.npz")):
        parts = {name: np.asarray(seen[name]) for name in seen}
        assert parts.keys() == {"rows.codes", "rows.scales", "blocks.blocks"}
        same(saved["rows"].dequantize(), parts["rows.codes"] * parts["rows.scales"][:, None])
        same(saved["blocks"].dequantize(), gguf.dequantize(parts["blocks.blocks"], Kind.Q4_0))


@pytest.mark.parametrize("code", ["?", "u1", ">i2", ">u8", ">f2", "<f4", ">f8", ">c8", "<c16"])
def test_numpy(code, tmp_path):
    array = (np.arange(24).reshape(2, 3, 4) * (1 + 2j if "c" in code else 3)).astype(code)
    native = array.astype(array.dtype.newbyteorder("="))
    arrays = {"c": array, "fortran": np.asfortranarray(array)}
    for version, each in zip([(2, 0), (3, 0)], arrays.values(), strict=True):
        with (tmp_path / "a.npy").open("wb") as file:
            np.lib.format.write_array(file, each, version)
        same(rushlight.load(tmp_path / "a.npy"), native, exact=True)
    for save in (np.savez, np.savez_compressed):
        save(tmp_path / "a.npz", **arrays)
        ours = rushlight.load(tmp_path / "a.npz")
        same([ours["c"], ours["fortran"]], [native, native], exact=True)
        assert ours["c"].numpy().flags.aligned
    rushlight.save(ours["fortran"], tmp_path / "b.npy")
    rushlight.save(ours, tmp_path / "b.npz", metadata={"a": 1})
    theirs = np.load(tmp_path / "b.npz")
    assert theirs.files == ["c", "fortran"]
    for each in (np.load(tmp_path / "b.npy", mmap_mode="r"), *theirs.values()):
        np.testing.assert_array_equal(each, native, strict=True)


def test_numpys_bfloat16(tmp_path):
    np.save(tmp_path / "a.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    same(ours := rushlight.load(tmp_path / "a.npy"), torch.tensor([1.5, -2]).bfloat16())
    rushlight.save(ours, tmp_path / "b.npy")
    assert np.load(tmp_path / "b.npy").view(ml_dtypes.bfloat16).tolist() == [1.5, -2]


def test_arrays_that_are_not_numbers(tmp_path):
    np.savez(tmp_path / "a.npz", words=np.array(["a"]), things=np.array([{}]), x=np.ones(1))
    ours = rushlight.load(tmp_path / "a.npz")
    assert ours["x"].tolist() == [1]
    with pytest.raises(NotImplementedError, match=r"things\.npy' is of type 'object'"):
        ours["things"].tolist()
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(ValueError, match=r"a\.npy: the array holds pickled Python objects"):
        rushlight.load(tmp_path / "a.npy")


@pytest.mark.parametrize("count", [3, 1_000_000])
def test_an_archive_of_arrays_may_hold_other_things(count, tmp_path):
    np.savez(path := tmp_path / "a.npz", x=np.ones(count))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "Ones.", zipfile.ZIP_BZIP2)
        archive.writestr("__MACOSX/._x.npy", "attributes")
        archive.mkdir("folder")
    assert {name: x.sum() for name, x in rushlight.load(path).items()} == {"x": count}


def test_any_byte_but_zero_is_true(tmp_path):
    np.save(tmp_path / "a.npy", np.array([0, 2, 255], np.uint8).view(bool))
    assert rushlight.load(tmp_path / "a.npy").view(rushlight.uint8).tolist() == [0, 1, 1]


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def fields_of(reader):
    return {name: (field.types, field.contents()) for name, field in reader.fields.items()}


@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_gguf_plain_types_and_metadata(order, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "a", "llama", endianess=order)
    writer.add_custom_alignment(128)
    for kind in gguf.GGUFValueType:
        if kind.name != "ARRAY":
            value = {"STRING": "é", "BOOL": True}.get(kind.name, 0.1 if "FLOAT" in kind.name else 7)
            writer.add_key_value(kind.name, value, kind)
            writer.add_key_value(f"{kind.name}s", [value] * 2, gguf.GGUFValueType.ARRAY, kind)
    codes = ["f2", "f4", "f8", "i1", "i2", "i4", "i8"]
    arrays = {code: np.arange(6).reshape(1, 2, 3).astype(code) for code in codes}
    for name, array in arrays.items():
        writer.add_tensor(name, array.copy())
    finish(writer)
    ours = rushlight.load(tmp_path / "a")
    same(list(ours.values()), list(arrays.values()), exact=True)
    assert ours.metadata["general.architecture"] == "llama"
    assert repr([ours.metadata[key] for key in ("UINT32", "INT32s")]) == "[7, [7, 7]]"
    rushlight.save(ours, tmp_path / "b.gguf")
    theirs = gguf.GGUFReader(tmp_path / "b.gguf")
    assert fields_of(theirs) == fields_of(gguf.GGUFReader(tmp_path / "a"))
    same(list(ours.values()), [tensor.data for tensor in theirs.tensors], exact=True)


@pytest.mark.parametrize("scheme", BLOCK_SCHEMES)
def test_gguf_blocks(scheme, tmp_path):
    kind, layout = Kind[scheme.upper()], BLOCK_SCHEMES[scheme]
    blocks = np.random.default_rng(0).integers(64, size=(3, 2 * layout.block_bytes), dtype=np.uint8)
    writer = gguf.GGUFWriter(tmp_path / "a", "llama")
    writer.add_tensor("q", blocks, raw_dtype=kind)
    finish(writer)
    q = rushlight.load(tmp_path / "a")["q"]
    same(q.dequantize(), gguf.dequantize(blocks, kind))
    rushlight.save({"whole": q, "part": q[1:, layout.block :]}, tmp_path / "b.gguf")
    whole, part = gguf.GGUFReader(tmp_path / "b.gguf").tensors
    assert whole.tensor_type == part.tensor_type == kind
    np.testing.assert_array_equal(whole.data, blocks)
    np.testing.assert_array_equal(part.data, blocks[1:, layout.block_bytes :])


def test_unknown_gguf_types_fail_by_name_when_used(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "a", "llama")
    for code, (name, block, block_bytes) in _UNSUPPORTED.items():
        assert Kind(code).name == name
        if name != "Q8_1":  # The library still has the size from when its scales were floats.
            assert gguf.GGML_QUANT_SIZES[code] == (block, block_bytes)
    writer.add_tensor("odd", np.zeros((2, 66), np.uint8), raw_dtype=Kind.IQ2_XXS)
    writer.add_tensor("new", np.zeros(3, np.float32))
    writer.add_tensor("usual", np.ones(2, np.float32))
    writer.tensors[0]["new"].dtype = 999
    finish(writer)
    ours = rushlight.load(tmp_path / "a")
    assert (ours["odd"].shape, ours["usual"].tolist()) == ((2, 256), [1, 1])
    assert str(ours["odd"].dtype) == "IQ2_XXS"
    for name, kind in (("odd", "IQ2_XXS"), ("new", "GGUF type 999")):
        with pytest.raises(NotImplementedError, match=f"tensor '{name}' is of type '{kind}'"):
            ours[name].sum()


@pytest.fixture
def index(tmp_path):
    safetensors.torch.save_file({"a": torch.ones(2)}, tmp_path / "1.safetensors", {"format": "pt"})
    torch.save({"é": torch.arange(2)}, tmp_path / "2.bin")
    return {"metadata": {"total_size": 24}, "weight_map": {"a": "1.safetensors", "é": "2.bin"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_an_index_as_editors_save_it(encoding, index, tmp_path):
    text = "\n" * 5000 + json.dumps(index, indent="\t", ensure_ascii=False)
    (tmp_path / "index").write_text(text, encoding, newline="\r\n")
    ours = rushlight.load(tmp_path / "index")
    assert {name: tensor.tolist() for name, tensor in ours.items()} == {"a": [1, 1], "é": [0, 1]}
    assert ours.metadata == {"format": "pt"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": "../1.safetensors"}, "not a file within"),
        ({"a": "x/../../1.safetensors"}, "not a file within"),
        ({"a": "/1.safetensors"}, "not a file within"),
        ({"a": "3.safetensors"}, "the shard '3.safetensors' is missing"),
        ({"a": "index"}, "an index, not a shard"),
        ({"b": "2.bin"}, "'2.bin' lacks the tensor 'b'"),
        ({"a": 1}, "no weight_map"),
    ],
)
def test_a_bad_index(change, message, index, tmp_path):
    index["weight_map"] |= change
    (tmp_path / "index").write_text(json.dumps(index))
    with pytest.raises((RuntimeError, FileNotFoundError), match=f"index: .*{message}"):
        rushlight.load(tmp_path / "index")


def test_our_shards_are_the_usual_ones(tmp_path):
    theirs = {name: torch.rand(10) for name in "abcde"}
    ours = {name: from_torch(tensor) for name, tensor in theirs.items()}
    rushlight.save(ours, tmp_path / "model.safetensors.index.json", max_shard_size=80)
    index = json.loads((tmp_path / "model.safetensors.index.json").read_text())
    assert index["metadata"] == {"total_size": 200}
    assert index["weight_map"]["e"] == "model-00003-of-00003.safetensors"
    for name, shard in index["weight_map"].items():
        assert safetensors.torch.load_file(tmp_path / shard)[name].equal(theirs[name])
