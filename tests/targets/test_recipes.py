"""The recipes in the docs, each against a stand-in that follows its service's wire format."""

import base64
import json
import os
import re
import textwrap
from pathlib import Path
from uuid import UUID

import pytest

from tests.support.project import report, verdicts, write_suite
from tests.support.server import Response, Server, events

PAGE = (Path(__file__).parents[2] / "docs" / "targets" / "http.md").read_text()
RECIPES = {text.partition(":")[0]: text for text in re.findall(r"```yaml\n(.*?)```", PAGE.split("## Recipes")[1], re.S)}
REVENUE = {"right": 1204.5, "wrong": 99}  # by question; for "chat" the agent only talks, and for "down" it breaks


def query(question):
    return f"SELECT 'EMEA' AS region, {REVENUE[question]} AS revenue"


def rows(question):
    return [{"region": "EMEA", "revenue": REVENUE[question]}]


def genie():
    polled = set()

    def handle(request):
        if request.path == "/oidc/v1/token":
            assert request.headers["authorization"] == "Basic " + base64.b64encode(b"id:secret").decode()
            assert request.body == b"grant_type=client_credentials&scope=all-apis"
            return {"access_token": "genie-token", "token_type": "Bearer", "expires_in": 3600}
        assert request.headers["authorization"] == "Bearer genie-token"
        path = request.path.removeprefix("/api/2.0/genie/spaces/space/")
        if (request.method, path) == ("POST", "start-conversation"):
            return {"conversation_id": "c1", "message_id": request.json["content"], "message": {"status": "SUBMITTED"}}
        question, result = re.fullmatch(
            r"conversations/c1/messages/(\w+)(/attachments/a2/query-result)?", path
        ).groups()
        if result:
            manifest = {"schema": {"columns": [{"name": "region"}, {"name": "revenue"}]}}
            data = {"data_array": [["EMEA", str(REVENUE[question])]]}
            return {"statement_response": {"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": data}}
        if question == "right" and question not in polled:
            polled.add(question)
            return {"status": "EXECUTING_QUERY"}
        if question == "down":
            return {"status": "FAILED", "error": {"error": "The warehouse is stopped."}}
        attachments = [{"attachment_id": "a1", "text": {"content": "EMEA led."}}]
        if question in REVENUE:
            attachments.append({"attachment_id": "a2", "query": {"query": query(question)}})
        return {"status": "COMPLETED", "content": question, "attachments": attachments}

    return handle


def cortex(request):
    assert (request.path, request.headers["authorization"]) == ("/api/v2/cortex/analyst/message", "Bearer pat")
    assert request.json["semantic_view"] == "view"
    question = request.json["messages"][-1]["content"][0]["text"]
    if question == "down":
        return Response({"message": "The semantic view does not exist.", "code": "392700"}, 404)
    if question in REVENUE:
        second = {"type": "sql", "statement": query(question), "confidence": {}}
    else:
        second = {"type": "suggestions", "suggestions": ["Which region led?"]}
    return {
        "request_id": "r",
        "message": {"role": "analyst", "content": [{"type": "text", "text": "EMEA led."}, second]},
    }


def langgraph(request):
    assert UUID(re.fullmatch(r"/threads/(.+)/runs/stream", request.path)[1])
    assert (request.json["if_not_exists"], request.json["stream_mode"]) == ("create", "updates")
    question = request.json["input"]["messages"][-1]["content"]
    stream = [("metadata", {"run_id": "r", "attempt": 1})]
    if question == "down":
        return events(*stream, ("error", {"error": "RuntimeError", "message": "The model is down."}))
    if question in REVENUE:
        call = {"type": "ai", "content": "", "tool_calls": [{"name": "run_sql", "args": {"query": query(question)}}]}
        result = {"type": "tool", "name": "run_sql", "content": json.dumps(rows(question)), "status": "success"}
        stream += [("updates", {"agent": {"messages": [call]}}), ("updates", {"tools": {"messages": [result]}})]
    content = "EMEA led." if question in REVENUE else [{"type": "text", "text": "EMEA led."}]
    return events(*stream, ("updates", {"agent": {"messages": [{"type": "ai", "content": content, "tool_calls": []}]}}))


def vanna(request):
    assert request.path == "/api/vanna/v2/chat_poll" and request.json["conversation_id"]
    question = request.json["message"]
    parts = [("status_bar_update", {"status": "working", "message": "Processing"})]
    if question in REVENUE:
        parts.append(("dataframe", {"data": rows(question), "columns": ["region", "revenue"]}))
    parts.append(("status_card", {"status": "error"}) if question == "down" else ("text", {"content": "EMEA led."}))
    return {"chunks": [{"rich": {"type": kind, "data": data}, "simple": None} for kind, data in parts]}


@pytest.mark.parametrize("name", ["genie", "cortex", "langgraph", "vanna"])
def test_a_recipe_passes_a_right_answer_and_fails_a_wrong_one(tmp_path, cli, name):
    assert len(RECIPES[name].splitlines()) <= 12
    target = textwrap.indent(RECIPES[name] + "  retries: 0\n", "  ")
    (tmp_path / "evals.yaml").write_text(f"warehouses: {{shop: {{url: demo}}}}\ntargets:\n{target}")
    cases = [{"name": each, "question": each, "expectedRows": rows("right")} for each in (*REVENUE, "down")]
    intent = "CLARIFY" if name == "cortex" else "INSIGHT"
    chat = {"name": "chat", "question": "chat", "expectedAnswerContains": "EMEA led.", "expectedIntent": intent}
    write_suite(tmp_path, [*cases, chat])
    with Server({"genie": genie(), "cortex": cortex, "langgraph": langgraph, "vanna": vanna}[name]) as server:
        variables = dict.fromkeys(("DATABRICKS_HOST", "SNOWFLAKE_URL", "LANGGRAPH_URL", "VANNA_URL"), server.url)
        variables |= {"GENIE_SPACE": "space", "CLIENT_ID": "id", "CLIENT_SECRET": "secret"}
        done = cli("run", env=os.environ | variables | {"SNOWFLAKE_PAT": "pat", "SEMANTIC_VIEW": "view"})
    statuses = {case: status for _, _, case, _, status in verdicts(report(cli))}
    assert statuses == {"right": "PASS", "wrong": "FAIL", "down": "DEGRADED", "chat": "PASS"}, done.stdout
