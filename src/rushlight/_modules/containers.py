"""Modules that hold other modules."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, overload

from .module import Module

Pairs = Mapping[str, Module] | Iterable[tuple[str, Module]]


class _Numbered(Module):
    """A list of modules, which are named by their positions."""

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} modules")
        return list(self._modules)[index]

    def _renumber(self, modules: list[Module]) -> None:
        self._modules = _Numbered().extend(modules)._modules

    def _slice(self, index: slice) -> _Numbered:
        return ModuleList(list(self)[index])

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._slice(index)
        return self._modules[self._name_at(index)]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def __add__(self, modules: Iterable[Module]) -> Module:
        return self._slice(slice(0)).extend([*self, *modules])

    def append(self, module: Module) -> Self:
        """Add a module at the end.

        >>> rushlight.nn.ModuleList().append(rushlight.nn.ReLU())[0]
        ReLU()
        """
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end.

        >>> len(rushlight.nn.ModuleList().extend([rushlight.nn.ReLU(), rushlight.nn.Tanh()]))
        2
        """
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before a position.

        >>> rushlight.nn.Sequential(rushlight.nn.ReLU()).insert(0, rushlight.nn.Tanh())[0]
        Tanh()
        """
        modules = list(self)
        modules.insert(index, module)
        self._renumber(modules)
        return self

    def pop(self, key: int | slice) -> Any:
        """Remove and return the module at a position.

        >>> rushlight.nn.Sequential(rushlight.nn.ReLU()).pop(0)
        ReLU()
        """
        removed = self[key]
        del self[key]
        return removed


class ModuleList(_Numbered):
    """A list whose modules are registered.

    >>> rushlight.nn.ModuleList(rushlight.nn.ReLU() for _ in range(3))
    ModuleList(
      (0-2): 3 x ReLU()
    )
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(modules or ())

    def _child_lines(self) -> list[str]:
        lines, start = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            label = f"({start}):" if count == 1 else f"({start}-{start + count - 1}): {count} x"
            lines.append(f"{label} {text}")
            start += count
        return lines


class Sequential(_Numbered):
    """Modules that run one after another, given as arguments or as one dict of names.

    >>> rushlight.nn.Sequential(rushlight.nn.ReLU(), rushlight.nn.Sigmoid())(-rushlight.ones(1))
    tensor([0.5000])
    """

    @overload
    def __init__(self, *modules: Module) -> None: ...
    @overload
    def __init__(self, named: Mapping[str, Module], /) -> None: ...
    def __init__(self, *modules: Any) -> None:
        super().__init__()
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def _slice(self, index: slice) -> Sequential:
        return Sequential(dict(list(self._modules.items())[index]))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleDict(Module):
    """A dict whose modules are registered.

    >>> rushlight.nn.ModuleDict({"act": rushlight.nn.ReLU()})["act"]
    ReLU()
    """

    def __init__(self, modules: Pairs | None = None) -> None:
        super().__init__()
        self.update(modules or ())

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def update(self, modules: Pairs) -> None:
        """Add the modules of a dict, or of (name, module) pairs.

        >>> modules = rushlight.nn.ModuleDict()
        >>> modules.update([("act", rushlight.nn.ReLU())])
        >>> "act" in modules
        True
        """
        for key, module in dict(modules).items():
            self[key] = module

    def pop(self, key: str) -> Any:
        """Remove and return the module with a name.

        >>> rushlight.nn.ModuleDict({"act": rushlight.nn.ReLU()}).pop("act")
        ReLU()
        """
        return self._modules.pop(key)

    def clear(self) -> None:
        """Remove all the modules.

        >>> modules = rushlight.nn.ModuleDict({"act": rushlight.nn.ReLU()})
        >>> modules.clear()
        >>> len(modules)
        0
        """
        self._modules.clear()

    def keys(self) -> KeysView[str]:
        """Return the names.

        >>> list(rushlight.nn.ModuleDict({"act": rushlight.nn.ReLU()}).keys())
        ['act']
        """
        return self._modules.keys()

    def values(self) -> ValuesView[Module]:
        """Return the modules.

        >>> list(rushlight.nn.ModuleDict({"act": rushlight.nn.ReLU()}).values())
        [ReLU()]
        """
        return self._modules.values()

    def items(self) -> ItemsView[str, Module]:
        """Return the (name, module) pairs.

        >>> list(rushlight.nn.ModuleDict({"act": rushlight.nn.ReLU()}).items())
        [('act', ReLU())]
        """
        return self._modules.items()


class DataParallel(Module):
    """Holds a module as `module`, as many saved states expect. It runs on that one's own device.

    >>> list(rushlight.nn.DataParallel(rushlight.nn.RMSNorm(2)).state_dict())
    ['module.weight']
    """

    def __init__(
        self, module: Module, device_ids: object = None, output_device: object = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)
