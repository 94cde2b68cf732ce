"""The environment's controls, and the kernel cache on disk."""

import os

import pytest

from rushlight._backends import disk_cache
from support import changed, run_python

PROGRAM = """
import rushlight
total = (rushlight.arange(1_000_000) % 7 * 0.5).exp().sum()
print(total.item().hex(), rushlight.stats()["kernels_compiled"])
"""


def run(**environment):
    done = run_python(PROGRAM, **{f"RUSHLIGHT_{k}": str(v) for k, v in environment.items()})
    assert done.returncode == 0, done.stderr
    bits, compiled = done.stdout.split()
    return bits, int(compiled), done.stderr


def test_the_disk_cache_is_used_and_damage_is_noticed(tmp_path):
    bits, compiled, _ = run(CACHE_DIR=tmp_path)
    assert compiled > 0
    assert run(CACHE_DIR=tmp_path, NUM_THREADS=5)[:2] == (bits, 0)
    for path in tmp_path.iterdir():
        damaged = bytearray(path.read_bytes())
        damaged[len(damaged) // 3] ^= 0xFF
        path.write_bytes(damaged)
    assert run(CACHE_DIR=tmp_path, NUM_THREADS=1)[:2] == (bits, compiled)


def test_an_unusable_cache_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert run(CACHE_DIR=tmp_path / "file/cache")[1] > 0


def test_the_disk_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 3500)
    keys = [disk_cache.key_for(str(number)) for number in range(9)]
    with changed(cache_dir=tmp_path):
        for number, key in enumerate(keys):
            disk_cache.save(key, bytes(1000))
            os.utime(tmp_path / f"{key}.kernel", (number, number))
        disk_cache.trim(tmp_path)
        assert [key for key in keys if disk_cache.load(key)] == keys[-3:]


def test_code_that_others_could_write_is_not_loaded(tmp_path):
    with changed(cache_dir=tmp_path):
        disk_cache.save("abcd", b"code")
        assert disk_cache.load("abcd") == b"code"
        (tmp_path / "abcd.kernel").chmod(0o666)
        assert disk_cache.load("abcd") is None


@pytest.mark.parametrize("level", [0, 1, 2, 3])
def test_the_debug_ladder(level):
    log = run(DEBUG=level)[2]
    assert [mark in log for mark in ("GB/s", "  loop ", ".globl")] == [level > n for n in range(3)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("FUSE", "maybe"),
        ("SMALL", "-1"),
        ("NUM_THREADS", "0"),
        ("NUM_THREADS", "two"),
        ("DEBUG", "4"),
    ],
)
def test_an_unparsable_setting_is_named(name, text):
    done = run_python("import rushlight", **{f"RUSHLIGHT_{name}": text})
    assert f"ValueError: RUSHLIGHT_{name} is {text!r}, but it must be" in done.stderr


def test_the_default_thread_count_honours_affinity():
    done = run_python(
        """
        import os
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        import rushlight
        print(rushlight.get_num_threads())
    """,
        RUSHLIGHT_NUM_THREADS="",
    )
    assert done.stdout == "1\n"
