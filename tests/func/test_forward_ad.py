import weakref

import numpy
import pytest
import torch

import rushlight
from rushlight.autograd import forward_ad
from support import both, changed


def _written_into_a_plain_tensor(lib, dual, w):
    whole = lib.zeros(2, 3, dtype=w.dtype)
    row = whole[1]
    whole[1, 1:] = dual[:2] * w[0]
    return row


def _written_through_a_view(lib, dual, w):
    dual[1:].mul_(w[1:].detach())
    dual[0] = 4
    return dual


def _written_under_no_grad(lib, dual, w):
    hidden = w * 2
    with lib.no_grad():
        hidden.add_(dual)
    return hidden


def _a_leaf_is_written(lib, dual, w):
    with lib.no_grad():
        w.sub_(dual)
    assert w.is_leaf
    return w * w


def _under_no_grad(lib, dual, w):
    with lib.no_grad():
        return (dual * w).sin()


def _a_gradient(lib, dual, w):
    return lib.autograd.grad((dual * w).tanh().sum(), w)[0]


def _marked_dirty(lib, dual, w):
    class Triple(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(3)

        jvp = staticmethod(lambda ctx, tangent: tangent.mul_(3))

    hidden = dual.exp()
    Triple.apply(hidden)
    return hidden


PROGRAMS = [
    _written_into_a_plain_tensor,
    _written_through_a_view,
    _written_under_no_grad,
    _a_leaf_is_written,
    _under_no_grad,
    _a_gradient,
    _marked_dirty,
    lambda lib, dual, w: dual.detach() * 2,
    lambda lib, dual, w: dual.floor(),
    lambda lib, dual, w: dual > 0,
    lambda lib, dual, w: dual.float().requires_grad_() * 2,
    lambda lib, dual, w: (dual * 1j + w).conj()[1:].imag,
    lambda lib, dual, w: dual.expand(2, 3)[1].unfold(0, 2, 1),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_pytorch(program, either_path):
    def run(lib, x, tangent, w):
        module = lib.autograd.forward_ad
        with module.dual_level():
            result = program(lib, module.make_dual(x, tangent), w.requires_grad_())
            primal, found = module.unpack_dual(result)
        assert module.unpack_dual(result).tangent is None
        return primal.detach(), primal.requires_grad, None if found is None else found.detach()

    for _ in range(4):
        both(run, *[torch.randn(3).double() for _ in range(3)])


def test_a_tangent_has_a_history():
    def run(lib, x, tangent):
        module, leaves = lib.autograd.forward_ad, [x.requires_grad_(), tangent.requires_grad_()]
        with module.dual_level():
            found = module.unpack_dual((module.make_dual(x, tangent) * x).tanh_()).tangent
        return lib.autograd.grad(found.square().sum(), leaves)

    both(run, torch.randn(3).double(), torch.randn(3).double())


def test_a_write_to_a_dual_reaches_the_history_of_its_original():
    x = rushlight.tensor([2.0], requires_grad=True)
    hidden = x * 1
    rushlight.func.jvp(lambda y: y.mul_(5), (hidden,), (rushlight.ones(1),))
    hidden.backward()
    assert (hidden.item(), x.grad.item()) == (10, 5)


def test_a_new_tangent_shares_no_memory_with_another():
    tangent = rushlight.ones(3)
    for found in rushlight.func.jvp(lambda x: (x + 1, x.clone()), (tangent * 2,), (tangent,))[1]:
        found.zero_()
    assert tangent.tolist() == [1, 1, 1]


def test_levels_nest():
    one = rushlight.tensor(1.0)
    with forward_ad.dual_level() as outer:
        x = forward_ad.make_dual(rushlight.tensor(2.0), one)
        with forward_ad.dual_level() as inner:
            slope = forward_ad.unpack_dual(forward_ad.make_dual(x, one) ** 3).tangent
        assert (outer, inner, forward_ad.unpack_dual(slope).tangent.item()) == (0, 1, 12)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_tangents_are_let_go_of(requires_grad):
    w = rushlight.ones(3, requires_grad=requires_grad)
    with forward_ad.dual_level():
        x = forward_ad.make_dual(rushlight.ones(3), rushlight.ones(3))
        y = (x * w).tanh()
        watch = weakref.ref(forward_ad.unpack_dual(y).tangent)
        y = y.detach() if requires_grad else y.exp()
        assert watch() is None
        kept = (x * w).tanh()
        watch = weakref.ref(forward_ad.unpack_dual(kept).tangent)
    assert watch() is None


def test_a_product_takes_one_more_product_for_its_tangent():
    w, x = rushlight.randn(64, 64), rushlight.randn(64, 64)
    rushlight.evaluate(w, x)
    with changed(small=0), rushlight.profile() as report:
        rushlight.evaluate(*rushlight.func.jvp(lambda x: x @ w, (x,), (x,)))
    assert "2 kernel runs" in str(report)


def test_an_op_with_no_derivative_raises():
    with pytest.raises(NotImplementedError, match="not implemented"):
        rushlight.func.jvp(numpy.spacing, *[(rushlight.ones(1),)] * 2)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (lambda module, x: module.make_dual(x.long(), x), "floating point or complex"),
        (lambda module, x: module.make_dual(x, x[:1]), "different size"),
        (lambda module, x: module.make_dual(x, x).mul_(2).sum().backward(), "not require grad"),
        (lambda module, x: module.make_dual(x.requires_grad_(), x * 1).mul_(2), "leaf Variable"),
        (lambda module, x: module.exit_dual_level(level=3), "not the last one"),
    ],
)
def test_refuses_as_pytorch_does(program, message):
    kinds = []
    for lib in (torch, rushlight):
        module = lib.autograd.forward_ad
        with module.dual_level(), pytest.raises(Exception, match=message) as caught:
            program(module, lib.ones(2))
        kinds.append(caught.type)
        with pytest.raises(RuntimeError, match="no level exists"):
            module.make_dual(lib.ones(2), lib.ones(2))
    assert kinds[0] is kinds[1]
