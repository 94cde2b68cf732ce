"""DLPack, as in `torch.utils.dlpack`."""

from .._ops.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
