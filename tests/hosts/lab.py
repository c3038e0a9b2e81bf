"""Real ranks for tests: actors, on loopback or on hosts that are network namespaces."""

import contextlib
import enum
import json
import os
import queue
import shutil
import socket
import subprocess
import tempfile
import threading
import time

PATIENCE = 60
UCX_BACK_END = os.environ.get("RINGWAY_TEST_UCX")
TRANSPORTS = ("shm+ucx", "ucx") if UCX_BACK_END else ("auto", "tcp")
TOOLS = ("unshare", "nsenter", "ip", "tc", "nft")


class Code(enum.IntEnum):
    INVALID_ARGUMENT = 1
    MISMATCH = 2
    TIMEOUT = 3
    PEER_LOST = 4
    SYSTEM = 6


def why_no_hosts():
    """Empty if this process can make hosts."""
    if os.geteuid() != 0 or not all(map(shutil.which, TOOLS)):
        return f"hosts need root and {', '.join(TOOLS)}"
    return subprocess.run(["unshare", "--net", "true"], capture_output=True, check=False).stderr


class Namespace:
    """A network of its own, which lasts as long as a process that waits for this one."""

    def __init__(self):
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self.ip("link set lo up")

    def run(self, *command, stdin=""):
        return subprocess.check_output([*self.enter, *command], input=stdin, text=True)

    def ip(self, *commands):
        self.run("ip", "-batch", "-", stdin="\n".join(commands))

    def await_links(self, count):
        """The kernel takes up to a second to mark a new link as running."""
        for _ in range(100):
            if self.run("ip", "link").count("state UP") == count:
                break
            time.sleep(0.05)

    def shape(self, device, rate, burst="128k"):
        self.run("tc", *f"qdisc add dev {device} root handle 1: htb default 1".split())
        self.set_rate(device, rate, burst)

    def set_rate(self, device, rate, burst):
        """Of a shaped device."""
        limit = f"rate {rate} burst {burst} cburst {burst} quantum 65536"
        self.run("tc", *f"class replace dev {device} parent 1: classid 1:1 htb {limit}".split())

    def hurry_acknowledgements(self, device):
        """Lets packets of under 128 bytes pass the queue of a shaped device."""
        lane = f"class add dev {device} parent 1: classid 1:2 htb rate 10gbit quantum 65536"
        short = (
            f"filter add dev {device} parent 1: protocol ip u32 match u16 0 0xff80 at 2 flowid 1:2"
        )
        self.run("tc", "-batch", "-", stdin=f"{lane}\n{short}\n")

    def bytes_sent(self, device):
        (link,) = json.loads(self.run("ip", "-s", "-j", "link", "show", device))
        return link["stats64"]["tx"]["bytes"]

    def close(self):
        self.holder.communicate()


class Hosts(contextlib.AbstractContextManager):
    """Hosts h0, h1 and so on. Interface ethR of each is on the switch of rail R."""

    def __init__(self, count, rails=1, ipv4=True, ipv6=False):
        self.switches = Namespace()
        self.hosts = [Namespace() for _ in range(count)]
        for rail in range(rails):
            wiring = [f"link add name rail{rail} up type bridge"]
            for index, host in enumerate(self.hosts):
                wiring.append(
                    f"link add name h{index}r{rail} up master rail{rail} "
                    f"type veth peer name eth{rail} netns {host.holder.pid}"
                )
            self.switches.ip(*wiring)
            for index, host in enumerate(self.hosts):
                addresses = [f"{self.address(index, rail)}/24"] * ipv4
                addresses += [f"fd00:{rail}::{index + 1}/64 nodad"] * ipv6
                host.ip(
                    *(f"address add {address} dev eth{rail}" for address in addresses),
                    f"link set eth{rail} up",
                )
        for host in self.hosts:
            host.await_links(rails)

    def __getitem__(self, index):
        return self.hosts[index]

    def __exit__(self, *_):
        for namespace in [*self.hosts, self.switches]:
            namespace.close()

    @staticmethod
    def address(index, rail=0):
        return f"10.{rail}.0.{index + 1}"

    def cut(self, index):
        """Drops all packets to and from a host, without a word to anyone."""
        for other, host in enumerate(self.hosts):
            match = 'iifname "eth*"' if other == index else f"ip saddr {self.address(index)}"
            rules = f"type filter hook input priority 0; {match} drop;"
            host.run("nft", f"table inet cut {{ chain in {{ {rules} }}; }}")

    def heal(self):
        for host in self.hosts:
            host.run("nft", "flush ruleset")

    def shape(self, rate, rails):
        for host in self.hosts:
            for rail in range(rails):
                host.shape(f"eth{rail}", rate)

    def bytes_sent(self, index, rail):
        return self[index].bytes_sent(f"eth{rail}")


class Actor:
    """A process that runs actor.cpp."""

    def __init__(self, command, variables):
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            if line.startswith("{"):
                self.lines.put(json.loads(line))
        self.lines.put(None)

    def outcome(self, step):
        """The report on the next step of that name."""
        with contextlib.suppress(queue.Empty):
            while line := self.lines.get(timeout=PATIENCE):
                if line["step"] == step:
                    return line
        raise AssertionError(f"it died or hung before the end of {step}: {self.log()}")

    def passes(self, step):
        line = self.outcome(step)
        assert "error" not in line, line
        return line

    def fails(self, step, code, ranks=None):
        line = self.outcome(step)
        assert line.get("code") == code, line
        assert ranks is None or line["ranks"] == ranks, line
        return line

    def resume(self):
        """Ends the step "pause"."""
        print(file=self.process.stdin, flush=True)

    def signal(self, number):
        """Returns the time, by the actors' clock."""
        moment = time.monotonic()
        self.process.send_signal(number)
        return moment

    def log(self):
        self.errors.seek(0)
        return self.errors.read()

    def close(self):
        self.process.kill()
        self.reader.join()
        self.process.communicate()
        self.errors.close()


class Job(contextlib.ExitStack):
    """Starts actors, and kills those that are left at its end. Settings are RINGWAY_ variables."""

    def __init__(self, build, size, hosts=None, **settings):
        super().__init__()
        self.program = build / "bin/actor"
        self.hosts = hosts
        self.actors = []
        if hosts is None:
            port = self.enter_context(socket.socket())
            port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            port.bind(("127.0.0.1", 0))
            self.meeting_point = port.getsockname()
        else:
            self.meeting_point = (hosts.address(0), 7000)
        address = "{}:{}".format(*self.meeting_point)
        self.settings = {"size": size, "address": address, "secret": "test"} | settings

    def __exit__(self, kind, error, trace):
        if isinstance(error, AssertionError):
            for index, actor in enumerate(self.actors):
                error.add_note(f"actor {index}, status {actor.process.poll()}: {actor.log()}")
        return super().__exit__(kind, error, trace)

    def start(self, rank, steps, host=0, prefix=(), **settings):
        own = self.settings | {"rank": rank, "host": f"h{host}"} | settings
        enter = self.hosts[host].enter if self.hosts else []
        variables = {f"RINGWAY_{name.upper()}": value for name, value in own.items()}
        if "ucx" in own.get("transport", ""):
            variables["UCX_TLS"] = UCX_BACK_END or "tcp"
            if variables["UCX_TLS"] == "tcp":
                variables["UCX_NET_DEVICES"] = "eth0" if self.hosts else "lo"
        actor = Actor([*enter, *prefix, self.program, *steps.split()], variables)
        self.callback(actor.close)
        self.actors.append(actor)
        return actor

    def start_all(self, steps, odd=None, placement=None, **settings):
        """`odd` has the steps of the ranks that differ, and `placement` each rank's host."""
        return [
            self.start(rank, (odd or {}).get(rank, steps), host, **settings)
            for rank, host in enumerate(placement or [0] * self.settings["size"])
        ]


def all_but(actors, *ranks):
    return [actor for rank, actor in enumerate(actors) if rank not in ranks]
