"""What `explain` prints, as text and as JSON."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any

from runner.core.explanation import Explanation
from runner.core.text import count, one_line, printable
from runner.render.layout import Paint
from runner.store.explanations import CauseGroup, ExplainedFailure, ranked

MOST_SHARED = 3  # lines for each group
MOST_LISTED = 10  # failures of each group


def as_json(failures: Sequence[ExplainedFailure]) -> dict[str, Any]:
    return {
        "failures": [
            {"suiteName": each.suite, "caseName": each.case, "target": each.target, "repeat": each.repeat}
            | explanation_json(each.explanation)
            for each in failures
        ],
        "groups": [{"causes": group.causes, "failures": group.failures} for group in ranked(failures)],
    }


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    return {
        "causes": explanation.causes,
        "proven": explanation.proven,
        "repairedSql": explanation.repaired_sql,
        "summary": explanation.summary,
    }


def sql_diff(explanation: Explanation, context: int = 1000) -> list[str]:
    """The lines of the repair, each starting with "-", "+" or a space. There are none unless it is proven."""
    before, after = ((sql or "").splitlines() for sql in (explanation.agent_sql, explanation.repaired_sql))
    lines = list(difflib.unified_diff(before, after, n=context, lineterm=""))[3:]
    return [" ..." if line.startswith("@@") else line for line in lines]


def as_text(failures: Sequence[ExplainedFailure], paint: Paint) -> Iterator[str]:
    if not failures:
        yield "There is no failure to explain."
        return
    proven = sum(each.explanation.proven for each in failures)
    yield f"{count(len(failures), 'failure')}, {proven:,} with a repair that was run and passes"
    name_targets = len({each.target for each in failures}) > 1
    for group in ranked(failures):
        members = [each for each in failures if each.explanation.causes == group.causes and each != group.example]
        yield ""
        yield from _heading(group, paint)
        yield from _entry(group.example, name_targets, paint)
        for line in sql_diff(group.example.explanation, context=1):
            text = printable(f"{line[0]} {line[1:]}")
            yield f"      {paint({'-': 'red', '+': 'green'}.get(line[0], 'dim'), text)}"
        for member in members[: MOST_LISTED - 1]:
            yield from _entry(member, name_targets, paint)
        if (more := group.failures - MOST_LISTED) > 0:
            yield f"  and {more:,} more; --format json lists them all"


def _heading(group: CauseGroup, paint: Paint) -> Iterator[str]:
    yield paint("bold", f"{' + '.join(group.causes)}: {count(group.failures, 'failure')}")
    for text, number in group.shared[:MOST_SHARED]:
        yield f"  {number:,} of these {one_line(text)}"


def _entry(failure: ExplainedFailure, name_target: bool, paint: Paint) -> Iterator[str]:
    name = f"{failure.suite}/{failure.case}" + f" on {failure.target}" * name_target
    name += f", repeat {failure.repeat}" * (failure.repeat > 1)
    yield f"  {paint('dim', one_line(name))}"
    yield f"    {one_line(failure.explanation.summary)}"
