"""Matrix products and contractions, beside PyTorch, at sizes that reach the kernels."""

import itertools
import random

import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, same, to_torch, working_on


def whole(*shape, dtype=torch.float32):
    """Return small whole numbers, whose sums of products are exact in any order."""
    generator = torch.Generator().manual_seed(sum(shape))
    parts = torch.randint(-3, 4, (2, *shape), generator=generator)
    return (parts[0] + 1j * parts[1] if dtype.is_complex else parts[0]).to(dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((70_001,), (70_001,)),
        ((301, 517), (517,)),
        ((301,), (301, 517)),
        ((301, 517), (517, 67)),
        ((3, 101, 77), (77, 67)),
        ((77,), (3, 77, 67)),
        ((2, 1, 41, 77), (3, 77, 67)),
        ((301, 0), (0, 517)),
        ((0, 3, 5), (5, 2)),
    ],
)
def test_matmul_shapes(left, right):
    assert both(lambda _, a, b: a @ b, whole(*left), whole(*right)).is_contiguous()


@pytest.mark.parametrize(
    "dtype",
    [torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.int64, torch.complex64],
    ids=str,
)
def test_matmul_dtypes(dtype):
    both(lambda _, a, b: a @ b.T, whole(67, 131, dtype=dtype), whole(45, 131, dtype=dtype))


@pytest.mark.parametrize("size", [5, 131])
def test_matmul_reads_reversed_expanded_and_pending_operands(size):
    a, b = whole(size, size), whole(size + 2)
    ours = (from_torch(a) + 1)[::-1, ::-1] @ from_torch(b)[2:].expand(size, size)
    same(ours, (a + 1).flip(0, 1) @ b[2:].expand(size, size))


def test_matmul_may_write_over_an_operand():
    a = whole(131, 131)
    ours = from_torch(a)
    same(rushlight.mm(ours, ours, out=ours), a @ a)


def test_a_tiny_product_needs_no_kernel_and_a_dot_product_fuses():
    tiny, long = from_torch(whole(4, 4)), from_torch(whole(70_001))
    with changed(small=4096, fuse=True):
        with counting() as grown:
            rushlight.evaluate(tiny @ tiny)
        assert grown["kernels_run"] == 0
        with counting() as grown:
            rushlight.evaluate((long + 1).dot(long * 2))
        assert grown["kernels_run"] == 1
        assert grown["bytes_allocated"] < long.nbytes


SCALED = {
    "addmm": [(101, 67), (101, 77), (77, 67)],
    "addmv": [(301,), (301, 517), (517,)],
    "addr": [(301, 517), (301,), (517,)],
    "addbmm": [(41, 67), (3, 41, 77), (3, 77, 67)],
    "baddbmm": [(3, 41, 67), (3, 41, 77), (3, 77, 67)],
}


@pytest.mark.parametrize("name", SCALED)
def test_scaled_products_in_every_form(name):
    operands = [whole(*shape) for shape in SCALED[name]]
    addend, a, b = map(from_torch, operands)
    function, method = getattr(rushlight, name), getattr(addend, name)
    scaled, halved = (getattr(torch, name)(*operands, beta=0.5, alpha=alpha) for alpha in (3, 1))
    same(function(addend, a, b, beta=0.5, alpha=3), scaled)
    same(function(0.5, addend, 3, a, b), scaled)
    same(function(0.5, addend, a, b, out=rushlight.empty(0)), halved)
    same(method(0.5, 3, a, b), scaled)
    same(method(rushlight.tensor(0.5), a, b), halved)
    assert getattr(addend, f"{name}_")(0.5, 3, a, b) is addend
    same(addend, scaled)


@pytest.mark.parametrize("name", SCALED)
def test_a_zero_beta_ignores_nan(name):
    addend, a, b = (whole(*shape) for shape in SCALED[name])
    result = both(lambda lib, *x: getattr(lib, name)(*x, beta=0), addend * torch.nan, a, b)
    assert not result.isnan().any()


def test_halves_round_once():
    a = rushlight.tensor([[2048.0, 1.0]], dtype=rushlight.float16)
    assert a.new_ones(1).addmm(a, a.new_ones(2, 1)).item() == 2050
    assert a.new_full((1,), -60000).addmm(a, a.new_full((2, 1), 32)).item() == 5568


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 41, 17), (2, 3, 37, 17)]),
        ("bqhd,bkhd->bhqk", [(2, 41, 3, 17), (2, 37, 3, 17)]),
        ("...ij,...j", [(5, 1, 41, 37), (3, 37)]),
        ("ij,ij->i", [(301, 517), (301, 517)]),
        ("i,j->ji", [(301,), (517,)]),
        ("iij->ji", [(41, 41, 7)]),
        ("bn,anm,bm->ba", [(31, 17), (13, 17, 19), (31, 19)]),
        ("a A, Ab", [(3, 1), (4, 5)]),
    ],
)
def test_einsum(equation, shapes):
    both(lambda lib, *x: lib.einsum(equation, *x), *[whole(*shape) for shape in shapes])


def test_random_equations_have_pytorchs_values_and_layout():
    chooser = random.Random(0)
    sizes = {"a": 2, "b": 3, "c": 4, "d": 5, "E": 1}
    for _ in range(300):
        terms = [chooser.choices(list(sizes), k=chooser.randint(0, 4)) for _ in range(3)]
        terms = terms[: chooser.randint(1, 3)]
        used = sorted({label for term in terms for label in term})
        output = "".join(chooser.sample(used, chooser.randint(0, len(used))))
        equation = ",".join(map("".join, terms)) + chooser.choice(["", f"->{output}"])
        operands = [whole(*[sizes[label] for label in term]) for term in terms]
        ours = rushlight.einsum(equation, list(map(from_torch, operands)))
        theirs = torch.einsum(equation, operands)
        same(ours, theirs)
        # Past one product, or beside a dimension of size 1, the layout is an accident of the steps.
        if len(terms) < 3 and "E" not in equation:
            assert ours.squeeze().stride() == theirs.squeeze().stride(), equation


def test_einsum_takes_sublists():
    a, b = whole(2, 3, 4), whole(2, 4, 5)
    both(lambda lib, a, b: lib.einsum(a, [..., 0, 1], b, [..., 1, 40], [..., 40, 0]), a, b)
    both(lambda lib, a, b: lib.einsum(a, [0, 30, 1], b, [0, 1, 2]), a, b)


@pytest.mark.parametrize(
    "chain", [rushlight.linalg.multi_dot, lambda x: rushlight.einsum("ij,jk,kl", x)]
)
def test_a_chain_avoids_a_large_intermediate(chain):
    factors = [whole(1000, 2), whole(2, 1000), whole(1000, 2)]
    ours = list(map(from_torch, factors))
    with counting() as grown:
        same(chain(ours), torch.linalg.multi_dot(factors))
    assert grown["bytes_allocated"] < 1000 * 1000


def test_other_products():
    a, b = whole(31, 17, 19), whole(19, 17, 23)
    both(lambda lib, a, b: lib.tensordot(a, b, ([2, 1], [0, 1])), a, b)
    both(lambda lib, a, b: lib.inner(a, b.permute(1, 2, 0)), a, b)
    both(lambda lib, a, b: lib.kron(a[0], b[0]), a, b)
    both(lambda lib, a, b: lib.cross(a, b, 1), whole(70_001, 3), whole(1, 3))
    both(lambda lib, a, b: lib.linalg.vecdot(a, b, dim=0), whole(301, 517), whole(301, 1))


@pytest.mark.parametrize("p", [0, 1, 2, 3.5, torch.inf])
def test_cdist(p):
    both(lambda lib, a, b: lib.cdist(a, b, p), whole(2, 101, 7), whole(67, 7))


def test_cdist_without_a_product_is_accurate_far_from_the_origin():
    points = whole(101, 7) + 1e6
    ours = rushlight.cdist(
        from_torch(points), from_torch(points), 2, "donot_use_mm_for_euclid_dist"
    )
    same(ours, torch.cdist(points - 1e6, points - 1e6))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x @ x, RuntimeError, r"matmul: shapes \[2, 3\] and \[2, 3\] cannot be"),
        (lambda x: x @ x.T.double(), RuntimeError, "torch.float32 and torch.float64"),
        (lambda x: x @ x[0, 0], RuntimeError, "at least 1-d"),
        (lambda x: x @ 2, TypeError, "unsupported operand"),
        (lambda x: x.matmul([1, 2, 3]), TypeError, "matmul: expected a tensor, but got list"),
        (lambda x: x.bool() @ x.T.bool(), NotImplementedError, "torch.bool"),
        (lambda x: x.mm(x[0]), RuntimeError, r"mm: the second matrix must be 2-d.*\[3\]"),
        (lambda x: x[None].bmm(x.T.expand(2, 3, 2)), RuntimeError, r"\[1, 2, 3\] and \[2, 3, 2\]"),
        (lambda x: x[0].dot(x[0, :1]), RuntimeError, "not 3 and 1"),
        (lambda x: x.addmm_(x, x.T), RuntimeError, "addmm_: .* does not broadcast"),
        (lambda x: rushlight.einsum("ij,ij", x, x.T), RuntimeError, "'i' has size 3 in operand 1"),
        (lambda x: rushlight.einsum("i$", x), RuntimeError, r"hold '\$'"),
        (lambda x: rushlight.einsum("ij->k", x), RuntimeError, "output subscript 'k'"),
    ],
)
def test_errors_name_the_bad_value_and_change_nothing(call, error, message):
    x = from_torch(whole(2, 3))
    with pytest.raises(error, match=message):
        call(x)
    same(x, whole(2, 3))


def test_tensordot_fills_an_out_that_is_given_by_position():
    def filled(lib, a, b):
        out = lib.zeros(2, 4)
        assert lib.tensordot(a, b, 1, out) is out
        return out

    both(filled, whole(2, 3), whole(3, 4))


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.int8], ids=str
)
def test_tiny_products_have_the_same_bits_before_and_after_compiling(dtype):
    chooser, cases = random.Random(0), []
    for _ in range(60):
        m, n, k = chooser.choice([1, 3, 6]), chooser.choice([1, 4, 11]), chooser.choice([1, 9, 37])
        a, b = (torch.randn(2, 3, *sides).mul(9).to(dtype) for sides in [(m, k), (k, n)])
        a, b = (chooser.choice([x, x.mT.contiguous().mT, x[0, 0], x[:, :1]]) for x in (a, b))
        exact = a.double() @ b.double() if dtype.is_floating_point else a @ b
        with changed(warm_up=True):
            cold = from_torch(a) @ from_torch(b)
        same(cold, exact.to(dtype), atol=1e-3 * dtype.is_floating_point)
        cases.append((from_torch(a), from_torch(b), to_torch(cold)))
    with changed(warm_up=False):
        for a, b, cold in cases * 3:
            same(a @ b, cold, exact=True)


def test_new_tiny_shapes_share_their_kernels():
    with changed(warm_up=False, small=16384), working_on("cpu"):
        for sizes in itertools.product(range(1, 20, 3), repeat=3):
            a, b = (from_torch(whole(*sides)) for sides in (sizes[:2], sizes[1:]))
            with counting() as grown:
                same(a @ b, to_torch(a) @ to_torch(b))
            assert grown["kernels_compiled"] == grown["kernels_run"] == 0
