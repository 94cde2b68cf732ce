"""All of some parameters as one vector, and back."""

from __future__ import annotations

from collections.abc import Iterable

from ..._ops.shaping import cat
from ..._tensor import Tensor


def _on_one_device(parameters: Iterable[Tensor]) -> list[Tensor]:
    listed = list(parameters)
    if len(devices := {str(each.device) for each in listed}) > 1:
        raise TypeError(f"the parameters must be on one device, but are on {sorted(devices)}")
    return listed


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Return the elements of some parameters, one after another.

    >>> rushlight.nn.utils.parameters_to_vector(rushlight.nn.Linear(2, 3).parameters()).shape
    torch.Size([9])
    """
    return cat([each.reshape(-1) for each in _on_one_device(parameters)])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of the next part of a vector.

    >>> layer = rushlight.nn.Linear(2, 1)
    >>> rushlight.nn.utils.vector_to_parameters(rushlight.arange(3.0), layer.parameters())
    >>> layer.weight.tolist(), layer.bias.tolist()
    ([[0.0, 1.0]], [2.0])
    """
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters: expected a tensor, but got {type(vec).__name__}")
    listed = _on_one_device(parameters)
    sizes = [each.numel() for each in listed]
    for parameter, part in zip(listed, vec.detach()[: sum(sizes)].split(sizes), strict=True):
        parameter.data = part.view(parameter.shape)
