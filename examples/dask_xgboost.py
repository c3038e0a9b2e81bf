"""Finds bins across Dask workers with Ringway, and makes XGBoost train on exactly those bins.

python examples/dask_xgboost.py
"""

import uuid
from typing import Any

import numpy as np
import xgboost
from distributed import Client, Future, get_client
from numpy.typing import NDArray
from xgboost.collective import CommunicatorContext
from xgboost.tracker import RabitTracker

import ringway

BINS = 64
Table = NDArray[np.float32]


class SchedulerStore:
    """Lets the ranks of one job find each other through Dask's scheduler."""

    def __init__(self) -> None:
        self.job = uuid.uuid4().hex

    def set(self, key: str, value: str) -> None:
        get_client().set_metadata([self.job, key], value)

    def get(self, key: str) -> str | None:
        value: str | None = get_client().get_metadata([self.job, key], None)
        return value


def reference_for(cuts: ringway.Cuts) -> xgboost.QuantileDMatrix:
    """Returns a matrix from which XGBoost copies exactly these cuts.

    XGBoost does not accept cuts directly, but it can copy them from a reference matrix. If a column
    has few values, XGBoost cuts at every value except the smallest. So each column here holds the
    cuts and one smaller value. This works for numeric columns only, not for categorical ones.
    """
    table = np.full((BINS, len(cuts)), np.nan, np.float32)
    for column, values in enumerate(cuts):
        first = np.float32(values[0] if len(values) else 0)
        table[: len(values) + 1, column] = [first - abs(first) - 1, *values]
    return xgboost.QuantileDMatrix(table, max_bin=BINS)


def train_as_rank(
    part: tuple[Table, Table], rank: int, size: int, store: SchedulerStore, tracker: dict[str, Any]
) -> tuple[ringway.Cuts, xgboost.Booster]:
    rows, labels = part
    with ringway.Communicator.connect(rank, size, store) as world:
        cuts = ringway.quantiles(world, rows, bins=BINS)
    reference = reference_for(cuts)
    with CommunicatorContext(**tracker):
        matrix = xgboost.QuantileDMatrix(rows, labels, max_bin=BINS, ref=reference)
        return cuts, xgboost.train({"max_bin": BINS, "nthread": 1}, matrix, num_boost_round=20)


def train(client: Client, parts: dict[str, Future]) -> tuple[ringway.Cuts, xgboost.Booster]:
    """Trains one model. `parts` maps each worker's address to its rows and labels."""
    store = SchedulerStore()
    # On a real cluster, pass an address of this host that the workers can reach.
    tracker = RabitTracker(len(parts), host_ip="127.0.0.1")
    tracker.start()
    ranks = [
        client.submit(
            train_as_rank, part, rank, len(parts), store, tracker.worker_args(), workers=[worker]
        )
        for rank, (worker, part) in enumerate(parts.items())
    ]
    cuts, booster = client.gather(ranks)[0]
    tracker.wait_for()
    return cuts, booster


def make_part(seed: int) -> tuple[Table, Table]:
    """Generates rows with a different mean on each worker, so none could find the bins alone."""
    rows = np.random.default_rng(seed).normal(seed, size=(50_000, 4)).astype(np.float32)
    return rows, np.sin(rows[:, 0]) + rows[:, 1] * rows[:, 2]


def main() -> tuple[ringway.Cuts, xgboost.Booster]:
    with Client(n_workers=3, threads_per_worker=1, dashboard_address=None) as client:
        workers = enumerate(client.nthreads())
        parts = {name: client.submit(make_part, seed, workers=[name]) for seed, name in workers}
        cuts, booster = train(client, parts)
    print(f"{booster.num_boosted_rounds()} trees on {sum(map(len, cuts))} cuts")
    return cuts, booster


if __name__ == "__main__":
    main()
