"""`lpmdp fit`."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from typer import Option, echo

import lpmdp as lp
from lpmdp.cli.criterion_options import CriterionOptions, Discount, Horizon
from lpmdp.cli.log_options import (
    KNOWN,
    ConfidenceLevel,
    FitOptions,
    Log,
    LogOptions,
    Seed,
)
from lpmdp.cli.model_options import start_of
from lpmdp.cli.outputs import Json, Out, check_outputs
from lpmdp.core.errors import DataError, ModelError, UnsupportedError

_NO_RANGE = "none: a guarantee needs --reward-range LOW HIGH, the least and most a step can pay"


def fit(
    log: Log,
    known: FitOptions,
    reading: LogOptions,
    discount: Discount = None,
    horizon: Horizon = None,
    known_rewards: Annotated[
        bool, Option("--known-rewards", help="Each state and action always pays alike.", **KNOWN)
    ] = False,
    all_states: Annotated[
        bool, Option("--all-states", help="The log shows every state there is.", **KNOWN)
    ] = False,
    confidence_level: ConfidenceLevel = 0.95,
    method: Annotated[
        str | None, Option(help="The interval: by default a KL certificate. --compare lists more.")
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Also show every interval that applies.")
    ] = False,
    seed: Seed = 0,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """Fit a model to a log, and print its best policy with an interval for that policy's value.

    The value is for the states in which the log's episodes start, unless --initial names others.
    """
    from lpmdp.cli import report
    from lpmdp.data.radii import risk_of

    risk_of(confidence_level)
    if discount is None and horizon is None:
        raise ModelError("Name a criterion: --discount 0.95 or --horizon 12.")
    criterion = CriterionOptions(discount, horizon).criterion("--horizon")
    check_outputs([log], "the log", out=out)
    trajectories = reading.load(log, known.minimize, continuous=False)
    asked: dict[str, Any] = {"confidence_level": confidence_level, "rng": seed}
    try:
        fitted = lp.data.fit(
            trajectories,
            rewards="known" if known_rewards else "estimated",
            support="all" if all_states else "open",
            **known.arguments,
        )
        solution = lp.solve(fitted.mdp, criterion, initial=start_of(known.initial))
        interval = None
        if known.reward_range is not None or method is not None:
            interval = lp.bounds.value_interval(fitted, solution, method=method, **asked)
    except (DataError, UnsupportedError) as error:
        raise DataError(f"{log}: {error}") from None
    others = lp.bounds.interval_table(fitted, solution, **asked) if compare else None
    if out is not None:
        lp.io.write_table(report.as_table(solution), out)
    if as_json:
        solved = json.loads(report.as_json(solution))
        document = {k: v for k, v in solved.items() if k.startswith(("objective", "values", "pol"))}
        document["interval"] = None if interval is None else asdict(interval)
        if others is not None:
            document["intervals"] = others.to_dict("index")
        echo(json.dumps(document, indent=2))
        return
    echo(_summary(trajectories, fitted, solution, interval))
    if others is not None:
        echo(f"\n{others.reset_index().to_string(index=False, float_format='{:.6g}'.format)}")
    echo(f"\nWrote the policy and values to {out}." if out else f"\n{_policy(fitted, solution)}")


def _summary(log: Any, fitted: Any, solution: Any, interval: Any) -> str:
    mdp = fitted.mdp
    untried = fitted.offered.sum() - (fitted.visits > 0).sum()
    facts = {
        "Log": repr(log)[1:-1].partition(": ")[2],
        "Pairs": f"{(fitted.visits > 0).sum():,} tried, {untried:,} never tried",
        "Criterion": f"{solution.criterion}, {'maximised' if mdp.sense == 'max' else 'minimised'}",
        "Estimate": f"{solution.objective:.6g}",
        "Interval": _NO_RANGE,
    }
    if interval is not None:
        facts["Interval"] = (
            f"{interval.low:.6g} to {interval.high:.6g}, for this policy's true value "
            f"({100 * interval.confidence_level:g}%, {interval.guarantee}, by {interval.method})"
        )
    return "\n".join(f"{name:<11}{fact}" for name, fact in facts.items())


def _policy(fitted: Any, solution: Any) -> str:
    from lpmdp.cli.report import MOST_ROWS_SHOWN, for_display

    table = for_display(solution)
    choice = solution.policy.at(0).choice
    table["visits"] = fitted.visits.to_numpy()[choice] * (choice >= 0)
    shown = table.head(MOST_ROWS_SHOWN).to_string(index=False, float_format="{:.6g}".format)
    partial = len(table) > MOST_ROWS_SHOWN or (solution.problem.horizon or 1) > 1
    return shown + "\n\nFor the whole policy, use --out or --json." * partial
