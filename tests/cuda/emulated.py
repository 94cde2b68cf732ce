"""Runs the work of ordinary tensors through a GPU's plans and kernels, on the emulator."""

import contextlib
import ctypes
import importlib
import sys
from unittest import mock

import numpy as np

import rushlight
from cuda.emulator import emulator
from rushlight import _graph
from rushlight._backends.cpu import launch
from rushlight._backends.cpu.memory import address_of
from rushlight._backends.cuda.kernel import routine_call
from rushlight._backends.cuda.nvrtc import compile_cubin
from rushlight._graph.packed import unpacked
from rushlight._graph.trace import Trace
from rushlight._kernel.gpu.routines import on_gpu
from rushlight._kernel.gpu.threads import TARGET
from rushlight._schedule.gpu.plan import GridPlan
from rushlight._schedule.plan import Plan
from support import changed, same, to_torch

_evaluate = importlib.import_module("rushlight._graph.evaluate")


def _region(value):
    return address_of(value.memory), value.nbytes


class Runner:
    """Stands in for the CPU's plans and routines, and keeps each call that it has run."""

    def __init__(self):
        self.calls, self.launches = [], []
        self._inputs, self._results = [], {}

    @property
    def sources(self):
        return [call.kernel.source for call in self.calls]

    def start(self, trace):
        self._inputs, self._results = [_region(value) for value, _ in trace.pointers], {}

    def plan(self, key):
        plan = GridPlan(key)
        for each in plan.launches:
            each.run = lambda *arguments, each=each: self._launch(each, *arguments)
        return plan

    def _launch(self, launch, addresses, scalars, commit=None):
        for slot, nbytes, donor in launch.allocations:
            self._results[slot] = addresses[slot], nbytes
            if donor is None:
                ctypes.memset(addresses[slot], 0xA5, nbytes)
        results = [self._results[slot] for slot in launch.slots if slot in self._results]
        self.launches.append(launch)
        self._run(launch.call(addresses, scalars), self._inputs + results)
        if commit is not None:
            commit()

    def routine(self, name, routine, tensors):
        tensors = [*map(unpacked, tensors)]
        _graph.make_ready(*tensors)
        routine = on_gpu(routine, len(tensors))
        temporaries = [emulator().allocate(nbytes) for nbytes in routine.temporaries]
        addresses = [*map(_graph.host.address, tensors), *map(address_of, temporaries)]
        regions = [_region(tensor._storage.value) for tensor in tensors]
        self._run(routine_call(routine, addresses), regions)

    def _run(self, call, regions):
        self.calls.append(call)
        for region in regions:
            emulator().allow(*region)
        try:
            emulator().run(call)
        finally:
            for address, _ in regions:
                emulator().forbid(address)


@contextlib.contextmanager
def emulated(**controls):
    """Run all kernels on the emulator for a while, and yield the `Runner`."""
    runner, trace, run_routine = Runner(), Trace.__init__, _graph.run_routine

    def traced(self, *arguments):
        trace(self, *arguments)
        runner.start(self)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(Trace, "__init__", traced))
        stack.enter_context(mock.patch.object(_evaluate, "planned", runner.plan))
        stack.enter_context(mock.patch.object(launch, "target", lambda: TARGET))
        for name, module in list(sys.modules.items()):
            if name.startswith("rushlight._ops") and vars(module).get("run_routine") is run_routine:
                stack.enter_context(mock.patch.object(module, "run_routine", runner.routine))
        stack.enter_context(changed(**controls))
        yield runner


def agree(function, **closeness):
    """Assert that `function()` gives the CPU's tensors on the emulator. Return the `Runner`."""

    def results():
        rushlight.manual_seed(0)
        found = function()
        found = list(found) if isinstance(found, tuple | list) else [found]
        _graph.make_ready(*found)
        return found

    def noting_sources(key):
        sources.extend(each.kernel.source for each in GridPlan(key).launches)
        return Plan(key)

    sources = []
    with mock.patch.object(_evaluate, "planned", noting_sources), changed(small=0):
        expected = [to_torch(each) for each in results()]
    emulator().compile(sources)  # One call of the compiler costs less than several.
    with emulated(small=0) as runner:
        same(results(), expected, **(closeness or {"exact": True}))
    assert runner.calls
    return runner


def whole(*shape, dtype=rushlight.float32, low=-9, high=10, seed=0):
    """Return a ready tensor of small whole numbers, whose sums are exact in any order."""
    array = np.random.default_rng(seed).integers(low, high, shape)
    if dtype is rushlight.bfloat16:
        return _graph.from_array(
            (array.astype(np.float32).view(np.uint32) >> 16).astype("u2"), dtype
        )
    return _graph.from_array(array, dtype)


def normal(*shape, dtype=rushlight.float32, seed=0):
    return _graph.from_array(np.random.default_rng(seed).standard_normal(shape), dtype)


def assert_compiles(sources):
    """Compile with NVRTC for an H100. Without CuPy this fails, since it must not go untested."""
    for source in dict.fromkeys(sources):
        assert "#include" not in source
        assert compile_cubin(source, 90).startswith(b"\x7fELF")
