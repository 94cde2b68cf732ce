"""Chains that the engine's tests share. Each takes a library and a float32 matrix."""

import numpy as np
import torch


def matrix(rows, columns, seed=0):
    values = np.random.default_rng(seed).standard_normal((rows, columns), np.float32)
    return torch.from_numpy(values)


def gelu(lib, x):
    return 0.5 * x * (1 + lib.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def casts(lib, x):
    return ((x * 40).to(lib.int8) * 3).half() * 0.37 + x.bfloat16().float()


def stencil(lib, x):
    return x[1:, 1:] - x[:-1, 1:] * 2 + x[1:, :-1].flip(1)


def transposed(lib, x):
    return x.T.contiguous().T * 2 + x.T.flip(0).contiguous().T


def channels(lib, x):
    rgb = (x[:, : x.shape[1] // 3 * 3].abs() * 50).to(lib.uint8).reshape(-1, 3)
    return rgb / 255 * lib.tensor([0.3, 0.5, 0.2]) - 0.1


def looked_up(lib, x):
    return x[lib.arange(x.shape[0]) * 7 % x.shape[0]].sin() + x[:, lib.arange(x.shape[1]) // 2]


def softmax(lib, x):
    e = (x - x.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)


def layer_norm(lib, x):
    centred = x - x.mean(-1, keepdim=True)
    return centred * ((centred**2).mean(-1, keepdim=True) + 1e-5).rsqrt() * x[0] + x[1]


def total(lib, x):
    return (x * x + 1).mean()


def standardised(lib, x):
    return (x - x.mean()) / x.std()


def column_variance(lib, x):
    return (x * 2).var(0)


def column_argmax(lib, x):
    return (x * 2).argmax(0)


def nearest(lib, x):
    return ((x[:, None, :24] - x[None, :19, 1:25]) ** 2).sum(-1).amin(1)


def n_body(lib, x):
    apart = x[None, :, :3] - x[:, None, :3]
    return (apart * ((apart * apart).sum(-1, keepdim=True) + 1) ** -1.5).mean(1)


ELEMENTWISE = [gelu, casts, stencil, transposed, channels, looked_up]
REDUCING = [
    softmax,
    layer_norm,
    total,
    standardised,
    column_variance,
    column_argmax,
    nearest,
    n_body,
]
