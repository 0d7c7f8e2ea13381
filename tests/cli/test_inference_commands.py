import json

import numpy as np
import pytest
from typer.testing import CliRunner

import lpmdp as lp
from benchmarks.inference_designs import CRITERION, chain, two_examples
from lpmdp import inference
from lpmdp.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_markov_test_with_own_names_and_no_rewards(tmp_path):
    log, path = chain(np.random.default_rng(0), 0.3), tmp_path / "log.csv"
    frame = log.to_frame().drop(columns=["reward", "next_state"])
    frame.rename(columns={"episode": "Patient"}).to_csv(path, sep=";", index=False)
    names = "--column", "episode=patient", "--column", "next_state="
    assert "Order 1 is rejected" in run("markov-test", path, *names)
    found = json.loads(run("markov-test", path, *names, "--max-order", 4, "--json"))
    assert (found["order"], found["tests"][0]["lag"]) == (2, 2)
    with pytest.raises(lp.ModelError, match="ROLE=NAME"):
        run("markov-test", path, "--column", "patient")


def test_ab_test_at_once_and_in_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = two_examples(np.random.default_rng(0), 0.02, carryover=True)
    frame = log.to_frame()
    for name, rows in {"all": frame, "early": frame[:300], "late": frame[300:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    (tmp_path / "states.csv").write_text("state\n-0.5\n0.25\n")
    expected = inference.ab_test(log, CRITERION, reference=[-0.5, 0.25]).estimate
    reference = "--reference", "states.csv"
    assert json.loads(run("ab-test", "all.csv", *reference, "--json"))["estimate"] == pytest.approx(
        expected
    )
    resume = "--monitor", "test.json"
    assert "next look is at 500" in run(
        "ab-test", "early.csv", *reference, *resume, "--looks", "250,500"
    )
    with pytest.raises(lp.ModelError, match="Leave out --alpha"):
        run("ab-test", "late.csv", *resume, "--alpha", 0.2)
    with pytest.raises(lp.DataError, match="only the new rows"):
        run("ab-test", "all.csv", *resume)
    found = json.loads(run("ab-test", "late.csv", *resume, "--json"))
    assert found["finished"]
    assert found["looks"][1]["estimate"] == pytest.approx(expected)
