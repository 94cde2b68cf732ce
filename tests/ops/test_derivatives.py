"""Derivatives at ties, bounds, zeros and infinities, which PyTorch's own samples keep away from."""

import math

import numpy as np
import pytest
import scipy.special
import torch

import rushlight
from opinfo.driver import tensors_in
from support import from_torch, same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

INF, NAN = math.inf, math.nan
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 3.0, -3.0, 6.0, 25.0, -25.0]


def derivatives(lib, call, inputs, order):
    """Return the gradients of each order, for weights that tell the elements apart."""
    leaves = [(from_torch(t) if lib is rushlight else t.clone()).requires_grad_() for t in inputs]
    names = {
        "lib": lib,
        "F": lib.nn.functional,
        "inf": INF,
        **dict(zip("xyz", leaves, strict=False)),
    }
    outputs, found = tensors_in(eval(call, names)), []
    for _ in range(order):
        outputs = [each for each in outputs if each.requires_grad]
        weights = [(lib.arange(t.numel()) % 5 + 1).view(t.shape).to(t.dtype) for t in outputs]
        outputs = lib.autograd.grad(
            outputs, leaves, weights, create_graph=order > 1, materialize_grads=True
        )
        found += [each.detach() for each in outputs]
    return found


def agree(call, *inputs, order=1, **closeness):
    inputs = [t if isinstance(t, torch.Tensor) else torch.tensor(t).double() for t in inputs]
    same(*[derivatives(lib, call, inputs, order) for lib in (rushlight, torch)], **closeness)


def _calls(text):
    return [call for line in text.strip().splitlines() for call in line.split(" | ")]


UNARY = """
x.abs() | x.sgn() | x.sign() | x.angle() | x.relu() | x.sqrt() | x.rsqrt() | x.reciprocal() | 2 / x
x.log() | x.log1p() | x.logit() | x.logit(0.5) | x.asin() | x.acos() | x.acosh() | x.atanh()
x.erfinv() | x.sinc() | lib.special.entr(x) | x.frac() | x.round() | x.frexp() | x.i0() | x.tanh()
x**0 | x**1 | x**2 | x**3 | x**0.5 | x**-0.5 | x**-1 | x**-2 | x**1.5 | 0**x | 2**x | 1**x
x.clamp(0, 1) | x.clamp(min=0) | x.clamp(max=0) | x.clamp(1, 1) | x.clamp(2, 1) | x % 2 | x.xlogy(0)
F.relu6(x) | F.hardtanh(x) | F.leaky_relu(x) | F.elu(x, 2) | F.celu(x, 2) | F.selu(x) | F.gelu(x)
F.gelu(x, approximate="tanh") | F.silu(x) | F.mish(x) | F.softplus(x, 2, 6) | F.logsigmoid(x)
F.hardsigmoid(x) | F.hardswish(x) | F.hardshrink(x) | F.softshrink(x) | F.threshold(x, 1, 5)
"""
BINARY = """
x / y | x**y | x.maximum(y) | x.minimum(y) | x.fmax(y) | x.fmin(y) | x.clamp(min=y) | x.clamp(max=y)
x.clamp(y, y.flip(0)) | x.atan2(y) | x.hypot(y) | x.copysign(y) | x.xlogy(y) | x.logaddexp(y)
x.fmod(y) | x % y | x.lerp(y, y) | x.nextafter(y) | F.prelu(x[None], y) | x.where(x > y, y)
"""


@pytest.mark.parametrize("call", _calls(UNARY))
def test_a_function_at_its_edges(call):
    for edge in EDGES:  # Alone, since PyTorch's vector loops and their tails disagree at -0.
        agree(call, [edge, edge])


@pytest.mark.parametrize("call", _calls(BINARY))
def test_a_pair_at_its_edges(call):
    agree(call, *torch.cartesian_prod(*[torch.tensor(EDGES).double()] * 2).T)


ROWS = [[0.0, 0, 0, 0], [2, 2, 2, 2], [1, 3, 3, 1], [2, 0, 3, 4], [0, 5, 0, -5], [-1, 2, -3, 0]]
REDUCTIONS = """
x.max() | x.max(1) | x.min(0) | x.amax(1) | x.amin((0, 1)) | x.aminmax(dim=1) | x.cummax(1)
x.cummin(0) | x.median() | x.median(1) | x.nanmedian() | x.sort(stable=True) | x.prod() | x.prod(1)
x.sort(stable=True, descending=True) | x.quantile(0.4, 1) | x.cumprod(1) | x.cumprod(0) | x.std(1)
x.var(1) | lib.std_mean(x, 1) | x.norm(dim=1) | x.norm(1, 1) | x.norm(3, 1) | x.norm(1.5, 1)
x.norm(0.5, 1) | x.norm(-1, 1) | x.norm(inf, 1) | x.norm(-inf, 1) | x.norm(0, 1) + x.sum(1)
x.renorm(2, 0, 4) | x[0].dist(x[0]) | x.logsumexp(1) | x.softmax(1) | x.logcumsumexp(1)
"""


@pytest.mark.parametrize("call", _calls(REDUCTIONS))
def test_a_reduction_of_ties_and_zeros(call, either_path):
    agree(call, ROWS)


@pytest.mark.parametrize(
    "call",
    _calls("""
x.logsumexp(1) | x.softmax(1) | x.log_softmax(1) | x[:3].logcumsumexp(1) | x.nan_to_num()
x.nansum(1) | x.max() | x.max(1) | x.nanmedian(1) | x.median() | x.fmax(x.flip(0)) | x.relu()
x.clamp(0, 1) | x.maximum(x.flip(0)) | x.logaddexp(x.flip(0)) | x.sigmoid() | x.exp()
"""),
)
def test_infinities_and_nan(call):
    agree(call, [[1, -INF, 2], [-INF, -INF, 0], [-INF, -INF, -INF], [INF, 1, 0], [NAN, 1, 2]])


@pytest.mark.parametrize(
    "call",
    _calls("""
x.abs() | x.sgn() | x.angle() | x.norm(dim=1) | x.prod(1) | x.cumprod(1) | x.std(1) | x**2 | x**0
"""),
)
def test_complex_zeros(call):
    agree(call, torch.tensor(ROWS).double() * (1 - 2j))


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("mode", ["sum", "mean", "prod", "amax", "amin"])
def test_scatters_of_ties_and_zeros(mode, include_self, either_path):
    rest = f"y, '{mode}', include_self={include_self})"
    places = "lib.tensor([0, 0, 1, 1, 2, 2])"
    targets = [[0.0, 2, 1, 2], [3, 3, 0, 1], [1, 5, 2, 0], [7, 0, 7, 7]]
    agree(f"x.scatter_reduce(0, {places}[:, None].expand(6, 4), {rest}", targets, ROWS)
    call = f"x.repeat(1, 2).T[::2].scatter_reduce_(0, {places}[:, None].expand(6, 4), {rest}"
    agree(call, targets, ROWS)


@pytest.mark.parametrize("call", ["x.prod(1)", "x.cumprod(1)"])
def test_products_with_zeros_to_the_third_order(call):
    by_hand = "lib.stack([(p := x[:, 0] if n == 0 else p * x[:, n]) for n in range(4)], 1)"
    rows = [torch.tensor(ROWS).double()]
    expected = derivatives(torch, by_hand + "[:, -1]" * ("cum" not in call), rows, 3)
    same(derivatives(rushlight, call, rows, 3), expected)


def test_a_scattered_product_with_zeros_to_the_third_order():
    rows = [torch.tensor(ROWS).double()]
    call = "x[:, :1].scatter_reduce(1, lib.zeros(6, 3).long(), x[:, 1:], 'prod')"
    expected = derivatives(torch, "x[:, 0] * x[:, 1] * x[:, 2] * x[:, 3]", rows, 3)
    same(derivatives(rushlight, call, rows, 3), expected)


@pytest.mark.parametrize(
    "call",
    _calls("""
x.index_fill(0, lib.tensor([1, 1, 0]), y) | x.masked_fill(x > 1, y) | x.clone().fill_(y)
lib.normal(x, y) | x.clone().uniform_() | lib.bernoulli(x / 9 * y) | lib.poisson(x * y)
lib.as_tensor(x, dtype=lib.float32) | lib.asarray(x, copy=True) | lib.Tensor(x.float()) | x.new(x)
y.expand(3, 3).T * x | x.expand(3, 3).flip(0) | x[:0].sum() * y | lib.cat([x[:0], y[None]])
lib.zeros(2).double().index_add(0, lib.zeros(0).long(), x[:0]) | x[x > 9].sum() | x[x > 1] * y
"""),
)
def test_ways_to_make_and_fill(call):
    agree(call, [1.0, 2, 3], 2.0)


@pytest.mark.parametrize(
    "call",
    _calls("""
lib.tensor(x) | x.new_tensor(x) | lib.tensor([x[0], x[1]]) | lib.linspace(x[0], x[1], 3) | x.new()
lib.zeros_like(x[:0]) | lib.full_like(x[:0], 1) | x.new_empty(0) | lib.rand_like(x) | x.histc()
lib.asarray(x, requires_grad=False) | lib.quantize_per_tensor(x, 0.1, 0, lib.qint8).dequantize()
"""),
)
def test_what_has_no_history(call):
    for lib in (torch, rushlight):
        assert not eval(call, {"lib": lib, "x": lib.rand(3, requires_grad=True)}).requires_grad


@pytest.mark.parametrize(
    "call",
    _calls("""
lib.full((2,), x) | lib.ones(2).new_full((2,), x) | lib.arange(x) | lib.ones(2).add(1, alpha=x)
lib.nn.functional.leaky_relu(lib.ones(2), x) | lib.ones(2).norm(x) | lib.ones(2).uniform_(0, x)
"""),
)
def test_a_tensor_that_requires_grad_cannot_stand_for_a_number(call):
    for lib in (torch, rushlight):
        with pytest.raises(TypeError):
            eval(call, {"lib": lib, "x": lib.tensor(2.0, requires_grad=True)})
    with rushlight.no_grad():
        eval(call, {"lib": rushlight, "x": rushlight.tensor(2.0, requires_grad=True)})


def test_derivatives_that_pytorch_lacks():
    same(derivatives(rushlight, "x // 2", [torch.ones(2)], 1), [torch.zeros(2)])
    call = "lib.tensor([1, 0, 1]).bincount(x)"
    same(derivatives(rushlight, call, [torch.ones(3)], 1), [torch.tensor([2.0, 1, 2])])


def test_a_write_to_part_of_an_expanded_tensor_is_refused():
    expanded = (rushlight.ones(3, requires_grad=True) * 2).expand(2, 3)
    with pytest.raises(RuntimeError, match="share one memory location"):
        expanded[0] = 5


@pytest.mark.parametrize("call", ["x.clone()", "x.dequantize()", "x.T.contiguous()", "x * 1"])
def test_a_quantized_tensor_keeps_its_gradient(call):
    x = rushlight.rand(2, 32).quantize("q8_0").requires_grad_()
    eval(call).sum().backward()
    same(x.grad, torch.ones(2, 32))


def test_a_copy_between_devices_keeps_its_gradient(gpu):
    x = rushlight.ones(3, device="cpu", requires_grad=True)
    there = rushlight.zeros(3, device="cuda").copy_(x) * 2
    (rushlight.zeros(3, device="cpu").copy_(there) + x.pin_memory()).sum().backward()
    assert (x.grad.device.type, x.grad.tolist()) == ("cpu", [3, 3, 3])


@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float64, 1e-13), (torch.float32, 3e-6)])
@pytest.mark.parametrize("name", ["digamma", "i0"])
def test_special_functions_to_the_fourth_order(name, dtype, rtol):
    points = np.concatenate([np.geomspace(1e-3, 80, 300), -0.25 - np.arange(30)])
    points = torch.tensor(points).to(dtype)
    x, exact = from_torch(points).requires_grad_(), points.double().numpy()
    y = getattr(x, name)()
    for order in range(1, 5):
        (y,) = rushlight.autograd.grad(y.sum(), x, create_graph=True)
        is_bessel = name == "i0"
        expected = (
            scipy.special.ivp(0, exact, order)
            if is_bessel
            else scipy.special.polygamma(order, exact)
        )
        same(y.double(), expected, rtol=rtol, atol=0)


def test_sinc_has_its_curvature_at_zero():
    found = derivatives(rushlight, "x.sinc()", [torch.zeros((), dtype=torch.float64)], 2)
    assert [each.item() for each in found] == pytest.approx([0, -(math.pi**2) / 3])


def test_a_half_type_adds_up_many_uses_of_one_row():
    table = rushlight.ones(2, 3, dtype=rushlight.bfloat16, requires_grad=True)
    table[rushlight.zeros(1024).long()].sum().backward()
    assert table.grad.tolist() == [[1024] * 3, [0] * 3]
