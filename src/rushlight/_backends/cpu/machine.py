"""The processor to generate code for."""

from __future__ import annotations

import ctypes
import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property

from ..._kernel.ir import Target
from .background import with_compiler
from .memory import require_room

_LLVM_BYTES = 208 << 20  # Of address space, most of which is never read.
_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20  # From Linux's headers.


@dataclass(frozen=True)
class Machine:
    """A processor in LLVM's terms."""

    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @cached_property
    def target(self) -> Target:
        if self.is_arm:
            return Target(
                vector_bytes=16,
                registers=32,
                has_fma=True,
                has_float16_casts=True,
                has_byte_dot=self.has("dotprod"),
                multiplies_by_lane=True,
            )
        is_wide = self.has("avx512bw")
        return Target(
            vector_bytes=64 if is_wide else 32 if self.has("avx2") else 16,
            registers=32 if is_wide else 16,
            has_fma=self.has("fma"),
            has_float16_casts=self.has("f16c"),
            has_byte_dot=self.has("avx2"),
            adds_byte_dots=self.has("avx512vnni" if is_wide else "avxvnni"),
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
    # Windows' own object format, COFF, has relocations that overflow when code is linked in memory.
    triple = llvm.get_process_triple() + ("-elf" if sys.platform == "win32" else "")
    machine = Machine(triple, llvm.get_host_cpu_name(), features)
    if machine.is_arm and _has_arm_dot_product():
        return replace(machine, features=f"{features},+dotprod".lstrip(","))
    return machine


def _has_arm_dot_product() -> bool:
    """Ask the operating system, since LLVM leaves this out of what it reports."""
    if sys.platform == "linux":
        return bool(ctypes.CDLL(None).getauxval(ctypes.c_ulong(_AT_HWCAP)) & _HWCAP_ASIMDDP)
    if sys.platform == "darwin":
        answer = ctypes.c_int()  # It stays 0 if the system does not know the name.
        size = ctypes.c_size_t(ctypes.sizeof(answer))
        places = ctypes.pointer(answer), ctypes.pointer(size), None, ctypes.c_size_t(0)
        ctypes.CDLL(None).sysctlbyname(b"hw.optional.arm.FEAT_DotProd", *places)
        return bool(answer.value)
    return False
