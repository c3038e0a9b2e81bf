"""Times the Python package against PyTorch's Gloo and against mpi4py. See docs/performance.md."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import collectives
import libraries
from libraries import Library
from results import Case, Result, markdown

PROGRAM = [sys.executable, str(Path(__file__).with_name("timing_loop.py"))]


@dataclass(frozen=True)
class PythonCase(Case):
    """Here, `collective` names a task of timing_loop.py."""

    torch: bool = True

    @property
    def name(self) -> str:
        kind = "torch" if self.torch else "mpi4py"
        return f"{kind}{self._task('-')}-{self.ranks}{'-tcp' * self.tcp}"

    @property
    def title(self) -> str:
        return f"{self.ranks} ranks{', TCP' * self.tcp}{self._task(', ').replace('-', ' ')}"

    def _task(self, separator: str) -> str:
        return "" if self.torch and self.collective == "in-place" else separator + self.collective


PLACEMENTS = ((2, False), (4, False), (2, True))
AGAINST_GLOO = [PythonCase("in-place", ranks, tcp=tcp) for ranks, tcp in PLACEMENTS]
AGAINST_GLOO.append(PythonCase("bucket", 2))  # This is a zero-copy buffer, as DDP gets one.
AGAINST_MPI = [
    PythonCase(task, ranks, tcp=tcp, torch=False)
    for ranks, tcp in PLACEMENTS
    for task in ("in-place", "out-of-place")
]
AGAINST_MPI.append(PythonCase("tensor", 2, torch=False))
CASES = {case.name: case for case in AGAINST_GLOO + AGAINST_MPI}


def in_python(native: Library, name: str) -> Library:
    """Keeps the launcher and the tuning of `native`, but runs the Python timing loop."""
    return replace(native, command=[*native.command[:-1], *PROGRAM, name])


def libraries_of(case: PythonCase, programs: Path, installed: Path) -> list[Library]:
    own = libraries.ringway(programs, case.ranks, tcp=case.tcp, allocate=False, bind=not case.torch)
    *mpis, gloo = libraries.baselines(programs, installed, case.ranks, tcp=case.tcp)
    if case.torch:
        # As under torchrun, neither backend is pinned. Both get the same allocator.
        own = replace(own, environment=own.environment | gloo.environment)
        return [in_python(own, "torch-ringway"), in_python(gloo, "torch-gloo")]
    compared = [in_python(own, "ringway")]
    for mpi in mpis:
        library = next(Path(mpi.command[0]).parents[1].glob("lib/libmpi.so.*"))
        chosen = replace(mpi, environment=mpi.environment | {"MPI4PY_LIBMPI": str(library)})
        compared.append(in_python(chosen, "mpi4py"))
    return compared


def main() -> None:
    options = collectives.parser_for("bench python", CASES, __doc__).parse_args()
    versions: set[str] = set()
    results: dict[Case, list[Result]] = {}
    for case in map(CASES.__getitem__, options.cases or CASES):
        sizes = options.sizes or case.sizes
        compared = libraries_of(case, options.build / "bin", options.cache)
        results[case] = collectives.measure_case(case, compared, sizes, options, versions)

    print(f"{len(os.sched_getaffinity(0))} cores; {'; '.join(sorted(versions))}\n")
    for cases in (AGAINST_GLOO, AGAINST_MPI):
        chosen: dict[Case, list[Result]] = {
            case: results[case] for case in cases if case in results
        }
        if chosen:
            print(markdown(chosen))


if __name__ == "__main__":
    main()
