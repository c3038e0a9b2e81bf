"""Compares the simulator with SimGrid, on random fabrics that are trees."""

import os
import random

import pytest

SEEDS = int(os.environ.get("RINGWAY_TEST_SEEDS", "60"))
ALGORITHMS = ("ring", "tree", "halving-doubling", "recursive-doubling", "direct", "double-tree")
COLLECTIVES = ("allgather", "reducescatter", "broadcast", "reduce", "alltoall", "gather")


def random_tree(draw, hosts):
    def wire():
        rate, latency = draw.choice((10, 25, 40, 100, 200)), draw.randint(1, 20)
        return f'bandwidth = "{rate}Gbit/s"\nlatency = "{latency}us"\n'

    switches = draw.randint(1, 7)
    text = f'overhead = "{draw.randint(0, 10)}us"\nwindow = "1GiB"\n'
    for host in range(hosts):
        text += f'[[hosts]]\nnames = "h{host}"\nswitch = "s{draw.randrange(switches)}"\n{wire()}'
    for switch in range(1, switches):
        text += f'[[links]]\nbetween = ["s{switch}", "s{draw.randrange(switch)}"]\n{wire()}'
    for _ in range(draw.choice((0, 0, 1, 4))):
        source, sink = draw.sample(range(hosts), 2)
        text += f'[[traffic]]\nfrom = "h{source}"\nto = "h{sink}"\n'
        text += draw.choice(("", 'rate = "3Gbit/s"\n'))
    return text


@pytest.mark.parametrize("seed", range(SEEDS))
def test_agrees_with_simgrid_on_a_random_tree(seed, ask, run, build, tmp_path):
    if not (build / "bin/simgrid_peer").exists():
        pytest.skip("SimGrid is not installed")
    draw = random.Random(seed)
    hosts = draw.randint(2, 40)
    cluster = tmp_path / "cluster.toml"
    cluster.write_text(random_tree(draw, hosts))
    algorithm = ALGORITHMS[seed % len(ALGORITHMS)]
    is_other = algorithm != "double-tree" and draw.random() < 0.4
    collective = draw.choice(COLLECTIVES) if is_other else "allreduce"
    size = 1 << draw.randint(16, 26)
    order = ",".join(f"h{host}" for host in draw.sample(range(hosts), hosts))

    theirs = float(run("simgrid_peer", cluster, collective, size, algorithm, order).stdout)
    words = ["--algorithm", algorithm, "--order", order, "--flows", 1, "--exact"]
    ours = ask("simulate", cluster, collective, "--size", size, *words)
    assert ours["seconds"] == pytest.approx(theirs, rel=0.01)
