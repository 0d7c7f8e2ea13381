"""`lpmdp solve` under ambiguity."""

import json

import pytest
from typer.testing import CliRunner

import lpmdp as lp
from lpmdp import ambiguity
from lpmdp.cli import app


def run(*arguments):
    result = CliRunner().invoke(app, ["solve", *map(str, arguments)], catch_exceptions=False)
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


@pytest.mark.parametrize(
    ("options", "given"),
    [
        ("l1 --rectangular s --support all", {"ambiguity": ambiguity.L1(0.1, "s", "all")}),
        ("band --nature best", {"ambiguity": ambiguity.Band(half_width=0.1), "nature": "best"}),
        ("KL", {"ambiguity": ambiguity.KL(0.1)}),
    ],
)
def test_options_name_a_set_and_write_its_model(options, given, tmp_path):
    picked = tmp_path / "picked.csv"
    common = "--discount", 0.9, "--json"
    found = run(
        "forest", *common, "--radius", 0.1, "--worst-case", picked, "--ambiguity", *options.split()
    )
    expected = lp.solve(lp.models.forest(), lp.Discounted(0.9), **given).objective
    assert found["objective"] == pytest.approx(expected)
    assert run(picked, *common)["objective"] == pytest.approx(expected)


def test_an_interval_file_brings_its_own_set(tmp_path):
    path = tmp_path / "coin.drn"
    path.write_text(
        "@type: MDP\n@nr_states\n3\n@model\nstate 0 init\naction toss\n1 : [0.2, 0.7]\n"
        "2 : [0.4, 0.9]\nstate 1 heads\naction stay\n1 : [1, 1]\nstate 2\naction stay\n2 : [1, 1]\n"
    )
    question = path, "--total", "--target", "heads"
    assert run(*question, "--json")["objective"] == pytest.approx(0.2)
    assert run(*question, "--json", "--nature", "best")["objective"] == pytest.approx(0.6)
    assert "worst case" in run(*question)


def test_scenarios_come_from_a_table(tmp_path):
    path = tmp_path / "scenarios.csv"
    header = "idstatefrom,idaction,idoutcome,idstateto,probability,reward"
    path.write_text(f"{header}\n0,0,0,0,1,4\n0,0,1,0,1,0\n0,1,0,0,1,0\n0,1,1,0,1,4\n")
    found = run(path, "--discount", 0.5, "--ambiguity", "scenarios", "--rectangular", "s", "--json")
    assert found["objective"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--radius 0.1", "needs a set"),
        ("--nature best", "needs intervals"),
        ("--ambiguity l1", "needs a size"),
        ("--ambiguity l2 --radius 1", "Use one of 'l1'"),
        ("--ambiguity kl --radius 1 --support all", "takes no --support"),
    ],
)
def test_incomplete_options_are_refused(options, message):
    with pytest.raises(lp.ModelError, match=message):
        run("forest", "--discount", 0.9, *options.split())
