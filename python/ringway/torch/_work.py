"""Asynchronous operations and their futures.

The library's progress thread moves the data, but Python must still copy results back and complete
futures. `Work.finish` does that when the caller waits, or issues a later operation.
A Python thread is started only if the caller asks for the future of an unfinished operation.
"""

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

Copies = list[tuple[Tensor, Tensor]]  # Each pair is (target, source).
# A wait with a timeout sleeps between polls for this fraction of the time that it has already
# waited, so polling adds little to a short wait. The maximum bounds the delay after a long wait.
_POLL_FRACTION = 1 / 8
_MAX_POLL_SECONDS = 0.002


def copy_back(copies: Copies) -> None:
    # Inference mode may write to any tensor, whichever mode created that tensor.
    with torch.inference_mode():
        for target, source in copies:
            target.copy_(source)


class Work(dist.Work):
    """An asynchronous operation: its started calls, and the copies to make when they are done."""

    def __init__(
        self,
        queue: WorkQueue,
        collective: _core.Collective,
        calls: list[_core.Pending],
        copies: Copies,
        results: Sequence[Tensor],
        timeout: timedelta | None,
    ) -> None:
        super().__init__()
        self.collective = collective
        self._queue = queue
        self._calls = calls
        self._copies = copies
        self._results = list(results)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._trigger: Future[None] | None = None
        self._future: Future[list[Tensor]] | None = None

    def is_done(self) -> bool:
        return all(call.done() for call in self._calls)

    def finish(self) -> None:
        """Waits for the calls, and completes the future. `result` raises any error later."""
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
        if not self.is_done():
            return False
        self.finish()
        return True

    def wait(self, timeout: timedelta | None = None) -> bool:
        if timeout := timeout or self._timeout:
            self._poll_until_done(timeout.total_seconds())
        self.finish()
        self._queue.finish_completed()
        self.result()
        if self._future is not None:
            self._future.wait()  # Another thread may still be completing the future.
        return True

    def _poll_until_done(self, seconds: float) -> None:
        start = time.monotonic()
        while not self.is_done():
            waited = time.monotonic() - start
            if waited >= seconds:
                raise Timeout(f"the operation is still running after {seconds:g} s")
            time.sleep(min(waited * _POLL_FRACTION, _MAX_POLL_SECONDS))

    def get_future(self) -> Future[list[Tensor]]:
        with self._lock:
            if self._future is not None:
                return self._future
            # The future is chained to a trigger, because before PyTorch 2.16 only an error raised
            # in a callback reaches the C++ side of DDP.
            self._trigger = Future()
            future = self._future = self._trigger.then(lambda _: self.result())
        self._queue.watch(self)
        return future


class WorkQueue:
    """A communicator, with its unfinished work and the thread that completes its futures."""

    def __init__(self, world: _core.Communicator, timeout: Duration) -> None:
        self.world = world
        self.calls = 0  # `watch` reads how many operations have been issued.
        self._timeout = timeout
        self.unfinished: deque[Work] = deque()  # This keeps work alive if its caller drops it.
        self._lock = threading.Lock()
        self._watched: SimpleQueue[Work | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def set_timeout(self, timeout: Duration) -> None:
        self.world.set_timeout(timeout)
        self._timeout = timeout

    @contextlib.contextmanager
    def temporary_timeout(self, timeout: Duration) -> Iterator[None]:
        self.world.set_timeout(timeout)
        try:
            yield
        finally:
            self.world.set_timeout(self._timeout)

    def finish_completed(self) -> None:
        """Finishes work from the front of the queue, up to the first that is still running."""
        while True:
            with self._lock:
                if not self.unfinished or not self.unfinished[0].is_done():
                    return
                work = self.unfinished.popleft()
            work.finish()

    def watch(self, work: Work) -> None:
        """Makes sure that the future of `work` completes, even if nothing calls `wait`."""
        # A callback runs on the thread below, and may wait for the future of a new operation. That
        # would deadlock if the work were queued for the same thread.
        if work.is_done() or threading.current_thread() is self._thread:
            work.finish()
            return
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._complete_futures, name="ringway", daemon=True
                )
                self._thread.start()
        self._watched.put(work)

    def _complete_futures(self) -> None:
        while (work := self._watched.get()) is not None:
            work.finish()
            del work  # Otherwise the tensors would stay alive until the next work arrives.
            self.finish_completed()

    def close(self) -> None:
        """Stops the thread. If any work is still running, the communicator is aborted."""
        if not all(work.is_done() for work in self.unfinished.copy()):
            self.world.abort("it left while an operation was unfinished")
        self._watched.put(None)
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()
        for work in self.unfinished.copy():
            work.finish()
        self.unfinished.clear()


def close_queues(queues: list[WorkQueue]) -> None:
    while queues:
        queues.pop().close()
