"""The rank's side of `watch`: it starts a watcher, and answers that watcher's requests.

`ringway._watcher` describes the watchers.
"""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import functools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d

import ringway
from ringway import _core
from ringway._types import Duration, Path
from ringway._watcher import Settings
from ringway._watcher.rank import STACK_SIGNAL
from ringway.torch import _joining, _recorder

_DEFAULT_TIMEOUT = "2min"
_YES = ("1", "on", "true")
# A rank waits this long for the other watchers. If they are late, they join in the background.
_JOIN_SECONDS = 5
# The other variables configure the job's own communicators.
_SHARED_VARIABLES = ("RINGWAY_HOST", "RINGWAY_INTERFACES", "RINGWAY_PORTS", "RINGWAY_SECRET")


@contextlib.contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"ringway: this rank is not watched: {error}", file=sys.stderr, flush=True)


def _watcher_variables(store: dist.Store) -> dict[str, str]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("RINGWAY_") or name in _SHARED_VARIABLES
    }
    if interfaces := variables.get("GLOO_SOCKET_IFNAME") or variables.get("NCCL_SOCKET_IFNAME"):
        variables.setdefault("RINGWAY_INTERFACES", interfaces)
    elif interfaces := _joining.interfaces(store):
        variables["RINGWAY_INTERFACES"] = interfaces
    return variables | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def _stacks() -> dict[int, list[dict[str, object]]]:
    return {
        thread: [
            {"filename": frame.f_code.co_filename, "line": line, "name": frame.f_code.co_name}
            for frame, line in traceback.walk_stack(innermost)
        ]
        for thread, innermost in sys._current_frames().items()
    }


class _Watcher:
    """The watcher process of one default process group."""

    def __init__(self, options: dict[str, Any], generation: int, destroyed_at: int) -> None:
        self._destroyed_at = destroyed_at
        self._pid, self._caller = os.getpid(), threading.get_ident()
        self._store = dist.PrefixStore(
            f"ringway-watch/{generation}", distributed_c10d._get_default_store()
        )
        self._lock = threading.Lock()
        self._has_joined = threading.Event()
        self._is_stopping = False
        self._socket, theirs = socket.socketpair()
        stacks, self._stacks = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        messages = os.dup(2)
        settings = Settings(
            rank=dist.get_rank(),
            size=dist.get_world_size(),
            seconds=options["seconds"],
            abort=options["abort"],
            folder=options["folder"],
            pid=self._pid,
            channel=theirs.fileno(),
            stacks=stacks,
            messages=messages,
        )
        try:
            # In a session of its own, the watcher survives a signal to the rank's process group.
            self._process = subprocess.Popen(
                [sys.executable, "-m", "ringway._watcher", json.dumps(settings)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), stacks, messages),
                cwd="/",
                env=_watcher_variables(self._store),
                start_new_session=True,
            )
        finally:
            theirs.close()
            os.close(stacks)
            os.close(messages)
        self._has_handler = signal.getsignal(STACK_SIGNAL) == signal.SIG_DFL
        if self._has_handler:
            faulthandler.register(STACK_SIGNAL, self._stacks, chain=True)
        self._server = threading.Thread(target=self._serve, name="ringway-watch", daemon=True)
        self._server.start()
        threading.Thread(target=self._reap, name="ringway-watch", daemon=True).start()
        self._has_joined.wait(_JOIN_SECONDS)

    def _reap(self) -> None:
        status = self._process.wait()
        self._has_joined.set()
        if status != 0 and not self._is_stopping:
            with _only_warning():
                raise ChildProcessError(f"its watcher ended with status {status}")

    def _send(self, kind: str, value: object) -> None:
        with self._lock:
            self._socket.sendall(json.dumps([kind, value]).encode() + b"\n", socket.MSG_NOSIGNAL)

    def _serve(self) -> None:
        with _only_warning():
            try:
                helper = threading.get_native_id() if self._has_handler else None
                self._send("threads", {"caller": self._caller, "helper": helper})
                for line in self._socket.makefile("rb"):
                    self._answer(*json.loads(line))
            except ConnectionError:
                pass  # The watcher has ended, and has said why.
            except Exception:
                # A rank that no longer answers would seem to hold the GIL.
                if not self._is_stopping:
                    self._is_stopping = True
                    self._process.kill()
                    raise

    def _answer(self, kind: str, key: str = "", value: str = "") -> None:
        if kind == "progress":
            self._send(kind, _recorder.progress())
        elif kind == "evidence":
            recorded = {"dumps": _recorder.dumps(), "groups": _recorder.groups()}
            self._send(kind, recorded | {"threads": _stacks(), "destroyed_at": self._destroyed_at})
        elif kind == "get":
            self._send(kind, self._store.get(key).decode() if self._store.check([key]) else None)
        elif kind == "set":
            self._store.set(key, value)
        else:
            self._has_joined.set()

    def stop(self) -> None:
        if os.getpid() != self._pid:  # A forked child leaves its parent's watcher alone.
            return
        self._is_stopping = True
        if self._has_handler:
            faulthandler.unregister(STACK_SIGNAL)
        with contextlib.suppress(Exception):
            self._send("progress", _recorder.progress())  # The job may have just recovered.
        self._socket.shutdown(socket.SHUT_RDWR)
        # The thread must not be inside PyTorch when the interpreter ends.
        self._server.join(1)
        self._socket.close()
        os.close(self._stacks)


class _Watch:
    """Gives each default process group of this process a watcher, from now on."""

    generation = 0  # It keeps the keys of the watchers apart, because they may share a store.

    def __init__(self) -> None:
        self.options: dict[str, Any] = {}
        self._watcher: _Watcher | None = None
        self._destroyed_at = 0  # This is in nanoseconds, on the clock of the flight recorder.
        # PyTorch calls this function whenever it creates or destroys the default group.
        update = distributed_c10d._update_default_pg

        @functools.wraps(update)
        def update_and_watch(*arguments: Any, **keywords: Any) -> None:
            update(*arguments, **keywords)
            if not dist.is_initialized():
                self._destroyed_at = time.time_ns()
            with _only_warning():
                self.restart()

        distributed_c10d._update_default_pg = update_and_watch
        atexit.register(self._stop)

    def _stop(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            with contextlib.suppress(OSError):
                watcher.stop()

    def restart(self) -> None:
        self._stop()
        if not dist.is_initialized() or dist.get_world_size() == 1 or dist.get_backend() == "fake":
            return
        size = os.environ.get("TORCH_FR_BUFFER_SIZE") or os.environ.get(
            "TORCH_NCCL_TRACE_BUFFER_SIZE"
        )
        if size == "0":
            raise ringway.Unsupported(
                "PyTorch's flight recorder is off; unset TORCH_FR_BUFFER_SIZE"
            )
        _recorder.progress()  # This fails here, and not later, if PyTorch has no flight recorder.
        _Watch.generation += 1
        self._watcher = _Watcher(self.options, _Watch.generation, self._destroyed_at)


_the_watch = functools.cache(_Watch)


def reset_generation() -> None:
    """The next default group must have a new store."""
    _Watch.generation = 0


def watch(
    timeout: Duration | None = None, *, abort: bool | None = None, folder: Path | None = None
) -> None:
    """Names the guilty rank if the job hangs. Call it on every rank, with any backend.

    If no rank issues or finishes a call for `timeout`, the answer is printed once on standard
    error, and the evidence is saved in a new folder inside `folder`. With `abort`, the job is then
    ended. The defaults come from RINGWAY_WATCH, RINGWAY_WATCH_ABORT and RINGWAY_WATCH_FOLDER, or
    else are 2 minutes, False and the current folder.

    The call may come before or after `init_process_group`. An invalid `timeout` raises
    `InvalidArgument`. Any other failure is only a warning.
    """
    if timeout is None:
        timeout = os.environ.get("RINGWAY_WATCH", "")
        if timeout.lower() in ("0", "off", "false"):
            return
        if timeout.lower() in ("", *_YES):
            timeout = _DEFAULT_TIMEOUT
    seconds = _core.seconds(timeout)
    if seconds <= 0:
        raise ringway.InvalidArgument("the timeout of watch must be above 0")
    with _only_warning():
        options = {
            "seconds": seconds,
            "abort": os.environ.get("RINGWAY_WATCH_ABORT", "").lower() in _YES
            if abort is None
            else abort,
            "folder": os.path.abspath(folder or os.environ.get("RINGWAY_WATCH_FOLDER", "")),
        }
        if options != _the_watch().options:
            _the_watch().options = options
            _the_watch().restart()
