"""Gradients with subclasses, autocast and several devices, and in `explain` and `profile`."""

import inspect
import itertools

import pytest

import rushlight
from autograd.peers import CHANGED, LEAF, data, function, leaf, on_both, probe, refused
from support import changed


@on_both
def test_a_subclass_keeps_its_class_and_its_history(lib):
    class Metres(lib.Tensor):
        pass

    x = leaf(lib, 3)
    own = data(lib, 3, seed=1).as_subclass(Metres).requires_grad_()
    y = x.as_subclass(Metres) * own
    y[1:].mul_(2)
    y.sin_()
    y.unsqueeze_(0)
    y.retain_grad()
    z = probe(lib, y, lambda grad: grad.as_subclass(Metres))
    z.sum().backward()
    for write in (own.add_, own[0].add_, x.as_subclass(Metres).add_):
        with refused(LEAF):
            write(1)
    spoilt = own.exp()
    with refused(CHANGED):
        spoilt.add_(1).sum().backward()
    things = y, z, x.grad, own.grad, y.grad
    return things, [type(each).__name__ for each in things], own.is_leaf


@pytest.mark.parametrize("is_on", [True, False])
@pytest.mark.parametrize("cast_to", [None, "float32"])
@on_both
def test_a_function_says_how_it_takes_autocast(lib, cast_to, is_on):
    seen = []

    @lib.amp.custom_fwd(device_type="cpu", cast_inputs=cast_to and getattr(lib, cast_to))
    def forward(ctx, x, others):
        seen.append((lib.is_autocast_enabled("cpu"), [str(t.dtype) for t in (x, *others["all"])]))
        return x @ x

    @lib.amp.custom_bwd(device_type="cpu")
    def backward(ctx, grad):
        seen.append(lib.is_autocast_enabled("cpu"))
        return grad @ grad, None

    x = lib.ones(2, 2, dtype=lib.float16, requires_grad=True)
    others = {"all": [lib.ones(1).bfloat16(), lib.ones(1).double(), lib.ones(1).int()]}
    with lib.autocast("cpu", enabled=is_on):
        y = function(lib, forward=forward, backward=backward)(x, others)
    y.sum().backward()
    return seen, y, x.grad


@on_both
def test_overrides_see_the_calls_of_users_and_not_the_backward_pass(lib):
    seen = []

    class Logged(lib.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(func.__name__)
            return super().__torch_function__(func, types, args, kwargs)

    x = leaf(lib, 3)
    y = x.as_subclass(Logged)
    end = y.exp().add(y).sum()
    end.backward(retain_graph=True)
    found = lib.autograd.grad(end, x)
    lib.autograd.backward(y, y.detach())
    return [*seen], x.grad, found


@on_both
def test_a_mode_sees_backward_as_one_call(lib):
    seen = []

    class Logging(lib.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func.__name__)
            return func(*args, **(kwargs or {}))

    x = leaf(lib, 3)
    with Logging():
        x.exp().sum().backward()
    return seen, x.grad


@pytest.mark.parametrize("is_inside", [False, True])
@on_both
def test_autocast_keeps_the_history(lib, is_inside):
    x, w = (data(lib, 4, 4, seed=n).mul(2).round().float().requires_grad_() for n in range(2))
    with lib.autocast("cpu"):
        y = lib.nn.functional.linear(x[1:], w)
        end = lib.nn.functional.mse_loss(y, x[:3], reduction="sum") + lib.cat([y, w]).sum()
        if is_inside:
            end.backward()
    if not is_inside:
        firsts = lib.autograd.grad(end, [x, w], create_graph=True)
        firsts[0].sum().backward()
    return y, x.grad, w.grad


@on_both
def test_under_autocast_a_weight_may_change_once_it_is_cast(lib):
    x, w = (data(lib, 2, 2, seed=n).round().float().requires_grad_() for n in range(2))
    with lib.autocast("cpu"):
        y = x @ w
    with lib.no_grad():
        w.add_(1)
    return lib.autograd.grad(y.sum(), [x, w])


@pytest.mark.parametrize("warm_up", [True, False])
def test_gradients_cross_devices(gpu, warm_up):
    def gradients(device):
        x, scale = leaf(rushlight, 3, 4), leaf(rushlight)
        w = data(rushlight, 4, seed=1).to(device).requires_grad_()
        h = x.to(device) * w * scale
        h[0] = x[1] * 2
        h[1:, 0].copy_(x[1:, 1])
        h[2, 2] = scale
        host = rushlight.zeros(2, 4, dtype=x.dtype, device="cpu")
        host[1] = h[rushlight.tensor([0, 2], device="cpu")].sum(0)
        end = (host * h[:2].cpu()).sin().sum() + (h * scale).sum().cpu()
        firsts = rushlight.autograd.grad(end, [x, w, scale], create_graph=True)
        sum([each.square().sum().cpu() for each in firsts]).backward()
        found = [*firsts, x.grad, w.grad, scale.grad]
        assert [each.device for each in found] == [x.device, w.device, scale.device] * 2
        return found

    expected = gradients("cpu")
    with changed(warm_up=warm_up):
        for _ in range(3):
            assert all(
                a.cpu().allclose(b) for a, b in zip(gradients("cuda"), expected, strict=True)
            )


def test_a_gradient_must_be_on_its_tensors_device(gpu):
    x = data(rushlight, 3).to("cuda").requires_grad_()
    with refused("device"):
        (x * 2).backward(data(rushlight, 3).cpu())
    with refused("device"):
        probe(rushlight, x, lambda grad: grad.cpu()).sum().backward()
    x.sum().backward(rushlight.tensor(2.0, device="cpu"))
    assert x.grad.is_cuda and x.grad.tolist() == [2, 2, 2]


@on_both
def test_gradients_on_the_meta_device(lib):
    x = lib.empty(3, 4, device="meta", requires_grad=True)
    y = x.exp() @ x.T
    y[0] = x[:, 0]
    y.sum().backward()
    return tuple(x.grad.shape), x.grad.is_meta


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "complex64"])
@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("text", ["x * n", "n - x / n", "(x + n).mul_(n)", "x.add(x, alpha=n)"])
def test_a_number_that_keeps_changing_gives_the_same_bits(dtype, shape, text):
    def outcome(n):
        x = data(rushlight, *shape).to(getattr(rushlight, dtype)).requires_grad_()
        y = eval(text)
        y.backward(rushlight.ones_like(y))
        return y.dtype, y.tolist(), x.grad.tolist()

    for number in itertools.islice(itertools.count(0.1, 1.37), 6):
        assert [outcome(number)] * 4 == [outcome(number) for _ in range(4)]


def test_explain_and_profile_name_the_forward_lines():
    x = rushlight.rand(400, 400, requires_grad=True)
    product, first = x @ x, inspect.currentframe().f_lineno
    end = product.tanh().sum()
    with rushlight.profile() as profile:
        (grad,) = rushlight.autograd.grad(end, product, retain_graph=True)
        assert f"is the backward of {__file__}:{first + 1}" in str(rushlight.explain(grad))
        end.backward()
    for line in (first, first + 1):
        assert f"backward of test_dispatch.py:{line} " in profile.report()
