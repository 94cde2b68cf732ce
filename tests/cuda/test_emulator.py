"""The emulator notices the mistakes that it is there to notice."""

import struct

import numpy as np
import pytest

from cuda.emulator import Fault, emulator

FAULTS = {
    "*(Four*)(a.x + 1) = Four{};": "misaligned",
    "a.x[t + 1] = 0;": "out of bounds",
    "a.x[t] = t + 2147483647;": "overflows",
    "a.x[t] = 1 << t;": "shift",
    "if (t < 40) __syncthreads();": "diverge",
    "if (t < 32) __syncthreads(); else __syncthreads();": "diverge",
    "if (t % 2) a.x[t] = __shfl_sync(~0u, 1u, 1, 32);": "diverge",
    "a.x[t] = __shfl_sync(0xffffu, 1u, 1, 32);": "mask",
}
REVERSAL = "__shared__ int s[64]; s[t] = t; {} a.x[t] = s[63 - t];"
SHUFFLE = "a.x[t] = __shfl_sync(0xffu << (t & 24), (unsigned)t, t + 1, 8);"
BODIES = [*FAULTS, REVERSAL.format(""), REVERSAL.format("__syncthreads();"), SHUFFLE]


def source_of(body):
    return f"""
    struct alignas(16) Four {{ int lane[4]; }};
    struct Arguments {{ int* x; }};
    extern "C" __global__ void __launch_bounds__(64) stage0(const Arguments a) {{
      int t = threadIdx.x;
      {body}
    }}"""


def run(body, threads=64):
    emulator().compile(map(source_of, BODIES))
    memory = emulator().allocate(64 * 4)
    emulator().launch(source_of(body), "stage0", 1, threads, struct.pack("Q", memory.ctypes.data))
    return memory.view(np.int32).tolist()


@pytest.mark.parametrize("body", FAULTS)
def test_faults(body):
    with pytest.raises(Fault, match=f"^[^\\n]*{FAULTS[body]}"):
        run(body)


def test_a_missing_barrier_shows():
    expected = list(range(64))[::-1]
    for _ in range(3):
        assert run(REVERSAL.format("__syncthreads();")) == expected
    assert len({tuple(run(REVERSAL.format(""))) for _ in range(3)} - {tuple(expected)}) > 1


def test_shuffles_stay_within_their_width():
    assert run(SHUFFLE) == [t // 8 * 8 + (t + 1) % 8 for t in range(64)]


def test_a_block_may_not_pass_its_bound():
    with pytest.raises(Fault, match="128 threads"):
        run(SHUFFLE, 128)
