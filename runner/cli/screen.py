"""evalrunner screen"""

import shlex
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from runner.cli import options as shared
from runner.cli._records import print_json
from runner.compare import sides
from runner.core.errors import EvalError, condensed
from runner.core.run import Budget
from runner.core.text import one_line
from runner.render.layout import aligned, write_lines
from runner.screening import report
from runner.screening.reading import TrackerFile, read_tracker
from runner.screening.result import Screening
from runner.store import screenings
from runner.store.database import connect

if TYPE_CHECKING:
    from runner.api.options import Options

RUN, REVISE = "Running the shortlist", "Closing the loop"


def command(
    tracker: Annotated[Path | None, Argument(metavar="TRACKER", help="The tracker file.", show_default=False)] = None,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH]...", help="With --run, the suites.", show_default="suites/")
    ] = None,
    shortlist: Annotated[int | None, Option(min=1, help="Shortlist this many, whatever the tracker says.")] = None,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
    run: Annotated[bool, Option("--run", help="Run the suites on the shortlist.", rich_help_panel=RUN)] = False,
    config: Annotated[Path, Option("--config", "-c", help="The config file.", rich_help_panel=RUN)] = shared.CONFIG,
    repeats: Annotated[int, Option(min=1, help="Ask each case this many times.", rich_help_panel=RUN)] = 1,
    report_only: Annotated[
        bool, Option("--no-fail-on-regression", help="Exit 0 if anything was scored.", rich_help_panel=RUN)
    ] = False,
    judge: shared.Judge = None,
    labels: shared.Labels = None,
    out: shared.Out = None,
    log_format: shared.LogFormat = "text",
    max_cost: shared.MaxCost = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="RUN", help="Correlate with this run and record a round. Repeatable.", rich_help_panel=REVISE),
    ] = None,
    write: Annotated[
        bool, Option("--write-weights", help="Put the revised weights in the tracker.", rich_help_panel=REVISE)
    ] = False,
    rounds: Annotated[bool, Option("--rounds", help="List the recorded rounds.", rich_help_panel=REVISE)] = False,
) -> None:
    """Rank models on public benchmarks, run the shortlist, and revise the weights from the results."""
    if run + bool(against) + rounds > 1:
        raise EvalError("--run, --against and --rounds are steps of their own; give one at a time")
    if write and not against:
        raise EvalError("--write-weights needs --against RUN, to have something to fit them to")
    if not run and (paths or labels or out or max_cost or repeats > 1):
        raise EvalError("suites, --repeats, --label, --out and --max-cost go with --run")
    if rounds:
        return _list_rounds(db, format)
    if tracker is None:
        raise EvalError("name a tracker file: evalrunner screen TRACKER")
    from runner.screening.ranking import screen

    file = read_tracker(tracker)
    write_lines(sys.stderr, (one_line(f"warning: {warning}") for warning in condensed(file.warnings)))
    found = screen(file.tracker.model_copy(update={"shortlist": shortlist or file.tracker.shortlist}), file.digests)
    if against:
        return _close_loop(file, found, against, db, format, write=write)
    if not run:
        return _show(found, format)
    from runner.api.options import Options

    options = Options(
        paths=paths or (),
        config=config,
        targets=list(dict.fromkeys(model.target for model in found.models if model.name in found.shortlist)),
        repeats=repeats,
        judge=judge,
        budget=shared.from_flags(Budget, max_cost=max_cost),
        fail_on_regression=not report_only,
        db=db,
        out=out,
        labels=labels or (),
    )
    return _run_shortlist(tracker, found, options, format, log_format)


def _show(found: Screening, format: str, **more: Any) -> None:
    if format == "json":
        print_json(found.model_dump(mode="json") | more)
    else:
        write_lines(sys.stdout, report.lines(found))


def _run_shortlist(tracker: Path, found: Screening, options: "Options", format: str, log_format: str) -> None:
    import structlog

    from runner.api import logs, running
    from runner.cli._running import drive, report_and_exit
    from runner.loading.config import read_config

    if not options.targets:
        raise EvalError(f"the shortlist is empty, so nothing was run; `evalrunner screen {tracker}` says why")
    known = read_config(Path(options.config)).targets
    if absent := [target for target in options.targets if target not in known]:
        advice = 'add them, or give each model in the tracker its "target"'
        raise EvalError(f"{options.config} has no target for the shortlisted {', '.join(absent)}; {advice}")
    logs.configure(as_json=log_format == "json")
    log = structlog.get_logger()
    log.info("shortlist", models=", ".join(found.shortlist), weights=str(found.basis))
    finished = drive(partial(running.run, options), log_format)
    elsewhere = [] if options.db == shared.DB else ["--db", str(options.db)]
    log.info(
        "next", command=shlex.join(["evalrunner", "screen", str(tracker), "--against", finished.run.id, *elsewhere])
    )
    report_and_exit(finished, format)


def _close_loop(file: TrackerFile, found: Screening, runs: list[str], db: Path, format: str, *, write: bool) -> None:
    from runner.screening.rewriting import write_weights
    from runner.screening.rounds import evaluate_screening

    with closing(connect(db, create=all(sides.is_file(sides.split(ref)[0]) for ref in runs))) as store:
        with store.snapshot():
            held = evaluate_screening(file.tracker, found, [side for ref in runs for side in sides.find(store, ref)])
        number = screenings.record(store, held.evidence.run_ids[-1], file.text, held.model_dump_json())
    written = write and not held.revision.kept
    if written:
        write_weights(file, held)
    _show(held, format, round=number, weightsWritten=written)
    if format == "text":
        if written:
            step = f" The revised weights are now in {file.path}."
        elif held.revision.kept:
            step = f" {file.path} is unchanged." if write else ""
        else:
            step = " To adopt the revised weights, add --write-weights."
        print(one_line(f"Recorded as round {number}.{step}"))


def _list_rounds(db: Path, format: str) -> None:
    with closing(connect(db)) as store:
        recorded = screenings.recent(store)
    if format == "json":
        print_json({"rounds": [report.round_json(each) for each in recorded]})
    elif recorded:
        write_lines(sys.stdout, aligned(report.rounds(recorded), names=5))
    else:
        print("No round is recorded yet. `evalrunner screen TRACKER --against RUN` records one.")
