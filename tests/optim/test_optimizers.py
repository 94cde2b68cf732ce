"""Each optimiser follows PyTorch's, on PyTorch's own samples, and trades states with it."""

import copy
import functools
import inspect
import pickle
import re
import warnings

import pytest
import torch

import rushlight
from opinfo import driver
from support import same, to_torch
from twins import LIBRARIES, agree, alike, given, through_a_file

ELEMENTWISE = [
    "ASGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "NAdam",
    "RAdam",
    "RMSprop",
    "Rprop",
    "SGD",
]
STEPPED = [*ELEMENTWISE, "Adafactor", "Muon"]
ALL = [*STEPPED, "LBFGS", "SparseAdam"]
# What the samples leave out.
MORE_SETTINGS = {
    "ASGD": [{"t0": 2, "lambd": 0.5, "alpha": 0.5}],
    "Adafactor": [{"eps": (0.7, 2.0), "lr": 0.9}],
    "Adam": [{"lr": torch.tensor(0.1), "betas": (torch.tensor(0.5), torch.tensor(0.75))}],
    "AdamW": [{"fused": True}, {"foreach": True, "amsgrad": True, "lr": 0.1}],
    "Muon": [{"nesterov": False, "adjust_lr_fn": "match_rms_adamw"}],
    "RAdam": [{"betas": (0.8, 0.9), "lr": 0.1}],
    "RMSprop": [{"momentum": 0.5}],
    "Rprop": [{"step_sizes": (0.009, 0.011)}],
}
# PyTorch rounds each of these iterations' sums to bfloat16 in its own order.
CLOSENESS = {"Muon": {"rtol": 1e-5, "atol": 2e-3}}


@functools.cache
def database():
    driver.database()
    from torch.testing._internal.common_optimizers import optim_db

    return {info.name: info for info in optim_db}


def samples(name):
    found = [each.kwargs for each in database()[name].optim_inputs_func(device="cpu")]
    return found + MORE_SETTINGS.get(name, [])


def drawn(name, dtype, seed):
    generator = torch.Generator().manual_seed(seed)
    shapes = [(5, 3), (3, 4)] if name == "Muon" else [(2, 3, 4), (7,), (), (3, 5)]
    tensors = [torch.randn(shape, dtype=dtype, generator=generator) for shape in shapes]
    return [*tensors[:-1], tensors[-1].T]


def started(library, name, settings, dtype=torch.float32):
    params = [each.requires_grad_() for each in given(library, drawn(name, dtype, 0))]
    groups = [{"params": params[:1]}, {"params": params[1:], "lr": 0.02}]
    return params, getattr(library.optim, name)(groups, **given(library, settings))


def run(library, name, params, optimizer, steps):
    """The first parameter misses a step, so its count falls behind."""
    dtype = getattr(torch, str(params[0].dtype).removeprefix("torch."))
    for step in steps:
        for param, grad in zip(params, given(library, drawn(name, dtype, 1 + step)), strict=True):
            param.grad = None if step == 1 and param is params[-1] else grad
        optimizer.step()


def test_every_optimizer_of_pytorchs_is_covered():
    assert sorted(database()) == sorted(ALL)


@pytest.mark.parametrize("name", STEPPED)
def test_steps_agree_with_pytorch(name, either_path):
    def program(library, settings, dtype):
        params, optimizer = started(library, name, settings, dtype)
        run(library, name, params, optimizer, range(8))
        return params, optimizer.state_dict()

    for settings in samples(name):
        closeness = CLOSENESS.get(name, {"rtol": 2e-6, "atol": 1e-6})
        agree(functools.partial(program, settings=settings, dtype=torch.float32), **closeness)


@pytest.mark.parametrize("name", ELEMENTWISE)
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64, torch.bfloat16], ids=str)
def test_other_types(name, dtype):
    def program(library):
        params, optimizer = started(library, name, samples(name)[4], dtype)
        run(library, name, params, optimizer, range(3))
        return params, optimizer.state_dict()

    # PyTorch rounds a half after each op, and Rushlight once.
    agree(program, **({"rtol": 2e-2, "atol": 2e-2} if dtype is torch.bfloat16 else {}))


@pytest.mark.parametrize("name", ALL)
def test_settings_and_printing(name):
    ours, theirs = (getattr(library.optim, name) for library in LIBRARIES)

    def described(kind):
        found = inspect.signature(kind).parameters.values()
        return [(p.name, p.default) for p in found if p.kind is not p.KEYWORD_ONLY], {
            p.name: p.default for p in found
        }

    assert described(ours) == described(theirs)
    agree(lambda lib: repr(getattr(lib.optim, name)([("w", lib.ones(2, 2))])))
    agree(lambda lib: getattr(lib.optim, name)([lib.ones(2, 2)]).defaults)


def translated(thing, twins):
    if isinstance(thing, torch.Tensor):
        if id(thing) not in twins:
            twins[id(thing)] = twin = given(rushlight, thing).requires_grad_(thing.requires_grad)
            twin.grad = None if thing.grad is None else given(rushlight, thing.grad)
        return twins[id(thing)]
    if isinstance(thing, dict):
        return {key: translated(value, twins) for key, value in thing.items()}
    is_sequence = isinstance(thing, list | tuple)
    return type(thing)(translated(each, twins) for each in thing) if is_sequence else thing


@pytest.mark.parametrize("name", ALL)
def test_refusals(name):
    refused = 0
    for case in database()[name].optim_error_inputs_func(device="cpu", dtype=torch.float32):
        params, settings = case.optimizer_error_input.params, case.optimizer_error_input.kwargs
        if re.search("sparse|capturable=False", case.error_regex, re.IGNORECASE):
            continue  # Sparse tensors have tests of their own, and a tensor suits every setting.
        params = [torch.ones(2, 2)] if params is None else params
        with pytest.raises(case.error_type), warnings.catch_warnings(action="error"):
            getattr(rushlight.optim, name)(
                *translated([params], {}), **translated(settings, {})
            ).step()
        refused += 1
    assert refused >= 5


@pytest.mark.parametrize("name", STEPPED)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_resumed_run_has_the_same_bits_after_a_visit_to_pytorch(name, dtype):
    settings = samples(name)[-1]
    params, optimizer = started(rushlight, name, settings, dtype)
    run(rushlight, name, params, optimizer, range(3))
    state = through_a_file(optimizer.state_dict(), rushlight, torch)
    state = through_a_file(state, torch, rushlight)
    twins, resumed = started(rushlight, name, {}, dtype)
    for twin, param in zip(twins, params, strict=True):
        twin.data.copy_(param.detach())
    resumed.load_state_dict(state)
    run(rushlight, name, params, optimizer, range(3, 7))
    run(rushlight, name, twins, resumed, range(3, 7))
    same(twins, [to_torch(each) for each in params], exact=True)


@pytest.mark.parametrize("name", STEPPED)
@pytest.mark.parametrize("order", [LIBRARIES, LIBRARIES[::-1]], ids=["to", "from"])
def test_the_other_library_carries_on(name, order):
    def program(first, second):
        params, optimizer = started(first, name, samples(name)[-1])
        run(first, name, params, optimizer, range(3))
        saved = through_a_file([params, optimizer.state_dict()], first, second)
        params, optimizer = started(second, name, {})
        for param, value in zip(params, saved[0], strict=True):
            param.data.copy_(value.detach())
        optimizer.load_state_dict(saved[1])
        run(second, name, params, optimizer, range(3, 6))
        return through_a_file([params, optimizer.state_dict()], second, torch)

    closeness = CLOSENESS.get(name, {"rtol": 2e-6, "atol": 1e-6})
    alike(through_a_file(program(*order), torch, rushlight), program(torch, torch), **closeness)


def test_a_state_from_an_older_pytorch():
    def program(library):
        params, optimizer = started(library, "AdamW", {})
        run(library, "AdamW", params, optimizer, range(2))
        state = optimizer.state_dict()
        for each in state["state"].values():
            each["step"] = int(each["step"])
        kept = "params", "lr", "betas", "eps", "weight_decay"
        state["param_groups"] = [{key: g[key] for key in kept} for g in state["param_groups"]]
        optimizer.load_state_dict(state)
        run(library, "AdamW", params, optimizer, range(2))
        return params, optimizer.state_dict()

    agree(program)


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_carry_on(twin_of):
    params, optimizer = started(rushlight, "NAdam", {})
    optimizer.register_step_pre_hook(lambda *_: None)
    scheduler = rushlight.optim.lr_scheduler.StepLR(optimizer, 1)
    run(rushlight, "NAdam", params, optimizer, range(2))
    assert b"rushlight._" not in pickle.dumps(scheduler)
    twins, twin = twin_of((params, optimizer))
    run(rushlight, "NAdam", params, optimizer, range(2))
    run(rushlight, "NAdam", twins, twin, range(2))
    same(twins, [to_torch(each) for each in params], exact=True)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_gradients_flow_through_differentiable_steps(name):
    """Over several steps, PyTorch's often refuse, so the oracle is a difference of plain steps."""

    def loss_after(start, slope, lr, decay, differentiable):
        settings = given(rushlight, samples(name)[-1]) | {"differentiable": differentiable}
        if name not in ("ASGD", "Rprop"):  # These keep the rate in their state, as a number.
            settings |= {"lr": lr, "weight_decay": decay}
        param = start.clone()
        optimizer = getattr(rushlight.optim, name)([param], **settings)
        for scale in 1, -0.3, 2:
            param.grad = slope * scale + param.clone().sin()
            optimizer.step()
        return param.square().sum()

    inputs = [rushlight.tensor(x, dtype=rushlight.float64) for x in (1.5, 0.7, 0.1, 0.3)]
    leaves = [each.clone().requires_grad_() for each in inputs]
    grads = rushlight.autograd.grad(loss_after(*leaves, True), leaves, materialize_grads=True)
    for moved, grad in zip(inputs, grads, strict=True):
        up, down = (
            loss_after(*[each + shift * (each is moved) for each in inputs], False).item()
            for shift in (1e-6, -1e-6)
        )
        assert grad.item() == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_the_functional_form_takes_the_same_step(name):
    def program(library):
        module = __import__(f"{library.__name__}.optim.{name.lower()}", fromlist=["_"])
        arguments = {}
        for each in inspect.signature(getattr(torch_module, name.lower())).parameters.values():
            if each.kind is each.KEYWORD_ONLY:
                arguments[each.name] = NUMBERS.get(each.name, 0.25)
            elif each.default is each.empty:
                is_counter = each.name in ("state_steps", "mu_products", "mus", "etas")
                value = torch.rand(() if is_counter else (3,), generator=generator) + 0.5
                arguments[each.name] = [given(library, value * (each.name != "grad_avgs"))]
        lists = [value for value in arguments.values() if isinstance(value, list)]
        settings = {key: value for key, value in arguments.items() if not isinstance(value, list)}
        getattr(module, name.lower())(*lists, **settings)
        return lists

    NUMBERS = dict.fromkeys(["amsgrad", "maximize", "centered"], True) | {
        "nesterov": False,
        "etaplus": 2,
    }
    torch_module = __import__(f"torch.optim.{name.lower()}", fromlist=["_"])
    generator = torch.Generator()
    agree(lambda library: generator.manual_seed(0) and program(library))


def rosenbrock(library, dtype, **settings):
    params = [
        library.tensor(x, dtype=dtype, requires_grad=True)
        for x in ([-1.2, 0.5], [[0.3], [1.0]], 0.0)
    ]
    optimizer, losses = library.optim.LBFGS(params, **settings), []

    def closure():
        optimizer.zero_grad()
        x = library.cat([params[0], params[1].flatten()])
        x = library.view_as_real(x).flatten() if x.is_complex() else x
        loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        losses.append(loss.item())
        return loss

    return params, optimizer, closure, losses


@pytest.mark.parametrize(
    "settings",
    [
        {"lr": 0.1, "max_iter": 5, "history_size": 3},
        {"lr": torch.tensor(0.05, dtype=torch.float64), "max_eval": 4},
        {"max_iter": 100, "tolerance_grad": 1e-3, "lr": 0.5},
        *[
            {"line_search_fn": "strong_wolfe", "lr": lr, **limits}
            for lr in (0.01, 0.3, 1, 50)  # After a shorter step, the cubic is all rounding.
            for limits in (
                {"max_iter": 8},
                {"max_iter": 1},
                {"max_eval": 3},
                {"tolerance_change": 1e-2},
            )
        ],
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_lbfgs_tries_the_same_points(settings, dtype):
    def program(library):
        params, optimizer, closure, losses = rosenbrock(
            library, getattr(library, dtype), **given(library, settings)
        )
        firsts = [optimizer.step(closure) for _ in range(3)]
        state = optimizer.state[params[0]]
        return firsts, losses, params, state["n_iter"], state["func_evals"], state["old_dirs"]

    agree(program, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("order", [LIBRARIES, LIBRARIES[::-1]], ids=["to", "from"])
def test_lbfgs_carries_on_in_the_other_library(order):
    def program(first, second):
        params, optimizer, closure, _ = rosenbrock(
            first, first.float64, max_iter=4, line_search_fn="strong_wolfe"
        )
        optimizer.step(closure)
        values, state = through_a_file([params, optimizer.state_dict()], first, second)
        params, optimizer, closure, losses = rosenbrock(second, second.float64)
        for param, value in zip(params, values, strict=True):
            param.data.copy_(value.detach())
        optimizer.load_state_dict(state)
        optimizer.step(closure)
        return losses, sorted(state["state"][0])

    alike(program(*order), program(torch, torch), rtol=1e-9)
