"""What PyTorch cannot be asked: bad input, aliasing, costs, and ops that it lacks."""

import contextlib
import copy
import io
import pickle

import pytest
import torch

import rushlight
from rushlight import func, sparse
from rushlight._devices.cpu import sparse as sparse_kernels
from rushlight._prims import sparse as sparse_prims
from sparse_tensors.samples import Scope, lines, same_sparse
from support import allocating, changed, counting, same, to_torch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BAD_INDICES = """
lib.sparse_coo_tensor([[0], [5]], [1.0], (4, 5)); lib.sparse_coo_tensor([[-1], [0]], [1.0], (4, 5))
lib.sparse_csr_tensor([0, 1, 1, 1, 1], [9], [1.0], (4, 5))
lib.sparse_csr_tensor([0, 9, 1, 1, 1], [0], [1.0], (4, 5))
lib.sparse_csr_tensor([0, 0, 0, 0, 7], [0], [1.0], (4, 5))
lib.sparse_csc_tensor([-3, 1, 1, 1, 1, 1], [0], [1.0], (4, 5))
"""


@pytest.mark.parametrize("statement", lines(BAD_INDICES))
def test_bad_indices_raise_when_they_are_used_or_checked(statement):
    bad, complaint = eval(statement, {"lib": rushlight}), "index|must start at 0"
    for use in (bad.to_dense, bad.t, lambda: bad @ rushlight.ones(5, 2), lambda: bad + bad):
        with pytest.raises(RuntimeError, match=complaint):
            use()
    with sparse.check_sparse_tensor_invariants(), pytest.raises(RuntimeError, match=complaint):
        eval(statement, {"lib": rushlight})
    assert not sparse.check_sparse_tensor_invariants.is_enabled()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("lib.sparse_coo_tensor([[0, 1]], [1.0], (2,))", "cannot have indices of shape"),
        ("lib.sparse_coo_tensor([0, 1], [1.0, 2.0])", "cannot have indices of shape"),
        ("lib.sparse_csr_tensor([0, 1], [0], [1.0], (2, 2))", "cannot have crow_indices"),
        ("lib.sparse_csr_tensor([0, 2], [1, 0], [1, 2], check_invariants=True)", "sorted"),
        ("lib.sparse_csr_tensor(x[0, :2], [0], [1.0], (1, 1))", "the indices are"),
        ("x.to_sparse(layout=lib.sparse_bsr, blocksize=(2, 1))", "no block layouts"),
        ("cube.to_sparse_csr()", "same number of specified elements"),
        ("u.values()", "uncoalesced"),
        ("r.indices()", "expected a torch.sparse_coo tensor"),
        ("s + 1", "would make a sparse tensor dense"),
        ("s + s.t()", "must match"),
        ("s @ x", "cannot be multiplied"),
        ("s @ w.float()", "same dtype"),
        ("s.add_(x)", "the result is dense"),
        ("s.requires_grad_().mul_(2)", "leaf Variable"),
        ("s.index_select(0, lib.tensor([4]))", "out of bounds"),
        ("lib.linalg.norm(s, 2)", "no form for torch.sparse_coo"),
        ("lib.ones(2, layout=lib.sparse_csr)", "no form for torch.sparse_csr"),
        ("lib.vmap(lambda v: lib.sparse_coo_tensor(where, v).to_dense())(x)", "vmap"),
    ],
)
def test_errors(statement, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        eval(statement, dict(Scope(rushlight)), Scope(rushlight))


def test_no_method_takes_a_sparse_tensor_for_a_dense_one():
    """Whatever gives a tensor must give what it does for the dense one."""
    count, own = 0, "values indices new to_sparse_coo new_empty new_zeros"
    for name in sorted({name for name in dir(rushlight.Tensor) if name[0] != "_"} - {*own.split()}):
        for others in ([], [1], [rushlight.ones(4, 5).double()]):
            results = []
            with contextlib.suppress(RuntimeError, TypeError, ValueError, IndexError, BufferError):
                for operand in (Scope(rushlight)["u"], Scope(rushlight)["u"].to_dense()):
                    member = getattr(operand, name)
                    results.append(member(*others) if callable(member) else member)
            if len(results) == 2 and isinstance(results[0], rushlight.Tensor):
                same(results[0].detach().to_dense(), to_torch(results[1].detach().to_dense()))
                count += 1
    assert count > 150


@pytest.mark.parametrize(
    "statement",
    lines("""
s.numpy(); s.tolist(); s[:1, :1].item(); s.data_ptr(); s.exp(); s.view(-1); s == s; s.__dlpack__()
s.untyped_storage().tolist(); lib.as_tensor([s]); s.__array__(); x[s]; x.copy_(s)
"""),
)
def test_nothing_reads_the_storage(statement):
    with pytest.raises((RuntimeError, IndexError, TypeError), match="sparse"):
        eval(statement, {}, Scope(rushlight))


@pytest.mark.parametrize(
    "statement",
    lines("""
lib.sparse_csr_tensor([0, 2, 5], [0, 3, 1, 2, 3], vals) @ x.to_dense()[:4]; c * c; c + s; s + x
s * y[0]; s3 @ w; rb @ w; s @ cube.mT; y[0] @ c.t(); u[1:, ::2]; u.sin(); lib.cat([r, r], 1)
s.sum(0); s.clone().zero_() + u
lib.bmm(s3, cube.mT); u.clone().mul_(y).add_(s); r.t() @ y; F.linear(y, s, y[0, :4])
h.permute(1, 0, 2)
"""),
)
def test_ops_that_pytorch_lacks_match_their_dense_forms(statement):
    found = []
    for is_dense in (False, True):
        scope = Scope(rushlight, requires_grad=True)
        for name in {"s", "u", "r", "c", "s3", "rb", "h"} & {
            *compile(statement, "", "eval").co_names
        }:
            scope[name] = scope[name].to_dense() if is_dense else scope[name]
        result = eval(statement, {}, scope).to_dense()
        grads = rushlight.autograd.grad(result.square().sum(), scope.made)
        pairs = zip(grads, scope.made, strict=True)
        masked = [grad.to_dense() * (leaf.detach().to_dense() != 0) for grad, leaf in pairs]
        found.append([result.detach(), *masked])
    same(found[0], [*map(to_torch, found[1])])


def test_a_tensor_shares_its_parts_and_sees_writes_to_them():
    indices, values = rushlight.tensor([[0, 1], [1, 0]]), rushlight.tensor([2.0, 3.0])
    matrix, ones = rushlight.sparse_coo_tensor(indices, values), rushlight.ones(2)
    doubled, twin = matrix * 2, matrix.clone()
    assert (matrix @ ones).tolist() == [2, 3]
    indices[0], values[0] = 0, 5
    assert [(each @ ones).tolist() for each in (matrix, doubled, twin)] == [[8, 0], [4, 6], [2, 3]]
    matrix.data.mul_(2)
    assert values.tolist() == [10, 6]
    twin._indices()[1] = 7
    with pytest.raises(RuntimeError, match="found index 7"):
        twin @ ones


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int32", "complex64"])
@pytest.mark.parametrize("width", [0, 1, 19, 64, 131])
def test_products_of_each_width_and_type(dtype, width):
    dtype = getattr(rushlight, dtype)
    a, b = (
        rushlight.randint(-2, 3, (70, 30)).to(dtype),
        rushlight.randint(-2, 3, (30, width)).to(dtype),
    )
    assert (a.to_sparse_csc() @ b).equal(a @ b)
    sampled = sparse.sampled_addmm(a.to_sparse_csr(), a @ b * 0 + 1, b.T, beta=0)
    assert sampled.to_dense().equal(((a @ b * 0 + 1) @ b.T) * (a != 0))


def test_products_have_every_derivative():
    scope = Scope(rushlight, requires_grad=True)

    def product(values, dense):
        return rushlight.sparse_coo_tensor(scope["where"], values).t().t() @ dense

    assert rushlight.autograd.gradgradcheck(product, (scope["vals"], scope["w"]))
    matrix, vector = scope["u"].detach(), scope["w"].detach()[:, 0]
    for jacobian in (func.jacrev, func.jacfwd):
        same(jacobian(lambda each: matrix @ each)(vector), to_torch(matrix.to_dense()))


def test_a_backward_pass_notices_a_changed_operand():
    scope = Scope(rushlight, requires_grad=True)
    result = scope["s"] @ (dense := scope["w"].detach())
    dense += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        result.sum().backward()


def test_memory_follows_the_entries():
    size, count, width = 20_000, 200_000, 64
    values = rushlight.ones(count, requires_grad=True)
    indices, dense = (
        rushlight.randint(size, (2, count)),
        rushlight.ones(size, width).requires_grad_(),
    )
    with allocating() as sizes:
        (rushlight.sparse_coo_tensor(indices, values, (size, size)) @ dense).sum().backward()
        assert (values.grad == width).all() and dense.grad.sum() == count * width
    assert max(sizes) < count * width  # A quarter of what all the products would take.
    vast = rushlight.sparse_coo_tensor([[5, 2**30], [7, 9]], [1.0, 2.0], (2**31, 2**31))
    assert (vast.t() @ (vast + vast)).sum() == 10


def test_a_matrix_is_sorted_only_once():
    matrix = rushlight.sparse_coo_tensor(rushlight.randint(99, (2, 50_000)), rushlight.ones(50_000))
    dense = rushlight.ones(99, 8)
    rushlight.evaluate(matrix @ dense)
    with counting() as grown:
        rushlight.evaluate(matrix @ dense)
    assert grown["kernels_run"] == 1


def test_what_inference_worked_out_serves_training():
    matrix, dense = rushlight.eye(3).to_sparse(), rushlight.ones(3, 2, requires_grad=True)
    with rushlight.inference_mode():
        matrix @ dense
    (matrix @ dense).sum().backward()
    assert dense.grad.sum() == 6


def test_autocast_subclasses_and_functions():
    class Tagged(rushlight.Tensor):
        pass

    class Product(rushlight.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: ctx.save_for_backward(a) or a @ b)
        backward = staticmethod(lambda ctx, grad: (None, ctx.saved_tensors[0].t() @ grad))

    matrix, dense = rushlight.eye(2).to_sparse() * 3, rushlight.ones(2, 2, requires_grad=True)
    with rushlight.autocast(dense.device.type, rushlight.bfloat16):
        assert (matrix @ (dense @ dense)).dtype is rushlight.bfloat16
    assert type(matrix @ dense.as_subclass(Tagged)) is Tagged
    Product.apply(matrix, dense).sum().backward()
    assert dense.grad.sum() == 12


@pytest.mark.parametrize("name", ["u", "h", "e", "r", "c", "rb"])
def test_copies_pickles_and_files(name):
    ours, theirs = Scope(rushlight)[name], Scope(torch)[name]
    for twin in (copy.copy(ours), copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        same_sparse(twin, theirs)
    rushlight.save([ours, rushlight.nn.Parameter(ours), ours.layout], stream := io.BytesIO())
    back = torch.load(io.BytesIO(stream.getvalue()), weights_only=True)
    assert repr(back) == repr([theirs, torch.nn.Parameter(theirs), theirs.layout])
    for is_zip in (True, False):
        torch.save(back, stream := io.BytesIO(), _use_new_zipfile_serialization=is_zip)
        loaded = rushlight.load(io.BytesIO(stream.getvalue()))
        assert repr(loaded) == repr(back)
        same_sparse(loaded[0], theirs)


def test_a_module_holds_sparse_tensors():
    module = rushlight.nn.Module()
    module.register_buffer("graph", rushlight.eye(2).to_sparse_csr())
    module.weight = rushlight.nn.Parameter(rushlight.eye(2).to_sparse())
    twin = copy.deepcopy(module).double()
    twin.graph.mul_(2)
    module.load_state_dict(twin.state_dict())
    assert (module.graph.sum(), module.graph.dtype, twin.weight.dtype) == (
        4,
        rushlight.float32,
        rushlight.float64,
    )
    assert module.to("meta").weight.is_sparse


def test_workers_send_sparse_batches():
    samples = [rushlight.eye(200).to_sparse() * n for n in range(4)]
    loader = rushlight.utils.data.DataLoader(samples, batch_size=2, num_workers=1)
    assert [(batch.shape, batch.sum()) for batch in loader] == [
        ((2, 200, 200), n) for n in (200, 1000)
    ]


@pytest.mark.parametrize("reduce", ["sum", "amax", "amin"])
def test_devices_without_kernels_get_the_same_products(reduce, monkeypatch):
    def results():
        scope = Scope(rushlight, requires_grad=True)
        result = sparse.mm(scope["r"], scope["w"].repeat(1, 4), reduce)
        grads = rushlight.autograd.grad(result.square().sum(), scope.made)
        return [each.detach().to_dense() for each in (result, *grads)]

    expected = [*map(to_torch, results())]
    monkeypatch.setattr(sparse_prims, "_MOST_PRODUCTS", 40)
    for name in ("sparse_product", "sampled_product", "extreme_places"):
        monkeypatch.delattr(sparse_kernels, name)
    with changed(warm_up=True):  # That forgets how each prim was planned.
        same(results(), expected)


def test_assert_close_compares_the_parts():
    scope, check = Scope(rushlight), rushlight.testing.assert_close
    check(scope["r"], scope["r"] * (1 + 1e-9))
    check(scope["r"], scope["x"], check_layout=False)
    for other, complaint in [("c", "'layout'"), ("r * 2", "Sparse values"), ("r2", "crow_indices")]:
        with pytest.raises(AssertionError, match=complaint):
            check(scope["r"], eval(other, {}, scope))
