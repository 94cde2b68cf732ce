"""Checks an installed Rushlight against NumPy and SciPy, with nothing else at hand."""

import copy
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import scipy.signal
import scipy.special

import rushlight
from rushlight.nn import functional

RANDOM = np.random.default_rng(0)
SAME_NAME = "abs ceil cos exp expm1 floor log log1p log2 round sign sin sqrt square tanh"

# Each is given either library, and two of its matrices.
SAME_SPELLING = [
    lambda xp, x, y: (x * 2 + y / 3 - x**2) % 5,
    lambda xp, x, y: xp.where((x > y) & (x < 1.5), x, -y),
    lambda xp, x, y: xp.maximum(x, y).clip(0.7, 1.2),
    lambda xp, x, y: (x - x.mean(axis=0)).sum(axis=1, keepdims=True),
    lambda xp, x, y: x.argmax(axis=1),
    lambda xp, x, y: x.cumsum(axis=1),
    lambda xp, x, y: x[::-1, 1::2].T.reshape(-1),
    lambda xp, x, y: x[x > 1],
    lambda xp, x, y: x[y[:, 0].argsort()],
    lambda xp, x, y: xp.concatenate([x, y * 2], axis=1),
    lambda xp, x, y: xp.roll(xp.tril(x), 3),
    lambda xp, x, y: xp.unique(xp.floor(x * 10)),
    lambda xp, x, y: x @ y.T + 1,
    lambda xp, x, y: xp.einsum("ij,ik->jk", x, y),
    lambda xp, x, y: xp.linalg.svdvals(x),
    lambda xp, x, y: xp.linalg.norm(x),
    lambda xp, x, y: xp.fft.rfft(x),
    lambda xp, x, y: xp.fft.ifft2(x + 1j * y),
]
ON_POSITIVE_DEFINITE = ["cholesky", "eigvalsh", "inv", "pinv"]


def check(ours, expected, name):
    """Compare to within 100 roundings of the largest element, or exactly for integers."""
    actual, expected = ours.numpy(), np.asarray(expected)
    assert actual.dtype == expected.dtype, f"{name} gave {actual.dtype}, not {expected.dtype}"
    error = 100 * np.finfo(actual.dtype).eps if actual.dtype.kind in "fc" else 0
    atol = error * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, err_msg=name, strict=True)


def check_floats(dtype, shape):
    a, b = RANDOM.uniform(0.5, 2, (2, *shape)).astype(dtype)
    x, y = rushlight.tensor(a), rushlight.tensor(b)
    for name in SAME_NAME.split():
        check(getattr(rushlight, name)(x), getattr(np, name)(a), name)
    for case in SAME_SPELLING:
        check(case(rushlight, x, y), case(np, a, b), f"line {case.__code__.co_firstlineno}")
    square = a.T @ a + len(a) * np.eye(shape[1], dtype=dtype) * shape[1]
    for name in ON_POSITIVE_DEFINITE:
        ours = getattr(rushlight.linalg, name)(rushlight.tensor(square))
        check(ours, getattr(np.linalg, name)(square), name)
    check(x.sort(1).values, np.sort(a, 1), "sort")
    check(x.erf(), scipy.special.erf(a), "erf")
    check(x.softmax(1), scipy.special.softmax(a, 1), "softmax")
    convolved = functional.conv2d(x[None], y[None, None, :3, :3])[0]
    check(convolved, scipy.signal.correlate2d(a, b[:3, :3], "valid"), "conv2d")


def check_other_types(size):
    for dtype in ("uint8", "int16", "uint32", "int64"):
        a = RANDOM.integers(1, 100, size).astype(dtype)
        x = rushlight.tensor(a)
        check((x * x + 7) // x ^ (x << 2), (a * a + 7) // a ^ (a << 2), dtype)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        a = RANDOM.normal(size=size).astype(dtype)
        x = rushlight.tensor(a)
        assert (x * x + x).numpy().tobytes() == (a * a + a).tobytes(), dtype


def check_exchange(size):
    a = RANDOM.normal(size=size)
    x, before = rushlight.from_numpy(a), a.copy()
    x[::2].mul_(2)
    assert (a[::2] == 2 * before[::2]).all() and (a[1::2] == before[1::2]).all()
    assert np.shares_memory(np.from_dlpack(x), a)
    assert np.shares_memory(rushlight.from_dlpack(a).numpy(), a)
    buffers = []
    pickled = pickle.dumps(x + 1, protocol=5, buffer_callback=buffers.append)
    check(pickle.loads(pickled, buffers=buffers), a + 1, "pickle")
    check(copy.deepcopy(x), a, "deepcopy")
    check(np.add(x, 1), a + 1, "a ufunc")
    check(np.concatenate([x, x]), np.concatenate([a, a]), "a NumPy function")
    check(x.__array_namespace__().mean(x), a.mean(), "the array API")


def check_quantized_files():
    weight, x = rushlight.randn(64, 256), rushlight.randn(3, 256)
    quantized = rushlight.quantize(weight, "q8_0")
    restored = quantized.dequantize()
    assert (restored - weight).abs().max() <= weight.abs().max() / 127
    exact = x @ restored.T
    assert (functional.linear(x, quantized) - exact).norm() < 0.02 * exact.norm()
    for name in ("weights.safetensors", "weights.gguf", "weights.npz", "weights.pt"):
        rushlight.save({"weight": weight}, name)
        assert rushlight.load(name)["weight"].equal(weight), name


def main():
    assert not any(map(shutil.which, ("cc", "gcc", "clang", "c++", "as", "ld")))
    rushlight.set_num_threads(2)
    for shape in [(7, 5), (700, 120)]:  # Small work runs at once, and large work in kernels.
        check_floats("float32", shape)
        check_floats("float64", shape)
        check_other_types(shape[0] * shape[1])
        check_exchange(shape[0] * shape[1])
    check_quantized_files()
    with ThreadPoolExecutor(3) as pool:
        totals = pool.map(lambda n: rushlight.arange(10**6).mul(n).sum().item(), range(6))
        assert list(totals) == [n * 499_999_500_000 for n in range(6)]
    assert rushlight.stats()["kernels_compiled"] > 0 and "torch" not in sys.modules
    print(rushlight.__file__)


if __name__ == "__main__":
    main()
