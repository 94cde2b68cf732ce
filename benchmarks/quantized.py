"""Matrix-vector products whose weights are far larger than the cache, beside NumPy's float32."""

import argparse
import subprocess
import sys

import numpy as np
from harness import median_seconds

SHAPE = 32768, 8192
FORMS = [(s, a) for s in ("int8", "q8_0", "q4_0") for a in ("float32", "int8")]


def operands():
    random = np.random.default_rng(0)
    return random.random(SHAPE, np.float32) - 0.5, random.random(SHAPE[1], np.float32) - 0.5


def numpy_seconds():
    weights, x = operands()
    return [median_seconds(lambda: weights @ x, 1)]


def our_seconds():
    import rushlight

    weights, x = map(rushlight.from_numpy, operands())
    exact, times = weights @ x, []
    for scheme, activations in FORMS:
        packed = rushlight.quantize(weights, scheme)

        def call(packed=packed, activations=activations):
            if activations == "float32":
                return packed @ x
            return rushlight.nn.functional.quantized_linear(x, packed)

        assert (call() - exact).norm() < 0.1 * exact.norm()
        times.append(median_seconds(call, 0.5))
    return times


def table(rounds=2):
    def seconds(library):
        output = subprocess.check_output([sys.executable, __file__, library], text=True)
        return [*map(float, output.split())]

    runs = [seconds("numpy") + seconds("rushlight") for _ in range(rounds)]
    theirs, *ours = map(min, zip(*runs, strict=True))
    rows = [
        f"| {SHAPE[0]} x {SHAPE[1]} weights | Activations | ms | vs NumPy float32 |",
        "| --- | --- | ---: | ---: |",
        f"| NumPy float32 | float32 | {1e3 * theirs:.1f} | |",
    ]
    for (scheme, activations), time in zip(FORMS, ours, strict=True):
        rows.append(f"| `{scheme}` | {activations} | {1e3 * time:.1f} | {theirs / time:.2f}x |")
    return "\n".join(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", choices=("numpy", "rushlight"), help="time just one")
    library = parser.parse_args().library
    print(
        *({"numpy": numpy_seconds, "rushlight": our_seconds}[library]() if library else [table()])
    )
