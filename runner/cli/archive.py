"""evalrunner archive"""

from runner.cli import options as shared
from runner.cli._records import set_archived


def command(run: shared.RunName, db: shared.DbPath = shared.DB, format: shared.Format = "text") -> None:
    """Keep a run, but leave it out of `runs`, `latest`, labels and trends."""
    set_archived(run, db, format, archived=True)
