import pickle
from itertools import product

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import lpmdp as lp
from lpmdp.policy_sets import (
    Allowed,
    Between,
    Listed,
    Near,
    OptimalFor,
    at_least,
    at_most,
    takes,
    value_range,
)

STATES, ACTIONS = ["new", ("worn", 1), "old", "end"], ["a", "b", "c"]
CRITERIA = [lp.FiniteHorizon(2, 0.9, {"old": 1.0}), lp.Discounted(0.9), lp.Total(), lp.Average()]
START = {"new": 1.0}


def random_model(seed, criterion):
    """Shuffled pairs, mixed labels, costs on odd seeds, and an end unless the run is long."""
    rng = np.random.default_rng(seed)
    live = 4 if isinstance(criterion, lp.Average) else 3
    state, action = rng.permutation(list(product(range(live), range(3)))).T
    return lp.MDP(
        *(STATES, ACTIONS, state, action),
        lp.core.constructors.pairs.as_csr(rng.dirichlet(np.ones(4), len(state)), "P", False),
        rng.normal(size=len(state)),
        sense=["max", "min"][seed % 2],
        terminal_values={"end": 2.0} if live == 3 else None,
        initial=START,
    )


def every_policy(mdp, criterion):
    """All deterministic policies, as arrays of actions [period, state] with their objectives."""
    live, periods = (~mdp.is_terminal).sum(), getattr(criterion, "horizon", 1)
    P, r = np.zeros((4, 3, 4)), np.zeros((4, 3))
    P[mdp.pair_state, mdp.pair_action], r[mdp.pair_state, mdp.pair_action] = (
        mdp.P.toarray(),
        mdp.reward,
    )
    for flat in product(range(3), repeat=live * periods):
        actions = np.reshape(flat, (periods, live))
        chains = [(P[range(live), a], r[range(live), a]) for a in actions]
        if isinstance(criterion, lp.FiniteHorizon):
            v = np.array([0, 0, 1.0, 2.0])
            for chain, paid in chains[::-1]:
                v = np.append(paid + 0.9 * chain @ v, 2.0)
        elif isinstance(criterion, lp.Average):
            v = np.linalg.matrix_power(chains[0][0], 200) @ chains[0][1]
        else:
            chain = criterion.discount * chains[0][0]
            v = np.linalg.solve(np.eye(3) - chain[:, :3], chains[0][1] + 2 * chain[:, 3])
        yield actions, v[0]


def best_by_enumeration(mdp, criterion, holds):
    values = [value for actions, value in every_policy(mdp, criterion) if holds(actions)]
    return max(values) if mdp.sense == "max" else min(values)


def actions_of(solution):
    choice = np.atleast_2d(solution.policy.choice)[:, ~solution.mdp.is_terminal]
    return solution.mdp.pair_action[choice]


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", [None, "dual"])
def test_allowed_actions_match_enumeration(criterion, seed, form):
    mdp = random_model(seed, criterion)
    first = actions_of(lp.solve(mdp, criterion))[0, 0]
    others = [a for i, a in enumerate(ACTIONS) if i != first]

    def holds(actions):
        return (actions[:, 0] != first).all() and (actions[:, 1] == 1).all()

    allowed = Allowed({"new": others, ("worn", 1): "b"})
    solution = lp.solve(mdp, criterion, policies=allowed, form=form)
    assert solution.objective == pytest.approx(best_by_enumeration(mdp, criterion, holds))
    assert holds(actions_of(solution))
    assert pickle.loads(pickle.dumps(solution)).certificate.bellman_residual < 1e-8


@pytest.mark.parametrize("form", [None, "dual"])
def test_allowed_actions_by_period_are_optimal_in_unreached_states_too(form):
    mdp, two = lp.models.linked_choices(0.1), lp.FiniteHorizon(2)
    solution = lp.solve(mdp, two, policies=Allowed([{"s1": "a1"}, {"s2": "a1"}]), form=form)
    assert solution.values.tolist() == pytest.approx([1.2, 1.8 + 1.2, 5.0])


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_rules_match_enumeration(criterion, seed):
    mdp = random_model(seed, criterion)
    best = actions_of(lp.solve(mdp, criterion))
    t, u = (0, 1) if len(best) > 1 else (None, None)
    same = [takes(STATES[s], ACTIONS[best[-1, s]], u) for s in range(3)]
    opening = takes("new", ACTIONS[best[0, 0]], t)
    rule = opening.implies(~same[1]) & at_most(1, same) & ~(~takes("old", "a", t) & ~same[0])

    def holds(actions):
        agrees = actions[-1, :3] == best[-1, :3]
        linked = actions[0, 0] != best[0, 0] or not agrees[1]
        return linked and agrees.sum() <= 1 and (actions[0, 2] == 0 or agrees[0])

    solution = lp.solve(mdp, criterion, policies=rule)
    assert solution.objective == pytest.approx(best_by_enumeration(mdp, criterion, holds))
    assert holds(actions_of(solution))
    if isinstance(criterion, lp.FiniteHorizon | lp.Discounted):
        values = [value for actions, value in every_policy(mdp, criterion) if holds(actions)]
        found = value_range(mdp, criterion, policies=rule)
        assert found.exact
        assert found.inner == pytest.approx((min(values), max(values)))


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
@pytest.mark.parametrize("form", [None, "dual"])
def test_a_list_gives_its_best_member(criterion, form):
    mdp = random_model(1, criterion)
    policies = [lp.Policy.uniform(mdp), *(lp.Policy.of(mdp, lambda _, a=a: a) for a in ACTIONS)]
    costs = [lp.evaluate(mdp, criterion, policy).objective for policy in policies]
    solution = lp.solve(mdp, criterion, policies=Listed(policies), form=form)
    assert solution.objective == pytest.approx(min(costs))
    assert np.array_equal(solution.policy.weights, policies[np.argmin(costs)].weights)


def best_rule(q, baseline, weights, radius, fixed):
    """One state's LP, written directly."""
    eye = np.eye(3)
    rows = np.block([[eye, -eye], [-eye, -eye], [np.zeros(3), weights]])
    bounds = [(b, b) if f else (0, 1) for b, f in zip(baseline, fixed, strict=True)] + [(0, 1)] * 3
    limits = np.r_[baseline, -baseline, radius]
    return -linprog(np.r_[-q, 0, 0, 0], rows, limits, [[1, 1, 1, 0, 0, 0]], [1], bounds).fun


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_near_a_baseline_satisfies_its_bellman_equation(criterion, seed):
    mdp, rng = random_model(seed, criterion), np.random.default_rng(seed)
    baseline, fixed = rng.dirichlet(np.ones(3), 4), rng.random((4, 3)) < 0.25
    weights = rng.uniform(0.5, 3, (4, 3)) if seed else np.ones((4, 3))
    near = Near(
        baseline * ~mdp.is_terminal[:, None], 0.4, weights=weights if seed else None, fixed=fixed
    )
    solution = lp.solve(mdp, criterion, policies=near)
    through_lp = lp.build(mdp, criterion, policies=near).solve()
    assert through_lp.objective == pytest.approx(solution.objective)
    for found in (solution, through_lp):
        moved = np.abs(found.policy.to_array() - baseline)[..., ~mdp.is_terminal, :]
        assert ((weights[~mdp.is_terminal] * moved).sum(axis=-1) <= 0.4 + 1e-9).all()
        assert (fixed[~mdp.is_terminal] * moved).max() < 1e-9
    q = np.zeros((4, 3))
    q[mdp.pair_state, mdp.pair_action] = mdp.sign * solution.q_values
    for s in np.flatnonzero(~mdp.is_terminal):
        best = best_rule(q[s], baseline[s], weights[s], 0.4, fixed[s])
        assert mdp.sign * solution.values.iloc[s] == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("criterion", CRITERIA, ids=repr)
def test_noise_in_the_prices_cannot_void_the_bound_of_a_near_set(criterion):
    """A margin of 1e-12 on a variable without an upper bound makes the Lagrangian infinite."""
    mdp = random_model(0, criterion)
    near = Near(lp.Policy.uniform(mdp), 0.05, weights=np.geomspace(0.01, 10, mdp.n_pairs))
    program = lp.build(mdp, criterion, policies=near)
    assert all(x.has_ub() for x in program.model.policies.component_data_objects(pyo.Var))
    assert program.solve().objective == pytest.approx(
        lp.solve(mdp, criterion, policies=near).objective
    )


def test_limiting_cases_of_near_and_between():
    mdp, criterion = random_model(0, CRITERIA[1]), CRITERIA[1]
    uniform = lp.Policy.uniform(mdp)
    stays, free = lp.evaluate(mdp, criterion, uniform).objective, lp.solve(mdp, criterion).objective
    for policies, expected in [
        (Near(uniform, 0), stays),
        (Near(uniform, 1, weights=np.full(9, np.inf)), stays),
        (Between(1 / 3, 1 / 3), stays),
        (Near(uniform), free),
        (Between(), free),
    ]:
        for form in (None, "dual"):
            found = lp.solve(mdp, criterion, policies=policies, form=form)
            assert found.objective == pytest.approx(expected)


@pytest.mark.parametrize("form", [None, "dual"])
def test_limits_on_probabilities_by_hand(form):
    mdp, two = lp.models.linked_choices(0.9), lp.FiniteHorizon(2)
    capped = Between(lower={("s1", "a2"): 0.5}, upper={("s2", "a1"): 0.9})
    solution = lp.solve(mdp, two, policies=capped, form=form)
    assert solution.objective == pytest.approx(0.5 * 2.5 + 0.5 * (0.9 * 2.8 + 0.1 * 0.2))


def test_sets_combine_with_side_constraints_and_edits():
    mdp, two = lp.models.linked_choices(0.9), lp.FiniteHorizon(2)
    rarely = {"gambles": lp.Expected({("s1", "a1"): 1}) <= 0.25}
    near = lp.solve(mdp, two, policies=Near(lp.Policy.uniform(mdp), 0.9), constraints=rarely)
    assert near.objective == pytest.approx(0.75 * 2.5 + 0.25 * (0.95 * 2.8 + 0.05 * 0.2))
    program = lp.build(mdp, two, policies=at_least(0, []))  # any deterministic policy
    program.model.cap = pyo.Constraint(expr=program.occupancy[0, "s1", "a1"] <= 0.25)
    assert program.solve().objective == pytest.approx(2.5)


@pytest.mark.parametrize("form", [None, "dual"])
def test_the_best_possibly_optimal_policy(form):
    two = lp.FiniteHorizon(2)
    gambles = lp.models.linked_choices(0.5)
    model, chances = lp.models.linked_choices_groups(0.5)
    shape = {"support": model.support, "allowed": model.allowed, "initial": {0: 1}}
    costs = lp.DisturbanceModel(model.next_state, -model.reward, sense="min", **shape)
    doubtful = OptimalFor(lp.ambiguity.Band([[1, 0], [0.05, 0.95], [1, 0]], 0.05))
    assert lp.solve(gambles, two, policies=doubtful, form=form).objective == pytest.approx(2.0)
    found = lp.solve(costs.mdp(chances[0.5]), two, policies=doubtful, form=form)
    assert found.objective == pytest.approx(-2.0)


@pytest.mark.parametrize(
    ("policies", "error", "message"),
    [
        ([{"s1": "a1"}], lp.ModelError, "not a set of policies"),
        (Allowed({"s2": []}), lp.InfeasibleError, "No action is allowed in state 's2'"),
        (Allowed({"s3": "a2"}), lp.ModelError, "'a2' is not allowed in state 's3'"),
        (Allowed([{}] * 3), lp.ModelError, "list 3 periods"),
        (Between(lower=0.6), lp.InfeasibleError, "limits in state 's1'"),
        (Near(lambda _: "a1", 1, weights=-1), lp.ModelError, "weight for state 's1'"),
        (takes("s1", "a1"), lp.ModelError, "needs a period from 0 to 1"),
        (takes("s1", "a1", 0) & takes("s1", "a2", 0), lp.InfeasibleError, "No policy meets"),
    ],
)
def test_bad_sets_are_named(policies, error, message):
    with pytest.raises(error, match=message):
        lp.solve(lp.models.linked_choices(), lp.FiniteHorizon(2), policies=policies)


def test_rules_refuse_pythons_own_logic():
    with pytest.raises(lp.ModelError, match="in place of 'and'"):
        _ = takes(0, "cut") and takes(1, "cut")
