"""evalrunner calibrate"""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from runner.calibration import report as calibration
from runner.calibration.agreement import calibrate, labelled
from runner.calibration.verdict_files import VerdictPair, read_pairs
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.errors import EvalError
from runner.core.text import count
from runner.render.layout import write_lines
from runner.store import runs
from runner.store.database import connect

_SHEETS = (".csv", ".tsv", ".txt")


def command(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="RUN|CSV", help="Labelled runs, or files of two verdicts.", show_default="latest"),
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
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Compare a judge's verdicts with people's: false passes, false fails, kappa and the disagreements."""

    def pairs(source: str) -> Iterator[VerdictPair]:
        if source.lower().endswith(_SHEETS) or Path(source).is_file():
            yield from read_pairs(Path(source), human, judge or "judge", pass_score)
        else:
            with closing(connect(db)) as store, store.snapshot():
                yield from labelled(store, runs.find(store, source), rubric, judge)

    found = calibrate(pair for source in dict.fromkeys(sources or [runs.LATEST]) for pair in pairs(source))
    if not found.agreement.whole:
        if found.left_out:
            raise EvalError(f"of {count(found.left_out, 'item')}, none has a verdict from both a person and the judge")
        raise EvalError("there are no labels to calibrate against; record some with `evalrunner label`")
    if format == "json":
        print_json(calibration.as_json(found))
    else:
        write_lines(sys.stdout, calibration.lines(found))
