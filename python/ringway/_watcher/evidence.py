"""Packs each rank's evidence, saves it all in one folder, and has the command explain that."""

import base64
import json
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ringway._watcher.rank import Json

FORMAT_VERSION = 1
# The dumps of a large job keep fewer finished calls, so that the answer stays fast.
_CALLS_OF_ALL_RANKS = 100_000
_MIN_CALLS_OF_RANK = 100


def _drop_destroyed_groups(dump: Json, destroyed_at: int) -> None:
    """The recorder outlives `destroy_process_group`, and the new groups take the old names."""
    entries = dump.get("entries", [])
    old = {
        entry["pg_id"]
        for entry in entries
        if entry.get("time_created_ns", destroyed_at) < destroyed_at
    }
    dump["entries"] = [entry for entry in entries if entry.get("pg_id") not in old]
    for group in old:
        dump.get("pg_status", {}).pop(str(group), None)


def pack(evidence: Json, size: int) -> bytes:
    """Returns one line, so that the evidence of several ranks can be concatenated."""
    kept = max(_MIN_CALLS_OF_RANK, _CALLS_OF_ALL_RANKS // size)
    dumps = {name: json.loads(text) for name, text in evidence.pop("dumps", {}).items()}
    groups = evidence.pop("groups", {})
    destroyed_at = evidence.pop("destroyed_at", 0)
    for dump in dumps.values():
        _drop_destroyed_groups(dump, destroyed_at)
        entries = dump["entries"]
        unfinished = [at for at, entry in enumerate(entries) if not entry["retired"]]
        dump["entries"] = entries[min([max(0, len(entries) - kept), *unfinished]) :]
        if "" in dump["pg_config"]:  # Before PyTorch 2.16, Gloo does not record its groups.
            dump["pg_config"] = groups
    text = json.dumps(evidence | {"dumps": dumps})
    return base64.b64encode(zlib.compress(text.encode(), 1)) + b"\n"


def unpack(lines: bytes) -> Iterator[Json]:
    for line in lines.splitlines():
        yield json.loads(zlib.decompress(base64.b64decode(line)))


def save(ranks: Iterable[Json], hosts: list[str], parent: str) -> Path:
    """Returns the new folder. It lies in the temporary folder if `parent` cannot be written."""
    prefix = time.strftime("ringway-hang-%Y%m%d-%H%M%S-")
    try:
        Path(parent).mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix=prefix))
    states = []
    for rank in ranks:
        for name, dump in rank.pop("dumps", {}).items():
            (folder / f"{name}_rank_{rank['rank']}.json").write_text(json.dumps(dump))
        states.append(rank | {"host": hosts[rank["rank"]]})
    states.sort(key=lambda state: state["rank"])
    summary = {"format": "ringway-watch", "version": FORMAT_VERSION, "ranks": states}
    (folder / "watch.json").write_text(json.dumps(summary, indent=1))
    return folder
