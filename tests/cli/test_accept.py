import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.project import report, write_config
from tests.support.server import Server

NET = "SELECT sum(amount - refund) AS n FROM sales"
SUITE = """\
name: s   # the suite
cases:
  # Refunds may count or not.
  - name: total
    question: total
    referenceSql: SELECT sum(amount) FROM sales  # gross

  - {name: other, question: other, expectedRows: [{n: 8}]}
"""


@pytest.fixture
def agent(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("CREATE TABLE sales AS SELECT 10 AS amount, 2 AS refund")
    (tmp_path / "suites").mkdir()
    with Server(lambda request: {"sql": NET}) as server:
        write_config(tmp_path, {"a": (server, {"runSql": True})}, warehouses={"shop": {"url": "sqlite:///shop.db"}})
        yield server


@pytest.fixture
def suite(tmp_path, agent):
    (path := tmp_path / "suites/s.yaml").write_text(SUITE)
    return path


def test_the_edit_is_shown_then_written_and_the_reply_passes(cli, suite, agent):
    suite.chmod(0o640)
    assert cli("run").returncode == 1
    shown = cli("accept", "latest", "total")
    assert (shown.returncode, suite.read_text()) == (0, SUITE)
    assert "@@ -3,6 +3,8 @@" in shown.stdout
    assert f"+      - {NET}\n" in shown.stdout
    written = json.loads(cli("accept", "latest", "s/total", "--write", "--format", "json").stdout)
    assert (written["file"], written["line"], written["field"]) == ("suites/s.yaml", 4, "referenceSql")
    assert suite.read_text() == SUITE.replace("Sql: SELECT", "Sql:\n      - SELECT").replace(
        "gross", f"gross\n      - {NET}"
    )
    assert (suite.stat().st_mode & 0o777, list(suite.parent.iterdir())) == (0o640, [suite])
    assert "has changed since" in cli("accept", "latest", "total", "--write").stderr
    assert (cli("run", "--reuse", "latest").returncode, len(agent.requests)) == (0, 2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "\ufeffMy cases\r\nID;Question;Gold\r\ntotal;total;SELECT 1\r\n"),
        ("c.jsonl", '{"id": "total", "question": "total", "gold": "SELECT 1"}\n'),
    ],
)
def test_a_file_of_cases_is_edited_under_its_own_headings(cli, suite, name, text):
    suite.write_text(f"name: s\ncases: {{file: {name}, columns: {{name: id, referenceSql: gold}}}}\n")
    (suite.parent / name).write_bytes(text.encode())
    cli("run")
    assert cli("accept", "latest", "total", "--write").returncode == 0
    assert cli("run", "--reuse", "latest").returncode == 0


@pytest.mark.parametrize(
    ("stated", "actual", "mark"),
    [(None, "utf-16-le", "\ufeff"), ("utf-16", "utf-16-be", "\ufeff"), ("utf-8-sig", "utf-8", "")],
)
def test_a_file_keeps_its_byte_order_and_mark(cli, suite, stated, actual, mark):
    path, text = suite, "name: s\ncases: [{name: c, question: où, expectedRows: [{n: 1}]}]\n"
    if stated:
        suite.write_text(f"name: s\ncases: {{file: c.jsonl, encoding: {stated}}}\n")
        path, text = suite.parent / "c.jsonl", '{"name": "c", "question": "où", "expectedRows": [{"n": 1}]}\n'
    path.write_bytes((mark + text).encode(actual))
    cli("run")
    assert cli("accept", "latest", "c", "--write").returncode == 0
    assert path.read_bytes() == (mark + text.replace("1", "8")).encode(actual)


def test_a_read_only_file_is_not_replaced(cli, suite):
    suite.chmod(0o444)
    cli("run")
    done = cli("accept", "latest", "total", "--write")
    assert (done.returncode, "read-only" in done.stderr, suite.read_text()) == (2, True, SUITE)


def test_the_turn_that_failed_is_edited(cli, suite):
    turns = "{question: a, expectedRows: [{n: 8}]}, {question: b, expectedRows: [{n: 1}]}, c"
    suite.write_text(text := f"name: s\ncases:\n- name: talk\n  turns: [{turns}]\n")
    cli("run")
    assert "turns after this one" in cli("accept", "latest", "talk", "--write").stdout
    assert suite.read_text() == text.replace("n: 1", "n: 8")


def test_rows_without_sql_take_the_place_of_a_reference(cli, suite, agent):
    agent.handler = lambda request: {"rows": [{"n": 8}]}
    cli("run")
    assert "no longer follow the data" in cli("accept", "latest", "total", "--write").stdout
    assert "    # gross\n    expectedRows:\n      - {n: 8}\n\n" in suite.read_text()


def test_different_replies_must_be_chosen_between(cli, suite, agent):
    agent.handler = lambda request: {"sql": f"SELECT {100 + request.number}"}
    cli("run", "--repeats", 2, "--case", "total")
    assert "--target a --repeat 2" in cli("accept", "latest", "total").stderr
    second = report(cli)["suites"][0]["outcomes"][1]["sql"]
    assert f"- {second}\n" in cli("accept", "latest", "total", "--repeat", 2).stdout


@pytest.mark.parametrize(
    ("cases", "reply", "words"),
    [
        ("[{name: c, question: q, expectedRows: [{n: 8}]}]", {"sql": NET}, "nothing to accept"),
        ("[{name: c, question: q, expectedAnswerContains: [x]}]", {"answer": "y"}, "expects no rows"),
        ("[{name: c, question: q, referenceSql: SELECT 1}]", {"sql": "DELETE FROM sales"}, "its SQL gave no rows"),
        ("[{name: c, question: q, referenceSql: SELECT 1}]", {"sql": NET, "rows": [{"n": 3}]}, "still not pass"),
        ("[{name: c, question: q, referenceSql: SELECT 1, forbiddenColumns: refund}]", {"sql": NET}, "still not pass"),
        (
            "[{name: c, question: q, expectedRows: &r [{n: 1}]}, {name: d, question: q, expectedRows: *r}]",
            {"sql": NET},
            "would change them too",
        ),
    ],
)
def test_an_edit_that_would_not_do_is_refused(cli, suite, agent, cases, reply, words):
    agent.handler = lambda request: reply
    suite.write_text(text := f"name: s\ncases: {cases}\n")
    cli("run")
    done = cli("accept", "latest", "c", "--write")
    assert (done.returncode, suite.read_text()) == (2, text)
    assert words in done.stderr


def test_the_summary_suggests_a_command_that_works_and_counts_what_was_reused(cli, suite):
    cli("run")
    summary = cli("run", "--reuse", "latest", "--format", "summary").stdout
    assert all(words in summary for words in ("FAIL s/total (reused)", "; 2 reused", "2 of 2 replies were reused"))
    [command] = [line.partition("evalrunner ")[2] for line in summary.splitlines() if "evalrunner accept" in line]
    assert cli(*command.split()).returncode == 0
