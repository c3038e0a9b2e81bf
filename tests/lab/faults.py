"""Records the traces of a job with a known fault, and checks what `ringway explain` finds.

A scenario is one job on one shaped fabric. A fault has the name of the cause that `explain` should
report: "late-rank", "slow-link" or "shared-cut" (the uplinks are the bottleneck).
"""

import contextlib
import dataclasses
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.shaped import ShapedFabric

CALLS = 5
FAULTS = ("none", "late-rank", "slow-link", "shared-cut")
ANSWERS = ("healthy", "late-rank", "slow-link", "shared-cut", "unknown", "other")

Answer = dict[str, Any]


@dataclasses.dataclass
class Scenario:
    """A job on a fabric whose uplinks are not oversubscribed."""

    collective: str = "allreduce"
    algorithm: str = "ring"
    leaves: int = 2
    hosts_per_leaf: int = 2
    megabits: int = 400
    mebibytes: int = 3
    is_interleaved: bool = False  # If true, consecutive hosts are on different leaves.

    @property
    def ranks_per_host(self) -> int:
        return 2 if self.algorithm == "two-level" else 1

    @property
    def hosts(self) -> list[str]:
        numbers = range(self.leaves * self.hosts_per_leaf)
        by_place = sorted(numbers, key=lambda number: number % self.hosts_per_leaf)
        return [f"h{number}" for number in (by_place if self.is_interleaved else numbers)]

    def cluster(self, uplink: float | None = None, has_traffic: bool = False) -> str:
        """Returns the cluster file. `uplink` is the uplinks' rate as a multiple of a host's."""
        text = 'efficiency = 0.9564\noverhead = "50us"\nlatency = "10us"\n'
        uplink_megabits = self.megabits * (uplink or self.hosts_per_leaf)
        for leaf in range(self.leaves):
            first, switch = leaf * self.hosts_per_leaf, f'switch = "leaf{leaf}"'
            text += f'[[hosts]]\nnames = "h[{first}-{first + self.hosts_per_leaf - 1}]"\n{switch}\n'
            text += f'bandwidth = "{self.megabits}Mbit/s"\nranks = {self.ranks_per_host}\n'
            text += f'[[hosts]]\nnames = "store{leaf}"\n{switch}\nranks = 0\n'
            text += f'bandwidth = "{self.megabits * self.hosts_per_leaf}Mbit/s"\n'
            text += f'[[links]]\nbetween = ["leaf{leaf}", "spine"]\n'
            text += f'bandwidth = "{uplink_megabits}Mbit/s"\n'
        for index, ends in enumerate([(0, 1), (1, 0)] * 2 * has_traffic):
            text += f'[[traffic]]\nname = "copy{index}"\n'
            text += 'from = "store{}"\nto = "store{}"\n'.format(*ends)
        return text


@dataclasses.dataclass
class Fault:
    """`place` names a rank, a host or a leaf.

    `strength` is the delay in seconds, or the link's remaining rate as a multiple of a host's.
    `variant` is "out", "in" or "both" for a slow link. For the uplinks it is "thin" (all uplinks
    are slow), "degraded" (one is slow) or "traffic" (all are slow, and carry background traffic).
    """

    kind: str = "none"
    place: str = ""
    strength: float = 0
    variant: str = ""


@contextlib.contextmanager
def injected(network: ShapedFabric, scenario: Scenario, fault: Fault) -> Iterator[None]:
    """Applies a fault of the network while the context is open."""
    with contextlib.ExitStack() as stack:

        def throttle(near: str, far: str, fraction: float, directions: str) -> None:
            for ends, direction in ((near, far), "out"), ((far, near), "in"):
                if directions in (direction, "both"):
                    stack.enter_context(network.throttled(*ends, fraction))

        if fault.kind == "slow-link":
            throttle(fault.place, network.ports[fault.place][0].peer, fault.strength, fault.variant)
        if fault.kind == "shared-cut":
            every = [f"leaf{leaf}" for leaf in range(scenario.leaves)]
            for leaf in [fault.place] if fault.variant == "degraded" else every:
                throttle(leaf, "spine", fault.strength / scenario.hosts_per_leaf, "both")
        if fault.variant == "traffic":
            stack.enter_context(network.traffic())
        yield


@contextlib.contextmanager
def shaped_fabric(build: Path, scenario: Scenario) -> Iterator[ShapedFabric]:
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        print(scenario.cluster(has_traffic=True), file=file, flush=True)
        with ShapedFabric(build, file.name) as network:
            yield network


def record(network: ShapedFabric, scenario: Scenario, fault: Fault, folder: Path) -> None:
    """Runs the job, and writes its traces and a cluster file into `folder`.

    The cluster file shows thin uplinks, but none of the other faults.
    """
    floats = scenario.mebibytes << 18
    call = f"floats:{floats}"
    if scenario.collective == "allgather":
        call = f"allgather:{floats // len(scenario.hosts)}"
    late = fault.place if fault.kind == "late-rank" else "none"
    script = f"[ $RINGWAY_RANK = {late} ] && delay=sleep:{fault.strength}; "
    script += f"exec {network.build}/bin/actor" + f" $delay {call}" * CALLS
    settings = {"RINGWAY_TRACE": str(folder / "traces"), "RINGWAY_ALGORITHM": scenario.algorithm}
    with injected(network, scenario, fault):
        command = [*network.launcher(scenario.hosts), "sh", "-c", script]
        subprocess.run(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True, timeout=120
        )
    uplink = fault.strength if fault.variant in ("thin", "traffic") else None
    (folder / "cluster.toml").write_text(scenario.cluster(uplink))


def explain(build: Path, folder: Path, has_cluster: bool) -> Answer:
    cluster = ["--cluster", f"{folder}/cluster.toml"] * has_cluster
    command = [f"{build}/bin/ringway", "explain", f"{folder}/traces", *cluster, "--json"]
    (answer,) = json.loads(subprocess.check_output(command))["traces"]
    return dict(answer)


def cause_of(answer: Answer) -> str:
    cause = answer["suspects"][0]["cause"] if answer["suspects"] else answer["verdict"]
    return str(cause) if cause in ANSWERS else "other"


def is_located(answer: Answer, fault: Fault, has_cluster: bool) -> bool:
    """Checks that the first suspect has the fault's place. Only a cluster file names switches."""
    first = answer["suspects"][0]
    if fault.kind == "late-rank":
        return bool(first["ranks"] == [int(fault.place)])
    if fault.kind == "slow-link":
        return fault.place in first["hosts"]
    leaf = fault.place if fault.variant == "degraded" else "leaf"
    return not has_cluster or any(leaf in link for link in first["links"])
