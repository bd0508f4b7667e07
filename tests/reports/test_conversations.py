import json

import pytest

from tests.engine.test_conversations import TURNS, agent, project, run, wrong_agent
from tests.support.project import write_config
from tests.support.server import Server


@pytest.fixture
def failed(cli, tmp_path):
    with Server(wrong_agent) as server:
        project(tmp_path, server)
        run(cli)


@pytest.mark.parametrize(
    "command",
    [
        ("show", "latest", "talk"),
        ("bundle", "latest"),
        ("report", "latest", "--format", "html"),
        ("compare", "latest", "latest", "--case", "talk"),
    ],
)
def test_every_turn_is_shown(cli, failed, command):
    shown = cli(*command).stdout
    for text in ("Show me the sales", "By what?", "By region", "EMEA leads.", "Thanks", "not asked", "turns[1].rows"):
        assert text in shown.replace("\\", "")


def test_json_has_the_deciding_turn_and_then_every_turn(cli, failed):
    shown = json.loads(cli("show", "latest", "talk", "--format", "json").stdout)
    assert (shown["question"], shown["decidingTurn"], shown["expectedRows"]) == (
        "By region",
        1,
        TURNS[1]["expectedRows"],
    )
    assert [(turn["status"], turn["answer"]) for turn in shown["turns"]] == [
        ("PASS", "By what?"),
        ("FAIL", "EMEA leads."),
    ]
    assert "By region" in cli("export", "latest", "--format", "csv").stdout


def test_a_pruned_conversation_still_names_its_deciding_turn(cli, failed, db):
    db.execute("UPDATE results SET trace = NULL")
    shown = cli("show", "latest", "talk").stdout
    assert "By region" in shown and "pruned" in shown
    assert run(cli, "rescore", "latest")[0]["status"] == "SKIPPED"


@pytest.mark.parametrize("handler", [agent, wrong_agent])
def test_an_export_replays_to_the_same_verdict(cli, tmp_path, handler):
    with Server(handler) as server:
        project(tmp_path, server)
        [live] = run(cli)
    (tmp_path / "export.jsonl").write_text(cli("export", "latest", "--format", "jsonl").stdout)
    write_config(tmp_path, {"a": {"type": "replay", "file": "export.jsonl"}})
    [replayed] = run(cli)
    assert all(replayed[key] == live[key] for key in ("status", "mismatches", "question", "sql", "durationMs"))


def test_recorded_messages_answer_only_the_turns_that_they_hold(cli, tmp_path):
    said = ["Hi", "Hello.", "More", "Here is more."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"case": "talk", "messages": messages}))
    hello, more = ({"question": said[n], "expectedAnswerContains": said[n + 1]} for n in (0, 2))
    for turns, status in (([hello, more], "PASS"), ([more, hello], "DEGRADED"), ([hello, more, more], "DEGRADED")):
        project(tmp_path, {"type": "replay", "file": "chat.jsonl"}, turns)
        assert run(cli)[0]["status"] == status
