"""What `load` does not build is an inert placeholder, through which every weight can be reached."""

import argparse
import copy
import datetime
import enum
import io
import pickle
import sys
import types
import warnings

import numpy as np
import pytest
import torch

import rushlight
from rushlight._cli import main
from rushlight.serialization import Placeholder, get_unsafe_globals_in_checkpoint
from support import same

SOURCE = """
import collections, torch

class Config:
    def __init__(self, content, parent=None):
        self._parent, self._content = parent, content

    def __getstate__(self):
        return dict(vars(self))

    def __setstate__(self, state):
        vars(self).update(state)

    class Inner:
        pass

class Options(dict):
    pass

class History(list):
    pass

class Point:
    def __new__(cls, x, *, y):
        made = super().__new__(cls)
        made.x, made.y = x, y
        return made

    def __getnewargs_ex__(self):
        return (self.x,), {"y": self.y}

class Image(torch.Tensor):
    pass

class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(32, width), torch.nn.BatchNorm1d(width))
        self.again, self.memory = self.body, torch.nn.GRU(2, 2)
        self.register_buffer("scratch", torch.ones(1), persistent=False)
        self.trainer = Config({"model": self})
"""


class Stage(enum.Enum):
    FIT = "fit"


@pytest.fixture
def library(monkeypatch, tmp_path):
    """A module that the program which saves has, and the one which loads does not."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "elsewhere", module := types.ModuleType("elsewhere"))
    exec(SOURCE, vars(module))
    return module


def loaded_without_it(path="a.pt", **options):
    module = sys.modules.pop("elsewhere")
    try:
        return rushlight.load(path, **options)
    finally:
        sys.modules["elsewhere"] = module


def checkpoint(library, count):
    config = library.Config({})
    config._content["rate"] = library.Config(0.1, config)
    return {
        "state_dict": {"w": torch.arange(float(count))},
        "hyper_parameters": library.Options(config=config, width=3),
        "time": datetime.datetime(2024, 2, 29, tzinfo=datetime.UTC),
        "callbacks": {Stage.FIT: library.History([1.5]), library.Config.Inner: print},
        "point": library.Point(1, y=2),
        "ragged": np.array([[1], None], object),
        "masked": np.ma.masked_equal([1, 2], 1),
        "random": np.random.RandomState(0),
        "device": torch.device("xla"),
        "arguments": argparse.Namespace(__file__="train.py"),
    }


@pytest.mark.parametrize("weights_only", [None, True, False])
@pytest.mark.parametrize(("protocol", "is_zip"), [(2, True), (2, False), (4, True), (5, False)])
@pytest.mark.parametrize("count", [3, 2_000_000])
def test_foreign_objects_do_not_block_the_weights(count, protocol, is_zip, weights_only, library):
    saved = checkpoint(library, count)
    torch.save(saved, "a.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    loaded = loaded_without_it(weights_only=weights_only)
    same(loaded["state_dict"]["w"], saved["state_dict"]["w"], exact=True)
    options = loaded["hyper_parameters"]
    assert (options.class_name, options["width"], options.width) == ("elsewhere.Options", 3, 3)
    rate = options.config._content["rate"]
    assert rate._content == 0.1 and rate._parent is options.config
    assert (type(loaded["time"]) is Placeholder) == (weights_only is not False)


@pytest.mark.parametrize("protocol", [2, 4])
def test_saving_writes_the_same_objects_back(protocol, library):
    saved = checkpoint(library, 3) | {"image": torch.ones(2).as_subclass(library.Image)}
    saved["image"].label = "kept"
    torch.save(saved, "a.pt", pickle_protocol=protocol)
    loaded = loaded_without_it()
    for twin in (loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded))):
        rushlight.save(twin, "b.pt")
        again = torch.load("b.pt", weights_only=False)
        assert list(map(type, again.values())) == list(map(type, saved.values()))
        for key in ("time", "callbacks", "ragged", "masked", "device", "arguments", "image"):
            assert repr(again[key]) == repr(saved[key])
        config = again["hyper_parameters"]["config"]
        assert config._content["rate"]._parent is config
        assert (again["point"].y, again["image"].label) == (2, "kept")
        assert again["random"].rand() == np.random.RandomState(0).rand()


@pytest.mark.parametrize("weights_only", [None, False])
@pytest.mark.parametrize(("protocol", "is_zip"), [(1, False), (2, False), (2, True)])
@pytest.mark.parametrize("width", [2, 40_000])
def test_a_whole_module_gives_up_its_state_dict(width, protocol, is_zip, weights_only, library):
    net = torch.nn.Sequential(library.Net(width))
    with warnings.catch_warnings(action="ignore"):  # The older format wants the source code.
        torch.save(net, "a.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    state = loaded_without_it(weights_only=weights_only).state_dict()
    assert list(state) == list(net.state_dict())
    same(list(state.values()), list(net.state_dict().values()), exact=True)
    assert not any(tensor.requires_grad for tensor in state.values())


def test_the_commands_reach_the_same_weights(library, capsys):
    net = library.Net(2)
    held = {
        "average": library.Config([torch.ones(1)]),
        "image": torch.ones(2).as_subclass(library.Image),
    }
    torch.save({"model": net, "time": datetime.timedelta(1), **held}, "a.pt")
    names = [f"model.{name}" for name in net.state_dict()]
    main(["convert", "-q", "a.pt", "b.safetensors"])
    converted = rushlight.load("b.safetensors")
    assert set(converted) == {*names, "model.scratch", "average._content.0", "image"}
    same([converted[name] for name in names], list(net.state_dict().values()), exact=True)
    assert capsys.readouterr().err.endswith(": model, time, average, image\n")
    main(["inspect", "a.pt"])
    printed = capsys.readouterr().out
    assert all(f"\n{name} " in printed for name in converted)
    assert "Placeholder('datetime.timedelta', arguments=(1, 0, 0))" in printed


def test_convert_keeps_and_quantizes_a_whole_module(library):
    torch.save(net := library.Net(2), "a.pt")
    main(["convert", "-q", "a.pt", "b.pt"])
    assert repr(torch.load("b.pt", weights_only=False).state_dict()) == repr(net.state_dict())
    main(["convert", "-q", "a.pt", "c.pt", "--quantize", "q8_0"])
    assert loaded_without_it("c.pt").state_dict()["again.0.weight"].scheme == "q8_0"
    main(["convert", "-q", "a.pt", "d.npz"])
    assert set(rushlight.load("d.npz")) == {*net.state_dict(), "scratch"}


def test_a_placeholder_shows_itself_and_does_nothing(library):
    torch.save([library.Config(library.History([1])), print, library.Options(a=1)], "a.pt")
    config, function, options = loaded_without_it()
    assert repr(config) == (
        "Placeholder('elsewhere.Config', state={'_content': Placeholder('elsewhere.History', "
        "members=[1]), '_parent': None})"
    )
    assert dict(options) == {"a": 1} and "a" in options and list(config._content) == [1]
    with pytest.raises(TypeError, match=r"placeholder for builtins\.print.*cannot be called"):
        function()
    with pytest.raises(AttributeError, match=r"elsewhere\.Config.*safe_globals.*no 'eval'"):
        config.eval()


def test_the_names_that_get_placeholders(library):
    torch.save(
        [library.History(), datetime.date.min, torch.ones(1), np.ones(1)], file := io.BytesIO()
    )
    file.seek(0)
    assert get_unsafe_globals_in_checkpoint(file) == ["datetime.date", "elsewhere.History"]
    with rushlight.serialization.safe_globals([datetime.date]):
        assert get_unsafe_globals_in_checkpoint(file) == ["elsewhere.History"]


def test_what_cannot_be_pickled_leaves_the_old_file(tmp_path):
    rushlight.save(1, path := tmp_path / "a.pt")
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        rushlight.save([lambda: 1], path)
    assert rushlight.load(path) == 1
