"""The layers and functions that PyTorch has no samples for, or none at their edges."""

import copy
import inspect
import math
import pickle

import pytest
import torch

import rushlight
from ops.test_module_utilities import drawn, filled
from support import same
from twins import LIBRARIES, agree

pytestmark = pytest.mark.filterwarnings("ignore")


def quietly_agree(program, **closeness):
    """PyTorch warns that some of these are deprecated."""
    same(*[torch.utils._pytree.tree_leaves(program(lib)) for lib in LIBRARIES], **closeness)


def test_every_layer_and_function_of_pytorchs_is_here():
    layers = [name for name, thing in vars(torch.nn).items() if isinstance(thing, type)]
    assert [name for name in layers if not hasattr(rushlight.nn, name)] == []
    for module in "functional", "init":
        theirs = vars(getattr(torch.nn, module))
        names = [
            name
            for name in theirs
            if name.islower() and name[0] != "_" and inspect.isroutine(theirs[name])
        ]
        lacking = {name for name in names if not hasattr(getattr(rushlight.nn, module), name)}
        imported = {name for name in lacking if "torch.nn" not in (theirs[name].__module__ or "")}
        assert lacking - imported <= {"assert_int_or_pair", "scaled_mm", "scaled_grouped_mm"}


# A layer, and on the next line what to do with it, as `m`. `x` draws an input, and `t` is `tensor`.
_LINES = """
AdaptiveLogSoftmaxWithLoss(8, 9, [2, 5], 2.0, True)
    m(x(6, 8), t([0, 8, 3, 1, 5, 4]))
AdaptiveLogSoftmaxWithLoss(8, 9, [2, 5])
    m(x(8), t(3)), m.log_prob(x(5, 8)), m.predict(x(9, 8))
AlphaDropout(0.3).eval()
    m(x(4))
FeatureAlphaDropout(1.0)
    m(x(2, 3))
ChannelShuffle(2)
    m(x(2, 6, 2, 2).to(memory_format=lib.channels_last))
EmbeddingBag(5, 3, padding_idx=-1)
    m(t([0, 4, 1, 1, 4]), t([0, 3, 3, 4])), m(t([[4, 4], [1, 2]]))
EmbeddingBag(5, 3, mode="max", include_last_offset=True)
    m(t([2, 2, 0, 1]), t([0, 3, 3, 4]))
EmbeddingBag(5, 3, 1.5, mode="sum")
    m(t([[0, 3], [3, 3]]), None, x(2, 2)), m.weight.detach()
Embedding(5, 3, 1, 1.5, scale_grad_by_freq=True)
    m(t([0, 3, 3, 1])), m.weight.detach()
FractionalMaxPool2d(2, 3, _random_samples=lib.full((1, 2, 2), 0.3).double())
    m(x(2, 7, 8))
LPPool1d(3, 2, 1)
    m(x(2, 6).relu())
LPPool2d(math.inf, 2, ceil_mode=True)
    m(x(2, 5, 5))
MaxUnpool1d(2)
    m(*F.max_pool1d_with_indices(x(2, 5), 2), output_size=[5])
MaxUnpool2d(2)
    m(*F.adaptive_max_pool2d_with_indices(x(1, 2, 4, 4), 2), (1, 2, 4, 4))
MaxUnpool3d(2, padding=1)
    m(*F.max_pool3d(x(1, 4, 4, 4), 2, padding=1, return_indices=True))
NLLLoss2d()
    m(x(1, 2, 1, 2), t([[[1, 0]]]))
RReLU().eval()
    m(x(5)), F.rrelu_(-x(5)), F.selu_(-x(5)), F.celu_(-x(5)), F.threshold_(-x(5), 0, 2)
SyncBatchNorm(3).eval()
    m(x(2, 3, 2))
TripletMarginLoss(2.0, 3, swap=True)
    m(*x(3, 4, 5))
TripletMarginWithDistanceLoss()
    m(*x(3, 4, 5))
TripletMarginWithDistanceLoss(distance_function=nn.Bilinear(5, 5, 1))
    m(*x(3, 4, 5))
GaussianNLLLoss(eps=0.5)
    m(x(5), x(5).flip(0), x(5).abs())
CTCLoss(2, "none", True)
    m(x(5, 4, 3).log_softmax(2), t([0, 0, 0, 0, 1, 1, 0]), t([5, 4, 0, 3]), t([3, 0, 0, 4]))
CTCLoss(reduction="none")
    m(x(6, 3), t([1, 1, 2]), t(5), t(3)), m(x(2, 1, 3), t([[1, 1]]), [2], [2])
CTCLoss()
    m(x(70, 9, 9).log_softmax(2), x(9, 25).abs().long() + 1, [70] * 9, [*range(17, 26)])
Identity()
    F.conv_tbc(x(5, 2, 3), x(2, 3, 4), x(4), 1)
""".strip().splitlines()
CALLS = dict(zip(_LINES[::2], _LINES[1::2], strict=True))


@pytest.mark.parametrize(("layer", "call"), CALLS.items(), ids=CALLS)
def test_values_and_gradients(layer, call, either_path):
    def program(lib):
        inputs = []

        def x(*shape):
            inputs.append(drawn(lib, *shape, seed=len(inputs)).requires_grad_())
            return inputs[-1]

        scope = vars(lib.nn) | {"lib": lib, "nn": lib.nn, "F": lib.nn.functional, "math": math}
        module = filled(lib, eval(layer, scope))
        results = eval(call, scope | {"m": module, "x": x, "t": lib.tensor})
        results = torch.utils._pytree.tree_leaves(results)
        sum(each.atan().sum() for each in results if each.requires_grad).backward()
        grads = [each.grad for each in [*inputs, *module.parameters()]]
        return (
            repr(module),
            [each.detach() for each in results],
            [g for g in grads if g is not None],
        )

    quietly_agree(program)


def test_the_older_response_norm():
    """PyTorch's own has a window that never lets go of the first channel."""
    expected = torch.nn.LocalResponseNorm(3, 0.5)(drawn(torch, 2, 5, 2, 2))
    same(rushlight.nn.CrossMapLRN2d(3, 0.5)(drawn(rushlight, 2, 5, 2, 2)), expected)


def test_the_second_derivative_of_ctc():
    def slope(logits):
        loss = rushlight.nn.functional.ctc_loss(logits.log_softmax(2), targets, [5, 3], [2, 1])
        return rushlight.autograd.grad(loss, logits, create_graph=True)[0]

    targets, direction = rushlight.tensor([[1, 1], [2, 0]]), drawn(rushlight, 5, 2, 3, seed=1)
    logits = drawn(rushlight, 5, 2, 3).requires_grad_()
    (curve,) = rushlight.autograd.grad(slope(logits), logits, direction)
    up, down = (slope(logits + direction * shift) for shift in (1e-6, -1e-6))
    assert curve.allclose((up - down) / 2e-6, atol=1e-7)


def test_attention_with_static_keys_and_values():
    def program(lib):
        x, static = drawn(lib, 3, 2, 4), drawn(lib, 4, 5, 2, seed=1)
        weights = drawn(lib, 12, 4), None, None, None, True, 0.0, drawn(lib, 4, 4), None
        options = {"static_k": static, "static_v": -static}
        return lib.nn.functional.multi_head_attention_forward(x, x, x, 4, 2, *weights, **options)

    agree(program)


@pytest.mark.parametrize(
    "shapes", [[(16, 8), (2, 8, 8)], [(2, 8, 8), (8, 16)], [(8, 16), (16, 8)], [(2, 8, 8)] * 2]
)
def test_grouped_products(shapes):
    def program(lib):
        a, b = (drawn(lib, *shape).float() for shape in shapes)
        offs = None if a.ndim == b.ndim == 3 else lib.tensor([4, 16], dtype=lib.int32)
        return lib.nn.functional.grouped_mm(a, b, offs=offs)

    agree(program)


def test_a_convolutions_gradients_as_functions():
    def program(lib):
        x, weight, grad = drawn(lib, 1, 2, 6, 6), drawn(lib, 4, 1, 3, 3), drawn(lib, 1, 4, 3, 3)
        return (
            lib.nn.grad.conv2d_input(x.shape, weight, grad, 2, 1, groups=2),
            lib.nn.grad.conv2d_weight(x, weight.shape, grad, 2, 1, groups=2),
        )

    agree(program)


@pytest.mark.parametrize("dtype", [rushlight.float64, rushlight.complex128])
@pytest.mark.parametrize(
    ("shape", "options"),
    [((2, 4, 9), (3, 1, 2, 2)), ((4, 5, 6), (1, "same", 1, 2)), ((1, 4, 3, 4, 3), (2, 1, 1, 2))],
)
def test_those_functions_give_what_a_backward_pass_does(shape, options, dtype):
    count = len(shape) - 2 + (options[1] == "same")
    x, weight = (
        rushlight.randn(each, dtype=dtype, requires_grad=True)
        for each in (shape, (6, 2, *[2] * count))
    )
    result = getattr(rushlight, f"conv{count}d")(x, weight, None, *options)
    grad = rushlight.randn_like(result)
    of_input, of_weight = (
        getattr(rushlight.nn.grad, f"conv{count}d_{name}") for name in ("input", "weight")
    )
    found = of_input(shape, weight, grad, *options), of_weight(x, weight.shape, grad, *options)
    wanted = rushlight.autograd.grad(result, (x, weight), grad, create_graph=True)
    rushlight.testing.assert_close(found, wanted)
    seconds = [rushlight.autograd.grad(each, (x, weight), wanted) for each in (found, wanted)]
    rushlight.testing.assert_close(*seconds)
    with pytest.raises(RuntimeError, match="grad_output has shape"):
        of_input(shape, weight, grad[..., 1:], *options)


def test_those_functions_do_not_convolve_forwards():
    x, weight, grad = (rushlight.ones(each) for each in [(1, 2, 5), (3, 2, 2), (1, 3, 4)])
    with rushlight.utils.flop_counter.FlopCounterMode(display=False) as counter:
        rushlight.nn.grad.conv1d_input(x.shape, weight, grad)
        rushlight.nn.grad.conv1d_weight(x, weight.shape, grad)
    counts = {"transposed_convolution": 96, "matched_filters": 96}
    assert counter.get_flop_counts() == {"Global": counts}


def test_deriving_from_the_private_bases():
    def program(lib):
        modules = lib.nn.modules
        conv = modules.conv._ConvNd(
            4, 2, (3, 1), (1, 1), (1, 0), (1, 1), True, (0, 0), 2, True, "zeros"
        )
        model = lib.nn.Sequential(
            lib.nn.InstanceNorm1d(2), lib.nn.BatchNorm1d(2, bias=False)
        ).eval()
        synced = lib.nn.SyncBatchNorm.convert_sync_batchnorm(model)
        cell = lib.nn.RNNCellBase(2, 3, False, 2)
        return repr(conv), [*conv.weight.shape], repr(synced), synced[1].training, repr(cell)

    agree(program)


LAZY = {
    "LazyLinear(3)": (2, 4),
    "LazyConv1d(4, 2, groups=2, bias=False)": (6, 3),
    "LazyConvTranspose2d(4, 2, groups=2)": (1, 6, 3, 3),
    **{f"LazyBatchNorm{n}d(bias={n == 2})": (2, 3, *[2] * n) for n in (1, 2, 3)},
    **{f"LazyInstanceNorm{n}d()": (2, 3, *[2] * n) for n in (1, 2, 3)},
    "LazyBatchNorm1d(affine=False)": (2, 3),
}


@pytest.mark.parametrize(("source", "shape"), LAZY.items(), ids=LAZY)
def test_lazy_layers(source, shape):
    def program(lib):
        layer = eval(source, vars(lib.nn))
        if lib is rushlight:  # PyTorch cannot copy an uninitialized buffer.
            layer = pickle.loads(pickle.dumps(copy.deepcopy(layer)))
        layer.to("cpu", lib.float64)
        seen, params = [repr(layer), repr(layer.state_dict())], list(layer.parameters())
        layer.load_state_dict(layer.state_dict())
        layer(x := drawn(lib, *shape))
        assert all(a is b for a, b in zip(params, layer.parameters(), strict=True))
        loaded = eval(source, vars(lib.nn)).double()
        loaded.load_state_dict(filled(lib, layer).state_dict())
        hooks = len(layer._forward_pre_hooks) + len(layer._load_state_dict_pre_hooks)
        if lib is torch and "Instance" in source:  # It forgets its size, and refuses.
            loaded = layer
        return seen, repr(layer), hooks, loaded(x).detach(), type(loaded).__name__

    agree(program)


@pytest.mark.parametrize("lib", LIBRARIES)
def test_an_uninitialized_parameter_refuses_to_be_used(lib):
    layer = lib.nn.LazyLinear(2)
    lib.optim.SGD(layer.parameters()).zero_grad()
    for use in lib.sum, lambda weight: weight.numel(), lambda _: lib.nn.utils.spectral_norm(layer):
        with pytest.raises(ValueError):
            use(layer.weight)
    with pytest.raises(RuntimeError):
        lib.nn.Linear(2, 2).load_state_dict(layer.state_dict())


def test_a_programs_own_lazy_layer():
    def program(lib):
        class Shift(lib.nn.modules.lazy.LazyModuleMixin, lib.nn.Module):
            def __init__(self):
                super().__init__()
                self.origin = lib.nn.UninitializedBuffer()

            def initialize_parameters(self, x):
                self.origin.materialize(x.shape)
                self.origin.copy_(x)

            def forward(self, x):
                return x - self.origin

        layer = Shift()
        return layer(x=lib.ones(2)), layer(lib.zeros(2)), layer.state_dict()

    agree(program)


def test_random_layers_keep_their_statistics():
    x, F = rushlight.randn(200_000), rushlight.nn.functional
    dropped = rushlight.nn.AlphaDropout(0.2)(x)
    assert abs(dropped.mean()) < 0.01 and abs(dropped.std() - 1) < 0.01
    assert abs((dropped == dropped.mode().values).float().mean() - 0.2) < 0.01
    negative = (-x.abs()).requires_grad_()
    (slopes,) = rushlight.autograd.grad(
        result := F.rrelu(negative, 0.1, 0.3, True), negative, x * 0 + 1
    )
    assert result.allclose(negative * slopes) and abs(slopes.mean() - 0.2) < 0.01
    image = rushlight.arange(81.0).view(1, 9, 9)
    assert len({F.fractional_max_pool2d(image, 2, 6).sum().item() for _ in range(20)}) > 1
