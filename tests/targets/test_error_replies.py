"""A reply that holds only an error is a fault of the target, and is never scored as an answer."""

import json

import pytest

from runner.core.errors import Fault
from runner.targets.output import read_output
from runner.targets.protocol import to_reply


@pytest.mark.parametrize("empty", [{}, {"sql": None}, {"answer": None, "rows": None, "sql": ""}])
@pytest.mark.parametrize("read", [to_reply, lambda data: read_output(json.dumps(data), None)])
def test_an_error_alone_is_a_fault(read, empty):
    with pytest.raises(Fault, match="its error is: warehouse down"):
        read(empty | {"error": "warehouse down"})


def test_an_error_beside_a_query_or_an_empty_error_is_scored():
    assert to_reply({"sql": "SELECT nope", "error": "no such column"}).sql == "SELECT nope"
    assert to_reply({"sql": None, "error": None}).sql is None
