"""The matrix multiplication kernels, run on raw addresses and compared with NumPy."""

import platform
import re
import struct
from dataclasses import astuple, replace

import numpy as np
import pytest

from rushlight._backends.cpu import jit, launch
from rushlight._backends.cpu.machine import Machine, host
from rushlight._backends.cpu.render import render_module
from rushlight._core import dtypes
from rushlight._core.dtypes import bfloat16, float16, float32, float64
from rushlight._core.native import address_of
from rushlight._core.settings import settings
from rushlight._core.spec import spec_of
from rushlight._kernel.casts import cast_array
from rushlight._kernel.matmul import plan_matmul
from rushlight._kernel.routine import build

MARGIN = 64
UNTOUCHED = 0xA5

# Name: (m, k, n, layout of a, layout of b).
PATHS = {
    "packed": (67, 601, 147, "rows", "rows"),
    "packed from columns": (103, 531, 45, "columns", "columns"),
    "in place": (31, 29, 37, "rows", "rows"),
    "narrow": (1001, 3, 3, "rows", "rows"),
    "vector by matrix": (1, 301, 2101, "rows", "rows"),
    "matrix by vector": (203, 517, 1, "rows", "rows"),
    "columns by thin": (301, 45, 5, "columns", "rows"),
    "linear": (7, 4501, 50, "rows", "columns"),
    "dot": (1, 70001, 1, "rows", "rows"),
    "deep": (3, 70001, 5, "columns", "rows"),
}
LAYOUTS = ["rows", "columns", "sliced", "reversed", "expanded"]


def spec(array, dtype):
    return spec_of(dtype, array.shape, tuple(step // array.itemsize for step in array.strides))


def plan(a, b, out, dtype):
    return plan_matmul(launch.target(), spec(a, dtype), spec(b, dtype), spec(out, dtype))


def multiply(a, b, dtype):
    """Run the routine, and check that it writes nothing around its result or its temporaries."""
    n = b.shape[-1]
    padded = np.empty((*a.shape[:-2], a.shape[-2] + 2, n + 2), a.dtype)
    padded.view(np.uint8).fill(UNTOUCHED)
    out = padded[..., 1:-1, 1:-1] if a.ndim == 2 else padded.reshape(-1)[n:]
    if a.ndim > 2:  # Contiguous, so that batch axes can merge.
        out = out[: a[..., 0].size * n].reshape(*a.shape[:-1], n)
    routine = plan(a, b, out, dtype)
    buffers = [np.full(size + MARGIN, UNTOUCHED, np.uint8) for size in routine.temporaries]
    words = [*map(address_of, (a, b, out, *buffers)), *routine.integers]
    kernel = launch.kernel_for(*routine.recipes)
    kernel.run(struct.pack(f"{len(words)}q", *words), routine.work, "matmul", 0)
    result = out.copy()
    out[...] = padded.flat[0]
    assert (padded.view(np.uint8) == UNTOUCHED).all()
    assert all((buffer[-MARGIN:] == UNTOUCHED).all() for buffer in buffers)
    return result


def operand(shape, layout="rows", dtype=float32, seed=0):
    """Return random elements. Those of a float type lie among NaNs, which expose a stray read."""
    rng = np.random.default_rng([seed, *shape])
    if dtype.is_floating_point:
        values = cast_array(rng.standard_normal(shape), float64, dtype)
    else:
        values = rng.integers(dtype._lowest, dtype._highest, shape, dtype._numpy, endpoint=True)
    if layout == "expanded":
        return np.broadcast_to(values[..., :1, :], shape)
    *batch, rows, columns = shape
    held = {"columns": (columns, rows), "sliced": (2 * rows, 3 * columns)}.get(layout, shape[-2:])
    memory = np.empty(np.prod([*batch, *held]) + 2 * MARGIN, dtype._numpy)
    memory.view(np.uint8).fill(0xFF)
    array = memory[MARGIN:-MARGIN].reshape(*batch, *held)
    view = {
        "rows": array,
        "columns": array.swapaxes(-1, -2),
        "sliced": array[..., ::2, ::3],
        "reversed": np.flip(array),
    }[layout]
    view[...] = values
    return view


def operands(m, k, n, a_layout="rows", b_layout="rows", dtype=float32, batch=()):
    return operand((*batch, m, k), a_layout, dtype), operand((*batch, k, n), b_layout, dtype, 1)


def check(a, b, dtype=float32):
    result = multiply(a, b, dtype)
    if not dtype.is_floating_point:
        np.testing.assert_array_equal(result, a @ b)
        return
    a, b, result = (cast_array(array, dtype, float64) for array in (a, b, result))
    exact = a @ b
    # Terms of random sign leave an error of a few roundings of the sum of their sizes.
    allowed = 4 * np.finfo(dtypes.widened(dtype)._numpy).eps * (abs(a) @ abs(b))
    allowed += abs(exact) * {float16: 2.0**-11, bfloat16: 2.0**-8}.get(dtype, 0)
    allowed += 2.0**-25 * (dtype is float16)  # Half of the smallest subnormal.
    assert (abs(result - exact) <= allowed).all()


@pytest.mark.parametrize("dtype", [float32, float64, float16, bfloat16, dtypes.int8], ids=str)
@pytest.mark.parametrize("path", PATHS)
def test_paths(path, dtype):
    check(*operands(*PATHS[path], dtype), dtype)


@pytest.mark.parametrize("name", ["uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("path", ["packed from columns", "linear"])
def test_integers_wrap(path, name):
    dtype = dtypes.named(name)
    check(*operands(*PATHS[path], dtype), dtype)


@pytest.mark.parametrize("b_layout", LAYOUTS)
@pytest.mark.parametrize("a_layout", LAYOUTS)
def test_layouts(a_layout, b_layout):
    for sizes in [(53, 77, 41), (1, 77, 41), (53, 77, 1)]:
        check(*operands(*sizes, a_layout, b_layout))


@pytest.mark.parametrize("layouts", [("rows", "rows"), ("rows", "columns")], ids=" by ".join)
@pytest.mark.parametrize("m", [1, 2, 5, 13, 49])
def test_awkward_sizes(m, layouts):
    for n in [1, 3, 7, 15, 16, 33]:
        for k in [1, 9, 65]:
            check(*operands(m, k, n, *layouts))


@pytest.mark.parametrize("m", [96, 97, 101, 102, 193, 263, 1031])
def test_rows_around_the_edges_of_groups_and_blocks(m):
    check(*operands(m, 520, 271, "columns", "columns"))


@pytest.mark.parametrize("sizes", [(4, 4, 4), (1, 70, 1), (20, 33, 18), (2, 40000, 2)], ids=str)
def test_batches(sizes):
    a, b = operands(*sizes, batch=(2, 3, 4))
    check(a, b)
    check(a, np.broadcast_to(b[0, 0, 0], b.shape))
    check(np.broadcast_to(a[:, :1], a.shape), np.broadcast_to(b[:1, :, :1], b.shape))
    check(a[::-1, :, ::2].swapaxes(0, 1), b[:, ::-1, 1::2].swapaxes(0, 1))


def test_many_small_matrices():
    check(*operands(4, 4, 4, batch=(10007,)))


@pytest.mark.parametrize("path", PATHS)
def test_an_infinity_reaches_only_its_own_row(path):
    a, b = operands(*PATHS[path])
    a[-1, -2] = np.inf
    result = multiply(a, b, float32)
    np.testing.assert_array_equal(result[-1], np.inf * b[-2])
    assert np.isfinite(result[:-1]).all()


@pytest.mark.parametrize("dtype", [float16, bfloat16], ids=str)
@pytest.mark.parametrize("path", PATHS)
def test_half_types_round_once(path, dtype):
    """Sums of small integers are exact in float32, and soon inexact in a half type."""
    a, b = operands(*PATHS[path], dtype)
    rng = np.random.default_rng(0)
    left, right = rng.integers(-9, 10, a.shape), rng.integers(-9, 10, b.shape)
    a[...], b[...] = cast_array(left, dtypes.int64, dtype), cast_array(right, dtypes.int64, dtype)
    expected = cast_array(left @ right, dtypes.int64, dtype)
    np.testing.assert_array_equal(multiply(a, b, dtype), expected)


@pytest.mark.parametrize(("m", "n"), [(1, 1), (3, 5), (17, 17)])
def test_a_long_sum_stays_accurate(m, n):
    k = 1 << 21
    a = np.broadcast_to(np.full(k, 0.1, np.float32), (m, k))
    b = np.broadcast_to(np.ones(n, np.float32), (k, n))
    np.testing.assert_allclose(multiply(a, b, float32), 0.1 * k, rtol=1e-5)


@pytest.mark.parametrize(
    "case",
    [(300, 600, 300), (20, 9000, 20), (1, 900, 2101), (7, 4501, 90, "rows", "columns")],
    ids=str,
)
def test_bits_do_not_depend_on_threads(case, monkeypatch):
    a, b = operands(*case)
    assert plan(a, b, a @ b, float32).work[0].tasks > 1
    results = set()
    for threads in (1, 2, 5):
        monkeypatch.setattr(settings, "threads", threads)
        results.add(multiply(a, b, float32).tobytes())
    assert len(results) == 1


def contiguous_plan(target, m, k, n):
    return plan_matmul(target, *(spec_of(float32, shape) for shape in [(m, k), (k, n), (m, n)]))


@pytest.mark.parametrize(
    "sizes", [(2048, 2048, 2048), (1, 8192, 8192), (8192, 8192, 1), (4, 1 << 22, 4)], ids=str
)
def test_large_products_have_tasks_for_many_cores(sizes):
    assert contiguous_plan(launch.target(), *sizes).work[0].tasks >= 64


def test_a_new_size_needs_no_new_kernel():
    sizes = [(200, 300, 400), (1001, 999, 777), (4096, 4096, 4096)]
    assert len({contiguous_plan(launch.target(), *each).recipes for each in sizes}) == 1


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="runs x86-64 code")
@pytest.mark.parametrize("dtype", [float32, float64, float16], ids=str)
@pytest.mark.parametrize("path", PATHS)
def test_baseline_x86_64(path, dtype, monkeypatch):
    monkeypatch.setattr(launch, "machine", lambda: Machine(host().triple, "x86-64", ""))
    check(*operands(*PATHS[path], dtype), dtype)


@pytest.mark.parametrize("vector_bytes", [16, 64], ids=["neon", "avx512"])
@pytest.mark.parametrize("path", PATHS)
def test_tiles_of_other_processors(path, vector_bytes, monkeypatch):
    """LLVM splits or widens vectors as needed, so any processor can run these tiles."""

    class Other(Machine):
        target = replace(
            host().target,
            vector_bytes=vector_bytes,
            registers=32,
            multiplies_by_lane=vector_bytes == 16,
        )

    monkeypatch.setattr(launch, "machine", lambda: Other(*astuple(host())))
    check(*operands(*PATHS[path]))


@pytest.mark.parametrize(
    ("machine", "instruction"),
    [
        (Machine("aarch64-unknown-linux-gnu", "generic", "+neon"), "fmla"),
        (Machine("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512bw,+fma"), "zmm"),
    ],
    ids=["neon", "avx512"],
)
def test_other_processors_get_their_own_vectors(machine, instruction):
    bodies = build(contiguous_plan(machine.target, 500, 500, 500).recipes, machine.target)
    assert instruction in jit.assembly(render_module(bodies, machine), machine)


@pytest.mark.parametrize("strides", [(500, 1), (1, 500)], ids=["in place", "packed"])
def test_neons_tile_loads_whole_vectors_and_stays_in_registers(strides):
    machine = Machine("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon")
    square = spec_of(float32, (500, 500))
    routine = plan_matmul(machine.target, spec_of(float32, (500, 500), strides), square, square)
    text = jit.assembly(render_module(build(routine.recipes, machine.target), machine), machine)
    loop = max(re.split(r"\n\.LBB|\tb\.", text), key=lambda block: block.count("fmla"))
    assert loop.count("fmla") == 96 and "[sp" not in loop
    assert not re.search(r"ld[rp]\s+s\d", loop)
