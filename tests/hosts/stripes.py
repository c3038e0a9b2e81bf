"""Times an all-reduce between two hosts over one shaped link and over two, in turns."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from lab import Hosts, why_no_hosts

ROUNDS = 5


def seconds(build, network, interfaces, size):
    bench = [build / "bin/ringway", "bench", "allreduce", "-b", size, "-e", size, "-n", "3"]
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
        sys.exit("the benchmark failed")
    return json.loads(report)["results"][0]["seconds"]


def main():
    parser = argparse.ArgumentParser("scripts/race-stripes", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--rate", default="1000mbit", help="of each link, as tc writes it")
    parser.add_argument("sizes", nargs="*", default=["1M", "8M", "32M"])
    flags = parser.parse_args()
    if why := why_no_hosts():
        sys.exit(why)
    print("| Size | One link, ms | Two links, ms | Times faster |\n|---|---|---|---|")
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
