"""The timing loop for libraries that are called from Python. Its protocol is timing_loop.cpp's.

usage: timing_loop.py LIBRARY FOLDER LARGEST_BYTES [pin]
"""

import os
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Call = Callable[[], object]


@dataclass
class Library:
    version: str
    rank: int
    size: int
    barrier: Call
    all_reduce: Callable[[Array, Array], Call]  # The input and the output may be one array.
    train: Callable[[], Call] | None = None


def join_ringway() -> Library:
    import ringway  # noqa: PLC0415 - each job loads only its own library

    world = ringway.Communicator.from_environment()

    def all_reduce(data: Array, out: Array) -> Call:
        if data is out:
            return lambda: world.all_reduce(data)
        return lambda: world.all_reduce(data, out=out)

    version = f"Ringway {ringway.__version__}"
    return Library(version, world.rank, world.size, world.barrier, all_reduce)


def join_mpi() -> Library:
    from mpi4py import MPI, __version__  # noqa: PLC0415

    world, in_place = MPI.COMM_WORLD, MPI.IN_PLACE

    def all_reduce(data: Array, out: Array) -> Call:
        source = in_place if data is out else data
        return lambda: world.Allreduce(source, out)

    name, numbers = MPI.get_vendor()
    version = f"mpi4py {__version__} on {name} {'.'.join(map(str, numbers))}"
    return Library(version, world.rank, world.size, world.Barrier, all_reduce)


def join_torch(backend: str, folder: str) -> Library:
    import torch  # noqa: PLC0415
    import torch.distributed as dist  # noqa: PLC0415

    import ringway.torch  # noqa: F401, PLC0415

    rank, size = int(os.environ["RINGWAY_RANK"]), int(os.environ["RINGWAY_SIZE"])
    torch.set_num_threads(1)
    dist.init_process_group(backend, f"file://{folder}/store", rank=rank, world_size=size)
    return Library(
        f"PyTorch {torch.__version__}",
        rank,
        size,
        dist.barrier,
        lambda _, out: partial(dist.all_reduce, torch.from_numpy(out)),
        partial(training_step, torch),
    )


def training_step(torch: Any) -> Call:
    """Returns a step of a 4-layer transformer with 3.3 million parameters, on 4 x 64 bytes."""
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True)
    layers = nn.Embedding(256, 256), nn.TransformerEncoder(layer, 4), nn.Linear(256, 256)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    text, masked = torch.randint(256, (4, 64)), torch.rand(4, 64) < 0.15

    def step() -> None:
        optimizer.zero_grad()
        guesses = model(text.masked_fill(masked, 0))
        nn.functional.cross_entropy(guesses[masked], text[masked]).backward()
        optimizer.step()

    return step


def seconds_of(call: Call, calls: int, library: Library) -> float:
    for _ in range(calls // 4 + 1):
        call()
    library.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    seconds = time.perf_counter() - start
    library.barrier()
    return seconds / calls


def time_all_reduce(library: Library, data: Array, out: Array, calls: int) -> float | str:
    call = library.all_reduce(data, out)
    data.fill(library.rank + 1)
    call()
    if (out != library.size * (library.size + 1) / 2).any():
        return "wrong"
    data.fill(0)  # Any other value would overflow in place.
    return seconds_of(call, calls, library)


def main() -> None:
    name, folder, largest, *flags = sys.argv[1:]
    join = {"ringway": join_ringway, "mpi4py": join_mpi}.get(name)
    library = join() if join else join_torch(name.removeprefix("torch-"), folder)
    if "pin" in flags:
        cpus = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cpus[library.rank % len(cpus)]])
    # NumPy asks for huge pages for arrays of this size.
    first, second = np.zeros((2, max(int(largest), 4 << 20) // 4), np.float32)
    step = None

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{folder}/controller")
        controller = connection.makefile("rw")
        print(library.version, file=controller, flush=True)
        while line := controller.readline():
            task, size, calls, _ = line.split()
            answer: float | str
            if task == "step" and library.train:
                step = step or library.train()
                answer = seconds_of(step, int(calls), library)
            else:
                data = first[: int(size) // 4]
                out = data if task == "in-place" else second[: len(data)]
                answer = time_all_reduce(library, data, out, int(calls))
            print(answer, file=controller, flush=True)


if __name__ == "__main__":
    main()
