"""`nn.functional` beside PyTorch, at sizes that reach the vector and threaded paths."""

import math

import numpy as np
import pytest
import scipy.signal
import torch

import rushlight
from support import (
    allocating,
    both,
    changed,
    convert,
    counting,
    cut_into_blocks,
    from_torch,
    same,
    to_torch,
)

F = rushlight.nn.functional


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def agree(name, *args, tolerance=None, **kwargs):
    """Compare one function's values, and its strides where they matter."""
    ours = getattr(F, name)(*convert(args, {}), **convert(kwargs, {}))
    theirs = getattr(torch.nn.functional, name)(*args, **kwargs)
    same(ours, theirs, atol=tolerance)
    if isinstance(theirs, torch.Tensor) and theirs.numel():
        layouts = zip(theirs.shape, ours.stride(), theirs.stride(), strict=True)
        assert all(size == 1 or a == b for size, a, b in layouts)


def whole(*shape):
    """Return small whole numbers, whose sums of products are exact in any order."""
    return torch.randint(-4, 5, shape).float()


def channels_last(tensor):
    return tensor.contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    "name",
    [
        *("elu", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "logsigmoid", "mish", "relu6"),
        *("selu", "silu", "softplus"),
    ],
)
def test_activation(name):
    extremes = torch.tensor([0.0, -0.0, 1e-30, 100, -100, 1e30, -1e30, math.nan])
    agree(name, torch.cat([torch.randn(70_001) * 4, extremes]))


def test_in_place_activation_writes_through_a_view():
    def run(library, x):
        part = x[:, ::2]
        assert library.nn.functional.leaky_relu(part, 0.5, inplace=True) is part
        return x

    both(run, torch.randn(30, 517))


def test_dropout_keeps_the_mean():
    rushlight.manual_seed(0)
    result = to_torch(F.dropout(rushlight.ones(70_001), 0.75))
    assert result.unique().tolist() == [0, 4]
    assert abs(result.mean() - 1) < 4 * math.sqrt(3 / 70_001)


@pytest.mark.parametrize(
    ("input", "weight", "options"),
    [
        ((2, 1, 9001), (1, 1, 101), {"stride": 3}),
        ((1, 3, 61, 117), (3, 1, 5, 5), {"groups": 3, "padding": 2}),
        ((2, 61, 117), (2, 2, 4, 3), {"padding": "same", "dilation": (1, 2)}),
        ((3, 6, 31, 37), (14, 3, 3, 3), {"groups": 2, "padding": (1, 0), "stride": (2, 1)}),
        ((2, 17, 19, 23), (9, 17, 1, 1), {}),
        ((1, 2, 9, 10, 33), (5, 2, 2, 3, 3), {"padding": 1}),
        ((0, 2, 9), (5, 2, 3), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_convolution(input, weight, options):
    agree(f"conv{len(weight) - 2}d", whole(*input), whole(*weight), whole(weight[0]), **options)


def test_convolution_in_blocks(monkeypatch):
    cut_into_blocks(monkeypatch, 1)
    agree("conv2d", whole(2, 3, 31, 37), whole(7, 3, 3, 3), padding=1)
    agree("conv1d", whole(2, 3, 1001), whole(7, 3, 3))


@pytest.mark.parametrize(
    "options",
    [
        {"padding": 4},
        {"stride": 2, "padding": 1},
        {"stride": 3, "dilation": 2, "output_padding": 2},
    ],
)
def test_transposed_convolution(options):
    operands = whole(2, 6, 21, 33), whole(6, 5, 4, 3), whole(10)
    agree("conv_transpose2d", *operands, groups=2, **options)


def test_a_transposed_convolution_may_crop_more_than_its_input():
    options = {"padding": 2, "output_padding": 4, "dilation": 5}
    agree("conv_transpose1d", whole(1, 2, 1), whole(2, 5, 1), whole(5), **options)


@pytest.mark.parametrize("mode", ["valid", "full"])
def test_classic_convolutions(mode):
    image, kernel = whole(61, 117), whole(3, 4)
    x, k = from_torch(image), from_torch(kernel)
    same(rushlight.conv2(x, k, mode), scipy.signal.convolve2d(image, kernel, mode))
    same(x.xcorr2(k, mode=mode), scipy.signal.correlate2d(image, kernel, mode))


def test_negative_strides():
    x, weight = whole(1, 3, 41, 67), whole(3, 1, 3, 3)
    backwards, functional = from_torch(x.flip(2, 3))[:, :, ::-1, ::-1], torch.nn.functional
    same(F.conv2d(backwards, from_torch(weight), groups=3), functional.conv2d(x, weight, groups=3))
    same(F.pad(backwards, (1, 2, 3, 4), "reflect"), functional.pad(x, (1, 2, 3, 4), "reflect"))
    same(F.interpolate(backwards, (50, 50)), functional.interpolate(x, (50, 50)))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("conv2d", (torch.ones(5, 4, 3, 3),)),
        ("max_pool2d", (2,)),
        ("avg_pool2d", (2,)),
        ("adaptive_avg_pool2d", (3,)),
        ("interpolate", (9, None, "bilinear")),
        ("pad", ((1, 1, 1, 1),)),
        ("pad", ((1, 1, 1, 1), "replicate")),
        ("pad", ((1, 1, 1, 1), "circular")),
        ("pixel_shuffle", (2,)),
        ("group_norm", (2,)),
        ("batch_norm", (torch.zeros(4), torch.ones(4))),
    ],
)
def test_memory_format(name, args):
    agree(name, channels_last(whole(2, 4, 6, 8)), *args)


@pytest.mark.parametrize("sizes", [(5, 7), (33, 29)], ids=str)
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("conv2d", (whole(18, 1, 3, 5), whole(18), 2, 2, 1, 18)),
        ("conv2d", (whole(5, 18, 1, 1), whole(5))),
        ("conv2d", (whole(2, 18, 1, 1), None, 2, 1)),
        ("max_pool2d", (3, 2, 1)),
        ("max_pool2d", (3, 2, 1, 1, True, True)),
        ("avg_pool2d", (3, 2, 1, True, False)),
        ("interpolate", ((40, 9), None, "bilinear")),
        ("interpolate", ((5, 7), None, "bicubic")),
        ("group_norm", (3, whole(18), whole(18))),
    ],
)
def test_many_channels_last(name, args, sizes):
    agree(name, channels_last(whole(2, 18, *sizes)), *args)


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pooling(ceil_mode):
    x = torch.randn(2, 3, 62, 118)
    agree("avg_pool2d", x, 3, 2, 1, ceil_mode, count_include_pad=ceil_mode)
    x = x.round().where(x < 2, math.nan).where(x > -0.5, -math.inf)
    agree("max_pool2d", x, 3, 2, 1, ceil_mode=ceil_mode, return_indices=True)


def test_adaptive_pooling():
    x = torch.randn(2, 3, 61, 117)
    agree("adaptive_avg_pool2d", x, (25, 200))
    agree("adaptive_max_pool2d", x, (None, 50), return_indices=True)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_pad(mode):
    agree("pad", torch.randn(1, 2, 61, 117), (3, 5, -2, 7), mode)


def test_circular_padding_takes_no_channels():
    agree("pad", torch.zeros(1, 0, 6), (1, 1), "circular")


def test_fold_and_unfold():
    agree("unfold", whole(2, 3, 31, 37), (3, 2), dilation=(1, 2), padding=1, stride=2)
    agree("fold", whole(2, 18, 16 * 19), (31, 37), (3, 2), dilation=(1, 2), padding=1, stride=2)


@pytest.mark.parametrize(
    "options",
    [
        {"scale_factor": 2},
        {"scale_factor": 1.3, "mode": "nearest-exact"},
        {"size": (40, 200), "mode": "bilinear", "align_corners": True},
        {"scale_factor": 1.7, "mode": "bicubic"},
        {"size": (20, 33), "mode": "bilinear", "antialias": True},
        {"scale_factor": (0.4, 1.5), "mode": "bicubic", "antialias": True},
        {"size": (20, 33), "mode": "lanczos", "antialias": True},
        {"size": (1, 117), "mode": "lanczos", "antialias": True},
        {"scale_factor": (0.4, 2.5), "mode": "lanczos", "antialias": True},
        {"scale_factor": 1.005, "mode": "bilinear"},
    ],
)
def test_interpolate(options):
    agree("interpolate", torch.rand(1, 3, 61, 117), **options)
    agree("interpolate", torch.randint(256, (1, 3, 61, 117), dtype=torch.uint8), **options)


@pytest.mark.parametrize("options", [{}, {"antialias": True, "align_corners": True}])
def test_lanczos_always_antialiases_and_never_aligns_corners(options):
    for lib in rushlight, torch:
        with pytest.raises(ValueError, match=r"(?i)lanczos"):
            lib.nn.functional.interpolate(lib.ones(1, 1, 4, 4), 2, mode="lanczos", **options)


@pytest.mark.parametrize(
    ("mode", "padding_mode"),
    [("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection")],
)
def test_grid_sample(mode, padding_mode):
    image, grid = torch.rand(2, 3, 21, 17).double(), torch.randn(2, 31, 47, 2).double()
    agree("grid_sample", image, grid, mode, padding_mode, False)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_wild_grid_points_read_nothing_outside(padding_mode):
    points = rushlight.tensor([math.nan, math.inf, -math.inf, 1e30, -3e9])
    grid = points.view(1, 1, 5, 1).expand(1, 1, 5, 2)
    result = F.grid_sample(rushlight.ones(1, 1, 4, 4), grid, "nearest", padding_mode, False)
    assert set(result.flatten().tolist()) <= {0.0, 1.0}


@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid(align_corners):
    agree("affine_grid", torch.randn(2, 2, 3), (2, 1, 31, 47), align_corners)
    agree("affine_grid", torch.randn(2, 3, 4), (2, 1, 3, 4, 5), align_corners)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_a_norm_is_one_kernel(name):
    x, weight = torch.randn(301, 517), torch.randn(517)
    agree(name, x, (517,), weight)
    x, weight = from_torch(x), from_torch(weight)
    with changed(fuse=True), counting() as grown:
        rushlight.evaluate(getattr(F, name)(x, (517,), weight))
    assert grown["kernels_run"] == 1


@pytest.mark.parametrize("name", ["batch_norm", "instance_norm"])
def test_training_updates_the_running_statistics(name):
    def run(library, x, mean, variance):
        result = getattr(library.nn.functional, name)(x, mean, variance, None, None, True, 0.3)
        return result, mean, variance

    both(run, torch.randn(4, 5, 31, 37) + 3, torch.randn(5), torch.rand(5))


@pytest.mark.parametrize("kind", ["plain", "causal", "boolean", "additive"])
def test_attention_in_blocks(kind, monkeypatch):
    cut_into_blocks(monkeypatch, 1 << 16)
    allowed = torch.rand(2, 1, 150, 131) > 0.5
    allowed[:, :, 7] = False
    mask = {"boolean": allowed, "additive": torch.randn(4, 1, 131).where(allowed, -math.inf)}
    operands = torch.randn(2, 4, 150, 16), torch.randn(2, 2, 131, 16), torch.randn(2, 2, 131, 9)
    options = {"is_causal": kind == "causal", "scale": 0.3, "enable_gqa": True}
    agree("scaled_dot_product_attention", *operands, mask.get(kind), **options)


def test_attention_keeps_the_layout_of_transposed_heads():
    x = torch.randn(2, 5, 3, 8).transpose(1, 2)
    agree("scaled_dot_product_attention", x, x, x)


def test_attention_never_holds_all_the_scores():
    x = rushlight.ones(2, 2000, 4, requires_grad=True)
    with allocating() as sizes:
        result = F.scaled_dot_product_attention(x, x, x, dropout_p=1e-12)
        result.sum().backward()
        same([result.detach(), x.grad], [np.ones((2, 2000, 4), np.float32)] * 2, atol=1e-4)
    assert 2 << 20 < max(sizes) < 10 << 20  # Of 32 MB.


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_cross_entropy(reduction):
    logits, weight = torch.randn(301, 517) + 1000, torch.rand(517)
    target = torch.randint(517, (301,))
    logits[0], target[0] = math.nan, -100
    options = {"reduction": reduction, "label_smoothing": 0.1}
    agree("cross_entropy", logits, target, weight, **options)
    agree("cross_entropy", logits[1:], torch.randn(300, 517).softmax(1), weight, **options)


def ones(*shape):
    return rushlight.ones(shape)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda: F.conv2d(ones(1, 3, 4, 4), ones(1, 2, 3, 3)),
            RuntimeError,
            "conv2d: .*2 channels",
        ),
        (lambda: F.conv1d(ones(1, 2), ones(1, 1, 3)), RuntimeError, r"spans \[3\]"),
        (lambda: rushlight.conv2(ones(2, 2), ones(1, 1), "same"), ValueError, "'valid', 'full'"),
        (lambda: F.pad(ones(1, 3), (3, 0), "reflect"), RuntimeError, "at most 2"),
        (lambda: F.pad(ones(3), (-2, -2)), RuntimeError, "crop 4 .* size 3"),
        (lambda: F.interpolate(ones(1, 1, 3), 4, 2), ValueError, "exactly one"),
        (lambda: F.interpolate(ones(1, 1, 3), 4, mode="bilinear"), NotImplementedError, "4-d"),
        (lambda: F.cross_entropy(ones(1, 3), rushlight.tensor([3])), IndexError, "target 3"),
        (lambda: F.embedding(rushlight.tensor([-1]), ones(3, 2)), IndexError, "-1"),
        (lambda: F.one_hot(rushlight.tensor([4]), 3), RuntimeError, "class 4"),
        (lambda: F.layer_norm(ones(2, 3), (2,)), RuntimeError, r"\[2\].*\[2, 3\]"),
        (lambda: F.gelu(rushlight.arange(3)), NotImplementedError, "int64"),
        (lambda: F.grid_sample(ones(1, 1, 2, 2), ones(2, 1, 1, 2)), RuntimeError, "grid"),
    ],
)
def test_error(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("reduction", ["none", "sum", "batchmean"])
def test_kl_div(reduction):
    guess, truth = torch.randn(301, 17).log_softmax(1), torch.randn(301, 17).softmax(1)
    agree("kl_div", guess, truth.log(), reduction=reduction, log_target=True)
    agree("kl_div", guess, truth * (truth > 0.02), reduction=reduction)


def test_upsample_is_interpolate():
    x = torch.randn(1, 2, 3, 4)
    settings = (5, 7), None, "bilinear", True
    same(F.upsample(from_torch(x), *settings), torch.nn.functional.interpolate(x, *settings))


def test_softsign():
    agree("softsign", torch.randn(70_001))


def test_attention_takes_a_uint8_mask():
    x, mask = torch.randn(2, 5, 4), torch.ones(5, 5, dtype=torch.uint8).tril()
    ours = F.scaled_dot_product_attention(*convert((x, x, x, mask), {}))
    same(ours, torch.nn.functional.scaled_dot_product_attention(x, x, x, mask.bool()))


def test_classes_can_be_unsigned():
    scores, classes = torch.randn(5, 3), torch.arange(5) % 3
    unsigned = from_torch(classes).to(rushlight.uint64)
    same(F.one_hot(unsigned), torch.nn.functional.one_hot(classes))
    expected = torch.nn.functional.cross_entropy(scores, classes)
    same(F.cross_entropy(from_torch(scores), unsigned), expected)


@pytest.mark.parametrize(
    ("input", "weight", "options"),
    [
        ((2, 70, 9, 29), (13, 70, 3, 3), {"padding": 1}),
        ((1, 6, 31, 61), (10, 3, 5, 2), {"stride": 2, "groups": 2, "dilation": (1, 3)}),
        ((3, 2, 1000), (5, 2, 7), {"stride": 5}),
        ((1, 3, 4, 5, 17), (7, 3, 2, 2, 2), {}),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_convolution_reads_its_windows_in_place(input, weight, options, dtype):
    """The rows of these results fill vectors of every width well enough."""
    x, w = (torch.randint(-9, 9, shape, dtype=dtype) for shape in (input, weight))
    name = f"conv{len(input) - 2}d"
    with rushlight.profile() as report:
        both(
            lambda lib, x, w: getattr(lib.nn.functional, name)(x, w, **options),
            x,
            w,
            rtol=0,
            atol=0,
        )
    assert "convolution" in str(report)


def test_normalize_fills_an_out_that_is_given_by_position():
    x, out = torch.randn(2, 3), rushlight.zeros(2, 3)
    assert F.normalize(from_torch(x), 2.0, 1, 1e-12, out) is out
    same(out, torch.nn.functional.normalize(x))


@pytest.mark.parametrize("name", ["l1_loss", "mse_loss", "huber_loss"])
def test_a_weight_takes_part_in_the_type_of_a_loss(name):
    x, target, weight = whole(5), whole(5), torch.rand(5, dtype=torch.float64)
    agree(name, x, target, weight=weight)
    if name == "l1_loss":
        agree(name, x.long(), target.long(), weight=weight)


def test_operands_that_do_not_suit_the_input_are_refused():
    x = rushlight.ones(3)
    for name in "weight", "pos_weight":
        with pytest.raises(RuntimeError, match=r"enlarge it to \[3, 3\]"):
            F.binary_cross_entropy_with_logits(x, x, **{name: x[:, None]})
    with pytest.raises(RuntimeError, match=r"weight has type torch\.int32"):
        F.layer_norm(x.half(), (3,), x.int())
    with pytest.raises(IndexError, match="enable_gqa needs"):
        F.scaled_dot_product_attention(x[None], x[None], x[None], enable_gqa=True)
    with pytest.raises(NotImplementedError, match="the input is 1-d"):
        F.interpolate(x, size=2)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding_mode", ["border", "reflection"])
@pytest.mark.parametrize("count", [1, 20_000])
def test_grid_sample_takes_nan_as_the_first_element(mode, padding_mode, count):
    points = torch.tensor([[math.nan, 0.3], [0.3, math.nan], [math.nan, math.nan], [math.inf, 0.3]])
    both(
        lambda lib, *operands: lib.nn.functional.grid_sample(*operands, mode, padding_mode, True),
        torch.randn(1, 2, 3, 4),
        points.repeat(1, count, 1, 1),
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_losses_over_no_classes(reduction):
    ignored = torch.tensor([-100, -100])
    for name, target in [
        ("cross_entropy", torch.zeros(2, 0)),
        ("cross_entropy", ignored),
        ("nll_loss", ignored),
    ]:
        ours = getattr(F, name)(rushlight.zeros(2, 0), from_torch(target), reduction=reduction)
        theirs = getattr(torch.nn.functional, name)(torch.zeros(2, 0), target, reduction=reduction)
        same(ours, theirs)
    with pytest.raises(IndexError, match="target 0 is out of range"):
        F.cross_entropy(rushlight.zeros(2, 0), rushlight.tensor([-100, 0]), reduction=reduction)


def _strides_or_error(lib, name, shape, *args):
    x = lib.ones(shape)
    try:
        result = getattr(lib.nn.functional, name)(x.movedim(-1, 1) if x.ndim > 2 else x, *args)
    except (RuntimeError, IndexError, ValueError) as error:
        return type(error)
    return [step for size, step in zip(result.shape, result.stride(), strict=True) if size > 1]


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("kind", ["avg", "max", "adaptive_avg", "adaptive_max"])
def test_pooling_has_the_strides_and_errors_of_pytorch_at_every_rank(kind, count):
    for rank in range(7):
        if (kind, count, rank) == ("max", 3, 4):
            continue  # PyTorch has no kernel for one volume with these strides.
        for size in (1, 2):
            call = f"{kind}_pool{count}d", [4] * rank, size
            assert _strides_or_error(rushlight, *call) == _strides_or_error(torch, *call), call
            assert rank != count + 2 or isinstance(_strides_or_error(torch, *call), list), call


@pytest.mark.parametrize("shape", [(), (3,)])
def test_too_few_dimensions_raise_as_in_pytorch(shape):
    for call in [("batch_norm", shape, None, None, None, None, True), ("instance_norm", shape)]:
        assert _strides_or_error(rushlight, *call) is _strides_or_error(torch, *call)
    with pytest.raises(RuntimeError if shape else IndexError, match="must be 2-d"):
        rushlight.ones(shape).mv(rushlight.ones(3))


def test_hard_gumbel_softmax_draws_by_probability():
    rushlight.manual_seed(0)
    chances = torch.tensor([0.1, 0.6, 0.3])
    draws = F.gumbel_softmax(from_torch(chances).log().expand(40_000, 3), 0.5, hard=True)
    same(draws.mean(0), chances, rtol=0, atol=0.01)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("size", [1, 50, 112])
@pytest.mark.filterwarnings("ignore:Since version")
def test_the_identity_grid_has_pytorchs_bits(size, align_corners):
    shape = 1, 1, size, size + 1
    ours = F.affine_grid(rushlight.eye(2, 3)[None], shape, align_corners)
    theirs = torch.nn.functional.affine_grid(torch.eye(2, 3)[None], shape, align_corners)
    same(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("batch", [0, 2])
def test_smoothing_over_no_classes(batch, reduction):
    def loss(lib, x, target):
        return lib.nn.functional.cross_entropy(x, target, reduction=reduction, label_smoothing=0.1)

    both(loss, torch.zeros(batch, 0), torch.full((batch,), -100))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("level", [0.1, 0.3])
def test_a_threshold_is_not_rounded_to_a_half_type(level, dtype):
    x = torch.tensor([level, -level, 1], dtype=dtype)
    both(lambda lib, x: lib.nn.functional.threshold(x, level, 7), x, exact=True)
    both(lambda lib, x: lib.nn.functional.softshrink(x, level), x)
