"""The training examples reach the same loss on any number of ranks, even if one is killed."""

import os
import random
import re

import pytest


@pytest.fixture
def train(run):
    return lambda ranks, *arguments, **rest: run(
        "ringway", "run", "-n", ranks, "--", "train", *arguments, **rest
    )


def losses(result):
    return [float(loss) for loss in re.findall(r"loss (\S+)", result.stdout)]


def write_table(path, target):
    generator = random.Random(1)
    points = [(generator.uniform(-1, 1), generator.uniform(-1, 1)) for _ in range(201)]
    path.write_text("x,y,z\n" + "".join(f"{x},{1000 * y},{target(x, y)}\n" for x, y in points))
    return path


@pytest.mark.parametrize(
    ("target", "kind"),
    [(lambda x, y: 3 + (x > y), "2 classes"), (lambda x, y: 50 * x + y * y, "regression")],
)
def test_four_ranks_learn_what_one_does(train, tmp_path, target, kind):
    table = write_table(tmp_path / "table.csv", target)
    one, four = train(1, table), train(4, table)
    assert f"201 rows on 4 ranks; 2 features; target z ({kind})" in four.stdout
    assert losses(four) == pytest.approx(losses(one), abs=2e-8)
    assert losses(four)[-1] < losses(four)[0] / 5


@pytest.mark.skipif("RINGWAY_TEST_DIGITS" not in os.environ, reason="part of scripts/test --full")
def test_four_ranks_learn_the_digits_as_one_does(train):
    one, four = (train(ranks, os.environ["RINGWAY_TEST_DIGITS"]) for ranks in (1, 4))
    assert losses(four) == pytest.approx(losses(one), abs=2e-8)
    assert float(four.stdout.split()[-1]) > 0.97


def test_training_survives_a_killed_rank_and_reaches_the_same_loss(train, run, tmp_path):
    table = write_table(tmp_path / "table.csv", lambda x, y: x * y)
    result = run("ringway", "run", "-n", 4, "--keep-going", "--", "survive", table, 70, status=137)
    assert result.stderr.count("survive: at step 70, rank 0 (host") >= 1
    assert "step 200 on 3 ranks" in result.stdout
    assert losses(result) == pytest.approx(losses(train(1, table))[-1:], abs=2e-8)


def test_ranks_may_have_no_rows(train, tmp_path):
    (table := tmp_path / "table.csv").write_text("name;Y;x\nA;0;1,5\nB;1;\nC;1;2,5\n")
    one, five = (train(ranks, table, "--target", "y") for ranks in (1, 5))
    assert losses(five) == pytest.approx(losses(one), abs=2e-8)
    assert five.stderr == "train: ignoring the text columns: name\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n3,4\n5,six\n", "line 4, y: 'six' is not a number"),
        ("x,y\n1,2\n3,\n", "line 3: the target, y, is missing"),
        ("x,y\n1,2\ninf,4\n", "line 3: a value is too large to train on"),
        ("x\n1\n", "the table needs at least two numeric columns"),
    ],
)
def test_a_bad_table_is_reported_once(train, tmp_path, text, cause):
    (table := tmp_path / "table.csv").write_text(text)
    assert train(4, table, status=2).stderr == f"train: {table}: {cause}\n"
