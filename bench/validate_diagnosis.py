"""Injects known faults into jobs on shaped networks, and counts what `ringway explain` reports.

It requires root. In each table, a row is the injected fault and a column is the reported cause.
"located" counts the answers that also name the right rank, host or link. See docs/traces.md.
"""

import argparse
import collections
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from arguments import new_parser, require_hosts
from lab.faults import (
    ANSWERS,
    FAULTS,
    Fault,
    Scenario,
    cause_of,
    explain,
    is_located,
    record,
    shaped_fabric,
)

WORKLOADS = [
    ("allreduce", "ring"),
    ("allreduce", "halving-doubling"),
    ("allreduce", "tree"),
    ("allreduce", "direct"),
    ("allgather", "ring"),
    ("allreduce", "two-level"),
]


Case = tuple[Scenario, Fault, Path]


def draw_scenario(generator: random.Random, index: int) -> Scenario:
    collective, algorithm = WORKLOADS[index % len(WORKLOADS)]
    shapes = [(2, 2), (2, 3), (3, 2), (2, 4)]
    return Scenario(
        collective,
        algorithm,
        *generator.choice(shapes[:3] if algorithm == "two-level" else shapes),
        megabits=generator.choice([300, 400, 500]),
        mebibytes=generator.choice([2, 3, 4]) * (2 if collective == "allgather" else 1),
        is_interleaved=generator.random() < 0.5,
    )


def draw_faults(generator: random.Random, scenario: Scenario) -> list[Fault]:
    rank = generator.randrange(len(scenario.hosts) * scenario.ranks_per_host)
    link = generator.choice(scenario.hosts), generator.uniform(0.25, 0.65)
    variant = generator.choice(["thin", "degraded", "traffic"])
    left = generator.uniform(1, 1.5) if variant == "traffic" else generator.uniform(0.4, 0.8)
    return [
        Fault(),
        Fault("late-rank", str(rank), generator.choice([0.02, 0.04, 0.08, 0.15])),
        Fault("slow-link", *link, generator.choice(["out", "in", "both"])),
        Fault("shared-cut", f"leaf{generator.randrange(2)}", left, variant),
    ]


def report(build: Path, cases: list[Case], has_cluster: bool) -> None:
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    errors = []
    for scenario, fault, folder in cases:
        answer = explain(build, folder, has_cluster)
        if fault.kind == "none":
            healthy_seconds = answer["seconds"]
        cause, gain = cause_of(answer), answer["seconds"] / healthy_seconds
        counts[fault.kind][cause] += 1
        if cause == fault.kind and is_located(answer, fault, has_cluster):
            counts[fault.kind]["located"] += 1
            errors.append(abs(answer["suspects"][0]["gain"] / gain - 1))
        elif (fault.kind, cause) != ("none", "healthy"):
            print(
                f"{folder.name}: {cause} for {fault}, {gain:.2f}x, in {scenario}", file=sys.stderr
            )
    columns = [*ANSWERS, "located"]
    print(f"\n| {'With' if has_cluster else 'Without'} `--cluster` | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for kind in FAULTS:
        print(f"| {kind} | {' | '.join(str(counts[kind][column]) for column in columns)} |")
    if errors:
        print(
            f"\nError of the predicted gain: median {statistics.median(errors):.0%}, "
            f"maximum {max(errors):.0%}"
        )


def cases_of(flags: argparse.Namespace, root: Path) -> Iterator[Case]:
    """Yields all cases, and first records each case whose traces are not yet under `root`."""
    generator = random.Random(flags.seed)
    for index in range(flags.scenarios):
        scenario = draw_scenario(generator, index)
        cases = [
            (scenario, fault, root / f"{flags.seed}-{index}-{fault.kind}")
            for fault in draw_faults(generator, scenario)
        ]
        if missing := [case for case in cases if not (case[2] / "cluster.toml").exists()]:
            require_hosts()
            print(f"{index + 1} of {flags.scenarios}: {scenario}", file=sys.stderr)
            with shaped_fabric(flags.build, scenario) as network:
                for case in missing:
                    record(network, *case)
        yield from cases


def main() -> None:
    parser = new_parser("validate diagnosis", __doc__)
    parser.add_argument("--seed", type=int, default=2, help="seed for the fabrics, jobs and faults")
    parser.add_argument(
        "--scenarios", type=int, default=24, help="jobs; each gets every kind of fault"
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the traces here, and reuse them"
    )
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = list(cases_of(flags, flags.keep or Path(scratch)))
        for has_cluster in False, True:
            report(flags.build, cases, has_cluster)


if __name__ == "__main__":
    main()
