import copy

import pytest
import torch

import rushlight
from rushlight import func, nn
from support import both, from_torch


def _model(lib):
    layers = lib.nn.Linear(3, 4), lib.nn.Tanh(), lib.nn.Linear(4, 4), lib.nn.Linear(4, 4)
    model = lib.nn.Sequential(*layers).double()
    model[3].weight = model[2].weight
    return model


def _weights(count=()):
    shapes = {name: each.shape for name, each in _model(torch).named_parameters()}
    return {name: torch.randn(*count, *shape).double() for name, shape in shapes.items()}


def test_gradients_for_each_sample(either_path):
    def run(lib, weights, x):
        model = _model(lib)

        def loss(weights, x):
            return lib.func.functional_call(model, weights, x, strict=True).square().mean()

        return [*lib.vmap(lib.func.grad(loss), (None, 0))(weights, x).values()]

    for _ in range(4):
        both(run, _weights(), torch.randn(5, 3).double())


def test_an_ensemble_trains():
    def run(lib, x, *states):
        models = [_model(lib) for _ in states]
        for model, state in zip(models, states, strict=True):
            model.load_state_dict(state, strict=False)
        weights, buffers = lib.func.stack_module_state(models)
        base = copy.deepcopy(models[0]).to("meta")
        call = lambda *dicts: lib.func.functional_call(base, dicts, (x,), tie_weights=False)  # noqa: E731
        lib.vmap(call)(weights | {"3.weight": weights["2.weight"]}, buffers).sum().backward()
        return [(each.is_leaf, each.grad) for each in weights.values()]

    both(run, torch.randn(5, 3).double(), _weights(), _weights())


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", rushlight.zeros(()))
        self.scale = rushlight.ones(())

    def forward(self, x, *, fails=False):
        self.total = self.total + x * self.scale * getattr(self, "extra", 1)
        assert not fails


@pytest.mark.parametrize("call", [func.functional_call, nn.utils.stateless.functional_call])
def test_the_module_is_left_as_it_was(call):
    module, two = Counter(), rushlight.tensor(2.0)
    total, scale, given = module.total, module.scale, {"total": two, "scale": two, "extra": two}
    call(module, given, two)
    assert given["total"].item() == 10
    with pytest.raises(AssertionError):
        call(module, given, (two,), {"fails": True})
    assert module.total is total and module.scale is scale and not hasattr(module, "extra")


def test_a_module_with_two_paths_is_restored():
    layer = nn.Linear(1, 1, bias=False)
    weight, model = layer.weight, nn.Sequential(layer, layer)
    three = rushlight.full((1, 1), 3.0)
    assert func.functional_call(model, {"0.weight": three}, rushlight.ones(1)).item() == 9
    assert layer.weight is weight


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (lambda w: w | {"3.weight": w["2.weight"] * 2}, {}, "which are tied"),
        (lambda w: w, {"strict": True, "tie_weights": False}, "Missing key"),
        (lambda w: w | {"0.other": w["0.bias"]}, {"strict": True}, "Unexpected key"),
        (lambda w: (w, w), {}, "multiple dictionaries"),
        (lambda w: 1, {}, "to be a dict"),
        (lambda w: {"9.weight": w["0.bias"]}, {}, "has no attribute"),
    ],
)
def test_refuses_as_pytorch_does(given, options, message):
    weights = _weights()
    with pytest.raises(Exception, match=message) as theirs:
        torch.func.functional_call(_model(torch), given(weights), None, **options)
    ours = {name: from_torch(each) for name, each in weights.items()}
    with pytest.raises(theirs.type, match=message):
        func.functional_call(_model(rushlight), given(ours), None, **options)


def test_only_like_modules_are_stacked():
    layer, frozen = nn.Linear(1, 1), nn.Linear(1, 1).requires_grad_(False)
    for models in ([], [layer, nn.ReLU()], [layer, nn.Linear(1, 1).eval()], [layer, frozen]):
        with pytest.raises(RuntimeError, match="Expected"):
            func.stack_module_state(models)


def test_batch_norm_can_be_mapped_once_it_keeps_no_statistics():
    model, x = nn.Sequential(nn.BatchNorm1d(2)), rushlight.randn(3, 4, 2)
    with pytest.raises(RuntimeError, match="inplace arithmetic"):
        rushlight.vmap(model)(x)
    assert func.replace_all_batch_norm_modules_(model) is model
    assert rushlight.vmap(model)(x)[1].allclose(model(x[1]), atol=1e-5)
