"""Tests addresses, interfaces, ports and connections, on hosts that are network namespaces."""

import pytest
from lab import Code

STEPS = "allreduce:1000 allreduce:1000000 shrink allreduce:1000 close"


def finish(actors):
    for actor in actors:
        actor.passes("close")


def after_mounting(mount):
    return ["unshare", "--mount", "sh", "-c", f'mount {mount} && exec "$@"', "sh"]


def with_names(folder, *lines):
    """Returns a command prefix under which /etc/hosts has these lines."""
    names = folder / f"hosts{len(list(folder.iterdir()))}"
    names.write_text("\n".join(["127.0.0.1 localhost", *lines, ""]))
    return after_mounting(f"--bind {names} /etc/hosts")


def test_a_name_that_is_loopback_on_its_own_host_still_reaches_rank_0(job, hosts, tmp_path):
    four = job(4, hosts(2), address="first:7000", transport="tcp")
    views = [with_names(tmp_path, "127.0.1.1 first"), with_names(tmp_path, "10.0.0.1 first")]
    finish([four.start(rank, STEPS, rank % 2, views[rank % 2]) for rank in range(4)])


def test_the_route_to_rank_0_chooses_the_interface(job, hosts):
    network = hosts(3, rails=2)
    finish(job(3, network, address="10.1.0.1:7000").start_all(STEPS, placement=[0, 1, 2]))
    assert network.bytes_sent(2, rail=0) < 10_000 < 1_000_000 < network.bytes_sent(2, rail=1)


@pytest.mark.parametrize("interfaces", ["eth1", "=eth1", "^eth0", "^=lo,eth0", "10.1.0.0/16"])
def test_an_interface_list_overrides_the_route(job, hosts, interfaces):
    network = hosts(2, rails=2)
    finish(job(2, network, interfaces=interfaces).start_all(STEPS, placement=[0, 1]))
    assert network.bytes_sent(1, rail=0) < 10_000 < 1_000_000 < network.bytes_sent(1, rail=1)


def test_a_wrong_interface_lists_what_exists(job, hosts):
    error = job(2, hosts(1), interfaces="ib").start(1, "").fails("start", Code.INVALID_ARGUMENT)
    assert "eth0 (10.0.0.1/24)" in error["error"]


@pytest.mark.parametrize(
    ("first_rate", "lowest", "highest"), [("200mbit", 0.35, 0.65), ("16mbit", 0, 0.25)]
)
def test_each_listed_interface_carries_what_it_can(job, hosts, first_rate, lowest, highest):
    network = hosts(2, rails=2)
    network[0].shape("eth0", first_rate)
    network[0].shape("eth1", "200mbit")
    actors = job(2, network, interfaces="eth").start_all(
        "allreduce:5000000 close", placement=[0, 1]
    )
    finish(actors)
    first, second = (network.bytes_sent(0, rail) for rail in (0, 1))
    assert first + second == pytest.approx(20_000_000, rel=0.1)
    assert lowest < first / (first + second) < highest


def test_only_long_transfers_open_more_connections(job):
    actors = job(2, transport="tcp", connections=4).start_all(
        "allreduce:10 sleep:0.2 sockets allreduce:5000000 sockets close"
    )
    few, many = (actors[0].passes("sockets")["sockets"] for _ in range(2))
    assert many == few + 3
    finish(actors)


@pytest.mark.parametrize(("address", "placement"), [("[::1]", [0, 0]), ("[fd00::1]", [0, 1, 0])])
def test_ipv6_alone(job, hosts, address, placement):
    network = hosts(2, ipv4=False, ipv6=True)
    ranks = job(len(placement), network, address=f"{address}:7000", transport="tcp")
    finish(ranks.start_all(STEPS, placement=placement))


def test_a_name_with_both_families_where_hosts_prefer_different_ones(job, hosts, tmp_path):
    three = job(3, hosts(3, ipv6=True), address="first:7000")
    views = [["fd00::1 first", "10.0.0.1 first"], ["fd00::1 first"], ["10.0.0.1 first"]]
    finish([three.start(n, STEPS, n, with_names(tmp_path, *views[n])) for n in range(3)])


def test_twenty_runs_in_a_row_fit_behind_a_firewall_with_sixteen_ports(job, hosts):
    network = hosts(2)
    closed = "tcp flags syn / syn,ack tcp dport != 7000-7015 drop"
    for host in network.hosts:
        host.run(
            "nft",
            f"table inet f {{ chain in {{ type filter hook input priority 0; {closed}; }}; }}",
        )
    for _ in range(20):
        four = job(4, network, ports="7000-7015", transport="tcp")
        actors = four.start_all(STEPS, placement=[0, 1, 0, 1])
        finish(actors)
        for actor in actors:
            actor.passes("end")


def test_a_range_with_too_few_ports_says_so(job, hosts):
    first = job(2, hosts(1), ports="7000").start(0, "")
    assert (
        "all ports in RINGWAY_PORTS (7000 to 7000) are in use"
        in first.fails("start", Code.SYSTEM)["error"]
    )


@pytest.mark.parametrize("mount", ["size=64m", "ro"])
def test_the_size_of_dev_shm_does_not_matter(job, hosts, mount):
    small = after_mounting(f"-t tmpfs -o {mount} none /dev/shm")
    finish(job(8, hosts(1)).start_all(f"allreduce:{2**25} close", prefix=small))


def test_128_ranks_on_32_hosts_need_no_full_mesh(job, hosts):
    actors = job(128, hosts(32)).start_all(
        "allreduce:10 allreduce:100000 sockets close", placement=[n // 4 for n in range(128)]
    )
    for actor in actors:
        actor.passes("allreduce")
        actor.passes("allreduce")
    assert max(actor.passes("sockets")["sockets"] for actor in actors) < 48
    finish(actors)
