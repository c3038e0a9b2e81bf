"""How each library is launched and tuned, and a running job that can be asked for timings."""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

# For one turn, which takes the fastest peer under a second at the largest size.
PATIENCE_SECONDS = 10

# The peers' scratch memory comes from malloc: keep it mapped, and on huge pages.
MALLOC_TUNING = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
}


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    flags: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()


def mca(**settings: object) -> list[str]:
    return [word for name, value in settings.items() for word in ("--mca", name, str(value))]


def ringway(programs: Path, ranks: int, *, tcp: bool, allocate: bool) -> Contender:
    return Contender(
        "Ringway",
        [*ringway_run(programs, ranks), f"{programs}/race_ringway"],
        ["pin", "allocate"] if allocate else ["pin"],
        {"RINGWAY_TRANSPORT": "tcp" if tcp else "auto"},
    )


def ringway_run(programs: Path, ranks: int) -> list[str]:
    return [f"{programs}/ringway", "run", "--no-bind", "-n", str(ranks), "--"]


def peers(programs: Path, installed: Path, ranks: int, *, tcp: bool) -> list[Contender]:
    crowded = ranks > len(os.sched_getaffinity(0))
    mpirun = [f"{installed}/openmpi/bin/mpirun", "-n", str(ranks), "--allow-run-as-root"]
    mpirun += ["--oversubscribe", "--bind-to", "none", *mca(mpi_yield_when_idle=int(crowded))]
    own = mca(pml="ob1", btl="tcp,self" if tcp else "sm,self", btl_tcp_if_include="lo")
    ucc = mca(pml="ucx", pml_ucx_tls="any", pml_ucx_devices="any")
    ucc += mca(coll_ucc_enable=1, coll_ucc_priority=100)
    ucx = MALLOC_TUNING | {"UCX_TLS": "tcp,self" if tcp else "sm,self"}
    no_shared_memory = {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp"} if tcp else {}
    return [
        Contender("Open MPI", [*mpirun, *own, f"{programs}/race_openmpi"], ["pin"], MALLOC_TUNING),
        Contender("Open MPI+UCC", [*mpirun, *ucc, f"{programs}/race_openmpi"], ["pin"], ucx),
        Contender(
            "MPICH",
            [f"{installed}/mpich/bin/mpiexec", "-n", str(ranks), f"{programs}/race_mpich"],
            ["pin"],
            ucx | no_shared_memory,
        ),
        # Not pinned, because each rank has a second thread for its sockets.
        Contender(
            "Gloo",
            [*ringway_run(programs, ranks), f"{programs}/race_gloo"],
            [],
            MALLOC_TUNING,
            lacks=("reducescatter",),
        ),
    ]


@dataclass
class Job:
    contender: Contender
    version: str
    ranks: list[TextIO]
    launcher: "subprocess.Popen[bytes]"

    def seconds(self, collective: str, size: int, calls: int) -> float:
        """The slowest rank's mean time for one call. Raises TimeoutError after the patience."""
        for rank in self.ranks:
            print(collective, size, calls, file=rank, flush=True)
        try:
            answers = [rank.readline().strip() for rank in self.ranks]
        except TimeoutError:
            raise TimeoutError(f"{self.contender.name} is too slow at {size} B") from None
        if "wrong" in answers or "" in answers:
            raise RuntimeError(f"{self.contender.name} failed {collective} of {size} B: {answers}")
        return max(map(float, answers))

    def retire(self) -> None:
        self.launcher.terminate()
        self.launcher.wait()


@contextlib.contextmanager
def started(contender: Contender, ranks: int, largest: int) -> Iterator[Job]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        listener = socket.create_server(f"{folder}/referee", family=socket.AF_UNIX)
        stack.enter_context(listener).settimeout(60)
        launcher = subprocess.Popen(
            [*contender.command, folder, str(largest), *contender.flags],
            env=os.environ | contender.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        stack.callback(stop, launcher)
        streams: list[TextIO] = []
        for _ in range(ranks):
            connection = stack.enter_context(listener.accept()[0])
            connection.settimeout(PATIENCE_SECONDS)
            streams.append(stack.enter_context(connection.makefile("rw")))
        versions = {" ".join(stream.readline().split()) for stream in streams}
        yield Job(contender, versions.pop(), streams, launcher)


def stop(launcher: "subprocess.Popen[bytes]") -> None:
    """Ranks leave by themselves once their connections have closed."""
    try:
        launcher.wait(10)
    except subprocess.TimeoutExpired:
        launcher.terminate()
        launcher.wait()
