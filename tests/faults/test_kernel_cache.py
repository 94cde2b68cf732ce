"""A kernel cache in any state costs only the time to compile again."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import llvmlite
import pytest

from rushlight._backends import disk_cache
from rushlight._backends.cpu.jit import Library
from rushlight._backends.cpu.machine import host
from support import changed, run_python

SOURCE = "define i64 @answer() { ret i64 42 }"
PROGRAM = "import rushlight; print((rushlight.arange(100_000) % 7).sum().item())"


@pytest.fixture
def folder(tmp_path):
    with changed(cache_dir=tmp_path / "cache"):
        yield tmp_path / "cache"


def compiles(machine=None):
    return Library(SOURCE, machine or host(), ["answer"]).was_compiled


def replacing(make):
    def damage(path):
        path.unlink()
        make(path)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: os.truncate(path, 0),
        lambda path: os.truncate(path, 100),
        lambda path: os.truncate(path, 2**36),
        lambda path: path.write_bytes(path.read_bytes()[::-1]),
        replacing(lambda path: os.mkfifo(path, 0o600)),
        replacing(lambda path: path.symlink_to(path)),
    ],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    assert compiles() and not compiles()
    damage(*folder.iterdir())
    assert compiles() and not compiles()


def test_a_folder_in_an_entrys_place(folder):
    compiles()
    replacing(os.mkdir)(*folder.iterdir())
    assert compiles() and len([*folder.iterdir()]) == 1


def test_another_processor_or_version_has_its_own_entries(folder, monkeypatch):
    compiles()
    (own,) = folder.iterdir()
    assert compiles(replace(host(), cpu="generic", features=""))
    (other,) = set(folder.iterdir()) - {own}
    other.replace(own)
    assert compiles()
    monkeypatch.setattr(llvmlite, "__version__", "0.0.0")
    assert compiles()


def test_the_cache_is_private_whatever_the_umask(folder, monkeypatch):
    before = os.umask(0)
    try:
        compiles()
    finally:
        os.umask(before)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())]
    assert modes == [0o700, 0o600]
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    assert compiles()


def test_a_read_only_cache_is_still_read(folder, monkeypatch):
    compiles()
    real_open = os.open

    def refuse(*arguments):
        raise PermissionError

    # Permissions would not stop the superuser.
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(
        os,
        "open",
        lambda name, flags, *rest: (refuse if flags & os.O_CREAT else real_open)(name, flags),
    )
    disk_cache.save("abcd", b"code")
    assert not compiles() and disk_cache.load("abcd") is None


def test_a_full_disk_leaves_no_partial_entry(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    done = run_python(
        limit + PROGRAM, RUSHLIGHT_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1"
    )
    assert (done.stdout, done.stderr, [*tmp_path.iterdir()]) == ("299995\n", "", [])


def test_processes_race_to_fill_and_trim_one_cache(tmp_path):
    always_trim = (
        "from rushlight._backends import disk_cache\n"
        "disk_cache.MOST_BYTES, disk_cache._TRIM_ONE_IN = 3000, 1\n"
    )

    def run(prefix):
        done = run_python(prefix + PROGRAM, RUSHLIGHT_CACHE_DIR=str(tmp_path))
        return done.stdout, done.stderr

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(run, ["", "", always_trim, always_trim])) == {("299995\n", "")}
