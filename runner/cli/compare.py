"""evalrunner compare"""

import sys
from contextlib import closing
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from runner.api.options import margin_warning
from runner.cli import options as shared
from runner.compare import json as comparison_json
from runner.compare import pinning, sides
from runner.compare import text as comparison
from runner.compare.comparison import DEFAULT_MARGIN, compare
from runner.core.errors import EvalError
from runner.core.gates import BaselineRule, Gates
from runner.gates.candidates import decide_candidates
from runner.reports import side_by_side
from runner.store.database import Database, connect

_WRITERS = {"text": comparison.write_text, "markdown": comparison.write_markdown, "json": comparison_json.write}


def command(
    base: Annotated[
        str, Argument(metavar="BASE", help="RUN or RUN:TARGET. RUN is an id, a label, latest or a report.json.")
    ],
    candidates: Annotated[
        list[str] | None,
        Argument(metavar="CANDIDATE", help="Written like BASE.", show_default="the base run's other targets"),
    ] = None,
    case: Annotated[
        str | None, Option(metavar="NAME", help="Show the two traces of this NAME or SUITE/NAME side by side instead.")
    ] = None,
    db: shared.DbPath = shared.DB,
    format: Annotated[Literal["text", "markdown", "json"], Option(help="How to print the result.")] = "text",
    margin: Annotated[float, shared.margin_option()] = DEFAULT_MARGIN,
    baseline_rule: Annotated[BaselineRule | None, shared.rule_option()] = None,
    max_degraded: Annotated[
        float | None,
        shared.gate(
            metavar="SHARE",
            min=0,
            max=1,
            help="The share that may be DEGRADED under that rule.",
            show_default="the run's own",
        ),
    ] = None,
) -> None:
    """Pair runs or targets case by case, and say whether each candidate is better, worse or equivalent."""
    if max_degraded is not None and not baseline_rule:
        raise EvalError("--max-degraded has no effect without --baseline-rule")
    if baseline_rule and (warning := margin_warning(baseline_rule, margin)):
        print(f"warning: {warning}", file=sys.stderr)
    flags = Gates(max_degraded=max_degraded)
    refs = [base, *(candidates or ())]
    only_files = all(sides.is_file(sides.split(ref)[0]) for ref in refs)
    with closing(Database(":memory:") if only_files else connect(db)) as store, store.snapshot():
        pairs = (pinning.pairs_to_gate if baseline_rule else sides.pairs)(store, base, refs[1:])
        decision = decide_candidates(store, pairs, baseline_rule, margin, flags) if baseline_rule else None
        if case:
            columns = [side_by_side.columns(store, left, right, case) for left, right in pairs]
            side_by_side.write(columns, format, sys.stdout)
        else:
            _WRITERS[format](compare(pairs, margin), decision, sys.stdout)
    raise typer.Exit(decision.exit_code if decision else 0)
