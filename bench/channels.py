"""Times `ringway channels` on topology files, with and without --multi-node."""

import json
import resource
import statistics
import subprocess
from pathlib import Path

from arguments import new_parser


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = new_parser("bench channels", __doc__)
    parser.add_argument("--best", action="store_true", help="also search for better rings")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="topology files")
    options = parser.parse_args()
    times = []
    for path in options.files:
        for shape in ([], ["--multi-node"]):
            flags = ["--json", "--no-merge", *shape, *(["--best"] if options.best else [])]
            start = cpu_seconds()
            answer = json.loads(
                subprocess.check_output([options.build / "bin/ringway", "channels", path, *flags])
            )
            times.append(1000 * (cpu_seconds() - start))
            totals = (
                f"{answer['default_total']:g} -> {answer['ring']['total']:g} of {answer['bound']:g}"
            )
            print(f"{times[-1]:7.1f} ms  {path.name} {' '.join(shape)}: {totals} GB/s")
    median = statistics.median(times)
    print(f"CPU time of the whole command: median {median:.0f} ms, maximum {max(times):.0f} ms")


if __name__ == "__main__":
    main()
