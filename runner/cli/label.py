"""evalrunner label"""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from runner.calibration import verdict_files
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.errors import EvalError, InvalidFiles, Problem
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.core.text import count
from runner.render.layout import aligned, write_lines
from runner.store import labels, lookup, runs
from runner.store.database import Database, connect
from runner.store.labels import Label

Labelled = list[tuple[Outcome, Label]]
_MOST_PROBLEMS = 20


def command(
    name: shared.RunName,
    case: Annotated[str | None, Argument(metavar="CASE", help="The case's NAME or SUITE/NAME.")] = None,
    verdict: Annotated[str | None, Argument(metavar="VERDICT", help="pass or fail.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="The reason for the verdict.")] = None,
    target: Annotated[str | None, shared.target(help="On this target, if the run has several.")] = None,
    repeat: Annotated[
        int | None, Option(metavar="N", min=1, max=2**31, help="This repeat, if the run has several.")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Remove your verdict on CASE.")] = False,
    csv: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Read verdicts from columns case and verdict, and any of suite, target, repeat, note."
        ),
    ] = None,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Record your own verdict on a result, to calibrate a judge against. With RUN alone, list the verdicts."""
    if bool(case) != bool(verdict) + remove or (csv and case) or (note and not verdict):
        usage = "give CASE with pass or fail, or CASE with --remove, or --csv FILE, or RUN alone"
        raise EvalError(f"{usage}; to label the run itself, use `evalrunner relabel`")
    with closing(connect(db)) as store:
        run = runs.find(store, name)
        if csv:
            shown = _record(store, run, _from_sheet(store, run, csv, target, repeat))
            said = f"Recorded {count(len(shown), 'verdict')} on run {run.id}."
        elif case and verdict:
            outcome = lookup.outcome(store, run, lookup.ResultName(case, target, repeat))
            shown = _record(store, run, [(outcome, _label(_passed(verdict), note))])
            said = f"Recorded 1 verdict on run {run.id}."
        elif case:
            labels.remove(store, run, lookup.outcome(store, run, lookup.ResultName(case, target, repeat)))
            shown, said = [], f"That result of run {run.id} now has no human verdict."
        else:
            shown = labels.of(store, run)
            said = f"Run {run.id} has {count(len(shown), 'human verdict')}."
    _print(run, shown, said, format)


def _passed(word: str) -> bool:
    passed = verdict_files.verdict(word)
    if passed is None:
        raise EvalError(f'"{word}" is no verdict; write pass or fail')
    return passed


def _label(passed: bool, note: str | None) -> Label:
    return Label("PASS" if passed else "FAIL", note)


def _record(db: Database, run: Run, labelled: Labelled) -> Labelled:
    with db.transaction():
        for outcome, label in labelled:
            labels.put(db, run, outcome, label)
    return labelled


def _from_sheet(db: Database, run: Run, path: Path, target: str | None, repeat: int | None) -> Labelled:
    """All of its labels or none. `target` and `repeat` stand in for empty cells."""
    found: dict[Outcome, verdict_files.LabelRow] = {}
    problems: list[Problem] = []
    for row in verdict_files.read_labels(path):
        try:
            outcome = lookup.outcome(db, run, lookup.ResultName(row.case, row.target or target, row.repeat or repeat))
            if (first := found.setdefault(outcome, row)).passed != row.passed:
                raise EvalError(f'line {first.line} gives "{row.case}" the opposite verdict')
        except EvalError as error:
            problems.append(Problem("INVALID_VALUE", str(path), row.line, str(error)))
            if len(problems) == _MOST_PROBLEMS:
                break
    if problems:
        raise InvalidFiles(problems)
    return [(outcome, _label(row.passed, row.note)) for outcome, row in found.items()]


def _print(run: Run, shown: Labelled, said: str, format: str) -> None:
    rows = [(o.suite, o.case, o.target, o.repeat, o.status, label.verdict, label.note) for o, label in shown]
    if format == "json":
        keys = ("suiteName", "caseName", "target", "repeat", "status", "verdict", "note")
        print_json({"runId": run.id, "labels": [dict(zip(keys, row, strict=True)) for row in rows]})
        return
    if rows:
        heading = ("suite", "case", "target", "repeat", "status", "verdict", "note")
        table = [heading, *([str(cell or "") for cell in row] for row in rows)]
        write_lines(sys.stdout, [*aligned(table, names=len(heading)), ""])
    print(said)
