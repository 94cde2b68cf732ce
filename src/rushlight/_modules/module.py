"""The base class of layers and models.

Programs subclass every layer, and may use any name that PyTorch leaves free. So a layer calls just
those of its methods that PyTorch's does, and a private member that PyTorch lacks is `_named_so_`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, cast

from .._ops.naming import adopt_methods
from .._tensor import Tensor
from .converting import Convertible
from .gradients import clear_grads
from .hooks import Hooked
from .parameter import Parameter, restore_attributes
from .registry import Registry
from .state import Stateful
from .state_hooks import StateHooked


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module(Stateful, Convertible, Hooked):
    """A function with state. Parameters and modules assigned to its attributes are registered.

    >>> class Scale(rushlight.nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = rushlight.nn.Parameter(rushlight.tensor(3.0))
    ...
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> Scale()(rushlight.ones(2))
    tensor([3., 3.], grad_fn=<MulBackward0>)
    """

    training: bool
    call_super_init = False  # Whether `__init__` goes on to the bases after this one.
    _shown_: tuple[str, ...] = ()  # The attributes that `extra_repr` lists by default.

    __module__ = "rushlight.nn"

    # The bases lack these two, so `super(Module, self)` passes over them, as libraries expect.
    def __setattr__(self, name: str, value: Any) -> None:
        self._assign_(name, value)

    def __delattr__(self, name: str) -> None:
        self._delete_(name)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.rpartition(".")[0] == __package__ and not cls.__name__.startswith("_"):
            cls.__module__ = "rushlight.nn"  # Pickles name the layers there.
            adopt_methods(cls, *[base for base in cls.__mro__ if base.__name__.startswith("_")])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}: Module.__init__ takes no arguments")
        self._make_tables_()
        self._make_hook_tables_()
        object.__setattr__(self, "training", True)
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __setstate__(self, state: Any) -> None:
        restore_attributes(self, state)
        self._complete_hooks_()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the result. A subclass defines this, and calling the module runs it.

        >>> rushlight.nn.ReLU().forward(rushlight.tensor([-1.0, 2.0]))
        tensor([0., 2.])
        """
        raise NotImplementedError(f"the module {type(self).__name__} does not define `forward`")

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a submodule, as assigning one does.

        >>> module = rushlight.nn.Module()
        >>> module.add_module("activation", rushlight.nn.ReLU())
        >>> module.activation
        ReLU()
        """
        self._register_("_modules", name, module)

    def register_module(self, name: str, module: Module | None) -> None:
        """Do `add_module`.

        >>> rushlight.nn.Module().register_module("activation", rushlight.nn.ReLU())
        """
        self.add_module(name, module)

    def get_submodule(self, target: str) -> Module:
        """Return the module at a dotted path.

        >>> rushlight.nn.Sequential(rushlight.nn.ReLU()).get_submodule("0")
        ReLU()
        """
        found = self
        for name in target.split(".") if target else ():
            found = getattr(found, name)
            if not isinstance(found, Module):
                raise AttributeError(f"{name!r} in {target!r} is not a module")
        return found

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. If `strict`, there must be one there already.

        >>> model = rushlight.nn.Sequential(rushlight.nn.ReLU())
        >>> model.set_submodule("0", rushlight.nn.Tanh())
        >>> model[0]
        Tanh()
        """
        if not target:
            raise ValueError("set_submodule: the path must not be empty")
        if not isinstance(module, Module):
            raise ValueError(f"set_submodule: expected a module, not {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path) if path else self
        if (strict or hasattr(parent, name)) and not isinstance(getattr(parent, name), Module):
            raise AttributeError(f"{name!r} in {target!r} is not a module")
        setattr(parent, name, module)

    def _member_at_(self, table: str, target: str) -> Any:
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
        return cast(Parameter, self._member_at_("_parameters", target))

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path.

        >>> rushlight.nn.BatchNorm1d(2).get_buffer("running_var")
        tensor([1., 1.])
        """
        return cast(Tensor, self._member_at_("_buffers", target))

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
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """Yield this module and all those below it.

        >>> len(list(rushlight.nn.Sequential(rushlight.nn.ReLU()).modules()))
        2
        """
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        modules: Iterable[tuple[str, Module]] = [(prefix, self)]
        if recurse:
            modules = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, module in modules:
            for name, member in get_members_fn(module):
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield _joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters, with their dotted paths.

        >>> [name for name, _ in rushlight.nn.Linear(2, 3).named_parameters()]
        ['weight', 'bias']
        """
        return self._named_members(
            lambda module: module._parameters.items(),
            prefix=prefix,
            recurse=recurse,
            remove_duplicate=remove_duplicate,
        )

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
        return self._named_members(
            lambda module: module._buffers.items(),
            prefix=prefix,
            recurse=recurse,
            remove_duplicate=remove_duplicate,
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once.

        >>> list(rushlight.nn.BatchNorm2d(2).buffers())
        [tensor([0., 0.]), tensor([1., 1.]), tensor(0)]
        """
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call a function on every submodule, and then on this module.

        >>> model = rushlight.nn.Sequential(rushlight.nn.ReLU())
        >>> _ = model.apply(lambda module: print(type(module).__name__))
        ReLU
        Sequential
        """
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in every submodule. Dropout and batch norm follow it.

        >>> rushlight.nn.Dropout().train(False).training
        False
        """
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode is {mode!r}, but it must be True or False")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Do `train(False)`.

        >>> rushlight.nn.Dropout().eval()(rushlight.ones(2))
        tensor([1., 1.])
        """
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or else fill it with zeros.

        >>> layer = rushlight.nn.Linear(2, 3)
        >>> layer(rushlight.ones(2)).sum().backward()
        >>> layer.zero_grad()
        >>> print(layer.weight.grad)
        None
        """
        clear_grads(self.parameters(), set_to_none)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing, since every chain of ops fuses anyway.

        >>> rushlight.nn.ReLU().compile()
        """

    def extra_repr(self) -> str:
        """Return the settings to print between the module's brackets.

        >>> rushlight.nn.Dropout(0.1).extra_repr()
        'p=0.1, inplace=False'
        """
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown_)

    def _get_name(self) -> str:
        return "Parametrized" * ("parametrizations" in self._modules) + type(self).__name__

    def _child_lines_(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_lines_()
        if not children and len(settings) <= 1:
            return f"{self._get_name()}({''.join(settings)})"
        body = "\n".join(["", *settings, *children]).replace("\n", "\n  ")
        return f"{self._get_name()}({body}\n)"


adopt_methods(Module, Stateful, Convertible, Registry, StateHooked, Hooked)
