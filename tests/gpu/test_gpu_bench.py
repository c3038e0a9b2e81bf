"""Tests `ringway bench --device cuda` on the test doubles of a GPU and of NCCL."""

import json
import shutil

import pytest

COLLECTIVES = ["allreduce", "reducescatter", "allgather", "broadcast"]


@pytest.fixture
def bench(run):
    return lambda arguments, **rest: run(
        "ringway", "bench", "--device", "cuda", *arguments.split(), **rest
    )


@pytest.fixture
def doubles(build):
    return dict.fromkeys(["RINGWAY_GPU_MODULE", "RINGWAY_NCCL"], build / "lib/libgpu_double.so")


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_it_measures_and_checks(bench, doubles, collective):
    arguments = f"{collective} --ranks 3 -b 48 -e 12K -f 256 -n 3 -r 1 --json"
    report = json.loads(bench(arguments, **doubles).stdout)
    assert (report["buffers"], report["transport"], report["algorithm"]) == ("cuda", "nccl", "nccl")
    assert [(row["bytes"], row["wrong"]) for row in report["results"]] == [(48, 0), (12 << 10, 0)]


def test_the_rounding_of_nccl_is_not_called_wrong(bench, doubles):
    arguments = "allreduce --ranks 7 -e 16K -d all -o all -n 1 -w 0 --json"
    rows = json.loads(bench(arguments, **doubles).stdout)["results"]
    assert len({(row["type"], row["op"]) for row in rows}) == 10 * 5
    assert {row["wrong"] for row in rows} == {0}


@pytest.mark.parametrize("op", ["sum", "avg"])
def test_a_wrong_result_is_found(bench, doubles, op):
    arguments = f"allreduce --ranks 3 -e 4K -d bfloat16 -o {op} -n 1 --json"
    result = bench(arguments, status=1, RINGWAY_TEST_NCCL="forget", **doubles)
    assert json.loads(result.stdout)["results"][0]["wrong"] > 1000


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have a GPU")
def test_without_a_gpu_there_is_one_clear_error(bench, build):
    cause = "no NVIDIA driver" if any(build.glob("lib/libringway-cuda-*")) else "no GPU module"
    result = bench("allreduce --ranks 3", status=1)
    assert result.stdout == ""
    assert result.stderr.count("cannot use a GPU") == 1
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        ("alltoall", {}, "not alltoall"),
        ("allreduce --algorithm ring", {}, "NCCL_ALGO"),
        ("allreduce --allocate", {}, "--allocate"),
        ("allreduce -d int32 -o xor", {}, "NCCL does not support -o xor"),
        ("allreduce", {"RINGWAY_REPRODUCIBLE": 1}, "reproducible"),
    ],
)
def test_what_nccl_cannot_do_is_wrong_usage(bench, arguments, variables, cause):
    (line,) = bench(arguments, status=2, **variables).stderr.splitlines()
    assert cause in line
