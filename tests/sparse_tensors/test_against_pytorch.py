"""Sparse ops, their gradients and their text, beside PyTorch's."""

import pytest
import torch

import rushlight
from sparse_tensors.samples import Scope, lines, same_sparse
from support import same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# PyTorch has a gradient for each of these.
DIFFERENTIABLE = """
s.to_dense(); u.to_dense(); r.to_dense(); h.to_dense(); s.to_dense(masked_grad=False); x.to_sparse()
cube.to_sparse(1); x.to_sparse_csr(); x.to_sparse_csc(); s.to_sparse_csr(); r.to_sparse()
u.coalesce(); s.values(); r.values(); c.values(); u.coalesce().values(); rb.values()
y.sparse_mask(s.detach()); y.sparse_mask(u.detach()); s.clone(); u.float(); s.t(); h.transpose(0, 1)
lib.sparse_coo_tensor(where, vals); lib.sparse_coo_tensor(where, vals).coalesce().values() ** 2; -u
u * 2; u / 3; s + s2; s - u; u + u; s.add(s2, alpha=3); y + s; y - u; y + r; s * s2
u.coalesce() * s; s * y; y * u; r * r2; r * 2; s.sum(); r.sum(); sparse.sum(u); sparse.sum(u, 0)
sparse.sum(s3, (0, 2)); sparse.sum(h, 2); sparse.sum(h, (0, 1)); sparse.sum(h, (1, 2))
sparse.softmax(s, 0); sparse.softmax(u, 1); sparse.softmax(h, 1); sparse.softmax(h, 2)
sparse.log_softmax(s3, 1); sparse.log_softmax(h, 2); s @ w; u @ w; r @ w; c @ w; e @ w; y.T @ s
y.T @ r; s @ w[:, 0]; s.mv(w[:, 0]); s.t() @ y; x.to_sparse() @ w; (s * 2) @ w; (s + s2) @ w
lib.sparse_coo_tensor(where, vals, (4, 5)) @ w; lib.sparse_coo_tensor(where, vals, (4, 5)).t() @ y
F.linear(s, w.T); lib.spmm(s, w)
lib.sparse_coo_tensor(where, vals, (4, 5)).coalesce().to_sparse_csr() @ w
lib.addmm(w[0], s, w, beta=2, alpha=3); lib.addmm(w[:4], r, w); sparse.addmm(w[:4], u, w, alpha=2)
sparse.mm(s, w); sparse.mm(u, w); sparse.mm(r, w); sparse.mm(y.T, s); sparse.mm(s, s2.t())
sparse.mm(r, w, "sum"); sparse.mm(r, w, "mean"); sparse.mm(r, w, "amax"); sparse.mm(r, w, "amin")
sparse.sampled_addmm(r, y[:, :3], w.T, beta=2, alpha=3); lib.bmm(s3.detach(), cube.mT)
lib.segment_reduce(w, "max", offsets=lib.tensor([1, 3, 4]), initial=0.0)
lib.segment_reduce(y, "mean", lengths=lib.tensor([1, 3]))
lib.segment_reduce(y, "prod", lengths=lib.tensor([0, 4]))
sparse.mm(s.to(lib.cdouble) * (1 + 2j), w * (2 - 1j)).abs()
"""
OTHERS = """
c.to_dense(); rb.to_dense(); e.to_dense(); u.to_sparse_csc(); r.to_sparse_csc(); c.to_sparse_csr()
c.to_sparse(); rb.to_sparse(); rb.to_sparse_csc(); cube.to_sparse_csr(1); x[0, 0].to_sparse()
x.to_dense(); x.to_sparse(layout=lib.sparse_csc); y.sparse_mask(r); cube.sparse_mask(h)
s2.sparse_mask(u); u._indices(); u._values(); u._nnz(); rb._nnz(); h.sparse_dim(); h.dense_dim()
rb.sparse_dim(); x.sparse_dim(); x.dense_dim(); u.is_coalesced(); s.t().is_coalesced()
(s + s2).is_coalesced(); r.is_sparse; c.is_sparse_csr; s.numel(); s.is_floating_point()
s.is_quantized; s.cpu().type(); s.type("torch.sparse.FloatTensor"); s.type(sparse.IntTensor)
s.stride(); s.is_contiguous(); isinstance(s.float(), sparse.FloatTensor)
type(s).__name__; s.element_size(); lib.sparse_coo_tensor((2, 3))
lib.sparse_coo_tensor([[0, 2]], [[1, 2], [3, 4]]); sparse.LongTensor(2)
lib.sparse_csc_tensor([0, 1, 2], [2, 0], [1.0, 2.0]); lib.zeros(2, 3, layout=lib.sparse_coo)
lib.sparse_csr_tensor(r.crow_indices().int(), r.col_indices().int(), r.values()).to_sparse_csc()
lib.zeros_like(h); lib.zeros_like(c); lib.empty_like(s); s.new_zeros(3)
lib.randn_like(r).col_indices(); lib.zeros_like(s, layout=lib.strided)
lib.as_tensor(s, dtype=lib.float32); u.long(); r.half(); s.bool(); s.to(x.float()); x.float().to(s)
r.t(); c.t(); rb.mT; s.T; s3.permute(2, 0, 1); s.t_(); u.unsqueeze(1); h.unsqueeze(3); u[3]; u[3, 4]
s[:, 1]; h[1, 2]; h.select(2, 1); r[1]; rb[1]; s[None]; [*u][0]
u.index_select(1, lib.tensor([4, 0, 4, -4])); h.index_select(2, lib.tensor([1, 1])); lib.cat([s, u])
lib.cat([s, u], 1); lib.cat([h, h], 2); lib.stack([s, u], 1); lib.vstack([s, e]); lib.hstack([s, u])
u.abs(); u.sin(); r.tanh(); c.expm1(); u.relu(); u.abs().sqrt(); u.isnan(); u.sign(); u**2
u.square(); (u * 9).div(2, rounding_mode="floor"); r + r2; c + c; r + y; r * y; s[0] * y; h * cube
s * y[0]; u.mul_(2); s.add_(u); r.add_(r2); y.add_(u, alpha=2); y.sub_(s); u.zero_(); r.zero_()
s.copy_(u); r.sin_(); r.fill_(2); u.div_(2); u.neg_(); s.mul_(s2); lib.add(s, u, out=e)
lib.mm(s, w, out=x); s.sum(0); s3.sum((0, 1)); s.sum(1, True); h.sum((0, 1), True); r.sum(0, True)
r.sum(1, True); (s * 9).int().sum(); u.norm(); u.norm(1); s.any(); e.any(); (r @ r2.t()).to_dense()
s @ u.t(); lib.addmv(y[:, 0], r, w[:, 0]); lib.smm(u, w); lib.hspmm(u, w)
lib.sspaddmm(lib.smm(s2, w), s, w, beta=2); (s * 9).long() @ (w * 9).long()
sparse.sampled_addmm(r, cube[..., :3], cube[:, :3])
sparse.spdiags(y[:3], lib.tensor([0, -2, 1]), (4, 6))
lib.segment_reduce(y, "sum", lengths=lib.tensor([[2, 0, 3]] * 4), axis=1, initial=1)
sparse.spdiags(y[:2], lib.tensor([3, -1]), (6, 5), lib.sparse_csr); u.sparse_resize_((6, 6), 2, 0)
lib._convert_indices_from_coo_to_csr(s.indices()[0], 4); s.sparse_resize_and_clear_((2, 2), 1, 1)
lib._convert_indices_from_csr_to_coo(r.crow_indices(), r.col_indices(), transpose=True)
"""
PRINTED = """
lib.zeros(2, 3, layout=lib.sparse_coo, requires_grad=True); s.new_zeros(2, dtype=lib.int8)
s; u; r; c; h; e; rb; s.float(); r.long(); s.bool(); lib.zeros_like(r); s.requires_grad_()
lib.nn.Parameter(u); x[0, 0].to_sparse(); lib.eye(2000).to_sparse(); s.layout; f"{u}"
"""


@pytest.mark.parametrize("statement", lines(DIFFERENTIABLE) + lines(OTHERS))
def test_results(statement):
    same_sparse(*[eval(statement, {}, Scope(lib)) for lib in (rushlight, torch)])


def gradients(lib, statement):
    result = eval(statement, {}, scope := Scope(lib, requires_grad=True)).to_dense()
    weights = lib.arange(result.numel()).view(result.shape) % 7 - 2.5
    return lib.autograd.grad((result * weights).sum(), scope.made, allow_unused=True), scope.made


@pytest.mark.parametrize("statement", lines(DIFFERENTIABLE))
def test_gradients(statement):
    (ours, _), (theirs, leaves) = (gradients(lib, statement) for lib in (rushlight, torch))
    for own, other, leaf in zip(ours, theirs, leaves, strict=True):
        same(None if own is None else own.to_dense(), None if other is None else other.to_dense())
        # A dense leaf's gradient is dense here, as is any that has every element.
        if (
            other is not None
            and leaf.layout is not torch.strided
            and "masked_grad" not in statement
        ):
            assert str(own.layout) == str(other.layout)


@pytest.mark.parametrize("statement", lines(PRINTED))
def test_text(statement):
    assert repr(eval(statement, {}, Scope(rushlight))) == repr(eval(statement, {}, Scope(torch)))


@pytest.mark.parametrize("lib", [rushlight, torch])
def test_sums_refuse_the_types_that_dense_ones_do(lib):
    flags, counts = (lib.eye(2, dtype=dtype).to_sparse() for dtype in (lib.bool, lib.int64))
    with pytest.raises(RuntimeError, match="bool"):
        flags - flags
    with pytest.raises(RuntimeError, match="alpha"):
        counts.add(counts, alpha=0.5)
