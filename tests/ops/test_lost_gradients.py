"""No function loses a gradient silently, whether or not PyTorch has it or has samples for it."""

import inspect
import re
import warnings

import numpy as np
import pytest

import rushlight
from opinfo.driver import tensors_in
from rushlight import array_api

pytestmark = pytest.mark.filterwarnings("ignore")

# These mean to give values with no history or, in the case of `normal`, a gradient of zero.
DETACHING = """
asarray detach detach_ from_dlpack from_numpy new_tensor tensor linspace logspace quantize normal
binomial module_load
"""
# As in PyTorch, these have no derivatives.
DETACHING += " ldl_factor ldl_factor_ex "
DETACHING += " ".join(
    name for name in rushlight.special.__all__ if re.search("airy|bessel|polynomial", name)
)
# These take a tensor, but change some state, or depend on more than the values.
UNSUITABLE = """
backward empty_like new_empty new requires_grad_ set_default_device set_printoptions save
share_memory_ resize_ resize_as_ Tensor
"""
UNSUITABLE += " pca_lowrank"  # A square matrix less its mean is singular, so it has no derivative.
UNSUITABLE += " lobpcg"  # It stops at a tolerance, which is coarser than the differences.
# As in PyTorch, these derivatives hold only for changes that keep a matrix Hermitian or triangular,
# or keep apart what a cutoff drops. Changes to a diagonal do all that.
STRUCTURED = """
cholesky cholesky_ex cholesky_inverse cholesky_solve eigh eigvalsh lstsq pinv pinverse potrf potri
potrs symeig
"""
_FILES = re.compile(r"(_ops|_array_api)/(?!nn|cuda)")


def _arguments(x, y):
    at = rushlight.tensor([1, 2, 0])
    yield from [(x,), (x, y), (x, 0), (x, 1), (x, 0.3), (x, y, y * y), (x, y, 0.3), (x, 0, 1)]
    yield from [([x, y],), (x, (9,)), (x, 0, at), (x, 0, at, y), (x > 0.5, x, y), (x, y[0, 0])]
    yield from [(x, x > 0.5, y[0, 0]), (x, 0, 1, 2), (x[0], y[0]), (x[0, 0], y[0, 0], 3), (x, at)]


def _total(function, number, x, y):
    """Return a weighted sum of the float results of one call, or None if it has none."""
    rushlight.manual_seed(0)
    results = tensors_in(function(*list(_arguments(x * 1, y * 1))[number]))
    floats = [each for each in results if each.is_floating_point() or each.is_complex()]
    terms = [
        (each.flatten() * (1 + 2j)).real * rushlight.arange(1.0, each.numel() + 1)
        for each in floats
        if each.dtype in (rushlight.float64, rushlight.complex128)
    ]
    return rushlight.cat(terms).sum() if terms else None


def _check(function):
    """Compare each call's gradient with a difference. Return how many calls were compared."""
    generator, count = np.random.default_rng(0), 0
    x, y, dx, dy = (rushlight.tensor(generator.uniform(0.1, 0.9, (3, 3))) for _ in range(4))
    if function.__name__ in STRUCTURED.split():
        x, y, dx, dy = (each.diag().diag() for each in (x, y, dx, dy))
    for number in range(len(list(_arguments(x, y)))):
        try:
            ends = [_total(function, number, x + h * dx, y + h * dy) for h in (-1e-7, 1e-7)]
            slope = (ends[1] - ends[0]).item() / 2e-7
        except Exception:  # These are not its arguments.
            continue
        leaves = [each.clone().requires_grad_() for each in (x, y)]
        try:
            total = _total(function, number, *leaves)
            if total.requires_grad:
                total.backward()
        except (RuntimeError, TypeError, ValueError) as error:
            assert re.search("grad|derivative|read-only|phase", str(error)), error
            continue
        pairs = zip(leaves, (dx, dy), strict=True)
        found = sum(
            (leaf.grad * step).sum().item() for leaf, step in pairs if leaf.grad is not None
        )
        assert found == pytest.approx(slope, rel=1e-4, abs=1e-4) or slope != slope, number
        count += 1
    return count


def _functions():
    """Return the public functions and methods that work on tensors, by their names."""
    found = {}
    namespaces = rushlight, rushlight.special, rushlight.linalg, rushlight.fft, rushlight.Tensor
    for namespace in (*namespaces, array_api, array_api.linalg, array_api.fft):
        for name in set(dir(namespace)) - {*DETACHING.split(), *UNSUITABLE.split()}:
            function = getattr(namespace, name)
            code = (
                getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
            )
            if code and _FILES.search(code.co_filename) and not name.startswith(("_", "set_")):
                found.setdefault(function, f"{namespace.__name__}.{name}")
    return {name: function for function, name in found.items()}


def test_gradients_match_differences():
    compared, wrong = 0, []
    for name, function in _functions().items():
        try:
            compared += bool(_check(function))
        except AssertionError as error:
            wrong.append(f"{name}: {error}")
    assert not wrong, "\n".join(wrong)
    assert compared > 500


NUMPY_CALLS = [
    lambda x, y: np.sin(x) * np.hypot(x, y),
    lambda x, y: np.power(x, y[0, 0]),
    lambda x, y: np.clip(x, a_min=y * 0.9, a_max=0.8),
    lambda x, y: np.concatenate([x, y], axis=1),
    lambda x, y: np.stack(arrays=[x, y]),
    lambda x, y: np.std(a=x, axis=0) + np.add.reduce(y),
    lambda x, y: np.add(x, y, out=rushlight.zeros_like(x)),
    lambda x, y: np.einsum("ij,jk", x, y),
    lambda x, y: np.float64(2) * x + np.ones(3) * y,
    lambda x, y: _written_through_a_view(rushlight.zeros_like(x), y),
]


def _written_through_a_view(target, source):
    np.transpose(target)[0] = source[1]
    return target


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_numpy_functions_that_are_ops_have_gradients(call):
    x, y = (rushlight.rand(3, 3, dtype=rushlight.float64).requires_grad_() for _ in range(2))
    assert call(x, y).requires_grad
    assert _check(lambda a, b: call(a, b) if a.shape == b.shape == (3, 3) else None)


@pytest.mark.parametrize("call", [np.sort, np.cbrt, np.median, np.add.accumulate, np.modf])
def test_other_numpy_functions_give_values_but_refuse_a_backward_pass(call):
    x = rushlight.rand(5, requires_grad=True)
    result = tensors_in(call(x))[0]
    assert result.equal(tensors_in(call(x.detach()))[0])
    with pytest.raises(NotImplementedError, match="derivative for 'numpy_function'"):
        (x.sum() + result.sum()).backward()
    with rushlight.no_grad():
        assert not tensors_in(call(x))[0].requires_grad


def test_a_numpy_function_that_gives_an_array_warns():
    x = rushlight.rand(5, requires_grad=True)
    with pytest.warns(UserWarning, match="no gradient will flow"):
        np.linalg.norm(x)
    with warnings.catch_warnings(action="error"):
        assert np.allclose(x, x.numpy()) and np.asarray(x).tolist() == x.tolist()
        np.linalg.norm(x.detach())


@pytest.mark.parametrize("write", [np.copyto, lambda a, b: np.cbrt(b, out=a)])
def test_numpy_cannot_write_where_a_gradient_would_be_wrong(write):
    plain, followed = rushlight.ones(3), rushlight.zeros(3, requires_grad=True) * 1
    for target, source in [(plain, followed), (followed, plain)]:
        with pytest.raises(ValueError, match="read-only"):
            write(target, source)
    assert (plain.tolist(), followed.tolist()) == ([1, 1, 1], [0, 0, 0])
    with rushlight.no_grad():
        write(followed, plain)
    assert followed.tolist() == [1, 1, 1]
