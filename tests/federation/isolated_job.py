"""Runs a federation of network-isolated parties, and prints as JSON what each party received.

Start this script in a new network namespace, where the coordinator then runs. Each party gets a
namespace of its own, with a link to the coordinator's namespace only. Beside each party runs a tap:
a TLS proxy that holds the party's key and records, decrypted, all that the coordinator sends.
"""

import asyncio
import contextlib
import json
import os
import socket
import ssl
import subprocess
import sys

COORDINATOR = "10.9.0.1"
PORT = 7000


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def address_of(rank):
    return f"10.9.{rank + 1}.2"


def context(protocol, folder, name):
    made = ssl.SSLContext(protocol)
    made.load_cert_chain(f"{folder}/{name}.pem", f"{folder}/{name}.key")
    made.load_verify_locations(f"{folder}/authority.pem")
    return made


async def copy(reader, writer, record):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            record += data
            writer.write(data)


async def run_through_tap(name, command):
    received = bytearray()

    async def tap(from_party, to_party):
        as_party = context(ssl.PROTOCOL_TLS_CLIENT, "real", name)
        from_coordinator, to_coordinator = await asyncio.open_connection(
            COORDINATOR, PORT, ssl=as_party
        )
        await asyncio.gather(
            copy(from_party, to_coordinator, bytearray()),
            copy(from_coordinator, to_party, received),
        )

    as_coordinator = context(ssl.PROTOCOL_TLS_SERVER, "tap", "coordinator")
    async with await asyncio.start_server(tap, "127.0.0.1", PORT, ssl=as_coordinator):
        variables = {
            "RINGWAY_COORDINATOR": f"127.0.0.1:{PORT}",
            "RINGWAY_CERTIFICATE": f"real/{name}.pem",
            "RINGWAY_KEY": f"real/{name}.key",
            "RINGWAY_AUTHORITY": "tap/authority.pem",
        }
        party = await asyncio.create_subprocess_exec(
            *command, env=os.environ | variables, stdout=subprocess.PIPE
        )
        output, _ = await party.communicate()
    return {"output": output.decode(), "received": received.decode("latin-1")}


def attempt(address):
    try:
        socket.create_connection((address, PORT), timeout=5).close()
    except OSError as error:
        return error.strerror
    return "connected"


def run_party(rank, parties):
    print("ready", flush=True)
    sys.stdin.readline()  # The coordinator's side has now created this party's link.
    ip(
        "link set lo up",
        f"address add {address_of(rank)} peer {COORDINATOR} dev uplink",
        "link set uplink up",
    )
    others = [attempt(address_of(other)) for other in range(len(parties)) if other != rank]
    name = list(parties)[rank]
    report = asyncio.run(run_through_tap(name, parties[name]))
    print(json.dumps(report | {"others": others}))


def run_coordinator(parties, merges):
    ip("link set lo up", f"address add {COORDINATOR}/32 dev lo")
    command = ["ringway", "coordinator", "--listen", f"{COORDINATOR}:{PORT}"]
    command += ["--parties", ",".join(parties), "--authority", "real/authority.pem"]
    command += ["--certificate", "real/coordinator.pem", "--key", "real/coordinator.key"]
    command += [f"--merge={merge}" for merge in merges]
    coordinator = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    log = coordinator.stderr.readline()  # The first line says that it is listening.
    processes = []
    for rank in range(len(parties)):
        process = subprocess.Popen(
            ["unshare", "--net", sys.executable, __file__, json.dumps(parties), str(rank)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        process.stdout.readline()
        ip(
            f"link add to{rank} type veth peer name uplink netns {process.pid}",
            f"link set to{rank} up",
            f"route add {address_of(rank)} dev to{rank}",
        )
        print(file=process.stdin, flush=True)
    reports = [json.loads(process.communicate()[0]) for process in processes]
    print(json.dumps({"parties": reports, "coordinator": log + coordinator.communicate()[1]}))


if __name__ == "__main__":
    if sys.argv[2].isdigit():
        run_party(int(sys.argv[2]), json.loads(sys.argv[1]))
    else:
        run_coordinator(json.loads(sys.argv[1]), sys.argv[2:])
