"""Recording traces with --trace and RINGWAY_TRACE, and measuring overlap with --compute."""

import itertools
import json
import time

import pytest

MIB = 1 << 20


def traces(folder):
    found = [json.loads(file.read_text()) for file in folder.iterdir()]
    return sorted(found, key=lambda trace: trace["metadata"]["rank"])


@pytest.mark.parametrize("transport", ["auto", "tcp"])
def test_a_ring_is_recorded_step_by_step(run, tmp_path, transport):
    size = ["-b", 3 * MIB, "-e", 3 * MIB, "-n", 2]
    run(
        "ringway",
        "bench",
        "allreduce",
        "--ranks",
        3,
        "--algorithm",
        "ring",
        *size,
        "--trace",
        tmp_path / "new",
        RINGWAY_TRANSPORT=transport,
    )
    ranks = traces(tmp_path / "new")
    assert len(ranks) == 3
    for rank, trace in enumerate(ranks):
        assert trace["metadata"]["version"] == 1
        spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
        calls = [
            span for span in spans if span["cat"] == "call" and span["args"]["bytes"] == 3 * MIB
        ]
        assert len(calls) >= 4
        assert abs(trace["metadata"]["origin"] + calls[0]["ts"] / 1e6 - time.time()) < 600
        for one, other in itertools.pairwise(span for span in spans if span["cat"] == "step"):
            assert one["ts"] + one["dur"] < other["ts"]
        for call in calls:
            peers = call["args"]["peers"]
            assert (
                peers[str((rank + 1) % 3)]["sent"]
                == peers[str((rank - 1) % 3)]["received"]
                == 4 * MIB
            )
            assert call["args"]["wait_us"] <= call["dur"]
            steps = [
                span
                for span in spans
                if span["cat"] == "step" and 0 <= span["ts"] - call["ts"] < call["dur"]
            ]
            assert sum(step["args"]["bytes"] for step in steps if step["args"]["to"]) == 4 * MIB


def test_the_variable_traces_any_program(job_with_a_late_rank):
    early, late = (
        next(event for event in trace["traceEvents"] if event.get("name") == "all_reduce")
        for trace in job_with_a_late_rank
    )
    assert early["ts"] < late["ts"] < early["ts"] + early["dur"]
    assert early["args"]["peers"]["1"]["wait_us"] > (late["ts"] - early["ts"]) / 2


@pytest.fixture
def job_with_a_late_rank(run, tmp_path):
    script = "[ $RINGWAY_RANK = 1 ] && late=sleep:0.3; exec actor $late allreduce:10"
    run("ringway", "run", "-n", 2, "--", "sh", "-c", script, RINGWAY_TRACE=tmp_path)
    return traces(tmp_path)


def test_a_folder_that_cannot_be_written_is_named(run, tmp_path):
    (tmp_path / "file").touch()
    bench = ["ringway", "bench", "barrier", "--ranks", 2, "--trace", tmp_path / "file/traces"]
    assert "file/traces" in run(*bench, status=1).stderr


@pytest.mark.parametrize("more", [[], ["--buckets", 4], ["--buckets", 2, "--sleep"]])
def test_compute_reports_the_step_and_what_is_exposed(ask, more):
    (row,) = ask(
        "bench",
        "allreduce",
        "--ranks",
        2,
        "-b",
        "1M",
        "-e",
        "1M",
        "-n",
        3,
        "--compute",
        "5ms",
        *more,
    )["results"]
    overlap = row["overlap"]
    assert overlap["step_seconds"] >= overlap["compute_seconds"] == 0.005
    assert overlap["exposed_seconds"] == pytest.approx(overlap["step_seconds"] - 0.005)
