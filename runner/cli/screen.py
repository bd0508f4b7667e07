"""evalrunner screen"""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from runner.cli import options as shared
from runner.cli._groups import from_flags, to_options
from runner.cli._output import print_json
from runner.compare import sides
from runner.core import hints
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

running_option = partial(Option, rich_help_panel="Running the shortlist")
revising_option = partial(Option, rich_help_panel="Revising the weights")


def command(
    *,
    tracker: Annotated[Path | None, Argument(metavar="TRACKER", help="The tracker file.", show_default=False)] = None,
    inputs: shared.InputFlags,
    shortlist: Annotated[int | None, Option(metavar="N", min=1, help="Shortlist N. Overrides the tracker.")] = None,
    output: shared.OutputFlags,
    run: Annotated[bool, running_option("--run", help="Run the suites in PATH on the shortlist.")] = False,
    repeats: shared.Repeats = 1,
    labels: shared.Labels = None,
    report_only: shared.ReportOnly = False,
    max_cost: shared.MaxCost = None,
    against: Annotated[
        list[str] | None, revising_option(metavar="RUN", help="Correlate with this run and record a round. Repeatable.")
    ] = None,
    write: Annotated[bool, revising_option("--write-weights", help="Put the revised weights in the tracker.")] = False,
    rounds: Annotated[bool, revising_option("--rounds", help="List the recorded rounds.")] = False,
) -> None:
    """Rank models on public benchmarks, run the shortlist, and revise the weights from the results."""
    if run + bool(against) + rounds > 1:
        raise EvalError("--run, --against and --rounds are steps of their own; give one at a time")
    if write and not against:
        raise EvalError("--write-weights needs --against RUN, to have something to fit them to")
    if not run and (inputs.paths or labels or output.out or max_cost or repeats > 1):
        raise EvalError("suites, --repeats, --label, --out and --max-cost go with --run")
    if rounds:
        return _list_rounds(output.db, output.format)
    if tracker is None:
        raise EvalError("name a tracker file: evalrunner screen TRACKER")
    from runner.screening.ranking import screen

    file = read_tracker(tracker)
    write_lines(sys.stderr, (one_line(f"warning: {warning}") for warning in condensed(file.warnings)))
    found = screen(file.tracker.model_copy(update={"shortlist": shortlist or file.tracker.shortlist}), file.digests)
    if against:
        return _record_round(file, found, against, output.db, output.format, write=write)
    if not run:
        return _show(found, output.format)
    targets = list(dict.fromkeys(model.target for model in found.models if model.name in found.shortlist))
    budget = from_flags(Budget, max_cost=max_cost)
    settings = {"targets": targets, "repeats": repeats, "labels": labels, "budget": budget}
    options = to_options(inputs, output, **settings, fail_on_regression=not report_only)
    return _run_shortlist(tracker, found, options, output)


def _show(found: Screening, format: str, **more: Any) -> None:
    if format == "json":
        print_json(found.model_dump(mode="json") | more)
    else:
        write_lines(sys.stdout, report.lines(found))


def _run_shortlist(tracker: Path, found: Screening, options: "Options", output: shared.OutputFlags) -> None:
    import structlog

    from runner.api import logs, running
    from runner.cli._running import report_and_exit, run_with_progress
    from runner.loading.config import read_config

    if not options.targets:
        raise EvalError(f"the shortlist is empty, so nothing was run; `evalrunner screen {tracker}` says why")
    known = read_config(Path(options.config)).targets
    if absent := [target for target in options.targets if target not in known]:
        advice = 'add them, or give each model in the tracker its "target"'
        raise EvalError(f"{options.config} has no target for the shortlisted {', '.join(absent)}; {advice}")
    logs.configure(as_json=output.json_logs)
    log = structlog.get_logger()
    log.info("shortlist", models=", ".join(found.shortlist), weights=str(found.basis))
    finished = run_with_progress(partial(running.run, options), output)
    log.info("next", command=hints.command("screen", str(tracker), "--against", finished.run.id, db=Path(options.db)))
    report_and_exit(finished, output.format, Path(options.config))


def _record_round(file: TrackerFile, found: Screening, runs: list[str], db: Path, format: str, *, write: bool) -> None:
    from runner.screening.rewriting import write_weights
    from runner.screening.rounds import evaluate_screening

    with closing(connect(db, create=all(sides.is_file(sides.split(ref)[0]) for ref in runs))) as store:
        with store.snapshot():
            evaluated = evaluate_screening(
                file.tracker, found, [side for ref in runs for side in sides.find(store, ref)]
            )
        number = screenings.record(store, evaluated.evidence.run_ids[-1], file.text, evaluated.model_dump_json())
    written = write and not evaluated.revision.kept
    if written:
        write_weights(file, evaluated)
    _show(evaluated, format, round=number, weightsWritten=written)
    if format != "json":
        if written:
            step = f" The revised weights are now in {file.path}."
        elif evaluated.revision.kept:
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
