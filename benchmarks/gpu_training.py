"""A small GPT and its training step, for either library. `gpu.py` times it."""

from typing import NamedTuple

import numpy as np


class Size(NamedTuple):
    layers: int
    heads: int
    width: int
    vocabulary: int
    batch: int
    length: int


GPT2 = Size(layers=12, heads=12, width=768, vocabulary=50304, batch=8, length=1024)
TINY = Size(layers=1, heads=2, width=16, vocabulary=24, batch=2, length=8)


def transformer(library, size, dropout):
    """Return a model whose weights are the same in both libraries."""
    nn, width = library.nn, size.width

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.mix = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
            self.merge = nn.Linear(width, width)
            layers = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            self.feed = nn.Sequential(nn.LayerNorm(width), *layers, nn.Dropout(dropout))

        def forward(self, x):
            heads = self.mix(x).unflatten(-1, (3, size.heads, -1)).permute(2, 0, 3, 1, 4)
            seen = nn.functional.scaled_dot_product_attention(*heads, None, dropout, True)
            x = x + self.merge(seen.transpose(1, 2).flatten(2))
            return x + self.feed(x)

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens = nn.Embedding(size.vocabulary, width)
            self.places = nn.Embedding(size.length, width)
            self.blocks = nn.Sequential(*[Block() for _ in range(size.layers)], nn.LayerNorm(width))

        def forward(self, tokens):
            places = library.arange(tokens.size(1), device=tokens.device)
            return self.blocks(self.tokens(tokens) + self.places(places)) @ self.tokens.weight.T

    model, random = Transformer(), np.random.default_rng(0)
    for name, weight in model.named_parameters():
        drawn = 0.02 * random.standard_normal(tuple(weight.shape), np.float32)
        is_gain = weight.ndim == 1 and name.endswith("weight")
        weight.detach().copy_(library.tensor(drawn + is_gain))
    return model


def training_step(library, device, size, precision="float32", dropout=0.0):
    """Return a function that takes one step of AdamW, with clipping, and returns the loss."""
    model = transformer(library, size, dropout).to(device)
    optimizer = library.optim.AdamW(model.parameters(), 3e-4, fused=device == "cuda")
    scaler = library.amp.GradScaler(device, 1024.0, enabled=precision == "float16")
    half = None if precision == "float32" else getattr(library, precision)
    text = np.random.default_rng(1).integers(size.vocabulary, size=(size.batch, size.length + 1))
    text = library.tensor(text, device=device)

    def step():
        with library.autocast(device, half, enabled=half is not None):
            logits = model(text[:, :-1]).flatten(0, 1)
            loss = library.nn.functional.cross_entropy(logits, text[:, 1:].flatten())
        del logits
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        library.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.detach()

    return step
