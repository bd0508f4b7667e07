"""evalrunner report"""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from runner import reports
from runner.cli import options as shared
from runner.compare.baseline import check
from runner.core.errors import EvalError
from runner.core.gates import BaselineRule, Gates
from runner.core.overlay import overlay
from runner.gates import decide
from runner.store import runs
from runner.store.database import connect
from runner.summary.run import summarize


def command(
    name: shared.RunName,
    *,
    db: shared.DbPath = shared.DB,
    format: Annotated[
        Literal["text", "json", "junit", "markdown", "html", "svg"],
        Option(help="How to print the report. svg is a load run's chart."),
    ] = "text",
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Also write report.json, junit.xml and summary.md to this folder."),
    ] = None,
    gate: Annotated[bool, shared.gate("--gate", help="Exit as the gates decide. Any flag below implies it.")] = False,
    limits: shared.GateFlags,
    baseline: shared.Baseline = None,
    baseline_rule: Annotated[BaselineRule | None, shared.rule_option(show_default="the run's own")] = None,
    margin: Annotated[float | None, shared.margin_option(show_default="the run's own")] = None,
) -> None:
    """Print a run's report, whether or not it has finished. Exits 0 whatever it shows, unless given a gate."""
    gates = limits.settings()["gates"]
    with closing(connect(db)) as store, store.snapshot():
        run = runs.find(store, name)
        if run.mode == "load" and {baseline, gates.min_coverage, gates.max_cost_per_case} != {None}:
            raise EvalError(f"run {run.id} is a load run, which has no gate on a baseline, coverage or cost")
        summary = summarize(store, run)
        pinned = baseline and check(store, baseline, run.plan.targets, before=run)
        if (baseline_rule or margin is not None) and not (pinned or run.plan.baseline):
            raise EvalError(f"run {run.id} has no baseline for that rule or margin; give --baseline")
        flags = {"baseline": pinned, "baseline_rule": baseline_rule, "margin": margin}
        changes = {name: value for name, value in flags.items() if value is not None}
        gated = gate or bool(changes) or gates != Gates()
        if gated:
            update = {**changes, "gates": overlay(run.plan.gates, gates), "fail_on_regression": True}
            run = replace(run, plan=run.plan.model_copy(update=update), decision=None)
        decision = run.decision or decide(store, run, summary)
        run = replace(run, decision=decision)
        if out:
            reports.write_all(store, run, summary, out)
        reports.render(store, run, summary, format, sys.stdout)
    raise typer.Exit(decision.exit_code if gated else 0)
