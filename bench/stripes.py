"""Times an all-reduce between two namespace hosts, over one shaped link and over two links.

It requires root. See docs/performance.md.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from arguments import new_parser, require_hosts
from lab import Hosts

ROUNDS = 5


def seconds(build: Path, network: Hosts, interfaces: str, size: str) -> float:
    bench = [f"{build}/bin/ringway", "bench", "allreduce", "-b", size, "-e", size, "-n", "3"]
    settings = {"SIZE": "2", "ADDRESS": "10.0.0.1:7000", "SECRET": "test", "INTERFACES": interfaces}
    ranks = [
        subprocess.Popen(
            [*network[rank].enter, *bench, "--json"],
            env=os.environ
            | {f"RINGWAY_{name}": value for name, value in settings.items()}
            | {"RINGWAY_RANK": str(rank), "RINGWAY_HOST": f"h{rank}"},
            stdout=subprocess.PIPE,
        )
        for rank in range(2)
    ]
    report, _ = (rank.communicate()[0] for rank in ranks)
    if any(rank.returncode for rank in ranks):
        sys.exit("The benchmark failed.")
    return float(json.loads(report)["results"][0]["seconds"])


def main() -> None:
    parser = new_parser("bench stripes", __doc__)
    parser.add_argument("--rate", default="1000mbit", help="rate of each link, in tc's notation")
    parser.add_argument(
        "sizes", nargs="*", default=["1M", "8M", "32M"], metavar="SIZE", help="default: 1M 8M 32M"
    )
    flags = parser.parse_args()
    require_hosts()
    print("| Size | One link, ms | Two links, ms | Speedup |\n|---|---|---|---|")
    with Hosts(2, rails=2) as network:
        network.shape(flags.rate, rails=2)
        for size in flags.sizes:
            rounds = [
                [seconds(flags.build, network, interfaces, size) for interfaces in ("eth0", "eth")]
                for _ in range(ROUNDS)
            ]
            one, two = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
            ratio = statistics.median(first / second for first, second in rounds)
            print(f"| {size} | {one:.1f} | {two:.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
