"""Times `ringway channels` on topology files, as one node and as one of many."""

import argparse
import json
import resource
import statistics
import subprocess
from pathlib import Path


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ringway", default="ringway", help="the command")
    parser.add_argument("--best", action="store_true")
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    times = []
    for path in options.files:
        for shape in ([], ["--multi-node"]):
            flags = ["--json", "--no-merge", *shape, *(["--best"] if options.best else [])]
            start = cpu_seconds()
            answer = json.loads(
                subprocess.check_output([options.ringway, "channels", path, *flags])
            )
            times.append(1000 * (cpu_seconds() - start))
            totals = (
                f"{answer['default_total']:g} -> {answer['ring']['total']:g} of {answer['bound']:g}"
            )
            print(f"{times[-1]:7.1f} ms  {path.name} {' '.join(shape)}: {totals} GB/s")
    median = statistics.median(times)
    print(f"CPU time of the whole command: median {median:.0f} ms, at most {max(times):.0f} ms")


if __name__ == "__main__":
    main()
