import pytest

from cuda.emulated import emulated
from cuda.exact_programs import LARGE_SIZES, SMALL_SIZES, run_program
from rushlight._schedule.gpu import scatters, sharing, stages


@pytest.mark.parametrize("seed", range(6))
def test_small_programs(seed):
    with emulated() as runner:
        run_program(seed, SMALL_SIZES, 600)
    assert runner.calls


@pytest.mark.parametrize("seed", range(2000, 2006))
def test_large_programs(seed):
    with emulated() as runner:
        run_program(seed, LARGE_SIZES, 30_000)
    assert runner.calls


@pytest.mark.parametrize("seed", range(4000, 4006))
def test_programs_on_a_tiny_card(seed, monkeypatch):
    """Moderate sizes then meet the chunks and loops that only huge tensors would."""
    monkeypatch.setattr(stages, "_LONGEST_LONE_ROW", 40)
    monkeypatch.setattr(stages, "_CHUNK_GRAIN", 32)
    monkeypatch.setattr(stages, "_CACHED_POINTS", 1000)
    monkeypatch.setattr(sharing, "_LARGEST_TEAM", [4, 64][seed % 2])
    monkeypatch.setattr(scatters, "_MOST_IN_TURN", 1)
    with emulated() as runner:
        run_program(seed, LARGE_SIZES, 30_000)
    assert runner.calls
