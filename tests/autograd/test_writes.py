"""Views and in-place writes: what they do to gradients, and which are refused."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight
from autograd.peers import CHANGED, LEAF, data, leaf, on_both, refused
from rushlight._dispatch import op
from soak import gradients
from support import switching_often

# Each is checked to the second order, for every tensor that it names.
PROGRAMS = {
    "a view of a view": "t3 = t1[1:]; t4 = t3.T[0]; t4.mul_(t2[0, 1:]); t5 = t3 * t3",
    "a view from before its base had a history": (
        "t3 = lib.zeros(3, 3).double(); t4 = t3[1]; t5 = t3.T; t3[:, 1:] = t2[:, 1:].exp()"
    ),
    "a write gives a plain base a history": "t3 = lib.zeros(3, 3).double(); t3[0].copy_(t2[1])",
    "a base gets what flows through its written view": "t3 = t1[0]; t3.mul_(2); t4 = t3.exp()",
    "a write under no_grad": "t3 = t1[0]; quietly(lambda: t1.mul_(2)); t4 = t3.exp()",
    "a view under no_grad": (
        "t3 = lib.zeros(3).double(); t4 = quietly(lambda: t3[1:]).detach(); t4.add_(1); "
        "t3.add_(t2[0])"
    ),
    "a row of an expansion": "t3 = t1[0].expand(2, 3); t3[1].mul_(t2[0])",
    "an expansion of a written tensor": "t3 = t1[:1].expand(3, 3); t1.mul_(t2); t4 = t3 * t3",
    "an expanded leaf": (
        "t3 = t2[0].detach().expand(2, 3).detach().requires_grad_(); t4 = t3[1] * t3.T[0, 1]"
    ),
    "overlapping windows": "t3 = t1.view(-1).unfold(0, 4, 2); t3[1].sin_(); t4 = t3 * t3",
    "negative strides": (
        "write_backwards(t1[1:], 1, t2[:2].exp()); t3 = backwards(t1, 0)[:2] * t2[1:]"
    ),
    "as_strided": (
        "t3 = t1.as_strided((2, 2), (1, 1), 3); t1.as_strided((2,), (4,)).exp_(); t4 = t3 + 1"
    ),
    "as_strided beyond a view": "t3 = t1[0].as_strided((3, 3), (3, 1)); t3[1] = t2[0]",
    "as_strided_ of an expansion": "t3 = t1[:, :1].expand(3, 3).T; t3.as_strided_((3, 3), (3, 0))",
    "t_ of an expansion": "t3 = t1[0].expand(2, 3); t3.t_(); t4 = t1[:1].expand(3, 3); t4.t_()",
    "unsqueeze_ and squeeze_ of an expansion": (
        "t3 = t1[0].expand(2, 3); t3.unsqueeze_(1); t4 = t1[:1].expand(2, 1, 3); t4.squeeze_()"
    ),
    "atleast_3d of an expansion": "t3 = lib.atleast_3d(t1[:1].expand(3, 3)); t1.mul_(t2)",
    "t_ and its kin": (
        "t3 = t1[0]; t1.t_(); t1.unsqueeze_(0); t1[0, 1].mul_(2); t3.unsqueeze_(1); t1.squeeze_(0)"
    ),
    "in-place views that change nothing": (
        "t3 = t1 + 1; t1.squeeze_(); t1.transpose_(0, 0); t4 = t1 * t1"
    ),
    "views that change nothing": "t3 = t1.expand_as(t1); double(t3); t4 = t1.mH + 1",
    "a complex tensor's parts": (
        "t3 = lib.complex(t1, t2); t4 = t3.real; t3.imag.mul_(t2); lib.view_as_real(t3)[0].sin_()"
    ),
    "reals seen as complex": (
        "t3 = lib.cat([t1, t2], 1); lib.view_as_complex(t3.view(3, 3, 2)).mul_(1j)"
    ),
    "a conjugate view": (
        "t3 = lib.complex(t1, t2); t4 = t3.conj(); t4[1:].mul_(t3[:2] + 1j); t4.t_()"
    ),
    "a hook on a conjugate view": "t3 = lib.complex(t1, t2).conj(); double(t3); t4 = t3 * t3",
    "resolved views": (
        "t3 = lib.complex(t1, t2).conj(); t4 = t3.resolve_conj().sin(); "
        "t5 = t3.imag.resolve_neg().sin(); t6 = t4 * t5"
    ),
    "resolved expansions": (
        "t3 = lib.complex(t1, t2)[0].expand(3, 3).mH; t4 = t3.resolve_conj(); t5 = t4.sin(); "
        "t6 = t3.imag.resolve_neg(); t7 = t6.sin() * t3.real; t8 = t3.resolve_neg() * t4"
    ),
    "a contiguous copy of a negated view": (
        "t3 = lib.complex(t1, t2).conj().imag; t4 = t3.contiguous(); double(t4); t5 = t3 + 1; "
        "t6 = quietly(t3.contiguous)"
    ),
    "a negated and a plain view in one op": (
        "t3 = lib.complex(t1, t2); t4, t5 = lib.broadcast_tensors(t3.conj().imag, t3.real[0])"
    ),
    "a negated view": "t3 = lib.complex(t1, t2); t4 = t3.conj().imag; t3.sin_(); t4[0].mul_(t2[0])",
    "a complex op that saves its result": "t3 = lib.complex(t1, t2); t3.exp_()",
    "data": "t3 = t1.sin(); t1.data.mul_(2); t4 = t1.data * t1",
    "detach": "t3 = t1.detach(); t3.mul_(t2); t4 = t1 + 1; t1.detach_()",
    "views from ops of several tensors": (
        "t3 = lib.zeros(3).double(); t4 = lib.broadcast_tensors(t3[0], t3)[1]; t4.add_(t2[0])"
    ),
    "a plain view from an op that also views its source with a history": (
        "t3 = lib.meshgrid(t1.detach()[0], t1[1], indexing='ij')[0]; t3[:, 0].fill_(2)"
    ),
    "expansions that are broadcast together": (
        "t3 = t1.expand(2, 3, 3); t4, t5, t6, t7 = lib.broadcast_tensors("
        "t2.detach(), t3.mT, t3[None], t3[:, :1]); t1.mul_(t2)"
    ),
    "a subclass that vmap does not batch": (
        "t3 = t2.as_subclass(Plain); t4 = packed(mapped(lambda t1: t3 * 2, 0, t1))"
    ),
    "a diagonal from einsum": "t3 = lib.zeros(3, 3).double(); lib.einsum('ii->i', t3).copy_(t2[0])",
    "inplace=True": "F.relu(t1[0], inplace=True); t3 = t2 * 2; F.leaky_relu(t3, 0.5, True)",
    "dropout that is off": (
        "t3 = t2.exp(); F.dropout(t3, 0.5, False, True); F.dropout(t2, 0.0, inplace=True)"
    ),
    "a recurrence": "for turn in range(1, 3): t1[turn] = (t1[turn - 1] + t2[turn]).sin()",
    "a retained gradient follows a write": (
        "t1.retain_grad(); t3 = t1[0]; t3.retain_grad(); t1.mul_(2); t3.sin_()"
    ),
    "an input that the op reads and writes": "t1.mul_(t2); t1.add_(t1); t1.div_(t2.exp())",
}  # fmt: skip
START = "S = 1; t2 = data(lib.float64, (3, 3), 1).requires_grad_()\nt1 = t2.sin()"


@pytest.mark.parametrize("warm_up", [True, False])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, warm_up):
    assert gradients.check(f"{START}\n{PROGRAMS[name]}", warm_up=warm_up) == gradients.AGREED


@pytest.mark.parametrize(
    "write",
    [
        lambda x, y: x[0].as_strided((3, 3), (3, 1)).mul_(y),
        lambda x, y: x[0].as_strided_((3, 3), (3, 1)).mul_(y),
        lambda x, y: x[:, 0].as_strided((2, 2), (3, 1)).T.sin_(),
    ],
)
def test_a_write_beyond_a_view_keeps_the_gradient_of_all_that_it_overwrites(write):
    """Differences are the oracle, since PyTorch's second derivatives of these are wrong."""

    def written(x, y):
        write(x := x + 0, y)
        return x * y

    inputs = [leaf(rushlight, 3, 3, seed=seed) for seed in range(2)]
    assert rushlight.autograd.gradcheck(written, inputs)
    assert rushlight.autograd.gradgradcheck(written, inputs)


@pytest.mark.parametrize(
    "write",
    [
        "x.add_(1)", "x[0] = 1", "x[0].zero_()", "x.T[1:].mul_(2)", "x.t_()", "x.uniform_()",
        "x.conj().add_(1)", "x.conj().imag.zero_()", "x.copy_(x.detach())", "x.neg_()",
        "lib.nn.functional.dropout(x.real, inplace=True)", "lib.nn.functional.relu(x.real, True)",
    ],
)  # fmt: skip
@on_both
def test_a_leaf_is_written_to_only_under_no_grad(lib, write):
    x = leaf(lib, 2, 2, is_complex=True)
    with refused(LEAF):
        exec(write)
    assert x.equal(data(lib, 2, 2, is_complex=True))
    with lib.no_grad():
        exec(write)
    return x.is_leaf, x.requires_grad


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
@on_both
def test_a_write_through_a_view_that_has_no_history_is_refused(lib, mode):
    x = leaf(lib, 3)
    base = x * 2
    with getattr(lib, mode)():
        view = base[1:]
    for each in (view, view[1:]):
        with refused("created in (no_grad|inference) mode"):
            each.mul_(2)
    assert view._base is base and view.grad_fn is None
    with lib.no_grad():
        view.mul_(2)
    return lib.autograd.grad(base.exp().sum(), x)


@pytest.mark.parametrize(
    "write",
    [
        "y.add_(1)", "y[0] = 1", "y.detach().zero_()", "y.T.detach()[0].neg_()", "y.t_()",
        "lib.no_grad()(y.mul_)(2)", "lib.neg(y.detach(), out=y.detach())",
        "lib.nn.functional.relu(y, inplace=True)", "lib.autograd.graph.increment_version(y)",
        "lib.nn.functional.relu(y.detach(), True)", "lib.nn.Parameter(y).detach().zero_()",
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    "saver", ["z = y.sin()", "z = y = y.exp()", "z = y.T @ y", "z = y.relu_()"]
)
@on_both
def test_a_changed_saved_tensor_is_refused(lib, saver, write):
    scope = {"lib": lib, "y": leaf(lib, 2, 2) * 2}
    exec(f"{saver}; end = z.sum(); {write}", scope)
    with refused(CHANGED):
        scope["end"].backward()


@pytest.mark.parametrize(
    "lines",
    [
        "z = y + 1; y.mul_(2)",
        "z = y.exp(); y.mul_(2)",
        "z = y.sin(); z.mul_(2)",
        "z = y * constant; y.mul_(2)",
        "z = y @ constant; y.zero_(); z.relu_()",
        "z = y.sin(); y.data.mul_(2)",
        "z = y * y.data; y.add_(0)",
        "z = y.softmax(0); y.zero_()",
        "z = y.exp(); y.data = constant; constant.add_(1)",
        "y.data = constant[0].expand(2, 2); z = y.sin(); constant[1].add_(1)",
        "z = y.mean(0) + y.sum(); y.zero_()",
        "z = lib.nn.functional.layer_norm(y, [2]); z.relu_()",
        "z = y.max(0).values; y.zero_(); z.mul_(2)",
        "z = y.sin(); y.contiguous(); y.double(); y.requires_grad_()",
    ],
)
@on_both
def test_other_changes_are_not_refused(lib, lines):
    x = leaf(lib, 2, 2)
    scope = {"lib": lib, "y": x * 2, "constant": data(lib, 2, 2, seed=1)}
    exec(lines, scope)
    return lib.autograd.grad(scope["z"], x, data(lib, *scope["z"].shape))


@on_both
def test_a_write_that_fails_changes_no_version(lib):
    x = leaf(lib, 3)
    y = x.exp()
    with refused(None):
        y.add_(data(lib, 2))
    return lib.autograd.grad(y.sum(), x)


@on_both
def test_versions(lib):
    x = leaf(lib, 3) * 2
    view, detached, loose = x[1:], x.detach(), x.data
    x.add_(1)
    view.mul_(x[0].clone())
    detached[0] = 1
    loose.zero_()
    return [each._version for each in (x, view, detached, loose, x.clone())]


@on_both
def test_out_is_refused_only_where_it_would_need_a_history(lib):
    x, plain = leaf(lib, 3), data(lib, 3)
    for given, out in [(x, plain), (plain, x * 2)]:
        with refused("don't support automatic differentiation"):
            lib.exp(given, out=out)
    mask, place = lib.empty(3, dtype=lib.bool), lib.empty((), dtype=lib.int64)
    with lib.no_grad():
        lib.exp(x, out=plain)
    return lib.gt(x, 0, out=mask), lib.argmax(x, out=place), plain


@on_both
def test_a_view_from_before_its_base_needed_a_gradient_passes_none_on(lib):
    x = data(lib, 3)
    view = x[1:]
    return lib.autograd.grad((x.requires_grad_()[:2] * view).sum(), x)


@on_both
def test_views_name_their_base(lib):
    x = leaf(lib, 2, 3)
    with lib.no_grad():
        quiet = x[0]
    things = [x, x[0][1:], x.T.reshape(-1), x.reshape(-1), x.detach(), x.data, quiet, *x, x.mH]
    return [(each._base is x, each._is_view()) for each in things]


def test_any_view_of_an_op_with_several_may_be_written_to():
    """PyTorch refuses this."""
    x = leaf(rushlight, 2, 2)
    first, second = (x * 1).unbind()
    first.mul_(second.clone())
    (first + second).sum().backward()
    assert x.grad.tolist() == [x[1].tolist(), (x[0] + 1).tolist()]


def test_a_leaf_with_negative_strides():
    x = data(rushlight, 3, 4)[::-1, ::-2].detach().requires_grad_()
    (x[1:] * x[:-1, ::-1]).sum().backward()
    plain = x.detach().contiguous().requires_grad_()
    (plain[1:] * plain[:-1].flip(1)).sum().backward()
    assert x.grad.equal(plain.grad) and x.grad.is_contiguous()


def test_the_parts_of_a_conjugated_view_have_their_gradient():
    z = leaf(rushlight, 3, is_complex=True)
    assert rushlight.autograd.gradcheck(
        lambda z: rushlight.view_as_real(z.conj()), z, check_forward_ad=True
    )


def test_a_hook_on_a_view_sees_the_gradient_of_a_later_write():
    """PyTorch calls it only for a tensor that is no view."""
    x = leaf(rushlight, 2)
    view = (x + 1)[:]
    view.register_hook(lambda grad: grad * 5)
    view.mul_(2).sum().backward()
    assert x.grad.tolist() == [10, 10]


def test_a_conjugate_view_may_be_changed_after_an_op_has_saved_it():
    """The op saved a copy. PyTorch saves the view, and so refuses the backward pass."""
    x, factor = leaf(rushlight, 2, is_complex=True), rushlight.tensor([1j, 2]).cdouble()
    product = x * factor.conj()
    factor.zero_()
    product.sum().real.backward()
    assert x.grad.tolist() == [1j, 2]


def test_an_op_that_reads_a_subclass_does_not_undo_another_threads_write():
    class Metres(rushlight.Tensor):
        pass

    x = leaf(rushlight, 2)
    y = (x + 1).as_subclass(Metres)

    def pack(saved):  # It is called in the middle of the op.
        with ThreadPoolExecutor(1) as other:
            other.submit(lambda: y.mul_(3).unsqueeze_(0)).result()

    with rushlight.autograd.graph.saved_tensors_hooks(pack, lambda packed: packed):
        y.exp()
    y.sum().backward()
    assert y.shape == (1, 2) and x.grad.tolist() == [3, 3]


def test_a_view_that_is_looked_at_during_a_write_still_gets_its_history():
    x = leaf(rushlight, 2)
    base = x + 1
    view = base[1:]
    with rushlight.autograd.graph.saved_tensors_hooks(lambda t: (t, view.grad_fn), lambda t: t[0]):
        base.mul_(rushlight.full_like(x, 3))
    view.sum().backward()
    assert x.grad.tolist() == [0, 3]


def test_a_thread_that_looks_at_views_does_not_change_their_gradients():
    x, views, grads = leaf(rushlight, 2), [leaf(rushlight, 1)], []

    def write_and_differentiate():
        for _ in range(2000):
            base = x + 1
            views[0] = view = base[1:]
            base.mul_(3)
            view.mul_(2)
            base.mul_(5)
            grads.append([g.tolist() for g in rushlight.autograd.grad(view.sum(), [x, view])])

    with switching_often(1e-6), ThreadPoolExecutor(1) as other:
        work = other.submit(write_and_differentiate)
        while not work.done():
            assert views[0].requires_grad
    work.result()
    assert grads == [[[0, 30], [1]]] * 2000


@op
def _doubled_after(input, work):
    """Another thread does some work in the middle of this op."""
    with ThreadPoolExecutor(1) as other:
        other.submit(work).result()
    return input * 2 if input.requires_grad else input


def test_an_op_that_reads_a_subclass_leaves_it_the_node_that_another_thread_has_used():
    class Metres(rushlight.Tensor):
        pass

    base = leaf(rushlight, 2) + 1
    view, losses = base.as_subclass(Metres), []
    _doubled_after(view, lambda: (base.mul_(3), losses.append(view.sum())))
    assert rushlight.autograd.grad(losses, view)[0].tolist() == [1, 1]


def test_an_op_does_not_take_another_threads_change_of_layout_for_its_own():
    y, losses = leaf(rushlight, 2, 2) + 1, []
    _doubled_after(y, lambda: losses.append(y.t_().sum()))
    assert y._version == 1 and rushlight.autograd.grad(losses, y)[0].tolist() == [[1, 1]] * 2
