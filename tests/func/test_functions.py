"""`autograd.Function` under the transforms. Each class is made for either library."""

import pytest
import torch

import rushlight
from support import both


def generated(lib):
    """Its derivatives are twice the true ones, so a test can tell that they were used."""

    class Scaled(lib.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(x, y, power=2):
            return x**power * y, x.argmax()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.power = inputs[2]
            ctx.mark_non_differentiable(output[1])
            ctx.save_for_backward(*inputs[:2])
            ctx.save_for_forward(*inputs[:2])

        @staticmethod
        def backward(ctx, grad, _):
            (x, y), n = ctx.saved_tensors, ctx.power
            return 2 * grad * n * x ** (n - 1) * y, 2 * grad * x**n, None

        @staticmethod
        def jvp(ctx, of_x, of_y, _):
            (x, y), n = ctx.saved_tensors, ctx.power
            return 2 * (of_x * n * x ** (n - 1) * y + of_y * x**n), None

    return lambda x, y: Scaled.apply(x, y, 3)[0]


def through_numpy(lib):
    """It cannot see batched tensors, so its own rule has to be used."""

    class Product(lib.autograd.Function):
        @staticmethod
        def forward(x, y):
            return lib.tensor(x.detach().numpy() * y.detach().numpy())

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            x, y = ctx.saved_tensors
            return Product.apply(grad, y), Product.apply(grad, x)

        @staticmethod
        def jvp(ctx, of_x, of_y):
            x, y = ctx.saved_tensors
            return Product.apply(of_x, y) + Product.apply(of_y, x)

        @staticmethod
        def vmap(info, in_dims, x, y):
            x, y = (
                t.expand(info.batch_size, *t.shape) if dim is None else t.movedim(dim, 0)
                for t, dim in zip((x, y), in_dims, strict=True)
            )
            return Product.apply(x, y).movedim(0, -1), -1

    return lambda x, y: Product.apply(x.sin(), y)


def with_a_plain_rule(lib):
    """Which derivative applies depends on whether it is taken inside `vmap` or outside."""

    class Blocked(lib.autograd.Function):
        forward = staticmethod(lambda x: x * 3)
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        backward = jvp = staticmethod(lambda ctx, grad: -grad)
        vmap = staticmethod(lambda info, in_dims, x: (x * 3, in_dims[0]))

    return lambda x, y: Blocked.apply(x * y).sin()


def _summed(f):
    return lambda *args: f(*args).sum()


USES = [
    lambda F, f, x, y: F.vmap(f, (0, None))(x, y),
    lambda F, f, x, y: F.vmap(F.vmap(f, (None, 0)), (0, None))(x, x),
    lambda F, f, x, y: F.vmap(F.grad(_summed(f), (0, 1)), (0, None))(x, y),
    lambda F, f, x, y: F.grad(_summed(F.vmap(f, (0, None))), (0, 1))(x, y),
    lambda F, f, x, y: F.jvp(F.vmap(f, (0, None)), (x, y), (x, y)),
    lambda F, f, x, y: F.vmap(lambda x: F.jvp(lambda x: f(x, y), (x,), (y,)))(x),
    lambda F, f, x, y: F.jacrev(f, (0, 1))(x[0], y),
    lambda F, f, x, y: F.jacfwd(f, (0, 1))(x[0], y),
    lambda F, f, x, y: F.hessian(_summed(f))(x[0], y),
    lambda F, f, x, y: F.jacrev(F.jacfwd(_summed(f)))(x[0], y),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("make", [generated, through_numpy, with_a_plain_rule])
def test_agrees_with_pytorch(make, use):
    x, y = torch.randn(2, 3).double(), torch.randn(3).double()
    both(lambda lib, x, y: use(lib.func, make(lib), x, y), x, y)


def test_a_gradient_that_ignores_the_batch_counts_for_each_sample():
    class Penalised(rushlight.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x, w: x * w)
        setup_context = staticmethod(lambda ctx, inputs, output: None)
        backward = staticmethod(lambda ctx, grad: (None, rushlight.ones(())))

    w = rushlight.ones((), requires_grad=True)
    rushlight.vmap(Penalised.apply, (0, None))(rushlight.ones(5), w).sum().backward()
    assert w.grad.item() == 5


def test_a_backward_pass_may_use_a_tensor_that_the_forward_pass_does_not():
    def function(lib, x, scale):
        class Rescaled(lib.autograd.Function):
            forward = staticmethod(lambda x: x * 1)
            setup_context = staticmethod(lambda ctx, inputs, output: None)
            backward = staticmethod(lambda ctx, grad: grad * scale)

        scale.requires_grad_()
        return lib.autograd.grad(lib.func.grad(Rescaled.apply)(x), scale)

    both(function, torch.tensor(2.0), torch.tensor(3.0))


def _class(lib, **members):
    usual = {"forward": lambda x: x * 2, "setup_context": lambda ctx, inputs, output: None}
    static = {k: staticmethod(v) if callable(v) else v for k, v in (usual | members).items()}
    return type("Twice", (lib.autograd.Function,), static).apply


@pytest.mark.parametrize(
    ("members", "transform", "message"),
    [
        ({}, "vmap", "does not have vmap support"),
        ({"vmap": lambda *args: None, "generate_vmap_rule": True}, "vmap", "has both"),
        ({"vmap": lambda info, dims, x: x}, "vmap", "two returns"),
        ({"vmap": lambda info, dims, x: (x, (0, 0))}, "vmap", "incompatible"),
        ({"generate_vmap_rule": True}, "jacfwd", "implement the jvp"),
    ],
)
def test_refuses_as_pytorch_does(members, transform, message):
    for lib in (torch, rushlight):
        with pytest.raises(RuntimeError, match=message):
            getattr(lib.func, transform)(_class(lib, **members))(lib.ones(2))


@pytest.mark.parametrize(
    ("jvp", "message"),
    [(lambda ctx, t: (t, t), "invalid number"), (lambda ctx, t: t.sum(), "tensor of shape")],
)
def test_a_wrong_tangent_is_refused(jvp, message):
    with pytest.raises(RuntimeError, match=message):
        rushlight.func.jvp(_class(rushlight, jvp=jvp), *[(rushlight.ones(2),)] * 2)
