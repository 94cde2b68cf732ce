"""What generated code looks like, what it needs, and how it is cached."""

import re

import cupy
import pytest

import rushlight
from cuda.emulated import assert_compiles, normal
from rushlight._backends.cuda import nvrtc
from rushlight._controls.kernel_sources import kernel_sources
from rushlight._kernel.gpu.nest import divisor_integers
from rushlight._lazy.walk import Walk
from rushlight._schedule.gpu.plan import plan_for_gpu
from rushlight._schedule.program import Key
from support import changed, counting, run_python


def unwritten(*shape, dtype=rushlight.float32):
    """Its pages are never touched, so it can be as large as a real workload."""
    return rushlight.empty(shape, dtype=dtype)


def grids(tensor):
    return [
        launch.work for launch in plan_for_gpu(Key(*Walk([tensor._storage.value]).key)).launches
    ]


def ptx_of(tensor):
    (source,), library = kernel_sources(tensor), cupy.cuda.nvrtc
    program = library.createProgram(source, "kernel.cu", (), ())
    library.compileProgram(program, (*nvrtc._OPTIONS, "--gpu-architecture=compute_90"))
    ptx = library.getPTX(program).decode()
    library.destroyProgram(program)
    return ptx


def test_sources_need_no_compiler_and_run_nothing():
    ran = run_python("""
        import sys
        sys.modules["cupy"] = sys.modules["llvmlite"] = None
        import rushlight
        from rushlight._controls.kernel_sources import kernel_sources

        x = rushlight.empty(300, 500)
        y = (x - x.mean(0)).softmax(1)
        assert all("__global__" in source for source in kernel_sources(y)) and kernel_sources(y)
        assert kernel_sources(x) == []
        assert rushlight.stats()["kernels_run"] == 0
    """)
    assert ran.returncode == 0, ran.stderr


def test_only_tensors_have_sources():
    with pytest.raises(TypeError, match=r"kernel_sources: .* not list"):
        kernel_sources([1.0])


def test_a_product_of_floats_is_left_to_the_library():
    a, b = normal(1100, 8), normal(8, 1100)
    assert len(kernel_sources((a @ b).relu())) == 1
    assert len(kernel_sources((a.int() @ b.int()).relu())) == 2


def test_sizes_and_scalars_are_arguments():
    flat = [unwritten(count) * count for count in (1 << 16, 100_003, 1 << 24)]
    rows = [unwritten(count, width).softmax(1) for count, width in ((50, 1024), (9000, 800))]
    for tensors in (flat, rows):
        assert len({tuple(kernel_sources(each)) for each in tensors}) == 1


@pytest.mark.parametrize("dtype", [rushlight.float32, rushlight.bfloat16, rushlight.uint8], ids=str)
def test_accesses_take_16_bytes(dtype):
    x = unwritten(512, 1024, dtype=dtype)
    for tensor in (x + x[0], x - x.amax(1, keepdim=True)):
        accesses = re.findall(r"\b(?:ld|st)\.(?!param|shared)\S+", ptx_of(tensor))
        assert accesses and all(re.fullmatch(r"..\.global\.(v4\..32|v2\..64)", a) for a in accesses)


def test_a_row_is_read_once():
    assert ptx_of(unwritten(64, 2048).softmax(1)).count("ld.global") == 4


def test_nothing_is_contracted_flushed_or_divided():
    ptx = ptx_of(unwritten(30, 1, 50) * unwritten(70, 1) + 1)
    assert "mul.rn.f32" in ptx and not re.search(r"\b(fma|div|rem)\.|\.ftz", ptx)


def test_indices_widen_only_when_they_must():
    def is_divided(rows):
        return "div.s64" in ptx_of((unwritten(rows, 1) + unwritten(1 << 16)).byte())

    assert (is_divided(1 << 14), is_divided(1 << 16)) == (False, True)


@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000, 65537, (1 << 30) + 1, (1 << 31) - 1])
def test_multiplying_divides(size):
    _, multiplier, shift = divisor_integers(size)
    last = (1 << 31) - 1
    numbers = [0, size - 1, size, last, last - last % size, last - last % size - 1]
    assert multiplier < 1 << 32
    assert [n * multiplier >> shift for n in numbers] == [n // size for n in numbers]


@pytest.mark.parametrize("rows", [1, 3, 64, 4096, 1 << 18, 1 << 22])
def test_any_shape_fills_the_card(rows):
    x = unwritten(rows, (1 << 24) // rows)
    for tensor in (x.sum(0), x.sum(1), x.softmax(0), x.softmax(1), x.T.clone(), x[:, 1:].amax()):
        blocks, threads = max(grids(tensor)[0], key=lambda grid: grid.blocks * grid.threads)
        assert blocks >= 128 and blocks * threads >= 1 << 15


@pytest.mark.parametrize(
    "shape", [(16, 1000, 700), (50_257, 2, 100), (64, 64, 3136), (9, 5, 1 << 19)]
)
def test_nested_reductions_fill_the_card(shape):
    (stages,) = grids(unwritten(*shape)[..., 1:].sum((0, 2)))
    assert len(stages) <= 4 and stages[0].blocks >= 128


def test_a_long_chain_compiles():
    x = y = unwritten(1 << 16)
    for step in range(20):
        y = (y * step + x).tanh()
    assert_compiles(kernel_sources(y))


def test_cubins_are_cached_for_each_architecture(tmp_path):
    (source,) = kernel_sources(unwritten(1 << 16).half())
    with changed(cache_dir=tmp_path), counting() as grown:
        first, again, other = (nvrtc.cached_cubin(source, each) for each in (90, 90, 75))
    assert first == again != other and grown["kernels_compiled"] == 2
    start, size, count = (
        int.from_bytes(first[a:b], "little") for a, b in ((32, 40), (54, 56), (56, 58))
    )
    assert len(first) >= start + size * count  # The program headers come last, and are whole.


def test_an_unknown_architecture_is_named():
    with pytest.raises(RuntimeError, match="sm_11"):
        nvrtc.compile_cubin("", 11)
