"""Named tensors with metadata, and the record of what a format cannot say for itself."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._prims import Tensor
from . import headers, quantized
from .errors import MOST_NESTING, FileError, brief, check_nesting, naming
from .named_tensors import Metadata, NamedTensors
from .source import Source

RECORD_KEY = "rushlight.record"
VERSION = 1

_NUMBER_TYPES = frozenset(np.dtype(code).name for code in "?bBhHiIqQfd")


def is_text(value: object, errors: str = "strict") -> bool:
    """Say whether a value is a string that UTF-8 can spell. One from a GGUF file may not be."""
    if not isinstance(value, str):
        return False
    try:
        return value.encode(errors=errors).decode(errors=errors) == value
    except UnicodeEncodeError:
        return False


def encode_value(value: Any, depth: int = 1) -> Any:
    """Turn a metadata value into JSON. A NumPy number or array becomes `{type: value}`."""
    if depth > MOST_NESTING:
        raise ValueError(f"save: the metadata is nested deeper than the limit of {MOST_NESTING}")
    if isinstance(value, np.generic | np.ndarray) and value.dtype.name in _NUMBER_TYPES:
        return {value.dtype.name: value.tolist()}
    if isinstance(value, np.float16):  # As in GGUF, which has no such type.
        return float(value)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [encode_value(each, depth + 1) for each in value]
    raise TypeError(
        f"save: metadata holds strings, numbers and lists of them, not {type(value).__name__}"
    )


def decode_value(value: Any, depth: int = 1) -> Any:
    check_nesting(depth)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [decode_value(each, depth + 1) for each in value]
    try:
        ((name, numbers),) = value.items()
        if name in _NUMBER_TYPES:
            with np.errstate(over="raise"):
                return np.array(numbers, name)[()]
    except (AttributeError, ArithmeticError, TypeError, ValueError):
        pass
    raise FileError("a metadata value is not a string, a number or a list")


def flatten(
    tensors: Mapping[str, Tensor], metadata: Metadata, holds_blocks: bool = False
) -> tuple[dict[str, Tensor], str]:
    """Return plain tensors, and the record that restores the rest, which is empty if none is."""
    plain, described = {}, {}
    for name, tensor in tensors.items():
        is_plain = not tensor.is_quantized
        if is_plain or (holds_blocks and quantized.rows_of_blocks(tensor) is not None):
            plain[name] = tensor
            continue
        described[name], parts = quantized.take_apart(tensor)
        described[name]["parts"] = names = {part: f"{name}.{part}" for part in parts}
        for part, part_name in names.items():
            if part_name in tensors:
                raise ValueError(
                    f"save: the quantized tensor {name!r} needs the name {part_name!r}, which "
                    "another tensor has"
                )
            plain[part_name] = parts[part]
    if not (described or metadata):
        return plain, ""
    encoded = {key: encode_value(value) for key, value in metadata.items()}
    record = {"rushlight": VERSION, "quantized": described, "metadata": encoded}
    text = json.dumps(record, separators=(",", ":"))
    nbytes = len(text) + sum(tensor.nbytes for tensor in plain.values())
    headers.check_written(len(text), headers.values_in(text.encode(), nbytes), nbytes)
    return plain, text


def check_version(version: object) -> None:
    if type(version) is not int or version != VERSION:
        raise FileError(
            f"it is in Rushlight's format {brief(version)}, but this release reads only {VERSION}"
        )


def restore(
    source: Source, plain: dict[str, Tensor], metadata: Metadata, text: object
) -> NamedTensors:
    """Undo `flatten`, given its record or None."""
    if text is None:
        return NamedTensors(plain, metadata)
    if not isinstance(text, str | bytes | bytearray):
        raise FileError(f"{RECORD_KEY} is {brief(text)}, not a string")
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    record = headers.parse_json(data, source.known_size or source.used, "Rushlight's record")
    check_version(record.get("rushlight"))
    metadata = metadata | {key: decode_value(v) for key, v in _table(record, "metadata").items()}
    described, owners = _table(record, "quantized"), {}
    for name in described:
        part_names = list(_table(_table(described, name), "parts").values())
        if name in plain or not part_names:
            raise FileError(f"Rushlight's record of {brief(name)} does not match the tensors")
        for part_name in part_names:
            if not isinstance(part_name, str) or part_name not in plain or part_name in owners:
                raise FileError(f"{brief(name)} lacks its part {brief(part_name)}")
            owners[part_name] = name
    tensors = NamedTensors((), metadata)
    for name, tensor in plain.items():
        if name not in owners:
            tensors[name] = tensor
        elif (owner := owners[name]) not in tensors:
            parts = {part: plain[each] for part, each in described[owner]["parts"].items()}
            with naming(f"tensor {brief(owner)}"):
                tensors[owner] = quantized.put_together(described[owner], parts)
    return tensors


def _table(holder: dict[str, Any], key: str) -> dict[str, Any]:
    found = holder.get(key)
    if not isinstance(found, dict):
        raise FileError(f"in Rushlight's record, {brief(key)} is {brief(found)}, not an object")
    return found
