"""The rarer functions that OpInfo has no samples for."""

import pickle

import numpy as np
import pytest
import torch

import rushlight
from support import both, convert, from_torch, same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def agree(code, *tensors, **closeness):
    """Compare an expression's results, and their gradients for each float among `a`, `b`, ..."""

    def run(t, *given):
        given = [each.clone().requires_grad_(each.is_floating_point()) for each in given]
        results = eval(code, {"t": t, **dict(zip("abcdefg", given, strict=False))})
        results = results if isinstance(results, tuple) else (results,)
        if followed := [each for each in results if each.requires_grad]:
            sum([(each * each.detach().sin()).sum() for each in followed]).backward()
        return [each.detach() for each in results], [each.grad for each in given]

    both(run, *tensors, **closeness)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


@pytest.mark.parametrize(
    "code",
    [
        "t.batch_norm(a, b, b * 2, None, None, True, 0.1, 1e-3, False)",
        "t.instance_norm(a, b, b * 2, None, None, True, 0.1, 1e-3, False)",
        "t.group_norm(a, 2, b), t.layer_norm(a, [4], b, None, 0.1, False), t.rms_norm(a, [4], b)",
        "t.convolution(a, a, None, [2], [1], [1], False, [0], 1)",
        "t.convolution(a, a.transpose(0, 1), None, [2], [1], [2], True, [1], 1)",
        "t.embedding(a[0], t.tensor([1, 3, 1]), 3), t.embedding(a[1], t.tensor([3]))",
        "t.dropout(a, 0.5, False), t.feature_dropout(a, 1.0, True), t.alpha_dropout(a, 0.0, True)",
        "t.native_dropout(a, 0.5, False) + t.native_dropout(a, 1.0, None)",
        "t.max_pool1d_with_indices(a, 2) + t.adaptive_max_pool1d(a, 3)",
        "t.avg_pool1d(a, 2), t.max_pool2d(a, 2), t.selu(a), t.celu(a, 2), t.threshold(a, 0, 3)",
        "a.hardshrink(0.3), a.prelu(b), t.rrelu(a)",
        "t.kl_div(a, a.exp(), 2), t.kl_div(a, a.exp())",
        "t.binary_cross_entropy_with_logits(a, a.sigmoid(), None, c + 1.0, 0)",
        "t.poisson_nll_loss(a, a.abs(), True, False, 1e-8, 1), t.triplet_margin_loss(*a, -a[0])",
        "t.margin_ranking_loss(*a, a[0].sign().detach(), 0.5, 0)",
        "t.cosine_embedding_loss(*a, b.sign().detach()), t.hinge_embedding_loss(b, b.sign(), 2, 2)",
        "t.ctc_loss(a.transpose(0, 1).log_softmax(2), t.tensor([[1], [2]]), [4, 3], [1, 1], 0, 2)",
        "t.affine_grid_generator(a[:, :2, :3], [2, 1, 2, 3], True)",
        "t.norm_except_dim(a, 3, 1), t._weight_norm(a, b[:, None], 1)",
        "t.nuclear_norm(a[0]), t.nuclear_norm(a, [1, 2], True), t.frobenius_norm(a, [0, 1])",
        "t.chain_matmul(*a, a[0]), t.addmv_(b * 2, a[0], b)",
        "(t.slice_copy(a, 1, 1, None, 2), t.select_copy(a, 2, 1), *t.split_copy(a, 3, 1))",
        "t.fake_quantize_per_tensor_affine(a.float(), 0.1, 2, -8, 7)",
        "t.fake_quantize_per_channel_affine(a.float(), b.detach().float().abs(), c, 1, -1, 3)",
        "t.fake_quantize_per_channel_affine(a.float(), t.ones(4) / 3, c / 3, 2, -1, 3)",
        "t.lstm_cell(a[0], a.unbind(), a[0].repeat(4, 1), a[1].repeat(4, 1), b.repeat(4))",
        "t._VF.gru_cell(*a, a[0].repeat(3, 1), a[1].repeat(3, 1)), t.rnn_tanh_cell(*a, *a, b, b)",
        "t.rnn_relu(a, a[:, :2], [*a, b, b] * 2, True, 1, 0.0, False, True, True)",
        "t.lstm(a, [a, a], [a[0].repeat(4, 1)] * 4, False, 2, 0.5, False, False, False)",
        "t.rnn_tanh(a[0], t.tensor([2, 1, 1]), a[:1, :2], [*a], False, 1, 0.0, True, False)",
    ],
)
def test_against_pytorch(code):
    agree(code, normal(2, 4, 4), normal(4), torch.arange(4).int())


def test_questions_about_a_tensor():
    for x in torch.empty(2, 3, 4, 5), torch.empty(2, 1, 4, 1), torch.empty(3, 1, 2).expand(3, 4, 2):
        for y in x, x.transpose(0, 2), x.movedim(-1, 1), x[:, ::2].mT:
            assert from_torch(y).dim_order() == y.dim_order(), (y.shape, y.stride())
    with pytest.raises(RuntimeError, match="more than one order"):
        rushlight.empty(1, 3).dim_order(ambiguity_check=True)
    with pytest.raises(NotImplementedError, match="grad_dtype"):
        rushlight.empty(1).grad_dtype = rushlight.float64


def test_from_file(tmp_path):
    np.arange(5, dtype=np.int32).tofile(path := str(tmp_path / "numbers"))
    both(lambda t: t.from_file(path, size=4, dtype=t.int32))


def test_the_gradient_of_as_strided_scatter():
    """PyTorch's is wrong for the input, so differences stand in for it."""
    x, source = (from_torch(normal(size)).requires_grad_() for size in (7, 2))
    scatter = rushlight.as_strided_scatter
    assert rushlight.autograd.gradcheck(
        lambda x, s: scatter(x[1::2], s, [2], [1], 2), (x, source), check_forward_ad=True
    )


@pytest.mark.parametrize("offset", [0, 1])
def test_as_strided_copy_reads_the_memory_of_an_expanded_tensor_that_needs_a_gradient(offset):
    agree(f"t.as_strided_copy(a[:1].expand(3, 3), (2, 2), (1, 2), {offset})", normal(3, 3))


def test_as_strided_scatter_writes_once_into_an_expanded_tensor():
    def scatter(t, x, source):
        return t.as_strided_scatter(x[1:2].expand(3, 3), source, (2, 2), (1, 2), 1)

    both(scatter, *(given := (normal(3, 3), normal(2, 2))))
    leaves = [from_torch(each).requires_grad_() for each in given]
    same(scatter(rushlight, *leaves).detach(), scatter(torch, *given))
    assert rushlight.autograd.gradcheck(lambda *given: scatter(rushlight, *given), leaves)


def test_hashes_of_large_tensors():
    both(lambda t, x: (x.hash_tensor(), x.hash_tensor(0), x.hash_tensor(1)), normal(700, 301))


@pytest.mark.parametrize("pivots", [[0, 2, 3], [1, 2, 4], [1, 2, -3], [-2, 2, -3]])
def test_ldl_solve_refuses_pivots_that_lead_outside(pivots):
    with pytest.raises(RuntimeError, match="negative ones in pairs"):
        rushlight.linalg.ldl_solve(rushlight.eye(3), rushlight.tensor(pivots), rushlight.eye(3))


def positive_definite(*shape):
    factor = normal(*shape, shape[-1])
    return factor @ factor.mT + torch.eye(shape[-1])


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(("dtype", "allowed"), [(torch.float64, 1e-9), (torch.float32, 1e-2)])
def test_lobpcg(largest, dtype, allowed):
    a, b = positive_definite(2, 30), positive_definite(2, 30) / 30 + torch.eye(30)
    root = torch.linalg.inv(torch.linalg.cholesky(b))
    exact = torch.linalg.eigvalsh(root @ a @ root.mT)
    A, B, iK = convert([each.to(dtype) for each in (a, b, torch.linalg.inv(a))], {})
    values, vectors = rushlight.lobpcg(A, 2, B, n=3, largest=largest, iK=None if largest else iK)
    same(values.double(), (exact.flip(1) if largest else exact)[:, :2], rtol=allowed, atol=0)
    same((vectors.mT @ B @ vectors), torch.eye(2, dtype=dtype).expand(2, 2, 2), atol=allowed)
    assert (A @ vectors - B @ vectors * values[:, None]).norm() < A.norm() * allowed**0.5 / 10


@pytest.mark.parametrize("largest", [True, False])
def test_the_gradient_of_lobpcg(largest):
    def gradient(t, a):
        a.requires_grad_()
        if t is rushlight:
            values, vectors = t.lobpcg(a, 2, largest=largest, tol=1e-13)
        else:
            values, vectors = (x[..., [-1, -2] if largest else [0, 1]] for x in t.linalg.eigh(a))
        (values[0] + values[1] * 2 + (vectors**2 * t.arange(24).view(12, 2)).sum()).backward()
        return a.grad

    both(gradient, positive_definite(12))


def test_lobpcg_takes_a_sparse_matrix():
    matrix = rushlight.arange(20.0, dtype=rushlight.float64).diag().to_sparse()
    same(rushlight.lobpcg(matrix, 2)[0], torch.tensor([19.0, 18.0], dtype=torch.float64))


def test_a_tracker_stops_lobpcg():
    def tracker(search):
        steps.append(search.ivars["istep"])
        search.bvars["force_stop"] = len(steps) == 3

    steps = []
    rushlight.lobpcg(from_torch(positive_definite(30)), tracker=tracker)
    assert steps == [1, 2, 3]
    with pytest.raises(ValueError, match="a third of 5 rows"):
        rushlight.lobpcg(rushlight.eye(5), 2)


def test_sobol_points_are_pytorchs():
    def points(t):
        engine, widest = t.quasirandom.SobolEngine(7), t.quasirandom.SobolEngine(21201)
        drawn = [engine.draw(), engine.draw(3), engine.draw_base2(2), engine.draw(5000)]
        drawn += [engine.fast_forward(1 << 20).draw(3, dtype=t.float64), engine.quasi.clone()]
        return *drawn, engine.reset().draw(2, t.empty(0)), widest.sobolstate, repr(engine)

    both(points, exact=True)


def test_scrambled_sobol_points_stay_even():
    engine = rushlight.quasirandom.SobolEngine(2, scramble=True, seed=1)
    twin, points = pickle.loads(pickle.dumps(engine)), engine.draw(256, dtype=rushlight.float64)
    for rows in (1, 4, 16, 256):  # Each box of this shape holds just one point.
        boxes = (points[:, 0] * rows).long() * 256 + (points[:, 1] * (256 // rows)).long()
        assert len(boxes.unique()) == 256
    assert twin.draw(256, dtype=rushlight.float64).equal(points)
    first = [rushlight.quasirandom.SobolEngine(2, True, seed).draw(4) for seed in (1, 2)]
    assert first[0].equal(points[:4].float()) and (first[0] != first[1]).all()
    with pytest.raises(ValueError, match="power of two"):
        engine.draw_base2(1)
