import contextlib
import gc
import signal
from collections import Counter
from pathlib import Path
from unittest import mock
from zlib import crc32

import pytest
import torch

import rushlight
from rushlight._backends.cuda import checks
from rushlight._core.native import IS_COMPILED
from support import PATHS, changed, working_on

# The oracle's spinning threads would fight those of the other test processes.
torch.set_num_threads(1)
# A shell's background job starts with Ctrl-C ignored, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)


_HOST_ONLY = Path(__file__).with_name("cuda") / "host_only.txt"


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["cpu", "cuda", "emulated", "routed"],
        default="cpu",
        help="where tests put their tensors; the last two are the simulations in tests/cuda",
    )
    parser.addoption("--share", type=int, default=1, help="run one test in so many, by their names")
    parser.addoption("--long", action="store_true", help="sample no test, and cut none short")


def pytest_report_header():
    return f"Rushlight's core is {'compiled' if IS_COMPILED else 'interpreted'}"


def pytest_deselected(items):
    for item in items:
        getattr(item.config, "workeroutput", {}).setdefault("deselected", []).append(item.nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Count what was left out, which xdist does not. Every worker leaves out the same tests."""
    if left_out := getattr(node, "workeroutput", {}).get("deselected"):
        node.config.pluginmanager.get_plugin("terminalreporter").stats["deselected"] = left_out


def _keep(config, items, is_wanted):
    kept, left_out = [], []
    for item in items:
        (kept if is_wanted(item) else left_out).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


def _sample(config, items):
    """Keep every nth case of a test that is marked `sampled(n)`. Each test has its own first."""
    seen = Counter()

    def has_turn(item):
        mark, name = item.get_closest_marker("sampled"), item.originalname
        seen[name] += bool(mark)
        return not mark or (seen[name] + crc32(name.encode())) % mark.args[0] == 0

    _keep(config, items, has_turn)


def pytest_collection_modifyitems(config, items):
    are_named = config.getoption("keyword") or any("::" in each for each in config.args)
    if config.getoption("device") != "cpu":
        _fit_to_gpu(items)
    elif not are_named and not config.getoption("long"):
        _sample(config, items)
    _keep(config, items, lambda item: crc32(item.nodeid.encode()) % config.getoption("share") == 0)


def _fit_to_gpu(items):
    """Skip the tests of what only the CPU has. All work goes through kernels on a GPU."""
    groups = [group.splitlines() for group in _HOST_ONLY.read_text().split("\n\n")[1:]]
    reasons = {name: reason.removeprefix("# ") for reason, *names in groups for name in names}

    def is_repeat(item):
        given = getattr(getattr(item, "callspec", None), "params", {})
        return given.get("either_path") in ("warm", "kernels") or given.get("kernels") is True

    items[:] = [item for item in items if not is_repeat(item)]
    for item in items:
        name = item.nodeid.removeprefix("tests/").partition("[")[0]
        if reason := reasons.get(name) or reasons.get(name.partition("::")[0]):
            item.add_marker(pytest.mark.skip(reason=f"{name}: {reason}"))


def _gpus(kind):
    if kind == "cuda":
        rushlight.empty(0, device="cuda")  # If there is none, this says why, and the test fails.
        return contextlib.nullcontext()
    from cuda.simulated import simulated_gpus

    return simulated_gpus(kind)


@pytest.fixture
def gpu(request):
    """Give a test a GPU: the kind that `--device` names, or else one with the CPU's kernels."""
    kind = request.config.getoption("device")
    with _gpus("routed" if kind == "cpu" else kind):
        yield


@pytest.fixture(autouse=True)
def on_chosen_device(request):
    """Run an ordinary test body on the chosen device. Those in tests/cuda choose for themselves.

    Ordinary tests expect a bad index to raise at the call, as with `CUDA_LAUNCH_BLOCKING=1`.
    """
    kind = request.config.getoption("device")
    if kind == "cpu" or request.path.parent.name == "cuda":
        yield
        return
    with _gpus(kind), working_on("cuda"), mock.patch.object(checks, "is_blocking", True):
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.default_generator.manual_seed(0)
    rushlight.manual_seed(0)


@pytest.fixture
def is_long(request):
    return request.config.getoption("long")


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    # Python keeps up to 2,000 freed tuples of each size, and counts them as allocated.
    [(0,) * size for size in range(1, 21) for _ in range(2000)]
    yield
    gc.enable()


@pytest.fixture(params=["default", "warm", "kernels"])
def either_path(request):
    """Run a test as users would, as if its ops were often used, and with all work planned."""
    with changed(**PATHS[request.param]):
        yield
