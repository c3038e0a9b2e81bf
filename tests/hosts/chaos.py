"""Kills, freezes and cuts off ranks at random moments, and checks all that the others then say.

A trial is a job that makes random calls and checks their results until the fault. Then each
survivor must name exactly the victims, in time; all must shrink to the same members and sum
rightly; and a victim that still runs must name itself and be refused a communicator.
"""

import argparse
import collections
import concurrent.futures
import random
import signal
import statistics
import sys
import time
import traceback
from pathlib import Path

from lab import TRANSPORTS, Code, Hosts, Job, all_but, why_no_hosts

HOSTS = 4
TIMEOUT = 3
HOST_TIMEOUT = 1
LIMITS = {"kill": 2, "freeze": TIMEOUT + 3, "cut": HOST_TIMEOUT + 3}


def trial(build, network, seed, transports):
    """Returns the fault, the transport and the seconds until the last survivor knew."""
    draw = random.Random(seed)
    fault, transport = draw.choice(list(LIMITS)), draw.choice(transports)
    size = draw.randint(3, 6)
    used = draw.randint(3 if fault == "cut" else 1, min(size, HOSTS))
    placement = [0, *draw.sample([rank % used for rank in range(1, size)], size - 1)]
    target = draw.randrange(size)
    on_its_host = [rank for rank in range(size) if placement[rank] == placement[target]]
    victims = on_its_host if fault == "cut" else [target]
    survivors = [rank for rank in range(size) if rank not in victims]

    # In a quarter of the trials that can spare one, another rank dies during the shrink.
    odd = {}
    if len(survivors) > len(victims) + 1 and draw.random() < 0.25:
        moment = draw.uniform(0, 0.02) + (0 if fault == "kill" else draw.choice([0, 1]))
        odd[draw.choice(survivors)] = f"random:{seed} doom:{moment} shrink pause"

    settings = {"timeout": f"{TIMEOUT}s", "host_timeout": f"{HOST_TIMEOUT}s"}
    with Job(build, size, network, transport=transport, **settings) as job:
        actors = job.start_all(f"random:{seed} recover close", odd, placement)
        for actor in actors:
            actor.passes("start")
        time.sleep(draw.choice([0.002, 0.02, 0.2]) * draw.random())
        if fault == "cut":
            job.callback(network.heal)
            network.cut(placement[target])
            moment = time.monotonic()
        else:
            moment = actors[target].signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)

        code = Code.TIMEOUT if fault == "freeze" else Code.PEER_LOST
        ends = [actors[rank].fails("random", code, victims)["time"] for rank in survivors]
        assert max(ends) - moment < LIMITS[fault], f"{fault}: named after {max(ends) - moment} s"
        for actor in all_but(actors, *victims, *odd):
            members = actor.passes("recover")["members"]
            assert members == [rank for rank in survivors if rank not in odd], members
            actor.passes("close")
            actor.passes("end")
        for rank in victims if fault != "kill" else []:
            actors[rank].signal(signal.SIGCONT)
            actors[rank].fails("random", code, victims)
            assert "cannot shrink" in actors[rank].outcome("recover").get("error", "")
    return fault, transport, max(ends) - moment, len(odd)


def run(build, seeds, at_once, transports=TRANSPORTS):
    """Returns the results of the trials that passed, and what went wrong in the others."""
    results, problems = [], []

    def work(own_seeds):
        with Hosts(HOSTS) as network:
            for seed in own_seeds:
                try:
                    results.append(trial(build, network, seed, transports))
                except AssertionError as error:
                    problems.append(f"seed {seed}: {''.join(traceback.format_exception(error))}")
                    print(problems[-1], file=sys.stderr)

    with concurrent.futures.ThreadPoolExecutor(at_once) as pool:
        list(pool.map(work, [seeds[first::at_once] for first in range(at_once)]))
    return results, problems


def main():
    parser = argparse.ArgumentParser("scripts/chaos", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--at-once", type=int, default=6)
    parser.add_argument("--transports", default=",".join(TRANSPORTS))
    flags = parser.parse_args()
    if why := why_no_hosts():
        sys.exit(why)
    seeds = range(flags.seed, flags.seed + flags.faults)
    results, problems = run(flags.build, seeds, flags.at_once, flags.transports.split(","))
    groups = collections.defaultdict(list)
    for fault, transport, seconds, _ in results:
        groups[fault, transport].append(seconds)
    for (fault, transport), times in sorted(groups.items()):
        print(
            f"{fault:6} {transport:7} {len(times):4} trials; all knew after "
            f"{statistics.median(times):.2f} s in the median, {max(times):.2f} s at most"
        )
    second_deaths = sum(result[-1] for result in results)
    print(f"{len(results)} passed, {second_deaths} with a second death; {len(problems)} failed")
    sys.exit(1 if problems else 0)


if __name__ == "__main__":
    main()
