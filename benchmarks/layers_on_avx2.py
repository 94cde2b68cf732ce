"""The layers again, with both libraries held to AVX2."""

import os

import layers
from harness import OURS, Suite


def calls(library, pattern):
    if library == OURS:
        from rushlight._backends.cpu import launch, machine

        narrow = machine.Machine(machine.host().triple, "x86-64-v3", "+avx,+avx2,+fma,+f16c")
        launch.machine = lambda: narrow
    os.environ.update(
        ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2"
    )
    return layers.calls(library, pattern)


SUITE = Suite(layers.SUITE.libraries, calls)
