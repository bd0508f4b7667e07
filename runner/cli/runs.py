"""evalrunner runs"""

from contextlib import closing
from itertools import islice
from typing import Annotated

from typer import Option

from runner.cli import options as shared
from runner.cli._records import print_json
from runner.core.run import RunStatus
from runner.reports import listing
from runner.store import results, runs
from runner.store.database import connect


def command(
    status: Annotated[RunStatus | None, Option(help="Only with this status.")] = None,
    label: Annotated[str | None, Option(metavar="LABEL", help="Only with this label.")] = None,
    suite: Annotated[str | None, Option(help="Only those that ran this suite.")] = None,
    target: Annotated[str | None, Option("--target", "-t", help="Only those that asked this target.")] = None,
    archived: Annotated[bool, Option("--archived", help="The archived runs, in place of the others.")] = False,
    limit: Annotated[int, Option(min=1, help="At most this many.")] = 50,
    db: shared.DbPath = shared.DB,
    format: shared.Format = "text",
) -> None:
    """List runs, newest first."""
    with closing(connect(db)) as database:
        found = runs.recent(database, archived=archived, label=label, suite=suite, target=target)
        chosen = islice((run for run in found if status in (None, run.status)), limit)
        listed = [(run, results.totals(database, run)) for run in chosen]
    if format == "json":
        print_json({"runs": [listing.as_json(*each) for each in listed]})
    else:
        print("\n".join(listing.lines(listed)) if listed else "No run matches.")
