"""A watcher's view of its own rank.

A thread in the rank answers requests, as lines of JSON. That thread needs the GIL. If it does not
answer, a signal makes Python's `faulthandler` write the stacks, which works without the GIL.
"""

import contextlib
import json
import os
import queue
import re
import select
import signal
import socket
import threading
import time
from pathlib import Path
from typing import Any

from ringway._watcher import Settings

# A process ignores this signal unless it has a handler, so the signal can never end a rank.
STACK_SIGNAL = signal.SIGURG
_GIL_SECONDS = 1  # A rank that does not answer for this long counts as holding the GIL.
_DUMP_SECONDS = 10
_STACK_SECONDS = 0.5
_POLL_SECONDS = 0.25
_LINGER_SECONDS = 10  # A watcher outlives its rank by no more than this, whatever it waits for.
_GRACE_SECONDS = 5

Json = dict[str, Any]


class WatchedRank:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._socket = socket.socket(fileno=settings["channel"])
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads: Json = {}
        self._progress: object = None
        self._asked_at: float | None = None  # A request for the progress is still unanswered.
        self._has_answered = threading.Event()
        self._has_joined = False
        self.advanced_at = time.monotonic()
        self.ended = threading.Event()
        for target in self._read, self._await_end:
            threading.Thread(target=target, daemon=True).start()

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in self._socket.makefile("rb"):
                kind, value = json.loads(line)
                if kind == "threads":
                    self._threads = value
                elif kind == "progress":
                    if value != self._progress:
                        self._progress, self.advanced_at = value, time.monotonic()
                    self._asked_at = None
                    self._has_answered.set()
                else:
                    self._answers.put(value)
        self.ended.set()

    def _await_end(self) -> None:
        # The rank's forked children keep the socket open after the rank has died.
        while self._is_alive() and not self.ended.wait(_POLL_SECONDS):
            pass
        self.ended.set()
        time.sleep(_LINGER_SECONDS if self._has_joined else 0)
        os._exit(0)

    def _is_alive(self) -> bool:
        return os.getppid() == self._settings["pid"]

    def _send(self, *request: object) -> None:
        with contextlib.suppress(OSError):
            self._socket.sendall(json.dumps(request).encode() + b"\n")

    def set(self, key: str, value: str) -> None:
        """This method and `get` make the rank's PyTorch store a store for Ringway."""
        self._send("set", key, value)

    def get(self, key: str) -> str | None:
        self._send("get", key)
        value: str | None = self._answers.get()
        return value

    def report_joined(self) -> None:
        self._has_joined = True
        self._send("joined")

    def say(self, text: str) -> None:
        """Prints on the rank's standard error."""
        with contextlib.suppress(OSError):
            os.write(self._settings["messages"], f"{text}\n".encode(errors="replace"))

    def poll(self, patience: float) -> bool:
        """Updates `advanced_at`. Returns False if the rank has not answered for `patience`."""
        asked_at = self._asked_at
        if asked_at is None:
            self._has_answered.clear()
            asked_at = self._asked_at = time.monotonic()
            self._send("progress")
        return self._has_answered.wait(asked_at + patience - time.monotonic())

    def evidence(self) -> Json:
        """Returns the rank's state, its stacks, and its dumps if it can give them."""
        found: Json = {"rank": self._settings["rank"], "pid": self._settings["pid"]}
        if not self.ended.is_set() and self.poll(_GIL_SECONDS):
            while not self._answers.empty():  # This is a late answer to an earlier request.
                self._answers.get()
            self._send("evidence")
            with contextlib.suppress(queue.Empty):
                found |= self._answers.get(timeout=_DUMP_SECONDS)
            found["state"] = "running"
        elif self.ended.is_set() or not self._is_alive():
            found["state"] = "ended"
        elif self._is_stopped():
            found["state"] = "stopped"
        else:
            found |= {"state": "holds-gil", "threads": self._stacks_by_signal()}
        found["frames"] = found.get("threads", {}).pop(str(self._threads.get("caller")), [])
        return found

    def _is_stopped(self) -> bool:
        status = Path(f"/proc/{self._settings['pid']}/stat").read_text(errors="replace")
        return status.rpartition(")")[2].split()[0] in "Tt"

    def _stacks_by_signal(self) -> dict[str, list[Json]]:
        if not self._threads["helper"]:  # The program uses the signal itself.
            return {}
        # Linux gives the signal to the named thread, so it interrupts none of the user's calls.
        os.kill(self._threads["helper"], STACK_SIGNAL)
        pipe, text, wait = self._settings["stacks"], b"", _STACK_SECONDS
        while select.select([pipe], [], [], wait)[0] and (more := os.read(pipe, 1 << 16)):
            text, wait = text + more, _STACK_SECONDS / 10
        parts = re.split(r"(?im)^(?:current )?thread 0x(\w+).*$", text.decode(errors="replace"))
        return {
            str(int(thread, 16)): [
                {"filename": file, "line": int(line), "name": name}
                for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', frames)
            ]
            for thread, frames in zip(parts[1::2], parts[2::2], strict=True)
        }

    def terminate(self) -> None:
        """A rank that is stopped or holds the GIL cannot run a handler, so SIGKILL follows."""
        for number in signal.SIGTERM, signal.SIGKILL:
            if self._is_alive():
                os.kill(self._settings["pid"], number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while self._is_alive() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS / 5)
