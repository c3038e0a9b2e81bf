"""Training that goes on while workers die and join."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from jobs import (
    TIMEOUT_SECONDS,
    Flag,
    die,
    in_processes,
    needs_torch_216,
    on_ranks,
    require_package,
    require_torch,
)

ringway = require_package()
torch = require_torch()
dist = torch.distributed
elastic = pytest.importorskip("ringway.torch")
pytest.importorskip("torch._dynamo")  # Otherwise each worker would spend seconds on this for DDP.


@pytest.fixture
def lobby():
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def steps_until_timeout():
    deadline = time.monotonic() + TIMEOUT_SECONDS / 2
    while time.monotonic() < deadline:
        yield
    pytest.fail("the job did not get its ranks")


def test_a_communicator_admits_a_newcomer(lobby):
    def body(index, _):
        if index == 1:
            world = ringway.Communicator.join(lobby)
        else:
            alone = ringway.Communicator.from_environment()
            world = next(filter(None, (alone.grow(lobby) for _ in steps_until_timeout())))
        assert [world.former_rank(0), world.former_rank(1)] == [0, -1]
        return world.all_reduce_v(bytes([world.rank]), lambda left, right: b"".join([left, right]))

    assert in_processes(2, body) == [b"\0\1"] * 2
    with pytest.raises(ringway.InvalidArgument, match="has no port"):
        ringway.Communicator.from_environment().grow("localhost")
    assert on_ranks(2, lambda world: world.grow(lobby)) == [None, None]


def train_until_three_ranks(model, lobby, has_killed, on_step):
    """Returns after some steps with three ranks, which include the newcomer."""
    state = [model.state_dict(), has_killed]
    dist.broadcast_object_list(state, src=0)
    model.load_state_dict(state[0])
    wrapped = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.01)
    for step, _ in enumerate(steps_until_timeout()):
        if state[1] and dist.get_world_size() == 3 and step == 3:
            return True
        if elastic.grow(lobby):
            return False
        on_step()
        model.zero_grad()
        wrapped(torch.randn(8, 64)).square().mean().backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.sub_(0.01 * parameter.grad)
    return False


@pytest.mark.parametrize("seed", range(4))
def test_ddp_goes_on_through_a_kill_at_any_moment_and_a_join(lobby, seed):
    victim, delay = seed % 3, random.Random(seed).uniform(0.01, 0.1)
    has_shrunk = Flag()

    def body(index, folder):
        torch.manual_seed(index)
        layers = [torch.nn.Linear(64, 64) for _ in range(6)]
        model = torch.nn.Sequential(*layers, torch.nn.BatchNorm1d(64))
        doom = [threading.Timer(delay, die)] if index == victim else []
        if index == 3:
            has_shrunk.wait()
            elastic.join(lobby)
        else:
            dist.init_process_group("ringway", f"file://{folder}/store", rank=index, world_size=3)
        lost = []
        for _ in steps_until_timeout():
            try:
                if train_until_three_ranks(
                    model, lobby, bool(lost), lambda: doom and doom.pop().start()
                ):
                    break
                continue
            except RuntimeError as error:
                assert f"rank {victim}" in str(error)
                lost.append(getattr(error, "ranks", None))
            assert elastic.shrink().size() == 2
            has_shrunk.set()
        if torch.__version__ >= "2.16":
            assert lost == ([] if index == 3 else [(victim,)])
        # The new store serves further groups.
        pair, total = dist.new_group([1, 2]), torch.ones(1)
        if dist.get_rank() > 0:
            dist.all_reduce(total, group=pair)
        dist.barrier()
        return dist.get_rank(), total.item(), [each.tolist() for each in model.parameters()]

    results = in_processes(4, body)
    del results[victim]
    assert [result[:2] for result in results] == [(0, 1), (1, 2), (2, 2)]
    assert results[0][2] == results[1][2] == results[2][2]


def start_and_admit_a_newcomer(lobby, folder, rank, ranks):
    dist.init_process_group("ringway", f"file://{folder}/store", rank=rank, world_size=ranks)
    any(elastic.grow(lobby) for _ in steps_until_timeout())


def test_a_newcomer_whose_own_start_has_failed_can_be_in_a_subgroup(lobby):
    def body(index, folder):
        if index == 1:
            with pytest.raises(ValueError, match="environment variable"):
                dist.init_process_group("ringway")
            elastic.join(lobby)
        else:
            start_and_admit_a_newcomer(lobby, folder, rank=0, ranks=1)
        total = torch.ones(1)
        dist.all_reduce(total, group=dist.new_group([0, 1], timeout=timedelta(seconds=10)))
        return total.item()

    assert in_processes(2, body) == [2, 2]


def test_watch_names_a_newcomer_that_hangs(lobby, tmp_path):
    (said := tmp_path / "stderr").touch()

    def body(index, folder):
        os.dup2(os.open(said, os.O_WRONLY | os.O_APPEND), 2)
        elastic.watch(1, folder=tmp_path)
        if index == 2:
            elastic.join(lobby)
        else:
            start_and_admit_a_newcomer(lobby, folder, rank=index, ranks=2)
        dist.all_reduce(torch.ones(1))
        for _ in steps_until_timeout():
            if index != 2 or "the evidence is in" in said.read_text():
                break
            time.sleep(0.05)
        dist.all_reduce(torch.ones(1))
        dist.destroy_process_group()

    in_processes(3, body)
    assert "HUNG: Rank 2 " in said.read_text()


@needs_torch_216("reconfigure")
def test_reconfigure_changes_the_ranks_of_one_group():
    def body(index, folder):
        store = dist.FileStore(f"{folder}/store")
        dist.init_process_group(
            "ringway", store=store, rank=0, world_size=1, enable_reconfigure=True
        )
        assert dist._supports_reconfigure()
        with pytest.raises(RuntimeError, match="until a call of reconfigure"):
            dist.barrier()
        store.set(f"handle{index}", dist._get_reconfigure_handle())
        seen = []
        for uuid, members in enumerate([[0, 1], [2, 1, 0], [2, 0]]):
            if index in members:
                handles = [store.get(f"handle{member}").decode() for member in members]
                dist._reconfigure(uuid, handles).wait()
                everyone = [None] * dist.get_world_size()
                dist.all_gather_object(everyone, index)
                assert everyone == members
                seen.append(dist.get_rank())
        with pytest.raises(RuntimeError, match="has been used already"):
            dist._reconfigure(1, [dist._get_reconfigure_handle()])
        return seen

    assert in_processes(3, body) == [[0, 2, 1], [1, 1], [0, 0]]


def test_the_example_trains_through_a_kill_and_a_rejoin(root, build, lobby):
    example = [sys.executable, root / "examples/elastic.py", "--address", lobby]
    example += ["--steps", "400", "--pause", "0.005"]
    launch = [build / "bin/ringway", "run", "-n", "3", "--keep-going", "--"]
    options = {
        "env": os.environ | {"RINGWAY_SECRET": "test"},
        "stdout": subprocess.PIPE,
        "text": True,
    }
    with subprocess.Popen([*launch, *example], **options) as job:
        try:
            started = [job.stdout.readline() for _ in range(3)]
            workers = {int(line.split()[4]): int(line.split()[1]) for line in started}
            # The job must not end while the newcomer is still importing PyTorch.
            os.kill(workers[1], signal.SIGSTOP)
            os.kill(workers[0], signal.SIGKILL)
            with subprocess.Popen(
                [*example, "--join"],
                **options
                | {"stderr": subprocess.PIPE, "env": options["env"] | {"RINGWAY_TIMEOUT": "20s"}},
            ) as newcomer:
                try:
                    assert any("still trying to join" in line for line in newcomer.stderr)
                    os.kill(workers[1], signal.SIGCONT)
                    joined = newcomer.communicate(timeout=TIMEOUT_SECONDS)[0]
                finally:
                    newcomer.kill()
            output = job.communicate(timeout=TIMEOUT_SECONDS)[0]
        finally:
            job.terminate()
    assert "is rank 2 of 3" in joined
    assert len(re.findall(r"failed: .*rank 0 \S+ \S+ is lost", output)) == 2
    accuracies = re.findall(r"accuracy (\S+) after 400 steps", output + joined)
    assert len(accuracies) == 3
    assert min(map(float, accuracies)) > 0.95


def test_a_shrink_releases_the_survivors_that_wait_in_other_groups(in_group):
    def body(rank):
        groups = dist.new_group([0, 1]), dist.new_group([1, 2])
        for group in groups[max(0, rank - 1) : rank + 1]:
            dist.barrier(group)
        if rank == 2:
            die()
        with pytest.raises(ringway.PeerLost if rank == 1 else ringway.Aborted):
            dist.all_reduce(torch.ones(1), group=groups[rank])
        return elastic.shrink().size()

    assert in_group(3, body, killed=[2]) == [2, 2]
