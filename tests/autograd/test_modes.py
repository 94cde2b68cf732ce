"""Grad, inference and anomaly modes; threads; and passes that are cut short."""

import inspect
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight
from autograd.peers import data, function, leaf, on_both, probe, refused
from support import switching_often


def in_threads(count, work):
    with switching_often(), ThreadPoolExecutor(count) as pool:
        return [*pool.map(work, range(count))]


@on_both
def test_grad_modes_as_blocks_decorators_and_calls(lib):
    x = leaf(lib, 2)

    def ask():
        return lib.is_grad_enabled(), (x * 2).requires_grad, lib.is_inference_mode_enabled()

    def steps():
        yield ask()
        yield ask()

    decorators = lib.no_grad, lib.no_grad(), lib.inference_mode, lib.inference_mode(False)
    seen = [decorate(ask)() for decorate in (*decorators, lib.set_grad_enabled(False))]
    seen += [(inside, ask()) for inside in lib.no_grad()(steps)()]
    for outer in (lib.no_grad, lib.inference_mode):
        with outer():
            seen += in_threads(1, lambda _: ask())
            for inner in (lib.enable_grad, lambda: lib.inference_mode(False)):
                with inner():
                    seen.append(ask())
            seen.append((ask(), lib.ones(2, requires_grad=True).requires_grad))
    with pytest.raises(KeyError), lib.set_grad_enabled(False):
        raise KeyError
    seen.append(ask())
    lib.set_grad_enabled(False)
    seen.append(ask())
    lib.set_grad_enabled(True)
    with lib.autograd.grad_mode.set_multithreading_enabled(False):
        seen.append(lib.autograd.is_multithreading_enabled())
    return seen, lib.autograd.is_multithreading_enabled()


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
@on_both
def test_a_pass_runs_in_any_mode(lib, mode):
    x = leaf(lib, 3)
    end = (x[1:].exp() * x[:-1]).sum()
    with getattr(lib, mode)():
        end.backward(retain_graph=True)
        end.backward()
        assert not lib.is_grad_enabled()
    return x.grad


@on_both
def test_inference_tensors(lib):
    x, plain = leaf(lib, 3), data(lib, 3)
    with lib.inference_mode():
        made = x * 2
        made.add_(1)
        inside = [
            made,
            made[0],
            lib.ones(2),
            x[0],
            x.detach(),
            plain.add_(1),
            x.max(0)[1],
            x.double(),
        ]
    outside = [made[0], made.detach(), made.data, made + 1, made.clone(), made + x]
    for write in (made.zero_, made[0].zero_, lambda: lib.neg(plain, out=made)):
        with refused("Inplace update to inference tensor"):
            write()
    with refused("Inference tensors cannot be saved"):
        made * x
    with refused("Inference tensors cannot be saved"):
        function(lib, forward=lambda ctx, x: ctx.save_for_backward(made) or x * 2)(x)
    with refused("version counter"):
        return made._version
    with refused("requires_grad=True on inference tensor"):
        made.requires_grad_()
    return [lib.is_inference(each) for each in inside + outside], plain._version


@on_both
def test_anomaly_mode_names_the_forward_line(lib):
    x = lib.zeros(2, requires_grad=True)
    with lib.autograd.detect_anomaly():
        assert lib.is_anomaly_enabled() and lib.is_anomaly_check_nan_enabled()
        root, line = x.sqrt(), inspect.currentframe().f_lineno
        with (
            pytest.warns(UserWarning, match=f"line {line}, in") as caught,
            refused("'SqrtBackward0' returned nan values in its 0th output"),
        ):
            (root * 0).sum().backward()
        assert "Error detected in SqrtBackward0" in str(caught[0].message)
        with lib.autograd.set_detect_anomaly(True, check_nan=False):
            (x.sqrt() * 0).sum().backward()
            spoilt, line = x.exp(), inspect.currentframe().f_lineno
            with pytest.warns(UserWarning, match=f"line {line}, in"), refused("inplace"):
                spoilt.add_(1).sum().backward()
        own, line = probe(lib, x, lambda grad: 1 / 0), inspect.currentframe().f_lineno
        with pytest.warns(UserWarning, match=f"line {line}, in"), refused(None, ZeroDivisionError):
            own.sum().backward()
    return x.grad, lib.is_anomaly_enabled(), lib.is_anomaly_check_nan_enabled()


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("create_graph", [False, True])
@on_both
def test_threads_add_to_one_leaf(lib, size, create_graph):
    weight = lib.ones(size, requires_grad=True)
    shared = weight * 2
    if lib is rushlight:  # PyTorch takes no lock for a retained gradient, and crashes now and then.
        shared.retain_grad()

    def work(number):
        for _ in range(10):
            out = lib.zeros(2, size)
            out[1] = shared * weight * number
            out.sum().backward(retain_graph=True, create_graph=create_graph)

    in_threads(4, work)
    assert weight.grad.eq(240).all()
    assert lib is not rushlight or shared.grad.eq(60).all()


@on_both
def test_threads_find_their_own_gradients_in_one_graph(lib):
    x = leaf(lib, 5)
    end = (x.sin() * x[0]).exp()

    def work(number):
        with lib.set_grad_enabled(number % 2 == 0):
            return [lib.autograd.grad(end, x, data(lib, 5, seed=n), True) for n in range(number, 9)]

    return in_threads(4, work)


@on_both
def test_a_block_that_ends_while_a_generator_is_inside_another(lib):
    def suspended():
        with lib.enable_grad():
            yield

    with lib.enable_grad():
        with lib.no_grad():
            next(generator := suspended())
        seen = [lib.is_grad_enabled()]
        generator.close()
        seen.append(lib.is_grad_enabled())
    return seen


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@on_both
def test_a_pass_that_raises_leaves_the_modes_right(lib, error):
    def fail(grad):
        if failures:
            lib.set_grad_enabled(False)
            raise failures.pop()

    x, failures = leaf(lib, 3), [error]
    end = probe(lib, x.exp(), fail).sum()
    with pytest.raises(error):
        end.backward(retain_graph=True)
    assert lib.is_grad_enabled() and x.grad is None
    with refused("during backward pass"):
        lib.autograd.Variable._execution_engine.queue_callback(print)
    end.backward()
    return x.grad


@pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="signals")
def test_ctrl_c_stops_a_pass_at_any_point(no_collector):
    """JAX gives the collector a callback, which would swallow the interrupt."""
    x = h = leaf(rushlight, 3)
    for _ in range(3000):
        h = (h * 0.5).sin() + h[0]
    end, interrupted = h.sum(), 0
    (expected,) = rushlight.autograd.grad(end, x, retain_graph=True)
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(20):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, 1e-3)
                while True:
                    end.backward(retain_graph=True)
            except KeyboardInterrupt:
                interrupted += x.grad is None
            x.grad = None
            assert rushlight.is_grad_enabled() and (x * 2).grad_fn is not None
    finally:
        signal.signal(signal.SIGVTALRM, usual)
    assert interrupted
    assert rushlight.autograd.grad(end, x)[0].equal(expected)
