"""Every primitive, in every type, compiles with NVRTC and gives the CPU's bits on the emulator."""

import functools
import gc
import inspect
import operator
import struct

import numpy as np
import pytest

import rushlight
from cuda.emulated import agree, assert_compiles, whole
from cuda.emulator import emulator
from rushlight._backends.cpu import launch
from rushlight._backends.cuda.kernel import routine_call
from rushlight._core import dtypes
from rushlight._core.promotion import Promotion
from rushlight._kernel.builder import Builder, where
from rushlight._kernel.casts import cast
from rushlight._kernel.gpu.routines import task_per_thread
from rushlight._kernel.gpu.threads import TARGET
from rushlight._kernel.order_keys import order_key
from rushlight._kernel.primitives import Primitive
from rushlight._kernel.routine import Routine, Work

REAL = [dtype for dtype in dtypes.BY_NAME.values() if not dtype.is_complex]
WORKING = [dtype for dtype in REAL if not dtype._is_half]
MOST_OPERANDS = 8
FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.0, -2.5, 3.0, 1e-8, 88.0, -700.0, 65519.0, 65520.0, 3e9]
FLOATS += [1e19, 1e30, -1e300, 1e-40, 5e-324, 6e-8, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, -1, 2, 7, 8, 16, 31, 32, 63, 64, 127, -128, 1 << 15, 1 << 31, -(1 << 63)]
COUNT = 1024

pytestmark = pytest.mark.skipif(
    not launch.target().has_fma, reason="without fused multiply-add, the CPU's maths differ"
)


def operands_of(dtype):
    """Return rows of awkward and random numbers. The first two rows pair every awkward one."""
    random = np.random.default_rng(0)
    if dtype.is_floating_point:
        awkward, rows = FLOATS, random.standard_normal((MOST_OPERANDS, COUNT)) * 3
    else:
        awkward, rows = INTEGERS, random.integers(-(1 << 63), 1 << 63, (MOST_OPERANDS, COUNT))
        rows >>= random.integers(0, 64, rows.shape)
    pairs = np.array(np.meshgrid(awkward, awkward)).reshape(2, -1)
    rows[:2, : pairs.shape[1]] = pairs
    with np.errstate(over="ignore"):
        if dtype in dtypes.FLOAT8:
            return (np.arange(rows.size) % 256).astype(np.uint8).reshape(rows.shape)
        if dtype is dtypes.bfloat16:
            return (rows.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
        return (rows & 1 if dtype is dtypes.bool_ else rows).astype(dtype._numpy)


def arity(primitive, dtype):
    """Some primitives take `*operands`, so the number is the least that they accept."""
    for count in range(1, MOST_OPERANDS + 1):
        k = Builder(TARGET)
        operands = [k.argument(n, dtype) for n in range(count)]
        operands[: primitive.conditions] = [k.argument(0, dtypes.bool_)] * primitive.conditions
        try:
            if count > 1 or not primitive.name.startswith("logical") or "not" in primitive.name:
                primitive.emit(*operands)
                return count
        except (TypeError, ValueError, IndexError):
            continue
    raise AssertionError(f"{primitive} takes no operands of type {dtype}")


def types_of(primitive):
    if primitive.name.startswith("next_"):
        return [dtypes.float32]
    is_complex_part = primitive.name.endswith(("_real", "_imag"))
    only_floats = is_complex_part or primitive.promotion is Promotion.INT_TO_FLOAT
    return [t for t in WORKING if t._kind in (("float",) if only_floats else primitive.kinds)]


def is_listed(primitive):
    """Samplers and what is made on demand have tests of their own."""
    is_sampler = "counter" in inspect.signature(primitive.emit).parameters
    on_demand = "order_key", "unless_overwritten"
    only_on_cpu = "coarsened", "packed"  # These also trust their shifts.
    return not is_sampler and primitive.name not in (*on_demand, *only_on_cpu)


PRIMITIVES = [each for each in gc.get_objects() if type(each) is Primitive and is_listed(each)]
PRIMITIVES.sort(key=lambda primitive: (primitive.name, primitive.cost))
BATCHES = 8


def build_cases(k, cases):
    """Each case has a row of 8-byte results. Later words point at each type's operands."""
    with k.tasks() as task:
        for row, (emit, types) in enumerate(cases):
            pointers = [k.pointer(1 + REAL.index(dtype), dtype) for dtype in types]
            result = emit(*((each + n * COUNT + task).load() for n, each in enumerate(pointers)))
            if result.dtype.is_floating_point:  # A GPU has its own NaN.
                wide = cast(result, dtypes.float64)
                result = where(wide.eq(wide), wide, np.nan)
            place = k.pointer(0, dtypes.int64) + row * COUNT + task
            place.cast(result.dtype).store(result)


def assert_same_bits(cases, names):
    memories = [emulator().allocate(len(cases) * COUNT * 8)]
    for dtype in REAL:
        memories.append(emulator().allocate(MOST_OPERANDS * COUNT * dtype.itemsize))
        memories[-1][:] = operands_of(dtype).view(np.uint8).ravel()
    addresses = [each.ctypes.data for each in memories]
    routine = Routine(((build_cases, (tuple(cases),)),), (Work(COUNT),), ())
    results = memories[0].view(np.uint64).reshape(len(cases), COUNT)
    arguments = struct.pack(f"{len(addresses)}Q", *addresses)
    launch.kernel_for(*routine.recipes).run(arguments, routine.work, "cases", 0)
    expected, memories[0][:] = results.copy(), 0xA5
    singles = memories[1 + REAL.index(dtypes.float32)].view(np.float32)
    singles.view(np.uint32)[np.isnan(singles)] = 0x7FFFFFFF  # What an earlier kernel would give.
    call = routine_call(task_per_thread(routine, len(addresses)), [*addresses, 0])
    emulator().run(call)
    wrong = results != expected
    assert not wrong.any(), [
        (names[row], np.flatnonzero(wrong[row])[:4]) for row in np.flatnonzero(wrong.any(1))
    ]
    assert_compiles([call.kernel.source])


def with_whole_exponent(ldexp, x, exponent):
    return ldexp(x, cast(cast(exponent, dtypes.int16), x.dtype))


def unsigned_at_infinity(emit, x, y):
    """A zero times the cosine of infinity takes the sign of a NaN, which a GPU does not keep."""
    result = emit(x, y)
    return where(abs(x).eq(np.inf) | abs(y).eq(np.inf), result + 0.0, result)


def unsigned_at_nan_too(emit, x, y):
    """The cosine negates `y`, and negating a NaN on a GPU does not change its sign."""
    result = unsigned_at_infinity(emit, x, y)
    return where(y.ne(y), result + 0.0, result)


ADAPTED = {"ldexp": with_whole_exponent, "cos_imag": unsigned_at_nan_too} | dict.fromkeys(
    ["sinh_real", "cosh_imag", "sin_imag"], unsigned_at_infinity
)


def test_the_list_is_complete():
    assert {"add", "where", "erf", "gelu", "gcd", "pow_imag"} <= {each.name for each in PRIMITIVES}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_primitives(batch):
    pairs = [(each, dtype) for each in PRIMITIVES[batch::BATCHES] for dtype in types_of(each)]
    cases = []
    for primitive, dtype in pairs:
        numbers = arity(primitive, dtype) - primitive.conditions
        emit = functools.partial(ADAPTED.get(primitive.name, operator.call), primitive.emit)
        cases.append((emit, (dtypes.bool_,) * primitive.conditions + (dtype,) * numbers))
    assert_same_bits(cases, pairs)


def test_casts():
    pairs = [(source, target) for source in REAL for target in REAL]
    assert_same_bits([(lambda x, to=to: cast(x, to), (source,)) for source, to in pairs], pairs)


def test_order_keys():
    assert_same_bits([(order_key(dtype, True).emit, (dtype,)) for dtype in WORKING], WORKING)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_each_type_moves_in_packs_and_reduces(dtype):
    def run():
        x = whole(3, 1024, dtype=dtype, low=0, high=3)
        return x.view(-1)[:3001].clone(), x.amax(1), x.sum(1)

    assert_compiles(agree(run).sources)


RANDOM = {
    "uniform": lambda: [rushlight.rand(1001, dtype=t) for t in (dtypes.float32, dtypes.bfloat16)],
    "normal": lambda: [rushlight.randn(1001, dtype=t) for t in (dtypes.float32, dtypes.float64)],
    "integers": lambda: [rushlight.randint(high, (501,)) for high in (9, 1 << 20, 1 << 50)],
    "bernoulli": lambda: rushlight.empty(1001).bernoulli_(0.3),
    "exponential": lambda: rushlight.empty(1001).exponential_(),
    "cauchy": lambda: rushlight.empty(1001).cauchy_(),
    "poisson": lambda: rushlight.poisson(whole(300, low=0, high=40)),
    "permutation": lambda: rushlight.randperm(300),
}


@pytest.mark.parametrize("name", RANDOM)
def test_random_numbers_are_those_of_the_cpu(name):
    assert_compiles(agree(RANDOM[name]).sources)
