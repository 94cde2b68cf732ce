"""Quantized tensors of every scheme, each with its values from another library.

ggml's schemes are checked against `gguf` on the CPU, and a GPU against the CPU.
"""

import numpy as np
import torch

import rushlight
from rushlight._kernel.quantized.schemes import BLOCK_SCHEMES
from rushlight._ops.quantized.packed import from_blocks, packed_of
from support import Placement, from_torch, to_torch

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


def ggml_bytes(x, scheme):
    if Placement.device != "cpu":
        ours = rushlight.tensor(x.numpy(), device="cpu").quantize(scheme)
        return to_torch(packed_of(ours).parts[0]).numpy().reshape(len(x), -1)
    import gguf

    return gguf.quantize(x.numpy(), gguf.GGMLQuantizationType[scheme.upper()])


def ggml_values(blocks, scheme, shape):
    if Placement.device != "cpu":
        return to_torch(from_blocks(scheme, rushlight.tensor(blocks, device="cpu"), shape))
    import gguf

    return torch.from_numpy(gguf.dequantize(blocks, gguf.GGMLQuantizationType[scheme.upper()]))


def random_blocks(scheme, rows, columns):
    size, nbytes = BLOCK_SCHEMES[scheme].block, BLOCK_SCHEMES[scheme].block_bytes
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
        blocks = ggml_bytes(x, scheme)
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
    return ours, ggml_values(blocks, scheme, (rows, columns))
