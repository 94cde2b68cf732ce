"""A slice of the soak, and checks that the soak notices each kind of fault."""

import ctypes
import os
import re
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import rushlight
from rushlight._core.native import address_of
from rushlight._schedule import buffers, plan
from soak import isolation, scopes
from soak.checking import Fault, check, kernels_kept
from soak.gradients import AGREED
from soak.guards import guarded
from soak.isolation import failure_in_child, failure_of
from soak.programs import BLOCK, ROUND, Program, kind_of, program_for
from soak.shrinking import reproduction, shrink
from support import changed, run_python

PATHS = os.pathsep.join(
    str(each) for each in (Path(__file__).parents[1], Path(rushlight.__file__).parents[1])
)
# The sum is given the memory of `t1`, which it reads in another order.
TRANSPOSED_SUM = """
A, B, C, S = 3, 40, 40, 1
t1 = data(lib.float32, (B, B), S)
t2 = data(lib.int32, (A, C), S)
t3 = t2 * 2
t4 = t1.detach(); del t1
t4 = t4 + t4.mT
read(t3)
read(t4)
"""


@pytest.fixture(autouse=True)
def as_in_the_soak():
    with changed(threads=1), guarded(), kernels_kept():
        yield


@pytest.mark.sampled(2)
@pytest.mark.parametrize("start", range(0, 8 * ROUND, ROUND))
def test_programs(start):
    for seed in range(start, start + BLOCK):
        program = program_for(seed)
        try:
            program.check()
        except Fault as fault:
            fault.add_note(f"seed {seed}:\n{reproduction(program)}")
            raise


@pytest.mark.parametrize(("kind", "blocks"), [("gradients", 4), ("layers", 40)])
def test_most_programs_with_gradients_are_compared(kind, blocks):
    seeds = range(12 * BLOCK, (12 + blocks) * BLOCK)
    seeds = [seed for seed in seeds if kind_of(seed).name == kind]
    assert [program_for(seed).check() for seed in seeds].count(AGREED) > 0.8 * len(seeds)


def test_programs_mix_their_ingredients():
    signs = [
        r"mapped\(", r"as_subclass\((Plain|Overriding)", r"numpy\(|dlpack\(|data_ptr\(",
        r"pulled\(|requires_grad_", r"writable\(", "taking_turns|looking_on",
    ]  # fmt: skip
    programs = [repr(program_for(seed)) for seed in range(0, 10 * ROUND, 43)]
    found = np.array([[bool(re.search(sign, each)) for sign in signs] for each in programs])
    assert found.mean(0).min() > 0.2
    assert (found.sum(1) >= 3).mean() > 0.7


def test_a_buffer_reused_too_soon_is_found_and_shrunk(monkeypatch):
    program = Program(TRANSPOSED_SUM.strip().splitlines(), {"small": 0, "threads": 1})
    assert failure_of(program) is None
    for module in (buffers, plan):
        monkeypatch.setattr(module, "reads_before_writing", lambda *arguments: True)
    assert failure_of(program)[0] == "differs from fusion off"
    short = shrink(program, failure_of)
    assert short.lines[1:] == [program.lines[1], "t1 = t1 + t1.mT", "read(t1)"]
    with pytest.raises(Fault):
        exec(reproduction(short), {})


@pytest.mark.parametrize(
    ("line", "wrong"),
    [
        ("t2 = t1.abs()", lambda x: rushlight.abs(x) + 1e-6),
        ("t2 = t1.exp()  # close", lambda x: rushlight.exp(x) * 1.000002),
        ("t2 = t1.clone()", lambda x: rushlight.clone(x.mT.contiguous().mT)),
        ("t2 = t1.clone()\nt2.zero_()", lambda x: x),
    ],
)
def test_a_difference_from_pytorch_is_found(line, wrong, monkeypatch):
    text = f"t1 = data(lib.float32, (3, 5), 1)\n{line}"
    assert check(text) == text.splitlines()
    monkeypatch.setattr(rushlight.Tensor, line[8:].partition("(")[0], wrong)
    with pytest.raises(Fault, match="from PyTorch"):
        check(text)


def test_a_lost_subclass_is_found(monkeypatch):
    text = "t1 = data(lib.float32, (3,), 1).as_subclass(Plain)\nt2 = t1.neg()"
    assert check(text) == text.splitlines()
    monkeypatch.setattr(rushlight.Tensor, "neg", lambda x: (-x).as_subclass(rushlight.Tensor))
    with pytest.raises(Fault, match="class differs"):
        check(text)


def test_a_difference_on_another_thread_is_found(monkeypatch):
    def neg(x):
        return -x if threading.current_thread() is threading.main_thread() else x

    monkeypatch.setattr(rushlight.Tensor, "neg", neg)
    lines = [f"t{n} = data(lib.float32, (3,), 1).neg()\nread(t{n})" for n in range(20)]
    assert failure_of(Program(lines, {"looking_on": True})) is None
    assert failure_of(Program(lines, {"taking_turns": True}))[0] == "differs from fusion off"


def _raises_another_class(x, y):
    raise ValueError


def _writes_and_then_raises(x, y):
    x.zero_()
    raise RuntimeError


@pytest.mark.parametrize(
    ("wrong", "kind"),
    [
        (lambda x, y: x, "no RuntimeError"),
        (_raises_another_class, "ValueError in place of RuntimeError"),
        (_writes_and_then_raises, "differs from PyTorch"),
    ],
)
def test_a_wrong_refusal_is_found(wrong, kind, monkeypatch):
    lines = ["t1 = data(lib.float32, (3, 5), 1) * 2", "t1.add_(misshapen(t1))  # refused"]
    assert check("\n".join(lines)) == lines
    monkeypatch.setattr(rushlight.Tensor, "add_", wrong)
    assert failure_of(Program(lines, {}))[0] == kind


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("kind", "plant"),
    [
        ("sharing", "_lazy.base.Value.overlaps = lambda value, other: False"),
        ("aliasing", "_lazy.hazards._reads = lambda *arguments: False"),
        ("encoding", "_ops.quantized.writing.scatter = lambda *arguments: None"),
        ("conjugates", "_dispatch.signs.assign = lambda *arguments: None"),
        ("small", "_prims.host.READ.is_replayable = True"),
        ("gradients", "_history.edges._derive_again = lambda *arguments: None"),
        ("aliasing", "_devices.cpu.sequences.KernelSequence._may_write = lambda *_: True"),
        ("layers", "_devices.cpu.winograd._in_rows = lambda images: images"),
    ],
)
def test_the_programs_find_a_planted_fault(kind, plant):
    """Only the interpreted core can be changed."""
    source = f"""
    import rushlight._devices.cpu.sequences, rushlight._devices.cpu.winograd
    from soak.isolation import failure_of
    from soak.programs import BLOCK, ROUND, kind_of, program_for

    rushlight.{plant}
    seeds = (seed for seed in range(50 * ROUND) if seed % ROUND < BLOCK)
    seeds = (seed for seed in seeds if kind_of(seed).name == "{kind}")
    print(next(filter(None, (failure_of(program_for(seed)) for seed in seeds)))[0])
    """
    done = run_python(source, PYTHONPATH=PATHS, RUSHLIGHT_COMPILED="0")
    symptom = "AttributeError" if kind == "small" else "differs from"  # A replay expects a tensor.
    assert done.stdout.startswith(symptom), done.stdout + done.stderr


@pytest.mark.parametrize(("at_end", "shift"), [(True, 1), (False, -1)])
@pytest.mark.parametrize("size", [7, 100_001])
def test_a_read_one_element_outside_is_a_crash(at_end, shift, size, monkeypatch):
    def stray(tensor):
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # Or pytest would print the child's stack.
        first = address_of(scopes.elements(tensor)) + shift
        ctypes.memmove(ctypes.create_string_buffer(size), first, size)

    monkeypatch.setattr(rushlight.Tensor, "neg", stray)
    lines = [f"t1 = data(lib.uint8, ({size},), 0) + 1", "t1.neg()"]
    assert failure_in_child(Program(lines, {"guard_at_end": at_end})) == ("crash with SIGSEGV",)


def test_a_line_with_a_huge_operand_is_left_out():
    lines = ["t1 = data(lib.float32, (2, 2), 0)", "t2 = data(lib.float32, (16385, 16385), 0)"]
    assert check("\n".join(lines)) == lines[:1]


def test_a_hang_is_reported(monkeypatch):
    monkeypatch.setattr(isolation, "MOST_PROCESSOR_SECONDS", 0.1)
    assert failure_in_child(Program(["while True: pass"], {})) == ("hang",)


def test_the_command_outlives_a_crash():
    source = """
    import os, runpy, sys
    from soak import checking, programs

    def check(text, **controls):
        if text == "\\n".join(programs.program_for(3).lines):
            os.abort()

    checking.check = check
    sys.argv = ["soak", "--start", "1", "--stop", "9", "--jobs", "2"]
    runpy.run_module("soak", run_name="__main__")
    """
    done = run_python(source, PYTHONPATH=PATHS)
    assert done.returncode == 1
    assert "seed 3: crash with SIGABRT" in done.stdout
    assert "1 of 8 programs failed" in done.stdout
