"""Moves between tensors, files and Dask's arrays."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._controls.controls import evaluate
from .._core.extras import require
from .._files import load
from .._ops.creation import empty
from .._ops.creation import tensor as tensor_from
from .._ops.exchange.arrays import numpy_dtype
from .._ops.storage.hosting import hosting
from .._tensor import Tensor
from .dask_chunks import dask_array

_MOST_NAMES_SHOWN = 8


def _outline(tensor: Tensor) -> Tensor:
    """Return the empty tensor from which Dask learns the chunks' class, type and rank."""
    return empty((0,) * tensor.ndim, dtype=tensor._spec.dtype, device=tensor.device)


def _token(*parts: Any) -> Any:
    return require("dask.base", "dask").tokenize(*parts)


def _copy_of(chunk: Tensor) -> Tensor:
    """Keep a task's result apart from the graph. The copy fuses into whatever reads it."""
    return chunk.clone()


def to_dask(tensor: Tensor, chunks: Any = "auto") -> Any:
    """Return a Dask array whose chunks are tensors, with the values that `tensor` has now.

    `chunks` is as in Dask: a size, one for each dimension, or a number of bytes such as "64MB".

    >>> array = rushlight.interop.to_dask(rushlight.arange(6.0), chunks=2)
    >>> array.numblocks, (array * 2).sum().compute()
    ((3,), tensor(30.))
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"to_dask: expected a tensor, but got {type(tensor).__name__}")
    module = dask_array()
    sizes = module.core.normalize_chunks(chunks, tuple(tensor.shape), dtype=numpy_dtype(tensor))
    name = f"tensor-{_token(tensor, sizes)}"
    keys = itertools.product([name], *[range(len(each)) for each in sizes])
    pieces = [tensor[region].clone() for region in module.core.slices_from_chunks(sizes)]
    graph = {key: (_copy_of, piece) for key, piece in zip(keys, pieces, strict=True)}
    return module.Array(graph, name, sizes, meta=_outline(tensor))


def from_dask(array: Any) -> Tensor:
    """Compute a Dask array, of tensors or of NumPy's arrays, and return it as one new tensor.

    >>> array = rushlight.interop.to_dask(rushlight.arange(4), chunks=2)
    >>> rushlight.interop.from_dask(array[1:] + 1)
    tensor([2, 3, 4])
    """
    if not isinstance(array, dask_array().Array):
        raise TypeError(f"from_dask: expected a Dask array, but got {type(array).__name__}")
    result = array.compute()
    is_new = isinstance(result, Tensor) and array.npartitions > 1
    return result if is_new else tensor_from(result)


def _open(path: str, name: str | None) -> Tensor:
    contents = load(path, mmap=True)
    if isinstance(contents, Tensor):
        return contents
    if not isinstance(contents, Mapping):
        raise TypeError(f"open_dask: {path} holds a {type(contents).__name__}, not tensors")
    names = [key for key, value in contents.items() if isinstance(value, Tensor)]
    chosen = names[0] if name is None and len(names) == 1 else name
    if chosen not in names:
        shown = ", ".join(map(repr, names[:_MOST_NAMES_SHOWN]))
        more = ", ..." if len(names) > _MOST_NAMES_SHOWN else ""
        raise KeyError(f"open_dask: {path} has no tensor named {name!r}; it has {shown}{more}")
    found: Tensor = contents[chosen]
    return found


@dataclass(frozen=True)
class _TensorInFile:
    """What travels to the workers. It maps the file only while it copies a chunk out."""

    path: str
    name: str | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, region: Any) -> Tensor:
        hosting.notice_tensors()
        whole = _open(self.path, self.name)
        if (whole.shape, numpy_dtype(whole)) != (self.shape, self.dtype):
            raise RuntimeError(
                f"open_dask: {self.path} held {self.dtype}{list(self.shape)} when it was opened, "
                f"but a worker finds {whole._spec}"
            )
        chunk = whole[region].dequantize() if whole.is_quantized else whole[region].clone()
        evaluate(chunk)  # Dask may keep it for longer than the file stays as it is.
        return chunk


def open_dask(path: str | os.PathLike[str], name: str | None = None, chunks: Any = "auto") -> Any:
    """Return a Dask array over a tensor in a safetensors or `.npy` file, without reading it.

    Each worker reads just its own chunks, so it must find the file at the same path. A file with
    one tensor needs no `name`.

    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     numpy.save(path := os.path.join(folder, "ones.npy"), numpy.ones((4, 2), "float32"))
    ...     rushlight.interop.open_dask(path, chunks=2).sum(axis=0).compute()
    tensor([4., 4.])
    """
    module, location = dask_array(), os.path.abspath(os.fsdecode(path))
    whole, status = _open(location, name), os.stat(location)
    source = _TensorInFile(location, name, tuple(whole.shape), numpy_dtype(whole))
    sizes = module.core.normalize_chunks(chunks, source.shape, dtype=source.dtype)
    token = _token(location, name, sizes, status.st_ino, status.st_size, status.st_mtime_ns)
    return module.from_array(
        source,
        sizes,
        name=f"open-{token}",
        asarray=False,
        fancy=False,
        meta=_outline(whole),
        inline_array=True,
    )
