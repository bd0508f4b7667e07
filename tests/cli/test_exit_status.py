"""Every command reaches the verdict that the run did, whatever has happened since."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import runner
from tests.support.project import case, echo, number, report, write_config, write_suite
from tests.support.server import Response, Server
from tests.support.serving import serving
from tests.support.stored import store_run
from tests.support.verdicts import attempts

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def wrong_on(*numbers):
    return lambda request: {"answer": "no idea"} if number(request) in numbers else echo(request)


@pytest.fixture
def agent(tmp_path):
    with Server(echo) as server:
        write_config(tmp_path, {"t": (server, {"retries": 0})})
        write_suite(tmp_path, 5)
        yield server


def shards(cli, *flags_of_each):
    for index, flags in enumerate(flags_of_each, 1):
        cli("run", "--shard", f"{index}/2", "--db", f"{index}.db", *flags)
    return "1.db", "2.db"


def test_a_run_keeps_the_baseline_that_it_overwrites(cli, agent):
    assert cli("run", "--out", "main").returncode == 0
    agent.handler = wrong_on(1)
    parts = shards(cli, *[["--baseline", "main/report.json"]] * 2)
    assert cli("run", "--baseline", "main/report.json", "--out", "main").returncode == 1
    own = cli("report", "latest", "--baseline", "main/report.json")
    assert own.returncode == 2 and "its own baseline" in own.stderr
    for command in ("report latest --gate", "report latest --max-degraded 0", "resume latest", "rescore latest"):
        done = cli(*command.split())
        assert done.returncode == 1 and "1 case broken" in done.stdout, command
    assert cli("merge", *parts).returncode == 1


def test_a_runs_flags_stay_with_it_unless_given_again(cli, tmp_path, agent):
    agent.handler = wrong_on(1)
    write_config(tmp_path, {"t": agent}, gates={"minPassRate": 0.5})
    assert cli("run", "--min-pass-rate", 0.9).returncode == 1
    assert [cli("rescore", "latest").returncode for _ in range(2)] == [1, 1]
    assert cli("rescore", "latest", "--min-pass-rate", 0.8).returncode == 0
    assert cli("run").returncode == 0
    write_config(tmp_path, {"t": agent}, gates={"minPassRate": 0.9})
    assert cli("rescore", "latest").returncode == 1  # what the config set follows the config


def test_the_judge_flag_stays_with_a_run(cli, tmp_path, agent):
    write_suite(tmp_path, [case(0, expectation="Is polite")])
    write_config(tmp_path, {"t": agent}, noJudge=True)
    statuses = [
        cli(*line.split()).returncode for line in ("run --judge", "rescore latest", "rescore latest --no-judge")
    ]
    assert statuses == [2, 2, 0]
    assert cli("rescore", "latest").returncode == 0
    write_config(tmp_path, {"t": agent})
    assert cli("rescore", "latest").returncode == 2  # --no-judge does not stay, so that a run can be judged later


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ("--min-pass-rate 0.1", "--min-pass-rate 0.99", "differ in minPassRate"),
        ("--no-fail-on-regression", "--repeats 2", "differ in repeats, --no-fail-on-regression"),
        ("--baseline-rule worse", "--baseline-rule worse", "unless `merge` is given --baseline"),
    ],
)
def test_shards_are_merged_only_under_gates_that_they_share(cli, agent, first, second, named):
    done = cli("merge", *shards(cli, first.split(), second.split()))
    assert done.returncode == 2 and named in done.stderr


def test_what_would_be_ignored_is_refused_by_name(cli, tmp_path, agent):
    write_suite(tmp_path, 1, "gaps", kind="quality-gap")
    cli("run")
    for line, named in {
        "run --case case-0 --case case_1": 'name "case_1"',
        "run --case case-0 --tag smok": 'tag "smok"',
        "run --failed-in latest:typo": 'no target "typo"',
        "run --kind quality-gap --min-pass-rate 0.9": "minPassRate applies to regression suites",
        "run --margin 0.1": "without --baseline",
        "compare latest latest --max-degraded 0.1": "without --baseline-rule",
    }.items():
        done = cli(*line.split())
        assert done.returncode == 2 and named in done.stderr, line
    assert len(agent.requests) == 6


def test_a_load_run_is_gated_afresh_and_counted_without_its_warm_up(cli, tmp_path, agent):
    agent.handler = wrong_on(1)
    flags = "--rate 40 --arrivals constant --duration 0.5 --warm-up 1 --min-accuracy 0.5 --label L --format json"
    [stage] = json.loads(cli("load", *flags.split()).stdout)["stages"]
    total = stage["totals"]["total"]
    assert total < len(agent.requests) / 2
    assert json.loads(cli("runs", "--format", "json").stdout)["runs"][0]["totals"] == stage["totals"]
    assert runner.read("L", tmp_path / "results/evals.db").totals.total == total
    assert f"{stage['totals']['failed']} of {total} attempts failed" in cli("bundle", "L").stdout
    assert cli("report", "L", "--min-pass-rate", 0.99).returncode == 1


def test_a_load_run_applies_a_suites_own_gates(cli, tmp_path, agent):
    agent.handler = wrong_on(1)
    write_suite(tmp_path, 5, gates={"minPassRate": 0.99})
    assert cli("load", "--concurrency", 2, "--duration", 1, "--min-accuracy", 0.1).returncode == 1


@pytest.mark.parametrize("mistyped", ["inputTokens", "outputTokens"])
def test_half_a_usage_is_an_unknown_cost(cli, tmp_path, agent, mistyped):
    agent.handler = lambda request: echo(request, used={"in": 500_000, "out": 500_000})
    rules = {"inputTokens": "used.in", "outputTokens": "used.out", mistyped: "used.typo"}
    extract = {
        "answer": "answer",
        "usage": "{{inputTokens: {inputTokens}, outputTokens: {outputTokens}}}".format(**rules),
    }
    write_config(tmp_path, {"t": (agent, {"extract": extract, "price": {"input": 3, "output": 3}})})
    done = cli("run", "--max-cost-per-case", 2)
    assert done.returncode == 2 and "the cost is unknown" in done.stdout


def test_a_run_resumes_after_a_change_that_cannot_alter_an_answer(cli, tmp_path, agent):
    def configure(seconds, until="answer"):
        poll = {"url": agent.url, "until": until, "every": seconds}
        omni = {"type": "omni", "url": agent.url, "apiKey": "a-long-key", "modelId": "m", "pollInterval": seconds}
        write_config(tmp_path, {"t": (agent, {"poll": poll, "timeout": 60 * seconds}), "o": omni})

    configure(1)
    write_suite(tmp_path, [case(0, skip="Nothing need be sent")])
    cli("run")
    configure(2)
    assert "Run " in cli("resume", "latest").stdout
    configure(2, until="done")
    assert "a change to targets.t.poll" in cli("resume", "latest").stderr


def test_our_own_server_gives_the_status_of_a_local_run(cli, tmp_path, agent):
    down = Response({}, 400)
    with serving(tmp_path) as site:
        for handler, statuses in (
            (lambda request: down if number(request) == 1 else echo(request), [2, 0]),
            (lambda request: down, [2, 2]),
        ):
            agent.handler = handler
            found = [cli("run", "-s", site.url, *flags).returncode for flags in ([], ["--no-fail-on-regression"])]
            assert found == statuses


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("redirection", "status"), [("2>/dev/full", 0), ("2>&-", 0), (">&- <&-", 0), (">/dev/full 2>/dev/full", 2)]
)
def test_a_broken_output_stream_never_blames_the_agent(tmp_path, agent, redirection, status):
    shell = ["sh", "-c", f'"$0" -m runner run {redirection}', sys.executable]
    assert subprocess.run(shell, cwd=tmp_path, capture_output=True).returncode == status
    assert runner.read(db=tmp_path / "results/evals.db").exit_code == 0


def test_output_to_a_full_pipe_survives_a_pause():
    script = "from runner.api import streams; streams.prepare(); print('x' * 1_000_000)"
    with subprocess.Popen([sys.executable, "-u", "-c", script], stdout=subprocess.PIPE, bufsize=0) as process:
        first = process.stdout.read(1)
        process.send_signal(signal.SIGSTOP)  # as Ctrl-Z does
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        assert len(first + process.stdout.read()) == 1_000_001


def test_a_refused_run_leaves_no_earlier_verdict_but_keeps_its_baseline(cli, tmp_path, agent):
    cli("run", "--out", "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    (tmp_path / "suites/s.yaml").write_text("cases: [")
    assert cli("run", "--out", "out", "--baseline", "out/report.json").returncode == 2
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"notes.txt", "report.json"}
    assert cli("rescore", "latest", "--out", "out").returncode == 2
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"notes.txt"}


def obey_permissions():
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE)


@pytest.mark.parametrize("older", [False, True])
def test_a_read_only_results_folder_is_read(cli, tmp_path, agent, older):
    folder = tmp_path / "results"
    cli("run", "--label", "complete")
    if older:
        shutil.copy(Path(__file__).parents[1] / "release/0.1.0/evals.db", folder)
    before = (folder / "evals.db").read_bytes()
    (folder / "evals.db").chmod(0o444)
    folder.chmod(0o555)
    try:
        lines = ("report complete", "export complete", "archive complete")
        done = [cli(*line.split(), preexec_fn=obey_permissions) for line in lines]
    finally:
        folder.chmod(0o755)
    assert [each.returncode for each in done] == [0, 0, 2], [each.stderr for each in done]
    assert (folder / "evals.db").read_bytes() == before


def test_cases_with_skip_lower_neither_coverage_nor_pass_rate(cli, tmp_path, agent):
    write_suite(tmp_path, [case(0), case(1), case(2, skip="Not yet")])
    table = next(line for line in cli("run").stdout.splitlines() if line.startswith("t "))
    assert "2/2" in table and table.count(" 100% ") == 2 and "66.7%" not in table
    [suite] = report(cli)["suites"]
    assert (suite["passRate"], suite["coverage"]) == (1, 1)


def test_a_cancelled_run_looks_complete_nowhere(cli, tmp_path, db):
    run = store_run(db, attempts("P " * 11), repeats=2, status="cancelled")
    shown = [cli("report", "latest", "--format", format).stdout for format in ("text", "markdown", "html")]
    assert all("11/22" in text and "50.0%" in text and "11/11" not in text for text in shown)
    assert "cancelled, 11 missing" in cli("runs").stdout
    with serving(tmp_path) as site:
        pages = [site.get(path).text for path in ("/runs", f"/runs/{run.id}")]
    assert all("11/22" in text and "11/11" not in text for text in pages)
