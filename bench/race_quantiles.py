"""Races the quantile sketch against XGBoost's and KLL. Start it through scripts/race-quantiles."""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import datasketches  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
import xgboost  # type: ignore[import-not-found, unused-ignore]
from results import table

BINS = 256
KLL_SIZE = 8192  # At which its error is about XGBoost's.
Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Turn:
    seconds: float
    cuts: Array  # A row for each column.
    memory: int = 0


def by_ringway(library: ctypes.CDLL, data: Array, weights: Array | None, threads: int = 1) -> Turn:
    rows, columns = data.shape
    cuts = np.zeros((columns, BINS - 1))
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.find_cuts.argtypes = [pointer, size, size, pointer, ctypes.c_int, ctypes.c_int, pointer]
    library.find_cuts.restype = size
    weights_at = None if weights is None else weights.ctypes.data
    start = time.perf_counter()
    memory = library.find_cuts(
        data.ctypes.data, rows, columns, weights_at, BINS, threads, cuts.ctypes.data
    )
    return Turn(time.perf_counter() - start, cuts, memory)


def by_xgboost(data: Array, weights: Array | None) -> Turn:
    """The sketch's time is that of building a matrix, less that of building it with known cuts."""
    start = time.perf_counter()
    matrix = xgboost.QuantileDMatrix(data, weight=weights, max_bin=BINS, nthread=1)
    middle = time.perf_counter()
    xgboost.QuantileDMatrix(data, weight=weights, max_bin=BINS, nthread=1, ref=matrix)
    seconds = (middle - start) - (time.perf_counter() - middle)
    return Turn(seconds, matrix.get_quantile_cut()[1].reshape(data.shape[1], -1)[:, 1:-1])


def by_kll(data: Array) -> Turn:
    """It gets the columns ready made, and loops over each in C++."""
    columns = np.ascontiguousarray(data.T)
    cuts = []
    start = time.perf_counter()
    for column in columns:
        sketch = datasketches.kll_floats_sketch(KLL_SIZE)
        sketch.update(column)
        cuts.append(sketch.get_quantiles([cut / BINS for cut in range(1, BINS)]))
    return Turn(time.perf_counter() - start, np.array(cuts))


def worst_error(data: Array, weights: Array | None, cuts: Array) -> float:
    """The farthest that any cut's true rank is from its ideal one, as a share of the weight."""
    worst = 0.0
    for column, its_cuts in zip(data.T, cuts, strict=True):
        order = np.argsort(column)
        steps = np.ones(len(order)) if weights is None else weights[order].astype(float)
        below = np.concatenate([[0], np.cumsum(steps)])
        ranks = below[np.searchsorted(column[order], its_cuts)] / below[-1]
        worst = max(worst, np.abs(ranks - np.arange(1, BINS) / BINS).max())
    return worst


def take_turns(field: dict[str, Callable[[], Turn]], rounds: int) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {name: [] for name in field}
    for _ in range(rounds):
        for name, contender in field.items():
            turns[name].append(contender())
    return turns


def times_of(turns: list[Turn], reference: list[Turn]) -> list[str]:
    ratios = [one.seconds / other.seconds for one, other in zip(turns, reference, strict=True)]
    return [
        f"{statistics.median(turn.seconds for turn in turns):.3f}",
        f"{statistics.median(ratios):.2f}",
    ]


def race(library: ctypes.CDLL, data: Array, weights: Array | None, rounds: int) -> list[list[str]]:
    field = {
        "Ringway": lambda: by_ringway(library, data, weights),
        "Ringway, 2 threads": lambda: by_ringway(library, data, weights, threads=2),
        f"XGBoost {xgboost.__version__}": lambda: by_xgboost(data, weights),
    }
    if weights is None:
        field[f"KLL {version('datasketches')}, k = {KLL_SIZE}"] = lambda: by_kll(data)
    turns = take_turns(field, rounds)
    return [
        [
            name,
            "no" if weights is None else "yes",
            *times_of(own, turns["Ringway"]),
            f"{worst_error(data, weights, own[0].cuts):.1e}",
        ]
        for name, own in turns.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, required=True, help="librace_sketch.so")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    library = ctypes.CDLL(str(options.library))
    random = np.random.default_rng(1)
    long = random.standard_normal((10 * options.rows, options.columns), dtype=np.float32)
    data = long[: options.rows]
    weights = random.lognormal(size=options.rows).astype(np.float32)

    heading = ["Sketch", "Weights", "Seconds", "Times Ringway's", "Worst rank error"]
    results = [row for kind in (None, weights) for row in race(library, data, kind, options.rounds)]
    print(table([heading, *results]))

    def by_tenths() -> Turn:
        """The mean over all ten, which takes as long as the whole and so is as much disturbed."""
        turns = [by_ringway(library, tenth, None) for tenth in np.split(long, 10)]
        return replace(turns[0], seconds=statistics.mean(turn.seconds for turn in turns))

    field = {"short": by_tenths, "long": lambda: by_ringway(library, long, None)}
    short_turns, long_turns = take_turns(field, options.rounds).values()
    growth = [
        [f"{len(rows):,}", *times_of(turns, short_turns), f"{turns[0].memory / 2**20:.1f}"]
        for rows, turns in [(data, short_turns), (long, long_turns)]
    ]
    print(table([["Rows", "Seconds", "Times the first", "Sketch's memory, MiB"], *growth]))


if __name__ == "__main__":
    main()
