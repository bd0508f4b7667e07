"""evalrunner show"""

import sys
from contextlib import closing
from typing import Annotated

from typer import Argument, Option

from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.outcome import Outcome
from runner.core.text import count, one_line
from runner.render import numbers, trace
from runner.render.layout import painter, write_lines
from runner.reports.result_detail import ResultDetail
from runner.store import lookup, results, runs
from runner.store.database import connect

_WORST_FIRST = ("FAIL", "DEGRADED", "PASS", "SKIPPED")


def command(
    name: shared.RunName,
    case: Annotated[str, Argument(metavar="CASE", help="The case's NAME or SUITE/NAME.")],
    target: Annotated[str | None, shared.target(help="On this target.")] = None,
    repeat: Annotated[int | None, Option(metavar="N", min=1, max=2**31, help="This repeat.")] = None,
    full: Annotated[bool, Option("--full", help="Do not shorten long values. JSON is always whole.")] = False,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Print one result with its trace. Of several attempts at the case, the first that failed is shown."""
    with closing(connect(db)) as store, store.snapshot():
        run = runs.find(store, name)
        attempts = lookup.outcomes(store, run, lookup.ResultName(case, target, repeat))
        outcome = min(attempts, key=lambda each: _WORST_FIRST.index(each.status))
        limit = None if full or format == "json" else trace.LIMIT
        detail = ResultDetail.read(store, run, results.result(store, run, outcome), limit)
    if format == "json":
        print_json({"runId": run.id, **detail.as_json()})
        return
    paint = painter(sys.stdout)
    title = one_line(f"{outcome.suite}/{outcome.case} on {outcome.target}: {detail.standing}")
    write_lines(sys.stdout, [paint("bold", title), paint("dim", one_line(_figures(run.id, outcome))), ""])
    write_lines(sys.stdout, trace.lines(detail.sections(), paint))
    if others := len(attempts) - 1:
        print(f"This case has {count(others, 'other attempt')}; choose one with --target and --repeat.")


def _figures(run_id: str, outcome: Outcome) -> str:
    tokens = (outcome.input_tokens or 0) + (outcome.output_tokens or 0)
    figures = [
        f"run {run_id}",
        f"repeat {outcome.repeat}",
        outcome.reused and "reply reused from an earlier run",
        outcome.model and f"model {outcome.model}",
        outcome.duration_ms and numbers.duration(outcome.duration_ms),
        tokens and count(tokens, "token"),
        outcome.cost and numbers.money(outcome.cost),
        outcome.judge_tokens and count(outcome.judge_tokens, "judge token"),
    ]
    return ", ".join(map(str, filter(None, figures)))
