"""evalrunner run"""

import re
from functools import partial
from typing import Annotated

from typer import Option

from runner.api import running
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._running import drive, report_and_exit
from runner.cli.options import ELSEWHERE, GATES, SELECT
from runner.core.errors import EvalError
from runner.core.gates import Gates
from runner.core.run import Budget


def command(
    paths: shared.Paths = None,
    config: shared.ConfigPath = shared.CONFIG,
    targets: Annotated[
        list[str] | None,
        Option(
            "--target", "-t", help="Ask this target. Repeatable.", show_default="the config's defaultTargets, else all"
        ),
    ] = None,
    repeats: shared.Repeats = 1,
    judge: shared.Judge = None,
    dry_run: shared.DryRun = False,
    labels: shared.Labels = None,
    db: shared.DbPath = shared.DB,
    out: shared.Out = None,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    tags: shared.Tags = None,
    failure_classes: shared.FailureClasses = None,
    kind: shared.KindFilter = None,
    cases: shared.Cases = None,
    failed_in: Annotated[
        str | None, Option(metavar="RUN", help="Only cases that failed in this run.", rich_help_panel=SELECT)
    ] = None,
    sample: Annotated[
        int | None, Option(min=1, help="Only this many, drawn from every failure class.", rich_help_panel=SELECT)
    ] = None,
    seed: Annotated[int, Option(help="The seed of --sample.", rich_help_panel=SELECT)] = 0,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Only part I of N, within 1/N of the limits.", rich_help_panel=SELECT)
    ] = None,
    min_pass_rate: shared.MinPassRate = None,
    min_coverage: shared.MinCoverage = None,
    max_degraded: shared.MaxDegraded = None,
    max_latency_p95: shared.MaxLatency = None,
    max_cost_per_case: shared.MaxCostPerCase = None,
    baseline: shared.Baseline = None,
    baseline_rule: shared.BaselineRuleOption = "broken",
    margin: shared.Margin = 0.05,
    confirm: shared.Confirm = 0,
    report_only: Annotated[
        bool, Option("--no-fail-on-regression", help="Exit 0 if anything was scored.", rich_help_panel=GATES)
    ] = False,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    max_time: shared.MaxTime = None,
    cluster: shared.Cluster = None,
    workers: shared.Workers = None,
    server: Annotated[
        str | None,
        Option(
            "--server",
            "-s",
            metavar="URL",
            help="Have this evalrunner or Saiku run its suites.",
            rich_help_panel=ELSEWHERE,
        ),
    ] = None,
    username: Annotated[str, Option("--username", "-u", help="For --server.", rich_help_panel=ELSEWHERE)] = "admin",
    password: Annotated[
        str | None,
        Option(
            "--password",
            "-p",
            metavar="PASSWORD",
            envvar="EVALRUNNER_PASSWORD",
            help="For --server.",
            rich_help_panel=ELSEWHERE,
        ),
    ] = None,
    timeout_minutes: Annotated[
        float, Option(min=0, help="How long to wait for --server.", rich_help_panel=ELSEWHERE)
    ] = 15,
) -> None:
    """Run suites against targets, store the results and write the reports."""
    options = Options(
        paths=paths or (),
        config=config,
        targets=targets or (),
        repeats=repeats,
        judge=judge,
        tags=tags or (),
        failure_classes=failure_classes or (),
        kinds=(kind,) if kind else (),
        cases=cases or (),
        failed_in=failed_in,
        sample=sample,
        seed=seed,
        shard=_shard(shard) if shard else None,
        gates=shared.from_flags(
            Gates,
            min_pass_rate=min_pass_rate,
            min_coverage=min_coverage,
            max_degraded=max_degraded,
            max_latency_p95=max_latency_p95,
            max_cost_per_case=max_cost_per_case,
        ),
        budget=shared.from_flags(Budget, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time),
        fail_on_regression=not report_only,
        baseline=baseline,
        baseline_rule=baseline_rule,
        margin=margin,
        confirm=confirm,
        db=db,
        out=out,
        labels=labels or (),
        cluster=cluster,
        workers=workers,
    )
    if not (baseline or shard or server) and (baseline_rule, margin) != (
        "broken",
        0.05,
    ):  # `merge` may give a shard one
        raise EvalError("--baseline-rule and --margin have no effect without --baseline")
    if server:
        if dry_run or options != Options(fail_on_regression=not report_only):
            raise EvalError(
                "with --server, the server chooses the suites, targets and gates; leave out the other flags"
            )
        from runner.cli._remote import run_remotely

        run_remotely(server, username, password, timeout_minutes=timeout_minutes, no_fail=report_only, format=format)
    elif dry_run:
        from runner.cli._dry_run import show_plan

        show_plan(options, format, log_format)
    else:
        report_and_exit(drive(partial(running.run, options), log_format), format)


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise EvalError(f"--shard is I/N, such as 1/3, and not {text!r}")
    return int(found[1]), int(found[2])
