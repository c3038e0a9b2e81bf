"""The exceptions, one for each of the library's error codes."""

from collections.abc import Iterable


class Error(RuntimeError):
    """The base class of Ringway's exceptions.

    `ranks` lists the ranks at fault. It is empty for a local error, such as an invalid argument.
    """

    def __init__(self, message: str, ranks: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.ranks = tuple(ranks)


class InvalidArgument(Error, ValueError):
    """This rank's arguments or settings are wrong."""


class Mismatch(Error):
    """Ranks disagree on a call or a setting."""


class Timeout(Error):
    """A rank did not take part in time."""


class PeerLost(Error):
    """A rank died, or left while it was still needed."""


class Unsupported(Error, NotImplementedError):
    """The request is valid, but Ringway does not support it."""


class SystemFailure(Error):
    """A call to the operating system, CUDA or NCCL failed."""


class Aborted(Error):
    """A rank called `abort`, or was interrupted."""


class MergeFailed(Error):
    """The merge function of an `all_reduce_v` raised an exception."""


class TooLarge(Error):
    """A payload exceeds the setting `payload_limit`."""


# The keys are the values of `ringway::ErrorCode`.
_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgument,
    2: Mismatch,
    3: Timeout,
    4: PeerLost,
    5: Unsupported,
    6: SystemFailure,
    7: Aborted,
    8: MergeFailed,
    9: TooLarge,
}

for _kind in (Error, *_BY_CODE.values()):
    _kind.__module__ = "ringway"  # Tracebacks then show the public name.


def error_from(code: int, message: bytes, ranks: list[int]) -> Error:
    """Creates an exception for the binding. `message` may end in the middle of a character."""
    return _BY_CODE[code](message.decode(errors="replace"), ranks)
