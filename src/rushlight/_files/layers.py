"""Turns a module's attributes into those that PyTorch's like of it has, and back."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from .._modules.containers import DataParallel
from .._modules.hooks import HOOK_TABLES
from .._modules.module import Module
from .._modules.recurrent import GRU, LSTM, RNN
from .._modules.transformer import TransformerEncoderLayer

_STATE_HOOKS = (
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)
_DICTS = (dict, OrderedDict)


def _derived(module: Module) -> dict[str, Any]:
    """Return what PyTorch's like of a layer works out when it is made, and Rushlight's does not."""
    if isinstance(module, RNN | LSTM | GRU):
        groups: dict[str, list[str]] = {}
        for name in module._parameters:  # As in `weight_ih_l0_reverse`.
            groups.setdefault(name.rpartition("_l")[2], []).append(name)
        return {
            "_all_weights": list(groups.values()),
            "_flat_weights_names": list(module._parameters),
            "_flat_weights": list(module._parameters.values()),
        }
    if isinstance(module, TransformerEncoderLayer):
        name = getattr(module.activation, "__name__", type(module.activation).__name__)
        return {"activation_relu_or_gelu": {"relu": 1, "gelu": 2}.get(name.lower(), 0)}
    return {"device_ids": []} if isinstance(module, DataParallel) else {}


def for_pytorch(module: Module, state: dict[str, Any]) -> dict[str, Any]:
    unused: dict[str, Any] = {name: OrderedDict() for name in _STATE_HOOKS}
    hooks = {name: OrderedDict(state.get(name, {})) for name in HOOK_TABLES}
    return {"_is_full_backward_hook": None} | unused | _derived(module) | state | hooks


def has_known_hooks(state: dict[str, Any]) -> bool:
    """Say whether a module has none of the state's hooks that PyTorch keeps in another form."""
    tables = [state.get(name, {}) for name in ("_state_dict_hooks", "_load_state_dict_pre_hooks")]
    return all(
        type(table) in _DICTS and all(type(hook) is tuple for hook in table.values())
        for table in tables
    )


def _table(state: dict[str, Any], name: str) -> dict[Any, Any]:
    found = state[name]
    if type(found) not in _DICTS or not all(type(key) is int for key in found):
        raise TypeError(f"{name} is not a table of hooks")
    return dict(found)


def from_pytorch(state: dict[str, Any]) -> dict[str, Any]:
    state = vars(Module()) | state
    return state | {name: _table(state, name) for name in HOOK_TABLES}
