"""Conversations, and the replies of Saiku, Omni and MCP, score the same live, rescored, replayed and reused."""

import json
import sys
from random import Random

from tests.engine.test_one_reply import statuses, three_ways
from tests.support import omni, saiku
from tests.support.odd_replies import SECRET, case_for, json_reply
from tests.support.project import report, write_config, write_suite
from tests.support.server import Response, Server

CUBE = {"connectionName": "c", "catalog": "c", "schema": "s", "cubeName": "Sales"}
MCP_SERVER = """
import json
from mcp.server.mcpserver import MCPServer
from tests.support.odd_replies import json_reply

server = MCPServer("odd", log_level="CRITICAL")

@server.tool()
def ask(question: str, history: list | None = None) -> str:
    return json.dumps(json_reply(int(question.split()[1].rstrip("."))))

server.run()
"""


def seed_of(question):
    return int(question.split()[1].rstrip("."))


def conversations(count):
    """The first turn checks little, so that most go on to the turns that may fail."""
    for n in range(count):
        turns = [case_for(seed) for seed in Random(n).choices(range(30), k=1 + n % 2)]
        first = {"question": f"item {n}.", "forbiddenAnswerContains": ["nothing"]}
        yield {"name": f"talk-{n}", "turns": [first, *({k: v for k, v in t.items() if k != "name"} for t in turns)]}


class OddOmni(omni.Omni):
    def _result(self, job):
        reply = json_reply(seed_of(job.body["prompt"]))
        table = "a,b\n" + ",".join(json.dumps(str(cell)) for cell in reply["rows"][0].values())
        self.result = omni.trace(omni.query_action(table, 1), message=reply["answer"])
        return super()._result(job)


def test_any_conversation_with_any_service_gets_one_verdict(cli, tmp_path):
    def agent(request):
        seed = seed_of(request.json["question"])
        return Response("", 400) if seed % 11 == 10 else json_reply(seed)

    def cube(body):
        return saiku.answered(saiku.result(*json_reply(seed_of(body["question"]))["rows"]))

    (tmp_path / "server.py").write_text(MCP_SERVER)
    with Server(agent) as http, Server(saiku.Saiku(cube)) as olap, Server(OddOmni()) as jobs:
        unlimited = {"limits": {"concurrency": 8, "requestsPerMinute": 1e6}}
        login = {"username": saiku.USERNAME, "password": saiku.PASSWORD}
        key = {"apiKey": omni.KEY, "modelId": omni.MODEL, "pollInterval": 0.01}
        targets = {
            "http": (http, {"headers": {"X-Tenant-Key": SECRET}}),
            "saiku": {"type": "saiku", "url": olap.url, **login, **unlimited},
            "omni": {"type": "omni", "url": jobs.url, **key, **unlimited},
            "mcp": {"type": "mcp", "command": [sys.executable, "server.py"], "tool": "ask"},
        }
        write_config(tmp_path, targets)
        write_suite(tmp_path, [*map(case_for, range(15)), *conversations(15)], cube=CUBE)
        live = three_ways(cli, tmp_path)
        cli("run", "--reuse", json.loads((tmp_path / "live" / "report.json").read_text())["runId"])
    assert statuses(cli) == live
    assert all(target["reused"] for target in report(cli)["targets"])
    for target in targets:
        assert {"PASS", "FAIL"} <= {s for (name, case), s in live.items() if name == target and "talk" in case}
    assert SECRET not in (tmp_path / "run.jsonl").read_text()
