"""`ringway explain` names the ranks that make a job hang, from made-up dumps of each generation."""

import json
import os
import pickle
import pickletools
from pathlib import Path

import pytest
from lab.dumps import Recorder, json_of

WORLD = {"world": range(4)}
# Two tensor groups of three ranks, and the three data groups across them.
GRID = {"world": range(6), "tp0": [0, 1, 2], "tp1": [3, 4, 5]} | {
    f"dp{n}": [n, n + 3] for n in range(3)
}
PAIRS = {"world": range(4), "a": [0, 1], "b": [2, 3]}
DONE, WAITS = "world:all_reduce " * 3, "world:all_reduce " * 3 + "?world:all_reduce"

GENERATIONS = {
    "nccl": {},
    "nccl-only-active": {"only_active": True},
    "nccl-wrapped": {"ring": 3},
    "nccl-hook": {"is_hook": True},
    "gloo-hook": {"backend": "gloo", "is_hook": True},
    "gloo-hook-only-active": {"backend": "gloo", "is_hook": True, "only_active": True},
    "gloo-old": {"backend": "gloo"},
}
every_generation = pytest.mark.parametrize("how", GENERATIONS.values(), ids=GENERATIONS)
GLOO = GENERATIONS["gloo-hook"]


def on_grid(*ends):
    """Each rank has made two steps, and then the calls of its end. T and D are its own groups."""
    steps = "T:all_reduce D:all_reduce:64 world:barrier " * 2
    return [
        None
        if end is None
        else (steps + end).replace("T:", f"tp{rank // 3}:").replace("D:", f"dp{rank % 3}:")
        for rank, end in enumerate(ends)
    ]


@pytest.fixture
def judge(ask, tmp_path_factory):
    """Returns the cause, the culprits and the suspects, which pickles and JSON must agree on."""

    def judge(groups, calls, **how):
        answers = set()
        for as_json in False, True:
            folder = Recorder(groups, **how).write(tmp_path_factory.mktemp("dumps"), calls, as_json)
            hang = ask("explain", folder)["hang"]
            answers.add((hang["cause"], tuple(hang["culprits"]), tuple(hang["suspects"])))
        ((cause, culprits, suspects),) = answers
        return cause, list(culprits), list(suspects)

    return judge


@every_generation
def test_a_sound_job_has_no_culprit_and_no_suspect(judge, how):
    assert judge(GRID, on_grid(*[""] * 6), **how) == ("none", [], [])


@every_generation
def test_the_chain_is_followed_across_groups_to_the_stuck_rank(judge, how):
    ahead = "T:all_reduce ?D:all_reduce:64"
    calls = on_grid(ahead, ahead, ahead, "?T:all_reduce", "", "?T:all_reduce")
    assert judge(GRID, calls, **how) == ("stuck", [4], [])


@every_generation
def test_the_only_rank_without_a_dump_is_dead(judge, how):
    assert judge(WORLD, [WAITS, WAITS, None, WAITS], **how) == ("dead", [2], [])


@every_generation
def test_of_two_ranks_without_a_dump_neither_is_blamed(judge, how):
    assert judge(WORLD, [WAITS, None, None, WAITS], **how) == ("undecided", [], [1, 2])


@every_generation
@pytest.mark.parametrize("odd", ["broadcast", "all_reduce:9", "all_reduce:8:Double"])
def test_a_majority_contradicts_another_call_size_or_type(judge, how, odd):
    assert judge(WORLD, [WAITS, f"{DONE} ?world:{odd}", WAITS, WAITS], **how) == (
        "mismatch",
        [1],
        [],
    )


@every_generation
def test_all_ranks_inside_one_call_are_only_suspects(judge, how):
    assert judge(WORLD, [WAITS] * 4, **how) == ("inside-call", [], [0, 1, 2, 3])


def test_several_ranks_can_be_guilty_in_different_ways(judge):
    groups = GRID | {"extra": [0, 1, 2]}
    calls = on_grid("?T:all_reduce", "?T:broadcast", "?T:all_reduce", "", "?T:all_reduce", "")
    assert judge(groups, calls) == ("mismatch", [1, 3, 5], [])


def test_a_lost_file_is_not_blamed_beside_a_stuck_rank(judge):
    assert judge(WORLD, [WAITS, None, DONE, WAITS]) == ("stuck", [2], [1])


def test_a_lost_file_of_a_sound_job_is_no_fault(judge):
    assert judge(WORLD, [DONE, None, DONE, DONE]) == ("none", [], [])


def test_one_against_one_decides_nothing(judge):
    calls = [
        "a:all_reduce ?a:all_reduce",
        "a:all_reduce ?a:all_reduce:9",
        "?world:barrier",
        "?world:barrier",
    ]
    assert judge(PAIRS, calls) == ("mismatch", [], [0, 1])


def test_sizes_may_differ_in_all_to_all_and_gather(judge):
    calls = [f"world:all_to_all:{rank + 1} world:gather:{rank + 1}" for rank in range(4)]
    assert judge(WORLD, calls) == ("none", [], [])


def test_a_rank_that_is_one_call_ahead_has_skipped_a_call(judge):
    step = "world:all_reduce world:broadcast "
    calls = [step + "?world:all_reduce"] * 3 + [step + "?world:broadcast"]
    assert judge(WORLD, calls, **GLOO) == ("skipped-call", [3], [])


@pytest.mark.parametrize("how", [GLOO, {}], ids=["gloo", "nccl"])
def test_a_cycle_between_groups_blames_the_rank_that_is_outnumbered(judge, how):
    groups = {"world": range(4), "other": range(4)}
    calls = ["?world:all_reduce", "?other:all_reduce", "?world:all_reduce", "?world:all_reduce"]
    assert judge(groups, calls, **how) == ("cycle", [1], [])


def test_gpus_that_have_queued_two_calls_in_opposite_orders_are_in_a_cycle(judge):
    groups, usual = {"world": range(4), "other": range(4)}, "?world:all_reduce ?other:all_reduce"
    assert judge(groups, [usual, usual, "?other:all_reduce ?world:all_reduce", usual]) == (
        "cycle",
        [2],
        [],
    )


def test_the_partner_of_a_rank_that_skips_is_not_blamed_for_missing_the_next_call(judge):
    calls = ["?world:barrier", "?a:all_reduce", *["b:all_reduce ?world:barrier"] * 2]
    assert judge(PAIRS, calls, **GLOO) == ("cycle", [], [0, 1])


def test_a_gpu_that_is_behind_is_guilty_though_it_has_queued_the_later_calls(judge):
    calls = [
        "a:all_reduce ?world:all_reduce",
        "?a:all_reduce ?world:all_reduce",
        *["?world:all_reduce"] * 2,
    ]
    for only_active in False, True:
        calls = [f"a:all_reduce {own}" if rank < 2 else own for rank, own in enumerate(calls)]
        assert judge(
            PAIRS,
            [f"{own} ?a:all_reduce" if rank < 2 else own for rank, own in enumerate(calls)],
            only_active=only_active,
        ) == ("stuck-gpu", [1], [])


def test_the_neighbour_of_a_gpu_that_fails_inside_a_call_is_not_blamed(judge):
    ahead = f"{DONE} world:all_reduce ?world:all_reduce"
    behind = f"{WAITS} ?world:all_reduce"
    assert judge(WORLD, [ahead, behind, behind, ahead]) == ("inside-call", [], [1, 2])


def test_a_pipeline_leads_to_its_stuck_stage(judge):
    calls = ["?world:recv<1", "?world:recv<2", "", "?world:recv<2"]
    assert judge(WORLD, calls, **GLOO) == ("stuck", [2], [])


def test_two_ranks_that_both_send_first_are_both_suspects(judge):
    assert judge(WORLD, ["?world:send>1", "?world:send>0", "", ""], **GLOO) == ("cycle", [], [0, 1])


def test_a_message_that_was_sent_but_never_arrives_is_no_cycle(judge):
    calls = ["world:send>1 ?world:recv<1", "?world:recv<0", "", ""]
    assert judge(WORLD, calls, **GLOO) == ("inside-call", [], [1])


def test_a_receive_that_was_posted_early_is_no_hang(judge):
    assert judge(WORLD, [f"?world:recv<1 {DONE}", DONE, DONE, DONE], **GLOO) == ("none", [], [])


def test_a_stuck_rank_does_not_hide_behind_a_receive_that_it_never_waited_for(judge):
    calls = [f"?world:recv<1 {DONE}", f"world:send>0 {WAITS}", WAITS, WAITS]
    assert judge(WORLD, calls, **GLOO) == ("stuck", [0], [])


def test_a_stuck_rank_with_an_asynchronous_call_does_not_get_its_victim_blamed(judge):
    calls = ["?a:all_reduce world:barrier", *["world:barrier ?world:barrier"] * 3]
    assert judge(PAIRS, calls, **GLOO) == ("cycle", [], [0, 1])


def test_a_call_that_only_one_rank_makes_at_the_end_does_not_blame_the_others(judge):
    assert judge(WORLD, [WAITS, DONE, DONE, DONE], **GLOO) == ("undecided", [], [0, 1, 2, 3])


def test_a_rank_that_gloo_may_have_aborted_is_not_blamed(judge):
    others = ["b:all_reduce b:all_reduce ?world:barrier"] * 2
    assert judge(PAIRS, ["a:all_reduce ?a:all_reduce:99", None, *others], **GLOO) == (
        "undecided",
        [],
        [0, 1],
    )
    assert judge(PAIRS, ["a:all_reduce ?a:all_reduce", None, *others], **GLOO) == ("dead", [1], [])


def test_old_gloo_records_no_messages_so_two_idle_ranks_are_only_suspects(judge):
    calls = [WAITS, WAITS, f"{DONE} ?world:recv<3", DONE]
    assert judge(WORLD, calls, backend="gloo") == ("unrecorded-messages", [], [2, 3])


def test_the_calls_of_a_destroyed_group_are_not_matched_with_those_of_the_next(ask, tmp_path):
    Recorder(WORLD, **GLOO).write(tmp_path, [WAITS, WAITS, DONE, WAITS], True)
    for path in tmp_path.iterdir():
        dump = json.loads(path.read_text())
        old = [dump["entries"][0] | {"collective_seq_id": number} for number in range(1, 9)]
        dump["entries"] = old + [entry | {"pg_id": 5} for entry in dump["entries"]]
        path.write_text(json.dumps(dump))
    assert ask("explain", tmp_path)["hang"]["culprits"] == [2]


def test_dumps_of_different_moments_blame_nobody(judge):
    assert judge(WORLD, ["world:all_reduce", DONE, WAITS, WAITS], **GLOO) == ("none", [], [])


@pytest.mark.parametrize("old_calls", ["world:all_reduce", DONE * 3])
def test_the_dump_of_an_earlier_run_counts_as_missing(ask, tmp_path, old_calls):
    Recorder(WORLD, start_seconds=1_700_000_000).write(tmp_path, [old_calls] * 4)
    hang = ask("explain", Recorder(WORLD).write(tmp_path, [WAITS, None, WAITS, WAITS]))["hang"]
    assert hang["culprits"] == [1] and "from an earlier time" in hang["summary"]


@pytest.mark.parametrize("only_active", [False, True])
def test_the_messages_of_a_finished_batch_are_not_waits(ask, tmp_path, only_active):
    recorder = Recorder({"world": range(4), "pipe": range(4)})
    for rank in range(4):
        batch = f"?pipe:send>{(rank + 1) % 4} ?pipe:recv<{(rank - 1) % 4} pipe:coalesced"
        dump = recorder.dump(rank, f"{batch} {DONE if rank == 2 else WAITS}")
        for entry in dump["entries"][:3]:
            entry.update(p2p_seq_id=1, collective_seq_id=0)
        if only_active:
            dump["entries"] = [entry for entry in dump["entries"] if not entry["retired"]]
        (tmp_path / f"rank_{rank}").write_bytes(pickle.dumps(dump))
    assert ask("explain", tmp_path)["hang"]["culprits"] == [2]


def test_the_answer_fits_ten_lines_and_has_the_call_the_source_and_the_chain(run, tmp_path):
    ahead = "T:all_reduce ?D:all_reduce:64"
    Recorder(GRID).write(
        tmp_path, on_grid(ahead, ahead, ahead, "?T:all_reduce", "", "?T:all_reduce")
    )
    text = run("ringway", "explain", tmp_path, "--fail-if-slow", status=1).stdout
    assert text.startswith("HUNG: Rank 4 is stuck") and text.count("\n") <= 10
    words = " ".join(text.split())
    assert "Ranks 3,5 are in all_reduce #3 of 8 Float, in group 2 (tp1)." in words
    assert "Rank 4 last called from train.py:7 in step; rank 3 is at train.py:30 in step." in words
    assert "Rank 0 waits for rank 3 in dp0, which waits for rank 4 in tp1." in words


def test_the_page_draws_the_chain_and_keeps_names_as_text(page, tmp_path):
    groups = {"world": range(4), "<img>": range(4)}
    Recorder(groups).write(
        tmp_path / "dumps", ["?<img>:barrier", "", "?<img>:barrier", "?<img>:barrier"]
    )
    page("explain", tmp_path / "dumps")
    html = (tmp_path / "page.html").read_text()
    assert "is-culprit" in html and "ranks 0,2-3, waiting for rank 1" in html and "<img" not in html


@pytest.mark.parametrize(
    "name", ["node07_trace_{}.json", "comm_lib_trace_rank_{}", "host{0}/_dump_{0}.pkl"]
)
@pytest.mark.parametrize("protocol", [2, 5])
def test_the_last_number_in_a_name_is_the_rank(ask, tmp_path, name, protocol):
    for rank, calls in enumerate([WAITS, WAITS, WAITS, DONE]):
        (path := tmp_path / name.format(rank)).parent.mkdir(exist_ok=True)
        path.write_bytes(
            pickletools.optimize(pickle.dumps(Recorder(WORLD).dump(rank, calls), protocol))
        )
    assert ask("explain", tmp_path)["hang"]["culprits"] == [3]


@pytest.mark.parametrize(
    ("name", "message"), [("dump", "must be the global rank"), ("job77", "rank 77 is not in")]
)
def test_a_name_without_the_rank_is_refused(run, tmp_path, name, message):
    (tmp_path / name).write_bytes(pickle.dumps(Recorder(WORLD).dump(0, WAITS)))
    assert message in run("ringway", "explain", tmp_path / name, status=2).stderr


@pytest.mark.parametrize("encode", [pickle.dumps, json_of])
@pytest.mark.parametrize("fraction", [0, 0.1, 0.5, 0.999])
def test_a_dump_that_is_cut_off_is_evidence(ask, tmp_path, encode, fraction):
    Recorder(WORLD).write(tmp_path, [WAITS] * 4)
    whole = encode(Recorder(WORLD).dump(1, WAITS))
    (tmp_path / "rank_1").write_bytes(whole[: int(fraction * len(whole))])
    hang = ask("explain", *sorted(tmp_path.iterdir()))["hang"]
    assert hang["culprits"] == [1] and "cut off" in hang["summary"]


def test_nothing_in_a_pickle_is_run(run, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "rank_0").write_bytes(pickle.dumps({"pg_config": Payload()}))
    assert (
        "nothing in it was run" in run("ringway", "explain", tmp_path / "rank_0", status=2).stderr
    )
    assert not (tmp_path / "ran").exists()


def test_a_pickle_that_expands_without_bound_is_refused(run, tmp_path):
    dump = Recorder(WORLD).dump(0, WAITS)
    dump["entries"] = [dump["entries"][0] | {"input_sizes": [[1] * 20_000] * 20_000}] * 20_000
    (tmp_path / "rank_0").write_bytes(pickle.dumps(dump))
    assert "expands more than" in run("ringway", "explain", tmp_path / "rank_0", status=2).stderr


@pytest.mark.parametrize(
    ("name", "guilty"), [("gpu_error_1st", [12, 14]), ("lock_gil_1st", [9, 14])]
)
def test_real_hangs_of_nccl_jobs(ask, root, name, guilty):
    folder = (
        Path(os.environ.get("RINGWAY_TEST_DATA", root.parent / "shared/data")) / "jobs/hangs" / name
    )
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set RINGWAY_TEST_DATA")
    hang = ask("explain", folder)["hang"]
    assert (hang["culprits"], hang["suspects"]) == (guilty, [])
    others = [path for path in folder.iterdir() if int(path.name.rpartition("_")[2]) not in guilty]
    hang = ask("explain", *others)["hang"]
    assert (hang["culprits"], hang["faults"][0]["ranks"]) == ([], guilty)
