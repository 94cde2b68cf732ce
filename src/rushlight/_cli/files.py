"""`rushlight inspect` and `rushlight convert`."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from .._core import dtypes
from .._files import quantized
from .._files.named_tensors import metadata_of
from .._files.placeholder import Summary
from .._files.sink import Observer
from .._ops.quantized.encoding import ENCODERS
from .._ops.quantized.packed import has_no_elements
from .._ops.sparse.contents import contents_of, is_sparse
from .._tensor import Tensor
from .amounts import counted, in_units
from .failures import reporting

_SHORT = Summary(most=4, levels=2)


def _printable(text: str) -> str:
    """Keep a file's names from steering the terminal."""
    return text if text.isprintable() else ascii(text)


def _value(value: Any) -> str:
    if type(value) is float:
        return f"{value:.7g}"
    if isinstance(value, list) and len(value) > _SHORT.maxlist:
        return f"{_SHORT.repr(value)} ({len(value):,} items)"
    return " ".join(_SHORT.repr(value).split("\n"))


def _size_of(tensor: Tensor) -> int | None:
    if is_sparse(tensor):
        return sum(part.nbytes for part in contents_of(tensor).stored)
    return None if has_no_elements(tensor) else tensor.nbytes


def _type_of(tensor: Tensor) -> str:
    name = quantized.type_name(tensor)
    return f"quantized {name}" if tensor.is_quantized and name in dtypes.BY_NAME else name


def _print_table(rows: Sequence[tuple[str, ...]]) -> None:
    rows = [tuple(map(_printable, row)) for row in rows]
    widths = [min(max(map(len, column)), 80) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if rows:
        print()


def _inspect(options: argparse.Namespace) -> None:
    from .._files import listing
    from .._files.source import Access

    with reporting("inspect"):
        _, found = listing.open_file(options.file, Access.LIST)
        entries = listing.entries(found, options.file)
        others = [entry for entry in entries if not isinstance(entry[1], Tensor)]
        _print_table([(k, _value(v)) for k, v in (*metadata_of(found).items(), *others)])
        rows, elements, total = [("name", "type", "shape", "size")], 0, 0
        for name, tensor in entries:
            if isinstance(tensor, Tensor):
                nbytes = _size_of(tensor)
                size = "unsupported" if nbytes is None else in_units(nbytes)
                rows.append((name, _type_of(tensor), str(list(tensor.shape)), size))
                elements, total = elements + tensor.numel(), total + (nbytes or 0)
        _print_table(rows)
        counts = counted(len(rows) - 1, "tensor"), counted(elements, "element")
        print(*counts, in_units(total), sep=", ")


class _Progress(Observer):
    """Shows a bar once the total is known, so that an early error comes alone."""

    def __init__(self, title: str, is_hidden: bool) -> None:
        self._options = {"desc": title, "disable": is_hidden, "unit": "B", "unit_scale": True}
        self._bar: Any = None

    def expect(self, nbytes: int) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(total=nbytes, **self._options)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, nbytes: int) -> None:
        self._bar.update(nbytes)


def _convert(options: argparse.Namespace) -> None:
    from .._files import converting

    def note(text: str) -> None:
        print(f"rushlight convert: {_printable(text)}", file=sys.stderr)

    with reporting("convert"):
        conversion = converting.Conversion(options.input, options.output, note)
        if options.quantize:
            conversion.quantize(options.quantize)
        with contextlib.closing(_Progress(os.path.basename(options.output), options.quiet)) as bar:
            conversion.write(options.max_shard_size, bar)


def add_commands(commands: Any) -> None:
    inspect = commands.add_parser(
        "inspect",
        help="list the tensors in a file",
        description="List the metadata and the tensors in a safetensors, .npy, .npz, GGUF or "
        "PyTorch file, or in an index of shards.",
    )
    inspect.add_argument("file", metavar="FILE")
    inspect.set_defaults(command=_inspect)

    convert = commands.add_parser(
        "convert",
        help="convert a file of tensors to another format, and quantize it",
        description="Convert a file, one tensor at a time. OUT's extension picks the format: "
        ".safetensors, .safetensors.index.json, .npy, .npz, .gguf, or else PyTorch's.",
    )
    convert.add_argument("input", metavar="IN")
    convert.add_argument("output", metavar="OUT")
    convert.add_argument(
        "--quantize",
        metavar="SCHEME",
        type=str.lower,
        choices=list(ENCODERS),
        help=f"quantize float tensors of two or more dimensions: {', '.join(ENCODERS)}",
    )
    convert.add_argument(
        "--max-shard-size", metavar="BYTES", type=int, help="for an OUT that ends in .index.json"
    )
    convert.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")
    convert.set_defaults(command=_convert)
