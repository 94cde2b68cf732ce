"""Results that come later."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class Future(Generic[Result]):
    """A result that a collective, or another thread, will give.

    >>> future = rushlight.futures.Future()
    >>> future.set_result(3)
    >>> future.wait()
    3
    """

    def __init__(self, *, devices: Any = None) -> None:
        self._lock, self._is_done = threading.Lock(), threading.Event()
        self._result: Any = None
        self._error: BaseException | None = None
        self._callbacks: list[Callable[[Future[Result]], object]] = []
        self._sources: list[Any] = []  # What it follows from. Work moves only while it is asked.

    def done(self) -> bool:
        """Say whether it has a result or an error.

        >>> rushlight.futures.Future().done()
        False
        """
        for source in self._sources:
            source._poll()
        return self._is_done.is_set()

    _poll = done

    def _block(self) -> None:
        for source in self._sources:
            source._block()
        self._is_done.wait()

    def wait(self) -> Result:
        """Wait for the result, and return it or raise the error.

        >>> rushlight.futures.collect_all([]).wait()
        []
        """
        if not self._is_done.is_set():
            self._block()
        return self.value()

    def value(self) -> Result:
        """Return the result, which must have come.

        >>> rushlight.futures.collect_all([]).value()
        []
        """
        if not self._is_done.is_set():
            raise RuntimeError("value: the future is not done; wait() for it")
        if self._error is not None:
            raise self._error
        return self._result  # type: ignore[no-any-return]

    def add_done_callback(self, callback: Callable[[Future[Result]], object]) -> None:
        """Call a function with this future, once that is done.

        >>> rushlight.futures.collect_all([]).add_done_callback(lambda done: print(done.value()))
        []
        """
        with self._lock:
            if not self._is_done.is_set():
                self._callbacks.append(callback)
                return
        callback(self)

    def then(self, callback: Callable[[Future[Result]], Any]) -> Future[Any]:
        """Do `add_done_callback`, and return a future of what the function returns.

        >>> rushlight.futures.collect_all([]).then(lambda done: len(done.value())).wait()
        0
        """
        following: Future[Any] = Future()
        following._sources = [self]

        def follow(done: Future[Result]) -> None:
            try:
                result = callback(done)
            except Exception as error:
                following.set_exception(error)
            else:
                following.set_result(result)

        self.add_done_callback(follow)
        return following

    def set_result(self, result: Result) -> None:
        """Give it its result, and run its callbacks.

        >>> future = rushlight.futures.Future()
        >>> future.set_result(3)
        >>> future.done()
        True
        """
        self._end(result, None)

    def set_exception(self, result: Exception) -> None:
        """Give it an error in place of a result.

        >>> future = rushlight.futures.Future()
        >>> future.set_exception(ValueError("no"))
        >>> future.wait()
        Traceback (most recent call last):
        ValueError: no
        """
        if not isinstance(result, Exception):
            raise TypeError(f"set_exception: it takes an exception, not {type(result).__name__}")
        self._end(None, result)

    def _end(self, result: Any, error: BaseException | None) -> None:
        with self._lock:
            if self._is_done.is_set():
                raise RuntimeError("a future can only be marked completed once")
            self._result, self._error, self._sources = result, error, []
            self._is_done.set()
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback(self)


def collect_all(futures: Iterable[Future[Any]]) -> Future[list[Future[Any]]]:
    """Return a future of the list of some futures, which is done when they all are.

    >>> rushlight.futures.collect_all([rushlight.futures.Future()]).done()
    False
    """
    listed = list(futures)
    whole: Future[list[Future[Any]]] = Future()
    whole._sources = listed
    countdown = iter(range(len(listed), -1, -1))

    def count(_: object) -> None:
        if not next(countdown):
            whole._end(listed, next((each._error for each in listed if each._error), None))

    for future in listed:
        future.add_done_callback(count)
    count(None)
    return whole


def wait_all(futures: Iterable[Future[Any]]) -> list[Any]:
    """Wait for some futures, and return their results.

    >>> rushlight.futures.wait_all([rushlight.futures.collect_all([])])
    [[]]
    """
    return [future.value() for future in collect_all(futures).wait()]
