"""Programs that reach each kind of kernel. As a script, it saves what PyTorch makes of them.

Each takes a library and tensors of the given shapes. Those are large enough for fused kernels, and
end in a partial vector.
"""

import sys

import numpy as np

MATRIX = 131, 203
MATHS = "exp expm1 log log1p sin cos tan atan tanh erf sigmoid sqrt rsqrt lgamma"


def maths(lib, x):
    return lib.stack([getattr(lib, name)(x.abs().clamp(0.1, 1.2)) for name in MATHS.split()])


def rounding(lib, x):
    return (x * 9).floor() + (x * 7).round() - (x * 5).trunc() * (x * 3).ceil() + x.remainder(0.5)


def casts(lib, x):
    kinds = lib.float16, lib.bfloat16, lib.int8, lib.int32, lib.int64, lib.bool
    return lib.stack([(x.detach() * 20).to(kind).to(x.dtype) for kind in kinds])


def integers(lib, x):
    kinds = lib.uint8, lib.int16, lib.int64
    numbers = [(x.abs() * 40 + 1).to(kind) for kind in kinds]
    return lib.stack([((n * n + 7) // n ^ (n << 2) % 11).long() for n in numbers])


def channels(lib, x):
    return (x * lib.tensor([0.3, 0.5, 0.2], dtype=x.dtype)).flip(0)[::2] - x[1::2, 1:2]


def scattered(lib, x):
    rows = lib.arange(len(x)) * 7 % 50
    return x.index_add(0, rows, x[rows].sin())


def convolution(lib, x, weight):
    return lib.nn.functional.conv2d(x, weight, padding=1).tanh()


def attention(lib, *operands):
    return lib.nn.functional.scaled_dot_product_attention(*operands, is_causal=True)


def recurrence(lib, x, *weights):
    layer = lib.nn.LSTM(20, 24, bias=False, dtype=x.dtype)
    scaled = {"weight_ih_l0": weights[0] / 8, "weight_hh_l0": weights[1] / 8}
    return lib.func.functional_call(layer, scaled, (x,))[0]


def classifier(lib, x, first, second):
    scores = lib.nn.functional.gelu(x @ first / 8) @ second / 8
    return lib.nn.functional.cross_entropy(scores, lib.arange(len(x)) % 10)


def solved(lib, a, b):
    return lib.linalg.solve(a @ a.mT + 100 * lib.eye(40, dtype=a.dtype), b)


PROGRAMS = {
    "power": (lambda lib, x: x.abs().pow(1.7), (300, 1001)),
    "product": (lambda lib, a, b: a @ b, (67, 301), (301, 147)),
    "softmax": (lambda lib, x: x.softmax(1), MATRIX),
    "casts": (casts, MATRIX),
    "convolution": (convolution, (2, 5, 21, 35), (13, 5, 3, 3)),
    "maths": (maths, MATRIX),
    "rounding": (rounding, MATRIX),
    "integers": (integers, MATRIX),
    "channels": (channels, (9002, 3)),
    "stencil": (lambda lib, x: x[1:, 1:] - x[:-1, 1:] * x[1:, :-1].flip(1), MATRIX),
    "transposed": (lambda lib, x, y: x * y.T, MATRIX, MATRIX[::-1]),
    "moments": (lambda lib, x: x.var(0) + x.amax(0) + x.square().mean(), MATRIX),
    "argmax": (lambda lib, x: lib.cat([x.argmax(0), x.argmin(1)]), MATRIX),
    "layer_norm": (lambda lib, x, w: lib.nn.functional.layer_norm(x, (203,), w), MATRIX, (203,)),
    "cumsum": (lambda lib, x: x.cumsum(1) + x.cumsum(0), MATRIX),
    "sort": (lambda lib, x: x.sort(1).values[:, :5] + x.topk(5).values, MATRIX),
    "masked": (lambda lib, x: x[x > 0.5], MATRIX),
    "scattered": (scattered, MATRIX),
    "thin_product": (lambda lib, x, w: lib.nn.functional.linear(x, w), (3, 517), (203, 517)),
    "batched_product": (lambda lib, a, b: a @ b.mT, (50, 9, 23), (50, 21, 23)),
    "pooling": (lambda lib, x: lib.nn.functional.max_pool2d(x, 3, 2), (2, 5, 45, 47)),
    "attention": (attention, *[(2, 3, 67, 24)] * 3),
    "recurrence": (recurrence, (9, 7, 20), (96, 20), (96, 24)),
    "classifier": (classifier, (203, 67), (67, 131), (131, 10)),
    "fourier": (lambda lib, x: lib.view_as_real(lib.fft.rfft(x)), MATRIX),
    "solved": (solved, (3, 40, 40), (3, 40, 7)),
}
DTYPES = "float32", "float64"


def results(lib, name, dtype):
    """Return a program's result, and the gradients of its inputs if it has any."""
    program, *shapes = PROGRAMS[name]
    random = np.random.RandomState(0)  # Unlike a `Generator`, it is the same in every release.

    def drawn(shape):
        return lib.tensor(random.uniform(-2, 2, shape).astype(dtype))

    inputs = [drawn(shape).requires_grad_() for shape in shapes]
    found = [result := program(lib, *inputs)]
    if result.requires_grad:
        found += lib.autograd.grad(result, inputs, drawn(tuple(result.shape)))
    return [each.detach().numpy() for each in found]


if __name__ == "__main__":
    import torch

    arrays = {
        f"{name} {dtype} {number}": array
        for name in PROGRAMS
        for dtype in DTYPES
        for number, array in enumerate(results(torch, name, dtype))
    }
    np.savez(sys.argv[1], **arrays)
