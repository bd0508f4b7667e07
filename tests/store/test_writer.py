import sqlite3
import threading
from contextlib import closing

import pytest

from runner.core.errors import EvalError
from runner.core.outcome import Result, Trace
from runner.core.secrets import Secrets
from runner.store import locks
from runner.store.database import connect
from runner.store.writer import BATCH_ROWS, open_writer
from tests.support.project import stored_count
from tests.support.stored import outcome


@pytest.mark.anyio
async def test_a_full_batch_is_committed_before_more_is_taken(db):
    async with open_writer(db.path, 1, Secrets(), pytest.fail) as writer:
        for case_id in range(BATCH_ROWS + 1):
            await writer.put(Result(outcome(case_id), Trace()))
        await writer.make_room()
        assert stored_count(db) == BATCH_ROWS + 1


@pytest.mark.anyio
async def test_a_failed_write_is_reported_and_keeps_nobody_waiting(db):
    db.execute("CREATE TRIGGER full BEFORE INSERT ON results WHEN new.case_id BEGIN SELECT raise(FAIL, 'no room'); END")
    failures = []
    async with open_writer(db.path, 1, Secrets(), failures.append) as writer:
        for case_id in range(3):
            await writer.put(Result(outcome(case_id), Trace()))
            await writer.flush()
    assert (writer.failed, list(map(str, failures)), stored_count(db)) == (True, ["no room"], 1)


def test_only_one_writer_at_a_time_claims_a_run(db):
    assert not locks.is_claimed(db, "run")
    with closing(locks.claim(db, "run")):
        assert (locks.is_claimed(db, "run"), locks.is_claimed(db, "another")) == (True, False)
        with pytest.raises(EvalError, match="still running"):
            locks.claim(db, "run")
    assert not locks.is_claimed(db, "run")


def test_the_first_writer_waits_for_another_that_is_creating_the_database(tmp_path):
    path = tmp_path / "evals.db"
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        release = threading.Timer(0.2, other.rollback)
        release.start()
        with closing(connect(path, create=True)) as db:
            assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        release.join()
