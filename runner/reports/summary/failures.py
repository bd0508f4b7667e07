"""The failures that decided the verdict: their causes, a few in full, and a line for each of the next few."""

from collections.abc import Iterable, Iterator
from itertools import islice
from textwrap import dedent

from runner.render import layout
from runner.reports import causes
from runner.reports.failure_brief import FailureBrief, problems, read_brief
from runner.reports.run_report import MOST_IN_FULL, RunReport
from runner.reports.summary.screen import Screen, fit, pad
from runner.reports.triage import FailingCase

_MOST_LISTED = 12
_MOST_SQL_LINES = 12
_MOST_PROBLEMS = 4
_LABEL = 12  # columns


def deciding_failures(report: RunReport, screen: Screen) -> Iterator[str]:
    if not (total := report.triage.deciding_count):
        return
    shown = report.in_full
    if total > 1 and report.causes:
        yield from (screen.paint("bold", "Causes"), *_causes(report, screen, shown), "")
    for failure in shown:
        yield from (*_in_full(report, screen, failure), "")
    if others := total - len(shown):
        listed = list(islice((each for each in report.triage.deciding() if each not in shown), _MOST_LISTED))
        yield screen.paint("bold", f"{others:,} more failed")
        yield from _listed(report, screen, listed)
        if others > len(listed):
            yield screen.paint("dim", f"  … and {others - len(listed):,} more")
        yield ""


def _causes(report: RunReport, screen: Screen, shown: list[FailingCase]) -> Iterator[str]:
    in_full = {(each.suite.target, each.line.case_id) for each in shown}
    for group in report.causes[:MOST_IN_FULL]:
        yield f"  {causes.title(group)}"
        yield from (line for text in causes.shared(group) for line in screen.wrap(text, indent=4, hang=2, most=2))
        if (group.example.target, group.example.case_id) not in in_full:
            example = f"{group.example.case}: {group.example.explanation.summary}"
            yield from (screen.paint("dim", line) for line in screen.wrap(example, indent=4, hang=2, most=2))
    yield from (f"  {line}" for line in causes.rest(report.causes, MOST_IN_FULL))


def _listed(report: RunReport, screen: Screen, failures: list[FailingCase]) -> Iterator[str]:
    """Those that are explained are named under their causes, and any other has its first mismatch."""
    by_cause: dict[str, list[str]] = {}
    unexplained = []
    for failure in failures:
        if explanation := report.explanation(failure.suite, failure.line):
            target = f" on {failure.suite.target}" if len(report.summary.targets) > 1 else ""
            names = by_cause.setdefault(" + ".join(explanation.causes) + target, [])
            names.append(f"{failure.suite.suite.name}/{failure.line.case}")
        else:
            unexplained.append((fit(_name(report, failure), screen.width * 3 // 5), problems(failure.line)))
    for cause, names in by_cause.items():
        yield from screen.wrap(f"{cause}: {', '.join(names)}", indent=2, hang=2, most=_MOST_LISTED)
    width = max((layout.width(name) for name, _ in unexplained), default=0)
    for name, found in unexplained:
        yield f"  {pad(name, width)}  {screen.paint('dim', fit(found[0] if found else '', screen.width - width - 4))}"


def _name(report: RunReport, failure: FailingCase) -> str:
    return report.case_name(failure.suite.suite.name, failure.line.case, failure.suite.target)


def _in_full(report: RunReport, screen: Screen, failure: FailingCase) -> Iterator[str]:
    brief, paint = read_brief(report, failure.suite, failure.line), screen.paint
    repeat = f"repeat {failure.line.repeat}" if report.run.plan.repeats > 1 else None
    details = ", ".join(
        filter(None, (failure.standing.label, brief.turn, repeat, "reused" if failure.line.reused else None))
    )
    title = screen.wrap(f"FAIL {_name(report, failure)}" + (f" ({details})" if details else ""), hang=5, most=3)
    yield from (paint("red", paint("bold", line)) for line in title)
    yield from particulars(brief, screen)


def particulars(brief: FailureBrief, screen: Screen) -> Iterator[str]:
    """The question, the cause, the SQL and the rows that differ, each after its label."""
    body, paint = screen._replace(width=screen.width - _LABEL), screen.paint
    cause = brief.explanation.summary if brief.explanation else None

    def field(label: str, lines: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(lines):
            yield f"{paint('dim', f'  {label}'.ljust(_LABEL)) if number == 0 else ' ' * _LABEL}{line}".rstrip()

    def prose(text: str | None, most: int = 4) -> list[str]:
        return body.wrap(" ".join((text or "").split()), most=most)

    yield from field("Earlier", (paint("dim", fit(message, body.width)) for message in brief.earlier))
    yield from field("Question", prose(brief.question, 6))
    yield from field("Cause", (paint("bold", line) for line in prose(cause)))
    unsaid = [each for each in brief.problems if not (cause or "").endswith(f": {each.partition(': ')[2]}.")]
    wrong = unsaid[:_MOST_PROBLEMS] + _more(len(unsaid) - _MOST_PROBLEMS, "")
    yield from field("Wrong", (line for problem in wrong for line in body.wrap(problem, hang=2, most=4)))
    yield from field("Answer", prose(brief.answer, 3))
    yield from field("SQL", _sql(brief.sql, body))
    for number, line in enumerate(_bounded(brief.repair, 6)):
        wrapped = (paint({"-": "red", "+": "green"}.get(line[0], "dim"), each) for each in body.wrap(line, hang=4))
        yield from field("" if number else "Repair", wrapped)
    if not brief.repair and brief.sql:
        yield from field("Reference", _sql(brief.reference_sql, body))
    yield from field("Rows", brief.rows.text(body.width, paint) if brief.rows else ())


def _sql(sql: str | None, body: Screen) -> list[str]:
    lines = dedent((sql or "").replace("\r\n", "\n")).split("\n")
    return _bounded([each for line in lines for each in body.wrap(line, hang=2, most=_MOST_SQL_LINES)], _MOST_SQL_LINES)


def _bounded(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most + 1 else lines[:most] + _more(len(lines) - most, " lines")


def _more(number: int, noun: str) -> list[str]:
    return [f"… and {number:,} more{noun}"] if number > 0 else []
