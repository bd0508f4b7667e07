import json
import signal
import sqlite3

import pytest

from runner.api.validation import validate
from runner.core.conversation import deciding_turn
from runner.store import cases, results, runs
from tests.support.judges import outcomes
from tests.support.project import finish, started, until, write_config, write_suite
from tests.support.providers import provider, reply
from tests.support.server import HANG, Response, Server

ROWS = [{"region": "EMEA", "total": 5}]
TURNS = [
    {"question": "Show me the sales", "expectedIntent": "CLARIFY"},
    {"question": "By region", "expectedRows": ROWS},
    {"question": "Thanks", "expectedAnswerContains": "welcome"},
]
USAGE = {"usage": {"inputTokens": 10, "outputTokens": 1}, "cost": 0.25}


def agent(request, total=5):
    rows = [{"region": "EMEA", "total": total}]
    replies = {
        "Show me the sales": {"answer": "By what?"},
        "By region": {"answer": "EMEA leads.", "rows": rows, "sql": "SELECT region, total FROM sales"},
        "Thanks": {"answer": "You are welcome."},
    }
    return replies[request.json["question"]] | USAGE


def wrong_agent(request):
    return agent(request, total=6)


def project(folder, server, turns=TURNS, **fields):
    write_config(folder, {"a": server})
    write_suite(folder, [{"name": "talk", "turns": turns, **fields}])


def run(cli, *arguments):
    return outcomes(cli(*(arguments or ("run",)), "--format", "json"))


def test_the_agents_own_replies_become_the_history(cli, tmp_path, db):
    with Server(agent) as server:
        project(tmp_path, server, history=[{"role": "user", "content": "Hello"}], vars={"tenant": "x"})
        [first, _] = run(cli, "run", "--repeats", "2")
    assert (first["status"], first["question"], first["cost"]) == ("PASS", "Thanks", 0.75)
    assert first["usage"] == {"inputTokens": 30, "outputTokens": 3}
    sessions = [request.json["session"] for request in server.requests]
    assert sorted(map(sessions.count, set(sessions))) == [3, 3]
    last = server.requests[-1].json
    said = ["Hello", "Show me the sales", "By what?", "By region", "EMEA leads."]
    assert ([each["content"] for each in last["history"]], last["vars"]) == (said, {"tenant": "x"})
    outcome = next(results.outcomes(db, runs.find(db, "latest")))
    assert (len(outcome.turn_ms), outcome.calls) == (3, 3)
    assert sum(outcome.turn_ms) == pytest.approx(outcome.duration_ms)


def test_it_stops_at_the_first_turn_that_fails(cli, tmp_path, db):
    with Server(wrong_agent) as server:
        project(tmp_path, server)
        [outcome] = run(cli)
    assert (outcome["status"], outcome["question"], len(server.requests)) == ("FAIL", "By region", 2)
    assert outcome["sql"] == "SELECT region, total FROM sales"
    assert outcome["mismatches"][0]["path"].startswith("turns[1].rows")
    latest = runs.find(db, "latest")
    case, result = deciding_turn(cases.get(db, latest, 0), next(results.results(db, latest)))
    assert (case.question, list(case.expected_rows), case.history[-1].content) == ("By region", ROWS, "By what?")
    assert result.trace.reply.rows[0]["total"] == 6
    assert result.outcome.mismatches[0].path.startswith("rows")


def test_later_turns_use_the_agents_session(cli, tmp_path):
    with Server(lambda request: agent(request) | ({"session": "theirs"} if request.number == 1 else {})) as server:
        project(tmp_path, server)
        run(cli)
    assert [request.json["session"] == "theirs" for request in server.requests] == [False, True, True]


def test_a_fault_degrades_it_and_keeps_what_was_paid(cli, tmp_path):
    with Server(lambda request: Response("no", 400) if request.number == 2 else agent(request)) as server:
        project(tmp_path, server)
        [outcome] = run(cli)
    assert (outcome["status"], outcome["cause"], outcome["cost"]) == ("DEGRADED", "target", 0.25)
    assert outcome["mismatches"][0]["path"] == "turns[1].target"


def test_a_resume_starts_again_in_a_new_session(cli, tmp_path):
    with Server(lambda request: HANG if request.number == 2 else agent(request)) as server:
        project(tmp_path, server)
        with started(tmp_path, "run") as process:
            until(lambda: len(server.requests) == 2)
            process.send_signal(signal.SIGKILL)
            finish(process)
        [outcome] = run(cli, "resume", "latest")
    asked = [request.json for request in server.requests]
    assert (outcome["status"], len(asked), asked[2]["history"]) == ("PASS", 5, [])
    assert asked[0]["session"] != asked[2]["session"] == asked[4]["session"]


def test_a_rescore_checks_every_turn_and_never_passes_one_that_was_not_asked(cli, tmp_path):
    with Server(wrong_agent) as server:
        project(tmp_path, server)
        first = json.loads(cli("run", "--format", "json").stdout)["runId"]
        fixed = [TURNS[0], {**TURNS[1], "expectedRows": [{"region": "EMEA", "total": 6}]}]
        found = []
        for turns in (fixed, [*fixed, TURNS[2]], [{**TURNS[0], "expectedIntent": "QUERY"}, fixed[1]]):
            project(tmp_path, server, turns)
            [outcome] = run(cli, "rescore", first)
            found.append((outcome["status"], [each["path"] for each in outcome["mismatches"]]))
    assert found == [("PASS", []), ("SKIPPED", ["turns[2].reply"]), ("FAIL", ["turns[0].intent"])]
    assert len(server.requests) == 2


def test_each_turn_has_its_own_reference_and_runs_its_own_sql(cli, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as shop:
        shop.executescript("CREATE TABLE sales (region, total); INSERT INTO sales VALUES ('EMEA', 5)")
    shop.close()
    turns = [TURNS[0], {"question": "By region", "referenceSql": "SELECT region, total FROM sales"}]
    with Server(lambda request: agent(request) | {"rows": None}) as server:
        write_config(tmp_path, {"a": (server, {"runSql": True})}, warehouses={"w": {"url": "sqlite:///shop.db"}})
        write_suite(tmp_path, [{"name": "talk", "turns": turns}])
        assert run(cli)[0]["status"] == "PASS"
    write_suite(tmp_path, [{"name": "talk", "turns": [TURNS[0], {**turns[1], "referenceSql": "SELECT x FROM y"}]}])
    done = cli("validate", "--references")
    assert "reference in turns[1] failed" in done.stdout + done.stderr


def test_a_check_beside_the_turns_applies_to_each(cli, tmp_path):
    with Server(agent) as server:
        project(tmp_path, server, ["Show me the sales", "By region"], expectedAnswerContains="By what")
        [outcome] = run(cli)
    assert [each["path"] for each in outcome["mismatches"]] == ["turns[1].answer"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"turns": []}, "from 1 to 100 turns"),
        ({"turns": "hello"}, "must be a list"),
        ({"turns": ["a", "b"]}, "could never fail"),
        ({"turns": [{"maxSteps": 1}]}, '"question" is required'),
        ({"turns": [{"role": "user", "content": "a"}]}, "go under history"),
        ({"turns": [{"question": "a", "maxStep": 1}]}, "maxSteps"),
        ({"turns": [{"question": "a", "turns": TURNS}]}, "cannot be set in a turn"),
        ({"turns": TURNS, "question": "a"}, "cannot stand beside turns"),
        ({"turns": TURNS, "expectedRows": ROWS}, "cannot stand beside turns"),
        ({"turns": [{**TURNS[0], "expectedRows": ROWS}]}, "expects a question in return"),
        ({"turns": [{"question": "a", "referenceSql": "SELECT 1"}]}, "needs a warehouse"),
    ],
)
def test_what_cannot_be_a_conversation_is_refused(tmp_path, fields, message):
    write_config(tmp_path, {"a": {"type": "demo"}})
    write_suite(tmp_path, [{"name": "talk", **fields}])
    [problem] = validate([tmp_path / "suites"], tmp_path / "evals.yaml").errors
    assert message in problem.message


@pytest.mark.parametrize(("body", "warnings"), [({"q": "{{question}}"}, 1), ({"q": "{{messages}}"}, 0), (None, 0)])
def test_a_request_that_cannot_carry_the_conversation_gets_a_warning(tmp_path, body, warnings):
    project(tmp_path, {"type": "http", "url": "http://localhost", "body": body})
    found = validate([tmp_path / "suites"], tmp_path / "evals.yaml").warnings
    assert ["as a new question" in each.message for each in found] == [True] * warnings


def test_a_model_is_sent_its_own_replies_and_may_ask_back_in_plain_words(cli, tmp_path):
    with Server(provider(reply("By what?"), reply("You are welcome."))) as server:
        model = {"type": "model", "api": "openai-chat", "baseUrl": f"{server.url}/v1", "model": "m"}
        project(tmp_path, model, [TURNS[0], TURNS[2]])
        assert run(cli)[0]["status"] == "PASS"
    assert [each["content"] for each in server.requests[1].json["messages"]] == [
        "Show me the sales",
        "By what?",
        "Thanks",
    ]
    (tmp_path / "export.jsonl").write_text(cli("export", "latest").stdout)
    project(tmp_path, {"type": "replay", "file": "export.jsonl"}, [TURNS[0], TURNS[2]])
    assert run(cli)[0]["status"] == "PASS"
