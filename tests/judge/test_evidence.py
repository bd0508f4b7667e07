import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.core.errors import Fault
from runner.core.reply import Reply, Step
from runner.core.rubric import Rubric
from runner.judge import replies
from runner.judge.evidence import QuoteIndex
from runner.judge.grading import verify_grade
from runner.judge.voting import apply_votes
from tests.support.stored import outcome

SQL = "SELECT \"région\",\n\tSUM(amount)\nFROM orders\nWHERE country = 'IT'"
STEPS = (
    Step("run_sql", {"sql": SQL}, [{"région": "東京", "revenue": 1204.5}]),
    Step("fetch", json.dumps({"sql": SQL}), error="no such column: regoin"),
)
RECORD = QuoteIndex(Reply(answer="7.", steps=STEPS))


@pytest.mark.parametrize(
    ("step", "quote"),
    [
        (1, SQL),
        (2, SQL),
        (1, json.dumps(SQL)),
        (2, json.dumps(json.dumps(SQL))[3:-3]),
        (1, "SUM( amount )  FROM orders"),
        (1, '"revenue": 1204.5'),
        (1, "東京"),
        (1, "IT"),
        (1, "'IT'"),
        (2, "no such column"),
        (3, "7"),
    ],
)
def test_a_quote_is_found_whatever_its_white_space_and_escaping(step, quote):
    assert RECORD.doubt(step, quote) is None


@pytest.mark.parametrize(
    ("step", "quote", "why"),
    [
        (None, "SUM(amount)", "cites no step"),
        (1, None, "cites no step"),
        (1, "", "cites no step"),
        (0, "SUM(amount)", "no step 0"),
        (-1, "7", "no step -1"),
        (4, "SUM(amount)", "no step 4"),
        (1, "no such column", "not in step 1"),
        (1, "SUM(amount) ... WHERE", "not in step 1"),
        (1, "FROMorders", "not in step 1"),
        (1, "FROM", "too slight"),
        (1, "1204.6", "not in step 1"),
        (3, "the final answer", "not in step 3"),
        *((1, slight, "too slight") for slight in (" ", "\n", '"', '""', ",", "e", "ord", "204", '":"', "\\n")),
    ],
)
def test_anything_else_is_no_evidence(step, quote, why):
    assert why in RECORD.doubt(step, quote)


@given(st.text(max_size=40) | st.text('\\"/nu0é😀\b\n\t ', max_size=10), st.integers(0, 2), st.booleans())
def test_any_text_of_a_step_can_be_quoted(middle, depth, only_ascii):
    quote = text = f"revenue {middle} by region"
    for _ in range(depth):
        quote = json.dumps(quote, ensure_ascii=only_ascii)[1:-1]
    assert QuoteIndex(Reply(steps=(Step("run_sql", {"sql": text}),))).doubt(1, quote) is None


# Each step has words of its own, so the test knows what is evidence without asking the code.
TEXTS = ["alpha bravo charlie", "delta echo foxtrot", "golf hotel india"]
TRACE = Reply(steps=(Step("t", input=TEXTS[0]), Step("t", output={"cell": TEXTS[1]})), answer=TEXTS[2])
QUOTES = st.sampled_from([*TEXTS, "echo", "", " ", "a", "lph", "juliet kilo", "Step 1, input:", None])
JUNK = st.none() | st.booleans() | st.integers(-1, 9) | st.sampled_from([2.5, float("nan"), "", "x", []])


@st.composite
def ballots(draw, behaviors):
    """Mostly well formed and generous, since a reply that is refused proves little."""

    def mostly(values, otherwise=JUNK):
        return draw(otherwise if draw(st.integers(0, 19)) == 19 else values)

    def cited(n):
        step = draw(st.integers(1, 3))
        quote = draw(st.just(TEXTS[step - 1]) | QUOTES)
        satisfied = mostly(st.sampled_from([True, True, True, False]))
        return {"id": mostly(st.just(n)), "satisfied": satisfied, "step": mostly(st.just(step)), "quote": quote}

    score = mostly(st.sampled_from([3, 3, 3, 2, 1, 0]))
    return {"rationale": "", "behaviors": [cited(n + 1) for n in range(behaviors)], "score": score}


def supported(ballot, behaviors):
    def shown(each):
        own = {1: [TEXTS[0]], 2: [TEXTS[1], "echo"], 3: [TEXTS[2]]}
        return each["satisfied"] == 1 and type(each["step"]) is int and each["quote"] in own.get(each["step"], [])

    met = sum(map(shown, ballot["behaviors"]))
    return 3 if met == behaviors else 2 if met >= behaviors / 2 else min(met, 1)


@settings(max_examples=500)
@given(st.data(), st.integers(1, 4), st.integers(1, 3), st.sampled_from(["PASS", "PASS", "FAIL"]))
def test_no_reply_can_raise_a_score_above_its_evidence(data, behaviors, pass_score, checked):
    rubric, ballot = Rubric(name="r", pass_score=pass_score), data.draw(ballots(behaviors))
    with suppress(Fault):
        said = replies.read(json.dumps(ballot), rubric, behaviors)
        judgement = verify_grade(said, rubric, ["expected"] * behaviors, QuoteIndex(TRACE), "j")
        ruled = apply_votes(outcome(status=checked), [rubric], [judgement])
        most = min(ballot["score"], supported(ballot, behaviors))
        assert judgement.score == most
        assert (ruled.score or 0) <= (most if checked == "PASS" else min(most, pass_score - 1))
        assert (ruled.status == "PASS") == (checked == "PASS" and most >= pass_score)
