"""A training job with a bug that makes it hang. It needs no GPU. docs/hang-tutorial.md fixes it.

RINGWAY_WATCH=5s RINGWAY_WATCH_ABORT=1 torchrun --standalone --nproc-per-node 4 examples/hang.py
"""

import sys

import torch
import torch.distributed as dist
from torch import nn


def log_loss(step: int, loss: torch.Tensor) -> None:
    dist.all_reduce(loss)
    if dist.get_rank() == 0:
        print(f"step {step}: loss {loss.item() / dist.get_world_size():.3f}", flush=True)


def main() -> None:
    dist.init_process_group("gloo")
    torch.manual_seed(dist.get_rank())
    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    for step in range(8):
        rows = torch.randn(32, 16)
        if step == 5 and dist.get_rank() == 2:
            rows[0, 0] = float("nan")  # This rank's data has a bad row.
        is_bad = rows.isnan().any().int()
        if "--fixed" in sys.argv:
            dist.all_reduce(is_bad)
        if is_bad:
            continue
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(rows), rows[:, :1])
        loss.backward()
        optimizer.step()
        log_loss(step, loss.detach())

    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
