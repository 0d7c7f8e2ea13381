import pickle

import numpy as np
import pandas as pd
import pytest

from lpmdp import MDP, ModelError, Policy


def machine(states=("worn", "new", "scrap"), actions=("run", "fix")):
    worn, new, run, fix = *states[:2], *actions
    return MDP.from_pairs(
        *([worn, new, worn], [run, run, fix], np.eye(3), [1, 2, 3]), states=states, actions=actions
    )


MACHINE = machine()
FIX = {"worn": "fix", "new": "run"}
MIX = {"worn": {"fix": 0.25, "run": 0.75}, "new": "run"}


@pytest.mark.parametrize(
    "given",
    [
        FIX,
        FIX.get,
        pd.Series(FIX),
        {("worn", "fix"): 1, ("new", "run"): 1},
        [[0, 1], [1, 0], [0, 0]],
        pd.DataFrame({"fix": [np.nan, 1], "run": [1, 0]}, index=["new", "worn"]),
        np.array([1, 0, -1]),
        Policy.of(machine(actions=("run", "fix")).stop_at({"scrap": 1}), FIX),
    ],
)
def test_every_form_gives_the_same_policy(given):
    policy = Policy.of(MACHINE, given)
    assert (policy.actions.to_dict(), list(policy.choice)) == (FIX, [2, 1, -1])


@pytest.mark.parametrize(
    ("states", "actions"),
    [
        ([(0, 1), (1, 1), (2, 2)], [(0, 1), (1, 0)]),
        ([None, (0, 1), "end"], [None, "fix"]),
        ([30, 10, 20], [1, 0]),
    ],
)
def test_a_policy_reads_its_own_tables_under_any_labels(states, actions):
    mdp = machine(states, actions)
    rule = {states[0]: actions[1], states[1]: actions[0]}
    policy = Policy.of(mdp, rule)
    assert policy.actions.to_dict() == rule
    for form in (policy.actions, policy.probabilities, policy.to_array(), rule.get):
        assert list(Policy.of(mdp, form).choice) == [2, 1, -1]
    assert list(Policy.of(mdp.select(np.array([False, True, True])), policy).choice) == [1, 0, -1]
    assert Policy.of(mdp, [rule, rule]).by_period.values.tolist() == [[actions[1], actions[0]]] * 2


def test_a_randomised_policy_has_probabilities_but_no_single_action():
    policy = pickle.loads(pickle.dumps(Policy.of(MACHINE, MIX)))
    assert policy.probabilities["worn", "fix"] == 0.25
    assert repr(policy) == "<Policy 'worn': run (0.75), fix (0.25); 'new': run>"
    assert list(Policy.uniform(MACHINE).weights) == [0.5, 1, 0.5]
    with pytest.raises(ModelError, match="randomised in state 'worn'"):
        _ = policy.actions


def test_a_policy_may_vary_by_period():
    policy = Policy.of(MACHINE, [MIX, FIX])
    assert (policy.horizon, policy.at(1).actions.to_dict()) == (2, FIX)
    np.testing.assert_array_equal(Policy.of(MACHINE, policy.to_array()).weights, policy.weights)
    with pytest.raises(ModelError, match="periods 0 to 1"):
        policy.at(2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"worn": "fix"}, "in state 'new' sum to 0"),
        ({"worn": "fix", "new": "fix"}, "'fix' is not allowed in state 'new'"),
        ({"worn": "sell", "new": "run"}, "no action 'sell'"),
        ([[0, 1], [0, 1], [0, 0]], "plays action 'fix' in state 'new'"),
        ([[-1, 2], [1, 0], [0, 0]], "is -1"),
        (np.ones((2, 2)), r"shape \(2, 2\)"),
    ],
)
def test_a_bad_policy_gets_a_clear_error(given, message):
    with pytest.raises(ModelError, match=message):
        Policy.of(MACHINE, given)
