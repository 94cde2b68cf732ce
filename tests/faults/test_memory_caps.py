"""Allocations that fail raise `MemoryError`, and the process goes on."""

import sys
import textwrap

import pytest

import rushlight
from rushlight._backends.cpu import memory
from support import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_AS")

PRELUDE = """
import contextlib, resource, numpy, rushlight

@contextlib.contextmanager
def room_for(megabytes):
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)

def fails(action):
    try:
        action()
    except MemoryError as error:
        assert "allocate" in str(error), error
        return True
    return False
"""


def run(source, **environment):
    done = run_python(PRELUDE + textwrap.dedent(source), **environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def test_pending_work_outlasts_a_failed_allocation():
    run("""
        x = rushlight.ones(2**24)
        rushlight.evaluate(x)
        earlier = x * 2
        x.add_(1)
        shared = rushlight.from_numpy(array := numpy.ones(2**24, "float32"))
        with room_for(48):
            assert fails(lambda: rushlight.evaluate(earlier))
            assert fails(lambda: x.cumsum(0))
            assert fails(lambda: shared * 2)
            assert (shared[:100_000] * 3).sum().item() == 300_000
        assert (earlier.min().item(), x.min().item(), x.max().item()) == (2, 2, 2)
    """)


def test_idle_buffers_are_given_up_first():
    run("""
        rushlight.evaluate(rushlight.ones(2**25))
        with room_for(32):
            assert rushlight.ones(2**25 + 2**22).numpy()[-1] == 1
    """)


def test_loading_the_compiler_and_compiling_under_ever_larger_caps(tmp_path):
    source = """
        x = rushlight.tensor(numpy.zeros(20_000, "float32"))
        y = x
        for _ in range(12):
            y = (y.sin() + y.cos()).log()
        for megabytes in range(8, 400, 8):
            with room_for(megabytes):
                if not fails(lambda: rushlight.evaluate(y)):
                    break
        assert megabytes > 8 and y.max().item() == 0
        y = x.double().tanh().expm1().erf()
        for megabytes in range(2, 400, 2):
            with room_for(megabytes):
                if not fails(lambda: rushlight.evaluate(y)):
                    break
        assert 2 < megabytes < 100 and y.max().item() == 0
    """
    run(source, RUSHLIGHT_CACHE_DIR=str(tmp_path))


def test_threads_that_cannot_start_leave_their_work_to_the_caller():
    source = """
        import _thread
        x = rushlight.arange(2**22)
        expected = (x % 7).sum().item()
        long = lambda: x[:2**12].expand(2**18, 2**12).max().item()
        long()
        _thread.stack_size(2**28)
        with room_for(64):
            rushlight.set_num_threads(16)
            assert (x % 7).sum().item() == expected and long() == 2**12 - 1
            assert (-x[:2**19]).sort().indices[0].item() == 2**19 - 1
    """
    run(source, RUSHLIGHT_NUM_THREADS="1")


@pytest.mark.parametrize(
    "make",
    [
        lambda: rushlight.empty(2**60),
        lambda: rushlight.zeros(10**7, 10**7),
        lambda: rushlight.rand(2**50),
        lambda: rushlight.arange(2**50),
        lambda: rushlight.randperm(2**50),
        lambda: rushlight.ones(1).expand(2**50).cumsum(0),
        lambda: rushlight.evaluate(rushlight.ones(3).repeat(2**50)),
    ],
)
def test_a_tensor_that_cannot_exist(make):
    with pytest.raises(MemoryError, match="cannot allocate"):
        make()


def test_more_than_the_cgroup_allows_is_refused_before_it_is_touched(monkeypatch):
    monkeypatch.setattr(memory, "memory_ceiling", lambda: 2**27)
    memory.buffer_pool.trim(0)
    with pytest.raises(MemoryError, match="limit of 134,217,728"):
        rushlight.empty(2**26)
