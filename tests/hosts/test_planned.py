"""Tests running jobs that plan their calls for the cluster file in RINGWAY_CLUSTER."""

import json

import pytest
from clusters import leaves
from lab import Code, why_no_hosts
from lab.shaped import ShapedFabric

MIB = 1 << 20


@pytest.fixture
def cluster(tmp_path):
    file = tmp_path / "cluster.toml"
    file.write_text(leaves(2, 2, nic="2Gbit/s", uplink="2Gbit/s", head=""))
    return file


def test_a_planned_ring_crosses_the_uplink_half_as_often(run, build, cluster):
    if why := why_no_hosts():
        pytest.skip(why)
    bench = [
        "ringway",
        "bench",
        "allreduce",
        "-b",
        8 * MIB,
        "-e",
        8 * MIB,
        "-n",
        1,
        "--algorithm",
        "ring",
    ]
    with ShapedFabric(build, cluster) as network:
        crossed = [0]
        for variables in {}, {"RINGWAY_CLUSTER": cluster}:
            run(*network.launcher(["h0", "h2", "h1", "h3"]), *bench, **variables)
            crossed.append(network.bytes_sent("leaf0", "spine") - sum(crossed))
    assert crossed[1] / crossed[2] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("hosts", ["h0 h2 h1 h3", "h3 H0.example.org h3 h1 h2"])
@pytest.mark.parametrize(
    "collective",
    ["allreduce", "allgather", "reducescatter", "broadcast", "reduce", "alltoall", "gather"],
)
def test_callers_keep_their_rank_numbers(run, cluster, hosts, collective):
    bench = f"ringway bench {collective} -b 64 -e 4M -f 16 -n 1 -r 1 --json"
    script = f"set -- {hosts}; shift $RINGWAY_RANK; RINGWAY_HOST=$1 exec {bench}"
    output = run(
        "ringway",
        "run",
        "-n",
        len(hosts.split()),
        "--",
        "sh",
        "-c",
        script,
        RINGWAY_CLUSTER=cluster,
    )
    report = json.loads(output.stdout)
    assert [rank["host"] for rank in report["placement"]] == hosts.split()
    assert [row["wrong"] for row in report["results"]] == [0] * 5


def test_a_host_that_is_not_in_the_file_is_named_to_all(job, cluster):
    for actor in job(3, cluster=cluster).start_all("", placement=[0, 7, 1]):
        assert "h7" in actor.fails("start", Code.INVALID_ARGUMENT, [1])["error"]


def test_ranks_must_have_the_same_file(job, cluster):
    ranks = job(3)
    actors = [ranks.start(rank, "", rank, cluster=cluster if rank else "") for rank in range(3)]
    for actor in actors:
        assert "RINGWAY_CLUSTER" in actor.fails("start", Code.MISMATCH, [0])["error"]


@pytest.mark.parametrize("algorithm", ["auto", "double-tree", "nvls", "in-switch"])
def test_a_job_runs_beside_any_of_nccls_algorithms(run, cluster, algorithm):
    text = cluster.read_text().replace("switch =", 'topology = "dgx-h100"\nswitch =')
    text += '[[traffic]]\ncollective = "allreduce"\nhosts = "h1,h3"\nsize = "1M"\n'
    cluster.write_text(text + f'algorithm = "{algorithm}"\n')
    script = "RINGWAY_HOST=h$RINGWAY_RANK exec ringway bench allreduce -b 64K -e 64K -n 1 --json"
    output = run("ringway", "run", "-n", 3, "--", "sh", "-c", script, RINGWAY_CLUSTER=cluster)
    assert [row["wrong"] for row in json.loads(output.stdout)["results"]] == [0]
