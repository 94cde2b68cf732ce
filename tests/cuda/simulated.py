"""Puts two simulated GPUs in CuPy's place.

With "emulated", kernels are the generated CUDA C, on the emulator. With "routed", the CPU's kernels
run in their place, which is much quicker and tests everything else.
"""

import contextlib
import functools
import importlib
import struct
from types import SimpleNamespace
from unittest import mock

import rushlight
from cuda import simulated_libraries as libraries
from cuda import simulated_runtime as runtime
from rushlight._backends.cpu import launch
from rushlight._backends.cuda import kernel
from rushlight._core import gpus
from rushlight._core.device import CPU, defaults
from rushlight._core.settings import settings
from rushlight._kernel.gpu import routines
from rushlight._kernel.gpu.threads import Grid
from rushlight._schedule.plan import Plan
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

    entries, takes_address = ("whole",), False

    def __init__(self, recipes, work):
        self.loaded, self._recipes, self._work = {}, recipes, work

    def cubin(self, architecture):
        built, work = launch.kernel_for(*self._recipes), self._work

        def run(arguments):
            with mock.patch.object(launch, "observers", []):
                built.run(arguments, work, "", 0)
            launch.counters.kernels_run -= 1  # It was counted when it was launched.

        runtime.machine.host_kernels[str(id(self))] = run
        return str(id(self)).encode()

    def call(self, arguments):
        return kernel.Call(self, (Grid(1),), arguments)


@functools.lru_cache(maxsize=1024)
def _host_plan(key):
    plan = Plan(Key(*key))
    for each in plan.launches:
        host = _HostKernel(each.recipes, each.work)
        each.call = lambda *given, each=each, host=host: host.call(each.arguments(*given))
    return plan


def _host_routine_call(routine, addresses):
    words = *addresses, *routine.integers
    return _HostKernel(routine.recipes, routine.work).call(struct.pack(f"={len(words)}q", *words))


@contextlib.contextmanager
def simulated_gpus(kind):
    changes = [
        (gpus, "module", MODULES.__getitem__),
        (gpus, "survey", functools.cache(gpus.survey.__wrapped__)),
        (kernel.Kernel, "cubin", lambda self, architecture: self.source.encode()),
    ]
    if kind == "routed":
        changes += [
            (importlib.import_module("rushlight._graph.evaluate"), "grid_plan_for", _host_plan),
            (routines, "on_gpu", lambda routine, tensors: routine),
            (kernel, "routine_call", _host_routine_call),
        ]
    before = settings.has_gpu, defaults.device
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        try:
            defaults.device = CPU
            yield
            _finish()
        finally:
            settings.has_gpu, defaults.device = before
            # A kernel that was loaded here is no use to a real device.
            kernel._cached_kernel.cache_clear()
            settings.change()


def _finish():
    """Run all that is left, so that its faults show, and nothing waits for it later."""
    for device in range(runtime.DEVICES):
        rushlight.cuda.synchronize(device)
    libraries.fft.config.clear_plan_cache()
