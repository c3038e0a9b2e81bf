"""`ringway explain` gives the cause of a failed run, and leads with the error that ended it."""

import pytest

WARN = "node1:100:101 [0] file.cc:1 NCCL WARN "
INFO = "node1:100:101 [0] NCCL INFO "
COMPLETION = "NET/IB : Got completion from peer 192.0.2.2<40000> with "
REFUSED = "socketStartConnect: Connect to 172.17.0.9<40000> failed : Connection refused"
HARMLESS = f"{WARN}Could not find a path for pattern 4, falling back to simple order\n"
ONE_HOST = (
    f"{INFO}Using network Socket\n{INFO}comm 0x1 rank 0 nRanks 2 nNodes 1 localRanks 2 MNNVL 0\n"
)


@pytest.mark.parametrize(
    ("line", "cause", "advice"),
    [
        (
            f"{COMPLETION}error 12, opcode 0, len 0, vendor err 129 (Recv)",
            "ib-unreachable",
            "ib_write_bw",
        ),
        (f"{COMPLETION}status=12 opcode=0 len=0 vendor err 129 (Recv)", "ib-unreachable", "GID"),
        (
            f"{COMPLETION}error 4, opcode 0, len 0, vendor err 81 (Send)",
            "ib-protection",
            "NCCL_NET_GDR_LEVEL=0",
        ),
        (f"{COMPLETION}error 5, opcode 0, len 0, vendor err 249", "peer-failed", "all hosts"),
        (
            "Error while creating shared memory segment /dev/shm/nccl-ab (size 80), "
            "error: No space left on device (28)",
            "shm-full",
            "--shm-size",
        ),
        (
            "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory",
            "memlock",
            "ulimit -l",
        ),
        ("Bootstrap : no socket interface found", "wrong-interface", "NCCL_SOCKET_IFNAME"),
        (
            "Connect to 192.0.2.9<40000> failed : No route to host",
            "wrong-interface",
            "NCCL_SOCKET_IFNAME",
        ),
        (REFUSED, "peer-failed", "dmesg"),
        (
            "Mismatched NCCL version detected : rank 1 version 22605 rank 0 version 22703",
            "mixed-versions",
            "image",
        ),
        ("Message truncated : received 256 bytes instead of 4", "mismatch", "same calls"),
        (
            "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1000",
            "shared-gpu",
            "set_device",
        ),
        ("Cuda failure 2 'out of memory'", "gpu-memory", "batch"),
        ("Cuda failure 700 'an illegal memory access was encountered'", "bad-kernel", "BLOCKING"),
        ("error: Detected 1 oom_kill event in StepId=7.0.", "host-memory", "dmesg"),
        ("It is possible that dataloader workers are out of shared memory.", "shm-full", "shm"),
        ("Cuda failure 802 'system not yet initialized'", "fabric-manager", "nvidia-fabricmanager"),
    ],
)
@pytest.mark.parametrize("lead", [WARN, "[rank3]: Last error:\n[rank3]: "], ids=["nccl", "pytorch"])
def test_a_common_error_gets_its_cause_check_cure_and_source(ask, lead, line, cause, advice):
    answer = ask("explain", stdin=f"{HARMLESS * 5}{lead}{line}\n")
    (log,) = answer["logs"]
    first = log["suspects"][0]
    assert (answer["verdict"], first["cause"]) == ("failed", cause)
    assert advice in first["confirm"] + first["change"] and first["source"]
    assert line[:40] in first["quote"] == log["errors"][0]


def test_a_refused_connection_over_a_docker_bridge_is_the_wrong_interface(run):
    log = f"{INFO}Bootstrap : Using docker0:172.17.0.1<0>\n{WARN}{REFUSED}\n"
    text = run("ringway", "explain", "--fail-if-slow", stdin=log, status=1).stdout
    assert text.startswith("FAILED: NCCL chose the interface docker0")


def test_two_versions_explain_a_truncated_message(ask):
    log = f"{INFO}NCCL version 2.26.2+cuda12.8\n{INFO}NCCL version 2.21.5+cuda12.4\n"
    log += f"{WARN}Message truncated : received 256 bytes instead of 4\n"
    first = ask("explain", stdin=log)["logs"][0]["suspects"][0]
    assert first["cause"] == "mixed-versions" and "2.21.5" in first["evidence"]


def test_the_cause_on_one_rank_comes_before_its_consequences_on_the_others(run, tmp_path):
    for rank in range(6):
        line = (
            "Cuda failure 2 'out of memory'"
            if rank == 4
            else "Connection closed by remote peer node1<4000>"
        )
        (tmp_path / f"{rank}.log").write_text(f"{WARN}{line}\n")
    assert run("ringway", "explain", tmp_path).stdout.startswith("FAILED: A GPU is out of memory")


def test_an_unknown_fatal_error_is_quoted_and_harmless_warnings_are_not(ask):
    (log,) = ask("explain", stdin=f"{ONE_HOST}{HARMLESS}{WARN}Cuda failure 1 'invalid argument'\n")[
        "logs"
    ]
    assert (log["failed"], log["suspects"]) == (True, [])
    assert log["errors"] == [f"{WARN}Cuda failure 1 'invalid argument'"]


def test_a_ranks_own_exception_leads_and_a_caught_error_is_no_failure(ask, run):
    closed = "[rank3]: RuntimeError: Connection closed by peer\n"
    (log,) = ask("explain", stdin=f"{closed}[rank2]: ValueError: bad batch\n")["logs"]
    assert log["failed"] and log["errors"][0] == "[rank2]: ValueError: bad batch"
    caught = "WARNING: CUDA out of memory. Going on with half the batch.\n"
    assert run("ringway", "explain", stdin=caught, status=2).stdout.startswith("UNKNOWN")


def test_sockets_are_no_fault_on_one_host(ask):
    (log,) = ask("explain", "--fail-if-slow", stdin=ONE_HOST + HARMLESS)["logs"]
    assert (log["errors"], log["suspects"]) == ([], [])
    (log,) = ask("explain", stdin=ONE_HOST.replace("nNodes 1", "nNodes 2"))["logs"]
    assert log["suspects"][0]["cause"] == "sockets"


def test_a_benchmark_that_stops_before_its_first_row_is_not_asked_for_again(run):
    log = (
        "# Using devices\n#  Rank  0 Group  0 Pid 100 on node1 device  0 [0000:01:00] NVIDIA H100\n"
    )
    text = run("ringway", "explain", "--fail-if-slow", stdin=log, status=1).stdout
    assert "before its first row" in " ".join(text.split()) and "NCCL_DEBUG=INFO" in text
    assert "all_reduce_perf" not in text
