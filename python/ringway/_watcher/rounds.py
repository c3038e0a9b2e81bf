"""The watchers' loop.

In each round, every watcher polls its rank, and one small all-reduce tells all of them for how long
no rank has issued or finished a call. The first of the remaining watchers speaks for all. A watcher
whose rank has ended says so in one last round, and the others then shrink their communicator.
"""

import itertools
import json
import math
import operator
import shutil
import time
from array import array

import ringway
from ringway._watcher import Settings, evidence
from ringway._watcher.rank import WatchedRank

_JOIN_SECONDS = 600
_REPORT_SECONDS = 120
_MIN_TIMEOUT_SECONDS = 3
_MAX_HOST_TIMEOUT_SECONDS = 60
_ROUNDS_PER_WAIT = 10
_SHORTEST_ROUND, _LONGEST_ROUND = 0.1, 1.0
# If the job advances this long after a watcher was lost, that watcher's rank may well be alive.
_SECONDS_TO_OUTLIVE_A_WATCHER = 2


class Watcher:
    def __init__(self, settings: Settings, rank: WatchedRank) -> None:
        self._settings, self._rank, self._seconds = settings, rank, settings["seconds"]
        self._round = min(max(self._seconds / _ROUNDS_PER_WAIT, _SHORTEST_ROUND), _LONGEST_ROUND)
        self._timeout = max(self._seconds, _MIN_TIMEOUT_SECONDS)
        self._world = ringway.Communicator.connect(
            settings["rank"],
            settings["size"],
            rank,
            transport="tcp",
            timeout=_JOIN_SECONDS,
            host_timeout=min(max(self._seconds / 2, 1), _MAX_HOST_TIMEOUT_SECONDS),
        )
        self._members = list(range(settings["size"]))
        self._hosts = [self._world.host(member) for member in self._members]
        self._ended: set[int] = set()
        self._lost_at: dict[int, float] = {}
        # These describe the current stall, once it has been looked at.
        self._reported_at: float | None = None
        self._at_fault: list[int] = []
        self._members_at_report = 0
        self._has_reported_pause = False
        self._world.barrier()
        rank.report_joined()

    def run(self) -> None:
        while True:
            try:
                self._world.set_timeout(self._timeout)
                while (pause := self._run_round()) is not None:
                    self._rank.ended.wait(pause)
                return
            except (ringway.PeerLost, ringway.Timeout):
                # A watcher that left without its last round would seem to be on a lost host.
                self._shrink()

    def _shrink(self) -> None:
        world = self._world = self._world.shrink()
        members = [self._members[world.former_rank(rank)] for rank in range(world.size)]
        self._lost_at |= dict.fromkeys(set(self._members) - set(members), time.monotonic())
        self._members = members

    def _say(self, text: str) -> None:
        if self._world.rank == 0:
            self._rank.say(f"ringway: {text}")

    def _run_round(self) -> float | None:
        """Returns the time until the next round, or None if this watcher is done."""
        self._rank.poll(self._round / 2)
        has_ended, now = self._rank.ended.is_set(), time.monotonic()
        own_idle = now - self._rank.advanced_at
        # A victim that enters its call late does not end a hang. Only a rank at fault can do that.
        can_end_stall = not self._at_fault or self._settings["rank"] in self._at_fault
        since_report = -math.inf if self._reported_at is None else now - self._reported_at
        shared = array(
            "d", [-own_idle, has_ended, can_end_stall and own_idle < since_report, since_report]
        )
        self._world.all_reduce(shared, "max")
        idle, (is_any_leaving, has_resumed, since_report) = -shared[0], shared[1:]

        if has_resumed:
            # A rank that wakes up after the others have timed out does not save the job.
            if self._at_fault and len(self._members) == self._members_at_report:
                stall = self._seconds + since_report
                self._say(f"the job has recovered, after {stall:.0f} s without progress.")
            self._reported_at, self._at_fault = None, []
        if is_any_leaving:
            ended = bytearray(self._world.size)
            self._world.all_gather(bytes([has_ended]), ended)
            self._ended.update(itertools.compress(self._members, ended))
            return None if has_ended else 0
        if idle >= self._seconds and since_report < 0 and self._report(idle):
            self._rank.terminate()
            return None
        return min(self._round, self._seconds - idle) if idle < self._seconds else self._round

    def _report(self, idle: float) -> bool:
        """Returns True if the job is to be ended."""
        start = time.monotonic()
        self._world.set_timeout(_REPORT_SECONDS)
        own = evidence.pack(self._rank.evidence(), len(self._hosts))
        gathered = self._world.all_reduce_v(own, operator.add)
        answer = self._explain(gathered, start - idle) if self._world.rank == 0 else None
        shared = self._world.all_reduce_v(json.dumps(answer).encode(), lambda first, _: first)
        self._world.set_timeout(self._timeout)
        self._at_fault, ends_job = json.loads(shared)
        self._has_reported_pause |= not self._at_fault
        self._reported_at, self._members_at_report = start, len(self._members)
        return bool(ends_job)

    def _absent_state(self, rank: int, stalled_since: float) -> str:
        if rank in self._ended:
            return "ended"
        is_outlived = stalled_since > self._lost_at[rank] + _SECONDS_TO_OUTLIVE_A_WATCHER
        return "unknown" if is_outlived else "unresponsive"

    def _explain(self, gathered: bytes, stalled_since: float) -> tuple[list[int], bool]:
        """Prints the answer. Returns the culprits and suspects, and whether to end the job."""
        absent = (
            {"rank": rank, "state": self._absent_state(rank, stalled_since)}
            for rank in self._lost_at
        )
        ranks = itertools.chain(evidence.unpack(gathered), absent)
        folder = evidence.save(ranks, self._hosts, self._settings["folder"])
        answer = ringway.explain(folder)
        is_hung = answer["verdict"] == "hung"
        if not is_hung and self._has_reported_pause:
            shutil.rmtree(folder)
            return [], False
        hang = answer["hang"]
        # Ranks may be advancing with messages that no recorder sees.
        ends_job = is_hung and self._settings["abort"] and hang["cause"] != "unrecorded-messages"
        ending = "The job is being ended." if ends_job else "The job goes on."
        self._say(
            f"no call has begun or ended for {self._seconds:g} s. {ending}\n{answer.text}"
            f"ringway: the evidence is in {self._hosts[self._settings['rank']]}:{folder}"
        )
        return [*hang["culprits"], *hang["suspects"]] if is_hung else [], ends_job
