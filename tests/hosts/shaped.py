"""A cluster file built of network namespaces: one for each host and switch, with shaped links."""

import collections
import contextlib
import json
import shlex
import subprocess
import sys
import time

from lab import Namespace

MOST_CABLES = 200
STREAM_PORT = 7100
# An idle link lets so much through at once, as no cable would; it must be small beside a message.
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
PAYLOAD = 1448 / 1514

Port = collections.namedtuple("Port", "device peer gigabytes")


class ShapedFabric(contextlib.ExitStack):
    """Switches route by the fewest hops, and hash among equal paths. Latency is not emulated."""

    def __init__(self, build, cluster, has_one_queue=False):
        super().__init__()
        self.build = build
        self.has_one_queue = has_one_queue
        described = subprocess.check_output([build / "bin/ringway", "fabric", cluster, "--json"])
        self.fabric = json.loads(described)
        self.ranks = {host["name"]: host["ranks"] for host in self.fabric["hosts"]}
        self.nodes = {}
        self.ports = collections.defaultdict(list)
        self.addresses = {
            name: f"10.0.{index // 250}.{index % 250 + 1}"
            for index, name in enumerate([*self.ranks, *self.fabric["switches"]])
        }
        if sum(link["count"] for link in self.fabric["links"]) > MOST_CABLES:
            sys.exit(f"{cluster} has more than {MOST_CABLES} cables")

    def __enter__(self):
        for name in self.addresses:
            self.nodes[name] = self.enter_context(contextlib.closing(Namespace()))
            settings = ["tcp_congestion_control=bbr", "fib_multipath_hash_policy=1"]
            settings += [f"ip_forward={int(name not in self.ranks)}", "conf.all.rp_filter=0"]
            self.nodes[name].run("sysctl", *(f"net.ipv4.{setting}" for setting in settings))
        for link in self.fabric["links"]:
            for _ in range(link["count"]):
                self._connect(*link["between"], link["bandwidth"])
        routes = collections.defaultdict(list)
        for host in self.ranks:
            for name, route in self._routes_to(host):
                routes[name].append(route)
        for name, commands in routes.items():
            self.nodes[name].ip(*commands)
        for name, node in self.nodes.items():
            node.await_links(len(self.ports[name]))
        return self

    def _connect(self, left, right, gigabytes):
        near, far = (f"eth{len(self.ports[name])}" for name in (left, right))
        there = self.nodes[right].holder.pid
        self.nodes[left].ip(f"link add name {near} type veth peer name {far} netns {there}")
        for name, device, peer in ((left, near, right), (right, far, left)):
            self.ports[name].append(Port(device, peer, gigabytes))
            address = f"address add {self.addresses[name]}/16 dev {device} noprefixroute"
            self.nodes[name].ip(address, f"link set {device} up")
            self.nodes[name].shape(device, f"{gigabytes * 8e9:.0f}bit", BURST)
            if not self.has_one_queue:
                self.nodes[name].hurry_acknowledgements(device)

    def _routes_to(self, host):
        hops, reached = {host: 0}, [host]
        forwards = lambda name: name == host or name not in self.ranks  # noqa: E731
        for name in reached:
            for port in self.ports[name] if forwards(name) else []:
                if port.peer not in hops:
                    hops[port.peer] = hops[name] + 1
                    reached.append(port.peer)
        for name in reached[1:]:
            ways = [
                f"nexthop via {self.addresses[port.peer]} dev {port.device} onlink"
                for port in self.ports[name]
                if forwards(port.peer) and hops[port.peer] < hops[name]
            ]
            yield name, f"route add {self.addresses[host]} {' '.join(ways)}"

    def bytes_sent(self, name, peer):
        ports = self.ports[name]
        return sum(self.nodes[name].bytes_sent(port.device) for port in ports if port.peer == peer)

    @contextlib.contextmanager
    def throttled(self, name, peer, share):
        """Leaves the cables from `name` to `peer` that share of their rate."""

        def set_rates(share):
            for port in self.ports[name]:
                if port.peer == peer:
                    rate = f"{share * port.gigabytes * 8e9:.0f}bit"
                    self.nodes[name].set_rate(port.device, rate, BURST)

        set_rates(share)
        try:
            yield
        finally:
            set_rates(1)

    def launcher(self, order, port=7000):
        """A command that runs its arguments once for each rank of the hosts in `order`."""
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
    def traffic(self):
        """Runs the file's competing flows and collectives."""
        with contextlib.ExitStack() as stack:

            def start(*command, **how):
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
                rate = int((flow["rate"] or 1000) * 1e9 * PAYLOAD)
                listening = start(*sink, sys.executable, "-c", SINK, *place, stdout=subprocess.PIPE)
                listening.stdout.readline()
                start(*source, sys.executable, "-c", SOURCE, *place, rate)
            time.sleep(1)
            yield
