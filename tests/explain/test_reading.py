"""Each layout of a table gives `ringway explain` the same result as the plain layout."""

import json
import random
import re

import pytest
from logs import FOOTER, HEADER, devices, info, log, rows, table

NETWORK = ("--network", "8x400Gbit/s")
DEVICES = devices(["n0", "n1"], 8)
ROWS = list(rows(470, 16))
PLAIN = log(470)


def essentials(answer):
    keys = ("collective", "ranks", "hosts", "verdict", "measured_busbw", "results")
    return [[table[key] for key in keys] for table in answer["tables"]], answer["unread"]


def each_line(change):
    return "".join(change(line) + "\n" for line in PLAIN.splitlines())


def each_row(change, header=HEADER):
    return DEVICES + header + "".join(change(*row) + "\n" for row in ROWS) + FOOTER


def cells(separator, change=str):
    return each_row(lambda *row: separator.join(map(change, "".join(row).split())))


TAG = "[1,0]<stdout>:"
STATISTICS = "    10.00    12.00    11.90     1.20"
LAYOUTS = {
    "srun": each_line(lambda line: f" 0: {line}"),
    "hydra": each_line(lambda line: f"[0] {line}"),
    "pdsh": each_line(lambda line: f"n0: {line}"),
    "timestamps": each_line(lambda line: f"2026-01-05T10:11:12.345Z {line}"),
    "quoted mail": each_line(lambda line: f"> {line}"),
    "colours": each_line(lambda line: f"\x1b[36m(worker pid=7)\x1b[0m {line}"),
    "windows": each_line(lambda line: f"{line}\r\n"),
    "capitals": PLAIN.upper(),
    "no hash": each_line(lambda line: line.removeprefix("#")),
    "single blanks": each_line(lambda line: " ".join(line.split())),
    "hard blanks": PLAIN.replace("  ", " \u00a0"),
    "tags in rows": each_row(lambda *row: "".join(TAG + part for part in row)),
    "tagged parts": each_row(lambda *row: "\n".join("[job@1,0]<stdout>: " + part for part in row)),
    "info after the head": each_row(lambda head, *rest: head + info("Launch") + "".join(rest)),
    "info between halves": each_row(lambda a, b, c: a + b + info("one", "two", host="0f3a") + c),
    "info of a new host": each_row(lambda a, b, c: a + info("x", host="other") + " 0: " + b + c),
    "no header": each_row(lambda *row: "".join(row), header=""),
    "no root": each_row(lambda head, *rest: head.removesuffix("-1") + "".join(rest)),
    "error column": each_row(lambda a, b, c: f"{a}{b[:-1]}5e-07{c[:-1]}2e-07*"),
    "per iteration": each_row(lambda a, b, c: a + b + STATISTICS + c + STATISTICS),
    "timestamp column": each_row(lambda *row: "".join(row) + "  2026-01-05 10:11:12"),
    "algorithm columns": each_row(lambda *row: "".join(row) + "  RING  SIMPLE  32"),
    "one half": each_row(lambda head, first, _: head + first),
    "commas": cells(","),
    "decimal commas": cells(";", lambda cell: cell.replace(".", ",")),
    "quoted": cells(",", lambda cell: f'"{cell}"'),
    "thousands": cells(" | ", lambda cell: f"{int(cell):,}" if cell.isdigit() else cell),
    "moved columns": DEVICES
    + "busbw,type,algbw,time,size\n"
    + "".join(
        f"{b.split()[2]},float,{b.split()[1]},{b.split()[0]},{a.split()[0]}\n" for a, b, _ in ROWS
    ),
    "tabs": cells("\t"),
    "markdown": cells(" | ").replace("\n", " |\n| "),
    "few columns": DEVICES
    + "size time busbw\n"
    + "".join(f"{a.split()[0]} {b.split()[0]} {b.split()[2]}\n" for a, b, _ in ROWS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_plain_answer(ask, layout):
    plain = essentials(ask("explain", *NETWORK, stdin=PLAIN))
    assert plain[0][0][:4] == ["allreduce", 16, 2, "healthy"]
    assert essentials(ask("explain", "-", *NETWORK, stdin=LAYOUTS[layout])) == plain


@pytest.mark.parametrize(
    ("collective", "ranks"),
    [
        *(("all_reduce", ranks) for ranks in (2, 3, 16, 72, 256)),
        *((name, 24) for name in ("all_gather", "reduce_scatter", "alltoall", "gather")),
    ],
)
def test_the_rows_alone_give_the_collective_and_its_ranks(ask, collective, ranks):
    (answer,) = ask("explain", stdin=table(300, ranks, collective))["tables"]
    assert (answer["collective"], answer["ranks"]) == (collective.replace("_", ""), ranks)
    assert any(f"{ranks} ranks from" in line for line in answer["inferred"])
    assert answer["verdict"] == "unknown"
    assert "--" in answer["needs"]


@pytest.mark.parametrize("collective", ["broadcast", "reduce", "sendrecv"])
def test_where_busbw_is_algbw_the_ranks_are_asked_for(ask, collective):
    text = table(350, 8, collective)
    (answer,) = ask("explain", stdin=text)["tables"]
    assert (answer["collective"], answer["ranks"]) == (collective, None)
    assert "--hosts" in answer["needs"]
    assert ask("explain", "--hosts", 1, "--gpu", "h100", stdin=text)["verdict"] == "healthy"


def test_the_last_device_line_gives_the_placement(ask):
    text = devices(list("abcd"), 8).splitlines()[-1] + "\n" + table(360, 32)
    (answer,) = ask("explain", stdin=text)["tables"]
    assert (answer["ranks"], answer["hosts"], answer["gpu"]) == (32, 4, "h100")


def test_groups_are_judged_one_by_one(ask):
    lines = re.sub(r"Group  0(.*device +(\d))", r"Group  \2\1", devices(list("abcd"), 8))
    (answer,) = ask("explain", *NETWORK, stdin=lines + table(44, 4))["tables"]
    assert (answer["ranks"], answer["hosts"], answer["verdict"]) == (4, 4, "healthy")
    assert answer["expected_busbw"] < 50


def test_several_tables_stay_apart(ask):
    bare = "".join("".join(row) + "\n" for n in (8, 16) for row in rows(300, n, sizes=[2**33]))
    text = log(360, collective="all_gather") + "$ ./scatter_perf\n"
    text += log(340, hosts=1, collective="scatter") + "== 4 nodes ==\n" + table(300, 16) + HEADER
    tables = ask("explain", stdin=text + bare)["tables"]
    assert [(it["collective"], it["ranks"], it["hosts"]) for it in tables] == [
        ("allgather", 16, 2),
        ("scatter", 8, 1),
        ("allreduce", 16, 4),
        ("allreduce", 8, 1),
        ("allreduce", 16, 2),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda a, b, c: a,
        lambda a, b, c: b + c,
        lambda a, b, c: a + b.replace(".", "", 1) + c,
        lambda a, b, c: a.replace("float", "fl0at") + b + c,
        lambda a, b, c: a + b + c[:16],
        lambda a, b, c: a + re.sub(r"\d+\.\d+", "nan", b) + c,
    ],
)
def test_a_damaged_row_is_reported(run, ask, damage):
    whole = "".join(ROWS[-3])
    text = PLAIN.replace(whole, damage(*ROWS[-3]))
    answer = ask("explain", stdin=text)
    assert [row["line"] for row in answer["unread"]] == [PLAIN.splitlines().index(whole) + 1]
    assert answer["tables"][0]["rows"] == len(ROWS) - 1
    assert "Not read" in run("ringway", "explain", "--strict", stdin=text, status=1).stdout


def test_a_log_without_a_table_quotes_its_error(run):
    text = DEVICES + "n0: Test NCCL failure common.cu:1012 'unhandled system error'\n"
    output = run("ringway", "explain", "--fail-if-slow", stdin=text, status=1).stdout
    assert output.startswith("FAILED")
    assert "unhandled system error" in output


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no table of"), ("Dear all,\nhello\n", "no table of"), ('{"results": [', "JSON")],
)
def test_other_text_is_refused(run, text, cause):
    assert cause in run("ringway", "explain", stdin=text, status=2).stderr


def test_the_json_of_nccl_tests_is_read_and_its_environment_is_not_repeated(run, ask):
    def half(text):
        return dict(
            zip(("time", "alg_bw", "bus_bw", "nwrong"), map(float, text.split()), strict=True)
        )

    results = [
        {"size": int(a.split()[0]), "count": int(a.split()[1]), "type": "float", "redop": "sum"}
        | {"root": "    -1", "out_of_place": half(b), "in_place": half(c)}
        for a, b, c in ROWS
    ]
    listed = [
        {"rank": rank, "hostname": f"n{rank // 8}", "device": rank % 8, "device_info": "H100"}
        for rank in range(16)
    ]
    text = json.dumps(
        {"args": ["./build/all_reduce_perf"], "env": ["TOKEN=secret"], "nccl_version": 22902}
        | {"config": {"ngpus": 1, "devices": listed}, "results": results}
    )
    answer = ask("explain", stdin=text)
    assert essentials(answer) == essentials(ask("explain", stdin=PLAIN))
    assert answer["tables"][0]["software"] == "NCCL 2.29.2"
    assert "secret" not in json.dumps(answer)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_output_of_ringway_bench_is_read(run, ask, form):
    words = ("allgather", "--ranks", 2, "-b", 8, "-e", "1M", "-f", 8, "-n", 2, *form)
    answer = ask("explain", stdin=run("ringway", "bench", *words).stdout)
    (found,) = answer["tables"]
    assert (found["collective"], found["ranks"], found["rows"]) == ("allgather", 2, 6)
    assert found["software"].startswith("Ringway")
    assert (found["verdict"], answer["unread"]) == ("unknown", [])


@pytest.mark.parametrize("seed", range(4))
def test_mangled_logs_never_crash_the_command(tmp_path, ask, seed):
    chance = random.Random(seed)
    odd = ["", "0", "-1", "1e308", "inf", "99999999999", "N/A", "\n", "[", ":", "NCCL INFO", "#"]
    for number in range(25):
        words = re.split(r"(\s+)", log(150, info=info("Using network IB", "x via NET/IB/0")))
        for _ in range(30):
            words[chance.randrange(len(words))] = chance.choice(odd)
        (tmp_path / f"{number}.log").write_text("".join(words))
    assert len(ask("explain", tmp_path)["tables"]) >= 25


@pytest.mark.parametrize("name", ["f8e4m3", "fp8_e4m3", "fp8_e5m2"])
def test_every_name_of_an_8_bit_float_is_read(ask, name):
    row = f"1000000000 1000000000 {name} sum -1 10000 100.00 175.00 0 10000 100.00 175.00 0\n"
    (table,) = ask("explain", stdin=row)["tables"]
    assert (table["type"], table["ranks"]) == (name, 8)
