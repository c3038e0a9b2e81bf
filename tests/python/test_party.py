"""Python programs as the parties of a federation."""

import socket
import subprocess

import numpy as np
import pytest
from jobs import Flag, in_processes, press_ctrl_c_soon, require_package

ringway = require_package()

PARTIES = ["clinic", "bank"]


@pytest.fixture
def join(run, root, tmp_path):
    folder = tmp_path / "pki"
    run(root / "examples/certificates.sh", folder, "127.0.0.1", *PARTIES)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def files(name):
        kinds = {"certificate": f"{name}.pem", "key": f"{name}.key", "authority": "authority.pem"}
        return {kind: folder / file for kind, file in kinds.items()}

    flags = [f"--{kind}={file}" for kind, file in files("coordinator").items()]
    command = ["ringway", "coordinator", "--listen", address, "--parties", ",".join(PARTIES)]
    with subprocess.Popen([*command, *flags]) as coordinator:
        yield lambda rank: ringway.Communicator.from_environment(
            coordinator=address, **files(PARTIES[rank])
        )
        coordinator.kill()


def test_parties_get_cuts_but_no_merge_of_their_own(join):
    def body(rank, _):
        with join(rank) as world:
            with pytest.raises(ringway.Unsupported, match="no name"):
                world.all_reduce_v(b"", max)
            cuts = ringway.quantiles(world, np.arange(4.0) + 4 * rank, bins=2)
            return world.is_federated, cuts[0].tolist()

    assert in_processes(2, body) == [(True, [4])] * 2


@pytest.mark.parametrize(
    "wait", [lambda world: world.barrier(), lambda world: world.start_barrier().wait()]
)
def test_ctrl_c_ends_a_partys_wait(join, wait):
    interrupted = Flag()

    def body(rank, _):
        world = join(rank)
        if rank == 0:
            press_ctrl_c_soon()
        else:
            interrupted.wait()
        with pytest.raises(ringway.Error if rank else KeyboardInterrupt) as caught:
            wait(world)
            wait(world)  # Rank 0 entered the first barrier, so that one may succeed on rank 1.
        interrupted.set()
        assert rank == 0 or caught.value.ranks == (0,)

    in_processes(2, body)
