"""Runs all the small kernels of an op's trace in one native call, with no tensors in between."""

from __future__ import annotations

from typing import Any

from ..._backends.events import observers
from ..._core import native
from ..._core.spec import Spec
from ..._lazy import base
from ..._lazy.base import Tensor
from ..._lazy.claims import active
from ..._lazy.device import DeviceInterface, Shortcut
from ..._lazy.state import graph, lock

_active = active


class KernelSequence(Shortcut):
    """Its bases are the op's tensors, and then new ones with the specs and bytes in `made`.

    Each of `views` has a base's number, a spec and a shift in bytes. One that is not small is a
    single write, and runs only on a part of a storage, where the write could not be deferred. If it
    `has_guards`, its last word is the address of a zero byte, which a guard sets when it fails.
    """

    def __init__(
        self,
        device: DeviceInterface,
        function: native.ShortFunction,
        table: int,
        held: object,
        written: list[int],
        made: list[tuple[Spec, int]],
        views: list[tuple[int, Spec, int]],
        places: dict[int, int],
        is_small: bool,
        has_guards: bool,
    ) -> None:
        self._device, self._function, self._table, self._held = device, function, table, held
        self._written, self._made, self._views = written, made, views
        self.places, self._is_small, self._has_guards = places, is_small, has_guards

    def run(self, tensors: list[Any]) -> bool:
        words, held = [self._table], []  # Another thread may point a storage elsewhere.
        for tensor in tensors:
            value = tensor._storage.value
            if value.step is not None or value.fence is not None:
                return False
            held.append(value)
            words.append(base.address_in(value, tensor))
        if self._written and not self._may_write(tensors):
            return False
        for spec, nbytes in self._made:
            value = self._device.allocate(nbytes)
            words.append(value.address)
            tensors.append(base.holding(value, spec))
        if not self._has_guards:
            self._function.call(words, ())
        elif not self._passes_guards(words):
            del tensors[len(tensors) - len(self._made) :]
            return False
        for number, spec, nbytes in self._views:
            tensors.append(_viewed(tensors[number], spec, nbytes))
        return True

    def _passes_guards(self, words: list[Any]) -> bool:
        verdict = native.empty_bytes(1)
        verdict[0] = 0
        self._function.call(words, (native.address_of(verdict),))
        return not verdict[0]

    def _may_write(self, tensors: list[Any]) -> bool:
        """Say whether nothing else, the op's other tensors included, reads what it writes to."""
        for number in self._written:
            target = tensors[number]
            own = target._storage.value
            if own.readers is not None:
                with lock:
                    own.pending_readers()
            if own.readers is not None or own.is_read_only or _active:
                return False
            if not self._is_small and (observers or target._spec.nbytes == own.nbytes):
                return False
            if own.exposure is not None and graph.exposed:
                return False
            for place, other in enumerate(tensors):
                value = other._storage.value
                if place != number and (
                    value is own or (value.exposure is not None and value.overlaps(own))
                ):
                    return False
        return True


def _viewed(tensor: Tensor, spec: Spec, nbytes: int) -> Tensor:
    offset = (tensor._offset * tensor._spec.itemsize + nbytes) // spec.itemsize
    return base.over(tensor._storage, spec, offset)
