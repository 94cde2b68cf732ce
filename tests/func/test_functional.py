"""`autograd.functional`, batched gradients, and `gradcheck`."""

import importlib

import pytest
import torch

import rushlight
from rushlight.autograd import gradcheck, gradgradcheck
from support import both

GradcheckError = importlib.import_module("rushlight.autograd.gradcheck").GradcheckError


def _leaves(tree):
    is_branch = isinstance(tree, tuple | list)
    return [leaf for each in tree for leaf in _leaves(each)] if is_branch else [tree]


def _values(tree):
    return [*map(_values, tree)] if isinstance(tree, tuple | list) else tree.detach()


def _pair(x, y):
    return x.outer(y).sin(), x.exp().sum()


def _scalar(x, y):
    return (x.outer(y) ** 3).sum().view(1)


WAYS = [{}, {"vectorize": True}, {"create_graph": True}, {"create_graph": True, "vectorize": True}]
CALLS = [
    *[lambda F, x, y, way=way: F.jacobian(_pair, (x, y), **way) for way in WAYS],
    *[lambda F, x, y, way=way: F.hessian(_scalar, (x, y), **way) for way in WAYS],
    lambda F, x, y: F.jacobian(_pair, (x, y), vectorize=True, strategy="forward-mode"),
    lambda F, x, y: F.jacobian(lambda x: x.sum(), x, vectorize=True, strategy="forward-mode"),
    lambda F, x, y: F.hessian(_scalar, (x, y), False, False, True, "forward-mode"),
    lambda F, x, y: F.jacobian(lambda x: (x * x, y.detach()), x),
    lambda F, x, y: F.jacobian(lambda x, y: x * 2, (x, y), vectorize=True),
    lambda F, x, y: F.hessian(lambda x: x.sum(), x),
    lambda F, x, y: F.hessian(lambda x, y: x.prod(), (x, y), vectorize=True),
    lambda F, x, y: F.vjp(_pair, (x, y), _pair(x, y)),
    lambda F, x, y: F.vjp(_scalar, (x, y), create_graph=True, strict=True),
    lambda F, x, y: F.jvp(_pair, (x, y), (x, y), create_graph=True),
    lambda F, x, y: F.jvp(lambda x, y: (x.exp(), y.detach()), (x, y), (x, y)),
    lambda F, x, y: F.jvp(lambda x: x.exp(), x[0]),
    lambda F, x, y: F.vhp(_scalar, (x, y), (x, y), create_graph=True),
    lambda F, x, y: F.hvp(_scalar, (x, y), (x, y), create_graph=True, strict=True),
    lambda F, x, y: F.hvp(lambda x, y: x.sum() + y.prod(), (x, y), (x, y)),
]


@pytest.mark.parametrize("is_grad_enabled", [True, False])
@pytest.mark.parametrize("call", CALLS)
def test_agrees_with_pytorch(call, is_grad_enabled):
    def run(lib, x, y):
        with lib.set_grad_enabled(is_grad_enabled):
            found = call(lib.autograd.functional, x.requires_grad_(), y.requires_grad_())
        total = sum(each.square().sum() for each in _leaves(found))
        if not (is_grad_enabled and total.requires_grad):
            return _values(found)
        return _values(found), lib.autograd.grad(total, (x, y), materialize_grads=True)

    both(run, torch.randn(2).double(), torch.randn(3).double())


REFUSED = [
    (lambda F, x: F.jacobian(lambda x: x, [x]), "must be either a Tensor or a tuple"),
    (lambda F, x: F.jacobian(lambda x: 1, x), "must be either a Tensor or a tuple"),
    (lambda F, x: F.jacobian(lambda x: x.detach(), x, strict=True), "not require gradients"),
    (lambda F, x: F.jacobian(lambda x, y: x, (x, x), strict=True), "independent of input 1"),
    (lambda F, x: F.jacobian(lambda x: x * 2, x, True, True), "independent of input 0"),
    (lambda F, x: F.jacobian(lambda x: x, x, strict=True, vectorize=True), "not supported"),
    (lambda F, x: F.jacobian(lambda x: x, x, strategy="forward-mode"), "vectorize=True"),
    (lambda F, x: F.jacobian(lambda x: x, x, strategy="sideways"), "Expected strategy"),
    (lambda F, x: F.hessian(lambda x: x, x), "should contain a single element"),
    (lambda F, x: F.hessian(lambda x: (x, x), x), "should return a single Tensor"),
    (lambda F, x: F.hessian(lambda x: x.sum(), x, strict=True), "independent"),
    (lambda F, x: F.vjp(lambda x: x, x), "can only be None"),
    (lambda F, x: F.vjp(lambda x: (x, x), x, (x,)), "invalid length"),
    (lambda F, x: F.jvp(lambda x: x, x, x[:1]), "invalid size"),
    (lambda F, x: F.hvp(lambda x: x.sum(), x, x, strict=True), "independent"),
]


@pytest.mark.parametrize(("program", "message"), REFUSED)
def test_refuses_as_pytorch_does(program, message):
    with pytest.raises(Exception, match=message) as theirs:
        program(torch.autograd.functional, torch.ones(2))
    with pytest.raises(theirs.type, match=message):
        program(rushlight.autograd.functional, rushlight.ones(2))


def test_gradients_may_be_batched():
    def run(lib, x, rows):
        unused = x.clone().requires_grad_()
        outputs = x.requires_grad_().cumprod(0), x.sum()
        first, none = lib.autograd.grad(
            outputs, (x, unused), (rows, rows[:, 0]), None, True, True, True, True
        )
        return first.detach(), none, lib.autograd.grad(first.square().sum(), x)

    both(run, torch.randn(3).double(), torch.randn(5, 3).double())
    x = rushlight.ones(2, requires_grad=True)
    for wrong in (None, rushlight.ones(()), rushlight.ones(2)):
        with pytest.raises(RuntimeError, match=r"is_grads_batched|Mismatch in shape"):
            rushlight.autograd.grad(x * 2, x, wrong, is_grads_batched=True)


EVERY_CHECK = {
    "check_forward_ad": True,
    "check_batched_grad": True,
    "check_batched_forward_grad": True,
    "check_grad_dtypes": True,
}


def _leaf(*shape, dtype=rushlight.float64):
    return rushlight.randn(shape, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize("dtype", [rushlight.float64, rushlight.complex128])
def test_right_derivatives_pass(dtype, fast_mode):
    def function(x, count, y, empty):
        return (x @ y.conj()).sin() * count, x.abs()[0], x.real.argmax(), empty * 2

    inputs = _leaf(2, 3, dtype=dtype), 2, _leaf(2, 3, dtype=dtype).t(), _leaf(0)
    before, state = inputs[0].tolist(), rushlight.get_rng_state()
    assert gradcheck(function, inputs, fast_mode=fast_mode, **EVERY_CHECK)
    options = {"check_fwd_over_rev": True, "gen_non_contig_grad_outputs": True}
    assert gradgradcheck(function, inputs, fast_mode=fast_mode, **options)
    assert inputs[0].tolist() == before
    assert rushlight.get_rng_state().equal(state)


def test_an_input_may_be_reached_another_way():
    layer, x = rushlight.nn.Linear(2, 2).double(), _leaf(2).detach()
    assert gradcheck(lambda weight: layer(x).tanh(), layer.weight)


def _square(backward=None, jvp=None, materializes=True):
    class Square(rushlight.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            ctx.set_materialize_grads(materializes)
            return x * x

    def rule(given):
        given = given or (lambda grad, x: 2 * grad * x)
        return staticmethod(lambda ctx, grad: given(grad, *ctx.saved_tensors))

    Square.backward, Square.jvp = rule(backward), rule(jvp)
    return Square.apply


def _by_lists(grad, x):
    return 2 * rushlight.tensor(grad.tolist(), dtype=x.dtype) * x


FAULTS = [
    (_square(lambda grad, x: grad * x), "Jacobian mismatch"),
    (_square(jvp=lambda grad, x: grad * x), "forward mode mismatch"),
    (_square(lambda grad, x: 2 * grad * x + rushlight.rand_like(x) * 1e-9), "not reentrant"),
    (_square(lambda grad, x: 2 * grad * x + 1e-9), "not multiplied by grad_output"),
    (_square(materializes=False), "undefined output grads"),
    (_square(_by_lists), "batched gradients"),
    (_square(jvp=_by_lists), "batched forward gradients"),
    (lambda x: x.detach() * 2, "expected to be zero"),
    (lambda x: (x * 1j).real + x.detach() * 1j, "Jacobian mismatch"),
]


@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize(("function", "message"), FAULTS)
def test_a_fault_is_found(function, message, fast_mode):
    options = {"fast_mode": fast_mode, **EVERY_CHECK}
    with pytest.raises(GradcheckError, match=message):
        gradcheck(function, _leaf(3), **options)
    assert not gradcheck(function, _leaf(3), raise_exception=False, **options)


def test_a_fault_in_a_second_derivative_is_found():
    function = _square(lambda grad, x: 2 * grad * x.detach())
    assert gradcheck(function, _leaf(3))
    assert not gradgradcheck(function, _leaf(3), raise_exception=False)


def test_unsuitable_inputs_are_refused():
    with pytest.raises(ValueError, match="at least one input"):
        gradcheck(rushlight.sin, _leaf(2).detach())
    with pytest.raises(RuntimeError, match="stride 0"):
        gradcheck(rushlight.sin, _leaf(1).expand(2))
    with pytest.raises(AssertionError, match="requires check_forward_ad"):
        gradcheck(rushlight.sin, _leaf(2), check_batched_forward_grad=True)
    with pytest.warns(UserWarning, match="not a double precision"):
        gradcheck(rushlight.sin, _leaf(2, dtype=rushlight.float32), eps=1e-2, atol=1e-2)
