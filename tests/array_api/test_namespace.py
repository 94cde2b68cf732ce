"""The namespace gives what the standard's reference implementation, array-api-strict, gives."""

import array
import inspect
import itertools
import math
import types

import array_api_strict as strict
import numpy as np
import pytest

import rushlight
from rushlight import array_api as xp
from support import counting

DTYPES = list(strict.__array_namespace_info__().dtypes())
UNARY = """
    abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor imag
    isfinite isinf isnan log log10 log1p log2 logical_not negative positive real reciprocal round
    sign signbit sin sinh sqrt square tan tanh trunc
"""
BINARY = """
    add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
    logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract
"""


def assert_same(ours, theirs):
    if isinstance(theirs, tuple):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for our_part, their_part in zip(ours, theirs, strict=True):
            assert_same(our_part, their_part)
        return
    assert type(ours) is rushlight.Tensor
    theirs = np.from_dlpack(theirs)
    precision = np.finfo(theirs.dtype).eps * 32 if theirs.dtype.kind in "fc" else 0
    np.testing.assert_allclose(ours.numpy(), theirs, precision, precision, strict=True)


def compare_where_defined(name, make_operands):
    """Return whether the standard defines this call, having compared the results if it does."""
    try:
        with np.errstate(all="ignore"):
            expected = getattr(strict, name)(*make_operands(strict))
    except TypeError:
        return False
    assert_same(getattr(xp, name)(*make_operands(xp)), expected)
    return True


def operand(library, numbers, dtype):
    return library.asarray(np.array(numbers).astype(dtype))


@pytest.mark.parametrize("name", UNARY.split())
def test_unary(name):
    samples = {
        "bool": [True, False],
        "int16": [-3, 0, 7],
        "uint64": [0, 2**63 + 1],
        "float64": [-2.5, -0.0, 0.5, 1.5, math.inf, math.nan],
        "complex64": [0.5 + 1.5j, -2.25 - 0.25j],
    }
    compared = [
        compare_where_defined(name, lambda library, sample=sample: [operand(library, *sample)])
        for sample in zip(samples.values(), samples, strict=True)
    ]
    assert any(compared)


@pytest.mark.parametrize("name", BINARY.split())
def test_binary_promotes_a_0d_tensor_like_any_other(name):
    pairs = [
        ("bool", "bool"),
        ("uint8", "int8"),
        ("uint16", "uint64"),
        ("float32", "float64"),
        ("complex64", "float64"),
    ]
    compared = [
        compare_where_defined(
            name,
            lambda library, pair=pair: map(operand, [library] * 2, [[200, 3, 1], 3], pair),
        )
        for pair in pairs
    ]
    assert any(compared)


@pytest.mark.parametrize("name", BINARY.split())
@pytest.mark.parametrize("order", [1, -1])
def test_binary_takes_a_number_on_either_side(name, order):
    samples = [("bool", True), ("int8", 2), ("float32", 2), ("float64", 0.1)]
    samples += [("float64", 2j)] if name in ("add", "divide", "equal", "pow") else []
    compared = [
        compare_where_defined(
            name,
            lambda library, each=each: [operand(library, [1, 3], each[0]), each[1]][::order],
        )
        for each in samples
    ]
    assert any(compared)


def scope(library):
    generator = np.random.default_rng(0)
    square = generator.normal(size=(3, 3, 3))
    arrays = {
        "x": generator.normal(size=(2, 3, 4)),
        "z": generator.normal(size=(2, 4)) + 1j * generator.normal(size=(2, 4)),
        "single": generator.normal(size=(4, 3)).astype("float32"),
        "square": square,
        "definite": square @ square.mT + np.eye(3),
        "small": np.array([[200, 100, 0], [3, 100, 200]], "uint8"),
        "picks": np.array([2, -1, 0], "int16"),
        "point": np.array(1.5),
        "hollow": np.zeros((0, 3)),
    }
    names = vars(library) | {"fft": library.fft, "linalg": library.linalg}
    return names | {name: library.asarray(each) for name, each in arrays.items()}


CALLS = """
    arange(5)
    arange(5, 1)
    arange(1, 0, -0.25, dtype=float64)
    linspace(0, 1j, 4, endpoint=False, dtype=complex128)
    linspace(0, 1, 0, endpoint=False, dtype=float32)
    eye(3, 4, k=-1, dtype=int8)
    eye(2, k=5, dtype=bool)
    full((), True)
    full_like(small, 7), ones_like(z), zeros_like(x, dtype=uint32)
    zeros(3, dtype=int8), ones((), dtype=float64)
    meshgrid(picks, picks[:2]), meshgrid(picks, picks[:2], indexing="ij")
    tril(x, k=1), triu(x, k=-1)
    astype(x, int32), astype(small, complex64)
    broadcast_arrays(point, x), broadcast_to(picks, (2, 3))
    concat([x[0, ...], single.T]), concat([small, picks], axis=None)
    stack([picks, small[0, :]], axis=-1), unstack(x, axis=1)
    expand_dims(x, axis=(0, -1, 2)), squeeze(x[:1, :1, :], axis=(0, -2))
    flip(x), flip(x, axis=-1), flip(point)
    moveaxis(x, (0, 1), (-1, 0)), permute_dims(x, (-1, 0, 1)), matrix_transpose(x)
    reshape(x, (4, -1)), reshape(point, (1,)), reshape(point, ())
    repeat(small, 2), repeat(x, asarray([1, 0, 2], dtype=uint8), axis=1)
    roll(x, 5), roll(x, 1, axis=(0, 2)), roll(x, (1, -1), axis=(1, 2))
    tile(small, (2,)), tile(picks, (2, 1, 2))
    take(x, picks, axis=1), take(picks, asarray([1, 1, 0], dtype=uint8))
    take_along_axis(x, reshape(picks, (1, 3, 1)), axis=-1)
    sum(small), sum(picks), sum(x, axis=()), sum(z, axis=(1, 0), keepdims=True), sum(point)
    sum(small, axis=0, dtype=uint8), sum(hollow, axis=0)
    prod(small, axis=1), prod(x, axis=(2, 0), keepdims=True), prod(x, axis=()), prod(hollow)
    max(x, axis=(0, -1)), min(small, axis=()), max(point, keepdims=True)
    mean(x, axis=1), mean(z), mean(x, axis=())
    var(x, axis=(0, 1)), std(x, axis=-1, correction=1.5, keepdims=True), var(x, axis=())
    all(small, axis=1), any(z, axis=()), all(hollow), count_nonzero(small, axis=0, keepdims=True)
    cumulative_sum(small, axis=1, include_initial=True), cumulative_prod(picks)
    cumulative_prod(hollow, axis=0, include_initial=True)
    diff(x, axis=1, n=2, prepend=x, append=x), diff(small)
    argmax(x), argmin(x, axis=1), argmax(small, keepdims=True), nonzero(small)
    sort(x, axis=0, descending=True), argsort(reshape(small, (-1,)), descending=True)
    searchsorted(sort(picks), small, side="right"), searchsorted(picks, 1, sorter=argsort(picks))
    where(single > 0, single, point), where(small > 5, 1, small)
    isin(small, asarray([100, 456], dtype=int16)), isin(2, picks)
    unique_all(small), unique_counts(small), unique_inverse(small)
    unique_all(asarray([[1j, 1], [1j, 0]], dtype=complex64)), unique_all(hollow)
    clip(x, -0.5, 0.5), clip(small, max=150), clip(x, min=point), clip(x)
    matmul(x, single), vecdot(z, z[0, :]), vecdot(small, small, axis=-2)
    tensordot(x, single, axes=1), tensordot(x, single, axes=((1, 2), (1, 0)))
    linalg.cholesky(definite, upper=True), linalg.inv(square), linalg.matrix_power(square, -2)
    linalg.det(square), linalg.slogdet(square), linalg.matrix_rank(x, rtol=0.5), linalg.pinv(x)
    linalg.eigvalsh(definite), linalg.eigh(definite).eigenvalues, linalg.svdvals(x)
    sort(real(linalg.eigvals(definite))), sort(real(linalg.eig(definite).eigenvalues))
    linalg.svd(x, full_matrices=False).S, abs(linalg.qr(x, mode="complete").R)
    linalg.solve(square, square[0, ...]), linalg.solve(square, single[0, :])
    linalg.cross(x, x[0, ...] + 1, axis=-2), linalg.outer(picks, small[0, :])
    linalg.diagonal(x, offset=1), linalg.trace(small, offset=1)
    linalg.matrix_norm(x, ord="nuc", keepdims=True), linalg.matrix_norm(z)
    linalg.vector_norm(x, axis=(0, 2), ord=1, keepdims=True), linalg.vector_norm(z, ord=inf)
    fft.fft(z, n=3, axis=0), fft.ifft(z, norm="ortho"), fft.hfft(z), fft.ihfft(x)
    fft.rfft(single, axis=0), fft.irfft(z, n=5, norm="forward")
    fft.fftn(z), fft.ifftn(z, s=(3,), axes=(1,)), fft.rfftn(x, axes=(0, 1)), fft.irfftn(z)
    fft.fftshift(x, axes=1), fft.ifftshift(x)
    fft.fftfreq(5, d=0.5, dtype=float64), fft.rfftfreq(5, dtype=float32)
"""


@pytest.mark.parametrize("call", [line.strip() for line in CALLS.strip().splitlines()])
def test_call(call):
    assert_same(eval(call, scope(xp)), eval(call, scope(strict)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("squeeze(x, axis=0)", ValueError, "squeeze: axis 0 of shape"),
        ("expand_dims(x, axis=5)", IndexError, "expand_dims: "),
        ("expand_dims(x, axis=(4, -1))", IndexError, "named once"),
        ("reshape(x.mT, (-1,), copy=False)", ValueError, "reshape: copy is False"),
        ("asarray([1], copy=False)", ValueError, "asarray: copy is False"),
        ("broadcast_shapes((2,), (3,))", ValueError, "do not broadcast"),
        ("nonzero(point)", ValueError, "nonzero: a 0-d tensor"),
        ("take(x, picks)", ValueError, "take: axis must be given"),
        ("take(picks, point)", TypeError, "take: expected integers"),
        ("take(picks, picks + 1)", IndexError, "take: "),
        ("cumulative_sum(x)", ValueError, "axis must be given"),
        ("vecdot(x, x[..., :1])", ValueError, "equally long"),
        ("tensordot(ones((2, 1)), ones((3, 2)), axes=1)", ValueError, r"not \[1\] and \[3\]"),
        ("tensordot(ones((2, 3)), ones(1), axes=((1,), (0,)))", ValueError, "equal sizes"),
        ("isdtype(int8, 'integer')", ValueError, "'integral'"),
        ("sum([1, 2])", TypeError, "sum: expected a tensor"),
        ("x.__array_namespace__(api_version='2019.12')", ValueError, "2025.12"),
        ("x.to_device('cpu', stream=1)", ValueError, "stream"),
    ],
)
def test_error(call, error, message):
    with pytest.raises(error, match=message):
        eval(call, scope(xp))


@pytest.mark.parametrize("extension", ["", "linalg", "fft"])
def test_every_function_has_the_standards_keywords(extension):
    ours, theirs = (getattr(library, extension, library) for library in (xp, strict))
    for name in theirs.__all__:
        function = getattr(theirs, name)
        if isinstance(function, types.FunctionType) and "strict" not in name:
            accepted = inspect.signature(getattr(ours, name)).parameters
            for keyword, parameter in inspect.signature(function).parameters.items():
                is_named = parameter.kind == parameter.KEYWORD_ONLY
                assert keyword in accepted or not is_named, (name, keyword)


def test_questions_about_types():
    for first, second in itertools.product(DTYPES, repeat=2):
        ours, theirs = ([getattr(each, first), getattr(each, second)] for each in (xp, strict))
        assert xp.can_cast(*ours) == strict.can_cast(*theirs), (first, second)
        if strict.can_cast(*theirs):
            assert xp.result_type(*ours) is ours[1]
    for kind in ["bool", "integral", "numeric", ("unsigned integer", "complex floating")]:
        ours, theirs = (each.__array_namespace_info__().dtypes(kind=kind) for each in (xp, strict))
        assert ours == {name: getattr(xp, name) for name in theirs}
    assert xp.isdtype(rushlight.bfloat16, "real floating")
    assert xp.finfo(xp.ones(1, dtype=xp.complex128)).smallest_normal == np.finfo(float).tiny
    assert xp.iinfo(xp.uint64).max == 2**64 - 1


def test_a_tensor_names_its_namespace_and_device():
    x = rushlight.ones(2)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is xp
    info = xp.__array_namespace_info__()
    assert x.device == info.default_device() == info.devices()[0]
    assert x.to_device(x.device) is x
    assert x.size() == (2,)


def test_special_cases():
    def shown(x):
        return " ".join(map(str, x.tolist()))

    quotient = xp.floor_divide(xp.asarray([xp.inf, 1, 7]), xp.asarray([-2, -xp.inf, 2]))
    assert shown(quotient) == "-inf -0.0 3.0"
    assert (
        shown(xp.remainder(xp.asarray([-4.0, 0, 1]), xp.asarray([2.0, -2, -3]))) == "0.0 -0.0 -2.0"
    )
    assert shown(xp.expm1(xp.asarray([complex(-0.0, 0)]))) == "0j"
    assert xp.isnan(xp.var(xp.asarray([1.0, 2.0]), correction=2))
    assert xp.clip(xp.asarray([5], dtype=xp.uint8), -1, 300).tolist() == [5]
    assert xp.isin(xp.arange(2), 1, invert=True).tolist() == [True, False]
    assert xp.searchsorted(xp.asarray([False, True]), xp.asarray([True])).tolist() == [1]
    assert xp.diff(xp.asarray([1, 4, 9]), 2).tolist() == [2]


def test_copies_are_made_when_asked_and_only_then():
    x = xp.zeros(4)
    copies = [
        xp.asarray(x, copy=True),
        xp.astype(x, x.dtype),
        xp.reshape(x, (4,), copy=True),
        xp.positive(x),
        xp.conj(x),
        xp.clip(x),
        xp.sum(x, axis=()),
        xp.take(x, xp.asarray(0)),
    ]
    views = [xp.asarray(x), xp.astype(x, x.dtype, copy=False), xp.reshape(x, (2, 2), copy=False)]
    x += 1
    assert not any(xp.any(each) for each in copies)
    assert all(xp.all(each) for each in views)


def test_a_buffer_keeps_its_type_and_is_shared():
    buffer = array.array("h", [1, 2])
    x = xp.asarray(buffer, copy=False)
    buffer[0] = 9
    assert (x.dtype, x.tolist()) == (xp.int16, [9, 2])
    assert xp.asarray(buffer, dtype=xp.float64).tolist() == [9.0, 2.0]


def test_a_chain_of_the_standards_functions_is_one_kernel():
    x = rushlight.randn(512, 512)
    rushlight.evaluate(x)
    with counting() as grown:
        powers = xp.exp(xp.subtract(x, xp.max(x, axis=1, keepdims=True)))
        result = xp.divide(powers, xp.sum(powers, axis=1, keepdims=True))
        del powers
        rushlight.evaluate(result)
    assert grown["kernels_run"] == 1
    rushlight.testing.assert_close(result, x.softmax(1))
