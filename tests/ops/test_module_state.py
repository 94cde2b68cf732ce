"""Modules give and load their state as PyTorch's do. Each program runs on both."""

import copy
import functools
import pickle
from collections import OrderedDict
from pathlib import Path
from unittest import mock

import pytest
import torch

import rushlight
from rushlight import nn
from support import same


def plain(thing):
    """Return what a program saw, in a form that compares between the libraries."""
    if isinstance(thing, torch.Tensor | rushlight.Tensor):
        return type(thing).__name__, str(thing.dtype), thing.requires_grad, thing.tolist()
    if isinstance(thing, torch.nn.Module | nn.Module):
        return type(thing).__name__
    if isinstance(thing, dict):
        return plain([*thing.items(), getattr(thing, "_metadata", None)])
    return [plain(each) for each in thing] if isinstance(thing, list | tuple) else thing


def agree(program):
    assert plain(program(rushlight)) == plain(program(torch))


def outcome(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return type(error)


def norms(lib):
    return lib.nn.Sequential(lib.nn.RMSNorm(2), lib.nn.Sequential(lib.nn.BatchNorm1d(1)))


def shifted(model):
    state = model.state_dict()
    state.update({key: value + 2 for key, value in state.items()})
    return state


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("is_present", [False, True])
@pytest.mark.parametrize("methods", ["get set", "get", "set", ""])
def test_extra_state(methods, is_present, strict):
    def program(lib):
        seen = []
        members = {
            "get_extra_state": lambda self: {"calls": 3},
            "set_extra_state": lambda self, state: seen.append(plain([state, self.weight])),
        }
        chosen = {name: each for name, each in members.items() if name[:3] in methods}
        model = lib.nn.Sequential(type("Noted", (lib.nn.RMSNorm,), chosen)(1))
        state = {"0.weight": lib.ones(1)} | ({"0._extra_state": None} if is_present else {})
        return model.state_dict(), outcome(model.load_state_dict, state, strict), seen

    agree(program)


def test_a_module_may_save_in_its_own_way():
    def program(lib):
        class Packed(lib.nn.RMSNorm):
            def _save_to_state_dict(self, destination, prefix, keep_vars):
                super()._save_to_state_dict(destination, prefix, keep_vars)
                destination[prefix + "scale"] = keep_vars

        model, given = lib.nn.Sequential(Packed(1)), {"earlier": 1}
        assert model.state_dict(destination=given, prefix="m.", keep_vars=True) is given
        assert given["m.0.weight"] is model[0].weight
        return given, model.state_dict(), lib.nn.modules.module._EXTRA_STATE_KEY_SUFFIX

    agree(program)


HOOKS = [
    "register_state_dict_pre_hook",
    "register_state_dict_post_hook",
    "_register_state_dict_hook",
    "register_load_state_dict_pre_hook",
    "_register_load_state_dict_pre_hook",
    "register_load_state_dict_post_hook",
]


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("names", [HOOKS, *([name] for name in HOOKS)], ids=lambda n: n[-1])
def test_hooks_get_the_same_arguments_and_see_the_same_weights(names, assign):
    def program(lib):
        model, seen = norms(lib), []
        state = shifted(model)

        def note(name, *args):
            shown = [list(each) if isinstance(each, OrderedDict) else each for each in args]
            seen.append(plain([name, shown, [*model.parameters()]]))

        handles = [
            getattr(module, name)(functools.partial(note, name))
            for module in model.modules()
            for name in names
        ]
        for _ in range(2):
            model.state_dict()
            model.load_state_dict(copy.deepcopy(state), assign=assign)
            for handle in handles:
                handle.remove()
        return seen

    agree(program)


@pytest.mark.parametrize("name", HOOKS)
@pytest.mark.parametrize("path", ["", "1"])
def test_what_a_hook_returns(name, path):
    def program(lib):
        model = norms(lib)
        state = model.state_dict()
        getattr(model.get_submodule(path), name)(lambda *args: {"replaced": 1})
        return outcome(model.state_dict), outcome(model.load_state_dict, state)

    agree(program)


def test_hooks_may_edit_the_state_and_the_verdict():
    def program(lib):
        def rename(module, state, prefix, *rest):
            state[prefix + "weight"] = state.pop(prefix + "gamma")

        model, state = norms(lib), {"0.gamma": lib.zeros(2)}
        model[0].register_load_state_dict_pre_hook(rename)
        model[1].register_load_state_dict_post_hook(lambda module, keys: keys.missing_keys.clear())
        twin = copy.deepcopy(model)
        loaded = twin.load_state_dict(state)
        twin.register_load_state_dict_post_hook(lambda module, keys: keys[1].append("odd"))
        return loaded, state, twin[0].weight, model[0].weight, outcome(twin.load_state_dict, state)

    agree(program)


@pytest.mark.parametrize("is_on_class", [False, True])
def test_a_patched_loader_is_called(is_on_class):
    def program(lib):
        model, seen = norms(lib), []
        holder = lib.nn.Module if is_on_class else model[0]
        original = holder._load_from_state_dict

        @functools.wraps(original)
        def load(*args):
            original(*args)
            seen.append(model[0].weight.tolist())

        with mock.patch.object(holder, "_load_from_state_dict", load):
            model.load_state_dict(shifted(model))
        return seen

    agree(program)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("version", [None, 1, 2])
@pytest.mark.parametrize("is_tracking", [False, True])
@pytest.mark.parametrize("kind", ["BatchNorm1d", "InstanceNorm1d"])
def test_only_an_old_state_may_lack_the_counter(kind, is_tracking, version, strict):
    def program(lib):
        state = shifted(getattr(lib.nn, kind)(1, track_running_stats=True))
        del state["num_batches_tracked"]
        state._metadata = {"": {"version": version} if version else {}}
        layer = getattr(lib.nn, kind)(1, track_running_stats=is_tracking)
        for buffer in layer.buffers():
            buffer += 5
        loaded = outcome(layer.load_state_dict, state, strict)
        return loaded, state, loaded is RuntimeError or layer.state_dict()

    agree(program)


def test_which_keys_are_unexpected():
    def program(lib):
        module = lib.nn.Linear(1, 1, bias=False)
        module.register_module("head", None)
        module.register_buffer("table", lib.ones(1), persistent=False)
        keys = "weight.x", "bias", "head", "head.weight", "table", "_extra_state", "tail.weight"
        return [*map(sorted, module.load_state_dict(dict.fromkeys(keys, lib.ones(1)), False))]

    agree(program)


def test_assigning_adopts_the_very_objects():
    def program(lib):
        layer = lib.nn.BatchNorm1d(1).requires_grad_(False)
        state = lib.nn.BatchNorm1d(1).double().state_dict(keep_vars=True)
        state["bias"], state["num_batches_tracked"] = lib.ones(1), lib.tensor([7])
        layer.load_state_dict(state, assign=True)
        adopted = layer.state_dict(keep_vars=True)
        return adopted, [adopted[key] is state[key] for key in state]

    agree(program)


@pytest.mark.parametrize("prefix", ["module.", "module.1.", "other.", ""])
def test_consuming_a_prefix(prefix):
    def program(lib):
        state = lib.nn.DataParallel(norms(lib)).state_dict()
        state["epoch"] = 1
        lib.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, prefix)
        # PyTorch leaves the metadata of a deeper path's own module under its old name.
        return [*state.items()], prefix == "module.1." or sorted(state._metadata.items())

    agree(program)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("target", ["0", "1.0", "1.new", "", "absent.0", "0.weight", "0.eps.x"])
def test_setting_a_submodule(target, strict):
    def program(lib):
        model = norms(lib)
        results = [outcome(model.set_submodule, target, each, strict) for each in (1, lib.nn.ELU())]
        return results, repr(model)

    agree(program)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_parameter_has_no_attributes_of_its_own(requires_grad, duplicate):
    def program(lib):
        parameter = lib.nn.Parameter(lib.ones(1), requires_grad)
        return [(each, vars(each)) for each in (parameter, duplicate(parameter))]

    agree(program)


def test_a_subclass_may_extend_unpickling():
    def program(lib):
        class Revived(lib.nn.RMSNorm):
            def __setstate__(self, state):
                super().__setstate__(state)
                self.total = self.weight.sum().item()

        return copy.deepcopy(Revived(3)).total

    agree(program)


def pickled_by_the_first_release():
    """Return layers, each with its arguments, result, text and keys then; and some containers."""
    return pickle.loads(Path(__file__).with_name("golden_modules.pickle").read_bytes())


@pytest.mark.parametrize("name", pickled_by_the_first_release()[0])
def test_layers_from_the_first_release_still_work(name):
    layer, arguments, result, text, keys = pickled_by_the_first_release()[0][name]
    seen = []
    for hook in HOOKS:
        getattr(layer, hook)(lambda *args: seen.append(args))
    layer.load_state_dict(state := layer.state_dict())
    if name == "parametrized":  # It now prints as PyTorch's does.
        text = repr(torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(4, 2)))
    assert (repr(layer), list(state), len(seen)) == (text, keys, len(HOOKS))
    rushlight.testing.assert_close(layer(*arguments), result)
    assert {each.requires_grad for each in layer.parameters()} == {name != "frozen"}
    added = [vars(each) for each in layer.parameters() if vars(each)]
    assert added == [{"label": "first"}] * (name == "frozen")


def test_containers_from_the_first_release_still_work():
    listed, named, layers = pickled_by_the_first_release()[1].values()
    named["c"] = listed.append(rushlight.zeros(1))[-1]
    same(list(listed), [torch.ones(1), "text", torch.zeros(1)])
    assert (list(named), len(layers.append(nn.ELU()))) == (["a", "b", "c"], 2)
