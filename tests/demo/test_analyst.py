import sqlite3
from contextlib import closing
from datetime import date

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.demo import build_warehouse, serve
from runner.demo.analyst import DemoAnalyst
from runner.demo.periods import find_period
from runner.demo.vocabulary import DIMENSIONS, MEASURES, OPERATORS, VALUES

PHRASES = [
    *MEASURES,
    *OPERATORS,
    *VALUES,
    *(f"{how} {name}" for name in DIMENSIONS for how in ("by", "pivoted by", "and")),
    *("map", "trend", "top 2", "lowest", "sample of 3", "in hours", "called select", "2031", "last 999 years", "'; --"),
]
questions = st.lists(st.sampled_from(PHRASES) | st.text(max_size=5), max_size=7).map(" ".join)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return build_warehouse(tmp_path_factory.mktemp("a folder #1"))


@pytest.fixture(scope="module")
def db(warehouse):
    with closing(sqlite3.connect(warehouse)) as db:
        db.row_factory = sqlite3.Row
        yield db


def test_the_warehouse_is_the_same_every_time(warehouse, tmp_path):
    build_warehouse(tmp_path)
    assert build_warehouse(tmp_path).read_bytes() == warehouse.read_bytes()


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("last week", "2025-06-09", "2025-06-16"),
        ("this month", "2025-06-01", "2025-07-01"),
        ("last 2 quarters", "2024-10-01", "2025-04-01"),
        ("last fiscal year", "2024-02-01", "2025-02-01"),
        ("this fiscal quarter", "2025-05-01", "2025-08-01"),
        ("q4 of fiscal 2023", "2023-11-01", "2024-02-01"),
        ("q2 2024", "2024-04-01", "2024-07-01"),
    ],
)
def test_periods(text, first, after):
    assert find_period(text, buggy=False) == (date.fromisoformat(first), date.fromisoformat(after))


def test_it_answers_a_question_that_no_suite_has_from_the_data_as_it_stands(tmp_path):
    with closing(sqlite3.connect(build_warehouse(tmp_path))) as db:
        db.row_factory = sqlite3.Row
        db.execute("UPDATE orders SET quantity = 0")
        db.execute("INSERT INTO orders VALUES (NULL, '2023-03-05', 6, 1, 1, 'Phone', 77, 1, 0, 1)")
        reply = DemoAnalyst(db, buggy=False).reply("Phone units in Norway by weekday in Q1 2023, top 1")
    assert reply["rows"] == [{"weekday": "Sun", "units": 77}]


def test_a_retry_follows_a_real_error(db):
    steps = DemoAnalyst(db, buggy=False).reply("Revenue by brand")["steps"]
    assert [(step.tool, step.error) for step in steps] == [
        ("search_fields", None),
        ("run_sql", "no such column: products.brand"),
        ("describe_table", None),
        ("run_sql", None),
    ]


@given(question=questions, earlier=st.lists(questions, max_size=1), buggy=st.booleans())
def test_any_question_gets_an_answer_or_a_refusal(db, question, earlier, buggy):
    reply = DemoAnalyst(db, buggy=buggy).reply(question, earlier)
    assert ("answer" in reply) != ("refusal" in reply)
    assert all(step.error.startswith("no such column") for step in reply["steps"] if step.error)


@pytest.mark.anyio
async def test_it_speaks_the_default_protocol(warehouse):
    history = [{"role": "user", "content": "Tickets this month"}, {"role": "assistant", "content": "Revenue is next."}]
    async with serve(warehouse, buggy=False) as url, httpx.AsyncClient(trust_env=False) as client:
        reply = (await client.post(url, json={"question": "And last month?", "history": history, "case": "c"})).json()
        assert (await client.post(url, content=b"not json")).status_code == 400
    assert reply["rows"] == [{"tickets": 31}]
    assert reply["steps"][-1]["output"] == {"rowCount": 1, "preview": [{"tickets": 31}]}
