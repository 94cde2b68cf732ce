"""Options for `tools/test_on_platforms.py`. Unlike conftest.py, this needs no PyTorch."""

from rushlight._backends.cpu import launch
from rushlight._backends.cpu.machine import Machine, host

NARROWER = {128: ("x86-64", ""), 256: ("x86-64-v3", "+avx,+avx2,+fma,+f16c")}


def pytest_addoption(parser):
    parser.addoption("--expected", help="the file that programs.py saved")
    parser.addoption("--vector-bits", type=int, help="generate code for a narrower x86 processor")


def pytest_configure(config):
    if (bits := config.getoption("vector_bits")) and bits != 8 * host().target.vector_bytes:
        machine = Machine(host().triple, *NARROWER[bits])
        launch.machine = lambda: machine
