"""Copying one run's rows into another run, perhaps of another database."""

from runner.core.run import Run
from runner.store import rows
from runner.store.database import Database

_TABLES = {"results": rows.COLUMNS, "labels": "run, target, case_id, repeat, verdict, note, labelled_at"}


def copy_results(db: Database, run: Run, source_db: Database, source: Run) -> None:
    """The two must number their cases alike. Copying again gives the same rows."""
    with db.transaction():
        for table, columns in _TABLES.items():
            values = source_db.execute(f"SELECT {columns} FROM {table} WHERE run = ?", (source.key,))
            conflict = "REPLACE" if table == "results" else "IGNORE"  # a label given since the last copy stands
            marks = ",".join("?" for _ in columns.split(","))
            insert = f"INSERT OR {conflict} INTO {table} ({columns}) VALUES ({marks})"
            db.executemany(insert, ((run.key, *row[1:]) for row in values))
