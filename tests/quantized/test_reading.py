"""Making quantized tensors, and reading them through views and fused kernels."""

import math

import numpy as np
import pytest
import torch

import rushlight
from quantized.samples import SCHEMES, ggml_bytes, sample
from rushlight._files.quantized import unreadable
from rushlight._ops.quantized.packed import packed_of
from support import counting, from_torch, same

pytestmark = pytest.mark.filterwarnings("ignore:.*quantize.*deprecated")

VIEWS = [
    lambda x: x,
    lambda x: x[:, 30:34].T,
    lambda x: x[3:, 5:201],
    lambda x: x[1::2, ::3],
    lambda x: x.view(-1)[77:-5],
    lambda x: x.view(-1, 8, 32).permute(2, 0, 1),
    lambda x: x[5, 33],
    lambda x: x[2:3, 64:].expand(4, -1),
]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_views_stay_quantized_and_decode_to_the_bit(scheme):
    q, values = sample(scheme, 70, 512)
    for view in VIEWS:
        with counting() as grown:
            shown = view(q)
        assert shown.is_quantized and shown.scheme == scheme and grown["bytes_allocated"] == 0
        same(shown.dequantize(), view(values), exact=True)
    same(q[::-1, ::-1] * 1, values.flip(0, 1), exact=True)
    same(q.view(rushlight.int16)[1, 3:9], values.view(torch.int16)[1, 3:9])


@pytest.mark.parametrize("scheme", ["int8", "q4_0", "q6_k"])
def test_rows_that_each_start_elsewhere_in_a_block(scheme):
    q, values = (each.as_strided((30, 64), (67, 1), 17) for each in sample(scheme, 4, 768))
    x = torch.randn(3, 64)
    same(q.amax(1), values.amax(1), exact=True)
    same(q[rushlight.tensor([29, 0])], values[[29, 0]], exact=True)
    same(rushlight.nn.functional.linear(from_torch(x), q), x @ values.T)


@pytest.mark.parametrize("scheme", ["int8", "q8_0", "q4_0", "q6_k"])
def test_ops_build_no_float_copy(scheme):
    q, values = sample(scheme, 300, 1024)
    rows, x = torch.tensor([299, 0, 7]), torch.randn(1024)
    our_rows, our_x = from_torch(rows), from_torch(x)
    pairs = [
        (lambda: (q * 2).abs().amax(), (values * 2).abs().amax()),
        (lambda: q.amax(0), values.amax(0)),
        (lambda: q.T.argmax(0), values.T.argmax(0)),
        (lambda: rushlight.nn.functional.embedding(our_rows, q), values[rows]),
        (lambda: q[:, our_rows], values[:, rows]),
        (lambda: (q[:, 3:] > our_x[3:]).sum(1), (values[:, 3:] > x[3:]).sum(1)),
    ]
    for compute, expected in pairs:
        with counting() as grown:
            rushlight.evaluate(result := compute())
        assert grown["kernels_run"] == 1 and grown["bytes_allocated"] < values.nbytes / 10
        same(result, expected, exact=True)


def test_another_row_needs_no_new_kernel():
    q, values = sample("q4_0", 9, 64)
    rushlight.evaluate(q[0] * 2)
    with counting() as grown:
        same(q[7] * 2, values[7] * 2, exact=True)
    assert grown["kernels_compiled"] == 0


def test_a_result_does_not_take_the_memory_that_it_decodes():
    q, values = sample("int8", 512, 256)
    result = (q.T > 0).contiguous()
    del q
    same(result, (values.T > 0).contiguous())


@pytest.mark.parametrize("scheme", ["q8_0", "q4_0"])
def test_the_bytes_are_ggmls(scheme, either_path):
    x = torch.randn(37, 96)
    x[0], x[1, :32] = 0, torch.arange(32) - 16.5
    x[2, :32] = torch.tensor([127.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, -127] * 4)
    q = rushlight.quantize(from_torch(x), scheme)
    expected = ggml_bytes(x, scheme)
    same(packed_of(q).parts[0], expected.ravel())
    assert (q.nbytes, q[:4].nbytes, q.dtype) == (
        expected.nbytes,
        expected[:4].nbytes,
        rushlight.float32,
    )


@pytest.mark.parametrize("scheme", ["int8", "q8_0", "q4_0"])
def test_zeros_tiny_values_and_empty_tensors(scheme):
    assert rushlight.quantize(rushlight.zeros(2, 32), scheme).tolist() == [[0.0] * 32] * 2
    assert rushlight.quantize(rushlight.full((32,), 1e-44), scheme).abs().max() <= 1e-44
    for shape in [(0, 32), (3, 0)]:
        q = rushlight.quantize(rushlight.zeros(shape), scheme)
        assert (q.is_quantized, q.nbytes, (q + 1).shape, q.sum().item()) == (True, 0, shape, 0)


@pytest.mark.parametrize(
    ("values", "scheme", "message"),
    [
        ([1.0] * 32, "q3", "'q3' is unknown; use one of int8, q8_0, q4_0"),
        ([1.0] * 256, "q4_k", "can only be read"),
        ([1.0] * 33, "q8_0", "do not divide the row length 33"),
        ([1.0, math.nan] * 16, "q4_0", "NaN or infinity"),
        ([1.0, math.inf] * 16, "q8_0", "NaN or infinity"),
        ([-math.inf], "int8", "NaN or infinity"),
        ([1e9] * 32, "q8_0", "cannot hold 1e.09"),
        (1.0, "int8", "0-d"),
    ],
)
def test_errors_name_the_cause(values, scheme, message):
    with pytest.raises(ValueError, match=f"quantize: .*{message}"):
        rushlight.quantize(rushlight.tensor(values), scheme)


def test_int8_keeps_the_largest_floats_finite():
    largest = rushlight.finfo(rushlight.float32).max
    x = rushlight.tensor([[largest, 0.0], [0.0, -largest]])
    rushlight.testing.assert_close(rushlight.quantize(x, "int8").dequantize(), x)


@pytest.mark.parametrize("copies", [1, 20_001])
def test_quantizing_saturates(copies):
    x = rushlight.tensor([1e12, math.inf, -1e12, 1.0]).repeat(copies)
    codes = rushlight.quantize_per_tensor(x, 0.25, 0, rushlight.qint8).int_repr()
    assert codes.tolist() == [127, 127, -128, 4] * copies


@pytest.mark.parametrize(("name", "point"), [("qint8", -3), ("quint8", 120)])
def test_pytorchs_schemes(name, point):
    x, scales = torch.randn(4, 6, 5), torch.rand(6, dtype=torch.float64) / 20 + 0.01
    points = torch.arange(6) + point

    def both(lib, x, scales, points):
        dtype = getattr(lib, name)
        whole = lib.quantize_per_tensor(x, 0.1, point, dtype)
        channels = lib.quantize_per_channel(x, scales, points, 1, dtype)
        facts = [str(each) for q in (whole, channels) for each in (q.dtype, q.qscheme(), q.nbytes)]
        facts += [whole.q_scale(), whole.q_zero_point(), channels.q_per_channel_axis()]
        facts += [whole.element_size(), repr(whole[0, :2]), repr(channels), whole.clone().q_scale()]
        facts += [channels.q_per_channel_scales(), channels.q_per_channel_zero_points()]
        return facts + [
            f(q)
            for q in (whole[1:].transpose(0, 2), channels)
            for f in (lib.int_repr, lib.dequantize)
        ]

    same(both(rushlight, *map(from_torch, (x, scales, points))), both(torch, x, scales, points))


def test_a_views_channels():
    q, _ = sample("qint8", 8, 5)
    assert q.to(q.dtype) is q
    view = q[2:7:2].T
    assert view.q_per_channel_axis() == 1
    assert view.q_per_channel_scales().equal(q.q_per_channel_scales()[2:7:2])
    assert q[2:3].T.q_per_channel_axis() == 1 and len(q[2:3].T.q_per_channel_scales()) == 1
    with pytest.raises(RuntimeError, match=r"no codes when it is viewed as torch\.int16"):
        q.view(rushlight.int16).int_repr()
    with pytest.raises(RuntimeError, match="no one dimension"):
        q.view(-1).q_per_channel_scales()
    with pytest.raises(RuntimeError, match="zero point 300 is outside"):
        rushlight.quantize_per_tensor(q, 0.1, 300, rushlight.quint8)
    with pytest.raises(RuntimeError, match="positive and finite"):
        rushlight.quantize_per_tensor(q, 0.0, 0, rushlight.quint8)


def test_conversions():
    q, values = sample("q4_0", 2, 32)
    floats = [q.float(), q.to(rushlight.float32), q.dequantize(), q.T.contiguous().T]
    assert not any(each.is_quantized for each in floats) and floats[2].dequantize() is floats[2]
    assert all(each.is_quantized for each in (q.clone(), q.T.clone(), q.to("cpu"), q.detach()))
    assert np.array_equal(q.numpy(), values) and not q.numpy().flags.writeable
    assert q.int_repr().abs().max() == 8
    assert repr(q).endswith("scheme='q4_0', nbytes=36)")
    with pytest.raises(RuntimeError, match="dequantize"):
        q.data_ptr()


def test_an_unreadable_tensor_fails_only_when_used():
    q = unreadable((4, 2), "IQ1_S", "a tensor")
    assert q[1:].T.shape == (2, 3)
    for use in (q.sum, q.tolist, q.zero_, q.clone, lambda: q @ q.T):
        with pytest.raises(NotImplementedError, match="IQ1_S"):
            use()


@pytest.mark.parametrize("name", ["qint8", "quint8"])
def test_the_limits_of_pytorchs_types(name):
    ours, theirs = (library.iinfo(getattr(library, name)) for library in (rushlight, torch))
    assert (ours.min, ours.max, ours.bits, ours.dtype) == (theirs.min, theirs.max, 8, name)


def test_a_list_is_quantized_with_a_scale_for_each_tensor():
    x, scales, points = torch.randn(3, 4), torch.tensor([0.1, 0.02]), torch.tensor([1, -3])
    theirs = torch.quantize_per_tensor([x, x[0]], scales, points, torch.qint8)
    x, scales, points = map(from_torch, (x, scales, points))
    ours = rushlight.quantize_per_tensor([x, x[0]], scales, points, rushlight.qint8)
    same(rushlight.dequantize(ours), torch.dequantize(theirs), exact=True)
    assert [q.q_zero_point() for q in ours] == [1, -3]
    with pytest.raises(IndexError, match="3 tensors need as many scales and zero points, not 2"):
        rushlight.quantize_per_tensor([x] * 3, scales, points, rushlight.qint8)
