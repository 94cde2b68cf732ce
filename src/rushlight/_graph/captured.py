"""One recorded call of a captured function: what it ran, changed and returned."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._core.dtypes import uint8
from .._core.settings import settings
from .._core.spec import Spec, spec_of
from . import base
from .base import Tensor, bytes_of, holding, over
from .entry import do_chores
from .host import make_ready
from .replay import Replay
from .state import state
from .tape import Tape, refuse
from .values import Storage, Value
from .writes import assign, settle


class Returned(NamedTuple):
    """A result: a view of an argument's or an outer storage, or of a fresh buffer, by number."""

    owner: int | Storage
    is_fresh: bool
    spec: Spec
    offset: int


def _start_taping(tape: Tape) -> None:
    """Send all work through kernels, and note them down."""
    settings.change(small=0)
    state.tape, base.birth_listener = tape, tape.note_birth


def _stop_taping(tape: Tape, small: int) -> None:
    """Unlike a context manager's exit, this can be repeated if it is interrupted."""
    state.tape = base.birth_listener = None
    tape.let_go()
    settings.change(small=small)


class Recording:
    """The arguments are whole, private storages, which the function reaches in no other way.

    `flaw` says what the function did that a replay would miss, if it is known only afterwards.
    """

    def __init__(self, call: Callable[[], list[Tensor]], arguments: Sequence[Storage]) -> None:
        numbers = {storage: number for number, storage in enumerate(arguments)}
        settle()
        tape, small = Tape(state.serial), settings.small
        try:
            _start_taping(tape)
            inputs = [tape.buffer_of(storage.value, storage) for storage in arguments]
            results = call()
            changed = list(tape.overwritten)
            make_ready(*results, *map(bytes_of, changed))
            made = [each._storage for each in results if each._storage in tape.new_storages]
            made = list(dict.fromkeys(made))
            if any(storage.value.packed or storage.value.is_shared for storage in made):
                refuse("returns a new tensor that is quantized or shares memory")
            fresh = [tape.buffer_of(storage.value) for storage in (*changed, *made)]
            _stop_taping(tape, small)
        except BaseException:
            _stop_taping(tape, small)
            raise
        self._changed = [numbers.get(storage, storage) for storage in changed]
        self._returned = [
            Returned(len(changed) + made.index(t._storage), True, t._spec, t._offset)
            if t._storage in made
            else Returned(numbers.get(t._storage, t._storage), False, t._spec, t._offset)
            for t in results
        ]
        values = [storage.value for storage in made]
        references = [weakref.ref(storage) for storage in made]
        del results, made
        self._find_flaw(tape)
        # The results move to new storages, so that those left alive are the ones that were kept.
        kept = [reference() for reference in references]
        self.first_results = self._results(arguments, [None] * len(changed) + values, kept)
        outer = [buffer for buffer in tape.outer if buffer not in inputs]
        self.storages: list[Any] = [buffer.storage and buffer.storage() for buffer in outer]
        self.touched = {*self.storages, *changed} - {None, *arguments}
        self.changes = [
            b.is_written or s in changed for b, s in zip(inputs, arguments, strict=True)
        ]
        written = (s for s, b in zip(self.storages, outer, strict=True) if b.is_written)
        self.written = self.touched.intersection([*written, *changed])
        self._sizes = [(s, s.value.nbytes) for s in self.touched]
        self._replay = Replay(tape.entries, inputs + outer, fresh)
        self._is_outdated = False
        state.recordings.add(weakref.ref(self, state.recordings.discard))

    def _find_flaw(self, tape: Tape) -> None:
        if tape.new_storages:
            gc.collect()
        is_lost = any(buffer.storage and buffer.storage() is None for buffer in tape.outer)
        self.flaw = None
        if tape.new_storages or is_lost:
            self.flaw = (
                "keeps a new tensor in a variable outside it, since its Python code will not run "
                "again; write into an existing tensor instead, as in `state.copy_(new)`"
            )

    def _results(
        self, arguments: Sequence[Storage], values: list[Any], kept: Sequence[Any] = ()
    ) -> list[Tensor]:
        storages: dict[int, Storage] = {
            number: storage
            for number, storage in enumerate(kept, len(self._changed))
            if storage is not None
        }
        results = []
        for owner, is_fresh, spec, offset in self._returned:
            if isinstance(owner, int) and is_fresh:
                if owner not in storages:
                    storages[owner] = Storage()
                    storages[owner].point_at(values[owner])
                owner = storages[owner]
            results.append(
                over(arguments[owner] if isinstance(owner, int) else owner, spec, offset)
            )
        return results

    def note_leaving(self, storage: Storage) -> None:
        """Hear that a tensor has left a storage. It may be one that the function names."""
        parts = vars(storage.value.packed).get("parts", ()) if storage.value.packed else ()
        left = {storage, *(part._storage for part in parts)}  # An unreadable tensor has no parts.
        if left & self.touched or any(each.owner is storage for each in self._returned):
            self._is_outdated = True

    def is_current(self) -> bool:
        """Say whether the outer storages still have their tensors, and the sizes that they had."""
        return not self._is_outdated and all(
            storage.value.nbytes == nbytes for storage, nbytes in self._sizes
        )

    def _keep(self, arguments: Sequence[Storage], values: list[Value]) -> None:
        for owner, value in zip(self._changed, values, strict=False):
            target = bytes_of(arguments[owner] if isinstance(owner, int) else owner)
            assign(target, holding(value, spec_of(uint8, (value.nbytes,))), is_fresh=True)

    def replay(self, arguments: Sequence[Storage]) -> list[Tensor]:
        settle()
        try:
            values = self._replay.run([*arguments, *self.storages], partial(self._keep, arguments))
        finally:
            self._replay.forget(len(arguments))
        if state.has_chores:
            do_chores()
        return self._results(arguments, values)
