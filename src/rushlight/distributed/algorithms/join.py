"""Loops in which some ranks run out of batches before others."""

from ..._replicas.joining import Join, Joinable, JoinHook

__all__ = ["Join", "JoinHook", "Joinable"]
