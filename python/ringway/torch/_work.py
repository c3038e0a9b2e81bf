"""Operations that go on in the background, and their futures."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import timedelta
from queue import SimpleQueue

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from ringway import _core
from ringway._errors import Timeout
from ringway._types import Duration

Copies = list[tuple[Tensor, Tensor]]  # Each is a target and its source.
_LONGEST_NAP = 0.002


def copy_back(copies: Copies) -> None:
    # In this mode any tensor may be written, whatever mode it was made in.
    with torch.inference_mode():
        for target, source in copies:
            target.copy_(source)


class Work(dist.Work):
    """Started calls, and the copies that bring their results to the caller's tensors."""

    def __init__(
        self,
        lane: Lane,
        collective: _core.Collective,
        calls: list[_core.Pending],
        copies: Copies,
        results: Sequence[Tensor],
        timeout: timedelta | None,
    ) -> None:
        super().__init__()
        self.collective = collective
        self._lane = lane
        self._calls = calls
        self._copies = copies
        self._results = list(results)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._trigger: Future[None] | None = None
        self._future: Future[list[Tensor]] | None = None

    def has_ended(self) -> bool:
        return all(call.done() for call in self._calls)

    def settle(self) -> None:
        """Waits, and completes the future. A failure is left for whoever asks for the result."""
        with contextlib.suppress(RuntimeError):
            self.result()
        with self._lock:
            trigger, self._trigger = self._trigger, None
        if trigger is not None:
            trigger.set_result(None)

    def result(self) -> list[Tensor]:
        for call in self._calls:
            call.wait()
        with self._lock:
            if self._copies:
                copy_back(self._copies)
                self._copies = []
        return self._results

    def is_completed(self) -> bool:
        if not self.has_ended():
            return False
        self.settle()
        return True

    def wait(self, timeout: timedelta | None = None) -> bool:
        if timeout := timeout or self._timeout:
            self._await_end(timeout.total_seconds())
        self.settle()
        self._lane.collect()
        self.result()
        if self._future is not None:
            self._future.wait()  # Another thread may be just completing it.
        return True

    def _await_end(self, seconds: float) -> None:
        start = time.monotonic()
        while not self.has_ended():
            waited = time.monotonic() - start
            if waited >= seconds:
                raise Timeout(f"the operation is not done after {seconds:g} s, and goes on")
            time.sleep(min(waited / 8, _LONGEST_NAP))

    def get_future(self) -> Future[list[Tensor]]:
        with self._lock:
            if self._future is not None:
                return self._future
            # Before PyTorch 2.16 only a callback's error reaches the C++ side of DDP.
            self._trigger = Future()
            future = self._future = self._trigger.then(lambda _: self.result())
        self._lane.watch(self)
        return future


class Lane:
    """A communicator, with its unfinished work and the thread that completes its futures."""

    def __init__(self, world: _core.Communicator, timeout: Duration) -> None:
        self.world = world
        self._timeout = timeout
        self.unfinished: deque[Work] = deque()  # Holds work that its caller has dropped.
        self._lock = threading.Lock()
        self._watched: SimpleQueue[Work | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def set_timeout(self, timeout: Duration) -> None:
        self.world.set_timeout(timeout)
        self._timeout = timeout

    @contextlib.contextmanager
    def timeout_of(self, timeout: Duration) -> Iterator[None]:
        self.world.set_timeout(timeout)
        try:
            yield
        finally:
            self.world.set_timeout(self._timeout)

    def collect(self) -> None:
        """Settles the oldest work, as far as it has ended."""
        while True:
            with self._lock:
                if not self.unfinished or not self.unfinished[0].has_ended():
                    return
                work = self.unfinished.popleft()
            work.settle()

    def watch(self, work: Work) -> None:
        # A callback may start an operation and wait for its future, on the thread that must end it.
        if work.has_ended() or threading.current_thread() is self._thread:
            work.settle()
            return
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="ringway", daemon=True)
                self._thread.start()
        self._watched.put(work)

    def _serve(self) -> None:
        while (work := self._watched.get()) is not None:
            work.settle()
            del work
            self.collect()

    def leave(self) -> None:
        """Ends the thread. Work that has not ended fails the communicator."""
        if not all(work.has_ended() for work in self.unfinished.copy()):
            self.world.abort("it left while an operation was unfinished")
        self._watched.put(None)
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()
        for work in self.unfinished.copy():
            work.settle()
        self.unfinished.clear()


def leave(lanes: list[Lane]) -> None:
    while lanes:
        lanes.pop().leave()
