"""summary.md: the verdict first, and small enough for a pull-request comment however large the run."""

from collections.abc import Iterator
from typing import TextIO

from runner.core.text import clip
from runner.render.layout import MARKDOWN_BYTES, code, escape, fenced, indented, markdown_table, within, write_lines
from runner.reports import overview
from runner.summary.report_data import ReportData, explain, mismatches, tally

_MOST_PROBLEMS = 10  # for each suite and target
_MOST_MISMATCHES = 3
_LONGEST_SQL = 800
_REST = "The rest is left out for size; report.json has it all."


def write(report: ReportData, stream: TextIO) -> None:
    totals = tally(report.summary.totals, report.summary.missing)
    stream.write(f"## Evals: {report.verdict}\n\n")
    stream.write(f"Run `{report.run.id}`: {totals}. Exit {report.decision.exit_code}: {report.outcome}.\n")
    # Each section has a share of the whole, so that none can crowd out another.
    sections = (
        ("Gates that did not hold", 0.15, _failed_gates(report)),
        ("By target", 0.2, markdown_table(overview.by_target(report))),
        ("By suite", 0.2, markdown_table(overview.by_suite(report))),
        ("Remarks", 0.1, map(_remark, overview.remarks(report))),
        ("What did not pass", 0.33, _problems(report)),
    )
    for title, share, lines in sections:
        if shown := list(within(int(share * MARKDOWN_BYTES), lines, _REST)):
            write_lines(stream, ["", f"### {title}", "", *shown])


def _failed_gates(report: ReportData) -> Iterator[str]:
    return (f"- **{failed.gate}**: {escape(explain(failed))}" for failed in report.decision.breaches)


def _remark(remark: overview.Remark) -> str:
    text = f"**{escape(remark.text)}**" if remark.loud else escape(remark.text)
    return f"- {text}: {code(remark.quote)}" if remark.quote else f"- {text}"


def _problems(report: ReportData) -> Iterator[str]:
    """Regression suites come first, since they are what fails a build."""
    for each in sorted(report.summary.entries, key=lambda each: each.suite.kind != "regression"):
        for number, (name, line) in enumerate(report.problems(each)):
            if number == 0:
                kind = " (quality gap)" if each.suite.kind == "quality-gap" else ""
                yield f"- {code(each.suite.name, 80)} on {code(each.target, 80)}{kind}"
            if number == _MOST_PROBLEMS:
                yield "  - and more, which report.json lists"
                break
            yield f"  - **{line.status}** {code(name, 120)}"
            yield f"    - Question: {code(line.question)}"
            details = mismatches(line)
            yield from (f"    - {code(mismatch)}" for mismatch in details[:_MOST_MISMATCHES])
            if len(details) > _MOST_MISMATCHES:
                yield f"    - and {len(details) - _MOST_MISMATCHES} more"
            if line.sql:  # as one piece, so that the size limit cannot leave a fence open
                yield indented(fenced(clip(line.sql, _LONGEST_SQL), "sql"), 4)
