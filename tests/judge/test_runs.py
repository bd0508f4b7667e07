"""Judged runs through the real command."""

import asyncio
import json
import os
import signal
import threading
from collections import Counter

import pytest

from tests.support.judges import (
    analyst,
    case_number,
    grade,
    judge_settings,
    judged_case,
    outcomes,
    unmet,
    write_judged_config,
)
from tests.support.project import asked, finish, report, started, stored_count, until, write_config, write_suite
from tests.support.providers import provider, reply, seen
from tests.support.server import HANG, Response, Server

JSON = ("--format", "json")
PRICE = {"input": 1000, "output": 2000}  # so a call to the stand-in costs $0.02


@pytest.fixture
def agent():
    with Server(analyst) as server:
        yield server


@pytest.fixture
def judge(tmp_path, agent):
    with Server(provider(grade())) as server:
        write_judged_config(tmp_path, agent, server)
        yield server


def cases(count, **fields):
    return [judged_case(n, **fields) for n in range(count)]


def standings(done):
    return [(each["status"], each["cause"] or each["reason"]) for each in outcomes(done)]


def judged_count(db):
    return db.execute("SELECT count(*) FROM outcomes").fetchone()[0]


def test_the_judge_sees_the_expectation_and_notes_and_the_agent_sees_neither(cli, tmp_path, agent, judge):
    judge.handler = provider(lambda request: grade(0, unmet()) if case_number(request) else grade())
    write_suite(tmp_path, cases(2, notes="Seen in triage."))
    done = cli("run", *JSON)
    assert (done.returncode, [(each["status"], each["score"]) for each in outcomes(done)]) == (
        1,
        [("PASS", 3), ("FAIL", 0)],
    )
    for private in (b"Sums revenue", b"triage"):
        assert all(private in request.body for request in judge.requests)
        assert not any(private in request.body for request in agent.requests)


def test_each_rubric_goes_to_its_own_judge(cli, tmp_path, agent, judge):
    tone = {"name": "tone", "judge": "cheap", "rules": [{"name": "no-blame", "description": "Blames nobody."}]}
    write_suite(tmp_path, cases(1), rubric=["graded", "tone"])
    (tmp_path / "suites" / "tone.rubric.yaml").write_text(json.dumps(tone))
    with Server(provider(reply({"rationale": "Rude.", "verdict": "no", "violatedRule": "no-blame"}))) as cheap:
        judges = {"default": judge_settings(judge), "cheap": judge_settings(cheap, api="anthropic")}
        write_config(tmp_path, {"a": agent}, judges=judges)
        [outcome] = outcomes(cli("run", *JSON))
    assert (outcome["status"], outcome["violatedRule"]) == ("FAIL", "no-blame")
    assert ["no-blame" in seen(request).system for request in (*judge.requests, *cheap.requests)] == [False, True]


def test_a_slow_judge_holds_no_slot_of_the_target(tmp_path, db, agent, judge):
    released = threading.Event()

    async def held(request):
        while not released.is_set():
            await asyncio.sleep(0.02)
        return provider(grade())(request)

    judge.handler = held
    write_judged_config(tmp_path, (agent, {"limits": {"concurrency": 1}}), judge, limits={"concurrency": 2})
    write_suite(tmp_path, cases(80))
    with started(tmp_path, "run") as process:
        until(lambda: stored_count(db) == 80 and len(judge.requests) == 2)
        assert judged_count(db) == 0
        released.set()
        assert finish(process) == 0
    assert (len(judge.requests), judge.peak_in_flight) == (80, 2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_pays_for_no_reply_and_no_verdict_twice(cli, tmp_path, db, agent, judge, stop):
    judge.handler = provider(lambda request: grade() if case_number(request) < 2 else HANG)
    write_suite(tmp_path, cases(6))
    with started(tmp_path, "run") as process:
        until(lambda: (stored_count(db), judged_count(db)) == (6, 2))
        process.send_signal(stop)
        assert finish(process) == (-stop if stop == signal.SIGKILL else 130)
    partial = report(cli)
    assert (partial["totals"]["total"], partial["missing"]) == (2, 4)  # a reply is no PASS until it is judged

    judge.handler = provider(grade())
    done = cli("resume", "latest", *JSON)
    assert (done.returncode, standings(done)) == (0, [("PASS", None)] * 6)
    assert set(asked(agent).values()) == {1}
    calls = Counter(map(case_number, judge.requests))
    assert (calls[0], calls[1]) == (1, 1)


def test_a_judges_cost_is_kept_apart_from_the_agents(cli, tmp_path, agent, judge):
    judge.handler = provider(reply("Looks fine to me"), grade())
    write_judged_config(tmp_path, agent, judge, price=PRICE)
    write_suite(tmp_path, cases(2))
    [suite] = json.loads(cli("run", *JSON).stdout)["suites"]
    assert (suite["judgeTokens"], suite["judgeCost"], suite["cost"]) == (45, pytest.approx(0.06), None)


@pytest.mark.parametrize(("flag", "tight", "ample"), [("--max-cost", 0.05, 1), ("--max-tokens", 40, 1000)])
def test_a_judge_spends_the_budget_and_a_higher_one_finishes_the_run(cli, tmp_path, agent, judge, flag, tight, ample):
    one = {"concurrency": 1}
    write_judged_config(tmp_path, (agent, {"limits": one, "price": PRICE}), judge, limits=one, price=PRICE)
    write_suite(tmp_path, cases(12))
    done = cli("run", flag, tight, *JSON)
    assert (done.returncode, json.loads(done.stdout)["status"], len(judge.requests)) == (2, "interrupted", 3)
    assert len(agent.requests) <= 5
    assert (cli("resume", "latest").returncode, len(judge.requests)) == (2, 3)
    assert cli("resume", "latest", flag, ample).returncode == 0
    assert (len(agent.requests), len(judge.requests)) == (12, 12)


def test_a_cost_budget_needs_the_judges_price(cli, tmp_path, agent, judge):
    write_suite(tmp_path, cases(1))
    done = cli("run", "--max-cost", 1)
    assert (done.returncode, agent.requests) == (2, [])
    assert 'judge "default"' in done.stderr


def test_a_judge_with_a_bad_key_is_stopped_and_every_reply_is_kept(cli, tmp_path, agent, judge):
    judge.handler = provider(Response({"error": {"message": "Incorrect API key"}}, 401))
    write_judged_config(tmp_path, agent, judge, limits={"concurrency": 1})
    write_suite(tmp_path, cases(20))
    done = cli("run", *JSON)
    assert (done.returncode, standings(done)) == (2, [("DEGRADED", "judge")] * 20)
    assert len(judge.requests) < 10 and "judge stopped" in done.stderr

    judge.handler = provider(grade())
    assert (cli("resume", "latest", "--degraded").returncode, len(agent.requests)) == (0, 20)


def test_prose_is_degraded_and_rescoring_those_calls_only_the_judge_for_only_those(cli, tmp_path, agent, judge):
    judge.handler = provider(lambda request: reply("Looks fine to me") if case_number(request) == 1 else grade())
    write_suite(tmp_path, cases(3))
    done = cli("run", "--label", "first", *JSON)
    assert (done.returncode, standings(done)) == (2, [("PASS", None), ("DEGRADED", "judge"), ("PASS", None)])
    assert "Raw reply: Looks fine to me" in cli("show", "latest", "case-1").stdout

    judge.handler = provider(grade())
    judge.requests.clear()
    done = cli("rescore", "latest", "--degraded", *JSON)
    assert (done.returncode, standings(done)) == (0, [("PASS", None)] * 3)
    assert (list(map(case_number, judge.requests)), len(agent.requests)) == ([1], 3)
    assert report(cli, "first")["totals"]["degraded"] == 1


def test_rescore_applies_todays_expectation_rubric_and_judge(cli, tmp_path, agent, judge):
    write_suite(tmp_path, cases(2))
    assert cli("run").returncode == 0
    write_suite(tmp_path, cases(2, expectation="Sorts by revenue"))
    (tmp_path / "suites" / "graded.rubric.yaml").write_text("name: graded\ninstructions: Be strict.\n")
    with Server(provider(grade(0, unmet()))) as other:
        write_judged_config(tmp_path, agent, other)
        done = cli("rescore", "latest", *JSON)
    assert (done.returncode, standings(done)) == (1, [("FAIL", None)] * 2)
    assert all(words in seen(other.requests[0]).text for words in ("Sorts by revenue", "Be strict."))
    assert (len(agent.requests), len(judge.requests), len(other.requests)) == (2, 2, 2)


def test_an_interrupted_rescore_is_resumed_without_the_agent(cli, tmp_path, agent, judge):
    write_suite(tmp_path, cases(6))
    write_judged_config(tmp_path, agent, judge, limits={"concurrency": 1})
    cli("run", "--no-judge")
    assert cli("rescore", "latest", "--max-tokens", 20).returncode == 2
    assert cli("resume", "latest", "--max-tokens", 1000).returncode == 0
    assert (len(agent.requests), len(judge.requests)) == (6, 6)


MIXED = [judged_case(0), judged_case(1, expectedAnswerContains=["EMEA"])]
WRONG = judged_case(2, expectedAnswerContains=["APAC"])


def test_with_no_judge_a_rubric_is_skipped_loudly_and_a_judge_can_be_added_later(cli, tmp_path, agent, judge):
    write_config(tmp_path, {"a": agent})
    write_suite(tmp_path, [*MIXED, WRONG])
    done = cli("run", *JSON)
    assert (done.returncode, standings(done)) == (1, [("SKIPPED", "judge-missing")] * 2 + [("FAIL", None)])

    write_suite(tmp_path, [*MIXED, {"name": "plain", "question": "?", "expectedAnswerContains": ["EMEA"]}])
    done = cli("run")
    assert done.returncode == 2 and "no judge" in done.stdout

    write_judged_config(tmp_path, agent, judge)
    assert (cli("rescore", "latest").returncode, len(agent.requests)) == (0, 6)


def test_no_judge_scores_on_the_other_checks_and_counts_the_rubrics_left_out(cli, tmp_path, agent, judge):
    write_judged_config(tmp_path, agent, judge, apiKey="${UNSET_JUDGE_KEY}")
    write_suite(tmp_path, MIXED, rubric=["graded", "date-range"])
    done = cli("run", "--no-judge")
    assert (done.returncode, judge.requests) == (0, [])
    assert "4 rubrics not applied" in done.stdout
    assert standings(cli("report", "latest", *JSON)) == [("SKIPPED", "judge-off"), ("PASS", None)]


def test_a_target_that_fails_is_not_judged(cli, tmp_path, agent, judge):
    agent.handler = lambda request: Response("down", 500)
    write_judged_config(tmp_path, (agent, {"retries": 0}), judge)
    write_suite(tmp_path, cases(1))
    assert (standings(cli("run", *JSON)), judge.requests) == ([("DEGRADED", "target")], [])


def test_confirming_attempts_are_judged_too(cli, tmp_path, agent, judge):
    judge.handler = provider(grade(0, unmet()), grade())
    write_suite(tmp_path, cases(1))
    assert (cli("run", "--confirm", 3).returncode, len(judge.requests)) == (0, 4)


def test_no_secret_reaches_a_judges_prompt_or_any_output(cli, tmp_path, agent, judge):
    secrets = {"AGENT_TOKEN": "agent-token-0123456789", "JUDGE_KEY": "judge-key-0123456789"}

    def leaky(request):
        header = request.headers["authorization"]
        return {"answer": header, "steps": [{"tool": "fetch", "input": {header: 1}, "output": [header] * 9000}]}

    agent.handler = leaky
    judge.handler = provider(lambda request: reply(f"You sent {request.headers['authorization']}"))
    target = (agent, {"headers": {"Authorization": "Bearer ${AGENT_TOKEN}"}})
    write_judged_config(tmp_path, target, judge, apiKey="${JUDGE_KEY}", maxPromptChars=5000)
    write_suite(tmp_path, cases(1, expectedAnswerContains=["EMEA"]))
    commands = [("run",), ("show", "latest", "case-0", "--full"), ("bundle", "latest", "--full"), ("export", "latest")]
    done = [cli(*command, env=os.environ | secrets) for command in commands]
    assert len(judge.requests) == 3 and "You sent " in done[1].stdout
    written = [path.read_text(errors="replace") for path in (tmp_path / "results").rglob("*") if path.is_file()]
    prompts = [request.body.decode() for request in judge.requests]
    for text in (*prompts, *written, *(each.stdout + each.stderr for each in done)):
        assert "agent-token" not in text and "judge-key" not in text


@pytest.mark.timeout(900)
def test_a_tiny_real_model_gives_a_valid_score_or_none(cli, tmp_path, agent):
    if not (url := os.environ.get("EVALRUNNER_TEST_LLM")):
        pytest.skip("needs a model server at EVALRUNNER_TEST_LLM")
    tiny = {"api": "openai-chat", "baseUrl": url, "model": "smollm2", "maxTokens": 50, "params": {"temperature": 0}}
    write_config(tmp_path, {"a": agent}, judges={"default": tiny | {"timeout": 600}})
    ruled = {"name": "case-2", "question": "Revenue by region?", "rubric": "grounded-numbers"}
    write_suite(tmp_path, [judged_case(0), judged_case(1, expectation="Maps"), ruled])
    assert len(outcomes(cli("run", *JSON))) == 3
    for record in map(json.loads, cli("export", "latest").stdout.splitlines()):
        [judgement] = record["judgements"]
        if record["status"] == "DEGRADED":
            assert record["cause"] == "judge" and record["reason"] in ("reply", "evidence")
            assert judgement["rawReplies"]
        elif record["caseName"] == "case-2":
            assert (record["status"], bool(record["violatedRule"])) in (("PASS", False), ("FAIL", True))
        else:
            [cited] = judgement["evidence"]
            assert record["score"] <= (3 if cited["satisfied"] and cited["verified"] else 0)
            assert record["status"] == ("PASS" if record["score"] == 3 else "FAIL")


def test_rescoring_the_degraded_also_judges_what_was_never_judged(cli, tmp_path, judge):
    judge.handler = provider(grade(0, unmet()))
    write_suite(tmp_path, cases(1, expectedIntent="INSIGHT"))
    assert cli("run", "--no-judge").returncode == 0
    assert cli("rescore", "latest", "--degraded").returncode == 1
