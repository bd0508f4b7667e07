"""A reply that holds only an error is a fault of the target, and is never scored as an answer."""

import json

import pytest

from runner.core.errors import Fault
from runner.targets.http.rules import Extract
from runner.targets.output import read_output
from runner.targets.protocol import to_reply
from tests.targets.test_http import exchange


@pytest.mark.parametrize("empty", [{}, {"sql": None}, {"answer": None, "sql": ""}, {"answer": "", "rows": []}])
@pytest.mark.parametrize(
    "read",
    [
        to_reply,
        lambda data: read_output(json.dumps(data), None),
        lambda data: read_output(json.dumps(data), Extract(answer="answer", rows="rows")),
    ],
)
def test_an_error_alone_is_a_fault(read, empty):
    with pytest.raises(Fault, match="its error is: warehouse down"):
        read(empty | {"error": "warehouse down"})


def test_an_error_beside_a_query_or_an_empty_error_is_scored():
    assert to_reply({"sql": "SELECT nope", "error": "no such column"}).sql == "SELECT nope"
    assert to_reply({"sql": None, "error": None}).sql is None
    assert to_reply({"rows": [], "error": None}).rows == []


@pytest.mark.anyio
async def test_an_error_is_seen_beside_rules_that_find_nothing():
    with pytest.raises(Fault, match="its error is: overloaded"):
        await exchange({"data": [], "error": "overloaded"}, extract={"rows": "data"})


@pytest.mark.parametrize(("text", "warnings"), [('starting\n{"rows": []}', 1), ('{"rows": [', 1), ("No {rows}.", 0)])
def test_output_that_is_nearly_a_reply_is_text_with_a_warning(text, warnings):
    reply = read_output(text, None)
    assert (reply.answer, len(reply.warnings)) == (text, warnings)


def test_json_of_another_shape_is_text_with_a_warning_and_a_number_stays_as_written():
    assert "set extract" in read_output('{"result": "EMEA"}', None).warnings[0]
    assert read_output("1204.50\n", Extract(answer="@")).answer == "1204.50"
