"""A FIFO lock. Jobs that run one at a time have a lower mean latency than concurrent threads."""

from collections import deque
from collections.abc import Callable
from threading import Event, Lock


class FifoQueue:
    """Grants access to one waiter at a time, in arrival order."""

    def __init__(self) -> None:
        self.idle = Event()
        self.idle.set()
        self._waiters: deque[Event] = deque()
        self._lock = Lock()

    def enter(self, check: Callable[[], None], get_poll_seconds: Callable[[], float]) -> Event:
        """Block until first in the queue. `check` is polled meanwhile, and may raise to cancel."""
        waiter = Event()
        with self._lock:
            self._waiters.append(waiter)
            self._notify_next()
        try:
            while not waiter.wait(get_poll_seconds()):
                check()
        except BaseException:
            self.leave(waiter)
            raise
        return waiter

    def leave(self, waiter: Event) -> None:
        with self._lock:
            self._waiters.remove(waiter)
            self._notify_next()

    def _notify_next(self) -> None:
        if self._waiters:
            self.idle.clear()
        (self._waiters[0] if self._waiters else self.idle).set()
