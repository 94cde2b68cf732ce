"""Hooks on a module's gradients, and on every module, see what PyTorch's see."""

import pickle

import pytest

import rushlight
from twins import LIBRARIES, agree, alike

pytestmark = pytest.mark.filterwarnings("ignore")


def mixer(lib):
    class Mixer(lib.nn.Module):
        def forward(self, x, label, y, frozen, scale):
            return x * y * scale, label, frozen + 1, x.sin()

    return Mixer()


def noting(calls, name, change=lambda *given: None):
    def hook(module, *given):
        calls.append((name, *given))
        return change(*given)

    return hook


def doubled(grads, *rest):
    return tuple(None if grad is None else grad * 2 for grad in grads)


def test_full_hooks_see_and_replace_gradients_in_order():
    def program(lib):
        layer, calls, shared = mixer(lib), [], lib.nn.modules.module
        layer.register_full_backward_hook(noting(calls, "second", doubled))
        layer.register_full_backward_hook(noting(calls, "first"), prepend=True)
        layer.register_full_backward_pre_hook(noting(calls, "before", doubled))
        x, y, scale = (lib.full((2,), value, requires_grad=True) for value in (2.0, 3.0, 5.0))
        with (
            shared.register_module_full_backward_hook(noting(calls, "all")),
            shared.register_module_full_backward_pre_hook(noting(calls, "before all")),
        ):
            first, label, frozen, last = layer(x, "label", y, lib.ones(1), scale=scale)
        (first.sum() + last.sum() + x.sum()).backward()
        return calls, x.grad, y.grad, scale.grad, label, frozen.requires_grad

    agree(program)


def test_a_full_hook_runs_though_no_input_needs_a_gradient():
    for lib in LIBRARIES:
        layer, calls = lib.nn.RMSNorm(2), []
        layer.register_full_backward_hook(noting(calls, "hook"))
        layer(lib.ones(2)).sum().backward()
        with lib.no_grad():
            layer(lib.ones(2))
        assert [(inputs, outputs[0].tolist()) for _, inputs, outputs in calls] == [
            ((None,), [1, 1])
        ]


def test_a_module_that_is_called_twice_and_differentiated_twice():
    def program(lib):
        layer, calls, x = lib.nn.Tanh(), [], lib.ones(2, requires_grad=True)
        layer.register_full_backward_hook(lambda _, ins, outs: calls.append(ins[0].detach()))
        (slope,) = lib.autograd.grad(layer(layer(x)).sum(), x, create_graph=True)
        return calls[:2], lib.autograd.grad(slope.sum(), x)

    agree(program)


def test_the_older_hook_guides_a_relu():
    def program(lib):
        layer, calls = lib.nn.ReLU(inplace=True), []
        layer.register_backward_hook(noting(calls, "hook", lambda ins, _: (ins[0].clamp(min=0),)))
        x = lib.tensor([-1.0, 2.0, 3.0], requires_grad=True)
        layer(x * 2).backward(lib.tensor([1.0, -1.0, 1.0]))
        return calls, x.grad

    alike(*map(program, LIBRARIES))


@pytest.mark.parametrize("lib", LIBRARIES)
def test_refusals(lib):
    layer, x = lib.nn.ReLU(), lib.ones(2, requires_grad=True)
    layer.register_full_backward_hook(lambda *given: ())
    with pytest.raises(RuntimeError):
        layer.register_backward_hook(print)
    with pytest.raises(RuntimeError, match="inplace"):
        layer(x).mul_(2)
    with pytest.raises(RuntimeError, match=r"gradients|grad_input"):
        layer(x).sum().backward()


def test_hooks_on_every_module():
    def program(lib):
        calls, shared = [], lib.nn.modules.module

        def naming(module, name, member):
            calls.append((type(module).__name__, name))
            return lib.zeros(1) if name == "steps" else None

        with (
            shared.register_module_parameter_registration_hook(naming),
            shared.register_module_buffer_registration_hook(naming),
            shared.register_module_module_registration_hook(naming),
            shared.register_module_forward_pre_hook(
                noting(calls, "before", lambda args: args[0] + 1)
            ),
            shared.register_module_forward_hook(noting(calls, "after"), with_kwargs=True),
        ):
            model = lib.nn.Sequential(lib.nn.BatchNorm1d(1, affine=False), lib.nn.Identity())
            model.register_buffer("steps", lib.ones(1))
            model.gain = lib.nn.Parameter(lib.ones(1))
            model[1].register_forward_hook(noting(calls, "own", lambda args, result: -result))
            result = model(lib.tensor([[1.0], [3.0]]))
        return calls, result, model.steps, model(lib.tensor([[1.0], [3.0]]))

    agree(program)


def test_the_tables_hold_the_hooks_themselves():
    def program(lib):
        layer = lib.nn.ReLU()
        layer.register_forward_hook(print, with_kwargs=True, always_call=True).remove()
        layer.register_forward_pre_hook(print, with_kwargs=True)
        tables = {
            name: list(table.values())
            for name, table in vars(layer).items()
            if "ward" in name and table
        }
        return tables

    agree(program)


def test_hooks_in_the_first_releases_form_still_run():
    layer = rushlight.nn.Identity()
    state = {name: value for name, value in vars(layer).items() if "ward" not in name}
    state |= {"_forward_pre_hooks": {}, "_forward_hooks": {7: (slice, False, True)}}
    (old := rushlight.nn.Identity.__new__(rushlight.nn.Identity)).__setstate__(state)
    twin = pickle.loads(pickle.dumps(old))
    assert twin(1) == slice(twin, (1,), 1)


def test_converting_a_module_converts_its_gradients():
    def program(lib):
        layer = lib.nn.RMSNorm(2)
        layer(lib.tensor([3.0, 4.0])).sum().backward()
        weight = layer.weight
        layer.double()(lib.tensor([1.0, 2.0]).double()).sum().backward()
        kept, plain = layer.state_dict(keep_vars=True)["weight"], layer.state_dict()["weight"]
        return layer.weight is weight is kept, weight.grad, plain.requires_grad

    agree(program)
