"""evalrunner report"""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from runner import reports
from runner.api.options import margin_warning
from runner.cli import options as shared
from runner.compare import sides
from runner.compare.pinning import check
from runner.compare.sides import Side
from runner.core.errors import EvalError
from runner.core.gates import BaselineRule, Gates
from runner.core.run import Run
from runner.gates import decide, exit_status
from runner.reports.run_report import ReportContext
from runner.store import runs
from runner.store.database import Database, connect
from runner.summary.run import summarize

_FORMATS = {
    ".txt": "text",
    ".json": "json",
    ".xml": "junit",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".svg": "svg",
}


def command(
    name: shared.RunName,
    *,
    db: shared.DbPath = shared.DB,
    format: Annotated[
        Literal["auto", "summary", "text", "json", "junit", "markdown", "html", "svg"],
        Option(help=f"{shared.FORMAT_HELP} svg is a load run's chart."),
    ] = "auto",
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="Write to this file, such as r.html, or also write every report to this folder."),
    ] = None,
    gate: Annotated[bool, shared.gate("--gate", help="Exit as the gates decide. Any flag below implies it.")] = False,
    limits: shared.GateFlags,
    baseline: shared.Baseline = None,
    baseline_rule: Annotated[BaselineRule | None, shared.rule_option(show_default="the run's own")] = None,
    margin: Annotated[float | None, shared.margin_option(show_default="the run's own")] = None,
) -> None:
    """Print a run's report, whether or not it has finished. Exits 0 whatever it shows, unless given a gate."""
    gates = limits.settings()["gates"]
    file_format = out and _file_format(out, format)
    with closing(connect(db)) as store, store.snapshot():
        run = runs.find(store, name)
        summary = summarize(store, run)
        rule = {
            name: value for name, value in (("baseline_rule", baseline_rule), ("margin", margin)) if value is not None
        }
        if rule and not (baseline or run.plan.baseline):
            raise EvalError(f"run {run.id} has no baseline for that rule or margin; give --baseline")
        if margin is not None and (warning := margin_warning(baseline_rule or run.plan.baseline_rule, margin)):
            print(f"warning: {warning}", file=sys.stderr)
        bases = None
        afresh = baseline is not None or bool(rule) or gates != Gates()
        if afresh:
            pinned, bases = (run.plan.baseline, None) if baseline is None else _baseline(store, run, baseline)
            plan = run.plan.with_gate_flags(gates).model_copy(update={**rule, "baseline": pinned})
            run = replace(run, plan=plan)
            decision = decide(store, run, summary, bases)
        else:
            decision = run.decision or decide(store, run, summary)
        if gated := gate or afresh:
            decision = replace(decision, exit_code=exit_status(run, summary, decision.breaches, report_only=False))
        run = replace(run, decision=decision)
        context = ReportContext(bases=bases, out=None if file_format else out)
        if out and file_format:
            reports.write_one(store, run, summary, file_format, out, context)
        else:
            if out:
                reports.write_all(store, run, summary, out, context)
            reports.render(store, run, summary, shared.chosen_format(format), sys.stdout, context)
    raise typer.Exit(decision.exit_code if gated else 0)


def _file_format(out: Path, format: str) -> str | None:
    """What to write to `out`, or None if it names a folder."""
    if out.is_dir():
        return None
    if by_ending := _FORMATS.get(out.suffix.lower()):
        return by_ending if format == "auto" else format
    if out.exists():
        raise EvalError(f"--out: {out} is a file, but a report's name ends in one of {', '.join(_FORMATS)}")
    return None


def _baseline(db: Database, run: Run, name: str) -> tuple[str, list[Side]]:
    if run.plan.load:
        raise EvalError(f"run {run.id} is a load run, which cannot be held to a baseline")
    pinned = check(db, name, run.plan.targets, before=run)
    bases = sides.find(db, pinned)
    if all(sides.base_for(target, bases).name == f"{run.id}:{target}" for target in run.plan.targets):
        raise EvalError(f"{name} holds the results of run {run.id}, and no run is its own baseline")
    return pinned, bases
