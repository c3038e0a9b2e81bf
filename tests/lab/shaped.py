"""Builds a cluster file as a real network: a namespace for each host and switch.

A link is "shaped": the kernel limits it to the rate that the file gives. A latency of
MIN_DELAY or more is added in user space, by delay_line.cpp, where packets enter a switch. A host's
cable gets the delay of both its directions there, which keeps every round trip as long as it should
be.
"""

import collections
import contextlib
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lab.hosts import Namespace

MAX_CABLES = 200
STREAM_PORT = 7100
# An idle shaped link lets this much data through at once, which a real cable does not. So the
# burst must be small compared with a message.
BURST = "32k"

SINK = """
import socket, sys
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
print(flush=True)
peer, space = listener.accept()[0], bytearray(1 << 20)
while peer.recv_into(space, len(space), socket.MSG_TRUNC | socket.MSG_WAITALL):
    pass
"""
SOURCE = """
import socket, struct, sys
peer, block = socket.create_connection((sys.argv[1], int(sys.argv[2]))), bytes(1 << 20)
SO_MAX_PACING_RATE = 47
peer.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, struct.pack("Q", int(sys.argv[3])))
while True:
    peer.sendall(block)
"""
EFFICIENCY = 1448 / 1514  # An Ethernet frame carries this fraction of TCP payload.
JUMBO_EFFICIENCY = 8948 / 9014  # A link with about this efficiency gets frames of 9,000 bytes.
MIN_DELAY = 100e-6


class Port(NamedTuple):
    device: str
    peer: str
    gigabytes: float
    delay: float  # Packets that arrive at this port are held for this many seconds.


class ShapedFabric(contextlib.ExitStack):
    """Switches route by the fewest hops, and hash among equal paths."""

    def __init__(
        self,
        build: Path,
        cluster: Path | str,
        has_one_queue: bool = False,
        congestion_control: str = "bbr",
    ) -> None:
        super().__init__()
        self.build = build
        self.has_one_queue = has_one_queue
        self.congestion_control = congestion_control
        described = subprocess.check_output([build / "bin/ringway", "fabric", cluster, "--json"])
        self.fabric = json.loads(described)
        self.ranks: dict[str, int] = {host["name"]: host["ranks"] for host in self.fabric["hosts"]}
        self.nodes: dict[str, Namespace] = {}
        self.ports: dict[str, list[Port]] = collections.defaultdict(list)
        self.addresses = {
            name: f"10.0.{index // 250}.{index % 250 + 1}"
            for index, name in enumerate([*self.ranks, *self.fabric["switches"]])
        }
        if sum(link["count"] for link in self.fabric["links"]) > MAX_CABLES:
            sys.exit(f"{cluster} has more than {MAX_CABLES} cables.")

    def __enter__(self) -> "ShapedFabric":
        for name in self.addresses:
            self.nodes[name] = self.enter_context(contextlib.closing(Namespace()))
            settings = ["fib_multipath_hash_policy=1"]
            settings += [f"ip_forward={int(name not in self.ranks)}", "conf.all.rp_filter=0"]
            self.nodes[name].run("sysctl", *(f"net.ipv4.{setting}" for setting in settings))
        for link in self.fabric["links"]:
            for _ in range(link["count"]):
                self._connect(link)
        routes = collections.defaultdict(list)
        for host in self.ranks:
            for name, route in self._routes_to(host):
                routes[name].append(route)
        for name, commands in routes.items():
            self.nodes[name].ip(*commands)
        for name, node in self.nodes.items():
            node.await_links(len(self.ports[name]))
            self._delay_ports(name)
        return self

    def _connect(self, link: dict[str, Any]) -> None:
        (left, right), gigabytes = link["between"], link["bandwidth"]
        mtu = 9000 if abs(link["efficiency"] - JUMBO_EFFICIENCY) < 1e-3 else 1500
        near, far = (f"eth{len(self.ports[name])}" for name in (left, right))
        there = self.nodes[right].holder.pid
        self.nodes[left].ip(f"link add name {near} type veth peer name {far} netns {there}")
        for name, device, peer in ((left, near, right), (right, far, left)):
            delay = link["latency"] * (2 if peer in self.ranks else 1)
            is_delayed = link["latency"] >= MIN_DELAY and name not in self.ranks
            self.ports[name].append(Port(device, peer, gigabytes, delay if is_delayed else 0))
            address = f"address add {self.addresses[name]}/16 dev {device} noprefixroute"
            self.nodes[name].ip(address, f"link set {device} mtu {mtu} up")
            self.nodes[name].shape(device, f"{gigabytes * 8e9:.0f}bit", BURST)
            if link["queue"]:
                self.nodes[name].limit_queue(device, link["queue"] * gigabytes * 1e9)
            if not self.has_one_queue:
                self.nodes[name].prioritize_acknowledgements(device)

    def _delay_ports(self, name: str) -> None:
        """Routes what arrives at each delayed port through a delay line of its own."""
        ports = [port for port in self.ports[name] if port.delay]
        # A late delay line would add to the delay, so it runs ahead of the ranks.
        command = [*self.nodes[name].enter, "nice", "-n", "-15", f"{self.build}/bin/delay_line"]
        cores = len(os.sched_getaffinity(0))
        for first in range(min(cores, len(ports))):
            lines = [f"{port.device}delay={port.delay}" for port in ports[first::cores]]
            process = self.enter_context(
                subprocess.Popen([*command, *lines], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            assert process.stdout
            assert process.stdout.readline(), "The delay line did not start."
        for table, port in enumerate(ports, 1000):
            self.nodes[name].ip(
                f"link set {port.device}delay mtu 9000 txqueuelen 10000 up",
                f"route add default dev {port.device}delay table {table}",
                f"rule add iif {port.device} table {table}",
            )

    def _routes_to(self, host: str) -> Iterator[tuple[str, str]]:
        """Yields each node that can reach `host`, with the command that adds its route."""
        hops, reached = {host: 0}, [host]

        def forwards(name: str) -> bool:
            return name == host or name not in self.ranks

        for name in reached:
            for port in self.ports[name] if forwards(name) else []:
                if port.peer not in hops:
                    hops[port.peer] = hops[name] + 1
                    reached.append(port.peer)
        for name in reached[1:]:
            next_hops = [
                f"nexthop via {self.addresses[port.peer]} dev {port.device} onlink"
                for port in self.ports[name]
                if forwards(port.peer) and hops[port.peer] < hops[name]
            ]
            # A namespace may not choose every algorithm as its default, but a route may.
            how = f"congctl {self.congestion_control} {' '.join(next_hops)}"
            yield name, f"route add {self.addresses[host]} {how}"

    def bytes_sent(self, name: str, peer: str) -> int:
        ports = self.ports[name]
        return sum(self.nodes[name].bytes_sent(port.device) for port in ports if port.peer == peer)

    @contextlib.contextmanager
    def throttled(self, name: str, peer: str, fraction: float) -> Iterator[None]:
        """Slows the cables from `name` to `peer` to this fraction of their rate."""

        def set_rates(fraction: float) -> None:
            for port in self.ports[name]:
                if port.peer == peer:
                    rate = f"{fraction * port.gigabytes * 8e9:.0f}bit"
                    self.nodes[name].set_rate(port.device, rate, BURST)

        set_rates(fraction)
        try:
            yield
        finally:
            set_rates(1)

    def launcher(self, order: Sequence[str], port: int = 7000) -> list[str]:
        """Returns a command that runs its arguments once for each rank of the hosts in `order`."""
        hosts = [host for host in order for _ in range(max(1, self.ranks[host]))]
        script = [
            f"export RINGWAY_SIZE={len(hosts)} RINGWAY_SECRET=test",
            f"export RINGWAY_ADDRESS={self.addresses[hosts[0]]}:{port}",
            "trap 'kill $ranks' TERM",
        ]
        for rank, host in enumerate(hosts):
            own = ["env", f"RINGWAY_RANK={rank}", f"RINGWAY_HOST={host}", *self.nodes[host].enter]
            script.append(f'{shlex.join(own)} "$@" & ranks="$ranks $!"')
        script.append("for rank in $ranks; do wait $rank || failed=1; done; exit ${failed-0}")
        return ["env", "ranks=", "sh", "-c", "\n".join(script), "launcher"]

    @contextlib.contextmanager
    def traffic(self) -> Iterator[None]:
        """Runs the background flows and collectives of the cluster file."""
        with contextlib.ExitStack() as stack:

            def start(*command: object, **how: Any) -> "subprocess.Popen[Any]":
                process = subprocess.Popen([str(word) for word in command], **how)
                stack.enter_context(process)
                stack.callback(process.terminate)
                return process

            for port, flow in enumerate(self.fabric["traffic"], STREAM_PORT):
                if "collective" in flow:
                    bench = ["bench", flow["collective"], "--algorithm", flow["algorithm"], "-c", 0]
                    bench += ["-b", flow["bytes"], "-e", flow["bytes"], "-n", 100_000]
                    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                    ringway = [self.build / "bin/ringway", *bench]
                    start(*self.launcher(flow["hosts"], port), *ringway, **quiet)
                    continue
                sink, source = (self.nodes[flow[end]].enter for end in ("to", "from"))
                place = self.addresses[flow["to"]], port
                rate = int((flow["rate"] or 1000) * 1e9 * EFFICIENCY)
                listening = start(*sink, sys.executable, "-c", SINK, *place, stdout=subprocess.PIPE)
                assert listening.stdout
                listening.stdout.readline()
                start(*source, sys.executable, "-c", SOURCE, *place, rate)
            time.sleep(1)
            yield
