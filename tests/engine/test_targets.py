"""Code generation for other processors: the narrower ones run, and the rest compile."""

import contextlib
import ctypes
import platform
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np
import pytest

import rushlight
from engine.chains import ELEMENTWISE, REDUCING, matrix
from rushlight._backends.cpu import jit, launch
from rushlight._backends.cpu import machine as detection
from rushlight._backends.cpu.machine import Machine, host
from rushlight._backends.cpu.render import render_module
from rushlight._kernel.routine import build
from rushlight._lazy.walk import Walk
from rushlight._schedule.resizing import planned
from soak.guards import Allocator
from support import both, changed, from_torch

X86 = host().triple if platform.machine() in ("x86_64", "AMD64") else "x86_64-unknown-linux-gnu"
BASELINE = Machine(X86, "x86-64", "")
SSE4 = Machine(X86, "x86-64-v2", "+sse4.2")
AVX = Machine(X86, "sandybridge", "+sse4.2,+avx")
AVX2 = Machine(X86, "x86-64-v3", "+avx,+avx2,+fma,+f16c")
AVX512 = Machine(X86, "x86-64-v4", "+avx,+avx2,+fma,+f16c,+avx512f,+avx512bw")
NEON = Machine("aarch64-unknown-linux-gnu", "generic", "+neon")


class Widened(Machine):
    """Plans and builds as for AVX-512, and leaves LLVM to split the vectors."""

    target = AVX512.target


RUNNABLE = [
    machine
    for machine in (BASELINE, SSE4, AVX, AVX2, Widened(X86, "haswell", AVX2.features))
    if machine.triple == host().triple
    and all(host().has(feature[1:]) for feature in machine.features.split(",") if feature)
]


@contextlib.contextmanager
def generating_for(machine):
    with changed(small=0), pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "machine", lambda: machine)
        yield


def rounding(lib, x):
    return (x * 9).floor() + (x * 7).round() - (x * 5).trunc() * (x * 3).double().ceil()


@pytest.mark.parametrize("machine", RUNNABLE, ids=lambda machine: machine.cpu)
@pytest.mark.parametrize("chain", [*ELEMENTWISE, *REDUCING, rounding])
def test_runs(machine, chain):
    with generating_for(machine):
        both(chain, matrix(67, 131))


@pytest.mark.parametrize("machine", [host(), *RUNNABLE], ids=lambda machine: machine.cpu)
def test_a_half_whose_sign_comes_from_a_number_needs_no_runtime_library(machine):
    with generating_for(machine):
        both(lambda lib, x: lib.full_like(x, -0.3).atan(), matrix(67, 131).half())


@pytest.mark.parametrize("machine", [host(), *RUNNABLE], ids=lambda machine: machine.cpu)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
@pytest.mark.parametrize("step", [2, 3, 4, 5])
def test_a_stepped_read_ends_on_its_last_element(machine, dtype, step):
    guarded = Allocator()
    for length in range(1, 70):
        array = guarded.empty((length - 1) * step + 1, dtype)  # Beside a guard page.
        array[:] = np.arange(len(array))
        with generating_for(machine):
            assert (rushlight.from_numpy(array)[::step] + 1).tolist() == list(array[::step] + 1)


@pytest.mark.parametrize(
    ("machine", "register"), [(BASELINE, "xmm"), (AVX512, "zmm"), (NEON, ".4s")], ids=str
)
@pytest.mark.parametrize("chain", ELEMENTWISE + REDUCING)
def test_compiles_to_vector_code(machine, register, chain):
    result = chain(rushlight, from_torch(matrix(301, 517)))
    with generating_for(machine):
        launches = planned(Walk([result._storage.value]).key).launches
    recipes = [recipe for each in launches for recipe in each.recipes]
    assert register in jit.assembly(render_module(build(recipes, machine.target), machine), machine)


@pytest.mark.parametrize("has_dot", [False, True])
@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_arms_dot_product_is_asked_of_the_system(system, has_dot, monkeypatch):
    def getauxval(kind):
        return {16: 0x119FFB if has_dot else 0x8FB}[kind.value]  # Neoverse N1's, Cortex-A72's.

    def sysctlbyname(name, answer, size, *_):
        assert (name, size[0]) == (b"hw.optional.arm.FEAT_DotProd", 4)
        answer[0] = has_dot

    library = SimpleNamespace(getauxval=getauxval, sysctlbyname=sysctlbyname)
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    monkeypatch.setattr(detection, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(llvm, "get_process_triple", lambda: NEON.triple)
    assert detection._ask_llvm().target.has_byte_dot == has_dot


def test_on_windows_constants_may_lie_far_from_the_code():
    source = "define float @f(float %x) { %y = fmul float %x, 1.5 ret float %y }"
    text = jit.assembly(source, Machine("x86_64-pc-windows-msvc-elf", "x86-64", ""))
    assert "movabs" in text and "%rip" not in text
