"""Indexing, gathers, scatters, masks and searches, beside PyTorch and NumPy."""

import random
from unittest import mock

import numpy as np
import pytest
import torch

import rushlight
from rushlight._dispatch import entry
from rushlight._dispatch.tracer import Tracer
from support import both, changed, convert, counting, from_torch, same, to_torch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LONG = 70_001


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def values(*shape, dtype=torch.float32):
    """Return small whole numbers, whose sums are exact in any order."""
    result = torch.randint(0, 9, shape).to(dtype)
    return result + 1j * torch.randint(-2, 3, shape) if dtype.is_complex else result


def random_tensor(choose, sizes):
    shape = [choose.choice(sizes) for _ in range(choose.randint(1, 4 if max(sizes) < 9 else 3))]
    tensor = torch.arange(2.0 * np.prod(shape))
    tensor = (tensor[::2] if choose.random() < 0.3 else tensor[len(tensor) // 2 :]).view(shape)
    order = choose.sample(range(len(shape)), len(shape))
    return tensor.permute(order) if choose.random() < 0.5 else tensor


def random_slice(choose, size, steps=(None, 1, 2, 3)):
    ends = [choose.choice([None, None, choose.randint(-size - 2, size + 2)]) for _ in range(2)]
    return slice(*ends, choose.choice(steps))


def random_index(choose, size, chosen):
    shape = [choose.choice([n, n, 1]) for n in chosen[choose.randrange(len(chosen)) :]]
    index = torch.randint(choose.choice([0, -size]), size, shape[::-1]).permute(
        *reversed(range(len(shape)))
    )
    forms = [torch.clone, torch.Tensor.contiguous, torch.Tensor.int, torch.Tensor.tolist]
    return choose.choice([*forms, torch.Tensor.numpy, lambda each: each.expand(chosen)])(index)


def random_key(choose, shape, sizes):
    chosen = [choose.choice(sizes) or 1 for _ in range(choose.randint(1, 2))]
    kinds = ["int", "slice", "slice", "none", "index", "index", "mask", "...", "bool", "0-d"]
    key, dim = [], 0
    while dim < len(shape) and (not key or choose.random() < 0.85):
        kind, size, used = choose.choice(kinds), shape[dim], 1
        if kind in ("none", "bool"):
            item, used = None if kind == "none" else choose.random() < 0.8, 0
        elif kind == "...":
            kinds.remove(kind)
            item, used = ..., choose.randint(0, len(shape) - dim)
        elif kind == "slice" or not size:
            item = random_slice(choose, size)
        elif kind in ("int", "0-d"):
            form = int if kind == "int" else choose.choice([np.int64, torch.tensor])
            item = form(choose.randrange(-size, size))
        elif kind == "index":
            item = random_index(choose, size, chosen)
        else:
            used = choose.randint(1, len(shape) - dim)
            item = (torch.rand(shape[dim : dim + used]) < 0.5).to(
                choose.choice([torch.bool, torch.uint8])
            )
        key.append(item)
        dim += used
    return key[0] if len(key) == 1 and not isinstance(key[0], list) else tuple(key)


def cases(count, sizes):
    """Yield a tensor, a key and PyTorch's result, having checked that we refuse what it does."""
    choose = random.Random(len(sizes))
    for _ in range(count):
        tensor = random_tensor(choose, sizes)
        key = random_key(choose, tensor.shape, sizes)
        try:
            expected = tensor[key]
        except IndexError:
            with pytest.raises(IndexError):
                from_torch(tensor)[convert(key, {})]
        else:
            yield tensor, key, expected, choose


FUZZED = pytest.mark.parametrize(
    ("count", "sizes"),
    [(1500, (0, 1, 2, 2, 3, 3, 4, 5)), (120, (3, 19, 37, 70))],
    ids=["small", "large"],
)


@FUZZED
def test_random_reads(count, sizes):
    for tensor, key, expected, _ in cases(count, sizes):
        ours = from_torch(tensor)
        result = ours[convert(key, {})]
        same(result, expected, exact=True)
        if expected.numel():
            is_view = expected.untyped_storage().data_ptr() == tensor.untyped_storage().data_ptr()
            assert (result._storage is ours._storage) == is_view, key
            strides = zip(expected.shape, result.stride(), expected.stride(), strict=True)
            assert all(a == b or (n == 1 and not is_view) for n, a, b in strides), key


@FUZZED
def test_random_writes(count, sizes):
    for tensor, key, chosen, choose in cases(count, sizes):
        shape = [choose.choice([n, n, 1]) for n in chosen.shape[choose.choice([0, 0, 1]) :]]
        value = choose.choice([-1.5, -values(*shape), -values(1, 1, *shape)])
        ours = from_torch(tensor)
        ours[convert(key, {})] = convert(value, {})
        # PyTorch leaves open which of several writes wins. NumPy, like Rushlight, takes the last.
        places = torch.arange(tensor.numel()).view(tensor.shape)[key]
        expected = tensor.numpy().copy()
        source = torch.as_tensor(value).expand(1, 1, *places.shape)
        expected.reshape(-1)[places.flatten().numpy()] = source.flatten().numpy()
        same(ours, expected, exact=True)


@pytest.mark.parametrize(("count", "sizes"), [(400, (0, 1, 2, 5)), (10, (33, 70, 301))])
def test_negative_steps(count, sizes):
    choose = random.Random(1)
    for _ in range(count):
        array = values(choose.choice(sizes), 3, choose.choice(sizes)).numpy()
        ours = rushlight.tensor(array)
        key = tuple(random_slice(choose, size, (-1, -1, -2, -3, 1)) for size in array.shape)
        same(ours[key], array[key])
        ours[key] = ours[key][::-1] + 1
        array[key] = array[key][::-1] + 1
        same(ours, array)
        same(ours[::-1, [2, 0], ::-1], array[::-1, [2, 0], ::-1])
        same(ours[key][ours[key] > 4], array[key][array[key] > 4])


def test_a_huge_step_takes_one_element():
    assert rushlight.arange(4)[1 :: 1 << 62].tolist() == [1]


def test_lists_and_arrays_are_assigned(either_path):
    x = rushlight.zeros(3, 2)
    x[0] = [1, 2]
    x[[2, 1]] = np.array([[5.0, 6.0], [3.0, 4.0]])
    x[1, 1] = np.float64(9)
    assert x.tolist() == [[1, 2], [3, 9], [5, 6]]
    assert x[[[0, 1], [1, 0]]].tolist() == [2, 3]
    assert 9 in x
    assert 4 not in x


def test_classic_forms():
    x = rushlight.arange(12).view(3, 4)
    assert x.i(1).tolist() == [4, 5, 6, 7]
    assert x.i((0, slice(1, 3))).tolist() == [1, 2]
    assert x.i(range(2, -1, -1), 0).tolist() == [8, 4, 0]
    x.i(0, range(1, 3)).fill_(-1)
    mask = (x < 0).byte()
    assert x.index(mask).tolist() == x.masked_select(mask).tolist() == [-1, -1]
    assert x.masked_fill(mask, 7)[0].tolist() == [0, 7, 7, 3]
    assert x.masked_scatter_(mask, x[2])[0].tolist() == [0, 8, 9, 3]


@pytest.mark.parametrize("size", [5, LONG])
def test_operands_keep_the_values_they_had_at_the_call(size):
    def program(library, x, order):
        picked, doubled = x[order], x * 2
        order[0] = 1
        x[1] = -3.0
        x[2:] = x[:-2].clone()
        x[order[2:]] += 1
        return picked, doubled, x

    both(program, values(size), torch.randperm(size))


@pytest.mark.parametrize("size", [5, LONG])
def test_a_source_that_is_the_target_is_read_first(size):
    x, order = values(size), torch.randperm(size)
    for write in (
        lambda target, index, source: target.index_put_((index,), source),
        lambda target, index, source: target.index_add_(0, index, source),
        lambda target, index, source: target.scatter_reduce_(
            0, index, source, "amax", include_self=False
        ),
    ):
        ours = from_torch(x)
        same(write(ours, from_torch(order), ours), write(x.clone(), order, x))
    ours = from_torch(order)
    same(ours.scatter_(0, ours, ours), torch.arange(size))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool, torch.complex128])
def test_large_gathers(dtype):
    def program(library, x, rows, places):
        return (
            x.index_select(0, rows),
            x.index_select(1, rows.int()),
            x.gather(1, places),
            x.gather(0, rows[:, None].expand(-1, 517)),
            x.T.take(places * 3 - 700),
            x.take_along_dim(places[:1], 1),
            x.repeat_interleave(3, 1),
            x.repeat_interleave(places[:, 0] % 3, 0),
        )

    x = values(301, 517, dtype=dtype)
    both(program, x, torch.randint(301, (211,)), torch.randint(517, (301, 99)), exact=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16, torch.complex64])
def test_large_scatters(dtype):
    def program(library, x, source, rows, places):
        return (
            x.scatter(1, places, source),
            x.scatter(1, places, 3),
            x.scatter_add(0, places % 301, source),
            x.scatter_add(1, places[:, :1].expand(-1, 517), source),
            x.index_add(0, rows, source, alpha=2),
            x.T.index_add(1, rows, source.T),
            x.index_fill(1, rows, 7),
            x.index_copy(0, rows.argsort(stable=True), source),
            x.T.put(places, source[:, :99], accumulate=True),
            x.index_put((rows[:, None], places), source[:, :99], accumulate=True),
        )

    x, source = values(301, 517, dtype=dtype), values(301, 517, dtype=dtype)
    both(program, x, source, torch.randint(301, (301,)), torch.randint(517, (301, 99)))


@pytest.mark.parametrize("mode", ["sum", "prod", "mean", "amax", "amin"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.int64])
@pytest.mark.parametrize("count", [40, LONG])
def test_scatter_reduce(mode, dtype, count):
    def program(library, x, index, source):
        return [
            x.clone()[::2].scatter_reduce_(0, index, source, mode, include_self=include_self)
            for include_self in (True, False)
        ]

    index = torch.randint(count // 2, (count,))
    both(program, values(2 * LONG, dtype=dtype) - 4, index, values(count, dtype=dtype) % 4 - 1)


def test_half_types_accumulate_in_float32():
    index, ones = rushlight.zeros(5000).long(), rushlight.ones(5000).half()
    assert rushlight.zeros(1).half().index_add_(0, index, ones).item() == 5000


def test_scatters_give_the_same_bits_on_any_number_of_threads():
    source, index = from_torch(torch.randn(700, 517)), from_torch(torch.randint(9, (700, 517)))
    results = []
    for threads in (1, 3):
        with changed(threads=threads):
            results.append(to_torch(rushlight.zeros(9, 517).scatter_add(0, index, source)))
    assert torch.equal(*results)


@pytest.mark.parametrize("density", [0, 0.003, 0.5, 1])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.complex128])
def test_large_masks(density, dtype):
    def program(library, x, mask):
        return (
            x.masked_select(mask),
            x.masked_select(mask[0]),
            x.mT[mask.mT],
            x[mask[..., 0]],
            mask.nonzero(),
            (x * mask).nonzero(as_tuple=True),
            x.masked_fill(mask, 2),
            x.masked_scatter(mask, x.flip(0)),
        )

    both(program, values(7, 43, 517, dtype=dtype), torch.rand(7, 43, 517) < density, exact=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64, torch.uint8])
@pytest.mark.parametrize("right", [False, True])
def test_large_searches(dtype, right):
    def program(library, rows, x):
        return (
            [library.bucketize(x, rows[0, :length], right=right) for length in (0, 1, 2, 32, 77)],
            library.searchsorted(rows, x, right=right, out_int32=True),
            library.isin(x, rows[0, ::9], invert=right),
        )

    rows = torch.randint(200, (301, 77)).sort().values.to(dtype)
    both(program, rows, torch.randint(210, (301, 233)).to(dtype))


def test_searches_put_nan_last(either_path):
    array = np.array([-np.inf, -0.0, 1.0, np.inf, np.nan, np.nan])
    x = rushlight.tensor(array)
    for side in ("left", "right"):
        same(rushlight.searchsorted(x, x, side=side), array.searchsorted(array, side))
    assert rushlight.isin(x, x).tolist() == [True] * 4 + [False] * 2


def test_a_searched_number_does_not_wrap():
    x = rushlight.tensor([0, 44, 200], dtype=rushlight.uint8)
    assert [rushlight.searchsorted(x, number).item() for number in (-1, 300)] == [0, 3]
    assert not rushlight.isin(x, 300).any()


@pytest.mark.parametrize("shape", [(31, 7, 517), (1 << 20, 1 << 20, 3)])
def test_large_unravel_index(shape):
    positions = torch.randint(int(np.prod(shape)), (LONG,))
    both(lambda library, flat: library.unravel_index(flat, shape), positions)


@pytest.mark.parametrize("name", ["uint16", "uint32", "uint64"])
def test_wide_unsigned_types(name, either_path):
    top = np.iinfo(name).max
    x, index = rushlight.tensor(np.array([1, 0, top], name)), rushlight.tensor([0, 0, 1])
    assert x.scatter_reduce(0, index, x, "amax").tolist() == [1, top, top]
    assert x.scatter_reduce(0, index, x, "mean", include_self=False).tolist() == [0, top, top]
    assert x.masked_fill(x == 0, top).tolist() == [1, top, top]
    assert rushlight.searchsorted(x[1:], x).tolist() == [1, 0, 1]


def test_a_gather_fuses_with_what_follows():
    table, rows = from_torch(values(1000, 64)), from_torch(torch.randint(1000, (500,)))
    with counting() as grown:
        rushlight.evaluate((table[rows] * 2).sum(1))
    assert grown["kernels_run"] == 1
    assert grown["bytes_allocated"] < 500 * 64


def test_assigning_an_expression_is_one_loop():
    x, y = from_torch(values(LONG)), from_torch(values(LONG))
    with counting() as grown:
        x[5:-5] += y[10:] * 2
    assert (grown["kernels_run"], grown["bytes_allocated"]) == (1, 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_in_place_forms_cost_only_what_they_touch(dtype):
    x, row = from_torch(values(4000, 100, dtype=dtype)), from_torch(values(2, 100, dtype=dtype))
    index = rushlight.tensor([3, 900])
    with counting() as grown:
        x[index] = row
        x[7] = 1.0
        x.index_add_(0, index, row).index_copy_(0, index, row).index_fill_(0, index, 1)
        x.scatter_reduce_(0, index[:, None], row, "mean", include_self=False)
        x.put_(index, row[:, 0], accumulate=True)
        rushlight.evaluate(x)
    assert grown["bytes_allocated"] < 20_000


@pytest.mark.parametrize("size", [3, LONG])
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x, index: x[index], IndexError),
        (lambda x, index: x.__setitem__(index, 1.0), IndexError),
        (lambda x, index: x.gather(0, index), RuntimeError),
        (lambda x, index: x.take(index), IndexError),
        (lambda x, index: x.index_select(0, index), IndexError),
        (lambda x, index: x.index_fill_(0, index, 1), IndexError),
        (lambda x, index: x.index_add_(0, index, index.float()), IndexError),
        (lambda x, index: x.scatter_(0, index, 1), RuntimeError),
        (lambda x, index: x.put_(index, index.float()), IndexError),
    ],
)
def test_a_bad_index_is_named_and_changes_nothing(call, error, size):
    x = rushlight.zeros(5)
    for bad in (5, -6, -(1 << 63)):
        index = rushlight.zeros(size).long()
        index[-1] = bad
        with pytest.raises(
            error, match=f"index {bad} is out of bounds for dimension 0 with size 5"
        ):
            call(x, index)
    assert x.tolist() == [0] * 5


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: x[None, 0, 3], IndexError, "index 3 .* dimension 1 with size 3"),
        (lambda x: x[0, [3]], IndexError, "index 3 .* dimension 1 with size 3"),
        (lambda x: x[0, 0, 0], IndexError, "too many indices"),
        (lambda x: x[1.0], IndexError, "got float"),
        (lambda x: x[x], IndexError, "not torch.float32"),
        (lambda x: x[::0], ValueError, "step cannot be zero"),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError, r"shapes \[2\], \[3\]"),
        (lambda x: x[[True]], IndexError, r"mask of shape \[1\]"),
        (lambda x: x.__setitem__(0, x), RuntimeError, "does not broadcast"),
        (lambda x: x.__setitem__(0, None), TypeError, "NoneType"),
        (lambda x: x.byte().__setitem__(0, 256), RuntimeError, "256 .* overflow"),
        (lambda x: x[0].expand(2, 3).__setitem__([0, 1], x), RuntimeError, "share one memory"),
        (lambda x: x.masked_scatter(x == 0, x[0]), RuntimeError, "6 elements, .* only 3"),
        (lambda x: x.repeat_interleave(-1), RuntimeError, "negative, but got -1"),
        (lambda x: x.repeat_interleave(x.long()[0] + (1 << 62), 1), RuntimeError, "add up"),
    ],
)
def test_errors(call, error, text):
    with pytest.raises(error, match=text):
        call(rushlight.zeros(2, 3))


@pytest.mark.parametrize("size", [7, 70_001])
@pytest.mark.parametrize("dtype", [rushlight.uint32, rushlight.uint64])
@pytest.mark.parametrize(
    "use",
    [
        lambda lib, x, index: x[index],
        lambda lib, x, index: x[index, index % 3],
        lambda lib, x, index: x.index_put((index,), x, accumulate=True),
        lambda lib, x, index: x.index_select(0, index),
        lambda lib, x, index: x.index_add(0, index, x),
        lambda lib, x, index: x.gather(0, index[:, None]),
        lambda lib, x, index: x.scatter(0, index[:, None], x),
        lambda lib, x, index: x.repeat_interleave(index % 3, 0),
        lambda lib, x, index: lib.nn.functional.embedding(index, x),
    ],
)
def test_unsigned_indices(use, dtype, size):
    x, index = torch.arange(size * 3.0).view(size, 3), torch.arange(size) * 5 % size
    same(use(rushlight, from_torch(x), from_torch(index).to(dtype)), use(torch, x, index))


@pytest.mark.parametrize("size", [1, 70_001])
def test_a_huge_unsigned_index_does_not_count_from_the_end(size):
    index = rushlight.full((size,), 2**64 - 1, dtype=rushlight.uint64)
    with pytest.raises(IndexError, match=str(2**64 - 1)):
        rushlight.ones(3)[index]
    with pytest.raises(IndexError, match=str(2**64 - 1)):
        rushlight.ones(3)[index] = 0


def test_errors_name_a_second_ellipsis_and_a_fractional_fill():
    with pytest.raises(IndexError, match="only one"):
        rushlight.zeros(2, 2)[..., ..., 0]
    with pytest.raises(TypeError, match="integer"):
        rushlight.zeros(2).nonzero_static(size=1, fill_value=1.5)


def test_changing_integers_leave_no_traces():
    x, row, rows = rushlight.zeros(40, 3), rushlight.ones(3), rushlight.tensor([2, 0])
    with changed(warm_up=False), mock.patch.object(entry, "Tracer", wraps=Tracer) as tracer:
        for i in range(39):
            x[i] = row
            x[i, 1] = i
            x[i, rows] += 1
            assert x[i : i + 2][0, 1].item() == x.select(0, i)[1].item() == i
    assert 0 < tracer.call_count < 10
    assert x[38].tolist() == [2, 38, 2]


@pytest.mark.parametrize("mode", ["sum", "prod", "mean"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.complex64])
@pytest.mark.parametrize("length", [7, 5000])
def test_a_workspace_follows_a_reversed_view(mode, dtype, length, either_path):
    x, source = values(length, 4, dtype=dtype), values(5, 2, dtype=dtype)
    index = torch.tensor([[6, 0], [1, 0], [6, 3], [6, 0], [2, 2]])
    ours = from_torch(x)[::-1, ::2]
    ours.scatter_reduce_(0, from_torch(index), from_torch(source), mode, include_self=False)
    same(ours, x.flip(0)[:, ::2].scatter_reduce(0, index, source, mode, include_self=False))
