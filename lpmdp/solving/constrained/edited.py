"""Certify a solver's answer to an occupancy LP with side constraints or edits.

Where flow balance is as it was written, the solver's prices go into dynamic programming for a
bound that owes nothing to the solver, and column generation takes over if the answer falls short.
Otherwise the answer must meet the optimality conditions of the full matrix. Either way, the policy
is evaluated from the start distribution and put back into every added row.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpmdp.backends.matrix import Outcome
from lpmdp.core.arrays import Bools, Floats
from lpmdp.core.errors import SolveError
from lpmdp.core.policy import Policy
from lpmdp.dp.system import Tolerance
from lpmdp.formulations.pair import LPPair
from lpmdp.solving.accuracy import DOUBTFUL
from lpmdp.solving.constrained.coupling import Coupling
from lpmdp.solving.constrained.edits import Edits
from lpmdp.solving.constrained.oracle import Column, Offer, Oracle
from lpmdp.solving.constrained.realising import Trial, policy_from, state_totals, try_out
from lpmdp.solving.constrained.result import ConstrainedSolution
from lpmdp.solving.constrained.route import certified, planned, realised
from lpmdp.solving.constrained.runner import Runner

# Shares of a state's flow below this are the solver's noise.
NOISE = 1e-12


def solve_coupled(runner: Runner, tolerance: Tolerance) -> ConstrainedSolution:
    """An edited dual, or either form of a problem with named constraints."""
    program, placement = runner.program, runner.placement
    problem = program.problem
    edits = Edits(problem, placement) if placement.is_dual else None
    coupling = Coupling.of(problem) if edits is None else edits.coupling
    is_separable = edits is None or edits.is_separable
    counted = Coupling.of(problem).counted if program.read_policy else coupling.counted
    oracle = Oracle(problem, counted)
    if edits is not None:
        _bar_idling(runner, oracle)

    basis = program.last_basis(runner.matrix) if runner.is_warm else None
    if runner.is_warm and basis is None and not runner.has_integers:
        basis = placement.basis(oracle.best(coupling.reward, np.abs(coupling.reward)).choice)
    outcome = runner.solve(basis)
    if runner.has_integers and runner.bound is None:
        if is_separable:
            planned(coupling.aimless(), oracle, tolerance, [])  # may name a conflict
        raise runner.failure(outcome)
    if edits is not None:
        coupling = edits.held(runner.matrix)
    bound = None if is_separable else coupling.sign * runner.checked(outcome).objective

    trial, prices, offer, pool = None, None, None, list[Column]()
    if outcome.x is not None and outcome.duals is not None:
        primal, dual = placement.read(outcome)
        assert primal is not None and dual is not None
        if edits is None:
            prices = coupling.valid_prices(coupling.sign * primal[-len(coupling.low) :])
        else:
            prices = edits.prices(outcome)
        y = np.zeros(0) if edits is None else edits.extras(outcome)
        offer = oracle.best(*coupling.priced(prices))
        bound = offer.bound + coupling.rest(prices) if bound is None else bound
        if program.read_policy:
            policy = program.read_policy()
        else:
            policy = read_policy(oracle, program.pair, dual, offer, _barred(coupling))
        endless = dual if program.read_policy else None
        trial = try_out(problem, coupling, [(1.0, policy)], y, tolerance, endless)

    is_good = trial is not None and bound is not None and offer is not None
    is_good = is_good and trial.attains(bound, tolerance, offer.error)  # type: ignore[union-attr, arg-type]
    is_repairable = is_separable and not program.read_policy
    if not is_good and is_repairable:
        plan = planned(coupling, oracle, tolerance, pool)
        trial = realised(plan, coupling, oracle, tolerance)
        bound, prices, offer = plan.bound, plan.prices, plan.offer
    if trial is None or not trial.is_feasible or bound is None or prices is None or offer is None:
        raise _unrealised(runner)
    if not is_separable and abs(trial.value - bound) > DOUBTFUL * trial.size + 4 * trial.error:
        raise _unrealised(runner)
    if runner.has_integers:
        bound = max(trial.value, coupling.sign * runner.search_bound())
        program.load(runner.matrix, outcome)
    report = runner.report(repaired=not is_good and is_repairable)
    solution = certified(trial, bound, prices, offer, report, tolerance, pool)
    if report.repaired and edits is not None:
        _load_repair(runner, edits, trial, solution)
    if runner.has_integers or not is_separable:
        return replace(solution, evidence=replace(solution.evidence, coupling=None))
    return solution


def read_policy(
    oracle: Oracle, pair: LPPair, dual: Floats, offer: Offer, barred: Bools | None = None
) -> Policy:
    """The policy of the dual's variables. States without flow follow the offer."""
    problem, n = oracle.problem, pair.rows[0].size
    system, mdp = problem.system, problem.mdp
    dual = np.nan_to_num(dual).clip(min=0)
    allowed = np.ones(n) if barred is None else 1.0 - barred
    layers = [dual[:n] * allowed]
    if oracle.is_average and len(dual) > n:
        layers.append(dual[n:] * allowed)
    layers = [np.where(flow > NOISE * state_totals(mdp, flow), flow, 0.0) for flow in layers]
    if oracle.is_total and len(dual) > n:
        component, is_free = oracle.free
        stays = np.isin(component, component[pair.rows[1].state][dual[n:] > NOISE])
        staying = Column(np.where(stays, system.first_of(is_free), -1), np.ones(mdp.n_states))
        layers.insert(0, staying.spread(mdp.n_pairs))
    offered = Column(offer.choice, np.ones(offer.choice.shape)).spread(mdp.n_pairs)
    return policy_from(problem, [*layers, offered * allowed, allowed, offered])


def _barred(coupling: Coupling) -> Bools:
    """The occupancies that some row holds at 0, once the fixed extras are put in."""
    extras = coupling.extras
    is_open = extras.low != extras.high
    rest = extras.rows @ np.where(is_open, 0.0, extras.low)
    is_plain = abs(extras.rows) @ is_open.astype(float) == 0
    signed, size = coupling.rows.sum(axis=1), coupling.sizes.sum(axis=1)
    forcing = (signed == size) & (coupling.high <= rest) | (-signed == size) & (
        coupling.low >= rest
    )
    return (is_plain & forcing).astype(float) @ coupling.sizes > 0


def _bar_idling(runner: Runner, oracle: Oracle) -> None:
    """Under `Total`, staying for ever on pairs that an edit counts would make that row infinite."""
    pair, placement = runner.program.pair, runner.placement
    if oracle.is_total and len(pair.rows) > 1:
        place = placement.column[pair.rows[0].size :][oracle.free[0][pair.rows[1].state] < 0]
        high = runner.matrix.high.copy()
        high[place[place >= 0]] = 0.0
        runner.matrix = replace(runner.matrix, high=high)


def _unrealised(runner: Runner) -> SolveError:
    return SolveError(
        "No policy was found that has the edited program's occupancies from the start "
        "distribution. If flow balance was edited, change the model or `initial` instead. "
        "The solver's own answer is in program.model.",
        runner.first.status,
    )


def _load_repair(runner: Runner, edits: Edits, trial: Trial, solution: ConstrainedSolution) -> None:
    """Make the Pyomo variables agree with the solution that is returned."""
    matrix, placement = runner.matrix, runner.placement
    x, duals = np.zeros(matrix.A.shape[1] + 1), np.zeros(matrix.A.shape[0] + 1)
    x[edits.place], x[edits.columns] = np.nan_to_num(trial.x, posinf=0.0), trial.y
    evidence, family = solution.evidence, placement.pair.columns[0]
    members = (family.state,) if family.period is None else (family.period, family.state)
    duals[placement.row[: family.size]] = evidence.values[members]
    if evidence.gain is not None:
        gains = placement.pair.columns[1]
        gain = evidence.gain[:1] if gains.state is None else evidence.gain[gains.state]
        duals[placement.row[family.size : family.size + gains.size]] = gain
    duals[edits.rows] = evidence.duals.to_numpy()[: len(edits.rows)]
    runner.program.load(matrix, Outcome("optimal", "", 0.0, x=x[:-1], duals=duals[:-1]))
