"""`nn.utils` gives PyTorch's values, gradients and states."""

import copy
import io
import math
import pickle

import pytest
import torch
import torch.nn.utils.prune

import rushlight
from support import counting, same
from twins import LIBRARIES, agree, given

pytestmark = pytest.mark.filterwarnings("ignore")


def drawn(lib, *shape, seed=0, dtype=torch.float64):
    return given(
        lib, torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))
    )


def filled(lib, module):
    """Give a module the same weights in both libraries."""
    for number, tensor in enumerate(module.double().parameters()):
        tensor.data = drawn(lib, *tensor.shape, seed=number + 1)
    return module


def trained(lib, module, x, steps=2):
    optimizer = lib.optim.SGD(module.parameters(), 0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        (module(x).sin().sum() + module(x * 2).sum()).abs().backward()
        optimizer.step()
    return module.eval()(x), module.state_dict()


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("order", [2, 1, 0.5, "inf", -math.inf, 0])
@pytest.mark.parametrize("limit", [1, 1e12])
def test_clipping_by_norm(size, order, limit):
    def program(lib):
        params = [
            lib.zeros(n, dtype=t) for n, t in [(size, lib.float32), (2, lib.float64), (1, None)]
        ]
        params[0].grad, params[1].grad = drawn(lib, size).float(), drawn(lib, 2, seed=1)
        return lib.nn.utils.clip_grad_norm_(iter(params), limit, order), [p.grad for p in params]

    agree(program, rtol=1e-5, atol=1e-12)


def test_clipping_at_the_edges():
    def program(lib):
        utils, x = lib.nn.utils, lib.ones(2)
        x.grad = lib.tensor([math.inf, -3.0])
        with pytest.raises(RuntimeError, match="error_if_nonfinite"):
            utils.clip_grad_norm_(x, 1, error_if_nonfinite=True)
        utils.clip_grad_value_([x], 2)
        return x.grad, utils.clip_grad_norm_((each for each in ()), 1), utils.get_total_norm(x)

    agree(program)


def test_parameters_as_a_vector():
    def program(lib):
        layer = filled(lib, lib.nn.Linear(2, 3))
        vector = lib.nn.utils.parameters_to_vector(layer.parameters())
        vector.square().sum().backward()
        lib.nn.utils.vector_to_parameters(flat := vector.detach().flip(0), layer.parameters())
        flat += 1
        return layer.weight.grad, trained(lib, layer, drawn(lib, 2)), flat

    agree(program)


def parts(lib):
    class Symmetric(lib.nn.Module):
        def forward(self, x):
            return x.triu() + x.triu(1).T

    class Doubled(lib.nn.Module):
        def forward(self, x):
            return x * 2

        def right_inverse(self, x):
            return x / 2

    class Split(lib.nn.Module):
        def forward(self, means, rest):
            return means + rest

        def right_inverse(self, x):
            return x.mean(0), x - x.mean(0)

    return {"Symmetric": Symmetric, "Doubled": Doubled, "Split": Split}


@pytest.mark.parametrize(
    "names", ["Symmetric", "Doubled Symmetric", "Split Doubled", "Doubled Doubled"]
)
@pytest.mark.parametrize("leaves", [True, False])
def test_parametrizations(names, leaves):
    def program(lib):
        parametrize, layer = lib.nn.utils.parametrize, filled(lib, lib.nn.Linear(3, 3))
        weight, seen = layer.weight, []
        for name in names.split():
            parametrize.register_parametrization(layer, "weight", parts(lib)[name]())
        if "Symmetric" not in names:
            layer.weight = drawn(lib, 3, 3)
        seen += repr(layer), trained(lib, copy.deepcopy(layer), drawn(lib, 3))
        other = parametrize.transfer_parametrizations_and_params(
            layer, lib.nn.Linear(3, 3).double()
        )
        seen += other.weight.detach(), parametrize.is_parametrized(layer, "bias")
        parametrize.remove_parametrizations(layer, "weight", leaves or "Split" in names)
        return seen, repr(layer), layer.state_dict(), layer.weight is weight

    agree(program)


def test_a_parametrized_buffer_and_the_cache():
    def program(lib):
        parametrize, layer, calls = lib.nn.utils.parametrize, lib.nn.BatchNorm1d(2), []
        parametrize.register_parametrization(layer, "running_var", parts(lib)["Doubled"]())
        layer.parametrizations.running_var[0].register_forward_hook(lambda *_: calls.append(1))
        with parametrize.cached():
            with parametrize.cached():
                first = layer.running_var
            assert layer.running_var is first
        return layer.running_var, len(calls), dict(layer.named_buffers())

    agree(program)


@pytest.mark.parametrize("lib", LIBRARIES)
def test_what_parametrizing_refuses(lib):
    parametrize, layer = lib.nn.utils.parametrize, lib.nn.Linear(3, 3)
    for name, part in ("weight", lib.nn.Flatten(0)), ("gain", lib.nn.ReLU()):
        with pytest.raises(ValueError):
            parametrize.register_parametrization(layer, name, part)
    with pytest.raises(ValueError):
        parametrize.remove_parametrizations(layer, "weight")
    parametrize.register_parametrization(layer, "weight", lib.nn.Flatten(0), unsafe=True)
    assert layer.weight.shape == (9,)
    with pytest.raises(RuntimeError, match="right_inverse"):
        layer.weight = lib.ones(9)


NORMS = [
    "utils.weight_norm(nn.Linear(3, 4))",
    "utils.weight_norm(nn.Linear(3, 4), dim=None)",
    "utils.parametrizations.weight_norm(nn.Linear(3, 4), dim=1)",
    "utils.parametrizations.weight_norm(nn.GRUCell(3, 2), 'weight_hh')",
    "utils.spectral_norm(nn.Linear(3, 4), n_power_iterations=2)",
    "utils.spectral_norm(nn.ConvTranspose1d(2, 3, 2))",
    "utils.parametrizations.spectral_norm(nn.Linear(3, 4))",
    "utils.parametrizations.spectral_norm(nn.Conv1d(2, 3, 2), dim=-1)",
    "utils.parametrizations.spectral_norm(nn.Linear(3, 4), 'bias')",
    *[
        f"utils.parametrizations.orthogonal(nn.Linear(3, {rows}), orthogonal_map={map!r}, "
        f"use_trivialization={base})"
        for rows in (2, 3, 5)
        for map, base in [
            (None, True),
            ("cayley", True),
            ("matrix_exp", False),
            ("householder", False),
        ]
    ],
]


@pytest.mark.parametrize("source", NORMS, ids=NORMS)
def test_constrained_weights_train_as_pytorchs_do(source):
    layers = {
        lib: eval(source, {"nn": lib.nn, "utils": lib.nn.utils}).double() for lib in LIBRARIES
    }
    layers[rushlight] = (
        pickle.loads(pickle.dumps(layers[rushlight])) if "parametr" in source else layers[rushlight]
    )
    state = copy.deepcopy(layers[torch].state_dict())
    results = []
    for lib, layer in layers.items():
        layer.load_state_dict(given(lib, state))
        result, trained_state = trained(lib, layer, drawn(lib, 2, 3))
        results.append([result.detach(), list(trained_state), *trained_state.values()])
    same(*results)


@pytest.mark.parametrize("kind", ["weight_norm", "spectral_norm"])
def test_removing_an_older_norm_keeps_the_weight(kind):
    layer = getattr(rushlight.nn.utils, kind)(rushlight.nn.Linear(3, 4))
    with pytest.raises(RuntimeError, match="already"):
        getattr(rushlight.nn.utils, kind)(layer)
    x, remove = rushlight.randn(3), getattr(rushlight.nn.utils, f"remove_{kind}")
    before = layer(x)
    rushlight.save(layer, file := io.BytesIO())
    theirs = torch.load(io.BytesIO(file.getvalue()), weights_only=False).eval()
    same(before, theirs(torch.tensor(x.tolist())).detach())
    assert remove(layer)(x).allclose(before) and not layer._forward_pre_hooks
    with pytest.raises(ValueError):
        remove(layer)


@pytest.mark.parametrize("shape", [(4, 4), (2, 5, 3), (2, 4)])
@pytest.mark.parametrize(
    "settings", [{}, {"orthogonal_map": "householder", "use_trivialization": False}]
)
def test_an_orthogonal_weight_starts_and_is_set_as_pytorchs_is(shape, settings):
    def program(lib):
        layer = lib.nn.Module()
        layer.weight = lib.nn.Parameter(drawn(lib, *shape))
        first = lib.nn.utils.parametrizations.orthogonal(layer, **settings).weight.detach()
        layer.weight = -first.flip(-1)
        second = layer.weight.detach()
        layer.weight = lib.eye(*shape[-2:]).double().expand(shape)
        return first, second, layer.weight.detach()

    agree(program)


def test_a_complex_weight_stays_unitary():
    layer = rushlight.nn.Linear(3, 3, dtype=rushlight.complex128)
    rushlight.nn.utils.parametrizations.orthogonal(layer)
    trained(rushlight, layer, drawn(rushlight, 3, dtype=torch.complex128))
    same(layer.weight @ layer.weight.mH, torch.eye(3, dtype=torch.complex128))


def test_pruning():
    def program(lib):
        prune, seen = lib.nn.utils.prune, []
        model = filled(lib, lib.nn.Sequential(lib.nn.Linear(3, 6), lib.nn.Linear(6, 4)))
        weight = model[0].weight
        prune.l1_unstructured(model[0], "weight", 0.2)
        prune.ln_structured(model[0], "weight", 2, 2, 0)
        prune.ln_structured(model[0], "weight", 0.3, 1, 0, importance_scores=drawn(lib, 6, 3))
        prune.custom_from_mask(model[1], "bias", lib.tensor([1, 0, 1, 1]))
        prune.global_unstructured(
            [(each, "weight") for each in model], prune.L1Unstructured, amount=9
        )
        seen += [
            type(each).__name__
            for (hook,) in [model[0]._forward_pre_hooks.values()]
            for each in hook
        ]
        seen += copy.deepcopy(trained(lib, model, drawn(lib, 3))[1]), prune.is_pruned(model)
        prune.remove(model[0], "weight")
        return seen, model.state_dict(), model[0].weight is weight

    agree(program)


@pytest.mark.parametrize("lib", LIBRARIES)
def test_random_pruning_and_its_refusals(lib):
    prune, layer = lib.nn.utils.prune, lib.nn.Linear(4, 5)
    for error, amount in (ValueError, 1.5), (ValueError, -1), (ValueError, 21), (TypeError, "1"):
        with pytest.raises(error):
            prune.random_unstructured(layer, "weight", amount)
    assert list(dict(layer.named_parameters())).count("weight") == 1 and not prune.is_pruned(layer)
    prune.random_structured(layer, "weight", 2, 0)
    prune.random_unstructured(layer, "weight", 0.25)
    assert layer.weight_mask.sum() == 9


@pytest.mark.parametrize("kind", ["Conv2d", "ConvTranspose2d", "Linear"])
@pytest.mark.parametrize("bias", [True, False])
def test_fusing_a_batch_norm(kind, bias):
    def program(lib):
        layer = filled(lib, getattr(lib.nn, kind)(2, 3, *[2] * (kind != "Linear"), bias=bias))
        norm = filled(lib, lib.nn.BatchNorm1d(3))
        norm(drawn(lib, 5, 3))
        if kind == "Linear":
            fused = lib.nn.utils.fuse_linear_bn_eval(layer.eval(), norm.eval())
        else:
            fused = lib.nn.utils.fuse_conv_bn_eval(layer.eval(), norm.eval(), kind != "Conv2d")
            lib.nn.utils.convert_conv2d_weight_memory_format(fused, lib.channels_last)
        return fused.state_dict(), fused.weight.stride(), fused.bias.requires_grad

    agree(program)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("batch_first", [False, True])
def test_gradients_pass_through_padding_and_packing(side, batch_first):
    def program(lib):
        rnn, network = lib.nn.utils.rnn, filled(lib, lib.nn.GRU(2, 3, bidirectional=True))
        sequences = [drawn(lib, n, 2, seed=n).requires_grad_() for n in (2, 4, 1)]
        padded = rnn.pad_sequence(sequences, batch_first, 0.5, side)
        packed = rnn.pack_padded_sequence(padded, [2, 4, 1], batch_first, enforce_sorted=False)
        outputs = rnn.unpack_sequence(network(packed.float().double())[0])
        lib.cat(outputs).sin().sum().backward()
        return padded, outputs, [each.grad for each in [*sequences, *network.all_weights[1]]]

    agree(program, rtol=1e-6, atol=1e-6)


def test_clipping_makes_no_new_buffers():
    params = [rushlight.zeros(200_000) for _ in range(3)]
    for param in params:
        param.grad = rushlight.ones_like(param)
    rushlight.evaluate(*[param.grad for param in params])
    with counting() as grown:
        rushlight.nn.utils.clip_grad_norm_(params, 1.0)
        rushlight.evaluate(*[param.grad for param in params])
    assert grown["bytes_allocated"] < 10_000
