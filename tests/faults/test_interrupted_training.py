"""Ctrl-C at random moments of training tears no tensor, changes no mode and leaves no worker."""

import _thread
import functools
import gc
import multiprocessing
import random
import signal
import sys
import threading
import time
from unittest import mock

import psutil
import pytest

import rushlight
from rushlight import nn, optim
from rushlight._core.native import IS_COMPILED
from rushlight._data.channel import Channel
from rushlight._lazy.state import current, lock
from rushlight._processes import lifetimes
from rushlight.nn import functional as F
from rushlight.utils.checkpoint import checkpoint
from rushlight.utils.data import DataLoader, TensorDataset
from support import run_python

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs a timer that sends signals"),
    pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="signals"),
]


@pytest.fixture(autouse=True)
def only_interrupts_are_dropped(monkeypatch):
    """Python drops any exception that comes in a finalizer."""
    kinds = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: kinds.append(report.exc_type))
    gc.freeze()  # A collection among the oracle's objects would take most of the time.
    yield
    gc.unfreeze()
    assert set(kinds) <= {KeyboardInterrupt}


def is_interrupted(action, seconds):
    """Run an action, and send this process SIGINT after a time, wherever it has come to."""
    usual = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-6))
        action()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        return True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    return False


def interrupt_at_random(program, count):
    """A program yields its action, and then checks. The delays come to span the action's time."""
    longest = 1e-3
    while count:
        for action in program():
            has_landed = is_interrupted(action, random.uniform(0, longest))
            context = current()
            assert rushlight.is_grad_enabled() and not context.autocast
            assert context.backward is context.saved_hooks is context.interceptor is None
            assert not (context.is_inside_op or lock._is_owned())
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        count -= has_landed
        longest *= 1.15 if has_landed else 0.6


class Cube(rushlight.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad * ctx.saved_tensors[0].square()


class SignDescent(optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {})

    @rushlight.no_grad()
    def step(self):
        for param in self.param_groups[0]["params"]:
            param -= 0.01 * param.grad.sign()


class Training:
    """The first weight is large enough for its work to be deferred, and the others are not."""

    def __init__(self, make_optimizer):
        self.model = nn.Sequential(nn.Linear(32, 600), nn.Tanh(), nn.Linear(600, 4))
        self.optimizer, self.x = make_optimizer(self.model.parameters()), rushlight.randn(8, 32)
        self.loss().backward()
        self.optimizer.step()
        self.start = [tensor.detach().clone() for tensor in self.tensors()]

    def loss(self):
        return Cube.apply(F.dropout(self.model(self.x), 0.1)).square().mean()

    def tensors(self):
        params = list(self.model.parameters())
        states = [each for param in params for each in self.optimizer.state[param].values()]
        return [*params, *[param.grad for param in params], *states]

    def rewind(self):
        rushlight.manual_seed(0)
        for tensor, value in zip(self.tensors(), self.start, strict=True):
            tensor.detach().copy_(value)

    def contents(self):
        return [tensor.detach().clone().numpy().tobytes() for tensor in self.tensors()]


def backward(training):
    return training.loss().backward


def recomputing_backward(training):
    with rushlight.autocast("cpu"):
        return checkpoint(training.loss, use_reentrant=False).backward


def step(training):
    return training.optimizer.step


def clip(training):
    return lambda: nn.utils.clip_grad_norm_(training.model.parameters(), 1e-4)


def zero_grad(training):
    return lambda: training.optimizer.zero_grad(set_to_none=False)


@pytest.mark.parametrize(
    ("phase", "make_optimizer"),
    [
        (backward, optim.AdamW),
        (recomputing_backward, optim.AdamW),
        (clip, optim.AdamW),
        (zero_grad, optim.AdamW),
        (step, optim.AdamW),
        (step, functools.partial(optim.SGD, momentum=0.9)),
        (step, SignDescent),
    ],
)
def test_each_tensor_is_old_or_new(phase, make_optimizer, is_long):
    training = Training(make_optimizer)
    training.rewind()
    old = training.contents()
    phase(training)()
    new = training.contents()
    assert old != new

    def program():
        training.rewind()
        action, position = phase(training), rushlight.get_rng_state()
        yield action
        assert rushlight.get_rng_state().equal(position)
        found = zip(training.contents(), old, new, strict=True)
        assert [number for number, (now, *whole) in enumerate(found) if now not in whole] == []

    interrupt_at_random(program, 1000 if is_long else 40)
    training.rewind()
    phase(training)()
    assert training.contents() == new


def children():
    multiprocessing.active_children()  # It collects those that have ended.
    return {child.pid for child in psutil.Process().children()}


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)
def test_a_loader_goes_on_and_leaves_no_worker(options, is_long):
    rows, before = rushlight.arange(24 * 50).view(24, 50), children()
    context = "fork" if options else None
    loader = DataLoader(TensorDataset(rows), 4, True, multiprocessing_context=context, **options)

    def program():
        batches = []
        yield functools.partial(batches.extend, loader)
        assert all(batch.equal(rows[batch[:, 0] // 50]) for (batch,) in batches)

    interrupt_at_random(program, (100 if is_long else 4) * (1 if options else 20))
    assert rushlight.cat([batch for (batch,) in loader]).sort(0).values.equal(rows)
    loader = None
    gc.collect()
    deadline = time.monotonic() + 20
    while children() - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not children() - before


def test_workers_that_were_never_told_to_end_are_not_waited_for():
    before = children()
    with (
        mock.patch.object(Channel, "hang_up", side_effect=KeyboardInterrupt),
        mock.patch.object(lifetimes, "join_all") as join_all,
        pytest.raises(KeyboardInterrupt),
    ):
        list(DataLoader(range(4), num_workers=1, multiprocessing_context="fork"))
    assert join_all.call_args.args[1] == 0 and not children() - before


@pytest.mark.parametrize(
    "forking",
    [
        "list(DataLoader(range(4), num_workers=1, multiprocessing_context='fork'))",
        "start_processes(time.sleep, start_method='fork')",
    ],
    ids=["loader", "start_processes"],
)
@pytest.mark.parametrize("hook", ["after_in_parent", "after_in_child"])
def test_ctrl_c_in_a_forks_hook_is_not_lost(forking, hook):
    done = run_python(f"""
        import multiprocessing, os, signal, time
        from rushlight.multiprocessing import start_processes
        from rushlight.utils.data import DataLoader
        def interrupt(parent=os.getpid()):
            for pid in dict.fromkeys([parent, os.getpid()]):
                os.kill(pid, signal.SIGINT)
        os.register_at_fork({hook}=interrupt)
        try:
            {forking}
        except KeyboardInterrupt:
            print("stopped", end=" ")
        print(multiprocessing.active_children())  # The traceback may have kept an iterator alive.
    """)
    assert (done.stdout, done.stderr) == ("stopped []\n", "")


def test_a_worker_reports_what_its_finalizers_drop_unless_it_is_ctrl_c():
    done = run_python("""
        import signal
        from rushlight.utils.data import DataLoader
        def collate(rows):
            type("Interrupted", (), {"__del__": lambda _: signal.raise_signal(signal.SIGINT)})()
            type("Faulty", (), {"__del__": lambda _: 1 / 0})()
            return rows
        print(*DataLoader([7], num_workers=1, collate_fn=collate, multiprocessing_context="fork"))
    """)
    assert done.stdout == "[7]\n"
    assert "ZeroDivisionError" in done.stderr and "KeyboardInterrupt" not in done.stderr


@pytest.mark.skipif(not IS_COMPILED, reason="Python looks for signals as any function begins")
def test_ctrl_c_as_a_block_ends_leaves_gradients_on():
    class Signalled:
        __neg__ = staticmethod(_thread.interrupt_main)  # Like a compiled op, it runs no bytecode.

    with pytest.raises(KeyboardInterrupt):
        with rushlight.no_grad():
            _ = -Signalled()
        time.sleep(0)
    assert rushlight.is_grad_enabled()
