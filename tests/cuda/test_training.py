"""Training on a GPU: how often the host waits, what cuBLAS is given, and every optimiser."""

import importlib
from pathlib import Path

import pytest
import torch

import rushlight
from cuda.simulated import simulated_gpus
from cuda.simulated_runtime import Device, machine
from support import allocating, convert, cut_into_blocks, same, to_torch, working_on

# cudaDataType_t, and cublasComputeType_t.
CODES = {"float32": 0, "float16": 2, "bfloat16": 14}
IN_FLOAT32, IN_TF32 = 68, 77
OPTIMIZERS = [
    name
    for name, kind in vars(rushlight.optim).items()
    if isinstance(kind, type) and name != "Optimizer"
]


@pytest.fixture
def routed():
    machine.products.clear()
    with simulated_gpus("routed"), working_on("cuda"):
        yield


@pytest.fixture
def gpt(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("gpu_training")


@pytest.mark.parametrize(("precision", "waits"), [("bfloat16", 0), ("float16", 1)])
def test_a_step_waits_only_to_learn_of_an_overflow(routed, gpt, precision, waits):
    step = gpt.training_step(rushlight, "cuda", gpt.TINY, precision, dropout=0.1)
    before = machine.waits
    losses = [step() for _ in range(4)]
    # Reading a number is a copy that waits, and then a call that finds the stream idle.
    assert machine.waits - before == 4 * 2 * waits
    assert {(given, compute) for given, _, compute in machine.products} == {
        (CODES[precision], IN_FLOAT32)
    }
    assert all(3 < loss.item() < 3.4 for loss in losses)


def test_steps_in_generated_kernels_follow_pytorchs(gpt):
    theirs = gpt.training_step(torch, "cpu", gpt.TINY)
    with simulated_gpus("emulated"):
        ours = gpt.training_step(rushlight, "cuda", gpt.TINY)
        before = machine.waits
        losses = [ours() for _ in range(3)]
        assert machine.waits == before
        same(losses, [theirs() for _ in range(3)])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_steps_as_on_the_cpu(routed, name):
    def trained(device):
        x = rushlight.arange(1.0, 7.0, device=device).view(2, 3).requires_grad_()
        options = {"max_iter": 2} if name == "LBFGS" else {}
        optimizer = getattr(rushlight.optim, name)([x], lr=0.1, **options)

        def closure():
            optimizer.zero_grad()
            (loss := x.square().sum()).backward()
            x.grad = x.grad.to_sparse() if name == "SparseAdam" else x.grad
            return loss

        before = machine.waits
        for _ in range(3):
            optimizer.step(closure)
        return x.detach(), machine.waits - before

    (found, waits), (expected, _) = trained("cuda"), trained("cpu")
    assert found.is_cuda
    same(found, to_torch(expected))
    assert waits == 0 or name in ("LBFGS", "SparseAdam")  # How much they do depends on the data.


def attention(heads, **options):
    def attend(functional, query, key, value):
        operands = (each.transpose(1, 2) for each in (query, key, value))
        return functional.scaled_dot_product_attention(*operands, **options)

    return attend, (2, 70, 4, 8), *[(2, 70, heads, 8)] * 2


LAYERS = {
    "padded": (lambda f, *x: f.conv2d(*x, padding=1), (2, 6, 20, 20), (8, 6, 3, 3), (8,)),
    "grouped": (lambda f, *x: f.conv1d(*x, stride=2, groups=2), (2, 12, 9), (12, 6, 3)),
    "transposed": (lambda f, *x: f.conv_transpose2d(*x, stride=2), (2, 6, 3, 3), (6, 8, 2, 2)),
    "causal": attention(4, is_causal=True),
    "shared heads": attention(2, enable_gqa=True),
}


@pytest.mark.parametrize(
    ("name", "precision"), [*zip(LAYERS, ["float16", "bfloat16"] * 3, strict=False)]
)
def test_layers_multiply_halves_as_halves(routed, monkeypatch, name, precision):
    """Against exact results, the error is that of rounding the largest element about once."""
    cut_into_blocks(monkeypatch, 1 << 15)
    (layer, *shapes), dtype = LAYERS[name], getattr(torch, precision)

    def derivatives(library, *leaves):
        result = layer(library.nn.functional, *[each.requires_grad_() for each in leaves])
        weights = (library.arange(result.numel()) % 7 - 3).view(result.shape).to(result.dtype)
        return result.detach(), *library.autograd.grad(result, leaves, weights)

    operands = [torch.randn(shape, dtype=dtype) for shape in shapes]
    found = derivatives(rushlight, *convert(operands, {}))
    for ours, exact in zip(found, derivatives(torch, *[t.double() for t in operands]), strict=True):
        same(ours, exact.to(dtype), rtol=0, atol=torch.finfo(dtype).eps * exact.abs().max().item())
    assert len(machine.products) >= 3
    assert {given for given, _, _ in machine.products} == {CODES[precision]}


def test_a_layer_is_one_product_until_it_outgrows_a_block(routed, monkeypatch):
    image, filters = rushlight.ones(4, 8, 130, 130), rushlight.ones(8, 8, 3, 3)
    x = rushlight.ones(2, 1024, 4)
    rushlight.evaluate(image, filters, x)

    def largest():
        with allocating() as sizes:
            rushlight.evaluate(rushlight.conv2d(image, filters))
            rushlight.evaluate(rushlight.nn.functional.scaled_dot_product_attention(x, x, x))
        return max(sizes)

    assert largest() >= 9 * 4 * 8 * 128 * 128 * 4
    assert len(machine.products) == 3
    cut_into_blocks(monkeypatch, 1 << 20)
    assert largest() < 2 * image.nbytes


def test_tf32_is_used_only_on_request(routed, monkeypatch):
    monkeypatch.setattr(rushlight.backends.cuda.matmul, "allow_tf32", False)
    x = rushlight.full((1, 1), 1 + 2.0**-20)
    assert (x @ x).item() > 1
    rushlight.set_float32_matmul_precision("high")
    assert rushlight.backends.cuda.matmul.allow_tf32
    assert ((x @ x).item(), (x.double() @ x.double()).item() > 1) == (1, True)
    rushlight.backends.cuda.matmul.allow_tf32 = False
    assert rushlight.get_float32_matmul_precision() == "highest"
    assert [compute for _, _, compute in machine.products] == [IN_FLOAT32, IN_TF32, 70]


def test_an_older_gpu_multiplies_bfloat16_in_float32(routed, monkeypatch):
    monkeypatch.setattr(Device, "compute_capability", "75")
    x = rushlight.arange(12, dtype=rushlight.bfloat16).view(3, 2, 2)
    same(x @ x[0], to_torch(x) @ to_torch(x[0]), exact=True)
