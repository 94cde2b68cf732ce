import itertools
import random

import numpy as np
import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, same, to_torch

SHAPES = [(), (1,), (0,), (6,), (1, 1), (4, 1), (2, 0, 3), (2, 3, 4), (1, 4, 1, 3), (2, 3, 2, 2)]


def layouts():
    """Yield tensors that are contiguous, permuted, sliced and expanded."""
    choose = random.Random(0)
    torch.manual_seed(0)
    for shape in SHAPES:
        rank = len(shape)
        plain = torch.randn(shape)
        yield plain
        yield plain.permute(choose.sample(range(rank), rank))
        yield plain.expand(2, *shape)
        if rank:
            yield torch.randn([2 * size + 1 for size in shape])[(slice(1, None, 2),) * rank]
            yield torch.randn(*shape[:-1], shape[-1] + 2)[..., 1:-1]
    yield torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    yield torch.randn(2, 3, 2, 4, 2).contiguous(memory_format=torch.channels_last_3d)


DIMS = range(-5, 5)
PAIRS = list(itertools.product(range(-1, 4), repeat=2))
SIZES = [(), (-1,), (1, -1, 1), (2, -1), (-1, 3), (2, 1, 2, -1), (0, -1), (-1, -1), (3, 0), (-2, 1)]
CUTS = [0, 1, 2, 3, -1, [1, 2], [3, 1], [-1, 9], [2, 0, 2], []]
ARGUMENTS = {
    "view": [(size,) for size in (*SIZES, "uint8", "int32", "float64")],
    "reshape": [(size,) for size in SIZES],
    "flatten": PAIRS,
    "unflatten": list(itertools.product(range(-1, 3), SIZES)),
    "ravel": [()],
    "squeeze": [(), *((dim,) for dim in DIMS), *((pair,) for pair in PAIRS)],
    "unsqueeze": [(dim,) for dim in DIMS],
    "transpose": PAIRS,
    "t": [()],
    "adjoint": [()],
    "permute": [(order,) for order in ((), (0,), (1, 0), (0, 0), (2, 0, 1), (0, 3, 1, -2))],
    "movedim": [*PAIRS, ((0, 1), (2, 0)), ((0, 0), (1, 2)), ((0,), (1, 2))],
    "expand": [(size,) for size in ((), (3, 0), (4, 3), (1, 1, 6), (3, 1, 4, 5), (1, 2, 2, 3, 4))],
    "narrow": list(itertools.product((-1, 0, 2), (-7, -1, 0, 1, 4), (-1, 0, 1, 3))),
    "select": PAIRS,
    "diagonal": [(offset, *pair) for offset in (-1, 0, 2, 9) for pair in PAIRS],
    "unfold": list(itertools.product((-1, 0, 2), (-1, 0, 1, 2, 5), (0, 1, 3))),
    "split": list(itertools.product(CUTS, (0, -1))),
    "chunk": PAIRS,
    "tensor_split": list(itertools.product(CUTS, (0, -1))),
    "hsplit": [(cuts,) for cuts in CUTS],
    "unbind": [(dim,) for dim in DIMS],
    "flip": [((),), *(((dim,),) for dim in DIMS), *((pair,) for pair in PAIRS)],
    "rot90": [(turns, pair) for turns in range(4) for pair in ((0, 1), (2, 0), (1, 1), (0, 7))],
    "roll": [(1,), (0,), (-7, 0), (2, -1), (0, 1), ((1, 2), (0, -1)), ((1, 2), 0)],
    "repeat": [(size,) for size in ((), (2,), (1, 3), (0, 1, 2), (2, 1, 1, 2), (-1, 1))],
    "tile": [((),), ((2,),), ((2, 1, 3),)],
    "diag": [(-1,), (0,), (2,)],
    "diag_embed": [(offset, *pair) for offset in (-1, 0) for pair in PAIRS],
    "diagflat": [(0,), (-2,)],
    "tril": [(-9,), (-1,), (0,), (1,)],
    "triu": [(-1,), (0,), (1,), (9,)],
}


def outcome(library, function, tensor):
    try:
        result = function(library, tensor)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return type(error)
    return result if isinstance(result, tuple | list) else [result]


def check_exactly(function, tensor, context):
    """Compare errors, values, every stride, and the offsets of views. Say if values were."""
    mine = from_torch(tensor)
    ours, theirs = outcome(rushlight, function, mine), outcome(torch, function, tensor)
    context = context, tensor.shape, tensor.stride()
    if isinstance(ours, type) or isinstance(theirs, type):
        assert ours is theirs, context
        return False
    for a, b in zip(ours, theirs, strict=True):
        assert str(a.dtype) == str(b.dtype) and to_torch(a).equal(b), context
        is_view = b.untyped_storage()._cdata == tensor.untyped_storage()._cdata
        if is_view:
            assert a._storage is mine._storage, context
            assert (a.stride(), a.storage_offset()) == (b.stride(), b.storage_offset()), context
        elif b.numel():
            assert a._storage is not mine._storage and a.stride() == b.stride(), context
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ARGUMENTS)
def test_layouts_and_errors_are_pytorchs(name):
    compared = 0
    for tensor, arguments in itertools.product(layouts(), ARGUMENTS[name]):

        def call(library, x, arguments=arguments):
            given = [getattr(library, a) if isinstance(a, str) else a for a in arguments]
            return getattr(x, name)(*given)

        compared += check_exactly(call, tensor, arguments)
    assert compared


JOINS = {
    "cat": lambda lib, x, dim: lib.cat([x, x], dim),
    "cat of many": lambda lib, x, dim: lib.cat([x] * 11, dim),
    "cat with an empty": lambda lib, x, dim: lib.cat([lib.empty(0).double(), x], dim),
    "stack": lambda lib, x, dim: lib.stack([x, x, x], dim),
    "meshgrid": lambda lib, x, dim: lib.meshgrid(x, lib.ones(1), x, indexing=["ij", "xy"][dim % 2]),
    "atleast_3d": lambda lib, x, dim: lib.atleast_3d(x),
    "column_stack": lambda lib, x, dim: lib.column_stack([x, x]),
    "select_scatter": lambda lib, x, dim: x.select_scatter(-x.select(dim, 0), dim, 0),
}


@pytest.mark.parametrize("name", JOINS)
def test_joined_layouts_and_errors_are_pytorchs(name):
    compared = 0
    for tensor, dim in itertools.product(layouts(), range(-2, 4)):
        compared += check_exactly(lambda lib, x, dim=dim: JOINS[name](lib, x, dim), tensor, dim)
    assert compared


COPIES = {
    "cat": lambda lib, x: lib.cat([x * 2, x[:, 5:40], x + 1], 1),
    "cat of many": lambda lib, x: lib.cat([x[n:] for n in range(10)]),
    "stack": lambda lib, x: lib.stack([x, x * 2, x * 3], -1),
    "flip": lambda lib, x: (x + 1).flip(0, 1) * x,
    "rot90": lambda lib, x: x.rot90(),
    "roll": lambda lib, x: x.roll((3, -100), (0, 1)) - x,
    "repeat": lambda lib, x: x.repeat(2, 1, 3),
    "tril": lambda lib, x: x.tril(-3) + x.triu(20),
    "diag": lambda lib, x: x[0].diag(2),
    "reshape": lambda lib, x: (x * 2).T.reshape(301, 517),
    "unfold": lambda lib, x: x.unfold(1, 5, 3) * 2,
    "slice_scatter": lambda lib, x: x.slice_scatter(x[:, :172] * 2, 1, 2, None, 3),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8, torch.complex64], ids=str)
@pytest.mark.parametrize("name", COPIES)
def test_large_copies(name, dtype):
    both(COPIES[name], torch.randint(100, (301, 517)).to(dtype), exact=True)


REVERSED = {
    "view": lambda lib, x: x.view(4, 2, 3, 6),
    "reshape": lambda lib, x: x.reshape(-1, 4),
    "unsqueeze": lambda lib, x: x.unsqueeze(1).expand(-1, 2, -1, -1),
    "narrow": lambda lib, x: x.narrow(2, -4, 3),
    "unbind": lambda lib, x: x.unbind(1),
    "tensor_split": lambda lib, x: x.tensor_split([2, 9], 2),
    "diagonal": lambda lib, x: x.diagonal(1, 1, 2),
    "unfold": lambda lib, x: x.unfold(1, 3, 2),
    "flip": lambda lib, x: x.flip(0, 2),
    "roll": lambda lib, x: x.roll(2, 1),
    "repeat": lambda lib, x: x.repeat(1, 2, 2),
    "cat": lambda lib, x: lib.cat([x, x], 1),
    "triu": lambda lib, x: x.triu(),
    "diagonal_scatter": lambda lib, x: x.diagonal_scatter(x[0, :, :4]),
}


@pytest.mark.parametrize("small", [4096, 0])
@pytest.mark.parametrize("name", REVERSED)
def test_negative_strides(name, small):
    source = torch.randn(4, 6, 6)
    with changed(small=small):
        ours = REVERSED[name](rushlight, from_torch(source)[::-1, ::-1, ::-1])
        same(ours, REVERSED[name](torch, source.flip(0, 1, 2)), exact=True)


def test_a_reversed_tensor_flattens_without_a_copy():
    x = rushlight.arange(6).view(2, 3)
    assert x[::-1, ::-1].view(-1).stride() == (-1,)
    with pytest.raises(RuntimeError, match=r"view: .*strides \[-3, 1\] has no view of shape \[6\]"):
        x[::-1].view(-1)


@pytest.mark.parametrize(
    ("size", "stride", "offset"),
    [((7,), (1,), 0), ((2,), (-1,), 0), ((), (), 6), ((0,), (1,), -1), ((1,), (2**62,), 0)],
)
def test_as_strided_stays_inside_the_storage(size, stride, offset):
    with pytest.raises(RuntimeError, match="as_strided"):
        rushlight.arange(6).as_strided(size, stride, offset)


def test_a_remembered_view_still_checks_its_arguments():
    x, position = rushlight.arange(6), rushlight.tensor(1)
    x.view(2, 3), x.unsqueeze(1), x.narrow(0, position, 2)
    for call in (lambda: x.view(2.0, 3), lambda: x.unsqueeze(1.0), lambda: x.narrow(0, 1.0, 2)):
        with pytest.raises(TypeError):
            call()
    assert x.narrow(0, position.add_(2), 2).tolist() == [3, 4]


def test_thousands_of_small_pieces_need_no_kernel():
    values = np.arange(6000, dtype=np.float32).reshape(2000, 3)
    with changed(small=4096):
        rows = [rushlight.tensor(row) for row in values]
        with counting() as grown:
            same(rushlight.stack(rows), values)
            same(rushlight.stack(rows, 1), values.T)
    assert grown["kernels_run"] == 0


def test_a_flip_fuses_with_its_neighbours():
    x = from_torch(torch.randn(301, 517))
    with counting() as grown:
        rushlight.evaluate((x * 2).flip(1).tril() + x)
    assert grown["bytes_allocated"] < 1.1 * 4 * x.numel()


def test_cat_may_write_over_an_input():
    x = rushlight.arange(4)
    assert rushlight.cat([x[2:], x[:2]], out=x).tolist() == [2, 3, 0, 1]


def test_in_place_views_change_only_their_own_tensor():
    base = rushlight.arange(6).view(2, 3)
    x = base.view(2, 3)
    assert x.t_().unsqueeze_(0).transpose_(0, 2).squeeze_() is x
    assert (x.shape, x.stride(), base.shape) == ((2, 3), (3, 1), (2, 3))
    assert x.as_strided_((2,), (2,), 1).tolist() == [1, 3]
    with pytest.raises(IndexError, match="unsqueeze_: dimension 3"):
        x.unsqueeze_(3)
    assert x.shape == (2,)


def test_classic_forms():
    x = rushlight.arange(6).view(2, 3)
    assert rushlight.cat([x, x], dimension=1).shape == (2, 6)
    assert x.narrow(dimension=1, start=1, length=1).tolist() == [[1], [4]]
    same(x.tril(k=1), torch.tensor([[0, 1, 0], [3, 4, 5]]))
    same(x.clone().triu_(k=1), torch.tensor([[0, 1, 2], [0, 0, 5]]))
    assert x.unsqueeze((0, -1, 2)).shape == (1, 2, 1, 3, 1)


def test_flat_views_keep_the_pitch_and_never_copy():
    x = rushlight.zeros(2, 3, 8)[..., :5]
    assert (x.flat_2d().shape, x.flat_2d().stride()) == ((6, 5), (8, 1))
    assert x[:1, :1].flat_2d().stride() == (8, 1)
    with pytest.raises(RuntimeError, match="flat_1d"):
        x.flat_1d()
    with pytest.raises(RuntimeError, match="flat_2d"):
        x[:, :2].flat_2d()


def test_keywords_and_iteration():
    def calls(lib, x):
        return [
            x.view(size=(3, 2)),
            lib.reshape(x, shape=(-1,)),
            x.permute(dims=(1, 0)),
            x.expand(size=(2, 2, 3)),
            x.repeat(repeats=(1, 2)),
            lib.flip(x, dims=[0]),
            x.split(split_size=2, dim=1),
            lib.split(x, split_size_or_sections=1),
            x.tensor_split(sections=2),
            x.unfold(dimension=1, size=2, step=1),
            lib.concatenate([x, x], axis=1),
            list(x),
            reversed(x),
        ]

    both(calls, torch.randn(2, 3))
    with pytest.raises(TypeError, match="0-d"):
        iter(rushlight.tensor(1))


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("shape", [(3, 5), (9, 3), (7, 3), (0, 2), (3, 3, 3), (301, 517)])
def test_fill_diagonal(shape, wrap):
    both(lambda lib: lib.ones(shape).fill_diagonal_(7, wrap=wrap))


@pytest.mark.parametrize("kind", [int, float, complex])
def test_view_takes_a_python_type(kind):
    both(lambda library, x: x.view(kind), torch.arange(4.0, dtype=torch.float64))


def test_a_reversed_channels_last_view_keeps_its_format():
    x = rushlight.zeros(2, 3, 4, 5).contiguous(memory_format=rushlight.channels_last)
    for use in (
        lambda y: rushlight.cat([y, y]),
        lambda y: rushlight.nn.functional.max_pool2d(y, 2),
    ):
        assert use(x[..., ::-1]).stride() == use(x.flip(-1)).stride()


@pytest.mark.parametrize("shifts", [(0, 0, 0), (1, 0, -1), (0, 2, 0), (-7, 300, 5)])
@pytest.mark.parametrize("size", [3, 300])
def test_roll_in_several_dimensions(shifts, size):
    x = torch.arange(size * 100).view(size, 100)
    for each in x, x.T:
        ours, theirs = from_torch(each).roll(shifts, (0, 1, -2)), each.roll(shifts, (0, 1, -2))
        same(ours, theirs)
        assert ours.stride() == theirs.stride()


def test_a_new_dimension_is_counted_in_the_result():
    x = rushlight.zeros(2, 3)
    for call in (
        x.unsqueeze,
        lambda dim: rushlight.stack([x], dim),
        lambda dim: x.diag_embed(0, dim),
    ):
        with pytest.raises(IndexError, match="dimension 3 is out of range for the 3-d result"):
            call(3)


def test_a_stencil_of_rolls_is_one_kernel():
    def laplacian(_, u):
        return u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1) - 4 * u

    u = torch.randn(128, 128)
    with counting() as grown:
        both(laplacian, u, exact=True)
    assert grown["kernels_run"] == 1


@pytest.mark.parametrize("with_replacement", [False, True])
def test_every_small_combination(with_replacement):
    for size, r in itertools.product(range(6), range(1, 6)):
        both(lambda lib, x, r=r: lib.combinations(x, r, with_replacement), torch.randn(size))


def test_the_rows_of_a_long_conjugated_view_are_views():
    z = rushlight.full((130, 2), 1j)
    rows = list(z.conj())
    z[129] = 2j
    assert [row[0].item() for row in rows] == [-1j] * 129 + [-2j]
