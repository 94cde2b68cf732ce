"""Each op with its backward pass, on 50 elements and on a million."""

import re

import numpy as np
from harness import Suite
from statements import library_named

UNARY = """
abs acos asin asinh atan atanh clone cos cosh digamma double erf erfinv exp exp2 expm1 floor frac
half i0 lgamma log log1p log2 logit nan_to_num neg reciprocal relu rsqrt sigmoid sin sinc sinh sqrt
square tan tanh sum mean max norm std median tril
"""
BINARY = "add atan2 copysign div dist fmax fmod hypot logaddexp maximum mul pow remainder sub xlogy"
ALONG = """
amax cummax cumprod cumsum flip log_softmax logcumsumexp logsumexp max mean median nansum prod
softmax sort sum var
"""
ACTIVATIONS = "elu gelu hardswish hardtanh leaky_relu logsigmoid mish silu softplus softshrink"
OTHERS = """
x * 2.5 | x ** 2 | x ** 1.5 | 1 / x | x + y[0] | x * y[:, :1] | x.clamp(0.3, 0.6) | x.lerp(y, 0.3)
x.addcmul(x, y) | lib.where(mask, x, y) | x.masked_fill(mask, 0) | x.norm(dim=1) | x.norm(3, 1)
x.topk(3) | x.quantile(0.3, 1) | x.diff() | x[1] | x[:, 1:] | x.T.contiguous() | x.view(-1)
x[rows] | x[mask] | x.index_select(0, rows) | x.gather(1, places) | x.index_add(0, rows, y)
x.scatter_add(1, places, y) | x.scatter_reduce(1, places, y, "amax") | x.index_put((rows,), y, True)
x.scatter_reduce(1, places, y, "prod") | lib.cat([x, y], 1) | lib.stack([x, y]) | x.roll(1, 1)
x.repeat(2, 1) | x.unfold(1, 3, 2) | x.chunk(2, 1) | x.clone().mul_(y) | lib.complex(x, y).abs()
"""
SPELLINGS = [
    *[f"x.{name}()" for name in UNARY.split()],
    *[f"x.{name}(y)" for name in BINARY.split()],
    *[f"x.{name}({dim})" for name in ALONG.split() for dim in (0, 1)],
    *[f"F.{name}(x)" for name in ACTIVATIONS.split()],
    *[spelling for line in OTHERS.strip().splitlines() for spelling in line.split(" | ")],
]
SHAPES = {"tiny": (5, 10), "large": (1000, 1000)}


def scope_for(lib, shape):
    random = np.random.default_rng(0)
    # With no ties, the libraries name the same elements.
    x, y = (random.permutation(np.linspace(0.1, 0.99, np.prod(shape), dtype="f")) for _ in "xy")
    arrays = {
        "x": x.reshape(shape),
        "y": y.reshape(shape),
        "mask": random.random(shape) < 0.5,
        "rows": random.integers(0, shape[0], shape[0]),
        "places": random.integers(0, shape[1], shape),
    }
    scope = {name: lib.tensor(each, requires_grad=name in "xy") for name, each in arrays.items()}
    return scope | {"lib": lib, "F": lib.nn.functional}


def with_backward(spelling, scope):
    """Return a function that gives the gradients, having computed the op's own result too."""
    lib, x, y = scope["lib"], scope["x"], scope["y"]
    has_several = isinstance(eval(spelling, scope), tuple)
    forward = eval(f"lambda: {spelling}{'[0]' * has_several}", scope)
    result, evaluate = forward(), getattr(lib, "evaluate", lambda *tensors: None)
    weights = lib.tensor(np.random.default_rng(1).random(result.shape), dtype=result.dtype)

    def call():
        x.grad = y.grad = None
        evaluate(result := forward())
        result.backward(weights)
        grads = (x.grad,) if y.grad is None else (x.grad, y.grad)
        evaluate(*grads)
        return grads

    return call


def calls(library, pattern):
    for size, shape in SHAPES.items():
        scope = scope_for(library_named(library), shape)
        for spelling in SPELLINGS:
            if re.search(pattern, name := f"`{spelling}`, {size}"):
                yield name, with_backward(spelling, scope)


SUITE = Suite(("Rushlight", "PyTorch"), calls, unit="us", rtol=1e-3)
