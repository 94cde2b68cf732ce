"""Sharing a GPU's memory through DLPack and `__cuda_array_interface__`."""

import gc
import weakref
from types import SimpleNamespace

import pytest
import torch

import rushlight
from rushlight import cuda
from rushlight._core import gpus
from rushlight._ops.exchange import capsules

pytestmark = pytest.mark.usefixtures("gpu")


class Foreign:
    """Another library's 100 floats, which are still being filled on a stream of its own."""

    def __init__(self, number):
        self.stream = gpus.module("cupy.cuda").Stream(non_blocking=True)
        with self.stream:
            self.memory = gpus.module("cupy").get_default_memory_pool().malloc(400)
        self.source = rushlight.full((100,), float(number), pin_memory=True)
        self.copy(self.memory.ptr, self.source.data_ptr())
        self.__cuda_array_interface__ = {
            "data": (self.memory.ptr, False),
            "shape": (100,),
            "typestr": "<f4",
            "stream": self.stream.ptr,
            "version": 3,
        }

    def copy(self, target, source):
        gpus.runtime().memcpyAsync(target, source, 400, 4, self.stream.ptr)

    def read(self):
        self.copy(self.source.data_ptr(), self.memory.ptr)
        self.stream.synchronize()
        return set(self.source.tolist())

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        event = gpus.module("cupy.cuda").Event()
        event.record(self.stream)
        gpus.runtime().streamWaitEvent(stream, event.ptr)
        place = rushlight.device("cuda:0"), self.memory.ptr, rushlight.float32, (100,), None
        return capsules.pack(capsules.Memory(*place, self), is_versioned=True)


@pytest.mark.parametrize("take", [rushlight.from_dlpack, rushlight.as_tensor, rushlight.asarray])
def test_taking_waits_for_the_producer_and_shares(take):
    theirs = Foreign(3)
    with cuda.Stream() as side:
        ours = take(theirs)
        doubled = ours * 2
        ours += 1
    side.synchronize()
    assert (ours.data_ptr(), set(doubled.tolist()), theirs.read()) == (theirs.memory.ptr, {6}, {4})


def test_the_producer_lives_until_our_work_is_done():
    theirs = Foreign(3)
    alive, doubled = weakref.ref(theirs), rushlight.from_dlpack(theirs) * 2
    was_done = cuda.current_stream().query()
    del theirs
    gc.collect()
    assert was_done or alive() is not None
    cuda.synchronize()
    assert (alive(), set(doubled.tolist())) == (None, {6})


def test_copies_of_foreign_arrays():
    theirs = Foreign(3)
    copied = rushlight.tensor(theirs).add_(1)
    theirs.__cuda_array_interface__["data"] = theirs.memory.ptr, True
    read_only = rushlight.asarray(theirs, copy=False)
    with pytest.raises(RuntimeError, match="read-only"):
        read_only.add_(2)
    assert (set(copied.tolist()), set(read_only.tolist()), theirs.read()) == ({4}, {3}, {3})


def test_the_consumers_stream_waits_and_its_memory_outlives_the_tensor():
    theirs = Foreign(0)
    with cuda.Stream():
        x = rushlight.ones(100, device="cuda") * 7
    assert x.__dlpack_device__() == (2, 0)
    memory = capsules.unpack(x.__dlpack__(stream=theirs.stream.ptr))
    theirs.copy(theirs.memory.ptr, memory.address)
    x_stream = x._storage.value.memory.home.public
    del x, memory
    with x_stream:
        assert rushlight.zeros(100, device="cuda").cpu().sum() == 0
    assert theirs.read() == {7}


def test_sharing_ends_with_the_capsule():
    x = rushlight.ones(100, device="cuda")
    alias = rushlight.from_dlpack(x.__dlpack__())
    x += 1
    assert (rushlight.explain(x * 2), set(alias.tolist())) == ("nothing is pending", {2})
    del alias
    cuda.synchronize()
    assert "kernel" in rushlight.explain(x * 2)


def test_bad_streams_and_copies_to_the_host():
    x = rushlight.ones(3, device="cuda")
    for stream in (0, -2, "1"):
        with pytest.raises(ValueError, match="stream must be"):
            x.__dlpack__(stream=stream)
    assert torch.from_dlpack(x.__dlpack__(dl_device=(1, 0))).tolist() == [1, 1, 1]
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(1, 0), copy=False)


def test_the_array_interface():
    assert not hasattr(rushlight.ones(1), "__cuda_array_interface__")
    x = (rushlight.arange(6.0, device="cuda") * 2).view(2, 3)[:, 1:]
    assert x.__cuda_array_interface__ == {
        "data": (x.data_ptr(), False),
        "shape": (2, 2),
        "strides": (12, 4),
        "typestr": "<f4",
        "stream": 1,
        "version": 3,
    }
    with cuda.Stream() as side:
        x += 1
        interface = x.__cuda_array_interface__
    assert interface["stream"] == side.cuda_stream
    alias = rushlight.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
    assert alias.tolist() == [[3, 5], [9, 11]]


def test_with_the_real_pytorch_and_cupy(request):
    if request.config.getoption("device") != "cuda":
        pytest.skip("PyTorch and CuPy need a real GPU")
    import cupy

    x = rushlight.ones(1000, device="cuda") * 2
    torch.from_dlpack(x).add_(1)
    cupy.from_dlpack(x)[:] += 1
    cupy.asarray(x)[:] += 1
    assert set(x.tolist()) == {5}
    for theirs in (torch.ones(1000, device="cuda"), cupy.ones(1000)):
        rushlight.from_dlpack(theirs).add_(1)
        rushlight.as_tensor(theirs).add_(1)
        assert set(theirs.tolist()) == {3}
