"""Tests ranks that die, stop, arrive late or disagree. The time limits are Ringway's promises."""

import os
import signal
import time

import pytest
from lab import TRANSPORTS, Code, all_but

on_both_transports = pytest.mark.parametrize("transport", TRANSPORTS)
THREE_HOSTS = [0, 1, 1, 2, 0, 2]


@on_both_transports
@pytest.mark.parametrize("absence", ["pause", "freeze"])
def test_a_stall_names_the_absent_rank_once_early_and_again_at_the_timeout(job, transport, absence):
    four = "floats:10 " * 4
    actors = job(4, transport=transport, timeout="2s").start_all(
        four + "allreduce:10", {2: four + absence}, placement=[0, 0, 1, 0]
    )
    for actor in all_but(actors, 2):
        error = actor.fails("allreduce", Code.TIMEOUT, [2])["error"]
        assert "rank 2 (host h1)" in error
        assert "call 5, all_reduce (sum) of 10 int32" in error
        assert actor.log().count("has waited") == 1
        assert "rank 2 (host h1)" in actor.log()


@on_both_transports
def test_a_long_wait_uses_little_cpu_time(job, transport):
    waiter, _ = job(2, transport=transport).start_all("allreduce:1", {1: "sleep:2 allreduce:1"})
    start, end = waiter.passes("start"), waiter.passes("allreduce")
    assert end["cpu"] - start["cpu"] < 0.2


@pytest.mark.parametrize("absent", [[3, 12], [rank for rank in range(16) if rank not in (5, 9)]])
def test_absent_ranks_are_named_whichever_side_is_larger_and_are_then_left_out(job, absent):
    actors = job(16, timeout="2s").start_all(
        "allreduce:10 shrink", dict.fromkeys(absent, "pause shrink"), [n // 4 for n in range(16)]
    )
    for actor in all_but(actors, *absent):
        actor.fails("allreduce", Code.TIMEOUT, absent)
        assert actor.passes("shrink")["members"] == sorted(set(range(16)) - set(absent))
    actors[absent[0]].resume()
    error = actors[absent[0]].fails("shrink", Code.TIMEOUT)["error"]
    assert "continued without this rank" in error


@on_both_transports
@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ("floats:1001", "1001 float32"),
        ("floats:0", "of 0 float32"),
        ("floats:4000000", "4000000 float32"),
        ("allreduce:1000", "1000 int32"),
        ("max:1000", "(max)"),
        ("allgather:1000", "all_gather"),
    ],
)
def test_a_mismatch_shows_both_calls_and_the_odd_rank(job, transport, odd, words):
    actors = job(4, transport=transport).start_all("floats:1000", {3: odd}, [0, 0, 1, 1])
    began = max(actor.passes("start")["time"] for actor in actors)
    for rank, actor in enumerate(actors):
        line = actor.fails(odd.split(":")[0] if rank == 3 else "floats", Code.MISMATCH, [3])
        assert words in line["error"]
        assert "3 other ranks called all_reduce (sum) of 1000 float32" in line["error"]
        assert line["time"] - began < 2


def test_with_no_majority_both_sides_are_named(job):
    actors = job(4).start_all("broadcast:9:0 close", dict.fromkeys([1, 3], "broadcast:9:1 close"))
    for actor in actors:
        error = actor.fails("close", Code.MISMATCH, [0, 1, 2, 3])["error"]
        assert "root 0" in error
        assert "root 1" in error


@on_both_transports
@pytest.mark.parametrize("victim", [0, 3])
def test_a_death_in_a_large_transfer_is_named_at_once_and_survived(
    sanitizers, job, transport, victim
):
    # Under a sanitizer, filling the larger buffer alone takes a rank longer than is allowed.
    count = 2**21 if sanitizers else 2**26
    shared_files = set(os.listdir("/dev/shm"))
    actors = job(6, transport=transport).start_all(
        f"floats:{count} repeat:{count} floats:1 shrink allreduce:1000", placement=THREE_HOSTS
    )
    for actor in actors:
        actor.passes("floats")
    time.sleep(1.5)
    killed = actors[victim].signal(signal.SIGKILL)
    for actor in all_but(actors, victim):
        line = actor.fails("repeat", Code.PEER_LOST, [victim])
        assert f"rank {victim} (host h{THREE_HOSTS[victim]})" in line["error"]
        assert line["time"] - killed < 2
        assert actor.outcome("floats")["error"] == line["error"]
        assert actor.passes("shrink")["members"] == [n for n in range(6) if n != victim]
        actor.passes("allreduce")
        actor.passes("end")
    assert set(os.listdir("/dev/shm")) <= shared_files


@on_both_transports
def test_a_death_is_named_while_all_wait_for_a_late_rank(job, transport):
    actors = job(6, transport=transport).start_all("allreduce:10", {1: "pause"})
    for actor in actors:
        actor.passes("start")
    time.sleep(0.5)
    killed = actors[4].signal(signal.SIGKILL)
    for actor in all_but(actors, 1, 4):
        assert actor.fails("allreduce", Code.PEER_LOST, [4])["time"] - killed < 2


@on_both_transports
def test_a_death_behind_a_frozen_rank_is_named_in_a_merge(job, transport):
    # Only rank 2 waits for rank 3, and rank 2 is frozen.
    odd = {2: "floats:1 freeze", 3: "floats:1 merge:10"}
    actors = job(4, transport=transport).start_all("floats:1 merge:10", odd)
    for actor in actors:
        actor.passes("floats")
    time.sleep(0.3)
    killed = actors[3].signal(signal.SIGKILL)
    for actor in actors[:2]:
        assert actor.fails("merge", Code.PEER_LOST, [3])["time"] - killed < 2


@pytest.mark.parametrize("second", [0, 2, 5])
@pytest.mark.parametrize("moment", [0, 0.003, 0.01])
def test_another_death_during_a_shrink_is_survived(job, second, moment):
    odd = {3: "doom:0 pause", second: f"repeat:10 doom:{moment} shrink pause"}
    actors = job(6).start_all("repeat:10 recover", odd, THREE_HOSTS)
    for actor in all_but(actors, 3, second):
        assert actor.passes("recover")["members"] == [n for n in range(6) if n not in (3, second)]


def test_a_shrink_waits_for_a_survivor_that_is_busy(job):
    actors = job(4).start_all("repeat:10 shrink", {0: "sleep:2.5 shrink", 3: "doom:0 pause"})
    for actor in all_but(actors, 3):
        assert actor.passes("shrink")["members"] == [0, 1, 2]


@pytest.mark.parametrize("idle", [[0], [0, 1], [2]])
def test_ranks_that_never_shrink_are_left_out_at_the_timeout(job, idle):
    odd = dict.fromkeys(idle, "pause") | {7: "doom:0 pause"}
    actors = job(8, timeout="2s").start_all("repeat:10 shrink", odd)
    for actor in all_but(actors, *odd):
        assert actor.passes("shrink")["members"] == [n for n in range(8) if n not in odd]


def test_the_last_survivor_continues_alone(job):
    actors = job(4).start_all("doom:0 pause", {2: "repeat:10 recover"})
    assert actors[2].passes("recover")["members"] == [2]


@pytest.mark.parametrize("size", [2, 4])
def test_a_rank_that_resumes_after_the_others_shrank_starts_no_second_job(job, size):
    actors = job(size, timeout="1s").start_all("repeat:10 shrink", {0: "freeze floats:1 shrink"})
    for actor in actors[1:]:
        assert actor.passes("shrink")["members"] == list(range(1, size))
        actor.passes("end")
    actors[0].signal(signal.SIGCONT)
    # The others' data and their error have both arrived, and either may be read first.
    assert actors[0].outcome("floats")["code"] in (Code.TIMEOUT, Code.MISMATCH)
    actors[0].fails("shrink", Code.TIMEOUT, [0])


def test_suspending_the_whole_job_is_no_timeout(job):
    actors = job(3, timeout="1.5s").start_all("allreduce:1", {2: "pause allreduce:1"})
    for actor in actors:
        actor.passes("start")
    time.sleep(0.2)
    for number, seconds in [(signal.SIGSTOP, 2.5), (signal.SIGCONT, 0.7)]:
        for actor in actors:
            actor.signal(number)
        time.sleep(seconds)
    actors[2].resume()
    for actor in actors:
        actor.passes("allreduce")


@on_both_transports
@pytest.mark.parametrize("cut", [0, 1])
def test_a_host_that_is_cut_off_is_named_by_both_sides(job, hosts_to_cut, transport, cut):
    network = hosts_to_cut(3)
    actors = job(6, network, transport=transport, host_timeout="2s").start_all(
        "floats:1 repeat:100000 shrink", placement=THREE_HOSTS
    )
    for actor in actors:
        actor.passes("floats")
    network.cut(cut)
    moment = time.monotonic()
    lost = [rank for rank, host in enumerate(THREE_HOSTS) if host == cut]
    for actor in actors:
        line = actor.fails("repeat", Code.PEER_LOST, lost)
        assert f"host h{cut}" in line["error"]
        assert line["time"] - moment < 2 + 3
    for rank, actor in enumerate(actors):
        if rank in lost:
            assert "too few" in actor.fails("shrink", Code.PEER_LOST)["error"]
        else:
            assert actor.passes("shrink")["members"] == sorted(set(range(6)) - set(lost))


@on_both_transports
def test_a_host_that_is_cut_off_before_its_first_message_is_named(job, hosts_to_cut, transport):
    network = hosts_to_cut(3)
    actors = job(3, network, transport=transport, host_timeout="1s").start_all(
        "pause allgather:1000", placement=[0, 1, 2]
    )
    for actor in actors:
        actor.passes("start")
    network.cut(2)
    moment = time.monotonic()
    for actor in actors:
        actor.resume()
    for actor in actors:
        assert actor.fails("allgather", Code.PEER_LOST, [2])["time"] - moment < 1 + 3


def test_an_outage_or_a_freeze_shorter_than_its_limit_fails_nobody(job, hosts):
    network = hosts(2)
    actors = job(2, network, host_timeout="3s").start_all(
        "floats:1 pause allreduce:4000000 allreduce:4000000", placement=[0, 1]
    )
    for actor in actors:
        actor.passes("floats")
    network.cut(1)
    actors[0].resume()
    time.sleep(0.7)
    network.heal()
    # The stopped rank's kernel still answers, although the sender has filled the connection.
    actors[1].signal(signal.SIGSTOP)
    time.sleep(5)
    actors[1].signal(signal.SIGCONT)
    actors[1].resume()
    for actor in actors * 2:
        actor.passes("allreduce")
