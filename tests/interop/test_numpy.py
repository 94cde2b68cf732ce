"""NumPy's protocols: its functions take tensors, and mean what they mean for arrays."""

import collections
import itertools

import numpy as np
import pytest
import scipy.special

import rushlight
from rushlight._ops.exchange import functions, ufuncs
from support import counting, run_python

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LARGE = 70_001
VALUES = {
    "bool": [True, False, True, True, False, False],
    "uint8": [0, 1, 2, 200, 9, 255],
    "int32": [-7, 40, 2, -(2**31), 9, -1],
    "float32": [-2.5, 0.5, np.nan, np.inf, 3.25, -0.0],
    "float64": [0.1, -1.0, 7.0, 0.0, -np.inf, np.nan],
    "complex64": [1 + 2j, -0.5j, 3, -2 + 1j, 0.25, 1j],
}
ARRAYS = {name: np.array(values, name) for name, values in VALUES.items()}


def tensors(thing):
    if isinstance(thing, list):
        return [tensors(each) for each in thing]
    return rushlight.tensor(thing) if isinstance(thing, np.ndarray) else thing


def agrees(function, *args):
    """Assert NumPy's result as a tensor, or NumPy's error."""
    try:
        expected = np.asarray(function(*args))
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        with pytest.raises(type(error)):
            function(*map(tensors, args))
        return
    found = function(*map(tensors, args))
    assert isinstance(found, rushlight.Tensor)
    assert (found.numpy().dtype, found.shape) == (expected.dtype, expected.shape), args
    if expected.dtype.kind in "fc":
        rtol = 8 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(found.numpy(), expected, rtol, rtol, err_msg=str(args))
    else:
        np.testing.assert_array_equal(found.numpy(), expected, err_msg=str(args))


@pytest.fixture
def only_ops(monkeypatch):
    """Fail a call that is handed back to NumPy."""
    for module in (functions, ufuncs):
        monkeypatch.setattr(module, "call_numpy", lambda *args, **_: pytest.fail(str(args)))


@pytest.mark.parametrize("ufunc", ufuncs._OPS, ids=lambda ufunc: ufunc.__name__)
def test_ufuncs_have_numpys_types_values_and_errors(ufunc):
    for array in ARRAYS.values():
        agrees(ufunc, *[array, array[::-1]][: ufunc.nin])
    if ufunc.nin == 2:
        for left, right in [("uint8", "int32"), ("int32", "float32")]:
            agrees(ufunc, ARRAYS[left], ARRAYS[right])
        for name, number in itertools.product(["uint8", "float32"], [2, 300, 0.5, np.float64(3)]):
            agrees(ufunc, ARRAYS[name], number)
        agrees(ufunc, 3, ARRAYS["int32"])


@pytest.mark.parametrize("ufunc", ufuncs._OPS, ids=lambda ufunc: ufunc.__name__)
@pytest.mark.usefixtures("only_ops")
def test_ufuncs_run_as_ops(ufunc):
    dtype = "float32" if any(each[0] == "f" for each in ufunc.types) else "int32"
    agrees(ufunc, *[np.array([1, 2], dtype)] * ufunc.nin)


CALLS = """
    np.sum(x); np.sum(x, 1, keepdims=True); np.sum(x, axis=(0, 2), dtype=np.float64); np.prod(x)
    np.prod(x, (0, 1), keepdims=True); np.mean(x); np.mean(x, axis=-1, out=None); np.max(x, 0)
    np.min(x, keepdims=True); np.argmax(x); np.argmin(x, 1, keepdims=True); np.all(x, 0); np.any(x)
    np.var(x); np.std(x, 1, ddof=1); np.cumsum(x); np.cumprod(x, 1); np.nansum(x, 0)
    np.nanmax(x, 1); np.nanmin(x); np.nanmean(x, 2); np.add.reduce(x); np.maximum.reduce(x, 1)
    np.transpose(x); np.transpose(x, (1, 2, 0)); np.reshape(x, (4, -1)); np.reshape(x, 12)
    np.ravel(x); np.squeeze(x[:1], 0); np.expand_dims(x, (0, -1)); np.flip(x, 1); np.flip(x)
    np.moveaxis(x, 0, -1); np.swapaxes(x, 0, 1); np.broadcast_to(x, (2, 2, 3, 2)); np.copy(x)
    np.diagonal(x); np.real(x); np.concatenate([x, np.ones((2, 1, 2))], 1); np.stack([x, x], -1)
    np.concatenate([x, x], axis=None); np.vstack([x[0, 0], x[1, 1]]); np.hstack((x, x))
    np.where(x > 1, x, 0.5); np.where(x, 1, 2); np.clip(x, 1, 2.5); np.clip(x, None, 2)
    np.dot(x, x[0].T); np.dot(x, 2.0 * np.ones(())); np.tensordot(x, x, ([0, 1], [0, 1]))
    np.einsum("ijk,ijk->i", x, x); np.zeros_like(x); np.ones_like(x, float, shape=3)
    np.dot(x, 300); np.einsum("ijk,->ijk", x, 2.5); np.tensordot(x, 2, 0); np.tensordot(x, x, 1)
    np.full_like(x, 2.5); np.astype(x, "int16"); np.ones((4, 3)) @ x; np.ones(2) + x
"""
CALLS = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.usefixtures("only_ops")
def test_functions_run_as_ops_with_numpys_meaning(call):
    for dtype in ("uint8", "int32", "float32"):
        agrees(eval(f"lambda x: {call}"), (np.arange(12) % 5).astype(dtype).reshape(2, 3, 2))


@pytest.mark.parametrize(
    "call",
    [
        *("np.sum(x, ())", "np.sum(x, 5)", "np.sum(x, where=x > 1)", "np.max(x[:0])"),
        *("np.max(x, initial=9)", "np.squeeze(x, 0)", "np.reshape(x, (3, 2), order='F')"),
        *("np.concatenate([x, x[0, :0]])", "np.round(x, -1)", "np.round(x, 1)", "np.sort(x)"),
        *("np.median(x, 0)", "np.add.outer(x, x)", "np.add.accumulate(x)", "np.cbrt(x)"),
        *("np.floor_divide(x, 0)", "np.asarray([1, 2], like=x)", "np.sum(x > 1, dtype=bool)"),
        *("np.divmod(x, 4)[1]", "np.where(x)[0]", "np.mean(x, dtype=int)", "scipy.special.erf(x)"),
        *("np.dot(x, x[:1])", "np.dot(x[:, :1], x)", "np.tensordot(x, x[:1], (0, 0))"),
        *("np.hstack([x, x[0, :0]])", "np.broadcast_to(x, (-1, 3))", "np.full_like(x, 300, 'u1')"),
    ],
)
def test_the_unusual_goes_through_numpy(call):
    function = eval(f"lambda x: {call}", {"np": np, "scipy": scipy})
    agrees(function, np.arange(6.0).reshape(2, 3))
    agrees(function, np.arange(6).reshape(2, 3))


def test_nan_is_treated_as_numpy_treats_it():
    x = np.array([[1, np.nan, 3], [np.nan, np.nan, np.nan], [-np.inf, 0, 2]])
    for function in (np.max, np.argmax, np.argmin, np.nanmax, np.nanmin, np.nansum, np.nanmean):
        agrees(function, x, 1)


def test_a_chain_of_numpy_calls_is_one_kernel():
    x = rushlight.rand(LARGE, 8)
    rushlight.evaluate(x)
    with counting() as grown:
        result = np.sum(np.where(x > 0.5, np.exp(np.multiply(x, 2)), np.power(x, 2)), axis=1)
        assert (np.shape(result), np.size(result), np.ndim(result)) == ((LARGE,), LARGE, 1)
        assert rushlight.explain(result) != "nothing is pending"
        rushlight.evaluate(result)
    assert grown["kernels_run"] == 1


def test_other_functions_give_what_they_give_for_arrays():
    x = rushlight.tensor([1.0, 2.0, 2.0])
    assert np.allclose(x, [1, 2, 2]) is np.array_equal(x, x) is True
    assert np.histogram(x, bins=2, weights=x)[0].tolist() == [1, 4]
    assert type(np.unique(x)) is type(np.linalg.inv(x.diag())) is np.ndarray
    assert np.concatenate(collections.deque([x, x])).shape == (6,)
    assert type(np.ma.masked_less([1, 2, 3], 2) + x) is np.ma.MaskedArray
    assert rushlight.from_numpy(np.stack([x, x])).shape == (2, 3)
    assert np.array([x, x]).shape == (2, 3)
    assert np.array([x[0], x[1]]).tolist() == [1, 2]
    np.testing.assert_allclose(x, [1, 2, 2])
    np.testing.assert_array_equal(x, x)
    np.testing.assert_almost_equal(x.sum(), 5)
    with pytest.raises(AssertionError):
        np.testing.assert_allclose(x, x + 1)


def test_outputs_are_written_and_returned():
    x, array = rushlight.ones(3), np.ones(3)
    alias = array
    array += x
    assert array is alias
    assert np.add(array, 1, out=x) is np.negative(x, out=x, where=[True, False, True]) is x
    assert np.sum(rushlight.ones(2, 3), 0, out=array) is array
    np.add.at(x, [0, 0], 1)
    assert (x.tolist(), array.tolist()) == ([-1, 3, -3], [2, 2, 2])
    with pytest.raises(TypeError, match="Cannot cast"):
        np.add(x, 0.5, out=rushlight.zeros(3, dtype=rushlight.int32))


def test_a_numpy_scalar_before_an_operator_is_a_number():
    x = rushlight.tensor([0.1])
    assert (np.sqrt(2) * x).dtype is (np.int64(1) / x.long()).dtype is rushlight.float32
    assert (np.float64(0.1) == x).item()


def test_bfloat16_keeps_its_type():
    x = rushlight.tensor([1.0, 4.0], dtype=rushlight.bfloat16)
    assert np.asarray(x).dtype.name == "bfloat16"
    for result in (np.sqrt(x), np.add(x, x), np.concatenate([x, x]), np.max(x)):
        assert result.dtype is rushlight.bfloat16


def test_asarray_shares_for_as_long_as_the_array_lives():
    x = rushlight.arange(LARGE)
    array = np.asarray(x[:0:-2])[:2]
    x.mul_(2)
    assert array.tolist() == [2 * LARGE - 2, 2 * LARGE - 6]
    np.array(x)[1] = 0
    del array
    assert x.resize_(2 * LARGE)[1] == 2
    assert np.asarray(x[5:5]).shape == (0,)


def test_a_program_written_for_pytorch_gets_arrays_as_it_expects():
    program = """
        import numpy as np, torch
        x = torch.ones(2, 3)
        for found in np.stack([x, x]), np.where(x, x, 0), np.zeros_like(x), np.squeeze(x):
            print(repr(found))
        print(torch.from_numpy(np.concatenate([x, x])), np.sqrt(x), np.sqrt(4) * x)
        print(np.dtype("float32") == x.dtype)
    """
    stand_in = "\n        import rushlight; rushlight.install_as_torch()"
    ours, theirs = run_python(stand_in + program), run_python(program)
    assert (ours.returncode, ours.stdout) == (0, theirs.stdout), ours.stderr


def test_a_function_that_numpy_computes_shares_only_while_its_views_live():
    x = rushlight.arange(100_000.0)
    assert np.median(x) == 49_999.5
    assert "kernel" in rushlight.explain(x * 2)
    (first, _) = np.split(x, 2)
    x.fill_(3)
    assert first[0] == 3
