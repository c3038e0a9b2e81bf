"""Writes made-up dumps of PyTorch's flight recorder, in the forms of both its generations.

A rank's calls are a string of words. A word is GROUP:NAME[:ELEMENTS[:TYPE]], where the name of a
message is like send>3 or recv<3, with the peer's global rank. A word that begins with "?" is an
unfinished call. Groups are numbered in the order given, and the first is the default group.
"""

import dataclasses
import json
import pickle
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_TORCH_FRAMES = [
    {"name": name, "filename": f"/venv/lib/python3.12/site-packages/torch/{file}", "line": 80}
    for name, file in [
        ("all_reduce", "distributed/distributed_c10d.py"),
        ("wrapper", "distributed/c10d_logger.py"),
    ]
]
_OUTER_FRAMES = [
    {"name": f"caller{depth}", "filename": "/job/main.py", "line": depth} for depth in range(10)
]


@dataclasses.dataclass
class Recorder:
    groups: Mapping[str, Sequence[int]]
    backend: str = "nccl"
    is_hook: bool = False  # The hook is the generation of PyTorch 2.16.
    only_active: bool = False
    ring: int = 2000
    start_seconds: int = 1_790_000_000

    def dump(self, rank: int, calls: str) -> Json:
        own = [name for name, ranks in self.groups.items() if rank in ranks]
        number = {name: str(index) for index, name in enumerate(self.groups)}
        description = {name: name if number[name] != "0" else "default_pg" for name in self.groups}
        is_old_gloo = self.backend == "gloo" and not self.is_hook
        collectives: Counter[str] = Counter()
        messages: Counter[str] = Counter()
        entries: list[Json] = []
        status: Json = {}
        for word in calls.split():
            group, name, *details = word.lstrip("?").split(":")
            elements, dtype = [*details, *["8", "Float"][len(details) :]]
            is_finished = not word.startswith("?")
            if message := re.fullmatch(r"(send|recv)[<>](\d+)", name):
                members = self.groups[group]
                arrow = "->" if message[1] == "send" else "<-"
                name = f"{message[1]} {members.index(rank)}{arrow}{members.index(int(message[2]))}"
            (messages if message else collectives)[group] += 1
            operations = collectives[group] + messages[group] - self.is_hook
            counter = operations if self.is_hook else (messages if message else collectives)[group]
            counts = status.setdefault(str(own.index(group)), {"last_completed_collective": -1})
            counts["last_enqueued_collective"] = counter
            if is_finished:
                counts["last_completed_collective"] = counter
            if message and is_old_gloo:
                continue
            line = {
                "name": "step",
                "filename": "/job/train.py",
                "line": 10 * int(number[group]) + len(name),
            }
            entries.append(
                {
                    "record_id": len(entries),
                    "pg_id": own.index(group),
                    "process_group": (number[group], description[group]),
                    "thread_name": "python",
                    "thread_id": "140000000000000",
                    "collective_seq_id": collectives[group],
                    "p2p_seq_id": messages[group],
                    "op_id": operations,
                    "profiling_name": f"{self.backend}:{name}",
                    "time_created_ns": self.start_seconds * 10**9 + len(entries) * 10**6,
                    "input_sizes": [[int(elements)]],
                    "input_dtypes": [dtype],
                    "output_sizes": [[int(elements)]],
                    "output_dtypes": [dtype],
                    "state": "completed" if is_finished and not is_old_gloo else "scheduled",
                    "time_discovered_started_ns": None,
                    "time_discovered_completed_ns": None,
                    "retired": is_finished,
                    "timeout_ms": 600_000,
                    "is_p2p": bool(message),
                    "frames": [*_TORCH_FRAMES, line, *_OUTER_FRAMES],
                }
            )
        config = {
            number[name]: {
                "name": number[name],
                "desc": description[name],
                "ranks": str(list(self.groups[name])),
            }
            for name in own
        }
        if is_old_gloo:
            config = {"": {"name": "", "desc": "", "ranks": str(list(self.groups[own[-1]]))}}
        kept = [
            entry for entry in entries[-self.ring :] if not (self.only_active and entry["retired"])
        ]
        return {"version": "2.10", "pg_config": config, "pg_status": status, "entries": kept}

    def write(self, folder: Path, calls: Sequence[str | None], as_json: bool = False) -> Path:
        """A rank whose calls are None leaves no dump."""
        folder.mkdir(parents=True, exist_ok=True)
        for rank, own in enumerate(calls):
            if own is not None:
                dump = self.dump(rank, own)
                (folder / f"rank_{rank}").write_bytes(
                    json_of(dump) if as_json else pickle.dumps(dump, 2)
                )
        return folder


def json_of(dump: Json) -> bytes:
    """PyTorch's JSON has no frames, strings for its counters, and no empty list of entries."""
    status = {
        group: {key: str(count) for key, count in counts.items()}
        for group, counts in dump["pg_status"].items()
    }
    entries = [
        {key: value for key, value in entry.items() if key != "frames"} for entry in dump["entries"]
    ]
    plain = dump | {"pg_status": status, "entries": entries}
    if not entries:
        del plain["entries"]
    return json.dumps(plain, sort_keys=True, separators=(",", ":")).encode()
