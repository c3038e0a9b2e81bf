"""Launches and tunes Ringway and the baselines, which are the libraries that it is compared with.

The ranks of every library run the same timing loop (timing_loop.cpp or timing_loop.py). Each rank
connects to a Unix socket of this process, and sleeps until it is asked for a measurement.
"""

import contextlib
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

# This limits one measurement. The fastest baseline needs under a second at the largest size.
TIMEOUT_SECONDS = 10

# The baselines take scratch memory from malloc. These settings keep it mapped, on huge pages.
MALLOC_TUNING = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
}

GLOO_LACKS = ("reducescatter", "gather", "scatter", "send", "sendrecv", "allreduce-bfloat16")


@dataclass(frozen=True)
class Library:
    """`flags` are for the timing loop. `lacks` lists the collectives that the library lacks."""

    name: str
    command: list[str]
    flags: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()


def mca(**settings: object) -> list[str]:
    return [word for name, value in settings.items() for word in ("--mca", name, str(value))]


def ringway(programs: Path, ranks: int, *, tcp: bool, allocate: bool, bind: bool = True) -> Library:
    """The launcher binds the ranks, so that the library knows which of them share a CPU."""
    return Library(
        "Ringway",
        [*ringway_run(programs, ranks, bind=bind), f"{programs}/benchmark_ringway"],
        ["allocate"] if allocate else [],
        {"RINGWAY_TRANSPORT": "tcp" if tcp else "auto"},
    )


def ringway_run(programs: Path, ranks: int, *, bind: bool) -> list[str]:
    return [f"{programs}/ringway", "run", *([] if bind else ["--no-bind"]), "-n", str(ranks), "--"]


def shell_launcher(ranks: int) -> list[str]:
    """Returns a command that starts Ringway's ranks without the `ringway` command."""
    script = f"""
        export RINGWAY_SIZE={ranks}
        ranks= failed=0
        trap 'kill $ranks' TERM
        for rank in $(seq 0 {ranks - 1}); do RINGWAY_RANK=$rank "$@" & ranks="$ranks $!"; done
        for rank in $ranks; do wait $rank || failed=1; done
        exit $failed"""
    return ["sh", "-c", script, "launcher"]


def mpirun_of(installed: Path, ranks: int) -> list[str]:
    oversubscribed = ranks > len(os.sched_getaffinity(0))
    mpirun = [f"{installed}/openmpi/bin/mpirun", "-n", str(ranks), "--allow-run-as-root"]
    mpirun += [
        "--oversubscribe",
        "--bind-to",
        "none",
        *mca(mpi_yield_when_idle=int(oversubscribed)),
    ]
    return mpirun


def intel_mpi(programs: Path, prefix: Path, ranks: int, *, tcp: bool) -> Library:
    settings = {
        "I_MPI_ROOT": str(prefix),
        "I_MPI_FABRICS": "ofi" if tcp else "shm",
        "I_MPI_PIN": "0",
        "I_MPI_THREAD_YIELD": str(int(ranks > len(os.sched_getaffinity(0)))),
        "FI_PROVIDER": "tcp",
        "FI_PROVIDER_PATH": f"{prefix}/lib",
        "FI_TCP_IFACE": "lo",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
    }
    mpiexec = [f"{prefix}/bin/mpiexec", "-launcher", "fork", "-localhost", "127.0.0.1"]
    command = [*mpiexec, "-n", str(ranks), f"{programs}/benchmark_intelmpi"]
    return Library("Intel MPI", command, ["pin"], MALLOC_TUNING | settings)


def baselines(programs: Path, installed: Path, ranks: int, *, tcp: bool) -> list[Library]:
    mpirun = mpirun_of(installed, ranks)
    own = mca(pml="ob1", btl="tcp,self" if tcp else "sm,self", btl_tcp_if_include="lo")
    ucc = mca(pml="ucx", pml_ucx_tls="any", pml_ucx_devices="any")
    ucc += mca(coll_ucc_enable=1, coll_ucc_priority=100)
    ucx = MALLOC_TUNING | {"UCX_TLS": "tcp,self" if tcp else "sm,self"}
    no_shared_memory = {"MPIR_CVAR_NOLOCAL": "1", "FI_PROVIDER": "tcp"} if tcp else {}
    return [
        Library(
            "Open MPI", [*mpirun, *own, f"{programs}/benchmark_openmpi"], ["pin"], MALLOC_TUNING
        ),
        Library("Open MPI+UCC", [*mpirun, *ucc, f"{programs}/benchmark_openmpi"], ["pin"], ucx),
        Library(
            "MPICH",
            [f"{installed}/mpich/bin/mpiexec", "-n", str(ranks), f"{programs}/benchmark_mpich"],
            ["pin"],
            ucx | no_shared_memory,
        ),
        intel_mpi(programs, installed / "intelmpi", ranks, tcp=tcp),
        # Gloo's ranks are not pinned, because each rank has a second thread for its sockets.
        Library(
            "Gloo",
            [*ringway_run(programs, ranks, bind=False), f"{programs}/benchmark_gloo"],
            [],
            MALLOC_TUNING,
            lacks=GLOO_LACKS,
        ),
    ]


def over_ucx(programs: Path, installed: Path, ranks: int, back_end: str) -> list[Library]:
    """Returns Ringway and Open MPI, both on the UCX that was installed with Open MPI."""
    ucx = MALLOC_TUNING | {"UCX_TLS": f"{back_end},self"}
    ours = ucx | {"RINGWAY_TRANSPORT": "ucx", "LD_LIBRARY_PATH": f"{installed}/openmpi/lib"}
    pml = mca(pml="ucx", pml_ucx_tls="any", pml_ucx_devices="any")
    return [
        replace(ringway(programs, ranks, tcp=False, allocate=False), environment=ours),
        Library(
            "Open MPI",
            [*mpirun_of(installed, ranks), *pml, f"{programs}/benchmark_openmpi"],
            ["pin"],
            ucx,
        ),
    ]


@dataclass
class Job:
    library: Library
    version: str
    ranks: list[TextIO]
    launcher: "subprocess.Popen[bytes]"

    def seconds(self, collective: str, size: int, calls: int, start: float = 0) -> float:
        """Returns the slowest rank's mean time per call. Raises TimeoutError if a rank is late.

        With `start`, the calls begin at that time of `time.monotonic`, without a warm-up.
        """
        for rank in self.ranks:
            print(collective, size, calls, start, file=rank, flush=True)
        try:
            answers = [rank.readline().strip() for rank in self.ranks]
        except TimeoutError:
            raise TimeoutError(f"{self.library.name} is too slow at {size} B") from None
        if "wrong" in answers or "" in answers:
            raise RuntimeError(f"{self.library.name} failed {collective} of {size} B: {answers}")
        return max(map(float, answers))

    def terminate(self) -> None:
        self.launcher.terminate()
        self.launcher.wait()


@contextlib.contextmanager
def started(
    library: Library, ranks: int, largest: int, timeout: float = TIMEOUT_SECONDS
) -> Iterator[Job]:
    """Runs a job whose buffers hold `largest` bytes, while the context is open."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        listener = socket.create_server(f"{folder}/controller", family=socket.AF_UNIX)
        stack.enter_context(listener).settimeout(60)
        launcher = subprocess.Popen(
            [*library.command, folder, str(largest), *library.flags],
            env=os.environ | library.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        stack.callback(stop, launcher)
        streams: list[TextIO] = []
        for _ in range(ranks):
            connection = stack.enter_context(listener.accept()[0])
            connection.settimeout(timeout)
            streams.append(stack.enter_context(connection.makefile("rw")))
        versions = {" ".join(stream.readline().split()) for stream in streams}
        yield Job(library, versions.pop(), streams, launcher)


def stop(launcher: "subprocess.Popen[bytes]") -> None:
    """Waits for the job. Its ranks exit by themselves once their connections have closed."""
    try:
        launcher.wait(10)
    except subprocess.TimeoutExpired:
        launcher.terminate()
        launcher.wait()
