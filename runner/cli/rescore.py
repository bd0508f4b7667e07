"""evalrunner rescore"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from runner.api import rescoring
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._running import drive, report_and_exit
from runner.core.run import Budget


def command(
    run: shared.RunName,
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH", help="Today's suites.", show_default="those of the run")
    ] = None,
    config: shared.ConfigPath = shared.CONFIG,
    degraded: Annotated[bool, Option("--degraded", help="Rescore only the DEGRADED results; copy the rest.")] = False,
    judge: shared.Judge = None,
    labels: shared.Labels = None,
    db: shared.DbPath = shared.DB,
    out: shared.Out = None,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    max_time: shared.MaxTime = None,
) -> None:
    """Score a run's replies again as a new run, by today's suites and judges, calling no agent."""
    budget = shared.from_flags(Budget, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time)
    options = Options(paths=paths or (), config=config, judge=judge, labels=labels or (), db=db, out=out, budget=budget)
    report_and_exit(drive(partial(rescoring.rescore, run, options, degraded=degraded), log_format), format)
