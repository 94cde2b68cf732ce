"""What code asks of PyTorch's compiler."""

from ._stand_in.compiling import _CompiledModule as _CompiledModule  # Pickles name it here.
from ._stand_in.scripting import disable
from ._stand_in.scripting import is_capturing as is_compiling
from ._stand_in.scripting import is_capturing as is_dynamo_compiling
from ._stand_in.scripting import is_capturing as is_exporting

__all__ = ["disable", "is_compiling", "is_dynamo_compiling", "is_exporting"]
