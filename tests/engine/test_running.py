import json
import os
import pty
import subprocess
from collections import Counter

import pytest

from tests.support.project import (
    asked,
    case,
    echo,
    finish,
    number,
    report,
    slow_echo,
    started,
    stored_count,
    until,
    verdicts,
    write_config,
    write_suite,
)
from tests.support.server import HANG, Response, Server, free_port


def test_the_starter_passes_and_its_buggy_twin_fails_with_the_cells_named(cli, tmp_path):
    assert cli("init").returncode == 0
    assert cli("run", "--out", "out").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "report.json",
        "report.html",
        "junit.xml",
        "summary.md",
    }
    assert report(cli) == json.loads((tmp_path / "out/report.json").read_text())

    buggy = cli("run", "-t", "demo-buggy")
    assert buggy.returncode == 1
    assert "rows[0]." in buggy.stdout
    assert (tmp_path / "results" / report(cli)["runId"] / "report.json").is_file()


def test_init_overwrites_nothing(cli, tmp_path):
    (tmp_path / "evals.yaml").write_text("mine")
    assert cli("init").returncode == 2
    assert (tmp_path / "evals.yaml").read_text() == "mine"
    assert not (tmp_path / "suites").exists()


def test_every_case_target_and_repeat_is_asked_once_and_reported_in_order(cli, tmp_path):
    def shuffled(request):
        return Response(echo(request), delay=number(request) * 7 % 5 / 100)

    with Server(shuffled) as a, Server(shuffled) as b:
        write_config(tmp_path, {"a": a, "b": b})
        write_suite(tmp_path, 12, "first")
        write_suite(tmp_path, 3, "second")
        assert cli("run", "--repeats", 2).returncode == 0
    assert len(a.requests) == len(b.requests) == 30
    assert verdicts(report(cli)) == [
        (suite, target, f"case-{n}", repeat, "PASS")
        for suite, size in (("first", 12), ("second", 3))
        for target in "ab"
        for n in range(size)
        for repeat in (1, 2)
    ]


def test_repeats_are_really_asked(cli, tmp_path):
    with Server(lambda request: echo(request) if request.number % 2 else {"answer": "no"}) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 1)
        assert cli("run", "--repeats", 4).returncode == 1
    chances = report(cli)["suites"][0]["passHatK"]
    assert (len(agent.requests), chances["1"], chances["4"]) == (4, 0.5, 0)


def test_a_hung_target_does_not_hold_up_another(db, tmp_path):
    with Server(lambda request: HANG) as hung, Server(echo) as quick:
        write_config(tmp_path, {"hung": hung, "quick": quick})
        write_suite(tmp_path, 600)
        with started(tmp_path, "run"):
            until(lambda: stored_count(db) == 600)
    assert len(hung.requests) == 8


def test_targets_share_a_named_limit(cli, tmp_path):
    with Server(slow_echo(0.02)) as agent:
        shared = (agent, {"limits": "account"})
        write_config(tmp_path, {"a": shared, "b": shared}, limits={"account": {"concurrency": 3}})
        write_suite(tmp_path, 20)
        assert cli("run").returncode == 0
    assert agent.peak_in_flight == 3


def test_bad_credentials_stop_one_target_with_one_message(cli, tmp_path):
    with Server(lambda request: Response("who are you?", 401)) as locked, Server(echo) as healthy:
        write_config(tmp_path, {"locked": locked, "healthy": healthy})
        write_suite(tmp_path, 300)
        done = cli("run")
    assert done.returncode == 2
    assert done.stderr.count("who are you?") == done.stdout.count("who are you?") == 1
    assert len(locked.requests) <= 8
    assert report(cli)["status"] == "completed"
    assert Counter((v[1], v[4]) for v in verdicts(report(cli))) == {
        ("locked", "DEGRADED"): 300,
        ("healthy", "PASS"): 300,
    }


def test_the_exit_status_tells_a_wrong_answer_from_a_result_that_cannot_be_trusted(cli, tmp_path):
    down = {"type": "http", "url": f"http://127.0.0.1:{free_port()}", "retries": 0}
    with Server(lambda request: {"answer": "no"}) as wrong:
        write_config(tmp_path, {"wrong": wrong, "down": down})
        write_suite(tmp_path, 2)
        assert cli("run", "-t", "wrong").returncode == 1
        assert cli("run", "-t", "wrong", "--no-fail-on-regression").returncode == 0
        assert cli("run", "-t", "down").returncode == 2
        assert cli("run", "-t", "down", "--no-fail-on-regression").returncode == 2
        assert cli("run", "-t", "wrong", "--tag", "absent").returncode == 2


def test_a_broken_suite_sends_and_stores_nothing(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 3, "good")
        write_suite(tmp_path, [case(0, expectedRow=[])], "typo")
        done = cli("run")
    assert (done.returncode, agent.requests) == (2, [])
    assert "typo.yaml:" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("fields", "flags", "status", "exit_code"),
    [
        ({}, [], "SKIPPED", 2),
        ({}, ["--no-judge"], "PASS", 0),
        ({"expectedAnswerContains": ["absent"]}, [], "FAIL", 1),
        ({"expectedAnswerContains": None}, ["--no-judge"], "SKIPPED", 0),
    ],
)
def test_a_rubric_without_a_judge_is_never_taken_as_met(cli, tmp_path, fields, flags, status, exit_code):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(0, expectation="Is polite", notes="For triage", **fields), case(1)])
        assert cli("run", *flags).returncode == exit_code
    assert verdicts(report(cli))[0][4] == status
    assert not any(word in request.body for request in agent.requests for word in (b"polite", b"triage"))


def test_confirm_asks_only_the_failing_cases_again_and_excuses_the_flaky(cli, tmp_path):
    def flaky(request):
        return {"answer": "no"} if number(request) == 1 and asked(agent)["case-1"] == 1 else echo(request)

    with Server(flaky) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 4)
        assert cli("run", "--confirm", 3).returncode == 0
    assert asked(agent) == {"case-0": 1, "case-1": 4, "case-2": 1, "case-3": 1}
    assert report(cli)["suites"][0]["accuracy"] == 0.75


def test_a_run_keeps_the_git_commit(cli, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 1)
        cli("run")
    [listed] = json.loads(cli("runs", "--format", "json").stdout)["runs"]
    assert listed["gitCommit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def test_logs_are_json_on_request_and_stay_off_standard_output(cli, tmp_path):
    with Server(lambda request: Response("no", 401)) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 1)
        done = cli("run", "--format", "json", "--log-format", "json")
    assert json.loads(done.stdout)["totals"]["degraded"] == 1
    assert "target stopped" in [json.loads(line)["event"] for line in done.stderr.splitlines()]


def test_a_terminal_sees_counts_rate_and_time_left(tmp_path):
    ours, theirs = pty.openpty()
    with Server(lambda request: Response(echo(request), delay=0.1) if number(request) < 24 else HANG) as agent:
        write_config(tmp_path, {"staging": agent})
        write_suite(tmp_path, 40)
        with started(tmp_path, "run", stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}) as process:
            os.close(theirs)
            screen = b""
            while not all(part in screen for part in (b"staging", b"24/40", b"24 passed", b"/s", b" left")):
                screen += os.read(ours, 4096)
            process.kill()
            finish(process)
    os.close(ours)


def test_secrets_that_a_server_echoes_reach_no_file_or_stream(cli, tmp_path):
    token = "s3cret/t0ken+0123456789"

    def blab(request):
        heard = request.headers["authorization"]
        step = {"tool": "debug", "input": {heard: heard}, "output": [heard], "error": heard}
        replies = [
            {"answer": heard, "model": heard, "rows": [{"header": heard}], "steps": [step]},
            Response(f"bad header {heard}", 400),
            Response(f"{'x' * 170} {heard}", 200, {"content-type": "text/html"}),
            Response({"error": heard}, 401),
        ]
        return replies[number(request)]

    with Server(blab) as agent:
        settings = {"headers": {"Authorization": "Bearer ${TOKEN}"}, "limits": {"concurrency": 1}}
        write_config(tmp_path, {"a": (agent, settings)})
        write_suite(tmp_path, [case(n, expectedRows=[{"header": "none"}]) for n in range(4)])
        done = cli("run", env=os.environ | {"TOKEN": token})
    assert len(agent.requests) == 4
    assert "***" in done.stdout
    written = [path.read_bytes().decode("latin-1") for path in (tmp_path / "results").rglob("*") if path.is_file()]
    assert not any(token[:12] in text for text in (done.stdout, done.stderr, cli("export", "latest").stdout, *written))


def test_a_short_password_does_not_corrupt_rows(cli, tmp_path):
    with Server(lambda request: {"answer": "item 0. admin", "rows": [{"role": "admin"}]}) as agent:
        write_config(tmp_path, {"a": (agent, {"headers": {"X-Api-Key": "admin"}})})
        write_suite(tmp_path, [case(0, expectedRows=[{"role": "admin"}])])
        assert cli("run").returncode == 0
    assert report(cli)["suites"][0]["outcomes"][0]["answer"] == "item 0. admin"


ODD_AGENT = """
import runner

def ask(request):
    itself = []
    itself.append(itself)
    if request["case"] == "case-0":
        raise ValueError("\\ud83d")
    odd = {"case-1": {"answer": "\\ud83d"}, "case-2": runner.Reply(answer="?", steps=(runner.Step("t", itself),))}
    return odd.get(request["case"], request["question"])
"""


def test_a_reply_that_cannot_be_stored_costs_no_other_result(cli, tmp_path):
    (tmp_path / "odd.py").write_text(ODD_AGENT)
    write_config(tmp_path, {"a": {"type": "python", "function": "odd:ask"}})
    write_suite(tmp_path, 5)
    done = cli("run")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    # Half of a surrogate pair in an answer is replaced, so that answer is stored and scored.
    assert [verdict[4] for verdict in verdicts(report(cli))] == ["DEGRADED", "FAIL", "DEGRADED", "PASS", "PASS"]


def test_a_filter_that_fits_no_case_is_named(cli, tmp_path):
    write_config(tmp_path, {"a": {"type": "demo"}})
    write_suite(tmp_path, [case(0, tags=["dates"]), case(1)])
    assert 'none has the tag "date"; did you mean "dates"?' in cli("run", "--tag", "date").stderr
    assert 'none has the name "case0"' in cli("run", "--tag", "dates", "--case", "case0").stderr
    assert "check the paths and filters" in cli("run", "--tag", "dates", "--case", "*-1").stderr
