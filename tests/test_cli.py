"""`rushlight info` and `rushlight cache`."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import llvmlite
import numpy as np
import pytest

import rushlight
from rushlight._backends import disk_cache
from rushlight._cli import main
from rushlight._core.native import IS_COMPILED
from support import changed, run_python

PROGRAM = "import rushlight; print(rushlight.arange(100_000).mul(2).sum().item())"


def info(cache, **environment):
    environment = os.environ | {"RUSHLIGHT_CACHE_DIR": str(cache)} | environment
    command = [sys.executable, "-m", "rushlight", "info"]
    text = subprocess.check_output(command, env=environment, text=True)
    return dict(re.findall(r"^(\S.*?)  +(.*)$", text, re.MULTILINE))


def test_info(tmp_path):
    cache = tmp_path / "not made yet"
    rows = info(cache, RUSHLIGHT_NUM_THREADS="3")
    assert rows["rushlight"] == rushlight.__version__
    assert rows["python"] == platform.python_version()
    assert (rows["numpy"], rows["llvmlite"]) == (np.__version__, llvmlite.__version__)
    assert re.fullmatch(r"\S+, with (128|256|512)-bit vectors", rows["CPU"])
    assert re.search("sse|avx|neon|not reported", rows["CPU features"])
    assert (rows["threads"], rows["devices"]) == ("3", "cpu")
    assert (rows["cache"], rows["cache size"]) == (str(cache), "0 kernels, 0 B")
    assert not cache.exists()


def test_info_says_which_form_of_the_core_is_in_use(tmp_path):
    assert info(tmp_path)["core"] == ("compiled" if IS_COMPILED else "interpreted")
    assert info(tmp_path, RUSHLIGHT_COMPILED="0")["core"] == "interpreted"


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_info_ends_quietly_if_its_reader_has_gone():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        command = [sys.executable, "-m", "rushlight", "info"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_clearing_removes_kernels_and_nothing_else(tmp_path, capsys):
    assert run_python(PROGRAM, RUSHLIGHT_CACHE_DIR=str(tmp_path)).stdout == "9999900000\n"
    kernels = list(tmp_path.iterdir())
    size = sum(path.stat().st_size for path in kernels)
    amount = info(tmp_path)["cache size"]
    assert kernels and re.fullmatch(rf"{len(kernels)} kernels?, {size / 1e3:.1f} kB", amount)
    (tmp_path / "folder").mkdir()
    others = [tmp_path / name for name in ("notes.txt", "my.kernel", f"folder/{kernels[0].name}")]
    for path in others:
        path.write_text("mine")
    with changed(cache_dir=tmp_path):
        main(["cache", "clear"])
    assert amount in capsys.readouterr().out
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(others)
    assert run_python(PROGRAM, RUSHLIGHT_CACHE_DIR=str(tmp_path)).stdout == "9999900000\n"


@pytest.mark.parametrize("action", ["clear", "trim"])
def test_only_the_caches_own_files_go_and_all_of_them(tmp_path, monkeypatch, action):
    key = disk_cache.key_for("source")
    others = {tmp_path / name for name in ("my.kernel", f"{key}.old.kernel", f"{key}.kernel.txt")}
    for path in others:
        path.write_text("mine")
    others.add(folder := tmp_path / f"{'0' * 64}.kernel")
    folder.mkdir()
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 0)
    with changed(cache_dir=tmp_path):
        with mock.patch.multiple(Path, replace=mock.DEFAULT, unlink=mock.DEFAULT):
            disk_cache.save(key, b"code")  # As if the process were killed here.
        disk_cache.save(key, b"code")
        assert len({*tmp_path.iterdir()} - others) == 2
        main(["cache", "clear"]) if action == "clear" else disk_cache.trim(tmp_path)
    assert {*tmp_path.iterdir()} == others


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other places")
def test_the_usual_place_of_the_cache(tmp_path):
    assert (
        info("", HOME=str(tmp_path), XDG_CACHE_HOME="")["cache"] == f"{tmp_path}/.cache/rushlight"
    )
    assert info("", XDG_CACHE_HOME=str(tmp_path))["cache"] == f"{tmp_path}/rushlight"


def test_a_user_with_no_home_has_no_cache():
    homeless = """
        import platformdirs, unittest.mock
        platformdirs.user_cache_path = unittest.mock.Mock(side_effect=RuntimeError)
        from rushlight._cli import main
        main(["cache", "clear"])
    """
    done = run_python(f"{homeless}    {PROGRAM}", RUSHLIGHT_CACHE_DIR="")
    assert "no home folder" in done.stdout and done.stdout.endswith("9999900000\n"), done.stderr


def test_clearing_a_cache_that_is_not_there(tmp_path, capsys):
    with changed(cache_dir=tmp_path / "absent"):
        main(["cache", "clear"])
    assert "Removed 0 kernels" in capsys.readouterr().out


def test_cache_needs_an_action(capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["cache"])
    assert stopped.value.code == 2 and "ACTION" in capsys.readouterr().err
