"""Launches Ringway and the baselines on the hosts of a shaped fabric."""

import argparse
import shlex
from pathlib import Path

from lab.shaped import ShapedFabric
from libraries import GLOO_LACKS, MALLOC_TUNING, Library, mca

Flags = argparse.Namespace


def ringway(
    flags: Flags, network: ShapedFabric, order: list[str], port: int = 7000, **settings: object
) -> Library:
    command = [*network.launcher(order, port), f"{flags.build}/bin/benchmark_ringway"]
    variables = {f"RINGWAY_{name.upper()}": str(value) for name, value in settings.items()}
    return Library("Ringway", command, [], variables)


def open_mpi(flags: Flags, network: ShapedFabric, order: list[str], folder: str) -> Library:
    """Open MPI starts its ranks with a script that replaces ssh and enters a host's namespace."""
    agent = Path(folder, "enter")
    script = ["#!/bin/sh", "host=$1; shift", "case $host in"]
    for host in order:
        enter = shlex.join([*network.nodes[host].enter, "unshare", "--uts", "sh", "-c"])
        script.append(f'{network.addresses[host]}) exec {enter} "hostname {host}; $*";;')
    agent.write_text("\n".join([*script, "esac\n"]))
    agent.chmod(0o700)
    hosts = ",".join(f"{network.addresses[host]}:{network.ranks[host]}" for host in order)
    mpirun = [f"{flags.cache}/openmpi/bin/mpirun", "--allow-run-as-root", "--host", hosts]
    mpirun += ["--prtemca", "plm_ssh_agent", str(agent), "--prtemca", "plm_ssh_no_tree_spawn", "1"]
    mpirun += ["--bind-to", "none", *mca(pml="ob1", btl="tcp,sm,self", mpi_yield_when_idle=1)]
    mpirun += [word for name in MALLOC_TUNING for word in ("-x", name)]
    program = f"{flags.build}/bin/benchmark_openmpi"
    return Library(
        "Open MPI", [*network.nodes[order[0]].enter, *mpirun, program], [], MALLOC_TUNING
    )


def gloo(flags: Flags, network: ShapedFabric, order: list[str]) -> Library:
    command = [*network.launcher(order), f"{flags.build}/bin/benchmark_gloo"]
    return Library("Gloo", command, [], MALLOC_TUNING | {"GLOO_SOCKET_IFNAME": "eth0"}, GLOO_LACKS)
