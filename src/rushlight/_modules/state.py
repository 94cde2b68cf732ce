"""Saving a module's tensors by name, and loading them."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .._tensor import Tensor
from .hooks import RemovableHandle, add_hook
from .parameter import Parameter, is_inexact
from .registry import Registry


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
        return f"{key!r} has shape {list(given.shape)}, but the module's has {list(own.shape)}"
    if assign and own.requires_grad and not is_inexact(given):
        return f"{key!r} has type {given.dtype}, so its parameter needs requires_grad=False"
    return None


class Stateful(Registry):
    """The part of `Module` that has a `state_dict`."""

    _version = 1  # A class raises it when its state changes, and is told it when it loads one.
    _load_state_dict_pre_hooks: dict[int, tuple[Callable[..., Any], bool]]

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(_load_state_dict_pre_hooks={})

    def _own_state(self) -> Iterator[tuple[str, Tensor]]:
        for name, tensor in (self._parameters | self._buffers).items():
            if tensor is not None and name not in self._non_persistent_buffers_set:
                yield name, tensor

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Tensor]:
        """Return views of the parameters and the persistent buffers, by their dotted paths.

        >>> list(rushlight.nn.Sequential(rushlight.nn.Linear(2, 3)).state_dict())
        ['0.weight', '0.bias']
        """
        if (state := destination) is None:
            state = OrderedDict()
            vars(state)["_metadata"] = OrderedDict()
        getattr(state, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for name, tensor in self._own_state():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy tensors in by name or, with `assign`, adopt them. A failure changes nothing.

        If `strict`, the names must be exactly those of `state_dict()`.

        >>> layer = rushlight.nn.Linear(2, 1, bias=False)
        >>> layer.load_state_dict({"weight": rushlight.ones(1, 2)})
        <All keys matched successfully>
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        keys = _IncompatibleKeys([], [])
        problems: list[str] = []
        writes: list[tuple[Stateful, str, Tensor]] = []

        def visit(module: Stateful, state: dict[str, Any], prefix: str) -> None:
            notes = getattr(state_dict, "_metadata", {}).get(prefix[:-1], {})
            notes = notes | {"assign_to_params_buffers": assign}
            # A class that loads in its own way may go on to use what was loaded.
            if inspect.unwrap(type(module)._load_from_state_dict) is Stateful._load_from_state_dict:
                notes["postponed"] = writes
            module._load_from_state_dict(state, prefix, notes, True, *keys, problems)
            for name, child in module._modules.items():
                if child is not None:
                    path = f"{prefix}{name}."
                    visit(child, {key: state[key] for key in state if key.startswith(path)}, path)

        visit(self, dict(state_dict), "")
        for label, names in zip(("Missing", "Unexpected"), keys, strict=True):
            if strict and names:
                problems.append(f"{label} keys: {', '.join(map(repr, names))}")
        if problems:
            lines = [f"load_state_dict: the state does not fit {type(self).__name__}:", *problems]
            raise RuntimeError("\n  ".join(lines))
        for module, name, given in writes:
            module._take(name, given, assign)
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
        """Load this module's own tensors. Programs override it, so its arguments are PyTorch's."""
        findings = missing_keys, unexpected_keys, error_msgs
        for hook, with_module in self._load_state_dict_pre_hooks.values():
            hook(*[self] * with_module, state_dict, prefix, local_metadata, strict, *findings)
        assign, own = local_metadata.get("assign_to_params_buffers", False), dict(self._own_state())
        for name, tensor in own.items():
            if (key := prefix + name) not in state_dict:
                # PyTorch lets this counter be absent, since many published weights have none.
                if strict and name != "num_batches_tracked":
                    missing_keys.append(key)
            elif problem := _mismatch(key, tensor, state_dict[key], assign):
                error_msgs.append(problem)
            elif "postponed" in local_metadata:
                local_metadata["postponed"].append((self, name, state_dict[key]))
            else:
                self._take(name, state_dict[key], assign)
        for key in state_dict if strict else ():
            name, dot, _ = key.removeprefix(prefix).partition(".")
            is_known = self._modules.get(name) is not None if dot else name in own
            if key.startswith(prefix) and not is_known:
                unexpected_keys.append(key)

    def _take(self, name: str, given: Tensor, assign: bool) -> None:
        own = (self._parameters | self._buffers)[name]
        assert own is not None
        given = given.reshape(own.shape)
        if not assign:
            own.copy_(given)
        elif isinstance(own, Parameter):
            setattr(self, name, Parameter(given, own.requires_grad))
        else:
            setattr(self, name, given)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> RemovableHandle:
        return add_hook(self._load_state_dict_pre_hooks, (hook, with_module))

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, ...)` before loading. It may edit that state.

        >>> def rename(module, state, prefix, *rest):
        ...     state[prefix + "weight"] = state.pop(prefix + "gamma")
        >>> layer = rushlight.nn.RMSNorm(2)
        >>> _ = layer.register_load_state_dict_pre_hook(rename)
        >>> layer.load_state_dict({"gamma": rushlight.ones(2)})
        <All keys matched successfully>
        """
        return self._register_load_state_dict_pre_hook(hook, with_module=True)
