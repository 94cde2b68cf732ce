"""Saving a module's state by name, and loading it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._autograd.modes import no_grad
from .._prims import warn
from .._tensor import Tensor
from .parameter import Parameter, is_inexact
from .registry import Registry
from .state_hooks import StateHooked
from .uninitialized import is_lazy

_EXTRA_STATE_KEY_SUFFIX = "_extra_state"
_ASSIGNS = "assign_to_params_buffers"  # How a module's metadata tells it of `assign`.


class _IncompatibleKeys(NamedTuple):
    """The names that `load_state_dict` did not find, and those that it had no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return (
            f"IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def _mismatch(key: str, own: Tensor, given: object, assign: bool) -> str | None:
    if not isinstance(given, Tensor):
        return f"{key!r} is a {type(given).__name__}, but it must be a tensor"
    if given.shape != own.shape and (own.ndim or given.shape != (1,)):
        return (
            f"size mismatch for {key}: copying a param with shape {given.shape} from checkpoint, "
            f"the shape in current model is {own.shape}."
        )
    if assign and own.requires_grad and not is_inexact(given):
        return f"{key!r} has type {given.dtype}, so its parameter needs requires_grad=False"
    return None


def _is_replaced(holder: object, name: str) -> bool:
    """Say whether a program has put a method of its own in place of one of `Stateful`'s."""
    return getattr(getattr(holder, name), "__code__", None) is not getattr(Stateful, name).__code__


def _loads_plainly(module: Stateful) -> bool:
    """Say whether loading a module, and all those below it, runs none of the program's code."""
    if module._load_state_dict_pre_hooks or module._load_state_dict_post_hooks:
        return False
    if _is_replaced(module, "_load_from_state_dict") or _is_replaced(module, "set_extra_state"):
        return False
    return all(_loads_plainly(child) for child in module._modules.values() if child is not None)


def _own_tensors(module: Registry) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in [*module._parameters.items(), *module._buffers.items()]:
        if tensor is not None and name not in module._non_persistent_buffers_set:
            yield name, tensor


@no_grad()
def _take(module: Registry, tensors: dict[str, Tensor], assign: bool) -> None:
    owned = dict(_own_tensors(module))
    for name, given in tensors.items():
        own = owned[name]
        given = given if given.ndim == own.ndim else given[0]
        if not assign:
            if own.is_meta and not given.is_meta:
                warn(
                    f"load_state_dict: {name!r} is on meta, so it takes nothing without assign=True"
                )
            own.copy_(given)
        elif isinstance(own, Parameter):
            parameter = given if isinstance(given, Parameter) else Parameter(given, False)
            parameter.requires_grad = own.requires_grad
            setattr(module, name, parameter)
        else:
            setattr(module, name, given)


class Stateful(Registry, StateHooked):
    """The part of `Module` that has a `state_dict`."""

    _version = 1  # A class raises it when its state changes, and is told it when it loads one.

    def get_extra_state(self) -> Any:
        """A subclass defines this to add any picklable object to its `state_dict`.

        >>> class Counter(rushlight.nn.Module):
        ...     def get_extra_state(self):
        ...         return {"calls": 3}
        >>> dict(Counter().state_dict())
        {'_extra_state': {'calls': 3}}
        """
        raise RuntimeError(f"the module {type(self).__name__} does not define `get_extra_state`")

    def set_extra_state(self, state: Any) -> None:
        """A subclass defines this to load what its `get_extra_state` gave.

        >>> class Counter(rushlight.nn.Module):
        ...     def set_extra_state(self, state):
        ...         print(state)
        >>> _ = Counter().load_state_dict({"_extra_state": {"calls": 3}})
        {'calls': 3}
        """
        raise RuntimeError(f"the module {type(self).__name__} does not define `set_extra_state`")

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return the parameters, the persistent buffers and any extra state, by their dotted paths.

        The tensors are views or, with `keep_vars`, the module's very objects.

        >>> list(rushlight.nn.Sequential(rushlight.nn.Linear(2, 3)).state_dict())
        ['0.weight', '0.bias']
        """
        if (state := destination) is None:
            state = OrderedDict()
            vars(state)["_metadata"] = OrderedDict()
        notes = getattr(state, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for hook in list(self._state_dict_pre_hooks.values()):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook, may_replace in list(self._state_dict_hooks.values()):
            if (replacement := hook(self, state, prefix, notes)) is not None:
                if not may_replace:
                    raise RuntimeError("state_dict: a post-hook must edit in place and return None")
                state = replacement
        return state

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        """Add this module's own state. Programs override it, so its arguments are PyTorch's."""
        for name, tensor in _own_tensors(self):
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if _is_replaced(type(self), "get_extra_state"):
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy tensors in by name or, with `assign`, adopt them.

        If `strict`, the names must be exactly those of `state_dict()`. A failure changes nothing,
        unless hooks or a module's own methods take part: those see all that was loaded before them.

        >>> layer = rushlight.nn.Linear(2, 1, bias=False)
        >>> layer.load_state_dict({"weight": rushlight.ones(1, 2)})
        <All keys matched successfully>
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        whole = OrderedDict(state_dict)  # Modules may edit it.
        if (metadata := getattr(state_dict, "_metadata", None)) is not None:
            vars(whole)["_metadata"] = metadata
        keys, may_postpone = _IncompatibleKeys([], []), _loads_plainly(self)
        problems: list[str] = []
        postponed: list[tuple[Stateful, dict[str, Tensor]]] = []

        def visit(module: Stateful, state: dict[str, Any], prefix: str) -> None:
            notes = {**(metadata or {}).get(prefix[:-1], {}), _ASSIGNS: True}
            if not assign:
                del notes[_ASSIGNS]
            if may_postpone:
                postponed.append((module, module._match_(state, prefix, notes, *keys, problems)))
            else:
                module._load_from_state_dict(state, prefix, notes, True, *keys, problems)
            for name, child in module._modules.items():
                if child is not None:
                    path = f"{prefix}{name}."
                    visit(child, {key: state[key] for key in state if key.startswith(path)}, path)
            for hook in list(module._load_state_dict_post_hooks.values()):
                if hook(module, keys) is not None:
                    raise AssertionError(
                        "load_state_dict: a post-hook must edit in place and return None"
                    )

        visit(self, whole, "")
        for label, names in zip(("Missing", "Unexpected"), keys, strict=True):
            if strict and names:
                quoted = ", ".join(f'"{name}"' for name in names)
                problems.append(f"{label} key(s) in state_dict: {quoted}. ")
        if problems:
            # Programs parse PyTorch's words for this.
            lines = [f"Error(s) in loading state_dict for {type(self).__name__}:", *problems]
            raise RuntimeError("\n\t".join(lines))
        for module, tensors in postponed:
            _take(module, tensors, assign)
        return keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own state. Programs override it, so its arguments are PyTorch's."""
        keys = missing_keys, unexpected_keys
        for hook, with_module in list(self._load_state_dict_pre_hooks.values()):
            given = state_dict, prefix, local_metadata, strict, *keys, error_msgs
            hook(*[self] * with_module, *given)
        missing, unexpected = keys if strict else ([], [])
        tensors = self._match_(state_dict, prefix, local_metadata, missing, unexpected, error_msgs)
        _take(self, tensors, local_metadata.get(_ASSIGNS, False))
        if _is_replaced(type(self), "set_extra_state"):
            if (key := prefix + _EXTRA_STATE_KEY_SUFFIX) in state_dict:
                self.set_extra_state(state_dict[key])
            else:
                missing.append(key)

    def _match_(
        self,
        state: dict[str, Any],
        prefix: str,
        notes: dict[str, Any],
        missing: list[str],
        unexpected: list[str],
        problems: list[str],
    ) -> dict[str, Tensor]:
        """Return the tensors of a state that fit this module's own, and list what does not fit."""
        owned, fitting = dict(_own_tensors(self)), {}
        for name, own in owned.items():
            if (key := prefix + name) not in state:
                missing.append(key)
            elif is_lazy(own) and is_lazy(state[key]):
                continue
            elif problem := _mismatch(key, own, state[key], notes.get(_ASSIGNS, False)):
                problems.append(problem)
            else:
                fitting[name] = state[key]
        known = set(owned)
        if _is_replaced(type(self), "set_extra_state"):
            known.add(_EXTRA_STATE_KEY_SUFFIX)
        for key in state:
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else known):
                unexpected.append(key)
        return fitting


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Take a prefix off the keys that have it, in place, and off those of the metadata.

    >>> state = rushlight.nn.DataParallel(rushlight.nn.RMSNorm(2)).state_dict()
    >>> rushlight.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    >>> list(state)
    ['weight']
    """
    # All come out before any goes back, since one's new name may be another's old one.
    keys = [key for key in state_dict if key.startswith(prefix)]
    state_dict.update({key.removeprefix(prefix): state_dict.pop(key) for key in keys})
    metadata = getattr(state_dict, "_metadata", {})
    paths = [path for path in metadata if path and f"{path}.".startswith(prefix)]
    metadata.update({path[len(prefix) :]: metadata.pop(path) for path in paths})
