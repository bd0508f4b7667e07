"""The tables and remarks that sum a run up, in plain text that each format lays out in its own way."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from runner.core.gates import AGENT_FAILED, FailedGate
from runner.core.outcome import JUDGE_MISSING
from runner.core.text import count
from runner.render import numbers
from runner.render.layout import Table
from runner.render.numbers import UNKNOWN, duration, money, percent, percent_range
from runner.stats.percentiles import ENOUGH_FOR_P95
from runner.store import aggregates as stored
from runner.store import calibrations
from runner.summary.metrics import Metrics
from runner.summary.report_data import ReportData
from runner.summary.run import MOST_WARNINGS, Summary, TargetSummary

COMPARISON = " against baseline "  # marks the notes that give a test of overall accuracy
_MOST_CLASSES = 40  # for each target; report.json has them all
_NOTICEABLE_WAIT_MS = 100  # for each attempt, on average


class Remark(NamedTuple):
    text: str
    quote: str = ""  # what a server, judge or check said
    loud: bool = False


def by_target(report: ReportData) -> Table:
    """Each target, with its failure classes indented below it."""
    rows: list[tuple[str, Metrics]] = []
    for target in report.summary.targets:
        rows.append((target.name, target.figures))
        if any(target.classes):
            classes = islice(target.classes.items(), _MOST_CLASSES)
            rows += [(f"  {name or '(no class)'}", figures) for name, figures in classes]
    heading = "Target and failure class" if len(rows) > len(report.summary.targets) else "Target"
    return _table(heading, rows, report.run.plan.repeats)


def by_suite(report: ReportData) -> Table:
    rows = []
    for each in report.summary.entries:
        target = f" on {each.target}" if len(report.summary.targets) > 1 else ""
        kind = " (quality gap)" if each.suite.kind == "quality-gap" else ""
        rows.append((each.suite.name + target + kind, each.figures))
    return _table("Suite", rows, report.run.plan.repeats)


def _table(heading: str, rows: Sequence[tuple[str, Metrics]], repeats: int) -> Table:
    columns: dict[str, Callable[[Metrics], str]] = {
        "Passed": lambda f: f"{f.totals.passed}/{f.planned}",
        "Missing": lambda f: str(f.missing or UNKNOWN),
        "Accuracy": lambda f: percent(f.accuracy),
        "95% interval": lambda f: percent_range(f.interval),
        "Coverage": lambda f: percent(f.scored / f.planned if f.planned else None),
    }
    if repeats > 1:
        columns[f"pass^{repeats}"] = lambda f: percent(f.pass_hat_k.get(repeats))
        columns[f"pass@{repeats}"] = lambda f: percent(f.pass_at_k.get(repeats))
        columns["Flaky"] = lambda f: str(f.flaky)
    columns |= {
        "p50": lambda f: duration(f.latency.p50 if f.latency else None),
        "p95": lambda f: duration(f.latency.p95 if f.latency else None),
        "Tokens": lambda f: UNKNOWN if f.input_tokens is None else f"{f.input_tokens + (f.output_tokens or 0):,}",
        "Cost": lambda f: money(f.cost),
        "Per correct": lambda f: money(f.cost_per_correct),
    }
    filled = [[title, *(cell(figures) for _, figures in rows)] for title, cell in columns.items()]
    known = (column for column in filled if any(cell != UNKNOWN for cell in column[1:]))
    return list(zip([heading, *(name for name, _ in rows)], *known, strict=True))


def remarks(report: ReportData) -> Iterator[Remark]:
    summary = report.summary
    yield from reuse(summary)
    yield from _judging(summary)
    yield from _calibration(report)
    for fault in summary.shared_faults:
        status = f"{fault.status} ({fault.cause})" if fault.cause else fault.status
        text = f"{fault.target}: {count(fault.attempts, 'attempt')} {status}"
        yield Remark(text, fault.message, loud=fault.status == "DEGRADED")
    for warning in summary.warnings:
        others = f" and {count(warning.attempts - 1, 'other attempt')}" if warning.attempts > 1 else ""
        yield Remark(f"Warning for {warning.case}{others}", warning.message, loud=True)
    if len(summary.warnings) == MOST_WARNINGS:
        yield Remark(f"Those are the {MOST_WARNINGS} commonest warnings; report.json has each attempt's own.")
    yield from _flaky(report)
    yield from map(Remark, report.decision.notes)
    yield from _baseline_rule(report)
    for target in summary.targets:
        yield from _overheads(target)
    if any(0 < target.figures.timed < ENOUGH_FOR_P95 for target in summary.targets):
        yield Remark(f"A p95 from fewer than {ENOUGH_FOR_P95} attempts is only a rough guide.")


def reuse(summary: Summary) -> Iterator[Remark]:
    """Said loudly, because a changed agent behind the same settings cannot be seen."""
    if reused := sum(target.figures.reused for target in summary.targets):
        total, verb = summary.totals.total, "was" if reused == 1 else "were"
        share = f"{reused:,} of {total:,} {'reply' if total == 1 else 'replies'} {verb} reused"
        yield Remark(f"{share} from an earlier run. If the agent has changed, run without --reuse.", loud=True)


def _baseline_rule(report: ReportData) -> Iterator[Remark]:
    """One broken case fails the gate, though it is far too little to show that accuracy fell."""
    compared = any(COMPARISON in note for note in report.decision.notes)
    failed = [gate for gate in report.decision.breaches if gate.gate == "baseline"]
    if compared and failed and all(map(names_regressions, failed)):
        yield Remark("The baseline gate was decided by the cases that it names, and not by that test of accuracy.")


def names_regressions(gate: FailedGate) -> bool:
    """Whether single cases failed the baseline gate. Such a message starts with their number."""
    return gate.gate == "baseline" and gate.exit_code == AGENT_FAILED and gate.message[0].isdigit()


def _judging(summary: Summary) -> Iterator[Remark]:
    if unjudged := sum(each.skips.get(JUDGE_MISSING, 0) for each in summary.entries):
        yield Remark(f"NO JUDGE is configured: {count(unjudged, 'attempt')} with a rubric went unscored.", loud=True)
    elif not_applied := sum(target.figures.rubrics_not_applied for target in summary.targets):
        yield Remark(f"{count(not_applied, 'rubric')} not applied: without a judge, only the other checks were scored.")


def _calibration(report: ReportData) -> Iterator[Remark]:
    for name, settings in report.run.plan.config.get("judges", {}).items():
        if (controls := calibrations.controls_of(report.db, settings)) is None:
            command = report.command("calibrate", report.run.id, "--controls", needs_config=True)
            yield Remark(f'Judge "{name}" has never been calibrated. `{command}` checks it without human verdicts.')
        elif calibrations.passes_too_many(*controls):
            passed, total = controls
            text = f'Judge "{name}" passed {passed} of {total} controls that it should fail, so distrust its passes.'
            yield Remark(text, loud=True)


def _flaky(report: ReportData) -> Iterator[Remark]:
    for each in report.summary.entries:
        if each.figures.flaky:
            failing = stored.failing(report.db, report.run, each.entry)
            cases = (f"{case.case} ({case.passed}/{case.passed + case.failed})" for case in failing if case.passed)
            flaky, names = numbers.some(cases, shown=5)
            yield Remark(f"{each.suite.name} on {each.target}: {count(flaky, 'flaky case')}: {names}")


def _overheads(target: TargetSummary) -> Iterator[Remark]:
    """Time spent waiting and money spent on judging, neither of which counts against the agent."""
    figures = target.figures
    if (wait := figures.waited_ms / max(figures.totals.total, 1)) >= _NOTICEABLE_WAIT_MS:
        text = f"an attempt waited {duration(wait)} on average for limits and retries, which is no part of its latency"
        yield Remark(f"{target.name}: {text}.")
    if figures.judge_tokens or figures.judge_cost:
        cost = "at an unknown cost" if figures.judge_cost is None else f"and {money(figures.judge_cost)}"
        yield Remark(f"{target.name}: judging took {count(figures.judge_tokens or 0, 'token')} {cost}, counted apart.")
