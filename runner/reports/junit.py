"""junit.xml: FAIL is a failure, DEGRADED an error, and a quality gap's FAIL a skip, as an expected failure is."""

from html import escape
from typing import NamedTuple, TextIO

from runner.core.text import clip, count, one_line
from runner.render.layout import indented, plain
from runner.store.aggregates import AttemptLine
from runner.summary.report_data import ReportData, mismatches
from runner.summary.run import SuiteSummary

_LONGEST_MESSAGE = 2000


class _Counts(NamedTuple):
    tests: int
    failures: int
    errors: int
    skipped: int

    def __str__(self) -> str:
        return " ".join(f'{name}="{value}"' for name, value in self._asdict().items())


def write(report: ReportData, stream: TextIO) -> None:
    counts = [_counts(each) for each in report.summary.entries]
    whole = _Counts(*map(sum, zip(_Counts(0, 0, 0, 0), *counts, strict=True)))
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="evalrunner {report.run.id}" {whole}>\n')
    for each, own in zip(report.summary.entries, counts, strict=True):
        name = _xml(f"{each.suite.name} [{each.target}]" if len(report.summary.targets) > 1 else each.suite.name)
        stream.write(f'  <testsuite name="{name}" {own} time="{each.figures.elapsed_ms / 1000:.3f}">\n')
        for line in report.lines(each):
            time = (line.duration_ms or 0) / 1000
            start = f'    <testcase classname="{name}" name="{_xml(report.name(line))}" time="{time:.3f}"'
            stream.write(f"{start}/>\n" if line.status == "PASS" else f"{start}>{_problem(each, line)}</testcase>\n")
        if each.figures.missing:
            error = f'<error type="MISSING" message="no result for {count(each.figures.missing, "attempt")}"/>'
            stream.write(f'    <testcase classname="{name}" name="(unfinished)" time="0">{error}</testcase>\n')
        stream.write("  </testsuite>\n")
    stream.write("</testsuites>\n")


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
