"""Matrix products, linear layers and convolutions on packed weights."""

import math

import pytest
import torch

import rushlight
from engine.test_targets import AVX512, NEON, RUNNABLE, X86, generating_for
from quantized.samples import SCHEMES, sample
from rushlight._backends.cpu import jit
from rushlight._backends.cpu.machine import Machine
from rushlight._backends.cpu.render import render_module
from rushlight._kernel.quantized.dots import plan_dots
from rushlight._kernel.quantized.schemes import BLOCK_SCHEMES
from rushlight._kernel.routine import build
from rushlight.nn.functional import quantized_linear
from support import changed, counting, from_torch, same, to_torch


def assert_is_product(ours, a, b):
    """The error may be a few roundings of the terms' sizes, as in any float32 product."""
    assert ours.dtype is rushlight.float32 and not ours.is_quantized
    exact, sizes = a.double() @ b.double(), a.double().abs() @ b.double().abs()
    assert ours.shape == exact.shape
    assert ((to_torch(ours) - exact).abs() <= 1e-6 * sizes).all()


def rounded(x):
    groups = torch.nn.functional.pad(x, (0, -x.shape[-1] % 32)).unflatten(-1, (-1, 32))
    scales = groups.abs().amax(-1, keepdim=True) / 127
    return ((groups / scales).nan_to_num().round() * scales).flatten(-2)[..., : x.shape[-1]]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("rows", [1, 7])
def test_linear(scheme, rows):
    q, weights = sample(scheme, 301, 512)
    x = torch.randn(rows, 512)
    x[0, 32:64] = 0
    with counting() as grown:
        floats = rushlight.nn.functional.linear(from_torch(x), q)
        integers = quantized_linear(from_torch(x), q)
    assert grown["kernels_run"] == 2
    uploaded = 2 * x.nbytes * q.is_cuda
    assert grown["bytes_allocated"] - uploaded < weights.nbytes / 8
    assert_is_product(floats, x, weights.T)
    assert_is_product(integers, rounded(x), weights.T)


LAYOUTS = {
    "matrix by vector": lambda w, x: (w, x[0, :256]),
    "vector by matrix": lambda w, x: (x[0, :201], w),
    "thick": lambda w, x: (x[:, :256], w.T),
    "thick, on the left": lambda w, x: (w, x[:, :256].T),
    "thick, along rows": lambda w, x: (x[:, :201], w),
    "misaligned": lambda w, x: (x[:2, :99], w[1:, 30:129].T),
    "batches": lambda w, x: (w.view(3, 67, 256), x[:, :256].T),
    "both": lambda w, x: (w[:40], w.T),
    "long": lambda w, x: (w.view(1, -1), w.view(-1, 1)),
}


@pytest.mark.parametrize("scheme", ["int8", "q4_0", "q4_k"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(scheme, layout):
    q, weights = sample(scheme, 201, 256)
    x = torch.randn(45, 300)
    a, b = LAYOUTS[layout](q, from_torch(x))
    with counting() as grown:
        result = a @ b
    assert grown["kernels_run"] == 1 or result.is_cuda  # A GPU decodes apart for cuBLAS.
    if not result.equal(a.dequantize() @ b.dequantize()):  # Another kernel adds in another order.
        assert_is_product(result, *LAYOUTS[layout](weights, x))


def test_a_thick_product_decodes_only_panels():
    q, weights = sample("q8_0", 2048, 2048)
    x = torch.randn(40, 2048)
    ours = from_torch(x)
    with changed(threads=2), counting() as grown:
        rushlight.evaluate(result := ours @ q.T)
    assert grown["bytes_allocated"] < weights.nbytes / 8
    assert_is_product(result, x, weights.T)


@pytest.mark.parametrize("scheme", ["int8", "quint8"])
@pytest.mark.parametrize("depth", [1, 31, 100])
def test_rows_of_any_length(scheme, depth):
    q, weights = sample(scheme, 9, depth)
    x, bias = torch.randn(2, 3, depth), torch.randn(9)
    assert_is_product(from_torch(x) @ q.T, x, weights.T)
    same(quantized_linear(from_torch(x), q, from_torch(bias)), rounded(x) @ weights.T + bias)


def test_integer_activations_on_any_view():
    q, weights = sample("q8_0", 40, 96)
    x = torch.randn(3, 40)
    assert_is_product(quantized_linear(from_torch(x), q.T), rounded(x), weights)
    assert_is_product(quantized_linear(from_torch(x), q.T, activations="float32"), x, weights)


def test_a_row_that_is_not_finite_gives_nan():
    x = rushlight.ones(3, 64)
    x[0, 5], x[1, 40] = math.inf, math.nan
    result = quantized_linear(x, sample("q4_0", 5, 64)[0])
    assert result.isnan().tolist() == [[True] * 5, [True] * 5, [False] * 5]


@pytest.mark.parametrize("copies", [1, 9])
def test_sums_of_pairs_do_not_saturate(copies):
    low = rushlight.full((32 * copies, 64), -128, dtype=rushlight.int8)
    high = rushlight.full((64, 32 * copies), 127, dtype=rushlight.int8)
    product = rushlight._int_mm(low, high)
    assert product.dtype is rushlight.int32 and product.unique().tolist() == [-1040384]
    weights = rushlight.quantize_per_tensor(low.float(), 1.0, 0, rushlight.qint8)
    assert quantized_linear(high.T.float(), weights).unique().tolist() == [-1040384]


def test_errors():
    q, x = sample("q8_0", 2, 32)[0], rushlight.ones(32)
    with pytest.raises(ValueError, match="activations"):
        quantized_linear(x, q, activations="int4")
    with pytest.raises(RuntimeError, match="must be a quantized matrix"):
        quantized_linear(x, q.dequantize())
    with pytest.raises(RuntimeError, match=r"shape \[31\]"):
        quantized_linear(x[1:], q)


@pytest.mark.parametrize("filters", [2, 64])
def test_convolution(filters):
    q, weights = sample("q8_0", filters, 288)
    x = torch.randn(2, 32, 9, 11)
    ours = rushlight.conv2d(from_torch(x), q.view(filters, 32, 3, 3), padding=1)
    theirs = torch.conv2d(x.double(), weights.double().view(filters, 32, 3, 3), padding=1)
    sizes = torch.conv2d(x.abs(), weights.abs().view(filters, 32, 3, 3), padding=1)
    assert ((to_torch(ours) - theirs).abs() <= 1e-6 * sizes).all()


@pytest.mark.parametrize("machine", RUNNABLE, ids=lambda machine: machine.cpu)
def test_other_processors_run(machine):
    q, weights = sample("q4_0", 5, 64)
    x = torch.randn(64)
    with generating_for(machine):
        same(q[:, 3:] * 1, weights[:, 3:], exact=True)
        assert_is_product(q @ from_torch(x), weights, x)
        assert_is_product(quantized_linear(from_torch(x), q), weights, rounded(x))


@pytest.mark.parametrize(
    ("machine", "instruction"),
    [
        (Machine(X86, "x86-64-v3", "+avx,+avx2,+fma,+f16c"), "vpmaddubsw"),
        (Machine(X86, "x86-64-v3", "+avx,+avx2,+fma,+f16c,+avxvnni"), "vpdpbusd"),
        (Machine(X86, "x86-64-v4", AVX512.features + ",+avx512vl,+avx512vnni"), "vpdpbusd"),
        (Machine(NEON.triple, "generic", "+neon,+dotprod"), "sdot"),
    ],
    ids=lambda each: getattr(each, "features", each)[-10:],
)
@pytest.mark.parametrize("scheme", ["q8_0", "q4_0"])
def test_integer_instructions(machine, instruction, scheme):
    routine = plan_dots(BLOCK_SCHEMES[scheme], 1, 64, 8, 64, 64, is_int8=True)
    source = render_module(build(routine.recipes, machine.target), machine)
    assert instruction in jit.assembly(source, machine)


@pytest.mark.parametrize("scheme", [*BLOCK_SCHEMES, "int8", "qint8", "quint8"])
@pytest.mark.parametrize(("rows", "outputs"), [(8, 32), (41, 75), (600, 33)])
def test_integer_products_of_many_rows(scheme, rows, outputs):
    q, weights = sample(scheme, outputs + 2, 512)
    x = torch.randn(rows, 512)
    assert_is_product(quantized_linear(from_torch(x), q[2:]), rounded(x), weights[2:].T)
    x[3, 77] = math.inf
    is_nan = quantized_linear(from_torch(x), q).isnan()
    assert is_nan[3].all() and is_nan.sum() == outputs + 2
