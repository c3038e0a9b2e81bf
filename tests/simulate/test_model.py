"""Tests `ringway model` against the formula for an ideal ring."""

import pytest

RING = ("model", "--ranks", 8, "--size", "1GiB")


def test_gives_both_terms(ask):
    ring = ask(*RING, "--bandwidth", "50GB/s", "--latency", "5us")
    assert ring["steps"] == 14
    assert ring["bandwidth_seconds"] == pytest.approx(0.0376, abs=5e-5)
    assert ring["seconds"] == pytest.approx(ring["bandwidth_seconds"] + 14 * 5e-6)
    assert ring["bytes_sent_per_rank"] == 1.75 * 2**30
    assert ring["bytes_on_wire"] == 14 * 2**30


def test_units(ask):
    assert ask(*RING, "--bandwidth", "400Gbit/s") == ask(*RING, "--bandwidth", "50GB/s")
    decimal = ask("model", "--ranks", 8, "--size", "1GB", "--bandwidth", "50GB/s")
    assert decimal["seconds"] == pytest.approx(0.035)


@pytest.mark.parametrize("rate", ["400gb", "400", "400G"])
def test_an_ambiguous_rate_gets_both_readings(run, rate):
    error = run("ringway", *RING, "--bandwidth", rate, status=2).stderr
    assert "bit/s" in error
    assert "B/s" in error


def test_sweeps_any_input(ask):
    sweep = ["--ranks", "2..12", "--size", "1KiB,1MiB", "--bandwidth", "1GB/s..4GB/s"]
    rows = ask("model", *sweep, "--latency", "0,1us")["results"]
    assert len(rows) == 4 * 2 * 3 * 2
    assert {row["ranks"] for row in rows} == {2, 4, 8, 12}
    for row in rows:
        n, size, rate = row["ranks"], row["bytes"], 1e9 * row["bandwidth"]
        assert row["seconds"] == pytest.approx(2 * (n - 1) * (row["latency"] + size / n / rate))


@pytest.mark.parametrize("size", ["1,5GiB", "1,024", "1,048,576"])
def test_a_comma_inside_a_number_is_not_taken_for_a_list(run, size):
    words = ["--ranks", 2, "--size", size, "--bandwidth", "1GB/s"]
    assert "one number or a list" in run("ringway", "model", *words, status=2).stderr


def test_one_rank_takes_no_time(ask):
    ring = ask("model", "--ranks", 1, "--size", "1G", "--bandwidth", "1GB/s", "--latency", "1us")
    assert (ring["seconds"], ring["steps"], ring["busbw"]) == (0, 0, 0)
