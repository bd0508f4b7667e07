"""Named events, text events and JSON lines."""

import json

import pytest

from runner.core.errors import Fault
from runner.core.reply import Step
from tests.support.server import Response, events
from tests.targets.test_http import exchange

pytestmark = pytest.mark.anyio

RULES = {"token": {"delta": "@"}, "head": {"columns": "names"}, "table": {"moreRows": "data"}}
FAILED_CALL = ("call", {"name": "sql", "error": "boom"})


def lines(*items, kind="application/x-ndjson", end="\n"):
    text = end.join(map(json.dumps, items))
    return Response(headers={"content-type": kind}, chunks=[text[at : at + 7] for at in range(0, len(text), 7)])


async def test_each_name_of_event_has_its_rules():
    stream = events(
        ("thinking", {"delta": "Hmm."}),
        ("status", "working"),
        ("head", {"names": ["n"]}),
        ("table", {"data": [[1], [2]]}),
        ("token", "Up"),
        ("table", {"data": [[3]]}),
        {"model": "m1", "rows": []},
    )
    reply, _ = await exchange(stream, events=RULES)
    assert (reply.answer, reply.rows, reply.model) == ("Up", [{"n": 1}, {"n": 2}, {"n": 3}], "m1")


async def test_text_that_happens_to_be_json_stays_as_written():
    pieces = ["It is", " ", "1.50", " true", " null", " [1]", '{"a', " 007"]
    reply, _ = await exchange(events(*(("token", piece) for piece in pieces), ("token", '"\\n"')), events=RULES)
    assert reply.answer == "".join(pieces) + "\n"


@pytest.mark.parametrize(
    ("items", "rows"),
    [
        ([{"moreRows": []}], []),
        ([{"moreRows": {"n": 1}}, {"moreRows": {"n": 2}}], [{"n": 1}, {"n": 2}]),
        ([{"rows": [{"n": 1}]}, {"moreRows": [{"n": 2}]}], [{"n": 1}, {"n": 2}]),
        ([{"moreRows": [{"n": 1}]}, {"rows": [{"n": 2}]}], [{"n": 2}]),
        ([{"columns": ["a", "b"]}, {"moreRows": [1, 2]}], [{"a": 1, "b": 2}]),
    ],
)
async def test_more_rows_add_up(items, rows):
    assert (await exchange(events(*items)))[0].rows == rows


@pytest.mark.parametrize("end", ["\n", "\r\n\r\n"])
@pytest.mark.parametrize("kind", ["application/x-ndjson", "application/jsonl; v=1", "text/plain", "application/json"])
async def test_json_lines_are_events_named_by_their_type(kind, end):
    items = [{"type": "token", "text": "É"}, {"type": "thought", "delta": "x"}, {"event": "token", "text": "\u2028b"}]
    reply, _ = await exchange(lines(*items, kind=kind, end=end), events={"token": {"delta": "text"}})
    assert reply.answer == "É\u2028b"
    assert (reply.first_token_ms is not None) == (kind not in ("text/plain", "application/json"))


async def test_json_lines_in_the_default_protocol():
    assert (await exchange(lines({"delta": "a"}, {"delta": "b"})))[0].answer == "ab"


@pytest.mark.parametrize("settings", [{}, {"extract": {"delta": "delta"}}, {"events": {"token": {"delta": "delta"}}}])
async def test_a_line_that_was_cut_off_is_a_fault(settings):
    body = Response('{"type": "token", "delta": "a"}\n{"type": "tok', headers={"content-type": "application/x-ndjson"})
    with pytest.raises(Fault, match="broken JSON"):
        await exchange(body, **settings)


async def test_a_body_of_plain_text_is_the_answer_if_the_rule_says_so():
    body = Response("42.50", headers={"content-type": "text/plain"})
    assert (await exchange(body, extract={"answer": "@"}))[0].answer == "42.50"


@pytest.mark.parametrize(
    ("items", "settings", "unknown"),
    [
        ([FAILED_CALL], {"events": {"call": {"steps": "[{tool: name}]"}}}, False),
        ([FAILED_CALL], {"events": {"call": {"steps": "{tool: name, error: error}"}}}, False),
        ([{"steps": [{"tool": "sql"}], "error": "boom"}], {}, False),
        ([{"steps": [{"tool": "sql"}]}, ("tool_end", {"name": "sql", "error": "boom"})], {}, False),
        ([{"tool": "sql", "error": "boom"}], {}, True),
    ],
)
async def test_an_error_in_a_tools_event_is_that_steps(items, settings, unknown):
    reply, _ = await exchange(events(*items, {"answer": "Sorry."}), **settings)
    assert (reply.answer, reply.steps, reply.steps_unknown) == ("Sorry.", (Step("sql", error="boom"),), unknown)


@pytest.mark.parametrize("last", [{"type": "error", "message": "overloaded"}, ("status", {"error": "overloaded"})])
async def test_any_other_error_is_the_servers(last):
    with pytest.raises(Fault, match="overloaded") as raised:
        await exchange(events(("token", "EMEA"), last), events=RULES)
    assert raised.value.kind == "server"


async def test_rules_can_claim_the_error_event():
    reply, _ = await exchange(events(("error", {"error": "Out of scope."})), events={"error": {"refusal": "error"}})
    assert reply.refusal == "Out of scope."


def unended(last, *, framed):
    body = f"event: token\ndata: Up\n\n{last}"
    return Response(body, headers={"content-type": "text/event-stream"}, framed=framed)


@pytest.mark.parametrize("last", ["event: token\ndata: wa", "event: tok", 'event: table\ndata: {"da'])
async def test_a_connection_that_closes_within_a_line_is_a_fault_to_retry(last):
    with pytest.raises(Fault, match="middle of an event") as caught:
        await exchange(unended(last, framed=False), events=RULES)
    assert caught.value.kind == "connection"


@pytest.mark.parametrize(
    ("last", "framed", "answer"),
    [("event: token\ndata: ward", True, "Upward"), ("event: token\ndata: ward\n", False, "Upward")]
    + [(last, False, "Up") for last in ("data: [DONE]", 'data: {"model": "m"}')],
)
async def test_a_last_event_that_is_whole_needs_no_blank_line(last, framed, answer):
    reply, _ = await exchange(unended(last, framed=framed), events=RULES)
    assert reply.answer == answer


@pytest.mark.parametrize(
    "last",
    [
        'data: {"type": "RUN_ERROR", "message": "down"}',
        "event: RunError\ndata: down",
        "event: Error\ndata: down",
        "event: response.failed\ndata: {}",
        "event: thread.run.failed\ndata: {}",
        "event: error",
        '{"error": {"message": "down"}}',
    ],
)
async def test_half_an_answer_before_a_failure_is_never_scored(last):
    with pytest.raises(Fault, match="reported an error") as caught:
        await exchange(unended(f"{last}\n\n", framed=True), events=RULES)
    assert caught.value.kind == "server"


async def test_a_quoted_word_keeps_its_quotes_and_its_space():
    reply, _ = await exchange(events(("token", "It is"), ("token", ' "EMEA"')), events=RULES)
    assert reply.answer == 'It is "EMEA"'


@pytest.mark.parametrize(("sent", "stated"), [("latin-1", "ISO-8859-1"), ("utf-16", "utf-16"), ("utf-8-sig", "x")])
async def test_plain_text_is_read_in_its_charset(sent, stated):
    body = Response("Zürich".encode(sent), headers={"content-type": f"text/plain; charset={stated}"})
    assert (await exchange(body, extract={"answer": "@"}))[0].answer == "Zürich"


async def test_an_empty_body_is_no_answer():
    with pytest.raises(Fault, match="empty body"):
        await exchange(Response("", headers={"content-type": "text/plain"}), extract={"answer": "@"})
