"""`ringway explain` finds a hang in PyTorch's log, NCCL's log and RAS, alone and beside dumps."""

import json

import pytest
from lab.dumps import Recorder

STAMP = "[E304 10:15:02.120000000 ProcessGroupNCCL.cpp:600]"
DEFAULT = "PG ID 0 PG GUID 0(default_pg)"


def timeout(rank, op="ALLREDUCE", local=None, group=DEFAULT, sequence=77):
    local = rank if local is None else local
    text = (
        f"[rank{rank}]:{STAMP} [Rank {local}] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum={sequence}, OpType={op}, NumelIn=1024, NumelOut=1024, "
        "Timeout(ms)=600000) ran for 600021 milliseconds before timing out.\n"
    )
    if group:
        text += (
            f"[rank{rank}]:{STAMP} [{group} Rank {local}]  failure detected by watchdog at work "
            f"sequence id: {sequence} PG status: last enqueued work: 80, last completed work: 76\n"
        )
    return text


def told_to_dump(rank, issued, finished):
    return (
        f"[rank{rank}]:{STAMP} [{DEFAULT} Rank {rank}] Received a dump signal due to a collective "
        "timeout from  rank 0 and we will try our best to dump the debug info. "
        f"Last enqueued NCCL work: {issued}, last completed NCCL work: {finished}.\n"
    )


def prefix(rank):
    return f"node{rank // 2}:{100 + rank}:{100 + rank} [{rank % 2}] NCCL INFO"


def init(rank, local, size, address="0x10", identity="commId 0xabc"):
    line = f"{prefix(rank)} comm {address} rank {local} nranks {size} cudaDev {rank % 2} busId 1000"
    return f"{line} {identity} - Init START\n{line} {identity} - Init COMPLETE\n"


def call(rank, name="AllReduce", address="0x10", count=64, root=0):
    return (
        f"{prefix(rank)} {name}: opCount 0 sendbuff 0x7f recvbuff 0x7f count {count} datatype 7 "
        f"op 0 root {root} comm {address} [nranks=4] stream 0x55\n"
    )


WORLD = "".join(init(rank, rank, 4) for rank in range(4))


@pytest.fixture
def judge(ask):
    def judge(text, *paths):
        hang = ask("explain", "-", *paths, stdin=text)["hang"]
        return hang["cause"], hang["culprits"], hang["suspects"]

    return judge


def test_one_timeout_shows_only_a_victim(judge, run):
    assert judge(timeout(3, group="")) == ("undecided", [], [0, 1, 2])
    text = run("ringway", "explain", stdin=timeout(3, group="")).stdout
    assert "Rank 3 is in all_reduce #77" in text and "flight recorder" in text


@pytest.mark.parametrize(
    "launcher", ["", "3: ", "[default1]:", "[1,3]<stderr>:", "\x1b[36m(Worker pid=7)\x1b[0m "]
)
def test_timeouts_show_a_rank_in_another_call(judge, launcher):
    log = (
        timeout(3) + timeout(0, group="") + timeout(1, group="") + timeout(2, "BROADCAST", group="")
    )
    assert judge("".join(launcher + line for line in log.splitlines(True))) == ("mismatch", [2], [])
    assert judge(log.replace("\n", "")) == ("mismatch", [2], [])


def test_calls_of_different_groups_are_not_compared(judge):
    log = "".join(
        timeout(rank, "BROADCAST" if rank > 2 else "ALLREDUCE", rank % 3, "") for rank in range(5)
    )
    assert judge(log)[1] == []


def test_a_rank_that_was_told_to_dump_shows_that_it_never_entered(judge):
    log = timeout(0) + told_to_dump(1, 78, 76) + told_to_dump(2, 76, 76) + timeout(3)
    assert judge(log) == ("stuck", [2], [])


def test_the_counts_of_the_default_group_say_nothing_of_another(judge):
    log = (
        timeout(1, local=0, group="PG ID 2 PG GUID 7(TP)")
        + told_to_dump(0, 9, 9)
        + told_to_dump(2, 9, 9)
    )
    assert judge(log) == ("undecided", [], [0, 2])


def test_a_rank_that_prints_nothing_is_blamed_only_if_the_size_of_the_job_is_known(judge, ask):
    log = timeout(0) + timeout(1) + timeout(3)
    assert judge(log) == ("undecided", [], [2])
    assert judge(WORLD + log) == ("dead", [2], [])
    assert ask("explain", stdin=WORLD + log)["hang"]["faults"][0]["hosts"] == ["node1"]


def test_the_network_is_not_blamed_if_a_higher_rank_may_be_missing(judge):
    log = timeout(0) + timeout(1) + timeout(2)
    assert judge(log) == ("undecided", [], [0, 1, 2])
    assert judge(WORLD + log + timeout(3)) == ("inside-call", [], [0, 1, 2, 3])


def test_a_rank_that_raised_its_own_exception_is_dead(judge, run):
    log = timeout(0) + timeout(2) + "[rank1]: ValueError: the batch is empty\n"
    log += "[rank0]: torch.distributed.DistBackendError: NCCL communicator was aborted\n"
    assert judge(log) == ("dead", [1], [])
    assert (
        "Rank 1 raised ValueError: the batch is empty"
        in run("ringway", "explain", stdin=log).stdout
    )


def test_the_new_backend_and_gloo_name_only_victims(judge):
    new = "[rank{0}]:[E304 WorkNCCL.cpp:200] [TC][rank={0}][name=0] Operation timed out\n"
    gloo = "[rank{0}]: RuntimeError: Timed out waiting 2000ms for recv operation to complete\n"
    for line in new, gloo:
        assert judge("".join(map(line.format, (0, 1, 3)))) == ("undecided", [], [2])


def test_a_timeout_clears_a_rank_whose_dump_was_lost(judge, tmp_path):
    waits = "world:all_reduce ?world:all_reduce"
    Recorder({"world": range(4)}).write(tmp_path, [waits, None, None, waits])
    assert judge(timeout(1, sequence=2), tmp_path) == ("dead", [2], [])


def test_nccl_lines_are_counted_and_followed_across_communicators(judge):
    log = WORLD + "".join(
        init(rank, rank % 2, 2, "0x20", f"parent 0x10 splitCount 1 color {rank // 2} key {rank}")
        for rank in range(4)
    )
    log += "".join(call(rank, address="0x20") + call(rank) for rank in range(4))
    assert judge(log) == ("none", [], [])
    log += (
        call(0, address="0x20")
        + call(1, address="0x20")
        + call(0)
        + call(1)
        + call(2, address="0x20")
    )
    assert judge(log) == ("stuck", [3], [])


def test_nccl_lines_show_another_size_and_a_message_without_its_peer(judge):
    assert judge(WORLD + "".join(call(rank, count=64 + (rank == 1)) for rank in range(4))) == (
        "mismatch",
        [1],
        [],
    )
    log = (
        call(0, "Send", root=1)
        + call(1, "Recv", root=0)
        + call(1, "Send", root=2)
        + call(3, "Recv", root=2)
    )
    assert judge(WORLD + log + call(0, "Recv", root=3)) == ("stuck", [2], [])


def test_nccl_lines_without_init_lines_ask_for_them(ask):
    answer = ask("explain", stdin=call(0) + call(0) + call(1))
    assert answer["hang"]["culprits"] == [] and "INIT" in answer["notes"][0]


def test_damaged_nccl_lines_blame_nobody(judge):
    others = WORLD + call(0) + call(1)
    assert judge(others + call(2).rstrip() + call(3))[1] == []
    assert judge(others + call(2) + call(3).partition("INFO")[2])[1] == []


def ras_json(counts):
    def entry(rank):
        return {"rank": rank, "host": "192.0.2.1", "pid": 50 + rank, "cuda_dev": rank}

    communicator = {
        "hash": "0xae94",
        "size": len(counts),
        "ranks": [
            entry(rank)
            | {"status": {"init_state": 0}, "collective_counts": {"Reduce": 0, "AllReduce": count}}
            for rank, count in enumerate(counts)
            if count is not None
        ],
        "missing_ranks": [
            entry(rank) | {"status": {"unresponsive": True, "considered_dead": False}}
            for rank, count in enumerate(counts)
            if count is None
        ],
    }
    return json.dumps({"nccl_version": "2.29.1", "communicators": [communicator]}, indent=2) + "\n"


def ras_text(counts):
    text = (
        "Job summary\n===========\n\n  Nodes  Processes  GPUs  Processes  GPUs\n  1  4  1  4  4\n\n"
    )
    text += "Communicators... (0.00s)\n\nGroup  Comms  Nodes  Ranks  Ranks  Ranks  Status  Errors\n"
    text += "    #  in group  per comm  per node  per comm  in group\n"
    text += "    0  1  1  4  4  4  RUNNING  MISMATCH\n\n"
    if None in counts:
        text += (
            "Errors\n======\n\n#0-0 (cf26) INCOMPLETE\n  Missing communicator data from 1 rank\n"
        )
        return f"{text}  The missing rank: {counts.index(None)}\n"
    text += "Warnings\n========\n\n#0-0 (cf26) MISMATCH\n"
    text += "  Communicator ranks have different AllReduce operation counts\n"
    rank = counts.index(min(counts))
    text += f"  3 ranks have launched up to operation {max(counts)}\n"
    text += f"  Rank {rank} has launched up to operation {min(counts)}"
    return f"{text} -- GPU 0 managed by process 7 on node 192.0.2.1\n"


@pytest.mark.parametrize("ras", [ras_json, ras_text])
def test_only_two_equal_answers_of_ras_prove_that_a_rank_is_stuck(judge, ras):
    assert judge(ras([9, 9, 8, 9])) == ("undecided", [], [2])
    assert judge(ras([9, 9, 8, 9]) * 2) == ("stuck", [2], [])
    assert judge(ras([9, 9, 8, 9]) + ras([20, 20, 19, 20])) == ("none", [], [])


@pytest.mark.parametrize("ras", [ras_json, ras_text])
def test_ras_knows_which_of_two_ranks_without_a_dump_is_dead(judge, ras, tmp_path):
    assert judge(ras([9, None, 9, 9])) == ("dead", [1], [])
    Recorder({"world": range(4)}).write(tmp_path, ["?world:barrier", None, None, "?world:barrier"])
    assert judge(ras([9, None, 9, 9]), tmp_path) == ("dead", [1], [2])


@pytest.mark.parametrize(
    "paste",
    [
        lambda text: f"```\n{text}```\n",
        lambda text: "OK\n" + text,
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("NCCL INFO", "\x1b[32mNCCL INFO\x1b[0m"),
    ],
)
def test_pasted_evidence_gives_the_same_answer(judge, paste):
    for text in (
        WORLD + call(0) + call(1) + call(3),
        timeout(0) + timeout(1) + told_to_dump(2, 76, 76) + timeout(3),
        ras_json([9, 9, 8, 9]) * 2,
        ras_text([9, 9, 8, 9]) * 2,
    ):
        assert judge(paste(text)) == ("stuck", [2], [])
