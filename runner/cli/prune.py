"""evalrunner prune"""

from contextlib import closing
from typing import Annotated

from typer import Option

from runner.cli import options as shared
from runner.cli._records import print_json
from runner.core.clock import now_ms
from runner.core.errors import EvalError
from runner.core.spec import seconds
from runner.core.text import count
from runner.store import pruning
from runner.store.database import connect

KEPT = "Kept: all results, trends and labels, and the traces of labelled results, unfinished runs and baselines."


def command(
    older_than: Annotated[str, Option(metavar="DURATION", help="Only runs that ended this long ago.")] = "30d",
    keep_last: Annotated[int, Option(min=0, help="Spare this many of the newest runs, however old.")] = 3,
    yes: Annotated[bool, Option("--yes", help="Really drop them. Without it, say what would go.")] = False,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """Drop the traces of old runs and give the space back. Results, trends, labels and baselines stay."""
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
