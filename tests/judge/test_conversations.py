from tests.support.judges import ANSWER, SQL, analyst, behavior, grade, outcomes, unmet, write_judged_config
from tests.support.project import write_suite
from tests.support.providers import provider, seen
from tests.support.server import Response, Server

JUDGED = [{"question": "First", "expectation": "Sums revenue"}, {"question": "Second", "expectation": "Sums again"}]


def run(cli, folder, judge, turns, *flags, **fields):
    with Server(analyst) as agent:
        write_judged_config(folder, agent, judge)
        write_suite(folder, [{"name": "talk", "turns": turns, **fields}])
        [outcome] = outcomes(cli("run", "--format", "json", *flags))
    return outcome


def test_the_judge_sees_every_turn_and_may_quote_an_earlier_one(cli, tmp_path):
    with Server(provider(grade(3, behavior(step=0)))) as judge:
        outcome = run(cli, tmp_path, judge, ["First", "Second"], expectation="Sums revenue in the first turn")
    assert (outcome["status"], outcome["score"]) == ("PASS", 3)
    [request] = judge.requests
    about, _, trace = seen(request).text.partition("The trace begins.")
    assert "# Question\nSecond" in about and ANSWER not in about
    assert "First" in trace and (trace.count(SQL), trace.count(ANSWER)) == (2, 2)


def test_the_users_own_question_is_no_evidence(cli, tmp_path):
    question = "Revenue for every region"
    with Server(provider(grade(3, behavior(step=0, quote=question)))) as judge:
        outcome = run(cli, tmp_path, judge, [question, JUDGED[1]])
    assert (outcome["status"], outcome["cause"]) == ("DEGRADED", "judge")


def test_the_first_turn_that_the_judge_fails_decides(cli, tmp_path):
    with Server(provider(grade(0, unmet()))) as judge:
        outcome = run(cli, tmp_path, judge, JUDGED)
    assert (outcome["status"], outcome["question"], len(judge.requests)) == ("FAIL", "First", 1)
    assert outcome["mismatches"][0]["path"] == "turns[0].rubric.graded"


def test_a_retry_judges_only_the_turn_that_had_no_verdict(cli, tmp_path):
    with Server(provider(Response("no", 400), grade())) as judge:
        assert run(cli, tmp_path, judge, JUDGED)["mismatches"][0]["path"] == "turns[0].judge"
        [outcome] = outcomes(cli("resume", "latest", "--degraded", "--format", "json"))
    assert (outcome["status"], len(judge.requests)) == ("PASS", 3)


def test_without_a_judge_it_passes_only_if_something_was_checked(cli, tmp_path):
    checked = {"question": "Third", "expectedAnswerContains": "EMEA"}
    with Server(provider(grade())) as judge:
        assert run(cli, tmp_path, judge, ["Hello", *JUDGED], "--no-judge")["status"] == "SKIPPED"
        assert run(cli, tmp_path, judge, [*JUDGED, checked], "--no-judge")["status"] == "PASS"
        wrong = checked | {"expectedAnswerContains": "APAC"}
        assert run(cli, tmp_path, judge, [*JUDGED, wrong], "--no-judge")["status"] == "FAIL"
    assert not judge.requests
