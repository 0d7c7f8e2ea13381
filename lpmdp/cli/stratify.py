"""`lpmdp stratify`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from typer import Option, echo

import lpmdp as lp
from lpmdp.cli import log_options, options
from lpmdp.cli.fit import _AS_OPTIONS, _KNOWN
from lpmdp.core.errors import DataError, ModelError


def stratify(
    log: log_options.Log,
    discount: options.Discount = None,
    horizon: options.Horizon = None,
    average: options.Average = False,
    total: options.Total = False,
    model: Annotated[
        str | None,
        Option(help="A model that lists the rewards and all possible moves.", **_KNOWN),
    ] = None,
    reward_range: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="Without --model, guarantees need this.", **_KNOWN),
    ] = None,
    placeholders: Annotated[
        bool, Option("--placeholders", help="Keep actions that no group tried.", **_KNOWN)
    ] = False,
    terminal: options.Terminal = None,
    initial: options.Initial = None,
    weights: Annotated[
        list[str] | None,
        Option("--weight", metavar="GROUP=SHARE", help="By default, its share of the episodes."),
    ] = None,
    confidence_level: Annotated[float, Option(help="Of the ranges and the limits.")] = 0.95,
    resamples: Annotated[int, Option(min=1, help="The size of the bootstrap.")] = 1000,
    jobs: Annotated[int, Option(min=1, help="Processes to use. The result is the same.")] = 1,
    columns: log_options.Columns = None,
    minimize: log_options.Minimize = None,
    decimal: log_options.Decimal = None,
    encoding: log_options.Encoding = None,
    seed: log_options.Seed = 0,
    as_json: log_options.Json = False,
    out: Annotated[Path | None, Option(help="Write the recommended policies as CSV.")] = None,
) -> None:
    """Say whether the groups of a log should share one model or get their own.

    The log needs a column called group, or --column group=NAME. Benefits are for the states in
    which its episodes start, unless --initial names others.
    """
    criterion = options.criterion_from(discount, horizon, average, total)
    for source in (log, Path(model or log)):
        if out is not None and out.exists() and source.exists() and out.samefile(source):
            raise ModelError(f"--out {out} would overwrite an input. Choose another name.")
    reading: dict[str, Any] = {"decimal": decimal, "encoding": encoding}
    logged = log_options.load_log(log, columns, continuous=False, minimize=minimize, **reading)
    if logged.groups is None:
        raise DataError(f"{log} has no column 'group'. Name yours with --column group=NAME.")
    declared = options.model_arguments(None, terminal, initial)
    known: dict[str, Any] = {"reward_range": reward_range}
    known["unseen"] = "placeholder" if placeholders else "error"
    mdp = None if model is None else options.load_model(model, None, minimize, terminal)
    try:
        if mdp is None:
            fit = lp.data.fit(logged, terminal=declared["terminal"], **known)
        else:
            fit = lp.data.fit(mdp, logged, **known)
        result = lp.stratify.report(
            *(fit, criterion),
            initial=declared["initial"] or _starts(logged),
            weights=options.numbers_by_name(weights, "--weight") or None,
            confidence_level=confidence_level,
            n_resamples=resamples,
            rng=seed,
            n_jobs=jobs,
        )
    except DataError as error:
        raise DataError(f"{log}: {_as_options(str(error))}") from None
    if result.obstacle is not None:
        result = replace(result, obstacle=_as_options(result.obstacle))
    if out is not None:
        lp.io.write_table(_policies(result), out)
    written = "" if out is None else f"\n\nWrote the recommended policies to {out}."
    echo(_as_json(result) if as_json else f"{result}{written}")


def _as_options(message: str) -> str:
    for advice, option in _AS_OPTIONS.items():
        message = message.replace(advice, option)
    return message


def _starts(log: Any) -> dict[Any, float]:
    states, counts = np.unique(log.state[log.start[:-1]], return_counts=True)
    return dict(zip(log.states[states], counts / log.n_episodes, strict=True))


def _policies(result: Any) -> pd.DataFrame:
    """A row for each group, period (if the horizon is finite) and state that has an action."""
    tables = []
    for group, policy in result.policies.items():
        mdp, choice = policy.mdp, np.atleast_2d(policy.choice)
        period, state = np.nonzero(choice >= 0)
        table = pd.DataFrame({"group": [group] * len(state), "period": period})
        table["state"] = mdp.states[state]
        table["action"] = mdp.actions[mdp.pair_action[choice[period, state]]]
        tables.append(table if policy.horizon else table.drop(columns="period"))
    return pd.concat(tables, ignore_index=True)


def _as_json(result: Any) -> str:
    def records(table: pd.DataFrame) -> Any:
        return table.astype(object).where(table.notna(), None).to_dict("records")

    benefit = result.benefit
    document = {
        "recommendation": result.recommendation,
        "blocks": result.partition.blocks,
        "benefit": {"estimate": benefit.estimate, "low": benefit.low, "high": benefit.high},
        "pvalue": result.pvalue,
        "confidence_level": benefit.confidence_level,
        "groups": records(result.groups.reset_index()),
        "differences": records(result.differences),
        "caveats": result.caveats,
        "policies": records(_policies(result)),
    }
    return json.dumps(document, indent=2, default=str)
