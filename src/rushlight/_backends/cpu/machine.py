"""The processor to generate code for."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache, cached_property

from ..._kernel.ir import Target
from .background import with_compiler
from .memory import require_room

_LLVM_BYTES = 208 << 20  # Of address space, most of which is never read.


@dataclass(frozen=True)
class Machine:
    """A processor in LLVM's terms."""

    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @cached_property
    def target(self) -> Target:
        if self.triple.startswith(("aarch64", "arm64")):
            return Target(
                vector_bytes=16,
                registers=32,
                has_fma=True,
                has_float16_casts=True,
                has_byte_dot=self.has("dotprod"),
            )
        is_wide = self.has("avx512bw")
        return Target(
            vector_bytes=64 if is_wide else 32 if self.has("avx2") else 16,
            registers=32 if is_wide else 16,
            has_fma=self.has("fma"),
            has_float16_casts=self.has("f16c"),
            has_byte_dot=self.has("avx2"),
        )

    @cached_property
    def narrowest_masked_element(self) -> int:
        """Return the size in bytes from which loads and stores can be masked in hardware."""
        return 1 if self.has("avx512bw") else 4 if self.has("avx") else 16


@cache
def host() -> Machine:
    if "llvmlite.binding" not in sys.modules:
        require_room(_LLVM_BYTES, "load the compiler")
    return with_compiler(_ask_llvm)


def _ask_llvm() -> Machine:
    import llvmlite.binding as llvm

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # Some systems do not say; the CPU's name then implies its features.
        features = ""
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
