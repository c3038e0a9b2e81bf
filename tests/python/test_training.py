"""Data-parallel training through the backend must give the gradients of one process."""

import pytest
from jobs import Flag, die, require_torch

torch = require_torch()
nn = torch.nn

import torch._dynamo  # noqa: E402 - or each rank would import it
from torch.distributed.device_mesh import init_device_mesh  # noqa: E402
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard  # noqa: E402
from torch.nn.parallel import DistributedDataParallel  # noqa: E402

ROWS, STEPS = 24, 3


def new_model(seed=0):
    torch.manual_seed(seed)
    # The sizes are odd, so that the shards on 2 and 4 ranks are uneven.
    return nn.Sequential(
        nn.Linear(7, 33), nn.Tanh(), nn.Linear(33, 301), nn.Tanh(), nn.Linear(301, 3)
    )


def gradients_in_training(model, rank=0, size=1):
    """Trains the model, and returns the gradients of every step as unsharded tensors."""
    generator = torch.Generator().manual_seed(5)
    history = []
    for _ in range(STEPS):
        rows, targets = (torch.randn(ROWS, width, generator=generator) for width in (7, 3))
        model.zero_grad()
        guesses = model(rows[rank::size]).float()
        nn.functional.mse_loss(guesses, targets[rank::size]).backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.sub_(0.1 * parameter.grad)
                whole = getattr(parameter.grad, "full_tensor", parameter.grad.clone)
                history.append(whole())
    return history


def assert_trains_as_one_process(in_group, ranks, wrap, **tolerance):
    def body(rank):
        expected = gradients_in_training(new_model())
        actual = gradients_in_training(wrap(rank), rank, ranks)
        torch.testing.assert_close(actual, expected, **tolerance)

    in_group(ranks, body)


def sharded(shape, **how):
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("replicate", "shard")[-len(shape) :])
    model = new_model()
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh, **how)
    return model


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize(
    "how",
    [{"bucket_cap_mb": 0.002}, {"find_unused_parameters": True, "gradient_as_bucket_view": True}],
)
def test_ddp(in_group, ranks, how):
    # Each rank starts with different weights, and must receive those of rank 0.
    assert_trains_as_one_process(
        in_group, ranks, lambda rank: DistributedDataParallel(new_model(rank), **how)
    )


def test_ddp_with_a_hook_in_python(in_group):
    from torch.distributed.algorithms.ddp_comm_hooks import default_hooks  # noqa: PLC0415

    def wrap(_):
        model = DistributedDataParallel(new_model())
        model.register_comm_hook(None, default_hooks.fp16_compress_hook)
        return model

    assert_trains_as_one_process(in_group, 2, wrap, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("shape", [(2,), (4,), (2, 2)])
def test_fsdp2(in_group, shape):
    assert_trains_as_one_process(in_group, torch.Size(shape).numel(), lambda _: sharded(shape))


def test_fsdp2_in_bfloat16(in_group):
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16)
    assert_trains_as_one_process(
        in_group, 2, lambda _: sharded((2,), mp_policy=policy), rtol=0.05, atol=0.01
    )


@pytest.mark.parametrize(
    "wrap", [lambda: DistributedDataParallel(new_model()), lambda: sharded((3,))]
)
def test_a_rank_killed_in_training_is_named(in_group, wrap):
    ready = [Flag() for _ in range(3)]

    def body(rank):
        model = wrap()
        loss = model(torch.ones(1, 7)).sum()
        ready[rank].set()
        if rank == 1:
            for flag in ready:
                flag.wait()
            die()
        with pytest.raises(RuntimeError, match=r"rank 1 .* is lost"):
            loss.backward()

    in_group(3, body, killed=[1])
