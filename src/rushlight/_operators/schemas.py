"""Schemas, such as `scale(Tensor x, float by=2.0) -> Tensor`, to and from Python's signatures."""

from __future__ import annotations

import ast
import collections.abc
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Any

from .._core.device import Device
from .._core.dtypes import DType
from .._tensor import Tensor

_SCHEMA = re.compile(r"\s*(?P<name>[\w:.]*)\s*\((?P<arguments>.*?)\)\s*->\s*\S.*", re.DOTALL)
_COMMA = re.compile(r",(?![^\[(]*[\])])")  # One that is not inside brackets.
_ARGUMENT = re.compile(r"\s*(?P<type>\S.*?)\s(?P<name>\w+)\s*(?:=(?P<default>.+))?", re.DOTALL)
_TYPE_NAMES = {
    Tensor: "Tensor",
    int: "SymInt",
    float: "float",
    bool: "bool",
    str: "str",
    DType: "ScalarType",
    Device: "Device",
}


def parse(schema: str) -> tuple[str, Signature]:
    """Return a schema's name, which may be empty, and its arguments."""
    if not (whole := _SCHEMA.fullmatch(schema)):
        raise ValueError(f"expected a schema such as '(Tensor x) -> Tensor', but got {schema!r}")
    parameters, kind = [], Parameter.POSITIONAL_OR_KEYWORD
    for text in filter(str.strip, _COMMA.split(whole["arguments"])):
        if text.strip() == "*":
            kind = Parameter.KEYWORD_ONLY  # type: ignore[assignment]
        elif argument := _ARGUMENT.fullmatch(text):
            details = {"default": _default(argument), "annotation": argument["type"]}
            parameters.append(Parameter(argument["name"], kind, **details))
        else:
            raise ValueError(f"expected a type and a name, but got {text!r} in {schema!r}")
    return whole["name"], Signature(parameters)


def _default(argument: re.Match[str]) -> object:
    if argument["default"] is None:
        return Parameter.empty
    try:
        return ast.literal_eval(argument["default"].strip())
    except (ValueError, SyntaxError):
        raise ValueError(f"the default in {argument[0].strip()!r} is not a literal") from None


def _type_name(annotation: Any) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        kinds = [each for each in parts if each is not types.NoneType]
        if len(kinds) == 1 or set(kinds) == {int, float, bool}:
            name = _type_name(kinds[0]) if len(kinds) == 1 else "Scalar"
            return name + "?" * (len(kinds) < len(parts))
    elif origin in (list, collections.abc.Sequence) and parts:
        return f"{_type_name(parts[0])}[]"
    elif annotation in _TYPE_NAMES:
        return _TYPE_NAMES[annotation]
    raise ValueError(f"infer_schema: an op cannot take or return {annotation}")


def infer_schema(
    prototype_function: Callable[..., Any],
    /,
    *,
    mutates_args: str | Iterable[str],
    op_name: str | None = None,
) -> str:
    """Return the schema of a function that has annotations.

    >>> def scale(x: rushlight.Tensor, by: float = 2.0) -> rushlight.Tensor: ...
    >>> rushlight.library.infer_schema(scale, mutates_args=())
    '(Tensor x, float by=2.0) -> Tensor'
    """
    hints = typing.get_type_hints(prototype_function)
    parameters = inspect.signature(prototype_function).parameters
    written = set(parameters if mutates_args == "unknown" else mutates_args)
    if missing := [name for name in (*parameters, "return") if name not in hints]:
        raise ValueError(f"infer_schema: {missing[0]} must have a type annotation")
    if strangers := written - parameters.keys():
        raise ValueError(f"infer_schema: mutates_args has {sorted(strangers)}, not arguments")
    arguments = []
    for place, (name, parameter) in enumerate(parameters.items()):
        kind = _type_name(hints[name])
        kind = kind.replace("Tensor", f"Tensor(a{place}!)") if name in written else kind
        if parameter.kind is Parameter.KEYWORD_ONLY and "*" not in arguments:
            arguments.append("*")
        default = "" if parameter.default is Parameter.empty else f"={parameter.default!r}"
        arguments.append(f"{kind} {name}{default.replace(chr(39), chr(34))}")
    returned = hints["return"]
    if returned is types.NoneType or typing.get_origin(returned) is tuple:
        result = f"({', '.join(map(_type_name, typing.get_args(returned)))})"
    else:
        result = _type_name(returned)
    return f"{op_name or ''}({', '.join(arguments)}) -> {result}"
