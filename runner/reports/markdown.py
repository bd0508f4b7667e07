"""summary.md: the verdict first, and small enough for a pull-request comment however large the run."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TextIO

from runner.core.text import clip
from runner.render.layout import MARKDOWN_BYTES, code, escape, fenced, indented, markdown_table, within, write_lines
from runner.reports import causes, overview
from runner.reports.failure_brief import problems, read_brief
from runner.reports.run_report import RunReport
from runner.reports.triage import FailingCase, Standing
from runner.store.aggregates import AttemptLine
from runner.summary.report_data import explain, tally
from runner.summary.run import SuiteSummary

_MOST_IN_FULL = 10
_MOST_LISTED = 40
_WIDTH = 100  # of a table of rows
_MOST_PROBLEMS = 10  # for each suite and target
_MOST_MISMATCHES = 3
_LONGEST_SQL = 800
_REST = "The rest is left out for size; report.json has it all."


def write(report: RunReport, stream: TextIO) -> None:
    totals = tally(report.summary.totals, report.summary.missing)
    stream.write(f"## Evals: {report.verdict}\n\n")
    stream.write(f"Run `{report.run.id}`: {totals}. Exit {report.decision.exit_code}: {report.outcome}.\n")
    if let_off := report.triage.let_off():
        stream.write(f"\nNot held against the run: {', '.join(let_off)}.\n")
    # Each section has a share of the whole, so that none can crowd out another.
    sections = (
        ("Gates that did not hold", 0.08, _failed_gates(report)),
        ("Causes", 0.1, causes.markdown(report.causes)),
        ("What decided the verdict", 0.33, _deciding(report, report.examples(_MOST_IN_FULL))),
        ("By target", 0.12, markdown_table(overview.by_target(report))),
        ("By suite", 0.12, markdown_table(overview.by_suite(report))),
        ("Remarks", 0.08, map(_remark, overview.remarks(report))),
        (f"What {'else ' * bool(report.triage.deciding_count)}did not pass", 0.15, _others(report)),
    )
    for title, share, lines in sections:
        if shown := list(within(int(share * MARKDOWN_BYTES), lines, _REST)):
            write_lines(stream, ["", f"### {title}", "", *shown])


def _failed_gates(report: RunReport) -> Iterator[str]:
    return (f"- **{failed.gate}**: {escape(explain(failed))}" for failed in report.decision.breaches)


def _remark(remark: overview.Remark) -> str:
    text = f"**{escape(remark.text)}**" if remark.loud else escape(remark.text)
    return f"- {text}: {code(remark.quote)}" if remark.quote else f"- {text}"


def _deciding(report: RunReport, shown: Sequence[FailingCase]) -> Iterator[str]:
    """The examples in full, and then a line for each of the others."""
    for failure in shown:
        yield "\n".join(_in_full(report, failure))  # as one piece, so that the size limit cannot leave a fence open
    others = (each for each in report.triage.deciding() if each not in shown)
    for each, line, standing in islice(others, _MOST_LISTED):
        explanation = report.explanation(each, line)
        why = explanation.summary if explanation else next(iter(problems(line)), "")
        yield f"{_title(FailingCase(each, line, standing))}: {code(why, 200)}"
    if (more := report.triage.deciding_count - len(shown) - _MOST_LISTED) > 0:
        yield f"- and {more:,} more, which report.json lists"


def _title(failure: FailingCase, turn: str | None = None) -> str:
    each, line, standing = failure
    details = ", ".join(filter(None, (standing.label, turn)))
    name = f"{code(line.case, 120)} in {code(each.suite.name, 80)} on {code(each.target, 80)}"
    return f"- **FAIL** {name}" + (f" ({details})" if details else "")


def _in_full(report: RunReport, failure: FailingCase) -> Iterator[str]:
    brief = read_brief(report, failure.suite, failure.line)
    yield _title(failure, brief.turn)
    yield from (f"  - Earlier: {code(message, 200)}" for message in brief.earlier)
    yield f"  - Question: {code(brief.question)}"
    if brief.explanation:
        yield f"  - Cause: {code(brief.explanation.summary, 400)}"
    yield from _mismatches(brief.problems, "  ")
    if brief.answer:
        yield f"  - Answer: {code(brief.answer)}"
    blocks = (
        ("The agent's SQL", "sql", brief.sql),
        ("A repair that was run and passes", "diff", "\n".join(brief.repair)),
        ("Reference SQL", "sql", None if brief.repair else brief.reference_sql),
        ("Rows that differ", "text", brief.rows and "\n".join(brief.rows.text(_WIDTH))),
    )
    for title, language, text in blocks:
        if text:
            yield from (f"  - {title}:", indented(fenced(clip(text, _LONGEST_SQL), language), 4))


def _mismatches(details: Sequence[str], indent: str) -> Iterator[str]:
    yield from (f"{indent}- {code(mismatch)}" for mismatch in details[:_MOST_MISMATCHES])
    if len(details) > _MOST_MISMATCHES:
        yield f"{indent}- and {len(details) - _MOST_MISMATCHES} more"


def _others(report: RunReport) -> Iterator[str]:
    """What did not pass, and is no deciding failure. Regression suites come first."""
    for each in sorted(report.summary.entries, key=lambda each: each.suite.kind != "regression"):
        found = ((name, line, _standing(report, each, line)) for name, line in report.problems(each))
        for number, (name, line, standing) in enumerate(one for one in found if not (one[2] and one[2].decides)):
            if number == 0:
                kind = " (quality gap)" if each.suite.kind == "quality-gap" else ""
                yield f"- {code(each.suite.name, 80)} on {code(each.target, 80)}{kind}"
            if number == _MOST_PROBLEMS:
                yield "  - and more, which report.json lists"
                break
            yield f"  - **{line.status}** {code(name, 120)}" + (f" ({standing.label})" if standing else "")
            yield f"    - Question: {code(line.question)}"
            if explanation := report.explanation(each, line):
                yield f"    - Cause: {code(explanation.summary)}"
            yield from _mismatches(problems(line), "    ")
            if line.sql:
                yield indented(fenced(clip(line.sql, _LONGEST_SQL), "sql"), 4)


def _standing(report: RunReport, each: SuiteSummary, line: AttemptLine) -> Standing | None:
    return report.triage.standing(each, line.case) if line.status == "FAIL" else None
