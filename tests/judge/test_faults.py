"""A judge's own failures are never a verdict on the agent."""

import json
import re

import pytest

from runner.core.reply import Reply, Step
from tests.support.judges import ANSWER, SQL, behavior, finding, grade, unmet
from tests.support.providers import APIS, overflow, reply, seen
from tests.support.server import HANG, Response

pytestmark = pytest.mark.anyio

NO_VERDICT = ("DEGRADED", "judge", None)
GOOD = grade().text
CUT = '{"score":3,"reason":"The ag'


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Looks fine to me", "not one JSON object"),
        ("PASS. Score: 3", "not one JSON object"),
        (GOOD[:-1], "never closed"),
        (f"{grade(0, unmet()).text}\nOn reflection:\n{GOOD}", "two different grades"),
        ("", "not one JSON object"),
        ('{"reason":"wrong quarter"}', "score is missing"),
        ('{"score":7}', "score should be less than or equal to 3"),
        (grade(7).text, "score should be less than or equal to 3"),
        (grade(-1).text, "score should be greater than or equal to 0"),
        (grade(2.5).text, "score should be a valid integer"),
        (grade(True).text, "score should be a valid integer"),
        (grade(3, behavior(satisfied="partly")).text, "satisfied should be a valid boolean"),
        (grade(3, behavior(), behavior()).text, "once each"),
        (grade(3, behavior(2)).text, "once each"),
        ('{"rationale":"Fine.","behaviors":[],"score":3}', "once each"),
        (finding().text, "score is missing"),
    ],
)
async def test_an_unusable_reply_is_retried_and_kept_but_never_guessed_at(judge, text, why):
    judged = await judge(reply(text))
    assert (judged.standing, len(judged.prompts)) == (NO_VERDICT, 3)
    assert why in judged.said
    assert judged.judgements[0].raw_replies == (text,) * 3
    assert judged.outcome.judge_tokens == 45


@pytest.mark.parametrize(
    "said",
    [
        finding("be-polite"),
        reply({"rationale": "", "verdict": "no", "violatedRule": None}),
        reply({"rationale": "", "verdict": "yes", "violatedRule": "no-mental-arithmetic"}),
        reply({"rationale": "", "verdict": "maybe"}),
    ],
)
async def test_a_rule_verdict_must_agree_with_a_rule_of_its_own(judge, said):
    assert (await judge(said, expectation=[], rubric=["query-arithmetic"])).standing == NO_VERDICT


async def test_the_judge_is_told_what_was_wrong_and_may_mend_it(judge):
    judged = await judge(reply('{"reason":"wrong quarter"}'), reply(f"```json\n{GOOD}\n```"))
    assert judged.standing == ("PASS", None, 3)
    (_, refused), (_, complaint) = judged.prompts[1].messages[-2:]
    assert refused == '{"reason":"wrong quarter"}' and "score is missing" in complaint


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("text", [CUT, GOOD])
async def test_a_cut_off_reply_is_called_that_and_retried_with_more_room(judge, api, text):
    judged = await judge(reply(text, stop="cut-off"), settings={"api": api, "maxTokens": 100})
    assert judged.standing == NO_VERDICT
    assert "cut off (truncated) at 400 tokens" in judged.said
    assert [prompt.max_tokens for prompt in judged.prompts] == [100, 200, 400]


async def test_more_room_can_be_enough(judge):
    assert (await judge(reply(CUT, stop="cut-off"), grade())).standing == ("PASS", None, 3)


async def test_truncation_is_still_named_when_the_provider_gives_no_more_room(judge):
    judged = await judge(reply(CUT, stop="cut-off"), Response({"error": {"message": "max_tokens is too large"}}, 400))
    assert judged.standing == NO_VERDICT
    assert all(words in judged.said for words in ("cut off", "max_tokens is too large", CUT))


@pytest.mark.parametrize("api", APIS)
async def test_a_refusal_is_no_verdict_whatever_its_text(judge, api):
    judged = await judge(reply(GOOD, stop="refused"), settings={"api": api})
    assert judged.standing == NO_VERDICT
    assert "refused" in judged.said


@pytest.mark.parametrize(
    ("response", "reason"),
    [(Response("<html>", 500), "server"), (Response("no", 401), "credentials"), (HANG, "timeout")],
)
async def test_a_provider_that_fails_is_the_judges_fault(judge, response, reason):
    judged = await judge(response, settings={"timeout": 0.2} if response is HANG else {})
    assert (judged.standing, judged.outcome.reason) == (NO_VERDICT, reason)


@pytest.fixture(scope="module")
def long_trace():
    """Step 2 returns 50,000 rows, and step 5 corrects the query."""
    steps = (
        Step("search_fields", {"terms": ["revenue"]}, "orders.amount"),
        Step("run_sql", {"sql": "SELECT * FROM orders"}, [{"id": n, "amount": n / 4} for n in range(50_000)]),
        Step("run_sql", {"sql": "SELECT regoin FROM orders"}, error="no such column: regoin"),
        Step("describe_table", {"table": "orders"}, ["id", "region", "amount"]),
        Step("run_sql", {"sql": SQL}, [{"region": "EMEA", "revenue": 1204.5}]),
    )
    return Reply(answer=ANSWER, steps=steps)


def assert_shortened_but_whole(judged, most):
    text = judged.prompts[-1].text
    assert most / 4 < len(text.replace("\n", "", 1)) <= most
    assert re.findall(r"Step (\d) is", text) == list("123456")
    assert len(re.findall(r"\[… [\d,]+ characters left out by evalrunner …\]", text)) == 1
    assert all(part in text for part in (SQL, "no such column: regoin", '{"id":0,', '{"id":49999,', ANSWER))
    assert (judged.standing, judged.judgements[0].shortened_steps) == (("PASS", None, 3), (2,))
    assert "the judge saw shortened results in 1 step" in judged.said


async def test_a_long_trace_has_its_big_results_shortened_and_keeps_every_step(judge, long_trace):
    assert_shortened_but_whole(await judge(grade(3, behavior(step=5)), trace=long_trace), 100_000)


@pytest.mark.parametrize("api", APIS)
async def test_results_are_shortened_further_for_a_model_with_less_room(judge, long_trace, api):
    def small(request):
        return overflow() if len(seen(request).text) > 10_000 else grade(3, behavior(step=5))

    assert_shortened_but_whole(await judge(small, trace=long_trace, settings={"api": api}), 10_000)


async def test_a_trace_that_no_shortening_fits_is_unscored(judge, long_trace):
    judged = await judge(overflow(), trace=long_trace)
    assert judged.standing == NO_VERDICT
    assert "too long for the model" in judged.said

    judged = await judge(grade(), trace=Reply(steps=long_trace.steps[4:] * 2000))
    assert (judged.standing, judged.prompts) == (NO_VERDICT, [])
    assert "maxPromptChars" in judged.said


async def test_our_own_mark_is_no_evidence(judge, long_trace):
    marked = grade(3, behavior(step=2, quote="characters left out by evalrunner"))
    assert (await judge(marked, trace=long_trace)).standing == NO_VERDICT


async def test_a_reply_with_half_a_surrogate_pair_is_kept(judge):
    judged = await judge(reply(json.dumps({"rationale": "\ud83d", "behaviors": [behavior()], "score": 3})))
    assert judged.outcome.reason != "crash"
    assert judged.judgements[0].raw_replies
