"""A loader's worker processes: starting them, hearing from them, and ending them."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import time
import weakref
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from .._controls.controls import evaluate
from .._core.segments import Segment
from .._processes.ctrl_c import holding_ctrl_c
from .._processes.lifetimes import POLL_SECONDS, end_all, how_it_ended, join_all
from .._tensor import Tensor
from .channel import Channel, for_child
from .fetching import Recipe
from .parcels import Inbox, Parcel
from .worker import SECONDS_TO_FINISH, Briefing, Reply, Task, serve

_SECONDS_IN_A_HURRY = 0.25
_MOST_OBJECTS_SEARCHED = 20_000

_crews: weakref.WeakSet[Crew] = weakref.WeakSet()


class Member:
    """The loader's side of one worker, which answers its tasks in order."""

    def __init__(self, channel: Channel) -> None:
        self.channel, self.inbox = channel, Inbox()
        self.replies: deque[tuple[Reply, list[Segment]]] = deque()
        self._unanswered = self._unwanted = 0

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # Waiting for its answer will say how it died.
            self.channel.send(message)

    def assign(self, epoch: int, keys: object) -> None:
        self.send(Task(epoch, pickle.dumps(keys), self.inbox.news()))
        self._unanswered += 1

    def receive(self) -> None:
        reply, segments = self.channel.receive()
        if isinstance(reply, Parcel):
            segments = self.inbox.accept(reply, segments)
        self._unanswered -= 1
        if self._unwanted:
            self._unwanted -= 1
            self.inbox.discard(segments)
        else:
            self.replies.append((reply, segments))

    def forget_tasks(self) -> None:
        self._unwanted = self._unanswered
        while self.replies:
            self.inbox.discard(self.replies.pop()[1])

    def close(self) -> None:
        self.channel.close()
        self.inbox.close()
        self.replies.clear()


class Crew:
    """It has no members once it has been dismissed."""

    def __init__(self) -> None:
        self.members: list[Member] = []
        self.processes: list[BaseProcess] = []
        self.is_stuck = False
        _crews.add(self)

    def start(
        self,
        context: Any,
        count: int,
        recipe: Recipe,
        initialise: Callable[[int], object] | None,
        base_seed: int,
    ) -> None:
        if context.get_start_method() == "fork":
            evaluate(*_tensors_near(recipe.dataset))  # Or every worker would, in every epoch.
        briefings = [Briefing((recipe, initialise)) for _ in range(count)]
        for worker_id, briefing in enumerate(briefings):
            with holding_ctrl_c():
                self._add(context, briefing, base_seed, worker_id, count)
        for member, briefing in zip(self.members, briefings, strict=True):
            if briefing.stream is not None:
                member.send(briefing.stream)

    def _add(self, context: Any, *orders: Any) -> None:
        ours, theirs = context.Pipe()
        with theirs:
            self.members.append(Member(Channel(ours)))
            process = context.Process(target=serve, args=(for_child(theirs), *orders), daemon=True)
            process.start()
            self.processes.append(process)

    def listen(self, deadline: float) -> bool:
        """Take in the next replies, and say whether any came in time. Raise if a worker is dead."""
        numbers = {member.channel.connection: n for n, member in enumerate(self.members)}
        while not (ready := wait(numbers, min(deadline - time.monotonic(), POLL_SECONDS))):
            self._check_alive()
            if time.monotonic() >= deadline:
                return False
        for connection in ready:
            number = numbers[connection]  # type: ignore[index]
            try:
                self.members[number].receive()
            except (EOFError, OSError) as error:
                if isinstance(error, TimeoutError):  # A signal's handler raised it.
                    raise
                join_all([self.processes[number]], 1)
                _report_death(self.processes[number])
        return True

    def _check_alive(self) -> None:
        for process in self.processes:
            if not process.is_alive():
                _report_death(process)

    def dismiss(self) -> None:
        members, processes, self.members, self.processes = self.members, self.processes, [], []
        seconds = 0.0  # If Ctrl-C keeps some from being told, they are not worth waiting for.
        try:
            for member in members:
                member.channel.hang_up()
                member.close()
            seconds = _SECONDS_IN_A_HURRY if self.is_stuck else SECONDS_TO_FINISH
        finally:
            end_all(processes, seconds)

    def disown(self) -> None:
        """Let go of a fork's copies, or the workers could not tell when their loader had gone."""
        for member in self.members:
            member.close()
        self.members, self.processes = [], []


def _report_death(process: BaseProcess) -> NoReturn:
    code = process.exitcode
    how = "a closed connection" if code is None else how_it_ended(code)
    hint = "; the system may have run out of memory" if how == "signal SIGKILL" else ""
    raise RuntimeError(
        f"DataLoader worker (pid {process.pid}) exited unexpectedly with {how}{hint}. With "
        "num_workers=0, the failure may be easier to trace"
    ) from None


def _tensors_near(dataset: object) -> list[Tensor]:
    """Return the host's tensors that are among the objects nearest to a dataset."""
    objects, seen, found = [dataset], {id(dataset)}, []
    for thing in objects:
        if issubclass(type(thing), Tensor):
            found.append(thing)
        elif not issubclass(type(thing), type | ModuleType | FunctionType):
            for member in gc.get_referents(thing)[: _MOST_OBJECTS_SEARCHED - len(objects)]:
                if gc.is_tracked(member) and id(member) not in seen:
                    seen.add(id(member))
                    objects.append(member)
    return [each for each in found if each.is_cpu]  # type: ignore[attr-defined, misc]


def _after_fork_in_child() -> None:
    for crew in list(_crews):
        crew.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
