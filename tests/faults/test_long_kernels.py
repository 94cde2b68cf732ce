"""Long kernels give way to a signal. The endless ones would outlast the child's time limit."""

import signal
import textwrap

import pytest

from support import run_python

PRELUDE = """
import os, signal, threading, time, numpy, rushlight
from rushlight._backends.cpu import background

def interrupt(action):
    '''Send Ctrl-C once the long kernel has started, and see that it arrives.'''
    def send():
        while not {*background.kernels, *background.library_calls} - earlier:
            time.sleep(0.001)
        time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
    earlier = {*background.kernels, *background.library_calls}
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=send, daemon=True).start()
    try:
        action()
    except KeyboardInterrupt as error:
        interrupt.kept = error  # As an interactive prompt does.
    else:
        raise AssertionError("it was not interrupted")

def heavy(x):
    for _ in range(24):
        x = (x * 7 + 3) % 1_000_003
    return x

line = rushlight.rand(2**22)
rushlight.evaluate(line)
"""


def run(source, threads="2"):
    done = run_python(PRELUDE + textwrap.dedent(source), RUSHLIGHT_NUM_THREADS=threads)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


@pytest.mark.parametrize("threads", ["1", "3"])
def test_endless_work_is_dropped(threads):
    source = """
        target, array = rushlight.zeros(4), numpy.zeros(4, "float32")
        shared = rushlight.from_numpy(array)
        pairs = lambda: (line[:, None] - line).abs()
        for action in [
            lambda: line[:1].expand(2**60).sum().item(),
            lambda: pairs().sum().item(),
            lambda: pairs().sum(0)[0].item(),
            lambda: pairs().argmin(1)[0].item(),
            lambda: line[:64, None].expand(64, 2**42).sum(1)[0].item(),
            lambda: line[:64].expand(2**42, 64).sum(0)[0].item(),
            lambda: (line + 1).add_(pairs().sum(1))[0].item(),
            lambda: target[1:].copy_(pairs().sum()),
            lambda: shared.add_(pairs().sum()),
            lambda: shared.expand(2**44, 4).sum(),
            lambda: line[:8192, None].expand(8192, 2**16) @ line[:8192].expand(2**16, 8192),
        ]:
            interrupt(lambda: rushlight.evaluate(action()))
            assert (target + shared).sum().item() == 0
    """
    run(source, threads)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_write_happens_once_and_a_dropped_result_can_be_read(threads):
    source = """
        size = 2**21
        expected = heavy(numpy.arange(size))
        def numbers():
            rushlight.evaluate(x := rushlight.arange(size))
            return x
        background.LONG = 2**20

        x = numbers()
        fresh = heavy(x)
        interrupt(lambda: rushlight.evaluate(fresh))
        assert (fresh.numpy() == expected).all()

        x.copy_(heavy(x))
        before = rushlight.stats()["bytes_allocated"]
        interrupt(lambda: rushlight.evaluate(x))
        assert background.kernels
        assert (x.numpy() == expected).all()
        assert rushlight.stats()["bytes_allocated"] == before

        x, y, once = numbers(), numbers(), expected + numpy.arange(size)
        interrupt(lambda: x[1:].add_(heavy(y[1:])))
        if os.fork() == 0:
            os._exit(int((x.numpy()[1:] != once[1:]).any()))
        assert os.wait()[1] == 0 and (x.numpy()[1:] == once[1:]).all()

        x = rushlight.from_numpy(array := numpy.arange(size))
        interrupt(lambda: x.add_(heavy(y)))
        assert (array == once).all()
    """
    run(source, threads)


def test_a_reader_of_shared_memory_keeps_its_operand_when_a_fuse_block_is_interrupted():
    run("""
        background.LONG = 2**20
        x = rushlight.from_numpy(array := numpy.arange(2**21))
        def block():
            global y
            with rushlight.fuse():
                y = heavy(x)
        interrupt(block)
        array[:] = 0
        assert (y.numpy() == heavy(numpy.arange(2**21))).all()
    """)


def test_exit_while_an_interrupted_compile_goes_on(tmp_path):
    source = """
        from rushlight._backends.cpu import jit
        from rushlight._core.settings import settings
        settings.cache_dir = settings.cache_dir.joinpath(FOLDER)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        compile_, noticed = jit.object_code, threading.Event()
        def interrupted(*arguments):
            os.kill(os.getpid(), signal.SIGINT)
            noticed.wait()
            return compile_(*arguments)
        jit.object_code = interrupted
        try:
            rushlight.evaluate(line.sin().erf())
        except KeyboardInterrupt:
            noticed.set()
    """
    run(source.replace("FOLDER", repr(str(tmp_path))))
    assert len([*tmp_path.iterdir()]) == 1


def test_a_long_sort():
    run("""
        rushlight.evaluate(x := rushlight.rand(2**24))
        interrupt(lambda: x.sort())
        assert background.library_calls and x.median().item() == numpy.sort(x.numpy())[2**23 - 1]
    """)


def test_library_calls_are_dropped_and_can_be_made_again():
    run("""
        rushlight.evaluate(a := rushlight.rand(1200, 1200, dtype=rushlight.float64))
        signal_ = line[: 2**21 - 9].double()
        for action, check in [
            (lambda: rushlight.linalg.svdvals(a), lambda s: (s.norm(), a.norm())),
            (lambda: rushlight.fft.fft(signal_), lambda f: (f[0].real, signal_.sum())),
        ]:
            interrupt(action)
            assert background.library_calls
            rushlight.testing.assert_close(*check(action()))
        if os.fork() == 0:
            os._exit(len(background.library_calls))
        assert os.wait()[1] == 0
        interrupt(lambda: rushlight.linalg.svdvals(a))
    """)


def test_a_script_dies_of_ctrl_c_without_finishing_its_decomposition():
    source = """
        interrupt(lambda: rushlight.linalg.eig(rushlight.rand(12_000, 12_000)))
        assert (line + 1).min() >= 1
        raise interrupt.kept
    """
    done = run_python(PRELUDE + textwrap.dedent(source))
    assert done.returncode == -signal.SIGINT, done.stderr


def test_exit_while_an_interrupted_write_goes_on():
    source = """
        x = rushlight.arange(2**23)
        rushlight.evaluate(x)
        interrupt(lambda: x[1:].add_(heavy(rushlight.arange(1, 2**23))))
        print("leaving")
    """
    assert run(source) == "leaving\n"
