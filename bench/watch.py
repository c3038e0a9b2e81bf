"""Measures what `ringway.torch.watch` costs a sound job, and how soon it names a culprit.

The jobs use Gloo, and their ranks are forked. See docs/hangs.md.
"""

import ctypes
import multiprocessing
import os
import signal
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from arguments import new_parser
from results import table

import ringway.torch

TIMEOUT_SECONDS = 10
FAULTS: dict[str, Callable[[], object]] = {
    "stuck": lambda: time.sleep(600),
    "holds the GIL": lambda: ctypes.PyDLL(None).sleep(600),
    "stopped": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "dead": lambda: os.kill(os.getpid(), signal.SIGKILL),
}


def first_line(size: int, body: Callable[[int, Path], None], mark: str) -> tuple[float, str]:
    """Runs a job until a line of its standard error has `mark`. Returns that line and its time."""
    reader, writer = os.pipe()

    def run_rank(rank: int, folder: Path) -> None:
        os.dup2(writer, 2)
        dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
        try:
            body(rank, folder)
        except RuntimeError:  # Under NCCL, the peers of a dead rank would go on waiting.
            time.sleep(600)

    with tempfile.TemporaryDirectory() as folder, open(reader) as lines:
        context = multiprocessing.get_context("fork")
        ranks = [
            context.Process(target=run_rank, args=(rank, Path(folder))) for rank in range(size)
        ]
        for process in ranks:
            process.start()
        os.close(writer)
        try:
            line = next(line for line in lines if mark in line)
            start = Path(folder, "start")
            return time.time() - (start.stat().st_mtime if start.exists() else 0), line
        finally:
            for process in ranks:
                process.kill()
                process.join()


def seconds_to_answer(size: int, fault: str) -> float:
    def body(rank: int, folder: Path) -> None:
        ringway.torch.watch(TIMEOUT_SECONDS, folder=folder)
        for _ in range(100):
            dist.all_reduce(torch.ones(8))
        if rank == 0:
            (folder / "start").touch()
            FAULTS[fault]()
        dist.all_reduce(torch.ones(8))

    seconds, line = first_line(size, body, "HUNG")
    assert line.startswith("HUNG: Rank 0 "), line
    return seconds - TIMEOUT_SECONDS


def cpu_seconds(task: str) -> float:
    return int(Path(task, "schedstat").read_text().split()[0]) / 1e9


def watching_seconds() -> float:
    """Returns the CPU time of this rank's watcher, and of the thread that answers the watcher."""
    own = [
        f"/proc/self/task/{each.native_id}"
        for each in threading.enumerate()
        if each.name == "ringway-watch"
    ]
    (watcher,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return sum(map(cpu_seconds, [*own, *map(str, Path(f"/proc/{watcher}/task").iterdir())]))


def cost(size: int, seconds: float) -> float:
    """Returns the CPU time that watching takes on one rank, as a fraction of the elapsed time."""

    def body(rank: int, folder: Path) -> None:
        ringway.torch.watch(folder=folder)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512))
        start, before = time.monotonic(), watching_seconds()
        while True:
            model(torch.ones(256, 512)).sum().backward()
            if rank == 0 and (elapsed := time.monotonic() - start) > seconds:
                os.write(2, f"cost {(watching_seconds() - before) / elapsed}\n".encode())
                time.sleep(600)

    return float(first_line(size, body, "cost ")[1].split()[1])


def main() -> None:
    parser = new_parser("bench watch", __doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 16], help="sizes of the jobs")
    parser.add_argument("--rounds", type=int, default=1, help="jobs for each cell")
    flags = parser.parse_args()
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    rows = [["Ranks", "CPU time", *(f"{fault}, s" for fault in FAULTS)]]
    for size in flags.ranks:
        delays = [
            statistics.median(seconds_to_answer(size, fault) for _ in range(flags.rounds))
            for fault in FAULTS
        ]
        rows.append([str(size), f"{cost(size, 20):.2%}", *(f"{delay:.1f}" for delay in delays)])
    print(table(rows), end="")


if __name__ == "__main__":
    main()
