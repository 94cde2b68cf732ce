"""`utils.checkpoint`, in both its forms."""

import contextlib
import functools

import pytest
import torch.utils.checkpoint  # noqa: F401

import rushlight
from autograd.peers import CHANGED, SECOND_PASS, data, function, leaf, on_both, refused

either_form = pytest.mark.parametrize("reentrant", [False, True])


def checkpoint(lib, reentrant=False, **options):
    return functools.partial(lib.utils.checkpoint.checkpoint, use_reentrant=reentrant, **options)


@either_form
@on_both
def test_it_runs_twice_and_gives_the_same_gradients(lib, reentrant):
    x, w, calls = leaf(lib, 3, 3), leaf(lib, 3, 3, seed=1), []

    def block(x, scale, mask):
        calls.append(lib.is_grad_enabled())
        h = (x @ w).tanh() * scale
        h[0] = h[1] * h[2].clone().detach()
        return (h * h).softmax(0).relu_() if mask is None else h, "text", h.argmax(), x.exp()

    first, text, place, _ = checkpoint(lib, reentrant)(block, x * 2, 3.5, x > 0)
    first.square().sum().backward()
    return first, text, place, x.grad, w.grad, calls


@either_form
@pytest.mark.parametrize("preserves", [True, False])
@on_both
def test_random_numbers_come_again(lib, reentrant, preserves):
    x = lib.ones(200, requires_grad=True)
    y = checkpoint(lib, reentrant, preserve_rng_state=preserves)(lib.nn.functional.dropout, x)
    lib.rand(3)
    state = lib.get_rng_state()
    y.sum().backward()
    return x.grad.equal(y), state.equal(lib.get_rng_state())


@either_form
@on_both
def test_autocast_comes_again(lib, reentrant):
    x, seen = data(lib, 2, 2).round().float().requires_grad_(), []

    def block(x):
        seen.append(lib.is_autocast_enabled("cpu") and str(lib.get_autocast_dtype("cpu")))
        return x @ x

    with lib.autocast("cpu", lib.float16):
        inside = checkpoint(lib, reentrant)(block, x)
    outside = checkpoint(lib, reentrant)(block, x)
    inside.sum().backward()
    with lib.autocast("cpu"):
        outside.sum().backward()
    return seen, x.grad


@either_form
@pytest.mark.parametrize("is_inner_reentrant", [False, True])
@on_both
def test_nested(lib, reentrant, is_inner_reentrant):
    def inner(x):
        return (x * w).sin().exp()

    def outer(x):
        for _ in range(2):
            x = checkpoint(lib, is_inner_reentrant)(inner, x.cos())
        return x * x

    x, w = leaf(lib, 3), leaf(lib, 3, seed=1)
    checkpoint(lib, reentrant)(outer, x).sum().backward()
    return x.grad, w.grad


@on_both
def test_every_kind_of_pass_suits_the_form_that_is_not_reentrant(lib):
    def block(pair, *, scale):
        y = (pair[0] * pair[1]).sin()
        (slope,) = lib.autograd.grad(y.sum(), pair[0], create_graph=True)
        return {"out": (y * slope * scale).exp()}

    x, w = leaf(lib, 3), leaf(lib, 3, seed=1)
    end = checkpoint(lib)(block, [x, w], scale=2)["out"].sum()
    (first,) = lib.autograd.grad(end, x, create_graph=True)
    end.backward(inputs=[w], retain_graph=True)
    second = lib.autograd.grad(first.sum() + end, [x, w])
    with refused(SECOND_PASS):
        end.backward()
    with refused("incompatible with .grad"):
        lib.autograd.grad(checkpoint(lib, True)(lib.sin, x).sum(), x)
    return first, second, w.grad


@either_form
@on_both
def test_weights_behind_an_input_that_needs_no_gradient(lib, reentrant):
    w = leaf(lib, 3)
    with (
        pytest.warns(UserWarning, match="None of the inputs")
        if reentrant
        else contextlib.nullcontext()
    ):
        y = checkpoint(lib, reentrant)(lambda x: (x * w).sin(), data(lib, 3))
    return y if reentrant else lib.autograd.grad(y.sum(), w)


@pytest.mark.parametrize(("own", "override"), [(True, None), (False, None), (True, False)])
@on_both
def test_early_stop(lib, own, override):
    def block(x):
        y = x.sin().exp()
        ends.append(1)
        return y + 1

    x, ends, switch = leaf(lib, 3), [], lib.utils.checkpoint.set_checkpoint_early_stop
    with contextlib.nullcontext() if override is None else switch(override):
        y = checkpoint(lib, early_stop=own)(block, x)
    return lib.autograd.grad(y.sum(), x), ends


@on_both
def test_context_fn(lib):
    seen = []

    @contextlib.contextmanager
    def noting(name):
        seen.append(name)
        yield

    x = leaf(lib, 3)
    options = {"context_fn": lambda: (noting("first"), noting("again"))}
    checkpoint(lib, **options)(lib.sin, x).sum().backward()
    with refused("use_reentrant=False", ValueError):
        checkpoint(lib, True, **options)(lib.sin, x)
    return seen, x.grad


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize(
    ("again", "words"),
    [(lambda x: x[1:].sin().sin(), "different metadata"), (lambda x: x.sin(), "different number")],
)
@on_both
def test_a_function_that_does_something_else_is_refused(lib, again, words, debug):
    ways = [again, lambda x: x.sin().sin()]
    y = checkpoint(lib, debug=debug and lib is rushlight)(lambda x: ways.pop()(x), leaf(lib, 3))
    with refused(words, lib.utils.checkpoint.CheckpointError) as caught:
        y.sum().backward()
    assert lib is not rushlight or (__file__ in str(caught.value)) == debug


@on_both
def test_the_determinism_check_can_be_turned_off(lib):
    x, types = leaf(lib, 3), [lib.float32, lib.float64]
    y = checkpoint(lib, determinism_check="none")(lambda x: x * lib.ones(3, dtype=types.pop()), x)
    with refused("determinism_check", ValueError):
        checkpoint(lib, determinism_check="some")(lib.sin, x)
    return lib.autograd.grad(y.sum(), x)


@either_form
@on_both
def test_a_changed_argument_is_refused(lib, reentrant):
    x = leaf(lib, 3) + 1
    y = checkpoint(lib, reentrant)(lambda x: (x + 1).sin(), x)
    x.add_(1)
    with refused(CHANGED):
        y.sum().backward()


def test_a_tensor_that_changes_inside_is_refused():
    y = checkpoint(rushlight)(lambda x: x.exp().add_(1).sin(), leaf(rushlight, 3))
    with refused(CHANGED):
        y.sum().backward()


def test_what_is_saved_does_not_depend_on_which_ops_are_warm():
    for number in range(8):
        x, y = leaf(rushlight, 7, 11), leaf(rushlight, 7, 11)

        def block(x, scale=number + 0.5):
            return ((x * x) * scale * scale * scale).sum()

        end = checkpoint(rushlight, early_stop=False)(block, x)
        [x * y for _ in range(number)]
        assert rushlight.autograd.grad(end, x)[0].equal(rushlight.autograd.grad(block(x), x)[0])


@on_both
def test_a_function_inside_and_hooks_outside(lib):
    own = function(
        lib,
        forward=lambda ctx, x: ctx.save_for_backward(x, None) or x * x,
        backward=lambda ctx, grad: grad * 2 * ctx.saved_tensors[0],
    )
    x, packed = leaf(lib, 3), []
    with lib.autograd.graph.saved_tensors_hooks(
        lambda t: packed.append(t.numel()) or t, lambda t: t
    ):
        y = checkpoint(lib)(lambda x: own(x.exp()).sin(), x)
    return lib.autograd.grad(y.sum(), x), sum(packed)


@either_form
@pytest.mark.parametrize("segments", [1, 2, 3, 5])
@on_both
def test_sequential(lib, reentrant, segments):
    x, calls = leaf(lib, 3), []
    layers = [lambda x, n=n: calls.append(n) or (x + n).sin() for n in range(5)]
    lib.utils.checkpoint.checkpoint_sequential(layers, segments, x, reentrant).sum().backward()
    return x.grad, calls


@on_both
def test_without_gradients_it_is_a_plain_call(lib):
    with pytest.warns(UserWarning, match="use_reentrant"), lib.no_grad():
        found = [checkpoint(lib, form)(lib.sin, leaf(lib, 3)) for form in (None, True, False)]
    with refused("Unexpected keyword", ValueError):
        checkpoint(lib, True)(lib.sum, leaf(lib, 3), dim=0)
    return found, lib.utils.checkpoint.get_device_states(found)


def test_device_states(gpu):
    x, module = rushlight.ones(5, device="cuda"), rushlight.utils.checkpoint
    devices, states = module.get_device_states(3, [x], x.cpu())
    first = rushlight.rand_like(x)
    module.set_device_states(devices, states)
    assert devices == [0] and rushlight.rand_like(x).equal(first)
