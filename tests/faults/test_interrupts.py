"""An exception at any point of a program leaves each tensor whole and the library usable.

Compiled code has no lines to stop at, so with the compiled core this file runs in both forms.
"""

import dis
import functools
import itertools
import os
import re
import sys

import numpy as np
import pytest

import rushlight
from rushlight._backends.cpu import background
from rushlight._backends.cpu.memory import buffer_pool
from rushlight._controls import controls
from rushlight._core.native import IS_COMPILED
from rushlight._lazy import claims, fusing
from rushlight._lazy.state import current, lock
from support import changed, run_python

SIZE = 20_000
WARM_UP = 5
PACKAGE = os.path.dirname(rushlight.__file__)
_LETTERS = {"NOP": "N", "SWAP": "S", "LOAD_CONST": "K", "PRECALL": "P", "CALL": "C"}
START = np.arange(SIZE, dtype=np.float32) % 50


@functools.cache
def out_of_reach(code):
    """Return the places that the interpreter leaves unprotected, since no signal arrives there.

    They are the start of a `try`, and the steps from a block's end to the call of its `__exit__`.
    """
    steps = list(dis.get_instructions(code))
    names = "".join(_LETTERS.get(step.opname, ".") for step in steps)
    spans = [found.span() for found in re.finditer("N|S?KKKP?C", names)]
    return {step.offset for start, stop in spans for step in steps[start:stop]}


class Interrupter:
    """Raises at the given step of the package's code. The interpreter then stops tracing."""

    def __init__(self, step, event, within):
        self.left, self.event, self.within = step, event, within

    def __call__(self, frame, event, argument):
        name = frame.f_code.co_filename
        if not name.startswith(self.within):
            return None
        frame.f_trace_opcodes = self.event == "opcode"
        if event == self.event and frame.f_lasti not in out_of_reach(frame.f_code):
            self.left -= 1
            if self.left < 0:
                raise KeyboardInterrupt
        return self


def is_interrupted(action, step, event, within=PACKAGE):
    outer = sys.gettrace()
    sys.settrace(Interrupter(step, event, within))
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(outer)
    return False


def holds(tensor, *choices):
    array = np.array(tensor.clone())
    return any(np.array_equal(array, choice) for choice in choices)


def pending_update():
    x = rushlight.tensor(START)
    x.mul_(2).add_(1)
    yield lambda: rushlight.evaluate(x)
    assert holds(x, START * 2 + 1)


def update_with_a_reduction_and_an_earlier_reader():
    x = rushlight.tensor(START)
    earlier = x + 3
    x.sub_(x.max())
    yield lambda: rushlight.evaluate(earlier, x)
    assert holds(x, START - 49) and holds(earlier, START + 3)


def partial_write():
    x = rushlight.tensor(START)
    earlier = x * 2
    yield lambda: x[1:].add_(1)
    assert holds(x, START, np.r_[0, START[1:] + 1]) and holds(earlier, START * 2)


def product_added_in_place():
    a, x = rushlight.tensor(START.reshape(200, 100)), rushlight.tensor(np.ones((200, 200), "f"))
    x += a @ a.T
    yield lambda: rushlight.evaluate(x)
    assert holds(x, START.reshape(200, 100) @ START.reshape(200, 100).T + 1)


def scan():
    x = rushlight.tensor(START).add_(1)
    yield lambda: x.cumsum(0)
    assert holds(x.cumsum(0), (START + 1).cumsum())


def shared_write():
    array = START.copy()
    x = rushlight.from_numpy(array)
    yield lambda: x.add_(1)
    seen = array.copy()
    assert holds(x, START, START + 1) and holds(x, seen)


def end_of_a_fuse_block():
    array = START.copy()
    x = rushlight.from_numpy(array)
    with rushlight.fuse():
        earlier = x * 2
        x.add_(1)
        yield lambda: rushlight.from_numpy(START[:1])  # This settles, as the block's end does.
    assert np.array_equal(array, START + 1) and holds(earlier, START * 2) and holds(x, array)


def export():
    x = rushlight.tensor(START).add_(1)
    earlier = x * 2
    yield x.numpy
    x.numpy()[:] = 0
    assert holds(earlier, START * 2 + 2) and holds(x, START * 0)


def small_ops():
    x, y = rushlight.tensor(START[:50]), rushlight.tensor(START[:50])
    yield lambda: x[1:].add_(y[1:], alpha=2)
    assert holds(x, START[:50], START[:50] * 3) and holds(y, START[:50])


def checked_indices():
    x, place = rushlight.tensor(START[:50]), rushlight.tensor([3])
    yield lambda: x.index_add_(0, place, x[place])
    assert holds(x, START[:50], np.where(START[:50] == 3, 6, START[:50]))
    with pytest.raises(IndexError):
        x[place.fill_(2**40)]


PROGRAMS = [
    pending_update,
    update_with_a_reduction_and_an_earlier_reader,
    partial_write,
    product_added_in_place,
    scan,
    shared_write,
    end_of_a_fuse_block,
    export,
    small_ops,
    checked_indices,
]


def interrupt_everywhere(program, event, within=PACKAGE):
    for _ in range(WARM_UP):  # Fill the caches, so that each run takes the same steps.
        for action in program():
            action()
    for step in itertools.count():
        for action in program():
            was_interrupted = is_interrupted(action, step, event, within)
            assert not (lock._is_owned() or current().is_inside_op or current().interceptor), step
        background.finish(background.kernels)
        claims.end_abandoned()
        assert not claims.active, step
        if not was_interrupted:
            break
    assert step > 20 or IS_COMPILED
    buffer_pool.trim(0)
    assert buffer_pool.idle_bytes == sum(chunk.size - chunk.used for chunk in buffer_pool._loans)
    assert buffer_pool.live_bytes == sum(chunk.used for chunk in buffer_pool._loans)


@pytest.mark.parametrize("program", PROGRAMS)
def test_an_interrupt_at_every_line(program):
    interrupt_everywhere(program, "line")


@pytest.mark.parametrize("program", [pending_update])
def test_an_interrupt_at_every_bytecode(program):
    interrupt_everywhere(program, "opcode")


@pytest.mark.parametrize("program", [pending_update, scan, partial_write])
def test_an_interrupt_at_every_line_when_all_kernels_count_as_long(program, monkeypatch):
    monkeypatch.setattr(background, "LONG", 0)
    with changed(threads=1):
        interrupt_everywhere(program, "line")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # In a callback.
@pytest.mark.parametrize("program", [small_ops, checked_indices])
def test_an_interrupt_at_every_line_of_tracing(program):
    def afresh():
        with changed(warm_up=False):  # This empties the caches.
            yield from program()

    interrupt_everywhere(afresh, "line", os.path.join(PACKAGE, "_dispatch"))


@pytest.mark.parametrize("program", [small_ops, checked_indices])
def test_an_interrupt_at_every_line_of_a_replay(program):
    with changed(warm_up=False):
        interrupt_everywhere(program, "line")


@pytest.mark.parametrize("is_decorator", [False, True])
def test_an_interrupt_never_leaves_fusing_on(is_decorator):
    array, kept = np.zeros(SIZE, np.float32), []
    x = rushlight.from_numpy(array)

    def block():
        try:
            if is_decorator:
                rushlight.fuse(x.zero_)()
            else:
                with rushlight.fuse(), rushlight.fuse():
                    x.zero_()
        except KeyboardInterrupt as error:
            kept.append(error)  # As an interactive prompt does.
            raise

    for step in itertools.count(1):
        was_interrupted = is_interrupted(block, step, "line", (controls.__file__, fusing.__file__))
        x.fill_(step)
        assert array[0] == step
        if not was_interrupted:
            break
    assert step > 10


def test_signals_while_compiling(tmp_path):
    done = run_python(
        """
        import gc, random, signal, threading, rushlight
        class Alarm(Exception): pass
        def ring(*ignored): raise Alarm
        signal.signal(signal.SIGALRM, ring)
        x = rushlight.arange(20_000)
        (x + 0).sum().item()
        interrupted = 0
        for length in range(1, 9):
            y = x
            for _ in range(length):
                y = y + 1
            for attempt in range(1, 10_000):
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3 * attempt))
                    rushlight.evaluate(y)
                    signal.setitimer(signal.ITIMER_REAL, 0)
                    break
                except Alarm:
                    interrupted += 1
            assert y.tolist() == list(range(length, 20_000 + length))
        gc.collect()
        other = threading.Thread(target=lambda: print((x * x).max().item(), interrupted > 8))
        other.start()
        other.join()
        """,
        RUSHLIGHT_CACHE_DIR=str(tmp_path),
    )
    assert done.stdout == f"{19_999**2} True\n", done.stderr
