"""Quantized tensors of every scheme, each with its values from another library."""

import gguf
import numpy as np
import torch

import rushlight
from rushlight._ops.quantized.packed import from_blocks
from support import from_torch

WRITABLE = ["int8", "q8_0", "q4_0", "qint8", "quint8"]
READ_ONLY = ["q4_1", "q5_0", "q5_1", "q4_k", "q5_k", "q6_k"]
SCHEMES = WRITABLE + READ_ONLY
# Where each block keeps its float16 numbers.
HALVES = {
    "q4_1": (0, 2),
    "q5_0": (0,),
    "q5_1": (0, 2),
    "q4_k": (0, 2),
    "q5_k": (0, 2),
    "q6_k": (208,),
}


def ggml_type(scheme):
    return gguf.GGMLQuantizationType[scheme.upper()]


def random_blocks(scheme, rows, columns):
    size, nbytes = gguf.GGML_QUANT_SIZES[ggml_type(scheme)]
    blocks = torch.randint(0, 256, (rows * columns // size, nbytes), dtype=torch.uint8).numpy()
    for at in HALVES[scheme]:
        scales = torch.randn(len(blocks), 1) / (8 if size == 32 else 1000)
        blocks[:, at : at + 2] = scales.half().numpy().view(np.uint8)
    return blocks.reshape(rows, -1)


def sample(scheme, rows, columns):
    """Return a quantized matrix, and its values as a PyTorch tensor."""
    x = torch.randn(rows, columns) * (torch.rand(rows, 1) + 0.5)
    if scheme in READ_ONLY:
        blocks = random_blocks(scheme, rows, columns)
        ours = from_blocks(scheme, rushlight.tensor(blocks), (rows, columns))
    elif scheme in ("q8_0", "q4_0"):
        blocks = gguf.quantize(x.numpy(), ggml_type(scheme))
        ours = rushlight.quantize(from_torch(x), scheme)
    elif scheme == "int8":
        scales = x.abs().amax(1, keepdim=True) / 127
        return rushlight.quantize(from_torch(x), scheme), (x / scales).round() * scales + 0.0
    else:
        scales, points = torch.rand(rows, 1) / 50 + 0.02, torch.randint(-9, 9, (rows, 1))
        low = -128 if scheme == "qint8" else 0
        points += low + 128
        codes = ((x * (1 / scales)).round() + points).clamp(low, low + 255)
        parameters = from_torch(scales[:, 0]), from_torch(points[:, 0])
        ours = rushlight.quantize_per_channel(
            from_torch(x), *parameters, 0, getattr(rushlight, scheme)
        )
        return ours, (codes - points) * scales
    return ours, torch.from_numpy(gguf.dequantize(blocks, ggml_type(scheme)))
