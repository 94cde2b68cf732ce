"""A save that fails or is killed leaves the old file whole."""

import errno
import os
import signal
import stat
import sys
import threading

import pytest

import rushlight
from rushlight._files import atomic, shards, sink
from support import run_python

NAMES = ["a.pt", "a.safetensors", "a.npz", "a.gguf", "a.safetensors.index.json"]
OLD, NEW = {"k": rushlight.arange(3)}, {"k": rushlight.arange(2)}
posix = pytest.mark.skipif(os.name != "posix", reason="needs limits, modes and pipes")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=["nameless", "named"])
def either_temporary(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(atomic, "_can_name_later", lambda path: False)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_after_the_first_tensor(name, fault, tmp_path, monkeypatch, either_temporary):
    def fail_on_second(self, nbytes):
        if nbytes > 128:
            raise fault

    rushlight.save(OLD, tmp_path / name)
    before, keywords = contents(tmp_path), {"max_shard_size": 1} if "index" in name else {}
    monkeypatch.setattr(sink.Observer, "advance", fail_on_second)
    with pytest.raises(type(fault)):
        rushlight.save(NEW | {"b": rushlight.arange(99)}, tmp_path / name, **keywords)
    assert contents(tmp_path) == before


@posix
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_real_limit_on_the_files_size(is_killed, tmp_path):
    """Past the limit, the system refuses the write or, if the signal is not ignored, kills."""
    for name in NAMES:
        rushlight.save(OLD, tmp_path / name)
    before = contents(tmp_path)
    done = run_python(f"""
        import os, resource, signal, rushlight
        os.chdir({str(tmp_path)!r})
        rushlight.evaluate(x := rushlight.ones(1 << 20))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {is_killed} else signal.SIG_IGN)
        for name in {NAMES}:
            try:
                rushlight.save({{"k": x}}, name)
            except OSError as error:
                print(error.errno, error.filename[:2])
    """)
    if is_killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert done.stdout.splitlines()[:4] == [f"{errno.EFBIG} a."] * 4, done.stderr
    after = contents(tmp_path)
    assert {name: after[name] for name in before} == before
    if not is_killed or atomic._can_name_later(str(tmp_path / "probe")):
        assert after == before


@pytest.mark.skipif(sys.platform != "linux", reason="it writes to /dev/full")
@pytest.mark.parametrize("format", ["pt", "safetensors", "npz", "gguf"])
def test_a_full_disk_under_an_open_file(format):
    with open("/dev/full", "wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        rushlight.save(OLD, file, format=format)


@pytest.mark.parametrize("name", NAMES)
def test_overwrite(name, tmp_path, either_temporary):
    rushlight.save(OLD, tmp_path / name, overwrite=False)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=name):
        rushlight.save(NEW, tmp_path / name, False)
    assert contents(tmp_path) == before
    rushlight.save(NEW, tmp_path / name)
    assert rushlight.load(tmp_path / name)["k"].tolist() == [0, 1]
    assert len(contents(tmp_path)) == len(before)


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr(sink.Observer, "advance", lambda *_: (tmp_path / "a").write_bytes(b"first"))
    with pytest.raises(FileExistsError):
        rushlight.save(OLD, tmp_path / "a", overwrite=False)
    assert contents(tmp_path) == {"a": b"first"}


def test_shards_are_kept_if_the_new_index_cannot_be_read_back(tmp_path, monkeypatch):
    path, opened = tmp_path / NAMES[-1], shards.opened

    def run_out_once_it_exists(name):
        if path.exists():
            raise OSError(errno.EMFILE, "Too many open files")
        return opened(name)

    with monkeypatch.context() as patch:
        patch.setattr(shards, "opened", run_out_once_it_exists)
        rushlight.save(OLD, path)
    assert rushlight.load(path)["k"].tolist() == [0, 1, 2]


@posix
def test_links_and_permissions_last(tmp_path, either_temporary):
    target, link, usual = tmp_path / ("x" * 255), tmp_path / "link.pt", tmp_path / "usual"
    link.symlink_to(target.name)
    rushlight.save(OLD, link)
    usual.touch()
    assert target.stat().st_mode == usual.stat().st_mode
    target.chmod(0o640)
    rushlight.save(NEW, link)
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert rushlight.load(target)["k"].tolist() == [0, 1]


@posix
def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    (writer := threading.Thread(target=rushlight.save, args=(OLD, path))).start()
    assert rushlight.load(path)["k"].tolist() == [0, 1, 2]
    writer.join()
    assert path.is_fifo()


def test_errors_name_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent[/\\]+a\.pt"):
        rushlight.save(OLD, tmp_path / "absent" / "a.pt")
    with pytest.raises(IsADirectoryError if os.name == "posix" else PermissionError):
        rushlight.save(OLD, tmp_path)
