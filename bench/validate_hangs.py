"""Makes real Gloo jobs hang, and counts the ranks that Ringway and PyTorch's analyser name.

It requires root. tests/lab/hung_jobs.py describes the jobs. The exit status is 1 if Ringway blames
an innocent rank. See docs/hangs.md.
"""

import argparse
import collections
import contextlib
import io
import json
import logging
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from arguments import new_parser, require_hosts
from lab.hung_jobs import FAULTS, Scenario, Truth, draw_scenario, explain, grade, record
from results import table
from torch.distributed.flight_recorder import fr_trace
from torch.distributed.flight_recorder.components.fr_logger import FlightRecorderLogger


def named_by_pytorch(folder: Path) -> set[int]:
    """Returns the ranks that PyTorch's analyser calls missing or culprits, or has no dump of."""
    output = io.StringIO()
    FlightRecorderLogger().logger.handlers = [logging.StreamHandler(output)]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            fr_trace.main([str(folder), "--prefix", "rank_"])
    except Exception as error:
        output.write(str(error))
    lists = re.findall(
        r"(?:missing ranks: |from ranks )\{(.*?)\}|Culprit rank (\d+)", output.getvalue()
    )
    return {int(rank) for both in lists for rank in re.findall(r"\d+", " ".join(both))}


def cases_of(flags: argparse.Namespace, root: Path) -> Iterator[tuple[Scenario, Truth, Path]]:
    """Yields all cases, and first records each one that is not yet under `root`."""
    for seed in range(flags.seed, flags.seed + flags.jobs):
        scenario, folder, truth = draw_scenario(seed), root / str(seed), root / f"{seed}.json"
        if not truth.exists():
            truth.write_text(json.dumps(record(scenario, folder)))
        yield scenario, Truth(*json.loads(truth.read_text())), folder


def main() -> None:
    parser = new_parser("validate hangs", __doc__)
    parser.add_argument("--jobs", type=int, default=342, help="jobs; one in nine is sound")
    parser.add_argument("--seed", type=int, default=0, help="seed of the first job")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the dumps here, and reuse them"
    )
    flags = parser.parse_args()
    require_hosts()
    torch.set_num_threads(1)
    columns = [
        "Jobs",
        "Exact",
        "Decided",
        "Exact if decided",
        "Listed if undecided",
        "Innocent",
        "PyTorch exact if decided",
        "PyTorch innocent",
    ]
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as scratch:
        for scenario, truth, folder in cases_of(flags, flags.keep or Path(scratch)):
            result, theirs = (
                grade(scenario, truth, explain(flags.build, folder)),
                named_by_pytorch(folder),
            )
            is_listed = result in ("exact", "suspected")
            if not is_listed or (truth.is_decided and result != "exact"):
                print(f"{folder.name}: {result} for {truth} in {scenario}", file=sys.stderr)
            cells = [
                True,
                result == "exact",
                truth.is_decided,
                truth.is_decided and result == "exact",
            ]
            cells += [not truth.is_decided and is_listed, result == "innocent"]
            cells += [
                truth.is_decided and theirs == set(truth.guilty),
                bool(theirs - set(truth.guilty)),
            ]
            for row in scenario.fault, "all":
                counts[row].update(
                    column for column, holds in zip(columns, cells, strict=True) if holds
                )
    rows = [[row, *(str(counts[row][column]) for column in columns)] for row in (*FAULTS, "all")]
    print(table([["Fault", *columns], *rows]), end="")
    sys.exit(1 if counts["all"]["Innocent"] else 0)


if __name__ == "__main__":
    main()
