import json
import os
from base64 import b64encode

import pytest

from tests.support.project import case, echo, write_config, write_suite
from tests.support.server import HANG, RESET, Response, Server, free_port
from tests.support.serving import serving

PASSWORD = "a-long-password"
GREEN = {
    "suites": 1,
    "total": 4,
    "passed": 4,
    "results": [
        {
            "suiteName": "shop",
            "runId": 7,
            "passed": 4,
            "total": 4,
            "oneLine": "4/4 passed, 0 failed, 0 degraded, 0 skipped",
        }
    ],
    "skipped": [],
    "hasFailures": False,
    "summary": "4/4 cases passed across 1 suite(s)",
}
SKIPPED = GREEN | {"skipped": [{"suiteName": "bad.eval.yaml", "reason": "MISSING_FIELD: name"}], "hasFailures": True}
ALL_SKIPPED = SKIPPED | {"suites": 0, "total": 0, "passed": 0, "results": []}
EMPTY = {"suiteName": "none", "passed": 0, "total": 0}


@pytest.fixture(autouse=True)
def no_password(monkeypatch):
    monkeypatch.delenv("EVALRUNNER_PASSWORD", raising=False)


def basic(credentials):
    return f"Basic {b64encode(credentials.encode()).decode()}"


@pytest.mark.parametrize(
    ("suffix", "flags", "path", "credentials"),
    [
        ("", [], "", "admin:admin"),
        ("/", ["-u", "ci", "-p", "pé:ss"], "", "ci:pé:ss"),
        ("/analytics/", ["--username", "ci", "--password", "x"], "/analytics", "ci:x"),
    ],
)
def test_it_asks_as_saikus_command_does(cli, tmp_path, suffix, flags, path, credentials):
    with Server(lambda request: GREEN) as saiku:
        done = cli("run", "-s", saiku.url + suffix, *flags)
    [request] = saiku.requests
    assert (request.method, request.target, request.body) == ("POST", f"{path}/rest/saiku/admin/ai-evals/run", b"")
    assert request.headers["authorization"] == basic(credentials)
    assert done.returncode == 0
    assert done.stdout.startswith("PASS  shop  4/4 passed")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("reply", "flags", "status", "words"),
    [
        (SKIPPED, [], 1, "SKIP  bad.eval.yaml  MISSING_FIELD: name"),
        (ALL_SKIPPED, [], 1, "SKIP  bad.eval.yaml"),
        (GREEN | {"results": [*GREEN["results"], EMPTY]}, [], 0, "SKIP  none  0/0"),
        (SKIPPED, ["--no-fail-on-regression"], 0, "There are failures"),
        ({name: GREEN[name] for name in GREEN.keys() - {"hasFailures"}}, [], 0, "Every suite passed"),
        (GREEN | {"summary": "\x1b[2J\nPASS"}, [], 0, "\\x1b[2J\\nPASS"),
    ],
)
def test_the_exit_status_is_saikus(cli, reply, flags, status, words):
    with Server(lambda request: reply) as saiku:
        done = cli("run", "--server", saiku.url, *flags)
    assert done.returncode == status
    assert words in done.stdout


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Response(f"no {PASSWORD} in {basic(f'admin:{PASSWORD}')}", 401), "no *** in Basic ***; check --username"),
        (Response({"error": "not wired"}, 503), "HTTP 503"),
        (Response(GREEN, 202), "HTTP 202"),
        (Response("<html>Sign in</html>"), "not JSON"),
        (Response(GREEN, cut=True), "connection was lost"),
        (RESET, "connection was lost"),
        ([], "not the result of a run"),
        ({"suites": 0, "total": 0, "passed": 0, "results": [], "skipped": [], "hasFailures": False}, "ran no case"),
        (GREEN | {"total": 0, "passed": 0, "results": [EMPTY]}, "ran no case"),
        (ALL_SKIPPED, "ran no case; it skipped bad.eval.yaml (MISSING_FIELD: name)"),
    ],
)
def test_no_result_exits_2_and_is_never_asked_for_again(cli, reply, words):
    with Server(lambda request: reply) as saiku:
        done = cli("run", "--server", saiku.url, "-p", PASSWORD, "--no-fail-on-regression")
    assert (done.returncode, done.stdout, len(saiku.requests)) == (2, "", 1)
    assert words in done.stderr and "Traceback" not in done.stderr


def test_a_server_that_is_absent_or_silent_exits_2(cli):
    with Server(lambda request: HANG) as silent:
        for server, words in [
            (f"http://127.0.0.1:{free_port()}", "connection refused"),
            ("localhost:8080", "must start with http://"),
            (silent.url, "no reply within"),
        ]:
            done = cli("run", "--server", server, "--timeout-minutes", "0.03")
            assert done.returncode == 2
            assert words in done.stderr


def test_against_our_own_server(cli, tmp_path):
    with Server(echo) as agent, serving(tmp_path, password=PASSWORD) as site:
        write_config(tmp_path, {"t": agent})
        write_suite(tmp_path, 2)
        assert cli("run", "--server", site.url).returncode == 2
        assert agent.requests == []

        done = cli("run", "--server", site.url, "--format", "json", env={**os.environ, "EVALRUNNER_PASSWORD": PASSWORD})
        assert (done.returncode, json.loads(done.stdout)["passed"]) == (0, 2)

        write_suite(tmp_path, [case(0), case(1, expectedAnswerContains=["never"])])
        done = cli("run", "--server", site.url, "--username", "admin", "--password", PASSWORD)
        assert done.returncode == 1
        assert done.stdout.startswith("FAIL  s  1/2 passed")
