"""The older way to work a weight out: a hook that sets it before each call of its module."""

from __future__ import annotations

from ..._autograd.modes import no_grad
from ..._tensor import Tensor
from ..module import Module
from ..parameter import Parameter
from ..uninitialized import is_lazy
from .parametrizing import keep


def check_plain_parameter(title: str, module: Module, name: str) -> Parameter:
    if not isinstance(weight := getattr(module, name), Parameter):
        raise RuntimeError(f"{title}: {name!r} is not a parameter, or is normalised already")
    if is_lazy(weight):
        raise ValueError(f"{title}: {name!r} has no shape yet; call the module on a batch first")
    return weight


class Refresher:
    """The module stores tensors that are named after the weight, with these `_suffixes_`."""

    name: str
    _suffixes_: tuple[str, ...]

    def compute_weight(self, module: Module) -> Tensor:
        """Work the weight out from what the module stores.

        >>> layer = rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3))
        >>> [hook.compute_weight(layer).shape for hook in layer._forward_pre_hooks.values()]
        [torch.Size([3, 2])]
        """
        raise NotImplementedError

    def __call__(self, module: Module, inputs: object = None) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def remove(self, module: Module) -> None:
        """Store the weight as a plain parameter again. The hook itself stays.

        >>> layer = rushlight.nn.utils.weight_norm(rushlight.nn.Linear(2, 3))
        >>> layer._forward_pre_hooks.popitem()[1].remove(layer)
        >>> list(layer.state_dict())
        ['bias', 'weight']
        """
        with no_grad():
            setattr(module, self.name, Parameter(self.compute_weight(module)))
        for suffix in self._suffixes_:
            delattr(module, f"{self.name}_{suffix}")

    def _parts_(self, module: Module) -> list[Tensor]:
        return [getattr(module, f"{self.name}_{suffix}") for suffix in self._suffixes_]

    def _install_(self, module: Module, *parts: Tensor) -> None:
        delattr(module, self.name)
        for suffix, part in zip(self._suffixes_, parts, strict=True):
            keep(module, f"{self.name}_{suffix}", part)
        module.register_forward_pre_hook(self)

    @classmethod
    def _uninstall_(cls, module: Module, name: str) -> None:
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                hook.remove(module)
                del module._forward_pre_hooks[key]
                return
        raise ValueError(f"{type(module).__name__} has no {cls.__name__} on {name!r}")
