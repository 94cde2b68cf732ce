"""The maths functions, run in bare kernels, against references of higher precision."""

import platform
import re
import struct
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
import torch
from scipy import special

from rushlight._backends.cpu import jit, launch
from rushlight._backends.cpu.machine import Machine, host
from rushlight._backends.cpu.render import render_module
from rushlight._core.dtypes import float32, float64, from_numpy
from rushlight._core.native import address_of
from rushlight._kernel import maths
from rushlight._kernel.routine import Work, build

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > 60
PROMISED = 3.5


class Case(NamedTuple):
    bound: float  # In ULP.
    spans: list  # Ranges to sample evenly, besides random bit patterns.
    reference: object  # Takes arrays.
    precise: object  # Takes mpmath's numbers.


def exact_sinc(x):
    whole = np.rint(x)
    return np.where(x == 0, 1, np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2)) / (np.pi * x))


EXPONENTS = [(-1, 1), (-20, 20), (-105, 90), (-750, 711)]
POSITIVE = [(0, 4), (0.99, 1.01), (0, 1000)]
ANGLES = [(-7, 7), (-1000, 1000), (-2e5, 2e5), (-3e6, 3e6), (-2e12, 2e12)]
UNIT = [(-1, 1), (0.99, 1)]
UNARY = {
    "exp": Case(PROMISED, EXPONENTS, np.exp, mpmath.exp),
    "exp2": Case(2, [(-1, 1), (-152, 129), (-1080, 1025)], np.exp2, lambda x: 2**x),
    "expm1": Case(PROMISED, EXPONENTS, np.expm1, mpmath.expm1),
    "log": Case(PROMISED, POSITIVE, np.log, mpmath.log),
    "log2": Case(2.5, POSITIVE, np.log2, lambda x: mpmath.log(x, 2)),
    "log10": Case(2.5, POSITIVE, np.log10, mpmath.log10),
    "log1p": Case(PROMISED, [(-1, 3), (-1e-6, 1e-6)], np.log1p, mpmath.log1p),
    "tanh": Case(PROMISED, EXPONENTS[:2], np.tanh, mpmath.tanh),
    "sigmoid": Case(PROMISED, EXPONENTS, lambda x: 1 / (1 + np.exp(-x)), mpmath.sigmoid),
    "erf": Case(PROMISED, [(-1, 1), (-6.5, 6.5)], special.erf, mpmath.erf),
    "sin": Case(PROMISED, ANGLES, np.sin, mpmath.sin),
    "cos": Case(PROMISED, ANGLES, np.cos, mpmath.cos),
    "tan": Case(4.5, ANGLES, np.tan, mpmath.tan),
    "asin": Case(3, UNIT, np.arcsin, mpmath.asin),
    "acos": Case(2, UNIT, np.arccos, mpmath.acos),
    "atan": Case(2.5, [(-2, 2), (-50, 50)], np.arctan, mpmath.atan),
    "sinh": Case(2.5, EXPONENTS, np.sinh, mpmath.sinh),
    "cosh": Case(2, EXPONENTS, np.cosh, mpmath.cosh),
    "asinh": Case(2.5, [(-2, 2), (-50, 50)], np.arcsinh, mpmath.asinh),
    "acosh": Case(3, [(1, 1.01), (1, 50)], np.arccosh, mpmath.acosh),
    "atanh": Case(2.5, UNIT, np.arctanh, mpmath.atanh),
    "erfc": Case(6, [(-2, 2), (-6, 11), (0, 28)], special.erfc, mpmath.erfc),
    "erfinv": Case(5, [*UNIT, (1 - 1e-12, 1)], special.erfinv, mpmath.erfinv),
    "lgamma": Case(5, [(0, 3), (0, 20)], special.gammaln, mpmath.loggamma),
    "digamma": Case(5, [(0, 3), (0, 20)], special.digamma, mpmath.digamma),
    "i0": Case(7, [(-9, 9), (0, 93), (0, 715)], special.i0, lambda x: mpmath.besseli(0, x)),
    "sinc": Case(5, [(-2, 2), (-100, 100)], exact_sinc, mpmath.sincpi),
}
BINARY = {
    "pow": Case(PROMISED, [(0, 2), (0, 30), (-30, 30)], np.power, mpmath.power),
    "atan2": Case(3, [(-2, 2)], np.arctan2, mpmath.atan2),
    "hypot": Case(1.5, [(-2, 2)], np.hypot, mpmath.hypot),
}
EXACT = {"fmod": np.fmod, "nextafter": np.nextafter}


@pytest.fixture(params=["host", "baseline"])
def machine(request, monkeypatch):
    """Compile for this processor, and for one with no FMA and no rounding instructions."""
    if request.param == "baseline":
        if platform.machine().lower() not in ("x86_64", "amd64"):
            pytest.skip("only an x86-64 processor runs baseline x86-64 code")
        baseline = Machine(host().triple, "x86-64", "")
        monkeypatch.setattr(launch, "machine", lambda: baseline)


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request, machine):
    return request.param


def elementwise(k, name, dtypes, lanes):
    """Apply a function. Operand `n` has `lanes[n]` lanes; if fewer, it is read once per vector."""
    with k.loop(0, k.argument(0), max(lanes)) as position:
        operands = [
            (k.pointer(2 + n, dtypes[n]) + position).load(lanes[n]) for n in range(len(lanes))
        ]
        result = getattr(maths, name)(*operands)
        (k.pointer(1, result.dtype) + position).store(result)


def run(name, *operands, lanes=None):
    operands = np.broadcast_arrays(*operands)
    count, dtypes = len(operands[0]), tuple(from_numpy(each.dtype) for each in operands)
    lanes = lanes or (launch.target().lanes(dtypes[0]),) * len(operands)
    padded = [np.pad(each, (0, -count % max(lanes))) for each in operands]
    result = np.empty_like(padded[0], np.int32 if name == "frexp_exponent" else None)
    words = [len(result), *map(address_of, (result, *padded))]
    kernel = launch.kernel_for((elementwise, (name, dtypes, lanes)))
    kernel.run(struct.pack(f"{len(words)}q", *words), (Work(1),), name, 0)
    return result[:count]


def random_bits(dtype, count, rng):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def samples(dtype, spans, count, seed=0):
    rng = np.random.default_rng(seed)
    moderate = rng.choice([-1, 1], count) * 2 ** rng.uniform(-60, 70, count)
    subnormal = rng.uniform(-1, 1, count // 8) * np.finfo(dtype).tiny
    even = [rng.uniform(low, high, count) for low, high in spans]
    return np.concatenate([random_bits(dtype, count, rng), moderate, subnormal, *even], dtype=dtype)


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 3, 2.5, 2.0**info.nmant + 1]
    sizes = np.array([*sizes, 2.0 ** (info.nmant + 1), info.max, np.inf, np.nan], dtype)
    return np.concatenate([sizes, -sizes])


def expected_of(case, *operands):
    """Return some of the operands, and the true results as a rounded part and the rest."""
    dtype = operands[0].dtype
    is_numpy = case.reference not in vars(special).values() and case.reference is not exact_sinc
    if dtype == np.float32 or (HAS_LONG_DOUBLE and is_numpy):
        wide = np.float64 if dtype == np.float32 else np.longdouble
        exact = case.reference(*(each.astype(wide) for each in operands))
        return operands, exact.astype(dtype), exact - exact.astype(dtype)
    operands = [each[::100] for each in operands]  # Because mpmath is slow.
    rounded, rest = case.reference(*operands), np.zeros(len(operands[0]), np.longdouble)
    # SciPy overflows or underflows early in places, so it decides only NaNs and far-off limits.
    is_ordinary = (np.isfinite(rounded) & (rounded != 0)) | (np.abs(operands[0]) < 800)
    is_ordinary &= ~np.isnan(rounded) & (operands[0] != 0)
    with mpmath.workprec(100):
        for index in np.flatnonzero(is_ordinary & np.isfinite(operands).all(0)):
            exact = case.precise(*(mpmath.mpf(each[index]) for each in operands))
            if not isinstance(exact, mpmath.mpc):
                rounded[index] = float(exact)
                rest[index] = float(exact - rounded[index])
    return operands, rounded, rest


def ulp_errors(actual, rounded, rest):
    """Return each error in ULP. A wrong NaN or infinity counts as infinitely wrong."""
    info = np.finfo(actual.dtype)
    size = np.maximum(np.abs(rounded + rest), info.tiny)
    unit = np.ldexp(np.ones_like(size), np.frexp(size)[1] - info.nmant - 1)
    errors = np.abs(actual.astype(rest.dtype) - rounded - rest) / unit
    agrees = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    return np.where(np.isfinite(errors), errors, np.where(agrees, 0, np.inf))


def assert_accurate(name, *operands):
    case = (UNARY | BINARY)[name]
    operands, rounded, rest = expected_of(case, *operands)
    errors = ulp_errors(run(name, *operands), rounded, rest)
    worst = [float(each[errors.argmax()]) for each in operands]
    assert errors.max() <= case.bound, f"{name}{worst} is off by {errors.max():.2f} ULP"


def assert_identical(actual, expected):
    expected = np.asarray(expected, actual.dtype)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(*(np.signbit(x) & (x == x) for x in (actual, expected)))


def arguments_for(name, dtype, count=20_000, seed=0):
    if name in UNARY:
        x = samples(dtype, UNARY[name].spans, count, seed)
        x = x[~np.isinf(x)]
        # The negative axis has zeros, near which only the absolute error is small.
        return [np.abs(x) if name in ("lgamma", "digamma") else x]
    spans = BINARY[name].spans if name in BINARY else [(-100, 100), (-1, 1)]
    x, y = (samples(dtype, spans, count, 2 * seed + n) for n in range(2))
    return [np.tile(x, 2), np.concatenate([y, np.random.default_rng(seed).permutation(y)])]


def hard_powers(dtype, count, seed=0):
    """Return bases, many of them near 1, and exponents that spread results over every size."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    near_one = 1 + rng.uniform(-1, 1, count) * 2 ** rng.uniform(-info.nmant, 0, count)
    parts = [near_one, rng.uniform(0.5, 2, count), np.abs(random_bits(dtype, count, rng))]
    x = np.concatenate(parts, dtype=dtype)
    y = rng.uniform(info.minexp - info.nmant - 3, info.maxexp + 2, len(x)) / np.log2(x)
    return np.concatenate([x, -x]), np.concatenate([y, np.rint(y)], dtype=dtype)


def near_multiples_of_half_pi(dtype):
    rng = np.random.default_rng(0)
    multiples = np.concatenate([np.arange(100_000), np.rint(2 ** rng.uniform(16, 60, 50_000))])
    nearest = (multiples * np.arccos(np.longdouble(0))).astype(dtype)
    # No float of its type is nearer to a multiple than these.
    record = 16367173 * 2.0**72 if dtype is np.float32 else 6381956970095103 * 2.0**797
    return np.append(np.array([record, 2 * record, np.finfo(dtype).max], dtype), nearest)


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_accuracy(name, dtype):
    assert_accurate(name, *arguments_for(name, dtype))


def test_pow_with_large_exponents(dtype):
    assert_accurate("pow", *hard_powers(dtype, 20_000))


def test_sigmoid_where_its_denominator_rounds_worst(machine):
    first, last = np.array([-16, -18], np.float32).view(np.uint32)
    assert_accurate("sigmoid", np.arange(first, last, dtype=np.uint32).view(np.float32))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_near_multiples_of_half_pi(name, dtype):
    assert_accurate(name, near_multiples_of_half_pi(dtype))


@pytest.mark.parametrize("name", ["lgamma", "digamma"])
def test_gamma_functions_on_the_negative_axis(name, dtype):
    rng = np.random.default_rng(0)
    x = -np.append(rng.uniform(0, 30, 200), 2 ** rng.uniform(-70, 12, 200)).astype(dtype)
    with mpmath.workprec(100):
        expected = [float(UNARY[name].precise(mpmath.mpf(float(each))).real) for each in x]
    tolerance = 8 * np.finfo(dtype).eps
    np.testing.assert_allclose(run(name, x), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(name, dtype):
    x, y = arguments_for(name, dtype)
    assert_identical(run(name, x, y), EXACT[name](x, y))


def test_fmod_beside_whole_quotients(dtype):
    rng = np.random.default_rng(0)
    y = np.tile(samples(dtype, [(0, 1)], 5000), 3)
    x = y * np.rint(2 ** rng.uniform(0, 60, len(y))).astype(dtype)
    for near in (x, np.nextafter(x, dtype(0)), np.nextafter(x, dtype(np.inf))):
        assert_identical(run("fmod", near, y), np.fmod(near, y))


def test_frexp_and_ldexp(dtype):
    x = np.append(samples(dtype, [], 20_000), special_values(dtype))
    mantissa, exponent = np.frexp(x)
    assert_identical(run("frexp_mantissa", x), mantissa)
    assert_identical(run("frexp_exponent", x), np.where(np.isfinite(x), exponent, 0))
    reach = 3 * np.finfo(dtype).maxexp
    scattered = np.random.default_rng(0).integers(-reach, reach, len(x), np.int32)
    for power in (scattered, np.int32(0), np.int32(2**31 - 1), np.int32(-(2**31))):
        assert_identical(run("ldexp", x, power), np.ldexp(x, power))


@pytest.mark.parametrize("name", [*UNARY, *BINARY, *EXACT])
def test_special_values(name, dtype):
    """NaNs, infinities and zeros, going in or coming out, are as in PyTorch or C."""
    values = special_values(dtype)
    if name in UNARY:
        operands = [values]
        if name in ("sinc", "sigmoid", "i0"):  # PyTorch's are inexact or overflow at large inputs.
            operands = [values[~np.isfinite(values) | (np.abs(values) < 1)]]
        expected = (
            getattr(torch, name)(torch.from_numpy(operands[0]).double()).numpy().astype(dtype)
        )
    else:
        operands = [each.ravel() for each in np.meshgrid(values, values)]
        expected = (EXACT[name] if name in EXACT else BINARY[name].reference)(*operands)
    is_special = ~np.isfinite([*operands, expected]).all(0) | (expected == 0) | (operands[0] == 0)
    if name == "log1p":  # PyTorch's rounds the smallest float64 to zero.
        expected = np.log1p(values)
    assert_identical(run(name, *operands)[is_special], expected[is_special])


@pytest.mark.parametrize("name", [*UNARY, *BINARY, *EXACT])
def test_a_lane_depends_on_nothing_else(name, dtype):
    operands = [np.append(x, special_values(dtype)) for x in arguments_for(name, dtype, 500)]
    alone = run(name, *operands, lanes=(1,) * len(operands))
    assert_identical(run(name, *operands), alone)
    order = np.random.default_rng(0).permutation(len(alone))
    assert_identical(run(name, *(x[order] for x in operands)), alone[order])


@pytest.mark.parametrize("name", [*BINARY, *EXACT, "ldexp"])
@pytest.mark.parametrize("lanes", [(1, 4), (4, 1)])
def test_one_operand_may_be_a_scalar(name, lanes):
    x, y = (np.repeat(each, 4) for each in arguments_for(name, np.float32, 200))
    y = y.astype(np.int32) if name == "ldexp" else y
    assert_identical(run(name, x, y, lanes=lanes), run(name, x, y))


@pytest.mark.parametrize("name", [*UNARY, *BINARY, *EXACT])
def test_no_library_function_is_called(name, machine):
    count = 1 if name in UNARY else 2
    recipes = [(elementwise, (name, (each,) * count, (4,) * count)) for each in (float32, float64)]
    source = render_module(build(recipes, launch.target()), launch.machine())
    assert not re.findall(r"^\s*(?:callq?|blr?)\s.*", jit.assembly(source, launch.machine()), re.M)


def test_exp_nonpositive_equals_exp(dtype):
    x = -np.abs(np.append(samples(dtype, EXPONENTS, 20_000), special_values(dtype)))
    assert_identical(run("exp_nonpositive", x), run("exp", x))


def test_exact_logarithms_and_exponentials(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(dtype(1), exponents)
    assert_identical(run("exp2", exponents.astype(dtype)), powers)
    assert_identical(run("pow", dtype(2), exponents.astype(dtype)), powers)
    assert_identical(run("log2", powers), exponents)
    decades = range(-37, 39) if dtype is np.float32 else range(-307, 309)
    assert_identical(run("log10", np.array([f"1e{n}" for n in decades], dtype)), decades)


def test_exact_angles(dtype):
    y, x = np.array([[1, 1, 1, 0, -1], [1, 0, -1, -1, -1]], dtype)
    assert_identical(run("atan2", y, x), np.pi * np.array([0.25, 0.5, 0.75, 1, -0.75]))
    x = np.array([-1, 0, 1], dtype)
    assert_identical(run("atan", x), x * np.pi / 4)
    assert_identical(run("asin", x), x * np.pi / 2)
    assert_identical(run("acos", x), [np.pi, np.pi / 2, 0])


def test_exact_powers(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(a, n, a**n) for a in range(-300, 300) for n in range(54) if abs(a**n) <= limit]
    base, exponent, expected = np.array(cases, dtype).T
    assert_identical(run("pow", base, exponent), expected)
    roots = np.arange(4096, dtype=dtype)
    assert_identical(run("pow", roots * roots, dtype(0.5)), roots)
    x = samples(dtype, POSITIVE, 50_000)
    assert_identical(run("pow", x, dtype(1)), x)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf", "sigmoid"])
def test_bounded_functions_reach_one_and_never_pass_it(name, dtype):
    peak = {"sin": np.pi / 2, "cos": 0}.get(name)
    width = 15 * np.sqrt(np.finfo(dtype).eps)  # Narrow enough to meet every float32 by pi / 2.
    x = np.linspace(2, 50, 200_001) if peak is None else peak + np.linspace(-width, width, 200_001)
    result = run(name, x.astype(dtype))
    assert result.max() == result[-1 if peak is None else 100_000] == 1


@pytest.mark.parametrize("name", ["sin", "tan", "tanh", "erf", "cos"])
def test_symmetry_is_exact(name, dtype):
    (x,) = arguments_for(name, dtype, 5000)
    assert_identical(run(name, -x), run(name, x) * (1 if name == "cos" else -1))
