import collections
import gc
import threading

import pytest
import torch

import rushlight
from rushlight import vmap
from rushlight._prims.boxes import unsuppressed
from rushlight._prims.calls import PRIMS
from rushlight._prims.routines import RoutinePrim
from support import both, changed, counting, same, to_torch

Pair = collections.namedtuple("Pair", "first second")


def thrice(function, *shapes):
    """Compare with PyTorch often enough, and on new data, that traces are made and replayed."""
    for _ in range(4):
        both(function, *[torch.randn(shape, dtype=torch.float64) for shape in shapes])


def _written_through_views(lib, x, y):
    def function(x, y):
        out = x.new_zeros(3, 4)
        out[0] = y
        out.t()[1:3].add_(x[:3])
        out[:, -1] *= x.sum()
        return out

    return lib.vmap(function, (1, None))(x, y)


def _written_in_place(lib, x, y):
    x = x.clone()
    lib.vmap(lambda row, y: row[1:].mul_(y[0]), (1, None))(x, y)
    return x


def _nested(lib, x, y):
    inner = lib.vmap(lambda a, b: lib.cat([(a * b)[None], b[None].exp()]).cumsum(0), (None, 0))
    return lib.vmap(lib.vmap(inner, (0, None), 1), (1, None), -1)(x, y)


def _containers(lib, x, y):
    def function(pair, table, *, scale):
        return {"z": [pair.first + table["b"]], "a": (pair.second * scale, table["a"])}

    in_dims = (Pair(0, None), {"b": 1, "a": None})
    found = lib.vmap(function, in_dims, {"z": 1, "a": (0, None)})(
        Pair(x, y), {"b": x.t(), "a": "text"}, scale=2
    )
    assert list(found) == ["z", "a"]
    assert found["a"][1] == "text"
    return found["z"][0], found["a"][0]


PROGRAMS = [
    _written_through_views,
    _written_in_place,
    _nested,
    _containers,
    lambda lib, x, y: lib.vmap(lambda x: x.max(0))(x).indices,
    lambda lib, x, y: lib.vmap(lambda x: y)(x),
    lambda lib, x, y: lib.vmap(lib.sin, out_dims=(1,))(x),
    lambda lib, x, y: lib.vmap(lib.outer, (0, None), -1, chunk_size=3)(x, y),
    lambda lib, x, y: lib.vmap(lambda x: x.exp() * y[0])(x[:0]),
    lambda lib, x, y: lib.vmap(lambda x: x[None] @ x[:, None])(x[:1]),
    lambda lib, x, y: lib.vmap(lambda x: x.flip(0)[1:] + 1)(x.flip(0, 1)),
    lambda lib, x, y: lib.vmap(lambda x, i: x[i] + y[i % 4])(x, x.argmax(1)),
    lambda lib, x, y: lib.vmap(lambda x: lib.zeros_like(x).add_(x), 1)(x),
    lambda lib, x, y: lib.vmap(lambda x: lib.stack([x * n for n in range(20)], 1))(x),
    lambda lib, x, y: lib.vmap(lambda x: lib.complex(x, -x).conj() * 1j)(x),
    lambda lib, x, y: lib.vmap(lambda z: z[1:] * z[0])(lib.complex(x, x * x).conj()),
    lambda lib, x, y: lib.vmap(lambda x: x.clone().unsqueeze_(0).t_())(x),
    lambda lib, x, y: lib.vmap(lambda x: x[:4][y > 0])(x),
    lambda lib, x, y: lib.vmap(lambda a, b: a.mul_(b))(*[x.clone()] * 2),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_pytorch(program, either_path):
    thrice(program, (4, 5), (4,))


def test_one_trace_serves_levels_that_relate_in_other_ways():
    x = rushlight.randn(3, 3)
    with changed(warm_up=False):
        for _ in range(2):
            same(vmap(lambda a: vmap(lambda b: a - b)(x[0]))(x[1]), to_torch(x[1, :, None] - x[0]))
            same(vmap(lambda a: vmap(lambda b: b - a)(x[0]))(x[1]), to_torch(x[0] - x[1, :, None]))
            same(vmap(rushlight.sub)(x[0], x[1]), to_torch(x[0] - x[1]))
            same(vmap(rushlight.sub)(x[:, 0], x[1]), to_torch(x[:, 0] - x[1]))


def test_a_result_that_views_an_input_shares_its_memory():
    x = rushlight.zeros(2, 3)
    vmap(lambda row: row[1])(x).fill_(7)
    assert x.tolist() == [[0, 7, 0]] * 2


def test_samples_may_run_backwards_in_memory():
    x = rushlight.arange(6.0).view(3, 2)[::-1]
    assert vmap(lambda row: row.as_strided((1,), (1,), 1) + row)(x).tolist() == [
        [9, 10],
        [5, 6],
        [1, 2],
    ]


def test_quantized_tensors_may_be_shared_or_mapped():
    weights, x = rushlight.randn(4, 64).quantize("q8_0"), rushlight.randn(3, 64)
    linear, wanted = rushlight.nn.functional.linear, to_torch(x @ weights.dequantize().T)
    same(vmap(linear, (0, None))(x, weights), wanted, rtol=1e-4, atol=1e-4)
    same(vmap(lambda row: x @ row, out_dims=1)(weights), wanted, rtol=1e-4, atol=1e-4)


def test_works_on_the_meta_device():
    assert vmap(rushlight.linalg.inv)(rushlight.empty(5, 2, 2, device="meta")).shape == (5, 2, 2)


def test_crosses_between_devices(gpu):
    def function(x, number):
        moved = x.t().cuda()
        moved[0].copy_(x[:, 0] * 2)
        return (moved @ moved.t() * number).cpu()

    x, numbers = rushlight.randn(3, 2, 4), rushlight.randn(3)
    same(vmap(function)(x, numbers), to_torch(rushlight.stack([*map(function, x, numbers)])))


def _model(x, image, matrix, index):
    functional = rushlight.nn.functional
    hidden = functional.layer_norm(x @ matrix, (4,)).softmax(-1).sort().values
    seen = functional.conv2d(image, matrix.view(1, 1, 4, 4)).sum()
    return hidden.cumsum(0).index_add(0, index, x[:2]) * seen + rushlight.rand(4)


def test_as_many_kernels_run_whatever_the_batch_size():
    def kernels(size):
        args = [rushlight.randn(size, *shape) for shape in [(3, 4), (1, 6, 6), (4, 4)]]
        args.append(rushlight.randint(3, (size, 2)))
        rushlight.evaluate(*args)
        with counting() as grown:
            vmap(_model, randomness="different")(*args).tolist()
        return grown["kernels_run"]

    with changed(small=0):
        assert 0 < kernels(2) == kernels(16) == kernels(300)


def test_every_routine_can_be_batched_unless_its_shape_depends_on_data():
    routines = [each for each in PRIMS.values() if isinstance(each, RoutinePrim)]
    lacking = [each for each in routines if not (each.batching_rule or each.composite)]
    inside_such_ops = {"lexsort", unsuppressed.name}  # Of `unique` and `nms`.
    assert {each.name for each in lacking if each.is_replayable} == {"draw", *inside_such_ops}


RANDOM = {
    "rand": lambda x: rushlight.rand(64),
    "randn_like": lambda x: rushlight.randn_like(x),
    "dropout": lambda x: rushlight.nn.functional.dropout(x),
    "randperm": lambda x: rushlight.randperm(64),
    "multinomial": lambda x: x.multinomial(8),
    "poisson": lambda x: rushlight.poisson(x * 9),
    "normal_": lambda x: x.clone().normal_(),
}


@pytest.mark.parametrize("chunk_size", [None, 2])
@pytest.mark.parametrize("name", RANDOM)
def test_randomness(name, chunk_size, either_path):
    def distinct(randomness):
        rows = vmap(RANDOM[name], randomness=randomness, chunk_size=chunk_size)(x)
        return {tuple(row) for row in rows.tolist()}

    x = rushlight.ones(5, 64)
    for _ in range(2):
        assert len(distinct("same") | distinct("same")) == 2
        assert len(distinct("different") | distinct("different")) == 10
        with pytest.raises(RuntimeError, match="randomness error mode"):
            distinct("error")


def test_each_level_has_its_own_randomness():
    def drawn(outer, inner):
        function = vmap(lambda x: rushlight.rand(()), randomness=inner)
        return vmap(function, randomness=outer)(rushlight.ones(3, 3))

    rows, columns = drawn("different", "same"), drawn("same", "different")
    assert rows.equal(rows[:, :1].expand(3, 3)) and rows.unique().numel() == 3
    assert columns.equal(columns[:1].expand(3, 3)) and columns.unique().numel() == 3
    assert drawn("different", "different").unique().numel() == 9


def _escape(lib, x):
    kept = []
    lib.vmap(lambda x: kept.append(x) or x)(x)
    return kept[0] + 1


REFUSED = [
    (lambda lib, x: lib.vmap(lambda x: x * x[0].item())(x), r"\.item\(\) on a Tensor"),
    (lambda lib, x: lib.vmap(lambda x: x if x[0] > 0 else -x)(x), "data-dependent control flow"),
    (lambda lib, x: lib.vmap(lambda x: x[x > 0])(x), "dynamic shape"),
    (lambda lib, x: lib.vmap(lib.nonzero)(x), "dynamic shape"),
    (lambda lib, x: lib.vmap(lambda x: lib.zeros(3).copy_(x))(x), "inplace arithmetic"),
    (lambda lib, x: lib.vmap(lambda x: x.numpy())(x), "Cannot access data pointer"),
    (lambda lib, x: lib.vmap(lambda x: x.data_ptr())(x), "Cannot access data pointer"),
    (lambda lib, x: lib.vmap(lambda x: x.sum().backward())(x.requires_grad_()), "backward"),
    (lambda lib, x: lib.vmap(lambda x: x.add_(x))(x[0].expand(2, 3)), "memory location"),
    (lambda lib, x: lib.vmap(lambda x: x[x.long() + 5])(x), "out of bounds"),
    (lambda lib, x: lib.vmap(lambda x: x.outer(x).inverse())(x), "singular"),
    (lambda lib, x: lib.vmap(lib.add)(x, x.t()), "same size in the mapped dimension"),
    (lambda lib, x: lib.vmap(lib.sin, 2)(x), "dimensionality 2"),
    (lambda lib, x: lib.vmap(lib.sin, [0])(x), "expected `in_dims` to be int"),
    (lambda lib, x: lib.vmap(lib.sin, (0, 0))(x), "in_dims is not compatible"),
    (lambda lib, x: lib.vmap(lib.sin, ("0",))(x), "integer dimension or None"),
    (lambda lib, x: lib.vmap(lib.sin, (None,))(x), "at least one Tensor"),
    (lambda lib, x: lib.vmap(lib.sin)(), "got no inputs"),
    (lambda lib, x: lib.vmap(lib.add)(x, 1), "non-Tensor"),
    (lambda lib, x: lib.vmap(lambda x: 1)(x), "must only return Tensors"),
    (lambda lib, x: lib.vmap(lambda x: (x,), out_dims=(0, 0))(x), "out_dims is not compatible"),
    (lambda lib, x: lib.vmap(lib.sin, out_dims=None)(x), "when out_dim is None"),
    (lambda lib, x: lib.vmap(lib.sin, out_dims=2)(x), "out of range"),
    (lambda lib, x: lib.vmap(lib.sin, randomness="any"), "allowed values for randomness"),
    (lambda lib, x: lib.vmap(lib.sin, chunk_size=0), "chunk_size"),
    (_escape, "escaped"),
]


@pytest.mark.parametrize(("program", "message"), REFUSED)
def test_refuses_as_pytorch_does(program, message, either_path):
    with pytest.raises(Exception, match=message) as theirs:
        program(torch, torch.ones(2, 3))
    kind = RuntimeError if issubclass(theirs.type, RuntimeError) else theirs.type
    for _ in range(2):
        with pytest.raises(kind, match=message):
            program(rushlight, rushlight.ones(2, 3))
    assert rushlight.rand(1).item() < 1  # No level has been left open.


def test_a_check_names_the_sample_that_fails():
    weights = rushlight.tensor([[1.0, 2.0], [3.0, -4.0]])
    with pytest.raises(RuntimeError, match=r"one is -4\.0"):
        vmap(lambda row: row.multinomial(1), randomness="same")(weights)


def test_a_batched_tensor_prints_all_its_samples():
    seen = []
    vmap(lambda x: seen.append(f"{x}") or x)(rushlight.arange(2))
    assert seen == ["BatchedTensor(levels=1, value=\n    tensor([0, 1])\n)"]


def test_another_thread_is_outside_the_level():
    def function(x):
        thread = threading.Thread(target=lambda: drawn.append(rushlight.rand(2).tolist()))
        thread.start()
        thread.join()
        return x

    drawn = []
    vmap(function)(rushlight.ones(2))
    assert len(drawn) == 1


def test_transforms_leave_nothing_for_the_collector():
    func, x = rushlight.func, rushlight.randn(3, 4, requires_grad=True)

    def work():
        vmap(func.hessian(lambda x: x.tanh().cumsum(0).exp().sum()))(x).sum().backward()

    def count():
        return sum(type(each) is rushlight.Tensor for each in gc.get_objects())

    work()
    gc.disable()
    try:
        before = count()
        for _ in range(5):
            work()
        assert count() == before
    finally:
        gc.enable()
