import json
from collections import Counter

import pytest

from tests.support.project import echo, report, verdicts, write_config, write_suite
from tests.support.server import HANG, Response, Server

PRICED = {"price": {"input": 1000, "output": 0}, "limits": {"concurrency": 4}}  # $0.10 a case


def spender(delay=0.0):
    return lambda request: Response(echo(request, usage={"inputTokens": 100, "outputTokens": 0}), delay=delay)


@pytest.mark.parametrize(("flag", "cap", "higher"), [("--max-cost", 2.05, 100), ("--max-tokens", 2050, 100_000)])
def test_a_cap_overshoots_by_no_more_than_was_in_flight_and_holds_across_resumes(cli, tmp_path, flag, cap, higher):
    with Server(spender()) as agent:
        write_config(tmp_path, {"a": (agent, PRICED)})
        write_suite(tmp_path, 60)
        assert cli("run", flag, cap).returncode == 2
        spent = len(agent.requests)
        assert 21 <= spent <= 24
        assert (report(cli)["status"], report(cli)["totals"]["passed"]) == ("interrupted", spent)

        again = cli("resume", "latest")
        assert (again.returncode, flag in again.stdout, len(agent.requests)) == (2, True, spent)
        assert cli("resume", "latest", flag, higher).returncode == 0
    assert len(agent.requests) == 60


def test_a_cap_reached_by_the_last_case_stops_nothing(cli, tmp_path):
    with Server(spender()) as agent:
        write_config(tmp_path, {"a": agent}, budget={"maxTokens": 300})
        write_suite(tmp_path, 3)
        assert cli("run").returncode == 0


def test_a_time_cap_ends_a_hung_run(cli, tmp_path):
    with Server(lambda request: HANG) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 3)
        assert cli("run", "--max-time", "200ms").returncode == 2
    assert (report(cli)["status"], report(cli)["totals"]["total"]) == ("interrupted", 0)


def test_a_run_cut_short_is_paired_across_targets_and_fair_across_suites(cli, tmp_path):
    with Server(spender()) as quick, Server(spender(0.03)) as slow:
        write_config(tmp_path, {"quick": (quick, PRICED), "slow": (slow, PRICED)})
        write_suite(tmp_path, 300, "large")
        write_suite(tmp_path, 100, "small")
        cli("run", "--max-cost", 16)
    done = {target: {(v[0], v[2]) for v in verdicts(report(cli)) if v[1] == target} for target in ("quick", "slow")}
    assert len(done["quick"] ^ done["slow"]) <= 8
    assert (len(quick.requests), len(slow.requests)) == (len(done["quick"]), len(done["slow"]))
    suites = Counter(suite for suite, _ in done["slow"])
    assert suites["large"] == pytest.approx(3 * suites["small"], abs=6)


def test_a_cost_cap_needs_a_price(cli, tmp_path):
    with Server(spender()) as agent:
        write_config(tmp_path, {"free?": agent})
        write_suite(tmp_path, 1)
        done = cli("run", "--max-cost", 1)
    assert (done.returncode, 'target "free?"' in done.stderr, agent.requests) == (2, True, [])


def test_a_dry_run_sends_nothing_and_estimates_from_limits_and_the_last_run(cli, tmp_path):
    def estimate():
        return json.loads(cli("run", "--dry-run", "--repeats", 10, "--format", "json").stdout)["targets"][0]

    with Server(spender()) as agent:
        write_config(tmp_path, {"a": (agent, PRICED | {"limits": {"requestsPerMinute": 60}})})
        write_suite(tmp_path, 1)
        unknown = estimate()
        assert (agent.requests, (tmp_path / "results").exists()) == ([], False)
        cli("run")
        known = estimate()
    assert (unknown["attempts"], unknown["durationMs"], unknown["cost"]) == (10, 10_000, None)
    assert (known["cost"], known["basedOn"]) == (pytest.approx(1), report(cli)["runId"])


def test_replies_that_a_budget_cannot_count_get_one_warning(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 5)
        assert cli("run", "--max-tokens", 100).stderr.count("gave no usage") == 1
        assert "gave no usage" not in cli("run").stderr


def test_a_flags_cap_outlasts_a_resume_until_the_configs_own_is_edited(cli, tmp_path):
    with Server(spender()) as agent:
        write_config(tmp_path, {"a": (agent, PRICED)}, budget={"maxCost": 50})
        write_suite(tmp_path, 30)
        assert cli("run", "--max-cost", 1).returncode == 2
        spent = len(agent.requests)
        assert (cli("resume", "latest").returncode, len(agent.requests)) == (2, spent)
        write_config(tmp_path, {"a": (agent, PRICED)}, budget={"maxCost": 60})
        assert cli("resume", "latest").returncode == 0


@pytest.mark.parametrize("where", [(), ("--workers", 1)])
def test_every_request_is_stored_when_a_budget_stops_targets_that_share_a_limit(cli, tmp_path, where):
    with Server(spender(0.02)) as agent:
        sharing = (agent, {"limits": "account"})
        write_config(tmp_path, {"a": sharing, "b": sharing}, limits={"account": {"concurrency": 4}})
        write_suite(tmp_path, 60)
        assert cli("run", "--max-tokens", 3000, *where).returncode == 2
    assert 30 <= len(agent.requests) == report(cli)["totals"]["passed"] <= 34
