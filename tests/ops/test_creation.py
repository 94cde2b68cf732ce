"""Factories and conversions, beside PyTorch."""

import collections
import gc
import operator
import weakref

import numpy as np
import pytest
import torch

import rushlight
from support import both, changed, counting, from_torch, our_dtype, same

LONG = 70_001


def raises_like_torch(function):
    """Assert that both libraries raise one class of error, and return our message."""
    with pytest.raises(Exception) as theirs:
        function(torch)
    with pytest.raises(theirs.type) as ours:
        function(rushlight)
    return str(ours.value)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [None, "float64", "float16", "bfloat16", "int16", "bool"])
@pytest.mark.parametrize(
    "data",
    [
        3,
        -2.5,
        True,
        [],
        [[], []],
        [True, 2],
        [[1, 2.5], (3, -4.75)],
        range(2, 20, 3),
        [range(3), range(1, 4)],
        collections.deque([1, 2]),
        np.float16(1.5),
        [np.int32(1), 2],
        [np.float64(0.1), 2.0],
        np.arange(6.0).reshape(2, 3).T,
        [np.arange(3, dtype="int8"), np.ones(3, "int8")],
        [[np.ones(2, "float32")], [np.zeros(2, "float32")]],
        [np.ones(2, "float32"), [1, 2]],
        [np.ones(2, "uint8"), np.ones(2, "int8")],
    ],
    ids=repr,
)
def test_tensor_reads_data_as_torch_does(data, dtype):
    ours = rushlight.tensor(data, dtype=dtype and getattr(rushlight, dtype))
    theirs = torch.tensor(data).to(dtype=dtype and getattr(torch, dtype))
    same(ours, theirs, exact=True)
    assert ours.stride() == theirs.stride()


def test_tensor_of_tensors_and_complex_numbers():
    both(lambda t: t.tensor([t.tensor(1), t.tensor([2.5])]))
    both(lambda t: t.tensor([[1, 2], t.ones(2)]))
    both(lambda t: t.tensor([[1, 2j], [True, 0.5]]))
    both(lambda t: t.tensor([-1, 255], dtype=t.uint8))
    assert rushlight.tensor([2**64 - 1], dtype=rushlight.uint64).item() == 2**64 - 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.bfloat16])
def test_tensor_of_a_big_list(dtype):
    rows = (torch.randn(301, 517, dtype=torch.float64) * 100).tolist()
    both(lambda t, d: t.tensor(rows, dtype=d), dtype, exact=True)


def test_tensor_copies_an_array_once():
    array = np.arange(LONG, dtype="float64")
    with counting() as grown:
        x = rushlight.tensor(array, dtype=rushlight.float32)
    array[:] = 0
    assert grown["bytes_allocated"] == x.nbytes
    assert x[-1].item() == LONG - 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda t: t.tensor([[1, 2], [3]]), "length 2 and 1"),
        (lambda t: t.tensor([[1, 2], 3]), "ragged"),
        (lambda t: t.tensor([1, [3]]), "ragged"),
        (lambda t: t.tensor([1, 300], dtype=t.uint8), "300"),
        (lambda t: t.tensor([1.0, 3e9], dtype=t.int32), "3000000000.0"),
        (lambda t: t.tensor([1.0, 300.5], dtype=t.uint8), "300.5"),
        (lambda t: t.tensor([-1.5], dtype=t.uint8), "-1.5"),
        (lambda t: t.tensor([1e19], dtype=t.int64), "1e+19"),
        (lambda t: t.tensor([1.0, float("nan")], dtype=t.int64), "nan"),
        (lambda t: t.tensor([2**63]), str(2**63)),
        (lambda t: t.tensor([1j], dtype=t.float32), "complex"),
        (lambda t: t.tensor("abc"), "str"),
        (lambda t: t.tensor([None]), "NoneType"),
        (lambda t: t.tensor(np.array(["a"])), "not a tensor type"),
        (lambda t: t.tensor([t.ones(2), t.ones(2)]), "stack"),
        (lambda t: t.zeros(2, -1), "negative"),
        (lambda t: t.zeros(2.0), "2.0"),
        (lambda t: t.zeros(), "size"),
        (lambda t: t.zeros(2, colour=1), "colour"),
        (lambda t: t.zeros(2, dtype="float32"), "'float32'"),
        (lambda t: t.full((2,), 256, dtype=t.uint8), "256"),
        (lambda t: t.full((2,), 1e39), "1e+39"),
        (lambda t: t.zeros(2).fill_(t.ones(1)), "0-d"),
        (lambda t: t.zeros(2).copy_(t.ones(3)), "[3]"),
        (lambda t: t.arange(0, 5, -1), "-1"),
        (lambda t: t.arange(0, float("inf")), "inf"),
        (lambda t: t.linspace(0, 1, -1), "-1"),
        (lambda t: t.ones(2, 3).contiguous(memory_format=t.channels_last), "4-d"),
        (lambda t: t.ones(2).item(), "2"),
        (lambda t: bool(t.ones(2)), "ambiguous"),
        (lambda t: int(t.ones(2)), "[2]"),
        (lambda t: float(t.tensor(1j)), "1j"),
        (lambda t: operator.index(t.tensor(1.0)), "float32"),
        (lambda t: len(t.tensor(1)), "0-d"),
        (lambda t: t.ones(1).type("Float"), "'Float'"),
        (lambda t: t.from_numpy([1]), "list"),
        (lambda t: t.from_numpy(np.ones(2, ">f4")), "byte order"),
        (lambda t: t.from_numpy(np.ones(2, "f4,u1")["f0"]), "multiples"),
        (lambda t: t.frombuffer(bytearray(5), dtype=t.int32), "5 bytes"),
        (lambda t: t.frombuffer(bytearray(8), dtype=t.int32, count=3), "3"),
        (lambda t: t.asarray([1], copy=False), "list"),
        (lambda t: t.finfo(t.int8), "int8"),
        (lambda t: t.set_default_dtype(t.int32), "int32"),
    ],
)
def test_errors(function, words):
    assert words in raises_like_torch(function)


def test_a_list_that_holds_itself_is_refused():
    loop = []
    loop += [loop, loop]
    with pytest.raises(ValueError, match="nested"):
        rushlight.tensor(loop)


def test_from_numpy_shares_both_ways_and_keeps_the_array_alive():
    array = np.arange(301 * 517, dtype="float32").reshape(301, 517)
    x = rushlight.from_numpy(array[::-1, ::2])
    doubled = x * 2
    expected = array[::-1, ::2] * 2
    array[-1, 0] = -1
    x[1].fill_(7)
    assert (x.stride(), x[0, 0].item(), array[-2, 2]) == ((-517, 2), -1, 7)
    same(doubled, expected)
    alive = weakref.ref(array.base)
    del array
    gc.collect()
    assert alive() is not None


def test_read_only_memory_is_never_written():
    array = np.frombuffer(bytes(8), "int32")
    for x in (rushlight.from_numpy(array), rushlight.as_tensor(array)):
        assert x.data_ptr() == array.ctypes.data
        with pytest.raises(RuntimeError, match="read-only"):
            x.fill_(1)
        assert (x.clone().fill_(1).tolist(), array.tolist()) == ([1, 1], [0, 0])


def test_arrays_that_cannot_be_shared_can_be_copied():
    for array in (np.arange(3, dtype=">i4"), np.array([(0, 0), (1, 0), (2, 0)], "i4,u1")["f0"]):
        assert rushlight.tensor(array).tolist() == rushlight.as_tensor(array).tolist() == [0, 1, 2]


def test_as_tensor_and_asarray_share_when_they_can():
    array, x = np.zeros(2), rushlight.zeros(2)
    assert rushlight.as_tensor(x) is x
    assert rushlight.asarray(x, copy=True) is not x
    rushlight.as_tensor(array, dtype=rushlight.float32).fill_(1)
    rushlight.asarray(array, copy=True).fill_(1)
    assert not array.any()
    rushlight.asarray(array, copy=False).fill_(2)
    assert (array == 2).all()


def test_a_buffer_at_an_odd_address_works_in_kernels():
    buffer = bytearray(4 * LONG + 1)
    x = rushlight.frombuffer(buffer, dtype=rushlight.float32, offset=1)
    x.copy_(rushlight.arange(LONG)).mul_(2)
    assert (np.frombuffer(buffer, "float32", offset=1) == np.arange(LONG) * 2).all()


def test_from_pointer():
    array = np.arange(12, dtype="int32")
    x = rushlight.from_pointer(
        array.ctypes.data, (3, 2), (4, 1), dtype=rushlight.int32, owner=array
    )
    x[2].zero_()
    assert array[8:].tolist() == [0, 0, 10, 11]
    del array
    assert x.tolist() == [[0, 1], [4, 5], [0, 0]]
    with pytest.raises(ValueError, match="0x0"):
        rushlight.from_pointer(0, (2,), dtype=rushlight.int32)


@pytest.mark.parametrize("alignment", [2, 64, 4096])
def test_pitched_rows_are_aligned(alignment):
    x = rushlight.empty_pitched(2, 3, 5, alignment=alignment).fill_(1)
    pitch = max(5, alignment // 4)
    assert x.stride() == (3 * pitch, pitch, 1)
    assert [x.mem_size(dim) for dim in range(3)] == [6 * pitch, 3 * pitch, pitch]
    assert x.sum().item() == 30
    assert all(row.data_ptr() % alignment == 0 for plane in x for row in plane)


def test_big_factories_need_no_memory():
    with counting() as grown:
        total = (rushlight.arange(1 << 20) + rushlight.full((1 << 20,), 2)).sum().item()
        rushlight.zeros(1 << 30), rushlight.eye(1 << 15), rushlight.linspace(0, 1, 1 << 30)
    assert total == sum(range(2, (1 << 20) + 2))
    assert grown["bytes_allocated"] < 1 << 20


@pytest.mark.filterwarnings("ignore:torch.range")
@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.arange(LONG),
        lambda t: t.arange(LONG, -5, -3, dtype=t.int32),
        lambda t: t.arange(2**62, 2**62 + LONG),
        lambda t: t.arange(-3.5, 7000, 0.1),
        lambda t: t.arange(t.tensor(2), t.tensor(9.0)),
        lambda t: t.arange(end=3, dtype=float),
        lambda t: t.range(1, 5),
        lambda t: t.range(0, 1, 0.3),
        lambda t: t.linspace(-3.3, 7.1, LONG),
        lambda t: t.linspace(0, 1j, LONG),
        lambda t: t.logspace(-3, 4, LONG, base=2),
        lambda t: t.eye(301, 517, dtype=t.bool),
        lambda t: t.full((301, 517), 1 - 2j),
        lambda t: t.ones(size=(LONG,), dtype=t.bfloat16),
        lambda t: t.zeros(2, 3, out=t.ones(0, dtype=t.int8)),
        lambda t: t.ones(1, dtype=t.int16).new_full((LONG,), 7.9),
    ],
)
def test_factories(function):
    both(function)


@pytest.mark.parametrize("name", ["float32", "float64", "float16", "int16", "uint64"])
def test_small_factories_have_the_bits_of_kernels(name):
    def make(dtype):
        return [
            rushlight.arange(0.7, 300, 1.3, dtype=dtype),
            rushlight.linspace(0.1, 77.7, 101, dtype=dtype),
            rushlight.full((3,), 2.7, dtype=dtype),
            rushlight.full((3,), -3, dtype=dtype),
        ]

    at_once = [x.tolist() for x in make(getattr(rushlight, name))]
    with changed(small=0):
        assert [x.tolist() for x in make(getattr(rushlight, name))] == at_once


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int32])
def test_linspace_rounds_as_torch_does(dtype):
    both(lambda t, d: t.linspace(-30.3, 700.1, 5003, dtype=d), dtype, exact=True)


@pytest.mark.parametrize(
    "name", ["half", "bfloat16", "double", "int", "long", "short", "char", "bool", "cdouble"]
)
def test_casts(name):
    x = (torch.randn(301, 517) * 20).T
    assert both(lambda t, x: getattr(x, name)(), x, exact=True).stride() == (1, 517)


def test_to_returns_the_tensor_itself_unless_it_must_copy():
    x, other = rushlight.ones(2), rushlight.ones(1, dtype=rushlight.int8)
    for result in (x.to("cpu"), x.to(x), x.to(x.device, x.dtype), x.to(), x.float(), x.cpu()):
        assert result is x
    assert x.to(x.dtype, copy=True) is not x
    assert x.to(x.dtype, False, True) is not x
    for result in (x.to(other), x.to(other=other), x.type_as(other), x.type(other.type())):
        assert result.dtype is rushlight.int8
    with pytest.raises(RuntimeError, match="'cuda:1' is not available"):
        x.to("cuda:1")


@pytest.mark.parametrize("name", ["channels_last", "contiguous_format"])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 1, 4, 5), (2, 3, 1, 1), (1, 1, 1, 1)])
def test_memory_formats(shape, name):
    base = torch.randn(shape)
    for theirs in (base, base.mT, base.to(memory_format=torch.channels_last)[:, :, ::2]):
        ours, wanted = from_torch(theirs), getattr(torch, name)
        assert ours.is_contiguous(memory_format=our_dtype(wanted)) == theirs.is_contiguous(
            memory_format=wanted
        )
        for method in ("clone", "contiguous", "to", "double"):
            result = getattr(ours, method)(memory_format=our_dtype(wanted))
            expected = getattr(theirs, method)(memory_format=wanted)
            same(result, expected)
            assert (result.stride(), result is ours) == (expected.stride(), expected is theirs)


def test_copy_without_broadcasting_goes_in_row_major_order():
    source = rushlight.arange(6).view(2, 3).T
    target = rushlight.zeros(3, 2).T
    assert target.copy_(source, broadcast=False).tolist() == [[0, 3, 1], [4, 2, 5]]
    with pytest.raises(RuntimeError, match="6 elements"):
        rushlight.zeros(2, 6).copy_(source, broadcast=False)


def test_copying_an_expression_makes_no_temporary():
    target, x = rushlight.empty_pitched(301, 517), from_torch(torch.ones(301, 517))
    with counting() as grown:
        target.copy_(x * 2 + 1)
        rushlight.evaluate(target)
    assert (grown["kernels_run"], grown["bytes_allocated"]) == (1, 0)
    assert target.sum().item() == 3 * 301 * 517


def test_reading_values_leaves_memory_private():
    x = rushlight.arange(6.0).bfloat16()
    assert (x.tolist(), x[2].item(), f"{x[3]:.1f}") == ([0, 1, 2, 3, 4, 5], 2, "3.0")
    assert repr(x) == repr(torch.arange(6.0).bfloat16())
    assert x.resize_(100).shape == (100,)


def test_numpy_protocols():
    x = rushlight.arange(3.0)
    np.asarray(x)[0] = 5
    np.array(x)[1] = 5
    assert x.tolist() == [5, 1, 2]
    assert np.asarray(x, "int8").dtype == np.int8
    assert isinstance(np.ones(3) + x, rushlight.Tensor)
    assert isinstance(np.float32(2) * x, rushlight.Tensor)
    assert np.array([x[1], x[2]]).tolist() == [1, 2]
    assert x.bfloat16().numpy().astype("float32").tolist() == [5, 1, 2]
    assert rushlight.from_numpy(x.bfloat16().numpy()).dtype is rushlight.bfloat16


@pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
def test_classic_constructors():
    for arguments in [(), (3, 4), (3,), (torch.Size([2, 0]),)]:
        ours = [rushlight.Size(a) if isinstance(a, tuple) else a for a in arguments]
        assert rushlight.Tensor(*ours).shape == torch.Tensor(*arguments).shape
    both(lambda t: t.Tensor([[1, 2]]))
    both(lambda t: t.LongTensor(np.arange(3.0)))
    both(lambda t: t.ByteTensor((1, 2)).new([3]))
    both(lambda t: t.DoubleTensor(t.ones(2, 2).double().storage()))
    x = rushlight.IntTensor([1])
    assert type(x) is rushlight.Tensor
    assert isinstance(x, rushlight.IntTensor)
    assert not isinstance(x, rushlight.LongTensor | rushlight.FloatTensor)


def test_subclasses():
    class Tagged(rushlight.Tensor):
        def __new__(cls, data, tag):
            return rushlight.Tensor._make_subclass(cls, data)

        def __init__(self, data, tag):
            super().__init__()
            self.tag = tag

    base = rushlight.zeros(2)
    tagged = Tagged(base, "bias")
    tagged += 1
    assert (type(tagged), tagged.tag, base.tolist()) == (Tagged, "bias", [1, 1])
    assert repr(tagged) == "Tagged([1., 1.])"


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_finfo(name):
    ours, theirs = (t.finfo(getattr(t, name)) for t in (rushlight, torch))
    fields = operator.attrgetter("bits", "eps", "max", "min", "tiny", "resolution", "dtype")
    assert (fields(ours), repr(ours)) == (fields(theirs), repr(theirs))


@pytest.mark.parametrize("name", ["uint8", "int16", "int32", "int64", "uint64"])
def test_iinfo(name):
    ours, theirs = (t.iinfo(getattr(t, name)) for t in (rushlight, torch))
    fields = operator.attrgetter("bits", "max", "min", "dtype")
    assert (fields(ours), repr(ours)) == (fields(theirs), repr(theirs))


def test_the_default_dtype_reaches_factories_and_promotion():
    integers = rushlight.arange(3)
    assert (integers * 0.5).dtype is rushlight.float32
    rushlight.set_default_dtype(rushlight.float64)
    try:
        made = [integers * 0.5, rushlight.zeros(1), rushlight.Tensor(1), rushlight.tensor(1j).real]
    finally:
        rushlight.set_default_dtype(rushlight.float32)
    assert {x.dtype for x in made} == {rushlight.float64}


@pytest.mark.parametrize("small", [0, 100])
def test_whole_ranges_are_exact_to_the_ends_of_64_bits(small):
    with changed(small=small):
        for bounds, dtype in [
            ((-(2**63), 2**63, 2**62), rushlight.int64),
            ((0, 5, 2**70), rushlight.int64),
            ((2**63, 2**63 + 3), rushlight.uint64),
        ]:
            assert rushlight.arange(*bounds, dtype=dtype).tolist() == list(range(*bounds))
        assert rushlight.range(0, 2**60 - 1, 2**59, dtype=rushlight.int64).tolist() == [0, 2**59]
        with pytest.raises(RuntimeError, match="without overflow"):
            rushlight.arange(2**63 - 2, 2**63 + 3)


@pytest.mark.parametrize("ends", [(-1, 5), (5, -1), (-3, -200)])
def test_a_negative_end_of_an_unsigned_linspace_wraps_first(ends):
    for steps in 1, 3, 40:
        both(lambda lib, steps=steps: lib.linspace(*ends, steps, dtype=lib.uint8))


def test_a_size_holds_plain_integers():
    size = rushlight.Size([rushlight.tensor(3), np.int64(1)]) + (rushlight.tensor(2),)  # noqa: RUF005
    assert [*map(type, size)] == [int] * 3 and size == (3, 1, 2)
    with pytest.raises(TypeError, match="iterable of 'int'"):
        rushlight.Size([1.5])
