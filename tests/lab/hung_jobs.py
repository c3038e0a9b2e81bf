"""Makes real Gloo jobs hang in seeded ways, and saves their flight recorders' dumps.

A job has tensor, pipeline and data groups, and repeats one step. Its ranks are forked, so the
caller must have imported PyTorch. When no rank moves any more, a thread in each rank writes a dump.
"""

import contextlib
import ctypes
import dataclasses
import datetime
import json
import multiprocessing
import os
import random
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch._inductor.codecache  # The first dump with stacks would import this in every rank.
import torch.distributed as dist

FAULTS = ("stuck", "dead", "call", "size", "type", "skip", "swap", "network", "none")
_CLONE_NEWNET = 0x40000000
_QUIET_SECONDS = 0.4
_TIMEOUT_SECONDS = 120
_COMPUTING, _IN_CALL, _AT_REST = range(3)


class Call(NamedTuple):
    name: str
    group: str
    elements: int
    offset: int = 0  # The peer of a message is this many pipeline stages away.


@dataclasses.dataclass(frozen=True)
class Scenario:
    tensor: int
    pipeline: int
    data: int
    step: tuple[Call, ...]
    fault: str
    guilty: tuple[int, ...]
    at_step: int
    at_call: int
    # These describe the evidence.
    ring: int
    is_json: bool
    is_only_active: bool
    lost_file: int | None  # This innocent rank's dump is cut off or lost.

    @property
    def size(self) -> int:
        return self.tensor * self.pipeline * self.data

    def groups(self, kind: str) -> list[list[int]]:
        grid = torch.arange(self.size).reshape(self.data, self.pipeline, self.tensor)
        if kind == "world":
            return [grid.flatten().tolist()]
        lines = grid.movedim(("data", "pipeline", "tensor").index(kind), -1)
        return list(lines.flatten(0, 1).tolist())

    def peers(self, rank: int, call: Call) -> list[int]:
        if call.offset:
            return [rank + call.offset * self.tensor]
        return next(ranks for ranks in self.groups(call.group) if rank in ranks)

    def makes(self, rank: int, call: Call) -> bool:
        return 0 <= rank // self.tensor % self.pipeline + call.offset < self.pipeline


def draw_step(draw: random.Random, tensor: int, data: int) -> tuple[Call, ...]:
    def layers() -> list[Call]:
        names = draw.sample(
            ["all_reduce", "all_gather", "broadcast", "all_to_all"], draw.randint(1, 2)
        )
        return [Call(name, "tensor", 48 * draw.randint(1, 9)) for name in names if tensor > 1]

    step = [Call("recv", "pipeline", 500, -1), *layers(), Call("send", "pipeline", 500, 1)]
    step += [Call("recv", "pipeline", 600, 1), *layers(), Call("send", "pipeline", 600, -1)]
    if data > 1:
        step.append(Call(draw.choice(["all_reduce", "buckets"]), "data", 960))
    if draw.random() < 0.7:
        step.append(Call(draw.choice(["all_reduce", "barrier"]), "world", 48))
    return tuple(step)


def draw_scenario(seed: int, faults: tuple[str, ...] = FAULTS) -> Scenario:
    draw, fault = random.Random(seed), faults[seed % len(faults)]
    layouts = [(t, p, d) for t in (1, 2, 4) for p in (1, 2, 4) for d in (1, 2, 3, 4, 8)]
    while True:
        tensor, pipeline, data = draw.choice(
            [each for each in layouts if 4 <= each[0] * each[1] * each[2] <= 16]
        )
        size, step = tensor * pipeline * data, draw_step(draw, tensor, data)
        guilty = draw.sample(range(size), draw.choice([1, 1, 2]) if fault == "stuck" else 1)
        innocent = [rank for rank in range(size) if rank not in guilty]
        scenario = Scenario(
            tensor,
            pipeline,
            data,
            step,
            fault,
            () if fault in ("network", "none") else tuple(sorted(guilty)),
            at_step=draw.randint(0, 6),
            at_call=draw.randrange(len(step)),
            ring=draw.choice([2000, 2000, 40]),
            is_json=draw.random() < 0.3,
            is_only_active=draw.random() < 0.15,
            lost_file=draw.choice(innocent)
            if fault in ("stuck", "none") and draw.random() < 0.3
            else None,
        )
        if _is_possible(scenario, guilty):
            return scenario


def _is_possible(scenario: Scenario, guilty: list[int]) -> bool:
    call, later = scenario.step[scenario.at_call], scenario.step[scenario.at_call + 1 :]
    if not all(scenario.makes(rank, call) for rank in guilty):
        return False
    if scenario.fault == "swap":  # Only two collectives of overlapping groups make a cycle.
        return bool(later) and not call.offset and later[0].group == "world"
    if scenario.fault in ("size", "type") and scenario.is_only_active:
        return False  # Such a call may end, and would then be in no dump.
    if scenario.fault in ("call", "size", "type"):
        return call.name in ("all_reduce", "all_gather", "broadcast")
    return True


def _issue(call: Call, group: Any, rank: int, scenario: Scenario, dtype: Any) -> None:
    data = torch.ones(call.elements, dtype=dtype)
    if call.offset:
        getattr(dist, call.name)(data, rank + call.offset * scenario.tensor, group=group)
    elif call.name == "all_gather":
        dist.all_gather([data.clone() for _ in range(group.size())], data, group=group)
    elif call.name == "all_to_all":
        dist.all_to_all_single(data.clone(), data, group=group)
    elif call.name == "broadcast":
        dist.broadcast(data, dist.get_global_rank(group, 0), group=group)
    elif call.name == "barrier":
        dist.barrier(group)
    elif call.name == "buckets":
        for work in [dist.all_reduce(part, group=group, async_op=True) for part in data.chunk(3)]:
            work.wait()
    else:
        dist.all_reduce(data, group=group)


class _Job:
    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self.scenario, self.folder = scenario, folder
        context = multiprocessing.get_context("fork")
        self.moves, self.states, self.has_erred = (
            context.RawArray("i", scenario.size) for _ in range(3)
        )
        self.awaited = context.RawArray("i", scenario.size)  # These are bit masks of peers.
        self.is_network_down = context.RawValue("b", 0)
        self.order_to_dump = os.pipe()
        self.processes = [
            context.Process(target=self.run_rank, args=(rank,)) for rank in range(scenario.size)
        ]

    def calls_of(self, rank: int) -> Iterator[tuple[Call, Any]]:
        """Yields the rank's calls with their types, and commits its fault on the way."""
        scenario = self.scenario
        for step in range(scenario.at_step + 3):
            postponed: list[tuple[Call, Any]] = []
            for index, call in enumerate(scenario.step):
                is_time = (step, index) == (scenario.at_step, scenario.at_call)
                if is_time and scenario.fault == "network":
                    self.states[rank] = _AT_REST
                    while not self.is_network_down.value:
                        time.sleep(0.01)
                if not scenario.makes(rank, call):
                    continue
                if not is_time or rank not in scenario.guilty:
                    yield call, torch.float32
                    yield from postponed
                    postponed = []
                    continue
                self.has_erred[rank] = 1
                if scenario.fault == "stuck":
                    return
                if scenario.fault == "dead":
                    os.kill(os.getpid(), signal.SIGKILL)
                elif scenario.fault == "call":
                    name = "broadcast" if call.name == "all_reduce" else "all_reduce"
                    yield call._replace(name=name), torch.float32
                elif scenario.fault == "size":
                    yield (
                        call._replace(elements=call.elements + (24 if rank % 2 else -24)),
                        torch.float32,
                    )
                elif scenario.fault == "type":
                    yield call, (torch.float64, torch.float16, torch.int32)[rank % 3]
                elif scenario.fault == "swap":
                    postponed = [(call, torch.float32)]
        yield Call("barrier", "world", 0), torch.float32

    def run_rank(self, rank: int) -> None:
        scenario = self.scenario
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Gloo prints a stack when it aborts a rank.
        signal.signal(signal.SIGABRT, signal.SIG_DFL)
        os.environ.update(GLOO_SOCKET_IFNAME="lo", TORCH_FR_BUFFER_SIZE=str(scenario.ring))
        store = dist.FileStore(str(self.folder / ".store"), scenario.size)
        timeout = datetime.timedelta(seconds=_TIMEOUT_SECONDS)
        dist.init_process_group(
            "gloo", store=store, rank=rank, world_size=scenario.size, timeout=timeout
        )
        groups = {"world": dist.group.WORLD}
        for kind in "tensor", "pipeline", "data":
            for ranks in scenario.groups(kind) if getattr(scenario, kind) > 1 else []:
                group = dist.new_group(ranks, group_desc=kind)
                if rank in ranks:
                    groups[kind] = group
        threading.Thread(target=self.dump_on_order, args=(rank,)).start()
        with contextlib.suppress(RuntimeError):
            for call, dtype in self.calls_of(rank):
                self.moves[rank] += 1
                self.states[rank] = _IN_CALL
                self.awaited[rank] = sum(1 << peer for peer in scenario.peers(rank, call))
                _issue(call, groups[call.group], rank, scenario, dtype)
                self.states[rank], self.awaited[rank] = _COMPUTING, 0
        self.states[rank] = _AT_REST
        time.sleep(_TIMEOUT_SECONDS)

    def dump_on_order(self, rank: int) -> None:
        os.read(self.order_to_dump[0], 1)
        c10d, only_active = torch._C._distributed_c10d, self.scenario.is_only_active
        if self.scenario.is_json:
            dump = c10d._dump_fr_trace_json(True, only_active)
        else:
            dump = c10d._dump_fr_trace(True, True, only_active)
        (self.folder / f"rank_{rank}").write_bytes(dump)
        self.moves[rank] = -1

    def alive(self) -> list[int]:
        return [rank for rank, process in enumerate(self.processes) if process.is_alive()]

    def await_standstill(self) -> None:
        deadline, seen, since = time.monotonic() + _TIMEOUT_SECONDS, None, 0.0
        while True:
            now = (list(self.moves), list(self.states), self.alive())
            if now != seen or any(self.states[rank] == _COMPUTING for rank in now[2]):
                seen, since = now, time.monotonic()
            if time.monotonic() - since > _QUIET_SECONDS:
                return
            assert time.monotonic() < deadline, f"the job does not come to rest: {self.scenario}"
            time.sleep(0.02)

    def dump(self) -> None:
        os.write(self.order_to_dump[1], bytes(self.scenario.size))
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while any(self.moves[rank] != -1 for rank in self.alive()):
            assert time.monotonic() < deadline, f"a rank does not dump: {self.scenario}"
            time.sleep(0.02)


class Truth(NamedTuple):
    # A second rank that was to get stuck counts only if it got so far, and if a rank waits for it.
    guilty: list[int]
    is_decided: bool  # The dumps show who is guilty.


def _is_decided(scenario: Scenario, dead: set[int]) -> bool:
    """A disagreement needs a majority, and a cycle through a pipeline needs history."""
    if (
        scenario.fault == "dead"
    ):  # Only earlier calls show that a wrong size did not abort the rank.
        return not scenario.is_only_active and scenario.at_step > 0
    if scenario.fault == "network":  # Only whole dumps show that a message was sent and then lost.
        return scenario.pipeline == 1 or (scenario.ring == 2000 and not scenario.is_only_active)
    if scenario.fault in ("stuck", "none"):
        return True
    call = scenario.step[scenario.at_call]
    if call.offset or len(scenario.groups(call.group)[0]) < 3 or dead - set(scenario.guilty):
        return False
    if scenario.fault in ("skip", "swap"):
        return not scenario.is_only_active and scenario.at_step >= 2
    return True


def record(scenario: Scenario, folder: Path) -> Truth:
    """Writes the dumps into a new folder. The fault "network" requires root."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_record, scenario, folder).result()


def _record(scenario: Scenario, folder: Path) -> Truth:
    if scenario.fault == "network":  # It takes loopback down, so it gets a network of its own.
        if ctypes.CDLL(None).unshare(_CLONE_NEWNET) != 0:
            raise PermissionError("cannot make a network namespace")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder.mkdir(parents=True)
    job = _Job(scenario, folder)
    try:
        for process in job.processes:
            process.start()
        job.await_standstill()
        if scenario.fault == "network":
            subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
            job.is_network_down.value = 1
            time.sleep(_QUIET_SECONDS)
            job.await_standstill()
        job.dump()
        dead = set(range(scenario.size)) - set(job.alive())
    finally:
        for process in job.processes:
            if process.pid is not None:
                process.kill()
                process.join()
        for end in job.order_to_dump:
            os.close(end)
    (folder / ".store").unlink(missing_ok=True)
    if scenario.lost_file is not None:
        path = folder / f"rank_{scenario.lost_file}"
        path.write_bytes(path.read_bytes()[:200]) if scenario.lost_file % 2 else path.unlink()
    guilty = [rank for rank, has_erred in enumerate(job.has_erred) if has_erred]
    if scenario.fault == "stuck":
        guilty = [rank for rank in guilty if any(mask >> rank & 1 for mask in job.awaited)]
    return Truth(guilty, _is_decided(scenario, dead))


def explain(build: Path, folder: Path) -> dict[str, Any]:
    command = [str(build / "bin/ringway"), "explain", str(folder), "--json"]
    return dict(json.loads(subprocess.check_output(command))["hang"])


def grade(scenario: Scenario, truth: Truth, hang: dict[str, Any]) -> str:
    """Returns "exact", "suspected" (the guilty ranks are all listed), "missed" or "innocent"."""
    culprits, guilty = set(hang["culprits"]), set(truth.guilty)
    if culprits - guilty:
        return "innocent"
    if not guilty:
        expected = "inside-call" if scenario.fault == "network" else "none"
        if hang["cause"] == expected:
            return "exact"
        return "suspected" if scenario.fault == "network" and hang["suspects"] else "missed"
    if culprits == guilty:
        return "exact"
    return "suspected" if guilty <= culprits | set(hang["suspects"]) else "missed"
