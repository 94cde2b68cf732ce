"""What each release saved and pickled opens whole. tools/released_files.py wrote the archives."""

import copy
import io
import json
import os
import pickle
import sys
import tarfile

import pytest

import rushlight
from released_files import (
    FOLDER,
    LAYERS,
    Net,
    _doubled,
    _negated,
    describe,
    first_of,
    inputs_of,
    label,
    opened,
)
from rushlight.testing import assert_close
from support import run_python

with tarfile.open(FOLDER / "0.1.tar.xz") as _archive:
    CONTENTS = {member.name: _archive.extractfile(member).read() for member in _archive}
EXPECTED = json.loads(CONTENTS["expected.json"])
GROUPS = {}
for _name in EXPECTED["data"]:
    GROUPS.setdefault(_name.replace("torch.", "").partition(".")[0].partition("-")[0], []).append(
        _name
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for name in EXPECTED["data"]:
        (folder / name).write_bytes(CONTENTS[f"data/{name}"])
    return folder


def test_a_parameter_made_by_as_subclass_needs_no_gradient(data):
    """The one difference. 0.1 labelled it as trained, though neither PyTorch nor today's does."""
    for name in GROUPS["parameter by class"]:
        kind, layout, _, *rest = EXPECTED["data"][name]
        assert describe(opened(data / name)) == [kind, layout, name.endswith(".pt"), *rest]


@pytest.mark.parametrize("group", [name for name in GROUPS if name != "parameter by class"])
def test_data_is_as_the_release_saw_it(group, data):
    for name in GROUPS[group]:
        assert describe(opened(data / name)) == EXPECTED["data"][name], name


@pytest.mark.parametrize("suffix", ["pt", "0.pickle", "5.pickle"])
def test_views_still_share_memory(suffix, data):
    views = opened(data / f"views.{suffix}")
    views["whole"].zero_()
    assert not any(views[name].any() for name in ("transposed", "stepped", "expanded", "retyped"))
    x, storage, _ = opened(data / f"storages.{suffix}")
    storage[0] = 7
    assert x[0] == 7


@pytest.mark.parametrize("suffix", ["pt", "4.pickle"])
def test_a_random_state_goes_on_where_it_was(suffix, data):
    state, following = opened(data / f"random state.{suffix}")
    rushlight.set_rng_state(state)
    assert rushlight.rand(4).equal(following)


def test_pickled_classes_functions_and_constants_are_found():
    for data, name in EXPECTED["references"].items():
        found = pickle.loads(data.encode("latin-1"))
        # A public path says what it means, but a private one might have come to mean another thing.
        assert "rushlight._" not in data or label(found) == name


def test_a_method_that_has_moved_is_found_before_any_import():
    (data,) = [data for data, name in EXPECTED["references"].items() if name == "pin_memory"]
    done = run_python(f"import pickle; pickle.loads({data.encode('latin-1')!r})")
    assert done.returncode == 0, done.stderr


def old_layer(name):
    return pickle.loads(CONTENTS[f"layers/{name}.pickle"])


def new_layer(name):
    layer = LAYERS[name][0]()
    layer.load_state_dict(rushlight.load(io.BytesIO(CONTENTS[f"layers/{name}.pt"])))
    return layer.eval()


def trained(layer, name):
    """Return the result, the gradients and the state of one pass in training mode."""
    rushlight.manual_seed(1)
    inputs = [each.requires_grad_(each.is_floating_point()) for each in inputs_of(name)]
    result = first_of(layer.train()(*[each.clone() for each in inputs]))
    result.square().sum().backward()
    grads = {key: each.grad for key, each in layer.named_parameters()}
    return result, inputs[0].grad, grads, layer.state_dict()


@pytest.mark.parametrize("name", EXPECTED["layers"])
def test_a_layer_gives_what_it_gave_and_trains_as_a_new_one(name):
    old, new, expected = old_layer(name), new_layer(name), EXPECTED["layers"][name]
    assert list(old.state_dict()) == expected["keys"]
    assert_close(first_of(old(*inputs_of(name))), rushlight.tensor(expected["result"]))
    assert repr(old) == repr(new)
    assert_close(trained(old, name), trained(new, name), rtol=0, atol=0)


@pytest.mark.parametrize("name", EXPECTED["layers"])
def test_a_layer_has_every_attribute_of_a_new_one(name):
    for old, new in zip(old_layer(name).modules(), new_layer(name).modules(), strict=True):
        assert [each for each in vars(new) if not hasattr(old, each)] == []


@pytest.mark.parametrize("name", EXPECTED["layers"])
def test_a_layer_can_be_copied_and_saved_again(name):
    old = old_layer(name)
    copies = [copy.deepcopy(old), pickle.loads(pickle.dumps(old))]
    rushlight.save(old, file := io.BytesIO())
    with rushlight.serialization.safe_globals([Net, _doubled, _negated]):
        copies.append(rushlight.load(io.BytesIO(file.getvalue()), weights_only=False))
    for each in copies:
        assert first_of(each(*inputs_of(name))).equal(first_of(old(*inputs_of(name))))


def test_a_handle_still_removes_its_hook():
    net = old_layer("own")
    assert net.first.weight is net.second.weight
    before = net.second(x := rushlight.ones(4))
    net.handle.remove()
    assert net.second(x).equal(-before)
    net.second.register_forward_hook(_negated)  # It may get the old one's key.
    assert not net.second._forward_hooks_always_called


def test_layers_open_under_the_stand_in():
    done = run_python(
        """
        import json, pickle, tarfile, rushlight
        rushlight.install_as_torch()
        import torch
        from released_files import FOLDER, first_of, inputs_of

        archive = tarfile.open(FOLDER / "0.1.tar.xz")
        files = {member.name: archive.extractfile(member).read() for member in archive}
        for name, expected in json.loads(files["expected.json"])["layers"].items():
            layer = pickle.loads(files[f"layers/{name}.pickle"])
            result = first_of(layer(*inputs_of(name)))
            torch.testing.assert_close(result, torch.tensor(expected["result"]))
        """,
        PYTHONPATH=os.pathsep.join(sys.path),
    )
    assert done.returncode == 0, done.stderr
