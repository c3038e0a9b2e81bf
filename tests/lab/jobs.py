"""Jobs whose ranks are real processes, on loopback or on namespace hosts.

Each rank runs actor.cpp, which performs the steps on its command line and prints one report for
each step. A test reads these reports to see what each rank observed.
"""

import contextlib
import enum
import json
import os
import queue
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lab.hosts import Hosts

REPORT_TIMEOUT_SECONDS = 60
UCX_BACK_END = os.environ.get("RINGWAY_TEST_UCX")
TRANSPORTS = ("shm+ucx", "ucx") if UCX_BACK_END else ("auto", "tcp")

Report = dict[str, Any]


class Code(enum.IntEnum):
    INVALID_ARGUMENT = 1
    MISMATCH = 2
    TIMEOUT = 3
    PEER_LOST = 4
    SYSTEM = 6


class Actor:
    """A process that runs actor.cpp."""

    def __init__(self, command: Sequence[str | Path], variables: Mapping[str, object]) -> None:
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        self.lines: queue.Queue[Report | None] = queue.Queue()
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self) -> None:
        for line in self.process.stdout or ():
            if line.startswith("{"):
                self.lines.put(json.loads(line))
        self.lines.put(None)

    def outcome(self, step: str) -> Report:
        """Returns the report of the next step that has this name."""
        with contextlib.suppress(queue.Empty):
            while line := self.lines.get(timeout=REPORT_TIMEOUT_SECONDS):
                if line["step"] == step:
                    return line
        raise AssertionError(f"The rank died or hung before it finished {step}: {self.log()}")

    def passes(self, step: str) -> Report:
        line = self.outcome(step)
        assert "error" not in line, line
        return line

    def fails(self, step: str, code: Code, ranks: list[int] | None = None) -> Report:
        """Checks that the step fails with this code and, if given, blames exactly these ranks."""
        line = self.outcome(step)
        assert line.get("code") == code, line
        assert ranks is None or line["ranks"] == ranks, line
        return line

    def resume(self) -> None:
        """Ends the step "pause"."""
        print(file=self.process.stdin, flush=True)

    def signal(self, number: int) -> float:
        """Sends a signal, and returns the time on the clock that the reports use."""
        moment = time.monotonic()
        self.process.send_signal(number)
        return moment

    def log(self) -> str:
        self.errors.seek(0)
        return self.errors.read()

    def close(self) -> None:
        self.process.kill()
        self.reader.join()
        self.process.communicate()
        self.errors.close()


class Job(contextlib.ExitStack):
    """Starts actors, and kills the remaining ones on exit.

    A setting such as `timeout=...` becomes the variable RINGWAY_TIMEOUT.
    """

    def __init__(self, build: Path, size: int, hosts: Hosts | None = None, **settings: Any) -> None:
        super().__init__()
        self.program = build / "bin/actor"
        self.hosts = hosts
        self.actors: list[Actor] = []
        if hosts is None:
            port = self.enter_context(socket.socket())
            port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            port.bind(("127.0.0.1", 0))
            self.root_address = port.getsockname()
        else:
            self.root_address = (hosts.address(0), 7000)
        address = "{}:{}".format(*self.root_address)
        self.settings: dict[str, Any] = {
            "size": size,
            "address": address,
            "secret": "test",
        } | settings

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool | None:
        if isinstance(error, AssertionError):
            for index, actor in enumerate(self.actors):
                error.add_note(f"actor {index}, status {actor.process.poll()}: {actor.log()}")
        return super().__exit__(kind, error, trace)

    def start(
        self, rank: int, steps: str, host: int = 0, prefix: Sequence[str] = (), **settings: Any
    ) -> Actor:
        """Starts one rank. `prefix` is a command that wraps the rank, such as prlimit."""
        own = self.settings | {"rank": rank, "host": f"h{host}"} | settings
        enter = self.hosts[host].enter if self.hosts else []
        variables = {f"RINGWAY_{name.upper()}": value for name, value in own.items()}
        if "ucx" in str(own.get("transport")):
            variables["UCX_TLS"] = UCX_BACK_END or "tcp"
            if variables["UCX_TLS"] == "tcp":
                variables["UCX_NET_DEVICES"] = "eth0" if self.hosts else "lo"
        actor = Actor([*enter, *prefix, self.program, *steps.split()], variables)
        self.callback(actor.close)
        self.actors.append(actor)
        return actor

    def start_all(
        self,
        steps: str,
        odd: Mapping[int, str] | None = None,
        placement: Sequence[int] | None = None,
        **settings: Any,
    ) -> list[Actor]:
        """Starts all ranks. `odd` gives some ranks other steps; `placement` lists their hosts."""
        return [
            self.start(rank, (odd or {}).get(rank, steps), host, **settings)
            for rank, host in enumerate(placement or [0] * self.settings["size"])
        ]


def all_but(actors: Sequence[Actor], *ranks: int) -> list[Actor]:
    return [actor for rank, actor in enumerate(actors) if rank not in ranks]
