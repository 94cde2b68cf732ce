"""`autograd.Function`, in both styles."""

import collections

import pytest

from autograd.peers import CHANGED, SECOND_PASS, data, function, leaf, on_both, refused


@on_both
def test_a_context_keeps_anything(lib):
    seen = []

    class Scaled(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor, w, constant):
            seen.append((ctx.needs_input_grad, lib.is_grad_enabled(), x.requires_grad))
            ctx.factor = factor
            ctx.save_for_backward(x, None, w)
            return x * w * factor + constant

        @staticmethod
        def backward(ctx, grad):
            first, nothing, second = ctx.saved_tensors
            seen.append((ctx.needs_input_grad, lib.is_grad_enabled(), first is x, nothing))
            return grad * second * ctx.factor, None, grad * first * ctx.factor, None, None

    x, w = leaf(lib, 3), leaf(lib, 2, 1)
    y = Scaled.apply(x, 3, w, data(lib, 3))
    assert y.grad_fn.factor == 3 and isinstance(y.grad_fn, Scaled._backward_cls)
    firsts = lib.autograd.grad(y.square().sum(), [x, w], create_graph=True)
    seconds = lib.autograd.grad(firsts[0].sum(), [x, w])
    with lib.no_grad():
        quiet = Scaled.apply(x, 3, w, data(lib, 3))
    return seen, y.grad_fn.name(), len(y.grad_fn.next_functions), firsts, seconds, quiet


@on_both
def test_a_subclass_may_have_helpers_with_obvious_names(lib):
    class Doubled(lib.autograd.Function):
        _forward = _backward = staticmethod(lambda x: x * 2)
        forward = staticmethod(lambda ctx, x: Doubled._forward(x))
        backward = staticmethod(lambda ctx, grad: Doubled._backward(grad))

    x = leaf(lib, 3)
    return lib.autograd.grad(Doubled.apply(x).sum(), x)


@on_both
def test_setup_context_gets_every_argument(lib):
    class Power(lib.autograd.Function):
        @staticmethod
        def forward(x, exponent=2, unused=None):
            return x**exponent, "text"

        @staticmethod
        def setup_context(ctx, inputs, output):
            x, ctx.exponent, _ = inputs
            ctx.save_for_backward(x, output[0])

        @staticmethod
        def vjp(ctx, grad, nothing):
            x, y = ctx.saved_tensors
            return grad * ctx.exponent * y / x, nothing, None

    x = leaf(lib, 3)
    results = Power.apply(x), Power.apply(x, exponent=3)
    (first,) = lib.autograd.grad((results[0][0] + results[1][0]).sum(), x, create_graph=True)
    return results, first, lib.autograd.grad(first.sum(), x)


@pytest.mark.parametrize("materializes", [True, False])
@on_both
def test_outputs_that_have_no_gradient(lib, materializes):
    seen = []

    def forward(ctx, x):
        results = x * 2, x * 3, x * 4, x.argmax(), None
        ctx.mark_non_differentiable(results[2])
        ctx.set_materialize_grads(materializes)
        return results

    x = leaf(lib, 3)
    results = function(
        lib, forward=forward, backward=lambda ctx, *grads: seen.append(grads) or grads[0]
    )(x)
    results[0].sum().backward()
    return results, seen, x.grad


@on_both
def test_only_tensors_that_are_arguments_or_results_are_followed(lib):
    x, outside = leaf(lib, 3), leaf(lib, 3, seed=1)
    pair = collections.namedtuple("pair", "first second")
    own = function(
        lib,
        forward=lambda ctx, x, more: pair(x * more[0], [x * 2]),
        backward=lambda ctx, grad, _: (grad, None),
    )
    result = own(x, [outside])
    result[0].sum().backward()
    return result, x.grad, outside.grad, own(x.detach(), [outside])


@on_both
def test_an_input_that_is_returned_becomes_a_view(lib):
    own = function(lib, forward=lambda ctx, x: x, backward=lambda ctx, grad: -grad)
    x = leaf(lib, 3)
    y = x * 2
    z = own(y)
    assert z is not y and z._base is y and y.grad_fn.name() == "MulBackward0"
    for view in (z, z[1:]):
        with refused("is a view and is being modified inplace|view was created inside a custom"):
            view.mul_(2)
    found = lib.autograd.grad(z[1:].sum() + y[0], x, retain_graph=True)
    y.mul_(2)
    with refused("its base or another view of its base has been modified inplace"):
        z.sum().backward()
    return found


@on_both
def test_a_result_that_is_returned_twice(lib):
    own = function(lib, forward=lambda ctx, x: (x * 2,) * 2, backward=lambda ctx, a, b: (a + b) * 2)
    x = leaf(lib, 3)
    first, second = own(x)
    return lib.autograd.grad((first * 3 + second).sum(), x)


@pytest.mark.parametrize("key", [..., slice(1, None), None])
@on_both
def test_a_function_that_writes_in_place(lib, key):
    def forward(ctx, x):
        ctx.mark_dirty(x.exp_())
        ctx.save_for_backward(x)
        return x

    own = function(lib, forward=forward, backward=lambda ctx, grad: grad * ctx.saved_tensors[0])
    x = leaf(lib, 3)
    base = x * 2
    target = base if key is None else base[key]
    assert own(target) is target
    (first,) = lib.autograd.grad(base.sum() + target.sum(), x, create_graph=True)
    second = lib.autograd.grad(first.sum(), x)
    with refused("a leaf Variable that requires grad"):
        own(x)
    return first, second


@on_both
def test_mark_dirty_counts_as_a_write(lib):
    own = function(lib, forward=lambda ctx, x: ctx.mark_dirty(x) or x, backward=lambda ctx, g: g)
    with refused(CHANGED):
        own(leaf(lib, 3).exp()).sum().backward()
    with refused("marked as dirty"):
        function(lib, forward=lambda ctx, x: ctx.mark_dirty(x) or x * 2)(leaf(lib, 3) * 2)


@on_both
def test_saved_tensors_are_checked_and_freed(lib):
    own = function(
        lib,
        forward=lambda ctx, x: ctx.save_for_backward(x) or x * x,
        backward=lambda ctx, grad: grad * ctx.saved_tensors[0],
    )
    x = leaf(lib, 3) + 1
    freed, spoilt = own(x).sum(), own(x).sum()
    freed.backward()
    with refused(SECOND_PASS):
        freed.backward()
    x.add_(1)
    with refused(CHANGED):
        spoilt.backward()


@pytest.mark.parametrize(
    ("backward", "words"),
    [
        (lambda ctx, grad: grad, "incorrect number of gradients"),
        (lambda ctx, grad: (grad, None, grad), "incorrect number of gradients"),
        (lambda ctx, grad: (grad, grad), "was not a Variable"),
        (lambda ctx, grad: (grad[:2], None), "invalid gradient at index 0"),
        (lambda ctx, grad: (grad.sum(), None), "invalid gradient at index 0"),
        (lambda ctx, grad: (3, None), "int"),
        (None, "must implement"),
    ],
)
@on_both
def test_a_wrong_backward(lib, backward, words):
    methods = {"backward": backward} if backward else {}
    y = function(lib, forward=lambda ctx, x, number: x * number, **methods)(leaf(lib, 3), 2)
    with pytest.raises(Exception, match=words) as caught:
        y.sum().backward()
    return caught.type.__name__


@on_both
def test_a_gradient_is_summed_and_converted_to_fit(lib):
    own = function(
        lib, forward=lambda ctx, x: x * 2, backward=lambda ctx, g: g.float().expand(2, 3)
    )
    x = leaf(lib, 3)
    return lib.autograd.grad(own(x).sum(), x)


@on_both
def test_once_differentiable(lib):
    once = lib.autograd.function.once_differentiable
    own = function(lib, forward=lambda ctx, x: x * 2, backward=once(lambda ctx, grad: grad * 2))
    x = leaf(lib, 3)
    (constant,) = lib.autograd.grad(own(x).sum(), x, create_graph=True)
    (first,) = lib.autograd.grad(own(x).exp().sum(), x, create_graph=True)
    with refused("differentiate twice"):
        first.sum().backward()
    return constant, first


@on_both
def test_a_graph_that_forward_records_for_itself(lib):
    def forward(ctx, x):
        with lib.enable_grad():
            ctx.start = x.detach().requires_grad_()
            ctx.end = ctx.start.sin()
        return ctx.end.detach()

    own = function(
        lib, forward=forward, backward=lambda ctx, g: lib.autograd.grad(ctx.end, ctx.start, g)
    )
    x = leaf(lib, 3)
    return lib.autograd.grad(own(x).exp().sum(), x)


@on_both
def test_a_backward_pass_inside_another(lib):
    weight = leaf(lib, 3)

    def backward(ctx, grad):
        with lib.enable_grad():
            inner = leaf(lib, 3)
            (nested(inner * weight, ctx.depth - 1) if ctx.depth else inner).backward(grad)
        return inner.grad + 1, None

    nested = function(
        lib, forward=lambda ctx, x, depth: setattr(ctx, "depth", depth) or x * 1, backward=backward
    )
    nested(weight, 30).sum().backward()
    return weight.grad


@on_both
def test_mistakes(lib):
    with refused("can only save variables", TypeError):
        function(lib, forward=lambda ctx, x: ctx.save_for_backward(3) or x * 2)(leaf(lib, 3))
    with refused("forward", NotImplementedError):
        function(lib)(leaf(lib, 3))
    with refused(None, ZeroDivisionError):
        function(lib, forward=lambda ctx, x: 1 / 0)(leaf(lib, 3))
    assert lib.is_grad_enabled()


@on_both
def test_a_program_may_make_a_context_to_call_forward_itself(lib):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.set_materialize_grads(False)
        return x * 2

    return forward(lib.autograd.function.FunctionCtx(), data(lib, 3))
