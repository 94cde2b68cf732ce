"""How a module keeps its parameters, buffers and submodules."""

from __future__ import annotations

from typing import Any

from .._tensor import Tensor
from .global_hooks import registration_hooks
from .parameter import Buffer, Parameter
from .uninitialized import UninitializedBuffer

_TABLES = ("_parameters", "_buffers", "_modules")


class Registry:
    """The part of `Module` that sorts what is assigned to it into three tables."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    def _make_tables_(self) -> None:
        vars(self).update({table: {} for table in _TABLES}, _non_persistent_buffers_set=set())

    def _table_with_(self, name: str) -> str | None:
        own = vars(self)
        for table in _TABLES:
            if name in own.get(table, ()):
                return table
        return None

    def _parametrization_(self, name: str) -> Any:
        """Return the `ParametrizationList` that stands for a tensor, or None."""
        holders = vars(self).get("_modules", {}).get("parametrizations")
        return None if holders is None else holders._modules.get(name)

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__  # Each use of a parameter comes here, so this calls no helper.
        for table in _TABLES:
            if table in own and name in (members := own[table]):
                return members[name]
        if (holder := self._parametrization_(name)) is not None:
            return holder._current_()
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _assign_(self, name: str, value: Any) -> None:
        table = present = self._table_with_(name)
        is_persistent = name not in vars(self).get("_non_persistent_buffers_set", ())
        if isinstance(value, Parameter):
            table = "_parameters"
        elif isinstance(value, Registry):
            table = "_modules"
        elif isinstance(value, Buffer):
            table, is_persistent = "_buffers", value.persistent
            value = Tensor._make_subclass(Tensor, value, value.requires_grad)
        elif isinstance(value, UninitializedBuffer):
            table, is_persistent = "_buffers", value.persistent
        if table != present and (present or name in vars(self)):
            self._delete_(name)
        # Libraries replace the `register_` methods, at times with fewer arguments.
        if table == "_parameters":
            self.register_parameter(name, value)
        elif table == "_buffers" and is_persistent:
            self.register_buffer(name, value)
        elif table == "_buffers":
            self.register_buffer(name, value, persistent=False)
        elif table == "_modules":
            self._register_(table, name, value, is_assigned=True)
        elif (holder := self._parametrization_(name)) is not None:
            holder.right_inverse(value)
        else:
            super().__setattr__(name, value)

    def _delete_(self, name: str) -> None:
        if (table := self._table_with_(name)) is None:
            super().__delattr__(name)
        else:
            del vars(self)[table][name]
            self._non_persistent_buffers_set.discard(name)

    def __dir__(self) -> list[str]:
        members = [name for table in _TABLES for name in vars(self)[table]]
        return [*super().__dir__(), *filter(str.isidentifier, members)]

    def _register_(self, table: str, name: str, member: object, is_assigned: bool = False) -> None:
        """An assignment asks nothing of `__getattr__`, which a wrapper may not be ready for."""
        kind = (Parameter, Tensor, Registry)[_TABLES.index(table)]
        if table not in vars(self):
            raise AttributeError(f"call super().__init__() before assigning {name!r}")
        if not isinstance(name, str):
            raise TypeError(f"a name must be a string, not {type(name).__name__}")
        if not is_assigned and (not name or "." in name):
            raise KeyError(f"the name is {name!r}, but it must not be empty or have a dot")
        if not is_assigned and name not in vars(self)[table] and hasattr(self, name):
            raise KeyError(f"the attribute {name!r} already exists")
        if not (member is None or isinstance(member, kind)):
            wanted = "Module" if kind is Registry else kind.__name__
            raise TypeError(f"{name!r} must be a {wanted} or None, not {type(member).__name__}")
        if member is not None or kind is not Parameter:
            for hook in list(registration_hooks[table].values()):
                if (replacement := hook(self, name, member)) is not None:
                    member = replacement
        vars(self)[table][name] = member

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, as assigning one does, or reserve its name with None.

        >>> module = rushlight.nn.Module()
        >>> module.register_parameter("bias", None)
        >>> print(module.bias)
        None
        """
        self._register_("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not a parameter. Only a persistent one is in `state_dict`.

        >>> module = rushlight.nn.Module()
        >>> module.register_buffer("steps", rushlight.arange(3))
        >>> module.steps
        tensor([0, 1, 2])
        """
        self._register_("_buffers", name, tensor)
        transient = self._non_persistent_buffers_set
        (transient.discard if persistent else transient.add)(name)
