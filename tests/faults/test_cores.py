"""Few cores, quotas and idle time."""

import math
import os

import pytest

from rushlight._core.resources import memory_ceiling, quota_cores, usable_cores
from support import run_python

OLDER = "4:cpu,cpuacct:/a/b\n3:memory:/a/b\n"


def system(root, cgroups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/self/cgroup": cgroups, "proc/meminfo": "MemTotal: 1000 kB\nSwapTotal: 1 kB\n"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("cgroups", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/a/b\n", {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "300000 100000\n"}, 0.5),
        (OLDER, {"cpu/a/cpu.cfs_quota_us": "200000", "cpu/a/cpu.cfs_period_us": "100000"}, 2),
        (OLDER, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ("nonsense", {"cpu.max": "5 0"}, math.inf),
    ],
)
def test_the_cgroup_quota_is_read(tmp_path, cgroups, files, cores):
    assert quota_cores(system(tmp_path, cgroups, files)) == cores


def test_a_fraction_of_a_core_gives_one_thread(tmp_path):
    assert usable_cores(system(tmp_path, "0::/\n", {"cpu.max": "10000 100000"})) == 1


@pytest.mark.parametrize(
    ("cgroups", "files", "nbytes"),
    [
        ("0::/a\n", {"a/memory.max": "max\n"}, 1_024_000),
        ("0::/a\n", {"a/memory.max": "5000\n"}, 5000),
        (OLDER, {"memory/a/b/memory.limit_in_bytes": "7000\n"}, 7000),
    ],
)
def test_the_memory_ceiling_is_read(tmp_path, cgroups, files, nbytes):
    assert memory_ceiling(system(tmp_path, cgroups, files)) == nbytes + 1024


def test_idle_workers_come_to_use_no_processor_time():
    done = run_python(
        """
        import time, rushlight
        (rushlight.ones(2**22) * 2).sum().item()
        for _ in range(300):
            before = time.process_time()
            time.sleep(0.3)
            if time.process_time() - before < 0.001:
                print("idle")
                break
        """,
        RUSHLIGHT_NUM_THREADS="4",
    )
    assert done.stdout == "idle\n", done.stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it cannot choose a core")
def test_many_threads_on_one_core_do_not_spin():
    """A thread that spun would burn a time slice, some milliseconds, in each launch."""
    done = run_python(
        """
        import os
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        import time, rushlight
        x = rushlight.zeros(2**18)
        rushlight.evaluate(x), rushlight.evaluate(x.add_(1))
        before = time.process_time()
        for _ in range(2000):
            rushlight.evaluate(x.add_(1))
        print(time.process_time() - before < 4, x.min().item())
        """,
        RUSHLIGHT_NUM_THREADS="8",
    )
    assert done.stdout == "True 2001.0\n", done.stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it cannot choose cores")
def test_more_processes_than_cores_do_not_spin():
    done = run_python(
        """
        import os
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        import time, rushlight
        x = rushlight.zeros(2**18)
        rushlight.evaluate(x), rushlight.evaluate(x.add_(1))
        for _ in range(8):
            if os.fork() == 0:
                for _ in range(1000):
                    rushlight.evaluate(x.add_(1))
                os._exit(int(x.min().item() != 1001 or time.process_time() > 2))
        print([os.wait()[1] for _ in range(8)])
        """,
        RUSHLIGHT_NUM_THREADS="2",
    )
    assert done.stdout == f"{[0] * 8}\n", done.stderr
