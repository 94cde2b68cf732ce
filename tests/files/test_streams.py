"""Several objects in one open file read back in order, whatever kind of file it is."""

import contextlib
import gzip
import io
import itertools
import os
import pickle
import tempfile
import threading
import zipfile

import numpy as np
import pytest
import torch

import rushlight


def written(kind, number, count):
    x, file = np.full(count, number, np.float32), io.BytesIO()
    if kind in ("torch", "legacy"):
        torch.save({"x": torch.tensor(x)}, file, _use_new_zipfile_serialization=kind == "torch")
    elif kind == "npy":
        np.save(file, x)
    else:
        rushlight.save({"x": rushlight.tensor(x)}, file, format=kind, metadata={"n": number})
    return file.getvalue()


KINDS = ["pt", "pt", "torch", "torch", "legacy", "npz", "npy", "safetensors", "gguf", "pt"]


class OnlyReads:
    def __init__(self, contents):
        self.read = io.BytesIO(contents).read


@contextlib.contextmanager
def opened(way, contents, folder):
    (path := folder / "stream").write_bytes(
        gzip.compress(contents, 1) if way == "gzip" else contents
    )
    if way.endswith("pipe"):
        reading, writing = os.pipe()
        with open(writing, "wb") as end, open(reading, "rb", 0 if "raw" in way else -1) as file:
            (writer := threading.Thread(target=lambda: (end.write(contents), end.close()))).start()
            yield file
            writer.join()
    elif way == "spooled":
        with tempfile.SpooledTemporaryFile() as file:
            file.write(contents)
            file.seek(0)
            yield file
    elif way in ("memory", "reader"):
        yield (io.BytesIO if way == "memory" else OnlyReads)(contents)
    else:
        with (gzip.open if way == "gzip" else open)(path, "rb") as file:
            yield file


WAYS = ["memory", "file", "spooled", "gzip", "pipe", "raw pipe", "reader"]


@pytest.mark.parametrize("count", [1, 1_200_000])
@pytest.mark.parametrize("way", WAYS)
def test_objects_read_back_in_order(way, count, tmp_path):
    contents = b"".join(written(kind, number, count) for number, kind in enumerate(KINDS))
    with opened(way, contents, tmp_path) as file:
        for number, kind in enumerate(KINDS):
            found = rushlight.load(file)
            x = found if kind == "npy" else found["x"]
            assert x.shape == (count,) and x.eq(number).all()
        with pytest.raises(EOFError):
            rushlight.load(file)


@pytest.mark.parametrize("way", WAYS[:5])
def test_the_file_is_left_just_after_the_object(way, tmp_path):
    parts = [(pickle.dumps(kind), written(kind, 1, 5000)) for kind in KINDS]
    with opened(way, b"".join(itertools.chain(*parts)), tmp_path) as file:
        for kind in KINDS:
            assert pickle.load(file) == kind
            rushlight.load(file)
        assert file.read() == b""


@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize("kind", sorted(set(KINDS)))
def test_load_does_not_wait_for_a_pipe_to_close(kind, buffering):
    reading, writing = os.pipe()
    with open(reading, "rb", buffering) as file, open(writing, "wb", 0) as end:
        end.write(written(kind, 1, 3))
        (reader := threading.Thread(target=rushlight.load, args=(file,))).start()
        reader.join(20)
        assert not reader.is_alive()


def test_a_path_gives_the_first_object(tmp_path):
    with (tmp_path / "a.pt").open("wb") as file:
        rushlight.save(1, file)
        rushlight.save(2, file)
    assert rushlight.load(tmp_path / "a.pt") == 1


def test_archives_that_count_from_the_start_of_the_file():
    np.savez(file := io.BytesIO(), x=np.ones(1))
    np.savez(file, x=np.zeros(1))
    file.seek(0)
    assert [rushlight.load(file)["x"].item() for _ in range(2)] == [1, 0]


def test_an_archive_within_a_tensor_does_not_end_the_object():
    inner = written("pt", 5, 1)
    rushlight.save(rushlight.tensor(list(inner), dtype=rushlight.uint8), file := io.BytesIO())
    rushlight.save("next", file)
    file.seek(0)
    assert (bytes(rushlight.load(file).tolist()), rushlight.load(file)) == (inner, "next")


def test_a_truncated_object_is_not_passed_over():
    with pytest.raises(RuntimeError, match="truncated"):
        rushlight.load(io.BytesIO(written("pt", 1, 9)[:-30] + written("pt", 2, 9)))


def test_a_member_of_another_archive():
    with zipfile.ZipFile(io.BytesIO(), "w") as outer:
        outer.writestr("a.pt", written("torch", 2, 1000))
        assert rushlight.load(outer.open("a.pt"))["x"].sum() == 2000


def in_another_thread():
    """Run an op, which would wait for ever if this thread held the graph's lock."""
    (thread := threading.Thread(target=lambda: rushlight.ones(1) + 1, daemon=True)).start()
    thread.join(20)
    assert not thread.is_alive()


class Threaded(io.BytesIO):
    def read(self, size=-1):
        in_another_thread()
        return super().read(size)

    def write(self, data):
        in_another_thread()
        return super().write(data)

    def __reduce_ex__(self, protocol):
        in_another_thread()
        return list, ()


def test_the_programs_code_runs_outside_the_lock():
    rushlight.save([rushlight.ones(2), Threaded()], file := Threaded())
    file.seek(0)
    assert rushlight.load(file, lambda *_: in_another_thread())[0].tolist() == [1, 1]
