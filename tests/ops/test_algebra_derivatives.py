"""Derivatives of solvers and transforms where PyTorch's samples do not go: large, or singular."""

import itertools
import math

import pytest
import torch

import rushlight
from opinfo.driver import tensors_in
from ops.test_derivatives import agree, derivatives
from ops.test_linalg import conditioned, normal, one_pytorch_thread, positive  # noqa: F401
from rushlight import linalg
from support import allocating, from_torch, same

CALLS = """
lib.linalg.solve(x, y)
lib.linalg.solve(x, y, left=False)
lib.linalg.solve(x[0], y[..., :2])
lib.linalg.inv(x)
lib.linalg.det(x / 1.5)
lib.linalg.slogdet(x)
lib.linalg.cholesky(x @ x.mH)
lib.linalg.lu(x[..., 1:])[1:]
lib.linalg.qr(x[..., 1:, :])
lib.linalg.svdvals(x)
lib.linalg.eigh(x @ x.mH)[1].abs()
lib.linalg.lstsq(x[..., 1:], y).solution
lib.linalg.matrix_exp(x * 3)
""".strip().splitlines()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("shape", "dtype"), [((2, 20, 20), torch.complex128), ((150, 3, 3), torch.float64)]
)
def test_larger_matrices_and_many_small_ones(call, shape, dtype):
    agree(call, conditioned(*shape, dtype=dtype), normal(*shape, dtype=dtype), order=2)


def test_a_large_system_is_factored_once_for_both_passes(monkeypatch):
    from rushlight._devices.cpu.linalg import routines

    names, call = [], routines.call
    monkeypatch.setattr(routines, "call", lambda *args: names.append(args[0]) or call(*args))
    a = from_torch(conditioned(40, 40)).requires_grad_()
    linalg.solve(a, a.new_ones(40)).sum().backward()
    assert names.count("getrf") == 1


def by_permutations(a):
    size, total = a.shape[-1], 0
    for order in itertools.permutations(range(size)):
        swaps = sum(first > second for first, second in itertools.combinations(order, 2))
        total = total + (-1) ** swaps * math.prod(a[..., n, order[n]] for n in range(size))
    return total


def of_every_rank(dtype):
    full = normal(4, 4, dtype=dtype)
    rounded = [full[:, :rank] @ full[:rank] for rank in range(5)]
    exact = [torch.ones(4, 4), torch.ones(3).diag(1), torch.tensor([2.0, 0, 3, 0]).diag()]
    return torch.stack([*rounded, *exact, torch.eye(4)])


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_a_determinant_has_two_derivatives_at_any_rank(dtype):
    matrices = of_every_rank(dtype)
    leaf = matrices.clone().requires_grad_()
    weights = normal(*matrices.shape, dtype=dtype)
    (first,) = torch.autograd.grad(by_permutations(leaf).real.sum(), leaf, create_graph=True)
    (second,) = torch.autograd.grad(first, leaf, weights)
    cofactors = rushlight.vmap(rushlight.func.grad(lambda a: a.det().real))
    ours, pull = rushlight.func.vjp(cofactors, from_torch(matrices))
    same([ours, *pull(from_torch(weights))], [first.detach(), second])
    same(rushlight.func.jvp(cofactors, (from_torch(matrices),), (from_torch(weights),))[1], second)


def test_a_determinant_that_underflows_or_is_nan_leaves_the_rest_alone():
    sizes = [[1e-30, 1e-30], [math.nan, 1.0], [2.0, 3.0], [0.0, 5.0]]
    matrices = rushlight.tensor(sizes).diag_embed().requires_grad_()
    matrices.det().sum().backward()
    expected = torch.tensor(sizes).flip(-1).diag_embed()
    expected[1] = math.nan
    same(matrices.grad, expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    "call",
    [
        "lib.linalg.pinv(x)",
        "lib.linalg.lstsq(x, x.flip(0) + 1, driver='gelsd').solution",
        "lib.linalg.matrix_norm(x, 2)",
        "lib.linalg.eigvalsh(x).square().sum()",
        "lib.cdist(x, x, compute_mode='use_mm_for_euclid_dist')",
        *[f"lib.cdist(x, x, {order})" for order in (0, 0.5, 1, 1.5, 2, 3, "inf")],
    ],
)
def test_equal_values_and_zeros(call):
    agree(call, torch.tensor([1.0, 1, 0]).diag().double())


def test_a_random_sample_of_the_whole_range_gives_exact_derivatives():
    agree("lib.pca_lowrank(x)[1]", normal(7, 3), order=2)


def test_reverse_mode_over_forward_mode_finds_no_phase():
    a, change = positive(4, 4, dtype=torch.complex128), normal(4, 4, dtype=torch.complex128)

    def slope(a):
        return rushlight.func.jvp(lambda a: linalg.eigh(a)[1].abs(), (a,), (from_torch(change),))[1]

    leaf = a.clone().requires_grad_()
    (grad,) = torch.autograd.grad(torch.linalg.eigh(leaf)[1].abs().sum(), leaf, create_graph=True)
    (expected := (grad.conj() * change).real.sum()).backward()
    found = rushlight.func.grad_and_value(lambda a: slope(a).sum())(from_torch(a))
    same(found, (leaf.grad, expected.detach()))


def test_reflectors_need_no_inverse():
    """A scale of 0 is no reflection, and one of 1 here is a projection, where PyTorch gives NaN."""
    vectors, scales = rushlight.eye(3).double(), rushlight.tensor([1.0, 0, 2]).double()
    leaves = vectors.requires_grad_(), scales.requires_grad_()
    assert rushlight.autograd.gradcheck(linalg.householder_product, leaves)


def test_distances_store_no_differences():
    x, y = (rushlight.rand(300, 64, requires_grad=True) for _ in range(2))
    with allocating() as sizes:
        rushlight.cdist(x, y, 1).sum().backward()
        rushlight.evaluate(x.grad, y.grad)
    assert 0 < sum(sizes) < 300 * 300 * 64


def test_a_large_gradient_of_an_exponential_is_as_accurate():
    a, found = normal(4, 4, dtype=torch.float32), []
    for scale in (1.0, 1e30):
        leaf = from_torch(a).requires_grad_()
        (leaf.matrix_exp() * scale).sum().backward()
        found.append(leaf.grad / scale)
    assert rushlight.allclose(*found, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("order", [0.5, 1, 2, 3, math.inf])
@pytest.mark.parametrize("mode", ["use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"])
def test_distances_have_second_derivatives(order, mode):
    points = normal(2, 3, 4), normal(6, 4)
    ours = derivatives(rushlight, f"lib.cdist(x, y, {order}, '{mode}')", points, 2)
    same(ours, derivatives(torch, f"(x[..., None, :] - y).norm({order}, -1)", points, 2))


@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_r_alone_has_a_derivative(shape):
    ours = derivatives(rushlight, "lib.linalg.qr(x, 'r').R", [normal(*shape)], 2)
    same(ours, derivatives(torch, "lib.linalg.qr(x).R", [normal(*shape)], 2))


@pytest.mark.parametrize(
    "call",
    [
        lambda a: a.geqrf().a,
        lambda a: a.pstrf().u,
        lambda a: a.gels(a).solution,
        lambda a: linalg.qr(a[:, :2], "complete").Q,
    ],
)
def test_what_has_no_derivative_names_what_has(call):
    result = call(from_torch(positive(3, 3)).requires_grad_())
    with pytest.raises(NotImplementedError, match=r"derivative .* not implemented.*; use "):
        result.sum().backward()


@pytest.mark.parametrize("decompose", [linalg.eig, linalg.eigh, lambda a: linalg.svd(a)[::-1]])
def test_a_loss_may_not_depend_on_a_phase(decompose):
    a = from_torch(positive(3, 3, dtype=torch.complex64)).requires_grad_()
    for _ in range(4):
        (decompose(a)[-1].abs().sum() * 1e9).backward()
        with pytest.raises(RuntimeError, match="depends on this phase"):
            decompose(a)[-1].imag.sum().backward()


@pytest.mark.parametrize(
    "call",
    [
        lambda a: linalg.householder_product(a, a[..., 0]),
        lambda a: rushlight.ormqr(a, a[..., 0], a, left=False, transpose=True),
        lambda a: linalg.solve(a, a),
        lambda a: linalg.lstsq(a[..., :2], a, driver="gelsd")[:2],
        lambda a: (linalg.svdvals(a), linalg.eigvalsh(a), linalg.qr(a, "r").R, a.logdet()),
    ],
)
def test_results_are_the_same_while_gradients_are_wanted(call):
    a = from_torch(positive(2, 18, 18) / 4)
    results = [tensors_in(call(x)) for x in (a, a.clone().requires_grad_())]
    for plain, followed in zip(*results, strict=True):
        assert rushlight.allclose(plain, followed) and plain.stride() == followed.stride()


@pytest.mark.parametrize("kind", ["rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("length", [1, 2, 255, 256])
def test_half_spectra_of_odd_and_even_lengths(kind, length):
    dtype = torch.complex128 if kind in ("irfft", "hfft") else torch.float64
    agree(f"lib.fft.{kind}n(x, (3, {length}), (1, 0)) ** 2", normal(140, 4, dtype=dtype), order=2)


def test_a_window_has_a_gradient():
    call = "x.stft(16, 4, window=y, return_complex=True).square().istft(16, 4, window=y)"
    agree(call, normal(2, 64), normal(16).abs() + 1, order=2)
