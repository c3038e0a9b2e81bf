"""Times large collectives on links with delay, against Gloo, Open MPI and the simulator.

The hosts are network namespaces on one switch, which requires root. See docs/performance.md.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import on_hosts
from arguments import new_parser, require_hosts
from lab.shaped import JUMBO_EFFICIENCY, ShapedFabric
from libraries import Job, Library, started
from results import table

HOSTS, MEGABITS, MILLISECONDS = (3, 4, 6), (200, 400, 800), (1, 5, 20)
COLLECTIVES = ("allreduce", "allgather", "reducescatter", "broadcast", "alltoall")
TIMEOUT_SECONDS = 120
# If a baseline is this many times slower in the first call, only the first calls are compared.
MAX_SLOWDOWN = 2.5
PAUSE_SECONDS = 0.2  # The ranks have this long to clear their output before each call.


@dataclass(frozen=True)
class Fabric:
    hosts: int
    megabits: int
    milliseconds: float  # This is the delay from one host to another.

    @staticmethod
    def parse(text: str) -> "Fabric":
        hosts, megabits, milliseconds = text.split(",")
        return Fabric(int(hosts), int(megabits), float(milliseconds))

    def __str__(self) -> str:
        return f"{self.hosts} hosts, {self.megabits} Mbit/s, {self.milliseconds:g} ms"

    def cluster(self) -> str:
        return (
            f'efficiency = {JUMBO_EFFICIENCY}\noverhead = "50us"\n'
            f'[[hosts]]\nnames = "h[0-{self.hosts - 1}]"\nswitch = "switch"\n'
            f'bandwidth = "{self.megabits}Mbit/s"\nlatency = "{self.milliseconds / 2}ms"\n'
        )

    def limit(self, collective: str, size: int) -> float:
        """Returns the time in which a host's link carries the bytes that must cross it."""
        others = (self.hosts - 1) / self.hosts
        factor = {"allreduce": 2 * others, "broadcast": 1}.get(collective, others)
        return factor * size * 8 / (self.megabits * 1e6)


# Each two values of two different properties meet in one of these fabrics.
SAMPLE = [
    Fabric(hosts, MEGABITS[(row + column + 2) % 3], milliseconds)
    for (row, hosts), (column, milliseconds) in itertools.product(
        enumerate(HOSTS), enumerate(MILLISECONDS)
    )
]


@dataclass(frozen=True)
class Case:
    fabric: Fabric
    collective: str
    limit: float
    predicted: float
    first_call: float
    seconds: dict[str, float]  # Each library's median time.
    speedups: dict[str, float]  # These are medians of the ratios in each round.

    @property
    def measured(self) -> float:
        return self.seconds["Ringway"]


def measure(flags: argparse.Namespace, fabric: Fabric) -> Iterator[Case]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        cluster = Path(folder, "cluster.toml")
        cluster.write_text(fabric.cluster())
        network = stack.enter_context(
            ShapedFabric(flags.build, cluster, flags.one_queue, flags.congestion_control)
        )
        order = list(network.ranks)
        baselines: list[Library] = []
        if not flags.alone:
            baselines = [
                on_hosts.gloo(flags, network, order),
                on_hosts.open_mpi(flags, network, order, folder),
            ]

        def start(library: Library) -> contextlib.AbstractContextManager[Job]:
            return started(library, fabric.hosts, flags.bytes, TIMEOUT_SECONDS)

        def time_call(job: Job, collective: str) -> float:
            return job.seconds(collective, flags.bytes, 1, time.monotonic() + PAUSE_SECONDS)

        others = [stack.enter_context(start(library)) for library in baselines]
        for collective in flags.collectives.split(","):
            # Each collective gets a new job, so that its first call has to make the connections.
            with start(on_hosts.ringway(flags, network, order)) as ours:
                jobs = [ours, *(job for job in others if collective not in job.library.lacks)]
                first = {job.library.name: time_call(job, collective) for job in jobs}
                close = [
                    job for job in jobs if first[job.library.name] < MAX_SLOWDOWN * first["Ringway"]
                ]
                rounds = [
                    {job.library.name: time_call(job, collective) for job in close}
                    for _ in range(flags.rounds)
                ]
            simulate = ["simulate", str(cluster), collective, "--size", str(flags.bytes), "--json"]
            answer = json.loads(subprocess.check_output([flags.build / "bin/ringway", *simulate]))
            seconds, speedups = {}, {}
            for name in first:
                both = rounds if name in rounds[0] else [first]
                seconds[name] = statistics.median(each[name] for each in both)
                speedups[name] = statistics.median(each[name] / each["Ringway"] for each in both)
            limit = fabric.limit(collective, flags.bytes)
            yield Case(
                fabric, collective, limit, answer["seconds"], first["Ringway"], seconds, speedups
            )


HEADING = ["Fabric", "Collective", "Seconds", "Over the limit", "First call", "Prediction"]
HEADING += ["Speedup over Gloo", "Speedup over Open MPI"]


def row_of(case: Case) -> list[str]:
    speedups = [case.speedups.get(name) for name in ("Gloo", "Open MPI")]
    return [
        str(case.fabric),
        case.collective,
        f"{case.measured:.3f}",
        f"{case.measured / case.limit:.2f}",
        f"{case.first_call / case.measured:.2f}",
        f"{case.predicted / case.measured - 1:+.1%}",
        *(f"{speedup:.2f}" if speedup else "" for speedup in speedups),
    ]


def summary(cases: list[Case]) -> str:
    """Returns a table with the median and the worst case of each figure, by collective."""

    def cell(values: list[float], *, is_less_worse: bool = False, form: str = ".2f") -> str:
        if not values:
            return ""
        worst = min(values) if is_less_worse else max(values)
        return f"{statistics.median(values):{form}} / {worst:{form}}"

    rows = [["Median / worst", *HEADING[3:]]]
    for title in [*dict.fromkeys(case.collective for case in cases), "all"]:
        chosen = [case for case in cases if title in (case.collective, "all")]
        rows.append(
            [
                title,
                cell([case.measured / case.limit for case in chosen]),
                cell([case.first_call / case.measured for case in chosen]),
                cell([abs(case.predicted / case.measured - 1) for case in chosen], form=".1%"),
                *(
                    cell(
                        [case.speedups[name] for case in chosen if name in case.speedups],
                        is_less_worse=True,
                    )
                    for name in ("Gloo", "Open MPI")
                ),
            ]
        )
    return table(rows)


def main() -> None:
    parser = new_parser("bench delay", __doc__)
    parser.add_argument(
        "fabrics",
        nargs="*",
        type=Fabric.parse,
        metavar="HOSTS,MBIT,MS",
        help="such as 4,800,20 (default: nine of the 27 fabrics of --all)",
    )
    parser.add_argument(
        "--all", action="store_true", help=f"hosts {HOSTS} x Mbit/s {MEGABITS} x ms {MILLISECONDS}"
    )
    parser.add_argument("--collectives", default=",".join(COLLECTIVES), help="what to time")
    parser.add_argument("--bytes", type=int, default=64 << 20, help="size of each collective")
    parser.add_argument("--rounds", type=int, default=3, help="calls after the first")
    parser.add_argument("--alone", action="store_true", help="leave out Gloo and Open MPI")
    parser.add_argument("--congestion-control", default="bbr", help="TCP's algorithm")
    parser.add_argument(
        "--one-queue", action="store_true", help="let TCP acknowledgements queue behind data"
    )
    parser.add_argument(
        "--json", type=Path, help="write the cases to this file, for `validate simulator --delay`"
    )
    flags = parser.parse_args()
    require_hosts()
    every = list(itertools.starmap(Fabric, itertools.product(HOSTS, MEGABITS, MILLISECONDS)))
    cases: list[Case] = []
    for fabric in flags.fabrics or (every if flags.all else SAMPLE):
        for case in measure(flags, fabric):
            print(*row_of(case), sep="  ", file=sys.stderr)
            cases.append(case)
    print(table([HEADING, *map(row_of, cases)]), summary(cases), sep="\n", end="")
    if flags.json:
        flags.json.write_text(json.dumps([asdict(case) for case in cases], indent=1))


if __name__ == "__main__":
    main()
