"""This build keeps both promises to every release that has a record here (see record.py).

1. A program that was written against the release keeps working.
2. What users stored with the release opens whole, with the same values.
"""

import shutil
import subprocess

import pytest
from record import FACTS, HERE, Build, NotBuilt

RECORDS = sorted(path.parent for path in HERE.glob("*/stored"))


@pytest.fixture(params=RECORDS, ids=lambda record: record.name)
def record(request):
    return request.param


@pytest.fixture
def current(build, tmp_path, sanitizers):
    if sanitizers:
        pytest.skip("a sanitized library links only into sanitized programs")
    return Build(build, tmp_path)


def lost_facts(build, record, kind):
    recorded = (record / f"{kind}.txt").read_text().splitlines()
    assert recorded
    try:
        return sorted(set(recorded) - set(FACTS[kind](build, record / "stored")))
    except NotBuilt as reason:
        pytest.skip(str(reason))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_there_is_a_record():
    assert RECORDS


@pytest.mark.parametrize("kind", FACTS)
def test_every_recorded_fact_still_holds(current, record, kind):
    assert lost_facts(current, record, kind) == []


def test_the_headers_are_compatible(current, record):
    current.compile(record / "headers.cpp")


# The remaining tests show that the tests above can fail.


@pytest.mark.parametrize(
    ("header", "old", "new", "complaint"),
    [
        ("types.hpp", "bit_xor = 7", "bit_xor = 8", "static assertion failed"),
        ("ringway.h", "int64_t timeout_ms;", "int32_t timeout_ms;", "static assertion failed"),
        ("ringway.h", "int color, int key", "long color, int key", "conflicting"),
    ],
)
def test_a_changed_header_is_noticed(current, tmp_path, capfd, header, old, new, complaint):
    current.include = shutil.copytree(current.include, tmp_path / "include")
    edit(current.include / "ringway" / header, old, new)
    with pytest.raises(subprocess.CalledProcessError):
        current.compile(RECORDS[0] / "headers.cpp")
    assert complaint in capfd.readouterr().err


@pytest.mark.parametrize(
    ("kind", "file", "old", "new"),
    [
        ("flags", "flags.txt", "run --keep-going", "run --keep-going VALUE"),
        ("symbols", "symbols.txt", "ringway_barrier", "ringway_fence"),
        ("stored_cluster", "stored/cluster.toml", "count = 2", "count = 3"),
    ],
)
def test_a_changed_fact_is_noticed(current, tmp_path, kind, file, old, new):
    record = shutil.copytree(RECORDS[0], tmp_path / "record")
    edit(record / file, old, new)
    assert lost_facts(current, record, kind) != []
