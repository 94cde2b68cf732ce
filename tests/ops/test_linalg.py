"""Decompositions and solvers: large matrices, large batches, the classic names and bad input."""

import importlib
import math

import pytest
import threadpoolctl
import torch

import rushlight
from rushlight import linalg
from rushlight._devices.cpu.linalg import blas_threads
from support import both, changed, counting, from_torch, same, to_torch

# One matrix for LAPACK's blocked code, several stacks of them, and a batch of many small ones.
SHAPES = [(131, 131), (3, 29, 40, 40), (7, 149, 4, 4)]


@pytest.fixture(autouse=True)
def one_pytorch_thread():
    """PyTorch's threaded LAPACK crawls when other tests keep the cores busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def normal(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def conditioned(*shape, dtype=torch.float64):
    """Return matrices with singular values from 1 to 2."""
    left, _, right = torch.linalg.svd(normal(*shape, dtype=dtype), full_matrices=False)
    return (left * torch.linspace(1, 2, min(shape[-2:]))) @ right


def positive(*shape, dtype=torch.float64):
    root = conditioned(*shape, dtype=dtype)
    return root @ root.mH


def rebuilt_from_svd(lib, a, p):
    left, values, right = lib.linalg.svd(a[..., :-1], full_matrices=False)
    return values, (left * values[..., None, :]) @ right


def rebuilt_from_eigh(lib, a, p):
    values, vectors = lib.linalg.eigh(p.triu(), "U")
    return values, (vectors * values[..., None, :]) @ vectors.mH


def rebuilt_from_eig(lib, a, p):
    values, vectors = lib.linalg.eig(a)
    return a.to(vectors.dtype) @ vectors - vectors * values[..., None, :]


def rebuilt_from_lu(lib, a, p):
    permutation, lower, upper = lib.linalg.lu(a)
    return permutation @ lower.tril() @ upper.triu()


# Each takes the library, general matrices and positive definite ones.
CALLS = {
    "inv": lambda lib, a, p: lib.linalg.inv(a),
    "solve": lambda lib, a, p: lib.linalg.solve(a, p[..., :3]),
    "solve vectors": lambda lib, a, p: lib.linalg.solve(a, p[..., 0]),
    "solve broadcast": lambda lib, a, p: lib.linalg.solve(a, lib.stack([p, a])),
    "solve right": lambda lib, a, p: lib.linalg.solve(a, p, left=False),
    "lu": rebuilt_from_lu,
    "lu_solve": lambda lib, a, p: lib.linalg.lu_solve(*lib.linalg.lu_factor(a), p, left=False),
    "det": lambda lib, a, p: (a / 1.5).det(),
    "slogdet": lambda lib, a, p: a.slogdet(),
    "cholesky": lambda lib, a, p: (p.tril().cholesky(), p.triu().cholesky(True)),
    "cholesky_solve": lambda lib, a, p: a.cholesky_solve(p),
    "cholesky_inverse": lambda lib, a, p: (p.cholesky_inverse(), p.cholesky_inverse(True)),
    "triangular": lambda lib, a, p: lib.linalg.solve_triangular(p, a, upper=True, left=False),
    "unitriangular": lambda lib, a, p: a.triangular_solve(p / 4, False, True, True),
    "qr": lambda lib, a, p: lib.linalg.qr(a[..., :-1], "complete"),
    "ormqr": lambda lib, a, p: lib.ormqr(*a[..., :-1].geqrf(), p, left=False, transpose=True),
    "lstsq": lambda lib, a, p: lib.linalg.lstsq(a[..., :-1], p, driver="gelsd"),
    "svd": rebuilt_from_svd,
    "eigh": rebuilt_from_eigh,
    "eig": rebuilt_from_eig,
    "values": lambda lib, a, p: (lib.linalg.svdvals(a), lib.linalg.eigvalsh(p)),
    "pinv": lambda lib, a, p: (lib.linalg.pinv(a[..., :-1]), lib.linalg.matrix_rank(a)),
    "powers": lambda lib, a, p: (a.matrix_exp(), a.matrix_power(-5)),
}


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_agrees_with_pytorch_and_leaves_its_operands(name, shape, dtype):
    # LAPACK could work in place on a column-major operand.
    operands = [make(*shape, dtype=dtype).mT for make in (conditioned, positive)]
    ours = list(map(from_torch, operands))
    error = (shape[-1] + 32) * 4 * torch.finfo(dtype).eps
    same(CALLS[name](rushlight, *ours), CALLS[name](torch, *operands), rtol=error, atol=error)
    same(ours, operands, exact=True)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_qr_of_many_small_matrices_at_extreme_scales(scale):
    a = conditioned(100, 3, 5, dtype=torch.float32)
    a[::2] = a[::2].triu()
    ours, theirs = linalg.qr(from_torch(a * scale)), torch.linalg.qr(a * scale)
    same(ours.Q, theirs.Q)
    same(ours.R, theirs.R, atol=1e-5 * scale)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_many_tiny_systems_are_one_kernel(size, dtype):
    a, b = conditioned(1027, size, size, dtype=dtype), normal(size, 2, dtype=dtype)
    a[0], a[1], a[2] = torch.eye(size).flip(0), a[1] * 1e-30, a[2] * 1e30
    ours = from_torch(a), from_torch(b)
    with counting() as grown:
        found = linalg.solve(*ours)
    assert grown["kernels_run"] == 1
    scales = a.abs().amax((1, 2), keepdim=True)
    same(found * from_torch(scales), torch.linalg.solve(a, b) * scales)
    same(linalg.inv(ours[0][::-1].mT[:-3]), torch.linalg.inv(a.flip(0).mT[:-3]))
    a[3], a[4, :, -1], a[5, 0, 0] = 0, 0, math.nan
    same(linalg.inv_ex(from_torch(a)).info[:5], torch.linalg.inv_ex(a).info[:5])
    same(from_torch(a).det()[3:], a.det()[3:])
    same([each[:5] for each in from_torch(a).slogdet()], [each[:5] for each in a.slogdet()])
    with pytest.raises(linalg.LinAlgError, match="batch element 3 is singular"):
        from_torch(a).inverse()


def test_lapack_obeys_the_thread_count_and_puts_scipys_back():
    importlib.import_module("scipy.linalg")
    libraries, counts = threadpoolctl.ThreadpoolController().select(user_api="blas"), []

    def note():
        counts.append({each["num_threads"] for each in libraries.info() if is_openblas(each)})

    def is_openblas(library):
        return "openblas" in library["prefix"]

    if not any(map(is_openblas, libraries.info())):
        pytest.skip("SciPy's BLAS is not OpenBLAS")
    with libraries.limit(limits=3):
        for threads, elements in ((2, 100), (1, 10**6), (2, 10**6), (4, 10**6)):
            with changed(threads=threads):
                blas_threads.run_limited(note, elements)
        note()
    assert counts == [{1}, {1}, {2}, {3}, {3}]


def test_reversed_operands():
    a, b = conditioned(5, 5), normal(5, 2)
    ours = linalg.solve(from_torch(a)[::-1], from_torch(b)[::-1, ::-1])
    same(ours, torch.linalg.solve(a, b.flip(1)))


def test_matrix_exp_scales_each_matrix_for_itself():
    scales = torch.tensor([0, 1e-9, 1, 30, math.nan], dtype=torch.float64)
    both(lambda _, a: a.matrix_exp(), normal(5, 4, 4) * scales[:, None, None], rtol=1e-11, atol=0)


def test_gesv():
    a, b = conditioned(6, 6), normal(6, 2)
    expected = torch.linalg.solve(a, b), torch.linalg.lu_factor(a).LU
    same(from_torch(b).gesv(from_torch(a)), expected)
    same(rushlight.gesv(from_torch(b[:, 0]), from_torch(a))[0], expected[0][:, 0])


@pytest.mark.parametrize(("rows", "columns"), [(7, 4), (4, 7)])
def test_gels(rows, columns):
    a, b = conditioned(rows, columns), normal(rows, 2)
    solution, factors = from_torch(b).gels(from_torch(a))
    expected = a.pinverse() @ b
    assert solution.shape == (7, 2)
    same(solution[:columns], expected)
    same(solution[columns:].square().sum(0), (a @ expected - b).square().sum(0))
    same(factors, a.geqrf().a if rows > columns else a.T.geqrf().a.T)


@pytest.mark.parametrize("form", [(), (False,)])
def test_potrf_potri_and_potrs(form):
    a, b = positive(6, 6), normal(6, 2)
    factor = from_torch(a).potrf(*form)
    same(factor, torch.linalg.cholesky(a, upper=not form))
    same(factor.potri(*form), a.inverse())
    same(from_torch(b).potrs(factor, *form), torch.linalg.solve(a, b))


@pytest.mark.parametrize("rank", [0, 3, 6])
@pytest.mark.parametrize("upper", [True, False])
def test_pstrf(rank, upper):
    a = normal(6, rank) @ normal(6, rank).T
    factor, order = map(to_torch, from_torch(a).pstrf(upper))
    factor = factor if upper else factor.T
    assert order.dtype is torch.int32
    assert sorted(order.tolist()) == list(range(6))
    assert torch.equal(factor, factor.triu())
    torch.testing.assert_close(factor.T @ factor, a[order][:, order])


def test_trtrs():
    a, b = positive(6, 6), normal(6, 2)
    same(from_torch(b).trtrs(from_torch(a)), (torch.linalg.solve(a.triu(), b), a))
    unit = a.tril(-1) + torch.eye(6)
    same(from_torch(b).trtrs(from_torch(a), False, True, True)[0], torch.linalg.solve(unit.T, b))


def test_eig_gives_lapacks_real_form():
    a = normal(6, 6)
    values, vectors = map(to_torch, from_torch(a).eig(True))
    assert values[:, 1].any()
    coupling = values[:-1, 1].clamp_min(0).diag(1)
    torch.testing.assert_close(a @ vectors, vectors @ (values[:, 0].diag() + coupling - coupling.T))
    same(rushlight.eig(from_torch(a)), (values, a.new_empty(0)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64, torch.complex128])
def test_eigenvalues_of_huge_and_tiny_matrices(dtype):
    top = math.frexp(torch.finfo(dtype).max)[1] - 8
    scales = 2.0 ** torch.arange(-top, top + 1, dtype=torch.float64)[:, None]
    scales, a = scales.to(dtype.to_real()), normal(5, 5, dtype=dtype)
    matrices = from_torch(a * scales[..., None])
    values, vectors = map(to_torch, linalg.eig(matrices))
    expected = torch.linalg.eigvals(a).abs().sort().values.expand_as(values)
    for found in (values, to_torch(linalg.eigvals(matrices))):
        torch.testing.assert_close((found / scales).abs().sort().values, expected)
    torch.testing.assert_close(a.to(values.dtype) @ vectors, vectors * (values / scales)[:, None])


def test_symeig_reads_the_upper_triangle():
    a = positive(6, 6)
    values, vectors = from_torch(a.triu()).symeig(eigenvectors=True)
    same(values, torch.linalg.eigvalsh(a))
    same((vectors * values) @ vectors.T, a)
    same(from_torch(a.tril()).symeig(upper=False), (to_torch(values), a.new_empty(0)))


@pytest.mark.parametrize("driver", ["gelsd", "gelss"])
def test_least_squares_with_one_empty_operand(driver):
    a = normal(2, 5, 3)
    both(lambda lib, a: lib.linalg.lstsq(a[..., :0], a[:1], driver=driver), a)
    # PyTorch's LAPACK fails when there is no right-hand side.
    expected = torch.linalg.lstsq(a, a, driver=driver)
    found = linalg.lstsq(from_torch(a), from_torch(a[..., :0]), driver=driver)
    same(found, (expected.solution[..., :0], expected.residuals[..., :0], *expected[2:]))


ITERATIVE = [
    linalg.svd,
    linalg.svdvals,
    linalg.eig,
    linalg.eigvals,
    linalg.eigh,
    linalg.eigvalsh,
    linalg.pinv,
    linalg.matrix_rank,
    rushlight.eig,
    rushlight.pstrf,
    lambda a: linalg.lstsq(a, a),
    lambda a: linalg.lstsq(a.nan_to_num(0, 0), a, driver="gelsd"),
]


def with_one_bad(count, size, value):
    matrices = torch.eye(size).repeat(count, 1, 1)
    matrices[1, 1, 1] = value
    return matrices


@pytest.mark.parametrize(("count", "size"), [(2, 3), (100, 3), (2, 70)])
@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_iterative_routines_refuse_what_is_not_finite(count, size, value):
    matrices = from_torch(with_one_bad(count, size, value))
    for function in ITERATIVE:
        with pytest.raises(linalg.LinAlgError, match="batch element 1 holds an infinity or a NaN"):
            function(matrices)


@pytest.mark.parametrize("count", [2, 100])
def test_singular_matrices_are_named(count):
    matrices = from_torch(with_one_bad(count, 3, 0))
    for function in (
        linalg.inv,
        linalg.lu_factor,
        rushlight.cholesky_inverse,
        lambda a: linalg.solve(a, a),
        lambda a: a.gesv(a),
        lambda a: a.trtrs(a),
    ):
        with pytest.raises(linalg.LinAlgError, match="batch element 1 is singular"):
            function(matrices)
    with pytest.raises(linalg.LinAlgError, match="gels: batch element 1 does not have full rank"):
        matrices.gels(matrices)
    both(lambda lib, a: (a.det(), *a.slogdet(), lib.linalg.cond(a, 1)), to_torch(matrices))


@pytest.mark.parametrize("count", [2, 100])
@pytest.mark.parametrize("value", [0, -1, math.nan])
def test_cholesky_names_the_minor(count, value):
    matrices = with_one_bad(count, 3, value)
    with pytest.raises(linalg.LinAlgError, match=r"cholesky: batch element 1 .* minor of order 2"):
        linalg.cholesky(from_torch(matrices))
    both(lambda lib, a: lib.linalg.cholesky_ex(a).info, matrices)


@pytest.mark.parametrize("count", [2, 100])
def test_elimination_passes_nan_through(count):
    matrices = with_one_bad(count, 3, math.nan)
    ours = from_torch(matrices)
    for result in (ours.det(), ours.logdet(), ours.inverse(), linalg.solve(ours, ours)):
        assert result.reshape(count, -1).isnan().any(1).tolist() == [n == 1 for n in range(count)]


def test_eigh_ignores_nan_in_the_other_triangle():
    a = positive(4, 4)
    same(
        linalg.eigvalsh(from_torch(a + torch.full((4, 4), math.nan).triu(1))),
        torch.linalg.eigvalsh(a),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: linalg.inv(x[:2]), "inv: the input must hold square matrices, not 2 by 3"),
        (lambda x: linalg.det(x[0]), r"at least 2-d, but has shape \[3\]"),
        (lambda x: linalg.svd(x.half()), "torch.float16 is not supported"),
        (lambda x: linalg.solve(x, x[:2]), "B must have 3 rows, but it is 2 by 3"),
        (lambda x: linalg.qr(x, "full"), "not 'full'"),
        (lambda x: linalg.lu_solve(x, x[0].int() * 4, x), "from 1 to 3, but one is 4"),
        (lambda x: linalg.matrix_norm(x, 3), "not 3"),
        (lambda x: x[:, :2].orgqr(x[0]), r"at most 2 elements, but has shape \[3\]"),
    ],
)
def test_errors_name_the_bad_value(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(rushlight.eye(3))


@pytest.mark.parametrize("order", ["fro", "nuc", 1, 2])
def test_every_matrix_norm_takes_dtype_alike(order):
    x = normal(3, 3, dtype=torch.complex64)
    ours = linalg.matrix_norm(
        from_torch(x), order, out=rushlight.empty((), dtype=rushlight.float64)
    )
    same(ours, torch.linalg.matrix_norm(x, order, dtype=torch.complex128))
    with pytest.raises(RuntimeError, match="no narrower"):
        linalg.matrix_norm(from_torch(normal(3, 3)), order, dtype=rushlight.float32)


@pytest.mark.parametrize("shape", [(40, 9), (2, 9, 40)])
def test_low_rank_factors_rebuild_a_matrix_of_that_rank(shape):
    matrix = rushlight.randn(*shape[:-1], 3).double() @ rushlight.randn(3, shape[-1]).double()
    for (left, values, right), expected in [
        (rushlight.svd_lowrank(matrix, 4), matrix),
        (rushlight.pca_lowrank(matrix + 5, 4), matrix - matrix.mean(-2, True)),
    ]:
        rushlight.testing.assert_close(left * values[..., None, :] @ right.mT, expected)
        rushlight.testing.assert_close(values, rushlight.linalg.svdvals(expected)[..., :4])


@pytest.mark.parametrize("count", [None, 0, 1, 4])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.float32, torch.complex64])
def test_vander(count, dtype):
    x = torch.tensor([0, 2, 3]).to(dtype)
    both(lambda lib, x: (lib.vander(x, count), lib.vander(x, count, increasing=True)), x)


@pytest.mark.parametrize("batch", [(), (1000,)])
def test_the_first_determinant_that_anyone_tries_is_exact(batch):
    matrices = rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]).repeat(*batch, 1, 1)
    assert (matrices.det() == -2).all()
