"""Matrix products, alone and in turn with fused kernels."""

from harness import Suite
from statements import calls_from


def product(name, dtype, left, right, spelling="a @ b", numpy_spelling="a @ b"):
    return name, {"a": f"{dtype} {left}", "b": f"{dtype}' {right}"}, spelling, numpy_spelling


CASES = [
    *(
        product(f"{dtype} {n} square", dtype, f"{n} {n}", f"{n} {n}")
        for dtype in ("float32", "float64")
        for n in (256, 512, 1024, 2048, 4096)
    ),
    product("matrix-vector 4096", "float32", "4096 4096", "4096"),
    product("vector-matrix 4096", "float32", "4096", "4096 4096"),
    product("8 rows by 2048 transposed", "float32", "8 2048", "2048 2048", "a @ b.T", "a @ b.T"),
    product("10^6 points by 3x3", "float32", "1000000 3", "3 3"),
    product("10^5 matrices of 4x4", "float32", "100000 4 4", "100000 4 4"),
    product("512 matrices of 64x64", "float32", "512 64 64", "512 64 64"),
    product("float16 256 square", "float16", "256 256", "256 256", numpy_spelling=None),
    product("int32 256 square", "int32", "256 256", "256 256"),
]

SUITE = Suite(("Rushlight", "PyTorch", "NumPy"), calls_from(CASES))
