"""evalrunner resume"""

from functools import partial
from typing import Annotated

from typer import Option

from runner.api import running
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._running import drive, report_and_exit
from runner.core.run import Budget


def command(
    run: shared.RunName,
    config: shared.ConfigPath = shared.CONFIG,
    degraded: Annotated[bool, Option("--degraded", help="Try the DEGRADED attempts again too.")] = False,
    db: shared.DbPath = shared.DB,
    out: shared.Out = None,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    max_time: shared.MaxTime = None,
    cluster: shared.Cluster = None,
    workers: shared.Workers = None,
) -> None:
    """Finish an interrupted or cancelled run, asking only what has no result."""
    budget = shared.from_flags(Budget, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    options = Options(config=config, db=db, out=out, budget=budget, cluster=cluster, workers=workers)
    report_and_exit(drive(partial(running.resume, run, options, degraded=degraded), log_format), format)
