"""Holds the messages and bytes of each link in a real trace against those of the simulation."""

import collections
import json

import pytest

ALGORITHMS = (
    "auto",
    "ring",
    "tree",
    "halving-doubling",
    "recursive-doubling",
    "direct",
    "two-level",
)
COLLECTIVES = ("allreduce", "allgather", "reducescatter", "broadcast", "reduce")
# Each list gives the hosts' numbers of ranks.
LAYOUTS = ([1, 1, 1, 1], [1, 1, 1], [2, 1, 2])
CASES = [
    (algorithm, collective, LAYOUTS[(row + column) % 3], "float")
    for row, algorithm in enumerate(ALGORITHMS)
    for column, collective in enumerate(COLLECTIVES)
]
CASES += [("auto", name, LAYOUTS[2], "float") for name in ("alltoall", "gather", "scatter")]
CASES += [(name, "allreduce", LAYOUTS[0], "bfloat16") for name in ("ring", "halving-doubling")]
SIZE = 60 * 177 * 1024  # This makes several slices, and is no multiple of a message's size.


def full_mesh(layout):
    """Returns a cluster with a cable between any two hosts, so that each pair has its own links."""
    text = ""
    for host, ranks in enumerate(layout):
        text += f'[[hosts]]\nnames = "h{host}"\nranks = {ranks}\n'
        for other in range(host):
            text += f'[[links]]\nbetween = ["h{other}", "h{host}"]\n'
    return text


def traced_links(folder, hosts, collective):
    """Returns the sizes of the messages of the last large call, for each pair of hosts."""
    links = collections.defaultdict(list)
    for file in folder.iterdir():
        trace = json.loads(file.read_text())
        steps, chosen = [], []
        for event in trace["traceEvents"]:
            if event.get("cat") == "step":
                steps.append(event["args"])
            elif event.get("cat") == "call":
                is_large = event["args"]["bytes"] >= SIZE / len(hosts)
                if event["name"].replace("_", "") == collective and is_large:
                    chosen = steps
                steps = []
        for step in chosen:
            for rank in step["to"]:
                links[hosts[trace["metadata"]["rank"]], hosts[rank]].append(step["bytes"])
    return links


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_link_carries_what_the_simulator_says(run, ask, tmp_path, case):
    algorithm, collective, layout, datatype = case
    hosts = [f"h{host}" for host, ranks in enumerate(layout) for _ in range(ranks)]
    words = f"{collective} --size {SIZE} --algorithm {algorithm} -d {datatype}"
    bench = f"ringway bench {words} -n 1 --trace {tmp_path}"
    script = f"set -- {' '.join(hosts)}; shift $RINGWAY_RANK; RINGWAY_HOST=$1 exec {bench}"
    run("ringway", "run", "-n", len(hosts), "--", "sh", "-c", script)
    real = traced_links(tmp_path, hosts, collective)

    answer = ask("simulate", "-", *words.split(), stdin=full_mesh(layout))
    simulated = {(link["from"], link["to"]): link for link in answer["links"]}
    assert simulated.keys() == real.keys()
    for ends, sizes in real.items():
        assert simulated[ends]["messages"] == len(sizes), ends
        # The simulator gives all slices the mean size, and does not round to cache lines.
        assert simulated[ends]["bytes"] == pytest.approx(sum(sizes), rel=2e-3), ends
    assert max(map(len, real.values())) > 2
