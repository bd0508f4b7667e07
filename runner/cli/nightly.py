"""evalrunner nightly"""

from functools import partial
from typing import Annotated

from typer import Option

from runner.api import logs, nightly, running
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._running import drive, report_and_exit
from runner.core.gates import Gates
from runner.core.run import Budget


def command(
    paths: shared.Paths = None,
    config: shared.ConfigPath = shared.CONFIG,
    targets: Annotated[
        list[str] | None,
        Option("--target", "-t", help="Ask this target. Repeatable.", show_default="all that are set up"),
    ] = None,
    label: Annotated[str, Option(metavar="LABEL", help="The label of this series of nights.")] = "nightly",
    repeats: shared.Repeats = 1,
    judge: shared.Judge = None,
    dry_run: shared.DryRun = False,
    db: shared.DbPath = shared.DB,
    out: shared.Out = None,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    max_degraded: shared.MaxDegraded = None,
    baseline_rule: shared.BaselineRuleOption = "broken",
    margin: shared.Margin = 0.05,
    confirm: shared.Confirm = 0,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    max_time: shared.MaxTime = None,
    cluster: shared.Cluster = None,
    workers: shared.Workers = None,
) -> None:
    """Run every suite on every target, compare with the night before, and write the failure bundle."""
    options = Options(
        paths=paths or (),
        config=config,
        targets=targets or (),
        repeats=repeats,
        judge=judge,
        gates=shared.from_flags(Gates, max_degraded=max_degraded),
        budget=shared.from_flags(Budget, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time),
        baseline_rule=baseline_rule,
        margin=margin,
        confirm=confirm,
        db=db,
        out=out,
        cluster=cluster,
        workers=workers,
    )
    logs.configure(as_json=log_format == "json")
    options = nightly.tonight(options, label)
    if dry_run:
        from runner.cli._dry_run import show_plan

        show_plan(options, format, log_format)
        return
    report_and_exit(drive(partial(running.run, options, nightly=True), log_format), format)
