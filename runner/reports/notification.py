"""A run's verdict and what changed, as the text of a chat message."""

import html
import re
from itertools import islice

from runner.core.text import clip, count, one_line
from runner.render.numbers import some
from runner.reports import causes, verdict
from runner.reports.failure_brief import problems
from runner.reports.run_report import RunReport

_MOST_LINES = 5  # of each kind
_MENTION_OR_LINK = re.compile(r"@|:(?=//)|www(?=\.)", re.IGNORECASE)


def text(report: RunReport) -> str:
    run, triage = report.run, report.triage
    _, targets = some(run.plan.targets)
    lines = [f"evalrunner {report.verdict} (exit {report.decision.exit_code}): run {run.id} on {quoted(targets)}"]
    lines.append(verdict.counts(report))
    lines += [quoted(reason) for reason in verdict.reasons(report)[:_MOST_LINES]]
    if triage.deciding_count > 1:
        groups = report.causes[:_MOST_LINES]
        lines += [f"Cause {'; '.join([causes.title(each), *map(quoted, causes.shared(each))])}" for each in groups]
    for each, line, standing in islice(triage.deciding(), _MOST_LINES):
        explanation = report.explanation(each, line)
        why = explanation.summary if explanation else next(iter(problems(line)), "")
        name = report.case_name(each.suite.name, line.case, each.target)
        lines.append(f"• {(standing.label or 'failed').capitalize()}: {quoted(name)} {quoted(why)}")
    if (more := triage.deciding_count - _MOST_LINES) > 0:
        lines.append(f"• and {more:,} more")
    if triage.fixed:
        fixed, names = some((report.case_name(*key) for key in triage.fixed), _MOST_LINES)
        lines.append(f"{count(fixed, 'case')} fixed: {quoted(names, 500)}")
    faults = [fault for fault in report.summary.shared_faults if fault.status == "DEGRADED"]
    lines += [f"{fault.attempts:,} DEGRADED ({fault.cause}): {quoted(fault.message)}" for fault in faults[:2]]
    return "\n".join(lines)


def quoted(text: str, limit: int = 250) -> str:
    """A code span that nothing in `text` can close, and that makes no mention or link, as Slack's own can."""
    escaped = html.escape(one_line(clip(text, limit)).replace("`", "'"), quote=False)
    return "`" + _MENTION_OR_LINK.sub("\\g<0>\u2060", escaped) + "`"
