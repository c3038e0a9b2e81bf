"""Injects faults into jobs on shaped networks, and counts what `ringway explain` makes of them."""

import argparse
import collections
import contextlib
import dataclasses
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import why_no_hosts
from shaped import ShapedFabric

CALLS = 5
FAULTS = ("none", "late-rank", "slow-link", "shared-cut")
ANSWERS = ("healthy", "late-rank", "slow-link", "shared-cut", "unknown", "other")
WORK = [
    ("allreduce", "ring"),
    ("allreduce", "halving-doubling"),
    ("allreduce", "tree"),
    ("allreduce", "direct"),
    ("allgather", "ring"),
    ("allreduce", "two-level"),
]


@dataclasses.dataclass
class Scene:
    """A job on a fabric whose uplinks can carry all that their hosts send."""

    collective: str = "allreduce"
    algorithm: str = "ring"
    leaves: int = 2
    hosts_per_leaf: int = 2
    megabits: int = 400
    mebibytes: int = 3
    is_dealt: bool = False  # Whether each host is on another leaf than the one before it.

    @property
    def ranks_per_host(self):
        return 2 if self.algorithm == "two-level" else 1

    @property
    def hosts(self):
        numbers = range(self.leaves * self.hosts_per_leaf)
        by_place = sorted(numbers, key=lambda number: number % self.hosts_per_leaf)
        return [f"h{number}" for number in (by_place if self.is_dealt else numbers)]

    def cluster(self, uplink=None, has_traffic=False):
        """`uplink` is in units of a host's rate."""
        text = 'efficiency = 0.9564\noverhead = "50us"\nlatency = "10us"\n'
        thick = self.megabits * (uplink or self.hosts_per_leaf)
        for leaf in range(self.leaves):
            first, switch = leaf * self.hosts_per_leaf, f'switch = "leaf{leaf}"'
            text += f'[[hosts]]\nnames = "h[{first}-{first + self.hosts_per_leaf - 1}]"\n{switch}\n'
            text += f'bandwidth = "{self.megabits}Mbit/s"\nranks = {self.ranks_per_host}\n'
            text += f'[[hosts]]\nnames = "store{leaf}"\n{switch}\nranks = 0\n'
            text += f'bandwidth = "{self.megabits * self.hosts_per_leaf}Mbit/s"\n'
            text += f'[[links]]\nbetween = ["leaf{leaf}", "spine"]\nbandwidth = "{thick}Mbit/s"\n'
        for index, ends in enumerate([(0, 1), (1, 0)] * 2 * has_traffic):
            text += f'[[traffic]]\nname = "copy{index}"\n'
            text += 'from = "store{}"\nto = "store{}"\n'.format(*ends)
        return text


@dataclasses.dataclass
class Fault:
    kind: str = "none"
    place: str = ""  # A rank, a host or a leaf.
    strength: float = 0  # Seconds of delay, or what is left of the link in units of a host's rate.
    manner: str = ""


def draw_scene(chance, index):
    collective, algorithm = WORK[index % len(WORK)]
    shapes = [(2, 2), (2, 3), (3, 2), (2, 4)]
    return Scene(
        collective,
        algorithm,
        *chance.choice(shapes[:3] if algorithm == "two-level" else shapes),
        megabits=chance.choice([300, 400, 500]),
        mebibytes=chance.choice([2, 3, 4]) * (2 if collective == "allgather" else 1),
        is_dealt=chance.random() < 0.5,
    )


def draw_faults(chance, scene):
    rank = chance.randrange(len(scene.hosts) * scene.ranks_per_host)
    link = chance.choice(scene.hosts), chance.uniform(0.25, 0.65)
    manner = chance.choice(["thin", "degraded", "traffic"])
    left = chance.uniform(1, 1.5) if manner == "traffic" else chance.uniform(0.4, 0.8)
    return [
        Fault(),
        Fault("late-rank", str(rank), chance.choice([0.02, 0.04, 0.08, 0.15])),
        Fault("slow-link", *link, chance.choice(["out", "in", "both"])),
        Fault("shared-cut", f"leaf{chance.randrange(2)}", left, manner),
    ]


@contextlib.contextmanager
def injected(network, scene, fault):
    """A thin cut is all uplinks, as the cluster file says. It knows nothing of the other faults."""
    with contextlib.ExitStack() as stack:

        def throttle(near, far, share, ways):
            for ends, way in ((near, far), "out"), ((far, near), "in"):
                if ways in (way, "both"):
                    stack.enter_context(network.throttled(*ends, share))

        if fault.kind == "slow-link":
            throttle(fault.place, network.ports[fault.place][0].peer, fault.strength, fault.manner)
        if fault.kind == "shared-cut":
            every = [f"leaf{leaf}" for leaf in range(scene.leaves)]
            for leaf in [fault.place] if fault.manner == "degraded" else every:
                throttle(leaf, "spine", fault.strength / scene.hosts_per_leaf, "both")
        if fault.manner == "traffic":
            stack.enter_context(network.traffic())
        yield


@contextlib.contextmanager
def built(build, scene):
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        print(scene.cluster(has_traffic=True), file=file, flush=True)
        with ShapedFabric(build, file.name) as network:
            yield network


def record(network, scene, fault, folder):
    """Leaves the traces and the cluster file in `folder`."""
    floats = scene.mebibytes << 18
    call = f"floats:{floats}"
    if scene.collective == "allgather":
        call = f"allgather:{floats // len(scene.hosts)}"
    late = fault.place if fault.kind == "late-rank" else "none"
    script = f"[ $RINGWAY_RANK = {late} ] && nap=sleep:{fault.strength}; "
    script += f"exec {network.build}/bin/actor" + f" $nap {call}" * CALLS
    settings = {"RINGWAY_TRACE": str(folder / "traces"), "RINGWAY_ALGORITHM": scene.algorithm}
    with injected(network, scene, fault):
        command = [*network.launcher(scene.hosts), "sh", "-c", script]
        subprocess.run(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True, timeout=120
        )
    uplink = fault.strength if fault.manner in ("thin", "traffic") else None
    (folder / "cluster.toml").write_text(scene.cluster(uplink))


def explain(build, folder, has_cluster):
    cluster = ["--cluster", folder / "cluster.toml"] * has_cluster
    command = [build / "bin/ringway", "explain", folder / "traces", *cluster, "--json"]
    (answer,) = json.loads(subprocess.check_output(command))["traces"]
    return answer


def cause_of(answer):
    cause = answer["suspects"][0]["cause"] if answer["suspects"] else answer["verdict"]
    return cause if cause in ANSWERS else "other"


def is_placed(answer, fault, has_cluster):
    """Whether the first suspect includes the fault's place. Only a cluster file names switches."""
    first = answer["suspects"][0]
    if fault.kind == "late-rank":
        return first["ranks"] == [int(fault.place)]
    if fault.kind == "slow-link":
        return fault.place in first["hosts"]
    leaf = fault.place if fault.manner == "degraded" else "leaf"
    return not has_cluster or any(leaf in link for link in first["links"])


def report(build, cases, has_cluster):
    counts = collections.defaultdict(collections.Counter)
    errors = []
    for scene, fault, folder in cases:
        answer = explain(build, folder, has_cluster)
        if fault.kind == "none":
            sound_seconds = answer["seconds"]
        cause, gain = cause_of(answer), answer["seconds"] / sound_seconds
        counts[fault.kind][cause] += 1
        if cause == fault.kind and is_placed(answer, fault, has_cluster):
            counts[fault.kind]["placed"] += 1
            errors.append(abs(answer["suspects"][0]["gain"] / gain - 1))
        elif (fault.kind, cause) != ("none", "healthy"):
            print(f"{folder.name}: {cause} for {fault}, {gain:.2f}x, in {scene}", file=sys.stderr)
    columns = [*ANSWERS, "placed"]
    print(f"\n| {'With' if has_cluster else 'Without'} `--cluster` | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for kind in FAULTS:
        print(f"| {kind} | {' | '.join(str(counts[kind][column]) for column in columns)} |")
    if errors:
        print(
            f"\nError of the gain: median {statistics.median(errors):.0%}, most {max(errors):.0%}"
        )


def cases_of(flags, root):
    """Records those that `root` does not have yet."""
    chance = random.Random(flags.seed)
    for index in range(flags.scenes):
        scene = draw_scene(chance, index)
        cases = [
            (scene, fault, root / f"{flags.seed}-{index}-{fault.kind}")
            for fault in draw_faults(chance, scene)
        ]
        if lacking := [case for case in cases if not (case[2] / "cluster.toml").exists()]:
            if why := why_no_hosts():
                sys.exit(why)
            print(f"{index + 1} of {flags.scenes}: {scene}", file=sys.stderr)
            with built(flags.build, scene) as network:
                for case in lacking:
                    record(network, *case)
        yield from cases


def main():
    parser = argparse.ArgumentParser("scripts/inject-faults", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--seed", type=int, default=2, help="draws the fabrics, jobs and faults")
    parser.add_argument("--scenes", type=int, default=24, help="each runs with every kind of fault")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep and reuse the traces")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = list(cases_of(flags, flags.keep or Path(scratch)))
        for has_cluster in False, True:
            report(flags.build, cases, has_cluster)


if __name__ == "__main__":
    main()
