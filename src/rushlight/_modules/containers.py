"""Modules that hold other modules."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, overload

from .module import Module

Pairs = Mapping[str, Module] | Iterable[tuple[str, Module]]


class _Numbered(Module):
    """A list of modules, which are named by their positions."""

    __getitem__: Callable[..., Any]

    def _name_at_(self, index: int) -> str:
        names = list(self._modules)
        if not -len(names) <= operator.index(index) < len(names):
            raise IndexError(f"index {index} is out of range for {len(names)} modules")
        return names[index]

    def _renumber_(self, modules: list[Module]) -> None:
        self._modules = ModuleList(modules)._modules

    def _add_from_(self, start: int, modules: Iterable[Module]) -> Self:
        for number, module in enumerate(list(modules), start):
            self.add_module(str(number), module)
        return self

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, self._name_at_(index), module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self._modules.values())
        del modules[index]
        self._renumber_(modules)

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
        return self._add_from_(len(self), modules)

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before a position.

        >>> rushlight.nn.Sequential(rushlight.nn.ReLU()).insert(0, rushlight.nn.Tanh())[0]
        Tanh()
        """
        modules = list(self._modules.values())
        modules.insert(index, module)
        self._renumber_(modules)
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
        if modules is not None:
            self.__iadd__(modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self._modules.values())[index])
        return self._modules[self._name_at_(index)]

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def __add__(self, modules: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *modules])

    def _child_lines_(self) -> list[str]:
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
            self._add_from_(0, modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(OrderedDict(list(self._modules.items())[index]))
        return self._modules[self._name_at_(index)]

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self._add_from_(len(self), modules)

    def __mul__(self, other: int) -> Sequential:
        if other < 1:
            raise ValueError(f"a Sequential can be repeated once or more, but not {other} times")
        return Sequential(*[*self] * other)

    __rmul__ = __mul__

    def __add__(self, modules: Iterable[Module]) -> Sequential:
        return Sequential(*self, *modules)

    def extend(self, sequential: Iterable[Module]) -> Self:
        for module in list(sequential):
            self.append(module)
        return self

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
        if modules is not None:
            self.update(modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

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
        removed = self[key]
        del self[key]
        return removed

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


class Container(Module):
    """Holds modules under the names of their keywords. It is deprecated, since any `Module` does.

    >>> rushlight.nn.Container(act=rushlight.nn.ReLU()).act
    ReLU()
    """

    def __init__(self, **kwargs: Module) -> None:
        super().__init__()
        for name, module in kwargs.items():
            self.add_module(name, module)


class DataParallel(Module):
    """Holds a module as `module`, as many saved states expect. It runs on that one's own device.

    >>> list(rushlight.nn.DataParallel(rushlight.nn.RMSNorm(2)).state_dict())
    ['module.weight']
    """

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: object = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.device_ids, self.dim = module, list(device_ids or ()), dim

    def __setstate__(self, state: Any) -> None:
        vars(self).update(device_ids=[], dim=0)  # Pickles from 0.1 lack these.
        super().__setstate__(state)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)
