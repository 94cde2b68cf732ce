"""The derivatives of products and layers: at edges, at sizes for each kernel, and their cost."""

import math

import pytest
import torch

import rushlight
import rushlight.nn.functional as F
from ops.test_derivatives import agree, derivatives
from support import allocating, changed, convert, cut_into_blocks, from_torch, same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def whole(*shape):
    """Sums of products of these are exact in any order."""
    return torch.randint(-2, 3, shape).float()


def doubles(*shape):
    return torch.randn(shape, dtype=torch.float64)


def kernels_of(call, *inputs):
    with rushlight.profile() as profile:
        rushlight.evaluate(*derivatives(rushlight, call, inputs, 1))
    return profile.report()


@pytest.mark.parametrize(
    ("call", "left", "right"),
    [
        ("x @ y", (5, 70, 90), (90, 110)),
        ("x @ y", (70, 90), (5, 90, 110)),
        ("x @ y", (7, 9), (5, 9, 1100)),
        ("x @ y", (3, 1, 20, 30), (4, 30, 25)),
        ("x @ y", (3, 4, 20, 30), (3, 1, 30, 25)),
        ("x.transpose(0, 1) @ y.T", (6, 5, 90), (110, 90)),
        ("x.mT @ y.mT", (2, 90, 70), (1, 110, 90)),
        ("x @ y", (90,), (5, 90, 110)),
    ],
)
def test_products(call, left, right):
    agree(call, whole(*left), whole(*right), exact=False, rtol=0, atol=0)
    agree(call, doubles(*left), doubles(*right), order=2)


@pytest.mark.parametrize("call", ["x @ y", "y @ x.mT", "x.transpose(0, 1) @ y.T"])
def test_a_shared_factor_gets_no_gradient_for_each_sample(call):
    x, y = whole(100, 2, 300), whole(300, 300)
    with allocating() as sizes:
        rushlight.evaluate(*derivatives(rushlight, call, (x, y), 1))
    assert max(sizes) < 8 * y.nbytes


CONVOLUTIONS = [
    ((3, 5, 20, 24), (18, 5, 3, 3), "padding=1"),
    ((3, 6, 21, 19), (9, 6, 3, 2), "stride=2, padding=(1, 0)"),
    ((2, 12, 17, 30), (14, 6, 3, 3), "stride=(1, 3), dilation=2, padding=3, groups=2"),
    ((2, 6, 23, 22), (7, 6, 3, 3), "stride=(4, 2), dilation=(6, 4), padding=5"),
    ((9, 70, 4, 5), (67, 70, 3, 3), "padding='same'"),
    ((40, 5, 24, 24), (6, 5, 1, 1), "stride=1"),
    ((3, 9, 20, 24), (9, 1, 3, 3), "padding=1, groups=9"),
    ((3, 9, 20, 24), (18, 1, 4, 4), "stride=2, padding=1, groups=9"),
    ((2, 3, 33, 35), (20, 3, 8, 8), "stride=8"),
    ((2, 3, 33, 35), (20, 3, 7, 7), "stride=5, padding=8"),
    ((2, 8, 900), (33, 8, 5), "stride=2, padding=7"),
    ((2, 5, 6, 9, 11), (8, 5, 2, 3, 3), "stride=(2, 1, 2), padding=1"),
]


@pytest.mark.parametrize(("input", "weight", "options"), CONVOLUTIONS)
@pytest.mark.parametrize("kind", ["plain", "channels last", "transposed"])
def test_convolution(input, weight, options, kind):
    x, y, z, name = whole(*input), whole(*weight), whole(weight[0]), f"conv{len(weight) - 2}d"
    if kind == "channels last":
        x, y = (each.movedim(1, -1).contiguous().movedim(-1, 1) for each in (x, y))
    if kind == "transposed":
        options = options.replace("'same'", "1")
        x = whole(*eval(f"torch.{name}(x, y, {options})").shape)
        z, name = whole(input[1]), name.replace("conv", "conv_transpose")
    agree(f"F.{name}(x, y, z, {options})", x, y, z, rtol=0, atol=0)
    agree(f"F.{name}(x, y, {options})", x.double(), y.double(), order=2, rtol=0, atol=0)


def test_convolution_has_kernels_for_both_gradients():
    report = kernels_of("F.conv2d(x, y, padding=1)", whole(3, 8, 20, 24), whole(18, 8, 3, 3))
    assert "matched filters" in report and "matmul" not in report


def test_filters_are_matched_in_blocks_where_there_is_no_kernel(monkeypatch):
    cut_into_blocks(monkeypatch, 1)
    monkeypatch.setattr("rushlight._devices.cpu.nn.matched_filters", lambda *_, **__: None)
    with changed(warm_up=True):  # That forgets the plans.
        x, y = whole(3, 6, 31, 37), whole(14, 3, 3, 3)
        agree("F.conv2d(x, y, padding=1, groups=2)", x, y, rtol=0, atol=0)


POOLS = """
max_pool2d(x, 2) | max_pool2d(x, 3, 2, 1) | max_pool2d(x, 3, 1, 1) | max_pool2d(x, 2, (3, 50))
max_pool2d(x, (3, 2), (2, 1), 1, (2, 3), True) | max_pool1d(x[0], 5, 3, 2, ceil_mode=True)
max_pool3d(x[None], 2, 1) | max_pool2d(x, 3, return_indices=True) | max_pool2d(x[0], (21, 24))
max_pool2d(x, (2, 5), ceil_mode=True) | max_pool2d(x, (30, 1), ceil_mode=True)
adaptive_max_pool2d(x, (7, 6)) | adaptive_max_pool2d(x, (5, 30)) | avg_pool2d(x, 2)
avg_pool2d(x, 3, 2, 1, True, False) | avg_pool2d(x, 3, 1, 1) | avg_pool2d(x, 4, (2, 4), 2)
avg_pool2d(x, 2, 5) | avg_pool3d(x, 3, 3, 1) | adaptive_avg_pool2d(x, (5, 7))
adaptive_avg_pool2d(x, 1) | unfold(x, 3, 2, 1, 2) | pad(x, (2, 3, 4, 1), "circular")
interpolate(x, scale_factor=2.0, mode="bilinear") | interpolate(x, (5, 50), mode="bicubic")
interpolate(x, (6, 7), mode="bilinear", antialias=True) | interpolate(x, (30, 9))
pad(x, (2, 3, 4, 1), "reflect") | pad(x, (2, -3, 4, 1), "replicate")
"""


@pytest.mark.parametrize(
    "call", [c for line in POOLS.strip().splitlines() for c in line.split(" | ")]
)
def test_windows_with_ties(call):
    x = whole(4, 9, 21, 24).double()
    x[0, 0, :5], x[1, 1, 3, 4:6] = -math.inf, math.nan
    for each in x, x.contiguous(memory_format=torch.channels_last):
        agree(f"F.{call}", each)


def test_fold():
    agree("F.fold(x, (21, 24), 3, padding=1)", doubles(2, 45, 21 * 24), order=2)


@pytest.mark.parametrize("call", ["max_pool2d(x, 3, 2, 1)", "avg_pool2d(x, 5, 1, 2)"])
def test_pooling_gathers_its_gradient(call):
    assert "write" not in kernels_of(f"F.{call}", whole(4, 9, 40, 40))


@pytest.mark.parametrize(
    "call",
    [
        "F.layer_norm(x.movedim(1, -1), (12,), y, z)",
        "F.layer_norm(x, (20, 24), y.repeat(20, 2), z.repeat(20, 2))",
        "F.rms_norm(x.movedim(1, -1), (12,), y)",
        "F.group_norm(x, 3, y, z)",
        "F.group_norm(x.contiguous(memory_format=lib.channels_last), 3, y, z)",
        "F.batch_norm(x, None, None, y, z, True)",
        "F.batch_norm(x, z.detach(), y.detach().exp(), y, z)",
        "F.instance_norm(x, None, None, y, z)",
    ],
)
def test_normalization(call):
    agree(call, doubles(4, 12, 20, 24) + 5, doubles(12), doubles(12), order=2, rtol=1e-6, atol=1e-6)


def saved_bytes(function):
    """Return the sizes of the tensors that a call saves."""
    sizes = []
    with rushlight.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), id):
        function()
    return sorted(sizes, reverse=True)


@pytest.mark.parametrize(
    "layer",
    [
        "LayerNorm(24)",
        "RMSNorm(24)",
        "GroupNorm(3, 12)",
        "BatchNorm2d(12)",
        "InstanceNorm2d(12)",
        "MaxPool2d(3, 1)",
        "Conv2d(12, 12, 3, padding=1)",
    ],
)
def test_a_layer_saves_only_its_input_and_small_tensors(layer):
    x, layer = rushlight.randn(4, 12, 20, 24, requires_grad=True), eval(layer, vars(rushlight.nn))
    first, *rest = saved_bytes(lambda: layer(x))
    assert first == x.nbytes and sum(rest) < first / 8


def test_running_statistics_get_no_history():
    layer = rushlight.nn.BatchNorm1d(3)
    for _ in range(5):
        layer(rushlight.randn(4, 3, requires_grad=True)).sum().backward()
    assert not any(each.requires_grad for each in layer.buffers()) and layer.running_mean.all()


@pytest.mark.parametrize("kind", ["plain", "causal", "boolean", "additive"])
def test_attention_in_blocks(kind, monkeypatch):
    cut_into_blocks(monkeypatch, 1 << 16)
    rows = "lib.arange(150)[:, None]"
    options = {
        "plain": "scale=0.3",
        "causal": "is_causal=True",
        "boolean": f"({rows} * lib.arange(131)) % 7 > 2",  # Some rows may look nowhere.
        "additive": "z",
    }[kind]
    call = (
        f"F.scaled_dot_product_attention(x, y[..., :16], y[..., 16:], {options}, enable_gqa=True)"
    )
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        agree(call, doubles(2, 4, 150, 16), doubles(2, 2, 131, 25), doubles(4, 1, 131), order=2)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.scaled_dot_product_attention(x, x.sin(), x.cos(), None, 0.4, True),
        lambda x: F.dropout(x, 0.3),
        lambda x: F.dropout(x * 1, 0.3, inplace=True),
        lambda x: F.dropout1d(x, 0.5),
    ],
)
def test_a_gradient_drops_what_its_op_dropped(call, monkeypatch):
    cut_into_blocks(monkeypatch, 1 << 16)
    x, step, weights = (from_torch(doubles(5, 150, 30)) for _ in range(3))

    def total(input):
        rushlight.manual_seed(5)
        return (call(input) * weights).sum()

    slope = (total(x + 1e-6 * step) - total(x - 1e-6 * step)).item() / 2e-6
    for _ in range(5):
        (grad,) = rushlight.autograd.grad(total(x.requires_grad_()), x)
        assert (grad * step).sum().item() == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        "F.hardsigmoid(x * 3) ** 2",
        "F.silu(x * (1 + 0.5j))",
        "F.pdist(x)",
        "F.pdist(x, 3.5)",
        "F.ctc_loss(x.log_softmax(1), classes[1:3], 4, 2)",
        "F.embedding_bag(classes, x, classes[:2], mode='sum', per_sample_weights=x[:, 0])",
        "F.embedding_bag(classes.view(2, 2), x, mode='max') ** 2",
        "F.multi_margin_loss(x, classes, p=2)",
        "F.multilabel_margin_loss(x, (classes - 1).flip(0)[1:].expand(4, 3)) ** 2",
        "F.alpha_dropout(x, 0.4, True) ** 2",
        "F.feature_alpha_dropout(x[None], 0.4, True) ** 2",
        "F.rrelu(x, training=True) ** 2",
        "F.scaled_dot_product_attention(x, x.sin(), x.cos(), None, 0.4)",
    ],
)
def test_finite_differences_where_pytorch_is_no_guide(call):
    """It has no second derivative of these, or draws other random numbers."""
    names = {"F": F, "classes": rushlight.tensor([0, 2, 1, 2])}

    def function(x):
        rushlight.manual_seed(5)
        return eval(call, names | {"x": x})

    x = from_torch(doubles(4, 3)).requires_grad_()
    assert rushlight.autograd.gradcheck(function, x, check_forward_ad=True)
    assert rushlight.autograd.gradgradcheck(function, x)


@pytest.mark.parametrize(
    ("call", "shapes"),
    [
        ("F.conv2d(x, y, padding=1)", [(2, 6, 17, 20), (18, 6, 3, 3)]),
        ("F.conv_transpose2d(x, y, stride=2)", [(2, 6, 17, 20), (6, 7, 3, 3)]),
        ("F.scaled_dot_product_attention(x, y, y, is_causal=True)", [(2, 150, 8), (1, 140, 8)]),
    ],
)
@pytest.mark.parametrize("dims", [(0, None), (None, 0)])
def test_large_layers_under_transforms(call, shapes, dims):
    """Find each sample's gradients, and their derivatives in forward mode."""
    inputs, found = [doubles(*[3][: dim == 0], *s) for dim, s in zip(dims, shapes, strict=True)], []
    for lib, given in (rushlight, convert(inputs, {})), (torch, inputs):
        total = eval(f"lambda x, y: {call}.sin().sum()", {"F": lib.nn.functional})
        gradients = lib.vmap(lib.func.grad(total, (0, 1)), dims)
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            found.append(lib.func.jvp(gradients, tuple(given), tuple(t.cos() for t in given)))
    same(*found)


def test_dropout_saves_a_byte_for_each_element():
    x = rushlight.ones(50_000, requires_grad=True)
    assert saved_bytes(lambda: F.dropout(x)) == [50_000]


def test_a_hard_choice_has_the_gradient_of_a_soft_one():
    x, grads = rushlight.randn(4, 5, requires_grad=True), []
    for hard in (False, True):
        rushlight.manual_seed(1)
        result = F.gumbel_softmax(x, 0.7, hard)
        grads += rushlight.autograd.grad(result, x, rushlight.arange(20.0).view(4, 5))
    assert grads[0].equal(grads[1]) and grads[0].any() and result.unique().tolist() == [0, 1]


@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_cross_entropy(smoothing, reduction):
    options = f"y.detach(), ignore_index=3, reduction='{reduction}', label_smoothing={smoothing}"
    call = f"F.cross_entropy(x, lib.arange(301) % 7, {options})"
    agree(call, doubles(301, 517) + 1000, doubles(517).abs(), order=2)
    assert "write" not in kernels_of(call, torch.randn(301, 517), torch.rand(517))


def test_a_sure_target_keeps_its_small_gradient_in_a_half_type():
    logits, call = torch.eye(3) * 8, "F.cross_entropy(x, lib.arange(3))"
    (exact,) = derivatives(torch, call, [logits], 1)
    same(derivatives(rushlight, call, [logits.bfloat16()], 1), [exact.bfloat16()])


@pytest.mark.parametrize(
    "call",
    [
        "F.binary_cross_entropy(x, y.detach(), reduction='none')",
        "F.binary_cross_entropy(x.detach(), y)",
        "F.binary_cross_entropy_with_logits(x * 1600 - 800, y, pos_weight=y.detach() + 2)",
        "F.smooth_l1_loss(x, y, beta=0)",
        "F.smooth_l1_loss(x, y, beta=0.5)",
        "F.smooth_l1_loss(x / y.detach(), y * 0)",
        "F.huber_loss(x, y, delta=0.5)",
        "F.l1_loss(x, y)",
        "F.kl_div(x, y.detach(), reduction='sum')",
        "F.cross_entropy(x.view(3, 3), lib.full((3,), -100))",
        "F.normalize((x * y).view(3, 3))",
        "F.normalize((x * y).view(3, 3), 1)",
        "F.cosine_similarity((x * y).view(3, 3), y.view(3, 3), eps=0.7)",
        "F.pairwise_distance(x[:, None], y[:, None], eps=0)",
        "F.prelu(x - 0.5, y[4])",
    ],
)
def test_losses_at_edges(call):
    agree(call, [0, 0, 0, 0.5, 0.5, 0.5, 1, 1, 1], [0, 0.5, 1] * 3)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("corners", [False, True])
def test_sampling_at_borders(mode, padding, corners):
    steps = torch.arange(-14, 15).double() / 4
    grid = torch.cartesian_prod(steps, steps)[None, None]
    agree(f"F.grid_sample(x, y, '{mode}', '{padding}', {corners})", doubles(1, 2, 4, 5), grid)


@pytest.mark.parametrize(
    "options", ["padding_idx=-2", "0, scale_grad_by_freq=True", "max_norm=2.0"]
)
def test_embedding(options):
    agree(f"F.embedding(lib.arange(900).view(9, 100) ** 2 % 11, x, {options})", doubles(11, 40))


def test_shortening_embeddings_counts_as_a_change():
    weight = rushlight.ones(3, 4, requires_grad=True)
    for _ in range(5):
        squares = (weight * weight).sum()
        F.embedding(rushlight.tensor([1]), weight, max_norm=0.5)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            squares.backward()
    assert weight.is_leaf


def twins(layer, dtype):
    ours, theirs = (eval(layer, vars(lib.nn)).to(getattr(lib, dtype)) for lib in (rushlight, torch))
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    return ours, theirs


@pytest.mark.parametrize(
    ("layer", "batch", "dtype"),
    [
        ("LSTM(6, 83, bidirectional=True)", 13, "float64"),
        ("LSTM(6, 3, bias=False)", 200, "float32"),
        ("GRU(6, 270, bidirectional=True)", 2, "float32"),
        ("RNN(6, 65)", 1, "float32"),
        ("RNN(6, 20, nonlinearity='relu')", 16, "float64"),
    ],
)
def test_a_recurrence_is_one_kernel_each_way(layer, batch, dtype):
    (ours, theirs), found = twins(layer, dtype), []
    x = torch.randn(9, batch, 6, dtype=getattr(torch, dtype))
    first = torch.randn(2, 1 + theirs.bidirectional, batch, theirs.hidden_size, dtype=x.dtype)
    with rushlight.profile() as profile:
        for lib, own, given in (
            (rushlight, ours, convert([x, first], {})),
            (torch, theirs, [x, first]),
        ):
            input, state = (each.requires_grad_() for each in given)
            output, last = own(input, tuple(state) if "LSTM" in layer else state[0])
            loss = output.sin().mean(0).sum() + last[-1].cos().sum()
            grads = lib.autograd.grad(loss, [input, state, *own.parameters()])
            found.append([output.detach(), *grads])
    same(*found, **({"rtol": 1e-5, "atol": 1e-4} if dtype == "float32" else {}))
    assert x.is_cpu != found[0][0].is_cpu or "unwound recurrence" in profile.report()


def test_a_recurrence_has_the_same_bits_on_any_threads():
    layer, x, found = rushlight.nn.LSTM(6, 83), rushlight.randn(9, 13, 6), []
    for threads in (1, 2):
        with changed(threads=threads):
            grads = rushlight.autograd.grad(layer(x)[0].sin().sum(), [*layer.parameters()])
            found.append([each.tolist() for each in grads])
    assert found[0] == found[1]


@pytest.mark.parametrize("layer", ["LSTM(6, 20)", "GRU(6, 20)"])
def test_recurrent_layers_under_transforms(layer):
    (ours, theirs), x = twins(layer, "float64"), doubles(3, 5, 30, 6)
    gradient = rushlight.func.grad(lambda input: ours(input)[0].sin().sum())
    slopes, curves = rushlight.func.jvp(rushlight.vmap(gradient), *convert([(x,), (x.cos(),)], {}))
    for sample, slope, curve in zip(x, slopes, curves, strict=True):
        total = theirs(sample.requires_grad_())[0].sin().sum()
        (grad,) = torch.autograd.grad(total, sample, create_graph=True)
        same([slope, curve], [grad.detach(), *torch.autograd.grad(grad, sample, sample.cos())])


@pytest.mark.parametrize(
    "layer",
    [
        "LSTM(6, 30, bidirectional=True)",
        "LSTM(6, 7, 2, proj_size=3, bidirectional=True)",
        "GRU(6, 7, 2, bias=False, bidirectional=True)",
        "RNN(6, 7, nonlinearity='relu')",
    ],
)
def test_recurrent_layers_over_several_stretches(layer, monkeypatch):
    monkeypatch.setattr("rushlight._modules.recurrent._MOST_STEPS", 3)
    (ours, theirs), x, found = twins(layer, "float64"), doubles(7, 20, 6), []
    for lib, own, input in (rushlight, ours, from_torch(x)), (torch, theirs, x):
        leaves = [input.requires_grad_(), *own.parameters()]
        output, state = own(input)
        loss = output.mul(2).sin_().sum() + state[-1].cos().sum()
        grads = lib.autograd.grad(loss, leaves, create_graph=True)
        seconds = lib.autograd.grad(sum(each.square().sum() for each in grads), leaves)
        found.append([each.detach() for each in (*grads, *seconds)])
    same(*found)


@pytest.mark.parametrize(
    ("call", "shapes"),
    [
        ("F.linear(x, y)", [(9, 300, 200), (250, 200)]),
        ("F.conv2d(x, y, padding=1)", [(9, 8, 32, 32), (24, 8, 3, 3)]),
        ("F.conv2d(x, y, stride=2)", [(9, 80, 9, 9), (70, 80, 3, 3)]),
        ("F.scaled_dot_product_attention(x, y, y, is_causal=True)", [(3, 700, 32)] * 2),
        ("F.batch_norm(x, None, None, y, y, True)", [(30, 8, 32, 32), (8,)]),
    ],
)
def test_gradients_have_the_same_bits_on_any_threads(call, shapes):
    inputs, found = [*map(torch.randn, shapes)], []
    for threads in (1, 2):
        with changed(threads=threads):
            found.append([t.tolist() for t in derivatives(rushlight, call, inputs, 1)])
    assert found[0] == found[1]
