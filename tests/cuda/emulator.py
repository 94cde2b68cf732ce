"""Runs generated CUDA C on the host, with its real launch geometry. It needs only g++.

Device memory is host memory that has been `allow`ed. A launch raises `Fault` for an access that is
misaligned or out of bounds, for undefined arithmetic, and for threads that diverge at a barrier or
a shuffle. Blocks, warps and threads run forwards, backwards and shuffled, by turns.
"""

import ctypes
import functools
import re
import struct
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
ALIGNMENT = 256
MOST_ARGUMENT_BYTES = 4096

_COMMON = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", "-U_FORTIFY_SOURCE"]
_CHECKED = [
    "-O0", "-w", "-ffp-contract=off", "-fno-exceptions", "-fno-asynchronous-unwind-tables",
    "-nostdlib", "-fvisibility-inlines-hidden",
    "-fsanitize=kernel-address,alignment,signed-integer-overflow,shift,integer-divide-by-zero",
    "-fsanitize=float-cast-overflow", "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0", "--param=asan-globals=0",
]  # fmt: skip
_ENTRY = re.compile(r'extern "C" __global__ void __launch_bounds__\((\d+)\) (\w+)')
_ARITHMETIC = re.compile(
    r"(float \w+ = )(\S+ [-+*/] \S+|-\w+|(?:fabs|fma|sqrt|floor|ceil|trunc|rint)f\(.*);"
)
_SHARED = """
__shared__ char keeps_the_section __attribute__((used));
extern __attribute__((visibility("hidden"))) char __start_shared_memory[], __stop_shared_memory[];
extern "C" { char* shared_bounds[] = {__start_shared_memory, __stop_shared_memory}; }
"""


class Fault(AssertionError):
    """A kernel did what a GPU would not allow."""


class Emulator:
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="rushlight-emulator-")
        self._entries = {}  # For each source, by name.
        self._libraries = 0
        self._lock = threading.RLock()
        self.order = 0
        self._runtime_path = self._build((HERE / "scheduler.cpp").read_text(), "-O1")
        self._runtime = ctypes.PyDLL(self._runtime_path)
        self._runtime.launch.restype = ctypes.c_char_p

    def _build(self, text, *options):
        self._libraries += 1
        path = f"{self._folder.name}/library{self._libraries}.so"
        command = [*_COMMON, "-o", path, "-x", "c++", "-", "-x", "none", *options]
        built = subprocess.run(command, input=text, text=True, capture_output=True)
        assert built.returncode == 0, built.stderr[:4000]
        return path

    def compile(self, sources):
        """Compile those that are new, in one call of the compiler. `launch` does so one by one."""
        with self._lock:
            if new := [each for each in dict.fromkeys(sources) if each not in self._entries]:
                parts = [_wrapped(number, source) for number, source in enumerate(new)]
                text = "\n".join([(HERE / "device.h").read_text(), _SHARED, *parts])
                library = ctypes.CDLL(self._build(text, *_CHECKED, self._runtime_path))
                for number, source in enumerate(new):
                    self._entries[source] = {
                        name: (library, number, int(most)) for most, name in _ENTRY.findall(source)
                    }

    def launch(self, source, entry, blocks, threads, arguments):
        """Run an entry whose one parameter is a structure, given as bytes."""
        with self._lock:
            self.compile([source])
            library, number, most_threads = self._entries[source][entry]
            needed = ctypes.c_int.in_dll(library, f"bytes{number}").value
            if not (0 < blocks < 1 << 31 and 0 < threads <= most_threads and threads % 32 == 0):
                raise Fault(f"{entry} cannot have {blocks} blocks of {threads} threads")
            if needed > min(len(arguments), MOST_ARGUMENT_BYTES):
                raise Fault(f"{entry} takes {needed} bytes of arguments, and has {len(arguments)}")
            self.order += 1
            shared = ctypes.byref(ctypes.c_void_p.in_dll(library, "shared_bounds"))
            function = library[f"{entry}_{number}"]
            fault = self._runtime.launch(function, arguments, blocks, threads, shared, self.order)
        if fault:
            raise Fault(f"{fault.decode()} in {entry}, on {blocks} x {threads} threads:\n{source}")

    def run(self, call):
        """Run each stage of a `Call`."""
        arguments = call.arguments
        if call.kernel.takes_address:
            block = self.allocate(len(arguments))
            block[:] = np.frombuffer(arguments, np.uint8)
            arguments = struct.pack("=Q", block.ctypes.data)
        for entry, grid in zip(call.kernel.entries, call.grids, strict=True):
            self.launch(call.kernel.source, entry, *grid, arguments)

    def allow(self, address, nbytes):
        """Let kernels touch this memory. Regions may share a start, but not otherwise overlap."""
        self._runtime.allow(ctypes.c_size_t(address), ctypes.c_size_t(nbytes))

    def forbid(self, address):
        self._runtime.forbid(ctypes.c_size_t(address))

    def allocate(self, nbytes):
        """Return an aligned array of junk bytes, which kernels may touch while its memory lives."""
        whole = np.full(nbytes + ALIGNMENT, 0xA5, np.uint8)
        memory = whole[-whole.ctypes.data % ALIGNMENT :][:nbytes]
        self.allow(memory.ctypes.data, nbytes)
        weakref.finalize(whole, self.forbid, memory.ctypes.data)
        return memory


def _wrapped(number, source):
    """Give a source its own namespace, and each entry a C function that takes a pointer."""
    calls = [
        f'extern "C" UNCHECKED void {name}_{number}(const Arguments* a) {{ {name}(*a); }}'
        for _, name in _ENTRY.findall(source)
    ]
    size = f'extern "C" {{ int bytes{number} = sizeof(Arguments); }}'
    private = _ARITHMETIC.sub(r"\1ROUNDED(\2);", source).replace('extern "C"', "static")
    return "\n".join([f"namespace source{number} {{", private, *calls, size, "}"])


@functools.cache
def emulator():
    """Return the process's one emulator."""
    return Emulator()
