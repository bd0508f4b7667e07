"""A run's verdict in few words: the counts, what decided it, and what to do next."""

from collections import Counter
from collections.abc import Iterator

from runner.core import hints
from runner.core.text import count
from runner.reports.failure_brief import problems
from runner.reports.overview import names_regressions
from runner.reports.run_report import RunReport
from runner.summary.report_data import explain

_LONGEST_QUESTION = 200  # characters, in a suggested command


def counts(report: RunReport) -> str:
    """Such as "8 passed, 1 failed, 40 known failures". With repeats, attempts and cases are counted apart."""
    summary, triage = report.summary, report.triage
    totals, repeated = summary.totals, report.run.plan.repeats > 1
    failed = totals.failed if repeated else triage.deciding_count
    numbers = {"failed": failed, "degraded": totals.degraded, "skipped": totals.skipped, "missing": summary.missing}
    parts = [f"{count(totals.passed, 'attempt')} passed" if repeated else f"{totals.passed:,} passed"]
    parts += [f"{number:,} {word}" for word, number in numbers.items() if number]
    by_case = triage.let_off()
    if flaky := sum(target.figures.flaky for target in summary.targets):
        by_case.append(f"{flaky:,} both passed and failed")
    text = ", ".join(parts) + ("" if not by_case else "; by case, " if repeated else ", ") + ", ".join(by_case)
    if reused := sum(target.figures.reused for target in summary.targets):
        text += f"; {reused:,} reused"
    not_applied = sum(target.figures.rubrics_not_applied for target in summary.targets)
    return text + (f"; {count(not_applied, 'rubric')} not applied (no judge)" if not_applied else "")


def reasons(report: RunReport) -> list[str]:
    """Why this is the verdict. The first line sums up, and each gate that it does not cover has one more."""
    triage, plan, breaches = report.triage, report.run.plan, report.decision.breaches
    if not breaches:
        return ["no regression" if triage.baseline else "every gate held"]
    by_cases = [gate for gate in breaches if gate.gate == "noFailures"]
    lines = [f"{count(triage.deciding_count, 'case')} failed"] if by_cases else []
    if plan.baseline_rule == "broken" and (changes := _changes(report)):
        lines.append(f"{changes}, against baseline {triage.baseline}")
        by_cases += [gate for gate in breaches if names_regressions(gate)]
    others = [f"{gate.gate}: {explain(gate)}" for gate in breaches if gate not in by_cases]
    return (lines or [report.outcome]) + others


def _changes(report: RunReport) -> str:
    new = Counter({each.label: number for each, number in report.triage.counts.items() if each.is_new})
    return ", ".join(f"{count(number, 'case')} {label}" for label, number in new.most_common())


def if_the_case_is_wrong(report: RunReport) -> Iterator[str]:
    """What to do about the first failure if the agent is right. Only wrong rows can be accepted."""
    if not (first := next(iter(report.in_full), None)):
        return
    found = problems(first.line)
    if all(each.startswith(("rows", "columns", "hint")) and not each.endswith("has no rows") for each in found):
        target = ("-t", first.suite.target) if len(report.summary.targets) > 1 else ()
        repeat = ("--repeat", str(first.line.repeat)) if report.run.plan.repeats > 1 else ()
        case = f"{first.suite.suite.name}/{first.line.case}"
        command = report.command("accept", report.run.id, case, *target, *repeat, needs_config=True)
        yield f"If the reply is right: {command}"
    yield f"To ask only the cases that you edit: --reuse {report.run.id}"


def next_command(report: RunReport) -> str:
    run, totals = report.run, report.summary.totals
    if run.status in ("interrupted", "cancelled") or (report.summary.missing and run.status != "running"):
        return report.command("resume", run.id, needs_config=True)
    if first := next(iter(report.in_full), None):
        if not report.explained and first.line.sql:
            return report.command("explain", run.id, needs_config=True)
        target = ("-t", first.suite.target) if len(report.summary.targets) > 1 else ()
        return report.command("show", run.id, f"{first.suite.suite.name}/{first.line.case}", *target)
    if totals.degraded == totals.total and (ask := _ask_one_question(report)):
        return ask
    if totals.degraded and report.decision.breaches:
        return report.command("resume", run.id, "--degraded", needs_config=True)
    return report.command("serve", needs_config=True)


def _ask_one_question(report: RunReport) -> str | None:
    """A target that gave no usable reply is often set up wrongly, and a run cannot resume once that is corrected."""
    for each in report.summary.entries:
        line = next(iter(report.lines(each)), None)
        if line and line.cause == "target" and len(line.question) <= _LONGEST_QUESTION:
            return hints.command("ask", line.question, "-t", each.target, config=report.context.config)
    return None
