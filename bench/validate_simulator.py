"""Compares the simulator's predictions with times measured on shaped networks.

It builds each cluster file out of network namespaces, which requires root. A second table shows
what RINGWAY_CLUSTER gains when the hosts are in a bad order. See docs/simulation.md.
"""

import argparse
import collections
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from arguments import ROOT, new_parser, require_hosts
from lab.shaped import ShapedFabric
from libraries import Library, started
from on_hosts import open_mpi, ringway
from results import table

ROUNDS = 5

Flags = argparse.Namespace


class Case(NamedTuple):
    fabric: str
    order: str
    traffic: bool
    algorithm: str
    predicted: float
    measured: float


def orders(network: ShapedFabric) -> dict[str, list[str]]:
    """Returns the file's order of hosts, and a bad order that changes the leaf at every host."""
    leaves = collections.defaultdict(list)
    for host in filter(network.ranks.get, network.ranks):
        leaves[network.ports[host][0].peer].append(host)
    interleaved = itertools.chain(*itertools.zip_longest(*leaves.values()))
    return {"good": list(itertools.chain(*leaves.values())), "bad": list(filter(None, interleaved))}


def measure(flags: Flags, network: ShapedFabric, libraries: list[Library]) -> list[list[float]]:
    """Returns the times of single calls, indexed by round and then by library."""
    with contextlib.ExitStack() as stack:
        ranks = sum(network.ranks.values())
        jobs = [stack.enter_context(started(each, ranks, flags.bytes)) for each in libraries]
        return [[job.seconds("allreduce", flags.bytes, 1) for job in jobs] for _ in range(ROUNDS)]


def predict(flags: Flags, *words: str) -> float:
    command = [
        flags.build / "bin/ringway",
        "simulate",
        *words,
        "--size",
        str(flags.bytes),
        "--json",
    ]
    return float(json.loads(subprocess.check_output(command))["seconds"])


def compare(flags: Flags, cluster: Path, network: ShapedFabric) -> Iterator[Case]:
    traffic = bool(network.fabric["traffic"])
    algorithms = flags.algorithms.split(",")
    for (kind, order), algorithm in itertools.product(orders(network).items(), algorithms):
        words = [str(cluster), "allreduce", "--algorithm", algorithm, "--order", ",".join(order)]
        settings = {"algorithm": algorithm}
        if flags.connections:
            words += ["--flows", str(flags.connections)]
            settings["connections"] = flags.connections
        predicted = predict(flags, *words)
        job = ringway(flags, network, order, 7000, **settings)
        measured = statistics.median(time for (time,) in measure(flags, network, [job]))
        print(f"{cluster.stem}, {kind} order, {algorithm}: {measured:.3f} s", file=sys.stderr)
        yield Case(cluster.stem, kind, traffic, algorithm, predicted, measured)


def gain(flags: Flags, cluster: Path, network: ShapedFabric) -> list[str]:
    """Returns a row that compares a planned all-reduce with a plain ring and with Open MPI."""
    order = orders(network)["bad"]
    with tempfile.TemporaryDirectory() as folder:
        libraries = [
            ringway(flags, network, order, 7001, cluster=cluster),
            ringway(flags, network, order, 7002, algorithm="ring"),
            open_mpi(flags, network, order, folder),
        ]
        rounds = measure(flags, network, libraries)
    times = [f"{1000 * statistics.median(times):.0f}" for times in zip(*rounds, strict=True)]
    ratios = [
        f"{statistics.median(each[other] / each[0] for each in rounds):.2f}" for other in (1, 2)
    ]
    return [cluster.stem, *times, *ratios]


def report(cases: list[Case]) -> None:
    rows = [["Fabric", "Order", "Algorithm", "Predicted, ms", "Measured, ms", "Error"]]
    errors = {case: case.predicted / case.measured - 1 for case in cases}
    for case, error in errors.items():
        times = [f"{1000 * seconds:.0f}" for seconds in (case.predicted, case.measured)]
        rows.append([case.fabric, case.order, case.algorithm, *times, f"{error:+.1%}"])
    print(table(rows))
    for title, chosen in (
        ("All", cases),
        ("No traffic", [case for case in cases if not case.traffic]),
    ):
        sizes = [abs(errors[case]) for case in chosen]
        if sizes:
            print(f"{title}: median error {statistics.median(sizes):.1%}, largest {max(sizes):.1%}")


def plot(cases: list[Case], delayed: list[dict[str, Any]], path: Path) -> None:
    import matplotlib.pyplot as plt  # noqa: PLC0415 - only plotting needs it

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "validation", "font.size": 9})
    figure, panel = plt.subplots(figsize=(5.5, 4.5), layout="constrained")
    measured = [1000 * case["seconds"]["Ringway"] for case in delayed]
    times = [1000 * case.measured for case in cases] + measured
    ends = [0.8 * min(times), 1.25 * max(times)]
    low, high = ([factor * end for end in ends] for factor in (0.9, 1.1))
    panel.fill_between(ends, low, high, color="0.92", label="within 10%")
    panel.plot(ends, ends, color="0.5", linewidth=0.8)
    if delayed:
        predicted = [1000 * case["predicted"] for case in delayed]
        panel.plot(measured, predicted, "+", color="C4", label="five collectives, links with delay")
    algorithms = dict.fromkeys(case.algorithm for case in cases)
    for (index, algorithm), traffic in itertools.product(enumerate(algorithms), (False, True)):
        chosen = [case for case in cases if (case.algorithm, case.traffic) == (algorithm, traffic)]
        panel.plot(
            [1000 * case.measured for case in chosen],
            [1000 * case.predicted for case in chosen],
            "os^Dv"[index % 5],
            color=f"C{index}",
            fillstyle="none" if traffic else "full",
            label=algorithm + ", background traffic" * traffic,
        )
    panel.set(xlabel="measured, ms", ylabel="predicted, ms", xlim=ends, ylim=ends)
    panel.set(xscale="log", yscale="log")
    panel.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = new_parser("validate simulator", __doc__)
    parser.add_argument("--bytes", type=int, default=8 << 20, help="size of the all-reduce")
    parser.add_argument(
        "--algorithms", default="ring,tree,halving-doubling", help="algorithms to compare"
    )
    parser.add_argument(
        "--connections", type=int, help="TCP connections between two ranks, if not the default"
    )
    parser.add_argument(
        "--one-queue", action="store_true", help="let TCP acknowledgements queue behind data"
    )
    parser.add_argument("--plot", type=Path, metavar="SVG", help="write a plot to this file")
    parser.add_argument(
        "--delay", type=Path, metavar="JSON", help="also plot these cases of `scripts/bench delay`"
    )
    default = sorted(ROOT.glob("bench/fabrics/*.toml"), reverse=True)
    parser.add_argument(
        "clusters",
        nargs="*",
        type=Path,
        default=default,
        metavar="CLUSTER",
        help="cluster files (default: those in bench/fabrics)",
    )
    flags = parser.parse_args()
    require_hosts()
    cases: list[Case] = []
    gains = [
        [
            "Bad order",
            "RINGWAY_CLUSTER, ms",
            "Ring, ms",
            "Open MPI, ms",
            "Speedup over ring",
            "Speedup over Open MPI",
        ]
    ]
    for cluster in flags.clusters:
        with ShapedFabric(flags.build, cluster, flags.one_queue) as network, network.traffic():
            cases += compare(flags, cluster, network)
            gains.append(gain(flags, cluster, network))
    report(cases)
    print(f"\n{table(gains)}", end="")
    if flags.plot:
        plot(cases, json.loads(flags.delay.read_text()) if flags.delay else [], flags.plot)


if __name__ == "__main__":
    main()
