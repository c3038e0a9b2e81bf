"""Weighted quantiles of a table's columns, with guaranteed bounds on the position of each cut."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from ringway import _core
from ringway._communicator import Communicator
from ringway._types import Array

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Column = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Cuts(Sequence["Column"]):
    """The boundaries between bins. `cuts[c]` is an array of increasing values from column c.

    A bin holds the values from one cut up to, but not including, the next cut. The fraction of the
    weight that lies strictly below `cuts[c][i]` is between `rank_low[c][i]` and `rank_high[c][i]`.
    """

    values: tuple[Column, ...]
    rank_low: tuple[Column, ...]
    rank_high: tuple[Column, ...]

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, column: int) -> Column: ...
    @overload
    def __getitem__(self, column: slice) -> tuple[Column, ...]: ...
    def __getitem__(self, column: int | slice) -> Column | tuple[Column, ...]:
        return self.values[column]

    def __repr__(self) -> str:
        longest = max(map(len, self), default=0)
        return f"<ringway.Cuts of {len(self)} columns, with up to {longest} cuts each>"


def _cuts_from(columns: list[tuple[bytes, bytes, bytes]]) -> Cuts:
    import numpy as np  # noqa: PLC0415 - a top-level import slows the command's start

    return Cuts(*(tuple(np.frombuffer(column[part]) for column in columns) for part in range(3)))


def quantiles(
    comm: Communicator,
    array: Array,
    bins: int = 256,
    weights: Array | None = None,
    *,
    threads: int = 1,
    stream: int | None = None,
) -> Cuts:
    """Returns the cuts of all ranks' rows together, the same on every rank.

    This call is collective. `array` holds float32 or float64 with any strides. Its shape is
    (rows, columns), or (rows,) for a single column. NaN is a missing value. `weights` has one
    non-negative float for each row. If one rank's table is invalid, all ranks raise an exception,
    and `comm` stays usable.
    """
    return _cuts_from(_core.quantiles(comm._native, array, weights, bins, threads, stream))


class Sketch:
    """A mergeable summary of any number of rows, which can be pickled.

    With a `stream`, the sketch is on the current GPU, and its tables must be on that GPU too.
    """

    def __init__(
        self, columns: int, bins: int = 256, *, threads: int = 1, stream: int | None = None
    ) -> None:
        self._native = _core.new_sketch(columns, bins, threads, stream)

    @staticmethod
    def deserialize(data: Array, *, threads: int = 1, stream: int | None = None) -> Sketch:
        """Reads the output of `serialize` from this or an earlier version. Rejects corrupt data."""
        sketch = Sketch.__new__(Sketch)
        sketch._native = _core.read_sketch(data, threads, stream)
        return sketch

    @property
    def columns(self) -> int:
        return self._native.columns()

    @property
    def bins(self) -> int:
        return self._native.bins()

    def add(self, array: Array, weights: Array | None = None) -> None:
        """Adds a batch of rows. The result does not depend on how rows are split into batches."""
        self._native.add(array, weights)

    def merge(self, other: Sketch) -> None:
        """Adds the rows of `other`, which must have the same numbers of columns and bins."""
        self._native.merge(other._native)

    def prune(self, entries: int) -> None:
        """Keeps at most `entries` values per column. The bounds stay correct, but widen."""
        self._native.prune(entries)

    def cuts(self, comm: Communicator | None = None) -> Cuts:
        """Returns this sketch's cuts. With `comm`, it is a collective over all ranks' sketches."""
        return _cuts_from(self._native.cuts(None if comm is None else comm._native))

    def serialize(self) -> bytes:
        """Returns the sketch in its stored format, which every later version can read."""
        return self._native.serialize()

    def __reduce__(self) -> tuple[Callable[[bytes], Sketch], tuple[bytes]]:
        return Sketch.deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        return f"<ringway.Sketch of {self.columns} columns, for {self.bins} bins>"
