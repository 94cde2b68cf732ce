"""What fuses, what that costs in kernels and bytes, and that the results are the same."""

import numpy as np
import pytest
import torch

import rushlight
from engine import chains
from engine.chains import ELEMENTWISE, REDUCING, matrix
from rushlight._core.spec import spec_of
from rushlight._lazy.hazards import may_meet
from support import both, changed, counting, from_torch, same, to_torch


def ready(rows=301, columns=517, seed=0):
    return from_torch(matrix(rows, columns, seed))


def cost_of(function, *inputs):
    with counting() as grown:
        results = function(*inputs)
        rushlight.evaluate(*(results if isinstance(results, tuple) else [results]))
    return grown


@pytest.mark.parametrize("shape", [(301, 517), (33, 4099), (2050, 31)])
@pytest.mark.parametrize("chain", ELEMENTWISE + REDUCING)
def test_agrees_with_pytorch(chain, shape):
    both(chain, matrix(*shape))


@pytest.mark.parametrize("chain", ELEMENTWISE)
def test_elementwise_bits_do_not_depend_on_fusion(chain):
    fused = to_torch(chain(rushlight, ready()))
    with changed(fuse=False):
        same(chain(rushlight, ready()), fused, exact=True)


@pytest.mark.parametrize("chain", [chains.gelu, chains.casts])
def test_elementwise_bits_do_not_depend_on_size(chain):
    x = ready()
    large = to_torch(chain(rushlight, x))
    for count in (1, 3, 7, 9, 33):
        same(chain(rushlight, x[5, :count]), large[5, :count], exact=True)


@pytest.mark.parametrize("chain", ELEMENTWISE + REDUCING)
def test_bits_do_not_depend_on_threads(chain):
    x = ready(700, 1031)
    with changed(threads=1):
        alone = to_torch(chain(rushlight, x))
    for threads in (2, 7):
        with changed(threads=threads):
            same(chain(rushlight, x), alone, exact=True)


@pytest.mark.parametrize("chain", [chains.gelu, chains.casts, chains.stencil, *REDUCING])
def test_is_one_kernel_with_one_buffer(chain):
    x = ready(1200, 517)
    grown = cost_of(chain, rushlight, x)
    assert grown["kernels_run"] == 1
    assert grown["bytes_allocated"] <= chain(rushlight, x).nbytes + x.nbytes // 8


def test_named_intermediates_take_no_memory():
    x = ready(1200, 517)
    with counting() as grown:
        shifted = x - x.amax(1, keepdim=True)
        e = shifted.exp()
        result = e / e.sum(1, keepdim=True)
        rushlight.evaluate(result)
    assert grown["kernels_run"] == 1
    assert grown["bytes_allocated"] < 1.05 * x.nbytes
    same(e, (to_torch(x) - to_torch(x).amax(1, keepdim=True)).exp())


def test_a_named_broadcast_is_never_stored():
    points, centres = ready(5000, 16), ready(64, 16, seed=1)
    apart = points[:, None] - centres[None]
    distances = (apart * apart).sum(2)
    assert cost_of(distances.argmin, 1)["bytes_allocated"] < points.nbytes


def test_an_in_place_step_reuses_its_buffers():
    parameter, gradient, mean, square = (ready(seed=seed) for seed in range(4))

    def step():
        mean.mul_(0.9).add_(gradient, alpha=0.1)
        square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        return parameter.addcdiv_(mean, square.abs().sqrt().add_(1e-8), value=-0.01)

    grown = cost_of(step)
    assert (grown["kernels_run"], grown["bytes_allocated"]) == (1, 0)
    assert rushlight.explain(mean) == rushlight.explain(square) == "nothing is pending"


@pytest.mark.parametrize(
    "statement", ["x[1:] = y[1:] * 2 + 1", "x[1:] += y[:-1].exp()", "x[:90] = x[90:180] * 2"]
)
def test_a_partial_write_is_one_loop(statement):
    scope = {"x": ready(), "y": ready(seed=1)}
    with counting() as grown:
        exec(statement, scope)
    assert (grown["kernels_run"], grown["bytes_allocated"]) == (1, 0)


def test_results_that_share_work_share_a_kernel():
    def pair(x):
        shared = x.exp().log1p()
        return shared + 1, shared * 2

    first, second = pair(ready())
    assert cost_of(lambda: first)["kernels_run"] == 1
    assert cost_of(lambda: second)["kernels_run"] == 0


def test_a_costly_result_is_not_computed_again_and_again():
    y = chains.gelu(rushlight, ready())
    for _ in range(2):
        y.sum().item()
    assert rushlight.explain(y) == "nothing is pending"


def test_a_costly_broadcast_operand_is_stored():
    x = ready()
    text = rushlight.explain(x - x.mean(0))
    assert "kernel 2 of 2" in text
    assert "each element is read many times" in text


def test_fusion_passes_through_reshapes_of_broadcasts():
    x = ready(64, 32 * 96)

    def group_norm(lib, x):
        groups = (x.view(64, 32, 96) * x[0, :96]).view(64, 8, -1)
        return (groups - groups.mean(2, keepdim=True)).view(64, -1) + 1

    assert cost_of(group_norm, rushlight, x)["kernels_run"] == 1
    both(group_norm, to_torch(x))


def test_repeated_squaring_stays_linear():
    x = ready()
    for _ in range(70):
        x = (x + x) * 0.5
    assert cost_of(lambda: x)["kernels_run"] == 1
    same(x, matrix(301, 517), exact=True)


@pytest.mark.parametrize("chain", [chains.gelu, chains.stencil, *REDUCING])
def test_a_new_size_compiles_nothing(chain):
    cost_of(chain, rushlight, ready(301, 517))
    for shape in [(1000, 64), (517, 1033), (4001, 40)]:
        assert cost_of(chain, rushlight, ready(*shape))["kernels_compiled"] == 0


def test_a_new_scalar_or_offset_compiles_nothing():
    x = ready(40, 5000)
    cost_of(lambda: (x[0] * 2.5 + 7).clamp(-1, 1) ** 1.7)
    for row in range(1, 9):
        grown = cost_of(lambda n: (x[n] * (n - 3) + 0.1 * n).clamp(-n, n) ** (n + 2.3), row)
        assert grown["kernels_compiled"] == 0


def test_small_work_needs_no_kernel():
    x = ready(5, 10)
    assert cost_of(lambda: (x * 2 + x[0]).sum(1))["kernels_run"] == 0


def test_unfused_ops_run_at_once():
    x = ready()
    with changed(fuse=False), counting() as grown:
        y = (x * 2 + 1).exp()
        assert rushlight.explain(y) == "nothing is pending"
    assert grown["kernels_run"] == 3


@pytest.mark.parametrize("dims", [0, 1, None])
@pytest.mark.parametrize("shape", [(2**22, 3), (2**20, 24), (24, 2**20), (3, 2**22)])
def test_long_sums_are_accurate(shape, dims):
    x = rushlight.tensor(np.full(shape, 0.1, np.float32))
    same(
        x.mean(dims),
        torch.full(shape, 0.1, dtype=torch.float64).mean(dims).float(),
        rtol=5e-7,
        atol=0,
    )


@pytest.mark.parametrize("dim", [0, 1, None])
def test_positions_of_extremes_prefer_nan_and_then_the_first(dim):
    x = (matrix(700, 1031) * 2).round().clamp(-3, 3)
    both(lambda lib, x: (x.argmax(dim), x.argmin(dim)), x)
    x[::97, ::89] = torch.nan
    x[5], x[:, 5] = -torch.inf, -torch.inf
    both(lambda lib, x: (x.argmax(dim), x.argmin(dim), x.amax(dim or ())), x)


def test_a_result_can_take_a_buffer_that_an_earlier_kernel_read_last():
    def chain(lib, x):
        column = (x + 0).exp().mean(0)
        return column.expand(x.shape) * 2

    result = chain(rushlight, ready())
    assert cost_of(lambda: result)["bytes_allocated"] < result.nbytes // 8
    same(result, chain(torch, matrix(301, 517)))


def whole_numbers(*shape):
    return torch.from_numpy(np.random.default_rng(shape[-1]).integers(-3, 4, shape)).float()


@pytest.mark.parametrize(
    ("left", "right"),
    [((1201, 70), (70, 1003)), ((3, 500, 33), (33, 900)), ((300, 61, 9), (300, 9, 67))],
)
def test_elementwise_work_joins_a_large_product(left, right):
    def layer(lib, a, b, bias):
        return (a @ b + bias).relu() * 2

    inputs = whole_numbers(*left), whole_numbers(*right), whole_numbers(right[-1])
    for threads in (1, 3):
        with changed(threads=threads):
            result = layer(rushlight, *map(from_torch, inputs))
            grown = cost_of(lambda result=result: result)
        assert (grown["kernels_run"], grown["bytes_allocated"] // result.nbytes) == (1, 1)
        same(result, layer(torch, *inputs), exact=True)


def test_a_deferred_product_has_eager_meaning():
    def program(lib, a, b):
        first, second = a @ b, a @ b
        shifted, summed = first + 1, (second * 2).sum(0)
        a[0] = 9
        b.mul_(2)
        return shifted, first, (a @ b).T * 2, (a @ b).flip(1) - second, summed

    both(program, whole_numbers(1100, 20), whole_numbers(20, 1100), exact=True)


def test_chunks_of_a_long_row_do_not_each_find_its_maximum():
    x = ready(4, 2**20)
    result = x.softmax(1)
    tasks = rushlight.explain(result).splitlines()[1].partition("tasks: ")[2].split(" then ")
    assert len(tasks) == 5, "chunks and a merge for each reduction, and then the result"
    same(result, to_torch(x).softmax(1))


@pytest.mark.parametrize("size", [200, 1000])
def test_a_buffer_that_is_read_from_two_places_is_not_reused(size):
    array = np.arange(size * size, dtype=np.float32).reshape(size, size) % 97
    x = rushlight.tensor(array)
    x = x.flip(0) + x
    same(x, array[::-1] + array)


@pytest.mark.parametrize("shape", [(130, 131), (3, 40, 200), (100, 70, 3), (40_000,), (5, 6)])
def test_rolls_along_every_dimension(shape):
    def rolled(lib, x):
        x, dims = x.clone().requires_grad_(), list(range(len(shape)))
        y = sum(x.roll(n, dim) * n for dim in dims for n in (1, -37)) + x.roll([2] * x.ndim, dims)
        return lib.stack([y.detach(), *lib.autograd.grad(y, x, x.detach())])

    both(rolled, torch.randint(9, shape).float(), exact=True)


def test_a_periodic_stencil_is_one_kernel():
    x = rushlight.rand(200, 200)
    for _ in range(2):  # The first time works out the offsets.
        with counting() as grown:
            rushlight.evaluate(x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) - 4 * x)
    assert grown["kernels_run"] == 1


def test_a_write_may_read_other_columns_of_its_matrix():
    def eliminate(lib, a):
        a[1:, 1:] -= a[1:, :1] * a[:1, 1:]
        return a

    a = torch.rand(200, 200)
    ours = from_torch(a)
    with counting() as grown:
        eliminate(rushlight, ours)
    assert grown["kernels_run"] == 1
    same(ours, eliminate(torch, a), exact=True)


def test_views_that_share_a_byte_are_never_taken_to_be_apart():
    random, memory, apart = np.random.default_rng(0), np.zeros(4096, np.uint8), 0
    for _ in range(3000):
        views, arrays = [], []
        for dtype in random.choice(["int16", "float32"], 2):
            shape, size = tuple(random.integers(1, 5, 2).tolist()), np.dtype(dtype).itemsize
            strides = tuple(random.choice([0, 1, -1, 2, 3, 8, -8, 16], 2).tolist())
            start = 2000 + size * int(random.integers(24))
            views.append((start, spec_of(getattr(rushlight, dtype), shape, strides)))
            arrays.append(np.ndarray(shape, dtype, memory, start, [size * n for n in strides]))
        assert may_meet(*views) or not np.shares_memory(*arrays)
        apart += np.may_share_memory(*arrays) and not may_meet(*views)
    assert apart > 50
