"""Products, solvers, transforms and layers, once they are one native call, and with no data."""

import itertools
import math
import threading
import time

import pytest
import threadpoolctl
import torch

import rushlight
from opinfo.driver import tensors_in
from support import changed, convert, from_torch, same, working_on

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CALLS = """
x @ x.T; x[0] @ x.T; z @ z; x.half() @ x.T.half(); x.long() @ x.T.long(); lib.addmm(a, x, x.T)
lib.einsum("bij,kj->bik", many, many[0]); x[0].dot(x[1]); a.matrix_exp(); a.matrix_power(-2)
L.cholesky(p); L.cholesky_ex(z @ z.mH, upper=True); p.cholesky_inverse(); x.cholesky_solve(p)
L.solve(a, x); L.solve(z, z[0]); L.inv(many); many.det(); z.slogdet(); L.lu(x); L.lu_factor(a)
L.lu_solve(*L.lu_factor(z), z.T, adjoint=True); L.solve_triangular(p, x[:, :1], upper=True)
L.qr(x.T, "complete"); L.qr(x, "r"); lib.ormqr(*x.T.geqrf(), x.T); L.svd(x).S; L.pinv(x)
L.eigh(p).eigenvalues; L.eigvalsh(z, "U"); L.eig(a).eigenvectors.abs().sum(); L.matrix_rank(x)
L.eigvals(z).sum(); L.lstsq(x.T, x.T, driver="gels").solution; L.cond(a, 1)
lib.fft.fft2(x); lib.fft.irfft(z, 7, 0); lib.fft.ihfftn(x); lib.fft.rfft(wide.flatten(), 9000)
lib.istft(x.flatten().stft(8, return_complex=True), 8)
F.conv2d(image, filters, padding=1); F.conv2d(wide, filters, filters[:, 0, 0, 0])
F.conv2d(image, filters[:2, :1], groups=2); F.conv_transpose2d(image, filters.transpose(0, 1))
F.conv_transpose2d(image, filters[:2], stride=2); F.fold(F.unfold(image, 2), 5, 2)
F.scaled_dot_product_attention(image, image, image, is_causal=True); F.linear(x, x, a[0])
F.adaptive_max_pool2d(image, 3, True); F.interpolate(image, size=7, mode="bicubic")
F.grid_sample(image, image.permute(0, 2, 3, 1)); F.cross_entropy(x, classes); F.one_hot(classes, 5)
F.binary_cross_entropy(x.sigmoid(), x.sigmoid()); F.embedding(classes, x)
lib.quantize_per_tensor(x, 0.1, 3, lib.qint8).dequantize()
"""
CALLS = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]


def operands():
    a = torch.randn(5, 5) / 4 + 2 * torch.eye(5)
    return {
        "a": a,
        "p": a @ a.T,
        "z": torch.complex(a, torch.randn(5, 5) / 4),
        "x": torch.randn(5, 10),
        "many": torch.randn(20, 3, 3) / 4 + 2 * torch.eye(3),
        "image": torch.randn(1, 2, 5, 5),
        "wide": torch.randn(1, 2, 20, 34) / 8,
        "filters": torch.randn(8, 2, 3, 3),
        "classes": torch.randint(5, (5,)),
    }


def run(call, lib, tensors):
    return eval(call, {"lib": lib, "L": lib.linalg, "F": lib.nn.functional, **tensors})


@pytest.mark.parametrize("call", CALLS)
def test_a_replay_sees_new_data(call):
    tolerance = 1e-2 if "half" in call else 1e-4
    with changed(warm_up=False):
        for tensors in [operands() for _ in range(4)]:
            ours = run(call, rushlight, convert(tensors, {}))
            same(ours, run(call, torch, tensors), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("call", CALLS)
def test_the_meta_device_gives_the_same_layouts(call):
    real = convert(operands(), {})
    found = run(call, rushlight, {name: each.to("meta") for name, each in real.items()})
    for ours, expected in zip(
        tensors_in(found), tensors_in(run(call, rushlight, real)), strict=True
    ):
        assert ours.is_meta and (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
        assert ours.squeeze().stride() == expected.squeeze().stride() or not ours.numel()


@pytest.mark.parametrize(
    ("call", "name", "value", "message"),
    [
        ("L.inv(a)", "a", 0, "is singular"),
        ("L.cholesky(p)", "p", math.nan, "minor of order 1"),
        ("L.svd(x)", "x", math.inf, "holds an infinity"),
        ("L.eig(a)", "a", math.nan, "holds an infinity"),
        ("F.nll_loss(x, classes)", "classes", 10, "target 10 is out of range"),
        ("F.binary_cross_entropy(x * 0 + 0.5, a.sum() * 0 + x.sigmoid())", "a", math.nan, "nan"),
    ],
)
def test_bad_data_is_refused_by_an_op_that_is_one_native_call(call, name, value, message):
    good = convert(operands(), {})
    bad = good | {name: rushlight.full_like(good[name], value)}
    with changed(warm_up=False):
        for _ in range(4):
            run(call, rushlight, good)
            with pytest.raises((RuntimeError, IndexError), match=message):
                run(call, rushlight, bad)


@working_on("cpu")
def test_tiny_solvers_put_the_libraries_threads_back():
    a = from_torch(operands()["a"])
    a.inverse()
    libraries = threadpoolctl.ThreadpoolController().select(user_api="blas")
    with libraries.limit(limits=3), changed(warm_up=False):
        before = libraries.info()
        for _ in range(4):
            a.inverse()
        assert libraries.info() == before


@working_on("cpu")
def test_other_threads_work_during_a_decomposition():
    large, tiny, times = rushlight.randn(700, 700), rushlight.eye(3), []
    rushlight.linalg.svdvals(tiny), rushlight.evaluate(large)
    thread = threading.Thread(target=rushlight.linalg.svd, args=(large,))
    thread.start()
    while thread.is_alive():
        rushlight.linalg.svdvals(tiny + 1)
        times.append(time.perf_counter())
    # Had they waited, most of the decomposition's time would lie between two of them.
    assert max(b - a for a, b in itertools.pairwise(times)) < (times[-1] - times[0]) / 2
