"""DLPack, both ways, with NumPy, PyTorch and JAX."""

import gc
import threading
import weakref

import jax
import numpy as np
import pytest
import torch

import rushlight
from support import counting, run_python, same

NAMES = [
    *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
]
VIEWS = [
    lambda x: x,
    lambda x: x.T,
    lambda x: x[1:, ::2],
    lambda x: x[1, 2],
    lambda x: x[:1].expand(5, 4),
]
LARGE = 70_001


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("wrap", [lambda x: x, Legacy], ids=["versioned", "legacy"])
def test_every_type_and_layout_is_shared_with_torch(name, wrap):
    for view in VIEWS:
        ours = view(rushlight.arange(12).view(3, 4).to(getattr(rushlight, name)))
        theirs = view(torch.arange(12).view(3, 4).to(getattr(torch, name)))
        for mine, other in [
            (ours, torch.from_dlpack(wrap(ours))),
            (rushlight.from_dlpack(wrap(theirs)), theirs),
        ]:
            same(mine, other, exact=True)
            assert (mine.data_ptr(), mine.stride()) == (other.data_ptr(), other.stride())


@pytest.mark.parametrize("name", ["bool", "int32", "float16", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("rows", [1, 3, LARGE])
def test_jax_shares_both_ways(name, rows):
    ours = (rushlight.arange(rows * 2) % 5).view(rows, 2).to(getattr(rushlight, name))
    theirs = jax.numpy.from_dlpack(ours, copy=False)
    back = rushlight.from_dlpack(theirs, copy=False)
    assert theirs.unsafe_buffer_pointer() == ours.data_ptr() == back.data_ptr()
    assert (theirs.dtype.name, back.dtype) == (name, ours.dtype)
    assert theirs.tolist() == ours.tolist() == back.tolist()


@pytest.mark.parametrize("size", [3, LARGE])
def test_writes_show_both_ways_but_not_in_earlier_results(size):
    x = rushlight.ones(size) * 2
    earlier, view = x + 1, x[1:]
    array = np.from_dlpack(x)
    array[1] = 7
    later = view * 1
    x.mul_(2)
    assert (earlier[1].item(), later[0].item(), array[1]) == (3, 7, 14)


def test_empty_tensors_cross():
    assert torch.from_dlpack(rushlight.zeros(0, 3)).shape == (0, 3)
    assert rushlight.from_dlpack(torch.zeros(2, 0)).shape == (2, 0)


def test_a_reversed_view_is_copied_or_refused():
    x = rushlight.arange(4, dtype=rushlight.int32)
    for library in (np, torch, jax.numpy):
        assert library.from_dlpack(x[::-1]).tolist() == [3, 2, 1, 0]
    with pytest.raises(BufferError, match="reversed"):
        torch.from_dlpack(x[::-1], copy=False)
    assert torch.from_dlpack(x[None][::-1], copy=False).data_ptr() == x.data_ptr()


def test_a_reversed_array_is_shared():
    array = np.arange(4)
    rushlight.from_dlpack(array[::-1])[0] = 9
    assert array.tolist() == [0, 1, 2, 9]


def test_copy_makes_new_memory():
    x, array = rushlight.zeros(2), np.zeros(2)
    np.from_dlpack(x, copy=True)[0] = 1
    rushlight.from_dlpack(x, copy=True)[0] = 1
    rushlight.from_dlpack(array, copy=True, device="cpu")[0] = 1
    rushlight.from_dlpack(Legacy(array), copy=True)[0] = 1
    assert not (x.any() or array.any())


def test_read_only_memory_is_shared_and_never_written():
    array = np.zeros(2)
    x = rushlight.from_dlpack(np.broadcast_to(array, 2), copy=False)
    array[1] = 5
    with pytest.raises(RuntimeError, match="read-only"):
        x[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        x.numpy().flags.writeable = True
    assert x.tolist() == [0, 5]


def test_a_capsule_is_taken_once():
    capsule = rushlight.to_dlpack(rushlight.arange(2))
    assert rushlight.from_dlpack(capsule).tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="used up"):
        rushlight.from_dlpack(capsule)


def test_what_is_refused():
    x = rushlight.zeros(2)
    with pytest.raises(TypeError, match="got list"):
        rushlight.from_dlpack([1])
    with pytest.raises(BufferError, match="not a tensor type"):
        rushlight.from_dlpack(torch.zeros(2, dtype=torch.float4_e2m1fn_x2))
    with pytest.raises(BufferError, match="device type 8"):
        x.__dlpack__(dl_device=(8, 0))
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=5)


@pytest.mark.parametrize("take", [torch.from_dlpack, np.from_dlpack, rushlight.to_dlpack])
def test_the_export_ends_when_the_consumer_lets_go_on_any_thread(take):
    def kernels_in_a_chain():
        with counting() as grown:
            x.add_(1).mul_(2).add_(1).sum().item()
        return grown["kernels_run"]

    x = rushlight.zeros(LARGE)
    held = [take(x)]
    while_shared = kernels_in_a_chain()
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert kernels_in_a_chain() < while_shared


def test_the_producer_lives_as_long_as_any_view():
    array = np.arange(4.0)
    alive, view = weakref.ref(array), rushlight.from_dlpack(array)[2:]
    del array
    gc.collect()
    assert alive() is not None
    assert view.tolist() == [2, 3]
    del view
    assert alive() is None


def test_letting_go_keeps_an_exception():
    for make in (
        lambda: np.from_dlpack(rushlight.ones(2)),
        lambda: rushlight.to_dlpack(rushlight.ones(2)),
        lambda: rushlight.from_dlpack(np.ones(2)),
    ):
        with pytest.raises(ZeroDivisionError):
            print(make(), 1 / 0)


def test_exiting_with_memory_still_shared():
    done = run_python("""
        import os, numpy, torch, rushlight
        os.kept = [rushlight.to_dlpack(rushlight.ones(2)), torch.ones(2).__dlpack__()]
        os.kept += [torch.from_dlpack(rushlight.ones(2)), rushlight.from_dlpack(os.kept[1])]
        os.kept += [rushlight.from_dlpack(numpy.from_dlpack(rushlight.ones(2))), os.kept]
    """)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_subclass_is_imported_as_a_plain_tensor():
    class Metres(rushlight.Tensor):
        pass

    source = rushlight.zeros(2).as_subclass(Metres)
    imported = rushlight.from_dlpack(source)
    imported.add_(1)
    assert type(imported) is rushlight.Tensor and source.tolist() == [1, 1]
