"""A reply scores the same live, after a rescore, and after an export and a replay."""

import csv
import gzip
import io
import json
import sys
import zlib
from random import Random

import pytest

from runner.core import jsonio
from runner.core.outcome import Result, Trace
from runner.core.reply import Reply, Step
from runner.core.secrets import Secrets
from runner.loading.target_types import BUILT_IN
from runner.store import browsing, results, rows, runs
from runner.targets.normalize import MAX_DEPTH, normalized
from tests.support import providers
from tests.support.odd_replies import CASES, SECRET, case_for, json_reply, python_reply
from tests.support.project import case, number, report, verdicts, write_config, write_suite
from tests.support.server import Response, Server, script
from tests.support.stored import outcome


def statuses(cli):
    return {(target, name): status for _, target, name, _, status in verdicts(report(cli))}


def three_ways(cli, folder, **replaying):
    """The live verdicts, once they are shown to survive a rescore and a replay, and to be readable."""
    assert "Traceback" not in cli("run", "--out", "live").stderr
    live = statuses(cli)
    for command in (["export", "latest", "--out", "run.jsonl"], ["bundle", "latest"]):
        assert (done := cli(*command)).returncode == 0, done.stderr
    assert "Traceback" not in cli("rescore", "latest").stderr
    assert statuses(cli) == live
    replays = {target: {"type": "replay", "file": "run.jsonl", "target": target} for target, _ in live}
    write_config(folder, replays, name="replay.yaml", **replaying)
    assert "reports written" in (done := cli("run", "-c", "replay.yaml")).stderr, done.stderr
    assert statuses(cli) == live
    return live


def test_any_reply_from_any_type_of_target_gets_one_verdict(cli, tmp_path):
    (tmp_path / "agent.py").write_text(
        "from tests.support.odd_replies import python_reply\n"
        "def ask(request): return python_reply(int(request['case'][5:]))"
    )
    recorded = (json.dumps({"case": f"case-{n}", **json_reply(n)}) for n in range(CASES))
    (tmp_path / "recorded.jsonl").write_text("\n".join(recorded))
    program = [sys.executable, "-S", "-c", "import sys; print(open(sys.argv[1] + '.json').read())", "{{case}}"]
    for n in range(CASES):
        (tmp_path / f"case-{n}.json").write_text(json.dumps(json_reply(n)))

    def said(request):
        n = int(request.json["messages"][-1]["content"].split()[1].rstrip("."))
        return providers.provider(providers.reply(json_reply(n)["answer"]))(request)

    with Server(lambda request: json_reply(number(request))) as agent, Server(said) as model:
        targets = {
            "http": (agent, {"headers": {"X-Tenant-Key": SECRET}}),
            "python": {"type": "python", "function": "agent:ask"},
            "replay": {"type": "replay", "file": "recorded.jsonl"},
            "model": {"type": "model", "api": "openai-chat", "baseUrl": model.url, "model": "m"},
            "demo": {"type": "demo"},
        } | ({"command": {"type": "command", "command": program}} if "command" in BUILT_IN else {})
        write_config(tmp_path, targets)
        write_suite(tmp_path, [case_for(n) for n in range(CASES)])
        live = three_ways(cli, tmp_path)
    for target in ("http", "python", "replay"):
        assert {"PASS", "FAIL"} <= {status for (name, _), status in live.items() if name == target}
    assert SECRET not in (tmp_path / "run.jsonl").read_text()


def test_a_reply_is_stored_as_exactly_the_value_that_was_scored():
    for seed in range(300):
        given = python_reply(seed)
        reply = normalized(Reply(rows=given["rows"], steps=(Step("t", given["steps"][0]["input"]),)))
        for large in (False, True):
            stored = rows.decode(rows.encode(0, Result(outcome(0), Trace(reply)), Secrets(), large)).trace.reply
            assert repr(stored) == repr(reply)


def test_a_large_document_is_read_and_written_as_a_small_one_is():
    for seed in range(5):
        rows = [row for n in Random(seed).choices(range(CASES), k=900) for row in json_reply(n)["rows"]]
        value = jsonio.loads(jsonio.dumps(jsonio.loads(json.dumps({"a": [{"rows": rows}], "b": "x" * 70_000}))))
        assert b"".join(jsonio.pieces(value)) == jsonio.dumps(value)
        assert repr(jsonio.consume(bytearray(jsonio.dumps(value)))) == repr(value)
    assert jsonio.consume(bytearray(rb'["\ud83d", NaN]')) == ["\ufffd", None]


def test_a_missing_value_is_null_and_the_text_nan_is_text(cli, tmp_path):
    (tmp_path / "agent.py").write_text(
        "import numpy\n"
        "class NAType: pass\n"  # as pandas names it
        "values = [float('nan'), numpy.float32('nan'), numpy.datetime64('NaT'), NAType(), 'NaN']\n"
        "def ask(request): return [{'growth': values[int(request['case'][5:])]}]"
    )
    warehouses = {"warehouses": {"w": {"url": "demo"}}}
    with Server(lambda request: {"rows": [{"growth": "NaN" if number(request) == 4 else float("nan")}]}) as agent:
        write_config(tmp_path, {"a": agent, "b": {"type": "python", "function": "agent:ask"}}, **warehouses)
        checks = {"expectedAnswerContains": None, "referenceSql": "select null as growth"}
        write_suite(tmp_path, [case(n, **checks) for n in range(5)])
        live = three_ways(cli, tmp_path, **warehouses)
    assert list(live.values()) == 2 * (4 * ["PASS"] + ["FAIL"])


@pytest.mark.parametrize("cases", ["c.jsonl", "[{name: c, question: q, expectedRows: [{a: .nan, b: -.inf}]}]"])
def test_nan_in_expected_rows_is_null(cli, tmp_path, cases):
    (tmp_path / "c.jsonl").write_text('{"name": "c", "question": "q", "expectedRows": [{"a": NaN, "b": -Infinity}]}')
    (tmp_path / "s.yaml").write_text(f"name: s\ncases: {cases}")
    with Server(lambda request: {"rows": [{"a": None, "b": float("-inf")}]}) as agent:
        write_config(tmp_path, {"a": agent})
        assert (done := cli("run", "s.yaml")).returncode == 0, done.stderr


def test_nesting_past_the_limit_is_refused_on_the_way_in(cli, tmp_path):
    depths = [MAX_DEPTH, MAX_DEPTH + 1, 198, 5000]

    def nested(request):
        depth = depths[number(request)]
        return Response(f'{{"answer": "item 0.", "steps": [{{"tool": "t", "input": {"[" * depth}{"]" * depth}}}]}}')

    with Server(nested) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, len(depths))
        assert list(three_ways(cli, tmp_path).values()) == ["PASS", "DEGRADED", "DEGRADED", "DEGRADED"]
    assert "nested more than 100 levels" in (tmp_path / "live" / "report.json").read_text()


def test_a_deep_trace_from_before_the_limit_can_be_read(cli, tmp_path, db):
    with Server(lambda request: {"answer": "item 0.", "steps": [{"tool": "t", "input": 7}]}) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 1)
        cli("run")
    [stored] = db.execute("SELECT trace FROM results").fetchone()
    trace = stored if stored.startswith(b"{") else zlib.decompress(stored)
    db.execute("UPDATE results SET trace = ?", (trace.replace(b'"input":7', b'"input":' + b"[" * 198 + b"]" * 198),))
    assert "[" * 198 in cli("export", "latest").stdout
    assert "Traceback" not in cli("rescore", "latest").stderr


def test_a_compressed_stream_that_is_cut_off_is_retried_and_then_degraded(cli, tmp_path):
    packer = zlib.compressobj(wbits=31)
    half = packer.compress(b'data: {"delta": "item "}\n\n') + packer.flush(zlib.Z_SYNC_FLUSH)
    members = gzip.compress(b'data: {"delta": "item "}\n\n') + gzip.compress(b'data: {"delta": "0."}\n\n')
    headers = {"content-type": "text/event-stream", "content-encoding": "gzip"}
    cut, whole = Response(half, headers=headers), Response(members, headers=headers)
    with Server(script(cut)) as always, Server(script(cut, whole)) as once:
        write_config(tmp_path, {"always": (always, {"retries": 1}), "once": once})
        write_suite(tmp_path, 1)
        assert cli("run").returncode == 2
        assert (len(always.requests), len(once.requests)) == (2, 2)
    assert list(statuses(cli).values()) == ["DEGRADED", "PASS"]


def test_an_export_holds_the_sql_and_every_references_rows(cli, tmp_path):
    with Server(lambda request: {"rows": [{"n": 2}], "sql": "select 2"}) as agent:
        write_config(tmp_path, {"a": agent}, warehouses={"w": {"url": "demo"}})
        write_suite(tmp_path, [{"name": "c", "question": "q", "referenceSql": ["select 1 as n", "select 2 as n"]}])
        assert cli("run").returncode == 0
    assert json.loads(cli("export", "latest").stdout)["rowsByReference"] == [[{"n": 1}], [{"n": 2}]]
    [row] = csv.DictReader(io.StringIO(cli("export", "latest", "--format", "csv").stdout))
    assert row["sql"] == "select 2"


def test_a_cases_history_leaves_out_its_earlier_versions(cli, tmp_path, db):
    with Server(lambda request: {"answer": "item 0."}) as agent:
        write_config(tmp_path, {"a": agent})
        for fields in ({}, {"expectedAnswerContains": ["x"]}, {"expectedAnswerContains": ["x"], "notes": "n"}):
            write_suite(tmp_path, [case(0, **fields)])
            cli("run")
    run = runs.find(db, "latest")
    [latest] = results.outcomes(db, run)
    assert [each.status for each in browsing.history(db, latest, 9, as_in=run)] == ["FAIL", "FAIL"]
