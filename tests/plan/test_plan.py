"""Tests `ringway plan` on fabrics whose best order of hosts is known."""

import random

import pytest
from clusters import EXACT, GIB, STORAGE, leaves, shaped


@pytest.fixture
def plan(ask):
    def plan(cluster, *words, collective="allreduce", size=GIB):
        made = ask("plan", "-", collective, "--size", size, *words, stdin=cluster)
        assert made["bound_seconds"] <= made["seconds"] * (1 + 1e-6)
        assert made["seconds"] <= made["given_seconds"]
        return made

    return plan


def shuffled(hosts, seed):
    return ",".join(f"h{host}" for host in random.Random(seed).sample(range(hosts), hosts))


@pytest.mark.parametrize("seed", range(6))
def test_finds_the_grouped_order_from_any_shuffle(plan, ask, seed):
    size, pod = 2 + seed, 2 + seed % 3
    hosts = size * pod * 3
    cluster = shaped(hosts, shape="fat-tree", hosts_per_leaf=size, leaves_per_pod=pod, uplinks=1)
    made = plan(cluster, "--algorithm", "ring", "--order", shuffled(hosts, seed))
    assert made["seconds"] == pytest.approx(made["bound_seconds"], rel=1e-3)
    assert made["gain"] > 1.9
    assert sorted(made["order"]) == sorted(f"h{host}" for host in range(hosts))
    words = ["allreduce", "--size", GIB, "--algorithm", "ring", "--order", ",".join(made["order"])]
    assert ask("simulate", "-", *words, stdin=cluster)["seconds"] == made["seconds"]


@pytest.mark.parametrize("slow", [(0, 1), (1, 2), (0, 4)])
def test_routes_around_one_slow_link(plan, slow):
    cluster = EXACT
    for leaf in range(5):
        cluster += (
            f'[[hosts]]\nnames = "h{leaf}[0-1]"\nswitch = "s{leaf}"\nbandwidth = "80Gbit/s"\n'
        )
        for other in range(leaf):
            rate = "8Gbit/s" if (other, leaf) == slow else "80Gbit/s"
            cluster += f'[[links]]\nbetween = ["s{other}", "s{leaf}"]\nbandwidth = "{rate}"\n'
    made = plan(cluster, "--algorithm", "ring")
    assert made["gain"] == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("cluster", [leaves(1, 8), leaves(4, 2, uplink="160Gbit/s")])
def test_claims_no_gain_where_there_is_none(plan, run, cluster):
    order = shuffled(8, 1)
    made = plan(cluster, "--order", order)
    assert (made["gain"], ",".join(made["order"])) == (1, order)
    table = run("ringway", "plan", "-", "allreduce", "--size", GIB, "--order", order, stdin=cluster)
    assert "Nothing to gain" in table.stdout


def test_chooses_few_steps_for_small_sizes_and_few_crossings_for_large(plan):
    cluster = leaves(4, 8, head="")
    assert plan(cluster, size=1024)["algorithm"] in ("recursive-doubling", "direct")
    assert plan(cluster)["busbw"] > 9.9


@pytest.mark.parametrize(
    "collective",
    [
        "allgather",
        "reducescatter",
        "alltoall",
        "broadcast",
        "reduce",
        "gather",
        "scatter",
        "barrier",
    ],
)
def test_every_collective_stays_above_its_bound_and_keeps_its_root(plan, collective):
    order = shuffled(12, 2)
    made = plan(
        leaves(3, 4, uplink="40Gbit/s", head="") + STORAGE,
        "--order",
        order,
        collective=collective,
        size="64M",
    )
    if collective in ("broadcast", "reduce", "gather", "scatter"):
        assert made["order"][0] == order.split(",")[0]


def test_writes_host_files_and_reads_them_back(plan, tmp_path):
    cluster = leaves(2, 2).replace("switch =", "ranks = 2\nswitch =")
    file = tmp_path / "hosts"
    for launcher, form in ("slurm", "{0}\n{0}\n"), ("openmpi", "{} slots=2\n"):
        made = plan(
            cluster,
            "--algorithm",
            "ring",
            "--order",
            "h0,h2,h1,h3",
            "--hostfile",
            file,
            "--launcher",
            launcher,
        )
        assert file.read_text() == "".join(map(form.format, ["h0", "h1", "h2", "h3"]))
        assert (
            plan(cluster, "--algorithm", "ring", "--order", f"@{file}")["given_seconds"]
            == made["seconds"]
        )
