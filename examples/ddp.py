"""Trains a small network with DistributedDataParallel over Ringway.

torchrun --standalone --nproc-per-node 4 examples/ddp.py [BACKEND]
"""

import sys

import torch
import torch.distributed as dist
from torch import nn

import ringway.torch  # noqa: F401 - the import registers the backend "ringway"


def spirals(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns points on the two arms of a spiral, and the arm of each point as its label."""
    arm, radius = torch.randint(2, (count,)), torch.rand(count) + 0.1
    angle = 6 * radius + torch.pi * arm
    return 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1), arm


def main() -> None:
    dist.init_process_group(sys.argv[1] if sys.argv[1:] else "ringway")
    torch.manual_seed(dist.get_rank())
    layers = nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    for _ in range(200):
        points, arms = spirals(64)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(points), arms).backward()
        optimizer.step()

    points, arms = spirals(1000)
    with torch.no_grad():
        accuracy = (model(points).argmax(dim=1) == arms).float().mean()
    dist.all_reduce(accuracy, dist.ReduceOp.AVG)
    if dist.get_rank() == 0:
        print(f"accuracy {accuracy:.3f} on {dist.get_world_size()} ranks over {dist.get_backend()}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
