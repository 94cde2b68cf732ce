"""Quantizing the weights of a model that has already been built."""

from __future__ import annotations

from collections.abc import Collection

from ..._kernel.quantized.schemes import BLOCK_SCHEMES
from ..._ops.quantized import quantize
from ..._prims import make_ready
from ..._tensor import Tensor
from ..embeddings import Embedding, EmbeddingBag
from ..module import Module
from ..weighted import Linear


def _rows_of(module: Module, name: str, weight: Tensor) -> Tensor | None:
    """Return a parameter as rows that each give one output, if it is the matrix of a layer."""
    if weight.ndim != 2 or not weight.is_floating_point() or weight.is_quantized:
        return None
    if isinstance(module, Embedding | EmbeddingBag):
        return weight if module.max_norm is None else None  # With one, look-ups write to it.
    if name == "in_proj_weight" or (name == "weight" and isinstance(module, Linear)):
        return weight
    # GPT-2's linear layers in transformers, which keep their matrices transposed.
    return weight.T if name == "weight" and type(module).__name__ == "Conv1D" else None


def quantize_weights(module: Module, scheme: str = "q8_0", *, skip: Collection[str] = ()) -> Module:
    """Quantize a model's linear and embedding weights in place, freeze them, and return the model.

    Tied weights stay tied. Rows that the scheme's blocks do not divide get "int8". The submodules
    that `skip` names keep their weights. Quantized tensors act as float32, so a model in any other
    type becomes float32.

    >>> model = rushlight.quantize_weights(rushlight.nn.Linear(64, 8), "q4_0")
    >>> model.weight.scheme, model(rushlight.ones(64)).shape
    ('q4_0', torch.Size([8]))
    """
    if not isinstance(module, Module):
        raise TypeError(f"quantize_weights: expected a Module, but got {type(module).__name__}")
    quantize(Tensor(0, 32), scheme)
    block = BLOCK_SCHEMES[scheme.lower()].block if scheme.lower() in BLOCK_SCHEMES else 1
    names = [skip] if isinstance(skip, str) else skip
    kept = {each for name in names for each in module.get_submodule(name).parameters()}
    encoded: dict[Tensor, Tensor] = {}
    for path, layer in module.named_modules():
        for name, weight in layer.named_parameters(recurse=False):
            rows = _rows_of(layer, name, weight)
            if rows is None or weight in kept or weight in encoded:
                continue
            try:
                packed = quantize(rows, "int8" if rows.size(1) % block else scheme)
            except (RuntimeError, ValueError) as error:
                error.add_note(f"It is {path}.{name} that cannot be quantized. No weight changed.")
                raise
            make_ready(packed)
            encoded[weight] = packed if rows is weight else packed.T
    for parameter, packed in encoded.items():
        parameter.requires_grad_(False).grad = None
        parameter.data = packed
    return module._apply(lambda x: x.float() if x.is_floating_point() and not x.is_quantized else x)
