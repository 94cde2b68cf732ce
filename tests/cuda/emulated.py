"""Compares work on a simulated GPU, whose kernels run on the emulator, with the CPU's."""

import contextlib
from unittest import mock

import numpy as np

import rushlight
from cuda.simulated import simulated_gpus
from rushlight._backends.cuda import launcher
from rushlight._backends.cuda.nvrtc import compile_cubin
from rushlight._devices.cuda import Interface
from rushlight._prims import from_array
from support import Placement, changed, same, to_torch, working_on


class Runner:
    """Keeps each call of a kernel, and each launch of a plan."""

    def __init__(self):
        self.calls, self.launches = [], []

    @property
    def sources(self):
        return [call.kernel.source for call in self.calls]


@contextlib.contextmanager
def emulated():
    """Put new tensors on an emulated GPU for a while, and yield the `Runner`."""
    runner, launch_call, launch_planned = Runner(), launcher.launch, Interface.launch

    def noting_call(queue, call, *others):
        runner.calls.append(call)
        launch_call(queue, call, *others)

    def noting_launch(device, launch, execution):
        runner.launches.append(launch)
        launch_planned(device, launch, execution)

    with (
        simulated_gpus("emulated"),
        working_on("cuda"),
        mock.patch.object(launcher, "launch", noting_call),
        mock.patch.object(Interface, "launch", noting_launch),
    ):
        yield runner


def agree(function, *inputs, **closeness):
    """Assert that a function gives the CPU's tensors on the emulator. Return the `Runner`."""

    def results():
        rushlight.manual_seed(0)
        found = function(*[each.to(Placement.device) for each in inputs])
        found = list(found) if isinstance(found, tuple | list) else [found]
        rushlight.evaluate(*found)
        return found

    with changed(small=0):
        expected = [to_torch(each) for each in results()]
    with emulated() as runner:
        found = results()
        assert all(each.is_cuda for each in found)
        same(found, expected, **(closeness or {"exact": True}))
    assert runner.calls
    return runner


def whole(*shape, dtype=rushlight.float32, low=-9, high=10, seed=0):
    """Return a ready tensor of small whole numbers, whose sums are exact in any order."""
    array = np.random.default_rng(seed).integers(low, high, shape)
    if dtype is rushlight.bfloat16:
        array = (array.astype(np.float32).view(np.uint32) >> 16).astype("u2")
    return from_array(array, dtype).to(Placement.device)


def normal(*shape, dtype=rushlight.float32, seed=0):
    array = np.random.default_rng(seed).standard_normal(shape)
    return from_array(array, dtype).to(Placement.device)


def assert_compiles(sources):
    """Compile with NVRTC for an H100. Without CuPy this fails, since it must not go untested."""
    for source in dict.fromkeys(sources):
        assert "#include" not in source
        assert compile_cubin(source, 90).startswith(b"\x7fELF")
