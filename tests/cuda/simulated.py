"""Puts two simulated GPUs in CuPy's place.

With "emulated", kernels are the generated CUDA C, on the emulator. With "routed", the CPU's kernels
run in their place, which is much quicker and tests everything else.
"""

import collections
import contextlib
import functools
import struct
from types import SimpleNamespace
from unittest import mock

import rushlight
from cuda import simulated_libraries as libraries
from cuda import simulated_runtime as runtime
from rushlight._backends.cpu import launch
from rushlight._backends.cuda import checks, kernel, memory
from rushlight._backends.cuda.render import entry_name
from rushlight._backends.events import observers
from rushlight._core import gpus
from rushlight._core.settings import counters, settings
from rushlight._devices.cuda import Interface
from rushlight._kernel.gpu import routines
from rushlight._kernel.gpu.threads import Grid
from rushlight._schedule.launches import Launch, Plan
from rushlight._schedule.plan import plan_for_cpu
from rushlight._schedule.program import Key

_CUDA_NAMES = """
    Device Event MemoryPointer Module Stream UnownedMemory alloc_pinned_memory get_current_stream
    get_elapsed_time
"""
_cuda = SimpleNamespace(**{name: getattr(runtime, name) for name in _CUDA_NAMES.split()})
MODULES = {
    "cupy": SimpleNamespace(
        cuda=_cuda,
        linalg=libraries.linalg,
        ndarray=libraries.ndarray,
        get_default_memory_pool=lambda: runtime.pool,
        **libraries.functions,
    ),
    "cupy.cuda": _cuda,
    "cupy.cuda.runtime": runtime.Runtime,
    "cupy.fft": libraries.fft,
    "cupy_backends.cuda.libs": SimpleNamespace(
        cublas=libraries.cublas, cusolver=libraries.cusolver
    ),
    "cupyx": SimpleNamespace(errstate=lambda *, linalg: contextlib.nullcontext()),
}


class _HostKernel:
    """Looks like a GPU's kernel, and runs the CPU's."""

    entries, takes_address = (entry_name(0),), False

    def __init__(self, recipes, work):
        self.loaded, self._recipes, self._work = {}, recipes, work

    def cubin(self, architecture):
        built, work = launch.kernel_for(*self._recipes), self._work

        def run(arguments):
            watching, observers[:] = observers[:], []
            try:
                built.run(arguments, work, "", 0)
            finally:
                observers[:] = watching
            counters.kernels_run -= 1  # It was counted when it was launched.

        runtime.machine.host_kernels[str(id(self))] = run
        return str(id(self)).encode()

    def call(self, arguments):
        return kernel.Call(self, (Grid(1),), arguments)


class _HostLaunch(Launch):
    _FIELDS = """
        recipes work slots scalars pack integers allocations steps owners finished bytes_moved names
    """

    def __init__(self, model):
        super().__init__(*[getattr(model, name) for name in self._FIELDS.split()])
        self.released, self._host = model.released, _HostKernel(model.recipes, model.work)

    def call(self, addresses, scalars):
        return self._host.call(self.arguments(addresses, scalars))


def _host_plan(device, key):
    plan = plan_for_cpu(Key(*key))
    return Plan([*map(_HostLaunch, plan.launches)], plan.unstored, plan.slots, plan.write_is_safe)


def _host_routine_call(routine, addresses):
    words = *addresses, *routine.integers
    return _HostKernel(routine.recipes, routine.work).call(struct.pack(f"={len(words)}q", *words))


@contextlib.contextmanager
def simulated_gpus(kind):
    changes = [
        (gpus, "module", MODULES.__getitem__),
        (gpus, "survey", functools.cache(gpus.survey.__wrapped__)),
        (kernel.Kernel, "cubin", lambda self, architecture: self.source.encode()),
        (checks, "_under_way", collections.deque()),
        (checks, "_failures", []),
    ]
    if kind == "routed":
        changes += [
            (Interface, "plan", _host_plan),
            (routines, "on_gpu", lambda routine, tensors: routine),
            (kernel, "routine_call", _host_routine_call),
        ]
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        stack.enter_context(mock.patch.dict(memory.usage))  # Its keys are the GPUs that are in use.
        stack.enter_context(rushlight.device("cpu"))
        _forget_kernels()
        try:
            yield
            _finish()
        finally:
            _forget_kernels()


def _forget_kernels():
    """A kernel that was loaded for one kind of device is no use to another."""
    kernel._cached_kernel.cache_clear()
    settings.change()


def _finish():
    """Run all that is left, so that its faults show, and nothing waits for it later."""
    for device in range(runtime.DEVICES):
        rushlight.cuda.synchronize(device)
    rushlight.cuda.empty_cache()
