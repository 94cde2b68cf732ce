"""Eager meaning where memory is shared with outside code."""

import contextlib
import contextvars
import ctypes
import threading

import numpy as np
import pytest

import rushlight
from support import counting


@pytest.fixture(params=[5, 100_003])
def size(request):
    return request.param


def is_all(tensor, value):
    return bool((tensor == value).all())


def test_an_operand_keeps_the_value_it_had_at_the_call(size):
    array = np.ones(size, np.float32)
    x = rushlight.from_numpy(array)
    doubled, spread, total = x * 2, x.softmax(0), x.sum()
    array[:] = 0
    assert is_all(doubled, 2)
    assert total.item() == size
    assert spread.sum().item() == pytest.approx(1)


def test_writes_reach_the_array_at_once(size):
    array = np.ones(size, np.float32)
    x = rushlight.from_numpy(array)
    x.mul_(2).add_(1)
    x[1:] = 7
    assert array[0] == 3
    assert (array[1:] == 7).all()


def test_exporting_runs_the_pending_readers(size):
    x = rushlight.ones(size) + 1
    before = x * 10
    x.numpy()[:] = 0
    assert is_all(before, 20)
    assert is_all(x, 0)


@pytest.mark.parametrize("export", [rushlight.Tensor.numpy, np.asarray])
def test_an_address_outlives_its_array(size, export):
    x = rushlight.zeros(size)
    address = export(x).ctypes.data
    x.fill_(5).add_(x + 1)
    assert ctypes.c_float.from_address(address).value == 11


def test_a_loan_lasts_as_long_as_any_slice_of_it(size):
    x = rushlight.ones(size)
    tail = np.from_dlpack(x)[2:]
    x += 1
    assert (tail == 2).all()
    del tail
    with counting() as grown:
        rushlight.evaluate(x.mul_(2).add_(1))
    assert grown["kernels_run"] <= 1
    assert is_all(x, 5)


def test_compile_keeps_the_meaning_of_shared_memory(size):
    @rushlight.compile
    def total(array):
        x, out = rushlight.from_numpy(array), 0
        for step in range(3):
            array[:] = step
            out = out + x
        return out

    assert is_all(total(np.zeros(size, np.float32)), 3)


@pytest.mark.parametrize(
    "share", [rushlight.from_numpy, rushlight.as_tensor, rushlight.from_dlpack]
)
def test_a_read_only_array_is_shared_and_never_written(size, share):
    array = np.zeros(size, np.float32)
    x = share(np.broadcast_to(array, (3, size)))
    before = x + 1
    array[:] = 5
    assert is_all(x, 5) and is_all(before, 1)
    row, index = x[0], rushlight.tensor([1])
    for write in (
        row.zero_,
        row[1:].neg_,
        lambda: row.index_add_(0, index, rushlight.ones(1)),
        lambda: rushlight.add(row, 1, out=row),
        rushlight.fuse(row.neg_),
    ):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert not row.numpy().flags.writeable and (array == 5).all()
    assert is_all(row.clone().add_(1), 6)


def test_an_export_outlives_its_tensor(size):
    array = (rushlight.ones(size) * 3).numpy()
    for _ in range(3):
        rushlight.evaluate(rushlight.ones(size) * 9)
    assert (array == 3).all()


def test_data_ptr_shares_for_good(size):
    x = rushlight.ones(size)
    address = x.data_ptr()
    x.mul_(4)
    assert ctypes.c_float.from_address(address).value == 4
    assert x.data_ptr() == address


def test_overlap_is_judged_by_address(size):
    array = np.arange(size, dtype=np.int64)
    rushlight.from_numpy(array[1:]).add_(rushlight.from_numpy(array[:-1]))
    np.testing.assert_array_equal(array[1:], 2 * np.arange(1, size) - 1)
    array = np.arange(size, dtype=np.int64)
    rushlight.from_numpy(array).copy_(rushlight.from_numpy(array[::-1]))
    np.testing.assert_array_equal(array, np.arange(size)[::-1])


def test_fuse_fuses_shared_memory_and_settles_it():
    array = np.ones(100_003, np.float32)
    x = rushlight.from_numpy(array)
    with counting() as grown, rushlight.fuse():
        y = (x * 2 + 1).sqrt()
    assert grown["kernels_run"] == 1
    with counting() as grown, rushlight.fuse():
        x.mul_(3).add_(1).sqrt_()
    assert (grown["kernels_run"], grown["bytes_allocated"]) == (1, 0)
    assert (array == 2).all()
    array[:] = 0
    assert is_all(y, np.sqrt(np.float32(3)))


def test_fuse_keeps_aliases_in_step(size):
    array = np.ones(size, np.float32)
    with rushlight.fuse():
        first = rushlight.from_numpy(array)
        old = first + 0
        first.mul_(2)
        second = rushlight.from_numpy(array)
        middle = second + 0
        first.add_(1)
        second[1:].add_(1)
        last = first + 0
    assert is_all(old, 1)
    assert is_all(middle, 2)
    assert last.tolist() == array.tolist() == [3] + [4] * (size - 1)


def test_fuse_settles_when_its_block_raises(size):
    array = np.ones(size, np.float32)

    @rushlight.fuse
    def fail():
        rushlight.from_numpy(array).mul_(2)
        raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert (array == 2).all()


def test_fuse_is_local_to_its_thread(size):
    array = np.ones(size, np.float32)
    seen = []

    def other():
        rushlight.from_numpy(array).mul_(2)
        seen.append(array[0])

    with rushlight.fuse():
        thread = threading.Thread(target=other)
        thread.start()
        thread.join()
    assert seen == [2]


def test_shared_memory_cannot_grow():
    x = rushlight.from_numpy(np.ones(3))
    with pytest.raises(RuntimeError, match="outside code shares"):
        x.resize_(9)
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("is_read_early", [False, True])
def test_a_reader_does_not_take_what_has_yet_to_be_written_back(size, is_read_early):
    array = np.ones(size, np.float32)
    with rushlight.fuse():
        x = rushlight.from_numpy(array).add_(rushlight.tensor(np.full(size, 2, np.float32)))
        if is_read_early:
            rushlight.evaluate(x)
        y = x * 10
    assert (array == 3).all()
    assert is_all(y, 30)


def test_fuse_entered_by_hand_and_seen_from_a_copied_context():
    array = np.zeros(100_000, np.float32)
    x = rushlight.from_numpy(array)
    with contextlib.ExitStack() as stack:
        stack.enter_context(rushlight.fuse())
        x.add_(1)
        assert array[0] == 0
    block = rushlight.fuse()
    block.__enter__()
    x.add_(1)
    assert array[0] == 1
    block.__exit__(None, None, None)
    assert array[0] == 2
    with block:
        task = contextvars.copy_context()  # As a new asyncio task gets.
    task.run(x.add_, 1)
    assert array[0] == 3
