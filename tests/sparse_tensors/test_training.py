"""Sparse gradients, and the optimisers that take them."""

import pytest
import torch

import rushlight
from sparse_tensors.samples import WIDE, Scope, same_sparse
from support import allocating, same, to_torch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BATCHES = [[0, 3], [3, 1]], [[4, 4], [0, 1]], [[3, 0], [0, 0]]


def table_in(lib, kind="Embedding", **options):
    return getattr(lib.nn, kind).from_pretrained(lib.tensor(WIDE), False, sparse=True, **options)


@pytest.mark.parametrize("kind", ["Embedding", "EmbeddingBag"])
@pytest.mark.parametrize("options", [{}, {"padding_idx": 0}, {"max_norm": 1.0}])
def test_an_embedding_has_a_sparse_gradient(kind, options):
    tables = [table_in(lib, kind, **options) for lib in (rushlight, torch)]
    for lib, table in zip((rushlight, torch), tables, strict=True):
        for batch in BATCHES:
            table(lib.tensor(batch)).square().sum().backward()
    same_sparse(*[table.weight.grad for table in tables])


@pytest.mark.parametrize("is_dense_first", [False, True])
def test_a_dense_gradient_fills_a_sparse_one_in(is_dense_first):
    def gradient(lib):
        table, batch = table_in(lib), lib.tensor(BATCHES[0])
        losses = [table(batch).sum(), table.weight.sum()][:: -1 if is_dense_first else 1]
        for loss in [
            *losses,
            lib.nn.functional.embedding(batch, table.weight * 2, sparse=True).sum(),
        ]:
            loss.backward()
        return table.weight.grad

    same(gradient(rushlight), gradient(torch))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SparseAdam", {"eps": 0.01}),
        ("SparseAdam", {"maximize": True}),
        ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5}),
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "dampening": 0.2, "maximize": True}),
        ("SGD", {"momentum": 0.9, "nesterov": True}),
    ],
)
def test_optimisers(name, options):
    def trained(lib):
        table = table_in(lib)
        optimizer = getattr(lib.optim, name)(table.parameters(), lr=0.1, **options)
        for number, batch in enumerate(BATCHES * 2):
            optimizer.zero_grad(set_to_none=number % 2 == 0)
            table(lib.tensor(batch)).square().sum().backward()
            optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
        return table.weight.detach()

    same(trained(rushlight), trained(torch))


def test_a_sparse_parameter_learns():
    def trained(lib):
        scope = Scope(lib)
        optimizer = lib.optim.SGD([weight := lib.nn.Parameter(scope["s"])], 0.1, momentum=0.5)
        for _ in range(3):
            optimizer.zero_grad()
            lib.sparse.mm(weight, scope["w"]).square().sum().backward()
            optimizer.step()
        return weight

    same_sparse(trained(rushlight), trained(torch))


def test_other_optimisers_refuse():
    table = table_in(rushlight)
    table(rushlight.tensor([1])).sum().backward()
    with pytest.raises(RuntimeError, match="Adam does not support sparse gradients"):
        rushlight.optim.Adam(table.parameters()).step()


def test_clipping_and_scaling_match_the_dense_forms():
    def clipped(is_sparse):
        table, scaler = table_in(rushlight), rushlight.amp.GradScaler("cpu")
        table.sparse = is_sparse
        scaler.scale(table(rushlight.tensor(BATCHES)).square().sum()).backward()
        scaler.unscale_(rushlight.optim.SGD(table.parameters()))
        norm = rushlight.nn.utils.clip_grad_norm_(table.parameters(), 1.0)
        rushlight.nn.utils.clip_grad_value_(table.parameters(), 0.2)
        assert table.weight.grad.is_sparse is is_sparse
        return norm, table.weight.grad.to_dense()

    same(clipped(True), [*map(to_torch, clipped(False))])


@pytest.mark.parametrize("name", ["SparseAdam", "Adagrad", "SGD"])
def test_a_step_never_copies_the_table(name):
    table = rushlight.nn.Embedding(100_000, 8, sparse=True)
    optimizer = getattr(rushlight.optim, name)(table.parameters())
    for _ in range(2):  # The first makes the state.
        with allocating() as sizes:
            optimizer.zero_grad()
            table(rushlight.tensor(BATCHES)).square().sum().backward()
            optimizer.step()
            rushlight.evaluate(table.weight)
    assert sum(sizes) < table.weight.nbytes // 10
