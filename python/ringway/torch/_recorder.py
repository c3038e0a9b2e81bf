"""Reads this rank's flight recorders, one for each backend. PyTorch has no public way to them."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.distributed.distributed_c10d import _world

from ringway.torch._collectives import Collectives


def groups() -> dict[str, dict[str, str]]:
    """Returns this rank's process groups, in the form of a dump's "pg_config"."""
    return {
        name: {"name": name, "desc": group.group_desc, "ranks": str(list(ranks))}
        for group, name in list(_world.pg_names.items())
        if (ranks := _world.pg_group_ranks.get(group))
    }


def _recorders() -> dict[str, Callable[[bool], bytes]]:
    """Each function returns a dump as JSON, and with `False` only the counters."""
    c10d = torch._C._distributed_c10d
    found: dict[str, Callable[[bool], bytes]] = {}
    if hasattr(c10d, "_dump_nccl_trace_json"):
        found["nccl-legacy"] = c10d._dump_nccl_trace_json
    found["gloo"] = c10d._dump_fr_trace_json
    for group in list(getattr(_world, "pg_flight_recorder_hooks", ())):
        for device in group._device_types:
            name = group._get_backend(device).name()
            found[name] = partial(c10d._dump_fr_trace_json, backend=name)
    return found


def _own_groups() -> list[tuple[Any, list[int]]]:
    """Returns the groups that bypass PyTorch's recorder, with the counts of their two queues."""
    return [
        (group, [queue.calls for queue in group._queues])
        for group in list(_world.pg_names)
        if isinstance(group, Collectives) and group._queues
    ]


def progress() -> list[object]:
    """Returns a value that changes whenever this rank issues or finishes a call."""
    # The counters come last in a dump. The long lists of ranks before them never change.
    counters = [
        dump(False).rpartition(b'"pg_status"')[2].decode() for dump in _recorders().values()
    ]
    return [*counters, *(counts for _, counts in _own_groups())]


def dumps() -> dict[str, str]:
    """Returns a dump for each recorder that has calls, or else one empty dump."""
    every = {name: dump(True).decode(errors="replace") for name, dump in _recorders().items()}
    entries = [
        {
            "record_id": 1,
            "process_group": [group.group_name, group.group_desc],
            "collective_seq_id": collectives,
            "op_id": collectives,
            "profiling_name": "ringway:call",
            "state": "scheduled",
            "retired": True,
        }
        for group, (collectives, _) in _own_groups()
        if collectives
    ]
    if entries:
        every["ringway"] = json.dumps({"pg_config": groups(), "entries": entries})
    return {name: text for name, text in every.items() if '"entries"' in text} or {
        "gloo": every["gloo"]
    }
