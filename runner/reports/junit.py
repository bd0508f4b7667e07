"""Writes junit.xml. FAIL is a failure and DEGRADED an error. A FAIL in a quality-gap suite is a skip, like xfail."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import NamedTuple, TextIO

from runner.core.gates import AGENT_FAILED
from runner.core.text import clip, count, one_line
from runner.render.layout import indented, plain
from runner.store.aggregates import AttemptLine
from runner.summary.report_data import ReportData, mismatches
from runner.summary.run import SuiteSummary

_LONGEST_MESSAGE = 2000
_REUSED = '<properties><property name="reused" value="true"/></properties>'


class _Counts(NamedTuple):
    tests: int
    failures: int
    errors: int
    skipped: int

    def __str__(self) -> str:
        return " ".join(f'{name}="{value}"' for name, value in self._asdict().items())


class _TestSuite(NamedTuple):
    name: str
    counts: _Counts
    milliseconds: float
    cases: Iterable[tuple[str, float, str]]  # the name, the milliseconds, and the XML of the problem if there is one


def write(report: ReportData, stream: TextIO) -> None:
    suites = [_gate_suite(report)] if report.run.plan.load else list(_case_suites(report))
    whole = _Counts(*map(sum, zip(_Counts(0, 0, 0, 0), *(suite.counts for suite in suites), strict=True)))
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="evalrunner {report.run.id}" {whole}>\n')
    for suite in suites:
        name = _xml(suite.name)
        stream.write(f'  <testsuite name="{name}" {suite.counts} time="{suite.milliseconds / 1000:.3f}">\n')
        for case, milliseconds, problem in suite.cases:
            start = f'    <testcase classname="{name}" name="{_xml(case)}" time="{milliseconds / 1000:.3f}"'
            stream.write(f"{start}>{problem}</testcase>\n" if problem else f"{start}/>\n")
        stream.write("  </testsuite>\n")
    stream.write("</testsuites>\n")


def _gate_suite(report: ReportData) -> _TestSuite:
    """A load run has too many requests to list, so each failed gate is a test. With none, one test passes."""
    failed = report.decision.breaches
    tags = ["failure" if gate.exit_code == AGENT_FAILED else "error" for gate in failed]
    cases = [(gate.gate, 0, f'<{tag} message="{_xml(gate.message)}"/>') for gate, tag in zip(failed, tags, strict=True)]
    counts = _Counts(len(cases) or 1, tags.count("failure"), tags.count("error"), 0)
    return _TestSuite(f"load on {report.run.plan.targets[0]}", counts, 0, cases or [("every gate", 0, "")])


def _case_suites(report: ReportData) -> Iterator[_TestSuite]:
    for each in report.summary.entries:
        name = f"{each.suite.name} [{each.target}]" if len(report.summary.targets) > 1 else each.suite.name
        yield _TestSuite(name, _counts(each), each.figures.elapsed_ms, _attempts(report, each))


def _attempts(report: ReportData, each: SuiteSummary) -> Iterator[tuple[str, float, str]]:
    for line in report.lines(each):
        problem = "" if line.status == "PASS" else _problem(each, line)
        if line.reused:
            yield report.name(line), 0, _REUSED + problem
        else:
            yield report.name(line), line.duration_ms or 0, problem
    if missing := each.figures.missing:
        yield "(unfinished)", 0, f'<error type="MISSING" message="no result for {count(missing, "attempt")}"/>'


def _counts(each: SuiteSummary) -> _Counts:
    totals, unfinished = each.figures.totals, bool(each.figures.missing)
    known = totals.failed if each.suite.kind == "quality-gap" else 0
    return _Counts(
        totals.total + unfinished, totals.failed - known, totals.degraded + unfinished, totals.skipped + known
    )


def _problem(each: SuiteSummary, line: AttemptLine) -> str:
    details = [_xml(clip(mismatch, _LONGEST_MESSAGE)) for mismatch in mismatches(line)] or [line.status]
    if line.status == "SKIPPED":
        return f'<skipped message="{details[0]}"/>'
    body = "\n".join([*details, "", f"Question: {_xml(clip(line.question, _LONGEST_MESSAGE))}"])
    if line.sql:
        body += f"\nSQL:\n{escape(indented(plain(line.sql), 2))}"
    if line.status == "DEGRADED":
        return f'<error type="DEGRADED ({line.cause})" message="{details[0]}">{body}</error>'
    if each.suite.kind == "quality-gap":
        return f'<skipped message="known quality gap: {details[0]}">{body}</skipped>'
    return f'<failure type="FAIL" message="{details[0]}">{body}</failure>'


def _xml(text: str) -> str:
    return escape(one_line(text))
