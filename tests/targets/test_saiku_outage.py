"""Saiku sends one error for a query that breaks and for a warehouse that is down."""

import json

from tests.support.project import write_suite
from tests.support.saiku import NOT_EXECUTED, PASSWORD, USERNAME, Saiku, answered, invalid, result
from tests.support.server import Response, Server

CUBE = {"connectionName": "c", "catalog": "F", "schema": "F", "cubeName": "Sales"}
DOWN, UP = Response(NOT_EXECUTED, 500), result({"Sales": 1})


def verdicts(done):
    return {each["caseName"]: each["status"] for each in json.loads(done.stdout)["suites"][0]["outcomes"]}


def run(cli, folder, query, **cases):
    def ask(body):
        return answered(result(status="VALIDATION_ERROR") if body["question"] == "invalid" else NOT_EXECUTED)

    write_suite(folder, [{"name": name, "question": name, **checks} for name, checks in cases.items()], cube=CUBE)
    with Server(Saiku(ask, lambda body: query(body["measures"][0]["name"]))) as server:
        target = {"type": "saiku", "url": server.url, "username": USERNAME, "password": PASSWORD, "retries": 0}
        target["limits"] = {"requestsPerMinute": 60_000}
        (folder / "evals.yaml").write_text(json.dumps({"targets": {"it": target}}))
        return cli("run", "--format", "json")


def reference(measure):
    return {"referenceQuery": {"measures": [{"name": measure}]}}


def test_an_outage_is_degraded_with_or_without_a_reference_and_stays_so(cli, tmp_path):
    done = run(
        cli,
        tmp_path,
        lambda measure: invalid("measures") if measure == "Typo" else DOWN,
        live=reference("Cost"),
        written={"expectedRows": [{"Sales": 1}]},
        mistyped=reference("Typo"),
    )
    assert (done.returncode, set(verdicts(done).values())) == (2, {"DEGRADED"})
    assert "warehouse seems to be down" in done.stdout
    assert verdicts(cli("rescore", "latest", "--format", "json")) == verdicts(done)


def test_the_agent_is_blamed_only_where_a_query_that_should_work_does(cli, tmp_path):
    began = iter([UP])  # the outage begins after this reference's first run
    replies = {"Cost": lambda: UP, "Store Sales": lambda: UP, "Late": lambda: next(began, DOWN), "Down": lambda: DOWN}
    done = run(
        cli,
        tmp_path,
        lambda measure: replies[measure](),
        live=reference("Cost"),
        written={"expectedRows": [{"Sales": 1}]},
        late=reference("Late"),
        invalid=reference("Down"),
    )
    assert verdicts(done) == {"live": "FAIL", "written": "FAIL", "late": "DEGRADED", "invalid": "FAIL"}
