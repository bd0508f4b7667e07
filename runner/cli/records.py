"""The small commands that manage stored runs: runs, relabel, archive, unarchive, cancel, delete and prune."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core import hints
from runner.core.clock import now_ms
from runner.core.errors import EvalError
from runner.core.run import Run, RunStatus
from runner.core.spec import seconds
from runner.core.text import count
from runner.store import pruning, results, runs
from runner.store.database import connect

KEPT = "Kept: all results and trends, and the traces of unfinished runs, baselines and results with a human verdict."


def runs_command(
    status: Annotated[RunStatus | None, Option(help="Only with this status.")] = None,
    label: Annotated[str | None, Option(metavar="LABEL", help="Only with this label.")] = None,
    suite: Annotated[str | None, Option(metavar="NAME", help="Only those that ran this suite.")] = None,
    target: Annotated[str | None, shared.target(help="Only those that asked this target.")] = None,
    archived: Annotated[bool, Option("--archived", help="The archived runs, in place of the others.")] = False,
    limit: Annotated[int, Option(metavar="N", min=1, help="At most this many.")] = 50,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """List runs, newest first."""
    from runner.reports import listing

    with closing(connect(db)) as database:
        found = runs.recent(database, archived=archived, label=label, suite=suite, target=target)
        chosen = islice((run for run in found if status in (None, run.status)), limit)
        listed = [(run, results.totals(database, run)) for run in chosen]
    if format == "json":
        print_json({"runs": [listing.as_json(*each) for each in listed]})
    else:
        print("\n".join(listing.lines(listed)) if listed else "No run matches.")


def relabel_command(
    run: shared.RunName,
    add: Annotated[list[str] | None, Option(metavar="LABEL", help="Add this label. Repeatable.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="LABEL", help="Remove this label. Repeatable.")] = None,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Add labels to a run, or remove them. A label stands for the newest run that has it."""
    with closing(connect(db)) as database:
        found = runs.find(database, run)
        if absent := [label for label in remove or () if label not in found.labels]:
            raise EvalError(f'run {found.id} has no label "{absent[0]}"')
        runs.set_labels(database, found, [each for each in (*found.labels, *(add or ())) if each not in (remove or ())])
        labels = runs.find(database, found.id).labels
    if format == "json":
        print_json({"runId": found.id, "labels": labels})
    else:
        print(f"Run {found.id} has {'the labels ' + ', '.join(labels) if labels else 'no label'}.")


def archive_command(run: shared.RunName, db: shared.DbPath = shared.DB, format: shared.Format = "text") -> None:
    """Keep a run, but leave it out of `runs`, `latest`, labels and trends."""
    _set_archived(run, db, format, archived=True)


def unarchive_command(run: shared.RunName, db: shared.DbPath = shared.DB, format: shared.Format = "text") -> None:
    """Bring back an archived run, by its id."""
    _set_archived(run, db, format, archived=False)


def cancel_command(run: shared.RunName, db: shared.DbPath = shared.DB, format: shared.Format = "text") -> None:
    """Stop a run that another process is working on. It can be resumed."""
    with closing(connect(db)) as database:
        found = runs.find(database, run)
        runs.request_cancel(database, found)
    _print_done("cancelled", found, format)


def delete_command(
    run: shared.RunName,
    yes: Annotated[bool, Option("--yes", help="Really delete it.")] = False,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Delete a run with its results, traces and verdicts, for good. `archive` can be undone."""
    with closing(connect(db)) as database:
        found = runs.find(database, run)
        if not yes:
            raise EvalError(f"this would delete run {found.id}, of {count(found.case_count, 'case')}; add --yes")
        runs.delete(database, found)
    _print_done("deleted", found, format)


def prune_command(
    older_than: Annotated[str, Option(metavar="DURATION", help="Only runs that ended this long ago.")] = "30d",
    keep_last: Annotated[int, Option(metavar="N", min=0, help="Spare this many of the newest runs, however old.")] = 3,
    yes: Annotated[bool, Option("--yes", help="Really drop them. Without it, say what would go.")] = False,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Drop the traces of old runs and give the space back. Results, trends, human verdicts and baselines stay."""
    try:
        before = now_ms() - round(seconds(older_than) * 1000)
    except ValueError as error:
        raise EvalError(f"--older-than: {error}") from error
    with closing(connect(db)) as database:
        found = pruning.find(database, before, keep_last)
        if yes:
            pruning.drop(database, found)
    if format == "json":
        listed = [{"runId": each.run_id, "traces": each.traces, "bytes": each.bytes} for each in found]
        print_json({"pruned": yes, "runs": listed, "databaseBytes": db.stat().st_size})
        return
    for each in found:
        print(f"{each.run_id}  {count(each.traces, 'trace')}, {each.bytes / 1e6:.1f} MB")
    traces = f"{count(sum(each.traces for each in found), 'trace')} of {count(len(found), 'run')}"
    print(f"{'Dropped' if yes else 'Would drop'} {traces} older than {older_than}. {KEPT}")
    print(f"{db} is {db.stat().st_size / 1e6:.1f} MB.{' Add --yes to go ahead.' if found and not yes else ''}")


def _print_done(done: str, run: Run, format: str) -> None:
    if format == "json":
        print_json({"runId": run.id, done: True})
    else:
        print(f"{done.capitalize()} run {run.id}.")


def _set_archived(name: str, path: Path, format: str, *, archived: bool) -> None:
    if name == runs.LATEST and not archived:
        listing = hints.command("runs", "--archived", db=path)
        raise EvalError(f"latest is never an archived run; give an id from `{listing}`")
    with closing(connect(path)) as db:
        run = runs.find(db, name)
        runs.set_archived(db, run, archived)
    _print_done("archived" if archived else "unarchived", run, format)
