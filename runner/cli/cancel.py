"""evalrunner cancel"""

from contextlib import closing

from runner.cli import options as shared
from runner.cli._records import confirm
from runner.store import runs
from runner.store.database import connect


def command(run: shared.RunName, db: shared.DbPath = shared.DB, format: shared.Format = "text") -> None:
    """Stop a run that another process is working on. It can be resumed."""
    with closing(connect(db)) as database:
        found = runs.find(database, run)
        runs.request_cancel(database, found)
    confirm("cancelled", found, format)
