"""Writes junit.xml. FAIL is a failure and DEGRADED an error. A FAIL in a quality-gap suite is a skip, like xfail."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice
from typing import NamedTuple, TextIO

from runner.core.gates import AGENT_FAILED
from runner.core.text import clip, count, one_line
from runner.render.layout import indented, plain
from runner.render.mismatches import plainly
from runner.reports import causes
from runner.reports.failure_brief import FailureBrief, read_brief
from runner.reports.run_report import RunReport
from runner.store import explanations
from runner.store.aggregates import AttemptLine
from runner.summary.report_data import mismatches
from runner.summary.run import SuiteSummary

_LONGEST_MESSAGE = 2000
_MOST_IN_FULL = 50  # deciding failures, each of whose traces has to be read
_WIDTH = 120  # of a table of rows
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
    causes: Sequence[str] = ()


def write(report: RunReport, stream: TextIO) -> None:
    suites = [_gate_suite(report)] if report.run.plan.load else list(_case_suites(report))
    whole = _Counts(*map(sum, zip(_Counts(0, 0, 0, 0), *(suite.counts for suite in suites), strict=True)))
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="evalrunner {report.run.id}" {whole}>\n')
    for suite in suites:
        name = _xml(suite.name)
        stream.write(f'  <testsuite name="{name}" {suite.counts} time="{suite.milliseconds / 1000:.3f}">\n')
        if suite.causes:
            texts = (_xml(clip(text, _LONGEST_MESSAGE)) for text in suite.causes)
            properties = "".join(f'<property name="cause {n}" value="{text}"/>' for n, text in enumerate(texts, 1))
            stream.write(f"    <properties>{properties}</properties>\n")
        for case, milliseconds, problem in suite.cases:
            start = f'    <testcase classname="{name}" name="{_xml(case)}" time="{milliseconds / 1000:.3f}"'
            stream.write(f"{start}>{problem}</testcase>\n" if problem else f"{start}/>\n")
        stream.write("  </testsuite>\n")
    stream.write("</testsuites>\n")


def _gate_suite(report: RunReport) -> _TestSuite:
    """A load run has too many requests to list, so each failed gate is a test. With none, one test passes."""
    failed = report.decision.breaches
    tags = ["failure" if gate.exit_code == AGENT_FAILED else "error" for gate in failed]
    cases = [(gate.gate, 0, f'<{tag} message="{_xml(gate.message)}"/>') for gate, tag in zip(failed, tags, strict=True)]
    counts = _Counts(len(cases) or 1, tags.count("failure"), tags.count("error"), 0)
    return _TestSuite(f"load on {report.run.plan.targets[0]}", counts, 0, cases or [("every gate", 0, "")])


def _case_suites(report: RunReport) -> Iterator[_TestSuite]:
    deciding = list(islice(report.triage.deciding(), _MOST_IN_FULL))
    explained: dict[tuple[str, str], list[explanations.ExplainedFailure]] = {}
    for failure in report.explained.values():
        explained.setdefault((failure.suite, failure.target), []).append(failure)
    for each in report.summary.entries:
        name = f"{each.suite.name} [{each.target}]" if len(report.summary.targets) > 1 else each.suite.name
        attempts = _attempts(report, each, [failure.line for failure in deciding if failure.suite is each])
        groups = explanations.ranked(explained.get((each.suite.name, each.target), ()))[: causes.MOST_GROUPS]
        yield _TestSuite(name, _counts(each), each.figures.elapsed_ms, attempts, list(map(causes.sentence, groups)))


def _attempts(
    report: RunReport, each: SuiteSummary, in_full: Sequence[AttemptLine]
) -> Iterator[tuple[str, float, str]]:
    for line in report.lines(each):
        problem = "" if line.status == "PASS" else _problem(report, each, line, in_full=line in in_full)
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


def _problem(report: RunReport, each: SuiteSummary, line: AttemptLine, *, in_full: bool) -> str:
    details = [_xml(clip(plainly(mismatch), _LONGEST_MESSAGE)) for mismatch in mismatches(line)] or [line.status]
    if line.status == "SKIPPED":
        return f'<skipped message="{details[0]}"/>'
    if explanation := report.explanation(each, line):
        details.insert(0, _xml(clip(f"{' + '.join(explanation.causes)}: {explanation.summary}", _LONGEST_MESSAGE)))
    body = "\n".join([*details, "", f"Question: {_xml(clip(line.question, _LONGEST_MESSAGE))}"])
    if line.sql:
        body += _block("SQL", line.sql)
    if line.status == "DEGRADED":
        return f'<error type="DEGRADED ({line.cause})" message="{details[0]}">{body}</error>'
    if in_full:
        body += "".join(_particulars(read_brief(report, each, line)))
    if each.suite.kind == "quality-gap":
        return f'<skipped message="known quality gap: {details[0]}">{body}</skipped>'
    if (standing := report.triage.standing(each, line.case)).label:
        body += f"\n\n{'It counts' if standing.decides else 'It does not count'} against the run: {standing.label}."
    return f'<failure type="FAIL" message="{details[0]}">{body}</failure>'


def _particulars(brief: FailureBrief) -> Iterator[str]:
    blocks = (
        ("A repair that was run and passes", "\n".join(brief.repair)),
        ("Reference SQL", brief.reference_sql),
        ("Rows that differ", brief.rows and "\n".join(brief.rows.text(_WIDTH))),
        ("Answer", brief.answer),
        (f"Before the question ({brief.turn})" if brief.turn else "Before the question", "\n".join(brief.earlier)),
    )
    return (_block(title, clip(text, _LONGEST_MESSAGE)) for title, text in blocks if text)


def _block(title: str, text: str) -> str:
    return f"\n{title}:\n{escape(indented(plain(text), 2))}"


def _xml(text: str) -> str:
    return escape(one_line(text))
