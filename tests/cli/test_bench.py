"""`ringway bench`: its formulas, its checks of the results, its table and its usage errors."""

import json

import pytest

RANKS = 3
# These are nccl-tests' factors from algbw to busbw.
FACTORS = {
    "allreduce": 2 * (RANKS - 1) / RANKS,
    **dict.fromkeys(
        ["allgather", "reducescatter", "alltoall", "gather", "scatter"], (RANKS - 1) / RANKS
    ),
    **dict.fromkeys(["broadcast", "reduce", "sendrecv"], 1),
}


@pytest.fixture
def bench(run):
    return lambda arguments, **rest: run("ringway", "bench", *arguments.split(), **rest)


@pytest.mark.parametrize("collective", FACTORS)
@pytest.mark.parametrize("transport", ["auto", "tcp"])
def test_results_follow_the_formulas(bench, collective, transport):
    arguments = f"{collective} --ranks {RANKS} -b 48 -e 3M -f 256 -n 2 --json"
    report = json.loads(bench(arguments, RINGWAY_TRANSPORT=transport).stdout)
    assert report["transport"] == ("tcp" if transport == "tcp" else "shared-memory")
    assert [row["bytes"] for row in report["results"]] == [48, 12 << 10, 3 << 20]
    for row in report["results"]:
        assert row["wrong"] == 0
        assert row["algbw"] == pytest.approx(row["bytes"] / row["seconds"] / 1e9)
        assert row["busbw"] == pytest.approx(row["algbw"] * FACTORS[collective])


def test_every_type_and_operation_is_checked(bench):
    rows = json.loads(bench("allreduce --ranks 5 -e 4K -d all -o all -n 1 --json").stdout)[
        "results"
    ]
    assert len({(row["type"], row["op"]) for row in rows}) == 6 * 8 + 4 * 5
    assert {row["wrong"] for row in rows} == {0}


def test_unchecked_results_are_not_called_right(bench):
    (row,) = json.loads(bench("allreduce --ranks 2 -e 8 -c 0 --json").stdout)["results"]
    assert row["wrong"] is None


@pytest.mark.parametrize("algorithm", ["ring", "tree", "halving-doubling", "direct", "two-level"])
def test_the_table_says_how_it_was_measured(bench, algorithm):
    text = bench(f"allreduce --ranks 2 -e 1K --allocate --algorithm {algorithm}").stdout
    for start in ["Ringway version 0.", "Hosts: 1", " Rank  1 on", "Transport: shared-memory"]:
        assert f"# {start}" in text
    assert f"# Algorithm: {algorithm}" in text
    (row,) = [line.split() for line in text.splitlines() if not line.startswith("#")]
    assert (row[:5], row[8], row[12:]) == (["1024", "256", "float", "sum", "-1"], "0", ["0"])


def test_it_joins_a_launchers_job_and_prints_once(run):
    script = "RINGWAY_HOST=h$((RINGWAY_RANK / 2)) exec ringway bench allreduce -e 1M --json"
    report = json.loads(run("ringway", "run", "-n", 4, "--", "sh", "-c", script).stdout)
    assert report["hosts"] == ["h0", "h1"]
    assert report["transport"] == "shared-memory and tcp"
    assert report["algorithm"].startswith("two-level")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "collective"),
        ("allreduse", "allreduse"),
        ("allreduce --fast", "--fast"),
        ("allreduce -b 8X", "8X"),
        ("allreduce -b -8", "-8"),
        ("allreduce -b 2M -e 1M", "larger"),
        ("allreduce -e 1000000G -f 2 --ranks 2", "this machine has"),
        ("allreduce -f 0", "-f"),
        ("allreduce -n 0", "-n"),
        ("allreduce -d float8", "float8"),
        ("allreduce -o xor", "integer"),
        ("allreduce --algorithm star", "star"),
        ("allreduce --ranks 0", "--ranks"),
        ("broadcast --ranks 2 -r 2", "root"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(bench, arguments, cause):
    result = bench(arguments, status=2)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert result.stdout == ""


def test_reproducible_mode_refuses_a_ring(bench):
    result = bench("allreduce --ranks 2 --algorithm ring", status=2, RINGWAY_REPRODUCIBLE=1)
    assert "reproducible" in result.stderr


def test_one_size_is_named_as_in_the_other_commands(bench):
    (row,) = json.loads(bench("allreduce --ranks 2 --size 3KiB --json").stdout)["results"]
    assert row["bytes"] == 3072
    assert "--size" in bench("allreduce --ranks 2 --size 3KiB -e 1M", status=2).stderr
