import json

import pytest

from runner.core.reply import Reply, Step
from runner.targets.tables import last_table, with_rows_from
from tests.support.project import report, verdicts, write_config, write_suite
from tests.support.server import Server

TABLE = "| region | revenue |\n|---|--:|\n| EMEA | $1,204.50 |"
ROWS = [{"region": "EMEA", "revenue": "$1,204.50"}]


@pytest.mark.parametrize(
    "answer",
    [
        TABLE,
        f"Here it is:\n{TABLE}\nAsk for more if you like.",
        f"| a |\n|---|\n| 1 |\n\nAnd finally:\n\n{TABLE}\n\nThat is all | for now.",
        TABLE.replace("\n", "\r\n"),
        f"```markdown\n{TABLE}\n```",
        f"```plaintext\n{TABLE}\n```",
        f"{TABLE}\n|---|---|",
        TABLE.replace("EMEA", "<b>EMEA</b>"),
        "    " + TABLE.replace("\n", "\n    "),
        "region | revenue\n:-|-\n**EMEA** | `$1,204.50`",
        "| **region** | revenue |\n|---|---|\n| [EMEA](http://x) | \\$1,204.50 |",
    ],
)
def test_a_table_as_models_write_it(answer):
    assert last_table(answer) == ROWS


def test_cells_keep_their_text():
    table = "| a | a | b_c_d | e |\n|-|-|-|-|\n| x \\| y | NULL | <5 & 2 * 3 | |"
    assert last_table(table) == [{"a": "x | y", "a_2": None, "b_c_d": "<5 & 2 * 3", "e": None}]


def test_no_table_is_not_an_empty_table():
    assert (last_table("a | b"), last_table("| a |\n|---|")) == (None, [])


@pytest.mark.parametrize(
    "output", [ROWS, json.dumps(ROWS), TABLE, {"columns": ["region", "revenue"], "rows": [["EMEA", "$1,204.50"]]}]
)
def test_the_last_table_that_a_tool_gave(output):
    steps = (Step("sql", output=[{"a": 1}]), Step("sql", output=output), Step("sql", output=[], error="boom"))
    assert with_rows_from(Reply(steps=(*steps, Step("other", output=[]))), "sql").rows == ROWS


def test_a_misspelt_tool_or_an_output_that_is_no_table_is_warned_of():
    reply = Reply(steps=(Step("run_sql", output="[('EMEA', 1)]"),))
    assert 'did you mean "run_sql"' in with_rows_from(reply, "runsql").warnings[0]
    (warning,) = with_rows_from(with_rows_from(reply, "run_sql"), "run_sql").warnings  # as a rescore reads it again
    assert "neither JSON rows nor a Markdown table" in warning
    assert with_rows_from(reply, "chart") is reply


def test_any_type_of_target_has_it(tmp_path, cli):
    (tmp_path / "own.py").write_text(f"def ask(request):\n    return {TABLE!r}")
    (tmp_path / "log.jsonl").write_text(json.dumps({"question": "Who?", "answer": TABLE}))
    with Server(lambda request: {"answer": TABLE.replace("EMEA", "APAC")}) as server:
        targets = {
            "wrong": {"type": "http", "url": server.url},
            "python": {"type": "python", "function": "own:ask"},
            "command": {"type": "command", "command": ["echo", TABLE]},
            "replay": {"type": "replay", "file": "log.jsonl"},
        }
        write_config(tmp_path, {name: each | {"rowsFrom": "${SOURCE:-answer}"} for name, each in targets.items()})
        expected = [{"region": "EMEA", "revenue": 1204.5}]
        write_suite(tmp_path, [{"name": "c", "question": "Who?", "expectedRows": expected}])
        assert cli("run").returncode == 1
    statuses = {"wrong": "FAIL", "python": "PASS", "command": "PASS", "replay": "PASS"}
    assert {target: status for _, target, _, _, status in verdicts(report(cli))} == statuses
    cli("rescore", "latest")
    assert {target: status for _, target, _, _, status in verdicts(report(cli))} == statuses
