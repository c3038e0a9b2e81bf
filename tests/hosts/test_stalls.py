"""Tests that a stall shorter than the host timeout only delays a job, whenever it comes."""

import signal
import subprocess
import time

import pytest
from lab import Code


def stall(network, host, seconds, actors=(), directions="both"):
    """Drops the host's packets for a while, and resumes the actors at the start of that time."""
    end = time.monotonic() + seconds
    network.cut(host, directions)
    for actor in actors:
        actor.resume()
    time.sleep(max(0, end - time.monotonic()))
    network.heal()


def all_pass(actors, *steps):
    for actor in actors:
        for step in steps:
            actor.passes(step)


@pytest.mark.parametrize("ending", ["", "exit", "close"])
@pytest.mark.parametrize("count", [1, 2000])
def test_a_root_that_leaves_during_a_stall_is_not_lost(job, hosts, ending, count):
    network = hosts(2)
    actors = job(2, network).start_all(
        f"floats:1 pause broadcast:{count}:0 {ending}", placement=[0, 1]
    )
    all_pass(actors, "floats")
    time.sleep(0.1)
    # The root's last data is lost, while the closing of its control connection gets through.
    rule = "type filter hook input priority 0; tcp flags & (fin | rst) == 0 ip length > 100 drop;"
    network[1].run("nft", f"table inet cut {{ chain in {{ {rule} }}; }}")
    for actor in actors:
        actor.resume()
    time.sleep(0.9)
    network.heal()
    all_pass(actors, "broadcast")


def test_a_root_whose_last_data_is_lost_many_times_after_its_exit_is_not_lost(job, hosts):
    network = hosts(2)
    actors = job(2, network, host_timeout="1s", timeout="60s").start_all(
        "floats:1 pause broadcast:1000:0 exit", placement=[0, 1]
    )
    all_pass(actors, "floats")
    rules = "type filter hook input priority 0; meta length > 1000 drop;"
    network[1].run("nft", f"table inet cut {{ chain in {{ {rules} }}; }}")
    for actor in actors:
        actor.resume()
    all_pass(actors[:1], "broadcast")
    time.sleep(5)
    network.heal()
    all_pass(actors[1:], "broadcast")


def test_a_root_waits_until_its_data_has_left_its_host(job, hosts):
    network = hosts(2)
    actors = job(2, network).start_all("floats:1 pause broadcast:100:0", placement=[0, 1])
    all_pass(actors, "floats")
    stall(network, 1, 0.7, actors)
    all_pass(actors[:1], "broadcast", "end")
    network[0].ip("link set eth0 down")
    all_pass(actors[1:], "broadcast", "end")


@pytest.mark.parametrize(("host_timeout", "steps"), [(1, "pause"), (2, "pause"), (4, "")])
def test_stalls_just_below_the_host_timeout_are_survived(job, hosts, host_timeout, steps):
    network = hosts(3)
    actors = job(3, network, host_timeout=f"{host_timeout}s").start_all(
        f"floats:1 {steps} allreduce:1000 pause allreduce:1000000 close", placement=[0, 1, 2]
    )
    all_pass(actors, "floats")
    if steps:
        # The job is idle, so these stalls hit only keep-alive packets.
        for _ in range(2):
            stall(network, 1, host_timeout - 0.15)
            time.sleep(1.2)
        for actor in actors:
            actor.resume()
    all_pass(actors, "allreduce")
    stall(network, 1, host_timeout - 0.15, actors)
    all_pass(actors, "allreduce", "close", "end")


def test_a_link_that_is_down_while_ranks_first_connect_is_survived(job, hosts):
    network = hosts(4)
    actors = job(4, network, host_timeout="3s").start_all(
        "pause allreduce:10 close", placement=[0, 1, 2, 3]
    )
    all_pass(actors, "start")
    network[1].ip("link set eth0 down")
    for actor in actors:
        actor.resume()
    time.sleep(1.5)
    network[1].ip("link set eth0 up")
    all_pass(actors, "allreduce", "close", "end")


def test_a_reset_data_connection_is_not_called_a_death(job, hosts):
    network = hosts(2)
    actors = job(2, network, transport="tcp").start_all(
        "floats:1 pause floats:10000 pause", placement=[0, 1]
    )
    all_pass(actors, "floats")
    rule = "type filter hook input priority 0; "
    rule += "ip length > 1000 meta l4proto tcp reject with tcp reset;"
    for host in (0, 1):
        network[host].run("nft", f"table inet cut {{ chain in {{ {rule} }}; }}")
    for actor in actors:
        actor.resume()
    for actor in actors:
        assert "both ranks are running" in actor.fails("floats", Code.PEER_LOST, [0, 1])["error"]


@pytest.fixture
def federation(run, root, build, job, hosts, cleanup, tmp_path):
    """Returns the network, the coordinator on host 0, and a function that starts a party."""
    network = hosts(3)
    folder = tmp_path / "certificates"
    run(root / "examples/certificates.sh", folder, network.address(0), "north", "east")

    def credentials(name):
        return {
            "certificate": folder / f"{name}.pem",
            "key": folder / f"{name}.key",
            "authority": folder / "authority.pem",
            "host_timeout": "2s",
        }

    address = f"{network.address(0)}:7000"
    variables = [
        f"RINGWAY_{key.upper()}={value}" for key, value in credentials("coordinator").items()
    ]
    command = [build / "bin/ringway", "coordinator", "--listen", address, "--parties", "north,east"]
    coordinator = cleanup.enter_context(
        subprocess.Popen(
            [*network[0].enter, "env", *variables, *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    )
    cleanup.callback(coordinator.kill)
    parties = job(2, network, coordinator=address)

    def start(name, host, steps):
        return parties.start(0, steps, host, **credentials(name))

    return network, coordinator, start


def test_a_federation_survives_stalls_and_a_stopped_party(federation):
    network, coordinator, start = federation
    steps = "floats:1 pause allreduce:3000000 pause allreduce:10"
    actors = [start("north", 1, steps), start("east", 2, steps)]
    all_pass(actors, "floats")
    stall(network, 1, 1.85, actors)
    actors[1].signal(signal.SIGSTOP)
    time.sleep(4)
    actors[1].signal(signal.SIGCONT)
    all_pass(actors, "allreduce")
    stall(network, 0, 1.85, actors)
    all_pass(actors, "allreduce", "end")
    assert coordinator.wait(30) == 0


def test_a_party_that_is_cut_off_is_named_after_the_host_timeout(federation):
    network, _, start = federation
    north, east = (
        start(name, host, "floats:1 pause floats:1") for name, host in [("north", 1), ("east", 2)]
    )
    all_pass([north, east], "floats")
    network.cut(2)
    moment = time.monotonic()
    for actor in (north, east):
        actor.resume()
    line = north.fails("floats", Code.PEER_LOST, [1])
    assert "rank 1 (east) cannot be reached" in line["error"]
    assert line["time"] - moment < 2 + 4
    assert "coordinator" in east.fails("floats", Code.PEER_LOST)["error"]


def test_a_duplicate_party_after_the_start_is_refused_and_logged(federation):
    _, coordinator, start = federation
    actors = [start("north", 1, "pause floats:1"), start("east", 2, "pause floats:1")]
    all_pass(actors, "start")
    refusal = start("east", 1, "").fails("start", Code.INVALID_ARGUMENT)["error"]
    assert "'east' has already joined" in refusal
    for actor in actors:
        actor.resume()
    all_pass(actors, "floats", "end")
    assert "'east' has already joined" in coordinator.communicate(timeout=30)[0]
