import json

import pytest
import yaml

from tests.support.project import write_config, write_suite
from tests.support.server import Response, Server, events, script

SQL = "SELECT region FROM sales"
ROWS = [{"region": "EMEA", "revenue": 1204.5}]


def asked(cli, *arguments, status=0):
    done = cli("ask", *arguments, "--format", "json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_it_prints_the_request_the_raw_reply_and_what_was_read_without_secrets(tmp_path, cli):
    def echo_headers(request):
        return {"answer": "EMEA \x1b[2J led.", "rows": ROWS, "debug": request.headers["authorization"]}

    with Server(echo_headers) as server:
        target = {
            "type": "http",
            "url": server.url + "/{{vars.space}}?key=k1",
            "headers": {"X-Api-Key": "k2", "X-Session": "{{session}}"},
            "body": {"q": "{{question}}", "password": "k3"},
            "auth": {"command": ["echo", "fetched-token"]},
        }
        write_config(tmp_path, {"a": target})
        assert "--var space=VALUE" in cli("ask", "Who led?").stderr
        done = cli("ask", "-t", "a", "Who led?", "--var", "space=shop")
    [request] = server.requests
    assert done.returncode == 0
    for shown in (f"POST {server.url}/shop", request.headers["x-session"], '"q":"Who led?"', "HTTP 200", "sql: (none)"):
        assert shown in done.stdout
    assert not any(hidden in done.stdout + done.stderr for hidden in ("k1", "k2", "k3", "fetched-token", "\x1b"))
    assert "look like" not in done.stdout and not (tmp_path / "results").exists()


def test_a_fault_shows_what_came_back_and_exits_2(tmp_path, cli):
    with Server(script(Response({"detail": "no such space here"}, 404))) as server:
        write_config(tmp_path, {"a": server})
        document = asked(cli, "Who led?", status=2)
    assert "no such space" in document["exchanges"][0]["rawReply"]
    assert (document["error"][:8], document["reply"], document["suggested"]) == ("HTTP 404", None, {})


@pytest.mark.parametrize(
    "reply",
    [
        {"id": "a b", "q": "Who led?", "out": {"final text": "EMEA led.", "query": SQL, "data": ROWS}},
        {
            "messages": [
                {"role": "assistant", "content": [{"type": "sql", "code": SQL}, {"type": "text", "text": "EMEA led."}]},
                {"role": "tool", "content": "This is a much longer text than the answer itself is."},
            ],
            "table": {"cols": [{"name": "region"}, {"name": "revenue"}], "values": [["EMEA", 1204.5]]},
        },
        [
            {"view": {"type": "grid", "data": ROWS, "sql": SQL, "text": "The query gave one row and two columns."}},
            {"view": {"type": "text", "text": "EMEA led."}},
        ],
        events(("status", "Working on it"), ("token", "EMEA"), ("token", " led."), ("end", {"q": SQL, "table": ROWS})),
        events({"d": {"text": "EMEA"}}, {"d": {"text": " led."}}, {"query": SQL, "result": ROWS}, "[DONE]"),
        Response(
            "\n".join(map(json.dumps, [{"type": "say", "text": "EMEA led."}, {"type": "run", "q": SQL, "data": ROWS}])),
            headers={"content-type": "application/x-ndjson"},
        ),
    ],
)
def test_the_suggested_rules_can_be_pasted(tmp_path, cli, reply):
    with Server(script(reply)) as server:
        write_config(tmp_path, {"a": (server, {"extract": {"answer": "wrong"}})})
        suggested = yaml.safe_load(cli("ask", "Who led?").stdout.partition("set this in the target\n")[2])
        write_config(tmp_path, {"a": (server, suggested)})
        document = asked(cli, "Who led?")
    assert [document["reply"][part] for part in ("answer", "rows", "sql")] == ["EMEA led.", ROWS, SQL]
    assert document["suggested"] == {}


@pytest.mark.parametrize(
    "target",
    [
        {"type": "python", "function": "own:ask"},
        {"type": "command", "command": ["echo", "EMEA led."]},
        {"type": "replay", "file": "log.jsonl"},
    ],
)
def test_other_types_of_target(tmp_path, cli, target):
    (tmp_path / "own.py").write_text("def ask(request):\n    return 'EMEA led.'")
    (tmp_path / "log.jsonl").write_text('{"case": "leader", "answer": "EMEA led."}')
    write_config(tmp_path, {"a": target})
    write_suite(tmp_path, [{"name": "leader", "question": "Who led?", "expectedAnswerContains": "APAC"}])
    document = asked(cli, "Who led?")
    [exchange] = document["exchanges"]
    assert (document["reply"]["answer"], exchange["request"]["question"]) == ("EMEA led.", "Who led?")
    assert "EMEA led." in exchange["rawReply"]


def test_a_case_brings_its_vars_and_run_sql_gives_rows(tmp_path, cli):
    with Server(lambda request: {"sql": f"SELECT {request.json['vars']['n']} AS n"}) as server:
        write_config(tmp_path, {"a": (server, {"runSql": True})}, warehouses={"shop": {"url": "demo"}})
        write_suite(tmp_path, [{"name": "c", "question": "How many?", "vars": {"n": 7}, "referenceSql": "SELECT 1"}])
        assert asked(cli, "s/c")["reply"]["rows"] == [{"n": 7}]


def test_it_needs_one_target(tmp_path, cli):
    write_config(tmp_path, {"a": {"type": "demo"}, "b": {"type": "demo"}})
    assert "choose one target with -t: a, b" in cli("ask", "Who led?").stderr
    assert asked(cli, "-t", "a", "What was total revenue?")["reply"]["rows"]
