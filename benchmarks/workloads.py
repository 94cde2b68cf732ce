"""The chains that `chains.py` times, each written once for every library.

`xp` is the library's namespace. The sizes are (cache-sized, memory-sized).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Workload:
    name: str
    sizes: tuple[int, int]
    inputs: Callable  # Takes a size, and gives arrays.
    function: Callable
    numexpr: Callable | None = None
    functional: Callable | None = None  # For JAX, if `function` writes in place.


def uniform(*shape, low=-1.0, high=1.0, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def gelu_numexpr(ne, x):
    names = dict(zip("abc", np.float32([0.5, 0.7978845608, 0.044715]), strict=True))
    return ne.evaluate("a * x * (1 + tanh(b * (x + c * x * x * x)))", names | {"x": x})


def arithmetic(xp, a, x, y):
    return a * 2 + x * y - y * 3


def arithmetic_numexpr(ne, a, x, y):
    return ne.evaluate("a * 2 + x * y - y * 3", {"a": a, "x": x, "y": y})


def black_scholes(xp, spot, strike, years, rate=0.02, volatility=0.3):
    def normal_cdf(x):
        return 0.5 * (1 + xp.erf(x * math.sqrt(0.5)))

    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * xp.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


def softmax(xp, x):
    e = xp.exp(x - xp.amax(x, axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def layer_norm(xp, x, weight, bias):
    centred = x - x.mean(axis=1, keepdims=True)
    variance = (centred * centred).mean(axis=1, keepdims=True)
    return centred / xp.sqrt(variance + 1e-5) * weight + bias


def adam(xp, parameter, gradient, mean, square):
    mean *= 0.9
    mean += 0.1 * gradient
    square *= 0.999
    square += 0.001 * gradient * gradient
    parameter -= 0.001 * (mean / 0.1) / (xp.sqrt(square / 0.001) + 1e-8)
    return parameter, mean, square


def adam_functional(xp, parameter, gradient, mean, square):
    """Return the next inputs, which JAX is allowed to write over the old ones."""
    parameter, mean, square = adam(xp, parameter, gradient, mean, square)
    return parameter, gradient, mean, square


def adam_numexpr(ne, parameter, gradient, mean, square):
    names = dict(zip("abcde", np.float32([0.9, 0.1, 0.999, 0.001, 1e-8]), strict=True))
    names |= {"p": parameter, "g": gradient, "m": mean, "v": square}
    ne.evaluate("m * a + b * g", names, out=mean)
    ne.evaluate("v * c + d * g * g", names, out=square)
    ne.evaluate("p - d * (m / b) / (sqrt(v / d) + e)", names, out=parameter)
    return parameter, mean, square


def nearest_centroid(xp, points, centroids):
    return ((points[:, None, :] - centroids[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)


def n_body(xp, positions, masses):
    apart = positions[None, :, :] - positions[:, None, :]
    squared = (apart * apart).sum(axis=2) + 0.01
    pull = masses[None, :] / (squared * xp.sqrt(squared))
    return (apart * pull[:, :, None]).sum(axis=1)


def neighbours(x):
    height, width = x.shape
    return [x[i : height - 2 + i, j : width - 2 + j] for i in range(3) for j in range(3)]


def blur(xp, x):
    first, *others = neighbours(x)
    return sum(others, first) / 9


def blur_numexpr(ne, x):
    names = dict(zip("abcdefghi", neighbours(x), strict=True))
    return ne.evaluate("(a + b + c + d + e + f + g + h + i) / 9", names)


def grey(xp, image):
    rgb = xp.to_float(image) / 255
    return (0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2] - 0.45) / 0.225


def grey_numexpr(ne, image):
    constants = np.float32([0.299, 0.587, 0.114, 0.45, 0.225, 255])
    names = dict(zip("uvwmsk", constants, strict=True))
    names |= {name: image[..., channel] for channel, name in enumerate("rgb")}
    return ne.evaluate("(u * (r / k) + v * (g / k) + w * (b / k) - m) / s", names)


def column_statistics(xp, x):
    return x.mean(axis=0), x.var(axis=0, **xp.biased)


def five_steps(x, y, count, real, imaginary):
    for _ in range(5):
        xx, yy = x * x, y * y
        count = count + (xx + yy < 4)
        x, y = xx - yy + real, 2 * x * y + imaginary
    return x, y, count


def mandelbrot(xp, real, imaginary, advance=five_steps):
    x, y, count = real, imaginary, xp.zeros_like(real)
    for _ in range(6):
        x, y, count = advance(x, y, count, real, imaginary)
    return count


def mandelbrot_numexpr(ne, real, imaginary):
    names = {"x": real, "y": imaginary, "a": real, "b": imaginary, "n": np.zeros_like(real)}
    for _ in range(30):
        steps = ("n + (x * x + y * y < 4)", "x * x - y * y + a", "2 * x * y + b")
        names.update(zip("nxy", [ne.evaluate(step, names) for step in steps], strict=True))
    return names["n"]


def several(count, **bounds):
    return lambda n: [uniform(n, seed=seed, **bounds) for seed in range(count)]


WORKLOADS = [
    Workload("tanh-GELU", (2**18, 2**24), several(1, low=-4, high=4), gelu, gelu_numexpr),
    Workload("a*2 + x*y - y*3", (2**18, 2**24), several(3), arithmetic, arithmetic_numexpr),
    Workload("Black-Scholes", (2**18, 2**24), several(3, low=0.5, high=2), black_scholes),
    Workload("softmax", (2**18, 2**24), lambda n: [uniform(n // 1024, 1024) * 5], softmax),
    Workload(
        "layer norm",
        (2**18, 2**24),
        lambda n: [uniform(n // 1024, 1024), *several(2)(1024)],
        layer_norm,
    ),
    Workload("Adam step", (2**18, 2**24), several(4, low=0.1), adam, adam_numexpr, adam_functional),
    Workload(
        "nearest centroid",
        (2**11, 2**17),
        lambda n: [uniform(n, 16), uniform(32, 16, seed=1)],
        nearest_centroid,
    ),
    Workload("n-body", (2**9, 2**12), lambda n: [uniform(n, 3), uniform(n, low=0.5)], n_body),
    Workload("3x3 blur", (2**9, 2**12), lambda n: [uniform(n, n)], blur, blur_numexpr),
    Workload(
        "RGB to grey",
        (2**9, 2**12),
        lambda n: [uniform(n, n, 3, low=0, high=255).astype(np.uint8)],
        grey,
        grey_numexpr,
    ),
    Workload(
        "column mean, var", (2**18, 2**24), lambda n: [uniform(n // 512, 512)], column_statistics
    ),
    Workload(
        "Mandelbrot", (2**18, 2**23), several(2, low=-1.5, high=1), mandelbrot, mandelbrot_numexpr
    ),
]
