"""Times `ringway explain` on made-up flight-recorder dumps of a large job with one stuck rank.

Each pickled call has 13 frames. The files are in the page cache. See docs/hangs.md.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from arguments import new_parser
from lab.dumps import Recorder
from results import table

TENSOR_RANKS = 8
ROUNDS = 3


def main() -> None:
    parser = new_parser("bench dumps", __doc__)
    parser.add_argument("--ranks", type=int, default=1024, help="a multiple of 8, from 16")
    parser.add_argument("--calls", type=int, default=2000, help="calls in each dump")
    flags = parser.parse_args()
    ranks, stuck = range(flags.ranks), flags.ranks // 2 + 1
    groups = {"world": ranks}
    groups |= {
        f"tp{first // TENSOR_RANKS}": ranks[first : first + TENSOR_RANKS]
        for first in ranks[::TENSOR_RANKS]
    }
    groups |= {f"dp{first}": ranks[first::TENSOR_RANKS] for first in range(TENSOR_RANKS)}

    def calls_of(rank: int) -> str:
        tensor, data = f"tp{rank // TENSOR_RANKS}:all_reduce", f"dp{rank % TENSOR_RANKS}:all_reduce"
        steps = f"{tensor} {tensor} {tensor} {data} " * (flags.calls // 4)
        if rank // TENSOR_RANKS != stuck // TENSOR_RANKS:
            return f"{steps} {tensor} ?{data}"
        return steps if rank == stuck else f"{steps} ?{tensor}"

    rows = [["Format", "MB", "Seconds", "Peak MB"]]
    for name in "pickle", "JSON":
        with tempfile.TemporaryDirectory() as scratch:
            recorder = Recorder(groups, ring=flags.calls)
            folder = recorder.write(
                Path(scratch), [calls_of(rank) for rank in ranks], name == "JSON"
            )
            os.sync()
            times = []
            for _ in range(ROUNDS):
                start = time.monotonic()
                command = [
                    "/usr/bin/time",
                    "-f%M",
                    flags.build / "bin/ringway",
                    "explain",
                    folder,
                    "--json",
                ]
                result = subprocess.run(command, capture_output=True, check=True)
                times.append(time.monotonic() - start)
                assert json.loads(result.stdout)["hang"]["culprits"] == [stuck]
            size = sum(path.stat().st_size for path in folder.iterdir())
            rows.append(
                [
                    name,
                    f"{size / 1e6:.0f}",
                    f"{statistics.median(times):.1f}",
                    f"{int(result.stderr) / 1e3:.0f}",
                ]
            )
    print(table(rows), end="")


if __name__ == "__main__":
    main()
