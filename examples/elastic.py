"""Trains with DDP while workers die and join, with no restart and no checkpoint file.

    export RINGWAY_SECRET=$(openssl rand -hex 16)
    ringway run -n 3 --keep-going -- python examples/elastic.py

Kill any worker, and start another in a second terminal with the same secret:

    python examples/elastic.py --join
"""

import argparse
import os
import sys
import time
from dataclasses import dataclass

import torch
import torch.distributed as dist
from ddp import spirals
from torch import nn

import ringway
import ringway.torch


def say(line: str) -> None:
    """Writes the line in one piece. Unbuffered, `print` lets the workers' lines mix."""
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


@dataclass
class Training:
    """What a worker keeps when the process group changes."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    step: int = 0

    def take_state_of_rank_zero(self) -> None:
        """Newcomers have no state, and a step that failed here may have ended on other ranks."""
        state = [self.model.state_dict(), self.optimizer.state_dict(), self.step]
        dist.broadcast_object_list(state, src=0)
        self.model.load_state_dict(state[0])
        self.optimizer.load_state_dict(state[1])
        self.step = state[2]

    def run(self, steps: int, address: str, pause: float) -> None:
        """Trains until the last step, or until newcomers have joined."""
        self.take_state_of_rank_zero()
        wrapped = nn.parallel.DistributedDataParallel(self.model)
        place = f"rank {dist.get_rank()} of {dist.get_world_size()}"
        say(f"process {os.getpid()} is {place} from step {self.step}")
        while self.step < steps and not ringway.torch.grow(address):
            points, arms = spirals(64)
            self.optimizer.zero_grad()
            nn.functional.cross_entropy(wrapped(points), arms).backward()
            self.optimizer.step()
            self.step += 1
            time.sleep(pause)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--join", action="store_true", help="join a running job")
    parser.add_argument("--address", default="127.0.0.1:29400", help="hosts:port for newcomers")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between two steps")
    flags = parser.parse_args()

    # Creating the first optimizer takes seconds, for which a newcomer must not hold up the job.
    layers = nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    model = nn.Sequential(*layers)
    training = Training(model, torch.optim.Adam(model.parameters(), lr=0.01))
    torch.manual_seed(os.getpid())
    ringway.torch.join(flags.address if flags.join else None)

    while training.step < flags.steps:
        try:
            training.run(flags.steps, flags.address, flags.pause)
            continue
        except RuntimeError as error:
            # Before PyTorch 2.16, DDP passes on only the name and the text of Ringway's error.
            if not isinstance(error, ringway.PeerLost) and "PeerLost:" not in str(error):
                raise
            say(f"step {training.step} failed: {str(error).splitlines()[0]}")
        ringway.torch.shrink()

    points, arms = spirals(1000)
    accuracy = (model(points).argmax(dim=1) == arms).float().mean()
    say(f"accuracy {accuracy:.3f} after {training.step} steps")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
