"""The part of CUDA's runtime that Rushlight uses, under CuPy's names, on host memory.

Streams really defer their work. It runs as late as CUDA allows, and when a whole device is waited
for, the latest work runs first. The pool reuses memory at once and fills it with junk. So a missing
wait, or a buffer that is freed early, gives a wrong answer.
"""

import bisect
import collections
import ctypes
import itertools
import threading
import weakref
from types import SimpleNamespace

import numpy as np

from cuda.emulator import emulator
from rushlight._backends.cuda.render import entry_name

DEVICES = 2
JUNK = 0xA5
_POLLS_BEFORE_PROGRESS = 200
_LARGEST_UNATTENDED_UPLOAD = 64 << 10  # From pageable memory. CUDA may wait to stage a larger one.


class Regions:
    """Runs of memory, each with the number of a device."""

    def __init__(self):
        self._runs = []

    def add(self, block, device):
        bisect.insort(self._runs, (block.ctypes.data, block.size, device))

    def remove(self, block):
        del self._runs[bisect.bisect(self._runs, (block.ctypes.data,))]

    def find(self, address):
        """Return the start, size and device of the run that has an address, or None."""
        count = bisect.bisect(self._runs, (address + 1,))
        return self._runs[count - 1] if count and address < sum(self._runs[count - 1][:2]) else None


class _Current(threading.local):
    def __init__(self):
        self.device, self.streams = 0, {}  # By device.
        self.entered = [[] for _ in range(DEVICES)]


class Machine:
    def __init__(self):
        self.streams = weakref.WeakValueDictionary()  # By device and handle.
        self.events = weakref.WeakValueDictionary()
        self.busy = set()  # Streams with work, which outlive their last handle.
        self.clock, self.lock = itertools.count(3), threading.RLock()
        self.watchers = []  # Each hears the size of every copy to the host.
        self.launches = 0  # Of kernels, each of which may have several stages.
        self.waits = 0  # Calls at which the host would stand still until the GPU had caught up.
        self.products = []  # The types in and out, and the compute type, of each of cuBLAS's.
        self.unbuilt = []  # Sources that have been loaded since the last launch ran.
        self.host_kernels, self.device_regions, self.pinned_regions = {}, Regions(), Regions()


machine, current = Machine(), _Current()


class Point:
    """A place in a stream's work."""

    def __init__(self, stream):
        self.stream, self.number, self.polls = stream, stream.enqueued, 0

    def reach(self):
        with machine.lock:
            while self.stream.done_count < self.number:
                work = self.stream.work[0]
                try:
                    work()
                finally:
                    self.stream.work.popleft()
                    self.stream.done_count += 1
            if not self.stream.work:
                machine.busy.discard(self.stream)

    def poll(self):
        self.polls += 1
        if self.polls > _POLLS_BEFORE_PROGRESS:
            self.reach()
        return self.stream.done_count >= self.number


class Line:
    """One stream's work."""

    def __init__(self, device):
        self.device, self.work = device, collections.deque()
        self.enqueued = self.done_count = self.latest = 0

    def put(self, work):
        with machine.lock:
            self.work.append(work)
            self.enqueued, self.latest = self.enqueued + 1, next(machine.clock)
            machine.busy.add(self)


_default_lines = [Line(device) for device in range(DEVICES)]


def line_of(handle):
    """Return a stream's work. As in CUDA, it must belong to the current device."""
    return _default_lines[current.device] if handle < 2 else machine.streams[current.device, handle]


def current_line():
    return line_of(get_current_stream().ptr)


def get_current_stream(device_id=-1):
    return current.streams.get(current.device, Stream.null)


class Stream:
    def __init__(self, null=False, non_blocking=False, ptds=False, priority=None):
        assert null or non_blocking, "only streams that ignore the default one are simulated"
        self.ptr, self._end = 0 if null else next(machine.clock), None
        if not null:
            self._line = machine.streams[current.device, self.ptr] = Line(current.device)

    def use(self):
        line_of(self.ptr)
        current.streams[current.device] = self

    def __enter__(self):
        self.use()
        current.entered[current.device].append(self)
        return self

    def __exit__(self, *args):
        """As in CuPy, this goes back to the enclosing block's stream, whatever was in use."""
        entered = current.entered[current.device]
        entered.pop()
        (entered[-1] if entered else Stream.null).use()

    @property
    def done(self):
        line = line_of(self.ptr)
        if self._end is None or (self._end.stream, self._end.number) != (line, line.enqueued):
            self._end = Point(line)
        return self._end.poll()

    def synchronize(self):
        machine.waits += 1
        Point(line_of(self.ptr)).reach()

    def wait_event(self, event):
        Runtime.streamWaitEvent(self.ptr, event.ptr)


Stream.null = Stream(null=True)


class Event:
    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self.ptr, self._device, self._is_timed = (
            next(machine.clock),
            current.device,
            not disable_timing,
        )
        machine.events[self.ptr], self._point = self, None

    def record(self, stream=None):
        Runtime.eventRecord(self.ptr, stream.ptr)

    @property
    def done(self):
        return self._point is None or self._point.poll()

    def synchronize(self):
        machine.waits += 1
        self._point.reach()


def get_elapsed_time(start_event, end_event):
    """Count each piece of work between the two as a millisecond."""
    assert all(each._is_timed and each.done for each in (start_event, end_event))
    return float(end_event._point.number - start_event._point.number)


class Runtime:
    class CUDARuntimeError(RuntimeError):
        pass

    def driverGetVersion():
        return 12090

    def getDeviceCount():
        return DEVICES

    def getDevice():
        return current.device

    def setDevice(device):
        assert 0 <= device < DEVICES
        current.device = device

    def getDeviceProperties(device):
        numbers = {"major": 9, "minor": 0, "totalGlobalMem": 1 << 30, "multiProcessorCount": 1}
        return {"name": b"Simulated GPU", **numbers}

    def memGetInfo():
        return (1 << 30) - pool.total_bytes(), 1 << 30

    def pointerGetAttributes(ptr):
        return SimpleNamespace(type=2, device=machine.device_regions.find(ptr)[2])

    def deviceSynchronize():
        machine.waits += 1
        lines = [line for line in machine.busy if line.device == current.device]
        for line in sorted(lines, key=lambda line: -line.latest):
            Point(line).reach()

    def eventRecord(event, stream):
        event = machine.events[event]
        assert event._device == current.device, "an event must be on its stream's device"
        event._point = Point(line_of(stream))

    def streamWaitEvent(stream, event, flags=0):
        line_of(stream).put(machine.events[event]._point.reach)

    def memcpyAsync(dst, src, size, kind, stream):
        line = line_of(stream)
        to_device, from_device = (machine.device_regions.find(each) for each in (dst, src))
        assert kind == 4 and (to_device or from_device)
        for address, region in ((dst, to_device), (src, from_device)):
            assert region is None or address + size <= sum(region[:2]), "a copy is out of bounds"
        if not to_device:
            for watcher in machine.watchers:
                watcher(size)
        if not (from_device or machine.pinned_regions.find(src)):
            src = ctypes.string_at(src, size)  # Pageable memory is read at once.
            machine.waits += size > _LARGEST_UNATTENDED_UPLOAD
        line.put(lambda: ctypes.memmove(dst, src, size))
        if not (to_device or machine.pinned_regions.find(dst)):
            machine.waits += 1
            Point(line).reach()


class OutOfMemoryError(MemoryError):
    pass


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id=-1):
        self.ptr, self._owner = ptr, owner


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


def _lent(block, idle):
    """Return a pointer to a block, which joins a list once the pointer is gone: at any moment."""
    memory = UnownedMemory(block.ctypes.data, block.size, None)
    weakref.finalize(memory, idle.append, block).atexit = False
    return MemoryPointer(memory, 0)


class MemoryPool:
    """Unlike CuPy's, it never empties itself, so that Rushlight's own retry is what is tested."""

    def __init__(self):
        self._idle = collections.defaultdict(list)  # By stream and size.
        self._totals, self._limit = [0] * DEVICES, 0

    def malloc(self, size):
        line = current_line()
        idle = self._idle[line, size]
        if idle:
            block = idle.pop()
        elif self.total_bytes() + size > (self._limit or 1 << 32):
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes.")
        else:
            block = emulator().allocate(size)
            self._totals[current.device] += size
            machine.device_regions.add(block, current.device)
        line.put(lambda: block.fill(JUNK))
        return _lent(block, idle)

    def free_all_blocks(self, stream=None):
        Runtime.deviceSynchronize()  # As `cudaFree` does.
        for (line, size), idle in list(self._idle.items()):
            while idle and line.device == current.device:
                machine.device_regions.remove(idle.pop())
                self._totals[current.device] -= size

    def total_bytes(self):
        return self._totals[current.device]

    def set_limit(self, size=None, fraction=None):
        self._limit = size


pool = MemoryPool()
_idle_pinned = collections.defaultdict(list)


def alloc_pinned_memory(size):
    idle = _idle_pinned[size]
    if idle:
        block = idle.pop()
    else:
        block = np.empty(size, np.uint8)
        machine.pinned_regions.add(block, 0)
    block.fill(JUNK)
    return _lent(block, idle)


class Module:
    """Its "cubin" is CUDA C for the emulator, or else the name of one of `host_kernels`."""

    def load(self, cubin):
        self._source, self._device = cubin.decode(), current.device
        self._host_kernel = machine.host_kernels.pop(self._source, None)
        if self._host_kernel is None:
            machine.unbuilt.append(self._source)

    def get_function(self, name):
        def run(blocks, threads, arguments):
            if self._host_kernel is not None:
                return self._host_kernel(arguments)
            emulator().compile(machine.unbuilt)
            machine.unbuilt.clear()
            emulator().launch(self._source, name, blocks, threads, arguments)

        def function(grid, block, args, shared_mem=0, stream=None):
            (parameter,) = args
            assert parameter.size == 1 and not shared_mem and self._device == current.device
            arguments = parameter.tobytes()
            machine.launches += name == entry_name(0)
            line_of(stream.ptr).put(lambda: run(*grid, *block, arguments))

        return function


class Device:
    compute_capability = "90"
    cublas_handle, cusolver_handle = 11, 12

    def __init__(self, device=None):
        self.id = current.device if device is None else device
