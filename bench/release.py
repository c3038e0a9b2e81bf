"""Times this tree's library against the library of an earlier commit, and fails if it is slower.

One program runs with either library. A launch starts one job with each library, and measures the
two alternately, for a few milliseconds each. It gives one ratio for each size: this tree's median
time divided by the earlier library's. Rounds within a launch are not independent, because times
depend on which physical pages a process happens to get. So the result is the median over launches.

Among hundreds of sizes, some look slow by chance. So each size that looks slow is measured again
with more launches, up to two times, and only the new launches count. A size fails if it is more
than 5% slower in the last of these passes. Run this on an idle machine.
"""

import contextlib
import math
import os
import secrets
import socket
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import libraries
from arguments import ROOT, new_parser
from collectives import add_cases
from results import SIZES, Case, size_text, table

LAST_RELEASE = "6bfaecb"
MAX_RATIO = 1.05
SUSPICIOUS_RATIO = 1.025  # This is well below the limit, so that noise rarely hides a slow size.
LAUNCHES = (7, 15, 41)  # Each pass makes this many launches.
CONFIDENCE = 0.95
MEASUREMENT_SECONDS = 0.005
ROUNDS = 4
ROUNDS_OF_LONG_CALLS = 2

# sendrecv comes last, because it starts the progress thread, which the blocking calls do without.
COLLECTIVES = (
    *("allreduce", "reducescatter", "allgather", "alltoall", "broadcast", "reduce", "gather"),
    *("scatter", "barrier", "sendrecv"),
)
CASES = {
    case.name: case
    for ranks in (2, 4)
    for case in [
        *(Case(name, ranks, tcp=tcp) for tcp in (False, True) for name in COLLECTIVES),
        Case("allreduce", ranks, allocate=True),
    ]
}


class Point(NamedTuple):
    case: Case
    size: int


class Estimate(NamedTuple):
    """The median of the launches' ratios, and a confidence interval for it."""

    ratio: float
    low: float
    high: float
    launches: int

    def __str__(self) -> str:
        return f"{self.ratio:.2f} ({self.low:.2f}-{self.high:.2f})"


def estimate(ratios: list[float]) -> Estimate:
    """The interval is the sign test's, which assumes nothing about the shape of the noise."""
    ordered, count = sorted(ratios), len(ratios)

    def chance_of_missing(dropped: int) -> float:
        return math.ldexp(2 * sum(math.comb(count, k) for k in range(dropped + 1)), -count)

    dropped = 0
    while chance_of_missing(dropped + 1) <= 1 - CONFIDENCE:
        dropped += 1
    return Estimate(statistics.median(ordered), ordered[dropped], ordered[-1 - dropped], count)


def default_sizes(case: Case) -> tuple[int, ...]:
    """The largest size takes as long as all others together, so only all-reduce gets it."""
    if case.collective == "barrier":
        return SIZES[:1]
    return case.sizes if case.collective == "allreduce" else case.sizes[:-1]


def build_library(commit: str) -> Path:
    """Builds only the library of a commit, and returns the build folder, which is kept."""
    name = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "--short", commit], text=True)
    source = ROOT / "build/earlier" / name.strip()
    build = source / "build"
    if not (build / "build.ninja").exists():
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        flags = ["-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF", "-DRINGWAY_CUDA=OFF"]
        configure = ["cmake", "-G", "Ninja", "-S", str(source), "-B", str(build), *flags]
        subprocess.run(configure, stdout=subprocess.DEVNULL, check=True)
    cores = str(len(os.sched_getaffinity(0)))
    subprocess.run(["ninja", "-C", build, "-j", cores, "ringway"], stdout=sys.stderr, check=True)
    return build


class Comparison:
    """Measures the library of the build folder `earlier` and that of the folder `current`."""

    def __init__(self, earlier: Path, current: Path) -> None:
        self.program = str(current / "bin/benchmark_ringway")
        self.folders = [str(build.resolve() / "lib") for build in (earlier, current)]
        self.calls: dict[Point, int] = {}
        for folder in self.folders:
            variables = os.environ | {"LD_LIBRARY_PATH": folder}
            loaded = subprocess.check_output(["ldd", self.program], env=variables, text=True)
            if f"=> {folder}/libringway.so" not in loaded:
                sys.exit(f"{self.program} does not load the library from {folder}.")

    @contextlib.contextmanager
    def started(self, folder: str, case: Case, largest: int) -> Iterator[libraries.Job]:
        # While this socket exists, only rank 0 can take its port.
        with socket.socket() as port:
            port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            port.bind(("127.0.0.1", 0))
            variables = {
                "LD_LIBRARY_PATH": folder,
                "RINGWAY_ADDRESS": "{}:{}".format(*port.getsockname()),
                "RINGWAY_SECRET": secrets.token_hex(),
                "RINGWAY_TRANSPORT": "tcp" if case.tcp else "auto",
            }
            command = [*libraries.shell_launcher(case.ranks), self.program]
            flags = ["pin", "allocate"] if case.allocate else ["pin"]
            library = libraries.Library(folder, command, flags, variables)
            with libraries.started(library, case.ranks, largest) as job:
                yield job

    def measure(self, jobs: list[libraries.Job], point: Point) -> list[float]:
        """Returns each job's median time. The jobs take turns in the order ABBA."""

        def seconds(index: int, calls: int) -> float:
            return jobs[index].seconds(point.case.collective, point.size, calls)

        if point not in self.calls:
            calls = 1
            for _ in range(2):  # The first estimate is too low, because one call is hard to time.
                fastest = min(seconds(0, calls), seconds(1, calls))
                calls = math.ceil(MEASUREMENT_SECONDS / fastest)
            self.calls[point] = calls
        times: list[list[float]] = [[], []]
        for number in range(ROUNDS if self.calls[point] > 1 else ROUNDS_OF_LONG_CALLS):
            for index in (1, 0) if number % 2 else (0, 1):
                times[index].append(seconds(index, self.calls[point]))
        return [statistics.median(each) for each in times]

    def launch(self, points: list[Point], step: int) -> Iterator[tuple[Point, float]]:
        """Yields each point's ratio. If `step` is -1, this tree's job starts and runs first."""
        case, largest = points[0].case, max(point.size for point in points)
        with contextlib.ExitStack() as stack:
            contexts = (self.started(folder, case, largest) for folder in self.folders[::step])
            jobs = [stack.enter_context(context) for context in contexts]
            for point in points:
                earlier, current = self.measure(jobs, point)[::step]
                yield point, current / earlier

    def run_pass(self, points: list[Point], launches: int) -> dict[Point, Estimate]:
        """Spreads each point's launches over the pass, so that a noisy spell spoils only a few."""
        by_job = defaultdict(list)
        for point in points:
            by_job[point.case.ranks, point.case.tcp, point.case.allocate].append(point)
        ratios = defaultdict(list)
        print(f"Measuring {len(points)} sizes in {launches} launches", end="", file=sys.stderr)
        for number in range(launches):
            print(".", end="", file=sys.stderr, flush=True)
            for together in by_job.values():
                for point, ratio in self.launch(together, -1 if number % 2 else 1):
                    ratios[point].append(ratio)
        print(file=sys.stderr)
        return {point: estimate(ratios[point]) for point in points}


def report(results: dict[Point, Estimate]) -> bool:
    """Prints the results, and returns true if no size is too slow."""
    sizes = sorted({point.size for point in results})
    rows = [["Time, relative to the earlier library", *map(size_text, sizes)]]
    for case in dict.fromkeys(point.case for point in results):
        rows.append([case.title, *(str(results.get(Point(case, size), "")) for size in sizes)])
    print(table(rows))
    mean = statistics.geometric_mean(result.ratio for result in results.values())
    unsure = sum(result.ratio <= MAX_RATIO < result.high for result in results.values())
    slow = {point: result for point, result in results.items() if result.ratio > MAX_RATIO}
    print(f"Each cell has the median and its {CONFIDENCE:.0%} confidence interval.")
    print(f"The geometric mean of all {len(results)} medians is {mean:.3f}.")
    print(f"Medians above {MAX_RATIO}: {len(slow)}. Other intervals that reach above it: {unsure}.")
    for (case, size), result in slow.items():
        print(f"Too slow: {case.name} at {size} B, {result} in {result.launches} launches.")
    return not slow


def main() -> None:
    parser = new_parser("bench release", __doc__)
    parser.add_argument("commit", nargs="?", default=LAST_RELEASE, help="the earlier commit")
    parser.add_argument(
        "--built", type=Path, metavar="FOLDER", help="use this build folder in place of a commit"
    )
    add_cases(parser, CASES, "--cases")
    options = parser.parse_args()
    comparison = Comparison(options.built or build_library(options.commit), options.build)
    cases = [case for name, case in CASES.items() if name in (options.cases or CASES)]
    points = [Point(case, size) for case in cases for size in options.sizes or default_sizes(case)]

    results: dict[Point, Estimate] = {}
    for launches in LAUNCHES:
        if points:
            results |= comparison.run_pass(points, launches)
        points = [point for point in points if results[point].ratio > SUSPICIOUS_RATIO]
    sys.exit(0 if report(results) else 1)


if __name__ == "__main__":
    main()
