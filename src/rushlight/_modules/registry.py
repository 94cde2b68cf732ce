"""How a module keeps its parameters, buffers and submodules, and walks through them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from .._tensor import Tensor
from .parameter import Buffer, Parameter

if TYPE_CHECKING:
    from .module import Module

_TABLES = ("_parameters", "_buffers", "_modules")


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Registry:
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    def __init__(self) -> None:
        vars(self).update({table: {} for table in _TABLES}, _non_persistent_buffers_set=set())

    def _table_with(self, name: str) -> str | None:
        own = vars(self)
        for table in _TABLES:
            if name in own.get(table, ()):
                return table
        return None

    def _parametrization(self, name: str) -> Any:
        """Return what `parametrizations.weight_norm` put in place of a parameter, or None."""
        holders = vars(self).get("_modules", {}).get("parametrizations")
        return None if holders is None else holders._modules.get(name)

    def __getattr__(self, name: str) -> Any:
        if (table := self._table_with(name)) is not None:
            return vars(self)[table][name]
        if (holder := self._parametrization(name)) is not None:
            return holder()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        table = self._table_with(name)
        if isinstance(value, Buffer):
            if table != "_buffers" and (table or name in vars(self)):
                delattr(self, name)
            self.register_buffer(name, value.as_subclass(Tensor), value.persistent)
            return
        if isinstance(value, Parameter | Registry):
            wanted = "_parameters" if isinstance(value, Parameter) else "_modules"
            if table != wanted and (table or name in vars(self)):
                delattr(self, name)
            table = wanted
        if table is not None:
            self._register(table, name, value)
        elif (holder := self._parametrization(name)) is not None:
            holder.right_inverse(value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if (table := self._table_with(name)) is None:
            super().__delattr__(name)
        else:
            del vars(self)[table][name]
            self._non_persistent_buffers_set.discard(name)

    def __dir__(self) -> list[str]:
        members = [name for table in _TABLES for name in vars(self)[table]]
        return [*super().__dir__(), *filter(str.isidentifier, members)]

    def _register(self, table: str, name: str, member: object) -> None:
        kind = (Parameter, Tensor, Registry)[_TABLES.index(table)]
        if table not in vars(self):
            raise AttributeError(f"call super().__init__() before assigning {name!r}")
        if not isinstance(name, str):
            raise TypeError(f"a name must be a string, not {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"the name is {name!r}, but it must not be empty or have a dot")
        if name not in vars(self)[table] and hasattr(self, name):
            raise KeyError(f"the attribute {name!r} already exists")
        if not (member is None or isinstance(member, kind)):
            wanted = "Module" if kind is Registry else kind.__name__
            raise TypeError(f"{name!r} must be a {wanted} or None, not {type(member).__name__}")
        vars(self)[table][name] = member

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, as assigning one does, or reserve its name with None.

        >>> module = rushlight.nn.Module()
        >>> module.register_parameter("bias", None)
        >>> print(module.bias)
        None
        """
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not a parameter. Only a persistent one is in `state_dict`.

        >>> module = rushlight.nn.Module()
        >>> module.register_buffer("steps", rushlight.arange(3))
        >>> module.steps
        tensor([0, 1, 2])
        """
        self._register("_buffers", name, tensor)
        transient = self._non_persistent_buffers_set
        (transient.discard if persistent else transient.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a submodule, as assigning one does.

        >>> module = rushlight.nn.Module()
        >>> module.add_module("activation", rushlight.nn.ReLU())
        >>> module.activation
        ReLU()
        """
        self._register("_modules", name, module)

    register_module = add_module

    def get_submodule(self, target: str) -> Module:
        """Return the module at a dotted path.

        >>> rushlight.nn.Sequential(rushlight.nn.ReLU()).get_submodule("0")
        ReLU()
        """
        found: Any = self
        for name in target.split(".") if target else ():
            found = getattr(found, name)
            if not isinstance(found, Registry):
                raise AttributeError(f"{name!r} in {target!r} is not a module")
        return cast("Module", found)

    def _member_at(self, table: str, target: str) -> Any:
        path, _, name = target.rpartition(".")
        members = vars(self.get_submodule(path))[table]
        if name not in members:
            raise AttributeError(f"{target!r} is not one of the module's {table[1:]}")
        return members[name]

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter at a dotted path.

        >>> rushlight.nn.Sequential(rushlight.nn.Linear(2, 3)).get_parameter("0.bias").shape
        torch.Size([3])
        """
        return cast(Parameter, self._member_at("_parameters", target))

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path.

        >>> rushlight.nn.BatchNorm1d(2).get_buffer("running_var")
        tensor([1., 1.])
        """
        return cast(Tensor, self._member_at("_buffers", target))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield each direct submodule once, with its name.

        >>> list(rushlight.nn.Sequential(rushlight.nn.ReLU()).named_children())
        [('0', ReLU())]
        """
        seen = {id(None)}
        for name, child in self._modules.items():
            if id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Module]:
        """Yield each direct submodule once.

        >>> list(rushlight.nn.Sequential(rushlight.nn.ReLU()).children())
        [ReLU()]
        """
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield this module and all those below it, with their dotted paths.

        >>> [name for name, _ in rushlight.nn.Sequential(rushlight.nn.ReLU()).named_modules()]
        ['', '0']
        """
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, cast("Module", self)
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """Yield this module and all those below it.

        >>> len(list(rushlight.nn.Sequential(rushlight.nn.ReLU()).modules()))
        2
        """
        return (module for _, module in self.named_modules())

    def _named_tensors(
        self, table: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        modules = self.named_modules(None, prefix, remove_duplicate)
        for path, module in modules if recurse else [next(modules)]:
            for name, tensor in vars(module)[table].items():
                if tensor is not None and not (remove_duplicate and id(tensor) in seen):
                    seen.add(id(tensor))
                    yield _joined(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters, with their dotted paths.

        >>> [name for name, _ in rushlight.nn.Linear(2, 3).named_parameters()]
        ['weight', 'bias']
        """
        return self._named_tensors("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once.

        >>> sum(each.numel() for each in rushlight.nn.Linear(2, 3).parameters())
        9
        """
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers, with their dotted paths.

        >>> next(rushlight.nn.BatchNorm2d(2).named_buffers())
        ('running_mean', tensor([0., 0.]))
        """
        return self._named_tensors("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once.

        >>> list(rushlight.nn.BatchNorm2d(2).buffers())
        [tensor([0., 0.]), tensor([1., 1.]), tensor(0)]
        """
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))
