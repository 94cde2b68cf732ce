"""Modules that hold parameters as a list or a dict does."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any, Self

from .._tensor import Tensor
from .module import Module
from .parameter import Parameter


def _as_parameter(member: object) -> object:
    is_plain = isinstance(member, Tensor) and not isinstance(member, Parameter)
    return Parameter(member) if is_plain else member  # type: ignore[arg-type]


class _Parameters(Module):
    def _child_lines_(self) -> list[str]:
        lines = []
        for name, each in self.named_parameters(recurse=False, remove_duplicate=False):
            size = "x".join(map(str, each.shape))
            lines.append(f"({name}): Parameter containing: [{each.dtype} of size {size}]")
        return lines


class ParameterList(_Parameters):
    """A list whose tensors are registered as parameters.

    >>> list(rushlight.nn.ParameterList([rushlight.ones(2), rushlight.ones(3)]).state_dict())
    ['0', '1']
    """

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.__iadd__(values)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        if "_size" not in vars(self):  # It was pickled by 0.1.
            self._size = len(vars(self).pop("_names"))

    def _name_at_(self, index: int) -> str:
        if not -self._size <= operator.index(index) < self._size:
            raise IndexError(f"index {index} is out of range for {self._size} parameters")
        return str(operator.index(index) % self._size)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return getattr(self, self._name_at_(index))
        chosen = type(self)()
        for each in range(len(self))[index]:
            chosen.append(self[each])
        return chosen

    def __setitem__(self, index: int, value: object) -> None:
        setattr(self, self._name_at_(index), _as_parameter(value))

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: object) -> Self:
        """Add a parameter at the end.

        >>> len(rushlight.nn.ParameterList().append(rushlight.ones(2)))
        1
        """
        self._size += 1
        self[self._size - 1] = value
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add parameters at the end.

        >>> len(rushlight.nn.ParameterList().extend([rushlight.ones(2), rushlight.ones(3)]))
        2
        """
        for value in list(values):
            self.append(value)
        return self


class ParameterDict(_Parameters, MutableMapping[str, Any]):
    """A dict whose tensors are registered as parameters.

    >>> list(rushlight.nn.ParameterDict({"gain": rushlight.ones(2)}).state_dict())
    ['gain']
    """

    # A mapping would compare its contents, but modules are told apart by identity.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(
        self, parameters: Mapping[str, Any] | Sequence[tuple[str, Any]] | None = None
    ) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        if "_keys" not in vars(self):  # It was pickled by 0.1.
            self._keys = vars(self).pop("_names")

    def update(  # type: ignore[override]
        self, parameters: Mapping[str, Any] | Iterable[tuple[str, Any]]
    ) -> None:
        """Add parameters. Those of a plain dict go in the order of their names, as in PyTorch.

        >>> parameters = rushlight.nn.ParameterDict()
        >>> parameters.update({"b": rushlight.ones(1), "a": rushlight.ones(1)})
        >>> list(parameters)
        ['a', 'b']
        """
        super().update(sorted(parameters.items()) if type(parameters) is dict else parameters)

    def __len__(self) -> int:
        return len(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: object) -> None:
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return ParameterDict([*self.items(), *other.items()])

    def __ior__(self, other: ParameterDict) -> ParameterDict:
        self.update(other)
        return self

    def copy(self) -> ParameterDict:
        """Return another dict of the same parameters.

        >>> list(rushlight.nn.ParameterDict({"gain": rushlight.ones(2)}).copy())
        ['gain']
        """
        return ParameterDict(list(self.items()))

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """Return a new dict that has one value under all of some names.

        >>> list(rushlight.nn.ParameterDict().fromkeys("ab"))
        ['a', 'b']
        """
        return ParameterDict([(key, default) for key in keys])
