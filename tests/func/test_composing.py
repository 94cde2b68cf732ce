"""The transforms of `func`, alone and inside each other, beside PyTorch's."""

import itertools

import pytest
import torch

import rushlight
from rushlight import func
from support import both, changed, counting


def doubles(*shapes):
    return [torch.randn(shape, dtype=torch.float64) for shape in shapes]


def _model(lib, x, w):
    """It has views, writes, a gather, a product, and a tensor that it has no argument for."""
    hidden = (w.t() * 2) @ x.sin()
    hidden[1:] *= x[:2].tanh()
    hidden.view(3, 1)[0].add_(w[0, 0] * x[2])
    return hidden[lib.tensor([2, 0, 0])].exp() * hidden.sigmoid_()


def _under_no_grad(lib, f):
    return lambda x: lib.no_grad()(f)(x) * x


# Each takes a function from three numbers to three, and gives another.
TRANSFORMS = {
    "grad": lambda lib, f: lib.func.grad(lambda x: f(x).sin().sum()),
    "vjp": lambda lib, f: lambda x: lib.func.vjp(f, x)[1](x.cos())[0],
    "jvp": lambda lib, f: lambda x: lib.func.jvp(f, (x,), (x.cos(),))[1],
    "vmap": lambda lib, f: lambda x: lib.vmap(f, 1)(lib.stack([x, x.flip(0) / 2], 1)).prod(0),
    "jacrev": lambda lib, f: lambda x: lib.func.jacrev(f)(x) @ x,
    "jacfwd": lambda lib, f: lambda x: x @ lib.func.jacfwd(f)(x),
    "no_grad": _under_no_grad,
}
PAIRS = list(itertools.product(TRANSFORMS, repeat=2))
TRIPLES = list(itertools.product(["grad", "jvp", "vmap", "no_grad"], repeat=3))
DEEPER = [("jacfwd", "vmap", "grad", "vmap"), ("vmap", "jacrev", "vmap", "jvp")]


def _composed(lib, names, x, w):
    function = lambda x: _model(lib, x, w)  # noqa: E731
    for name in reversed(names):
        function = TRANSFORMS[name](lib, function)
    return function(x)


@pytest.mark.parametrize("names", PAIRS + TRIPLES + DEEPER, ids="-".join)
def test_transforms_compose(names):
    def plain(lib, x, w):
        found = _composed(lib, names, x / 2, w / 4)
        return found, found.requires_grad

    def then_backward(lib, x, w):
        x, w = (x / 2).requires_grad_(), (w / 4).requires_grad_()
        found = _composed(lib, names, x, w)
        found.sum().backward()
        return found.detach(), *[t * 0 if t.grad is None else t.grad for t in (x, w)]

    both(plain, *doubles(3, (3, 3)))
    both(lambda *args: [each.detach() for each in then_backward(*args)], *doubles(3, (3, 3)))


@pytest.mark.parametrize("names", [("jacfwd", "jacrev"), ("vmap", "grad"), ("grad", "vmap")])
def test_composed_transforms_replay_their_traces(names, either_path):
    for _ in range(8):
        both(lambda lib, x, w: _composed(lib, names, x / 2, w / 4), *doubles(3, (3, 3)))


def leaves(tree):
    if isinstance(tree, dict):
        return [*tree, *leaves([*tree.values()])]
    if isinstance(tree, tuple | list):
        return [type(tree).__name__, *[leaf for each in tree for leaf in leaves(each)]]
    return [tree.requires_grad, tree.detach()]


def _two(table, y, scale=1):
    return {"u": table["b"].outer(y) * scale, "a": (table["a"].sum() * y.sum(), y * 0 + 1)}


def _with_aux(table, y):
    return (table["a"] * y[0]).sum(), {"seen": y * 2}


def _writes_to_its_argument(lib, table, y):
    def function(y, state):
        state.copy_(y * 2)
        return (state * y).sum()

    state = lib.zeros_like(y)
    return lib.func.grad(function)(y, state), state


def _in_inference_mode(lib, table, y):
    with lib.inference_mode():
        w = y * 2
        function = lambda x: (x * w).sin().sum()  # noqa: E731
        return lib.func.grad(function)(w), lib.func.jvp(function, (w,), (y,))


def _vjp_called_later(lib, table, y):
    pull = lib.func.vjp(lib.vmap(lambda a: (a * y).sin()), table["a"])[1]
    cotangents = lib.ones(2, 2, 3, dtype=y.dtype).cumsum(0)
    return lib.vmap(pull)(cotangents), lib.func.grad(lambda c: pull(c)[0].square().sum())(
        cotangents[0]
    )


def _linearized(lib, table, y):
    output, push = lib.func.linearize(lambda a, y: (a.sin() * y, y.exp()), table["a"], y)
    return output, push(table["a"], y * 2), push(table["a"] * 0, y)


CALLS = [
    lambda lib, t, y: lib.func.jacrev(_two, (0, 1))(t, y),
    lambda lib, t, y: lib.func.jacrev(_two, -1, chunk_size=4)(t, y),
    lambda lib, t, y: lib.func.jacrev(_two, (0,), chunk_size=1)(t, y),
    lambda lib, t, y: lib.func.jacfwd(_two, (1, 0))(t, y),
    lambda lib, t, y: lib.func.jacrev(_with_aux, has_aux=True)(t, y),
    lambda lib, t, y: lib.func.jacfwd(_with_aux, 1, True)(t, y),
    lambda lib, t, y: lib.func.jacrev(lambda y: y[:0])(y),
    lambda lib, t, y: lib.func.hessian(lambda t, y: _two(t, y)["u"].sin().sum(), (0, 1))(t, y),
    lambda lib, t, y: lib.func.grad(_with_aux, (0, 1), True)(t, y),
    lambda lib, t, y: lib.func.grad_and_value(_with_aux, has_aux=True)(t, y.requires_grad_()),
    lambda lib, t, y: lib.func.grad(lambda y, *, scale: y.sum() * scale)(y, scale=3),
    lambda lib, t, y: lib.func.grad(lambda y: t["a"].sum())(y),
    lambda lib, t, y: lib.func.grad(lambda a: a.sum() + y.sum())(t["a"]),
    lambda lib, t, y: lib.func.grad(lambda a: (a * y).sum())(y.requires_grad_()),
    lambda lib, t, y: lib.no_grad()(lib.func.grad_and_value(lib.norm))(y.requires_grad_()),
    lambda lib, t, y: lib.func.grad(lambda z: (z * z).imag.sum())(lib.complex(y, y * y)),
    lambda lib, t, y: lib.func.jvp(_two, (t, y), (t, y)),
    lambda lib, t, y: lib.func.jvp(_with_aux, (t, y), (t, y), has_aux=True),
    lambda lib, t, y: lib.func.jvp(lambda y: y.mul_(y.sin()), (y.clone(),), (y * 2,)),
    lambda lib, t, y: lib.func.vjp(_with_aux, t, y, has_aux=True)[::2],
    lambda lib, t, y: lib.func.vjp(_two, t, y)[1](_two(t, y)),
    _writes_to_its_argument,
    _in_inference_mode,
    _vjp_called_later,
    _linearized,
]


@pytest.mark.parametrize("call", CALLS)
def test_results_have_pytorchs_structure_values_and_history(call):
    both(lambda lib, a, b, y: leaves(call(lib, {"b": b, "a": a}, y)), *doubles((2, 3), 2, 3))


def _input_written(lib, x):
    lib.vmap(lambda row: row[1:].mul_(row[0].clone()))(x)
    return x


def _result_written(lib, x):
    lib.vmap(lambda row: row[1], 1)(x).mul_(3)
    return x


def _written_by_its_other_name(lib, x):
    return lib.vmap(lambda row: x.mul_(2).sum() * row.clone())(x)


def _results_share_memory(lib, x):
    whole, part = lib.vmap(lambda row: ((y := row * 2), y[:2]))(x)
    part.mul_(x[:, 1:])
    return whole


def _written_two_levels_in(lib, x):
    lib.vmap(lib.vmap(lambda number: number.mul_(number.clone())))(x)
    return x


def _unbatched_result(lib, x):
    return lib.vmap(lambda row: (row, x.exp()), out_dims=(0, None), randomness="different")(x)[1]


@pytest.mark.parametrize(
    "program",
    [
        _input_written,
        _result_written,
        _written_by_its_other_name,
        _results_share_memory,
        _written_two_levels_in,
        _unbatched_result,
    ],
)
def test_histories_follow_views_in_and_out_of_vmap(program):
    def derivatives(lib, x):
        function = lambda x: program(lib, x * 1)  # noqa: E731
        return lib.func.jacrev(function)(x), lib.func.jvp(function, (x,), (x,))

    both(derivatives, *doubles((2, 3)))


def test_vmap_keeps_pytorchs_refusals_of_writes():
    x = rushlight.ones(2, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        rushlight.vmap(lambda row: row.mul_(2))(x)
    hidden = x * 2
    result = rushlight.vmap(rushlight.sin)(hidden)
    hidden.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_backward_pass_sees_each_samples_own_random_numbers():
    def function(x):
        return rushlight.nn.functional.dropout(w.exp()) * x

    w = rushlight.zeros(50, requires_grad=True)
    result = rushlight.vmap(function, randomness="different")(rushlight.ones(4))
    result.sum().backward()
    assert w.grad.equal(result.detach().sum(0))
    assert w.grad.unique().numel() > 2


def test_functionalize_lifts_the_limits_on_writes():
    def function(lib, x):
        total = lib.zeros(3, dtype=x.dtype)
        total += x.exp().add_(1)
        return total.sum()

    def transformed(lib, x):
        pure = lib.func.functionalize(lambda x: function(lib, x))
        return lib.vmap(pure)(x), lib.func.grad(pure)(x[0])

    both(transformed, *doubles((2, 3)))
    outside = rushlight.zeros(())
    with pytest.raises(RuntimeError, match="inplace arithmetic"):
        rushlight.vmap(func.functionalize(outside.add_))(rushlight.ones(2))


REFUSED = [
    (lambda f, x: f.grad(lambda x: x)(x), "scalar Tensor"),
    (lambda f, x: f.grad(lambda x: (x.sum(),))(x), "return a Tensor"),
    (lambda f, x: f.grad(lambda x: x.sum(), has_aux=True)(x), "should be a tuple"),
    (lambda f, x: f.grad(lambda x: x.mul_(2).sum())(x), "leaf Variable"),
    (lambda f, x: f.grad(lambda x: x.sum())(x.long()), "floating point"),
    (lambda f, x: f.grad(lambda x: x)(1.0), "Tensor"),
    (lambda f, x: f.grad(lambda x: x.sum(), 1)(x), "only 1 positional inputs"),
    (lambda f, x: f.grad(lambda x: x.sum(), (0, -1))(x), "must be unique"),
    (lambda f, x: f.grad(lambda x: x.sum(), ())(x), "non-empty"),
    (lambda f, x: f.grad(lambda x: x.sum(), [0])(x), "must be int or"),
    (lambda f, x: f.vjp(lambda x: x.long(), x), "floating-point or complex"),
    (lambda f, x: f.vjp(lambda x: (), x), "Expected"),
    (lambda f, x: f.vjp(lambda x: x, x)[1]((x,)), "structure"),
    (lambda f, x: f.jvp(lambda x: x, x, x), "to be a tuple"),
    (lambda f, x: f.jvp(lambda x: x, (x,), (x, x)), "structure"),
    (lambda f, x: f.jvp(lambda x: x, (x,), (x[:1],)), "different size"),
    (lambda f, x: f.jvp(lambda _: x + 1, (x,), (x,), strict=True), "strict=True"),
    (lambda f, x: f.jacrev(lambda x: x * 1j)(x), "outputs to be real"),
    (lambda f, x: f.jacfwd(lambda x: x.real)(x * 1j), "inputs to be real"),
    (lambda f, x: f.jacrev(lambda x: x, chunk_size=0), "chunk_size"),
    (lambda f, x: f.jacfwd(lambda x: x.clone().normal_())(x), "randomness"),
    (lambda f, x: f.linearize(lambda x: x * 2, x)[1](x.double()), "dtype"),
    (lambda f, x: f.functionalize(lambda x: x, remove="all"), "invalid argument"),
]


@pytest.mark.parametrize(("program", "message"), REFUSED)
def test_refuses_as_pytorch_does(program, message):
    with pytest.raises(Exception, match=message) as theirs:
        program(torch.func, torch.ones(2))
    with pytest.raises(theirs.type, match=message):
        program(func, rushlight.ones(2))


def test_a_batchs_gradient_stores_none_for_each_sample():
    w, x = rushlight.randn(256, 256), rushlight.randn(64, 256)
    gradient = func.grad(lambda w: rushlight.vmap(lambda x: (w @ x).tanh().sum())(x).sum())
    rushlight.evaluate(w, x)
    with counting() as grown:
        gradient(w).tolist()
    assert grown["bytes_allocated"] < 8 * w.nbytes


@pytest.mark.parametrize("transform", [func.jacrev, func.jacfwd, func.hessian])
def test_a_jacobian_takes_as_many_kernels_whatever_its_size(transform):
    def kernels(size):
        x, w = rushlight.randn(size), rushlight.randn(size, size)
        rushlight.evaluate(x, w)
        with counting() as grown:
            transform(lambda x: (w @ x).tanh())(x).tolist()
        return grown["kernels_run"]

    with changed(small=0):
        assert 0 < kernels(24) == kernels(64)  # Shorter rows unroll, and so fuse further.
