"""Races the Python package against Gloo and mpi4py. Start it through scripts/race-python."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import contenders
import race
from contenders import Contender
from results import SIZES, Case, Result, markdown, table

PROGRAM = [sys.executable, str(Path(__file__).with_name("python_contender.py"))]


@dataclass(frozen=True)
class PythonCase(Case):
    """Its `collective` is a task of python_contender.py."""

    torch: bool = True

    @property
    def name(self) -> str:
        kind = "torch" if self.torch else f"mpi4py-{self.collective}"
        return f"{'ddp' if self.collective == 'step' else kind}-{self.ranks}{'-tcp' * self.tcp}"

    @property
    def title(self) -> str:
        how = "" if self.torch else f", {self.collective.replace('-', ' ')}"
        return f"{self.ranks} ranks{', TCP' * self.tcp}{how}"

    @property
    def sizes(self) -> tuple[int, ...]:
        return SIZES[:1] if self.collective == "step" else SIZES


PLACEMENTS = ((2, False), (4, False), (2, True))
AGAINST_GLOO = [
    PythonCase("in-place", 2, goal=25, floor=5),
    *(PythonCase("in-place", ranks, tcp=tcp) for ranks, tcp in PLACEMENTS[1:]),
]
AGAINST_MPI = [
    PythonCase(task, ranks, goal=1, floor=1, tcp=tcp, torch=False)
    for ranks, tcp in PLACEMENTS
    for task in ("in-place", "out-of-place")
]
TRAINING = [PythonCase("step", ranks, tcp=tcp) for ranks, tcp in PLACEMENTS]
CASES = {case.name: case for case in AGAINST_GLOO + AGAINST_MPI + TRAINING}


def running(contender: Contender, library: str) -> Contender:
    """The same launcher and tuning, with the Python program."""
    return replace(contender, command=[*contender.command[:-1], *PROGRAM, library])


def field_of(case: PythonCase, programs: Path, installed: Path) -> list[Contender]:
    own = contenders.ringway(programs, case.ranks, tcp=case.tcp, allocate=False)
    *mpis, gloo = contenders.peers(programs, installed, case.ranks, tcp=case.tcp)
    if case.torch:
        # As under torchrun, neither is pinned; and both get the same allocator.
        own = replace(own, flags=[], environment=own.environment | gloo.environment)
        return [running(own, "torch-ringway"), running(gloo, "torch-gloo")]
    field = [running(own, "ringway")]
    for mpi in mpis:
        library = next(Path(mpi.command[0]).parents[1].glob("lib/libmpi.so.*"))
        chosen = replace(mpi, environment=mpi.environment | {"MPI4PY_LIBMPI": str(library)})
        field.append(running(chosen, "mpi4py"))
    return field


def steps_table(results: dict[Case, list[Result]]) -> str:
    rows = [["A step of DDP", "Ringway, ms", "Gloo, ms", "Times faster"]]
    for case, (result,) in results.items():
        times = (f"{seconds * 1e3:.1f}" for seconds in result.seconds.values())
        rows.append([case.title, *times, f"{result.ratio:.2f}"])
    return table(rows)


def main() -> None:
    options = race.parser_for(CASES, __doc__).parse_args()
    versions: set[str] = set()
    results: dict[Case, list[Result]] = {}
    for case in map(CASES.__getitem__, options.cases or CASES):
        sizes = case.sizes if case in TRAINING else options.sizes or case.sizes
        field = field_of(case, options.programs, options.peers)
        results[case] = race.race(case, field, sizes, options, versions)

    print(f"{len(os.sched_getaffinity(0))} cores; {'; '.join(sorted(versions))}\n")
    for cases, show in ((AGAINST_GLOO, markdown), (AGAINST_MPI, markdown), (TRAINING, steps_table)):
        chosen: dict[Case, list[Result]] = {
            case: results[case] for case in cases if case in results
        }
        if chosen:
            print(show(chosen))


if __name__ == "__main__":
    main()
