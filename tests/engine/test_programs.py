import pytest

from engine.programs import LARGE_SIZES, SMALL_SIZES, run_program
from rushlight._schedule import freeze, stages
from support import changed


@pytest.mark.parametrize("seed", range(150))
def test_small_programs(seed):
    run_program(seed, SMALL_SIZES, 600)


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_small_programs_through_kernels(seed):
    with changed(small=0):
        run_program(seed, SMALL_SIZES, 600)


@pytest.mark.parametrize("seed", range(2000, 2050))
def test_large_programs(seed):
    with changed(threads=3, small=16 << seed % 11):
        run_program(seed, LARGE_SIZES, 200_000)


@pytest.mark.parametrize("seed", range(3000, 3010))
def test_large_programs_unfused(seed):
    with changed(fuse=False):
        run_program(seed, LARGE_SIZES, 200_000)


@pytest.mark.parametrize("seed", range(4000, 4025))
def test_large_programs_in_tiny_tasks(seed, monkeypatch):
    """Moderate sizes then meet the chunks and tiles that only huge tensors would."""
    for module in (freeze, stages):
        monkeypatch.setattr(module, "TASK_WORK", 32)
    with changed(threads=3, small=64):
        run_program(seed, LARGE_SIZES, 50_000)


@pytest.mark.parametrize("seed", range(5000, 5030))
def test_programs_inside_fuse(seed):
    with changed(small=16):
        run_program(seed, SMALL_SIZES, 600, fusing=True)
