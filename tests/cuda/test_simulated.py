"""What only a simulation can show, and that the simulation has CuPy's real signatures."""

import doctest
import importlib
import inspect
import itertools
import os
import re
import sys
from pathlib import Path

import pytest

import rushlight
from cuda import simulated_libraries, sweep
from cuda.simulated import MODULES, simulated_gpus
from cuda.simulated_runtime import Device, Event, MemoryPool, Module, Runtime, Stream, machine
from opinfo import driver
from rushlight import cuda
from rushlight._backends.cuda import memory
from rushlight._lazy import bounds
from rushlight._lazy.state import graph
from support import run_python

TESTS = Path(__file__).parents[1]
ON_THE_EMULATOR = """
    add softmax cumsum nonzero index_add sort matmul nn.functional.layer_norm cat linalg.solve
"""


@pytest.fixture
def routed():
    with simulated_gpus("routed"):
        yield


@pytest.mark.sampled(3)
@pytest.mark.usefixtures("routed")
@pytest.mark.parametrize("name", driver.NAMES)
def test_ops_agree_and_use_the_host_only_if_listed(name):
    """`test_primitives.py` has elementwise work in every type, and test_gradients.py more cases."""
    is_elementwise = "Ufunc" in type(driver.database()[name][0]).__name__
    outcome = sweep.run_op(name, 1 if is_elementwise else 2)
    assert not outcome.failures, "\n".join(outcome.failures)
    assert outcome.agreed["values"]
    assert name in sweep.listed_ops() or not outcome.host_uses, outcome.host_uses[0]


@pytest.mark.usefixtures("routed")
def test_the_sweep_notices_the_host():
    assert sweep.run_op("linalg.eig", 10).host_uses


@pytest.mark.parametrize("name", ON_THE_EMULATOR.split())
def test_ops_agree_with_their_generated_kernels(name):
    with simulated_gpus("emulated"):
        outcome = sweep.run_op(name, 4)
    assert not outcome.failures, "\n".join(outcome.failures)
    assert outcome.agreed["values"]


def test_a_large_block_of_arguments_is_uploaded():
    with simulated_gpus("emulated"):
        x = rushlight.arange(99 * 3**6.0).view(99, *[3] * 6) % 7
        x, corners = x.cuda(), x[:, ::2, ::2, ::2, ::2, ::2, ::2]
        with cuda.Stream():
            assert sum(x[:, ::2, ::2, ::2, ::2, ::2, ::2]).cpu().equal(corners.sum(0))


@pytest.mark.usefixtures("routed")
@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (Module, "load", RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory")),
        (MODULES["cupy"], "sort", MemoryError("std::bad_alloc")),
        (MODULES["cupy.fft"], "rfft", RuntimeError("CUFFT_ALLOC_FAILED")),
    ],
    ids=["driver", "thrust", "cufft"],
)
def test_running_out_outside_the_pool_is_retried_too(owner, name, error, monkeypatch):
    def work():
        x = rushlight.arange(4.0, device="cuda").flip(0)
        return x.quantile(0.0).item(), rushlight.fft.rfft(x)[0].item()

    def failing(*arguments):
        if next(failures):
            raise error
        return real(*arguments)

    real, failures = getattr(owner, name), itertools.chain([True] * 3, itertools.repeat(False))
    monkeypatch.setattr(owner, name, failing)
    with pytest.raises(cuda.OutOfMemoryError, match=str(error)):
        work()
    assert work() == (0, 6)


def test_a_gpu_needs_neither_llvm_nor_a_library_to_find_the_cache(tmp_path):
    program = """
        import sys
        sys.modules["llvmlite"] = sys.modules["platformdirs"] = None
        import rushlight
        from cuda.simulated import simulated_gpus

        with simulated_gpus("emulated"):
            x = rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]).T.to("cuda", rushlight.float16).float()
            x[[0], 1] = rushlight.tensor(5.0)
            y = (x @ x).exp().log().cumsum(0) + rushlight.rand(3, device="cuda").sum() * 0
            print(y.round().to("cpu", rushlight.int32).tolist())
    """
    paths = f"{TESTS}:{TESTS.parent / 'src'}"
    done = run_python(program, PYTHONPATH=paths, RUSHLIGHT_CACHE_DIR=str(tmp_path))
    assert done.stdout == "[[11, 25], [21, 51]]\n", done.stderr


def test_a_simulation_leaves_no_gpu_behind():
    with simulated_gpus("routed"):
        assert rushlight.ones(3, device="cuda").sum().item() == 3
    cuda.empty_cache()
    assert not memory.usage


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ("sys.modules['cupy'] = None", r"needs cupy.*rushlight\[cuda12\]"),
        ("runtime(0, None)", "no NVIDIA driver is installed"),
        ("runtime(11000, 35)", "driver cannot be used .*status 35"),
        ("runtime(12090, 100)", "finds no GPU"),
    ],
)
def test_asking_says_what_is_missing(setup, reason):
    done = run_python(f"""
        import sys, types, rushlight

        def runtime(version, code):
            class Error(RuntimeError):
                status = code

            def count():
                raise Error(f"status {{code}}")

            sys.modules["cupy.cuda.runtime"] = types.SimpleNamespace(
                driverGetVersion=lambda: version, getDeviceCount=count, CUDARuntimeError=Error
            )

        {setup}
        print(rushlight.cuda.is_available(), rushlight.cuda.device_count())
        rushlight.ones(1, device="cuda")
    """)
    assert done.stdout == "False 0\n", done.stderr
    assert re.search(f"RuntimeError: ones: device 'cuda' is not available: .*{reason}", done.stderr)


@pytest.mark.usefixtures("routed")
def test_two_devices():
    x = rushlight.arange(4.0, device="cuda:1") * 2
    with pytest.raises(RuntimeError, match="cuda:1 and cuda:0"):
        x + rushlight.ones(4, device="cuda")
    y = x.to("cuda:0") + 1
    x.zero_().cpu()
    assert (y.tolist(), (x @ x).device.index, cuda.current_device()) == ([1, 3, 5, 7], 1, 0)
    with cuda.device(1):
        assert rushlight.ones(1).cuda().device.index == cuda.Stream().device.index == 1
    with cuda.stream(cuda.Stream(1)):
        assert cuda.current_device() == 1
    assert cuda.current_device() == 0


@pytest.mark.usefixtures("routed")
def test_a_forked_child_leaves_pending_work_to_its_parent(monkeypatch):
    pending = rushlight.ones(3, device="cuda") + 1
    monkeypatch.setattr(bounds, "MOST_PENDING_VALUES", 0)
    before = machine.launches
    if not (child := os.fork()):
        try:
            graph.next_sweep = 0
            bounds.sweep_if_due()
        finally:
            os._exit(machine.launches - before)
    assert os.waitpid(child, 0)[1] == 0
    assert pending.tolist() == [2, 2, 2]


@pytest.mark.usefixtures("routed")
def test_a_producer_is_asked_with_its_own_device_current():
    class Producer:
        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, **options):
            assert cuda.current_device() == 1  # PyTorch raises otherwise.
            return rushlight.ones(2, device="cuda").__dlpack__(**options)

    x = rushlight.from_dlpack(Producer())
    assert (x.device.index, x.tolist(), cuda.current_device()) == (1, [1, 1], 0)


@pytest.mark.usefixtures("routed")
def test_work_is_enqueued_on_its_own_stream_without_waiting():
    host, side, default = rushlight.ones(100, pin_memory=True), cuda.Stream(), cuda.default_stream()
    with side:
        y = host.cuda(non_blocking=True) * 2
    cuda.synchronize()
    with side:
        z = y + 1
    rushlight.evaluate(z)
    assert (default.query(), side.query()) == (True, False)
    with side:
        host.copy_(z, non_blocking=True)
    assert not side.query()
    assert set(host.tolist()) == {3}


@pytest.mark.usefixtures("routed")
def test_an_explicit_wait_is_not_repeated_for_later_work():
    copier, host = cuda.Stream(), rushlight.ones(100, pin_memory=True)
    with copier:
        first = host.cuda(non_blocking=True)
        arrived = copier.record_event()
        second = host.cuda(non_blocking=True)
    arrived.wait()
    assert first.sum().item() == 100
    assert not copier.query()
    assert second.sum().item() == 100


@pytest.mark.usefixtures("routed")
def test_the_simulation_catches_a_missing_wait(monkeypatch):
    with cuda.Stream():
        x = rushlight.full((12345,), 7.0, device="cuda")
        rushlight.evaluate(x)
    monkeypatch.setattr(Stream, "wait_event", lambda self, event: None)
    assert x[0].item() != 7
    assert machine.busy


@pytest.mark.usefixtures("routed")
def test_the_examples_hold_with_a_gpu():
    things = [getattr(cuda, name) for name in cuda.__all__ if name != "amp"]
    things += [*vars(cuda.Stream).values(), *vars(cuda.Event).values(), rushlight.nn.Module.cuda]
    things += [getattr(rushlight.Tensor, n) for n in ("cuda", "pin_memory", "record_stream")]
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for thing in things:
        runner.run(parser.get_doctest(thing.__doc__ or "", {"rushlight": rushlight}, "", None, 0))
    assert runner.tries > 30
    assert not runner.failures


@pytest.mark.usefixtures("routed")
def test_the_benchmark_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", [str(TESTS.parent / "benchmarks"), *sys.path])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    options = "--scale 0.0001 --tiny --seconds 0 --no-compile --peer-device cpu --only"
    benchmark = importlib.import_module("gpu")
    monkeypatch.setattr(benchmark, "CALLS_IN_A_BATCH", 1)
    benchmark.main([*options.split(), "^(?!training in float)"])
    assert len(re.findall(r"\d\.\d\dx", capsys.readouterr().out)) == 13


def _parameters(function):
    """Return the names that a function takes. Cython leaves them in the docstring."""
    found = re.match(r"[\w.]+\((.*?)\)( ->.*)?$", (function.__doc__ or "").partition("\n")[0])
    if found is None:
        return [name for name in inspect.signature(function).parameters if name != "self"]
    names = [each.partition("=")[0].split()[-1] for each in found[1].split(",") if each]
    return [name for name in names if name != "self"]


def test_the_simulation_has_cupys_signatures():
    real = importlib.import_module  # Without CuPy this fails, since it must not go untested.
    libraries, pairs = "cupy_backends.cuda.libs", []
    for ours, theirs in [
        (Runtime, real("cupy.cuda.runtime")),
        (simulated_libraries.cublas, real(f"{libraries}.cublas")),
        (simulated_libraries.cusolver, real(f"{libraries}.cusolver")),
        (MemoryPool, real("cupy.cuda").MemoryPool),
        (Module, real("cupy.cuda").Module),
        (Stream, real("cupy.cuda").Stream),
        (Event, real("cupy.cuda").Event),
    ]:
        own = {n: f for n, f in vars(ours).items() if inspect.isfunction(f) and n[0] != "_"}
        pairs += [(name, function, getattr(theirs, name)) for name, function in own.items()]
    functions = "get_current_stream", "get_elapsed_time"
    for name in ("Stream", "Event", "UnownedMemory", "MemoryPointer", *functions):
        pairs.append((name, getattr(MODULES["cupy.cuda"], name), getattr(real("cupy.cuda"), name)))
    assert len(pairs) > 80
    for name, ours, theirs in pairs:
        assert list(inspect.signature(ours).parameters)[
            inspect.isfunction(ours) and "self" in inspect.signature(ours).parameters :
        ] == _parameters(theirs), name
    for name, module in MODULES.items():
        if name != libraries:  # Naming one of its members loads NVIDIA's library.
            assert [n for n in vars(module) if n[0] != "_" and not hasattr(real(name), n)] == []
    assert all(hasattr(real("cupy.cuda").Device, n) for n in vars(Device) if n[0] != "_")
