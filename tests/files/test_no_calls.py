"""No file makes `load` call anything. All that these files name is inert: see tools/canaries.py."""

import io
import os
import pickle
import sys

import pytest

import canaries
import rushlight
from fuzz_files import PICKLE, as_file
from rushlight.serialization import Placeholder
from support import run_python


def audited(source):
    """Use a new process, since an audit hook cannot be removed."""
    prelude = "import canaries, fuzz_files; canaries.add_audit_hook()\nif True:"
    done = run_python(prelude + source, PYTHONPATH=os.pathsep.join(sys.path))
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_no_instruction_calls_a_canary_and_no_place_for_a_value_uses_one():
    outcomes = audited("""
        files = fuzz_files.forgeries() + (seeds := fuzz_files.seeds())
        for seed in seeds:
            if seed.startswith(fuzz_files.PICKLE):
                files += list(fuzz_files.substitutions(seed))[::3]
        print(*map(fuzz_files.check, files))
    """)
    assert outcomes.count("True") > outcomes.count("False") > 0


def test_a_wrapper_for_ranks_is_rebuilt_without_asking_its_module_for_parameters():
    layer = canaries.INSTANCES[canaries.Layer]
    state = b"}(V_parameters\n}V_buffers\n}V_modules\n}Vmodule\n%bsub." % layer
    data = b"crushlight.nn.parallel\nDistributedDataParallel\n)\x81" + state
    kind, file = rushlight.nn.parallel.DistributedDataParallel, io.BytesIO(as_file(PICKLE + data))
    with canaries.watching():
        assert type(rushlight.load(file, weights_only=False)) is kind


def test_the_canaries_are_really_rebuilt():
    """As placeholders, they could show nothing."""
    for kind, data in canaries.INSTANCES.items():
        file = io.BytesIO(as_file(PICKLE + data + b"."))
        wanted = Placeholder if kind is canaries.Guarded else kind
        assert type(rushlight.load(file, weights_only=False)) is wanted


@pytest.mark.parametrize("name", ["function", "Plain", "Dict", "Layer", "Plain.maker", "absent"])
def test_the_watch_sees_what_pickle_itself_calls(name):
    with pytest.raises(AssertionError, match="the file caused"), canaries.watching():
        pickle.loads(b"\x80\4" + canaries.named(name) + b")R.")


def test_the_watch_sees_audited_acts(tmp_path):
    seen = audited(f"""
        import ctypes, importlib, socket, subprocess, sys
        for act in [
            lambda: importlib.import_module("colorsys"),
            lambda: eval("0"),
            lambda: open({str(tmp_path / "written")!r}, "w"),
            lambda: subprocess.run([sys.executable, "-c", ""]),
            lambda: ctypes.string_at(b"", 0),
            socket.socket,
        ]:
            try:
                with canaries.watching():
                    act()
            except AssertionError:
                print("seen")
    """)
    assert seen == ["seen"] * 6
    assert not list(tmp_path.iterdir())
