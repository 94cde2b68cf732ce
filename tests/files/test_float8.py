"""8-bit floats from a file keep their type, convert to others, and are saved as they were."""

import copy
import io

import pytest
import safetensors.torch
import torch

import rushlight
from rushlight._cli import main
from rushlight._core.dtypes import FLOAT8
from support import same

FLOAT8_NAMES = [dtype._name for dtype in FLOAT8]


def every_code(name, rows=2):
    return torch.arange(256, dtype=torch.uint8).repeat(rows, 1).view(getattr(torch, name))


@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("extension", ["pt", "safetensors"])
@pytest.mark.parametrize("name", FLOAT8_NAMES)
def test_both_ways(name, extension, rows, tmp_path):
    theirs, path = every_code(name, rows), tmp_path / f"a.{extension}"
    is_pt = extension == "pt"
    (torch.save if is_pt else safetensors.torch.save_file)({"w": theirs}, path)
    ours = rushlight.load(path, "cpu")["w"]
    assert (str(ours.dtype), ours.itemsize, ours.nbytes) == (str(theirs.dtype), 1, theirs.nbytes)
    same(ours.float(), theirs.float(), exact=True)
    same(ours[1:, 3::2].T.to(rushlight.float64), theirs[1:, 3::2].T.double(), exact=True)
    views = {"w": lambda x: x, "part": lambda x: x[1:, 5:9].T, "copy": lambda x: x[1].clone()}
    rushlight.save({key: view(copy.deepcopy(ours)) for key, view in views.items()}, path)
    again = (torch.load if is_pt else safetensors.torch.load_file)(path)
    for key, view in views.items():
        assert again[key].dtype is theirs.dtype
        assert again[key].view(torch.uint8).equal(view(theirs).view(torch.uint8))


@pytest.fixture
def loaded():
    torch.save(torch.nn.Parameter(every_code("float8_e5m2")[:, :100]), file := io.BytesIO())
    return rushlight.load(io.BytesIO(file.getvalue()))


def test_a_model_takes_them(loaded):
    model = rushlight.nn.Linear(100, 2, bias=False).bfloat16()
    model.load_state_dict({"weight": loaded})
    same(model.weight.detach(), every_code("float8_e5m2")[:, :100].bfloat16(), exact=True)


def test_formats_that_lack_them_name_the_type(loaded, tmp_path):
    for name in ("a.npz", "a.gguf"):
        with pytest.raises(TypeError, match=r"cannot hold .*float8_e5m2"):
            rushlight.save({"w": loaded}, tmp_path / name)


def test_the_commands(loaded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rushlight.save({"w": loaded}, "a.pt")
    main(["convert", "a.pt", "b.safetensors", "--quantize", "int8"])
    main(["inspect", "b.safetensors"])
    assert "w     float8_e5m2  [2, 100]  200 B" in capsys.readouterr().out
