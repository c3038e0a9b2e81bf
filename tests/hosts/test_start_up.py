"""Tests that the bootstrap names its faults, and that unauthenticated clients do no harm."""

import contextlib
import hmac
import json
import os
import random
import re
import socket
import struct
import time
from pathlib import Path

import pytest
from lab import Code, all_but


def connect(address):
    for _ in range(500):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(address, timeout=10)
        time.sleep(0.02)
    raise AssertionError(f"nothing listens at {address}")


def authenticate(connection, secret):
    """Runs the client's side of the handshake, as handshake.hpp specifies. Returns its success."""
    key = hmac.digest(secret.encode(), b"start-up of ", "sha256")
    hello = connection.recv(40, socket.MSG_WAITALL)
    assert hello.startswith(b"ringway1")
    nonces = hello[8:] + os.urandom(32)
    connection.sendall(nonces[32:] + hmac.digest(key, b"D" + nonces, "sha256"))
    return connection.recv(32, socket.MSG_WAITALL) == hmac.digest(key, b"L" + nonces, "sha256")


def framed(message):
    return struct.pack("!I", len(message)) + message


def status(actor, field):
    text = Path(f"/proc/{actor.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", text)[1])


def test_a_missing_rank_is_named_early_and_at_the_timeout(job):
    four = job(4, timeout="2s")
    actors = [four.start(rank, "") for rank in (0, 1, 3)]
    for actor in actors:
        assert "rank 2 did not join" in actor.fails("start", Code.TIMEOUT, [2])["error"]
    assert actors[0].log() == "ringway: start-up has waited 0.5 s for rank 2\n"


def test_a_missing_rank_0_is_named(job):
    error = job(2, timeout="300ms").start(1, "").fails("start", Code.TIMEOUT, [0])["error"]
    assert "rank 0 is not listening at 127.0.0.1:" in error


def test_a_duplicate_rank_is_named_with_both_hosts(job):
    three = job(3)
    for actor in [three.start(rank, "", host) for host, rank in enumerate([0, 1, 1])]:
        error = actor.fails("start", Code.MISMATCH, [1])["error"]
        assert re.search("joined twice, from host h[12] and from host h[12]; rank 2 did not", error)


def test_a_rank_that_is_restarted_is_not_a_duplicate(job):
    three = job(3)
    first, earlier = three.start(0, "allreduce:1"), three.start(1, "")
    time.sleep(0.7)
    earlier.process.kill()
    earlier.process.wait()
    again = three.start(1, "allreduce:1")
    time.sleep(0.7)
    for actor in [first, again, three.start(2, "allreduce:1")]:
        actor.passes("allreduce")


@pytest.mark.parametrize("odd", [0, 2])
@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"size": 5}, "the number of ranks: 5 on rank {} (host h0); 4 on 3 other ranks"),
        (
            {"transport": "tcp"},
            "RINGWAY_TRANSPORT: tcp on rank {} (host h0); auto on 3 other ranks",
        ),
    ],
)
def test_the_rank_that_differs_is_named_with_both_values(job, odd, setting, words):
    four = job(4)
    for actor in [four.start(rank, "", **(setting if rank == odd else {})) for rank in range(4)]:
        assert words.format(odd) in actor.fails("start", Code.MISMATCH, [odd])["error"]


def test_another_protocol_version_is_named(job):
    three = job(3)
    actors = [three.start(rank, "") for rank in (0, 1)]
    with connect(three.root_address) as newer:
        assert authenticate(newer, "test")
        request = {"rank": 2, "host": "new", "terms": {"the protocol version": "99"}, "card": "?"}
        newer.sendall(framed(json.dumps(request).encode()))
        for actor in actors:
            error = actor.fails("start", Code.MISMATCH, [2])["error"]
            assert "the protocol version: 99 on rank 2 (host new)" in error
        assert b"protocol version" in newer.recv(1000)


def test_a_port_that_is_in_use_is_named(job):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        two = job(2, address=address, timeout="1s")
        assert "another program is using this port" in two.start(0, "").outcome("start")["error"]
        assert f"not found at {address}" in two.start(1, "").fails("start", Code.TIMEOUT)["error"]
        with other.accept()[0] as client:
            assert client.recv(1) == b"", "a rank must send nothing to another program"


@pytest.mark.parametrize("difference", [{"secret": "other"}, {"secret": ""}, {"run_id": "earlier"}])
def test_a_peer_with_another_secret_or_run_is_rejected_and_stops_nothing(job, difference):
    two = job(2)
    first = two.start(0, "allreduce:1")
    assert "RINGWAY_SECRET" in two.start(1, "", **difference).fails("start", Code.MISMATCH)["error"]
    for actor in [first, two.start(1, "allreduce:1")]:
        actor.passes("allreduce")


@pytest.mark.parametrize(("placement", "warnings"), [([0, 0, 0], 0), ([0, 1, 1], 1)])
def test_with_no_secret_several_hosts_warn_once(job, placement, warnings):
    actors = job(3, secret="").start_all("allreduce:1 shrink", placement=placement)
    for actor in actors:
        actor.passes("shrink")
    assert sum(actor.log().count("RINGWAY_SECRET") for actor in actors) == warnings


def test_ringway_run_makes_a_new_secret_each_time(run):
    command = ["ringway", "run", "-n", 2, "--", "printenv", "RINGWAY_SECRET"]
    first, second = (run(*command).stdout.split() for _ in range(2))
    assert first[0] == first[1] != second[0]
    assert len(first[0]) == 32


def send_garbage(address, cleanup):
    noise = random.Random(1)
    for garbage in [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\xff" * 4,
        b"\x7f" * 100,
        noise.randbytes(100_000),
    ]:
        with contextlib.suppress(OSError):
            cleanup.enter_context(connect(address)).sendall(garbage)
    for _ in range(400):
        cleanup.enter_context(connect(address))
    assert not authenticate(cleanup.enter_context(connect(address)), "guess")


def listening_port(actor):
    descriptors = Path(f"/proc/{actor.process.pid}/fd").iterdir()
    sockets = {os.path.realpath(path).rpartition("[")[2][:-1] for path in descriptors}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    (port,) = (int(row[1][-4:], 16) for row in rows if row[3] == "0A" and row[9] in sockets)
    return port


def test_unauthenticated_clients_neither_stop_a_job_nor_make_it_allocate(job, cleanup, sanitizers):
    three = job(3, transport="tcp")
    steps = "pause allreduce:100000 close"
    # UBSan opens a pipe to check an object's type, and calls the object invalid if it cannot.
    few_descriptors = [] if "undefined" in sanitizers else ["prlimit", "--nofile=128"]
    actors = [three.start(0, steps, prefix=few_descriptors)]
    connect(three.root_address).close()
    before = status(actors[0], "VmHWM")
    send_garbage(three.root_address, cleanup)
    assert status(actors[0], "VmHWM") - before < 4096
    cleanup.enter_context(connect(three.root_address))
    actors += [three.start(rank, steps) for rank in (1, 2)]
    for actor in actors:
        actor.passes("start")

    before = status(actors[2], "VmHWM")
    send_garbage(("127.0.0.1", listening_port(actors[2])), cleanup)
    assert status(actors[2], "VmHWM") - before < 4096
    assert len(os.listdir(f"/proc/{actors[2].process.pid}/fd")) < 300
    for actor in actors:
        actor.resume()
    for actor in actors:
        actor.passes("close")


def test_with_no_secret_a_huge_length_or_nonsense_is_still_ignored(job, cleanup):
    two = job(2, secret="")
    first = two.start(0, "allreduce:1")
    for nonsense in [b"", b"\xff" * 4, framed(b"[" * 100_000), framed(b'{"rank": 1}')]:
        connection = cleanup.enter_context(connect(two.root_address))
        assert authenticate(connection, "")
        connection.sendall(nonsense)
    for actor in [first, two.start(1, "allreduce:1")]:
        actor.passes("allreduce")


def test_a_rank_that_dies_right_after_joining_is_named_and_survived(job):
    three = job(3)
    steps = "allreduce:1 recover"
    actors = [three.start(0, steps), three.start(1, steps, host=1)]
    time.sleep(0.7)
    actors[1].process.kill()
    actors.append(three.start(2, steps, host=1))
    for actor in all_but(actors, 1):
        actor.fails("allreduce", Code.PEER_LOST, [1])
        assert actor.passes("recover")["members"] == [0, 2]
