"""Tests how `ringway explain` diagnoses traces, most of them synthetic ones with a known fault."""

import dataclasses
import json
import random

import pytest
from clusters import STORAGE, leaves

MIB = 1 << 20
RATE = 1e8  # This is the cluster files' 800 Mbit/s, in bytes per second.
START = 5000.0


@dataclasses.dataclass
class Job:
    """Simulates all-reduces on connections of fixed rates, and writes the trace of each rank.

    `gap` gives the seconds that a rank works before a call. `clock` turns the true time into the
    time on a rank's clock.
    """

    ranks: int = 4
    algorithm: str = "ring"
    calls: int = 6
    piece: int = MIB
    rate: object = lambda source, target: RATE
    gap: object = lambda rank, call: 0.001
    clock: object = lambda rank, time: time
    host: object = "h{}".format
    name: str = "c0ffee00"
    has_optional_keys: bool = True

    def steps(self):
        """Returns one function per step, which maps a rank to (target, source, pieces)."""
        count = self.ranks
        if self.algorithm == "ring":
            return [lambda rank: ((rank + 1) % count, (rank - 1) % count, 1)] * (2 * count - 2)
        bits = [1 << bit for bit in range(count.bit_length() - 1)]
        return [
            lambda rank, bit=bit: (rank ^ bit, rank ^ bit, count // 2 // bit)
            for bit in bits + bits[::-1]
        ]

    def span(self, rank, cat, name, start, end, **args):
        start, end = (1e6 * self.clock(rank, time) for time in (start, end))
        if not self.has_optional_keys:
            args.pop("waits", None)
        head = {"ph": "X", "name": name, "pid": rank + 1, "tid": 1}
        return head | {"ts": start, "dur": end - start, "cat": cat, "args": args}

    def events(self):
        ranks = range(self.ranks)
        events, now, free = [[] for _ in ranks], [START] * self.ranks, {}
        for call in range(self.calls):
            now = [now[rank] + self.gap(rank, call) for rank in ranks]
            arrivals = list(now)
            for partners in self.steps():
                for rank in ranks:
                    target, _, pieces = partners(rank)
                    size, connection = pieces * self.piece, (rank, target)
                    ports = ("out", rank), ("in", target)
                    start = max(now[rank], *(free.get(part, 0) for part in (connection, *ports)))
                    free |= dict.fromkeys(ports, start + size / RATE)
                    free[connection] = start + size / self.rate(*connection) + 2e-5
                    step = {"bytes": size, "from": [], "to": [target], "wait_us": 0, "waits": []}
                    events[rank].append(self.span(rank, "step", "send", *[now[rank]] * 2, **step))
                for rank in ranks:
                    _, source, pieces = partners(rank)
                    start, now[rank] = now[rank], max(now[rank], free[source, rank])
                    wait = 1e6 * (now[rank] - start)
                    step = {"bytes": pieces * self.piece, "from": [source], "to": []}
                    step |= {"wait_us": wait, "waits": [[source, wait]] * (wait > 0)}
                    events[rank].append(self.span(rank, "step", "reduce", start, now[rank], **step))
            for rank in ranks:
                args = {"sequence": call + 1, "bytes": self.ranks * self.piece}
                args |= {"algorithm": self.algorithm, "failed": False, "peers": {}}
                times = arrivals[rank], now[rank]
                events[rank].append(self.span(rank, "call", "all_reduce", *times, **args))
        return events

    def files(self):
        for rank, events in enumerate(self.events()):
            metadata = {"format": "ringway-trace", "version": 1, "communicator": self.name}
            metadata |= {
                "rank": rank,
                "ranks": self.ranks,
                "host": self.host(rank),
                "origin": 10**9,
            }
            metadata |= {"process": 100 + rank} if self.has_optional_keys else {}
            args = {"name": f"rank {rank} on {self.host(rank)}"}
            args |= metadata if self.has_optional_keys else {}
            title = {"ph": "M", "name": "process_name", "pid": rank + 1, "args": args}
            yield {"metadata": metadata, "traceEvents": [title, *events]}

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for rank, trace in enumerate(self.files()):
            (folder / f"{self.name}-rank{rank}.json").write_text(json.dumps(trace))
        return folder


def late(rank, seconds):
    return lambda own, _: 0.001 + seconds * (own == rank)


def slow_host(host, fraction):
    return lambda *ends: RATE * (fraction if host in ends else 1)


def slow_uplink(hosts_per_leaf, fraction):
    return lambda one, other: (
        RATE * (1 if one // hosts_per_leaf == other // hosts_per_leaf else fraction)
    )


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "traces"


@pytest.fixture
def cluster(tmp_path):
    def write(hosts_per_leaf=2, uplink="3200Mbit/s", nic="800Mbit/s", more=""):
        file = tmp_path / "cluster.toml"
        file.write_text(leaves(2, hosts_per_leaf, nic=nic, uplink=uplink) + more)
        return "--cluster", file

    return write


@pytest.fixture
def explain(ask, folder):
    def explain(job, *flags):
        (answer,) = ask("explain", job.write(folder), *flags)["traces"]
        return answer

    return explain


def causes(answer):
    return answer["verdict"], [suspect["cause"] for suspect in answer["suspects"]]


def seconds_of(job):
    return max(
        sum(event["dur"] for event in events if event["cat"] == "call") / 1e6
        for events in job.events()
    )


@pytest.mark.parametrize("has_optional_keys", [True, False])
@pytest.mark.parametrize("algorithm", ["ring", "halving-doubling"])
@pytest.mark.parametrize(
    ("fault", "cause", "place"),
    [
        ({"gap": late(5, 0.08)}, "late-rank", {"ranks": [5], "hosts": ["h5"]}),
        ({"rate": slow_host(2, 0.3)}, "slow-link", {"hosts": ["h2"]}),
        ({"rate": slow_uplink(4, 0.15)}, "shared-cut", {}),
    ],
)
def test_faults_are_told_apart_with_their_cost(
    explain, algorithm, has_optional_keys, fault, cause, place
):
    healthy = Job(8, algorithm, has_optional_keys=has_optional_keys)
    job = dataclasses.replace(healthy, **fault)
    answer = explain(job)
    assert causes(answer) == ("slow", [cause])
    (suspect,) = answer["suspects"]
    assert suspect | place == suspect
    assert answer["exposed_seconds"] == pytest.approx(
        seconds_of(job) - seconds_of(healthy), rel=0.15
    )
    assert suspect["gain"] == pytest.approx(seconds_of(job) / seconds_of(healthy), rel=0.25)


def test_even_links_are_healthy(explain, cluster):
    assert causes(explain(Job(8, "halving-doubling"))) == ("healthy", [])
    answer = explain(Job(8), *cluster(4))
    assert causes(answer) == ("healthy", [])
    assert answer["simulated_seconds"] == pytest.approx(answer["seconds"], rel=0.02)
    assert answer["link_bandwidth"] == pytest.approx(RATE / 1e9, rel=0.1)


def test_a_ring_that_always_crosses_an_uplink_needs_the_cluster_file(explain, cluster):
    job = Job(rate=lambda *_: RATE / 2, host=["h0", "h2", "h1", "h3"].__getitem__)
    alone = explain(job)
    assert causes(alone) == ("unknown", [])
    assert "--cluster" in alone["summary"]
    answer = explain(job, *cluster(uplink="800Mbit/s"))
    assert causes(answer) == ("slow", ["shared-cut"])
    (suspect,) = answer["suspects"]
    assert "leaf0 -> spine" in suspect["links"]
    assert "RINGWAY_CLUSTER" in suspect["change"]
    assert suspect["gain"] == pytest.approx(2, rel=0.05)


def test_the_cluster_names_a_slow_link(explain, cluster):
    (suspect,) = explain(Job(8, rate=slow_host(1, 0.4)), *cluster(4))["suspects"]
    assert sorted(suspect["links"]) == ["h1 -> leaf0", "leaf0 -> h1"]


def test_one_slow_connection_suspects_both_hosts_and_the_route(explain, cluster):
    job = Job(rate=lambda *ends: RATE / (3 if ends == (1, 2) else 1))
    assert explain(job)["suspects"][0]["hosts"] == ["h1", "h2"]
    assert causes(explain(job, *cluster())) == ("slow", ["slow-link", "shared-cut"])


def test_traffic_in_the_cluster_file_is_named(explain, cluster):
    job = Job(rate=lambda *ends: RATE / (2 if ends == (1, 2) else 1))
    answer = explain(job, *cluster(uplink="800Mbit/s", more=STORAGE))
    assert causes(answer) == ("slow", ["shared-cut"])
    assert "checkpoint" in answer["suspects"][0]["change"]


def test_an_unavoidable_bottleneck_is_not_a_fault(explain, cluster):
    answer = explain(Job(rate=slow_uplink(2, 0.5)), *cluster(uplink="400Mbit/s"))
    assert causes(answer) == ("healthy", ["shared-cut"])


def test_a_network_far_below_the_cluster_file_is_slow_as_a_whole(explain, cluster):
    answer = explain(Job(), *cluster(nic="8Gbit/s", uplink="32Gbit/s"))
    assert causes(answer) == ("slow", ["slow-network"])


def test_two_faults_are_both_found(explain):
    answer = explain(Job(8, rate=slow_host(2, 0.4), gap=late(6, 0.3)))
    assert sorted(causes(answer)[1]) == ["late-rank", "slow-link"]


def test_a_slightly_late_rank_is_named_but_not_slow(explain, cluster):
    answer = explain(Job(8, gap=late(3, 0.02)), *cluster(4))
    assert causes(answer) == ("healthy", ["late-rank"])
    assert answer["exposed_seconds"] == pytest.approx(6 * 0.02, rel=0.1)


def test_lateness_that_moves_blames_no_rank(explain):
    answer = explain(Job(calls=12, gap=lambda rank, call: 0.1 * (rank == call % 4)))
    assert causes(answer) == ("slow", ["uneven-arrival"])


@pytest.mark.parametrize("algorithm", ["ring", "halving-doubling"])
@pytest.mark.parametrize(
    "fault",
    [{}, {"gap": late(5, 0.08)}, {"rate": slow_host(2, 0.3)}, {"rate": slow_uplink(4, 0.15)}],
)
def test_clocks_that_differ_and_drift_change_nothing(explain, algorithm, fault):
    generator = random.Random(1)
    errors = [(generator.uniform(-90, 90), generator.uniform(-5e-5, 5e-5)) for _ in range(8)]
    job = Job(8, algorithm, calls=20, **fault)
    aligned = explain(job)
    job.clock = lambda rank, time: time + errors[rank][0] + errors[rank][1] * (time - START)
    answer = explain(job)
    assert causes(answer) == causes(aligned)
    assert [each["ranks"] for each in answer["suspects"]] == [
        each["ranks"] for each in aligned["suspects"]
    ]
    assert aligned["clock_skew_seconds"] == 0
    assert abs(answer["clock_skew_seconds"]) > 10


@pytest.mark.parametrize("has_optional_keys", [True, False])
def test_a_merged_file_keeps_communicators_apart(ask, tmp_path, has_optional_keys):
    jobs = [
        Job(
            4, "halving-doubling", name="aa", host="g{}".format, has_optional_keys=has_optional_keys
        ),
        Job(8, name="bb", gap=late(6, 0.1), has_optional_keys=has_optional_keys),
    ]
    events = [event for job in jobs for trace in job.files() for event in trace["traceEvents"]]
    (tmp_path / "all.json").write_text(json.dumps({"traceEvents": events}, indent=2))
    worst, other = ask("explain", tmp_path / "all.json")["traces"]
    assert (worst["ranks"], worst["suspects"][0]["ranks"]) == (8, [6])
    assert (other["ranks"], other["verdict"]) == (4, "healthy")


def test_time_in_another_communicator_is_not_lateness(ask, folder):
    other = next(Job(2, name="dd", host=lambda _: "h1").files())
    other["metadata"]["process"] = 101
    call = next(event for event in other["traceEvents"] if event.get("cat") == "call")
    Job(gap=lambda rank, call: 0.001 + 0.1 * (rank == 1 and call == 1), calls=2).write(folder)
    (alone,) = ask("explain", folder)["traces"]
    assert causes(alone)[1] == ["late-rank"]
    end = START + 0.001 + seconds_of(Job(calls=1))
    other["traceEvents"][1:] = [call | {"ts": 1e6 * end, "dur": 1e5}]
    (folder / "dd-rank0.json").write_text(json.dumps(other))
    assert [answer["suspects"] for answer in ask("explain", folder)["traces"]] == [[], []]


def test_missing_ranks_are_named_and_the_others_are_diagnosed(ask, folder):
    for job, found in (
        (Job(8), ("unknown", [])),
        (Job(8, gap=late(2, 0.1)), ("slow", ["late-rank"])),
    ):
        (job.write(folder) / "c0ffee00-rank6.json").unlink()
        (answer,) = ask("explain", folder)["traces"]
        assert (causes(answer), answer["missing_ranks"]) == (found, [6])
    (single,) = ask("explain", folder / "c0ffee00-rank0.json")["traces"]
    assert causes(single) == ("unknown", [])


def test_a_truncated_file_gives_its_complete_calls(run, folder):
    file = Job(gap=late(2, 0.1)).write(folder) / "c0ffee00-rank1.json"
    file.write_text(file.read_text()[:-3000])
    text = run("ringway", "explain", folder).stdout
    assert "Rank 2 on h2" in text
    assert "is truncated" in " ".join(text.split())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ('"to": [1]', '"to": [1e9]', "ranks"),
        ('"dur": ', '"dur": -1, "was": ', "dur"),
        ('"cat": "call"', '"cat" "call"', "not valid JSON"),
        ("ringway-trace", "other", "no events from Ringway"),
    ],
)
def test_a_damaged_trace_is_refused_with_its_file_name(run, folder, old, new, message):
    file = Job().write(folder) / "c0ffee00-rank0.json"
    file.write_text(file.read_text().replace(old, new))
    error = run("ringway", "explain", file, status=2).stderr
    assert message in error
    assert file.name in error


def test_a_host_that_the_cluster_lacks_is_named(run, folder, cluster):
    assert "h4" in run("ringway", "explain", Job(8).write(folder), *cluster(), status=2).stderr


def test_many_ranks_and_communicators_fit_one_screen_and_a_small_page(run, folder, tmp_path):
    Job(256, "halving-doubling", 2, 16 << 10, slow_host(7, 0.2), late(99, 1)).write(folder)
    for index in range(12):
        Job(2, calls=1, name=f"c{index}", host="<b>{}".format).write(folder)
    lines = run("ringway", "explain", folder, "--html", tmp_path / "page.html").stdout.splitlines()
    assert "Rank 99" in lines[0]
    assert len(lines) <= 26
    assert max(map(len, lines)) <= 100
    page = (tmp_path / "page.html").read_text()
    assert "rank 99" in page
    assert "<b>0" not in page
    assert len(page) < MIB // 2


def traced_job(run, folder, script):
    run("ringway", "run", "-n", 3, "--keep-going", "--", "sh", "-c", script, RINGWAY_TRACE=folder)
    return folder


def test_a_real_late_rank_is_found(run, ask, folder):
    script = "[ $RINGWAY_RANK = 1 ] && delay=sleep:0.2; exec actor" + " $delay allreduce:1000" * 3
    (answer,) = ask("explain", traced_job(run, folder, script))["traces"]
    assert answer["suspects"][0]["ranks"] == [1]


def test_a_real_failed_call_is_named(run, ask, folder):
    script = (
        "[ $RINGWAY_RANK = 2 ] && extra_digit=0; exec actor allreduce:10 allreduce:10$extra_digit"
    )
    (answer,) = ask("explain", traced_job(run, folder, script))["traces"]
    assert answer["verdict"] != "healthy"
    assert answer["suspects"][0]["cause"] == "failed-call"


def test_a_rank_that_never_reached_a_failed_call_is_named(ask, folder):
    Job(calls=3).write(folder)
    for rank, trace in enumerate(Job(calls=4).files()):
        trace["traceEvents"][-1]["args"]["failed"] = True
        if rank != 2:
            (folder / f"c0ffee00-rank{rank}.json").write_text(json.dumps(trace))
    (answer,) = ask("explain", folder)["traces"]
    assert (causes(answer), answer["suspects"][0]["ranks"]) == (("unknown", ["failed-call"]), [2])
