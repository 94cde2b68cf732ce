"""What a program that can also run on the CPU asks about CUDA."""

from .._stand_in.accelerators import device_count, empty_cache, is_available, manual_seed
from .._stand_in.accelerators import manual_seed as manual_seed_all
from . import amp

__all__ = ["amp", "device_count", "empty_cache", "is_available", "manual_seed", "manual_seed_all"]
