"""Times `ringway simulate` against SimGrid, and on up to 16,384 hosts. See docs/simulation.md."""

import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from arguments import new_parser
from results import table

ROUNDS = 5
SIZE = "1GiB"


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    kibibytes: int


def run(*command: object) -> Run:
    """Measures peak memory with GNU time, because a direct child would inherit Python's peak."""
    start = time.perf_counter()
    words = ["/usr/bin/time", "--format=%M", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return Run(done.stdout, time.perf_counter() - start, int(done.stderr.split()[-1]))


def write_job(folder: Path, hosts: int, *, shuffled: bool) -> tuple[Path, Path]:
    """Writes a host file, and a cluster of 16-host leaves under one spine, oversubscribed 2:1."""
    cluster, order = folder / f"{hosts}.toml", folder / f"{hosts}.hosts"
    cluster.write_text(
        '[fabric]\nshape = "leaf-spine"\nhosts_per_leaf = 16\nspines = 1\noversubscription = 2\n'
        f'[[hosts]]\nnames = "h[0-{hosts - 1}]"\nbandwidth = "100Gbit/s"\n'
    )
    numbers = random.Random(0).sample(range(hosts), hosts) if shuffled else range(hosts)
    order.write_text("".join(f"h{number}\n" for number in numbers))
    return cluster, order


def simulate(programs: Path, job: tuple[Path, Path], algorithm: str, *more: str) -> Run:
    flags = ["--size", SIZE, "--algorithm", algorithm, "--order", f"@{job[1]}", "--json", *more]
    return run(programs / "ringway", "simulate", job[0], "allreduce", *flags)


def against_simgrid(programs: Path, folder: Path) -> str:
    job = write_job(folder, 512, shuffled=False)
    simgrid = [programs / "simgrid_peer", job[0], "allreduce", SIZE, "ring", "h[0-511]"]
    rounds = [
        [
            run(*simgrid),
            simulate(programs, job, "ring", "--flows=1"),
            simulate(programs, job, "ring", "--flows=1", "--exact"),
        ]
        for _ in range(ROUNDS)
    ]
    rows = [["Ring on 512 hosts", "Prediction, ms", "Run time, s", "Speedup"]]
    for index, name in enumerate(["SimGrid", "Ringway", "Ringway, `--exact`"]):
        answer = json.loads(rounds[0][index].output)
        predicted = answer["seconds"] if index else answer
        seconds = statistics.median(each[index].seconds for each in rounds)
        ratio = statistics.median(each[0].seconds / each[index].seconds for each in rounds)
        rows.append([name, f"{1000 * predicted:.2f}", f"{seconds:.3g}", f"{ratio:.0f}"])
    return table(rows)


def growth(programs: Path, folder: Path) -> str:
    counts = (164, 1638, 16384)
    rows = [["Hosts", *map(str, counts), "Largest growth per 10x hosts: time, memory"]]
    algorithms = ("ring", "halving-doubling", "tree", "double-tree")
    for algorithm, shuffled in itertools.product(algorithms, (False, True)):
        jobs = [write_job(folder, hosts, shuffled=shuffled) for hosts in counts]
        rounds = [[simulate(programs, job, algorithm) for job in jobs] for _ in range(3)]
        runs = [sorted(each, key=lambda one: one.seconds)[1] for each in zip(*rounds, strict=True)]
        pairs = list(itertools.pairwise(runs))
        slower = max(large.seconds / small.seconds for small, large in pairs)
        larger = max(large.kibibytes / small.kibibytes for small, large in pairs)
        costs = [f"{each.seconds:.2g} s, {each.kibibytes / 1024:.0f} MiB" for each in runs]
        rows.append([algorithm + ", shuffled" * shuffled, *costs, f"{slower:.1f}, {larger:.1f}"])
        print(rows[-1], file=sys.stderr)
    return table(rows)


def main() -> None:
    programs = new_parser("bench simulator", __doc__).parse_args().build / "bin"
    with tempfile.TemporaryDirectory() as folder:
        print(against_simgrid(programs, Path(folder)), flush=True)
        print(growth(programs, Path(folder)), end="")


if __name__ == "__main__":
    main()
