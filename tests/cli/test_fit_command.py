import json

import pytest
from typer.testing import CliRunner

import lpmdp as lp
from lpmdp.cli import app


def run(*arguments):
    return CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def log(tmp_path):
    river = lp.models.river()
    frame = lp.simulate(river, lp.Policy.uniform(river), episodes=300, steps=20, rng=0)
    frame.rename(columns={"episode": "boat"}).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv", "--column", "episode=boat"


def test_a_log_becomes_a_policy_with_an_interval(log):
    asked = *log, "--discount", 0.9, "--reward-range", 0, 1, "--initial", 2
    result = json.loads(run(*asked, "--json"))
    policy = {int(state): action for state, action in result["policy"].items()}
    truth = lp.evaluate(lp.models.river(), lp.Discounted(0.9), policy).values[2]
    interval = result["interval"]
    assert 0 < interval["low"] < truth < interval["high"] < 10
    assert (interval["guarantee"], interval["sampling"]) == ("finite-sample", "logged")
    text = run(*asked, "--compare")
    assert f"{interval['low']:.6g} to {interval['high']:.6g}" in text
    assert "asymptotic" in text


def test_no_guarantee_is_given_without_a_reward_range(log):
    assert "a guarantee needs --reward-range" in run(*log, "--horizon", 3)


def test_advice_names_the_commands_own_options(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("episode,state,action,cost,next_state\n1,ill,treat,2,well\n")
    with pytest.raises(lp.DataError, match=r"state 'well'.*--terminal STATE=VALUE"):
        run(path, "--discount", 0.5)
    assert (
        json.loads(run(path, "--discount", 0.5, "--terminal", "well=4", "--json"))["objective"] == 4
    )
    with pytest.raises(lp.ModelError, match="overwrite the log"):
        run(path, "--discount", 0.5, "--out", path)
