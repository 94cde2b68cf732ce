import math
import operator

import numpy as np
import pytest
import torch

import rushlight
from rushlight import _prims
from rushlight._kernel.primitives import Primitive
from rushlight._ops import elementwise
from support import PATHS, both, changed, counting, from_torch, same, to_torch

T = rushlight.tensor
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
WIDE_UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
LARGE = 70_001


def specials(dtype):
    if dtype is torch.bool:
        return torch.tensor([False, True])
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        sizes = [0, info.tiny / 4, 0.1, 0.5, 1, 2.5, 3, 77.7, info.max, math.inf]
        return torch.tensor([math.nan, *sizes, *(-float(size) for size in sizes)], dtype=dtype)
    info = torch.iinfo(dtype)
    numbers = [0, 1, 2, 3, 12, info.bits - 1, info.bits, 90, info.max - 1, info.max]
    if info.min:
        numbers += [-1, -2, -7, -90, info.min + 1, info.min]
    return torch.tensor(numbers, dtype=dtype)


def combinations(values, count):
    """Return `count` tensors that hold every pair of the values, and assorted longer tuples."""
    size = len(values)
    first, second = np.divmod(np.arange(size * size), size)
    picks = [first, second, (first * 5 + second * 2) % size, (first + second * 11) % size]
    numbers = values.tolist()
    return [torch.tensor([numbers[i] for i in pick], dtype=values.dtype) for pick in picks[:count]]


def noise(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def primitives_with_numpy():
    modules = [each for each in vars(elementwise).values() if isinstance(each, type(math))]
    found = {thing: None for module in modules for thing in vars(module).values() if is_one(thing)}
    return [primitive for primitive in found if primitive.numpy and not primitive.conditions]


def is_one(thing):
    return isinstance(thing, Primitive)


OPERAND_COUNTS = {
    name: count
    for count, names in {
        2: "add sub mul div scaled_reciprocal div_trunc div_floor fmod remainder gcd lcm "
        "integer_pow copysign heaviside eq ne lt le gt ge and or xor shift_left shift_right "
        "logical_and logical_or logical_xor maximum minimum fmax fmin round_to_fraction "
        "round_to_multiple",
        3: "add_scaled lerp clamp zero_up_to",
        4: "addcmul addcdiv nan_to_num",
    }.items()
    for name in names.split()
}


@pytest.mark.parametrize("primitive", primitives_with_numpy(), ids=str)
def test_numpy_gives_the_kernels_bits(primitive):
    for dtype in [torch.bool, *INTEGERS, *WIDE_UNSIGNED, *FLOATS]:
        values = specials(dtype)
        if from_torch(values).dtype._kind not in primitive.kinds:
            continue
        operands = combinations(values, OPERAND_COUNTS.get(primitive.name, 1))
        if dtype in INTEGERS + WIDE_UNSIGNED and primitive.name.startswith(("div_", "fmod", "rem")):
            operands[1] = torch.tensor([n or 1 for n in operands[1].tolist()], dtype=dtype)
        first, *rest = map(from_torch, operands)
        calls = [(first, *rest)]
        if rest and dtype is torch.float32:
            calls += [(first, *[number] * len(rest)) for number in (0.0, -0.0, 0.1, math.nan)]
        for call in calls:
            with counting() as grown:
                expected = to_torch(_prims.apply(primitive, *call))
            assert grown["kernels_run"] == 0
            for path in ("warm", "kernels"):
                with changed(**PATHS[path]):
                    same(_prims.apply(primitive, *call), expected, exact=True)


EXACT = {
    "add": lambda lib, a, b: a + b,
    "sub": lambda lib, a, b: a - b,
    "mul": lambda lib, a, b: a * b,
    "div": lambda lib, a, b: a / b,
    "scalars": lambda lib, a, b: (3 - a, 3 / a, a / 3, a * 0, a + 0.0, 3 % b),
    "rounded": lambda lib, a, b: (a // b, a.div(b, rounding_mode="trunc")),
    "powers": lambda lib, a, b: [a**exponent for exponent in (0, 1, 2, 3, -1, -2)],
    "signs": lambda lib, a, b: (-a, abs(a), a.sign(), a.copysign(b), a.heaviside(b), a.angle()),
    "whole": lambda lib, a, b: (a.floor(), a.ceil(), a.round(), a.trunc(), a.frac()),
    "decimals": lambda lib, a, b: (a.round(decimals=1), a.round(decimals=-1)),
    "limits": lambda lib, a, b: (a.relu(), a.clamp(0, 1), a.clamp(max=0), a.nan_to_num(1)),
    "order": lambda lib, a, b: (a < b, a <= b, a == b, a != b, a > 0.1, a >= 0.1, a.isclose(b)),
    "neighbours": lambda lib, a, b: (a.nextafter(b), a.frexp()),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", EXACT)
def test_basic_ops_give_pytorchs_bits(name, dtype):
    a, b = (
        torch.cat([edge, noise(LARGE, dtype=dtype, seed=seed) * 30])
        for seed, edge in enumerate(combinations(specials(dtype), 2))
    )
    if name == "scalars":  # PyTorch's vector remainder is NaN where the quotient overflows.
        b = b.where(b.abs() > 1e-30, 1)
    both(EXACT[name], a, b, exact=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_exactly_rounded_functions(dtype):
    a, b = combinations(specials(dtype), 2)
    x, y = from_torch(a.repeat(170)), from_torch(b.repeat(170))
    a, b = a.repeat(170).numpy(), b.repeat(170).numpy()
    with np.errstate(all="ignore"):
        same((x.sqrt(), x**0.5), (np.sqrt(a),) * 2, exact=True)
        same((x.rsqrt(), x**-0.5), (1 / np.sqrt(a),) * 2, exact=True)
        same(x.fmod(y), np.fmod(a, b), exact=True)
        same(x % y, np.remainder(a, b), rtol=0, atol=0)


def test_multiply_and_add_are_never_contracted():
    x, y, z = (from_torch(noise(LARGE, seed=seed)) for seed in range(3))
    same(x.add(y, alpha=0.3), to_torch(x + y * 0.3), exact=True)
    same(x.addcmul(y, z, value=0.3), to_torch(x + 0.3 * y * z), exact=True)
    same(x.addcdiv(y, z, value=0.3), to_torch(x + 0.3 * y / z), exact=True)
    same((x.lerp(y, 0.0), x.lerp(y, 1.0)), (to_torch(x), to_torch(y)), exact=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_types_round_once(dtype):
    a, b = (noise(LARGE, seed=seed).to(dtype) for seed in range(2))

    def results(x, y):
        return (
            x.add(y, alpha=0.3),
            x.addcmul(x, y),
            x.lerp(y, 0.7),
            x**3,
            3 / x,
            x * 1e5,
            x.ldexp(y),
        )

    wide = results(from_torch(a.float()), from_torch(b.float()))
    expected = [to_torch(each).to(dtype) for each in wide]
    same(results(from_torch(a), from_torch(b)), expected, exact=True)
    both(lambda lib, x, y: x.nextafter(y), *combinations(specials(dtype), 2), exact=True)


UNARY = """exp exp2 expm1 sigmoid log log2 log10 log1p sin cos tan sinc asin acos atan sinh cosh
tanh asinh acosh atanh sqrt rsqrt reciprocal square sgn abs angle"""


@pytest.mark.parametrize("name", [*UNARY.split(), "erf", "erfc", "erfinv", "lgamma", "i0", "logit"])
def test_functions_on_a_large_transposed_tensor(name):
    both(lambda lib, x: getattr(lib, name)(x.T), noise(301, 517))


@pytest.mark.parametrize("name", ["atan2", "hypot", "pow", "xlogy", "logaddexp", "logaddexp2"])
def test_binary_functions_on_special_values(name):
    both(lambda lib, a, b: getattr(lib, name)(a, b), *combinations(specials(torch.float32), 2))


@pytest.mark.parametrize("name", UNARY.split())
def test_complex_functions(name):
    """The axes hold the branch cuts, and the tiny and large sizes are where naive formulas fail."""
    sizes = [0.0, 1e-20, 1e-4, 0.3, 1.0, 1.3, 7.1]
    sizes += [1e15] if name.startswith(("a", "log", "sqrt", "r", "sgn")) else []
    axis = torch.tensor(sizes + [-size for size in sizes])
    z = torch.cat([torch.complex(*combinations(axis, 2)), noise(3001, dtype=torch.complex64)])
    expected = getattr(torch, name)(z.cdouble())
    is_finite = expected.abs() < 1e38
    if name == "sinc":  # It is zero at whole numbers, where no error is small beside it.
        is_finite &= expected.abs() > 0.05
    actual = getattr(rushlight, name)(from_torch(z[is_finite]))
    same(actual, expected[is_finite].to(to_torch(actual).dtype), rtol=4e-6, atol=1e-37)


def test_complex_arithmetic():
    z, w = (noise(LARGE, dtype=torch.complex64, seed=seed) for seed in range(2))

    def results(lib, z, w):
        return z * w + 1j, z / w, z - w.real, z.lerp(w, 0.7), z.conj(), z == w, z.logaddexp(w)

    both(results, z, w)
    same(from_torch(z) ** from_torch(w), (z.cdouble() ** w.cdouble()).cfloat(), atol=0)
    same(T([1e30 + 1e30j]) / T([1e30j]), torch.tensor([1 - 1j]))
    small = [to_torch(each) for each in results(rushlight, from_torch(z[:99]), from_torch(w[:99]))]
    with changed(small=0):
        same(results(rushlight, from_torch(z[:99]), from_torch(w[:99])), small, exact=True)


def test_parts_are_views_that_can_be_assigned():
    z = T([1 + 2j, 3 + 4j])
    z.real = T([5.0, 6.0])
    z.imag *= 10
    rushlight.view_as_complex(rushlight.view_as_real(z))[0] += 1
    assert z.tolist() == [6 + 20j, 6 + 40j]


@pytest.mark.parametrize("dtype", INTEGERS + WIDE_UNSIGNED, ids=str)
def test_integer_arithmetic_is_pythons_wrapped(dtype):
    a, b = combinations(specials(dtype), 2)
    pairs = [(x, y or 1) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    x, y = (from_torch(torch.tensor(column, dtype=dtype)) for column in zip(*pairs, strict=True))
    info = torch.iinfo(dtype)
    span = 1 << info.bits
    for ours, reference in [
        (operator.floordiv, operator.floordiv),
        (operator.mod, operator.mod),
        (rushlight.gcd, math.gcd),
        (operator.pow, lambda p, q: pow(p, q, span) if q >= 0 else p ** (q % 2) * (abs(p) == 1)),
        (operator.lshift, lambda p, q: p << q if 0 <= q < info.bits else 0),
        (operator.rshift, lambda p, q: p >> (q if 0 <= q < info.bits else info.bits)),
    ]:
        with changed(small=0):
            actual = ours(x, y).tolist()
        assert actual == [(reference(p, q) - info.min) % span + info.min for p, q in pairs]


def test_gcd_survives_its_slowest_input():
    a, b = 1, 2
    while a + b < 2**64:
        a, b = b, a + b
    with changed(small=0):
        assert T([a], dtype=rushlight.uint64).gcd(T([b], dtype=rushlight.uint64)).item() == 1


@pytest.mark.parametrize("size", [3, LARGE])
@pytest.mark.parametrize("name", ["floor_divide_", "remainder_", "fmod_"])
def test_integer_division_by_zero_raises_at_the_call(name, size):
    x = rushlight.full((size,), 7, dtype=rushlight.uint8)
    pending = (rushlight.arange(size) != size - 1).byte()
    for divisor in (0, 256, T(256), pending):
        with pytest.raises(RuntimeError, match=f"{name}: ZeroDivisionError"):
            getattr(x, name)(divisor)
    assert x.tolist() == [7] * size


COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, torch.uint64, *FLOATS], ids=str)
def test_a_number_outside_the_range_compares_mathematically(dtype):
    values = specials(dtype)
    numbers = [10**400, math.inf, math.nan]
    if dtype is not torch.float64:
        numbers += [1e40, 2**200]
    if dtype in INTEGERS:
        numbers += [torch.iinfo(dtype).max + 2, float(torch.iinfo(dtype).max + 1) * 2]
    for number in numbers + [-each for each in numbers]:
        for compare in COMPARISONS:
            expected = [compare(value, number) for value in values.tolist()]
            assert compare(from_torch(values), number).tolist() == expected, (compare, number)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_number_inside_the_range_is_rounded_to_the_tensors_type(dtype, either_path):
    both(lambda lib, x: (x == 0.1, x > 0.1, x <= 77.7), specials(dtype))


def test_new_numbers_compile_no_new_kernel():
    x = from_torch(noise(LARGE))

    def run(number):
        rushlight.evaluate(
            (x.add(x, alpha=number).clamp(-number, number) ** number) % number > number
        )

    run(1.5)
    with counting() as grown:
        run(2.5)
    assert (grown["kernels_compiled"], grown["kernels_run"]) == (0, 1)


def test_classic_forms():
    x, y = T([1.0, 2.0]), T([4.0, 8.0])
    assert rushlight.add(x, 2, y).tolist() == x.clone().add_(2, y).tolist() == [9, 18]
    assert x.sub(2, y).tolist() == [-7, -14]
    assert rushlight.addcmul(x, 2, x, y).tolist() == [9, 34]
    assert x.addcdiv(2, y, x).tolist() == [9, 10]
    assert x.where(T([0, 1], dtype=rushlight.uint8), y).tolist() == [4, 2]
    assert [each.tolist() for each in rushlight.where(T([[0, 1], [1, 0]]))] == [[0, 1], [1, 0]]


def test_callbacks_run_in_row_major_order():
    x, seen = T([[1, 2], [3, 4]]), []
    x.T.apply_(lambda value: seen.append(value) or value * 2)
    assert (seen, x.tolist()) == ([1, 3, 2, 4], [[2, 4], [6, 8]])
    assert x.map_(T([1, 2]), operator.sub).tolist() == [[1, 2], [5, 6]]
    assert x.map2_(x, x.T, lambda a, b, c: a * b + c).tolist() == [[2, 9], [27, 42]]
    with pytest.raises(ZeroDivisionError):
        x.apply_(lambda value: 1 // (value - 42))
    assert x.tolist() == [[2, 9], [27, 42]]


def test_operators_with_other_classes():
    x, array = T([1.0, 2.0]), np.array([4, 8], np.float32)
    for result in (array / x, np.float32(4) * x / x, x * 0 + np.int64(4)):
        assert isinstance(result, rushlight.Tensor)
        assert result.tolist() == [4, 4]
    assert (array == x * 4).tolist() == [True, True]
    assert (x == None, x != "text") == (False, True)  # noqa: E711
    with pytest.raises(TypeError, match="unsupported operand"):
        x + object()
    alias = x
    x **= 2
    x -= 1
    assert alias is x and x.tolist() == [0, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: T([1]).add(1, alpha=0.5), RuntimeError, "add: alpha must be an integer.*0.5"),
        (lambda: T([1]) - True, RuntimeError, "sub: a bool cannot"),
        (lambda: T([1]).div_(2), RuntimeError, "div_: the result type torch.float32"),
        (lambda: T([1]).div(2, rounding_mode="up"), RuntimeError, "div: .*'up'"),
        (lambda: T([1]) ** -1, RuntimeError, "pow: .*negative.*-1"),
        (lambda: T([1]).byte().clamp(0, 300), RuntimeError, "clamp: the bound 300"),
        (lambda: T([1]).clamp(), RuntimeError, "clamp: at least one"),
        (lambda: rushlight.where(T([1]), 1, 2), RuntimeError, "where: .*torch.int64"),
        (lambda: rushlight.exp(1.0), TypeError, "exp: expected a tensor, but got float"),
        (lambda: ~T([1.0]), TypeError, "torch.float32"),
        (lambda: T([1.0]) & 1, NotImplementedError, "bitwise_and: torch.float32"),
        (lambda: T([1j]) < 1, NotImplementedError, "lt: torch.complex64"),
        (lambda: T([1j]).abs_(), RuntimeError, "abs_: the result is real"),
        (lambda: T([1.0]).imag, RuntimeError, "imag: .*torch.float32"),
        (lambda: T([1.0]).float_power_(2), RuntimeError, "float_power_: .*torch.float64"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "function",
    [
        lambda lib, a: a.angle(),
        lambda lib, a: 2**a,
        lambda lib, a: lib.float_power(2, a),
        lambda lib, a: a[0, 0] ** a,
        lambda lib, a: a[0, 0].ldexp(a),
        lambda lib, a: a.ldexp(a),
    ],
)
@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.complex64])
def test_results_that_may_not_follow_their_operands_strides(function, dtype):
    x = torch.arange(1, 7).view(2, 3).to(dtype).T
    assert both(function, x).stride() == function(torch, x).stride()


@pytest.mark.parametrize(
    "call",
    [
        lambda x, number: x.clamp(max=number),
        lambda x, number: x.clamp(number, 5),
        lambda x, number: x.where(x > 1, number),
    ],
)
@pytest.mark.parametrize("kind", [int, np.int64, np.uint16])
def test_a_chosen_number_must_fit_whatever_its_class(call, kind):
    x = rushlight.tensor([1, 200], dtype=rushlight.uint8)
    with pytest.raises(RuntimeError, match="300 cannot be converted"):
        call(x, kind(300))
    assert call(x, kind(3)).equal(call(x, 3))


def test_promotion_questions_take_python_types():
    assert rushlight.promote_types(int, float) is rushlight.float64
    assert not rushlight.can_cast(float, int)
    with pytest.raises(TypeError, match="None"):
        rushlight.promote_types(None, int)


def test_callbacks_name_themselves_in_errors():
    with pytest.raises(TypeError, match=r"^apply_: "):
        rushlight.ones(2).apply_(lambda x: None)
    with pytest.raises(TypeError, match=r"^map_: expected a tensor"):
        rushlight.ones(2).map_(1, max)


@pytest.mark.parametrize("count", [1, 37, LARGE])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("number", [0.1, -0.7, 2049])
def test_a_number_is_rounded_to_a_half_type_where_results_jump(number, dtype, count):
    def results(lib, x, y):
        lone = lib.tensor(number)
        return [x.fmod(y), x % y, y % x, x.clone().remainder_(y), x // y, lone.fmod(x)]

    x = (torch.arange(count) % 50 + 1).to(dtype)
    for y in number, torch.tensor(number), torch.tensor(number, dtype=torch.float64):
        both(results, x, y, exact=True)
    held = torch.tensor([number], dtype=dtype).expand(count)
    both(lambda lib, x: [number // x, x.nextafter(lib.tensor(number))], held, exact=True)
