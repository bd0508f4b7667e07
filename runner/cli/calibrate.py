"""evalrunner calibrate"""

import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option

from runner.calibration import report as calibration
from runner.calibration.agreement import calibrate, labelled
from runner.calibration.verdict_files import VerdictPair, read_pairs
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.errors import EvalError
from runner.core.gates import UNTRUSTED
from runner.core.text import count
from runner.render.layout import write_lines
from runner.store import calibrations, runs
from runner.store.database import connect

_SHEETS = (".csv", ".tsv", ".txt")


def command(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="RUN|CSV", help="Runs with human verdicts, or files of two verdicts.", show_default="latest"),
    ] = None,
    human: Annotated[str, Option(metavar="COLUMN", help="In a CSV, the column of people's verdicts.")] = "human",
    judge: Annotated[
        str | None, Option(metavar="NAME", help='In a CSV, the judge\'s column ("judge"). In a run, only this judge.')
    ] = None,
    rubric: Annotated[str | None, Option(metavar="NAME", help="In a run, only this rubric.")] = None,
    pass_score: Annotated[
        int | None,
        Option(metavar="N", min=1, max=3, help="In a CSV, read numbers as scores from 0 to 3 that pass from here."),
    ] = None,
    controls: Annotated[
        bool, Option("--controls", help="Have the judge grade pairs that must fail. Needs no human verdicts.")
    ] = False,
    config: shared.ConfigPath = shared.CONFIG,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Check a judge against people's verdicts, or with --controls against pairs that it must fail."""
    sources = list(dict.fromkeys(sources or [runs.LATEST]))
    if controls:
        if len(sources) > 1 or sources[0].lower().endswith(_SHEETS):
            raise EvalError("--controls takes one run, and no file")
        _check_controls(sources[0], config, db, judge, rubric, format)

    def pairs(source: str) -> Iterator[VerdictPair]:
        if source.lower().endswith(_SHEETS) or Path(source).is_file():
            yield from read_pairs(Path(source), human, judge or "judge", pass_score)
        else:
            with closing(connect(db)) as store:
                with store.snapshot():
                    found = list(labelled(store, run := runs.find(store, source), rubric, judge))
                for name, settings in run.plan.config.get("judges", {}).items():
                    if judge in (None, name) and any(pair.judge for pair in found):
                        calibrations.record_labels(store, settings)
            yield from found

    found = calibrate(pair for source in sources for pair in pairs(source))
    if not found.agreement.whole:
        if found.left_out:
            raise EvalError(f"of {count(found.left_out, 'item')}, none has a verdict from both a person and the judge")
        raise EvalError(
            "there are no human verdicts to calibrate against; record some with `evalrunner label`, or use --controls"
        )
    if format == "json":
        print_json(calibration.as_json(found))
    else:
        write_lines(sys.stdout, calibration.lines(found))


def _check_controls(run: str, config: Path, db: Path, judge: str | None, rubric: str | None, format: str) -> NoReturn:
    from runner.api import process
    from runner.api.controls import run_controls
    from runner.calibration import control_results

    results = process.run(partial(run_controls, run, config, db, judge=judge, rubric=rubric), json_logs=False)
    if format == "json":
        print_json(control_results.as_json(results))
    else:
        write_lines(sys.stdout, control_results.lines(results))
    raise Exit(UNTRUSTED if any(map(control_results.distrust, control_results.by_judge(results).values())) else 0)
