"""Ops that a program defines, as in `torch.library`."""

from ._operators.custom import CustomOpDef, custom_op
from ._operators.registration import (
    Library,
    define,
    get_ctx,
    impl,
    register_autocast,
    register_autograd,
    register_fake,
    register_kernel,
    register_vmap,
)
from ._operators.registration import register_fake as impl_abstract
from ._operators.schemas import infer_schema
from ._stand_in.on_demand import publish as _publish

__all__ = [
    "CustomOpDef",
    "Library",
    "custom_op",
    "define",
    "get_ctx",
    "impl",
    "impl_abstract",
    "infer_schema",
    "register_autocast",
    "register_autograd",
    "register_fake",
    "register_kernel",
    "register_vmap",
]

_publish(__name__)
