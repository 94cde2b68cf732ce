"""Lays a sparse tensor out as text, as PyTorch does."""

from __future__ import annotations

from ..._core import dtypes
from ..._core.settings import settings
from ..._prims import Tensor
from ..printing.text import elements, with_remarks
from .contents import contents_of
from .layouts import INDEX_NAMES


def text_of(self: Tensor, text: str, tensor_contents: str | None, history: tuple[str, ...]) -> str:
    contents, indent, default = contents_of(self), len(text), settings.default_dtype
    layout, is_meta = contents.form.layout, self.is_meta
    if tensor_contents is None:
        names, lines = (*INDEX_NAMES[layout], "values"), []
        for name, part in zip(names, (*contents.indices, contents.values), strict=True):
            start = f"{name}=tensor("
            size = f", size={part._spec.shape}" if is_meta or not part.numel() else ""
            lines.append(f"{start}{elements(part, indent + len(start))}{size})")
        tensor_contents = (",\n" + " " * indent).join(lines)
    remarks = [f"device='{self.device}'"] * (not self.is_cpu) + [f"size={self._spec.shape}"]
    remarks += [f"nnz={contents.nnz}"] * (contents.form.is_compressed or not is_meta)
    if self.dtype not in (default, default.to_complex(), dtypes.int64, dtypes.bool_):
        remarks.append(f"dtype={self.dtype}")
    remarks += [f"layout={layout}", *history]
    return with_remarks(text + tensor_contents, remarks, indent, not contents.form.is_compressed)
