"""What goes to cuBLAS, cuSOLVER, cuFFT and CuPy's sorts."""

import math

import pytest
import torch

import rushlight
from support import both, from_torch, same, working_on

LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.mT.contiguous().mT,
    "padded": lambda x: torch.cat([x, x], -1)[..., : x.shape[-1]],
    "gaps": lambda x: torch.stack([x, x], -1)[..., 0],
    "repeated": lambda x: x[..., :1, :].expand(x.shape),
}
SHAPES = [
    ((3, 4), (4, 5)),
    ((1, 4), (4, 1)),
    ((3, 1), (1, 5)),
    ((2, 3, 4), (4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 1, 3, 4), (3, 4, 5)),
    ((2, 1, 1, 4), (3, 4, 5)),
]


@pytest.fixture(autouse=True)
def on_the_gpu(gpu):
    with working_on("cuda"):
        yield


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_products_in_every_layout(shapes):
    a, b = (torch.randint(-4, 5, shape).float() for shape in shapes)
    for first in LAYOUTS.values():
        for second in LAYOUTS.values():
            both(lambda _, a, b: a @ b, first(a), second(b), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "complex64", "int8", "int64"])
def test_products_in_every_type(dtype):
    a, b = (torch.randint(-4, 5, shape).to(getattr(torch, dtype)) for shape in SHAPES[3])
    both(lambda _, a, b: (a @ b, a @ b[:, 0], a[0, 0] @ b), a, b, rtol=0, atol=0)


def test_products_of_reversed_views():
    a = rushlight.arange(24.0).view(2, 3, 4)
    assert (a[::-1, ::-1] @ a.mT[:, ::-1]).equal(a.flip(0, 1) @ a.mT.flip(1))


@pytest.mark.parametrize("batch", [(2,), (5,)], ids=["looped", "batched"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_solvers(batch, dtype):
    def solve(library, a, b):
        linalg, positive = library.linalg, a @ a.mH + library.eye(4)
        return [
            linalg.solve(a, b),
            linalg.solve(a, b.mT, left=False),
            linalg.inv(a),
            linalg.det(a),
            *linalg.slogdet(a),
            *linalg.lu(b),
            linalg.lu_solve(*linalg.lu_factor(a), b, adjoint=True),
            linalg.solve_triangular(a, b, upper=True),
            linalg.solve_triangular(a, b.mT, upper=False, left=False, unitriangular=True),
            linalg.cholesky(positive, upper=True),
            library.cholesky_inverse(linalg.cholesky(positive)),
            library.matmul(*linalg.qr(b, "complete")),
            library.ormqr(*library.geqrf(a), b, transpose=True),
            linalg.svdvals(b),
            linalg.eigvalsh(a, "U"),
            linalg.pinv(b),
            linalg.matrix_rank(b),
        ]

    results = both(
        solve, torch.randn(*batch, 4, 4, dtype=dtype), torch.randn(*batch, 4, 3, dtype=dtype)
    )
    assert all(each.is_cuda for each in results)


@pytest.mark.parametrize("count", [2, 5])
def test_bad_matrices_raise_the_cpus_errors(count):
    a = rushlight.eye(3).repeat(count, 1, 1)
    a[1, 1, 1] = 0
    for name, problem in [("inv", "is singular"), ("cholesky", "has no factor")]:
        with pytest.raises(rushlight.linalg.LinAlgError, match=f"batch element 1 {problem}"):
            getattr(rushlight.linalg, name)(a)
    a[1, 1, 1] = math.nan
    assert rushlight.linalg.cholesky_ex(a).info.tolist() == [0, 2] + [0] * (count - 2)
    for function in (rushlight.linalg.svd, rushlight.linalg.eigh):
        with pytest.raises(rushlight.linalg.LinAlgError, match="batch element 1 holds"):
            function(a)


@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("norm", [None, "forward", "ortho"])
def test_fourier_transforms(kind, norm):
    x = torch.randn(3, 4, 5, dtype=torch.float64 if kind in ("rfft", "ihfft") else torch.complex128)
    both(lambda library, x: getattr(library.fft, kind)(x, 6, 1, norm), x)
    both(lambda library, x: getattr(library.fft, f"{kind}n")(x, (4, 5), (2, 0), norm), x)


def test_a_real_signal_may_start_anywhere():
    both(lambda library, x: library.fft.rfft(x[1:]), torch.randn(9))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_sorting_is_stable_with_nan_greatest(descending, dtype):
    x = torch.tensor([[0.0, math.nan, -0.0, 1, -math.nan, -math.inf, 1, 0]] * 2, dtype=dtype).T
    both(lambda _, x: tuple(x.sort(dim=0, descending=descending, stable=True)), x, exact=True)
    both(lambda _, x: x.topk(3, 0, descending).values, x)


def test_a_negative_nan_sorts_last_in_a_single_row():
    x = torch.tensor([3, -math.nan, 1, -math.nan, 2, -math.nan], dtype=torch.float64)
    both(lambda _, x: (x.nanmedian(), x.nanquantile(0.25), x.unique()), x)
    both(lambda library, x: library.isin(x[::2], x), x)


def test_distinct_rows_and_membership():
    x = torch.tensor([[2.0, 1], [0, 5], [2, -1], [0, 5]])
    both(lambda _, x: x.unique(dim=0, return_inverse=True, return_counts=True), x)
    both(lambda library, x: library.isin(x, x[2]), x)


def test_streams_take_turns_with_a_fourier_plan():
    x, streams = torch.randn(2, 64, 4099), [rushlight.cuda.Stream() for _ in range(2)]
    ours, results = from_torch(x), []
    for turn in range(8):
        with streams[turn % 2]:
            results.append(rushlight.fft.rfft(ours[turn % 2]))
    for turn, result in enumerate(results):
        same(result, torch.fft.rfft(x[turn % 2]), rtol=1e-4, atol=1e-3)


def test_emptying_the_cache_frees_fourier_plans():
    rushlight.cuda.empty_cache()
    before = rushlight.cuda.memory_reserved()
    rushlight.fft.rfft(rushlight.ones(64, 4099)).cpu()
    rushlight.cuda.empty_cache()
    assert rushlight.cuda.memory_reserved() <= before
