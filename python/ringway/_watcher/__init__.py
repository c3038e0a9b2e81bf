"""The watcher: a small process that `ringway.torch.watch` starts beside each rank.

The watchers of a job form a communicator of their own. They are processes, so they go on while a
rank holds the GIL, is stopped or has died, and their own failure cannot harm a rank. A watcher
does not import PyTorch.

- `rank` asks the watcher's own rank for its progress, its dumps and its stacks.
- `rounds` agrees with the other watchers on whether the job has stopped advancing.
- `evidence` saves what all ranks answered, and has the command explain it.
"""

from typing import TypedDict


class Settings(TypedDict):
    """A rank passes these to its watcher, as JSON in the first argument."""

    rank: int
    size: int
    seconds: float
    abort: bool
    folder: str
    pid: int
    # These are the descriptors of the socket to the rank, of the pipe to which the rank writes its
    # stacks on a signal, and of the rank's standard error.
    channel: int
    stacks: int
    messages: int
