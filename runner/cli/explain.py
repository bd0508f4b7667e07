"""evalrunner explain"""

import sys
from typing import Annotated

import typer

from runner.api import explaining
from runner.api.lifecycle import RunHooks
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.cli._running import run_with_progress
from runner.cli.bundle import FailureFlags
from runner.cli.options import OutputFlags, budget
from runner.diagnosis import report
from runner.diagnosis.queries import QueryLimits
from runner.render.layout import painter, write_lines
from runner.reports.bundle import BundleOptions
from runner.store.explanations import ExplainedFailure

_LIMITS = QueryLimits()


def command(
    name: shared.RunName,
    *,
    config: shared.ConfigPath = shared.CONFIG,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    chosen: FailureFlags,
    max_queries: Annotated[int, budget(metavar="N", min=0, help="The most queries to run in all.")] = _LIMITS.total,
    max_queries_each: Annotated[
        int, budget(metavar="N", min=0, help="The most queries to run for one failure.")
    ] = _LIMITS.each,
) -> None:
    """Say why each case failed, and prove it by running a repair of the agent's SQL."""
    options, limits = BundleOptions(**chosen.settings()), QueryLimits(max_queries_each, max_queries)

    async def work(hooks: RunHooks) -> tuple[list[ExplainedFailure], bool]:
        return await explaining.explain(name, config, db, options, limits, hooks), bool(hooks.stop.status)

    failures, interrupted = run_with_progress(work, OutputFlags(log_format=log_format))
    if format == "json":
        print_json(report.as_json(failures))
    elif failures or not interrupted:
        write_lines(sys.stdout, report.as_text(failures, painter(sys.stdout)))
    raise typer.Exit(130 if interrupted else 0)
