"""Races Ringway against MPI and Gloo. Start it through scripts/race."""

import argparse
import contextlib
import json
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

import contenders
from results import CASES, Case, Result, markdown, plot

TURN_SECONDS = 0.02
LAUNCHES = 3  # Times also depend on which physical pages a process happens to get.
HOPELESS = 8  # A peer this many times slower than the best one gets no further turns.


def take_turns(
    jobs: list[contenders.Job], case: Case, size: int, calls: dict[str, int], first: int = 0
) -> dict[str, float]:
    """Times the jobs in `calls`. A peer that outlasts the patience is ended and leaves `jobs`."""
    times = {}
    entrants = [job for job in jobs if job.contender.name in calls]
    first %= max(1, len(entrants))
    for job in entrants[first:] + entrants[:first]:
        name = job.contender.name
        try:
            times[name] = job.seconds(case.collective, size, calls[name])
        except TimeoutError as error:
            if job is jobs[0]:
                raise
            print(f"  {error}, and retires", file=sys.stderr)
            job.retire()
            jobs.remove(job)
    return times


def race_one_size(
    jobs: list[contenders.Job], case: Case, size: int, rounds: int
) -> list[dict[str, float]]:
    """Each round gives every contender one turn. Ringway's job is the first."""
    trial = take_turns(jobs, case, size, {job.contender.name: 1 for job in jobs})
    quick = {name: 100 for name, seconds in trial.items() if seconds < TURN_SECONDS / 100}
    trial |= take_turns(jobs, case, size, quick)
    best = min(list(trial.values())[1:])
    calls = {
        name: max(3, round(TURN_SECONDS / seconds))
        for name, seconds in trial.items()
        if name == "Ringway" or seconds < HOPELESS * best
    }
    return [trial | take_turns(jobs, case, size, calls, first) for first in range(rounds)]


def summarise(size: int, rounds: list[dict[str, float]]) -> Result:
    names = [name for name in rounds[0] if all(name in times for times in rounds)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in names}
    peer = min(list(medians)[1:], key=medians.__getitem__)
    ratios = [times[peer] / times["Ringway"] for times in rounds]
    low, ratio, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return Result(size, medians, peer, ratio, (low, high))


def race(
    case: Case,
    field: list[contenders.Contender],
    sizes: Sequence[int],
    options: argparse.Namespace,
    versions: set[str],
) -> list[Result]:
    print(f"racing {case.name}", file=sys.stderr)
    rounds: dict[int, list[dict[str, float]]] = defaultdict(list)
    for _ in range(options.launches):
        with contextlib.ExitStack() as stack:
            jobs = [
                stack.enter_context(contenders.started(contender, case.ranks, max(sizes)))
                for contender in field
                if case.collective not in contender.lacks
            ]
            versions.update(job.version for job in jobs)
            for size in sizes:
                rounds[size] += race_one_size(jobs, case, size, options.rounds)
    results = [summarise(size, rounds[size]) for size in sizes]
    print(" ", *(f"{result.ratio:.2f}" for result in results), file=sys.stderr)
    return results


def parser_for(cases: Collection[str], description: str | None) -> argparse.ArgumentParser:
    def known(name: str) -> str:
        if name not in cases:
            raise argparse.ArgumentTypeError(f"there is no case {name}")
        return name

    parser = argparse.ArgumentParser(description=description)
    names = f"default: {', '.join(cases)}"
    parser.add_argument("cases", nargs="*", type=known, metavar="CASE", help=names)
    parser.add_argument("--programs", type=Path, required=True, help="the build's bin folder")
    parser.add_argument("--peers", type=Path, required=True, help="holds openmpi/ and mpich/")
    parser.add_argument("--sizes", type=int, nargs="+", help="in bytes")
    parser.add_argument("--launches", type=int, default=LAUNCHES)
    parser.add_argument("--rounds", type=int, default=5, help="for each launch; at least 2")
    return parser


def main() -> None:
    parser = parser_for(CASES, __doc__)
    parser.add_argument("--json", type=Path, help="where to write every contender's median times")
    parser.add_argument("--plot", type=Path, help="where to write a plot of the ratios")
    options = parser.parse_args()

    versions: set[str] = set()
    results: dict[Case, list[Result]] = {}
    for case in map(CASES.__getitem__, options.cases or CASES):
        field = [
            contenders.ringway(options.programs, case.ranks, tcp=case.tcp, allocate=case.allocate),
            *contenders.peers(options.programs, options.peers, case.ranks, tcp=case.tcp),
        ]
        results[case] = race(case, field, options.sizes or case.sizes, options, versions)

    print(f"{len(os.sched_getaffinity(0))} cores; {'; '.join(sorted(versions))}\n")
    print(markdown(results))
    if options.json:
        rows = {case.title: [asdict(result) for result in row] for case, row in results.items()}
        options.json.write_text(json.dumps(rows, indent=1))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
