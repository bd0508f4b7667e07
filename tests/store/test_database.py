import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.core.errors import EvalError
from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step, Usage
from runner.core.rubric import Evidence, Judgement
from runner.core.secrets import Secrets
from runner.store import database, rows, runs
from runner.store.database import connect
from tests.support.stored import outcome, store_run


def test_a_database_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "evals.db"
    with closing(connect(path, create=True)) as db:
        db.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    with pytest.raises(EvalError, match="newer version"):
        connect(path, create=True)
    assert path.read_bytes() == before


def test_somebody_elses_file_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id)")
    (tmp_path / "notes.db").write_text("not a database at all, but long enough to have a header" * 9)
    for path in tmp_path.glob("*.db"):
        before = path.read_bytes()
        with pytest.raises(EvalError, match=path.name):
            connect(path, create=True)
        assert path.read_bytes() == before


def test_a_migration_applies_whole_or_not_at_all(db, monkeypatch):
    run = store_run(db, [outcome()])
    released = database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", (*released, "CREATE TABLE extra (x);\nNOT SQL"))
    with pytest.raises(EvalError):
        connect(db.path)
    monkeypatch.setattr(database, "MIGRATIONS", (*released, "CREATE TABLE extra (x);\n"))
    with closing(connect(db.path)) as migrated:
        assert migrated.execute("PRAGMA user_version").fetchone() == (len(released) + 1,)
        assert runs.find(migrated, run.id) == run


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.text(), st.integers(0, 1000))
def test_a_result_comes_back_as_it_went_in(value, text, padding):
    reply = Reply(answer="x" * padding, rows=[{text: value}], steps=(Step("t", value, value, text),), usage=Usage(1, 2))
    judged = Judgement(rubric="r", judge="j", passed=None, evidence=(Evidence(text, True, 1, text, False),))
    stored = outcome(mismatches=(Mismatch(text, text),), warnings=(text,), answer=text, replayed=True)
    result = Result(stored, Trace(reply, [{"n": value}], (judged,)))
    encoded = [rows.encode(1, result, Secrets())]
    rows.compress(encoded)
    assert rows.decode(encoded[0]) == result


def test_reading_outcomes_does_not_read_the_column_that_is_stored_after_the_trace(tmp_path):
    db = connect(tmp_path / "evals.db", create=True)
    [table] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'results'").fetchone()
    names = [name for (name,) in db.execute("SELECT name FROM pragma_table_info('results')")]
    program = db.execute(f"EXPLAIN SELECT {rows.OUTCOME_COLUMNS} FROM outcomes").fetchall()
    db.close()
    cursors = {cursor for _, opcode, cursor, page, *_ in program if opcode == "OpenRead" and page == table}
    read = {column for _, opcode, cursor, column, *_ in program if opcode == "Column" and cursor in cursors}
    read -= {names.index("deciding_turn"), names.index("turn_ms")}  # NULL but in a conversation, and so free to read
    read -= {names.index("streamed_tokens"), names.index("inter_token_ms")}  # the same, but for a stream under load
    read -= {names.index("reused")}  # 0 and 1 are as free, since the row's header holds them
    assert max(read) == names.index("trace") - 1
