"""Modules that hold parameters as a list or a dict does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any, Self

from .._tensor import Tensor
from .module import Module
from .parameter import Parameter


def _as_parameter(member: object) -> object:
    is_plain = isinstance(member, Tensor) and not isinstance(member, Parameter)
    return Parameter(member) if is_plain else member  # type: ignore[arg-type]


class _Parameters(Module):
    def __init__(self) -> None:
        super().__init__()
        self._names: dict[str, None] = {}

    def _put(self, name: str, member: object) -> None:
        setattr(self, name, _as_parameter(member))
        self._names[name] = None

    def __len__(self) -> int:
        return len(self._names)

    def _child_lines(self) -> list[str]:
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
        self.extend(() if values is None else values)

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._names)

    def __getitem__(self, index: int | slice) -> Any:
        chosen = list(self)[index]
        return ParameterList(chosen) if isinstance(index, slice) else chosen

    def __setitem__(self, index: int, value: object) -> None:
        self._put(list(self._names)[index], value)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: object) -> Self:
        """Add a parameter at the end.

        >>> len(rushlight.nn.ParameterList().append(rushlight.ones(2)))
        1
        """
        self._put(str(len(self)), value)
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
        self.update(parameters or ())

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

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, key: str) -> Any:
        if key not in self._names:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: object) -> None:
        self._put(key, value)

    def __delitem__(self, key: str) -> None:
        del self._names[key]
        delattr(self, key)
