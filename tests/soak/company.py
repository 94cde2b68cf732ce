"""Other Python threads, which run some of a program's lines and evaluate its tensors meanwhile.

Only Rushlight has such company. Neither kind of thread may change what a program gives.
"""

import contextlib
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import rushlight
from soak.scopes import elements
from support import switching_often

_SWITCH_SECONDS = 2e-5  # Shorter than most ops, so that threads take turns inside them.


class Company:
    """With `taking_turns`, another thread runs some lines. With `looking_on`, one evaluates."""

    def __init__(self, taking_turns, looking_on):
        self.taking_turns, self.looking_on = taking_turns, looking_on
        self._runner, self._onlooker = (
            ThreadPoolExecutor(1, initializer=np.seterr, initargs=("ignore",)) for _ in range(2)
        )
        self._looks, self._chance = [], random.Random(0)

    def run(self, text, scope, work, *arguments):
        """Do the work of a line. Its text chooses the thread, so shrinking keeps the choice."""
        if self.looking_on and self._chance.random() < 0.4:
            tensors = [each for each in scope.values() if isinstance(each, rushlight.Tensor)]
            chosen = self._chance.sample(tensors, min(len(tensors), 2))
            self._looks.append(self._onlooker.submit(rushlight.evaluate, *chosen))
            del tensors, chosen
        if self.taking_turns and zlib.crc32(text.encode()) % 3 == 0:
            return self._runner.submit(work, *arguments).result()
        return work(*arguments)

    def readings(self, thing):
        """Return its elements as each thread sees them, when they read at the same time."""
        others = [self._onlooker.submit(elements, thing)] if self.looking_on else []
        return [elements(thing), *(each.result() for each in others)]

    def leave(self):
        self._runner.shutdown()
        self._onlooker.shutdown()
        for look in self._looks:
            look.result()


@contextlib.contextmanager
def company(taking_turns=False, looking_on=False):
    others = Company(taking_turns, looking_on)
    try:
        with switching_often(_SWITCH_SECONDS) if looking_on else contextlib.nullcontext():
            yield others
    finally:
        others.leave()
