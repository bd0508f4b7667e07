"""Saiku and Omni through the real command."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.support.omni import KEY, MODEL, Omni, query_action, trace
from tests.support.saiku import PASSWORD, USERNAME, Saiku, answered, degraded, result
from tests.support.server import Server

BY_COUNTRY = [{"Store Country": "USA", "Store Sales": 565238.13}]
BY_FAMILY = [{"Product Family": "Drink", "Unit Sales": 24597.0}, {"Product Family": "Food", "Unit Sales": 191940.0}]
OMNI_SUITE = """
name: revenue
defaults:
  referenceQuery: {table: orders, fields: [orders.region, orders.revenue]}
cases:
  - {name: first, question: Revenue by region}
  - {name: second, question: Sales by region}
"""


def configure(folder, **target):
    settings = {"limits": {"requestsPerMinute": 60_000}, "retries": 0, **target}
    (folder / "evals.yaml").write_text(json.dumps({"targets": {"it": settings}}))


def verdicts(done):
    return [(outcome["status"], outcome["cause"]) for outcome in json.loads(done.stdout)["suites"][0]["outcomes"]]


def foodmart(**wrong):
    def ask(body):
        if "country" in body["question"]:
            return wrong.get("country", answered(result(*BY_COUNTRY)))
        if "Product Family" in body["question"]:
            return wrong.get("family", answered(result(*reversed(BY_FAMILY))))
        return degraded("OFF_TOPIC: I only answer questions about this cube.")

    return Saiku(ask, lambda body: result(*(BY_COUNTRY if body["rows"][0]["dimension"] == "Store" else BY_FAMILY)))


@pytest.fixture
def run_foodmart(cli, tmp_path, shared):
    def run(stand_in, password=PASSWORD):
        with Server(stand_in) as server:
            configure(tmp_path, type="saiku", url=server.url, username=USERNAME, password=password)
            return cli("run", shared / "data/saiku/foodmart-sales.eval.yaml", "--format", "json")

    return run


def test_saikus_own_suite_runs_unchanged(run_foodmart):
    done = run_foodmart(foodmart())
    assert (done.returncode, verdicts(done)) == (0, [("PASS", None)] * 4)


def test_a_bad_query_fails_and_a_provider_outage_is_degraded(run_foodmart):
    bad_query = answered(result(status="VALIDATION_ERROR", error="Unknown level"))
    done = run_foodmart(foodmart(country=bad_query, family=degraded("HTTP 529: busy")))
    assert (done.returncode, verdicts(done)[:2]) == (1, [("FAIL", None), ("DEGRADED", "target")])


def test_validate_runs_reference_queries_and_asks_nothing(cli, tmp_path, shared):
    asked = []
    empty = Saiku(asked.append, lambda body: result())
    with Server(empty) as server:
        configure(tmp_path, type="saiku", url=server.url, username=USERNAME, password=PASSWORD)
        done = cli("validate", shared / "data/saiku/foodmart-sales.eval.yaml", "--references", "--format", "json")
    assert [each["code"] for each in json.loads(done.stdout)["warnings"]] == ["EMPTY_REFERENCE"] * 2
    assert asked == []


def test_a_wrong_password_is_tried_once(run_foodmart):
    stand_in = foodmart()
    done = run_foodmart(stand_in, "not the password")
    assert (done.returncode, verdicts(done)) == (2, [("DEGRADED", "target")] * 4)
    assert stand_in.failed_logins == done.stderr.count("credentials were refused") == 1


@pytest.fixture
def omni(tmp_path):
    stand_in = Omni(rows=[{"Region": "EMEA", "Revenue": "1204.5"}])
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites/revenue.eval.yaml").write_text(OMNI_SUITE)
    with Server(stand_in) as server:
        configure(tmp_path, type="omni", url=server.url, apiKey=KEY, modelId=MODEL, pollInterval=0.02)
        yield stand_in


def states(omni):
    return [job.state for job in list(omni.jobs.values())]  # a copy, as the server adds to it


@contextmanager
def polling(omni, folder):
    """A run whose two jobs have been polled, and so stored, and do not end."""
    omni.held = True
    with subprocess.Popen([sys.executable, "-m", "runner", "run"], cwd=folder) as process:
        try:
            while states(omni) != ["EXECUTING"] * 2:
                assert process.poll() is None
                time.sleep(0.01)
            yield process
        finally:
            process.kill()
    omni.held = False


def test_omnis_rows_are_compared_with_a_reference_query(cli, omni):
    done = cli("run", "--format", "json")
    assert (done.returncode, verdicts(done), len(omni.calls("run"))) == (0, [("PASS", None)] * 2, 1)
    omni.result = trace(query_action("Region,Revenue\nEMEA,7", 1))
    assert verdicts(cli("run", "--format", "json")) == [("FAIL", None)] * 2


def test_truncated_rows_get_no_verdict(cli, omni):
    omni.result = trace(query_action('Region,Revenue\n# FIRST 1 ROWS:\nEMEA,"1,204.50"', 900, truncated=True))
    assert verdicts(cli("run", "--format", "json")) == [("DEGRADED", "target")] * 2


def test_cancelling_a_run_cancels_its_jobs(cli, omni, tmp_path):
    with polling(omni, tmp_path) as process:
        assert cli("cancel", "latest").returncode == 0
        assert process.wait() == 130
    assert states(omni) == ["CANCELLED"] * 2
    assert cli("resume", "latest").returncode == 0
    assert states(omni) == ["CANCELLED"] * 2 + ["COMPLETE"] * 2


def test_an_interrupt_cancels_jobs_too(omni, tmp_path):
    with polling(omni, tmp_path) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert states(omni) == ["CANCELLED"] * 2


def test_a_resume_after_a_kill_polls_the_stored_jobs(cli, omni, tmp_path):
    with polling(omni, tmp_path) as process:
        process.kill()
    done = cli("resume", "latest", "--format", "json")
    assert (done.returncode, verdicts(done)) == (0, [("PASS", None)] * 2)
    assert states(omni) == ["COMPLETE"] * 2
