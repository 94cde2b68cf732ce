"""What programs and other libraries' optimisers count on in `Optimizer`."""

import importlib

import pytest
import torch

import rushlight
from support import run_python
from twins import LIBRARIES, agree, given


def base_module(library):
    return importlib.import_module(f"{library.__name__}.optim.optimizer")


def lion(library):
    class Lion(library.optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr, "beta": 0.9})
            self.state["calls"] = 0

        @library.no_grad()
        def step(self, closure=None):
            self.state["calls"] += 1
            for group in self.param_groups:
                params = [each for each in group["params"] if each.grad is not None]
                for param in params:
                    self.state[param].setdefault("mean", library.zeros_like(param))
                    self.state[param]["notes"] = [library.ones(1, dtype=library.int64), 3]
                means, grads = [self.state[p]["mean"] for p in params], [p.grad for p in params]
                library._foreach_lerp_(means, grads, 1 - group["beta"])
                library._foreach_add_(params, library._foreach_sign(means), alpha=-group["lr"])

    return Lion


def test_a_programs_own_optimizer():
    def program(library):
        model = library.nn.ParameterList([library.ones(2), library.ones(3).double()])
        optimizer = lion(library)(model.named_parameters(), 0.1)
        for _ in range(2):
            optimizer.zero_grad()
            (model[0] @ model[0] - model[1].sum()).backward()
            optimizer.step()
        resumed = lion(library)(model.parameters(), 0.5)
        resumed.load_state_dict(optimizer.state_dict())
        return [each.detach() for each in model], resumed.state_dict(), repr(resumed)

    agree(program)


def test_hooks_run_in_pytorchs_order():
    def program(library):
        optimizer, calls, module = library.optim.SGD([library.ones(1)]), [], base_module(library)

        def noting(name, result=None):
            return lambda *arguments: calls.append((name, len(arguments))) or result

        optimizer.register_step_pre_hook(lambda o, args, kwargs: (args, {"closure": lambda: 7}))
        optimizer.register_step_pre_hook(noting("removed")).remove()
        optimizer.register_step_pre_hook(noting("before"))
        optimizer.register_step_post_hook(noting("after"))
        with (
            module.register_optimizer_step_pre_hook(noting("before all")),
            module.register_optimizer_step_post_hook(noting("after all")),
        ):
            calls.append(optimizer.step())
        for name in (
            "state_dict_pre",
            "state_dict_post",
            "load_state_dict_pre",
            "load_state_dict_post",
        ):
            getattr(optimizer, f"register_{name}_hook")(noting(name))
            getattr(optimizer, f"register_{name}_hook")(noting(f"first {name}"), prepend=True)
        optimizer.load_state_dict(optimizer.state_dict())
        return calls

    agree(program)


@pytest.mark.parametrize("library", LIBRARIES)
def test_refusals(library):
    x, Optimizer = library.ones(1, requires_grad=True), library.optim.Optimizer
    for error, params, defaults in [
        (ValueError, [], {}),
        (ValueError, [x * 2], {}),
        (TypeError, [1.0], {}),
        (TypeError, [{"params": {x}}], {}),
        (ValueError, [x], {"lr": base_module(library).required}),
    ]:
        with pytest.raises(error):
            Optimizer(params, defaults)
    with pytest.raises(ValueError, match="group"):
        Optimizer([x], {}).load_state_dict(Optimizer([x, library.ones(1)], {}).state_dict())
    optimizer = library.optim.SGD([x])
    optimizer.register_step_pre_hook(lambda *arguments: 1)
    with pytest.raises(RuntimeError, match="return"):
        optimizer.step()


def test_zero_grad_keeps_the_tensor_and_drops_its_history():
    def program(library):
        x = library.ones(2, requires_grad=True)
        x.grad = grad = library.autograd.grad(x.square().sum(), x, create_graph=True)[0]
        library.optim.SGD([x]).zero_grad(set_to_none=False)
        return x.grad is grad, x.grad.requires_grad, x.grad

    agree(program)


def test_a_step_counts_as_a_write_to_the_parameter_and_its_state(either_path):
    x = rushlight.ones(2, requires_grad=True)
    optimizer = rushlight.optim.Adam([x])
    for _ in range(4):
        optimizer.step(lambda: x.sum().backward())
    mean, other = optimizer.state[x]["exp_avg"], rushlight.ones(2, requires_grad=True)
    losses = (x * other).sum(), (mean * other).sum()
    optimizer.step()
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize("size", [6, 40_000])
def test_parameters_that_share_memory(size, either_path):
    def program(library):
        flat = library.linspace(1, 2, 4 * size)
        array = library.ones(size).cpu().numpy()
        params = [flat[:size], flat[size : 3 * size : 2], library.from_numpy(array)]
        optimizer = library.optim.Adam(params, 0.1, weight_decay=0.5)
        for _ in range(4):
            for param in params:
                param.grad = param.sin()
            before = flat + 0
            optimizer.step()
        return flat, before, library.tensor(array)

    agree(program)


FOREACH = [name for name in dir(torch) if name.startswith("_foreach_")]
TERNARY = "addcdiv", "addcmul"
BINARY = "add", "clamp_max", "clamp_min", "div", "maximum", "minimum", "mul", "pow", "sub"


@pytest.mark.parametrize("name", FOREACH)
def test_foreach(name):
    first, second, third = ([torch.rand(2, 2), torch.rand(3, 3).double()] for _ in range(3))
    stem = name.removeprefix("_foreach_").rstrip("_")
    forms = {"copy": [[second]], "mm": [[second]], "norm": [[], [1]], "powsum": [[], [3]]}
    forms |= dict.fromkeys(BINARY, ([second], [0.5], [[0.25, 2]]))
    forms |= {each: [[second, third, x] for x in (2, [2, 3], torch.rand(2))] for each in TERNARY}
    forms["lerp"] = [[second, weight] for weight in (third, 0.25, [0.25, 0.75])]
    forms["mul"] += ([torch.tensor(3.0)],)

    def program(library, arguments):
        tensors, *rest = given(library, [first, *arguments])
        return list(getattr(library, name)(tensors, *rest)), tensors

    for arguments in forms.get(stem, [[]]):
        agree(lambda library, arguments=arguments: program(library, arguments))
        with pytest.raises(RuntimeError, match="empty"):
            getattr(rushlight, name)([], *[[] for _ in arguments])


def test_grouping_lists_by_type():
    def program(library):
        tensors = [library.ones(1), library.ones(2).double(), library.ones(3)]
        lists = [tensors, [], [-each for each in tensors]]
        groups = library.optim.Optimizer._group_tensors_by_device_and_dtype(lists, True)
        return [groups[key] for key in sorted(groups, key=str)]  # PyTorch's come in any order.

    agree(program)


def test_under_the_name_torch():
    done = run_python("""
        import rushlight
        rushlight.install_as_torch()
        import torch, torch.optim.lr_scheduler
        from torch.optim.adamw import AdamW
        from torch.optim.optimizer import Optimizer, required
        from torch.utils._foreach_utils import _group_tensors_by_device_and_dtype
        from torch.cuda.amp import GradScaler
        print(issubclass(AdamW, Optimizer), torch._foreach_neg([torch.ones(1)]))
    """)
    assert done.stdout == "True (tensor([-1.]),)\n", done.stderr


def test_foreach_takes_operands_by_name():
    def program(library):
        tensors = [library.ones(2), library.ones(1)]
        library._foreach_mul_(tensors, scalar=3.0)
        library._foreach_add_(tensors, scalars=[1.0, 2.0])
        library._foreach_lerp_(tensors, weight=0.25, tensors1=library._foreach_neg(tensors))
        return list(library._foreach_sub(tensors, other=library._foreach_exp(tensors), alpha=2))

    agree(program)
