"""evalrunner audit"""

import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from runner.api import auditing
from runner.api.lifecycle import RunHooks
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.cli._running import run_with_progress, stop_on_signals
from runner.cli.options import OutputFlags, SelectionFlags, budget
from runner.diagnosis.audit import report
from runner.diagnosis.audit.findings import Audit
from runner.diagnosis.queries import QueryCache, QueryLimits
from runner.engine.selection import Filters
from runner.render.layout import painter, write_lines

_LIMITS = QueryLimits()


def command(
    paths: shared.Paths = None,
    *,
    config: shared.ConfigPath = shared.CONFIG,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 on any finding, and 2 if a case was not fully audited.")
    ] = False,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    chosen: SelectionFlags,
    max_queries: Annotated[int, budget(metavar="N", min=0, help="The most queries to run in all.")] = _LIMITS.total,
    max_queries_each: Annotated[
        int, budget(metavar="N", min=0, help="The most queries to run for one reference.")
    ] = _LIMITS.each,
) -> None:
    """Find the cases that would pass a wrong query, or are empty, broken or repeated. No agent is asked."""
    filters, queries = Filters(**chosen.settings()), QueryCache(QueryLimits(max_queries_each, max_queries))

    async def work(hooks: RunHooks) -> tuple[Audit, bool]:
        stop_on_signals(hooks.stop)
        with ExitStack() as display:

            def watch(audit: Audit) -> None:
                if sys.stderr.isatty() and log_format == "text":
                    from runner.cli._progress import live_queries

                    display.enter_context(live_queries("auditing", audit.with_references, lambda: audit.done, queries))

            audit = await auditing.audit(paths or (), config, filters, queries, hooks.stop, watch)
            return audit, bool(hooks.stop.status)

    audit, interrupted = run_with_progress(work, OutputFlags(log_format=log_format))
    if format == "json":
        print_json(report.as_json(audit))
    else:
        write_lines(sys.stdout, report.as_text(audit, painter(sys.stdout)))
    raise typer.Exit(130 if interrupted else _status(audit, strict))


def _status(audit: Audit, strict: bool) -> int:
    if audit.outage:
        return 2
    if not (strict and audit.flagged):
        return 0
    return 1 if any(case.weaknesses for case in audit.flagged) else 2
