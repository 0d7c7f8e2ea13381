"""`lpmdp markov-test`."""

import json
from typing import Annotated, Any

from typer import Option, echo

import lpmdp as lp
from lpmdp.cli import log_options
from lpmdp.core.errors import ModelError


def markov_test(
    log: log_options.Log,
    order: Annotated[int | None, Option(help="The order to test; by default 1.")] = None,
    max_order: Annotated[
        int | None, Option(help="Find the first order up to this that is not rejected.")
    ] = None,
    alpha: Annotated[
        float | None, Option(help="The level: by default 0.05, or 0.01 with --max-order.")
    ] = None,
    columns: log_options.Columns = None,
    continuous: log_options.Continuous = None,
    decimal: log_options.Decimal = None,
    encoding: log_options.Encoding = None,
    seed: log_options.Seed = 0,
    as_json: log_options.Json = False,
) -> None:
    """Test whether a log's next state depends on more than its recent past."""
    if order is not None and max_order is not None:
        raise ModelError("Give --order to test one order, or --max-order to search, not both.")
    reading: dict[str, Any] = {"continuous": continuous, "decimal": decimal, "encoding": encoding}
    trajectories = log_options.load_log(log, columns, reward=None, **reading)
    options = {"rng": seed} | ({} if alpha is None else {"alpha": alpha})
    if max_order is None:
        result = lp.inference.markov_test(trajectories, 1 if order is None else order, **options)
        fields = _fields(result)
    else:
        result = lp.inference.select_order(trajectories, max_order, **options)
        fields = {"order": result.order, "tests": list(map(_fields, result.tests.values()))}
    echo(json.dumps(fields, indent=2) if as_json else repr(result))


def _fields(test: Any) -> dict[str, Any]:
    names = "order", "statistic", "pvalue", "alpha", "reject", "lag", "transitions", "unique_share"
    evidence = json.loads(test.evidence.to_json(orient="records"))
    return {name: getattr(test, name) for name in names} | {"evidence": evidence}
