"""Sweeps, and the checkpoints from which they resume."""

import os
import subprocess
import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import lpmdp as lp
from lpmdp.comparison import parameters
from lpmdp.comparison.fingerprint import fingerprint

GRID = {"reward": [1.0, 2.0, 3.0], "discount": np.array([0.5, 0.9])}


def annuity(reward, discount):
    return lp.MDP.from_arrays(np.ones((1, 1, 1)), [[reward]]), lp.Discounted(discount)


@pytest.fixture
def solves(monkeypatch):
    calls = []
    monkeypatch.setattr(parameters, "solve", lambda **a: calls.append(1) or lp.solve(**a))
    return calls


def test_a_grid_and_its_rows_give_the_closed_form():
    table = lp.sweep(annuity, GRID, measure=lambda s: {"visits": s.occupancy.sum()})
    assert table["objective"].tolist() == pytest.approx([2, 10, 4, 20, 6, 30])
    assert table["visits"].tolist() == pytest.approx([2, 10] * 3)
    pd.testing.assert_frame_equal(
        lp.sweep(annuity, table[list(GRID)]), table.drop(columns="visits")
    )


def test_prices_are_columns_and_infeasible_settings_are_rows():
    def capped(cap):
        mdp = lp.MDP.from_arrays(np.ones((1, 2, 1)), [[3.0, 1.0]])
        return {"mdp": mdp, "constraints": {"use": lp.Expected({(0, 0): 1}) <= cap}}

    table = lp.sweep(capped, {"cap": [-1, 4, 20]}, lp.Discounted(0.9))
    assert table["status"].tolist() == ["infeasible", "optimal", "optimal"]
    assert table["price[use]"].tolist()[1:] == pytest.approx([2, 0])
    assert "use" in table["message"][0]


def test_mistakes_stop_the_sweep():
    with pytest.raises(lp.ModelError, match="discount") as caught:
        lp.sweep(annuity, {"reward": 1, "discount": [0.5, 1.5]})
    assert "1.5" in caught.value.__notes__[0]
    with pytest.raises(lp.ModelError, match="column 'error'"):
        lp.sweep(annuity, {"error": [1]})
    with pytest.raises(lp.ModelError, match="column 'reward'"):
        lp.sweep(annuity, GRID, measure=lambda s: {"reward": 1})
    with pytest.raises(lp.TooLargeError):
        lp.sweep(annuity, {"reward": range(10**4), "discount": range(10**4)})


def test_an_interrupted_sweep_resumes_past_a_torn_line(tmp_path, solves):
    path = tmp_path / "sweep.jsonl"

    def measure(solution):
        return {"pair": (1, "a"), "values": solution.values.tolist(), "none": np.nan}

    def interrupted(reward, discount):
        if reward == 3:
            raise KeyboardInterrupt
        return annuity(reward, discount)

    with pytest.raises(KeyboardInterrupt):
        lp.sweep(interrupted, GRID, measure=measure, checkpoint=path)
    path.write_bytes(path.read_bytes()[:-20])
    for _ in range(2):
        table = lp.sweep(annuity, GRID, measure=measure, checkpoint=path)
        assert len(solves) == 4 + 3
    pd.testing.assert_frame_equal(table, lp.sweep(annuity, GRID, measure=measure))


def test_rows_of_other_inputs_are_never_reused(tmp_path):
    path, source = tmp_path / "sweep.jsonl", tmp_path / "reward.txt"

    def from_a_file(discount):
        return annuity(float(source.read_text()), discount)

    for reward, factor in ((1, 1), (5, 1), (5, 3)):
        source.write_text(str(reward))
        measure = lambda solution: {"scaled": factor * solution.objective}  # noqa: E731, B023
        table = lp.sweep(from_a_file, {"discount": 0.5}, measure=measure, checkpoint=path)
        assert table["scaled"][0] == pytest.approx(2 * reward * factor)


def test_seeds_resume_and_differ(tmp_path, solves):
    def run(seed):
        settings = {"n_states": [5, 5]}
        keywords = {"rng": seed, "checkpoint": tmp_path / "sweep.jsonl"}
        return lp.sweep(lp.models.random_mdp, settings, lp.Discounted(0.9), **keywords)["objective"]

    assert run(0).equals(run(0))
    assert len({*run(0), *run(1)}) == len(solves) == 4


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("state,action\n", "not a checkpoint"),
        ('{"format": "lpmdp checkpoint", "version": 9}', "version 9"),
    ],
)
def test_another_file_is_left_alone(tmp_path, contents, message):
    (path := tmp_path / "other").write_text(contents)
    with pytest.raises(lp.DataError, match=message):
        lp.sweep(annuity, GRID, checkpoint=path)
    assert path.read_text() == contents


def test_a_function_counts_by_all_that_it_refers_to():
    def defined(source):
        exec(source, scope := {"__name__": "__main__"})
        return fingerprint(scope["f"])

    source = "import numpy as np\nk = 1\nclass A:\n def m(self): return 2\n"
    source += "def g(x=3): return [k * y for y in x] + [A().m(), g]\ndef f(s): return np.sum(g(s))"
    edits = [("1", "9"), ("2", "9"), ("3", "9"), ("sum", "max"), ("k *", "k +")]
    assert defined(source) == defined("\n\n" + source)
    assert len({defined(source), *(defined(source.replace(*edit)) for edit in edits)}) == 6


def test_a_setting_kept_in_a_module_counts():
    settings = ModuleType("settings")

    def measure(solution):
        return {"scaled": settings.factor * solution.objective}

    digests = []
    for settings.factor in (1, 2, 1):
        digests.append(fingerprint(measure))
    assert digests[0] == digests[2] != digests[1]


def test_fingerprints_are_the_same_in_another_process():
    posed = (
        "{'mdp': lp.models.machine_replacement(), 'labels': {'a', 'b', 'c'}, 'sum': lp.Total(),"
        "'ambiguity': lp.ambiguity.L1(0.1), 'limit': lp.Expected(lambda s, a: a == 'run') <= 1}"
    )
    script = f"import lpmdp as lp; print(lp.comparison.fingerprint.fingerprint({posed}))"
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == fingerprint(eval(posed))
