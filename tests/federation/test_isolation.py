"""Tests that one party's input never reaches another party, unless the result contains it."""

import json
import struct
import subprocess
import sys

import pytest

MARKER = "kiwi-7f3a-marker"
NAMES = ["north", "east", "south"]
UNSHARE = ["unshare", "--net", "--map-root-user"]


@pytest.fixture
def federate(run, root, build, tmp_path, monkeypatch):
    probe = [*UNSHARE, "ip", "link", "add", "one", "type", "veth", "peer", "name", "two"]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the right to make network namespaces")
    monkeypatch.chdir(tmp_path)
    run(root / "examples/certificates.sh", "real", "10.9.0.1", *NAMES)
    run(root / "examples/certificates.sh", "tap", "127.0.0.1", "unused")
    library = build / "lib/libtest_merges.so"
    merges = [f"{library}:{name}_notes" for name in ("drop", "keep", "quote")]

    def federate(commands):
        parties = json.dumps(dict(zip(NAMES, commands, strict=True)))
        script = root / "tests/federation/isolated_job.py"
        result = run(*UNSHARE, sys.executable, script, parties, *merges, RINGWAY_TIMEOUT="60s")
        report = json.loads(result.stdout)
        for party in report["parties"]:
            assert party["others"] == ["Network is unreachable"] * 2
            assert '"parties":["north","east","south"]' in party["received"]
        return report["parties"], report["coordinator"]

    return federate


def merging(name):
    return [["party", name, payload] for payload in ("1", f"2{MARKER}", "3")]


def test_a_marker_that_the_merge_drops_reaches_nobody(federate):
    parties, _ = federate(merging("drop_notes"))
    for party in parties:
        assert party["output"] == "6"
        assert MARKER not in party["received"]


def test_the_tap_finds_a_marker_that_the_merge_keeps(federate):
    parties, _ = federate(merging("keep_notes"))
    for party in parties:
        assert party["output"] == f"6{MARKER}"
        assert MARKER in party["received"]


def test_a_marker_in_an_error_stays_with_the_coordinator(federate):
    parties, coordinator = federate(merging("quote_notes"))
    assert f"cannot parse 2{MARKER}" in coordinator
    for party in parties:
        assert "failed in merging the payloads of ranks 0 and 1" in party["output"]
        assert MARKER not in party["received"] + party["output"]


def test_quantiles_reveal_only_the_values_that_are_cuts(federate, tmp_path):
    median, secret = 51.234567, 98.7654321
    files = {"north": range(50), "east": [median] * 200 + [secret], "south": range(52, 100)}
    for name, values in files.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["age", *map(str, values)]))
    parties, _ = federate(
        [["ringway", "quantiles", f"{name}.csv", "--bins", "2", "--json"] for name in NAMES]
    )
    for party in parties:
        assert json.loads(party["output"])["columns"][0]["cuts"] == [median]
        assert struct.pack("d", median).decode("latin-1") in party["received"]
        assert struct.pack("d", secret).decode("latin-1") not in party["received"]


def test_parties_whose_columns_differ_get_no_cuts(federate, tmp_path):
    for name, header in zip(NAMES, ["age,size", "size,age", "age,size"], strict=True):
        (tmp_path / f"{name}.csv").write_text(f"{header}\n1,2\n")
    parties, _ = federate(
        [["sh", "-c", f"ringway quantiles {name}.csv 2>&1; echo status $?"] for name in NAMES]
    )
    for party in parties:
        assert party["output"].endswith("the order of their columns\nstatus 2\n")
